//! Writes Parquet with row groups and their columns encoded on all threads.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Encoding, Type, ZstdLevel};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{DeltaBinaryPackedEncoderOptions, EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;
use rayon::prelude::*;

/// Columns whose numbers mostly rise in small steps.
const RISING: [&str; 6] = ["id", "time", "wall_time", "sample_id", "next_sample_id", "stack_id"];
/// Columns of numbers that come again and again, in no order.
const FEW_VALUES: [&str; 3] = ["hash", "function_offset", "line"];
/// Columns whose values hardly ever repeat.
const UNIQUE: [&str; 3] = ["payload", "fields", "body"];
/// Room for all the function names of a row group, so that none is ever stored twice.
const DICTIONARY_BYTES: usize = 64 << 20;

/// How hard zstd works, by its level.
#[derive(Clone, Copy)]
pub(crate) enum Effort {
    Quick = 1,
    /// The first level whose window spans a page, and so finds the stacks that another process had.
    ForKeeping = 3,
}

fn properties(schema: &SchemaDescriptor, effort: Effort) -> WriterProperties {
    // Short blocks keep one long pause between samples from widening many differences.
    let blocks = DeltaBinaryPackedEncoderOptions::try_new(128, 4).expect("the layout is constant");
    let mut properties = WriterProperties::builder()
        .set_delta_binary_packed_encoder_options(blocks)
        .set_created_by(super::WRITER.into())
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(effort as i32).expect("the level is constant")))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_data_page_row_count_limit(usize::MAX)
        .set_write_batch_size(8192);
    for column in schema.columns() {
        let path = || column.path().clone();
        let is_integer = matches!(column.physical_type(), Type::INT32 | Type::INT64);
        // zstd finds repeated runs of plain numbers, which a dictionary's packed bits would hide from it.
        if (is_integer && !FEW_VALUES.contains(&column.name())) || UNIQUE.contains(&column.name()) {
            properties = properties.set_column_dictionary_enabled(path(), false);
        }
        if is_integer && RISING.contains(&column.name()) {
            properties = properties.set_column_encoding(path(), Encoding::DELTA_BINARY_PACKED);
        }
        if column.max_rep_level() > 0 || UNIQUE.contains(&column.name()) {
            properties = properties.set_column_statistics_enabled(path(), EnabledStatistics::None);
        }
    }
    properties.build()
}

/// Keeps the kind of a failure to write, since a closed pipe must stay one.
fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

/// The file holds no Arrow schema, so text that came as a dictionary is read back as plain text.
pub(crate) struct ParquetFile<W: Write> {
    writer: SerializedFileWriter<W>,
    factory: ArrowRowGroupWriterFactory,
}

impl<W: Write + Send> ParquetFile<W> {
    pub fn new(out: W, schema: SchemaRef, effort: Effort) -> io::Result<Self> {
        let columns = ArrowSchemaConverter::new().with_coerce_types(true).convert(&schema).map_err(to_io)?;
        let writer = SerializedFileWriter::new(out, columns.root_schema_ptr(), Arc::new(properties(&columns, effort)));
        let writer = writer.map_err(to_io)?;
        Ok(Self { factory: ArrowRowGroupWriterFactory::try_new(&writer, schema).map_err(to_io)?, writer })
    }

    /// Adds a row group for each part that has rows. Only one for each thread is in memory at a time.
    pub fn write<Part: Sync>(&mut self, parts: &[Part], build: impl Fn(&Part) -> RecordBatch + Sync) -> io::Result<()> {
        for parts in parts.chunks(rayon::current_num_threads()) {
            let factory = &self.factory;
            let batches = parts.par_iter().map(&build).filter(|batch| batch.num_rows() > 0);
            let groups: Result<Vec<_>> = batches.map(|batch| encode(factory, &batch)).collect();
            groups.and_then(|groups| groups.into_iter().try_for_each(|group| self.append(group))).map_err(to_io)?;
        }
        Ok(())
    }

    fn append(&mut self, columns: Vec<ArrowColumnChunk>) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        columns.into_iter().try_for_each(|column| column.append_to_row_group(&mut group))?;
        group.close().map(drop)
    }

    pub fn add_metadata(&mut self, key: &str, value: String) {
        self.writer.append_key_value_metadata(KeyValue::new(key.into(), value));
    }

    pub fn finish(self) -> io::Result<()> {
        self.writer.close().map(drop).map_err(to_io)
    }
}

fn encode(factory: &ArrowRowGroupWriterFactory, batch: &RecordBatch) -> Result<Vec<ArrowColumnChunk>> {
    let columns = batch.schema_ref().fields().par_iter().zip(batch.columns());
    let leaves: Vec<_> = columns.map(|(field, array)| compute_leaves(field, array)).collect::<Result<_>>()?;
    let leaves: Vec<_> = leaves.into_iter().flatten().collect();
    // The number of the row group matters only to encryption.
    let writers = factory.create_column_writers(0)?.into_par_iter().zip(leaves).with_max_len(1);
    writers.map(|(mut writer, leaf)| writer.write(&leaf).and_then(|()| writer.close())).collect()
}
