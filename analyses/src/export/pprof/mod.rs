//! pprof's format: a sample for each distinct stack of each thread, with a value for each event.

mod code;
mod messages;

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use prost::Message;
use prost::encoding::message::encode as encode_field;
use rayon::prelude::*;

use self::code::Code;
use self::messages::{LOCATION_FIELD, Label, SAMPLE_FIELD, ValueType};
use super::numbering::Numbering;
use super::paths::CallPath;
use super::sink::Sink;
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{EventId, FrameId, Id, NameId, Profile, ThreadId};
use crate::tally::{self, tally};

const MESSAGES_PER_PIECE: usize = 4096;

type Group = tally::Group<(ThreadId, NameId)>;

/// The string table, whose first entry must be empty.
struct Strings(Numbering<String>);

impl Strings {
    fn new() -> Self {
        let mut strings = Self(Numbering::default());
        strings.id("");
        strings
    }

    fn id(&mut self, text: &str) -> i64 {
        self.0.id(text).into()
    }
}

pub(super) fn write(input: Input, needs: &Needs, mut sink: Sink<'_, impl Write + Send>) -> Result<(), Error> {
    let (profile, groups) = tally(input, needs, |sample| (sample.thread, sample.name))?;
    let events = super::sampled_events(&profile)?;
    let code = Code::new(&profile, &shown_frames(&profile, &groups));
    let mut strings = Strings::new();
    let samples = Samples::new(&profile, &events, &code, &mut strings);
    let (mapping, function) = (code.mappings(needs.lines, &mut strings), code.functions(&mut strings));
    let summary = messages::Profile { mapping, function, ..summary(&profile, &events, &mut strings) };
    sink.text = messages::Profile { string_table: strings.0.to_vec(), ..summary }.encode_to_vec();
    encode_field(LOCATION_FIELD, &Code::truncated_location(), &mut sink.text);
    sink.items(&code.locations, MESSAGES_PER_PIECE, |&location, buffer| {
        encode_field(LOCATION_FIELD, &code.location(location), buffer);
    })?;
    let pieces: Vec<&[Group]> = groups.chunks(MESSAGES_PER_PIECE).collect();
    sink.pieces(pieces.len(), |piece, buffer| samples.encode(pieces[piece], buffer))?;
    Ok(sink.finish()?)
}

/// The frames that samples use.
fn shown_frames(profile: &Profile, groups: &[Group]) -> Vec<FrameId> {
    let is_shown: Vec<AtomicBool> = profile.frames.iter().map(|_| AtomicBool::new(false)).collect();
    groups.par_iter().for_each(|group| {
        // Writing only once keeps threads from taking cache lines from each other.
        let flags = profile.path(group.frame, group.stack).map(|frame| &is_shown[frame.index()]);
        flags.filter(|flag| !flag.load(Ordering::Relaxed)).for_each(|flag| flag.store(true, Ordering::Relaxed));
    });
    (0..is_shown.len()).filter(|&index| is_shown[index].load(Ordering::Relaxed)).map(FrameId::from_index).collect()
}

/// The kinds of value, and what is known of the run.
fn summary(profile: &Profile, events: &[EventId], strings: &mut Strings) -> messages::Profile {
    let mut sample_type = vec![ValueType { kind: strings.id("samples"), unit: strings.id("count") }];
    for &event in events {
        let name = &profile.event(event).name;
        // pprof picks values by name, and one event can be recorded twice.
        let is_taken = sample_type.iter().any(|other| other.kind == strings.id(name));
        let kind = if is_taken { strings.id(&format!("{name}#{}", event.0)) } else { strings.id(name) };
        let unit = strings.id(if profile.counts_nanoseconds(event) { "nanoseconds" } else { "count" });
        sample_type.push(ValueType { kind, unit });
    }
    let (first, total) = (sample_type[1].clone(), profile.totals.events[events[0].index()].shown);
    let times = profile.totals.time_range;
    messages::Profile {
        time_nanos: times.and_then(|(start, _)| super::wall_time(&profile.header, start)).unwrap_or(0),
        duration_nanos: times.map_or(0, |(start, end)| (end - start) as i64),
        period: (total.period / total.samples) as i64,
        default_sample_type: first.kind,
        period_type: Some(first),
        comment: super::facts_and_notes(profile).map(|(name, value)| strings.id(&format!("{name}: {value}"))).collect(),
        sample_type,
        ..messages::Profile::default()
    }
}

/// What encoding a sample needs.
struct Samples<'a> {
    profile: &'a Profile,
    events: &'a [EventId],
    code: &'a Code<'a>,
    /// The keys of the labels.
    pid: i64,
    tid: i64,
    comm: i64,
    /// The string of each thread name.
    names: Vec<i64>,
}

impl<'a> Samples<'a> {
    fn new(profile: &'a Profile, events: &'a [EventId], code: &'a Code<'a>, strings: &mut Strings) -> Self {
        let [pid, tid, comm] = ["pid", "tid", "comm"].map(|key| strings.id(key));
        let names = profile.names.entries().map(|(name, _)| strings.id(profile.settled_name(name))).collect();
        Self { profile, events, code, pid, tid, comm, names }
    }

    fn encode(&self, groups: &[Group], buffer: &mut Vec<u8>) {
        let mut sample = messages::Sample::default();
        for &Group { event, frame, stack, key: (thread, name), cost } in groups {
            sample.clear();
            self.code
                .location_ids(CallPath::new(self.profile, frame, stack))
                .for_each(|id| sample.location_id.push(id));
            let only_for = |wanted: EventId, value: u64| if event == wanted { value as i64 } else { 0 };
            sample.value.push(only_for(self.events[0], cost.samples));
            sample.value.extend(self.events.iter().map(|&column| only_for(column, cost.period)));
            let thread = &self.profile.threads[thread];
            let ids = [(self.pid, thread.pid), (self.tid, thread.tid)].into_iter().filter(|&(_, id)| id != -1);
            sample.label.extend(ids.map(|(key, id)| Label { key, text: 0, number: id.into() }));
            sample.label.push(Label { key: self.comm, text: self.names[name.index()], number: 0 });
            encode_field(SAMPLE_FIELD, &sample, buffer);
        }
    }
}
