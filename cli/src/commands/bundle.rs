//! `perfdig bundle`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use perfdig_analyses::Error;
use perfdig_analyses::bundle::{Contents, Plan, listing};
use perfdig_analyses::table::Format;
use perfdig_analyses::text::count_of;
use perfdig_symbolizer::bundle::{Bundle, RecordingFiles};

use crate::args::{FormatArgs, SymbolArgs};
use crate::console;
use crate::output::{self, Access};
use crate::progress::{self, Bar};

#[derive(Subcommand)]
pub enum Command {
    /// Pack a recording and its symbols into one file that opens anywhere
    #[command(
        subcommand,
        after_help = "Example:\n  perfdig bundle create -i perf.data -o run.perfdig\n  perfdig report -i run.perfdig"
    )]
    Bundle(Action),
}

#[derive(Subcommand)]
pub enum Action {
    /// Pack a recording with the binaries, debug files, kernel symbols and JIT files that its stacks touch
    #[command(mut_arg("unnamed", |arg| arg.hide(true)), after_help = "\
A recording with stack dumps holds memory of the recorded processes, so only you can read the new file.

Examples:
  perfdig bundle create -i perf.data -o run.perfdig
  perfdig bundle create --no-recording -i build/ -o symbols.perfdig")]
    Create(Create),
    /// List and check the files in a bundle or `perf archive` file
    #[command(after_help = "Example:\n  perfdig bundle list run.perfdig")]
    List {
        #[command(flatten)]
        input: OneBundle,
        #[command(flatten)]
        format: FormatArgs,
    },
    /// Join bundles and `perf archive` files, with each build id once
    #[command(
        after_help = "Example:\n  perfdig bundle merge v1.perfdig v2.perfdig perf.data.tar.bz2 -o symbols.perfdig"
    )]
    Merge {
        /// The files to join. A recording is kept if only one of them has any
        #[arg(value_name = "BUNDLE", required = true)]
        inputs: Vec<PathBuf>,
        #[command(flatten)]
        output: Output,
    },
    /// Unpack a bundle into a build-id cache that perf can use
    #[command(
        after_help = "Example:\n  perfdig bundle extract run.perfdig -o run\n  perf --buildid-dir run report -i run/perf.data"
    )]
    Extract {
        #[command(flatten)]
        input: OneBundle,
        /// The folder to write in. Files that are there already are kept
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
    },
}

#[derive(Args)]
pub struct Create {
    /// The recording, or `-` for standard input; with --no-recording, also a build folder or binary [default: perf.data]
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    /// Add the source files of sampled code
    #[arg(long, conflicts_with = "no_debug_info")]
    sources: bool,
    /// Pack only symbols, for use with --symbols-from
    #[arg(long)]
    no_recording: bool,
    /// Leave out lines and inlined calls; keep code, names and unwind tables
    #[arg(long)]
    no_debug_info: bool,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    symbols: SymbolArgs,
}

#[derive(Args)]
pub struct Output {
    /// The bundle to write; `-` is standard output
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    path: PathBuf,
    /// Compress with Zstandard: several times smaller, but slower to write and to open
    #[arg(short = 'z', long)]
    compress: bool,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct OneBundle {
    /// A bundle or `perf archive` file
    bundle: Option<PathBuf>,
    /// The same, as other commands take it
    #[arg(short, long, value_name = "BUNDLE")]
    input: Option<PathBuf>,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let Self::Bundle(action) = self;
        let bundle = match action {
            Action::Create(create) => create.run()?,
            Action::List { input, format } => {
                let bundle = input.open()?;
                output::to_stdout(|out| Ok(listing(&bundle).write(format.format(), out).map_err(Error::Write)?))?;
                bundle
            }
            Action::Merge { inputs, output } => {
                let inputs: Vec<&Path> = inputs.iter().map(PathBuf::as_path).collect();
                let merged = Bundle::merge(inputs.iter().map(|path| open(path)).collect::<Result<_>>()?)?;
                output.write(&merged, &inputs)?;
                merged
            }
            Action::Extract { output, .. } if output == Path::new("-") => {
                return Err(Error::Usage("a bundle holds many files; name a folder with -o".into()).into());
            }
            Action::Extract { input, output } => {
                let bundle = input.open()?;
                let count =
                    bundle.extract(&output).with_context(|| format!("cannot extract to {}", output.display()))?;
                console::note(&format!("wrote {} in {}", count_of(count as u64, "file"), output.display()));
                bundle
            }
        };
        bundle.notes().iter().for_each(|note| console::note(note));
        Ok(ExitCode::SUCCESS)
    }
}

fn open(path: &Path) -> Result<Bundle> {
    let file = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
    Ok(Bundle::open(file).map_err(|cause| Error::read(path, cause))?)
}

impl OneBundle {
    fn open(self) -> Result<Bundle> {
        open(&self.bundle.or(self.input).unwrap_or_default())
    }
}

impl Output {
    fn is_stdout(&self) -> bool {
        self.path == Path::new("-")
    }

    fn write(&self, bundle: &Bundle, inputs: &[&Path]) -> Result<()> {
        if self.is_stdout() && std::io::stdout().is_terminal() {
            return Err(Error::Usage("a bundle is not text; name a file with -o, or pipe it on".into()).into());
        }
        output::to_file(&self.path, inputs, Access::Private, |out| {
            Ok(bundle.write(out, self.compress).map_err(Error::Write)?)
        })
    }
}

impl Create {
    fn run(self) -> Result<Bundle> {
        let symbols = self.symbols.options();
        let contents =
            Contents { recording: !self.no_recording, debug_info: !self.no_debug_info, sources: self.sources };
        let input = self.input.as_deref().unwrap_or(Path::new("perf.data"));
        let builds: Vec<&Path> = match &self.input {
            None if self.no_recording && !input.exists() => symbols.symbols_from.iter().map(PathBuf::as_path).collect(),
            _ => Vec::from_iter(is_build(input).then_some(input)),
        };
        let plan = match (builds.is_empty(), self.no_recording) {
            (true, _) => {
                let bar = Arc::new(Bar::default());
                Plan::for_recording(input, &symbols, contents, move |progress| bar.show(progress))?
            }
            (false, true) => Plan::for_builds(&builds, &symbols, contents)?,
            (false, false) => {
                let advice = "is not a recording; add --no-recording to pack the binaries there";
                return Err(Error::Usage(format!("{} {advice}", input.display())).into());
            }
        };
        // A bundle may be written into the build folder that it is made from.
        let inputs = Vec::from_iter((builds.is_empty() || input.is_file()).then_some(input));
        self.output.write(&plan.bundle, &inputs)?;
        self.summarize(&plan)?;
        Ok(plan.bundle)
    }

    fn summarize(&self, plan: &Plan) -> Result<()> {
        let format = self.format.format();
        if self.output.is_stdout() {
            progress::above(|| plan.summary.write(format, &mut std::io::stderr())).map_err(Error::Write)?;
        } else {
            output::to_stdout(|out| Ok(plan.summary.write(format, out).map_err(Error::Write)?))?;
        }
        plan.notes.iter().for_each(|note| console::note(note));
        if let (Format::Text, false, Ok(file)) = (format, self.output.is_stdout(), self.output.path.metadata()) {
            let (path, size) = (self.output.path.display(), indicatif::DecimalBytes(file.len()));
            let flag = if self.no_recording { "-i perf.data --symbols-from" } else { "-i" };
            console::note(&format!("wrote {size}; open it anywhere with `perfdig report {flag} {path}`"));
        }
        Ok(())
    }
}

/// Whether `path` is a binary, or a folder that `perf record --threads` did not write.
fn is_build(path: &Path) -> bool {
    let mut start = [0; 4];
    let mut read = || std::io::Read::read_exact(&mut std::fs::File::open(path)?, &mut start);
    (path.is_dir() && !RecordingFiles::is_folder(path)) || (path.is_file() && read().is_ok() && start == *b"\x7fELF")
}
