//! How to get from one instruction to its caller, in a form that is the same whatever table it came from.

use std::num::NonZeroI16;

use super::StackEnd;
use super::architecture::{Architecture, Register, SignalFrame};

/// What to do at one instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    /// It is known where the caller's registers are.
    Row(Row),
    /// There is no table, so try the frame pointer. Holds why the stack ends if that is not plausible.
    FramePointer(StackEnd),
    /// The stack ends here.
    End(StackEnd),
    /// The address is not code, so it cannot be a frame.
    NotCode,
}

/// Where the caller's registers are. Those that are not listed are unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Row {
    pub cfa: Cfa,
    pub return_address: Recovery,
    pub saved: Vec<(Register, Recovery)>,
    /// Whether the caller was interrupted by a signal, and made no call.
    pub is_signal_frame: bool,
}

/// The canonical frame address, which saved registers are found from: the stack pointer before the call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cfa {
    Offset(Register, i64),
    Expression(Box<[u8]>),
}

/// How to get one of the caller's values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Recovery {
    Lost,
    /// In memory, this far from the CFA.
    At(i64),
    /// The CFA plus this.
    Is(i64),
    In(Register),
    AtExpression(Box<[u8]>),
    IsExpression(Box<[u8]>),
}

/// A row that needs only the stack pointer, the frame pointer and the link register, as nearly all do.
#[derive(Clone, Copy)]
pub(super) struct Shortcut {
    pub cfa_is_from_fp: bool,
    pub cfa_offset: i32,
    /// From the CFA. `None` if it is still in the link register.
    pub return_address: Option<NonZeroI16>,
    /// From the CFA. `None` if it is unchanged.
    pub fp: Option<NonZeroI16>,
}

impl Row {
    /// The row of a function that has saved nothing, and has put `pushed` words on the stack.
    pub fn frameless(architecture: &Architecture, pushed: i64) -> Self {
        let word = i64::from(architecture.word);
        let (size, return_address) = match architecture.link {
            Some(link) => (architecture.cfa_above_sp as i64, Recovery::In(link)),
            None => (word, Recovery::At(-word)),
        };
        let cfa = Cfa::Offset(architecture.sp, size + pushed * word);
        Self { cfa, return_address, saved: Vec::new(), is_signal_frame: false }
    }

    /// The row of a signal trampoline that has taken `popped` bytes off the stack.
    pub fn of_signal_frame(architecture: &Architecture, frame: &SignalFrame, popped: i64) -> Self {
        let offsets = (frame.first_register..).step_by(architecture.word.into()).map(Recovery::At);
        Self {
            cfa: Cfa::Offset(architecture.sp, -popped),
            return_address: Recovery::At(frame.pc),
            saved: frame.registers.iter().copied().zip(offsets).collect(),
            is_signal_frame: true,
        }
    }

    pub fn recovery(&self, register: Register) -> Option<&Recovery> {
        self.saved.iter().find(|(saved, _)| *saved == register).map(|(_, recovery)| recovery)
    }

    /// Where the frame pointer points, from the CFA, if the function has stored a frame record.
    pub fn frame_record(&self, architecture: &Architecture) -> Option<i64> {
        match (self.recovery(architecture.fp)?, &self.return_address) {
            (&Recovery::At(fp), &Recovery::At(link)) if link.wrapping_sub(fp) == i64::from(architecture.word) => {
                Some(fp)
            }
            _ => None,
        }
    }

    pub fn shortcut(&self, architecture: &Architecture) -> Option<Shortcut> {
        let Cfa::Offset(base, cfa_offset) = self.cfa else { return None };
        let offset = |recovery: &Recovery| match *recovery {
            Recovery::At(offset) => NonZeroI16::new(offset.try_into().ok()?),
            _ => None,
        };
        let is_plain = |(register, recovery): &(Register, Recovery)| {
            offset(recovery).is_some() && *register != architecture.sp && Some(*register) != architecture.link
        };
        let is_in_link = matches!(self.return_address, Recovery::In(register) if Some(register) == architecture.link);
        let shortcut = Shortcut {
            cfa_is_from_fp: base == architecture.fp,
            cfa_offset: cfa_offset.try_into().ok()?,
            return_address: if is_in_link { None } else { Some(offset(&self.return_address)?) },
            fp: self.recovery(architecture.fp).and_then(offset),
        };
        let has_plain_base = shortcut.cfa_is_from_fp || base == architecture.sp;
        (has_plain_base && !self.is_signal_frame && self.saved.iter().all(is_plain)).then_some(shortcut)
    }
}
