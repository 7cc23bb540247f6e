//! The table from addresses to frames, which adds the frames, mappings and binaries that are new.

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use perfdig_parser::{CpuMode, Header};
use perfdig_symbolizer::{self as symbolizer, BinaryKind, FileOffset, Machine};

use super::naming::{Found, Lookup, Namer};
use super::slots::Addresses;
use crate::needs::Grain;
use crate::profile::{Binary, BinaryId, Call, Frame, FrameId, Mapping, MappingId, Origin, Profile};

/// Stands for the machine's index of a mapping where an address is in none.
pub(super) const UNMAPPED: u32 = u32::MAX;

/// The place of a mapping in the tables, which start with one for the addresses in none.
#[inline]
fn position(mapping: u32) -> usize {
    mapping.wrapping_add(1) as usize
}

/// What tells addresses apart. `mapping` is the machine's index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FrameKey {
    pub address: u64,
    pub mapping: u32,
    pub mode: CpuMode,
    pub is_return_address: bool,
}

impl std::hash::Hash for FrameKey {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(
            self.address ^ u64::from(self.mapping).rotate_right(24) ^ u64::from(self.is_return_address) << 63,
        );
    }
}

/// How the addresses of one mapping become keys. The coarser the [`Grain`], the more of them get the same.
#[derive(Clone, Copy)]
pub(super) struct Keying {
    /// The mapping that stands for it.
    mapping: u32,
    /// Applied in this order, these move an address to that mapping.
    mask: u64,
    shift: u64,
}

impl Keying {
    #[inline]
    pub fn key(self, address: u64, mode: CpuMode, is_return_address: bool) -> FrameKey {
        let address = (address & self.mask).wrapping_add(self.shift);
        FrameKey { address, mapping: self.mapping, mode, is_return_address }
    }
}

/// The ids given out so far.
pub(super) struct FrameTable {
    /// By [`position`]. A short-lived process thus works on a few small tables that stay in the cache, and does not
    /// slow down the rest.
    frames: Vec<Addresses>,
    hasher: RandomState,
    /// In the same order as `frames`.
    keyings: Vec<Keying>,
    lookup: Lookup,
    /// The first mapping of each stretch of a file.
    first_placements: HashMap<(u32, FileOffset, u64), u32>,
    /// By the machine's indices, which also cover what no sample hit. The default id means not yet added.
    mappings: Vec<MappingId>,
    binaries: Vec<BinaryId>,
}

impl FrameTable {
    pub fn new(lookup: Lookup) -> Self {
        // Junk frame pointers give far more of these addresses than all the real code does.
        let mask = if lookup.key_grain() > Grain::Instruction { 1 << 63 } else { u64::MAX };
        let (frames, keyings) = (vec![Addresses::default()], vec![Keying { mapping: UNMAPPED, mask, shift: 0 }]);
        let (hasher, first_placements, mappings, binaries) = Default::default();
        Self { frames, hasher, keyings, lookup, first_placements, mappings, binaries }
    }

    /// Takes in the machine's new mappings. Must come before their addresses are looked for.
    pub fn catch_up(&mut self, machine: &Machine) {
        let (mappings, grain) = (machine.mappings(), self.lookup.key_grain());
        for mapping in &mappings[self.keyings.len() - 1..] {
            let (binary, start) = (&mapping.binary, mapping.addresses.start);
            let mut first = mapping.index;
            if grain > Grain::Address && binary.is_named_by_offset() {
                let stretch = (binary.index(), mapping.file_offset, mapping.addresses.end - start);
                first = *self.first_placements.entry(stretch).or_insert(first);
            }
            let first_start = mappings[first as usize].addresses.start;
            self.keyings.push(if grain == Grain::Function && !self.lookup.wants_symbols {
                Keying { mapping: first, mask: 0, shift: first_start }
            } else {
                Keying { mapping: first, mask: u64::MAX, shift: first_start.wrapping_sub(start) }
            });
        }
        self.frames.resize_with(self.keyings.len(), Addresses::default);
        self.mappings.resize(mappings.len(), MappingId::default());
        self.binaries.resize(machine.binaries().len(), BinaryId::default());
    }

    #[inline]
    pub fn keying(&self, mapping: u32) -> Keying {
        self.keyings[position(mapping)]
    }

    /// Speeds up a coming [`Self::get`] or [`Self::add`].
    #[inline]
    pub fn prefetch(&self, key: &FrameKey) {
        self.frames[position(key.mapping)].prefetch(key, &self.hasher);
    }

    #[inline(always)]
    pub fn get(&self, key: &FrameKey) -> Option<FrameId> {
        self.frames[position(key.mapping)].get(key, &self.hasher)
    }

    /// Whether a binary of the machine has a frame yet.
    pub fn has_binary(&self, index: u32) -> bool {
        self.binaries[index as usize] != BinaryId::default()
    }

    /// The frame of `key`, at which `namer` found this.
    #[inline]
    pub fn add(
        &mut self,
        key: FrameKey,
        found: Found,
        machine: &Machine,
        namer: &mut Namer,
        profile: &mut Profile,
    ) -> FrameId {
        if let Some(frame) = self.get(&key) {
            return frame;
        }
        let mapping = self.mapping(key.mapping, machine, namer, profile);
        let FrameKey { address, mode, is_return_address, .. } = key;
        let frame = namer.frame(found, mapping, mode, profile, |function| Frame {
            address,
            mapping,
            mode,
            is_return_address,
            call: Call { function, ..Call::default() },
            function_offset: found.offset,
            inlined: 0..0,
        });
        self.frames[position(key.mapping)].insert(&key, found.span, frame, &self.hasher);
        frame
    }

    #[inline]
    fn mapping(&mut self, index: u32, machine: &Machine, namer: &mut Namer, profile: &mut Profile) -> MappingId {
        let Some(id) = self.mappings.get_mut(index as usize) else { return MappingId::default() };
        if *id == MappingId::default() {
            let mapping = &machine.mappings()[index as usize];
            let binary = &mut self.binaries[mapping.binary.index() as usize];
            if *binary == BinaryId::default() {
                *binary = namer.add_binary(describe(&mapping.binary, &profile.header), profile);
            }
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
