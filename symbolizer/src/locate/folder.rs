//! Folders as places: build-id caches, sysroots, and any tree of binaries.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use foldhash::HashMap;
use perfdig_parser::BuildId;

use super::file::{FoundFile, open_regular, relative, split_path};
use super::store::{Notes, Offers, Query, Store, lazily};
use crate::elf::{self, Elf};

/// A search for build ids stops after this many names.
const MAX_NAMES: usize = 1_000_000;
const DEBUG_ROOT: &str = "usr/lib/debug";

/// How files may be arranged in a folder. Each also allows the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Layout {
    /// By build id, as perf and gdb file them.
    Cache,
    /// By recorded path, with debug files where distributions put them.
    Root,
    /// By file name, at the top.
    Flat,
    /// Anywhere, under any name.
    Tree,
}

#[derive(Default)]
struct Index {
    by_id: HashMap<BuildId, Vec<PathBuf>>,
    by_name: HashMap<OsString, Vec<PathBuf>>,
}

pub(super) struct Folder {
    root: PathBuf,
    layout: Layout,
    index: OnceLock<Index>,
    notes: Notes,
}

impl Folder {
    pub fn new(root: PathBuf, layout: Layout, notes: &Notes) -> Self {
        Self { root, layout, index: OnceLock::new(), notes: notes.clone() }
    }

    /// The paths below the root at which an answer is usually found.
    fn likely_paths(&self, query: Query<'_>) -> Vec<PathBuf> {
        match query {
            Query::Build { id, paths, .. } => {
                let link: Vec<_> = spellings(id).map(id_link).collect();
                let in_cache = link.iter().flat_map(|link| {
                    [link.join("elf"), link.join("vdso"), link.join("debug"), link.clone(), debug_name(link)]
                });
                let installed = Path::new(DEBUG_ROOT).join(debug_name(&link[0]));
                let by_path = paths.iter().flat_map(|path| self.paths_of(path));
                in_cache.chain(by_path).chain((self.layout >= Layout::Root).then_some(installed)).collect()
            }
            Query::Kallsyms(id) => spellings(id).map(id_link).flat_map(|link| [link.join("kallsyms"), link]).collect(),
            Query::Path(identity) => {
                let path = relative(super::file_path(identity));
                let builds = std::fs::read_dir(self.root.join(&path)).into_iter().flatten().flatten();
                let builds = builds.map(|build| path.join(build.file_name()));
                let mut paths: Vec<_> =
                    builds.flat_map(|build| ["elf", "vdso", "kallsyms"].map(|leaf| build.join(leaf))).collect();
                paths.sort();
                paths.push(if super::stored_name(identity) == b"kallsyms" { "kallsyms".into() } else { path });
                paths
            }
            Query::Name(path) => self.paths_of(path),
            Query::Source(..) => Vec::new(),
        }
    }

    fn paths_of(&self, recorded: &[u8]) -> Vec<PathBuf> {
        let (path, name) = (relative(recorded), relative(split_path(recorded).1));
        let mut paths = Vec::new();
        if self.layout >= Layout::Flat {
            paths.extend([name.clone(), debug_name(&name)]);
        }
        if self.layout >= Layout::Root {
            // A file in `/usr/lib` may have been packaged for `/lib`, which links there.
            let installed = [&*path].into_iter().chain(path.strip_prefix("usr").ok());
            let installed = installed.map(|path| Path::new(DEBUG_ROOT).join(path));
            paths.extend([path.clone(), path.with_file_name(".debug").join(name)]);
            paths.extend(installed.flat_map(|path| [debug_name(&path), path]));
        }
        paths
    }

    fn indexed_paths(&self, query: Query<'_>) -> Option<&Vec<PathBuf>> {
        let index = || (self.layout == Layout::Tree).then(|| self.index.get_or_init(|| self.build_index()));
        match query {
            Query::Build { id, .. } => index()?.by_id.get(&id),
            Query::Name(path) => index()?.by_name.get(relative(path).file_name()?),
            _ => None,
        }
    }

    fn build_index(&self) -> Index {
        let mut index = Index::default();
        let mut files = files_below(&self.root);
        for path in files.by_ref().take(MAX_NAMES) {
            if let Some(id) = elf_at(&path).and_then(|elf| elf.id) {
                index.by_id.entry(id).or_default().push(path.clone());
            }
            index.by_name.entry(path.file_name().unwrap_or_default().into()).or_default().push(path);
        }
        if files.next().is_some() {
            let root = self.root.display();
            self.notes.add(format!("only the first {MAX_NAMES} files in {root} were searched; name a smaller folder"));
        }
        index
    }
}

impl Store for Folder {
    fn offers<'a>(&'a self, query: Query<'a>) -> Offers<'a> {
        let likely = self.likely_paths(query).into_iter().map(|path| self.root.join(path));
        let indexed = lazily(move || self.indexed_paths(query).into_iter().flatten().cloned());
        Box::new(likely.chain(indexed).filter_map(FoundFile::open))
    }
}

/// The files in a tree, in a fixed order. Links to folders are not followed, and other file systems not entered.
pub(crate) fn files_below(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(root).same_file_system(true).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path)
}

/// The ELF file at `path`. Of compressed files, only kernel modules are looked into.
pub(crate) fn elf_at(path: &Path) -> Option<Elf> {
    let mut start = [0; 4];
    open_regular(path)?.read_exact(&mut start).ok()?;
    let is_module = path.with_extension("").extension().is_some_and(|extension| extension == "ko");
    (start == elf::MAGIC || is_module).then(|| Elf::parse(FoundFile::open(path.to_owned())?))?
}

/// `.build-id/xx/rest`.
pub(crate) fn id_link(id: BuildId) -> PathBuf {
    let hex = id.to_string();
    Path::new(".build-id").join(&hex[..2]).join(&hex[2..])
}

/// Old recorders pad a short id with zeros, so such an id comes at the usual shorter lengths first.
pub(super) fn spellings(id: BuildId) -> impl Iterator<Item = BuildId> {
    let shorter = [8, 16].into_iter().filter(move |&length| length < id.bytes().len());
    shorter.filter_map(move |length| BuildId::new(&id.bytes()[..length]).filter(|&short| short == id)).chain([id])
}

fn debug_name(path: &Path) -> PathBuf {
    path.with_added_extension("debug")
}
