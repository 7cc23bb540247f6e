//! The expressions that `%s` prints.

use std::sync::Arc;

use foldhash::HashMap;

use super::memory;
use super::number::Number;
use crate::script::put::Put;
use crate::tracepoint::Field;
use crate::tracepoint::c_type::Integer;
use crate::tracepoint::field::numbers;

/// Values or masks, each with its printable name.
pub(super) type Table = Vec<(u64, String)>;

#[derive(Clone, Debug)]
pub(super) enum Text {
    /// Already printable.
    Literal(String),
    Characters(Field),
    /// The address of one of the kernel's constant strings.
    Constant(Number, Arc<HashMap<u64, String>>),
    Choice(Number, Box<[Text; 2]>),
    /// `__print_flags`, with its separator.
    Flags(Number, String, Table),
    /// `__print_symbolic`.
    Symbolic(Number, Table),
    /// `__print_hex` and `__print_hex_str`: a count of bytes, and what goes between them.
    Hex(Field, Number, &'static str),
    /// `__print_array`: a count of elements of one size.
    Array(Field, Number, u8),
    /// `__get_bitmask`.
    Bitmask(Field),
    /// `__get_cpumask`.
    Cpumask(Field),
}

impl Text {
    /// `None` if the payload is too short.
    pub fn put(&self, payload: &[u8], out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Literal(text) => _ = out.text(text),
            Self::Characters(field) => {
                let text = field.text_bytes(payload)?;
                out.untrusted(text.strip_suffix(b"\n").unwrap_or(text));
            }
            Self::Constant(address, strings) => {
                let address = address.value(payload)?;
                match strings.get(&address) {
                    Some(text) => out.text(text),
                    None => out.hex(address, 0),
                };
            }
            Self::Choice(test, texts) => texts[usize::from(test.value(payload)? == 0)].put(payload, out)?,
            Self::Flags(number, separator, table) => {
                put_flags(number.own_bits(number.value(payload)?), separator, table, out);
            }
            Self::Symbolic(number, table) => {
                let value = number.value(payload)?;
                let bits = number.own_bits(value);
                match table.iter().find(|&&(known, _)| known == value || known == bits) {
                    Some((_, name)) => out.text(name),
                    None => out.text("0x").hex(bits, 0),
                };
            }
            Self::Hex(field, count, separator) => {
                let bytes = field.bytes(payload)?;
                memory::put_hex(&bytes[..count.value(payload)?.min(bytes.len() as u64) as usize], separator, out);
            }
            Self::Array(field, count, size) => {
                let elements = numbers(field.bytes(payload)?, Integer { size: *size, signed: false }, field.endian);
                out.push(b'{');
                for (index, element) in (0..count.value(payload)?).zip(elements) {
                    out.text(if index == 0 { "0x" } else { ",0x" }).hex(element, 0);
                }
                out.push(b'}');
            }
            Self::Bitmask(field) => memory::put_bitmask(&memory::bits(field, payload)?, out),
            Self::Cpumask(field) => memory::put_bit_list(&memory::bits(field, payload)?, out),
        }
        Some(())
    }
}

/// Each name takes its bits away from the later ones, and what is left shows in hex.
fn put_flags(mut bits: u64, separator: &str, table: &Table, out: &mut Vec<u8>) {
    let mut before = "";
    for (mask, name) in table {
        if bits == 0 {
            return;
        }
        if *mask != 0 && bits & mask == *mask {
            out.text(before).text(name);
            (bits, before) = (bits & !mask, separator);
        }
    }
    if bits != 0 {
        out.text(before).text("0x").hex(bits, 0);
    }
}
