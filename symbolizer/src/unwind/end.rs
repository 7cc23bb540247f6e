//! Why a stack ends.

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
