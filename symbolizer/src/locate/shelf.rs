//! Archives and bundles as places: one file that holds many, each labelled with what it is.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bytes::Bytes;
use foldhash::HashMap;
use perfdig_parser::BuildId;
use perfdig_parser::archive::{self, CacheName, Packing};
use serde::{Deserialize, Serialize};

use super::cache::{self, Draft};
use super::file::{FoundFile, Limited, expansion_limit, split_path};
use super::store::{Notes, Offers, Query, Store};

/// What a file in a bundle or archive is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// A program, library, vdso, kernel image or module.
    Binary,
    /// A separate debug file, or the dwz file that several share.
    Debug,
    /// A `.dwo` or `.dwp` file.
    SplitDwarf,
    /// A kernel's `/proc/kallsyms`.
    Kallsyms,
    /// A `perf-PID.map` or `jit-PID.dump`.
    Jit,
    /// A source bundle.
    Sources,
    /// Something that a later version added.
    #[serde(other)]
    Unknown,
}

type Load<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

/// One file on a shelf.
pub(crate) struct Item {
    pub role: Role,
    pub id: Option<BuildId>,
    /// The paths that it was recorded under.
    pub paths: Vec<Vec<u8>>,
    pub location: PathBuf,
    /// `None` if it is damaged.
    pub bytes: Load<Option<Bytes>>,
}

impl Item {
    pub fn file(&self) -> Option<FoundFile> {
        Some(FoundFile { bytes: self.bytes.clone()?, path: self.location.clone() })
    }

    fn answers(&self, query: Query<'_>) -> bool {
        match (query, self.role) {
            (Query::Build { id, .. }, Role::Binary | Role::Debug) | (Query::Kallsyms(id), Role::Kallsyms) => {
                self.id == Some(id)
            }
            (Query::Path(identity), Role::Binary | Role::Kallsyms) => {
                self.paths.iter().any(|path| *path == identity.path || path == super::file_path(identity))
            }
            (Query::Name(wanted), Role::Debug | Role::SplitDwarf | Role::Jit | Role::Sources) => {
                self.paths.iter().any(|path| split_path(path).1 == split_path(wanted).1)
            }
            _ => false,
        }
    }
}

#[derive(Default)]
struct Contents {
    items: Vec<Item>,
    by_id: HashMap<BuildId, Vec<usize>>,
    by_name: HashMap<Vec<u8>, Vec<usize>>,
}

/// Its contents are listed on first use.
pub(crate) struct Shelf(Load<Contents>);

impl Shelf {
    pub fn new(list: impl FnOnce() -> Vec<Item> + Send + 'static) -> Self {
        Self(LazyLock::new(Box::new(|| {
            let mut contents = Contents { items: list(), ..Contents::default() };
            for (index, item) in contents.items.iter().enumerate() {
                item.id.into_iter().for_each(|id| contents.by_id.entry(id).or_default().push(index));
                for path in &item.paths {
                    let name = split_path(super::without_deleted_mark(path)).1;
                    contents.by_name.entry(name.to_vec()).or_default().push(index);
                }
            }
            contents
        })))
    }

    /// A `perf archive` file, or any other tar of a build-id cache or a sysroot.
    pub fn of_archive(file: FoundFile, notes: &Notes) -> Self {
        let notes = notes.clone();
        Self::new(move || archive_items(&file, &notes))
    }

    pub fn items(&self) -> &[Item] {
        &self.0.items
    }
}

impl Store for Shelf {
    fn offers<'a>(&'a self, query: Query<'a>) -> Offers<'a> {
        let indices = match query {
            Query::Build { id, .. } | Query::Kallsyms(id) => self.0.by_id.get(&id),
            Query::Path(identity) => self.0.by_name.get(split_path(super::file_path(identity)).1),
            Query::Name(path) => self.0.by_name.get(split_path(path).1),
        };
        let items = indices.into_iter().flatten().map(|&index| &self.items()[index]);
        Box::new(items.filter(move |item| item.answers(query)).filter_map(Item::file))
    }
}

/// The name under which `perf archive --all` wraps the archive proper.
const INNER_ARCHIVE: &[u8] = b"perf.symbols.tar.bz2";

fn archive_items(file: &FoundFile, notes: &Notes) -> Vec<Item> {
    let mut members = archive_members(file, notes);
    if let Some(inner) = members.iter().find(|member| member.name == INNER_ARCHIVE) {
        members = archive_members(&FoundFile { bytes: inner.bytes.clone(), path: file.path.clone() }, notes);
    }
    members.into_iter().filter_map(|member| archive_item(&file.path, member)).collect()
}

fn archive_item(archive: &Path, member: archive::Member) -> Option<Item> {
    let archive::Member { name, bytes } = member;
    let location = archive.join(super::file::relative(&name));
    let (role, id, path) = match CacheName::parse(name.strip_prefix(b".debug/").unwrap_or(&name)) {
        Some(CacheName { path, id, leaf: b"kallsyms" }) => (Role::Kallsyms, Some(id), path),
        Some(CacheName { path, id, leaf: b"" }) if path.ends_with(b"kallsyms]") => (Role::Kallsyms, Some(id), path),
        Some(CacheName { path, id, leaf: b"elf" | b"vdso" | b"" }) => (Role::Binary, Some(id), path),
        Some(CacheName { path, id, leaf: b"debug" }) => (Role::Debug, Some(id), path),
        _ if super::is_jit_name(split_path(&name).1) => (Role::Jit, None, name),
        _ if bytes.starts_with(crate::elf::MAGIC) => {
            let elf = crate::elf::Elf::parse(FoundFile { bytes: bytes.clone(), path: location.clone() })?;
            (if elf.has_code { Role::Binary } else { Role::Debug }, elf.id, [b"/", &name[..]].concat())
        }
        _ => return None,
    };
    Some(Item { role, id, paths: vec![path], location, bytes: LazyLock::new(Box::new(|| Some(bytes))) })
}

/// The files in an archive. Damage costs the files from there on, and a note.
pub(crate) fn archive_members(file: &FoundFile, notes: &Notes) -> Vec<archive::Member> {
    let note =
        |cause: &dyn std::fmt::Display| notes.add(format!("{} could not be read in full: {cause}", file.place()));
    let (tar, outcome) = unpack(&file.bytes).unwrap_or_else(|cause| (Bytes::new(), Err(cause)));
    let (members, is_whole) = archive::members(&tar);
    match outcome {
        Err(cause) => note(&cause),
        Ok(()) if !is_whole => note(&"it is cut off or is not a tar file"),
        Ok(()) => {}
    }
    members
}

/// As much of the uncompressed tar as there is, and what stopped the rest.
fn unpack(packed: &Bytes) -> std::io::Result<(Bytes, std::io::Result<()>)> {
    let Some(packing) = Packing::detect(packed).filter(|&packing| packing != Packing::Plain) else {
        return Ok((packed.clone(), Ok(())));
    };
    let key = format!("archive-{:032x}", xxhash_rust::xxh3::xxh3_128(packed));
    if let Some(tar) = cache::get(&key).filter(|tar| archive::members(tar).1) {
        return Ok((tar, Ok(())));
    }
    let mut draft = Limited { out: Draft::new()?, room: expansion_limit(packed.len() as u64) };
    let outcome = packing.unpack(packed, rayon::current_num_threads(), &mut draft);
    let tar = draft.out.bytes()?;
    if outcome.is_ok() {
        draft.out.keep(&key);
    }
    Ok((tar, outcome))
}
