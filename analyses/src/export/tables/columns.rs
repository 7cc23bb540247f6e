//! Builds Arrow tables from rows, a column at a time.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, ListBuilder, StringBuilder};
use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, DictionaryArray, Float64Array, Int32Array, Int64Array, ListArray, RecordBatch,
    RecordBatchOptions, StringArray, UInt64Array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{Field, Schema};

use super::Scope;
use crate::profile::Id;

/// A value that a table can hold. `None` is null.
pub(super) trait Cell: Sized {
    fn array(cells: impl Iterator<Item = Self>) -> ArrayRef;
}

macro_rules! cells {
    ($($cell:ty => $array:ty, $from_values:expr;)*) => {$(
        impl Cell for $cell {
            fn array(cells: impl Iterator<Item = Self>) -> ArrayRef {
                Arc::new($from_values(cells.collect::<Vec<_>>()))
            }
        }

        impl Cell for Option<$cell> {
            fn array(cells: impl Iterator<Item = Self>) -> ArrayRef {
                Arc::new(cells.collect::<$array>())
            }
        }
    )*};
}

cells! {
    i32 => Int32Array, Int32Array::from;
    i64 => Int64Array, Int64Array::from;
    u64 => UInt64Array, UInt64Array::from;
    f64 => Float64Array, Float64Array::from;
    bool => BooleanArray, BooleanArray::from;
    &str => StringArray, StringArray::from;
    String => StringArray, StringArray::from;
    &[u8] => BinaryArray, BinaryArray::from;
}

/// An id as a cell.
#[inline]
pub(super) fn id(id: impl Id) -> i32 {
    id.index() as i32
}

/// A number for which 0 means that it is not known.
#[inline]
pub(super) fn known(number: impl Into<u64>) -> Option<i64> {
    Some(number.into() as i64).filter(|&number| number != 0)
}

/// A pid or tid, for which -1 means that it is not known.
#[inline]
pub(super) fn task_id(number: i32) -> Option<i32> {
    Some(number).filter(|&number| number != -1)
}

/// Text that is stored once: each key is a position in `texts`.
pub(super) fn keyed(keys: Int32Array, texts: &ArrayRef) -> ArrayRef {
    Arc::new(DictionaryArray::<Int32Type>::new(keys, texts.clone()))
}

/// The same text in every row.
pub(super) fn repeated(text: Option<&str>, rows: usize) -> ArrayRef {
    let keys = if text.is_some() { Int32Array::from_value(0, rows) } else { Int32Array::new_null(rows) };
    keyed(keys, &<&str>::array(text.into_iter()))
}

/// Lists with these lengths, cut from `values`.
pub(super) fn lists(lengths: impl Iterator<Item = Option<usize>> + Clone, values: ArrayRef) -> ArrayRef {
    let field = Arc::new(Field::new("element", values.data_type().clone(), true));
    let nulls: NullBuffer = lengths.clone().map(|length| length.is_some()).collect();
    let offsets = OffsetBuffer::from_lengths(lengths.map(|length| length.unwrap_or(0)));
    Arc::new(ListArray::new(field, offsets, values, Some(nulls).filter(|nulls| nulls.null_count() > 0)))
}

/// A list for each row, which `fill` appends to the values so far. `wrap` makes an array of all values.
pub(super) fn filled_lists<Row, Value>(
    rows: impl Iterator<Item = Row>,
    fill: impl Fn(Row, &mut Vec<Value>),
    wrap: impl FnOnce(Vec<Value>) -> ArrayRef,
) -> ArrayRef {
    let mut values = Vec::new();
    let length = |row| {
        let before = values.len();
        fill(row, &mut values);
        Some(values.len() - before)
    };
    let lengths: Vec<Option<usize>> = rows.map(length).collect();
    lists(lengths.iter().copied(), wrap(values))
}

/// One row that is a list of text.
pub(super) fn one_list(texts: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    let mut list = ListBuilder::new(StringBuilder::new());
    list.append_value(texts.into_iter().map(Some));
    ArrayBuilder::finish(&mut list)
}

/// A table under construction. Columns that the scope does not want are never computed.
pub(super) struct Columns<'a, Row> {
    scope: &'a Scope<'a>,
    rows: &'a [Row],
    fields: Vec<Field>,
    arrays: Vec<ArrayRef>,
}

impl<'a, Row> Columns<'a, Row> {
    /// Starts with the column that names the recording, if the scope has one.
    pub fn new(scope: &'a Scope<'a>, rows: &'a [Row]) -> Self {
        let mut columns = Self { scope, rows, fields: Vec::new(), arrays: Vec::new() };
        if let Some(recording) = scope.recording {
            columns.add_array("recording", |rows| repeated(Some(&recording.id), rows.len()));
        }
        columns
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.name() == name)
    }

    pub fn add<C: Cell>(&mut self, name: &str, cell: impl Fn(&'a Row) -> C) -> &mut Self {
        self.add_array(name, |rows| C::array(rows.iter().map(cell)))
    }

    pub fn add_array(&mut self, name: &str, array: impl FnOnce(&'a [Row]) -> ArrayRef) -> &mut Self {
        if (self.scope.wants)(name) {
            let array = array(self.rows);
            self.fields.push(Field::new(name, array.data_type().clone(), true));
            self.arrays.push(array);
        }
        self
    }

    pub fn finish(&mut self) -> RecordBatch {
        let schema = Arc::new(Schema::new(std::mem::take(&mut self.fields)));
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows.len()));
        RecordBatch::try_new_with_options(schema, std::mem::take(&mut self.arrays), &options)
            .expect("each column has a cell for each row")
    }
}
