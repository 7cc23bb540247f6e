//! Finds a function's bytes, and the names of the addresses that they refer to.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use object::{
    Architecture, File, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable, Relocation,
    RelocationKind, RelocationTarget, Section, SectionIndex,
};
use perfdig_symbolizer::{Binary, BinaryKind, FileOffset, LinkAddress, ModuleLayout, Place, demangle};

use super::Hits;
use crate::profile::{FunctionId, FunctionKind, Profile};

/// No function is this long, but a symbol with no size is taken to reach the next one.
const MAX_LENGTH: u64 = 4 << 20;

/// One function in its binary.
pub(super) struct Code<'profile> {
    pub binary: &'profile Binary,
    /// The address that is shown for its start.
    pub address: u64,
    pub length: u64,
    /// Its bytes, or why there are none.
    pub bytes: Result<&'profile [u8], &'static str>,
    pub architecture: Architecture,
    name: &'profile str,
    start: Place,
    elf: Option<File<'profile>>,
    /// What is filled in when the file is loaded, by address.
    relocations: OnceCell<BTreeMap<u64, Relocation>>,
}

impl<'profile> Code<'profile> {
    /// `last_sampled` is the greatest distance of a sample from the function's start.
    pub fn find(
        profile: &'profile Profile,
        hits: &Hits,
        id: FunctionId,
        last_sampled: Option<u64>,
    ) -> Result<Self, &'static str> {
        let function = &profile.functions[id];
        match function.kind {
            FunctionKind::Unknown => {
                return Err("no symbol tells where its functions start; `perfdig symbols` tells why");
            }
            FunctionKind::Data => return Err("it is a variable, so the file does not hold what ran there"),
            _ => {}
        }
        let binary = profile.binaries[function.binary].files.as_deref();
        let sampled = hits.frames(id).first().map(|&frame| &profile.frames[frame]);
        let frame = sampled.or_else(|| profile.frames.iter().find(|frame| frame.call.function == id));
        let (binary, frame) = binary.zip(frame).ok_or("this input holds no code; give the recording or its bundle")?;
        let start = profile.mappings[frame.mapping].place(frame.address.wrapping_sub(frame.function_offset.into()));
        let needed = last_sampled.map_or(1, |offset| offset + 1);
        let length = function.size.max(needed);
        if length > MAX_LENGTH {
            return Err("it is longer than 4 MiB");
        }

        let (address, elf, bytes) = if let Some(jit) = binary.jit_code() {
            (start.address, None, jit.symbol(start.offset).and_then(|symbol| jit.code(symbol.index)))
        } else {
            let elf = binary.code_file().and_then(|file| File::parse(&file.bytes[..]).ok());
            let address = binary.link_address(start).map(|address| address.0);
            let bytes = elf.as_ref().zip(address).and_then(|(elf, address)| bytes_from(elf, address));
            (address.unwrap_or(start.address), elf, bytes)
        };
        let bytes = bytes.map(|bytes| &bytes[..bytes.len().min(length as usize)]);
        let bytes = bytes.filter(|bytes| bytes.len() as u64 >= needed).ok_or_else(|| why_no_bytes(binary));
        let architecture = elf.as_ref().map_or_else(|| recorded_architecture(profile), File::architecture);
        let (name, relocations) = (&*function.name, OnceCell::new());
        Ok(Self { binary, address, length, bytes, architecture, name, start, elf, relocations })
    }

    /// The place of a shown address in the function's own segment.
    pub fn place(&self, address: u64) -> Place {
        let distance = address.wrapping_sub(self.address);
        let offset = FileOffset(self.start.offset.0.wrapping_add(distance));
        Place { address: self.start.address.wrapping_add(distance), offset, ..self.start }
    }

    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.length
    }

    /// The symbol at a shown address, as in `main+0x1c`.
    pub fn name_of(&self, address: u64) -> Option<String> {
        let (name, offset) = if self.holds(address) {
            (self.name.to_owned(), address.wrapping_sub(self.address))
        } else {
            let in_file = self.elf.as_ref()?.segments().find_map(|segment| {
                let distance = address.checked_sub(segment.address()).filter(|&distance| distance < segment.size())?;
                segment.file_range().0.checked_add(distance).map(FileOffset)
            });
            let place = self.place(address);
            let place = Place { offset: in_file.unwrap_or(place.offset), ..place };
            // Zeroed data has no place in the file, and its offset can be that of something else.
            let symbol =
                self.binary.symbol(place).filter(|_| self.binary.link_address(place) == Some(LinkAddress(address)))?;
            (self.binary.name(symbol.index), symbol.offset)
        };
        Some(if offset == 0 { name } else { format!("{name}+{offset:#x}") })
    }

    /// The symbol whose address the loader writes into this range: a slot of the GOT, or an operand in a module.
    ///
    /// Gives `Some(None)` if something is written there that has no name.
    pub fn filled_in(&self, addresses: Range<u64>) -> Option<Option<String>> {
        let elf = self.elf.as_ref().filter(|_| !addresses.is_empty())?;
        let relocations = self.relocations.get_or_init(|| match module_section(elf, self.address) {
            Some((section, start)) => section.relocations().map(|(at, each)| (at.wrapping_add(start), each)).collect(),
            None => elf.dynamic_relocations().into_iter().flatten().collect(),
        });
        let (&at, relocation) = relocations.range(addresses.clone()).next()?;
        Some(match relocation.target() {
            RelocationTarget::Symbol(index) => {
                let table = if self.is_module() { elf.symbol_table() } else { elf.dynamic_symbol_table() };
                let symbol = table.and_then(|table| table.symbol_by_index(index).ok());
                symbol.and_then(|symbol| match symbol.name().ok()? {
                    "" => self.name_in_section(symbol.section_index()?, relocation, addresses.end - at),
                    name => Some(demangle(name).unwrap_or_else(|| name.into())),
                })
            }
            _ if relocation.has_implicit_addend() => None,
            _ => self.name_of(relocation.addend() as u64),
        })
    }

    /// A module refers to its local code by section, as in a jump to a function's cold part.
    ///
    /// On x86 a distance counts from the end of the instruction, which is `rest` bytes after the operand's start.
    fn name_in_section(&self, section: SectionIndex, relocation: &Relocation, rest: u64) -> Option<String> {
        let start =
            ModuleLayout::of(self.elf.as_ref().filter(|_| !relocation.has_implicit_addend())?).place(section)?.start;
        let is_distance = matches!(relocation.kind(), RelocationKind::Relative | RelocationKind::PltRelative);
        let rest = if is_distance && self.architecture == Architecture::X86_64 { rest } else { 0 };
        self.name_of(start.wrapping_add_signed(relocation.addend()).wrapping_add(rest))
    }

    pub fn is_module(&self) -> bool {
        self.elf.as_ref().is_some_and(|elf| elf.kind() == ObjectKind::Relocatable)
    }
}

/// If `elf` is a module, its section that holds `address`, and the address of that.
fn module_section<'file, 'elf>(elf: &'elf File<'file>, address: u64) -> Option<(Section<'file, 'elf>, u64)> {
    let layout = (elf.kind() == ObjectKind::Relocatable).then(|| ModuleLayout::of(elf))?;
    let (index, place) = layout.sections().iter().find(|(_, place)| place.contains(&address))?;
    Some((elf.section_by_index(*index).ok()?, place.start))
}

/// The bytes from `address` to the end of its segment or, in a module, of its section.
fn bytes_from<'file>(elf: &File<'file>, address: u64) -> Option<&'file [u8]> {
    let rest = |start: u64, bytes: &'file [u8]| {
        bytes.get(usize::try_from(address.checked_sub(start)?).ok()?..).filter(|rest| !rest.is_empty())
    };
    if let Some((section, start)) = module_section(elf, address) {
        return rest(start, section.data().ok()?);
    }
    elf.segments().find_map(|segment| rest(segment.address(), segment.data().ok()?))
}

fn why_no_bytes(binary: &Binary) -> &'static str {
    match binary.identity().kind {
        BinaryKind::Kernel { .. } => "the kernel's image is not at hand; name it with --vmlinux",
        BinaryKind::Module { .. } if binary.code_file().is_some() => {
            "the recording does not tell where the kernel placed that part of the module"
        }
        BinaryKind::KernelGenerated { .. } => "the recording does not hold the code that the kernel generated",
        BinaryKind::PerfMap { .. } => "a perf map holds names but no code; have the runtime write a jitdump",
        _ => "the file with its code is not at hand; add it with --symbols-from, or use a bundle",
    }
}

/// Generated code is taken to be of the recorded kernel's architecture.
fn recorded_architecture(profile: &Profile) -> Architecture {
    match profile.header.features.arch.as_deref() {
        Some("x86_64") => Architecture::X86_64,
        Some("i386" | "i486" | "i586" | "i686") => Architecture::I386,
        Some("aarch64" | "arm64") => Architecture::Aarch64,
        _ => Architecture::Unknown,
    }
}
