//! `perfdig timechart`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use perfdig_analyses::Error;
use perfdig_analyses::scheduler::{self, Highlight, TimechartOptions};
use perfdig_analyses::table::Format;

use crate::args::{FilterArgs, FormatArgs, InputArgs};
use crate::commands::visual::refuse_other_formats;
use crate::output::{self, Access, Out};

#[derive(Args)]
#[command(mut_arg("format", |arg| arg.help("The picture as SVG text, or its spans as a table")))]
pub struct TimechartArgs {
    /// Where to write; `-` is standard output [default: output.svg, or `-` for a table]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The picture's width in pixels
    #[arg(short, long, value_name = "N", default_value_t = TimechartOptions::default().width)]
    #[arg(value_parser = clap::value_parser!(u32).range(400..=1_000_000))]
    width: u32,
    /// Draw at least this many tasks, however little they ran
    #[arg(short = 'n', long, value_name = "N", default_value_t = TimechartOptions::default().min_tasks)]
    proc_num: usize,
    /// Rows only for tasks with this name or process id; may be repeated
    #[arg(short, long, value_name = "NAME|PID")]
    process: Vec<String>,
    /// No rows for tasks
    #[arg(short = 'P', long, conflicts_with_all = ["tasks_only", "process"])]
    power_only: bool,
    /// No rows for idle states and frequencies
    #[arg(short = 'T', long)]
    tasks_only: bool,
    /// Highlight runs of at least so many nanoseconds, or those of the task with this name
    #[arg(long, value_name = "NS|NAME")]
    highlight: Option<String>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

impl TimechartArgs {
    pub fn run(self) -> Result<Vec<String>> {
        let TimechartOptions { width, min_tasks, .. } = TimechartOptions::default();
        let shapes_picture = self.highlight.is_some() || (self.width, self.proc_num) != (width, min_tasks);
        if shapes_picture && self.format.format() != Format::Text {
            return Err(
                Error::Usage("-w, -n and --highlight are for the picture; a table has every span".into()).into()
            );
        }
        let options = TimechartOptions {
            width: self.width,
            min_tasks: self.proc_num,
            processes: self.process,
            tasks: !self.power_only,
            power: !self.tasks_only,
            highlight: self.highlight.map(|text| text.parse().map_or(Highlight::Name(text), Highlight::LongerThan)),
            format: self.format.format(),
        };
        if let Some(path) = self.output.as_ref().filter(|_| options.format == Format::Text) {
            refuse_other_formats(path, "svg")?;
        }
        let usual = Path::new(if options.format == Format::Text { "output.svg" } else { "-" });
        let (path, input) = (self.output.as_deref().unwrap_or(usual), self.input.open_filtered(&self.filter)?);
        let write = |out: &mut Out| Ok(scheduler::write_timechart(input, &options, out)?);
        let mut notes = output::to_file(path, &[&self.input.path], Access::Usual, write)?;
        notes.extend((self.output.is_none() && options.format == Format::Text).then(|| "wrote output.svg".into()));
        Ok(notes)
    }
}
