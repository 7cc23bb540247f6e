//! One stretch of a profile's streams: samples, what else they carry, and the records between them.

use perfdig_parser::sample::BranchFlags;
use perfdig_parser::side::SideRecord;
use perfdig_parser::{Endian, Malformed, RecordKind};

use super::ids::{EventId, FrameId, NameId, ThreadId};
use super::samples::Samples;

/// Consecutive samples. Each other field has a row for each sample if it was asked for, and is empty if not.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The samples.
    pub samples: Samples,
    /// Their memory and cgroup fields.
    pub details: Vec<SampleDetail>,
    /// Their branches, newest first.
    pub branches: Lists<Branch>,
    /// Their raw payloads, in the writer's byte order.
    pub payloads: Lists<u8>,
    /// Their user registers: the ABI, then the values of those in the attr's mask.
    pub user_registers: Lists<u64>,
    /// Their registers at the interrupt, in the same form.
    pub interrupt_registers: Lists<u64>,
    /// The other records that were asked for, in order. These are not one for each sample.
    pub side: Vec<SideEvent>,
}

/// The fields that only some events record; 0 where the attr lacks them. See [`perfdig_parser::sample::SampleTail`].
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleDetail {
    /// The data address.
    pub address: u64,
    /// The data address as a frame, if data symbols were asked for.
    pub data_frame: FrameId,
    pub weight: u64,
    pub instruction_latency: u16,
    pub retire_latency: u16,
    pub data_source: u64,
    pub transaction: u64,
    pub physical_address: u64,
    /// A key of [`super::Profile::cgroups`].
    pub cgroup: u64,
    pub data_page_size: u64,
    pub code_page_size: u64,
    /// The flags of the record's header.
    pub misc: u16,
}

/// One taken branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// The branch instruction.
    pub from: FrameId,
    /// Its target.
    pub to: FrameId,
    /// What else the processor logged.
    pub flags: BranchFlags,
}

/// A record other than a sample.
#[derive(Clone, Debug)]
pub struct SideEvent {
    /// How many of the batch's samples come before it.
    pub position: u32,
    /// What it is.
    pub kind: RecordKind,
    /// The flags of its header.
    pub misc: u16,
    /// The event that it was written with.
    pub event: EventId,
    /// `None` for the starting state and for the recorder's own records.
    pub time: Option<u64>,
    /// The CPU that it happened on.
    pub cpu: Option<u32>,
    /// The pid and tid that were running when it was written, or -1.
    pub running: (i32, i32),
    /// The thread that it is about: the one that got a name, was made, ended, mapped or switched.
    pub thread: ThreadId,
    /// That thread's name once the record has taken effect.
    pub name: NameId,
    /// The bytes after its header.
    pub body: Box<[u8]>,
}

impl SideEvent {
    /// Decodes the body.
    pub fn decode(&self, endian: Endian) -> Result<SideRecord<'_>, Malformed> {
        SideRecord::parse(self.kind, self.misc, &self.body, endian)
    }
}

/// A list for each row, laid out as Arrow lays out lists.
#[derive(Clone, Debug)]
pub struct Lists<T> {
    ends: Vec<u32>,
    values: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { ends: Vec::new(), values: Vec::new() }
    }
}

impl<T> Lists<T> {
    pub(crate) fn with_capacity(rows: usize, values: usize) -> Self {
        Self { ends: Vec::with_capacity(rows), values: Vec::with_capacity(values) }
    }

    /// Adds a row.
    #[inline]
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.values.extend(list);
        self.ends.push(self.values.len() as u32);
    }

    /// Adds a row with one copy.
    #[inline]
    pub(crate) fn push_slice(&mut self, list: &[T])
    where
        T: Copy,
    {
        self.values.extend_from_slice(list);
        self.ends.push(self.values.len() as u32);
    }

    /// The list of row `index`; empty if these lists were not asked for.
    #[inline]
    pub fn get(&self, index: usize) -> &[T] {
        let Some(&end) = self.ends.get(index) else { return &[] };
        &self.values[index.checked_sub(1).map_or(0, |before| self.ends[before]) as usize..end as usize]
    }

    /// The values of all rows, in order.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub(crate) fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    fn select(&self, rows: &[usize]) -> Self
    where
        T: Copy,
    {
        let mut selected = Self::default();
        if !self.ends.is_empty() {
            rows.iter().for_each(|&row| selected.push(self.get(row).iter().copied()));
        }
        selected
    }
}

impl Batch {
    /// Keeps only the samples at `rows`, which ascend.
    pub fn keep_samples(&mut self, rows: &[usize]) {
        if rows.len() == self.samples.len() {
            return;
        }
        self.samples = Samples::from_rows(&rows.iter().map(|&row| self.samples.get(row)).collect::<Vec<_>>());
        self.details = rows.iter().filter_map(|&row| self.details.get(row).copied()).collect();
        self.branches = self.branches.select(rows);
        self.payloads = self.payloads.select(rows);
        self.user_registers = self.user_registers.select(rows);
        self.interrupt_registers = self.interrupt_registers.select(rows);
        for side in &mut self.side {
            side.position = rows.partition_point(|&row| row < side.position as usize) as u32;
        }
    }
}
