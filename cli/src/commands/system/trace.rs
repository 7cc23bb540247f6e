//! `perfdig trace`.

use anyhow::Result;
use clap::Args;
use perfdig_analyses::system::trace::{self, Options, Parts};

use super::CommonArgs;
use crate::{console, output};

#[derive(Args)]
#[command(after_help = "Examples:
  perfdig trace -i perf.data --summary
  perfdig trace -e 'open*,read' --failure
  perfdig trace --duration 10 --format csv")]
#[command(mut_arg("pid", |arg| arg.short('p')), mut_arg("tid", |arg| arg.short('t')))]
#[command(mut_arg("cpu", |arg| arg.short('C')))]
pub struct TraceArgs {
    /// Show only a summary for each thread
    #[arg(short, long, group = "summaries", conflicts_with_all = ["failure", "duration", "full_time"])]
    summary: bool,
    /// Show the calls, and then the summary
    #[arg(short = 'S', long, group = "summaries")]
    with_summary: bool,
    /// Count each kind of error in the summary
    #[arg(long, requires = "summaries")]
    errno_summary: bool,
    /// Only these system calls; * stands for any text, and a leading ! chooses all others
    #[arg(short, long, value_name = "NAME,...")]
    expr: Option<String>,
    /// List only the calls that failed
    #[arg(long)]
    failure: bool,
    /// List only the calls that took at least this long
    #[arg(long, value_name = "MILLISECONDS", value_parser = milliseconds)]
    duration: Option<u64>,
    /// Show times on the recording's clock, and not since the first call
    #[arg(short = 'T', long)]
    full_time: bool,
    #[command(flatten)]
    common: CommonArgs,
}

fn milliseconds(text: &str) -> Result<u64, &'static str> {
    let time = text.parse().ok().filter(|time: &f64| *time >= 0.0);
    time.map(|time| (time * 1e6).round() as u64).ok_or("give a number of milliseconds, as in 0.5")
}

impl TraceArgs {
    pub fn run(self) -> Result<()> {
        let options = Options {
            parts: match (self.summary, self.with_summary) {
                (true, _) => Parts::Summary,
                (_, true) => Parts::Both,
                _ => Parts::Listing,
            },
            calls: self.expr,
            failures_only: self.failure,
            min_duration: self.duration,
            full_times: self.full_time,
            count_errors: self.errno_summary,
            format: self.common.format.format(),
        };
        let input = self.common.open()?;
        let notes = output::to_stdout(|out| Ok(trace::write(input, &options, out)?))?;
        notes.iter().for_each(|note| console::note(note));
        Ok(())
    }
}
