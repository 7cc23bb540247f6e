//! Stores each distinct path once, in as little room as allows walking it.
//!
//! Paths are most of a report's memory. Their steps are numbered in the order of first use, so nearly all fit in one
//! 16-bit unit; the others take two. Paths with a common start still sort together, unit by unit.

use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use hashbrown::HashTable;
use perfdig_parser::prefetch;

/// One function of a path: an index of [`super::steps::Steps::meanings`].
pub(super) type Step = u32;
/// What paths are made of.
pub(super) type Unit = u16;

/// Marks the first unit of a step that has two.
const LONG: Unit = 1 << 15;

#[inline]
pub(super) fn push_step(step: Step, path: &mut Vec<Unit>) {
    if step >= LONG.into() {
        path.push(LONG | (step >> 15) as Unit);
    }
    path.push(step as Unit & !LONG);
}

/// The first step of `path`, and how many units it takes.
#[inline]
pub(super) fn first_step(path: &[Unit]) -> Option<(Step, usize)> {
    match *path {
        [high, low, ..] if high >= LONG => Some((Step::from(high & !LONG) << 15 | Step::from(low), 2)),
        [only, ..] => Some((only.into(), 1)),
        [] => None,
    }
}

/// The last step of `path`, and how many units it takes.
#[inline]
pub(super) fn last_step(path: &[Unit]) -> Option<(Step, usize)> {
    let is_long = matches!(*path, [.., high, _] if high >= LONG);
    first_step(&path[path.len().checked_sub(1 + usize::from(is_long))?..])
}

/// The steps of `path`, each with its position in units.
#[inline]
pub(super) fn walk(path: &[Unit]) -> impl Iterator<Item = (usize, Step)> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let (step, length) = first_step(&path[position..])?;
        position += length;
        Some((position - length, step))
    })
}

/// The length in units of the steps with which both paths start.
#[inline]
pub(super) fn common_start(left: &[Unit], right: &[Unit]) -> usize {
    let length = left.iter().zip(right).take_while(|(left, right)| left == right).count();
    length - usize::from(left[..length].last().is_some_and(|&unit| unit >= LONG))
}

const SHARDS: usize = 64;
/// Pages never move, so growing takes no second copy.
const PAGE_UNITS: usize = 1 << 14;

/// Where a path is in [`Paths`]. The default is the empty one. Ids depend on the timing of threads.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct PathId {
    /// Counts across the shards.
    page: u32,
    start: u16,
    /// A path too long for this has a page of its own.
    length: u16,
}

impl PathId {
    #[inline]
    fn find(self, pages: &[Vec<Unit>]) -> &[Unit] {
        let page = &pages[self.page as usize / SHARDS];
        if self.length == u16::MAX { page } else { &page[self.start.into()..][..self.length.into()] }
    }
}

#[derive(Default)]
#[repr(align(128))]
struct Shard {
    pages: Vec<Vec<Unit>>,
    /// Each path, with the hash that places it.
    index: HashTable<(PathId, u32)>,
}

/// The distinct paths, while all threads add to them.
pub(super) struct PathTable {
    shards: Vec<Mutex<Shard>>,
    hasher: foldhash::fast::RandomState,
}

impl Default for PathTable {
    fn default() -> Self {
        Self { shards: (0..SHARDS).map(|_| Mutex::default()).collect(), hasher: Default::default() }
    }
}

impl PathTable {
    pub fn intern(&self, path: &[Unit]) -> PathId {
        if path.is_empty() {
            return PathId::default();
        }
        let hash = self.hasher.hash_one(path);
        let (shard, hash) = ((hash >> 32) as usize % SHARDS, hash as u32);
        // The table takes its bucket from the low bits and its tag from the top ones.
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let Shard { pages, index } = &mut *self.shards[shard].lock().unwrap_or_else(PoisonError::into_inner);
        let is_same = |&(id, other): &(PathId, u32)| other == hash && id.find(pages) == path;
        let entry = index.entry(spread(hash), is_same, |&(_, hash)| spread(hash)).or_insert_with(|| {
            if pages.last().is_none_or(|page| page.len() + path.len() > PAGE_UNITS) {
                pages.push(Vec::with_capacity(PAGE_UNITS));
            }
            let last = pages.len() - 1;
            let (start, length) = (pages[last].len() as u16, path.len().try_into().unwrap_or(u16::MAX));
            pages[last].extend_from_slice(path);
            (PathId { page: (last * SHARDS + shard) as u32, start, length }, hash)
        });
        entry.get().0
    }

    pub fn finish(self) -> Paths {
        let pages = |shard: Mutex<Shard>| shard.into_inner().unwrap_or_else(PoisonError::into_inner).pages;
        Paths(self.shards.into_iter().map(pages).collect())
    }
}

/// The distinct paths.
pub(super) struct Paths(Vec<Vec<Vec<Unit>>>);

impl Paths {
    #[inline]
    pub fn get(&self, id: PathId) -> &[Unit] {
        if id.length == 0 { &[] } else { id.find(&self.0[id.page as usize % SHARDS]) }
    }

    #[inline]
    pub fn prefetch(&self, id: PathId) {
        let path = self.get(id);
        [0, path.len() / 2, path.len().saturating_sub(1)].into_iter().for_each(|unit| prefetch(path, unit));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path_of(steps: &[Step]) -> Vec<Unit> {
        let mut path = Vec::new();
        steps.iter().for_each(|&step| push_step(step, &mut path));
        path
    }

    #[test]
    fn steps_of_both_lengths_come_back() {
        let steps = [0, 32_767, 32_768, 5, (1 << 30) - 1, 65_536];
        assert_eq!(walk(&path_of(&steps)).map(|(_, step)| step).collect::<Vec<_>>(), steps);
        for length in 1..=steps.len() {
            assert_eq!(last_step(&path_of(&steps[..length])).unwrap().0, steps[length - 1]);
        }
    }

    #[test]
    fn a_common_start_holds_no_half_step() {
        assert_eq!(common_start(&path_of(&[1, 40_000]), &path_of(&[1, 40_001])), 1);
        assert_eq!(common_start(&path_of(&[1, 40_000, 2]), &path_of(&[1, 40_000])), 3);
    }

    #[test]
    fn paths_of_any_length_are_stored_once() {
        let table = PathTable::default();
        let lengths = (0..2000).chain([PAGE_UNITS, PAGE_UNITS + 1, 65_534, 65_535, 65_536, 200_000]).chain(2000..2200);
        let paths: Vec<Vec<Unit>> = lengths.map(|length| vec![length as Unit & !LONG; length]).collect();
        let ids: Vec<PathId> = paths.iter().map(|path| table.intern(path)).collect();
        assert!(paths.iter().zip(&ids).all(|(path, &id)| table.intern(path) == id));
        let stored = table.finish();
        assert!(paths.iter().zip(ids).all(|(path, id)| stored.get(id) == path));
    }
}
