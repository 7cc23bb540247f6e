//! One table that stands alone, with a row for each sample and all names spelled out: as Parquet or as Arrow IPC.

use std::io::{self, Write};

use arrow_ipc::writer::FileWriter;
use arrow_schema::ArrowError;
use rayon::prelude::*;

use super::parquet_file::{Effort, ParquetFile};
use super::tables::{Chunk, Scope, Streams, Table, Vocabulary, recorded_needs};
use crate::error::Error;
use crate::filter::Filter;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::Profile;

const METADATA_KEY: &str = "perfdig";

struct Rows {
    filter: Filter,
    streams: Streams,
    vocabulary: Vocabulary,
}

impl Rows {
    fn new(input: &Input) -> Self {
        Self { filter: input.filter.clone(), streams: Streams::new(true), vocabulary: Vocabulary::default() }
    }

    fn scope<'a>(&'a mut self, profile: &'a Profile) -> Scope<'a> {
        self.vocabulary.catch_up(profile);
        Scope { vocabulary: Some(&self.vocabulary), ..Scope::new(profile, &self.filter, &self.streams) }
    }
}

/// Opens the file with the first rows, by when even a pipe has described all its events.
struct LateFile<W: Write> {
    out: Option<W>,
    file: Option<ParquetFile<W>>,
}

impl<W: Write + Send> LateFile<W> {
    fn write(&mut self, scope: &Scope<'_>, chunks: &[Chunk]) -> io::Result<()> {
        let table = Table::samples();
        if let Some(out) = self.out.take() {
            self.file = Some(ParquetFile::new(out, table.empty(scope).schema(), Effort::Quick)?);
        }
        self.file.as_mut().map_or(Ok(()), |file| file.write(&table.parts(scope, chunks), |part| part()))
    }
}

pub(super) fn write_parquet(input: Input, needs: Needs, out: impl Write + Send) -> Result<(), Error> {
    let (needs, mut rows) = (recorded_needs(input.header(), needs), Rows::new(&input));
    let mut late = LateFile { out: Some(out), file: None };
    let profile = input.load(&needs, |profile, batches| {
        rows.streams.add(profile, batches);
        Ok(rows.streams.take_full().map_or(Ok(()), |chunks| late.write(&rows.scope(profile), &chunks))?)
    })?;
    super::sampled_events(&profile)?;
    let chunks = rows.streams.take_rest();
    late.write(&rows.scope(&profile), &chunks)?;
    Ok(late.file.map_or(Ok(()), |mut file| {
        file.add_metadata(METADATA_KEY, super::metadata(&profile).to_string());
        file.finish()
    })?)
}

/// An IPC file has one dictionary for each column, ahead of all rows. So samples are kept, as ids, until the end.
pub(super) fn write_arrow(input: Input, needs: Needs, out: impl Write) -> Result<(), Error> {
    let (needs, mut rows) = (recorded_needs(input.header(), needs), Rows::new(&input));
    let profile = input.load(&needs, |profile, batches| {
        rows.streams.add(profile, batches);
        Ok(())
    })?;
    super::sampled_events(&profile)?;
    let (chunks, table) = (rows.streams.take_rest(), Table::samples());
    let scope = rows.scope(&profile);
    let write = || {
        let metadata = [(METADATA_KEY.to_owned(), super::metadata(&profile).to_string())];
        let schema = (*table.empty(&scope).schema()).clone().with_metadata(std::collections::HashMap::from(metadata));
        let mut writer = FileWriter::try_new(out, &schema)?;
        for parts in table.parts(&scope, &chunks).chunks(rayon::current_num_threads()) {
            let batches: Vec<_> = parts.par_iter().map(|part| part()).collect();
            batches.iter().try_for_each(|batch| writer.write(batch))?;
        }
        writer.finish()
    };
    write().map_err(arrow_failure)
}

/// Keeps the kind of a failure to write, since a closed pipe must stay one.
pub(crate) fn arrow_failure(error: ArrowError) -> Error {
    match error {
        ArrowError::IoError(_, cause) => Error::Write(cause),
        other => Error::Write(io::Error::other(other)),
    }
}
