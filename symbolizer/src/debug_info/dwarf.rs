//! Opens the DWARF of a binary: its debug file, its dwz file, and its split units.

use std::sync::{Arc, OnceLock};

use addr2line::SplitDwarfLoad;
use bytes::Bytes;
use gimli::{Dwarf, DwarfPackage, EndianSlice, RunTimeEndian, SectionId};
use object::{Object, ObjectKind, ObjectSection};

use super::sections::{Corrupt, section};
use crate::binary::{Binary, ElfFile};
use crate::elf::ModuleLayout;

pub(super) type Reader<'data> = EndianSlice<'data, RunTimeEndian>;

/// Keeps sections alive for as long as readers borrow them. Split units are added while others are being read.
#[derive(Default)]
pub(super) struct Storage(elsa::sync::FrozenVec<Box<Bytes>>);

/// Those that names and lines come from. The others, such as variables' locations, are never decompressed.
const WANTED: [SectionId; 12] = [
    SectionId::DebugInfo,
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugCuIndex,
    SectionId::DebugTuIndex,
];

/// A compressed section of this size is worth a thread of its own.
const LARGE_SECTION: u64 = 256 << 10;

impl From<gimli::Error> for Corrupt {
    fn from(_: gimli::Error) -> Self {
        Self
    }
}

/// A section that is ready to be read. A kernel module's would put every function at address 0 as it stands.
fn relocated_section(file: &ElfFile, elf: &object::File<'_>, name: &str) -> Result<Bytes, Corrupt> {
    let bytes = section(&file.bytes, elf, name)?;
    match elf.section_by_name(name).filter(|_| elf.kind() == ObjectKind::Relocatable && !name.ends_with(".dwo")) {
        Some(section) => ModuleLayout::of(elf).relocate(elf, &section, &bytes).map(Bytes::from).ok_or(Corrupt),
        None => Ok(bytes),
    }
}

/// The wanted sections of one file.
struct Sections<'data> {
    contents: Vec<&'data [u8]>,
    endian: RunTimeEndian,
}

impl<'data> Sections<'data> {
    fn read(
        storage: &'data Storage,
        file: &ElfFile,
        name_of: fn(SectionId) -> Option<&'static str>,
    ) -> Result<Self, Corrupt> {
        let elf = &object::File::parse(&*file.bytes).map_err(|_| Corrupt)?;
        let read = |id| name_of(id).map_or(Ok(Bytes::new()), |name| relocated_section(file, elf, name));
        let is_slow = |id| {
            let range = name_of(id).and_then(|name| elf.section_by_name(name)?.compressed_file_range().ok());
            range.is_some_and(|range| {
                range.format != object::CompressionFormat::None && range.compressed_size > LARGE_SECTION
            })
        };
        // Plain threads, because the pool's may all be waiting for this binary.
        let contents = std::thread::scope(|scope| {
            let is_worth_a_thread = |id| id != SectionId::DebugInfo && rayon::current_num_threads() > 1 && is_slow(id);
            let threads = WANTED.map(|id| is_worth_a_thread(id).then(|| scope.spawn(move || read(id))));
            let finish = |(id, thread): (_, Option<std::thread::ScopedJoinHandle<'_, _>>)| {
                let bytes = thread.map_or_else(|| read(id), |thread| thread.join().unwrap_or(Err(Corrupt)))?;
                Ok(&storage.0.push_get(Box::new(bytes))[..])
            };
            WANTED.into_iter().zip(threads).map(finish).collect::<Result<_, Corrupt>>()
        })?;
        Ok(Self { contents, endian: if elf.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big } })
    }

    fn reader(&self, id: SectionId) -> Result<Reader<'data>, Corrupt> {
        let bytes = WANTED.iter().position(|&wanted| wanted == id).map_or(&[][..], |index| self.contents[index]);
        Ok(Reader::new(bytes, self.endian))
    }

    fn dwarf(&self) -> Result<Dwarf<Reader<'data>>, Corrupt> {
        Dwarf::load(|id| self.reader(id))
    }
}

/// The DWARF of one binary.
pub(super) struct Files<'data> {
    pub dwarf: Arc<Dwarf<Reader<'data>>>,
    storage: &'data Storage,
    packages: OnceLock<Vec<DwarfPackage<Reader<'data>>>>,
    is_split: OnceLock<bool>,
}

impl<'data> Files<'data> {
    pub fn load(storage: &'data Storage, file: &ElfFile, supplementary: Option<&ElfFile>) -> Result<Self, Corrupt> {
        let open = |file| Sections::read(storage, file, |id| Some(id.name()))?.dwarf();
        let mut dwarf = open(file)?;
        if let Some(supplementary) = supplementary {
            dwarf.set_sup(open(supplementary)?);
        }
        // dwz leaves thousands of units that share a few tables of abbreviations.
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        Ok(Self { dwarf: Arc::new(dwarf), storage, packages: OnceLock::new(), is_split: OnceLock::new() })
    }

    /// Whether any of its units is a skeleton, whose other half is in a file of its own.
    pub fn is_split(&self) -> bool {
        let is_skeleton = |header| self.dwarf.unit(header).is_ok_and(|unit| unit.dwo_id.is_some());
        *self.is_split.get_or_init(|| self.dwarf.units().map_while(Result::ok).any(is_skeleton))
    }

    /// The split half of a skeleton unit. Only a unit with the skeleton's id will do.
    pub fn split_unit(
        &self,
        binary: &Binary,
        wanted: &SplitDwarfLoad<Reader<'data>>,
    ) -> Option<Arc<Dwarf<Reader<'data>>>> {
        let open = |file: &ElfFile| Sections::read(self.storage, file, SectionId::dwo_name).ok();
        let package = |file: &ElfFile| {
            let sections = open(file)?;
            DwarfPackage::load(|id| sections.reader(id), Reader::new(&[], sections.endian)).ok()
        };
        let packages = self.packages.get_or_init(|| binary.dwarf_packages().iter().filter_map(package).collect());
        let in_package = packages.iter().find_map(|package| package.find_cu(wanted.dwo_id, &wanted.parent).ok()?);
        let in_own_file = || {
            let files = binary.split_dwarf_files(wanted.comp_dir.map(|folder| folder.slice()), wanted.path?.slice());
            files.iter().find_map(|file| {
                let mut dwarf = open(file)?.dwarf().ok()?;
                dwarf.make_dwo(&wanted.parent);
                let headers = dwarf.units();
                let has_id = headers
                    .map_while(Result::ok)
                    .any(|header| dwarf.unit(header).is_ok_and(|unit| unit.dwo_id == Some(wanted.dwo_id)));
                has_id.then_some(dwarf)
            })
        };
        in_package.or_else(in_own_file).map(Arc::new)
    }
}
