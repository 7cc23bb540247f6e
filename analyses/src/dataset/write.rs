//! Adds recordings to a dataset, each whole or not at all.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt64Type};
use arrow_array::{ArrayRef, ListArray, RecordBatch};
use arrow_schema::{DataType, Field};
use perfdig_parser::Header;
use rayon::prelude::*;
use tempfile::TempDir;

use super::layout::{self, DATA_FILE, MARKER, RECORDINGS};
use super::members::{Open, Provenance, is_more_complete};
use super::read::Entry;
use crate::error::Error;
use crate::export::parquet_file::ParquetFile;
use crate::export::tables::{self, Chunk, Scope, Streams, Table};
use crate::input::Input;
use crate::needs::Needs;

/// Whoever changes the dataset's folder holds a lock on this file. In a staging folder, its owner does.
const LOCK: &str = ".lock";
const STAGING_PREFIX: &str = ".staging-";

/// How recordings are added.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to read debug information for inlined functions and source lines.
    pub inline: bool,
    /// What to note about each recording.
    pub labels: BTreeMap<String, String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { inline: true, labels: BTreeMap::new() }
    }
}

/// What became of a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Added {
    /// It is in the dataset now.
    New,
    /// It was there before, and nothing has changed.
    Already,
}

/// A dataset that is open for adding. Any number of threads and processes can add at once.
pub struct Dataset {
    folder: PathBuf,
    /// Tells other writers that the staging folder is in use.
    staging_lock: Option<File>,
    staging: Option<TempDir>,
    /// A folder that was made for a dataset is removed again if nothing gets into it.
    is_new_folder: bool,
}

fn lock(folder: &Path) -> io::Result<File> {
    let file = File::create(folder.join(LOCK))?;
    file.lock()?;
    Ok(file)
}

fn visible_entries(folder: &Path) -> io::Result<usize> {
    let is_visible = |entry: &fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    Ok(fs::read_dir(folder)?.flatten().filter(is_visible).count())
}

/// Removes what writers that were killed have left.
fn remove_abandoned_staging(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        let is_staging = entry.file_name().as_encoded_bytes().starts_with(STAGING_PREFIX.as_bytes());
        if is_staging && File::open(entry.path().join(LOCK)).is_ok_and(|file| file.try_lock().is_ok()) {
            // Another user's leftovers may be out of reach, and do no harm.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    Ok(())
}

impl Dataset {
    /// Opens the dataset in `folder`, or prepares one if that is missing or empty.
    pub fn create_or_open(folder: &Path) -> Result<Self, Error> {
        let explain = |cause: io::Error| io::Error::new(cause.kind(), format!("{}: {cause}", folder.display()));
        let is_new_folder = !folder.exists();
        fs::create_dir_all(folder).map_err(explain)?;
        let mut dataset = Self { folder: folder.to_owned(), staging_lock: None, staging: None, is_new_folder };
        // The marker is written before all else, so it is looked for last.
        if visible_entries(folder).map_err(explain)? > 0 {
            if !folder.join(MARKER).exists() {
                return Err(Error::Unanswerable(format!("{} is neither empty nor a dataset", folder.display())));
            }
            layout::check_version(folder)?;
        }
        dataset.start_staging().map_err(explain)?;
        Ok(dataset)
    }

    fn start_staging(&mut self) -> io::Result<()> {
        let _lock = lock(&self.folder)?;
        remove_abandoned_staging(&self.folder)?;
        let staging = self.staging.insert(tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(&self.folder)?);
        self.staging_lock = Some(lock(staging.path())?);
        Ok(())
    }

    /// Whether it holds no recordings.
    pub fn is_empty(&self) -> Result<bool, Error> {
        Ok(layout::recordings(&self.folder).map_err(|cause| Error::read(&self.folder, cause))?.is_empty())
    }

    /// The folder of unfinished files, which is removed when this is dropped.
    pub fn staging(&self) -> &Path {
        self.staging.as_ref().map_or(&self.folder, TempDir::path)
    }

    /// Whether it has the recording, and not just a cut-off copy of the one with this header.
    fn contains(&self, recording: &str, header: &Header) -> bool {
        let stored = || Entry::read(&self.folder, recording.into())?.header();
        layout::partition(&self.folder, RECORDINGS, recording).exists()
            && !stored().is_ok_and(|(stored, _)| is_more_complete(header, &stored))
    }

    /// Adds the recording at `path`, which is one of [`super::members`], unless the dataset has it.
    pub fn add(&self, path: &Path, open: &Open<'_>, options: &Options) -> Result<Added, Error> {
        let (mut recording, input) = (Provenance::of(path, open)?, open(path)?);
        let header = input.header().clone();
        if self.contains(&recording.id, &header) {
            return Ok(Added::Already);
        }
        recording.labels.extend(options.labels.clone());
        let staged = tempfile::tempdir_in(self.staging())?;
        let tables = write_tables(input, &recording, options.inline, staged.path())?;
        Ok(self.commit(staged.path(), &tables, &recording.id, &header)?)
    }

    /// Adds many on all threads, and tells `report` about each as it ends. A failure to write stops all.
    pub fn add_all(
        &self,
        paths: &[PathBuf],
        open: &Open<'_>,
        options: &Options,
        report: impl Fn(&Path, Result<Added, Error>) + Sync,
    ) -> Result<(), Error> {
        // A thread that waits picks up other work, so only a fixed number of loops keeps few recordings in memory.
        let unclaimed = AtomicUsize::new(0);
        (0..rayon::current_num_threads()).into_par_iter().with_max_len(1).try_for_each(|_| {
            while let Some(path) = paths.get(unclaimed.fetch_add(1, Ordering::Relaxed)) {
                match self.add(path, open, options) {
                    Err(error @ (Error::Write(_) | Error::Usage(_) | Error::Symbols(_))) => {
                        unclaimed.store(paths.len(), Ordering::Relaxed);
                        return Err(error);
                    }
                    outcome => report(path, outcome),
                }
            }
            Ok(())
        })
    }

    /// Moves the partitions into place, the last of `tables` first, so that no row appears before what it refers to.
    fn commit(&self, staged: &Path, tables: &[String], recording: &str, header: &Header) -> io::Result<Added> {
        let _lock = lock(&self.folder)?;
        if self.contains(recording, header) {
            return Ok(Added::Already);
        }
        if !self.folder.join(MARKER).exists() {
            fs::write(staged.join(MARKER), layout::marker())?;
            fs::rename(staged.join(MARKER), self.folder.join(MARKER))?;
        }
        let partition = |table: &String| layout::partition(&self.folder, table, recording);
        // Most of these do not exist. Any that does is from a commit that was cut short, or of a cut-off copy.
        let remove_partitions = || tables.iter().for_each(|table| drop(fs::remove_dir_all(partition(table))));
        remove_partitions();
        let moved = tables.iter().rev().try_for_each(|table| {
            fs::create_dir_all(self.folder.join(table))?;
            fs::rename(staged.join(table), partition(table))
        });
        moved.inspect_err(|_| remove_partitions()).map(|()| Added::New)
    }
}

impl Drop for Dataset {
    fn drop(&mut self) {
        (self.staging_lock, self.staging) = (None, None);
        let holds_only_the_lock = || fs::read_dir(&self.folder).is_ok_and(|entries| entries.count() <= 1);
        if self.is_new_folder && holds_only_the_lock() {
            // Either fails if another writer has come meanwhile, and then the folder must stay.
            let _ = fs::remove_file(self.folder.join(LOCK));
            let _ = fs::remove_dir(&self.folder);
        }
    }
}

/// Writes `folder/TABLE/data.parquet` for each table, and returns their names.
fn write_tables(input: Input, recording: &Provenance, inline: bool, folder: &Path) -> Result<Vec<String>, Error> {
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
    Ok(Table::all(&profile.header).into_iter().map(|table| table.name).collect())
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
                self.open.push((table, ParquetFile::new(file, schema)?));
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
