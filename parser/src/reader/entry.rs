//! What is noted of each record, for ordering and replay.

use crate::cursor::Endian;
use crate::events::Events;
use crate::record::{CpuMode, Record, RecordKind};
use crate::sample::{OffCpu, Sample};

/// The `event` of a record that is too short or names no known event.
pub(super) const UNREADABLE: u32 = u32::MAX;
const NO_CPU: u32 = u32::MAX;

/// Where a record is, with its key fields, so that neither the serial stages nor a flat report go back to its bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// 0 if it has none.
    pub time: u64,
    ip: u64,
    period: u64,
    pub block: u32,
    /// Where its body starts in the block.
    pub offset: u32,
    pub length: u32,
    pub event: u32,
    pid: i32,
    pub tid: i32,
    cpu: u32,
    kind: u16,
    pub misc: u16,
}

impl Entry {
    /// The entry of a record whose `body` starts at `offset` in `block`.
    #[inline(always)]
    pub fn new(
        kind: RecordKind,
        misc: u16,
        (block, offset): (u32, u32),
        body: &[u8],
        events: &Events,
        endian: Endian,
    ) -> Self {
        let (time, ip, period, event, pid, tid, cpu) = (0, 0, 0, 0, -1, -1, NO_CPU);
        let length = body.len() as u32;
        let bare = Self { time, ip, period, block, offset, length, event, pid, tid, cpu, kind: kind.0 as u16, misc };
        if kind.is_from_kernel() {
            bare.with_keys(body, events, endian).unwrap_or(Self { event: UNREADABLE, ..bare })
        } else {
            bare
        }
    }

    #[inline]
    pub fn kind(&self) -> RecordKind {
        RecordKind(self.kind.into())
    }

    /// The same record in another place.
    pub fn moved(self, block: u32, offset: usize, length: usize) -> Self {
        Self { block, offset: offset as u32, length: length as u32, ..self }
    }

    #[inline]
    pub fn record<'data>(&self, block: &'data [u8]) -> Record<'data> {
        let Self { misc, pid, tid, ip, period, .. } = *self;
        let body = &block[self.offset as usize..][..self.length as usize];
        let (time, cpu) = ((self.time != 0).then_some(self.time), (self.cpu != NO_CPU).then_some(self.cpu));
        Record { kind: self.kind(), misc, event: self.event as usize, time, pid, tid, cpu, ip, period, body }
    }

    /// It takes and gives a value, so that the entry stays in registers. Copying one that was just put together in
    /// memory stalls the processor.
    #[inline(always)]
    fn with_keys(mut self, body: &[u8], events: &Events, endian: Endian) -> Option<Self> {
        let index = events.owner(self.kind(), body, endian)?;
        let event = &events[index];
        let (places, fields) = if self.kind() == RecordKind::SAMPLE {
            (&event.layout.sample, body.get(..event.layout.sample.length.into())?)
        } else {
            (&event.layout.trailer, &body[body.len().checked_sub(event.layout.trailer.length.into())?..])
        };
        let bytes = |place: u8| fields.as_chunks::<8>().0.get(usize::from(place));
        let word = |place| bytes(place).map(|&bytes| endian.u64(bytes));
        let halves =
            |place| bytes(place).map(|&[a, b, c, d, e, f, g, h]| [endian.u32([a, b, c, d]), endian.u32([e, f, g, h])]);
        self.time = word(places.time).filter(|&time| time != u64::MAX).unwrap_or(0);
        self.ip = word(places.ip).unwrap_or(0);
        self.period = word(places.period).unwrap_or(event.attr.sample_period);
        [self.pid, self.tid] = halves(places.tid).map_or([-1; 2], |[pid, tid]| [pid as i32, tid as i32]);
        self.cpu = halves(places.cpu).map_or(NO_CPU, |[cpu, _]| cpu);
        self.event = index as u32;
        if event.wraps_off_cpu_time && self.kind() == RecordKind::SAMPLE {
            (self.pid, self.tid, self.period, self.ip) = off_cpu_keys(Sample::new(event, body, endian), endian)?;
            self.misc = self.misc & !7 | CpuMode::User as u16;
        }
        Some(self)
    }
}

/// The pid, tid, period and address that an `offcpu-time` sample holds in its payload.
#[cold]
fn off_cpu_keys(sample: Sample<'_>, endian: Endian) -> Option<(i32, i32, u64, u64)> {
    let inner = OffCpu::parse(sample.tail().ok()?.raw, endian).ok()?;
    // The chain is the user's alone, behind its marker.
    Some((inner.pid, inner.tid, inner.period, inner.callchain.get(1).unwrap_or(0)))
}
