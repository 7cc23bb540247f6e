//! The inputs of `export` and `query`, which may be many recordings.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use clap::Args;
use perfdig_analyses::{Error, Input, dataset};
use perfdig_parser::Progress;
use tempfile::TempDir;

use crate::args::{FilterArgs, LoadArgs};
use crate::console;
use crate::output::RemovedOnSignal;
use crate::progress::Bar;

/// What both commands read.
#[derive(Args)]
pub struct Sources {
    /// A recording, bundle, dataset or file of folded stacks; `-` is standard input. For a dataset or a query, also a
    /// folder of recordings, and it may be repeated [default: perf.data]
    #[arg(short = 'i', long = "input", value_name = "FILE")]
    pub paths: Vec<PathBuf>,
    /// Read debug information for inlined functions and source lines (the default)
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,
    /// Read no debug information
    #[arg(long)]
    pub no_inline: bool,
    #[command(flatten)]
    pub load: LoadArgs,
    #[command(flatten)]
    pub filter: FilterArgs,
}

/// The recordings in the inputs.
pub struct Members<'args> {
    pub paths: Vec<PathBuf>,
    sources: &'args Sources,
    /// With several recordings, the notes wait here by path, to be merged.
    notes: Arc<Mutex<BTreeMap<String, Vec<String>>>>,
    bar: Bar,
    bytes: u64,
    bytes_done: AtomicU64,
    /// Copies of those that came through pipes, since each is opened twice.
    _spooled: Vec<(TempDir, RemovedOnSignal)>,
}

impl Sources {
    pub fn paths(&self) -> Vec<&Path> {
        if self.paths.is_empty() {
            vec![Path::new("perf.data")]
        } else {
            self.paths.iter().map(AsRef::as_ref).collect()
        }
    }

    pub fn members(&self) -> Result<Members<'_>> {
        // A slip in the filters is told once, and not for each recording.
        self.filter.to_filter()?;
        let (mut paths, mut spooled) = (Vec::new(), Vec::new());
        for path in self.paths() {
            let stream: Box<dyn io::Read> = if path == Path::new("-") && !io::stdin().is_terminal() {
                Box::new(io::stdin())
            } else if path.exists() && !path.is_file() && !path.is_dir() {
                Box::new(std::fs::File::open(path).map_err(|cause| Error::read(path, cause))?)
            } else {
                paths.extend(self.filter.members(path)?);
                continue;
            };
            let (copy, folder) = spool(stream).context("cannot copy the input to a temporary file")?;
            paths.push(copy);
            spooled.push(folder);
        }
        let (bytes, (notes, bytes_done)) = (paths.iter().map(|path| size(path)).sum(), Default::default());
        Ok(Members { paths, sources: self, notes, bar: Bar::default(), bytes, bytes_done, _spooled: spooled })
    }
}

/// 0 for a recording in a dataset.
fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

impl Members<'_> {
    pub fn open(&self, path: &Path) -> Result<Input, Error> {
        let input = self.sources.load.open_filtered(path, None, &self.sources.filter);
        let mut input = input.map_err(|error| error.downcast().unwrap_or_else(|other| Error::read(path, other)))?;
        if self.paths.len() > 1 {
            let (name, notes) = (path.display().to_string(), self.notes.clone());
            input.on_progress = Box::new(|_| ());
            input.on_loaded = Box::new(move |profile| {
                let own = profile.notes();
                notes.lock().unwrap_or_else(PoisonError::into_inner).insert(name, own);
            });
        }
        Ok(input)
    }

    /// Moves the one bar that stands for several recordings.
    pub fn show_done(&self, path: &Path) {
        let size = size(path);
        let done = self.bytes_done.fetch_add(size, Ordering::Relaxed) + size;
        if done < self.bytes {
            self.bar.show(Progress { done, total: Some(self.bytes) });
        }
    }

    /// Prints the notes of several recordings, each kind once. Those of a single one were printed as it was loaded.
    pub fn print_notes(&self) {
        let notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        let merged = dataset::merge_notes(notes.iter().map(|(name, notes)| (name.as_str(), notes.clone())));
        merged.iter().for_each(|note| console::note(note));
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
