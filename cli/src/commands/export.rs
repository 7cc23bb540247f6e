//! `perfdig export` and `perfdig query`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use perfdig_analyses::dataset::{self, Added, Dataset};
use perfdig_analyses::export::{self, Format};
use perfdig_analyses::{Error, Input, query, table};
use tempfile::TempDir;

use crate::args::{FilterArgs, FormatArgs, LoadArgs};
use crate::console;
use crate::output::{self, Access, RemovedOnSignal};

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
  perfdig query 'SELECT symbol, SUM(period) AS cost FROM samples GROUP BY symbol ORDER BY cost DESC LIMIT 10'")]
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

fn usage(message: impl Into<String>) -> anyhow::Error {
    Error::Usage(message.into()).into()
}

/// What both commands read.
#[derive(Args)]
struct Sources {
    /// A recording, bundle, dataset or file of folded stacks; `-` is standard input. For a dataset or a query, also a
    /// folder of recordings, and it may be repeated [default: perf.data]
    #[arg(short = 'i', long = "input", value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Read debug information for inlined functions and source lines (the default)
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,
    /// Read no debug information
    #[arg(long)]
    no_inline: bool,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

/// The recordings in the inputs.
struct Members {
    paths: Vec<PathBuf>,
    /// Copies of those that came through pipes, since each is opened twice.
    _spooled: Vec<(TempDir, RemovedOnSignal)>,
}

impl Sources {
    fn paths(&self) -> Vec<&Path> {
        if self.paths.is_empty() {
            vec![Path::new("perf.data")]
        } else {
            self.paths.iter().map(AsRef::as_ref).collect()
        }
    }

    fn members(&self) -> Result<Members> {
        // A slip in the filters is told once, and not for each recording.
        self.filter.to_filter()?;
        let (mut paths, mut spooled) = (Vec::new(), Vec::new());
        for path in self.paths() {
            let stream: Box<dyn io::Read> = if path == Path::new("-") && !io::stdin().is_terminal() {
                Box::new(io::stdin())
            } else if path.exists() && !path.is_file() && !path.is_dir() {
                Box::new(std::fs::File::open(path).map_err(|cause| Error::read(path, cause))?)
            } else {
                paths.extend(dataset::members(path)?);
                continue;
            };
            let (copy, folder) = spool(stream).context("cannot copy the input to a temporary file")?;
            paths.push(copy);
            spooled.push(folder);
        }
        Ok(Members { paths, _spooled: spooled })
    }

    /// With several recordings, each note says which it is about.
    fn open(&self, path: &Path, members: &Members) -> Result<Input, Error> {
        let label = (members.paths.len() > 1).then(|| path.display().to_string());
        let input = self.load.open_filtered(path, label, &self.filter);
        input.map_err(|error| error.downcast().unwrap_or_else(|other| Error::read(path, other)))
    }
}

fn spool(mut stream: impl io::Read) -> io::Result<(PathBuf, (TempDir, RemovedOnSignal))> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("perfdig-").tempdir()?;
    let (path, guard) = (folder.path().join("piped"), RemovedOnSignal::new(folder.path()));
    io::copy(&mut stream, &mut std::fs::File::create(&path)?)?;
    Ok((path, (folder, guard)))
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
    /// For a dataset: add to what it holds. A recording that it has already is left as it is
    #[arg(long)]
    append: bool,
    /// For a dataset: note this about each recording; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    #[command(flatten)]
    sources: Sources,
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

fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    let is_name = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !key.starts_with(|c: char| c.is_ascii_alphabetic()) || !is_name(key) {
        return Err("a key is a letter, then letters, digits and underscores".into());
    }
    if dataset::is_reserved_label(key) {
        return Err(format!("a column is called {key} already; choose another key"));
    }
    Ok((key.into(), value.into()))
}

impl ExportArgs {
    fn target(&self) -> Result<Target> {
        let name = format!(".{}", self.output.file_name().unwrap_or_default().to_string_lossy());
        let fits = |ending: &&str| name.strip_suffix(".gz").unwrap_or(&name).ends_with(ending);
        let by_name = ENDINGS.iter().find(|(_, endings)| endings.iter().any(fits)).map(|&(target, _)| target);
        let by_flag = self.with.is_some().then_some(Target::Chrome).or(self.append.then_some(Target::Dataset));
        self.to.or(by_name).or(by_flag).ok_or_else(|| {
            let formats = "pprof, parquet, arrow, dataset, chrome, firefox, speedscope or folded";
            usage(format!("the name {} does not tell the format; add --to with {formats}", self.output.display()))
        })
    }

    fn run(mut self) -> Result<ExitCode> {
        self.sources.paths.append(&mut self.more_paths);
        let target = self.target()?;
        let misplaced = [
            (self.with.is_some() && target != Target::Chrome, "--with needs --to chrome"),
            (self.append && target != Target::Dataset, "--append needs --to dataset"),
            (!self.label.is_empty() && target != Target::Dataset, "--label needs --to dataset"),
            (self.sources.paths.len() > 1 && target != Target::Dataset, "several inputs need --to dataset"),
            (self.output == Path::new("-") && target == Target::Dataset, "a dataset is a folder; name one with -o"),
        ];
        if let Some((_, message)) = misplaced.into_iter().find(|&(applies, _)| applies) {
            return Err(usage(message));
        }
        self.write_file(match target {
            Target::Dataset => return self.write_dataset(),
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
        let is_table = matches!(format, Format::Parquet | Format::Arrow);
        if gzip && is_table {
            return Err(usage("Parquet and Arrow files are not wrapped in gzip; drop the .gz"));
        }
        if (is_table || format == Format::Pprof) && self.output == Path::new("-") && io::stdout().is_terminal() {
            return Err(usage("this format is not text; redirect the output, or name a file with -o"));
        }
        let mut inputs = self.sources.paths();
        if format == Format::Chrome && dataset::members(inputs[0])?.len() > 1 {
            return Err(usage("a timeline shows one recording; pick it as in DIR/recording=ID or DIR/host=NAME"));
        }
        let input = self.sources.load.open_filtered(inputs[0], None, &self.sources.filter)?;
        inputs.extend(self.with.as_deref());
        let options = export::Options { inline: !self.sources.no_inline, gzip, with_trace: self.with.clone() };
        let write = |out: &mut _| Ok(export::write(input, format, &options, out, &console::note)?);
        output::to_file(&self.output, &inputs, Access::Usual, write)
    }

    fn write_dataset(&self) -> Result<ExitCode> {
        let (members, dataset) = (self.sources.members()?, Dataset::create_or_open(&self.output)?);
        let _guard = RemovedOnSignal::new(dataset.staging());
        if !self.append && !dataset.is_empty()? {
            return Err(usage(format!("{} is a dataset already; --append adds to it", self.output.display())));
        }
        let options =
            dataset::Options { inline: !self.sources.no_inline, labels: self.label.iter().cloned().collect() };
        let open = |path: &Path| self.sources.open(path, &members);
        if let [path] = &members.paths[..] {
            if dataset.add(path, &open, &options)? == Added::Already {
                console::note("the dataset has this recording already, and is unchanged");
            }
            return Ok(ExitCode::SUCCESS);
        }
        let [new, already, failed]: [AtomicUsize; 3] = Default::default();
        dataset.add_all(&members.paths, &open, &options, |path, outcome| {
            let count = match outcome {
                Ok(Added::New) => &new,
                Ok(Added::Already) => &already,
                Err(error) => {
                    let is_named = matches!(&error, Error::Read { path: named, .. } if named == path);
                    console::error(&if is_named { error } else { Error::read(path, error.to_string()) }.into());
                    &failed
                }
            };
            count.fetch_add(1, Ordering::Relaxed);
        })?;
        let [new, already, failed] = [new, already, failed].map(AtomicUsize::into_inner);
        console::note(&format!("recordings added: {new}; there already: {already}; skipped with an error: {failed}"));
        Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

#[derive(Args)]
pub struct QueryArgs {
    /// One statement, in the SQL of Polars
    #[arg(required_unless_present = "schema")]
    sql: Option<String>,
    /// List the tables and their columns
    #[arg(long, conflicts_with = "sql")]
    schema: bool,
    /// Write to this file: as Parquet, CSV or JSON if its name ends in .parquet, .csv or .json
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    sources: Sources,
}

/// [`query::run`] turns them into errors, which are told in the usual way.
fn silence_polars_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("polars-")) {
            report(panic);
        }
    }));
}

impl QueryArgs {
    fn run(self) -> Result<()> {
        let extension = self.output.extension().and_then(|extension| extension.to_str());
        if let Some(other @ ("gz" | "zst" | "xz" | "bz2" | "zip" | "arrow" | "feather" | "xlsx")) = extension {
            return Err(usage(format!("an answer is not written as .{other}; name a .csv, .json or .parquet file")));
        }
        let is_parquet = extension == Some("parquet");
        let format = match extension.filter(|_| !self.format.is_given()) {
            Some("csv") => table::Format::Csv,
            Some("json") => table::Format::Json,
            _ => self.format.format(),
        };
        if is_parquet && (self.schema || self.format.is_given()) {
            return Err(usage("a .parquet output goes with neither --schema nor --format"));
        }
        silence_polars_panics();
        let members = self.sources.members()?;
        let open = |path: &Path| self.sources.open(path, &members);
        output::to_file(&self.output, &self.sources.paths(), Access::Usual, |out| {
            let Some(sql) = &self.sql else {
                return Ok(query::schema(&members.paths, &open)?.write(format, out).map_err(Error::Write)?);
            };
            let answer = query::run(sql, &members.paths, &open, !self.sources.no_inline)?;
            Ok(if is_parquet { answer.write_parquet(out) } else { answer.write(format, out).map_err(Error::Write) }?)
        })
    }
}
