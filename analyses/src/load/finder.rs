//! Finds the frames of one draft's addresses, through a worker's caches and the table, which it only reads.

use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use perfdig_parser::CpuMode;
use perfdig_symbolizer::Space;

use super::frames::{FrameKey, FrameTable, Keying, UNMAPPED};
use crate::needs::SPREAD;
use crate::profile::{FrameId, Id};

/// Marks an id as a position in a draft's list of new frames.
const NEW: u32 = 1 << 31;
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
            slots: filled(Slot { address: 0, tag: u32::MAX, frame: FrameId::default() }),
            regions: filled(Region { version: 0, range: 0..0, keying: table.keying(UNMAPPED) }),
        }
    }
}

/// Frames that the table lacks get stand-ins, which [`complete`] later replaces.
pub(super) struct FrameFinder<'run> {
    table: &'run FrameTable,
    cache: &'run mut FrameCache,
    new: HashMap<FrameKey, FrameId>,
    new_keys: Vec<FrameKey>,
}

impl<'run> FrameFinder<'run> {
    pub fn new(table: &'run FrameTable, cache: &'run mut FrameCache) -> Self {
        let new = HashMap::with_capacity_and_hasher(USUAL_NEW_FRAMES, RandomState::default());
        Self { table, cache, new, new_keys: Vec::new() }
    }

    #[inline(always)]
    pub fn find(&mut self, space: Space<'_>, mode: CpuMode, address: u64, is_return_address: bool) -> FrameId {
        let tag = space.version() << 4 | (mode as u32) << 1 | u32::from(is_return_address);
        let index = ((address ^ u64::from(tag) << 20).wrapping_mul(SPREAD) >> (64 - CACHE_BITS)) as usize;
        let slot = &self.cache.slots[index];
        if slot.address == address && slot.tag == tag {
            return slot.frame;
        }
        let frame = self.search(space, mode, address, is_return_address);
        // Tags have room for 27 bits of version. Later spaces go without the cache.
        if frame.0 & NEW == 0 && space.version() < 1 << 27 {
            self.cache.slots[index] = Slot { address, tag, frame };
        }
        frame
    }

    /// The key of a sampled address. These are too varied for the cache, so they go to [`Self::find_all`].
    #[inline]
    pub fn sampled_key(&mut self, space: Space<'_>, mode: CpuMode, address: u64) -> FrameKey {
        self.keying(space, address).key(address, mode, false)
    }

    /// Finds many frames, each fetched while those before it are worked on.
    pub fn find_all(&mut self, keys: &[FrameKey]) -> Vec<FrameId> {
        let find = |(index, key): (usize, &FrameKey)| {
            keys.get(index + KEYS_AHEAD).inspect(|coming| self.table.prefetch(coming));
            self.table.get(key).unwrap_or_else(|| self.stand_in(*key))
        };
        keys.iter().enumerate().map(find).collect()
    }

    #[inline(never)]
    fn search(&mut self, space: Space<'_>, mode: CpuMode, address: u64, is_return_address: bool) -> FrameId {
        let key = self.keying(space, address).key(address, mode, is_return_address);
        self.table.get(&key).unwrap_or_else(|| self.stand_in(key))
    }

    #[inline(never)]
    fn stand_in(&mut self, key: FrameKey) -> FrameId {
        *self.new.entry(key).or_insert_with(|| {
            self.new_keys.push(key);
            FrameId(NEW | (self.new_keys.len() - 1) as u32)
        })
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

    /// The keys that the table lacked, in the order of their first use.
    pub fn finish(self) -> Vec<FrameKey> {
        self.new_keys
    }
}

/// Replaces each stand-in among `frames`, given the frames of the keys that the table lacked.
#[inline]
pub(super) fn complete<'draft>(frames: impl Iterator<Item = &'draft mut FrameId>, new_frames: &[FrameId]) {
    if !new_frames.is_empty() {
        frames
            .filter(|frame| frame.0 & NEW != 0)
            .for_each(|frame| *frame = new_frames[FrameId(frame.0 & !NEW).index()]);
    }
}
