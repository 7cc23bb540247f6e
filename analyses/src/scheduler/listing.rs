//! Writes a table too long to keep, a few rows at a time, and the numbers that perf's listings share.

use std::io::{self, Write};

use serde_json::{Map, Value};

use crate::script::put::Put;
use crate::table::{Format, Table, write_csv};

/// Text or rows on their way to the output.
pub(super) struct Listing<'out, W> {
    pub format: Format,
    /// For [`Format::Text`].
    pub text: Vec<u8>,
    /// For the other formats.
    pub table: Table,
    out: &'out mut W,
    is_started: bool,
}

impl<'out, W: Write> Listing<'out, W> {
    pub fn new(format: Format, columns: &[&str], out: &'out mut W) -> Self {
        Self { format, text: Vec::new(), table: Table::new(columns.iter().copied()), out, is_started: false }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let rows = std::mem::take(&mut self.table.rows);
        let mut skipped = 0;
        match self.format {
            Format::Text => {}
            Format::Csv => {
                write_csv(&self.table.columns, rows, &mut self.text)?;
                if std::mem::replace(&mut self.is_started, true) {
                    skipped = memchr::memchr(b'\n', &self.text).map_or(0, |heading_end| heading_end + 1);
                }
            }
            Format::Json => {
                for row in rows {
                    self.text.text(if std::mem::replace(&mut self.is_started, true) { ",\n" } else { "{\"rows\":[\n" });
                    let object: Map<String, Value> = self.table.columns.iter().cloned().zip(row).collect();
                    serde_json::to_writer(&mut self.text, &object)?;
                }
            }
        }
        self.out.write_all(&self.text[skipped..])?;
        self.text.clear();
        Ok(())
    }

    /// Ends the listing. A JSON document gets `more` as further members.
    pub fn finish(mut self, more: &[(&str, Value)]) -> io::Result<()> {
        self.flush()?;
        if self.format == Format::Json {
            self.out.write_all(if self.is_started { b"\n]" } else { b"{\"rows\":[]" })?;
            more.iter().try_for_each(|(key, value)| write!(self.out, ",\n\"{key}\":{value}"))?;
            writeln!(self.out, "}}")?;
        }
        Ok(())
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
