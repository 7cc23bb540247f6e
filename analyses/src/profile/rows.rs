//! The rows of a profile's dictionaries.

use std::ops::Range;
use std::sync::Arc;

use perfdig_parser::{BuildId, CpuMode};
use perfdig_symbolizer::{self as symbolizer, FileOffset, Place, SymbolSource};

use super::ids::{BinaryId, FileId, FunctionId, MappingId, NameId};

/// A thread that was mentioned.
#[derive(Clone, Copy, Debug)]
pub struct Thread {
    /// Its process, or -1.
    pub pid: i32,
    /// Its own id, or -1.
    pub tid: i32,
    /// Its latest name.
    pub name: NameId,
}

/// A name that threads had. Equal names share a row, but for the `:TID` of a thread not yet named.
#[derive(Clone, Debug)]
pub struct ThreadName {
    /// The name.
    pub text: String,
    /// This row's own id; or for a `:TID`, the first real name that the thread got. Totals go by this one.
    pub settled: NameId,
}

/// A file, kernel, module or area of JIT code in which a frame lies.
#[derive(Clone, Debug)]
pub struct Binary {
    /// As `perf script` shows it.
    pub path: String,
    /// As `perf report` shows it.
    pub name: String,
    /// The recorded id, or else that of the file that was found.
    pub build_id: Option<BuildId>,
    /// What kind of code it holds.
    pub origin: Origin,
    /// Where its names came from or why there are none; `None` if names were not asked for.
    pub symbols: Option<SymbolSource>,
    /// Its files, if the profile was loaded from a recording.
    pub files: Option<Arc<symbolizer::Binary>>,
}

/// What kind of code a binary holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// Addresses in no mapping, or in data with no file.
    Unknown,
    /// An executable, a library or the vdso.
    User,
    /// The kernel, a module or a BPF program.
    Kernel,
    /// Code generated in a process.
    Jit,
}

/// One placement of a binary, or one load of JIT code.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// What is mapped.
    pub binary: BinaryId,
    /// Where.
    pub addresses: Range<u64>,
    /// The position in the file of the first address.
    pub file_offset: u64,
}

impl Mapping {
    /// Where `address` is in the binary. Its `offset` is what `perf report` shows for code with no symbol.
    #[inline]
    pub fn place(&self, address: u64) -> Place {
        Place::new(address, self.addresses.start, FileOffset(self.file_offset))
    }
}

/// A function. Equal names stay apart if their code does.
#[derive(Clone, Debug)]
pub struct Function {
    /// Demangled, without parameters.
    pub name: String,
    /// As the symbol table spells it, if that differs.
    pub mangled_name: Option<String>,
    /// Where its code is. Copies of one build under one name share their functions, and this is the first of them.
    pub binary: BinaryId,
    /// How it is known.
    pub kind: FunctionKind,
    /// Its length in bytes, or 0.
    pub size: u64,
    /// The line on which it is declared, or 0.
    pub line: u32,
}

/// How a function is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FunctionKind {
    /// All of a binary's code that nothing names or bounds. It is called `[unknown]`.
    Unknown,
    /// It has bounds from an unwind table but no symbol. It is called after them, as in `libc.so.6+0x2a1f0`.
    Unnamed,
    /// It has a symbol.
    Symbol,
    /// It is a variable, in which a data address or a junk return address lies.
    Data,
    /// All inlined copies of one name within `host`.
    Inlined {
        /// The function whose code holds them.
        host: FunctionId,
    },
}

impl Function {
    /// The function for the code of `binary` about which nothing is known.
    pub fn unknown(binary: BinaryId) -> Self {
        Self::new("[unknown]".into(), binary, FunctionKind::Unknown)
    }

    /// A function of which only this much is known.
    pub fn new(name: String, binary: BinaryId, kind: FunctionKind) -> Self {
        Self { name, mangled_name: None, binary, kind, size: 0, line: 0 }
    }

    /// Whether its name is its own, and not a stand-in.
    pub fn is_named(&self) -> bool {
        matches!(self.kind, FunctionKind::Symbol | FunctionKind::Data | FunctionKind::Inlined { .. })
    }
}

/// A function, and the line that was running in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Call {
    /// The function.
    pub function: FunctionId,
    /// The line's file.
    pub file: FileId,
    /// The line, or 0.
    pub line: u32,
}

/// A distinct address in a mapping, as sampled or as a return address; or several, at a coarser [`crate::Grain`].
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// At [`crate::Grain::Address`], as `perf script` shows it.
    pub address: u64,
    /// The mapping that it is in.
    pub mapping: MappingId,
    /// The privilege level that it was recorded with.
    pub mode: CpuMode,
    /// Whether it points just past a call. Lookups then use the byte before.
    pub is_return_address: bool,
    /// The function whose code holds it. With inlined calls, the line is that of the outermost one.
    pub call: Call,
    /// How far `address` is from that function's start.
    pub function_offset: u32,
    /// Its rows in [`super::Profile::inlined`], innermost first.
    pub inlined: Range<u32>,
}

impl Frame {
    /// An address inside the instruction that was running.
    pub fn lookup_address(&self) -> u64 {
        self.address.wrapping_sub(self.is_return_address.into())
    }
}
