//! The result of a query, and the forms in which it is written.

use std::io::{self, Write};

use arrow_ipc::writer::FileWriter;
use polars::prelude::{AnyValue, Categories, Column, DataFrame, DataType, PolarsResult};
use serde::ser::{Serialize, Serializer};
use serde_json::Value;

use super::crossing::from_polars;
use super::integers::is_address;
use super::refusal;
use crate::error::Error;
use crate::export::parquet_file::{Effort, ParquetFile};
use crate::export::sample_table::arrow_failure;
use crate::table::{Format, Table, write_csv, write_json};

const ROW_GROUP_ROWS: usize = 64 << 10;

/// The rows that a query gave.
pub struct Answer(pub DataFrame);

fn hexadecimal(bytes: &[u8]) -> Value {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()
}

fn to_json(value: AnyValue<'_>) -> Value {
    match value {
        AnyValue::Null => Value::Null,
        AnyValue::Boolean(value) => value.into(),
        AnyValue::Binary(bytes) => hexadecimal(bytes),
        AnyValue::BinaryOwned(bytes) => hexadecimal(&bytes),
        AnyValue::List(items) | AnyValue::Array(items, _) => items.rechunk().iter().map(to_json).collect(),
        AnyValue::Struct(_, _, fields) => {
            fields.iter().map(|field| field.name().as_str()).zip(value._iter_struct_av().map(to_json)).collect()
        }
        value if value.dtype().is_integer() => {
            let number = value.extract::<i128>().and_then(serde_json::Number::from_i128);
            number.map_or_else(|| value.to_string().into(), Value::Number)
        }
        // The text of a decimal is exact, and is also that of the nearest float.
        AnyValue::Decimal(..) => value.to_string().parse::<f64>().ok().into(),
        value if value.dtype().is_float() => value.extract::<f64>().into(),
        value => value.get_str().map_or_else(|| value.to_string(), str::to_owned).into(),
    }
}

impl Answer {
    fn names(&self) -> Vec<String> {
        self.0.columns().iter().map(|column| column.name().to_string()).collect()
    }

    /// Made one at a time, since a row of values takes far more room than its share of the columns.
    fn rows(&self) -> impl Iterator<Item = Vec<Value>> + '_ {
        let cell = |row: usize| move |column: &Column| column.get(row).map_or(Value::Null, to_json);
        (0..self.0.height()).map(move |row| self.0.columns().iter().map(cell(row)).collect())
    }

    /// Writes it as a table for people, in which addresses are hexadecimal, or as CSV or JSON.
    pub fn write(&self, format: Format, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Csv => write_csv(&self.names(), self.rows(), out),
            Format::Json => write_json(&Document { rows: Objects(self) }, out),
            Format::Text => {
                let mut table = Table { columns: self.names(), rows: self.rows().collect() };
                for column in (0..table.columns.len()).filter(|&column| is_address(&table.columns[column])) {
                    for cell in table.rows.iter_mut().map(|row| &mut row[column]) {
                        *cell = cell.as_u64().map_or_else(|| cell.take(), |address| format!("{address:#x}").into());
                    }
                }
                table.write(format, out)
            }
        }
    }

    /// Writes it as a Parquet file.
    pub fn write_parquet(&self, out: impl Write + Send) -> Result<(), Error> {
        let part = |start: usize, rows| from_polars(&self.0.slice(start as i64, rows)).map_err(refusal);
        let mut file = ParquetFile::new(out, part(0, 0)?.schema(), Effort::Quick)?;
        let starts: Vec<usize> = (0..self.0.height()).step_by(ROW_GROUP_ROWS).collect();
        for starts in starts.chunks(rayon::current_num_threads()) {
            let batches: Vec<_> = starts.iter().map(|&start| part(start, ROW_GROUP_ROWS)).collect::<Result<_, _>>()?;
            file.write(&batches, Clone::clone)?;
        }
        Ok(file.finish()?)
    }

    /// Writes it as an Arrow IPC file. Text in lists is dictionary-encoded, since stacks repeat few names very often.
    pub fn write_arrow(&self, out: impl Write) -> Result<(), Error> {
        let list_of = |kind| DataType::List(Box::new(kind));
        let (spelled, keyed) = (list_of(DataType::String), list_of(DataType::from_categories(Categories::global())));
        let encode = |column: &Column| column.cast(if *column.dtype() == spelled { &keyed } else { column.dtype() });
        let columns = self.0.columns().iter().map(encode).collect::<PolarsResult<_>>();
        let batch = columns.and_then(|columns| from_polars(&DataFrame::new(self.0.height(), columns)?));
        let batch = batch.map_err(refusal)?;
        let mut writer = FileWriter::try_new(out, batch.schema_ref()).map_err(arrow_failure)?;
        writer.write(&batch).and_then(|()| writer.finish()).map_err(arrow_failure)
    }
}

#[derive(serde::Serialize)]
struct Document<'a> {
    rows: Objects<'a>,
}

struct Objects<'a>(&'a Answer);

impl Serialize for Objects<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let names = self.0.names();
        serializer.collect_seq(self.0.rows().map(|row| names.iter().cloned().zip(row).collect::<Value>()))
    }
}
