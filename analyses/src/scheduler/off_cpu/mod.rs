//! `offcpu`: where threads were when they left the CPU, for how long, and who woke them.

pub(crate) mod event;
mod tables;
mod unsampled;

use std::io::Write;

use foldhash::HashMap;
use perfdig_parser::{Event, Header};

use self::tables::Totals;
use super::add;
use super::selection::{Report, Scene, follow, require_switches};
use super::steps::{Arrival, Step};
use super::tasks::{PerTask, Task, TaskId};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{EventId, FrameId, Id, Profile, StackId};
use crate::system::required::Required;
use crate::table::Format;

const REQUIRED: Required<'static> = Required {
    report: "offcpu-time",
    record: "perf record -g --switch-events --sample-cpu -e cpu-clock/freq=999/ \
        -e sched:sched_switch,sched:sched_waking -- COMMAND",
};

/// What a table has a row for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffCpuView {
    /// Each thread.
    Thread,
    /// Each thread name and the stack with which it left the CPU.
    Stack,
    /// Each thread name and what woke it.
    Waker,
}

/// What to show.
#[derive(Clone, Debug, Default)]
pub struct OffCpuOptions {
    /// One table alone. Without it text and JSON have all three, and CSV has the stacks.
    pub view: Option<OffCpuView>,
    /// How many rows each table has at most.
    pub top: Option<usize>,
    /// The form of the output.
    pub format: Format,
}

/// Nanoseconds.
#[derive(Clone, Copy, Default)]
struct Times {
    /// Asleep or waiting for I/O; until it runs again if the wake-up was not recorded.
    blocked: u64,
    preempted: u64,
    /// Waiting for a CPU once woken or made.
    delayed: u64,
    count: u64,
    longest: u64,
}

impl Times {
    fn of(blocked: u64, preempted: u64, delayed: u64) -> Self {
        let times = Self { blocked, preempted, delayed, count: 1, longest: 0 };
        Self { longest: times.total(), ..times }
    }

    fn total(&self) -> u64 {
        self.blocked.saturating_add(self.preempted).saturating_add(self.delayed)
    }

    fn absorb(&mut self, other: &Self) {
        add(&mut self.blocked, other.blocked);
        add(&mut self.preempted, other.preempted);
        add(&mut self.delayed, other.delayed);
        (self.count, self.longest) = (self.count + other.count, self.longest.max(other.longest));
    }
}

/// What ended an absence.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Waker {
    Task(TaskId),
    Other(&'static str),
}

const NOT_RECORDED: &str = "[not recorded]";

#[derive(Default)]
struct Absences {
    times: HashMap<(TaskId, StackId, Waker), Times>,
    on_cpu: PerTask<u64>,
}

impl Report for Absences {
    fn step(&mut self, Scene { tasks, selection, .. }: Scene<'_>, step: &Step<'_>) {
        let shows = |task: TaskId, cpu| selection.has_task(&tasks[task]) && selection.has_cpu(cpu);
        if let Some((arrival, end)) = step.run().filter(|(arrival, _)| shows(arrival.task, arrival.at.cpu)) {
            add(self.on_cpu.at(arrival.task), selection.overlap(arrival.at.time, end));
        }
        let (&Step::Arrive(&Arrival { task, at, ref absence, .. })
        | &Step::StillAway(&Arrival { task, at, ref absence, .. })) = step
        else {
            return;
        };
        let Some((start, runnable)) = absence.phases(at.time) else { return };
        if !shows(task, at.cpu) || !selection.has_absence(absence) || selection.clip(start, at.time).next().is_none() {
            return;
        }
        let (blocked, waiting) = (selection.overlap(start, runnable), selection.overlap(runnable, at.time));
        let times = if absence.was_preempted() { Times::of(0, waiting, 0) } else { Times::of(blocked, 0, waiting) };
        let waker = match absence.wake {
            Some(wake) if wake.in_interrupt => Waker::Other("[interrupt]"),
            Some(wake) => Waker::Task(wake.by),
            None if absence.was_preempted() => Waker::Other("[preempted]"),
            None if absence.left.is_none() => Waker::Other("[new thread]"),
            None if matches!(step, Step::StillAway(_)) => Waker::Other("[still blocked]"),
            None => Waker::Other(NOT_RECORDED),
        };
        let stack = absence.left.map(|left| left.stack).unwrap_or_default();
        self.times.entry((task, stack, waker)).or_default().absorb(&times);
    }
}

fn recorded_event(header: &Header) -> Option<EventId> {
    header.events.iter().position(|event| event.name == Event::OFF_CPU_TIME).map(EventId::from_index)
}

/// A stack without the frames of the switch itself, which are the same for every wait. Never emptied.
fn own_frames(profile: &Profile, stack: StackId) -> Vec<FrameId> {
    let is_switching = |name: &str| {
        matches!(name, "schedule" | "__schedule")
            || name.ends_with("_sched_switch")
            || name.starts_with("preempt_schedule")
    };
    let frames = profile.stacks.frames(stack);
    let first_own = frames.iter().position(|frame| !is_switching(&profile.function_at(frame).name));
    frames.iter().skip(first_own.unwrap_or(0)).collect()
}

fn from_switches(input: Input) -> Result<(Totals, Vec<String>), Error> {
    require_switches(input.header(), &Required { report: "offcpu", ..REQUIRED })?;
    let (mut absences, mut totals) = (Absences::default(), Totals::default());
    let followed = follow(input, &Needs::stacks(), &mut absences)?;
    let tasks = followed.tracker.tasks();
    let thread = |id: TaskId, on_cpu| {
        let Task { ref name, tid, pid, .. } = tasks[id];
        tables::Thread { name: name.clone(), tid, pid, on_cpu: Some(on_cpu) }
    };
    // A task that no record mentions is outside the recording, and was only seen in passing.
    for (&(id, stack, waker), times) in absences.times.iter().filter(|((id, ..), _)| tasks[*id].rows.is_some()) {
        let waker = match waker {
            Waker::Task(waker) => &tasks[waker].name,
            Waker::Other(what) => what,
        };
        totals.add(&followed.profile, thread(id, *absences.on_cpu.at(id)), stack, waker, times);
    }
    let runners = absences.on_cpu.entries().filter(|&(id, &on_cpu)| on_cpu > 0 && tasks[id].rows.is_some());
    runners.for_each(|(id, &on_cpu)| totals.mention(thread(id, on_cpu)));
    Ok((totals, followed.tracker.notes()))
}

/// perf's own event tells only of blocked time, and of no wakers.
fn from_samples(input: Input, event: EventId) -> Result<(Totals, Vec<String>), Error> {
    let (mut sums, mut totals) = (HashMap::<_, Times>::default(), Totals::default());
    let profile = input.load(&Needs::stacks(), |_, batches| {
        for sample in batches.iter().flat_map(|batch| batch.samples.iter()).filter(|sample| sample.event == event) {
            sums.entry((sample.thread, sample.stack)).or_default().absorb(&Times::of(sample.period, 0, 0));
        }
        Ok(())
    })?;
    for ((thread, stack), times) in sums {
        let crate::profile::Thread { pid, tid, name } = profile.threads[thread];
        let thread = tables::Thread { name: profile.settled_name(name).into(), tid, pid, on_cpu: None };
        totals.add(&profile, thread, stack, NOT_RECORDED, &times);
    }
    let note = "`perf record --off-cpu` leaves preemptions out, and sums a stack's short waits into one";
    Ok((totals, vec![note.into()]))
}

/// Loads `input` and writes the tables. Returns what the user should know beyond the profile's notes.
pub fn write_off_cpu(input: Input, options: &OffCpuOptions, out: &mut impl Write) -> Result<Vec<String>, Error> {
    let (totals, mut notes) = match recorded_event(input.header()) {
        Some(event) => from_samples(input, event)?,
        None => from_switches(input)?,
    };
    notes.extend(totals.gaps(options).map(|gap| format!("{gap}; record with `{}`", REQUIRED.record)));
    notes.extend(totals.is_empty().then(|| "no wait was recorded, or none passes the filters".into()));
    totals.write(options, out)?;
    Ok(notes)
}
