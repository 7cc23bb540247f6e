//! The parts of an ELF file that unwinding needs, by their addresses.

use std::ops::Range;

use bytes::Bytes;
use object::read::elf::{Dyn, ElfFile, FileHeader, ProgramHeader};
use object::{Endianness, Object, ObjectSection, elf};

use super::architecture::{ARCHITECTURES, Architecture};

const PT_ARM_EXIDX: u32 = elf::PT_LOPROC + 1;

struct Segment {
    address: u64,
    bytes: Bytes,
    is_code: bool,
}

/// A section of stubs that jump to other binaries.
pub(super) struct Stubs {
    pub addresses: Range<u64>,
    /// Whether they may call the dynamic linker first, as only those of `.plt` do.
    pub are_lazy: bool,
}

/// An ELF file as it lies in memory.
pub(super) struct Image {
    pub architecture: &'static Architecture,
    /// Where a process starts, or 0.
    pub entry: u64,
    /// Whether it is a program or a dynamic linker, and not just a library.
    pub can_be_started: bool,
    pub eh_frame_hdr: Option<Range<u64>>,
    pub eh_frame: Option<Range<u64>>,
    pub exidx: Option<Range<u64>>,
    pub stubs: Vec<Stubs>,
    pub has_go_code: bool,
    segments: Vec<Segment>,
}

impl Image {
    pub fn parse(bytes: &Bytes) -> Option<Self> {
        match object::File::parse(&**bytes).ok()? {
            object::File::Elf32(file) => Self::of(bytes, &file),
            object::File::Elf64(file) => Self::of(bytes, &file),
            _ => None,
        }
    }

    fn of<Elf: FileHeader<Endian = Endianness>>(bytes: &Bytes, file: &ElfFile<'_, Elf>) -> Option<Self> {
        let (endian, headers) = (file.endian(), file.elf_program_headers());
        let architecture = ARCHITECTURES.iter().find(|architecture| {
            architecture.machine == file.elf_header().e_machine(endian) && (architecture.word == 8) == file.is_64()
        })?;
        let span = |start: u64, length: u64| start..start.saturating_add(length);
        let section = |name| file.section_by_name(name).map(|section| span(section.address(), section.size()));
        let of_kind = |kind| headers.iter().filter(move |header| header.p_type(endian) == kind);
        let segment = |kind| of_kind(kind).next().map(|it| span(it.p_vaddr(endian).into(), it.p_filesz(endian).into()));
        let segments = of_kind(elf::PT_LOAD).filter_map(|header| {
            let (address, is_code) = (header.p_vaddr(endian).into(), header.p_flags(endian) & elf::PF_X != 0);
            Some(Segment { address, bytes: bytes.slice_ref(header.data(endian, &**bytes).ok()?), is_code })
        });
        let stubs = [".plt", ".plt.sec", ".plt.got", ".iplt"].into_iter();
        let stubs = stubs.filter_map(|name| Some(Stubs { addresses: section(name)?, are_lazy: name == ".plt" }));
        Some(Self {
            architecture,
            entry: file.entry() & architecture.code_mask,
            can_be_started: segment(elf::PT_INTERP).is_some() || !needs_libraries(file),
            eh_frame_hdr: segment(elf::PT_GNU_EH_FRAME),
            eh_frame: section(".eh_frame"),
            exidx: segment(PT_ARM_EXIDX).filter(|_| architecture.machine == elf::EM_ARM),
            stubs: stubs.collect(),
            has_go_code: [".note.go.buildid", ".go.buildinfo"].into_iter().any(|name| section(name).is_some()),
            segments: segments.collect(),
        })
    }

    fn segment_at(&self, address: u64) -> Option<(&Segment, usize)> {
        self.segments.iter().find_map(|segment| {
            let offset = usize::try_from(address.checked_sub(segment.address)?).ok()?;
            (offset < segment.bytes.len()).then_some((segment, offset))
        })
    }

    /// The bytes from `address` to the end of its segment.
    pub fn bytes_from(&self, address: u64) -> &[u8] {
        self.segment_at(address).map_or(&[], |(segment, offset)| &segment.bytes[offset..])
    }

    /// As much of `addresses` as the file has.
    pub fn bytes(&self, addresses: &Range<u64>) -> &[u8] {
        let bytes = self.bytes_from(addresses.start);
        &bytes[..(bytes.len() as u64).min(addresses.end - addresses.start) as usize]
    }

    /// The executable segment that holds `address`, and the position in it.
    pub fn code_at(&self, address: u64) -> Option<(&[u8], usize)> {
        let (segment, offset) = self.segment_at(address)?;
        segment.is_code.then_some((&segment.bytes, offset))
    }
}

fn needs_libraries<Elf: FileHeader<Endian = Endianness>>(file: &ElfFile<'_, Elf>) -> bool {
    let endian = file.endian();
    let entries = file.elf_program_headers().iter().find_map(|header| header.dynamic(endian, file.data()).ok()?);
    entries.unwrap_or_default().iter().any(|entry| entry.tag(endian) == elf::DT_NEEDED)
}
