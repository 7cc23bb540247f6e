//! The table of stacks.
//!
//! Deep stacks differ near the leaf and repeat towards the root. So a stack that is kept is a few frames of its own,
//! followed by the numbers of blocks of frames, which all stacks share. That takes a fifth of the room of flat lists.
//! A trie of (parent, frame) nodes is no smaller, and costs a cache miss for each frame.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use perfdig_parser::prefetch;
use perfdig_symbolizer::unwind::StackEnd;
use xxhash_rust::xxh3::xxh3_128;

use super::ids::{FrameId, Id, StackId};

/// Pages never move, so growing takes no second copy.
const PAGE_WORDS: usize = 1 << 18;
const BLOCK_FRAMES: usize = 8;
/// A stack of up to this many frames would save too little by blocks to pay for looking them up.
const SHALLOW: usize = 20;

type Block = [FrameId; BLOCK_FRAMES];

#[derive(Clone, Copy)]
struct Row {
    page: u32,
    start: u32,
    own_frames: u32,
    blocks: u16,
    end: StackEnd,
}

/// Lists of frames, leaf first, each with the reason why it ends.
#[derive(Clone)]
pub struct Stacks {
    /// Each stack's own frames, then the numbers of its blocks.
    pages: Vec<Vec<FrameId>>,
    rows: Vec<Row>,
    index: HashTable<(StackHash, StackId)>,
    blocks: Vec<Block>,
    block_index: HashTable<u32>,
}

/// What tells stacks apart, which spares each lookup a walk through the stored one. Among a billion stacks, the odds
/// that two share these 96 bits are under one in a hundred billion. Computing it needs no table, so workers do it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct StackHash([u32; 3]);

impl StackHash {
    #[inline]
    pub fn of(frames: &[FrameId], end: StackEnd) -> Self {
        let hash = xxh3_128(bytemuck::cast_slice(frames));
        Self([hash as u32 ^ end as u32, (hash >> 32) as u32, (hash >> 64) as u32])
    }

    #[inline]
    fn place(self) -> u64 {
        u64::from(self.0[1]) << 32 | u64::from(self.0[0])
    }
}

impl Default for Stacks {
    fn default() -> Self {
        let (pages, rows, index, blocks, block_index) = Default::default();
        let mut stacks = Self { pages, rows, index, blocks, block_index };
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
    pub fn frames(&self, stack: StackId) -> Frames<'_> {
        let Row { page, start, own_frames, blocks, .. } = self.rows[stack.index()];
        let words = &self.pages[page as usize][start as usize..][..own_frames as usize + usize::from(blocks)];
        Frames { words, own_frames, stacks: self }
    }

    /// Speeds up going through stacks in no order: each must come as `later` some steps before it comes as `soon`.
    #[inline]
    pub(crate) fn prefetch(&self, later: StackId, soon: StackId) {
        prefetch(&self.rows, later.index());
        prefetch(self.frames(soon).words, 0);
    }

    /// Why a stack goes no further.
    #[inline]
    pub fn end(&self, stack: StackId) -> StackEnd {
        self.rows[stack.index()].end
    }

    /// The id of this stack, which is added if it is new.
    pub fn intern(&mut self, frames: &[FrameId], end: StackEnd) -> StackId {
        self.intern_hashed(StackHash::of(frames, end), frames, end)
    }

    /// Frees what only adding stacks needs, which is a third of the table. Later ones no longer find their equals.
    pub(crate) fn stop_interning(&mut self) {
        (self.index, self.block_index) = Default::default();
    }

    #[inline]
    pub(crate) fn find(&self, hash: StackHash) -> Option<StackId> {
        self.index.find(hash.place(), |&(other, _)| other == hash).map(|&(_, id)| id)
    }

    #[inline]
    pub(crate) fn intern_hashed(&mut self, hash: StackHash, frames: &[FrameId], end: StackEnd) -> StackId {
        self.find(hash).unwrap_or_else(|| {
            let id = self.push_in_blocks(frames, end);
            self.index.insert_unique(hash.place(), (hash, id), |(hash, _)| hash.place());
            id
        })
    }

    fn push_in_blocks(&mut self, frames: &[FrameId], end: StackEnd) -> StackId {
        // Blocks are counted from the root, where stacks agree. The leaf is always a stack's own.
        let count = if frames.len() <= SHALLOW { 0 } else { ((frames.len() - 1) / BLOCK_FRAMES).min(u16::MAX.into()) };
        let (own, shared) = frames.split_at(frames.len() - count * BLOCK_FRAMES);
        if self.pages.last().is_none_or(|page| page.len() + own.len() + count > page.capacity()) {
            // Many tables stay small, and fresh memory is not free.
            let room = (16 * self.rows.len()).min(PAGE_WORDS);
            self.pages.push(Vec::with_capacity(room.max(own.len() + count)));
        }
        let Self { pages, rows, blocks, block_index, .. } = self;
        let last = pages.len() - 1;
        let (page, start) = (last as u32, pages[last].len() as u32);
        rows.push(Row { page, start, own_frames: own.len() as u32, blocks: count as u16, end });
        pages[last].extend_from_slice(own);
        pages[last].extend(shared.as_chunks().0.iter().map(|block| intern_block(blocks, block_index, block)));
        StackId::from_index(rows.len() - 1)
    }

    /// Adds the stacks that lie one after the other in `frames`, without a copy and without looking for their equals.
    /// Each is given by its length. Their ids follow each other, from the one returned.
    pub(crate) fn append(&mut self, frames: Vec<FrameId>, stacks: impl Iterator<Item = (u32, StackEnd)>) -> StackId {
        let (first, page, mut next) = (StackId::from_index(self.rows.len()), self.pages.len() as u32, 0);
        self.pages.push(frames);
        self.rows.extend(stacks.map(|(own_frames, end)| {
            next += own_frames;
            Row { page, start: next - own_frames, own_frames, blocks: 0, end }
        }));
        first
    }
}

/// The number of a block, in the type of the words that it is stored among.
#[inline]
fn intern_block(blocks: &mut Vec<Block>, index: &mut HashTable<u32>, block: &Block) -> FrameId {
    let hash = |block: &Block| FixedState::default().hash_one(bytemuck::cast::<Block, [u128; 2]>(*block));
    let is_same = |&known: &u32| blocks[known as usize] == *block;
    let entry = index.entry(hash(block), is_same, |&known| hash(&blocks[known as usize]));
    let add = || {
        blocks.push(*block);
        blocks.len() as u32 - 1
    };
    FrameId(*entry.or_insert_with(add).get())
}

/// The frames of one stack, leaf first.
#[derive(Clone, Copy)]
pub struct Frames<'stacks> {
    words: &'stacks [FrameId],
    own_frames: u32,
    stacks: &'stacks Stacks,
}

impl<'stacks> Frames<'stacks> {
    #[inline]
    fn parts(self) -> (&'stacks [FrameId], &'stacks [FrameId]) {
        self.words.split_at(self.own_frames as usize)
    }

    /// How many there are.
    #[inline]
    pub fn len(self) -> usize {
        let (own, blocks) = self.parts();
        own.len() + blocks.len() * BLOCK_FRAMES
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.words.is_empty()
    }

    /// The frame that is `depth` calls above the first.
    #[inline]
    pub fn get(self, depth: usize) -> Option<FrameId> {
        let (own, blocks) = self.parts();
        let Some(rest) = depth.checked_sub(own.len()) else { return Some(own[depth]) };
        Some(self.stacks.blocks[blocks.get(rest / BLOCK_FRAMES)?.index()][rest % BLOCK_FRAMES])
    }

    /// The frames in stretches, which are quicker to go through than single ones.
    #[inline]
    pub fn slices(self) -> impl DoubleEndedIterator<Item = &'stacks [FrameId]> + Clone {
        let (own, blocks) = self.parts();
        [own].into_iter().chain(blocks.iter().map(move |block| &self.stacks.blocks[block.index()][..]))
    }

    /// The frames.
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = FrameId> + Clone + 'stacks {
        self.slices().flatten().copied()
    }

    /// The frames as one slice. They are copied to `room` if they are not stored as one.
    #[inline]
    pub fn joined<'room>(self, room: &'room mut Vec<FrameId>) -> &'room [FrameId]
    where
        'stacks: 'room,
    {
        if self.words.len() == self.own_frames as usize {
            return self.words;
        }
        room.clear();
        self.slices().for_each(|frames| room.extend_from_slice(frames));
        room
    }

    /// All but the first frame of a whole stack that has one.
    #[inline]
    pub(super) fn callers(self) -> Self {
        Self { words: &self.words[1..], own_frames: self.own_frames - 1, ..self }
    }

    /// Both, without some of the frames that they share at the root. It takes one comparison for each block.
    #[inline]
    pub(crate) fn without_shared_blocks(self, other: Self) -> (Self, Self) {
        let (ours, theirs) = (self.parts().1.iter().rev(), other.parts().1.iter().rev());
        let shared = ours.zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
        let shorten = |frames: Self| Self { words: &frames.words[..frames.words.len() - shared], ..frames };
        (shorten(self), shorten(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stacks_of_any_depth_come_back_and_are_stored_once() {
        let (mut random, mut stacks) = (fastrand::Rng::with_seed(3), Stacks::default());
        let depths = (0..2000).map(|index| index % 40).chain([PAGE_WORDS, BLOCK_FRAMES << 16, 9 << 16, 5]);
        let lists: Vec<Vec<FrameId>> = depths.map(|n| (0..n).map(|_| FrameId(random.u32(..2))).collect()).collect();
        let ids: Vec<StackId> = lists.iter().map(|frames| stacks.intern(frames, StackEnd::Root)).collect();
        for (frames, &id) in lists.iter().zip(&ids) {
            assert_eq!(stacks.intern(frames, StackEnd::Root), id);
            assert_ne!(stacks.intern(frames, StackEnd::Corrupt), id);
            let stored = stacks.frames(id);
            assert_eq!((stored.len(), stored.joined(&mut Vec::new())), (frames.len(), &frames[..]));
            assert!(stored.iter().rev().eq(frames.iter().rev().copied()));
            assert!((0..=frames.len()).all(|depth| stored.get(depth) == frames.get(depth).copied()));
        }
    }
}
