//! The one header that stands for several recordings.

use perfdig_parser::features::{Feature, Features};
use perfdig_parser::{Event, Events, Header};

use crate::profile::{EventId, Id};
use crate::tracepoint::Tracepoint;

/// The first recording's header, with the events of all and without what they disagree on.
pub(super) struct SharedHeader {
    header: Header,
    events: Vec<Event>,
    /// Whether every recording's payloads and other records can be decoded with this header.
    pub decodes_all: bool,
}

impl SharedHeader {
    pub fn new(header: Header) -> Self {
        Self { events: header.events.to_vec(), header, decodes_all: true }
    }

    /// Takes in another recording, and returns the ids that its events get. Events are matched by name.
    pub fn add(&mut self, other: &Header) -> Vec<EventId> {
        keep_what_agrees(&mut self.header.features, &other.features);
        self.decodes_all &= self.header.endian == other.endian;
        let mut ids = Vec::new();
        for (index, event) in other.events.iter().enumerate() {
            let is_match = |id: &usize| self.events[*id].name == event.name && !ids.contains(&EventId::from_index(*id));
            let id = (0..self.events.len()).find(is_match).unwrap_or(self.events.len());
            match self.events.get_mut(id) {
                Some(known) => known.attr.sample_type |= event.attr.sample_type,
                None => self.events.push(event.clone()),
            }
            let ours = self.header.tracing.as_ref().and_then(|tracing| tracing.format(self.events[id].attr.config));
            self.decodes_all &= Tracepoint::of(other, EventId::from_index(index)).is_none_or(|theirs| {
                ours.is_some_and(|ours| (&ours.name, &ours.fields) == (&theirs.format.name, &theirs.format.fields))
            });
            ids.push(EventId::from_index(id));
        }
        ids
    }

    pub fn finish(mut self) -> Header {
        self.header.events = Events::default();
        self.events.into_iter().for_each(|event| self.header.events.push(event));
        self.header
    }
}

/// What is true of one machine or run must not be shown, or used, for all.
fn keep_what_agrees(own: &mut Features, other: &Features) {
    fn keep_if_equal<T: Default + PartialEq>(own: &mut T, other: &T) {
        if own != other {
            *own = T::default();
        }
    }
    (own.sample_times, own.clock) = (None, None);
    keep_if_equal(&mut own.hostname, &other.hostname);
    keep_if_equal(&mut own.arch, &other.arch);
    keep_if_equal(&mut own.os_release, &other.os_release);
    keep_if_equal(&mut own.cpu_description, &other.cpu_description);
    keep_if_equal(&mut own.cpu_id, &other.cpu_id);
    keep_if_equal(&mut own.total_memory, &other.total_memory);
    keep_if_equal(&mut own.perf_version, &other.perf_version);
    keep_if_equal(&mut own.command_line, &other.command_line);
    let differs = |feature| own.sections.get(&feature) != other.sections.get(&feature);
    own.cpus.take_if(|_| differs(Feature::NRCPUS));
    own.cpu_topology.take_if(|_| differs(Feature::CPU_TOPOLOGY));
    if differs(Feature::BUILD_ID) {
        own.sections.remove(&Feature::BUILD_ID);
        own.build_ids.clear();
    }
}
