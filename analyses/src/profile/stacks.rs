//! The table of stacks.
//!
//! A stack is a flat list of frames, found by one hash of the whole list. A trie of (parent, frame) nodes takes as
//! much memory and a cache miss for each frame, where this takes two for each sample.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use perfdig_symbolizer::unwind::StackEnd;

use super::ids::{FrameId, Id, StackId};

/// Frames are stored in pages that never move, so growing takes no second copy.
const PAGE_FRAMES: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Row {
    page: u32,
    start: u32,
    length: u32,
    end: StackEnd,
}

/// Lists of frames, leaf first, each with the reason why it ends.
#[derive(Clone)]
pub struct Stacks {
    pages: Vec<Vec<FrameId>>,
    rows: Vec<Row>,
    /// Each interned stack's id, with the hash that places it.
    index: HashTable<(StackId, u32)>,
}

/// The hash of a stack. Computing it needs no table, so workers do it.
#[derive(Clone, Copy)]
pub struct StackHash(u32);

impl StackHash {
    /// The hash of `frames`.
    #[inline]
    pub fn of(frames: &[FrameId]) -> Self {
        let (quads, rest) = frames.as_chunks::<4>();
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        for quad in quads {
            std::hash::Hasher::write_u128(&mut hasher, quad.iter().fold(0, |bits, id| bits << 32 | u128::from(id.0)));
        }
        std::hash::Hash::hash(rest, &mut hasher);
        Self((std::hash::Hasher::finish(&hasher) >> 16) as u32)
    }

    /// The table takes its bucket from the low bits and its tag from the top ones.
    fn spread(self) -> u64 {
        u64::from(self.0).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

impl Default for Stacks {
    fn default() -> Self {
        let mut stacks = Self { pages: vec![Vec::new()], rows: Vec::new(), index: HashTable::new() };
        stacks.intern(&[], StackEnd::Recorded);
        stacks
    }
}

impl Stacks {
    /// How many stacks there are, with the empty one.
    pub fn count(&self) -> usize {
        self.rows.len()
    }

    /// The frames of a stack, leaf first.
    #[inline]
    pub fn frames(&self, stack: StackId) -> &[FrameId] {
        let row = self.rows[stack.index()];
        &self.pages[row.page as usize][row.start as usize..][..row.length as usize]
    }

    /// Why a stack goes no further.
    #[inline]
    pub fn end(&self, stack: StackId) -> StackEnd {
        self.rows[stack.index()].end
    }

    /// The id of this stack, which is added if it is new.
    pub fn intern(&mut self, frames: &[FrameId], end: StackEnd) -> StackId {
        self.intern_hashed(StackHash::of(frames), frames, end)
    }

    #[inline]
    pub(crate) fn find(&self, hash: StackHash, frames: &[FrameId], end: StackEnd) -> Option<StackId> {
        let is_same =
            |&(id, other): &(StackId, u32)| other == hash.0 && self.end(id) == end && self.frames(id) == frames;
        self.index.find(hash.spread(), is_same).map(|&(id, _)| id)
    }

    pub(crate) fn intern_hashed(&mut self, hash: StackHash, frames: &[FrameId], end: StackEnd) -> StackId {
        self.find(hash, frames, end).unwrap_or_else(|| {
            let id = self.push(frames, end);
            self.index.insert_unique(hash.spread(), (id, hash.0), |&(_, hash)| StackHash(hash).spread());
            id
        })
    }

    /// Adds a stack without looking for its equal, and without making it one that [`Self::intern`] finds.
    pub fn push(&mut self, frames: &[FrameId], end: StackEnd) -> StackId {
        if self.pages.last().is_none_or(|page| page.len() + frames.len() > PAGE_FRAMES) {
            self.pages.push(Vec::with_capacity(PAGE_FRAMES));
        }
        let page = self.pages.len() - 1;
        self.rows.push(Row {
            page: page as u32,
            start: self.pages[page].len() as u32,
            length: frames.len() as u32,
            end,
        });
        self.pages[page].extend_from_slice(frames);
        StackId::from_index(self.rows.len() - 1)
    }
}
