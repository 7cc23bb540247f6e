//! Cuts bytes into records, and notes of each what ordering and replay need.

use rayon::prelude::*;

use crate::cursor::Endian;
use crate::header::Header;
use crate::record::{Record, RecordKind};

const HEADER_SIZE: usize = 8;
/// The bytes that one thread frames at a time.
const SHARE: usize = 2 << 20;
/// This many plausible headers in a row are taken for the start of a record.
const CHAIN_LENGTH: usize = 8;
/// The longest record that can be held, payload included. Real tracing data stays under 10 MB.
const MAX_HELD: u64 = 256 << 20;
/// The `event` of a record that is too short or names no known event.
pub(super) const UNREADABLE: u32 = u32::MAX;

/// Where a record is, with its key fields, so that the serial stages never touch the file's bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// 0 if it has none.
    pub time: u64,
    pub block: u32,
    /// Where its body starts in the block.
    pub offset: u32,
    pub length: u32,
    pub event: u32,
    pub pid: i32,
    pub tid: i32,
    pub kind: RecordKind,
    pub misc: u16,
}

impl Entry {
    #[inline]
    pub fn record<'data>(&self, block: &'data [u8]) -> Record<'data> {
        let Self { kind, misc, pid, tid, .. } = *self;
        let body = &block[self.offset as usize..][..self.length as usize];
        Record { kind, misc, event: self.event as usize, time: (self.time != 0).then_some(self.time), pid, tid, body }
    }

    #[inline]
    fn read_keys(&mut self, body: &[u8], header: &Header) -> Option<()> {
        let event = header.events.owner(self.kind, body, header.endian)?;
        let layout = &header.events[event].layout;
        let (offsets, fields) = if self.kind == RecordKind::SAMPLE {
            (&layout.sample, body.get(..layout.sample.length.into())?)
        } else {
            (&layout.trailer, &body[body.len().checked_sub(layout.trailer.length.into())?..])
        };
        if let Some(offset) = offsets.time {
            self.time =
                Some(header.endian.u64_at(fields, offset.into())?).filter(|&time| time != u64::MAX).unwrap_or(0);
        }
        if let Some(offset) = offsets.tid {
            self.pid = header.endian.u32_at(fields, offset.into())? as i32;
            self.tid = header.endian.u32_at(fields, usize::from(offset) + 4)? as i32;
        }
        self.event = event as u32;
        Some(())
    }
}

/// Why framing stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// It reached the position asked for.
    Reached,
    /// The last record changes how the next ones are read.
    NewEvents,
    /// The next record, of this length, does not fit in the bytes.
    Needs(usize),
    /// The next bytes are not a record.
    Damaged,
}

/// Consecutive records.
pub(super) struct Framed {
    pub entries: Vec<Entry>,
    pub start: u64,
    /// Where the next record starts. A hardware trace can put this past the end of the bytes.
    pub end: u64,
    pub stop: Stop,
}

/// A record's header, and the length of what follows the record outside its stated size.
struct Frame {
    kind: RecordKind,
    misc: u16,
    size: usize,
    payload: u64,
}

impl Frame {
    #[inline]
    fn read(bytes: &[u8], endian: Endian) -> Result<Self, Stop> {
        let &[k0, k1, k2, k3, m0, m1, s0, s1] = bytes.first_chunk().ok_or(Stop::Needs(HEADER_SIZE))?;
        let (kind, misc) = (RecordKind(endian.u32([k0, k1, k2, k3])), endian.u16([m0, m1]));
        let mut size = usize::from(endian.u16([s0, s1]));
        if kind.is_from_simpleperf() {
            size |= usize::from(misc) << 16;
        }
        if size < HEADER_SIZE || kind.0 == 0 || kind.0 > u16::MAX.into() || size as u64 > MAX_HELD {
            return Err(Stop::Damaged);
        }
        let record = bytes.get(..size).ok_or(Stop::Needs(size))?;
        let payload = match kind {
            RecordKind::AUXTRACE => endian.u64_at(record, HEADER_SIZE).filter(|&length| length < 1 << 40),
            RecordKind::TRACING_DATA => endian.u32_at(record, HEADER_SIZE).map(u64::from).filter(|&n| n <= MAX_HELD),
            _ => Some(0),
        };
        Ok(Self { kind, misc, size, payload: payload.ok_or(Stop::Damaged)? })
    }
}

/// Frames the records of `block` that start from `start` up to `until`.
fn frame(block: &[u8], start: u64, until: usize, header: &Header) -> Framed {
    let (mut entries, mut position) = (Vec::with_capacity(until.saturating_sub(start as usize) / 256), start);
    let stop = loop {
        if position >= until as u64 {
            break Stop::Reached;
        }
        let rest = &block[position as usize..];
        let Frame { kind, misc, size, payload } = match Frame::read(rest, header.endian) {
            Ok(frame) => frame,
            Err(stop) => break stop,
        };
        let body = if kind == RecordKind::TRACING_DATA { size..size + payload as usize } else { HEADER_SIZE..size };
        if body.end > rest.len() {
            break Stop::Needs(body.end);
        }
        let (offset, length) = (position as u32 + body.start as u32, body.len() as u32);
        let mut entry = Entry { time: 0, block: 0, offset, length, event: 0, pid: -1, tid: -1, kind, misc };
        if kind.is_from_kernel() && entry.read_keys(&rest[body], header).is_none() {
            entry.event = UNREADABLE;
        }
        entries.push(entry);
        position += size as u64 + payload;
        if matches!(kind, RecordKind::ATTR | RecordKind::SIMPLEPERF_EVENT_ID) {
            break Stop::NewEvents;
        }
    };
    Framed { entries, start, end: position, stop }
}

/// The first position from `from` on at which several sound records follow each other.
pub(super) fn find_record(block: &[u8], from: usize, endian: Endian) -> Option<usize> {
    (from..block.len()).find(|&start| {
        let mut rest = &block[start..];
        (0..CHAIN_LENGTH).all(|index| match Frame::read(rest, endian) {
            Ok(frame) => {
                rest = rest.get(frame.size.saturating_add(frame.payload as usize)..).unwrap_or_default();
                frame.kind.name().is_some()
            }
            Err(Stop::Needs(_)) => index > 1 || (index == 1 && rest.is_empty()),
            Err(_) => false,
        })
    })
}

/// Frames a block piece by piece.
///
/// A record's start is known only from the record before it, and following that chain waits for memory at each
/// step. So threads guess where records start in their shares and frame from there. A share counts only if the true
/// chain arrives exactly at its guess; otherwise it is framed again.
pub(super) struct Framer<'block> {
    block: &'block [u8],
    guesses: Vec<Option<Framed>>,
}

impl<'block> Framer<'block> {
    pub fn new(block: &'block [u8], header: &Header) -> Self {
        let guess = |share: usize| {
            let (from, until) = (share * SHARE, block.len().min((share + 1) * SHARE));
            let start = if share == 0 { 0 } else { find_record(&block[..until], from, header.endian)? };
            Some(frame(block, start as u64, until, header))
        };
        let shares = block.len().div_ceil(SHARE);
        let guesses = if shares > 2 { (0..shares).into_par_iter().map(guess).collect() } else { Vec::new() };
        Self { block, guesses }
    }

    /// The records from `position`, which is the true start of one, up to the end of its share.
    pub fn next(&mut self, position: u64, header: &Header) -> Framed {
        let share = position as usize / SHARE;
        let guess = self.guesses.get_mut(share).and_then(Option::take).filter(|guess| guess.start == position);
        let until = self.block.len().min((share + 1) * SHARE);
        let framed = guess.unwrap_or_else(|| frame(self.block, position, until, header));
        if framed.stop == Stop::NewEvents {
            self.guesses.clear();
        }
        framed
    }
}
