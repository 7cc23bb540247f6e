//! What every kind of place can be asked. A place only offers files: the caller checks their identity.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use perfdig_parser::BuildId;

use super::file::FoundFile;
use crate::identity::Identity;

#[derive(Clone, Copy)]
pub(crate) enum Query<'a> {
    /// ELF files with this id, for code or for debugging. `paths` are where they may have lain.
    Build { id: BuildId, paths: &'a [Vec<u8>], wants_code: bool },
    /// The kallsyms of the kernel with this id.
    Kallsyms(BuildId),
    /// Whatever is filed under a binary's full recorded path.
    Path(&'a Identity),
    /// Files with the name that ends this path: a debug link's target, split DWARF or a JIT file.
    Name(&'a [u8]),
    /// The source file that a build's debug information names. Only servers are asked this.
    Source(BuildId, &'a str),
}

pub(crate) type Offers<'a> = Box<dyn Iterator<Item = FoundFile> + 'a>;

pub(crate) trait Store: Send + Sync {
    /// Does no more work than the offers taken need.
    fn offers<'a>(&'a self, query: Query<'a>) -> Offers<'a>;
}

/// What the user should know about the search.
#[derive(Clone, Default)]
pub(crate) struct Notes(Arc<Mutex<Findings>>);

#[derive(Default)]
struct Findings {
    known: BTreeSet<String>,
    pending: Vec<JoinHandle<Option<String>>>,
}

impl Notes {
    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, note: String) {
        self.findings().known.insert(note);
    }

    /// Runs `check` on a thread of its own, which [`Self::all`] waits for.
    pub fn add_later(&self, check: impl FnOnce() -> Option<String> + Send + 'static) {
        self.findings().pending.push(std::thread::spawn(check));
    }

    pub fn all(&self) -> Vec<String> {
        let Findings { known, pending } = &mut *self.findings();
        known.extend(pending.drain(..).filter_map(|check| check.join().ok()?));
        known.iter().cloned().collect()
    }
}

/// The items of `make`, which is not called until the first is wanted.
pub(crate) fn lazily<I: IntoIterator>(make: impl FnOnce() -> I) -> impl Iterator<Item = I::Item> {
    std::iter::once_with(make).flatten()
}

/// A file that the user named on its own.
pub(crate) struct SingleFile(pub FoundFile);

impl Store for SingleFile {
    fn offers<'a>(&'a self, query: Query<'a>) -> Offers<'a> {
        let is_called = |name: &[u8]| self.0.path.file_name().is_some_and(|own| own.as_encoded_bytes() == name);
        let may_match = match query {
            Query::Build { .. } => true,
            Query::Kallsyms(_) | Query::Source(..) => false,
            Query::Path(identity) => is_called(super::stored_name(identity)),
            Query::Name(path) => is_called(super::file::split_path(path).1),
        };
        Box::new(may_match.then(|| self.0.clone()).into_iter())
    }
}
