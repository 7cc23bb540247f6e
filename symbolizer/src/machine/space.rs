//! Address spaces that can be copied for free, so that each sample keeps the maps of its own moment.

use std::ops::Range;
use std::sync::Arc;

use imbl::OrdMap;

use crate::address::{FileOffset, Place};
use crate::binary::Binary;
use crate::identity::BinaryKind;

/// One placement of a binary, or one load of JIT code. Processes that place a binary alike share one.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// Dense within one [`super::Machine`].
    pub index: u32,
    /// The addresses as first mapped. Later maps may have covered some.
    pub addresses: Range<u64>,
    /// The position in the file of the first address.
    pub file_offset: FileOffset,
    /// What is mapped.
    pub binary: Arc<Binary>,
}

impl Mapping {
    /// Where `address` is in the binary.
    #[inline]
    pub fn place(&self, address: u64) -> Place {
        Place::new(address, self.addresses.start, self.file_offset)
    }
}

/// Ranges that do not overlap, each with its end and its mapping's index, by start.
#[derive(Clone, Default)]
pub(super) struct Regions(OrdMap<u64, (u64, u32)>);

impl Regions {
    fn find(&self, address: u64) -> Option<(Range<u64>, u32)> {
        let (&start, &(end, mapping)) = self.0.get_prev(&address)?;
        (address < end).then_some((start..end, mapping))
    }

    /// Covers `range` with `mapping`, or with nothing. What was there keeps its parts on either side.
    /// Returns whether anything changed.
    pub fn replace(&mut self, range: Range<u64>, mapping: Option<u32>) -> bool {
        let is_there = |(old, old_mapping): (Range<u64>, u32)| Some(old_mapping) == mapping && old.end >= range.end;
        if range.is_empty() || self.find(range.start).is_some_and(is_there) {
            return false;
        }
        let mut below = range.end;
        while below > range.start
            && let Some((&start, &(end, old))) = self.0.get_prev(&(below - 1))
            && end > range.start
        {
            if start < range.start {
                self.0.insert(start, (range.start, old));
            } else {
                self.0.remove(&start);
            }
            if end > range.end {
                self.0.insert(range.end, (end, old));
            }
            below = start;
        }
        if let Some(mapping) = mapping {
            self.0.insert(range.start, (range.end, mapping));
        }
        true
    }
}

/// The maps of a process or of a kernel.
#[derive(Clone, Default)]
pub(super) struct Maps {
    pub regions: Regions,
    /// Code from a jitdump. It is kept apart because runtimes map their code pages again and again.
    pub jit: Regions,
    /// A kernel's image, whose recorded range can span its modules.
    pub image: Option<u32>,
    pub version: u32,
}

/// An address space as it was at one moment.
#[derive(Clone, Copy)]
pub struct Space<'machine> {
    pub(super) maps: &'machine Maps,
    pub(super) mappings: &'machine [Mapping],
}

impl<'machine> Space<'machine> {
    /// Two spaces of one machine with the same version give the same answers, so callers can cache by it.
    #[inline]
    pub fn version(&self) -> u32 {
        self.maps.version
    }

    /// The mapping that `address` was in.
    pub fn find(&self, address: u64) -> Option<&'machine Mapping> {
        self.find_region(address).map(|(_, mapping)| mapping)
    }

    /// The mapping that `address` was in, with a range around the address for which the answer is the same.
    pub fn find_region(&self, address: u64) -> Option<(Range<u64>, &'machine Mapping)> {
        let resolve = |(range, index): (Range<u64>, u32)| (range, &self.mappings[index as usize]);
        let only_here = |mapping| (address..address.saturating_add(1), mapping);
        match self.maps.regions.find(address).map(resolve) {
            Some(found) if self.maps.jit.0.is_empty() || !may_hold_jit_code(found.1) => Some(found),
            None if self.maps.image.is_some() => self.image_at(address).map(only_here),
            under => self.maps.jit.find(address).map(resolve).or(under).map(|(_, mapping)| only_here(mapping)),
        }
    }

    fn image_at(&self, address: u64) -> Option<&'machine Mapping> {
        let image = &self.mappings[self.maps.image? as usize];
        // The recorded range leaves out some code, such as the text that runs only at boot; its symbols know better.
        (image.addresses.contains(&address) || image.binary.symbol(image.place(address)).is_some()).then_some(image)
    }
}

/// The host kernel's maps at one moment, for naming the addresses in tracepoint payloads.
#[derive(Clone, Default)]
pub struct KernelMaps {
    pub(super) maps: Maps,
    pub(super) mappings: Vec<Mapping>,
}

impl KernelMaps {
    /// A copy of `maps` that needs no other mappings than its own.
    pub(super) fn copy_of(maps: &Maps, all: &[Mapping]) -> Self {
        let mut mappings = Vec::new();
        let mut renumber = |index: u32| {
            mappings.push(all[index as usize].clone());
            mappings.len() as u32 - 1
        };
        let regions =
            Regions(maps.regions.0.iter().map(|(&start, &(end, index))| (start, (end, renumber(index)))).collect());
        let maps = Maps { regions, image: maps.image.map(renumber), ..maps.clone() };
        Self { maps, mappings }
    }

    /// The name of the symbol at `address`, and how far into it the address is.
    pub fn symbol(&self, address: u64) -> Option<(String, u64)> {
        let mapping = Space { maps: &self.maps, mappings: &self.mappings }.find(address)?;
        let symbol = mapping.binary.symbol(mapping.place(address))?;
        Some((mapping.binary.name(symbol.index), symbol.offset))
    }
}

fn may_hold_jit_code(mapping: &Mapping) -> bool {
    let identity = mapping.binary.identity();
    matches!(identity.kind, BinaryKind::PerfMap { .. } | BinaryKind::Anonymous)
        || identity.path.starts_with(b"/memfd:")
        || identity.path.starts_with(b"[anon")
}
