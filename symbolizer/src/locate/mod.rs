//! Finds the files that a recording names, and proves that they are the ones that ran.

mod archive;
mod cache;
mod debuginfod;
mod file;
mod folder;
pub(crate) mod host;
mod local;
mod shelf;
mod store;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use archive::{archive_items, archive_members};
pub use debuginfod::Debuginfod;
pub use file::FoundFile;
pub(crate) use file::{decompress, expansion_limit, read_up_to, relative, split_path};
pub(crate) use folder::{elf_at, files_below, id_link};
use perfdig_parser::archive::Packing;
use perfdig_parser::{BuildId, Header};
pub use shelf::Role;
pub(crate) use shelf::{Item, Load, Pin, Shelf, loaded};
pub(crate) use store::{Notes, Query, lazily};

use self::folder::{Folder, Layout};
pub(crate) use self::local::ListedId;
use self::local::Local;
use self::store::{SingleFile, Store};
use crate::binary::Shared;
use crate::elf::Elf;
use crate::identity::{BinaryKind, Identity};
use crate::reuse::{Opened, SymbolCache};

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
    /// Where to download what is found nowhere else. Without this, the network is not used.
    pub debuginfod: Option<Debuginfod>,
    /// What has been read so far. Recordings that are opened with the same options, or their clones, share it.
    pub cache: SymbolCache,
}

impl SymbolOptions {
    /// Whether process `pid` is running on this machine, in a container.
    pub fn is_in_container(pid: i32) -> bool {
        host::contained(pid).is_some()
    }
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
    /// With JIT files, and with what it pins.
    Packed,
    /// With JIT files, and with binaries that fit.
    Named,
}

/// The files that the user named for one kernel.
#[derive(Default)]
pub(crate) struct KernelFiles {
    pub kallsyms: Option<FoundFile>,
    pub image: Option<Elf>,
}

/// A place that the user named, with what there is to say about it. All recordings share it.
struct Named {
    store: Arc<dyn Store>,
    notes: Notes,
}

/// Everywhere that one recording's files may be.
pub struct Places {
    stores: Vec<(Standing, Arc<dyn Store>)>,
    named: Vec<Opened<Named>>,
    /// What came in one file with the recording.
    packed: Option<Arc<Shelf>>,
    pub(crate) uses_network: bool,
    /// `None` under `--symfs`, which stands in for this machine.
    pub(crate) local: Option<Local>,
    pub(crate) host_kernel: KernelFiles,
    pub(crate) guest_kernel: KernelFiles,
    pub(crate) header: Header,
    pub(crate) shared: Shared,
    pub(crate) cache: SymbolCache,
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
        Self::with_packed(options, recording, header, None, Notes::default())
    }

    /// The same, after the files that were `packed` with the recording.
    pub(crate) fn with_packed(
        options: &SymbolOptions,
        recording: Option<&Path>,
        header: &Header,
        packed: Option<Shelf>,
        notes: Notes,
    ) -> Result<Self, PlacesError> {
        let (packed, cache) = (packed.map(Arc::new), &options.cache);
        let mut places = Self {
            stores: packed.iter().map(|shelf| (Standing::Packed, shelf.clone() as Arc<dyn Store>)).collect(),
            named: Vec::new(),
            local: options.symfs.is_none().then(|| Local::new(header, recording, packed.is_some(), options)),
            packed,
            uses_network: options.debuginfod.is_some(),
            host_kernel: KernelFiles::open(options.kallsyms.as_deref(), options.vmlinux.as_deref(), cache)?,
            guest_kernel: KernelFiles::open(
                options.guest_kallsyms.as_deref(),
                options.guest_vmlinux.as_deref(),
                cache,
            )?,
            header: header.clone(),
            shared: Shared::default(),
            cache: cache.clone(),
            notes,
        };
        for path in &options.symbols_from {
            let notes = Notes::default();
            let open = || Ok(Named { store: open_named(path, &notes)?, notes });
            let named = cache.of_path(path, open).map_err(PlacesError::at(path))?;
            places.stores.push((Standing::Named, named.store.clone()));
            places.named.push(named);
        }
        for (path, layout) in [(&options.symfs, Layout::Flat), (&options.buildid_dir, Layout::Cache)] {
            let Some(path) = path else { continue };
            path.read_dir().map_err(PlacesError::at(path))?;
            places.add_folder(Standing::Named, path.clone(), layout);
        }
        places.add_unnamed(options, recording);
        Ok(places)
    }

    fn add_unnamed(&mut self, options: &SymbolOptions, recording: Option<&Path>) {
        if let Some(folder) = recording.and_then(Path::parent) {
            self.add_folder(Standing::Beside, folder.to_owned(), Layout::Flat);
        }
        let default_cache = options.symfs.as_ref().map(|root| root.join(".debug")).or_else(home_cache);
        if let Some(cache) = default_cache.filter(|_| options.buildid_dir.is_none()) {
            self.add_folder(Standing::Ambient, cache, Layout::Cache);
        }
        for root in self.local.iter().flat_map(Local::roots).map(PathBuf::from).collect::<Vec<_>>() {
            self.add_folder(Standing::Ambient, root, Layout::Root);
        }
        // This is where `perf archive` leaves its file. It comes late, since unpacking it takes time.
        if let Some(archive) = recording.and_then(|path| FoundFile::open(path.with_added_extension("tar.bz2"))) {
            self.stores.push((Standing::Ambient, archive_shelf(archive, &self.notes)));
        }
        for server in options.debuginfod.iter().flat_map(|debuginfod| debuginfod.servers(&self.notes)) {
            self.stores.push((Standing::Ambient, Arc::new(server)));
        }
    }

    fn add_folder(&mut self, standing: Standing, root: PathBuf, layout: Layout) {
        self.stores.push((standing, Arc::new(Folder::new(root, layout, &self.notes))));
    }

    /// Tells the time of a record, on the samples' clock. The first one dates a recording that comes from a pipe.
    #[inline]
    pub fn note_time(&self, time: u64) {
        self.local.iter().filter(|_| time != 0).for_each(|local| local.note_time(time));
    }

    /// What the user should know about the search so far, a sentence each: a damaged archive, a refused `--kallsyms`.
    pub fn notes(&self) -> Vec<String> {
        self.named.iter().flat_map(|named| named.notes.all()).for_each(|note| self.notes.add(note));
        self.notes.all()
    }

    /// What the places of at least this standing offer, in order.
    pub(crate) fn offers<'a>(&'a self, least: Standing, query: Query<'a>) -> impl Iterator<Item = FoundFile> + 'a {
        let stores = self.stores.iter().filter(move |(standing, _)| *standing >= least);
        stores.flat_map(move |(_, store)| store.offers(query))
    }

    /// The ELF files that have this build id, in order. `paths` are where they may have lain.
    pub(crate) fn builds<'a>(
        &'a self,
        id: BuildId,
        paths: &'a [Vec<u8>],
        wants_code: bool,
    ) -> impl Iterator<Item = Elf> + 'a {
        let files = self.offers(Standing::Ambient, Query::Build { id, paths, wants_code });
        files.filter_map(Elf::parse).filter(move |elf| elf.id == Some(id) && (elf.has_code || !wants_code))
    }

    /// The files that the recording's bundle pins to a binary, each with whether it had been verified.
    pub(crate) fn pinned<'a>(
        &'a self,
        identity: &'a Identity,
        role: Role,
    ) -> impl Iterator<Item = (FoundFile, bool)> + 'a {
        self.packed.iter().flat_map(move |shelf| shelf.pinned(identity, role))
    }

    /// The perf map, jitdump or injected function of process `pid` that lay at `path`.
    pub(crate) fn jit_file(&self, path: &[u8], pid: i32) -> Option<FoundFile> {
        // A recording in `/tmp` has every process's map beside it, and anyone's.
        let is_in_tmp =
            |file: &FoundFile| file.path.canonicalize().is_ok_and(|own| own.parent() == Some("/tmp".as_ref()));
        let offers = |wanted: Standing| {
            let stores = self.stores.iter().filter(move |(standing, _)| *standing == wanted);
            stores.flat_map(|(_, store)| store.offers(Query::Name(path)))
        };
        // Pids repeat across runs and containers, so two different files of one name cannot both be meant.
        let only_named = || {
            let mut named = offers(Standing::Named);
            let first = named.next()?;
            let other = named.find(|other| other.bytes != first.bytes);
            let note =
                |other: &FoundFile| format!("{} and {} differ, so neither was used", first.place(), other.place());
            other.inspect(|other| self.notes.add(note(other))).is_none().then_some(first)
        };
        (offers(Standing::Packed).next().or_else(only_named))
            .or_else(|| offers(Standing::Beside).find(|file| !is_in_tmp(file)))
            .or_else(|| self.local.as_ref()?.jit_file(path, pid, &self.notes))
    }
}

impl PlacesError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self { path: path.to_owned(), cause }
    }
}

impl KernelFiles {
    fn open(kallsyms: Option<&Path>, image: Option<&Path>, cache: &SymbolCache) -> Result<Self, PlacesError> {
        let read = |path| FoundFile::read_once(path, cache).map_err(PlacesError::at(path));
        let parse =
            |path| Elf::parse(read(path)?).ok_or_else(|| PlacesError::at(path)(io::Error::other("not an ELF file")));
        Ok(Self { kallsyms: kallsyms.map(read).transpose()?, image: image.map(parse).transpose()? })
    }
}

fn open_named(path: &Path, notes: &Notes) -> io::Result<Arc<dyn Store>> {
    if path.is_dir() {
        path.read_dir()?;
        return Ok(Arc::new(Folder::new(path.to_owned(), Layout::Tree, notes)));
    }
    let file = FoundFile::read(path)?;
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    if let Some(elf) = folder::elf_at(path) {
        Ok(Arc::new(SingleFile(elf.file)))
    } else if is_jit_name(name) || name == b"kallsyms" {
        Ok(Arc::new(SingleFile(file)))
    } else if crate::bundle::is_zip(&file.bytes) {
        let items = crate::bundle::Bundle::read(file, notes.clone())?.items;
        Ok(Arc::new(Shelf::new(|| items)))
    } else if Packing::detect(&file.bytes).is_some() {
        Ok(archive_shelf(file, notes))
    } else {
        Err(io::Error::other("not a bundle, a `perf archive` file, a folder, an ELF file or a JIT file"))
    }
}

fn archive_shelf(file: FoundFile, notes: &Notes) -> Arc<Shelf> {
    let notes = notes.clone();
    Arc::new(Shelf::new(move || archive_items(&file.path, archive_members(&file, &notes), &notes)))
}

fn home_cache() -> Option<PathBuf> {
    Some(dirs::home_dir()?.join(".debug"))
}

pub(crate) fn is_jit_name(name: &[u8]) -> bool {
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
