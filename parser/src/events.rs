//! The events of a recording, and which of them a record belongs to.

use foldhash::HashMap;

use crate::attr::{Attr, SampleFormat};
use crate::cursor::Endian;
use crate::event_names::name_from_attr;
use crate::record::RecordKind;
use crate::sample::layout::{ABSENT, Layout};

/// Something that was counted or traced.
#[derive(Clone, Debug)]
pub struct Event {
    /// Its name as perf shows it, such as `cycles:u` or `sched:sched_switch`.
    pub name: String,
    /// How it was opened.
    pub attr: Attr,
    /// The ids of its counters, one for each CPU or thread.
    pub ids: Vec<u64>,
    /// The unit of a count once it is multiplied by `scale`; often empty.
    pub unit: String,
    /// What a count is multiplied by for display.
    pub scale: f64,
    pub(crate) name_was_recorded: bool,
    pub(crate) wraps_off_cpu_time: bool,
    pub(crate) layout: Layout,
}

impl Event {
    /// The name of the event of `perf record --off-cpu`, whose periods are nanoseconds spent blocked.
    pub const OFF_CPU_TIME: &str = "offcpu-time";

    /// An event with no ids, named after its attr.
    pub fn new(attr: Attr) -> Self {
        let (name, layout) = (name_from_attr(&attr), Layout::new(&attr));
        Self {
            name,
            attr,
            ids: Vec::new(),
            unit: String::new(),
            scale: 1.0,
            name_was_recorded: false,
            wraps_off_cpu_time: false,
            layout,
        }
    }

    pub(crate) fn rename(&mut self, name: String) {
        self.wraps_off_cpu_time = name == Self::OFF_CPU_TIME && self.attr.samples(SampleFormat::RAW);
        (self.name, self.name_was_recorded) = (name, true);
    }
}

/// The events in file order. Dereferences to a slice.
#[derive(Clone, Debug, Default)]
pub struct Events {
    events: Vec<Event>,
    owners: Owners,
}

/// The event of each counter id. The kernel counts ids up, so nearly all are found without hashing.
#[derive(Clone, Debug, Default)]
struct Owners {
    first_id: u64,
    /// By the distance from `first_id`.
    near: Vec<Option<u16>>,
    all: HashMap<u64, usize>,
}

impl Owners {
    const REACH: u64 = 1 << 14;

    fn insert(&mut self, id: u64, event: usize) {
        if self.near.is_empty() {
            self.first_id = id;
        }
        let distance = id.wrapping_sub(self.first_id);
        if distance < Self::REACH {
            self.near.resize(self.near.len().max(distance as usize + 1), None);
            self.near[distance as usize] = event.try_into().ok();
        }
        self.all.insert(id, event);
    }

    #[inline]
    fn get(&self, id: u64) -> Option<usize> {
        match usize::try_from(id.wrapping_sub(self.first_id)).ok().and_then(|distance| self.near.get(distance)) {
            Some(&Some(event)) => Some(event.into()),
            _ => self.all.get(&id).copied(),
        }
    }
}

impl std::ops::Deref for Events {
    type Target = [Event];

    #[inline]
    fn deref(&self) -> &[Event] {
        &self.events
    }
}

impl Events {
    /// The most that a recording may have. Linux has a few thousand tracepoints, and some exports take the square.
    pub(crate) const MAX: usize = 10_000;

    /// Appends an event.
    pub fn push(&mut self, event: Event) {
        event.ids.iter().for_each(|&id| self.owners.insert(id, self.events.len()));
        self.events.push(event);
    }

    /// The index of the event that owns the counter `id`.
    #[inline]
    pub fn index_of(&self, id: u64) -> Option<usize> {
        // With one event ids are not always listed, and records that perf wrote itself have id 0.
        if self.events.len() == 1 || id == 0 { Some(0) } else { self.owners.get(id) }
    }

    pub(crate) fn add_id(&mut self, index: usize, id: u64) {
        if let Some(event) = self.events.get_mut(index) {
            event.ids.push(id);
            self.owners.insert(id, index);
        }
    }

    pub(crate) fn as_mut_slice(&mut self) -> &mut [Event] {
        &mut self.events
    }

    /// The event of a kernel record. All events keep the id in the same place, so the first one's layout finds it.
    #[inline(always)]
    pub(crate) fn owner(&self, kind: RecordKind, body: &[u8], endian: Endian) -> Option<usize> {
        let Layout { sample, trailer } = &self.events.first()?.layout;
        let offset = match (kind, sample.id, trailer.id) {
            _ if self.events.len() == 1 => return Some(0),
            (RecordKind::SAMPLE, ABSENT, _) => return Some(0),
            (RecordKind::SAMPLE, place, _) => 8 * usize::from(place),
            (_, _, ABSENT) => return Some(0),
            // From the end, since another event's trailer may be shorter.
            (_, _, place) => body.len().checked_sub(usize::from(trailer.length - 8 * place))?,
        };
        self.index_of(endian.u64_at(body, offset)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_found_in_any_order_and_however_far_apart() {
        let ids = [u64::MAX - 1, 5, 3, 1 << 40, Owners::REACH - 3, Owners::REACH - 2, u64::MAX - 2, 9];
        let (mut owners, events) = (Owners::default(), [0, 1, 2, 3, 4, 5, 6, 70_000]);
        ids.iter().zip(events).for_each(|(&id, event)| owners.insert(id, event));
        assert_eq!(ids.map(|id| owners.get(id)), events.map(Some));
        assert_eq!([4, u64::MAX, 1 << 41].map(|id| owners.get(id)), [None; 3]);
    }

    #[test]
    fn a_record_may_be_shorter_than_the_trailer_of_the_first_event() {
        let mut events = Events::default();
        for (id, more) in [(7, SampleFormat::TIME | SampleFormat::CPU), (8, SampleFormat::empty())] {
            let (sample_type, flags) = (SampleFormat::IDENTIFIER | more, crate::AttrFlags::SAMPLE_ID_ALL);
            events.push(Event {
                ids: vec![id],
                ..Event::new(Attr { sample_type, flags, ..Attr::parse(&[0; 64], Endian::Big).unwrap() })
            });
        }
        assert_eq!(events.owner(RecordKind::SWITCH, &8_u64.to_be_bytes(), Endian::Big), Some(1));
    }
}
