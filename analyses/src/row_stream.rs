//! Writes a table too long to keep as CSV or JSON, a stretch of rows at a time, on all threads.

use std::io::{self, Write};

use serde::Serializer as _;
use serde_json::Value;

use crate::parallel::write_in_order;
use crate::table::{Format, write_csv};

const ROWS_IN_PIECE: usize = 1024;

/// A table on its way out. For [`Format::Text`] it writes nothing.
pub(crate) struct RowStream {
    format: Format,
    columns: Vec<String>,
    has_rows: bool,
}

impl RowStream {
    pub fn new(format: Format, columns: &[&str]) -> Self {
        Self { format, columns: columns.iter().map(|&name| name.into()).collect(), has_rows: false }
    }

    /// Writes the `row` of each item.
    pub fn write<'item, Item: Sync, Row: AsRef<[Value]>>(
        &mut self,
        items: &'item [Item],
        row: impl Fn(&'item Item) -> Row + Sync,
        out: &mut (impl Write + Send),
    ) -> io::Result<()> {
        let pieces: Vec<_> = items.chunks(ROWS_IN_PIECE).collect();
        write_in_order(out, pieces.len(), |index, text| {
            self.put(pieces[index].iter().map(&row), index == 0 && !self.has_rows, text).expect("writing to memory");
        })?;
        self.has_rows |= !items.is_empty();
        Ok(())
    }

    fn put(&self, rows: impl Iterator<Item = impl AsRef<[Value]>>, opens: bool, text: &mut Vec<u8>) -> io::Result<()> {
        match self.format {
            Format::Text => {}
            Format::Csv => {
                write_csv(&self.columns, rows, text)?;
                let heading_end = memchr::memchr(b'\n', text).filter(|_| !opens);
                text.drain(..heading_end.map_or(0, |end| end + 1));
            }
            Format::Json => {
                text.extend(if opens { &b"{\"rows\":["[..] } else { b"" });
                for (index, row) in rows.enumerate() {
                    text.extend(if opens && index == 0 { &b"\n"[..] } else { b",\n" });
                    serde_json::Serializer::new(&mut *text).collect_map(self.columns.iter().zip(row.as_ref()))?;
                }
            }
        }
        Ok(())
    }

    /// Ends the table. A JSON document gets `more` as further members.
    pub fn finish(self, more: &[(&str, Value)], out: &mut impl Write) -> io::Result<()> {
        let mut text = Vec::new();
        if !self.has_rows {
            self.put(std::iter::empty::<[Value; 0]>(), true, &mut text)?;
        }
        if self.format == Format::Json {
            write!(text, "\n]")?;
            more.iter().try_for_each(|(key, value)| write!(text, ",\n\"{key}\":{value}"))?;
            writeln!(text, "}}")?;
        }
        out.write_all(&text)
    }
}
