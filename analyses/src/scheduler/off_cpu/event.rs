//! Makes the event `offcpu-time` from the switches, for a recording that lacks it.
//!
//! Each absence of a thread becomes a sample at the moment that it ends, as in `perf record --off-cpu`. Its period is
//! the absence's length, and its stack is the one with which the thread left.

use std::sync::Arc;

use foldhash::HashMap;
use perfdig_parser::{Attr, Endian, Event, Header, RecordKind, SampleFormat};

use super::unsampled::{NOT_SAMPLED, Unsampled};
use super::{REQUIRED, own_frames, recorded_event};
use crate::error::Error;
use crate::needs::{Needs, StackNeed};
use crate::profile::{
    Batch, Call, EventId, EventTotals, Frame, FrameId, Function, FunctionKind, Id, Lists, Profile, Sample, Samples,
};
use crate::scheduler::selection::require_switches;
use crate::scheduler::steps::Step;
use crate::scheduler::tasks::Tasks;
use crate::scheduler::tracker::Tracker;

/// `PERF_COUNT_SW_BPF_OUTPUT`, which perf's own event is.
const BPF_OUTPUT: u64 = 10;
const ATTR_SIZE: usize = 64;

/// `header` with the event added; `None` if it was recorded.
pub(crate) fn add_to_header(header: &Header) -> Result<Option<Arc<Header>>, Error> {
    if recorded_event(header).is_some() {
        return Ok(None);
    }
    require_switches(header, &REQUIRED)?;
    let mut event = Event::new(attr(header));
    event.name = Event::OFF_CPU_TIME.into();
    let mut header = header.clone();
    header.events.push(event);
    Ok(Some(Arc::new(header)))
}

/// Exports store an attr as its bytes, so it is made from them.
fn attr(header: &Header) -> Attr {
    let mut fields = SampleFormat::IP | SampleFormat::TID | SampleFormat::TIME | SampleFormat::PERIOD;
    for event in header.events.iter() {
        fields |= event.attr.sample_type & (SampleFormat::CPU | SampleFormat::CALLCHAIN);
    }
    let mut bytes = Vec::new();
    for (value, size) in
        [(Attr::SOFTWARE.into(), 4), (ATTR_SIZE as u64, 4), (BPF_OUTPUT, 8), (1, 8), (fields.bits(), 8)]
    {
        match header.endian {
            Endian::Little => bytes.extend(&value.to_le_bytes()[..size]),
            Endian::Big => bytes.extend(&value.to_be_bytes()[8 - size..]),
        }
    }
    bytes.resize(ATTR_SIZE, 0);
    Attr::parse(&bytes, header.endian).expect("the bytes are as many as they say")
}

struct Derived {
    /// How many of the batch's own samples go before it.
    position: usize,
    sample: Sample,
    /// The function to put it in if the switch has no address.
    kind: &'static str,
}

/// Adds the event's samples to batches on their way to the filter.
pub(crate) struct Deriver {
    tracker: Tracker,
    event: EventId,
    /// The source's latest header, and the same with the event.
    headers: (Arc<Header>, Arc<Header>),
    totals: EventTotals,
    /// What the source loads.
    pub needs: Needs,
    wanted_side: Vec<RecordKind>,
    stand_ins: HashMap<&'static str, FrameId>,
    unsampled: Option<Unsampled>,
}

impl Deriver {
    /// `None` if the event was recorded. If it is to stand `beside_cpu_time`, what a clock missed is filled in too.
    pub fn new(header: &Arc<Header>, needs: &Needs, beside_cpu_time: bool) -> Result<Option<Self>, Error> {
        Ok(add_to_header(header)?.map(|extended| Self {
            tracker: Tracker::new(header),
            event: EventId::from_index(header.events.len()),
            headers: (header.clone(), extended),
            totals: EventTotals::default(),
            // A stack must last until its thread is back, and it decides the sampled frame even where none is shown.
            needs: Needs { stacks: StackNeed::Kept, ..Tracker::widen(needs) },
            wanted_side: needs.side.clone(),
            stand_ins: HashMap::default(),
            unsampled: Unsampled::new(header).filter(|_| beside_cpu_time),
        }))
    }

    /// Puts the event in `profile`. The source knows nothing of it, so [`Self::withdraw`] must follow.
    pub fn insert(&mut self, profile: &mut Profile) -> Result<(), Error> {
        if !Arc::ptr_eq(&profile.header, &self.headers.0) {
            let extended =
                add_to_header(&profile.header)?.filter(|_| profile.header.events.len() == self.event.index());
            let late = || Error::Unanswerable("off-CPU time cannot be derived: events were added mid-recording".into());
            self.headers = (profile.header.clone(), extended.ok_or_else(late)?);
        }
        profile.header = self.headers.1.clone();
        profile.totals.events.resize(self.event.index(), EventTotals::default());
        profile.totals.events.push(self.totals);
        Ok(())
    }

    pub fn withdraw(&mut self, profile: &mut Profile) {
        profile.header = self.headers.0.clone();
        self.totals = profile.totals.events.pop().unwrap_or_default();
    }

    pub fn add_samples(&mut self, profile: &mut Profile, batch: &mut Batch) {
        let mut samples = Vec::new();
        let clock = self.clock();
        self.tracker.take(profile, batch, &mut sampler(self.event, clock, &mut samples));
        batch.side.retain(|side| self.wanted_side.contains(&side.kind));
        self.merge(profile, batch, samples);
    }

    /// The samples of the threads that were still away at the end.
    pub fn last_batch(&mut self, profile: &mut Profile) -> Batch {
        let (mut samples, mut batch) = Default::default();
        let clock = self.clock();
        self.tracker.finish(profile, &mut sampler(self.event, clock, &mut samples));
        self.merge(profile, &mut batch, samples);
        profile.remarks.extend(self.tracker.notes());
        profile.remarks.extend(self.unsampled.as_ref().and_then(|unsampled| unsampled.note(&profile.header)));
        batch
    }

    fn clock(&self) -> Option<EventId> {
        self.unsampled.as_ref().map(|unsampled| unsampled.clock)
    }

    /// An absence stays as it is. Of a run, only what the clock missed is left.
    fn settle(&mut self, mut derived: Derived) -> Option<Derived> {
        if let Some(unsampled) = self.unsampled.as_mut().filter(|_| derived.kind == NOT_SAMPLED) {
            derived.sample.period = unsampled.after_run(derived.sample.thread, derived.sample.period)?;
        }
        Some(derived)
    }

    /// Makes the function that gave up the CPU the sampled one, so that Self time tells the waits apart.
    fn place(&mut self, profile: &mut Profile, Derived { mut sample, kind, .. }: Derived) -> Sample {
        let own = own_frames(profile, sample.stack);
        if own.len() < profile.stacks.frames(sample.stack).len() {
            let end = profile.stacks.end(sample.stack);
            (sample.frame, sample.stack) = (own[0], profile.stacks.intern(&own, end));
        } else if sample.frame == FrameId::default() {
            sample.frame = *self.stand_ins.entry(kind).or_insert_with(|| {
                let function =
                    profile.functions.push(Function::new(kind.into(), Default::default(), FunctionKind::Symbol));
                profile.frames.push(Frame { call: Call { function, ..Call::default() }, ..Frame::default() })
            });
        }
        Sample { mode: profile.frames[sample.frame].mode, ..sample }
    }

    fn merge(&mut self, profile: &mut Profile, batch: &mut Batch, samples: Vec<Derived>) {
        let mut positions = Vec::new();
        let (mut rows, mut origins, mut added) = (Vec::new(), Vec::new(), samples.into_iter().peekable());
        for row in 0..=batch.samples.len() {
            while let Some(derived) = added.next_if(|added| added.position <= row) {
                let Some(derived) = self.settle(derived) else { continue };
                rows.push(self.place(profile, derived));
                positions.push(row);
                origins.push(None);
            }
            if row < batch.samples.len() {
                let sample = batch.samples.get(row);
                self.unsampled.iter_mut().for_each(|unsampled| unsampled.count(&sample));
                rows.push(sample);
                origins.push(Some(row));
            }
        }
        for side in &mut batch.side {
            side.position += positions.partition_point(|&added| added <= side.position as usize) as u32;
        }
        batch.samples = Samples::from_rows(&rows);
        spread(&mut batch.payloads, &origins);
        if self.needs.details {
            let detail = |origin: &Option<usize>| origin.and_then(|row| batch.details.get(row).copied());
            batch.details = origins.iter().map(|origin| detail(origin).unwrap_or_default()).collect();
        }
        if self.needs.branches {
            spread(&mut batch.branches, &origins);
        }
        if self.needs.registers {
            spread(&mut batch.user_registers, &origins);
            spread(&mut batch.interrupt_registers, &origins);
        }
    }
}

/// Makes a sample of `event` for each absence, and one of any `clock` for each run.
fn sampler(event: EventId, clock: Option<EventId>, samples: &mut Vec<Derived>) -> impl FnMut(&Tasks, &Step<'_>, usize) {
    move |tasks, step, position| {
        if let Some((event, (arrival, end))) = clock.zip(step.run())
            && let Some((thread, name)) = tasks[arrival.task].rows
        {
            let (time, cpu, period) = (Some(end), arrival.at.cpu, end - arrival.at.time);
            let sample = Sample { time, event, thread, name, cpu, period, ..Sample::default() };
            samples.push(Derived { position, sample, kind: NOT_SAMPLED });
        }
        let (Step::Arrive(arrival) | Step::StillAway(arrival)) = step else { return };
        let Some(((thread, name), start)) = tasks[arrival.task].rows.zip(arrival.absence.start()) else { return };
        let (frame, stack) = arrival.absence.left.map(|left| (left.frame, left.stack)).unwrap_or_default();
        let (time, cpu, period) = (Some(arrival.at.time), arrival.at.cpu, arrival.at.time - start);
        let kind = match arrival.absence.left {
            None => "[delayed]",
            Some(_) if arrival.absence.was_preempted() => "[preempted]",
            Some(_) => "[blocked]",
        };
        let sample = Sample { time, event, thread, name, cpu, period, frame, stack, ..Sample::default() };
        samples.push(Derived { position, sample, kind });
    }
}

/// Gives `lists` an empty row wherever a sample was added.
fn spread<T: Copy>(lists: &mut Lists<T>, origins: &[Option<usize>]) {
    let old = std::mem::take(lists);
    origins.iter().for_each(|origin| lists.push(origin.map_or(&[][..], |row| old.get(row)).iter().copied()));
}
