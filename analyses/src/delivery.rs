//! The last step for every kind of input: filter the batches, count them, and hand them to the caller.

use perfdig_parser::Progress;
use rayon::prelude::*;

use crate::error::Error;
use crate::filter::{Coverage, Matcher, Verdict};
use crate::profile::{Batch, Cost, EventTotals, Id, Profile, Samples, StackId, Totals};
use crate::scheduler::off_cpu::event::Deriver;

type Consume<'call> = dyn FnMut(&Profile, &[Batch]) -> Result<(), Error> + Send + 'call;

pub(crate) struct Delivery<'call> {
    matcher: Matcher<'call>,
    deriver: Option<Deriver>,
    consume: &'call mut Consume<'call>,
    on_progress: &'call (dyn Fn(Progress) + Send + Sync),
}

impl<'call> Delivery<'call> {
    pub fn new(
        matcher: Matcher<'call>,
        deriver: Option<Deriver>,
        consume: &'call mut Consume<'call>,
        on_progress: &'call (dyn Fn(Progress) + Send + Sync),
    ) -> Self {
        Self { matcher, deriver, consume, on_progress }
    }

    /// Says that the batches from now on are of another recording.
    pub fn begin_recording(&mut self, coverage: Coverage) -> Result<(), Error> {
        self.matcher.begin_recording(coverage)
    }

    /// `profile` must hold every row that `batches` refer to. This fills in its `totals`, but for the losses.
    pub fn deliver(&mut self, profile: &mut Profile, batches: &mut [Batch], progress: Progress) -> Result<(), Error> {
        if let Some(deriver) = &mut self.deriver {
            deriver.insert(profile)?;
            batches.iter_mut().for_each(|batch| deriver.add_samples(profile, batch));
        }
        self.hand_over(profile, batches)?;
        if let Some(deriver) = &mut self.deriver {
            deriver.withdraw(profile);
        }
        (self.on_progress)(progress);
        Ok(())
    }

    /// Delivers what could only be derived once the source had ended.
    pub fn finish(mut self, mut profile: Profile) -> Result<Profile, Error> {
        if let Some(mut deriver) = self.deriver.take() {
            deriver.insert(&mut profile)?;
            let last = deriver.last_batch(&mut profile);
            self.hand_over(&mut profile, &mut [last])?;
        }
        Ok(profile)
    }

    fn hand_over(&mut self, profile: &mut Profile, batches: &mut [Batch]) -> Result<(), Error> {
        self.matcher.catch_up(profile);
        let counted: Vec<Totals> = batches.par_iter_mut().map(|batch| sift(&self.matcher, profile, batch)).collect();
        let totals = &mut profile.totals;
        totals.events.resize(profile.header.events.len(), EventTotals::default());
        totals.samples_by_frame.resize(profile.frames.len(), 0);
        for (batch, counted) in batches.iter().zip(counted) {
            add(totals, &counted);
            batch.samples.frames().for_each(|frame| totals.samples_by_frame[frame.index()] += 1);
        }
        (self.consume)(profile, batches)
    }
}

/// Removes what the filter rejects, and counts both parts.
fn sift(matcher: &Matcher<'_>, profile: &Profile, batch: &mut Batch) -> Totals {
    let events = vec![EventTotals::default(); profile.header.events.len()];
    let mut totals = Totals { events, time_range: batch.samples.time_range(), ..Totals::default() };
    let recorded = costs_by_event(&batch.samples, totals.events.len());
    let mut shown = recorded.clone();
    if !matcher.keeps_all() || batch.samples.has_guests() {
        remove_rejected(matcher, profile, batch, &mut totals);
        shown = costs_by_event(&batch.samples, totals.events.len());
    }
    for ((event, recorded), shown) in totals.events.iter_mut().zip(recorded).zip(shown) {
        (event.recorded, event.shown) = (recorded, shown);
    }
    // The empty stack ends for no reason worth counting.
    for stack in batch.samples.stacks().filter(|&stack| stack != StackId::default()) {
        totals.stack_ends[profile.stacks.end(stack) as usize] += 1;
    }
    totals
}

fn costs_by_event(samples: &Samples, events: usize) -> Vec<Cost> {
    let mut costs = vec![Cost::default(); events];
    match &mut costs[..] {
        [only] => *only = samples.periods().iter().map(|&period| Cost::of(period)).sum(),
        costs => samples
            .events()
            .zip(samples.periods())
            .for_each(|(event, &period)| costs[event.index()] += Cost::of(period)),
    }
    costs
}

fn remove_rejected(matcher: &Matcher<'_>, profile: &Profile, batch: &mut Batch, totals: &mut Totals) {
    let mut kept = Vec::with_capacity(batch.samples.len());
    for (row, sample) in batch.samples.iter().enumerate() {
        match matcher.judge(profile, &sample, || batch.payloads.get(row)) {
            Verdict::Shown => kept.push(row),
            verdict @ (Verdict::Hidden | Verdict::HiddenGuest) => {
                let event = &mut totals.events[sample.event.index()];
                event.hidden += Cost::of(sample.period);
                event.hidden_branches += batch.branches.get(row).len() as u64;
                totals.hidden_guest_samples += u64::from(verdict == Verdict::HiddenGuest);
            }
            Verdict::Discarded => {}
        }
    }
    batch.keep_samples(&kept);
    batch.side.retain(|side| matcher.is_in_window(side.time, side.cpu));
}

fn add(totals: &mut Totals, more: &Totals) {
    for (event, more) in totals.events.iter_mut().zip(&more.events) {
        event.recorded += more.recorded;
        event.shown += more.shown;
        event.hidden += more.hidden;
        event.hidden_branches += more.hidden_branches;
    }
    totals.stack_ends.iter_mut().zip(more.stack_ends).for_each(|(count, more)| *count += more);
    totals.hidden_guest_samples += more.hidden_guest_samples;
    let ranges = totals.time_range.into_iter().chain(more.time_range);
    totals.time_range = ranges.reduce(|left, right| (left.0.min(right.0), left.1.max(right.1)));
}
