//! Merges a thread's consecutive samples into nested slices, and shows the time that it spent off the CPU.

use std::collections::BTreeMap;

use serde::Serialize;

use super::events::{Events, Lane, Quoted};
use crate::export::paths::{CallPath, Labels};
use crate::profile::{Cost, Profile, Sample};

/// A function that is on the stack.
struct Open {
    label: u32,
    start: u64,
    /// The thread's total when it came.
    cost_before: Cost,
}

#[derive(Default)]
struct Thread {
    /// From the root.
    stack: Vec<Open>,
    total: Cost,
    last_sample: u64,
    /// How long the last sample stands for.
    interval: u64,
    /// Nothing may start before this, or it would overlap what has been written.
    drawn_until: u64,
    /// When it left the CPU, and whether it was preempted.
    away: Option<(u64, bool)>,
}

#[derive(Serialize)]
struct Arguments {
    samples: u64,
    period: u64,
}

impl Thread {
    /// Ends the functions from `depth` down. Outer ones are written first, for viewers that go by order in a tie.
    fn close(&mut self, depth: usize, end: u64, lane: Lane, names: &[Quoted], events: &mut Events) {
        for Open { label, start, cost_before } in self.stack.drain(depth..) {
            let samples = self.total.samples - cost_before.samples;
            let arguments = Arguments { samples, period: self.total.period.wrapping_sub(cost_before.period) };
            events.slice("sample", lane, &names[label as usize], (start, end), &arguments);
            self.drawn_until = end;
        }
    }

    /// Ends all functions at `time`, or sooner if the next sample was due before.
    fn stop(&mut self, time: u64, lane: Lane, names: &[Quoted], events: &mut Events) {
        let end = time.clamp(self.last_sample, self.last_sample.saturating_add(self.interval));
        self.close(0, end, lane, names, events);
    }
}

#[derive(Default)]
pub(super) struct Slices {
    labels: Labels,
    /// By label.
    names: Vec<Quoted>,
    threads: BTreeMap<Lane, Thread>,
    /// The labels of the current sample, from the root.
    path: Vec<u32>,
}

impl Slices {
    pub fn catch_up(&mut self, profile: &Profile) {
        self.labels.catch_up(profile);
        self.names.extend(self.labels.names[self.names.len()..].iter().map(|name| Quoted::new(name)));
    }

    /// Takes a sample that stands for the `interval` from `time` on.
    pub fn sample(
        &mut self,
        profile: &Profile,
        sample: &Sample,
        lane: Lane,
        (time, interval): (u64, u64),
        events: &mut Events,
    ) {
        let thread = self.threads.entry(lane).or_default();
        let time = time.max(thread.last_sample).max(thread.drawn_until);
        // Timers are never exact, but a longer gap means that the thread was not running.
        if time - thread.last_sample > thread.interval.saturating_add(thread.interval / 2) {
            thread.stop(time, lane, &self.names, events);
        }
        self.path.clear();
        self.labels.steps.append(CallPath::new(profile, sample.frame, sample.stack), &mut self.path);
        self.path.reverse();
        let kept = thread.stack.iter().zip(&self.path).take_while(|&(open, &label)| open.label == label).count();
        thread.close(kept, time, lane, &self.names, events);
        let cost_before = thread.total;
        thread.stack.extend(self.path[kept..].iter().map(|&label| Open { label, start: time, cost_before }));
        thread.total += Cost::of(sample.period);
        (thread.last_sample, thread.interval, thread.away) = (time, interval, None);
    }

    /// The thread ended or left its CPU.
    pub fn stop(&mut self, lane: Lane, time: u64, events: &mut Events) {
        if let Some(thread) = self.threads.get_mut(&lane) {
            thread.stop(time, lane, &self.names, events);
            thread.away = None;
        }
    }

    pub fn switch_out(&mut self, lane: Lane, time: u64, is_preempted: bool, events: &mut Events) {
        self.stop(lane, time, events);
        let thread = self.threads.entry(lane).or_default();
        thread.away = Some((time.max(thread.drawn_until), is_preempted));
    }

    pub fn switch_in(&mut self, lane: Lane, time: u64, events: &mut Events) {
        let Some(thread) = self.threads.get_mut(&lane) else { return };
        if let Some((start, is_preempted)) = thread.away.take() {
            thread.drawn_until = time.max(start);
            let name = if is_preempted { "[preempted]" } else { "[blocked]" };
            events.slice("switch", lane, name, (start, thread.drawn_until), &serde_json::Map::new());
        }
    }

    pub fn finish(&mut self, events: &mut Events) {
        self.threads.iter_mut().for_each(|(&lane, thread)| thread.stop(u64::MAX, lane, &self.names, events));
    }
}
