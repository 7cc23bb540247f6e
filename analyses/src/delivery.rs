//! The last step for every kind of input: filter the batches, count them, and hand them to the caller.

use perfdig_parser::{Header, Progress};
use rayon::prelude::*;

use crate::error::Error;
use crate::filter::{Filter, Matcher, Verdict};
use crate::profile::{Batch, Cost, EventTotals, Id, MADE_UP_TIMES, Profile, Totals};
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
        filter: &'call Filter,
        header: &Header,
        deriver: Option<Deriver>,
        consume: &'call mut Consume<'call>,
        on_progress: &'call (dyn Fn(Progress) + Send + Sync),
    ) -> Result<Self, Error> {
        Ok(Self { matcher: Matcher::new(filter, header)?, deriver, consume, on_progress })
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
    let mut totals = Totals { events: vec![EventTotals::default(); profile.header.events.len()], ..Totals::default() };
    let (mut kept, mut first, mut last) = (Vec::with_capacity(batch.samples.len()), u64::MAX, 0);
    for (row, sample) in batch.samples.iter().enumerate() {
        let (event, cost) = (&mut totals.events[sample.event.index()], Cost::of(sample.period));
        event.recorded += cost;
        if let Some(time) = sample.time.filter(|&time| time < MADE_UP_TIMES) {
            (first, last) = (first.min(time), last.max(time));
        }
        match matcher.judge(profile, &sample, || batch.payloads.get(row)) {
            Verdict::Shown => {
                event.shown += cost;
                totals.stack_ends[profile.stacks.end(sample.stack) as usize] += 1;
                kept.push(row);
            }
            verdict @ (Verdict::Hidden | Verdict::HiddenGuest) => {
                event.hidden += cost;
                event.hidden_branches += batch.branches.get(row).len() as u64;
                totals.hidden_guest_samples += u64::from(verdict == Verdict::HiddenGuest);
            }
            Verdict::Discarded => {}
        }
    }
    totals.time_range = (first <= last).then_some((first, last));
    batch.keep_samples(&kept);
    batch.side.retain(|side| matcher.is_in_window(side.time, side.cpu));
    totals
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
