//! Finds the files that a recording names, and proves that they are the ones that ran.

use std::path::{Path, PathBuf};

use perfdig_parser::Header;

/// Where the user says that symbols are.
#[derive(Clone, Debug, Default)]
pub struct SymbolOptions {
    /// Bundles, `perf archive` files, build-id caches, sysroots, folders or single binaries, in order.
    pub symbols_from: Vec<PathBuf>,
    /// A root under which recorded paths are looked up, in place of this machine's.
    pub symfs: Option<PathBuf>,
    /// The kernel's symbols.
    pub kallsyms: Option<PathBuf>,
    /// The kernel's image.
    pub vmlinux: Option<PathBuf>,
    /// The guest kernel's symbols.
    pub guest_kallsyms: Option<PathBuf>,
    /// The guest kernel's image.
    pub guest_vmlinux: Option<PathBuf>,
    /// The build-id cache, in place of `~/.debug`.
    pub buildid_dir: Option<PathBuf>,
}

/// A place that the user named cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot read symbols from {path}: {cause}")]
pub struct PlacesError {
    /// The place.
    pub path: PathBuf,
    /// Why.
    pub cause: std::io::Error,
}

/// Everywhere that one recording's files may be.
#[derive(Debug)]
pub struct Places {}

impl Places {
    /// The places for the recording with this `header`, which was read from `recording` unless it came from a stream.
    pub fn new(_options: &SymbolOptions, _recording: Option<&Path>, _header: &Header) -> Result<Self, PlacesError> {
        Ok(Self {})
    }

    /// What the user should know about the search so far, a sentence each: a damaged archive, a refused `--kallsyms`.
    pub fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}
