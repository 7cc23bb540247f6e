//! Follows how many threads were running, for the Latency column: a sample's share of wall-clock time.

use perfdig_parser::{AttrFlags, Header, RecordKind};

use crate::profile::{Batch, SideEvent};

/// `PERF_RECORD_MISC_SWITCH_OUT`.
const SWITCH_OUT: u16 = 1 << 13;

/// The records that change the count. CPU-wide switches would count the idle task and all other programs.
pub(super) const RECORDS: [RecordKind; 2] = [RecordKind::SWITCH, RecordKind::EXIT];

pub(super) fn is_recorded(header: &Header) -> bool {
    header.events.iter().any(|event| event.attr.flags.contains(AttrFlags::CONTEXT_SWITCH))
}

/// Divisible by every number up to 16, and large enough for the rest not to matter.
const WHOLE: u64 = 720_720_000;

/// `period` shared out among `threads`. Unlike a plain quotient, it gives the same sum however samples are grouped.
pub(super) fn latency(period: u64, threads: u16) -> u128 {
    u128::from(period) * u128::from(WHOLE / u64::from(threads))
}

/// A sum of [`latency`] in thousandths of a period.
pub(super) fn thousandths(latency: u128) -> u64 {
    (latency / u128::from(WHOLE / 1000)).try_into().unwrap_or(u64::MAX)
}

/// The count at one moment.
#[derive(Clone, Copy)]
pub(super) struct Running {
    threads: i64,
    cpus: i64,
    /// How many of the current batch's records have been counted.
    counted: usize,
}

impl Running {
    /// The first thread is running when the recording starts.
    pub fn at_start(header: &Header) -> Self {
        let cpus = header.features.cpus.map(|cpus| cpus.available).filter(|&cpus| cpus > 0);
        Self { threads: 1, cpus: cpus.unwrap_or(u32::MAX).min(u16::MAX.into()).into(), counted: 0 }
    }

    /// The count at the start of `batch`. This one moves on to its end.
    pub fn pass(&mut self, batch: &Batch) -> Self {
        let start = *self;
        self.threads += batch.side.iter().map(change).sum::<i64>();
        start
    }

    /// How many threads ran during the batch's sample at `index`. Indices must not go back.
    #[inline]
    pub fn at(&mut self, batch: &Batch, index: usize) -> u16 {
        while let Some(record) = batch.side.get(self.counted).filter(|record| record.position as usize <= index) {
            self.threads += change(record);
            self.counted += 1;
        }
        self.threads.clamp(1, self.cpus) as u16
    }
}

/// A thread that ends does not switch out.
fn change(record: &SideEvent) -> i64 {
    if record.kind == RecordKind::SWITCH && record.misc & SWITCH_OUT == 0 { 1 } else { -1 }
}
