//! Reads one recording's part of a table, and checks its types and ids.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ListArray, RecordBatch, StringArray};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use rayon::prelude::*;

use crate::dataset::layout::{self, DATA_FILE};
use crate::error::Error;

/// More rows than a row group has, so that each is read in one piece.
const BATCH_ROWS: usize = 1 << 20;

pub(super) struct TableFile {
    path: Arc<Path>,
    bytes: Bytes,
    metadata: ArrowReaderMetadata,
}

impl TableFile {
    pub fn open(folder: &Path, table: &str, recording: &str) -> Result<Self, Error> {
        let path = layout::partition(folder, table, recording).join(DATA_FILE);
        let bytes = File::open(&path).and_then(|file| perfdig_parser::input::map(&file));
        let bytes = bytes.map_err(|cause| Error::read(&path, cause))?;
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        Ok(Self { metadata: decode(&path, || ArrowReaderMetadata::load(&bytes, options))?, path: path.into(), bytes })
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// The rows in order, with the columns that are `wanted`. A row group for each thread is decoded at a time.
    pub fn rows(&self, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Result<Rows, Error>> + '_ {
        let fields = self.metadata.schema().fields().iter().enumerate();
        let wanted = fields.filter(|(_, field)| field.name() != "recording" && wanted(field.name()));
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), wanted.map(|(index, _)| index));
        let (groups, threads) = (self.metadata.metadata().num_row_groups(), rayon::current_num_threads());
        (0..groups).step_by(threads).flat_map(move |first| {
            let groups = (first..groups.min(first + threads)).into_par_iter();
            groups.flat_map_iter(|group| self.group(group, mask.clone())).collect::<Vec<_>>()
        })
    }

    fn group(&self, group: usize, mask: ProjectionMask) -> Vec<Result<Rows, Error>> {
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(self.bytes.clone(), self.metadata.clone());
        let rows = self.metadata.metadata().row_group(group).num_rows().clamp(1, BATCH_ROWS as i64);
        let reader = reader.with_row_groups(vec![group]).with_projection(mask).with_batch_size(rows as usize);
        match decode(&self.path, || Ok(reader.build()?.collect::<Result<Vec<_>, _>>()?)) {
            Ok(batches) => batches.into_iter().map(|batch| Ok(Rows { path: self.path.clone(), batch })).collect(),
            Err(error) => vec![Err(error)],
        }
    }
}

/// The Parquet decoder panics at some kinds of damage.
fn decode<T>(path: &Path, decode: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, Error> {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(decode));
    let outcome = outcome.map_err(|_| Error::read(path, "the dataset is damaged: this file cannot be decoded"))?;
    outcome.map_err(|cause| Error::read(path, cause))
}

/// A column of integers of either width.
pub(super) struct Numbers {
    values: Values,
    nulls: Option<NullBuffer>,
}

enum Values {
    Narrow(ScalarBuffer<i32>),
    Wide(ScalarBuffer<i64>),
}

impl Numbers {
    fn new(array: &ArrayRef) -> Option<Self> {
        let narrow = array.as_primitive_opt::<Int32Type>().map(|array| Values::Narrow(array.values().clone()));
        let wide = || array.as_primitive_opt::<Int64Type>().map(|array| Values::Wide(array.values().clone()));
        Some(Self { values: narrow.or_else(wide)?, nulls: array.nulls().cloned() })
    }

    /// The bits of a row's number, widened with its sign.
    #[inline]
    pub fn get(&self, row: usize) -> Option<u64> {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| match &self.values {
            Values::Narrow(values) => values[row] as u64,
            Values::Wide(values) => values[row] as u64,
        })
    }

    /// The same, with 0 for null.
    #[inline]
    pub fn at(&self, row: usize) -> u64 {
        self.get(row).unwrap_or(0)
    }
}

/// A column of lists of integers.
pub(super) struct NumberLists(ListArray, Numbers);

impl NumberLists {
    #[inline]
    pub fn get(&self, row: usize) -> impl ExactSizeIterator<Item = u64> + '_ {
        let offsets = self.0.value_offsets();
        (offsets[row] as usize..offsets[row + 1] as usize).map(|index| self.1.at(index))
    }
}

/// A column of text.
pub(super) struct Texts(StringArray);

impl Texts {
    #[inline]
    pub fn get(&self, row: usize) -> Option<&str> {
        self.0.is_valid(row).then(|| self.0.value(row))
    }

    pub fn at(&self, row: usize) -> String {
        self.get(row).unwrap_or_default().to_owned()
    }

    /// The value that `names` gives a row's text.
    #[inline]
    pub fn choice<T: Copy>(&self, row: usize, names: &[(T, &str)]) -> Option<T> {
        let text = self.get(row)?;
        names.iter().find(|(_, name)| *name == text).map(|&(value, _)| value)
    }
}

/// Consecutive rows.
pub(super) struct Rows {
    path: Arc<Path>,
    batch: RecordBatch,
}

impl Rows {
    pub fn indices(&self) -> std::ops::Range<usize> {
        0..self.batch.num_rows()
    }

    pub fn damage(&self, fault: &str) -> Error {
        Error::read(&*self.path, format!("the dataset is damaged: {fault}"))
    }

    /// A column, as `convert` sees it.
    pub fn column<'a, T>(&'a self, name: &str, convert: impl FnOnce(&'a ArrayRef) -> Option<T>) -> Result<T, Error> {
        let column = self.batch.column_by_name(name).and_then(convert);
        column.ok_or_else(|| self.damage(&format!("the column {name} is missing or has another type")))
    }

    fn each<T, const N: usize>(&self, names: [&str; N], convert: fn(&ArrayRef) -> Option<T>) -> Result<[T; N], Error> {
        let columns: Vec<T> = names.iter().map(|name| self.column(name, convert)).collect::<Result<_, _>>()?;
        Ok(columns.try_into().unwrap_or_else(|_| unreachable!("there is one for each name")))
    }

    pub fn numbers<const N: usize>(&self, names: [&str; N]) -> Result<[Numbers; N], Error> {
        self.each(names, Numbers::new)
    }

    pub fn texts<const N: usize>(&self, names: [&str; N]) -> Result<[Texts; N], Error> {
        self.each(names, |array| array.as_string_opt().cloned().map(Texts))
    }

    pub fn lists<const N: usize>(&self, names: [&str; N]) -> Result<[NumberLists; N], Error> {
        self.each(names, |array| {
            let lists = array.as_list_opt()?;
            Some(NumberLists(lists.clone(), Numbers::new(lists.values())?))
        })
    }

    /// What the stored id `id` has become.
    #[inline]
    pub fn resolve<I: Copy>(&self, id: u64, known: &[I]) -> Result<I, Error> {
        known.get(id as usize).copied().ok_or_else(|| self.damage(&format!("no row has the id {id}")))
    }

    /// The same for a whole column. Null counts as 0, which stands for none.
    pub fn ids<I: Copy>(&self, name: &str, known: &[I]) -> Result<Vec<I>, Error> {
        let [ids] = self.numbers([name])?;
        self.indices().map(|row| self.resolve(ids.at(row), known)).collect()
    }

    /// Ids are positions, so a tool that has reordered or dropped rows must not go unnoticed.
    pub fn check_ids_from(&self, first: usize) -> Result<(), Error> {
        let [ids] = self.numbers(["id"])?;
        let is_in_order = self.indices().all(|row| ids.get(row) == Some((first + row) as u64));
        if is_in_order { Ok(()) } else { Err(self.damage("the ids do not count up from 0")) }
    }
}
