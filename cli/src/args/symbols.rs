//! The flags that say where symbols are.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use perfdig_analyses::Unnamed;
use perfdig_symbolizer::SymbolOptions;

#[derive(Args)]
#[command(next_help_heading = "Symbols")]
pub struct SymbolArgs {
    /// A bundle, `perf archive` file, build-id cache, sysroot, folder or binary; may be repeated. PERFDIG_SYMBOLS
    /// lists more, in the form of PATH
    #[arg(long, value_name = "PATH")]
    symbols_from: Vec<PathBuf>,
    /// Look for recorded paths under this folder, and not on this machine
    #[arg(long, value_name = "DIR")]
    symfs: Option<PathBuf>,
    /// The recorded kernel's /proc/kallsyms
    #[arg(long, value_name = "FILE")]
    kallsyms: Option<PathBuf>,
    /// The recorded kernel's image
    #[arg(long, value_name = "FILE")]
    vmlinux: Option<PathBuf>,
    /// The guest kernel's /proc/kallsyms; also shows guest samples
    #[arg(long, value_name = "FILE")]
    guestkallsyms: Option<PathBuf>,
    /// The guest kernel's image; also shows guest samples
    #[arg(long, value_name = "FILE")]
    guestvmlinux: Option<PathBuf>,
    /// The build-id cache [default: ~/.debug]
    #[arg(long, value_name = "DIR")]
    buildid_dir: Option<PathBuf>,
    /// How to group code that has no symbol
    #[arg(long, value_enum, env = "PERFDIG_UNNAMED", default_value_t = Grouping::Function, value_name = "BY")]
    unnamed: Grouping,
}

#[derive(Clone, Copy, ValueEnum)]
enum Grouping {
    /// By the bounds in the unwind table
    Function,
    /// A row for each address, as in perf
    Address,
}

impl SymbolArgs {
    pub fn options(&self) -> SymbolOptions {
        let listed = std::env::var_os("PERFDIG_SYMBOLS").unwrap_or_default();
        let listed = std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty());
        SymbolOptions {
            symbols_from: self.symbols_from.iter().cloned().chain(listed).collect(),
            symfs: self.symfs.clone(),
            kallsyms: self.kallsyms.clone(),
            vmlinux: self.vmlinux.clone(),
            guest_kallsyms: self.guestkallsyms.clone(),
            guest_vmlinux: self.guestvmlinux.clone(),
            buildid_dir: self.buildid_dir.clone(),
            ..SymbolOptions::default()
        }
    }

    pub fn unnamed(&self) -> Unnamed {
        match self.unnamed {
            Grouping::Function => Unnamed::Function,
            Grouping::Address => Unnamed::Address,
        }
    }

    pub fn names_a_guest(&self) -> bool {
        self.guestkallsyms.is_some() || self.guestvmlinux.is_some()
    }
}
