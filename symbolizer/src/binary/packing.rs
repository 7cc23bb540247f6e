//! Lists the files that a bundle must hold for a binary to read the same anywhere. Only files that passed the
//! identity check are listed, whatever the recording names.

use bytes::Bytes;
use gimli::{DebugCuIndex, DwarfSections, DwoId, EndianSlice, RunTimeEndian, SectionId};
use object::Object;

use super::kernel::Origin;
use super::{Binary, SymbolSource};
use crate::debug_info::sections::section;
use crate::elf::{Elf, strip};
use crate::identity::BinaryKind;
use crate::locate::{FoundFile, Item, Pin, Role, file_path, split_path};

impl Binary {
    pub(crate) fn files_to_pack(&self, wants_debug_info: bool) -> Vec<Item> {
        let mut items = self.elf_items(wants_debug_info);
        // A file that only has the name of a JIT file could hold anything.
        let jit_file = self.jit_file().filter(|file| self.names().source == SymbolSource::Verified(file.place()));
        items.extend(jit_file.map(|file| Item::new(Role::Jit, None, file_path(&self.identity).into(), file.clone())));
        let embedded = self.places.header.embedded.kallsyms.as_ref();
        if let Some(list) = self.names().kallsyms.as_ref().filter(|list| embedded != Some(&list.file.bytes)) {
            // Filed under the id, a list would pass for verified in every other recording of that kernel.
            let id = list.kernel.build_id.filter(|_| list.origin != Origin::Unverified);
            let item = Item::new(Role::Kallsyms, id, list.kernel.path.clone(), list.file.clone());
            items.push(Item { pins: vec![Pin::new(&list.kernel, list.origin != Origin::Unverified)], ..item });
        }
        if wants_debug_info {
            let link = self.dwarf_file().and_then(Elf::supplementary_link).zip(self.supplementary_file());
            items.extend(link.map(|((path, id), file)| Item::new(Role::Debug, Some(id), path.into(), file.clone())));
            items.extend(self.split_dwarf_items());
        }
        items
    }

    fn elf_items(&self, wants_debug_info: bool) -> Vec<Item> {
        let (files, path) = (self.files(), file_path(&self.identity));
        let code = files.code.as_ref();
        // MiniDebugInfo, which travels inside the code file, also has that file's path.
        let is_separate = |elf: &&Elf| code.is_none_or(|code| code.file.path != elf.file.path);
        let mut separate: Vec<&Elf> =
            self.names().symbol_file.iter().chain(self.dwarf_file()).filter(is_separate).collect();
        separate.dedup_by_key(|elf| elf.file.path.clone());
        let contents = |elf: &Elf, checksum: Option<u32>| {
            if wants_debug_info || !(elf.has_dwarf || checksum.is_some()) {
                return Some(elf.file.clone());
            }
            Some(FoundFile { bytes: strip::without_debug_info(elf, checksum)?.into(), path: elf.file.path.clone() })
        };
        let linked_path = code.and_then(Elf::debug_link).map(|(name, _)| [split_path(path).0, name].concat());
        let separate: Vec<_> = separate.into_iter().filter_map(|elf| Some((elf.id, contents(elf, None)?))).collect();
        // With no build id, only the checksum in the debug link ties the two files together.
        let checksum = separate.first().filter(|(id, _)| id.is_none()).map(|(_, file)| crc32fast::hash(&file.bytes));
        let code = code.and_then(|code| {
            let item = Item::new(Role::Binary, code.id, path.into(), contents(code, checksum)?);
            let needs_pin = self.identity.build_id.is_none()
                || files.is_unverified
                || matches!(self.identity.kind, BinaryKind::Kernel { .. });
            Some(Item {
                pins: Vec::from_iter(needs_pin.then(|| Pin::new(&self.identity, !files.is_unverified))),
                ..item
            })
        });
        let debug_path = linked_path.unwrap_or_else(|| path.into());
        code.into_iter()
            .chain(separate.into_iter().map(|(id, file)| Item::new(Role::Debug, id, debug_path.clone(), file)))
            .collect()
    }

    /// The package that holds this binary's split units, and the `.dwo` files of those that it lacks.
    fn split_dwarf_items(&self) -> Vec<Item> {
        // Skeleton units keep their addresses in this section, so most files need not be read at all.
        let debug = self.dwarf_file().filter(|debug| debug.section(".debug_addr").is_some());
        let mut skeletons = debug.and_then(|debug| split_units(&debug.file, |id| Some(id.name()))).unwrap_or_default();
        let mut items = Vec::new();
        for package in if skeletons.is_empty() { Vec::new() } else { self.dwarf_packages() } {
            let count = skeletons.len();
            skeletons.retain(|unit| package_has(&package, unit.id) != Some(true));
            let path = [file_path(&self.identity), b".dwp"].concat();
            items.extend((skeletons.len() < count).then(|| Item::new(Role::SplitDwarf, None, path, package)));
        }
        for SplitUnit { id, folder, name } in skeletons {
            let has_unit = |file: &FoundFile| {
                split_units(file, SectionId::dwo_name).into_iter().flatten().any(|unit| unit.id == id)
            };
            let file = self.split_dwarf_files(folder.as_deref(), &name).into_iter().find(has_unit);
            items.extend(file.map(|file| Item::new(Role::SplitDwarf, None, name, file)));
        }
        items
    }

    /// Places all over the binary's code, close enough together to meet each of its source files.
    pub(crate) fn places_in_code(&self) -> Vec<crate::Place> {
        let length = self.code_file().map_or(0, |file| file.bytes.len() as u64);
        self.files()
            .segments
            .code_offsets(8, length)
            .map(|offset| crate::Place::new(offset.0, offset.0, offset))
            .collect()
    }
}

/// Either half of a unit that was split.
struct SplitUnit {
    id: DwoId,
    folder: Option<Vec<u8>>,
    name: Vec<u8>,
}

fn byte_order(elf: &object::File<'_>) -> RunTimeEndian {
    if elf.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big }
}

fn split_units(file: &FoundFile, name_of: fn(SectionId) -> Option<&'static str>) -> Option<Vec<SplitUnit>> {
    use SectionId::{DebugAbbrev, DebugAddr, DebugInfo, DebugLine, DebugLineStr, DebugStr, DebugStrOffsets};
    let elf = object::File::parse(&*file.bytes).ok()?;
    let wanted = [DebugInfo, DebugAbbrev, DebugAddr, DebugLine, DebugLineStr, DebugStr, DebugStrOffsets];
    let read = |id| {
        name_of(id).filter(|_| wanted.contains(&id)).map_or(Ok(Bytes::new()), |name| section(&file.bytes, &elf, name))
    };
    let sections = DwarfSections::load(read).ok()?;
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, byte_order(&elf)));
    let units = dwarf.units().map_while(Result::ok).filter_map(|header| {
        let unit = dwarf.unit(header).ok()?;
        let name = unit.dwo_name().ok().flatten().and_then(|name| dwarf.attr_string(&unit, name).ok());
        let (folder, name) = (unit.comp_dir.map(|folder| folder.to_vec()), name.map(|name| name.to_vec()));
        Some(SplitUnit { id: unit.dwo_id?, folder, name: name.unwrap_or_default() })
    });
    Some(units.collect())
}

fn package_has(package: &FoundFile, unit: DwoId) -> Option<bool> {
    let elf = object::File::parse(&*package.bytes).ok()?;
    let index = section(&package.bytes, &elf, ".debug_cu_index").ok()?;
    Some(DebugCuIndex::new(&index, byte_order(&elf)).index().ok()?.find(unit.0).is_some())
}
