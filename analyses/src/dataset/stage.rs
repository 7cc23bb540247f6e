//! Converts one recording into a Parquet file for each table, in a folder that readers do not see.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt64Type};
use arrow_array::{ArrayRef, ListArray, RecordBatch};
use arrow_schema::{DataType, Field};
use rayon::prelude::*;

use super::layout::DATA_FILE;
use super::members::Provenance;
use crate::error::Error;
use crate::export::parquet_file::{Effort, ParquetFile};
use crate::export::tables::{self, Chunk, Scope, Streams, Table};
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::Profile;

/// Writes `folder/TABLE/data.parquet` for each table.
pub(super) fn write_tables(
    input: Input,
    recording: &Provenance,
    inline: bool,
    folder: &Path,
) -> Result<Profile, Error> {
    let needs = Needs { inlined: inline, lines: inline, side: tables::side_kinds(), ..Needs::stacks() };
    let (needs, filter) = (tables::recorded_needs(input.header(), needs), input.filter.clone());
    let (mut streams, mut files) = (Streams::new(false), Files { folder, open: Vec::new() });
    let profile = input.load(&needs, |profile, batches| {
        streams.add(profile, batches);
        streams.add_kernel_symbols(profile, batches);
        let Some(chunks) = streams.take_full() else { return Ok(()) };
        let scope = Scope { recording: Some(recording), ..Scope::new(profile, &filter, &streams) };
        Ok(files.write(&scope, &chunks, Table::is_stream)?)
    })?;
    if !streams.has_counters() {
        crate::export::sampled_events(&profile)?;
    }
    let chunks = streams.take_rest();
    files.write(&Scope { recording: Some(recording), ..Scope::new(&profile, &filter, &streams) }, &chunks, |_| true)?;
    files.open.into_par_iter().try_for_each(|(_, file)| file.finish())?;
    Ok(profile)
}

struct Files<'folder> {
    folder: &'folder Path,
    open: Vec<(Table, ParquetFile<File>)>,
}

impl Files<'_> {
    fn write(&mut self, scope: &Scope<'_>, chunks: &[Chunk], is_due: fn(&Table) -> bool) -> io::Result<()> {
        for table in Table::all(&scope.profile.header).into_iter().filter(is_due) {
            if !self.open.iter().any(|(other, _)| other.name == table.name) {
                fs::create_dir(self.folder.join(&table.name))?;
                let file = File::create(self.folder.join(&table.name).join(DATA_FILE))?;
                let schema = with_signs(table.empty(scope)).schema();
                self.open.push((table, ParquetFile::new(file, schema, Effort::ForKeeping)?));
            }
        }
        let files = self.open.par_iter_mut().with_max_len(1);
        files.try_for_each(|(table, file)| file.write(&table.parts(scope, chunks), |part| with_signs(part())))
    }
}

/// Spark has no unsigned numbers, so their bits are stored as signed ones.
fn with_signs(batch: RecordBatch) -> RecordBatch {
    fn signed(array: &ArrayRef) -> ArrayRef {
        match array.data_type() {
            DataType::UInt64 => Arc::new(array.as_primitive::<UInt64Type>().unary::<_, Int64Type>(|bits| bits as i64)),
            DataType::List(element) if *element.data_type() == DataType::UInt64 => {
                let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
                let element = Arc::new(Field::new("element", DataType::Int64, true));
                Arc::new(ListArray::new(element, offsets, signed(&values), nulls))
            }
            _ => array.clone(),
        }
    }
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    RecordBatch::try_from_iter_with_nullable(columns.map(|(field, array)| (field.name(), signed(array), true)))
        .expect("the lengths are as they were")
}
