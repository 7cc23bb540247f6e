//! What a caller wants loaded. The loader skips the rest.

use perfdig_parser::RecordKind;

/// Odd, with bits that show no pattern.
pub(crate) const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// The parts of a profile to fill in. Times, threads and periods always come.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// Function names. Without them every frame is in its binary's unknown function.
    pub symbols: bool,
    /// What frames must tell apart.
    pub grain: Grain,
    /// Call stacks.
    pub stacks: StackNeed,
    /// Above 1, only about one sample in this many needs its stack; see [`Self::wants_stack_at`].
    pub stack_stride: u32,
    /// The functions inlined at each frame.
    pub inlined: bool,
    /// The file and line of each frame.
    pub lines: bool,
    /// [`crate::Batch::details`].
    pub details: bool,
    /// Frames for the data addresses in the details.
    pub data_symbols: bool,
    /// [`crate::Batch::branches`].
    pub branches: bool,
    /// [`crate::Batch::payloads`].
    pub payloads: bool,
    /// The registers in a batch.
    pub registers: bool,
    /// The kinds of record to put in [`crate::Batch::side`].
    pub side: Vec<RecordKind>,
}

impl Needs {
    /// Nothing about the code that ran. This is the least that can be asked for.
    pub fn no_code() -> Self {
        Self { grain: Grain::Nothing, ..Self::default() }
    }

    /// The function of each sample.
    pub fn symbols() -> Self {
        Self { symbols: true, ..Self::default() }
    }

    /// The function and the call stack of each sample, with ids that last.
    pub fn stacks() -> Self {
        Self { stacks: StackNeed::Kept, ..Self::symbols() }
    }

    /// These, and what they cannot do without.
    pub(crate) fn with_implied(mut self) -> Self {
        if self.inlined || self.lines {
            (self.symbols, self.grain) = (true, self.grain.min(Grain::Line));
        }
        if self.symbols || self.stacks != StackNeed::None {
            self.grain = self.grain.min(Grain::Function);
        }
        self
    }

    /// Whether the stack of a sample with this time is wanted. The others may get the empty one.
    ///
    /// The choice goes by a hash of the time, so that it cannot fall into step with a loop in the program.
    #[inline]
    pub fn wants_stack_at(&self, time: Option<u64>) -> bool {
        let mix = |bits: u64| (bits ^ bits >> 32).wrapping_mul(SPREAD);
        let is_chosen = |time: u64| (mix(mix(time)) >> 32) * u64::from(self.stack_stride) < 1 << 32;
        self.stacks != StackNeed::None && (self.stack_stride <= 1 || time.is_none_or(is_chosen))
    }
}

/// How much frames must tell apart, finest first. The coarser, the fewer frames and stacks there are to work on.
///
/// Of a frame, only what the grain tells apart can be relied on: its address may be that of another instruction or
/// another process. An input may always be finer than asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grain {
    /// Each address in each mapping.
    #[default]
    Address,
    /// Each instruction of a binary, wherever processes place it.
    Instruction,
    /// Each instruction of the binaries that have debug information, and each function of the others.
    Line,
    /// Each function, or without [`Needs::symbols`] each binary.
    Function,
    /// Nothing: every sample gets the default frame. It counts as `Function` if symbols or stacks are asked for.
    Nothing,
}

/// Whether stacks are wanted, and for how long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum StackNeed {
    /// Every sample gets the empty stack.
    #[default]
    None,
    /// Stack ids may be good only for the batches that they come with, so memory need not grow.
    Passing,
    /// Equal stacks get one id, which stays good.
    Kept,
}

/// How code with no symbol is grouped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unnamed {
    /// By function, where an unwind table gives the bounds.
    #[default]
    Function,
    /// Not at all: reports give each address a row, as perf does.
    Address,
}
