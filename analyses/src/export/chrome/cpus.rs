//! A track for each CPU with the tasks that ran on it, and an arrow from each wake-up to the run that it led to.

use std::collections::BTreeSet;

use perfdig_parser::Header;
use serde::Serialize;

use super::events::{Events, Lane};
use crate::profile::{Batch, Profile};
use crate::scheduler::steps::{Arrival, Step};
use crate::scheduler::tasks::{Task, Tasks};
use crate::scheduler::tracker::Tracker;

/// The process that the tracks are in. Above every real id and every shifted one, and still within 31 bits.
const PID: i64 = 2_000_000_000;

pub(super) struct Cpus {
    tracker: Tracker,
    tracks: Tracks,
}

#[derive(Default)]
struct Tracks {
    used: BTreeSet<u32>,
    arrows: i64,
}

#[derive(Serialize)]
struct Who<'task> {
    comm: &'task str,
    tid: i32,
}

impl<'task> From<&'task Task> for Who<'task> {
    fn from(task: &'task Task) -> Self {
        Self { comm: &task.name, tid: task.tid }
    }
}

fn lane(cpu: u32) -> Lane {
    Lane { pid: PID, tid: PID + i64::from(cpu) }
}

impl Cpus {
    pub fn new(header: &Header) -> Self {
        Self { tracker: Tracker::new(header), tracks: Tracks::default() }
    }

    pub fn take(&mut self, profile: &Profile, batch: &Batch, events: &mut Events) {
        self.tracker
            .take(profile, batch, &mut |tasks: &Tasks, step: &Step<'_>, _| self.tracks.draw(tasks, step, events));
    }

    pub fn finish(&mut self, profile: &Profile, events: &mut Events) {
        self.tracker.finish(profile, &mut |tasks: &Tasks, step: &Step<'_>, _| self.tracks.draw(tasks, step, events));
        self.tracks.used.iter().for_each(|&cpu| events.name_lane(lane(cpu), &format!("CPU {cpu}")));
        if !self.tracks.used.is_empty() {
            events.name_process(PID, "CPUs");
        }
    }
}

impl Tracks {
    fn take(&mut self, cpu: u32) -> Lane {
        self.used.insert(cpu);
        lane(cpu)
    }

    fn draw(&mut self, tasks: &Tasks, step: &Step<'_>, events: &mut Events) {
        let Some((&Arrival { task, at, absence, .. }, end)) = step.run() else { return };
        let Some(cpu) = at.cpu.filter(|_| !tasks[task].is_idle()) else { return };
        let (task, to) = (&tasks[task], self.take(cpu));
        if let Some((time, from)) = absence.wake.and_then(|wake| Some((wake.at.time, self.take(wake.at.cpu?)))) {
            // An arrow must start in a slice, and the waker's CPU may be idle.
            events.slice("wakeup", from, "wakeup", (time, time), &Who::from(task));
            self.arrows += 1;
            events.arrow("wakeup", self.arrows, (from, time), (to, at.time));
        }
        events.slice("cpu", to, task.name.as_str(), (at.time, end), &Who::from(task));
    }
}
