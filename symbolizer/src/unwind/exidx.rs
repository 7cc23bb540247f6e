//! Turns 32-bit Arm's own tables, `.ARM.exidx` and `.ARM.extab`, into rules.
//!
//! The format is that of the "Exception Handling ABI for the Arm Architecture".

use super::StackEnd;
use super::architecture::Register;
use super::arm_code::{self, Progress, SP};
use super::image::Image;
use super::rule::{Cfa, Recovery, Row, Rule};

const LINK: Register = 14;
const PC: Register = 15;

/// Linkers also put this on all code that came with no table, so it does not mark a root.
const CANNOT_UNWIND: u32 = 1;
const IS_COMPACT: u32 = 1 << 31;

/// How many bytes on each side of an instruction are read to tell its instruction set.
const NEARBY: u64 = 128;

/// The rule at `address`, if the tables have one.
pub(super) fn rule(image: &Image, address: u64, is_interrupted: bool) -> Option<Rule> {
    let index = image.exidx.as_ref()?;
    let word = |address| image.architecture.read_word(image.bytes_from(address)).map(|word| word as u32);
    let entry_at = |position: u64| index.start + 8 * position;
    let start_of = |position| Some(target(entry_at(position), word(entry_at(position))?) & !1);
    let count = (index.end - index.start) / 8;
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low + (high - low) / 2;
        if start_of(middle)? <= address { low = middle + 1 } else { high = middle }
    }
    let second = entry_at(low.checked_sub(1)?) + 4;
    let instructions = match word(second)? {
        CANNOT_UNWIND => return None,
        inline if inline & IS_COMPACT != 0 => instructions(image, second),
        offset => instructions(image, target(second, offset)),
    };
    let Some(row) = instructions.and_then(|instructions| interpret(&instructions)) else {
        return Some(Rule::End(StackEnd::Corrupt));
    };
    if !is_interrupted || row.is_signal_frame {
        return Some(Rule::Row(row));
    }
    let end = if low < count { start_of(low)? } else { u64::MAX };
    let nearby = start_of(low - 1)?.max(address.saturating_sub(NEARBY)) & !3..end.clamp(address, address + NEARBY);
    let is_thumb = !address.is_multiple_of(4) || arm_code::looks_like_thumb(image.bytes(&nearby));
    Some(Rule::Row(adjust(row, arm_code::progress(image.bytes_from(address), is_thumb))))
}

/// Follows a signed offset of 31 bits that is stored at `address`.
fn target(address: u64, offset: u32) -> u64 {
    (address as u32).wrapping_add_signed((offset << 1) as i32 >> 1).into()
}

/// The instruction bytes of the description at `address`.
fn instructions(image: &Image, address: u64) -> Option<Vec<u8>> {
    let mut words = image.bytes_from(address).as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).to_be_bytes());
    let (mut instructions, more_words) = match words.next()? {
        [0x80, rest @ ..] => (rest.to_vec(), 0),
        [0x81 | 0x82, count, rest @ ..] => (rest.to_vec(), count),
        [0x83..=0xff, ..] => return None,
        // The address of a language's own routine. Those of GCC and LLVM keep the same instructions after it.
        _ => words.next().map(|[count, rest @ ..]| (rest.to_vec(), count))?,
    };
    instructions.extend(words.take(more_words.into()).flatten());
    Some(instructions)
}

/// The effect of the instructions so far: the virtual stack pointer is `base` plus `offset`.
struct State {
    base: Register,
    offset: i64,
    /// With their offsets from `base`.
    popped: Vec<(Register, i64)>,
}

impl State {
    fn pop(&mut self, registers: u16) -> Option<()> {
        for register in (0..16).filter(|register| registers >> register & 1 != 0) {
            self.popped.retain(|&(known, _)| known != register);
            self.popped.push((register, self.offset));
            self.offset += 4;
        }
        (registers != 0).then_some(())
    }

    fn into_row(self) -> Row {
        let recovery = |&(register, offset): &(Register, i64)| (register, Recovery::At(offset - self.offset));
        let mut saved: Vec<_> = self.popped.iter().map(recovery).collect();
        let mut take = |wanted| Some(saved.remove(saved.iter().position(|&(register, _)| register == wanted)?).1);
        let pc = take(PC);
        // Only a signal's frame holds both the program counter and the link register.
        let is_signal_frame = pc.is_some() && self.popped.iter().any(|&(register, _)| register == LINK);
        let return_address = pc.or_else(|| take(LINK)).unwrap_or(Recovery::In(LINK));
        Row { cfa: Cfa::Offset(self.base, self.offset), return_address, saved, is_signal_frame }
    }
}

fn interpret(instructions: &[u8]) -> Option<Row> {
    let mut state = State { base: SP, offset: 0, popped: Vec::new() };
    let mut bytes = instructions.iter().copied();
    while let Some(code) = bytes.next().filter(|&code| code != 0xb0) {
        let low = |bits: u32| i64::from(code) & ((1 << bits) - 1);
        match code {
            0x00..0x40 => state.offset += 4 * low(6) + 4,
            0x40..0x80 => state.offset -= 4 * low(6) + 4,
            0x80..0x90 => state.pop(u16::from_be_bytes([code, bytes.next()?]) << 4)?,
            0x90..0xa0 if state.popped.is_empty() => (state.base, state.offset) = (code & 0xf, 0),
            0xa0..=0xaf => state.pop(((2 << low(3)) - 1) << 4 | u16::from(code & 8 != 0) << LINK)?,
            0xb1 => state.pop(bytes.next()?.into())?,
            0xb2 => state.offset += 0x204 + 4 * unsigned_leb128(&mut bytes)?,
            // The rest pop floating-point and vector registers, of which only the size matters.
            0xb3 => state.offset += 8 * i64::from(bytes.next()? & 0xf) + 12,
            0xb8..0xc0 => state.offset += 8 * low(3) + 12,
            0xc0..0xc6 | 0xd0..0xd8 => state.offset += 8 * low(3) + 8,
            0xc6 | 0xc8 | 0xc9 => state.offset += 8 * i64::from(bytes.next()? & 0xf) + 8,
            0xc7 => state.offset += 4 * i64::from(bytes.next()?.count_ones()),
            _ => return None,
        }
    }
    Some(state.into_row())
}

fn unsigned_leb128(bytes: &mut impl Iterator<Item = u8>) -> Option<i64> {
    let mut value = 0;
    for (byte, shift) in bytes.zip([0, 7, 14, 21, 28]) {
        value |= i64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// A table describes only a function's body, while samples also land where its frame is half built.
fn adjust(mut row: Row, progress: Progress) -> Row {
    let size = match (progress, &row.cfa) {
        (Progress::Leaving { base: SP, to_release }, _) => to_release,
        (Progress::Leaving { base, to_release }, _) => return Row { cfa: Cfa::Offset(base, to_release), ..row },
        (Progress::Entering { to_reserve, .. }, &Cfa::Offset(SP, size)) => size - to_reserve,
        (Progress::Entering { frame_pointer: Some((register, above_sp)), .. }, &Cfa::Offset(base, size))
            if register == base =>
        {
            size + above_sp
        }
        _ => return row,
    };
    // What would lie below the stack pointer is still, or again, in its register.
    let is_on_stack = |recovery: &Recovery| !matches!(*recovery, Recovery::At(offset) if offset < -size);
    row.saved.retain(|(_, recovery)| is_on_stack(recovery));
    let return_address = if is_on_stack(&row.return_address) { row.return_address } else { Recovery::In(LINK) };
    Row { cfa: Cfa::Offset(SP, size), return_address, ..row }
}
