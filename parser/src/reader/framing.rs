//! Cuts bytes into records.

use std::iter::successors;
use std::ops::Range;

use rayon::prelude::*;

use super::entry::Entry;
use crate::attr::SampleFormat;
use crate::cursor::Endian;
use crate::events::Events;
use crate::header::{Container, Header};
use crate::prefetch::prefetch;
use crate::record::RecordKind;

const HEADER_SIZE: usize = 8;
/// The bytes that one guess at a record's start serves.
const SHARE: usize = 128 << 10;
/// A guess takes a search through half a record, so records with stack dumps get fewer.
const SHARE_WITH_DUMPS: usize = 512 << 10;
/// One thread follows this many chains of records at once, so that their waits for memory overlap.
const LANES: usize = 16;
/// How far into a sample its key fields usually reach.
const KEY_REACH: usize = 47;
/// After damage, this many plausible headers in a row are taken for the start of a record.
const SOUND_CHAIN: usize = 8;
/// A wrong guess only costs time, so fewer do for that.
const GUESSED_CHAIN: usize = 3;
/// How many chains within a doubtful record are followed. False ones come first only up to the end of the damage.
const INNER_TRIES: usize = 16;
/// The longest record that can be held, payload included. Real tracing data stays under 10 MB.
const MAX_HELD: u64 = 256 << 20;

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

/// The bytes to frame, and their number among the reader's blocks.
#[derive(Clone, Copy)]
pub(super) struct Block<'bytes> {
    pub bytes: &'bytes [u8],
    pub number: u32,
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
    #[inline(always)]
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

/// A chain of records that is being followed up to some position.
struct Lane {
    framed: Framed,
    until: u64,
}

impl Lane {
    fn new(start: u64, until: usize, header: &Header) -> Self {
        let has_stacks = header.events.iter().any(|event| event.attr.samples(SampleFormat::CALLCHAIN));
        let usual_size = if has_stacks { 192 } else { 64 };
        let entries = Vec::with_capacity(until.saturating_sub(start as usize) / usual_size);
        Self { framed: Framed { entries, start, end: start, stop: Stop::Reached }, until: until as u64 }
    }

    /// Frames one more record, if there is one.
    #[inline(always)]
    fn step(&mut self, block: Block<'_>, events: &Events, endian: Endian) -> bool {
        let is_open = self.framed.end < self.until;
        if is_open && let Err(stop) = self.framed.push_next(block, events, endian) {
            (self.framed.stop, self.until) = (stop, 0);
        }
        // These arrive while the other lanes take their steps.
        prefetch(block.bytes, self.framed.end as usize);
        prefetch(block.bytes, self.framed.end as usize + KEY_REACH);
        is_open
    }
}

impl Framed {
    #[inline(always)]
    fn push_next(&mut self, block: Block<'_>, events: &Events, endian: Endian) -> Result<(), Stop> {
        let rest = &block.bytes[self.end as usize..];
        let Frame { kind, misc, size, payload } = Frame::read(rest, endian)?;
        let body = if kind == RecordKind::TRACING_DATA { size..size + payload as usize } else { HEADER_SIZE..size };
        let offset = self.end as u32 + body.start as u32;
        let body = rest.get(body.clone()).ok_or(Stop::Needs(body.end))?;
        prefetch(&self.entries, self.entries.len() + 2);
        self.entries.push(Entry::new(kind, misc, (block.number, offset), body, events, endian));
        self.end += size as u64 + payload;
        if matches!(kind, RecordKind::ATTR | RecordKind::SIMPLEPERF_EVENT_ID) { Err(Stop::NewEvents) } else { Ok(()) }
    }
}

/// Follows each lane to its end.
fn follow(lanes: &mut [Lane], block: Block<'_>, header: &Header) {
    #[inline(always)]
    fn follow_in(endian: Endian, lanes: &mut [Lane], block: Block<'_>, events: &Events) {
        let mut is_any_open = true;
        while std::mem::take(&mut is_any_open) {
            for lane in &mut *lanes {
                is_any_open |= lane.step(block, events, endian);
            }
        }
    }
    // Each byte order gets a loop of its own, with no test of it at each field.
    match header.endian {
        Endian::Little => follow_in(Endian::Little, lanes, block, &header.events),
        Endian::Big => follow_in(Endian::Big, lanes, block, &header.events),
    }
}

/// The first of `starts` at which `chain` sound records follow each other.
///
/// Fewer will do before the end of the block: if `must_fit`, only if the last one ends there too.
fn find_record(
    block: &[u8],
    mut starts: impl Iterator<Item = usize>,
    chain: usize,
    header: &Header,
    must_fit: bool,
) -> Option<usize> {
    starts.find(|&start| {
        let mut rest = &block[start..];
        (0..chain).all(|index| match Frame::read(rest, header.endian) {
            Ok(frame) => {
                rest = rest.get(frame.size.saturating_add(frame.payload as usize)..).unwrap_or_default();
                // Only a pipe has these, and the rows of a branch stack can pass for a chain of them.
                frame.kind.is_known() && (frame.kind != RecordKind::ATTR || header.container == Container::Pipe)
            }
            Err(Stop::Needs(_)) if must_fit => index > 1 && rest.is_empty(),
            Err(Stop::Needs(_)) => index > 1 || (index == 1 && rest.is_empty()),
            Err(_) => false,
        })
    })
}

/// Where to read on after damage, from `from` on.
///
/// Bytes that only look like a header can end at a true record by chance or, among equal samples, at more such bytes.
/// They give themselves away by the true records that they jump over, which end at the same place or go on past it.
pub(super) fn find_sound_record(block: &[u8], from: usize, header: &Header, must_fit: bool) -> Option<usize> {
    let next = |&start: &usize| Some(start + Frame::read(block.get(start..)?, header.endian).ok()?.size);
    let find = |starts: Range<usize>| find_record(block, starts, SOUND_CHAIN, header, must_fit);
    let inside = |start: &usize| {
        let end = next(start)?;
        let is_jumped_over = |&inner: &usize| {
            let crossing = successors(Some(inner), next).enumerate().find(|&(_, place)| place >= end);
            crossing.is_some_and(|(count, place)| {
                place == end || (count > GUESSED_CHAIN && find(place..place + 1).is_some())
            })
        };
        successors(find(start + HEADER_SIZE..end), |inner| find(inner + 1..end)).take(INNER_TRIES).find(is_jumped_over)
    };
    successors(find(from..block.len()), inside).last()
}

/// Frames a block piece by piece.
///
/// A record's start is known only from the record before it, and following that chain waits for memory at each
/// step. So threads guess where records start in their shares and frame from there. A share counts only if the true
/// chain arrives exactly at its guess; otherwise it is framed again.
pub(super) struct Framer<'block> {
    block: Block<'block>,
    share_size: usize,
    guesses: Vec<Option<Framed>>,
}

impl<'block> Framer<'block> {
    pub fn new(block: Block<'block>, header: &Header) -> Self {
        let has_dumps = header.events.iter().any(|event| event.attr.has_stack_dumps());
        let share_size = if has_dumps { SHARE_WITH_DUMPS } else { SHARE };
        let lane = |share: usize| {
            let (from, until) = (share * share_size, block.bytes.len().min((share + 1) * share_size));
            // Nearly all records keep to a multiple of 8 bytes.
            let start = if share == 0 {
                Some(0)
            } else {
                find_record(block.bytes, (from..until).step_by(8), GUESSED_CHAIN, header, false)
            };
            Lane::new(start.unwrap_or(until) as u64, until, header)
        };
        let guess = |shares: Vec<usize>| {
            let mut lanes: Vec<Lane> = shares.into_iter().map(lane).collect();
            follow(&mut lanes, block, header);
            lanes.into_iter().map(|lane| Some(lane.framed))
        };
        let shares = block.bytes.len().div_ceil(share_size);
        // A small block has just been decompressed or is the whole file, and either way waits for nothing.
        // Compressed records are so long that guessing takes longer than following them.
        let shares = if shares > LANES && header.features.compression.is_none() { 0..shares } else { 0..0 };
        Self { block, share_size, guesses: shares.into_par_iter().chunks(LANES).flat_map_iter(guess).collect() }
    }

    /// The records from `position`, which is the true start of one, up to the end of its share.
    pub fn next(&mut self, position: u64, header: &Header) -> Framed {
        let share = position as usize / self.share_size;
        let guess = self.guesses.get_mut(share).and_then(Option::take).filter(|guess| guess.start == position);
        let framed = guess.unwrap_or_else(|| {
            let mut lane = Lane::new(position, self.block.bytes.len().min((share + 1) * self.share_size), header);
            follow(std::slice::from_mut(&mut lane), self.block, header);
            lane.framed
        });
        if framed.stop == Stop::NewEvents {
            self.guesses.clear();
        }
        framed
    }
}
