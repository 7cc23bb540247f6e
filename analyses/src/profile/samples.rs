//! Samples, as Arrow columns.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt8Array, UInt32Array, UInt64Array};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use perfdig_parser::CpuMode;

use super::ids::{EventId, FrameId, NameId, StackId, ThreadId};

const NO_TIME: u64 = u64::MAX;
const NO_CPU: u32 = u32::MAX;

/// One row of [`Samples`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// Nanoseconds on the recording's clock.
    pub time: Option<u64>,
    /// What overflowed.
    pub event: EventId,
    /// The thread that was running.
    pub thread: ThreadId,
    /// Its name at the time.
    pub name: NameId,
    /// The CPU that it ran on.
    pub cpu: Option<u32>,
    /// Its privilege level.
    pub mode: CpuMode,
    /// How many events the sample stands for.
    pub period: u64,
    /// The sampled address. Self cost goes here, even where the stack starts elsewhere.
    pub frame: FrameId,
    /// The call stack as recorded or unwound; empty if there is none.
    pub stack: StackId,
}

/// Consecutive samples.
#[derive(Clone, Debug)]
pub struct Samples {
    time: ScalarBuffer<u64>,
    event: ScalarBuffer<u32>,
    thread: ScalarBuffer<u32>,
    name: ScalarBuffer<u32>,
    cpu: ScalarBuffer<u32>,
    mode: ScalarBuffer<u8>,
    period: ScalarBuffer<u64>,
    frame: ScalarBuffer<u32>,
    stack: ScalarBuffer<u32>,
}

impl Default for Samples {
    fn default() -> Self {
        Self::from_rows(&[])
    }
}

impl Samples {
    /// Turns rows into columns.
    pub fn from_rows(rows: &[Sample]) -> Self {
        fn column<T: arrow_buffer::ArrowNativeType>(rows: &[Sample], field: impl Fn(&Sample) -> T) -> ScalarBuffer<T> {
            rows.iter().map(field).collect()
        }
        Self {
            time: column(rows, |row| row.time.unwrap_or(NO_TIME)),
            event: column(rows, |row| row.event.0),
            thread: column(rows, |row| row.thread.0),
            name: column(rows, |row| row.name.0),
            cpu: column(rows, |row| row.cpu.unwrap_or(NO_CPU)),
            mode: column(rows, |row| row.mode as u8),
            period: column(rows, |row| row.period),
            frame: column(rows, |row| row.frame.0),
            stack: column(rows, |row| row.stack.0),
        }
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.event.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.event.is_empty()
    }

    /// The sample at `index`. Columns that the caller does not use are not read.
    #[inline]
    pub fn get(&self, index: usize) -> Sample {
        Sample {
            time: Some(self.time[index]).filter(|&time| time != NO_TIME),
            event: EventId(self.event[index]),
            thread: ThreadId(self.thread[index]),
            name: NameId(self.name[index]),
            cpu: Some(self.cpu[index]).filter(|&cpu| cpu != NO_CPU),
            mode: CpuMode::from_misc(self.mode[index].into()),
            period: self.period[index],
            frame: FrameId(self.frame[index]),
            stack: StackId(self.stack[index]),
        }
    }

    /// The samples in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Sample> + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The sampled addresses alone.
    pub fn frames(&self) -> impl Iterator<Item = FrameId> + '_ {
        self.frame.iter().map(|&frame| FrameId(frame))
    }

    /// The same buffers as an Arrow table, with a column for each field of [`Sample`]. Absent values are null.
    pub fn to_record_batch(&self) -> RecordBatch {
        let ids = |column: &ScalarBuffer<u32>| Arc::new(UInt32Array::new(column.clone(), None)) as ArrayRef;
        let has_time: NullBuffer = self.time.iter().map(|&time| time != NO_TIME).collect();
        let has_cpu: NullBuffer = self.cpu.iter().map(|&cpu| cpu != NO_CPU).collect();
        RecordBatch::try_from_iter_with_nullable([
            ("time", Arc::new(UInt64Array::new(self.time.clone(), Some(has_time))) as ArrayRef, true),
            ("event", ids(&self.event), false),
            ("thread", ids(&self.thread), false),
            ("name", ids(&self.name), false),
            ("cpu", Arc::new(UInt32Array::new(self.cpu.clone(), Some(has_cpu))), true),
            ("mode", Arc::new(UInt8Array::new(self.mode.clone(), None)), false),
            ("period", Arc::new(UInt64Array::new(self.period.clone(), None)), false),
            ("frame", ids(&self.frame), false),
            ("stack", ids(&self.stack), false),
        ])
        .expect("all columns have one length")
    }
}
