//! Finds the files that a recording names, and proves that they are the ones that ran.

mod cache;
mod file;
mod folder;
pub(crate) mod host;
mod local;
mod shelf;
mod store;

use std::io;
use std::path::{Path, PathBuf};

pub use file::FoundFile;
pub(crate) use file::{decompress, split_path};
use perfdig_parser::archive::Packing;
use perfdig_parser::{BuildId, Header};
pub(crate) use store::{Notes, Query, lazily};

use self::folder::{Folder, Layout};
use self::local::Local;
use self::shelf::Shelf;
use self::store::{SingleFile, Store};
use crate::binary::Shared;
use crate::elf::Elf;
use crate::identity::{BinaryKind, Identity};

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
    /// Recorded processes. Those that still run in a container lend its files, under the usual checks.
    pub processes: Vec<i32>,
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

/// How far a place is trusted with files that no build id vouches for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    /// Not at all.
    Ambient,
    /// With JIT files.
    Beside,
    /// With JIT files, and with binaries that fit.
    Named,
}

/// The files that the user named for one kernel.
#[derive(Default)]
pub(crate) struct KernelFiles {
    pub kallsyms: Option<FoundFile>,
    pub image: Option<Elf>,
}

/// Everywhere that one recording's files may be.
pub struct Places {
    stores: Vec<(Standing, Box<dyn Store>)>,
    /// `None` under `--symfs`, which stands in for this machine.
    pub(crate) local: Option<Local>,
    pub(crate) host_kernel: KernelFiles,
    pub(crate) guest_kernel: KernelFiles,
    pub(crate) header: Header,
    pub(crate) shared: Shared,
    pub(crate) notes: Notes,
}

impl std::fmt::Debug for Places {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Places").finish_non_exhaustive()
    }
}

impl Places {
    /// The places for the recording with this `header`, which was read from `recording` unless it came from a stream.
    pub fn new(options: &SymbolOptions, recording: Option<&Path>, header: &Header) -> Result<Self, PlacesError> {
        let home_cache = dirs::home_dir().map(|home| home.join(".debug"));
        let local =
            || Local::new(header, recording, &options.processes, options.buildid_dir.clone().or(home_cache.clone()));
        let mut places = Self {
            stores: Vec::new(),
            local: options.symfs.is_none().then(local),
            host_kernel: KernelFiles::open(options.kallsyms.as_deref(), options.vmlinux.as_deref())?,
            guest_kernel: KernelFiles::open(options.guest_kallsyms.as_deref(), options.guest_vmlinux.as_deref())?,
            header: header.clone(),
            shared: Shared::default(),
            notes: Notes::default(),
        };
        for path in &options.symbols_from {
            let store = open_named(path, &places.notes).map_err(PlacesError::at(path))?;
            places.stores.push((Standing::Named, store));
        }
        for (path, layout) in [(&options.symfs, Layout::Flat), (&options.buildid_dir, Layout::Cache)] {
            let Some(path) = path else { continue };
            path.read_dir().map_err(PlacesError::at(path))?;
            places.add_folder(Standing::Named, path.clone(), layout);
        }
        if let Some(folder) = recording.and_then(Path::parent) {
            places.add_folder(Standing::Beside, folder.to_owned(), Layout::Flat);
        }
        let default_cache = options.symfs.as_ref().map(|root| root.join(".debug")).or(home_cache);
        if let Some(cache) = default_cache.filter(|_| options.buildid_dir.is_none()) {
            places.add_folder(Standing::Ambient, cache, Layout::Cache);
        }
        for root in places.local.as_ref().map(|local| local.roots.clone()).unwrap_or_default() {
            places.add_folder(Standing::Ambient, root, Layout::Root);
        }
        // This is where `perf archive` leaves its file. It comes last, since unpacking it takes time.
        if let Some(archive) = recording.and_then(|path| FoundFile::open(path.with_added_extension("tar.bz2"))) {
            places.stores.push((Standing::Ambient, Box::new(Shelf::of_archive(archive, &places.notes))));
        }
        Ok(places)
    }

    fn add_folder(&mut self, standing: Standing, root: PathBuf, layout: Layout) {
        self.stores.push((standing, Box::new(Folder::new(root, layout, &self.notes))));
    }

    /// What the user should know about the search so far, a sentence each: a damaged archive, a refused `--kallsyms`.
    pub fn notes(&self) -> Vec<String> {
        self.notes.all()
    }

    /// What the places of at least this standing offer, in order.
    pub(crate) fn offers<'a>(&'a self, least: Standing, query: Query<'a>) -> impl Iterator<Item = FoundFile> + 'a {
        let stores = self.stores.iter().filter(move |(standing, _)| *standing >= least);
        stores.flat_map(move |(_, store)| store.offers(query))
    }

    /// The ELF files that have this build id, in order. `paths` are where they may have lain.
    pub(crate) fn builds<'a>(&'a self, id: BuildId, paths: &'a [Vec<u8>]) -> impl Iterator<Item = Elf> + 'a {
        let files = self.offers(Standing::Ambient, Query::Build { id, paths });
        files.filter_map(Elf::parse).filter(move |elf| elf.id == Some(id))
    }

    /// The perf map or jitdump that process `pid` wrote at `path`.
    pub(crate) fn jit_file(&self, path: &[u8], pid: i32) -> Option<FoundFile> {
        // A recording in `/tmp` has every process's map beside it, and anyone's.
        let is_at_recorded_path = |file: &FoundFile| {
            file.path
                .canonicalize()
                .is_ok_and(|own| own.as_os_str().as_encoded_bytes() == path && own.starts_with("/tmp"))
        };
        let named = self.offers(Standing::Named, Query::Name(path)).next();
        let beside = || self.offers(Standing::Beside, Query::Name(path)).find(|file| !is_at_recorded_path(file));
        named.or_else(beside).or_else(|| self.local.as_ref()?.jit_file(path, pid))
    }
}

impl PlacesError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self { path: path.to_owned(), cause }
    }
}

impl KernelFiles {
    fn open(kallsyms: Option<&Path>, image: Option<&Path>) -> Result<Self, PlacesError> {
        let read = |path| FoundFile::read(path).map_err(PlacesError::at(path));
        let parse =
            |path| Elf::parse(read(path)?).ok_or_else(|| PlacesError::at(path)(io::Error::other("not an ELF file")));
        Ok(Self { kallsyms: kallsyms.map(read).transpose()?, image: image.map(parse).transpose()? })
    }
}

fn open_named(path: &Path, notes: &Notes) -> io::Result<Box<dyn Store>> {
    if path.is_dir() {
        path.read_dir()?;
        return Ok(Box::new(Folder::new(path.to_owned(), Layout::Tree, notes)));
    }
    let file = FoundFile::read(path)?;
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    if let Some(elf) = folder::elf_at(path) {
        Ok(Box::new(SingleFile(elf.file)))
    } else if is_jit_name(name) || name == b"kallsyms" {
        Ok(Box::new(SingleFile(file)))
    } else if Packing::detect(&file.bytes).is_some() {
        Ok(Box::new(Shelf::of_archive(file, notes)))
    } else {
        Err(io::Error::other("not a bundle, a `perf archive` file, a folder, an ELF file or a JIT file"))
    }
}

fn is_jit_name(name: &[u8]) -> bool {
    crate::jit::is_dump_name(name) || (name.starts_with(b"perf-") && name.ends_with(b".map"))
}

fn without_deleted_mark(path: &[u8]) -> &[u8] {
    path.strip_suffix(b" (deleted)").unwrap_or(path)
}

/// The path that a binary's file had.
pub(crate) fn file_path(identity: &Identity) -> &[u8] {
    without_deleted_mark(&identity.path)
}

/// What a copy of a binary's file is usually called.
fn stored_name(identity: &Identity) -> &[u8] {
    match identity.kind {
        BinaryKind::Kernel { .. } if identity.path == b"[kernel.kallsyms]" => b"kallsyms",
        _ => split_path(file_path(identity)).1,
    }
}
