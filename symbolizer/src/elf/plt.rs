//! Names the stubs through which a binary calls other libraries, as `NAME@plt`.

use std::ops::Range;

use foldhash::HashMap;
use object::read::elf::{ElfFile, FileHeader, Rel, Rela, SectionHeader};
use object::{Object, ObjectSection, ObjectSegment, SectionKind, SymbolIndex, elf};

use super::Elf;
use crate::table::{Entry, NameRef, Table, Texts};

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];
/// The size of the stub that arm64 adds after all others when thread-local storage is bound lazily.
const TLS_STUB: u64 = 32;

/// A relocation that fills a pointer which a stub jumps through.
struct Pointer {
    address: u64,
    symbol: u32,
    /// With no symbol, the function that chooses the target.
    resolver: Option<u64>,
}

/// The addresses that hold stubs.
pub(crate) fn ranges(code: &Elf) -> Vec<Range<u64>> {
    let Some(object) = code.object() else { return Vec::new() };
    let sections = SECTIONS.iter().filter_map(|name| object.section_by_name(name));
    let sections = sections.filter(|section| section.kind() == SectionKind::Text);
    sections.map(|section| section.address()..section.address().saturating_add(section.size())).collect()
}

/// The stubs of `code`, whose other symbols are `symbols`.
pub(crate) fn table(code: &Elf, symbols: &Table) -> Table {
    match code.object() {
        Some(object::File::Elf32(object)) => name_stubs(&object, symbols),
        Some(object::File::Elf64(object)) => name_stubs(&object, symbols),
        _ => Table::default(),
    }
}

fn name_stubs<H: FileHeader>(object: &ElfFile<'_, H>, symbols: &Table) -> Table {
    let (mut text, mut entries) = (Vec::new(), Vec::new());
    let mut add = |start, size, name: &[u8]| {
        entries.extend(NameRef::append(&mut text, name).map(|name| Entry::new(start, size, name)));
    };
    for (name, section) in SECTIONS.iter().filter_map(|name| Some((name, object.section_by_name(name)?))) {
        add(section.address(), section.size(), name.as_bytes());
    }
    let is_x86_64 = object.elf_header().e_machine(object.endian()) == elf::EM_X86_64;
    let stubs = if is_x86_64 { decoded_stubs(object) } else { counted_stubs(object).unwrap_or_default() };
    for (start, size, pointer) in stubs {
        let imports = object.elf_dynamic_symbol_table();
        let imported = || imports.symbol_name(object.endian(), imports.symbol(SymbolIndex(pointer.symbol as usize))?);
        let resolved = || Some(symbols.names(symbols.symbol(pointer.resolver?).filter(|at| at.offset == 0)?.index)?.0);
        let fallback = format!("offset_{:#x}", file_offset(object, start).unwrap_or(start));
        let name = imported().ok().filter(|name| !name.is_empty()).or_else(resolved).unwrap_or(fallback.as_bytes());
        add(start, size, &[name, b"@plt"].concat());
    }
    Table::new(Texts::one(text, true), entries)
}

fn file_offset<H: FileHeader>(object: &ElfFile<'_, H>, address: u64) -> Option<u64> {
    object.segments().find_map(|segment| {
        let distance = address.checked_sub(segment.address()).filter(|&distance| distance < segment.size())?;
        segment.file_range().0.checked_add(distance)
    })
}

/// The relocations in a section, but for those of the kinds that `is_wanted` turns down.
fn pointers<H: FileHeader>(object: &ElfFile<'_, H>, name: &str, is_wanted: impl Fn(u32) -> bool) -> Vec<Pointer> {
    let Some(section) = object.section_by_name(name) else { return Vec::new() };
    let (header, endian, data) = (section.elf_section_header(), object.endian(), object.data());
    let plain = header.rel(endian, data).ok().flatten().map_or(&[][..], |(list, _)| list).iter();
    let plain = plain.filter(|entry| is_wanted(entry.r_type(endian)));
    let plain = plain.map(|entry| Pointer {
        address: entry.r_offset(endian).into(),
        symbol: entry.r_sym(endian),
        resolver: None,
    });
    let added = header.rela(endian, data).ok().flatten().map_or(&[][..], |(list, _)| list).iter();
    let added = added.filter(|entry| is_wanted(entry.r_type(endian, false))).map(|entry| Pointer {
        address: entry.r_offset(endian).into(),
        symbol: entry.r_sym(endian, false),
        resolver: u64::try_from(entry.r_addend(endian).into()).ok(),
    });
    plain.chain(added).collect()
}

/// On x86-64 linkers lay stubs out in many ways, but each holds a `jmp *pointer(%rip)` that tells whose it is.
fn decoded_stubs<H: FileHeader>(object: &ElfFile<'_, H>) -> Vec<(u64, u64, Pointer)> {
    let is_wanted = |kind| matches!(kind, elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_IRELATIVE);
    let all = [".rela.plt", ".rela.dyn", ".rela.iplt"].into_iter().flat_map(|name| pointers(object, name, is_wanted));
    let mut by_address: HashMap<u64, Pointer> = all.map(|pointer| (pointer.address, pointer)).collect();
    let mut stubs = Vec::new();
    for section in SECTIONS.iter().filter_map(|name| object.section_by_name(name)) {
        let code = section.data().unwrap_or_default();
        // A stub of 8 bytes is the jump and a two-byte no-op.
        let size =
            if matches!(code, [0xff, 0x25, _, _, _, _, 0x66, 0x90, ..] | [0xf2, 0xff, 0x25, _, _, _, _, 0x90, ..]) {
                8
            } else {
                16
            };
        for (index, stub) in code.chunks_exact(size).enumerate() {
            let start = section.address().wrapping_add((index * size) as u64);
            let pointer = stub.windows(6).zip(6..).find_map(|(instruction, end)| {
                let distance = i32::from_le_bytes(*instruction.strip_prefix(&[0xff, 0x25])?.first_chunk()?);
                by_address.remove(&start.wrapping_add(end).wrapping_add_signed(distance.into()))
            });
            stubs.extend(pointer.map(|pointer| (start, size as u64, pointer)));
        }
    }
    stubs
}

/// Elsewhere stubs follow a header in the order of their pointers. Sizes that do not add up leave them unnamed.
fn counted_stubs<H: FileHeader>(object: &ElfFile<'_, H>) -> Option<Vec<(u64, u64, Pointer)>> {
    let machine = object.elf_header().e_machine(object.endian());
    let is_wanted = |kind| machine != elf::EM_AARCH64 || kind != elf::R_AARCH64_TLSDESC;
    let mut all: Vec<_> = [".rela.plt", ".rel.plt"].iter().flat_map(|name| pointers(object, name, is_wanted)).collect();
    all.sort_by_key(|pointer| pointer.address);
    let section = object.section_by_name(".plt.sec").or_else(|| object.section_by_name(".plt"))?;
    let entry_size = section.elf_section_header().sh_entsize(object.endian()).into();
    let layouts: &[(u64, u64)] = match machine {
        elf::EM_386 => &[(16, 16), (0, 16), (0, 8)],
        elf::EM_ARM => &[(20, 12), (32, 16), (20, 16)],
        elf::EM_AARCH64 => &[(32, 16), (32, 24), (0, 16), (0, 24)],
        elf::EM_RISCV | elf::EM_LOONGARCH => &[(32, 16)],
        elf::EM_S390 => &[(32, 32)],
        _ => &[(entry_size, entry_size)],
    };
    let has_tls_stub = machine == elf::EM_AARCH64 && !pointers(object, ".rela.plt", |kind| !is_wanted(kind)).is_empty();
    let spare = |(header, size): (u64, u64)| {
        section.size().checked_sub(size.checked_mul(all.len() as u64)?)?.checked_sub(header)
    };
    let adds_up =
        |layout: &&(u64, u64)| spare(**layout).is_some_and(|spare| spare == 0 || (has_tls_stub && spare == TLS_STUB));
    let &(header, size) = layouts.iter().find(adds_up)?;
    let starts = (0..).map(|index| section.address().wrapping_add(header + index * size));
    Some(all.into_iter().zip(starts).map(|(pointer, start)| (start, size, pointer)).collect())
}
