//! One rectangle of results, written as aligned text, CSV or JSON.

use std::io::{self, Write};

use serde_json::{Map, Value};
use unicode_width::UnicodeWidthStr;

use crate::text::printable;

/// The forms in which every table can be had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// For people, and perf's own layout where perf has the command.
    #[default]
    Text,
    /// One rectangle with a line of column names.
    Csv,
    /// One document.
    Json,
}

/// Named columns, and rows with a value for each. Null stands for a missing value.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// The names, in `snake_case`.
    pub columns: Vec<String>,
    /// The rows.
    pub rows: Vec<Vec<Value>>,
}

impl Table {
    /// A table with no rows.
    pub fn new(columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: columns.into_iter().map(Into::into).collect(), rows: Vec::new() }
    }

    /// The rows as an array of objects.
    pub fn to_json(&self) -> Value {
        let object = |row: &Vec<Value>| self.columns.iter().cloned().zip(row.iter().cloned()).collect::<Map<_, _>>();
        self.rows.iter().map(object).collect()
    }

    /// Writes the table. As JSON it is `{"rows": [...]}`.
    pub fn write(&self, format: Format, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Text => self.write_text(out),
            Format::Csv => write_csv(&self.columns, &self.rows, out),
            Format::Json => write_json(&serde_json::json!({ "rows": self.to_json() }), out),
        }
    }

    /// Numbers stand to the right of their column, and all else to the left.
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let heading = self.columns.iter().map(|name| printable(name).into_owned()).collect();
        let cells = |row: &Vec<Value>| row.iter().map(|value| printable(&plain(value)).into_owned()).collect();
        let lines: Vec<Vec<String>> = [heading].into_iter().chain(self.rows.iter().map(cells)).collect();
        let layout = |column: usize| {
            let width = lines.iter().map(|line| line[column].width()).max().unwrap_or(0);
            (width, self.rows.iter().any(|row| row[column].is_number()))
        };
        let layouts: Vec<(usize, bool)> = (0..self.columns.len()).map(layout).collect();
        for line in &lines {
            let pad = |(cell, &(width, is_number)): (&String, &(usize, bool))| {
                let padding = " ".repeat(width - cell.width());
                if is_number { padding + cell } else { cell.clone() + &padding }
            };
            writeln!(out, "{}", line.iter().zip(&layouts).map(pad).collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Writes CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front.
pub fn write_csv(
    columns: &[String],
    rows: impl IntoIterator<Item = impl AsRef<[Value]>>,
    out: &mut impl Write,
) -> io::Result<()> {
    let as_text = |text: &str| {
        let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        format!("{guard}{}", printable(text))
    };
    // The csv crate would hide the kind of an error, and a closed pipe must stay one.
    let io_error = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(columns.iter().map(|name| as_text(name))).map_err(io_error)?;
    for row in rows {
        let cell = |value: &Value| if value.is_number() { value.to_string() } else { as_text(&plain(value)) };
        writer.write_record(row.as_ref().iter().map(cell)).map_err(io_error)?;
    }
    writer.flush()
}

/// Writes one JSON document and ends its line.
pub fn write_json(document: &impl serde::Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, document)?;
    writeln!(out)
}
