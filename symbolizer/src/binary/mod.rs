//! A binary that was mapped: its verified files and its symbols, each loaded on first use.

mod companions;
mod files;
mod kernel;
mod names;
mod packing;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use perfdig_parser::BuildId;

use self::files::Files;
use self::names::Names;
pub(crate) use self::names::Shared;
use crate::address::{FileOffset, LinkAddress, Place};
use crate::debug_info::DebugInfo;
use crate::elf::{CodeMapping, Elf};
use crate::identity::{BinaryKind, Identity};
use crate::jit::JitCode;
use crate::locate::{FoundFile, Places};
use crate::unwind::UnwindTables;

/// Tells the symbols of one binary apart, even those with equal names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolIndex(pub u32);

/// The symbol that an address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Which one.
    pub index: SymbolIndex,
    /// How far the address is from its start.
    pub offset: u64,
    /// Its length in bytes.
    pub size: u64,
}

/// How many addresses on each side of one have the same symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    /// The lower ones.
    pub before: u64,
    /// The higher ones.
    pub after: u64,
}

impl Reach {
    fn within(self, limit: Self) -> Self {
        Self { before: self.before.min(limit.before), after: self.after.min(limit.after) }
    }
}

/// Where a binary's names came from, or why there are none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SymbolSource {
    /// From a file that is provably the one that ran, or from the recording itself. Holds where, for people to read.
    Verified(String),
    /// From a file in a place that the user named, which fits the mapping but has no recorded build id to match.
    Unverified(String),
    /// The right file was found, but it names only its exported functions. Holds where.
    Stripped(String),
    /// No usable file was found. Holds why, in a few words.
    Missing(String),
}

/// An ELF file that has passed the identity check, decompressed if need be.
pub type ElfFile = FoundFile;

/// Something that was mapped. Threads can share it; none of its loaders may use rayon, since others wait for them.
pub struct Binary {
    index: u32,
    identity: Identity,
    /// When it was first mapped, on the samples' clock.
    first_mapped: Option<u64>,
    places: Arc<Places>,
    code_mapping: OnceLock<CodeMapping>,
    files: OnceLock<Files>,
    names: OnceLock<Names>,
    debug_file: OnceLock<Option<Elf>>,
    supplementary_file: OnceLock<Option<Elf>>,
    jit_file: OnceLock<Option<FoundFile>>,
    unwind_tables: OnceLock<Option<UnwindTables>>,
    debug_info: OnceLock<Option<DebugInfo>>,
    jit_code: OnceLock<Option<JitCode>>,
}

impl std::fmt::Debug for Binary {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.identity.fmt(out)
    }
}

impl Binary {
    pub(crate) fn new(index: u32, identity: Identity, first_mapped: Option<u64>, places: Arc<Places>) -> Self {
        places.shared.note_binary(&identity);
        Self {
            index,
            identity,
            first_mapped,
            places,
            code_mapping: OnceLock::new(),
            files: OnceLock::new(),
            names: OnceLock::new(),
            debug_file: OnceLock::new(),
            supplementary_file: OnceLock::new(),
            jit_file: OnceLock::new(),
            unwind_tables: OnceLock::new(),
            debug_info: OnceLock::new(),
            jit_code: OnceLock::new(),
        }
    }

    /// Dense within one [`crate::Machine`].
    pub fn index(&self) -> u32 {
        self.index
    }

    /// What the recording says about it.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Notes a range of the file that was mapped as code. A file with no build id to check must fit the first one.
    pub(crate) fn note_code_mapping(&self, offset: FileOffset, length: u64) {
        self.code_mapping.get_or_init(|| CodeMapping { offset, length });
    }

    /// What `make` reads from these files of its build, unless that has been done for another recording.
    pub(crate) fn read_once<T: Send + Sync + 'static>(
        &self,
        files: &[Option<&ElfFile>],
        make: impl FnOnce() -> T,
    ) -> Arc<T> {
        self.places.cache.of_build(self.build_id(), files, make)
    }

    fn files(&self) -> &Files {
        self.files.get_or_init(|| Files::find(self))
    }

    fn names(&self) -> &Names {
        self.names.get_or_init(|| Names::load(self))
    }

    fn is_jit_dump(&self) -> bool {
        matches!(self.identity.kind, BinaryKind::JitDump { .. })
    }

    /// Finds the files and reads the symbols now, so that later lookups do not wait.
    pub fn load_symbols(&self) {
        self.names();
    }

    /// Whether a position in its file has the same name wherever it is mapped. That does not hold for Android's JIT
    /// code, whose methods are all mapped from the start of one file. This reads no file.
    pub fn is_named_by_offset(&self) -> bool {
        matches!(self.identity.kind, BinaryKind::File | BinaryKind::Vdso)
            && !names::has_absolute_table(&self.places, &self.identity.path)
    }

    /// Whether looking for its files can mean a download.
    pub(crate) fn uses_network(&self) -> bool {
        self.places.uses_network
    }

    /// The symbol at `place`.
    pub fn symbol(&self, place: Place) -> Option<Symbol> {
        if self.is_jit_dump() { self.jit_code()?.symbol(place.offset) } else { self.names().symbol(self, place) }
    }

    /// Neighbours of `place`, at most `limit`, for which [`Self::symbol`] gives the same one. It may leave some out.
    pub fn symbol_reach(&self, place: Place, limit: Reach) -> Reach {
        if self.is_jit_dump() {
            let whole = |it: Symbol| Reach { before: it.offset, after: it.size - it.offset - 1 }.within(limit);
            return self.symbol(place).map(whole).unwrap_or_default();
        }
        self.names().reach(self, place, limit).unwrap_or_default()
    }

    /// A symbol's name, demangled and without parameters.
    pub fn name(&self, symbol: SymbolIndex) -> String {
        if self.is_jit_dump() {
            return self.jit_code().map(|code| code.name(symbol)).unwrap_or_default();
        }
        self.names().spellings(symbol).map(|(_, readable)| readable.into_owned()).unwrap_or_default()
    }

    /// Whether both are copies of one build, so that a [`SymbolIndex`] means the same in each.
    pub fn shares_symbols_with(&self, other: &Self) -> bool {
        self.names().is_same_table(other.names())
    }

    /// Whether an ELF symbol is a variable and not code.
    pub fn is_data(&self, symbol: SymbolIndex) -> bool {
        self.names().is_data(symbol)
    }

    /// [`Self::name`], and the name as the binary spells it if that differs. This demangles once for both.
    pub fn name_and_mangled(&self, symbol: SymbolIndex) -> (String, Option<String>) {
        let Some((raw, readable)) = self.names().spellings(symbol) else { return (self.name(symbol), None) };
        let mangled = Some(String::from_utf8_lossy(raw)).filter(|raw| *raw != readable).map(String::from);
        (readable.into_owned(), mangled)
    }

    /// Where the names came from, or why there are none.
    pub fn symbol_source(&self) -> SymbolSource {
        self.names().source.clone()
    }

    /// The recorded build id, or else that of the file that was found.
    pub fn build_id(&self) -> Option<BuildId> {
        self.identity.build_id.or_else(|| self.files().id)
    }

    /// The file with the code and `.eh_frame`.
    pub fn code_file(&self) -> Option<&ElfFile> {
        self.files().code.as_ref().map(|elf| &elf.file)
    }

    /// The file with DWARF sections, which may be the code file.
    pub fn debug_file(&self) -> Option<&ElfFile> {
        self.dwarf_file().map(|elf| &elf.file)
    }

    pub(crate) fn dwarf_file(&self) -> Option<&Elf> {
        self.debug_file.get_or_init(|| self.files().find_with(self, |elf| elf.has_dwarf)).as_ref()
    }

    /// The dwz file that the debug file's `.gnu_debugaltlink` names, checked by its build id.
    pub fn supplementary_file(&self) -> Option<&ElfFile> {
        self.supplementary_file.get_or_init(|| companions::supplementary_file(self)).as_ref().map(|elf| &elf.file)
    }

    /// Files that may be the `.dwp` package of the binary. The caller checks each unit's id.
    pub fn dwarf_packages(&self) -> Vec<ElfFile> {
        companions::dwarf_packages(self)
    }

    /// Files that may be the `.dwo` that a skeleton unit names. The caller checks the unit's id.
    pub fn split_dwarf_files(&self, directory: Option<&[u8]>, name: &[u8]) -> Vec<ElfFile> {
        companions::split_dwarf_files(self, directory, name)
    }

    /// The address that the ELF files give to `place`, through the segment that holds it or the kernel's shift.
    pub fn link_address(&self, place: Place) -> Option<LinkAddress> {
        self.files().link_address(self, place)
    }

    /// The text of a source file that its debug information names, from a bundle made with sources or from a server.
    ///
    /// Files on this machine are not looked at, since nothing proves that they are what was compiled.
    pub fn source_file(&self, path: &str) -> Option<Bytes> {
        crate::bundle::sources::find(self, &self.places, path)
    }

    /// The bytes of the `jit-PID.dump` that this binary stands for, if one was found that can be trusted.
    pub fn jit_dump(&self) -> Option<&Bytes> {
        self.jit_file().filter(|_| self.is_jit_dump()).map(|file| &file.bytes)
    }

    /// Its jitdump or perf map.
    pub(crate) fn jit_file(&self) -> Option<&FoundFile> {
        let (BinaryKind::JitDump { pid } | BinaryKind::PerfMap { pid }) = self.identity.kind else { return None };
        self.jit_file.get_or_init(|| self.places.jit_file(crate::locate::file_path(&self.identity), pid)).as_ref()
    }

    /// The tables that tell how to get from its functions to their callers.
    pub fn unwind_tables(&self) -> Option<&UnwindTables> {
        self.unwind_tables.get_or_init(|| UnwindTables::load(self)).as_ref()
    }

    /// Its source lines and inlined calls.
    pub fn debug_info(&self) -> Option<&DebugInfo> {
        self.debug_info.get_or_init(|| DebugInfo::load(self)).as_ref()
    }

    /// The functions in its jitdump.
    pub fn jit_code(&self) -> Option<&JitCode> {
        self.jit_code.get_or_init(|| JitCode::load(self)).as_ref()
    }
}
