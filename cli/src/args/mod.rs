//! The flags that several commands share.
//!
//! They have long names only, since perf's short ones differ between its commands. A command adds its own with
//! `#[command(mut_arg("comms", |arg| arg.short('c')))]`.

mod filter;
mod header;
mod symbols;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
pub use filter::FilterArgs;
pub use header::HeaderArgs;
use perfdig_analyses::dataset::{self, Condition};
use perfdig_analyses::{Error, Input, table};
pub use symbols::SymbolArgs;

use crate::console;
use crate::progress::Bar;

/// One input, and where its symbols are.
#[derive(Args)]
pub struct InputArgs {
    /// A recording, bundle, dataset or file of folded stacks; `-` is standard input
    #[arg(short = 'i', long = "input", value_name = "FILE", default_value = "perf.data")]
    pub path: PathBuf,
    #[command(flatten)]
    pub load: LoadArgs,
}

impl InputArgs {
    /// Opens the input. Its notes are printed when it has been loaded.
    pub fn open(&self) -> Result<Input> {
        self.load.open(&self.path, None).inspect(tell_damage)
    }

    /// Opens the input, to be loaded through the user's filters.
    pub fn open_filtered(&self, filter: &FilterArgs) -> Result<Input> {
        self.load.open_filtered(&self.path, None, filter).inspect(tell_damage)
    }
}

/// A command may read only the header, or fail for what the damage has taken.
fn tell_damage(input: &Input) {
    input.early_notes().iter().for_each(|note| console::note(note));
}

/// How to load inputs.
#[derive(Args)]
pub struct LoadArgs {
    /// Read a file that another user owns (always so; for scripts written for perf)
    #[arg(short = 'f', long, display_order = 901)]
    force: bool,
    /// Step over hardware traces (always so; for scripts written for perf)
    #[arg(long, display_order = 902)]
    no_itrace: bool,
    #[command(flatten)]
    pub symbols: SymbolArgs,
}

impl LoadArgs {
    /// Opens one input. Its notes are printed when it has been loaded, after `label` if there is one.
    pub fn open(&self, path: &Path, label: Option<String>) -> Result<Input> {
        self.open_where(path, label, &[])
    }

    fn open_where(&self, path: &Path, label: Option<String>, conditions: &[Condition]) -> Result<Input> {
        if path == Path::new("-") && std::io::stdin().is_terminal() {
            return Err(Error::Usage("standard input is a terminal; pipe a recording in, or name one".into()).into());
        }
        let mut input = Input::open_where(path, &self.symbols.options(), conditions)?;
        if self.symbols.names_a_place() && dataset::recognizes(path) {
            console::note("a dataset has the names that were found when it was exported; no flag adds symbols to it");
        }
        input.unnamed = self.symbols.unnamed();
        let bar = Bar::default();
        input.on_progress = Box::new(move |progress| bar.show(progress));
        input.on_loaded = Box::new(move |profile| {
            let label = label.map(|label| label + ": ").unwrap_or_default();
            profile.notes().iter().for_each(|note| console::note(&format!("{label}{note}")));
        });
        Ok(input)
    }

    /// The same, to be loaded through the user's filters.
    pub fn open_filtered(&self, path: &Path, label: Option<String>, filter: &FilterArgs) -> Result<Input> {
        let (conditions, filter) = (&filter.conditions, filter.to_filter()?);
        let mut input = self.open_where(path, label, conditions)?;
        input.filter = filter;
        input.filter.guests |= self.symbols.names_a_guest();
        Ok(input)
    }
}

/// The choice between text, CSV and JSON.
#[derive(Args)]
pub struct FormatArgs {
    /// The form of the output [default: text]
    #[arg(long, value_enum)]
    format: Option<FormatName>,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Text,
    Csv,
    Json,
}

impl FormatArgs {
    /// Whether the user chose a form.
    pub fn is_given(&self) -> bool {
        self.format.is_some()
    }

    pub fn format(&self) -> table::Format {
        match self.format.unwrap_or(FormatName::Text) {
            FormatName::Text => table::Format::Text,
            FormatName::Csv => table::Format::Csv,
            FormatName::Json => table::Format::Json,
        }
    }
}
