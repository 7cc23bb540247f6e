//! Counts the samples at each address.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{add_to, is_sampled};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{Batch, Cost, EventId, FrameId, FunctionId, Id, Profile};

/// Each event's cost at each sampled distance from a function's start.
pub(super) type ByOffset = BTreeMap<u64, Vec<Cost>>;

/// What each event's samples add up to at each sampled address.
#[derive(Clone, Debug, Default)]
pub struct Hits {
    /// By event, then by frame.
    costs: Vec<Vec<Cost>>,
    /// The sampled frames of each function.
    frames: BTreeMap<FunctionId, Vec<FrameId>>,
}

impl Hits {
    /// Loads `input` and counts its samples.
    pub fn load(input: Input) -> Result<(Profile, Self), Error> {
        let mut hits = Self::default();
        let profile = input.load(&Needs::symbols(), |profile, batches| {
            hits.add(profile, batches);
            Ok(())
        })?;
        Ok((profile, hits))
    }

    /// Counts more samples, for a caller that loads the profile itself.
    pub fn add(&mut self, profile: &Profile, batches: &[Batch]) {
        self.costs.resize(profile.header.events.len(), Vec::new());
        for sample in batches.iter().flat_map(|batch| batch.samples.iter()) {
            let costs = &mut self.costs[sample.event.index()];
            if costs.len() <= sample.frame.index() {
                costs.resize(sample.frame.index() + 1, Cost::default());
            }
            let cost = &mut costs[sample.frame.index()];
            *cost += Cost::of(sample.period);
            if cost.samples == 1 && self.costs.iter().filter(|costs| at(costs, sample.frame).samples > 0).count() == 1 {
                self.frames.entry(profile.frames[sample.frame].call.function).or_default().push(sample.frame);
            }
        }
    }

    fn of_frame(&self, frame: FrameId, events: &[EventId]) -> Vec<Cost> {
        events
            .iter()
            .map(|event| self.costs.get(event.index()).map(|costs| at(costs, frame)).unwrap_or_default())
            .collect()
    }

    /// The functions with samples of any of `events`, and their costs. The costliest in the first event come first.
    pub fn hottest(&self, profile: &Profile, events: &[EventId]) -> Vec<(FunctionId, Vec<Cost>)> {
        let sum = |(&function, frames): (&FunctionId, &Vec<FrameId>)| {
            let mut sums = Vec::new();
            frames.iter().for_each(|&frame| add_to(&mut sums, &self.of_frame(frame, events)));
            is_sampled(&sums).then_some((function, sums))
        };
        let mut functions: Vec<_> = self.frames.iter().filter_map(sum).collect();
        functions.sort_by_key(|(function, costs)| (Reverse(costs[0].period), &profile.functions[*function].name));
        functions
    }

    /// The sampled frames of a function: one for each address in each mapping.
    pub(super) fn frames(&self, function: FunctionId) -> &[FrameId] {
        self.frames.get(&function).map_or(&[], Vec::as_slice)
    }

    pub(super) fn by_offset(&self, profile: &Profile, function: FunctionId, events: &[EventId]) -> ByOffset {
        let mut sums = ByOffset::new();
        for &frame in self.frames(function) {
            add_to(
                sums.entry(profile.frames[frame].function_offset.into()).or_default(),
                &self.of_frame(frame, events),
            );
        }
        sums.retain(|_, costs| is_sampled(costs));
        sums
    }
}

fn at(costs: &[Cost], frame: FrameId) -> Cost {
    costs.get(frame.index()).copied().unwrap_or_default()
}
