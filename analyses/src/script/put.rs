//! Appends numbers and padded text to a buffer. `core::fmt` would take most of the time of a long listing.

use crate::text::printable;

const EIGHT_DIGITS: u32 = 100_000_000;
const USUAL_LINE: usize = 128;
/// A one in each byte.
const EACH: u64 = 0x0101_0101_0101_0101;

/// The pieces of `printf` that listings need. A `width` is a minimum, filled with spaces on the left.
pub(crate) trait Put {
    fn text(&mut self, text: &str) -> &mut Self;
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;
    /// The first `length` of `bytes`. It is quicker if more follow.
    fn start_of(&mut self, bytes: &[u8], length: usize) -> &mut Self;
    /// Text from a recording, made safe for a terminal.
    fn untrusted(&mut self, bytes: &[u8]) -> &mut Self;
    fn fill(&mut self, byte: u8, count: usize) -> &mut Self;
    fn right(&mut self, bytes: &[u8], width: usize) -> &mut Self;
    fn left(&mut self, bytes: &[u8], width: usize) -> &mut Self;
    fn decimal(&mut self, number: impl Into<i128>, width: usize) -> &mut Self;
    /// With the spaces on the right.
    fn decimal_left(&mut self, number: i32, width: usize) -> &mut Self;
    fn zero_padded(&mut self, number: u64, width: usize) -> &mut Self;
    fn hex(&mut self, number: u64, width: usize) -> &mut Self;
}

impl Put for Vec<u8> {
    #[inline]
    fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }

    #[inline]
    fn start_of(&mut self, bytes: &[u8], length: usize) -> &mut Self {
        // A copy of a fixed length needs no call, and no branch on the length.
        let Some(usual) = bytes.first_chunk::<USUAL_LINE>().filter(|_| length <= USUAL_LINE) else {
            return self.bytes(&bytes[..length]);
        };
        let end = self.len() + length;
        self.bytes(usual).truncate(end);
        self
    }

    #[inline]
    fn untrusted(&mut self, bytes: &[u8]) -> &mut Self {
        let is_plain = bytes.iter().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(byte));
        if is_plain { self.bytes(bytes) } else { self.text(&printable(&String::from_utf8_lossy(bytes))) }
    }

    #[inline]
    fn fill(&mut self, byte: u8, count: usize) -> &mut Self {
        let end = self.len() + count;
        // Copies of a fixed length need no call.
        while self.len() < end {
            self.extend_from_slice(&[byte; 16]);
        }
        self.truncate(end);
        self
    }

    #[inline]
    fn right(&mut self, bytes: &[u8], width: usize) -> &mut Self {
        self.fill(b' ', width.saturating_sub(bytes.len())).bytes(bytes)
    }

    #[inline]
    fn left(&mut self, bytes: &[u8], width: usize) -> &mut Self {
        self.bytes(bytes).fill(b' ', width.saturating_sub(bytes.len()))
    }

    #[inline]
    fn decimal(&mut self, number: impl Into<i128>, width: usize) -> &mut Self {
        let number = number.into();
        match u32::try_from(number) {
            Ok(number @ ..EIGHT_DIGITS) => put_short(self, number, b' ', width),
            _ => self.right(itoa::Buffer::new().format(number).as_bytes(), width),
        }
    }

    #[inline]
    fn decimal_left(&mut self, number: i32, width: usize) -> &mut Self {
        let end = self.len() + width;
        let missing = end.saturating_sub(self.decimal(number, 0).len());
        self.fill(b' ', missing)
    }

    #[inline]
    fn zero_padded(&mut self, number: u64, width: usize) -> &mut Self {
        let (high, low) = (number / u64::from(EIGHT_DIGITS), (number % u64::from(EIGHT_DIGITS)) as u32);
        if high == 0 {
            return put_short(self, low, b'0', width);
        }
        put_short(self.zero_padded(high, width.saturating_sub(8)), low, b'0', 8)
    }

    #[inline(always)]
    fn hex(&mut self, number: u64, width: usize) -> &mut Self {
        let length = 16 - (number | 1).leading_zeros() as usize / 4;
        let end = self.fill(b' ', width.saturating_sub(length)).len() + length;
        let number = number << (64 - 4 * length);
        self.bytes(&hex_digits((number >> 32) as u32));
        if length > 8 {
            self.bytes(&hex_digits(number as u32));
        }
        self.truncate(end);
        self
    }
}

/// Makes up to eight digits in a register, since copying them out of a scratch buffer stalls the processor.
#[inline]
fn put_short(out: &mut Vec<u8>, number: u32, padding: u8, width: usize) -> &mut Vec<u8> {
    // Halves, quarters, then single digits, first digit lowest. The products divide each lane by 100 and by 10.
    let halves = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = (halves * 10_486) >> 20 & 0x0000_007f_0000_007f;
    let quarters = hundreds | (halves - 100 * hundreds) << 16;
    let tens = (quarters * 103) >> 10 & 0x000f_000f_000f_000f;
    let digits = tens | (quarters - 10 * tens) << 8;
    let zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
    let end = out.fill(padding, width.saturating_sub(8 - zeros)).len() + 8 - zeros;
    out.bytes(&((digits + u64::from(b'0') * EACH) >> (8 * zeros)).to_le_bytes()).truncate(end);
    out
}

/// All eight digits at once: each nibble is spread to a byte, and those from ten up are moved on to the letters.
#[inline]
fn hex_digits(number: u32) -> [u8; 8] {
    let mut nibbles = u64::from(number);
    nibbles = (nibbles | nibbles << 16) & 0x0000_ffff_0000_ffff;
    nibbles = (nibbles | nibbles << 8) & 0x00ff_00ff_00ff_00ff;
    nibbles = (nibbles | nibbles << 4) & (0x0f * EACH);
    let is_letter = (nibbles + 6 * EACH) >> 4 & EACH;
    (nibbles + u64::from(b'0') * EACH + is_letter * u64::from(b'a' - b'9' - 1)).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (number, width) = (random.u64(..) >> random.u32(..64), random.usize(..40));
            let mut out = Vec::new();
            out.hex(number, width).decimal(number as i64, width).zero_padded(number, width);
            assert_eq!(out, format!("{number:width$x}{:width$}{number:0width$}", number as i64).as_bytes());
        }
    }
}
