//! The commands that tell what is in a recording: `info`, `evlist`, `buildid-list` and `symbols`.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use perfdig_analyses::describe::{self, EventDetail, Info};
use perfdig_analyses::table::Format;
use perfdig_analyses::text::printable;

use crate::args::{FilterArgs, FormatArgs, InputArgs};
use crate::output::to_stdout;

#[derive(Subcommand)]
pub enum Command {
    /// Show on one screen what a recording holds, and what to run next
    #[command(after_help = "Example:\n  perfdig info -i perf.data")]
    Info(Described),
    /// List the recorded events
    #[command(after_help = "Example:\n  perfdig evlist -v -i perf.data")]
    Evlist(EvlistArgs),
    /// List the build ids of the recorded binaries
    #[command(after_help = "Example:\n  perfdig buildid-list --with-hits -i perf.data")]
    BuildidList {
        /// Only binaries that samples or their stacks are in
        #[arg(short = 'H', long)]
        with_hits: bool,
        #[command(flatten)]
        described: Described,
    },
    /// Show where each binary's symbols were found, or why they were not
    #[command(after_help = "Example:\n  perfdig symbols -i perf.data --symbols-from perf.data.tar.bz2")]
    Symbols {
        #[command(flatten)]
        described: Described,
        #[command(flatten)]
        filter: FilterArgs,
    },
}

#[derive(Args)]
pub struct Described {
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Args)]
pub struct EvlistArgs {
    /// Show all fields of each event's attr
    #[arg(short, long)]
    verbose: bool,
    /// Show the sampling frequency or period
    #[arg(short = 'F', long)]
    freq: bool,
    /// Show each group on one line
    #[arg(short, long)]
    group: bool,
    /// Show the fields of tracepoints
    #[arg(long)]
    trace_fields: bool,
    #[command(flatten)]
    described: Described,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        to_stdout(|out| match self {
            Self::Info(Described { format, input }) => {
                let info = Info::load(input.load.open(&input.path, None)?)?;
                info.write(format.format(), out)?;
                if format.format() == Format::Text {
                    write_next_steps(&info, &input.path, out)?;
                }
                Ok(())
            }
            Self::Evlist(EvlistArgs { verbose, freq, group, trace_fields, described }) => {
                let header = described.input.open()?.header().clone();
                let detail = EventDetail { frequency: freq, attr: verbose, groups: group, trace_fields };
                Ok(match described.format.format() {
                    Format::Text => describe::write_events(&header, detail, out),
                    format => describe::events(&header).write(format, out),
                }?)
            }
            Self::BuildidList { with_hits, described } => {
                let table = describe::build_ids(described.input.open()?, with_hits)?;
                Ok(match described.format.format() {
                    Format::Text => describe::write_build_ids(&table, out),
                    format => table.write(format, out),
                }?)
            }
            Self::Symbols { described, filter } => {
                Ok(describe::symbols(described.input.open_filtered(&filter)?)?.write(described.format.format(), out)?)
            }
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A path as a shell takes it literally.
fn quoted(path: &Path) -> String {
    let text = printable(&path.to_string_lossy()).into_owned();
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

fn write_next_steps(info: &Info, path: &Path, out: &mut impl Write) -> std::io::Result<()> {
    let has_samples = info.samples > 0;
    let steps = [
        (info.named_samples < info.samples, "symbols", "why some names are missing"),
        (has_samples, "report", "where the samples are"),
        (has_samples, "script", "every sample, in order"),
        (!has_samples, "report --stats", "the records that it does hold"),
    ];
    let steps = steps.into_iter().filter(|&(applies, ..)| applies);
    let steps: Vec<_> =
        steps.map(|(_, command, why)| (format!("perfdig {command} -i {}", quoted(path)), why)).collect();
    let width = steps.iter().map(|(command, _)| command.chars().count()).max().unwrap_or(0);
    writeln!(out, "\nNext")?;
    steps.iter().try_for_each(|(command, why)| writeln!(out, "  {command:<width$}  # {why}"))
}
