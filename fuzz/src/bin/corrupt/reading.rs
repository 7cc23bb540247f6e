//! What the parser finds in a file, which tells what a command owes its user.

use std::collections::HashSet;
use std::ops::Range;

use bytes::Bytes;
use perfdig_parser::{Reader, RecordKind};

pub struct Reading {
    pub events: Vec<String>,
    pub is_damaged: bool,
    /// The place in the file of each sample that is not compressed.
    samples: Vec<Range<usize>>,
    /// From the start of the first of them to the end of the last.
    records: Range<usize>,
}

impl Reading {
    pub fn of(file: &Bytes) -> Option<Self> {
        let (mut reader, mut samples) = (Reader::from_bytes(file.clone()).ok()?, Vec::new());
        while let Some(run) = reader.next_run().ok()? {
            let bodies = run.records().filter(|record| record.kind == RecordKind::SAMPLE).map(|record| record.body);
            samples.extend(bodies.filter_map(|body| {
                let start = file.element_offset(body.first()?)?;
                Some(start.checked_sub(8)?..start + body.len())
            }));
        }
        let (header, statistics) = (reader.header(), reader.statistics());
        let (starts, ends) = (samples.iter().map(|place| place.start), samples.iter().map(|place| place.end));
        Some(Self {
            events: header.events.iter().map(|event| event.name.clone()).collect(),
            is_damaged: statistics.damage.len() + header.features.damaged.len() > 0
                || statistics.unreadable_records > 0,
            records: starts.min().unwrap_or(0)..ends.max().unwrap_or(0),
            samples,
        })
    }

    /// If `hit` lies among the samples, how many of those outside it `damaged` lacks.
    pub fn needlessly_lost(&self, damaged: &Self, hit: &Range<usize>) -> Option<usize> {
        let found: HashSet<_> = damaged.samples.iter().collect();
        let untouched = self.samples.iter().filter(|place| place.end <= hit.start || hit.end <= place.start);
        let is_among = self.records.start <= hit.start && hit.end <= self.records.end;
        is_among.then(|| untouched.filter(|place| !found.contains(place)).count())
    }
}
