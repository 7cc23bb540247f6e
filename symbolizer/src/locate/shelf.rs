//! Archives and bundles as places: one file that holds many, each labelled with what it is.

use std::path::PathBuf;
use std::sync::LazyLock;

use bytes::Bytes;
use foldhash::HashMap;
use perfdig_parser::BuildId;
use perfdig_parser::side::Inode;
use serde::{Deserialize, Serialize};

use super::file::{FoundFile, split_path};
use super::store::{Offers, Query, Store};
use crate::identity::Identity;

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

/// A value that is made on first use.
pub(crate) type Load<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

pub(crate) fn loaded<T: Send + 'static>(value: T) -> Load<T> {
    LazyLock::new(Box::new(|| value))
}

/// Says that a file is what a bundle's own recording mapped, where the recording has no build id to say so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pin {
    pub path: Vec<u8>,
    pub inode: Option<Inode>,
    pub guest: Option<i32>,
    /// False if the file had only been matched by its path.
    pub is_verified: bool,
}

impl Pin {
    pub fn new(identity: &Identity, is_verified: bool) -> Self {
        Self { path: identity.path.clone(), inode: identity.inode, guest: identity.guest, is_verified }
    }
}

/// One file on a shelf.
pub(crate) struct Item {
    pub role: Role,
    pub id: Option<BuildId>,
    /// The paths that it was recorded under.
    pub paths: Vec<Vec<u8>>,
    pub pins: Vec<Pin>,
    pub location: PathBuf,
    /// `None` if it is damaged.
    pub bytes: Load<Option<Bytes>>,
}

impl Item {
    pub fn new(role: Role, id: Option<BuildId>, path: Vec<u8>, file: FoundFile) -> Self {
        Self { role, id, paths: vec![path], pins: Vec::new(), location: file.path, bytes: loaded(Some(file.bytes)) }
    }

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

    fn items<'a>(&'a self, indices: Option<&'a Vec<usize>>) -> impl Iterator<Item = &'a Item> {
        indices.into_iter().flatten().map(|&index| &self.0.items[index])
    }

    /// The files in this role that are pinned to a binary, each with whether it had been verified.
    pub fn pinned<'a>(&'a self, identity: &'a Identity, role: Role) -> impl Iterator<Item = (FoundFile, bool)> + 'a {
        let items = self.items(self.0.by_name.get(split_path(super::file_path(identity)).1));
        items.filter(move |item| item.role == role).filter_map(|item| {
            let pin = item.pins.iter().find(|pin| **pin == Pin::new(identity, pin.is_verified))?;
            Some((item.file()?, pin.is_verified))
        })
    }
}

impl Store for Shelf {
    fn offers<'a>(&'a self, query: Query<'a>) -> Offers<'a> {
        let indices = match query {
            Query::Build { id, .. } | Query::Kallsyms(id) => self.0.by_id.get(&id),
            Query::Path(identity) => self.0.by_name.get(split_path(super::file_path(identity)).1),
            Query::Name(path) => self.0.by_name.get(split_path(path).1),
            Query::Source(..) => None,
        };
        Box::new(self.items(indices).filter(move |item| item.answers(query)).filter_map(Item::file))
    }
}
