//! Puts made-up records into each of perf's containers.

use std::collections::BTreeMap;
use std::io::Write;

use crate::recorder::{Fields, Recorder};
use crate::spec::{EventSpec, field};
use crate::tracing::TRACING_DATA;

const ATTR_SIZE: usize = 128;
const FILE_HEADER_SIZE: usize = 104;
const SAMPLE_ID_ALL: u32 = 18;
const READ_GROUP_WITH_IDS: u64 = 0b1100;
const EVENT_DESC: u32 = 12;

impl Recorder {
    fn attr(&self, event: &EventSpec) -> Vec<u8> {
        let bit = |&position: &u32| 1u64 << if self.big_endian { 63 - position } else { position };
        let flags = event.flags.iter().chain(&[SAMPLE_ID_ALL]).map(bit).sum();
        let read_format = if event.fields & field::READ == 0 { 0 } else { READ_GROUP_WITH_IDS };
        let start = self.fields().u32(event.kind).u32(ATTR_SIZE as u32);
        let middle = [event.config, 1000, event.sample_type(), read_format, flags, 0, 0, 0, event.branch_sample_type];
        let mut attr =
            start.words(&middle).u64(event.register_mask).u32(event.stack_size).u32(0).u64(event.register_mask);
        attr.bytes.resize(ATTR_SIZE, 0);
        attr.bytes
    }

    fn all_features(&self) -> BTreeMap<u32, Vec<u8>> {
        let start = self.fields().u32(self.events.len() as u32).u32(ATTR_SIZE as u32);
        let describe = |all: Fields, (event, id)| all.raw(&self.attr(event)).u32(1).string(&event.name).u64(id);
        let mut features = self.features.clone();
        features.insert(EVENT_DESC, self.events.iter().zip(1..).fold(start, describe).bytes);
        features
    }

    fn magic(&self) -> Fields {
        self.fields().u64(u64::from_le_bytes(*b"PERFILE2"))
    }

    /// The recording as `perf record -o FILE` writes it.
    pub fn file(&self) -> Vec<u8> {
        let (features, records, count) = (self.all_features(), self.records.concat(), self.events.len());
        let attrs_offset = FILE_HEADER_SIZE + 8 * count;
        let data_offset = attrs_offset + (ATTR_SIZE + 16) * count;
        let mut bitmap = [0u64; 4];
        features.keys().for_each(|&feature| bitmap[feature as usize / 64] |= 1 << (feature % 64));
        let sizes =
            [FILE_HEADER_SIZE, ATTR_SIZE + 16, attrs_offset, data_offset - attrs_offset, data_offset, records.len()];
        let mut file = self.magic().words(&sizes.map(|size| size as u64)).words(&[0, 0]).words(&bitmap);
        file = file.words(&(1..=count as u64).collect::<Vec<_>>());
        for (index, event) in self.events.iter().enumerate() {
            file = file.raw(&self.attr(event)).words(&[(FILE_HEADER_SIZE + 8 * index) as u64, 8]);
        }
        file = file.raw(&records);
        let mut offset = file.bytes.len() + 16 * features.len();
        for section in features.values() {
            file = file.words(&[offset as u64, section.len() as u64]);
            offset += section.len();
        }
        features.values().fold(file, |file, section| file.raw(section)).bytes
    }

    /// The recording as `perf record -o -` writes it.
    pub fn pipe(&self) -> Vec<u8> {
        let mut pipe = self.magic().u64(16);
        for (event, id) in self.events.iter().zip(1..) {
            pipe = pipe.raw(&self.framed(64, 0, &self.fields().raw(&self.attr(event)).u64(id).bytes));
        }
        for (feature, mut section) in self.all_features() {
            section.resize(section.len().next_multiple_of(8), 0);
            pipe = if feature == TRACING_DATA {
                pipe.raw(&self.framed(66, 0, &self.fields().u32(section.len() as u32).u32(0).bytes)).raw(&section)
            } else {
                pipe.raw(&self.framed(80, 0, &self.fields().u64(feature.into()).raw(&section).bytes))
            };
        }
        pipe.raw(&self.records.concat()).bytes
    }

    /// The recording as `perf record -z` makes it, with `piece` bytes of records in each record of `kind`, 81 or 83.
    pub fn compressed(&self, kind: u32, piece: usize) -> Self {
        let mut compressed = Self { records: Vec::new(), ..self.clone() };
        compressed.features.insert(27, self.fields().u32(0).u32(1).u32(1).u32(1).u32(1 << 20).bytes);
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).expect("a valid level");
        let round = self.framed(68, 0, &[]);
        for (index, records) in self.records.split(|record| *record == round).enumerate() {
            if index > 0 {
                compressed.round();
            }
            for bytes in records.concat().chunks(piece) {
                encoder.write_all(bytes).and_then(|()| encoder.flush()).expect("writing to memory");
                let payload = std::mem::take(encoder.get_mut());
                let sized = self
                    .fields()
                    .u64(payload.len() as u64)
                    .raw(&payload)
                    .raw(&[0; 7][..payload.len().wrapping_neg() % 8]);
                compressed.plain(kind, 0, if kind == 83 { sized } else { self.fields().raw(&payload) });
            }
        }
        compressed
    }

    /// The files that `perf record --threads` writes, by name, with the records dealt out among `parts` of them.
    pub fn directory(&self, parts: usize) -> Vec<(String, Vec<u8>)> {
        let mut main = Self { records: Vec::new(), ..self.clone() };
        main.features.insert(24, self.fields().u64(1).bytes);
        let round = self.framed(68, 0, &[]);
        let part = |number: usize| {
            let records = self.records.iter().filter(|&record| *record != round).skip(number).step_by(parts);
            (format!("data.{number}"), records.flatten().copied().collect())
        };
        [("data".to_owned(), main.file())].into_iter().chain((0..parts).map(part)).collect()
    }
}
