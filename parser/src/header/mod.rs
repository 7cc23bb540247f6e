//! All that a recording says about itself, whether in sections or in records.

pub(crate) mod file;

use std::sync::Arc;

use bytes::Bytes;

use crate::attr::Attr;
use crate::build_id::BuildIdEntry;
use crate::cursor::{Cursor, Endian, Malformed, Parsed, Words, text};
use crate::embedded::Embedded;
use crate::events::{Event, Events};
use crate::features::{Feature, Features};
use crate::record::RecordKind;
use crate::stack_table::StackTable;
use crate::tracing::TracingData;

/// How a recording is laid out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Container {
    /// A header that points at sections.
    #[default]
    File,
    /// Records only, as `perf record -o -` writes them.
    Pipe,
    /// A folder with a file of records for each of the recorder's threads.
    Directory,
}

/// Turns the processor's time-stamp counter into sample time.
#[derive(Clone, Copy, Debug)]
pub struct TimeConversion {
    shift: u64,
    multiplier: u64,
    zero: u64,
}

impl TimeConversion {
    /// The sample time at which the counter read `cycles`.
    pub fn sample_time(&self, cycles: u64) -> u64 {
        self.zero.wrapping_add(((u128::from(cycles) * u128::from(self.multiplier)) >> self.shift.min(127)) as u64)
    }
}

/// The description of a recording. In pipe mode it grows as records arrive.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The writer's byte order.
    pub endian: Endian,
    /// The layout.
    pub container: Container,
    /// The offset and size of the records in a file's header; zero for a pipe.
    pub data_section: (u64, u64),
    /// What was recorded.
    pub events: Events,
    /// The machine and the run.
    pub features: Features,
    /// The formats of tracepoints.
    pub tracing: Option<Arc<TracingData>>,
    /// Symbols that simpleperf or hiperf put in the file.
    pub embedded: Embedded,
    /// hiperf's table of shared stacks.
    pub stack_table: Option<Arc<StackTable>>,
    /// From the `TIME_CONV` record.
    pub time_conversion: Option<TimeConversion>,
}

impl Header {
    /// Keeps and decodes a feature section. A damaged one is listed in [`Features::damaged`] and costs nothing else.
    pub fn add_feature(&mut self, feature: Feature, section: Bytes) {
        let input = Cursor::new(&section, self.endian);
        let decoded = match feature {
            // `perf stat record` announces sections that it leaves empty.
            _ if section.is_empty() => Ok(()),
            Feature::EVENT_DESC => self.name_events(input),
            Feature::TRACING_DATA => TracingData::parse(&section).map(|tracing| self.set_tracing(tracing)),
            Feature::HIPERF_STACK_TABLE => StackTable::parse(input).map(|table| self.stack_table = Some(table.into())),
            _ => self.features.decode(feature, &section, self.endian),
        };
        if decoded.is_err() {
            self.features.damaged.push(feature);
        }
        self.features.sections.insert(feature, section);
    }

    /// Whether [`Self::absorb`] has a use for records of this kind.
    pub(crate) fn is_described_by(kind: RecordKind) -> bool {
        use RecordKind as K;
        matches!(kind, K::ATTR | K::TRACING_DATA | K::BUILD_ID | K::EVENT_UPDATE | K::TIME_CONV | K::FEATURE)
            || matches!(kind, K::SIMPLEPERF_KALLSYMS | K::SIMPLEPERF_DSO | K::SIMPLEPERF_SYMBOL)
            || matches!(kind, K::SIMPLEPERF_EVENT_ID | K::SIMPLEPERF_TRACING_DATA)
    }

    /// Takes in a record that describes the recording. For tracing data, `body` is what follows the record.
    pub(crate) fn absorb(&mut self, kind: RecordKind, misc: u16, body: &[u8]) -> Parsed<()> {
        let mut input = Cursor::new(body, self.endian);
        // Bodies are copied, so that a few bytes do not keep a whole block of a pipe alive.
        match kind {
            RecordKind::ATTR if self.events.len() >= Events::MAX => return Err(Malformed),
            RecordKind::ATTR => {
                let attr = Attr::parse(body, self.endian)?;
                let ids = Words::new(&body[attr.raw.len()..], self.endian).iter().collect();
                self.events.push(Event { ids, ..Event::new(attr) });
            }
            RecordKind::FEATURE => {
                let feature = Feature(u32::try_from(input.u64()?).map_err(|_| Malformed)?);
                // An empty section ends the list, under a number that newer writers have given a meaning.
                if !input.rest.is_empty() || matches!(feature, Feature::BRANCH_STACK | Feature::STAT) {
                    self.add_feature(feature, Bytes::copy_from_slice(input.rest));
                }
            }
            RecordKind::TRACING_DATA => self.add_feature(Feature::TRACING_DATA, Bytes::copy_from_slice(body)),
            RecordKind::SIMPLEPERF_TRACING_DATA => {
                self.add_feature(Feature::TRACING_DATA, Bytes::copy_from_slice(input.sized32()?));
            }
            RecordKind::BUILD_ID => self.features.build_ids.push(BuildIdEntry::parse(misc, body, self.endian)?),
            RecordKind::EVENT_UPDATE => self.update_event(input)?,
            RecordKind::TIME_CONV => {
                let (shift, multiplier, zero) = (input.u64()?, input.u64()?, input.u64()?);
                self.time_conversion = Some(TimeConversion { shift, multiplier, zero });
            }
            RecordKind::SIMPLEPERF_EVENT_ID => {
                for _ in 0..input.u64()? {
                    self.events.add_id(input.u64()? as usize, input.u64()?);
                }
            }
            _ => self.embedded.absorb(kind, input)?,
        }
        Ok(())
    }

    fn update_event(&mut self, mut input: Cursor<'_>) -> Parsed<()> {
        let (subject, id) = (input.u64()?, input.u64()?);
        let index = self.events.index_of(id).ok_or(Malformed)?;
        let event = self.events.as_mut_slice().get_mut(index).ok_or(Malformed)?;
        match subject {
            0 => event.unit = text(input.rest),
            1 => event.scale = f64::from_bits(input.u64()?),
            2 => event.rename(text(input.rest)),
            _ => {}
        }
        Ok(())
    }

    fn name_events(&mut self, mut input: Cursor<'_>) -> Parsed<()> {
        let (count, attr_size) = (input.u32()?, input.u32()?);
        let names = input.repeat(count.into(), |input| {
            let (_, id_count, name) = (input.take(attr_size.into())?, input.u32()?, input.string()?);
            input.words(id_count.into())?;
            Ok(name)
        })?;
        self.events.as_mut_slice().iter_mut().zip(names).for_each(|(event, name)| event.rename(name));
        Ok(())
    }

    fn set_tracing(&mut self, tracing: TracingData) {
        for event in self.events.as_mut_slice() {
            if event.attr.kind == Attr::TRACEPOINT
                && !event.name_was_recorded
                && let Some(format) = tracing.format(event.attr.config)
            {
                event.name = format!("{}:{}", format.system, format.name);
            }
        }
        self.tracing = Some(Arc::new(tracing));
    }
}
