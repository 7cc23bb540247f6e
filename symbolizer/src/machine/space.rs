//! Address spaces that can be copied for free, so that each sample keeps the maps of its own moment.

use std::ops::Range;
use std::sync::Arc;

use super::regions::Regions;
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
        self.find_region(address).1
    }

    /// The same, with a range around the address for which the answer holds.
    pub fn find_region(&self, address: u64) -> (Range<u64>, Option<&'machine Mapping>) {
        let resolve =
            |(range, index): (Range<u64>, Option<u32>)| (range, index.map(|index| &self.mappings[index as usize]));
        let (range, found) = resolve(self.maps.regions.find(address));
        let within = |other: &Range<u64>| range.start.max(other.start)..range.end.min(other.end);
        match self.maps.image.filter(|_| found.is_none()).map(|image| &self.mappings[image as usize]) {
            Some(image) if image.addresses.contains(&address) => (within(&image.addresses), Some(image)),
            // The recorded range leaves out some code, such as the text that runs only at boot; its symbols know better.
            Some(image) => {
                (address..address.saturating_add(1), image.binary.symbol(image.place(address)).map(|_| image))
            }
            None if self.maps.jit.is_empty() || !found.is_none_or(may_hold_jit_code) => (range, found),
            None => {
                let (jit_range, code) = resolve(self.maps.jit.find(address));
                (within(&jit_range), code.or(found))
            }
        }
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
        let regions = maps.regions.renumbered(&mut renumber);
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
