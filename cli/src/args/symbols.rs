//! The flags that say where symbols are.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use clap::{Args, ValueEnum};
use perfdig_analyses::Unnamed;
use perfdig_parser::Progress;
use perfdig_symbolizer::{Debuginfod, SymbolCache, SymbolOptions};

use crate::progress::Bar;

/// As in other debuginfod clients: a server may have to unpack a large package before it answers.
const DEFAULT_TIMEOUT_SECONDS: u64 = 90;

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
    /// Download missing files from this debuginfod server, or from those in DEBUGINFOD_URLS
    #[arg(long, value_name = "URL", num_args = 0..=1, require_equals = true, default_missing_value = "", value_parser = servers)]
    debuginfod: Option<Debuginfod>,
    /// How to group code that has no symbol
    #[arg(long, value_enum, env = "PERFDIG_UNNAMED", default_value_t = Grouping::Function, value_name = "BY")]
    unnamed: Grouping,
    /// One for all the inputs of a command, so that each binary is read once.
    #[arg(skip)]
    cache: SymbolCache,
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
            debuginfod: self.debuginfod.clone(),
            cache: self.cache.clone(),
            ..SymbolOptions::default()
        }
    }

    pub fn unnamed(&self) -> Unnamed {
        match self.unnamed {
            Grouping::Function => Unnamed::Function,
            Grouping::Address => Unnamed::Address,
        }
    }

    /// Whether any flag names a place. The environment does not count.
    pub fn names_a_place(&self) -> bool {
        let has_path = [&self.symfs, &self.kallsyms, &self.vmlinux, &self.buildid_dir].into_iter().any(Option::is_some);
        has_path || !self.symbols_from.is_empty() || self.debuginfod.is_some() || self.names_a_guest()
    }

    pub fn names_a_guest(&self) -> bool {
        self.guestkallsyms.is_some() || self.guestvmlinux.is_some()
    }
}

fn servers(given: &str) -> Result<Debuginfod, String> {
    let listed = if given.is_empty() { std::env::var("DEBUGINFOD_URLS").unwrap_or_default() } else { given.into() };
    // elfutils allows signature policies among the addresses.
    let urls: Vec<String> =
        listed.split_whitespace().filter(|word| !word.starts_with("ima:")).map(Into::into).collect();
    if urls.is_empty() {
        return Err("name a server, as in --debuginfod=https://debuginfod.debian.net, or set DEBUGINFOD_URLS".into());
    }
    if let Some(url) = urls.iter().find(|url| !url.starts_with("http://") && !url.starts_with("https://")) {
        return Err(format!("{url} does not start with http:// or https://"));
    }
    let seconds = std::env::var("DEBUGINFOD_TIMEOUT").ok().and_then(|seconds| seconds.parse::<u32>().ok());
    let timeout =
        Duration::from_secs(seconds.filter(|&seconds| seconds > 0).map_or(DEFAULT_TIMEOUT_SECONDS, u64::from));
    Ok(Debuginfod { urls, timeout, on_progress: show_download })
}

/// Of several downloads at once, the bar follows the one that began first.
fn show_download(url: &str, progress: Option<Progress>) {
    static SHOWN: Mutex<Option<(String, Bar)>> = Mutex::new(None);
    let mut shown = SHOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let (followed, bar) = shown.get_or_insert_with(|| (url.into(), Bar::default()));
    match progress {
        _ if followed != url => {}
        Some(progress) => bar.show(progress),
        None => *shown = None,
    }
}
