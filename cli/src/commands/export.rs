//! `perfdig export`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use perfdig_analyses::export::{self, Format, Options};

use crate::args::{FilterArgs, InputArgs};
use crate::console;
use crate::output::{self, Access};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the samples for another tool
    #[command(after_help = "Example:\n  perfdig export -o stacks.folded")]
    Export(ExportArgs),
}

#[derive(Args)]
pub struct ExportArgs {
    /// Where to write; `-` is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The format
    #[arg(long, value_enum, value_name = "FORMAT")]
    to: Option<Target>,
    /// Show inlined functions (the default)
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,
    /// Read no debug information
    #[arg(long)]
    no_inline: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    Folded,
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Export(args) = self;
        let input = args.input.open_filtered(&args.filter)?;
        let options = Options { inline: !args.no_inline, gzip: args.output.extension().is_some_and(|end| end == "gz") };
        let write = |out: &mut _| Ok(export::write(input, Format::Folded, &options, out)?);
        let notes = output::to_file(&args.output, &[&args.input.path], Access::Usual, write)?;
        notes.iter().for_each(|note| console::note(note));
        Ok(ExitCode::SUCCESS)
    }
}
