//! Removes debug information from an ELF file, and keeps its code, symbols and unwind tables.

use object::read::elf::{ElfFile, FileHeader, SectionHeader};
use object::{Endian, Object, ObjectSection, elf};

use super::Elf;

/// The file without its debug sections, which stay in the section table with no contents.
///
/// `link_checksum` replaces the one in its debug link, for when the linked file is stripped too.
pub(crate) fn without_debug_info(file: &Elf, link_checksum: Option<u32>) -> Option<Vec<u8>> {
    match file.object()? {
        object::File::Elf32(object) => strip(&object, link_checksum),
        object::File::Elf64(object) => strip(&object, link_checksum),
        _ => None,
    }
}

fn is_debug_info(name: &[u8]) -> bool {
    let name = name.strip_prefix(b".rela").or_else(|| name.strip_prefix(b".rel")).unwrap_or(name);
    let is_dwarf = name.starts_with(b".debug_") || name.starts_with(b".zdebug_") || name == b".gdb_index";
    is_dwarf && !name.ends_with(b"debug_frame")
}

fn strip<H: FileHeader>(object: &ElfFile<'_, H>, link_checksum: Option<u32>) -> Option<Vec<u8>> {
    let (endian, data, word) = (object.endian(), object.data(), size_of::<H::Word>());
    let put = |field: &mut [u8], value: usize| {
        let (bytes, length) = (endian.write_u64(value as u64), field.len());
        field.copy_from_slice(if endian.is_big_endian() { &bytes[8 - length..] } else { &bytes[..length] });
    };
    // All that is loaded stays where it is, and the other sections move up behind it.
    let sections = object.elf_section_table();
    let is_loaded = |header: &&H::SectionHeader| header.sh_flags(endian).into() & u64::from(elf::SHF_ALLOC) != 0;
    let ends = sections.iter().filter(is_loaded).filter_map(|header| header.file_range(endian));
    let header = object.elf_header();
    let program_headers = (header.e_phoff(endian).into(), size_of_val(object.elf_program_headers()) as u64);
    let ends =
        ends.chain([program_headers, (0, size_of::<H>() as u64)]).map(|(start, size)| start.saturating_add(size));
    let mut out = data.get(..usize::try_from(ends.max()?).ok()?)?.to_vec();
    let (fixed, mut table) = (out.len(), Vec::new());
    for section in object.sections() {
        let (header, name) = (section.elf_section_header(), section.name_bytes().ok()?);
        let mut entry = object::bytes_of(header).to_vec();
        let (mut start, size) =
            header.file_range(endian).map_or((0, 0), |(start, size)| (start as usize, size as usize));
        let (offset_field, size_field) = entry[8 + 2 * word..8 + 4 * word].split_at_mut(word);
        if is_debug_info(name) {
            put(offset_field, 0);
            put(size_field, 0);
            put(&mut entry[4..8], elf::SHT_NOBITS as usize);
        } else if start.checked_add(size)? > fixed {
            let contents = data.get(start..start + size).filter(|_| out.len() <= 2 * data.len())?;
            start = out.len().next_multiple_of(16);
            out.resize(start, 0);
            out.extend_from_slice(contents);
            put(offset_field, start);
        }
        if let (b".gnu_debuglink", Some(checksum), 4..) = (name, link_checksum, size) {
            put(&mut out[start + size - 4..start + size], checksum as usize);
        }
        table.extend(entry);
    }
    let table_start = out.len().next_multiple_of(8);
    out.resize(table_start, 0);
    out.extend_from_slice(object::bytes_of(sections.iter().next()?));
    out.extend(table);
    put(&mut out[24 + 2 * word..24 + 3 * word], table_start);
    Some(out)
}
