//! Finds the id of each address, and adds the frames, mappings and binaries that are new.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use perfdig_parser::{CpuMode, Header};
use perfdig_symbolizer::{self as symbolizer, BinaryKind, Machine, Space};

use crate::profile::{Binary, BinaryId, Frame, FrameId, Id, Mapping, MappingId, Origin, Profile};

/// Marks an id as a position in a draft's list of new frames.
const NEW: u32 = 1 << 31;
const UNMAPPED: u32 = u32::MAX;
const CACHE_BITS: u32 = 15;
/// Room for one draft's new frames, which spares their table most of its growing.
const USUAL_NEW_FRAMES: usize = 1500;
const REGION_BITS: u32 = 9;
/// Addresses this close share a place in the cache of regions.
const REGION_GRAIN_BITS: u32 = 19;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// What tells frames apart. `mapping` is the machine's index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FrameKey {
    address: u64,
    mapping: u32,
    mode: CpuMode,
    is_return_address: bool,
}

impl std::hash::Hash for FrameKey {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(
            self.address ^ u64::from(self.mapping).rotate_right(24) ^ u64::from(self.is_return_address) << 63,
        );
    }
}

/// A frame's id, with the part of its key that tells it from the others in its mapping.
struct Known {
    address: u64,
    frame: FrameId,
    mode: CpuMode,
    is_return_address: bool,
}

impl Known {
    #[inline]
    fn is(&self, key: &FrameKey) -> bool {
        (self.address, self.mode, self.is_return_address) == (key.address, key.mode, key.is_return_address)
    }
}

/// The ids given out so far.
#[derive(Default)]
pub(super) struct FrameTable {
    /// A table for the addresses in no mapping, then one for each mapping. A short-lived process thus works on a few
    /// small tables that stay in the cache, and does not slow down the rest.
    frames: Vec<HashTable<Known>>,
    hasher: RandomState,
    /// By the machine's indices, which also cover what no sample hit. The default id means not yet added.
    mappings: Vec<MappingId>,
    binaries: Vec<BinaryId>,
}

impl FrameTable {
    pub fn add(&mut self, key: FrameKey, machine: &Machine, profile: &mut Profile) -> FrameId {
        if let Some(frame) = self.get(&key) {
            return frame;
        }
        let mapping = self.mapping(key.mapping, machine, profile);
        let FrameKey { address, mode, is_return_address, .. } = key;
        let frame = profile.frames.push(Frame { address, mapping, mode, is_return_address, ..Frame::default() });
        self.frames.resize_with(machine.mappings().len() + 1, HashTable::new);
        let (known, hash) =
            (Known { address, frame, mode, is_return_address }, |address: u64| self.hasher.hash_one(address));
        self.frames[key.mapping.wrapping_add(1) as usize]
            .insert_unique(hash(address), known, |known| hash(known.address));
        frame
    }

    #[inline]
    fn get(&self, key: &FrameKey) -> Option<FrameId> {
        let table = self.frames.get(key.mapping.wrapping_add(1) as usize)?;
        table.find(self.hasher.hash_one(key.address), |known| known.is(key)).map(|known| known.frame)
    }

    fn mapping(&mut self, index: u32, machine: &Machine, profile: &mut Profile) -> MappingId {
        let Some(mapping) = machine.mappings().get(index as usize) else { return MappingId::default() };
        self.mappings.resize(machine.mappings().len(), MappingId::default());
        self.binaries.resize(machine.binaries().len(), BinaryId::default());
        let (id, binary) = (&mut self.mappings[index as usize], &mut self.binaries[mapping.binary.index() as usize]);
        if *binary == BinaryId::default() {
            *binary = profile.binaries.push(describe(&mapping.binary, &profile.header));
        }
        if *id == MappingId::default() {
            let (addresses, file_offset) = (mapping.addresses.clone(), mapping.file_offset.0);
            *id = profile.mappings.push(Mapping { binary: *binary, addresses, file_offset });
        }
        *id
    }
}

fn describe(binary: &Arc<symbolizer::Binary>, header: &Header) -> Binary {
    let identity = binary.identity();
    let origin = match identity.kind {
        BinaryKind::File | BinaryKind::Vdso => Origin::User,
        BinaryKind::Kernel { .. } | BinaryKind::Module { .. } | BinaryKind::KernelGenerated { .. } => Origin::Kernel,
        BinaryKind::PerfMap { .. } | BinaryKind::JitDump { .. } => Origin::Jit,
        BinaryKind::Anonymous => Origin::Unknown,
    };
    let name = identity.short_name();
    // perf knows a module by its path only if the table of build ids lists it.
    let goes_by_name = matches!(identity.kind, BinaryKind::Module { .. })
        && !header.features.build_ids.iter().any(|entry| entry.path == identity.path && entry.mode != CpuMode::User);
    let path = if goes_by_name { name.clone() } else { String::from_utf8_lossy(&identity.path).into_owned() };
    Binary { path, name, build_id: identity.build_id, origin, symbols: None, files: Some(binary.clone()) }
}

#[derive(Clone, Copy)]
struct Slot {
    address: u64,
    /// The space's version, the mode and whether it is a return address.
    tag: u32,
    frame: FrameId,
}

/// One worker's latest answers, which spare most addresses the search of the maps and of the table.
pub(super) struct FrameCache {
    slots: Box<[Slot; 1 << CACHE_BITS]>,
    /// The version of a space, a range in it, and the mapping there.
    regions: [(u32, Range<u64>, u32); 1 << REGION_BITS],
}

impl Default for FrameCache {
    fn default() -> Self {
        let slots = vec![Slot { address: 0, tag: u32::MAX, frame: FrameId::default() }; 1 << CACHE_BITS];
        let slots = slots.try_into().unwrap_or_else(|_| unreachable!("the lengths are equal"));
        Self { slots, regions: std::array::from_fn(|_| Default::default()) }
    }
}

/// Finds frames for one draft. Those that the table lacks get ids that [`NewFrames::complete`] later replaces.
pub(super) struct FrameFinder<'run> {
    table: &'run FrameTable,
    cache: &'run mut FrameCache,
    new: HashMap<FrameKey, FrameId>,
    new_keys: Vec<FrameKey>,
}

impl<'run> FrameFinder<'run> {
    pub fn new(table: &'run FrameTable, cache: &'run mut FrameCache) -> Self {
        Self {
            table,
            cache,
            new: HashMap::with_capacity_and_hasher(USUAL_NEW_FRAMES, RandomState::default()),
            new_keys: Vec::new(),
        }
    }

    #[inline]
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

    /// Finds many sampled addresses. They are too varied for the cache, and in one short loop the processor can wait
    /// for several places of the table at once.
    pub fn find_sampled<'space>(
        &mut self,
        sampled: impl Iterator<Item = (Space<'space>, CpuMode, u64)>,
    ) -> Vec<FrameId> {
        let key = |(space, mode, address)| FrameKey {
            address,
            mapping: self.mapping(space, address),
            mode,
            is_return_address: false,
        };
        let keys: Vec<FrameKey> = sampled.map(key).collect();
        let mut frames: Vec<FrameId> = keys.iter().map(|key| self.table.get(key).unwrap_or(FrameId(NEW))).collect();
        frames
            .iter_mut()
            .zip(keys)
            .filter(|(frame, _)| frame.0 == NEW)
            .for_each(|(frame, key)| *frame = self.stand_in(key));
        frames
    }

    fn search(&mut self, space: Space<'_>, mode: CpuMode, address: u64, is_return_address: bool) -> FrameId {
        let key = FrameKey { address, mapping: self.mapping(space, address), mode, is_return_address };
        self.table.get(&key).unwrap_or_else(|| self.stand_in(key))
    }

    fn stand_in(&mut self, key: FrameKey) -> FrameId {
        *self.new.entry(key).or_insert_with(|| {
            self.new_keys.push(key);
            FrameId(NEW | (self.new_keys.len() - 1) as u32)
        })
    }

    pub fn is_mapped(&mut self, space: Space<'_>, address: u64) -> bool {
        self.mapping(space, address) != UNMAPPED
    }

    #[inline]
    fn mapping(&mut self, space: Space<'_>, address: u64) -> u32 {
        let slot = (address >> REGION_GRAIN_BITS ^ u64::from(space.version()) << 40).wrapping_mul(SPREAD)
            >> (64 - REGION_BITS);
        let (version, range, mapping) = &mut self.cache.regions[slot as usize];
        if *version != space.version() || !range.contains(&address) {
            let (found_range, found) = space.find_region(address);
            (*version, *range, *mapping) = (space.version(), found_range, found.map_or(UNMAPPED, |found| found.index));
        }
        *mapping
    }

    pub fn finish(self) -> NewFrames {
        NewFrames { keys: self.new_keys, ids: Vec::new() }
    }
}

/// The frames of one draft that the table lacked, in the order of their first use.
#[derive(Default)]
pub(super) struct NewFrames {
    keys: Vec<FrameKey>,
    ids: Vec<FrameId>,
}

impl NewFrames {
    pub fn add_to(&mut self, table: &mut FrameTable, machine: &Machine, profile: &mut Profile) {
        self.ids = self.keys.iter().map(|&key| table.add(key, machine, profile)).collect();
    }

    /// Replaces a stand-in with the id that [`Self::add_to`] got for it.
    #[inline]
    pub fn complete(&self, frame: &mut FrameId) {
        if frame.0 & NEW != 0 {
            *frame = self.ids[FrameId(frame.0 & !NEW).index()];
        }
    }
}
