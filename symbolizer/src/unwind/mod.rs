//! Unwinds stack dumps, whatever architecture they and this machine have.

use perfdig_parser::Header;
use perfdig_parser::sample::Registers;

use crate::address::Place;
use crate::binary::Binary;
use crate::machine::Space;

/// Why a stack goes no further.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum StackEnd {
    /// The recorder walked it, and does not say why it stopped.
    #[default]
    Recorded,
    /// It reached the thread's first function.
    Root,
    /// The stack dump ends before the stack does.
    DumpTooSmall,
    /// It reached a binary that was not found.
    MissingBinary,
    /// It reached code with no unwind table and no plausible frame pointer.
    NoUnwindTable,
    /// An unwind table, the stack's bytes or the record makes no sense.
    Corrupt,
    /// It is as deep as the kernel or the unwinder goes.
    DepthLimit,
    /// The kernel put off the user part, which never came.
    UserPartLost,
}

impl StackEnd {
    /// Every reason, in the order of their numbers.
    pub const ALL: [Self; 8] = [
        Self::Recorded,
        Self::Root,
        Self::DumpTooSmall,
        Self::MissingBinary,
        Self::NoUnwindTable,
        Self::Corrupt,
        Self::DepthLimit,
        Self::UserPartLost,
    ];

    /// Whether callers are known to be missing.
    pub fn is_truncated(self) -> bool {
        !matches!(self, Self::Recorded | Self::Root)
    }

    /// Its name in exports. Stored datasets depend on these.
    pub fn name(self) -> &'static str {
        match self {
            Self::Recorded => "recorded",
            Self::Root => "root",
            Self::DumpTooSmall => "dump_too_small",
            Self::MissingBinary => "missing_binary",
            Self::NoUnwindTable => "no_unwind_table",
            Self::Corrupt => "corrupt",
            Self::DepthLimit => "depth_limit",
            Self::UserPartLost => "user_part_lost",
        }
    }
}

/// The unwind tables of one binary.
pub struct UnwindTables {}

impl UnwindTables {
    pub(crate) fn load(_binary: &Binary) -> Option<Self> {
        None
    }
}

/// The extent of the function at `place` by its unwind table: how far `place` is into it, and its length.
pub fn function_extent(_binary: &Binary, _place: Place) -> Option<(u64, u64)> {
    None
}

/// One thread's unwinder, with its cache of compiled rules.
pub struct Unwinder {}

impl Unwinder {
    /// An unwinder for the recording's architecture.
    pub fn new(_header: &Header) -> Self {
        Self {}
    }

    /// Appends the addresses of a dumped stack to `addresses`, leaf first.
    ///
    /// Each lies inside the instruction that was running, as perf prints it: callers have had 1 subtracted.
    /// `dump_is_full` tells whether the stack may go on past `dump`.
    pub fn unwind(
        &mut self,
        _space: Space<'_>,
        _registers: &Registers<'_>,
        _dump: &[u8],
        _dump_is_full: bool,
        _addresses: &mut Vec<u64>,
    ) -> StackEnd {
        StackEnd::NoUnwindTable
    }

    /// On aarch64, the return address of the function at `leaf`, if its unwind table says that the link register
    /// still holds it. A frame-pointer chain then lacks that caller.
    pub fn leaf_caller(&mut self, _space: Space<'_>, _registers: &Registers<'_>, _leaf: u64) -> Option<u64> {
        None
    }
}
