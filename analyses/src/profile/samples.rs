//! Samples, as Arrow columns.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt8Array, UInt32Array, UInt64Array};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use perfdig_parser::CpuMode;

use super::MADE_UP_TIMES;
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

/// Columns that are being filled. They become [`Samples`] without a copy.
#[derive(Default)]
pub(crate) struct SampleColumns {
    time: Vec<u64>,
    event: Vec<u32>,
    thread: Vec<u32>,
    name: Vec<u32>,
    cpu: Vec<u32>,
    mode: Vec<u8>,
    period: Vec<u64>,
    pub frame: Vec<FrameId>,
    pub stack: Vec<StackId>,
}

impl SampleColumns {
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            time: Vec::with_capacity(rows),
            event: Vec::with_capacity(rows),
            thread: Vec::with_capacity(rows),
            name: Vec::with_capacity(rows),
            cpu: Vec::with_capacity(rows),
            mode: Vec::with_capacity(rows),
            period: Vec::with_capacity(rows),
            frame: Vec::with_capacity(rows),
            stack: Vec::with_capacity(rows),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, row: &Sample) {
        self.time.push(row.time.unwrap_or(NO_TIME));
        self.event.push(row.event.0);
        self.thread.push(row.thread.0);
        self.name.push(row.name.0);
        self.cpu.push(row.cpu.unwrap_or(NO_CPU));
        self.mode.push(row.mode as u8);
        self.period.push(row.period);
        self.frame.push(row.frame);
        self.stack.push(row.stack);
    }

    #[inline]
    pub fn time(&self, row: usize) -> Option<u64> {
        Some(self.time[row]).filter(|&time| time != NO_TIME)
    }

    pub fn finish(self) -> Samples {
        Samples {
            time: self.time.into(),
            event: self.event.into(),
            thread: self.thread.into(),
            name: self.name.into(),
            cpu: self.cpu.into(),
            mode: self.mode.into(),
            period: self.period.into(),
            frame: bytemuck::cast_vec::<_, u32>(self.frame).into(),
            stack: bytemuck::cast_vec::<_, u32>(self.stack).into(),
        }
    }
}

impl Samples {
    /// Turns rows into columns.
    pub fn from_rows(rows: &[Sample]) -> Self {
        let mut columns = SampleColumns::with_capacity(rows.len());
        rows.iter().for_each(|row| columns.push(row));
        columns.finish()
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
    #[inline(always)]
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
        (0..self.len()).map(
            #[inline(always)]
            |index| self.get(index),
        )
    }

    /// The events alone.
    pub fn events(&self) -> impl Iterator<Item = EventId> + '_ {
        self.event.iter().map(|&event| EventId(event))
    }

    /// The periods alone.
    pub fn periods(&self) -> &[u64] {
        &self.period
    }

    /// The stacks alone.
    pub fn stacks(&self) -> impl Iterator<Item = StackId> + '_ {
        self.stack.iter().map(|&stack| StackId(stack))
    }

    /// The stack of the sample that comes this many after `row`, or the empty one.
    #[inline]
    pub(crate) fn stack_after(&self, row: usize, distance: usize) -> StackId {
        StackId(self.stack.get(row + distance).copied().unwrap_or(0))
    }

    /// The earliest and the latest time that belongs on a timeline.
    pub fn time_range(&self) -> Option<(u64, u64)> {
        let real = self.time.iter().filter(|&&time| time < MADE_UP_TIMES);
        let (first, last) = real.fold((u64::MAX, 0), |(first, last), &time| (first.min(time), last.max(time)));
        (first <= last).then_some((first, last))
    }

    /// Whether any ran in a virtual machine.
    pub fn has_guests(&self) -> bool {
        self.mode.iter().fold(0, |highest, &mode| mode.max(highest)) >= CpuMode::GuestKernel as u8
    }

    /// The sampled addresses alone.
    pub fn frames(&self) -> impl Iterator<Item = FrameId> + '_ {
        self.frame.iter().map(|&frame| FrameId(frame))
    }

    /// The same buffers as an Arrow table, with a column for each field of [`Sample`]. Absent values are null.
    ///
    /// ```
    /// use perfdig_analyses::profile::{Sample, Samples};
    ///
    /// let table = Samples::from_rows(&[Sample { time: Some(5), ..Sample::default() }]).to_record_batch();
    /// assert_eq!((table["time"].null_count(), table["cpu"].null_count()), (0, 1));
    /// ```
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
