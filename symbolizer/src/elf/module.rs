//! Kernel modules, whose sections have no addresses until the kernel loads them.

use std::ops::Range;

use object::{File, Object, ObjectSection, ObjectSymbol, Relocation, RelocationKind, RelocationTarget};
use object::{Section, SectionFlags, SectionIndex, elf};

/// Where the loaded sections that have no known place are taken to be: beyond any module's code.
const ELSEWHERE: u64 = 1 << 30;

/// Where a module's code sections lie, counted from the start of its mapping.
///
/// The kernel places them in order, but for those that are freed after loading. Nothing is known from the first one
/// on whose size it changes.
pub struct ModuleLayout(Vec<(SectionIndex, Range<u64>)>);

fn has_flag(section: &Section<'_, '_>, flag: u32) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(flag) != 0)
}

impl ModuleLayout {
    /// The layout of a module, or of its debug file.
    pub fn of(module: &File<'_>) -> Self {
        let stays = |section: &Section<'_, '_>| !section.name().is_ok_and(|name| name.starts_with(".init"));
        let is_code =
            |section: &Section<'_, '_>| has_flag(section, elf::SHF_ALLOC) && has_flag(section, elf::SHF_EXECINSTR);
        let mut end = 0_u64;
        let place = |section: Section<'_, '_>| {
            let start = end.checked_next_multiple_of(section.align().max(1))?;
            end = start.checked_add(section.size()).filter(|_| !matches!(section.name(), Ok(".plt" | ".stubs")))?;
            Some((section.index(), start..end))
        };
        Self(module.sections().filter(is_code).filter(stays).map_while(place).collect())
    }

    /// The sections that have a place, in order.
    pub fn sections(&self) -> &[(SectionIndex, Range<u64>)] {
        &self.0
    }

    /// The place of a section, if it has one.
    pub fn place(&self, section: SectionIndex) -> Option<&Range<u64>> {
        self.0.binary_search_by_key(&section.0, |(index, _)| index.0).ok().map(|found| &self.0[found].1)
    }

    /// Fills in the addresses and offsets of a debug section, whose contents are `bytes`.
    ///
    /// `None` if that takes more than writing sums, as on RISC-V.
    pub(crate) fn relocate(&self, module: &File<'_>, section: &Section<'_, '_>, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut bytes = bytes.to_vec();
        for (offset, relocation) in section.relocations().filter(|(_, each)| each.kind() != RelocationKind::None) {
            let length = Some(usize::from(relocation.size() / 8)).filter(|length| matches!(length, 4 | 8))?;
            let field = bytes.get_mut(usize::try_from(offset).ok()?..)?.get_mut(..length)?;
            add_to_field(
                field,
                self.value(module, &relocation)?,
                relocation.has_implicit_addend(),
                module.is_little_endian(),
            );
        }
        Some(bytes)
    }

    fn value(&self, module: &File<'_>, relocation: &Relocation) -> Option<u64> {
        let (RelocationKind::Absolute, RelocationTarget::Symbol(symbol)) = (relocation.kind(), relocation.target())
        else {
            return None;
        };
        let symbol = module.symbol_by_index(symbol).ok()?;
        let base = match symbol.section_index().and_then(|index| module.section_by_index(index).ok()) {
            Some(section) if !has_flag(&section, elf::SHF_ALLOC) => 0,
            section => section.and_then(|section| self.place(section.index())).map_or(ELSEWHERE, |place| place.start),
        };
        Some(base.wrapping_add(symbol.address()).wrapping_add_signed(relocation.addend()))
    }
}

/// What the field holds counts only if `keeps_old`.
fn add_to_field(field: &mut [u8], value: u64, keeps_old: bool, is_little_endian: bool) {
    if !is_little_endian {
        field.reverse();
    }
    let old = field.iter().rev().fold(0_u64, |old, &byte| old << 8 | u64::from(byte));
    let sum = value.wrapping_add(if keeps_old { old } else { 0 });
    field.copy_from_slice(&sum.to_le_bytes()[..field.len()]);
    if !is_little_endian {
        field.reverse();
    }
}
