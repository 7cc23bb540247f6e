//! What can be read of a stopped thread: its stack dump, and its registers as they were in each caller.

use gimli::{Encoding, EndianSlice, EvaluationResult, Expression, Format, Location, Value};
use perfdig_parser::sample::Registers;

use super::architecture::{Architecture, REGISTERS, Register};
use super::cache::Process;
use super::rule::{Cfa, Recovery};
use super::{StackEnd, cfi};

/// An expression can loop. Real ones have a dozen operations.
const MAX_OPERATIONS: u32 = 256;

/// How far past a dump's end an address may be and still be taken for one in the stack.
const MAX_FRAME_SIZE: u64 = 16 << 20;

/// The kernel also ends a dump at a page that is not in memory, which a large frame can leave untouched.
const SMALLEST_PAGE: u64 = 4096;

/// A value, or why the stack ends if it is needed.
pub(super) type Known = Result<u64, StackEnd>;

/// The bytes from the sampled stack pointer up.
#[derive(Clone, Copy)]
pub(super) struct Dump<'run> {
    pub start: u64,
    pub bytes: &'run [u8],
    pub is_full: bool,
    /// Set once a signal frame has led to another stack, of which there is no dump.
    pub is_left_behind: bool,
}

impl Dump<'_> {
    #[inline]
    pub fn word(&self, address: u64, architecture: &Architecture) -> Known {
        let bytes = usize::try_from(address.wrapping_sub(self.start)).ok().and_then(|offset| self.bytes.get(offset..));
        bytes.and_then(|bytes| architecture.read_word(bytes)).ok_or_else(|| self.why_not(address))
    }

    #[cold]
    fn why_not(&self, address: u64) -> StackEnd {
        let end = self.start.wrapping_add(self.bytes.len() as u64);
        let may_go_on = self.is_full || end.is_multiple_of(SMALLEST_PAGE);
        let is_further_up = address.wrapping_sub(self.start) < self.bytes.len() as u64 + MAX_FRAME_SIZE;
        if self.is_left_behind || (may_go_on && is_further_up) { StackEnd::DumpTooSmall } else { StackEnd::Corrupt }
    }

    /// The caller's value of a register that was saved at `address`, and that now holds `current`.
    #[inline]
    pub fn saved(&self, address: u64, current: Known, architecture: &Architecture) -> Known {
        // Compilers do not tell the table when an epilogue pops a register, which leaves its slot below the dump.
        let is_restored = self.start.wrapping_sub(address).wrapping_sub(1) < 256;
        if is_restored { current } else { self.word(address, architecture) }
    }
}

/// All the registers of one frame. Only rules with no shortcut need them.
#[derive(Clone)]
pub(super) struct RegisterFile([Known; REGISTERS]);

impl RegisterFile {
    pub const UNKNOWN: Self = Self([Err(StackEnd::NoUnwindTable); REGISTERS]);

    pub fn sampled(registers: &Registers<'_>, architecture: &Architecture) -> Self {
        Self(std::array::from_fn(|register| sampled(registers, register as Register, architecture)))
    }

    pub fn get(&self, register: Register) -> Known {
        self.0.get(usize::from(register)).copied().unwrap_or(Err(StackEnd::Corrupt))
    }

    pub fn set(&mut self, register: Register, value: Known) {
        if let Some(slot) = self.0.get_mut(usize::from(register)) {
            *slot = value;
        }
    }
}

#[inline]
pub(super) fn sampled(registers: &Registers<'_>, register: Register, architecture: &Architecture) -> Known {
    let value = registers.get(architecture.sampled_as(register)).ok_or(StackEnd::Corrupt)?;
    Ok(if architecture.word == 4 { value & 0xffff_ffff } else { value })
}

/// Evaluates any part of a row in one frame.
pub(super) struct Evaluator<'work> {
    pub process: Process<'work>,
    pub dump: Dump<'work>,
    pub registers: &'work RegisterFile,
    pub is_signal_frame: bool,
}

impl Evaluator<'_> {
    pub fn cfa(&self, cfa: &Cfa) -> Known {
        match cfa {
            &Cfa::Offset(base, offset) => Ok(self.registers.get(base)?.wrapping_add_signed(offset)),
            Cfa::Expression(program) => self.run(program, None),
        }
    }

    /// `register` is the one that was saved. A return address that a call pushed has none.
    pub fn recover(&self, recovery: &Recovery, cfa: u64, register: Option<Register>) -> Known {
        let architecture = self.process.architecture;
        let read = |address| match register {
            Some(register) => self.dump.saved(address, self.registers.get(register), architecture),
            None => self.dump.word(address, architecture),
        };
        match recovery {
            Recovery::Lost => Err(StackEnd::Corrupt),
            &Recovery::At(offset) => read(cfa.wrapping_add_signed(offset)),
            &Recovery::Is(offset) => Ok(cfa.wrapping_add_signed(offset)),
            &Recovery::In(other) => self.registers.get(other),
            Recovery::AtExpression(program) => match (self.run(program, Some(cfa))?, register) {
                // After a realigned frame has been left, GCC's table still finds the frame pointer through itself.
                (address, Some(register)) if address >= cfa && !self.is_signal_frame => self.registers.get(register),
                (address, _) => read(address),
            },
            Recovery::IsExpression(program) => self.run(program, Some(cfa)),
        }
    }

    fn run(&self, program: &[u8], cfa: Option<u64>) -> Known {
        let architecture = self.process.architecture;
        let encoding = Encoding { address_size: architecture.word, format: Format::Dwarf32, version: 4 };
        let mut evaluation = Expression(EndianSlice::new(program, architecture.endian)).evaluation(encoding);
        evaluation.set_max_iterations(MAX_OPERATIONS);
        cfa.into_iter().for_each(|cfa| evaluation.set_initial_value(cfa));
        let mut state = evaluation.evaluate();
        loop {
            state = match state {
                Ok(EvaluationResult::Complete) => break,
                Ok(EvaluationResult::RequiresRegister { register, .. }) => {
                    let value = self.registers.get(cfi::register(register).ok_or(StackEnd::Corrupt)?)?;
                    evaluation.resume_with_register(Value::Generic(value))
                }
                Ok(EvaluationResult::RequiresMemory { address, size, .. }) => {
                    evaluation.resume_with_memory(Value::Generic(self.read(address, size)?))
                }
                _ => return Err(StackEnd::Corrupt),
            };
        }
        match evaluation.as_result().first().map(|piece| &piece.location) {
            Some(&Location::Address { address }) => Ok(address),
            Some(&Location::Register { register }) => {
                self.registers.get(cfi::register(register).ok_or(StackEnd::Corrupt)?)
            }
            _ => Err(StackEnd::Corrupt),
        }
    }

    /// Outside the dump, only code is known to hold what its file does.
    fn read(&self, address: u64, size: u8) -> Known {
        let architecture = self.process.architecture;
        let in_code = || {
            let mapping = self.process.space.find(address)?;
            let link_address = mapping.binary.link_address(mapping.place(address))?;
            let (code, position) = mapping.binary.unwind_tables()?.image.code_at(link_address.0)?;
            architecture.read_word(&code[position..])
        };
        let word = self.dump.word(address, architecture).or_else(|end| in_code().ok_or(end))?;
        let unwanted_bits = 8 * u32::from(architecture.word.checked_sub(size).ok_or(StackEnd::Corrupt)?);
        Ok(match architecture.endian {
            gimli::RunTimeEndian::Big => word.unbounded_shr(unwanted_bits),
            gimli::RunTimeEndian::Little => word & !u64::MAX.unbounded_shl(8 * u32::from(size)),
        })
    }
}
