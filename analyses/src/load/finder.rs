//! Finds the frames of one draft's addresses, through a worker's caches and the table, which it only reads.

use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use perfdig_parser::CpuMode;
use perfdig_symbolizer::Space;

use super::frames::{FrameKey, FrameTable, Keying, UNMAPPED};
use crate::needs::SPREAD;
use crate::profile::{FrameId, Id};

/// Marks an id as a position in a list, which [`complete`] replaces with the frame there.
const STAND_IN: u32 = 1 << 31;
/// How far ahead the table's slots are fetched.
pub(super) const KEYS_AHEAD: usize = 16;
const CACHE_BITS: u32 = 14;
/// Room for one draft's new frames, which spares their table most of its growing.
const USUAL_NEW_FRAMES: usize = 1500;
const REGION_BITS: u32 = 9;
/// Addresses this close share a place in the cache of regions.
const REGION_GRAIN_BITS: u32 = 19;

#[derive(Clone, Copy)]
struct Slot {
    address: u64,
    /// The space's version, the mode and whether it is a return address.
    tag: u32,
    frame: FrameId,
}

const FREE: Slot = Slot { address: 0, tag: u32::MAX, frame: FrameId(0) };

/// A range of one version of a space, all in one mapping or in none.
#[derive(Clone)]
struct Region {
    version: u32,
    range: Range<u64>,
    keying: Keying,
}

/// One worker's latest answers, which spare most addresses the search of the maps and of the table.
pub(super) struct FrameCache {
    slots: Box<[Slot; 1 << CACHE_BITS]>,
    regions: Box<[Region; 1 << REGION_BITS]>,
}

fn filled<T: Clone, const LENGTH: usize>(value: T) -> Box<[T; LENGTH]> {
    vec![value; LENGTH].try_into().unwrap_or_else(|_| unreachable!("the lengths are equal"))
}

impl FrameCache {
    pub fn new(table: &FrameTable) -> Self {
        Self {
            slots: filled(FREE),
            regions: filled(Region { version: 0, range: 0..0, keying: table.keying(UNMAPPED) }),
        }
    }
}

/// What the cache lacks gets a stand-in. Looking all those up in one go lets the processor wait for many at once.
pub(super) struct FrameFinder<'run> {
    table: &'run FrameTable,
    cache: &'run mut FrameCache,
    /// The key of each stand-in.
    keys: Vec<FrameKey>,
    /// The slots of the cache that were given one.
    lent_slots: Vec<u32>,
}

/// What a draft's stand-ins stand for.
#[derive(Default)]
pub(super) struct Answers {
    /// The frame of each, or a stand-in for one of `new_keys`.
    pub frames: Vec<FrameId>,
    /// The keys that the table lacked, in the order of their first use.
    pub new_keys: Vec<FrameKey>,
}

#[inline]
fn stand_in(key: FrameKey, keys: &mut Vec<FrameKey>) -> FrameId {
    keys.push(key);
    FrameId(STAND_IN | (keys.len() - 1) as u32)
}

impl<'run> FrameFinder<'run> {
    pub fn new(table: &'run FrameTable, cache: &'run mut FrameCache, samples: usize) -> Self {
        Self { table, cache, keys: Vec::with_capacity(2 * samples), lent_slots: Vec::new() }
    }

    #[inline(always)]
    pub fn find(&mut self, space: Space<'_>, mode: CpuMode, address: u64, is_return_address: bool) -> FrameId {
        let tag = space.version() << 4 | (mode as u32) << 1 | u32::from(is_return_address);
        let index = ((address ^ u64::from(tag) << 20).wrapping_mul(SPREAD) >> (64 - CACHE_BITS)) as usize;
        let slot = &self.cache.slots[index];
        if slot.address == address && slot.tag == tag {
            return slot.frame;
        }
        let frame = self.find_rare(space, mode, address, is_return_address);
        // Tags have room for 27 bits of version. Later spaces go without the cache.
        if space.version() < 1 << 27 {
            self.cache.slots[index] = Slot { address, tag, frame };
            self.lent_slots.push(index as u32);
        }
        frame
    }

    /// The same without the cache, for sampled addresses, which are too varied for it.
    #[inline]
    pub fn find_rare(&mut self, space: Space<'_>, mode: CpuMode, address: u64, is_return_address: bool) -> FrameId {
        stand_in(self.keying(space, address).key(address, mode, is_return_address), &mut self.keys)
    }

    pub fn is_mapped(&mut self, space: Space<'_>, address: u64) -> bool {
        self.keying(space, address).key(address, CpuMode::Unknown, false).mapping != UNMAPPED
    }

    #[inline]
    fn keying(&mut self, space: Space<'_>, address: u64) -> Keying {
        let version = space.version();
        let slot = (address >> REGION_GRAIN_BITS ^ u64::from(version) << 40).wrapping_mul(SPREAD) >> (64 - REGION_BITS);
        let region = &mut self.cache.regions[slot as usize];
        if region.version != version || !region.range.contains(&address) {
            let (range, mapping) = space.find_region(address);
            *region = Region { version, range, keying: self.table.keying(mapping.map_or(UNMAPPED, |it| it.index)) };
        }
        region.keying
    }

    pub fn finish(self) -> Answers {
        let Self { table, cache, keys, lent_slots } = self;
        let (mut new, mut new_keys) =
            (HashMap::with_capacity_and_hasher(USUAL_NEW_FRAMES, RandomState::default()), Vec::new());
        let find = |(index, &key): (usize, &FrameKey)| {
            keys.get(index + KEYS_AHEAD).inspect(|coming| table.prefetch(coming));
            table.get(&key).unwrap_or_else(|| *new.entry(key).or_insert_with(|| stand_in(key, &mut new_keys)))
        };
        let frames: Vec<FrameId> = keys.iter().enumerate().map(find).collect();
        for index in lent_slots {
            let slot = &mut cache.slots[index as usize];
            complete([&mut slot.frame].into_iter(), &frames);
            if slot.frame.0 & STAND_IN != 0 {
                *slot = FREE;
            }
        }
        Answers { frames, new_keys }
    }
}

/// Replaces each stand-in among `frames` with its one of `answers`.
#[inline]
pub(super) fn complete<'draft>(frames: impl Iterator<Item = &'draft mut FrameId>, answers: &[FrameId]) {
    if !answers.is_empty() {
        frames
            .filter(|frame| frame.0 & STAND_IN != 0)
            .for_each(|frame| *frame = answers[FrameId(frame.0 & !STAND_IN).index()]);
    }
}
