//! Keeps what was read from files for one recording, so that the next need not read it again.
//!
//! Each recording still finds its own files and proves their identity. Only the work on their contents is shared.

use std::any::{Any, TypeId};
use std::hash::Hash;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use perfdig_parser::BuildId;
use xxhash_rust::xxh3::Xxh3;

use crate::locate::FoundFile;

/// What no recording is using is kept up to this size, counted by the files that it was read from.
const IDLE_BYTES: usize = 1 << 30;
/// A small file counts as this much, since each takes one of a process's limited number of memory maps.
const LEAST_BYTES: usize = 1 << 20;

type Cell = Arc<OnceLock<Arc<dyn Any + Send + Sync>>>;

struct Entry {
    cell: Cell,
    bytes: usize,
    last_use: u64,
}

impl Entry {
    fn is_idle(&self) -> bool {
        self.cell.get().is_some_and(|value| Arc::strong_count(value) == 1)
    }
}

#[derive(Default)]
struct Entries {
    by_key: HashMap<(TypeId, u128), Entry>,
    bytes: usize,
    uses: u64,
}

impl Entries {
    fn cell(&mut self, key: (TypeId, u128), bytes: usize) -> Cell {
        if !self.by_key.contains_key(&key) {
            self.drop_the_stalest();
            self.bytes += bytes;
        }
        self.uses += 1;
        let entry = self.by_key.entry(key).or_insert_with(|| Entry { cell: Cell::default(), bytes, last_use: 0 });
        entry.last_use = self.uses;
        entry.cell.clone()
    }

    /// This is done only before something new is read, so a fleet that runs one huge binary never loses it.
    fn drop_the_stalest(&mut self) {
        if self.bytes <= IDLE_BYTES {
            return;
        }
        let idle = self.by_key.iter().filter(|(_, entry)| entry.is_idle());
        let mut idle: Vec<_> = idle.map(|(&key, entry)| (entry.last_use, entry.bytes, key)).collect();
        idle.sort_unstable();
        let mut kept = 0;
        for (_, bytes, key) in idle.into_iter().rev() {
            kept += bytes;
            if kept > IDLE_BYTES {
                self.by_key.remove(&key);
                self.bytes -= bytes;
            }
        }
    }
}

/// Symbol tables, unwind indexes, debug information and the contents of named places, each read once.
///
/// Its clones share them. A file that is added to a named folder later on is sure to be seen only with a new cache.
#[derive(Clone, Default)]
pub struct SymbolCache(Arc<Mutex<Entries>>);

impl std::fmt::Debug for SymbolCache {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("SymbolCache").finish_non_exhaustive()
    }
}

impl SymbolCache {
    /// The value of this type for `key`, which stands for `bytes` of files. Others wait for `make`: it must not use rayon.
    pub(crate) fn get<T: Any + Send + Sync>(&self, key: impl Hash, bytes: usize, make: impl FnOnce() -> T) -> Arc<T> {
        let mut hasher = Xxh3::new();
        key.hash(&mut hasher);
        let key = (TypeId::of::<T>(), hasher.digest128());
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).cell(key, bytes.max(LEAST_BYTES));
        cell.get_or_init(|| Arc::new(make())).clone().downcast().expect("the type is part of the key")
    }

    /// What `make` reads from `files` of the build `id`. Their sizes tell a stripped copy from a full one.
    pub(crate) fn of_build<T: Any + Send + Sync>(
        &self,
        id: Option<BuildId>,
        files: &[Option<&FoundFile>],
        make: impl FnOnce() -> T,
    ) -> Arc<T> {
        let Some(id) = id else { return Arc::new(make()) };
        let sizes: Vec<usize> = files.iter().map(|file| file.map_or(0, |file| file.bytes.len())).collect();
        self.get((id, &sizes), sizes.iter().copied().max().unwrap_or(0), make)
    }

    /// What `open` makes of `path`, until that is replaced. A pipe, which can be read only once, serves all recordings.
    pub(crate) fn of_path<T: Any + Send + Sync>(
        &self,
        path: &Path,
        open: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<Opened<T>> {
        let metadata = path.metadata()?;
        let changed = metadata.modified().ok().filter(|_| metadata.is_file() && metadata.len() > 0);
        let opened = self.get((path, changed), metadata.len() as usize, open);
        match &*opened {
            Ok(_) => Ok(Opened(opened)),
            Err(cause) => Err(io::Error::new(cause.kind(), cause.to_string())),
        }
    }
}

/// What was made of a path. The cache counts it as in use for as long as this lives.
pub(crate) struct Opened<T>(Arc<io::Result<T>>);

impl<T> std::ops::Deref for Opened<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().as_ref().expect("a failure is not handed out")
    }
}

#[cfg(test)]
mod tests {
    use super::{IDLE_BYTES, SymbolCache};

    #[test]
    fn a_value_is_made_once_and_only_idle_ones_past_the_limit_are_dropped() {
        let (cache, size) = (SymbolCache::default(), IDLE_BYTES / 2);
        let in_use = cache.get("a", size, || 1);
        for key in ["b", "c", "d", "e"] {
            cache.get(key, size, || 1);
        }
        let found = ["a", "c", "d", "e", "b"].map(|key| *cache.get(key, size, || 2));
        assert_eq!((*in_use, found), (1, [1, 1, 1, 1, 2]));
    }
}
