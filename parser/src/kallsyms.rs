//! The text of `/proc/kallsyms`.

use crate::perf_map::{hex_field, lines};

/// One line: `ADDRESS TYPE NAME`, then a tab and `[MODULE]` for a module's symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelSymbol<'text> {
    /// Zero if the reader was not allowed to see it.
    pub address: u64,
    /// The letter that `nm` would give it.
    pub kind: u8,
    /// Its name.
    pub name: &'text [u8],
    /// The module's name in its brackets, or nothing for the kernel itself.
    pub module: &'text [u8],
}

impl KernelSymbol<'_> {
    /// Whether it names code.
    pub fn is_code(&self) -> bool {
        matches!(self.kind, b'T' | b't' | b'W' | b'w') && !is_local_label(self.name)
    }

    /// Whether it names writable data.
    pub fn is_data(&self) -> bool {
        matches!(self.kind, b'D' | b'd' | b'B' | b'b') && !is_local_label(self.name)
    }
}

/// The symbols in file order. Lines of another form are skipped.
pub fn symbols(text: &[u8]) -> impl Iterator<Item = KernelSymbol<'_>> {
    lines(text).filter_map(|line| {
        let (address, [kind, b' ', rest @ ..]) = hex_field(line)? else { return None };
        let module_start = if rest.ends_with(b"]") { memchr::memrchr(b'[', rest) } else { None };
        let (name, module) = rest.split_at(module_start.unwrap_or(rest.len()));
        Some(KernelSymbol { address, kind: *kind, name: name.trim_ascii_end(), module })
    })
}

/// Whether `name` is an assembler's label or mapping symbol, and so names no function.
pub fn is_local_label(name: &[u8]) -> bool {
    name.starts_with(b"$") || name.starts_with(b".L") || name.starts_with(b"L0")
}
