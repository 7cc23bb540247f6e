//! `perfdig export`, and what it shares with `perfdig query`.

mod dataset;
mod query;
mod sources;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use perfdig_analyses::Error;
use perfdig_analyses::export::{self, Format};

use self::dataset::DatasetArgs;
use self::query::QueryArgs;
use self::sources::Sources;
use crate::console;
use crate::output::{self, Access};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the samples as pprof, Parquet, a dataset, a timeline or folded stacks
    #[command(after_help = "Examples:
  perfdig export -o cpu.pb.gz
  perfdig export -o samples.parquet --comms server
  perfdig export --to chrome -o trace.json
  perfdig export --to dataset -o fleet --append --label version=2 recordings/")]
    Export(ExportArgs),
    /// Run SQL over the samples and the other tables
    #[command(after_help = "Examples:
  perfdig query --schema
  perfdig query 'SELECT symbol, SUM(period) FROM samples GROUP BY symbol ORDER BY 2 DESC LIMIT 10'")]
    Query(QueryArgs),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Export(args) => args.run(),
            Self::Query(args) => args.run().map(|()| ExitCode::SUCCESS),
        }
    }
}

const NOT_TEXT: &str = "this format is not text; redirect the output, or name a file with -o";
/// Endings that promise a compression which no output has.
const OTHER_WRAPPERS: [&str; 4] = ["zst", "xz", "bz2", "zip"];

fn usage(message: impl Into<String>) -> anyhow::Error {
    Error::Usage(message.into()).into()
}

#[derive(Args)]
pub struct ExportArgs {
    /// More inputs, as with -i
    #[arg(value_name = "FILE")]
    more_paths: Vec<PathBuf>,
    /// Where to write; `-` is standard output. A text format is compressed if the name ends in .gz
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The format, if the output's name does not tell it
    #[arg(long, value_enum, value_name = "FORMAT")]
    to: Option<Target>,
    /// For chrome: add the samples to this trace, on its clock
    #[arg(long, value_name = "TRACE.json")]
    with: Option<PathBuf>,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    dataset: DatasetArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Target {
    /// For `go tool pprof` and `go build -pgo` (.pb.gz, .pprof, .pgo)
    Pprof,
    /// A row for each sample, for notebooks (.parquet)
    Parquet,
    /// The same table as Arrow IPC (.arrow, .feather)
    Arrow,
    /// A folder of Parquet tables, for any number of recordings
    Dataset,
    /// A timeline for Perfetto and Chrome's DevTools (.trace.json)
    Chrome,
    /// For the Firefox Profiler (.firefox.json)
    Firefox,
    /// For speedscope (.speedscope.json)
    Speedscope,
    /// A line for each stack, for flame graph tools (.folded, .collapsed)
    Folded,
}

const ENDINGS: [(Target, &[&str]); 7] = [
    (Target::Pprof, &[".pb", ".pprof", ".pgo"]),
    (Target::Parquet, &[".parquet"]),
    (Target::Arrow, &[".arrow", ".feather"]),
    (Target::Chrome, &[".trace.json", ".chrome.json"]),
    (Target::Firefox, &[".firefox.json"]),
    (Target::Speedscope, &[".speedscope.json"]),
    (Target::Folded, &[".folded", ".collapsed"]),
];

impl ExportArgs {
    fn target(&self) -> Result<Target> {
        let name = format!(".{}", self.output.file_name().unwrap_or_default().to_string_lossy());
        let fits = |ending: &&str| name.strip_suffix(".gz").unwrap_or(&name).ends_with(ending);
        let by_name = ENDINGS.iter().find(|(_, endings)| endings.iter().any(fits)).map(|&(target, _)| target);
        let by_flag = self.with.is_some().then_some(Target::Chrome).or(self.dataset.append.then_some(Target::Dataset));
        self.to.or(by_name).or(by_flag).ok_or_else(|| {
            let formats = "pprof, parquet, arrow, dataset, chrome, firefox, speedscope or folded";
            usage(format!("the name {} does not tell the format; add --to with {formats}", self.output.display()))
        })
    }

    fn run(mut self) -> Result<ExitCode> {
        self.sources.paths.append(&mut self.more_paths);
        let target = self.target()?;
        if let Some(flag) = self.dataset.given().filter(|_| target != Target::Dataset) {
            return Err(usage(format!("{flag} needs --to dataset")));
        }
        let misplaced = [
            (self.with.is_some() && target != Target::Chrome, "--with needs --to chrome"),
            (self.sources.paths.len() > 1 && target != Target::Dataset, "several inputs need --to dataset"),
            (self.output == Path::new("-") && target == Target::Dataset, "a dataset is a folder; name one with -o"),
        ];
        if let Some((_, message)) = misplaced.into_iter().find(|&(applies, _)| applies) {
            return Err(usage(message));
        }
        self.write_file(match target {
            Target::Dataset => return self.dataset.run(&self.sources, &self.output),
            Target::Pprof => Format::Pprof,
            Target::Parquet => Format::Parquet,
            Target::Arrow => Format::Arrow,
            Target::Chrome => Format::Chrome,
            Target::Firefox => Format::Firefox,
            Target::Speedscope => Format::Speedscope,
            Target::Folded => Format::Folded,
        })?;
        Ok(ExitCode::SUCCESS)
    }

    fn write_file(&self, format: Format) -> Result<()> {
        let gzip = self.output.extension().is_some_and(|extension| extension == "gz");
        if self.output.extension().is_some_and(|extension| OTHER_WRAPPERS.iter().any(|other| extension == *other)) {
            return Err(usage("the only compression that a name asks for is .gz"));
        }
        let is_table = matches!(format, Format::Parquet | Format::Arrow);
        if gzip && is_table {
            return Err(usage("Parquet and Arrow files are not wrapped in gzip; drop the .gz"));
        }
        if (is_table || format == Format::Pprof) && self.output == Path::new("-") && io::stdout().is_terminal() {
            return Err(usage(NOT_TEXT));
        }
        let mut inputs = self.sources.paths();
        if format == Format::Chrome && self.sources.filter.members(inputs[0])?.len() > 1 {
            return Err(usage("a timeline shows one recording; pick it as in DIR/recording=ID or DIR/host=NAME"));
        }
        let input = self.sources.load.open_filtered(inputs[0], None, &self.sources.filter)?;
        inputs.extend(self.with.as_deref());
        let options = export::Options { inline: !self.sources.no_inline, gzip, with_trace: self.with.clone() };
        let write = |out: &mut _| Ok(export::write(input, format, &options, out, &console::note)?);
        output::to_file(&self.output, &inputs, Access::Usual, write)
    }
}
