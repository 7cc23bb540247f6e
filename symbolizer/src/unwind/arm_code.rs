//! Reads ahead in 32-bit Arm or Thumb code, to tell how much of a prologue or an epilogue is still to run.

use super::architecture::Register;

pub(super) const SP: Register = 13;
const THUMB_FP: Register = 7;

/// Compilers mix other work into prologues and epilogues, but not this much.
const READ_AHEAD: usize = 48;

/// Where a function is in the life of its frame.
pub(super) enum Progress {
    /// This many bytes will be taken before the next call or jump. In a function's body that is none.
    Entering {
        to_reserve: i64,
        /// A register that will be set from the stack pointer, and how far from its present value it will point.
        frame_pointer: Option<(Register, i64)>,
    },
    /// The function returns with its stack pointer this many bytes above the present value of `base`.
    Leaving { base: Register, to_release: i64 },
    /// The code does not say.
    Unknown,
}

enum Effect {
    /// Adds to the stack pointer.
    Move(i64),
    /// Pops this many bytes, among them the link register. A tail call may follow.
    PopLink(i64),
    /// Pops this many bytes, and returns.
    Return(i64),
    /// Sets `r7` or `r11` to the stack pointer plus this.
    SetFramePointer(Register, i64),
    /// Adds to `r7`, as Thumb code does before it copies that to the stack pointer.
    MoveFramePointer(i64),
    /// Copies `r7` to the stack pointer.
    RestoreSp,
    /// Calls or jumps, where the table holds unless it is a tail call.
    Leave,
    /// Changes the stack pointer by an amount that is not in the instruction.
    Unknown,
    Nothing,
}

/// Samples do not say which instruction set was running. Most Arm instructions have a top half that is rare in Thumb
/// code: the condition "always", and then arithmetic, a load, a store, a push or a pop.
pub(super) fn looks_like_thumb(code: &[u8]) -> bool {
    let words = code.as_chunks::<4>().0;
    let is_arm = |word: &&[u8; 4]| matches!(u32::from_le_bytes(**word) >> 16, 0xe000..0xe600 | 0xe92d | 0xe8bd);
    10 * words.iter().filter(is_arm).count() < 3 * words.len()
}

/// `code` starts at the next instruction to run.
pub(super) fn progress(code: &[u8], is_thumb: bool) -> Progress {
    if !is_thumb {
        return follow(code.as_chunks().0.iter().map(|&word| arm_effect(u32::from_le_bytes(word))));
    }
    let mut halves = code.as_chunks().0.iter().map(|&half| u32::from(u16::from_le_bytes(half)));
    follow(std::iter::from_fn(|| {
        let first = halves.next()?;
        Some(if first < 0xe800 { narrow_thumb_effect(first) } else { wide_thumb_effect(first << 16 | halves.next()?) })
    }))
}

/// Conditional branches are passed over, since the frame is the same whichever way they go.
fn follow(effects: impl Iterator<Item = Effect>) -> Progress {
    let (mut base, mut moved, mut fp_moved, mut frame_pointer, mut has_popped) = (SP, 0, 0, None, false);
    for effect in effects.take(READ_AHEAD) {
        match effect {
            Effect::Move(bytes) => moved += bytes,
            Effect::PopLink(bytes) => (moved, has_popped) = (moved + bytes, true),
            Effect::SetFramePointer(register, offset) => frame_pointer = Some((register, moved + offset)),
            Effect::MoveFramePointer(bytes) => fp_moved += bytes,
            Effect::Return(bytes) => return Progress::Leaving { base, to_release: moved + bytes },
            Effect::Leave if has_popped => return Progress::Leaving { base, to_release: moved },
            Effect::Leave => break,
            Effect::RestoreSp | Effect::Unknown if moved < 0 || frame_pointer.is_some() => break,
            Effect::RestoreSp => (base, moved) = (THUMB_FP, fp_moved),
            Effect::Unknown => return Progress::Unknown,
            Effect::Nothing => {}
        }
    }
    if base == SP { Progress::Entering { to_reserve: -moved, frame_pointer } } else { Progress::Unknown }
}

fn push(registers: u32) -> Effect {
    Effect::Move(-4 * i64::from(registers.count_ones()))
}

fn pop(registers: u32) -> Effect {
    let bytes = 4 * i64::from(registers.count_ones());
    match registers >> 14 {
        0 => Effect::Move(bytes),
        1 => Effect::PopLink(bytes),
        _ => Effect::Return(bytes),
    }
}

/// Adds `amount` to the stack pointer, and puts the sum in `register`.
fn add_to_sp(register: u32, amount: i64) -> Effect {
    match register {
        13 => Effect::Move(amount),
        7 | 11 => Effect::SetFramePointer(register as Register, amount),
        _ => Effect::Nothing,
    }
}

/// `vpush` and `vpop`, whose low 28 bits are the same in both instruction sets.
fn vector_effect(code: u32) -> Effect {
    match code & 0x0fbf_0e00 {
        0x0d2d_0a00 => Effect::Move(-4 * i64::from(code & 0xff)),
        0x0cbd_0a00 => Effect::Move(4 * i64::from(code & 0xff)),
        _ => Effect::Nothing,
    }
}

fn arm_effect(code: u32) -> Effect {
    let is = |mask: u32, value: u32| code & mask == value;
    let (register, immediate) = (code >> 12 & 0xf, i64::from((code & 0xff).rotate_right(code >> 7 & 0x1e)));
    match () {
        () if is(0x0fff_0000, 0x092d_0000) => push(code & 0xffff),
        () if is(0x0fff_0000, 0x08bd_0000) => pop(code & 0xffff),
        () if is(0x0fff_0fff, 0x052d_0004) => push(1 << register),
        () if is(0x0fff_0fff, 0x049d_0004) => pop(1 << register),
        () if is(0x0fff_0000, 0x028d_0000) => add_to_sp(register, immediate),
        () if is(0x0fff_0000, 0x024d_0000) => add_to_sp(register, -immediate),
        () if is(0x0fff_0fff, 0x01a0_000d) => add_to_sp(register, 0),
        () if is(0x0fff_ffff, 0x012f_ff1e) => Effect::Return(0),
        // `bl`; `b`; `blx` to an address; `bx` and `blx` to a register; any other write to the program counter.
        () if is(0x0f00_0000, 0x0b00_0000) || is(0xff00_0000, 0xea00_0000) || is(0xfe00_0000, 0xfa00_0000) => {
            Effect::Leave
        }
        () if is(0x0fff_ffd0, 0x012f_ff10) || is(0xf800_f000, 0xe000_f000) => Effect::Leave,
        () if is(0x0c00_f000, 0x0000_d000) => Effect::Unknown,
        () => vector_effect(code),
    }
}

fn narrow_thumb_effect(code: u32) -> Effect {
    match code {
        0xb400..0xb600 => push(code & 0x1ff),
        0xbc00..0xbe00 => pop(code & 0xff | (code & 0x100) << 7),
        0xb000..0xb080 => Effect::Move(4 * i64::from(code & 0x7f)),
        0xb080..0xb100 => Effect::Move(-4 * i64::from(code & 0x7f)),
        0xa800..0xb000 => add_to_sp(code >> 8 & 7, 4 * i64::from(code & 0xff)),
        0x466f => add_to_sp(7, 0),
        0x3700..0x3800 => Effect::MoveFramePointer((code & 0xff).into()),
        0x46bd => Effect::RestoreSp,
        0x4770 => Effect::Return(0),
        // `bx` and `blx`; a trap; `b`.
        0x4700..0x4800 | 0xde00..0xdf00 | 0xe000.. => Effect::Leave,
        // `add` or `mov` from a register.
        _ if code & 0xfd87 == 0x4485 => Effect::Unknown,
        _ => Effect::Nothing,
    }
}

fn wide_thumb_effect(code: u32) -> Effect {
    let is = |mask: u32, value: u32| code & mask == value;
    let (register, immediate) = (code >> 8 & 0xf, code >> 15 & 0x800 | code >> 4 & 0x700 | code & 0xff);
    let rotated =
        if immediate < 0x400 { immediate & 0xff } else { (immediate & 0x7f | 0x80).rotate_right(immediate >> 7) };
    match () {
        () if is(0xffff_0000, 0xe92d_0000) => push(code & 0xffff),
        () if is(0xffff_0000, 0xe8bd_0000) => pop(code & 0xffff),
        () if is(0xffff_0fff, 0xf84d_0d04) => push(1),
        () if is(0xffff_0fff, 0xf85d_0b04) => pop(1 << (code >> 12 & 0xf)),
        () if is(0xfbef_8000, 0xf10d_0000) => add_to_sp(register, rotated.into()),
        () if is(0xfbef_8000, 0xf1ad_0000) => add_to_sp(register, -i64::from(rotated)),
        () if is(0xfbef_8f00, 0xf107_0700) => Effect::MoveFramePointer(rotated.into()),
        () if is(0xfbff_8f00, 0xf207_0700) => Effect::MoveFramePointer(immediate.into()),
        () if is(0xfbff_8000, 0xf20d_0000) => add_to_sp(register, immediate.into()),
        () if is(0xfbff_8000, 0xf2ad_0000) => add_to_sp(register, -i64::from(immediate)),
        // `bl` and `blx`; `b`; a jump through a table.
        () if is(0xf800_c000, 0xf000_c000) || is(0xf800_9000, 0xf000_9000) || is(0xfff0_ffe0, 0xe8d0_f000) => {
            Effect::Leave
        }
        () if is(0xfe00_0f00, 0xea00_0d00) || is(0xf800_8f00, 0xf000_0d00) => Effect::Unknown,
        () if code >> 28 == 0xe => vector_effect(code),
        () => Effect::Nothing,
    }
}
