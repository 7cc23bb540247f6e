//! pprof's samples. They are nearly all of a profile, so they are put together from parts that are encoded once.

use std::sync::atomic::{AtomicBool, Ordering};

use prost::encoding::message::encode as encode_field;
use prost::encoding::{WireType, encode_varint, encoded_len_varint};

use super::Strings;
use super::code::{Code, TRUNCATED_ID};
use super::messages::{LABEL_FIELD, LOCATION_IDS_FIELD, Label, SAMPLE_FIELD, VALUES_FIELD};
use crate::export::paths::{CallPath, paths_of};
use crate::profile::{EventId, FrameId, Id, NameId, Profile, ThreadId};
use crate::tally;

pub(super) type Group = tally::Group<(ThreadId, NameId)>;

/// A location's id as protobuf writes it, and whether a sample has used it.
struct EncodedId {
    bytes: [u8; 6],
    length: u8,
    is_used: AtomicBool,
}

impl EncodedId {
    fn new(id: u64) -> Self {
        let mut bytes = [0; 6];
        encode_varint(id, &mut &mut bytes[..]);
        Self { bytes, length: encoded_len_varint(id) as u8, is_used: AtomicBool::new(false) }
    }

    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        // Writing only once keeps threads from taking cache lines from each other.
        if !self.is_used.load(Ordering::Relaxed) {
            self.is_used.store(true, Ordering::Relaxed);
        }
        // A copy of a fixed length is two instructions.
        let end = out.len() + usize::from(self.length);
        out.extend_from_slice(&self.bytes);
        out.truncate(end);
    }
}

pub(super) struct Samples<'a> {
    profile: &'a Profile,
    events: &'a [EventId],
    /// By frame.
    locations: Vec<EncodedId>,
    truncated: EncodedId,
    /// The keys of the labels.
    pid: i64,
    tid: i64,
    comm: i64,
    /// The string of each thread name.
    names: Vec<i64>,
}

impl<'a> Samples<'a> {
    pub fn new(profile: &'a Profile, events: &'a [EventId], code: &Code<'_>, strings: &mut Strings) -> Self {
        let [pid, tid, comm] = ["pid", "tid", "comm"].map(|key| strings.id(key));
        let names = profile.names.entries().map(|(name, _)| strings.id(profile.settled_name(name))).collect();
        let locations = profile.frames.entries().map(|(frame, _)| EncodedId::new(code.location_id(frame))).collect();
        Self { profile, events, locations, truncated: EncodedId::new(TRUNCATED_ID), pid, tid, comm, names }
    }

    pub fn encode(&self, groups: &[Group], out: &mut Vec<u8>) {
        let (mut locations, mut values, mut labels, mut labelled) = (Vec::new(), Vec::new(), Vec::new(), None);
        let paths = paths_of(self.profile, groups, |group| (group.frame, group.stack));
        for (&Group { event, key, cost, .. }, path) in groups.iter().zip(paths) {
            self.put_locations(path, &mut locations);
            values.clear();
            let only_for = |wanted: EventId, value: u64| if event == wanted { value } else { 0 };
            put_number(only_for(self.events[0], cost.samples), &mut values);
            self.events.iter().for_each(|&column| put_number(only_for(column, cost.period), &mut values));
            if labelled.replace(key) != Some(key) {
                self.put_labels(key, &mut labels);
            }
            let with_head = |body: &[u8]| 1 + encoded_len_varint(body.len() as u64) + body.len();
            put_head(SAMPLE_FIELD, with_head(&locations) + with_head(&values) + labels.len(), out);
            for (field, body) in [(LOCATION_IDS_FIELD, &locations), (VALUES_FIELD, &values)] {
                put_head(field, body.len(), out);
                out.extend_from_slice(body);
            }
            out.extend_from_slice(&labels);
        }
    }

    #[inline]
    fn put_locations(&self, path: CallPath<'_>, out: &mut Vec<u8>) {
        out.clear();
        self.locations[path.leaf.index()].put(out);
        for frames in path.callers.slices() {
            frames.iter().for_each(|frame| self.locations[frame.index()].put(out));
        }
        if path.is_truncated {
            self.truncated.put(out);
        }
    }

    fn put_labels(&self, (thread, name): (ThreadId, NameId), out: &mut Vec<u8>) {
        out.clear();
        let thread = &self.profile.threads[thread];
        let ids = [(self.pid, thread.pid), (self.tid, thread.tid)].into_iter().filter(|&(_, id)| id != -1);
        let comm = Label { key: self.comm, text: self.names[name.index()], number: 0 };
        for label in ids.map(|(key, id)| Label { key, text: 0, number: id.into() }).chain([comm]) {
            encode_field(LABEL_FIELD, &label, out);
        }
    }

    /// The frames of the samples that have been encoded.
    pub fn used_frames(&self) -> impl Iterator<Item = FrameId> {
        let is_used = |&index: &usize| self.locations[index].is_used.load(Ordering::Relaxed);
        (0..self.locations.len()).filter(is_used).map(FrameId::from_index)
    }
}

/// Most numbers here take one byte, for which prost's general code is slow.
#[inline]
fn put_number(number: u64, out: &mut Vec<u8>) {
    if number < 0x80 { out.push(number as u8) } else { encode_varint(number, out) }
}

/// What comes before a field of this length. The fields' numbers are all under 16, so their keys take one byte.
#[inline]
fn put_head(field: u32, length: usize, out: &mut Vec<u8>) {
    out.push((field << 3) as u8 | WireType::LengthDelimited as u8);
    put_number(length as u64, out);
}
