//! Turns a function's bytes into instructions.

use iced_x86::{DecoderOptions, Formatter, GasFormatter, IntelFormatter, OpKind};
use object::Architecture;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use super::Instruction;
use super::code::Code;

/// What a decoder tells of one instruction.
struct Decoded {
    length: usize,
    text: String,
    target: Option<Target>,
}

/// An address that an instruction refers to.
#[derive(Clone, Copy)]
enum Target {
    /// That of a jump or call, which its text holds.
    Branch(u64),
    /// That of data, which its text holds.
    Data(u64),
    /// That of data, which its text gives as a distance.
    RelativeData(u64),
}

/// The function's instructions, which cover all its bytes; or why there are none.
pub(super) fn decode(code: &Code<'_>, intel_syntax: bool) -> Result<Vec<Instruction>, &'static str> {
    let mut bytes = code.bytes?;
    let x86_bits = match code.architecture {
        Architecture::X86_64 | Architecture::X86_64_X32 => Some(64),
        Architecture::I386 => Some(32),
        Architecture::Aarch64 | Architecture::Aarch64_Ilp32 => None,
        _ => return Err("only x86 and aarch64 instructions can be decoded"),
    };
    let (mut formatter, mut address, mut instructions) = (x86_formatter(intel_syntax), code.address, Vec::new());
    while !bytes.is_empty() {
        let decoded = match x86_bits {
            Some(bits) => x86(bytes, address, bits, &mut *formatter),
            None => aarch64(bytes, address),
        };
        let (own, rest) = bytes.split_at(decoded.length.min(bytes.len()));
        instructions.push(with_target(code, address, own, decoded));
        (bytes, address) = (rest, address.wrapping_add(own.len() as u64));
    }
    Ok(instructions)
}

fn with_target(code: &Code<'_>, address: u64, bytes: &[u8], Decoded { mut text, target, .. }: Decoded) -> Instruction {
    // In a module's file, an operand that the loader fills in points nowhere yet.
    let filled_in = code.is_module().then(|| code.filled_in(address..address.wrapping_add(bytes.len() as u64)));
    let mut jump = None;
    let name = filled_in.flatten().unwrap_or_else(|| match target? {
        Target::Branch(target) => {
            jump = code.holds(target).then_some(target);
            code.name_of(target)
        }
        Target::Data(target) => code.name_of(target),
        Target::RelativeData(target) => {
            text += &format!("  # {target:#x}");
            let pointer = || Some(format!("&{}", code.filled_in(target..target.wrapping_add(1))??));
            // A slot of the GOT is best known by what it holds, and a variable by its own name.
            let name = code.name_of(target);
            if name.as_ref().is_some_and(|name| !name.contains("+0x")) { name } else { pointer().or(name) }
        }
    });
    text.extend(name.map(|name| format!(" <{name}>")));
    Instruction { address, bytes: bytes.to_vec(), text, jump, ..Instruction::default() }
}

/// Spells numbers as objdump does.
fn x86_formatter(intel_syntax: bool) -> Box<dyn Formatter> {
    let mut formatter: Box<dyn Formatter> =
        if intel_syntax { Box::new(IntelFormatter::new()) } else { Box::new(GasFormatter::new()) };
    let options = formatter.options_mut();
    options.set_first_operand_char_index(7);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_small_hex_numbers_in_decimal(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_rip_relative_addresses(true);
    formatter
}

fn x86(bytes: &[u8], address: u64, bits: u32, formatter: &mut dyn Formatter) -> Decoded {
    let instruction = iced_x86::Decoder::with_ip(bits, bytes, address, DecoderOptions::NONE).decode();
    if instruction.is_invalid() {
        return Decoded { length: 1, text: format!(".byte  {:#04x}", bytes[0]), target: None };
    }
    let mut text = String::new();
    formatter.format(&instruction, &mut text);
    let target = if matches!(instruction.op0_kind(), OpKind::NearBranch32 | OpKind::NearBranch64) {
        Some(Target::Branch(instruction.near_branch_target()))
    } else {
        instruction.is_ip_rel_memory_operand().then(|| Target::RelativeData(instruction.ip_rel_memory_address()))
    };
    Decoded { length: instruction.len(), text, target }
}

fn aarch64(bytes: &[u8], address: u64) -> Decoded {
    const LENGTH: usize = 4;
    let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(bytes)) else {
        let word = bytes.iter().take(LENGTH).rev().fold(0_u32, |word, &byte| word << 8 | u32::from(byte));
        return Decoded { length: LENGTH, text: format!(".inst  {word:#010x}"), target: None };
    };
    let (mut text, mut target) = (instruction.to_string(), None);
    for operand in instruction.operands {
        if let Operand::PCOffset(distance) = operand {
            let base = if instruction.opcode == Opcode::ADRP { address & !0xfff } else { address };
            let absolute = base.wrapping_add_signed(distance);
            text = text.replace(&operand.to_string(), &format!("{absolute:#x}"));
            target = match instruction.opcode {
                // What happens to start the page is not what is meant.
                Opcode::ADRP => None,
                Opcode::ADR | Opcode::LDR | Opcode::LDRSW | Opcode::PRFM => Some(Target::Data(absolute)),
                _ => Some(Target::Branch(absolute)),
            };
        }
    }
    if let Some((mnemonic, operands)) = text.split_once(' ') {
        text = format!("{mnemonic:6} {operands}");
    }
    Decoded { length: LENGTH, text, target }
}
