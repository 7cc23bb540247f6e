//! Gathers a listing's text or rows between flushes, and writes the numbers that perf's listings share.

use std::io::{self, Write};

use serde_json::Value;

use crate::row_stream::RowStream;
use crate::script::put::Put;
use crate::table::Format;

/// Text or rows on their way to the output.
pub(super) struct Listing<'out, W> {
    pub format: Format,
    /// For [`Format::Text`].
    pub text: Vec<u8>,
    /// For the other formats.
    pub rows: Vec<Vec<Value>>,
    stream: RowStream,
    out: &'out mut W,
}

impl<'out, W: Write + Send> Listing<'out, W> {
    pub fn new(format: Format, columns: &[&str], out: &'out mut W) -> Self {
        Self { format, text: Vec::new(), rows: Vec::new(), stream: RowStream::new(format, columns), out }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.write_all(&self.text)?;
        self.stream.write(&self.rows, Vec::as_slice, self.out)?;
        self.text.clear();
        self.rows.clear();
        Ok(())
    }

    /// Ends the listing. A JSON document gets `more` as further members.
    pub fn finish(mut self, more: &[(&str, Value)]) -> io::Result<()> {
        self.flush()?;
        self.stream.finish(more, self.out)
    }
}

/// Seconds with six decimals, at least `width` wide.
#[inline]
pub(super) fn put_seconds(text: &mut Vec<u8>, nanoseconds: u64, width: usize) -> &mut Vec<u8> {
    text.decimal(nanoseconds / 1_000_000_000, width - 7).text(".").zero_padded(nanoseconds % 1_000_000_000 / 1000, 6)
}

/// Milliseconds with three decimals and a space after them, with room for `digits` before the point.
#[inline]
pub(super) fn put_milliseconds(text: &mut Vec<u8>, nanoseconds: u64, digits: usize) -> &mut Vec<u8> {
    text.decimal(nanoseconds / 1_000_000, digits).text(".").zero_padded(nanoseconds % 1_000_000 / 1000, 3).text(" ")
}
