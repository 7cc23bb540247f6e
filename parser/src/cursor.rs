//! Reading fields in the writer's byte order, on top of nom.

use nom::Parser;
use nom::number::complete as number;

/// The byte order of the machine that wrote a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Endian {
    /// x86, Arm, RISC-V and most others.
    #[default]
    Little,
    /// s390x and older PowerPC.
    Big,
}

macro_rules! fixed_width {
    ($($decode:ident $at:ident $int:ty),*) => {$(
        /// Decodes one number.
        #[inline]
        pub fn $decode(self, bytes: [u8; size_of::<$int>()]) -> $int {
            match self {
                Self::Little => <$int>::from_le_bytes(bytes),
                Self::Big => <$int>::from_be_bytes(bytes),
            }
        }

        /// The number at `offset`, if `bytes` reaches that far.
        #[inline]
        pub fn $at(self, bytes: &[u8], offset: usize) -> Option<$int> {
            Some(self.$decode(*bytes.get(offset..)?.first_chunk()?))
        }
    )*};
}

impl Endian {
    fixed_width!(u16 u16_at u16, u32 u32_at u32, u64 u64_at u64);

    /// Moves C bitfields of these widths to their little-endian places. Big-endian compilers allocate from the top.
    pub(crate) fn bitfields(self, word: u64, widths: impl IntoIterator<Item = u32>) -> u64 {
        if self == Self::Little {
            return word;
        }
        let (mut moved, mut position) = (0, 0);
        for width in widths {
            moved |= (word >> (64 - position - width) & ((1 << width) - 1)) << position;
            position += width;
        }
        moved
    }
}

/// A record or section ends before the fields that it announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("shorter than its fields")]
pub struct Malformed;

pub(crate) type Parsed<T> = Result<T, Malformed>;

/// A borrowed array of 64-bit words.
#[derive(Clone, Copy, Debug, Default)]
pub struct Words<'data> {
    words: &'data [[u8; 8]],
    endian: Endian,
}

impl<'data> Words<'data> {
    /// Views `bytes` as words, leaving out a partial last one.
    #[inline]
    pub fn new(bytes: &'data [u8], endian: Endian) -> Self {
        Self { words: bytes.as_chunks().0, endian }
    }

    /// The words in file order.
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + Clone + 'data {
        self.words.iter().map(move |&word| self.endian.u64(word))
    }

    /// The word at `index`.
    #[inline]
    pub fn get(self, index: usize) -> Option<u64> {
        self.words.get(index).map(|&word| self.endian.u64(word))
    }

    /// How many words there are.
    pub fn len(self) -> usize {
        self.words.len()
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.words.is_empty()
    }

    pub(crate) fn bytes(self) -> &'data [u8] {
        self.words.as_flattened()
    }

    pub(crate) fn endian(self) -> Endian {
        self.endian
    }
}

/// The unread part of a record or section.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'data> {
    pub rest: &'data [u8],
    pub endian: Endian,
}

/// nom's own parsers assemble numbers byte by byte, which shows in the time for each sample.
macro_rules! numbers {
    ($($int:ident $at:ident),*) => {$(
        #[inline(always)]
        pub fn $int(&mut self) -> Parsed<$int> {
            self.endian.$at(self.take(size_of::<$int>() as u64)?, 0).ok_or(Malformed)
        }
    )*};
}

impl<'data> Cursor<'data> {
    #[inline]
    pub fn new(rest: &'data [u8], endian: Endian) -> Self {
        Self { rest, endian }
    }

    #[inline(always)]
    fn run<T>(&mut self, mut parser: impl Parser<&'data [u8], Output = T, Error = ()>) -> Parsed<T> {
        let (rest, value) = parser.parse_complete(self.rest).map_err(|_| Malformed)?;
        self.rest = rest;
        Ok(value)
    }

    numbers!(u16 u16_at, u32 u32_at, u64 u64_at);

    pub fn u8(&mut self) -> Parsed<u8> {
        self.run(number::u8)
    }

    #[inline(always)]
    pub fn i32(&mut self) -> Parsed<i32> {
        self.u32().map(u32::cast_signed)
    }

    #[inline(always)]
    pub fn take(&mut self, length: u64) -> Parsed<&'data [u8]> {
        self.rest.split_off(..usize::try_from(length).map_err(|_| Malformed)?).ok_or(Malformed)
    }

    #[inline]
    pub fn words(&mut self, count: u64) -> Parsed<Words<'data>> {
        Ok(Words::new(self.take(count.checked_mul(8).ok_or(Malformed)?)?, self.endian))
    }

    /// Bytes behind a 32-bit length.
    #[inline(always)]
    pub fn sized32(&mut self) -> Parsed<&'data [u8]> {
        let length = self.u32()?;
        self.take(length.into())
    }

    /// Bytes behind a 64-bit length.
    #[inline]
    pub fn sized64(&mut self) -> Parsed<&'data [u8]> {
        let length = self.u64()?;
        self.take(length)
    }

    /// Bytes up to a NUL, which is consumed too.
    pub fn c_string(&mut self) -> Parsed<&'data [u8]> {
        self.run(nom::sequence::terminated(nom::bytes::complete::take_till(|byte| byte == 0), number::u8))
    }

    /// perf's string: a 32-bit length, then text padded with NULs.
    pub fn string(&mut self) -> Parsed<String> {
        self.sized32().map(text)
    }

    /// Reads `count` items. The count comes from the file, so it never sizes the allocation.
    pub fn repeat<T>(&mut self, count: u64, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        (0..count).map(|_| item(self)).collect()
    }

    /// Items behind a 32-bit count.
    pub fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let count = self.u32()?;
        self.repeat(count.into(), item)
    }
}

/// The bytes before the first NUL.
pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// The text before the first NUL.
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(until_nul(bytes)).into_owned()
}
