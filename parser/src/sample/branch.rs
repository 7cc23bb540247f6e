//! Branch stacks: the latest taken branches, as the processor logged them.

use crate::cursor::{Cursor, Parsed, Words};

/// The branches of one sample, newest first.
#[derive(Clone, Copy, Debug, Default)]
pub struct BranchStack<'data> {
    entries: Words<'data>,
    /// The hardware's index of the newest entry, if recorded.
    pub hardware_index: Option<u64>,
    /// Event counts for each branch, packed as the PMU packs them, if recorded.
    pub counters: Words<'data>,
}

/// One taken branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// The address of the branch instruction.
    pub from: u64,
    /// Its target.
    pub to: u64,
    /// What else the processor logged.
    pub flags: BranchFlags,
}

/// The flags word of `perf_branch_entry`, in little-endian bit order whatever the writer's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BranchFlags(pub u64);

const FLAG_WIDTHS: [u32; 9] = [1, 1, 1, 1, 16, 4, 2, 4, 3];

impl BranchFlags {
    /// The target was guessed wrong.
    pub fn mispredicted(self) -> bool {
        self.0 & 1 != 0
    }

    /// The target was guessed right.
    pub fn predicted(self) -> bool {
        self.0 & 2 != 0
    }

    /// It ran in a hardware transaction.
    pub fn in_transaction(self) -> bool {
        self.0 & 4 != 0
    }

    /// It aborted a hardware transaction.
    pub fn aborted(self) -> bool {
        self.0 & 8 != 0
    }

    /// Cycles since the branch before, or 0.
    pub fn cycles(self) -> u16 {
        (self.0 >> 4) as u16
    }

    /// A `PERF_BR_*` number.
    pub fn kind(self) -> u8 {
        (self.0 >> 20 & 15) as u8
    }

    /// A `PERF_BR_SPEC_*` number.
    pub fn speculation(self) -> u8 {
        (self.0 >> 24 & 3) as u8
    }

    /// A `PERF_BR_NEW_*` number, valid when [`Self::kind`] is 15.
    pub fn extended_kind(self) -> u8 {
        (self.0 >> 26 & 15) as u8
    }

    /// A `PERF_BR_PRIV_*` number.
    pub fn privilege(self) -> u8 {
        (self.0 >> 30 & 7) as u8
    }
}

impl<'data> BranchStack<'data> {
    /// The branches, newest first.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Branch> + 'data {
        let endian = self.entries.endian();
        self.entries.bytes().as_chunks::<8>().0.as_chunks().0.iter().map(move |&[from, to, flags]| Branch {
            from: endian.u64(from),
            to: endian.u64(to),
            flags: BranchFlags(endian.bitfields(endian.u64(flags), FLAG_WIDTHS)),
        })
    }

    pub(super) fn parse(input: &mut Cursor<'data>, has_index: bool, has_counters: bool) -> Parsed<Self> {
        let count = input.u64()?;
        Ok(Self {
            hardware_index: if has_index { Some(input.u64()?) } else { None },
            entries: input.words(count.saturating_mul(3))?,
            counters: input.words(if has_counters { count } else { 0 })?,
        })
    }
}
