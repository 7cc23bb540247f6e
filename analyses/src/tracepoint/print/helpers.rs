//! Compiles calls of the kernel's printing helpers, such as `__print_flags`.

use super::number::{Number, Operator};
use super::syntax::{Expression, Parser};
use super::text::{Table, Text};
use super::tokens::Token;
use crate::tracepoint::c_type::Integer;

const NANOSECONDS: u64 = 1_000_000_000;

impl Parser<'_> {
    /// Reads the arguments of `function`, up to the closing parenthesis.
    pub fn call(&mut self, function: &str) -> Option<Expression> {
        let name = function.trim_start_matches('_').replace("get_rel_", "get_");
        if let "get_str" | "get_dynamic_array" | "get_sockaddr" = name.as_str() {
            return self.field().map(Expression::Memory);
        }
        let is_text = (name.starts_with("print_") && !name.starts_with("print_ns_")) || name.ends_with("mask");
        if is_text {
            self.text_call(&name).map(Expression::Text)
        } else {
            self.number_call(&name).map(Expression::Number)
        }
    }

    fn number_call(&mut self, name: &str) -> Option<Number> {
        if name == "get_dynamic_array_len" {
            return self.field().map(Number::length);
        }
        let (value, second) = (self.expression()?.number()?, Number::constant(NANOSECONDS, Integer::U64));
        Some(match name {
            "print_ns_to_secs" => Number::binary(Operator::Divide, value, second),
            "print_ns_without_secs" => Number::binary(Operator::Remainder, value, second),
            "builtin_expect" => self.argument().map(|_| value)?,
            "builtin_constant_p" => Number::constant(value.as_constant().is_some().into(), Integer::INT),
            "fswab16" | "builtin_bswap16" => value.swap_bytes(2),
            "fswab32" | "builtin_bswap32" => value.swap_bytes(4),
            "fswab64" | "builtin_bswap64" => value.swap_bytes(8),
            _ => return None,
        })
    }

    fn text_call(&mut self, name: &str) -> Option<Text> {
        Some(match name {
            "print_flags" | "print_flags_u64" => {
                let value = self.expression()?.number()?;
                let Expression::Text(Text::Literal(separator)) = self.argument()? else { return None };
                let masks = self.table()?.into_iter().map(|(mask, name)| (own_mask(&value, mask), name)).collect();
                Text::Flags(value, separator, masks)
            }
            "print_symbolic" | "print_symbolic_u64" => Text::Symbolic(self.expression()?.number()?, self.table()?),
            "print_hex" => Text::Hex(self.expression()?.memory()?, self.argument()?.number()?, " "),
            "print_hex_str" => Text::Hex(self.expression()?.memory()?, self.argument()?.number()?, ""),
            "print_array" => {
                Text::Array(self.expression()?.memory()?, self.argument()?.number()?, self.element_size()?)
            }
            "print_dynamic_array" => {
                Text::Array(self.field()?, Number::constant(u64::MAX, Integer::U64), self.element_size()?)
            }
            "get_bitmask" => Text::Bitmask(self.field()?),
            "get_cpumask" => Text::Cpumask(self.field()?),
            _ => return None,
        })
    }

    fn element_size(&mut self) -> Option<u8> {
        let size = self.argument()?.number()?.as_constant()?;
        matches!(size, 1 | 2 | 4 | 8).then_some(size as u8)
    }

    /// Reads `, { value, "name" }` as often as it comes. An entry whose value is an unresolved name is left out.
    fn table(&mut self) -> Option<Table> {
        let mut table = Table::new();
        while self.accept(",") && self.accept("{") {
            let length = self.rest.iter().position(|token| *token == Token::Mark("}"))?;
            let after = &self.rest[length + 1..];
            self.rest = &self.rest[..length];
            let value = self.expression().and_then(|value| value.number()?.as_constant());
            if let (Some(value), Some(Expression::Text(Text::Literal(name)))) = (value, self.argument()) {
                table.push((value, name));
            }
            self.rest = after;
        }
        Some(table)
    }
}

/// `1 << 31` is negative, yet it names one bit of a 32-bit value.
fn own_mask(value: &Number, mask: u64) -> u64 {
    if value.integer.convert(mask) == mask || (mask as i64) < 0 && mask as i64 >= i32::MIN.into() {
        value.own_bits(mask)
    } else {
        mask
    }
}
