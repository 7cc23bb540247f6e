//! Datasets. Their tables are first rewritten without compression or encoding, so that a mutation changes a value.

use std::fs::File;
use std::path::Path;

use arrow_array::RecordBatchReader;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use perfdig_analyses::export::Format;

use crate::scene::{Scene, Subject, write};
use crate::{Target, commands, fixture};

const MAX_SAMPLES: usize = 24;

pub fn target(folder: &Path) -> Box<dyn Target> {
    let mut scene = Scene::new(&[
        commands::script_with_lines,
        commands::script_with_records,
        commands::report,
        commands::info,
        commands::timehist,
        |open| commands::export(open, Format::Arrow),
    ]);
    write(&folder.join("_perfdig.json"), &fixture("dataset-v1/_perfdig.json"));
    let original = perfdig_testdata::path("dataset-v1");
    for entry in walkdir::WalkDir::new(&original).min_depth(3).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        let relative = path.strip_prefix(&original).unwrap();
        let recording = relative.iter().nth(1).unwrap().to_string_lossy().replace("part=", "recording=");
        let max_rows = if relative.starts_with("samples") { MAX_SAMPLES } else { usize::MAX };
        scene.add(folder.join(relative), plain(&path, max_rows), &Subject::new(folder.join(recording)));
    }
    Box::new(scene)
}

fn plain(table: &Path, max_rows: usize) -> Vec<u8> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(table).unwrap()).unwrap();
    let reader = reader.with_limit(max_rows).build().unwrap();
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true);
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), reader.schema(), options).unwrap();
    reader.for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    writer.into_inner().unwrap()
}
