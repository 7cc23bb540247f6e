//! Chrome's trace events, for Perfetto, Chrome's DevTools and chrome://tracing.
//!
//! [`Timeline`] walks samples and side records in time order and hands each to the kinds of track that draw it:
//! `slices`, `counters`, `cpus` and instants. A new kind is one more module that draws with [`Events`].

mod counters;
mod cpus;
mod events;
mod foreign;
mod lanes;
mod slices;

use std::io::{self, Write};
use std::path::Path;

use foldhash::HashMap;
use perfdig_parser::side::SideRecord;
use perfdig_parser::{Attr, AttrFlags, Event};

use self::counters::Counters;
use self::cpus::Cpus;
use self::events::Events;
use self::foreign::ForeignTrace;
use self::lanes::Lanes;
use self::slices::Slices;
use super::sink::{Sink, push_json};
use super::tables::field_values;
use super::{Warn, true_time};
use crate::error::Error;
use crate::filter::Filter;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{Batch, EventId, Profile, Sample, SideEvent};
use crate::scheduler::tracker::Tracker;
use crate::text::count_of;
use crate::tracepoint::Tracepoint;

/// How many samples are seen before [`Pace`] is decided.
const PACE_SAMPLES: usize = 4096;

pub(super) fn write(
    input: Input,
    needs: Needs,
    with_trace: Option<&Path>,
    mut sink: Sink<'_, impl Write + Send>,
    warn: Warn<'_>,
) -> Result<(), Error> {
    let foreign = with_trace.map(ForeignTrace::read).transpose()?;
    let offset = foreign.as_ref().map_or(Ok(0), |foreign| foreign.offset(input.header()))?;
    let side = Tracker::RECORDS.into();
    let needs =
        Needs { side, payloads: super::tables::recorded_needs(input.header(), needs.clone()).payloads, ..needs };
    let mut timeline = Timeline::new(&input, Lanes::new(foreign.as_ref().map(ForeignTrace::pids)), offset);
    let mut is_started = false;
    let profile = input.load(&needs, |profile, batches| {
        timeline.take(profile, batches);
        Ok(hand_over(&mut timeline.events, &mut is_started, &mut sink)?)
    })?;
    super::sampled_events(&profile)?;
    let no_times = || Error::Unanswerable("a timeline needs samples with times; record with -T".into());
    let times = profile.totals.time_range.ok_or_else(no_times)?;
    foreign.as_ref().map_or(Ok(()), |foreign| foreign.check_overlap(times, offset))?;
    timeline.finish(&profile, warn);
    let ForeignTrace { events, mut other_members } = foreign.unwrap_or_default();
    events.iter().for_each(|event| timeline.events.text.extend([",\n", &event.text].concat().bytes()));
    hand_over(&mut timeline.events, &mut is_started, &mut sink)?;
    sink.push(if is_started { "\n]" } else { r#"{"traceEvents":[]"# });
    other_members.insert("perfdig".into(), super::metadata(&profile));
    for (key, value) in other_members {
        sink.push(",");
        push_json(&mut sink.text, &key);
        sink.push(":");
        push_json(&mut sink.text, &value);
    }
    sink.push("}\n");
    Ok(sink.finish()?)
}

/// Moves the events drawn so far to the output, where the file's start takes the place of the first comma.
fn hand_over(events: &mut Events, is_started: &mut bool, sink: &mut Sink<'_, impl Write + Send>) -> io::Result<()> {
    if let Some(after_comma) = events.text.get(1..) {
        sink.push(if std::mem::replace(is_started, true) { "," } else { r#"{"traceEvents":["# });
        sink.text.extend_from_slice(after_comma);
        events.text.clear();
    }
    sink.relieve()
}

fn is_tracepoint(profile: &Profile, event: EventId) -> bool {
    profile.event(event).attr.kind == Attr::TRACEPOINT
}

/// The samples that can become slices, with their times.
fn timed_samples<'a>(profile: &'a Profile, batches: &'a [Batch]) -> impl Iterator<Item = (Sample, u64)> + 'a {
    let samples = batches.iter().flat_map(|batch| batch.samples.iter());
    samples
        .filter(|sample| !is_tracepoint(profile, sample.event))
        .filter_map(|sample| Some((sample, true_time(&sample)?)))
}

/// Which event's samples become slices, and how long each stands for.
#[derive(Clone, Copy)]
struct Pace {
    event: EventId,
    /// `None` if a sample's period says.
    interval: Option<u64>,
}

impl Pace {
    /// Takes the first event, in the recording's order, that has one of the first samples.
    fn new(profile: &Profile, batches: &[Batch]) -> Option<Self> {
        let first_samples = || timed_samples(profile, batches).take(PACE_SAMPLES);
        let event = first_samples().map(|(sample, _)| sample.event).min()?;
        let attr = &profile.event(event).attr;
        let mut last_times = HashMap::default();
        let own = first_samples().filter(|(sample, _)| sample.event == event);
        let gaps = own.filter_map(|(sample, time)| time.checked_sub(last_times.insert(sample.thread, time)?));
        let by_frequency =
            1_000_000_000_u64.checked_div(attr.sample_period).filter(|_| attr.flags.contains(AttrFlags::FREQ));
        let interval =
            (!profile.counts_nanoseconds(event)).then(|| by_frequency.unwrap_or_else(|| super::median(gaps)));
        Some(Self { event, interval })
    }
}

struct Timeline {
    filter: Filter,
    events: Events,
    lanes: Lanes,
    slices: Slices,
    counters: Counters,
    cpus: Cpus,
    pace: Option<Pace>,
    /// The batches that wait for the pace, and how many samples in them bear on it.
    waiting: (Vec<Batch>, usize),
    untimed_samples: u64,
}

impl Timeline {
    fn new(input: &Input, lanes: Lanes, offset: i64) -> Self {
        let (filter, cpus) = (input.filter.clone(), Cpus::new(input.header()));
        let (events, (slices, counters, waiting)) = (Events { offset, ..Events::default() }, Default::default());
        Self { filter, events, lanes, slices, counters, cpus, pace: None, waiting, untimed_samples: 0 }
    }

    fn take(&mut self, profile: &Profile, batches: &[Batch]) {
        self.slices.catch_up(profile);
        if self.pace.is_none() {
            self.waiting.1 += timed_samples(profile, batches).count();
        }
        if self.pace.is_some() || self.waiting.1 == 0 {
            return batches.iter().for_each(|batch| self.draw(profile, batch));
        }
        self.waiting.0.extend_from_slice(batches);
        if self.waiting.1 >= PACE_SAMPLES {
            self.draw_waiting(profile);
        }
    }

    fn draw_waiting(&mut self, profile: &Profile) {
        let (batches, _) = std::mem::take(&mut self.waiting);
        self.pace = self.pace.or_else(|| Pace::new(profile, &batches));
        batches.iter().for_each(|batch| self.draw(profile, batch));
    }

    fn draw(&mut self, profile: &Profile, batch: &Batch) {
        self.cpus.take(profile, batch, &mut self.events);
        let mut side = batch.side.iter().peekable();
        for (row, sample) in batch.samples.iter().enumerate() {
            while let Some(record) = side.next_if(|record| record.position as usize <= row) {
                self.draw_record(profile, record);
            }
            self.draw_sample(profile, &sample, batch.payloads.get(row));
        }
        side.for_each(|record| self.draw_record(profile, record));
    }

    fn draw_sample(&mut self, profile: &Profile, sample: &Sample, payload: &[u8]) {
        let Some(time) = true_time(sample) else { return self.untimed_samples += 1 };
        let lane = self.lanes.take(profile, sample.thread, sample.name, sample.cpu);
        if is_tracepoint(profile, sample.event) {
            let name = &profile.event(sample.event).name;
            if name == "sched:sched_switch" {
                self.slices.stop(lane, time, &mut self.events);
            }
            let fields = Tracepoint::of(&profile.header, sample.event).map(|format| field_values(format, payload));
            return self.events.instant("tracepoint", lane, name, time, &fields.unwrap_or_default());
        }
        self.counters.add(profile, (lane.pid, sample.event), time, sample.period, &mut self.events);
        if let Some(pace) = self.pace.filter(|pace| pace.event == sample.event) {
            // A sample of off-CPU time is taken as the wait ends.
            let is_wait = profile.event(sample.event).name == Event::OFF_CPU_TIME;
            let start = if is_wait { time.saturating_sub(sample.period) } else { time };
            self.slices.sample(
                profile,
                sample,
                lane,
                (start, pace.interval.unwrap_or(sample.period)),
                &mut self.events,
            );
            if is_wait {
                self.slices.stop(lane, time, &mut self.events);
            }
        }
    }

    fn draw_record(&mut self, profile: &Profile, record: &SideEvent) {
        let (Some(time), Ok(body)) = (record.time, record.decode(profile.header.endian)) else { return };
        let lane = self.lanes.find(profile, record.thread, record.cpu);
        let is_shown =
            profile.threads[record.thread].tid > 0 && super::is_about_shown_thread(&self.filter, profile, record);
        match body {
            SideRecord::Switch { out: false, .. } => self.slices.switch_in(lane, time, &mut self.events),
            SideRecord::Switch { preempted, .. } if is_shown => {
                self.lanes.take(profile, record.thread, record.name, record.cpu);
                self.slices.switch_out(lane, time, preempted, &mut self.events);
            }
            SideRecord::Switch { .. } | SideRecord::Exit(_) => self.slices.stop(lane, time, &mut self.events),
            _ => {}
        }
    }

    fn finish(&mut self, profile: &Profile, warn: Warn<'_>) {
        self.draw_waiting(profile);
        self.slices.finish(&mut self.events);
        self.counters.finish(profile, &mut self.events);
        self.cpus.finish(profile, &mut self.events);
        self.lanes.write_names(profile, &mut self.events);
        let counted = profile.sampled_events().filter(|&event| !is_tracepoint(profile, event));
        if let Some(pace) = self.pace.filter(|_| counted.count() > 1) {
            let name = &profile.event(pace.event).name;
            warn(&format!("the slices show {name}, and other events are only counters; --event picks another"));
        }
        if self.untimed_samples > 0 {
            warn(&format!("{} with no time left out of the timeline", count_of(self.untimed_samples, "sample")));
        }
    }
}
