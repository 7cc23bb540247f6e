//! Prints payloads as their `print fmt` says: a C format string and C expressions, compiled once.

mod conversion;
mod helpers;
mod memory;
mod number;
mod symbols;
mod syntax;
mod text;
mod tokens;

use foldhash::HashMap;
use perfdig_parser::tracing::TracingData;
pub use symbols::KernelSymbols;

use self::conversion::Conversion;
use self::number::Number;
use self::syntax::Parser;
use self::tokens::Token;
use super::c_type::parse_number;
use super::{Field, Tracepoint, Value};
use crate::script::put::Put;
use crate::text::printable;

/// With the bound on widths, this bounds the length of a line. Real formats have under 50.
const MAX_CONVERSIONS: usize = 256;

/// Turns the payloads of one tracepoint into the text that `perf script` prints.
#[derive(Debug)]
pub struct Printer {
    /// `None` if the format needs something that only the kernel has.
    template: Option<Template>,
    /// Each with whether it is a `long`, which tends to be an address or a mask.
    fields: Vec<(String, Field, bool)>,
}

#[derive(Debug)]
struct Template {
    /// Each with the text before it.
    conversions: Vec<(String, Conversion)>,
    ending: String,
}

impl Template {
    fn compile(tracepoint: Tracepoint<'_>) -> Option<Self> {
        let tokens = tokens::split(&tracepoint.format.print_format, tracepoint.tracing.long_size)?;
        let (Token::Literal(format), arguments) = tokens.split_first()? else { return None };
        let (mut rest, mut parser) = (format.trim_end_matches('\n'), Parser::new(tracepoint, arguments));
        let (mut conversions, mut text) = (Vec::new(), String::new());
        while let Some((before, after)) = rest.split_once('%') {
            text += &printable_literal(before);
            rest = after.strip_prefix('%').inspect(|_| text.push('%')).unwrap_or(after);
            if !after.starts_with('%') {
                conversions.push((std::mem::take(&mut text), Conversion::parse(&mut rest, &mut parser)?));
            }
        }
        // Anything but a spare argument means that the last one was read only in part.
        let is_whole = parser.rest.is_empty() || parser.accept(",");
        let ending = text + &printable_literal(rest);
        (is_whole && conversions.len() <= MAX_CONVERSIONS).then_some(Self { conversions, ending })
    }

    fn put(&self, payload: &[u8], symbols: &KernelSymbols, out: &mut Vec<u8>) -> Option<()> {
        for (before, conversion) in &self.conversions {
            conversion.put(payload, symbols, out.text(before))?;
        }
        out.text(&self.ending);
        Some(())
    }
}

impl Printer {
    /// Compiles the tracepoint's format.
    pub fn new(tracepoint: Tracepoint<'_>) -> Self {
        let own = tracepoint.format.fields.iter().filter(|field| !field.is_common()).take(MAX_CONVERSIONS);
        let fields =
            own.map(|own| (own.name.clone(), Field::new(own, tracepoint.tracing), own.c_type.contains("long")));
        Self { template: Template::compile(tracepoint), fields: fields.collect() }
    }

    /// Whether its text has kernel symbols, so that [`crate::Needs::symbols`] is needed.
    pub fn names_addresses(&self) -> bool {
        self.symbol_addresses().next().is_some()
    }

    fn symbol_addresses(&self) -> impl Iterator<Item = &Number> {
        let conversions = self.template.iter().flat_map(|template| &template.conversions);
        conversions.filter_map(|(_, conversion)| conversion.symbol_address())
    }

    /// Appends printable UTF-8 with no line end: `name=value` pairs if the format cannot be evaluated.
    pub fn print(&self, payload: &[u8], symbols: &KernelSymbols, out: &mut Vec<u8>) {
        let start = out.len();
        if self.template.as_ref().and_then(|template| template.put(payload, symbols, out)).is_some() {
            return;
        }
        out.truncate(start);
        out.text("[FAILED TO PARSE]");
        for (name, field, is_long) in &self.fields {
            let pair = match field.value(payload) {
                Some(Value::Unsigned(number)) if *is_long => format!(" {name}={number:#x}"),
                Some(value) => format!(" {name}={value}"),
                None => continue,
            };
            out.untrusted(pair.as_bytes());
        }
    }
}

/// A format may lay its text out with tabs and line ends, but a sample keeps to one line.
fn printable_literal(text: &str) -> String {
    printable(&text.replace(['\t', '\n'], " ")).into_owned()
}

/// The printk formats, whose lines read `0xffffffff82a5b0c1 : "Start context switch"`.
fn constant_strings(tracing: &TracingData) -> HashMap<u64, String> {
    let entry = |line: &str| {
        let (address, literal) = line.split_once(':')?;
        let Token::Literal(text) = tokens::split(literal, tracing.long_size)?.pop()? else { return None };
        Some((parse_number(address.trim())?, printable_literal(text.trim_end_matches('\n'))))
    };
    tracing.printk_formats.lines().filter_map(entry).collect()
}
