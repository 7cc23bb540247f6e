//! Keeps the bytes of records alive until the records have been handed over.

use std::collections::VecDeque;
use std::io;

use bytes::Bytes;

use super::entry::Entry;
use crate::input;
use crate::record::Record;

/// A recording without rounds must be held whole until it is sorted. Past this much heap, blocks go to disk.
const HEAP_LIMIT: usize = 96 << 20;

struct Block {
    bytes: Bytes,
    on_heap: bool,
    holds: u32,
}

/// Numbered blocks, each dropped when its last hold is released.
#[derive(Default)]
pub(super) struct Blocks {
    first: u32,
    blocks: VecDeque<Block>,
    heap_bytes: usize,
}

impl Blocks {
    /// Adds a block with one hold, which is the caller's.
    pub fn add(&mut self, mut bytes: Bytes, mut on_heap: bool) -> io::Result<u32> {
        if on_heap && self.heap_bytes > HEAP_LIMIT {
            (bytes, on_heap) = (input::spool(&bytes[..])?, false);
        }
        self.heap_bytes += if on_heap { bytes.len() } else { 0 };
        self.blocks.push_back(Block { bytes, on_heap, holds: 1 });
        Ok(self.next_number() - 1)
    }

    /// The number that the next block will get.
    pub fn next_number(&self) -> u32 {
        self.first + self.blocks.len() as u32
    }

    pub fn hold(&mut self, block: u32, holds: u32) {
        self.blocks[(block - self.first) as usize].holds += holds;
    }

    pub fn release(&mut self, block: u32, holds: u32) {
        let block = &mut self.blocks[(block - self.first) as usize];
        block.holds -= holds;
        if block.holds == 0 {
            self.heap_bytes -= if block.on_heap { block.bytes.len() } else { 0 };
            block.bytes = Bytes::new();
            while self.blocks.pop_front_if(|block| block.holds == 0).is_some() {
                self.first += 1;
            }
        }
    }

    pub fn record(&self, entry: &Entry) -> Record<'_> {
        entry.record(&self.blocks[(entry.block - self.first) as usize].bytes)
    }

    /// Shares `part`, which lies in `block`.
    pub fn share(&self, block: u32, part: &[u8]) -> Bytes {
        self.blocks[(block - self.first) as usize].bytes.slice_ref(part)
    }

    /// Shares the blocks that `entries` use, numbered from the first value on, and releases the entries' holds.
    pub fn hand_over(&mut self, entries: &[Entry]) -> (u32, Vec<Bytes>) {
        let first = self.first;
        let mut uses = vec![0; self.blocks.len()];
        for same_block in entries.chunk_by(|left, right| left.block == right.block) {
            uses[(same_block[0].block - first) as usize] += same_block.len() as u32;
        }
        let share = |(block, &uses): (&Block, &u32)| if uses > 0 { block.bytes.clone() } else { Bytes::new() };
        let shared = self.blocks.iter().zip(&uses).map(share).collect();
        for (block, uses) in (first..).zip(uses).filter(|&(_, uses)| uses > 0) {
            self.release(block, uses);
        }
        (first, shared)
    }
}
