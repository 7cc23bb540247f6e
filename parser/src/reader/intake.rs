//! Takes in framed records in file order: counts them, opens those that contain others, and queues the rest.

use std::io;
use std::sync::Arc;

use bytes::Bytes;

use super::blocks::Blocks;
use super::compressed::Decompressor;
use super::entry::{Entry, UNREADABLE};
use super::framing::{Block, Framer, Stop, find_sound_record};
use super::order::Order;
use super::source::{Source, Window};
use super::statistics::{Damage, Statistics};
use crate::attr::AttrFlags;
use crate::cursor::Cursor;
use crate::header::{Container, Header};
use crate::record::RecordKind;

pub(super) struct Intake {
    pub header: Arc<Header>,
    pub statistics: Statistics,
    pub blocks: Blocks,
    pub order: Order,
    decompressor: Decompressor,
    /// The pieces so far of a record that simpleperf split.
    pieces: Vec<u8>,
    /// The length of a record that did not fit in the last window.
    wanted: usize,
    is_finished: bool,
}

/// Where a block's bytes come from. Records that contain others count only in the file itself.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layer {
    File,
    Contained,
}

/// How far a block was read.
struct Taken {
    bytes: u64,
    /// The length of the record that comes next, if it did not fit.
    wanted: usize,
}

impl Intake {
    pub fn new(header: Header, damage: Vec<Damage>) -> Self {
        Self {
            header: Arc::new(header),
            statistics: Statistics { damage, ..Statistics::default() },
            blocks: Blocks::default(),
            order: Order::default(),
            decompressor: Decompressor::default(),
            pieces: Vec::new(),
            wanted: 0,
            is_finished: false,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Reads a bounded amount: one block of decompressed records, or else one window of the input.
    pub fn read_more(&mut self, source: &mut Source) -> io::Result<()> {
        if self.decompressor.has_input() {
            return self.decompress();
        }
        match source.window(self.wanted)? {
            Some(window) => self.read_window(&window, source),
            None => {
                self.order.finish();
                self.statistics.late_records = self.order.late;
                self.is_finished = true;
                Ok(())
            }
        }
    }

    fn read_window(&mut self, window: &Window, source: &mut Source) -> io::Result<()> {
        let taken = self.take_block(window, Layer::File)?;
        self.wanted = taken.wanted;
        let left = (window.bytes.len() as u64).saturating_sub(taken.bytes);
        // Compressed records are read before the part is closed, since each part has its own stream.
        if !window.ends_part || self.decompressor.has_input() {
            return source.advance(taken.bytes);
        }
        let bytes = left + std::mem::take(&mut self.decompressor).unread_bytes();
        if bytes > 0 {
            self.statistics.add_damage(Damage::PartialRecord { bytes });
        }
        self.wanted = 0;
        source.finish_part();
        Ok(())
    }

    fn decompress(&mut self) -> io::Result<()> {
        let (window, marks) = match self.decompressor.next_window() {
            Ok(decoded) => decoded,
            Err(error) => {
                self.statistics.add_damage(Damage::Compression { cause: error.to_string() });
                return Ok(());
            }
        };
        // Plain records between the compressed ones take effect at the place that the stream had reached.
        let mut position = 0;
        for (end, plain) in marks.into_iter().map(|(end, plain)| (end, Some(plain))).chain([(window.bytes.len(), None)])
        {
            if position < end {
                let offset = window.offset + position as u64;
                let piece = Window { bytes: window.bytes.slice(position..end), offset, ..window };
                position += self.take_block(&piece, Layer::Contained)?.bytes as usize;
            }
            if let Some(entry) = plain {
                let queued = self.take_same_kind(&[entry])?;
                self.blocks.release(entry.block, 1 - queued as u32);
            }
        }
        self.decompressor.consume(&window, position);
        Ok(())
    }

    fn take_block(&mut self, window: &Window, layer: Layer) -> io::Result<Taken> {
        let block = self.blocks.add(window.bytes.clone(), window.on_heap)?;
        let mut framer = Framer::new(Block { bytes: &window.bytes, number: block }, &self.header);
        let (mut taken, mut last_body) = (Taken { bytes: 0, wanted: 0 }, None);
        while taken.bytes < window.bytes.len() as u64 && taken.wanted == 0 {
            let framed = framer.next(taken.bytes, &self.header);
            self.take_records(&framed.entries, block, layer)?;
            taken.bytes = framed.end;
            last_body = framed.entries.last().map(|entry| entry.offset as usize).or(last_body);
            let (end, length) = (framed.end as usize, window.bytes.len());
            let find = |from, must_fit| find_sound_record(&window.bytes, from, &self.header, must_fit);
            let sound = match framed.stop {
                Stop::Reached | Stop::NewEvents => continue,
                // The fault may be the size of the record before, which has then jumped over sound ones.
                Stop::Damaged => find(last_body.unwrap_or(end + 1), false).unwrap_or(length),
                // A record that the input ends in is cut off, unless others follow within it.
                Stop::Needs(wanted) => {
                    match window.ends_part.then(|| find(last_body.unwrap_or(end + 1), true)).flatten() {
                        Some(sound) => sound,
                        None => {
                            taken.wanted = wanted;
                            continue;
                        }
                    }
                }
            };
            let start = last_body.take().filter(|_| sound < end).unwrap_or(end) as u64;
            taken.bytes = sound as u64;
            self.statistics.add_damage(Damage::Skipped { offset: window.offset + start, bytes: taken.bytes - start });
        }
        self.blocks.release(block, 1);
        Ok(taken)
    }

    fn take_records(&mut self, entries: &[Entry], block: u32, layer: Layer) -> io::Result<()> {
        let mut holds = 0;
        for same_kind in entries.chunk_by(|left, right| left.kind() == right.kind()) {
            let kind = same_kind[0].kind();
            *self.statistics.records.entry(kind).or_default() += same_kind.len() as u64;
            let is_compressed = matches!(kind, RecordKind::COMPRESSED | RecordKind::COMPRESSED2);
            let is_split = matches!(kind, RecordKind::SIMPLEPERF_SPLIT | RecordKind::SIMPLEPERF_SPLIT_END);
            if layer == Layer::Contained && (is_compressed || is_split) {
                self.statistics.unreadable_records += same_kind.len() as u64;
            } else if is_compressed {
                same_kind.iter().for_each(|entry| self.take_compressed(entry));
            } else if layer == Layer::File && self.decompressor.has_input() && kind != RecordKind::ATTR {
                same_kind.iter().for_each(|&entry| self.decompressor.push_plain(entry));
                holds += same_kind.len();
            } else {
                holds += self.take_same_kind(same_kind)?;
            }
        }
        self.blocks.hold(block, holds as u32);
        Ok(())
    }

    fn take_compressed(&mut self, entry: &Entry) {
        let mut input = Cursor::new(self.blocks.record(entry).body, self.header.endian);
        match if entry.kind() == RecordKind::COMPRESSED2 { input.sized64() } else { Ok(input.rest) } {
            Ok(payload) => self.decompressor.push_payload(self.blocks.share(entry.block, payload)),
            Err(_) => self.statistics.unreadable_records += 1,
        }
    }

    /// Acts on records of one kind. Returns how many were queued, and so need their block kept.
    fn take_same_kind(&mut self, entries: &[Entry]) -> io::Result<usize> {
        if !entries[0].kind().is_from_kernel() {
            return entries.iter().map(|&entry| self.take_recorder_record(entry).map(usize::from)).sum();
        }
        // Without trailers the side records have no time, so sorting the samples would only tear them apart.
        let has_trailers =
            self.header.events.first().is_some_and(|event| event.attr.flags.contains(AttrFlags::SAMPLE_ID_ALL));
        let is_sorted = has_trailers || self.header.container == Container::Pipe;
        let mut queued = 0;
        for entry in entries.iter().filter(|entry| entry.event != UNREADABLE) {
            if is_sorted {
                self.order.push(entry)
            } else {
                self.order.push_unsorted(entry)
            }
            queued += 1;
        }
        self.statistics.unreadable_records += (entries.len() - queued) as u64;
        Ok(queued)
    }

    fn take_recorder_record(&mut self, entry: Entry) -> io::Result<bool> {
        let body = self.blocks.record(&entry).body;
        match entry.kind() {
            RecordKind::AUXTRACE => {
                self.statistics.hardware_trace_bytes += self.header.endian.u64_at(body, 0).unwrap_or(0);
            }
            RecordKind::SIMPLEPERF_SPLIT => self.pieces.extend_from_slice(body),
            RecordKind::SIMPLEPERF_SPLIT_END => {
                let bytes = Bytes::from(std::mem::take(&mut self.pieces));
                self.take_block(&Window { bytes, offset: 0, on_heap: true, ends_part: true }, Layer::Contained)?;
            }
            kind if Header::is_described_by(kind) => {
                let absorbed = Arc::make_mut(&mut self.header).absorb(kind, entry.misc, body);
                self.statistics.unreadable_records += u64::from(absorbed.is_err());
            }
            kind if kind.name().is_some() && !self.header.events.is_empty() => {
                // The files of a folder are read one after the other, so a round in one says nothing of the rest.
                if kind == RecordKind::FINISHED_ROUND && self.header.container != Container::Directory {
                    self.order.finish_round();
                }
                self.order.push_unsorted(&entry);
                return Ok(true);
            }
            _ => {}
        }
        Ok(false)
    }
}
