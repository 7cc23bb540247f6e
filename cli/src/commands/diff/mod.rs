//! `perfdig diff`: its inputs, and the choice between its two kinds of answer.

mod judged;
mod table;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use perfdig_analyses::Error;
use perfdig_analyses::diff::NamedInput;
use perfdig_analyses::table::Format;

use self::judged::JudgedArgs;
use self::table::TableArgs;
use crate::args::{FilterArgs, LoadArgs};
use crate::console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Tell what changed between recordings, and whether it is more than noise
    #[command(after_help = "Examples:
  perfdig diff old.data new.data
  perfdig diff --before old-*.data --after new-*.data --fail-above 5 --format markdown
  perfdig diff -c ratio old.data new.data newer.data")]
    Diff(DiffArgs),
}

#[derive(Args)]
#[command(mut_arg("comms", |arg| arg.short('C')), mut_arg("dsos", |arg| arg.short('d')))]
#[command(mut_arg("symbols", |arg| arg.short('S')))]
pub struct DiffArgs {
    /// BEFORE and AFTER: recordings, bundles, datasets or folded stacks. A dataset or folder counts as one run for
    /// each recording in it [default: perf.data.old perf.data]
    #[arg(value_name = "FILE", conflicts_with_all = ["before", "after"])]
    files: Vec<PathBuf>,
    /// Repeated runs from before the change
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "after")]
    before: Vec<PathBuf>,
    /// Repeated runs from after it
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "before")]
    after: Vec<PathBuf>,
    /// Group by symbol, dso, comm or srcline, or by several; with -c, by any key of `report`. `host` or a label gives
    /// a comparison for each of its values [default: symbol]
    #[arg(short = 's', long, value_name = "KEY,...")]
    sort: Option<String>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t = FormatName::Text)]
    format: FormatName,
    /// Print no notes, and with -c no headings
    #[arg(short = 'q', long)]
    quiet: bool,
    #[command(flatten)]
    judged: JudgedArgs,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FormatName {
    Text,
    Markdown,
    Csv,
    Json,
}

impl FormatName {
    /// `None` for Markdown, which plain tables lack.
    fn of_table(self) -> Option<Format> {
        match self {
            Self::Text => Some(Format::Text),
            Self::Markdown => None,
            Self::Csv => Some(Format::Csv),
            Self::Json => Some(Format::Json),
        }
    }
}

fn usage(message: impl Into<String>) -> anyhow::Error {
    Error::Usage(message.into()).into()
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let Self::Diff(args) = self;
        let paths = args.paths();
        if paths.iter().filter(|&&path| path == Path::new("-")).count() > 1 {
            return Err(usage("standard input can be only one of the inputs"));
        }
        match args.table.compute {
            Some(compute) => args.print_table(compute, &paths),
            None if args.files.len() > 2 => {
                Err(usage("name repeated runs with --before and --after, or use -c for perf's table of several files"))
            }
            None => args.compare(&paths),
        }
    }
}

impl DiffArgs {
    /// All inputs as they were named. The defaults are perf's.
    fn paths(&self) -> Vec<&Path> {
        let named = self.files.iter().chain(&self.before).chain(&self.after).map(PathBuf::as_path);
        match named.collect::<Vec<_>>() {
            named if named.len() > 1 => named,
            named => vec![Path::new("perf.data.old"), named.first().copied().unwrap_or(Path::new("perf.data"))],
        }
    }

    fn open(&self, paths: &[&Path]) -> Result<Vec<NamedInput>> {
        let open = |(index, &path): (usize, &&Path)| {
            let mut input = self.load.open_filtered(path, None, &self.filter)?;
            // The inputs load at once. Their notes come merged with the result, and one bar stands for all.
            input.on_loaded = Box::new(|_| ());
            if index + 1 < paths.len() {
                input.on_progress = Box::new(|_| ());
            }
            Ok((path.display().to_string(), input))
        };
        paths.iter().enumerate().map(open).collect()
    }

    fn print_notes(&self, notes: &[String]) {
        notes.iter().filter(|_| !self.quiet).for_each(|note| console::note(note));
    }
}
