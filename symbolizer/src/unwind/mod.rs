//! Unwinds stack dumps, whatever architecture they and this machine have.
//!
//! `tables` finds the entry for an instruction, `compile` makes a rule of it, `cache` keeps the rule, and `walk`
//! follows rules from frame to frame. All that differs between processors is in `architecture`.

mod architecture;
mod arm_code;
mod cache;
mod cfi;
mod compile;
mod end;
mod exidx;
mod image;
mod memory;
mod prefetch;
mod rule;
mod tables;
mod walk;

use perfdig_parser::sample::Registers;
use perfdig_parser::{Endian, Header};

use self::architecture::{ARCHITECTURES, Architecture};
use self::cache::{Process, RuleCache};
pub use self::end::StackEnd;
use self::memory::{Dump, sampled};
use self::prefetch::Prefetcher;
use self::rule::{Recovery, Rule};
pub use self::tables::UnwindTables;
use self::walk::{OtherRegisters, Walk};
use crate::address::Place;
use crate::binary::Binary;
use crate::machine::Space;

/// `PERF_SAMPLE_REGS_ABI_32`.
const ABI_32: u64 = 1;

/// The extent of the function at `place` by its unwind table: how far `place` is into it, and its length.
pub fn function_extent(binary: &Binary, place: Place) -> Option<(u64, u64)> {
    let tables = binary.unwind_tables()?;
    let address = binary.link_address(place)?.0;
    let extent = tables.nearest_extent(address).filter(|extent| extent.contains(&address))?;
    Some((address - extent.start, extent.end - extent.start))
}

/// One thread's unwinder, with its cache of compiled rules.
pub struct Unwinder {
    /// The kinds of process that the recorded kernel can run.
    candidates: Vec<&'static Architecture>,
    is_kernel_known: bool,
    /// Made on first use, since most recordings have no dumps.
    state: Option<Box<(RuleCache, OtherRegisters, Prefetcher)>>,
}

impl Unwinder {
    /// An unwinder for the recording's architecture. If the header names none, it is found for each sample.
    pub fn new(header: &Header) -> Self {
        let kernel = header.features.arch.as_deref().filter(|name| !name.is_empty());
        let candidates = ARCHITECTURES.iter().filter(|architecture| {
            (architecture.endian == gimli::RunTimeEndian::Big) == (header.endian == Endian::Big)
                && kernel.is_none_or(|kernel| architecture.runs_on(kernel))
        });
        Self { candidates: candidates.collect(), is_kernel_known: kernel.is_some(), state: None }
    }

    /// Appends the addresses of a dumped stack to `addresses`, leaf first.
    ///
    /// Each lies inside the instruction that was running, as perf prints it: callers have had 1 subtracted.
    /// `dump_is_full` tells whether the stack may go on past `dump`.
    pub fn unwind(
        &mut self,
        space: Space<'_>,
        registers: &Registers<'_>,
        dump: &[u8],
        dump_is_full: bool,
        addresses: &mut Vec<u64>,
    ) -> StackEnd {
        let Some(architecture) = self.architecture(space, registers) else { return StackEnd::NoUnwindTable };
        let (Some(pc), Ok(sp)) = (pc(registers, architecture), sampled(registers, architecture.sp, architecture))
        else {
            return StackEnd::Corrupt;
        };
        let dump = Dump { start: sp, bytes: dump, is_full: dump_is_full, is_left_behind: false };
        let (cache, others, prefetcher) = &mut **self.state.get_or_insert_default();
        Walk { process: Process { space, architecture }, registers, dump, cache, others, prefetcher }.run(pc, addresses)
    }

    /// On aarch64, the return address of the function at `leaf`, if the link register is known to still hold it.
    /// A frame-pointer chain then lacks that caller, unless it is the chain's next entry.
    pub fn leaf_caller(&mut self, space: Space<'_>, registers: &Registers<'_>, leaf: u64) -> Option<u64> {
        let architecture = *self.candidates.iter().find(|it| it.signs_addresses && has_width(it, registers))?;
        let (process, link) = (Process { space, architecture }, architecture.link?);
        let address = sampled(registers, link, architecture).ok()?;
        if !self.is_kernel_known && !has_code_at(space, leaf, architecture) {
            return None;
        }
        let cache = &mut self.state.get_or_insert_default().0;
        let id = cache.find(process, leaf, true).id;
        match cache.rule(id) {
            Rule::Row(row) if row.return_address == Recovery::In(link) => process.without_signature(address),
            Rule::FramePointer(_) => process.foreign_link(leaf, address),
            _ => None,
        }
    }

    /// The answer rests on this sample alone, so it is the same however samples are shared among threads.
    #[inline]
    fn architecture(&self, space: Space<'_>, registers: &Registers<'_>) -> Option<&'static Architecture> {
        let mut fitting = self.candidates.iter().copied().filter(|architecture| has_width(architecture, registers));
        if self.is_kernel_known {
            return fitting.next();
        }
        let is_confirmed = |it: &&Architecture| pc(registers, it).is_some_and(|pc| has_code_at(space, pc, it));
        let is_likely = |it: &&Architecture| {
            it.usually_has(registers.mask) && pc(registers, it).is_some_and(|pc| space.find(pc).is_some())
        };
        fitting.clone().find(is_confirmed).or_else(|| fitting.find(is_likely))
    }
}

fn has_width(architecture: &Architecture, registers: &Registers<'_>) -> bool {
    (architecture.word == 4) == (registers.abi == ABI_32)
}

#[inline]
fn pc(registers: &Registers<'_>, architecture: &Architecture) -> Option<u64> {
    Some(architecture.sampled_pc.iter().find_map(|&number| registers.get(number))? & architecture.code_mask)
}

/// Whether `address` is in an ELF file for `architecture`.
fn has_code_at(space: Space<'_>, address: u64, architecture: &Architecture) -> bool {
    let tables = space.find(address).and_then(|mapping| mapping.binary.unwind_tables());
    tables.is_some_and(|tables| tables.image.architecture.machine == architecture.machine)
}
