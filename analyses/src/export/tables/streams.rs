//! Gathers the loader's batches into chunks, each of which becomes one row group of every stream's table.

use perfdig_parser::{Endian, RecordKind};

use super::kernel_symbols::KernelSymbols;
use crate::export::paths::PathIds;
use crate::profile::{Batch, Profile, Sample, SideEvent};

/// A chunk is full at this many rows, or at this many elements in their lists.
const CHUNK_ROWS: usize = 64 << 10;
const CHUNK_ELEMENTS: usize = 2 << 20;

/// Consecutive batches.
#[derive(Default)]
pub(crate) struct Chunk {
    batches: Vec<Batch>,
    /// The id of each sample's path.
    paths: Vec<u32>,
    first_sample: u64,
    rows: usize,
    elements: usize,
}

/// A sample, and where the rest of it is.
pub(super) struct SampleRow<'chunk> {
    pub id: i64,
    pub sample: Sample,
    pub path: u32,
    pub batch: &'chunk Batch,
    pub row: usize,
}

impl Chunk {
    /// Each batch, with the id of its first sample.
    fn numbered_batches(&self) -> impl Iterator<Item = (u64, &Batch)> {
        let advance = |next: &mut u64, batch: &Batch| std::mem::replace(next, *next + batch.samples.len() as u64);
        self.batches.iter().scan(self.first_sample, move |next, batch| Some((advance(next, batch), batch)))
    }

    pub(super) fn samples(&self, keep: impl Fn(&Batch, usize) -> bool) -> Vec<SampleRow<'_>> {
        let mut rows = Vec::with_capacity(self.paths.len());
        for (first, batch) in self.numbered_batches() {
            let paths = &self.paths[(first - self.first_sample) as usize..];
            rows.extend((0..batch.samples.len()).filter(|&row| keep(batch, row)).map(|row| SampleRow {
                id: (first + row as u64) as i64,
                sample: batch.samples.get(row),
                path: paths[row],
                batch,
                row,
            }));
        }
        rows
    }

    /// The other records, each with the id of the next sample.
    pub(super) fn side(&self) -> impl Iterator<Item = (i64, &SideEvent)> {
        self.numbered_batches().flat_map(|(first, batch)| {
            batch.side.iter().map(move |side| ((first + u64::from(side.position)) as i64, side))
        })
    }
}

/// One counter's totals at the end of a round of `perf stat`.
pub(super) struct Reading {
    pub counter: u64,
    pub cpu_index: u32,
    pub thread_index: u32,
    pub value: u64,
    pub enabled: u64,
    pub running: u64,
    pub round: u32,
}

impl Reading {
    fn parse(body: &[u8], endian: Endian, round: u32) -> Option<Self> {
        let (counter, cpu_index, thread_index) =
            (endian.u64_at(body, 0)?, endian.u32_at(body, 8)?, endian.u32_at(body, 12)?);
        let (value, enabled, running) = (endian.u64_at(body, 16)?, endian.u64_at(body, 24)?, endian.u64_at(body, 32)?);
        Some(Self { counter, cpu_index, thread_index, value, enabled, running, round })
    }
}

#[derive(Default)]
pub(crate) struct Streams {
    pub(super) paths: PathIds,
    pub(super) kernel_symbols: KernelSymbols,
    pub(super) readings: Vec<Reading>,
    /// When each round ended. A round's readings come before its time does, so they are kept to the end.
    pub(super) round_times: Vec<Option<u64>>,
    /// Whether samples will be written with their stacks, which then count towards a chunk's size.
    spells_out_stacks: bool,
    open: Chunk,
    full: Vec<Chunk>,
}

impl Streams {
    pub fn new(spells_out_stacks: bool) -> Self {
        Self { spells_out_stacks, ..Self::default() }
    }

    pub fn add(&mut self, profile: &Profile, batches: &[Batch]) {
        for batch in batches {
            batch.side.iter().for_each(|side| self.note_counters(side, profile.header.endian));
            let chunk = &mut self.open;
            chunk.paths.extend(batch.samples.iter().map(|sample| self.paths.id(sample.frame, sample.stack)));
            chunk.rows += batch.samples.len() + batch.side.len();
            chunk.elements += batch.branches.values().len() + batch.payloads.values().len() / 4;
            if self.spells_out_stacks {
                chunk.elements +=
                    batch.samples.iter().map(|sample| profile.stacks.frames(sample.stack).len()).sum::<usize>();
            }
            chunk.batches.push(batch.clone());
            if chunk.rows >= CHUNK_ROWS || chunk.elements >= CHUNK_ELEMENTS {
                self.close_chunk();
            }
        }
    }

    /// Fills the table `ksyms`. It is apart from [`Self::add`], since it may have to load the kernel's symbols.
    pub fn add_kernel_symbols(&mut self, profile: &Profile, batches: &[Batch]) {
        self.kernel_symbols.add(profile, batches);
    }

    fn note_counters(&mut self, side: &SideEvent, endian: Endian) {
        match side.kind {
            RecordKind::STAT => self.readings.extend(Reading::parse(&side.body, endian, self.round_times.len() as u32)),
            RecordKind::STAT_ROUND => self.round_times.push(endian.u64_at(&side.body, 8)),
            _ => {}
        }
    }

    pub fn has_counters(&self) -> bool {
        !self.readings.is_empty()
    }

    fn close_chunk(&mut self) {
        let next = Chunk { first_sample: self.open.first_sample + self.open.paths.len() as u64, ..Chunk::default() };
        self.full.push(std::mem::replace(&mut self.open, next));
    }

    /// The full chunks, once there is one for each thread.
    pub fn take_full(&mut self) -> Option<Vec<Chunk>> {
        (self.full.len() >= rayon::current_num_threads()).then(|| std::mem::take(&mut self.full))
    }

    /// All chunks not yet taken.
    pub fn take_rest(&mut self) -> Vec<Chunk> {
        if self.open.rows > 0 {
            self.close_chunk();
        }
        std::mem::take(&mut self.full)
    }
}
