//! One `%` conversion of a format string, with its compiled argument.

use super::number::Number;
use super::syntax::{Expression, Parser};
use super::text::Text;
use super::{KernelSymbols, memory};
use crate::script::put::Put;
use crate::tracepoint::Field;
use crate::tracepoint::c_type::Integer;

/// Wider padding is cut to this.
const MAX_WIDTH: u64 = 4096;

#[derive(Debug)]
pub(super) struct Conversion {
    argument: Argument,
    /// `None` for most conversions, which then take a short path.
    style: Option<Box<Style>>,
}

#[derive(Debug)]
enum Argument {
    /// With the letter that gives its base.
    Integer(Number, u8),
    Character(Number),
    Text(Text),
    Pointer(Number),
    /// With whether the offset is shown.
    Symbol(Number, bool),
    /// With the letters after `%p`.
    Memory(Field, String),
}

#[derive(Debug)]
struct Style {
    flags: String,
    width: Option<Number>,
    precision: Option<Number>,
}

/// Removes the leading characters that pass `test`, and returns them.
fn take<'text>(rest: &mut &'text str, test: impl Fn(char) -> bool) -> &'text str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|c| !test(c)).unwrap_or(rest.len()));
    taken
}

/// A width or precision: digits, or `*` for the next argument. The outer `None` is a failure.
fn amount(rest: &mut &str, parser: &mut Parser<'_>) -> Option<Option<Number>> {
    if let Some(after) = rest.strip_prefix('*') {
        *rest = after;
        return Some(Some(parser.argument()?.number()?.cast(Integer::INT)));
    }
    let digits = take(rest, |c| c.is_ascii_digit());
    Some(digits.parse().ok().map(|amount: u64| Number::constant(amount.min(MAX_WIDTH), Integer::INT)))
}

impl Argument {
    fn pointer(rest: &mut &str, parser: &mut Parser<'_>) -> Option<Self> {
        // As in the kernel, all the letters and digits after `%p` belong to it.
        let extension = take(rest, |c| c.is_ascii_alphanumeric());
        // A page's address is a kernel variable plus its number. Like perf, this prints the number.
        parser.variables_are_zero = extension.is_empty();
        let argument = parser.argument();
        parser.variables_are_zero = false;
        let address = |argument: Expression| Some(argument.number()?.cast(parser.integer("*")?));
        Some(match extension.bytes().next() {
            Some(b'S' | b'F' | b'B') => Self::Symbol(address(argument?)?, true),
            Some(b's' | b'f') => Self::Symbol(address(argument?)?, false),
            Some(b'M' | b'm' | b'I' | b'i' | b'U' | b'h' | b'b') => Self::Memory(argument?.memory()?, extension.into()),
            _ => Self::Pointer(address(argument?)?),
        })
    }

    fn parse(rest: &mut &str, parser: &mut Parser<'_>) -> Option<Self> {
        let size = match take(rest, |c| "hlLqjzZt".contains(c)) {
            "hh" => 1,
            "h" => 2,
            "" => 4,
            "l" | "z" | "Z" | "t" => parser.integer("long")?.size,
            _ => 8,
        };
        let letter = rest.bytes().next()?;
        *rest = rest.get(1..)?;
        Some(match letter {
            b'd' | b'i' | b'u' | b'x' | b'X' | b'o' => {
                let integer = Integer { size, signed: matches!(letter, b'd' | b'i') };
                Self::Integer(parser.argument()?.number()?.cast(integer), letter)
            }
            b'c' => Self::Character(parser.argument()?.number()?),
            b's' => Self::Text(parser.argument().map(|argument| parser.text(argument))?),
            b'p' => Self::pointer(rest, parser)?,
            _ => return None,
        })
    }
}

impl Conversion {
    /// Reads what follows a `%` from `rest`, and its arguments from `parser`.
    pub fn parse(rest: &mut &str, parser: &mut Parser<'_>) -> Option<Self> {
        let (flags, width) = (take(rest, |c| "-+ #0".contains(c)).to_owned(), amount(rest, parser)?);
        let precision = match take(rest, |c| c == '.') {
            "" => None,
            _ => amount(rest, parser)?.or(Some(Number::constant(0, Integer::INT))),
        };
        let is_styled = !flags.is_empty() || width.is_some() || precision.is_some();
        let style = is_styled.then(|| Box::new(Style { flags, width, precision }));
        Some(Self { argument: Argument::parse(rest, parser)?, style })
    }

    /// The address that it prints as a kernel symbol.
    pub fn symbol_address(&self) -> Option<&Number> {
        if let Argument::Symbol(address, _) = &self.argument { Some(address) } else { None }
    }

    /// `None` if the payload is too short.
    #[inline]
    pub fn put(&self, payload: &[u8], symbols: &KernelSymbols, out: &mut Vec<u8>) -> Option<()> {
        let start = out.len();
        match &self.argument {
            Argument::Integer(number, letter) => put_integer(number.value(payload)?, *letter, out),
            Argument::Character(number) => match number.value(payload)? as u8 {
                0 => {}
                byte => _ = out.untrusted(&[byte]),
            },
            Argument::Text(text) => text.put(payload, out)?,
            Argument::Pointer(address) => match address.value(payload)? {
                0 => _ = out.text("(nil)"),
                address => _ = out.text("0x").hex(address, 0),
            },
            Argument::Symbol(address, with_offset) => symbols.put(address.value(payload)?, *with_offset, out),
            Argument::Memory(field, extension) => {
                let width = self.style.as_ref().and_then(|style| style.width.as_ref()?.value(payload));
                return memory::put(extension, field, width.map(|width| width as usize), payload, out);
            }
        }
        self.style.as_ref().map_or(Some(()), |style| style.apply(&self.argument, payload, start, out))
    }
}

#[inline]
fn put_integer(value: u64, letter: u8, out: &mut Vec<u8>) {
    let start = out.len();
    match letter {
        b'u' => _ = out.decimal(value, 0),
        b'x' => _ = out.hex(value, 0),
        b'X' => out.hex(value, 0)[start..].make_ascii_uppercase(),
        b'o' => out.extend((0..=(value | 1).ilog2() / 3).rev().map(|digit| b'0' + (value >> (3 * digit) & 7) as u8)),
        _ => _ = out.decimal(value as i64, 0),
    }
}

fn insert(out: &mut Vec<u8>, position: usize, byte: u8, count: usize) {
    out.fill(byte, count)[position..].rotate_right(count);
}

impl Style {
    /// Reworks the plain text, which is in `out` from `start` on.
    fn apply(&self, argument: &Argument, payload: &[u8], start: usize, out: &mut Vec<u8>) -> Option<()> {
        let amount = |amount: &Option<Number>| match amount {
            Some(amount) => amount.value(payload).map(|amount| Some(amount as i64)),
            None => Some(None),
        };
        let (width, precision) = (amount(&self.width)?.unwrap_or(0), amount(&self.precision)?);
        let precision = precision.and_then(|precision| usize::try_from(precision).ok());
        let is_left_aligned = width < 0 || self.has(b'-');
        let width = width.unsigned_abs().min(MAX_WIDTH) as usize;
        match (argument, precision) {
            (Argument::Text(_), Some(precision)) => {
                let kept = str::from_utf8(&out[start..]).ok()?.floor_char_boundary(precision);
                out.truncate(start + kept);
            }
            (Argument::Integer(_, letter), _) => {
                let digits = self.put_prefix(*letter, start, out);
                let zero_padded = if self.has(b'0') && !is_left_aligned { width } else { 0 };
                let least =
                    precision.map_or(zero_padded.saturating_sub(digits - start), |least| least.min(MAX_WIDTH as usize));
                insert(out, digits, b'0', least.saturating_sub(out.len() - digits));
            }
            _ => {}
        }
        insert(out, if is_left_aligned { out.len() } else { start }, b' ', width.saturating_sub(out.len() - start));
        Some(())
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.bytes().any(|known| known == flag)
    }

    /// Adds the sign or base that the flags ask for. Returns where the digits start.
    fn put_prefix(&self, letter: u8, start: usize, out: &mut Vec<u8>) -> usize {
        let shows_base = self.has(b'#') && out[start] != b'0';
        let prefix = match letter {
            _ if out[start] == b'-' => return start + 1,
            b'x' if shows_base => "0x",
            b'X' if shows_base => "0X",
            b'o' if shows_base => "0",
            b'd' | b'i' if self.has(b'+') => "+",
            b'd' | b'i' if self.has(b' ') => " ",
            _ => return start,
        };
        out.text(prefix)[start..].rotate_right(prefix.len());
        start + prefix.len()
    }
}
