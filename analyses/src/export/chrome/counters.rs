//! A chart for each process and event: how much was counted in each 10 ms.

use std::collections::BTreeMap;

use super::events::Events;
use crate::profile::{EventId, Profile};

const STEP: u64 = 10_000_000;

/// For each process and event, the start of its latest step and the sum in that.
#[derive(Default)]
pub(super) struct Counters(BTreeMap<(i64, EventId), (u64, u64)>);

fn name(profile: &Profile, event: EventId) -> String {
    format!("{} per 10 ms", profile.event(event).name)
}

/// Writes a finished step, and drops to zero unless the next one follows at once.
fn write_step(name: &str, pid: i64, (start, sum): (u64, u64), next: Option<u64>, events: &mut Events) {
    events.counter(pid, name, start, sum);
    if next != Some(start + STEP) {
        events.counter(pid, name, start + STEP, 0);
    }
}

impl Counters {
    pub fn add(
        &mut self,
        profile: &Profile,
        (pid, event): (i64, EventId),
        time: u64,
        period: u64,
        events: &mut Events,
    ) {
        let start = time - time % STEP;
        let step = self.0.entry((pid, event)).or_insert((start, 0));
        if start > step.0 {
            write_step(&name(profile, event), pid, std::mem::replace(step, (start, 0)), Some(start), events);
        }
        step.1 = step.1.wrapping_add(period);
    }

    pub fn finish(&self, profile: &Profile, events: &mut Events) {
        self.0.iter().for_each(|(&(pid, event), &step)| write_step(&name(profile, event), pid, step, None, events));
    }
}
