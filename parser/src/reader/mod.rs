//! From an input to its records, in the order in which they happened.
//!
//! `source` finds the bytes, `framing` cuts them into records, `intake` acts on the records that describe or contain
//! others (with `compressed`), `order` sorts the rest round by round, and `deferred` completes late call chains.

mod blocks;
mod compressed;
mod deferred;
mod entry;
mod framing;
mod intake;
mod order;
mod source;
mod statistics;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
pub use statistics::{Damage, Progress, Statistics};

use self::deferred::Deferred;
use self::entry::Entry;
use self::intake::Intake;
use self::source::{Opened, Source};
use crate::error::Error;
use crate::header::Header;
use crate::prefetch::prefetch;
use crate::record::Record;

/// Bounds on a run. They do not depend on the number of threads, so neither does any result.
const RUN_RECORDS: usize = 1 << 15;
const RUN_BYTES: usize = 16 << 20;

/// How far ahead entries are fetched. Another thread has often written them, so they are slow to come.
const ENTRIES_AHEAD: usize = 24;

/// Enough to ride out a long round, or the loading of a binary's symbols.
const RUNS_AHEAD: usize = 3;

/// Reads one recording from start to end. Framing uses the current rayon pool.
pub struct Reader {
    source: Source,
    intake: Intake,
    deferred: Deferred,
}

/// Records that follow each other in time, with the bytes that they borrow.
pub struct Run {
    header: Arc<Header>,
    first_block: u32,
    blocks: Vec<Bytes>,
    entries: Vec<Entry>,
}

impl Reader {
    /// Opens a file, a FIFO or a `--threads` folder. A file may be wrapped in gzip, zstd or xz.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::start(Opened::from_path(path)?)
    }

    /// Reads a stream such as standard input. One in file form is spooled first, since its parts point at each other.
    pub fn from_stream(stream: impl Read + Send + 'static) -> Result<Self, Error> {
        Self::start(Opened::from_stream(Box::new(stream))?)
    }

    /// Reads a recording that is in memory or mapped.
    pub fn from_bytes(bytes: Bytes) -> Result<Self, Error> {
        Self::start(Opened::from_bytes(bytes)?)
    }

    /// Reads a `--threads` recording, given its `data` file and the `data.N` files beside it.
    pub fn from_parts(data: Bytes, parts: Vec<Bytes>) -> Result<Self, Error> {
        Self::start(Opened::from_parts(data, parts)?)
    }

    fn start(Opened { header, source, damage }: Opened) -> Result<Self, Error> {
        let has_late_header = header.container == crate::Container::Pipe || source.starts_with_description(&header);
        let mut reader = Self { source, intake: Intake::new(header, damage), deferred: Deferred::default() };
        if has_late_header {
            reader.fill()?;
        }
        if reader.header().events.is_empty() { Err(Error::NoEvents) } else { Ok(reader) }
    }

    /// What the recording has said about itself so far. A pipe has said nearly all of it once it is open.
    pub fn header(&self) -> &Arc<Header> {
        &self.intake.header
    }

    /// What has been read so far, and what was wrong with it.
    pub fn statistics(&self) -> &Statistics {
        &self.intake.statistics
    }

    /// How far reading has come.
    pub fn progress(&self) -> Progress {
        self.source.progress()
    }

    /// Does a small step of the work for later runs. Returns `false` if enough are ready, or there is no more.
    ///
    /// Call it while another thread is busy with a run. It changes nothing about what [`Self::next_run`] returns.
    pub fn work_ahead(&mut self) -> Result<bool, Error> {
        let is_useful = self.intake.order.ready_runs() < RUNS_AHEAD && !self.intake.is_finished();
        if is_useful {
            self.intake.read_more(&mut self.source)?;
        }
        Ok(is_useful)
    }

    fn fill(&mut self) -> Result<(), Error> {
        while self.intake.order.ready_runs() == 0 && !self.intake.is_finished() {
            self.intake.read_more(&mut self.source)?;
        }
        Ok(())
    }

    /// The next records, or `None` at the end. Records that only frame or describe others are left out.
    pub fn next_run(&mut self) -> Result<Option<Run>, Error> {
        loop {
            self.fill()?;
            let mut entries = self.intake.order.take_run();
            let at_end = self.intake.is_finished() && self.intake.order.ready_runs() == 0;
            let Intake { header, blocks, .. } = &mut self.intake;
            if header.events.iter().any(|event| event.attr.defers_callchain()) {
                entries = self.deferred.complete(entries, at_end, header, blocks)?;
            }
            if !entries.is_empty() {
                let (first_block, blocks) = blocks.hand_over(&entries);
                return Ok(Some(Run { header: header.clone(), first_block, blocks, entries }));
            }
            if at_end {
                return Ok(None);
            }
        }
    }
}

impl Run {
    /// The description of the recording, which covers every event in this run.
    pub fn header(&self) -> &Arc<Header> {
        &self.header
    }

    /// The records in order.
    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        (0..self.entries.len()).map(
            #[inline(always)]
            |index| self.record(index),
        )
    }

    /// The record at `index` in [`Self::records`].
    #[inline(always)]
    pub fn record(&self, index: usize) -> Record<'_> {
        prefetch(&self.entries, index + ENTRIES_AHEAD);
        let entry = &self.entries[index];
        entry.record(self.block(entry))
    }

    #[inline]
    fn block(&self, entry: &Entry) -> &[u8] {
        &self.blocks[(entry.block - self.first_block) as usize]
    }
}
