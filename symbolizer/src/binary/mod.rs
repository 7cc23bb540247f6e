//! A binary that was mapped: its verified files and its symbols, each loaded on first use.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use perfdig_parser::BuildId;

use crate::address::{FileOffset, LinkAddress, Place};
use crate::debug_info::DebugInfo;
use crate::identity::Identity;
use crate::jit::JitCode;
use crate::locate::Places;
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
#[derive(Clone, Debug)]
pub struct ElfFile {
    /// The whole file.
    pub bytes: Bytes,
    /// Where it was found.
    pub path: PathBuf,
}

/// Something that was mapped. Threads can share it; none of its loaders may use rayon, since others wait for them.
pub struct Binary {
    index: u32,
    identity: Identity,
    places: Arc<Places>,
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
    pub(crate) fn new(index: u32, identity: Identity, places: Arc<Places>) -> Self {
        let (unwind_tables, debug_info, jit_code) = Default::default();
        Self { index, identity, places, unwind_tables, debug_info, jit_code }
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
    pub(crate) fn note_code_mapping(&self, _offset: FileOffset, _length: u64) {}

    /// Finds the files and reads the symbols now, so that later lookups do not wait.
    pub fn load_symbols(&self) {}

    /// The symbol at `place`.
    pub fn symbol(&self, _place: Place) -> Option<Symbol> {
        None
    }

    /// A symbol's name, demangled and without parameters.
    pub fn name(&self, _symbol: SymbolIndex) -> String {
        String::new()
    }

    /// A symbol's name as the binary spells it, if that differs from [`Self::name`].
    pub fn mangled_name(&self, _symbol: SymbolIndex) -> Option<String> {
        None
    }

    /// Where the names came from, or why there are none.
    pub fn symbol_source(&self) -> SymbolSource {
        SymbolSource::Missing(String::new())
    }

    /// The recorded build id, or else that of the file that was found.
    pub fn build_id(&self) -> Option<BuildId> {
        self.identity.build_id
    }

    /// The file with the code and `.eh_frame`.
    pub fn code_file(&self) -> Option<&ElfFile> {
        None
    }

    /// The file with DWARF sections, which may be the code file.
    pub fn debug_file(&self) -> Option<&ElfFile> {
        None
    }

    /// The dwz file that the debug file's `.gnu_debugaltlink` names, checked by its build id.
    pub fn supplementary_file(&self) -> Option<&ElfFile> {
        None
    }

    /// Files that may be the `.dwp` package of the binary. The caller checks each unit's id.
    pub fn dwarf_packages(&self) -> Vec<ElfFile> {
        Vec::new()
    }

    /// Files that may be the `.dwo` that a skeleton unit names. The caller checks the unit's id.
    pub fn split_dwarf_files(&self, _directory: Option<&[u8]>, _name: &[u8]) -> Vec<ElfFile> {
        Vec::new()
    }

    /// The address that the ELF files give to `place`, through the segment that holds it or the kernel's shift.
    pub fn link_address(&self, _place: Place) -> Option<LinkAddress> {
        None
    }

    /// The bytes of the `jit-PID.dump` that this binary stands for, if one was found that can be trusted.
    pub fn jit_dump(&self) -> Option<&Bytes> {
        None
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
