//! `perf-PID.map` files: the names that a JIT compiler gave to its code.

/// One line: `START SIZE NAME`, with both numbers in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JitSymbol<'text> {
    /// The address in the process.
    pub start: u64,
    /// The length in bytes.
    pub size: u64,
    /// The rest of the line, which may hold spaces.
    pub name: &'text [u8],
}

/// The symbols in file order. Lines of another form are skipped.
pub fn symbols(text: &[u8]) -> impl Iterator<Item = JitSymbol<'_>> {
    lines(text).filter_map(|line| {
        let (start, rest) = hex_field(line)?;
        let (size, name) = hex_field(rest)?;
        (!name.is_empty()).then_some(JitSymbol { start, size, name })
    })
}

/// The lines of a text, without their ends, trailing blanks or a byte-order mark. CRLF gives an empty line too.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]);
    ends.map(move |end| text[std::mem::replace(&mut start, end + 1)..end].trim_ascii_end())
}

/// The value of each hexadecimal digit. A table, since digits and letters alternate too randomly for a branch.
const DIGITS: [u8; 256] = {
    let (mut digits, mut value) = ([u8::MAX; 256], 0);
    while value < 16 {
        digits[b"0123456789abcdef"[value] as usize] = value as u8;
        digits[b"0123456789ABCDEF"[value] as usize] = value as u8;
        value += 1;
    }
    digits
};

/// A hexadecimal number with or without `0x`, and what follows the blanks after it.
#[inline]
pub(crate) fn hex_field(text: &[u8]) -> Option<(u64, &[u8])> {
    let text = text.strip_prefix(b"0x").unwrap_or(text);
    let mut value = 0;
    for (index, &byte) in text.iter().enumerate().take(17) {
        match DIGITS[usize::from(byte)] {
            u8::MAX => {
                return (index > 0 && byte.is_ascii_whitespace()).then(|| (value, text[index..].trim_ascii_start()));
            }
            digit => value = value << 4 | u64::from(digit),
        }
    }
    None
}

#[test]
fn names_are_the_same_however_an_editor_saved_the_map() {
    for text in
        ["10 8 a b\n0x20 8 c", "\u{feff}10 8 a b\r\n20 8 c\r\n", "10 8 a b\r20 8 c\r", "10 8 a b \t\n\n20 8 c \n"]
    {
        let found: Vec<_> = symbols(text.as_bytes()).map(|symbol| (symbol.start, symbol.name)).collect();
        assert_eq!(found, [(0x10, &b"a b"[..]), (0x20, b"c")], "{text:?}");
    }
}
