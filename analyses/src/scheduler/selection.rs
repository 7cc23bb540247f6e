//! Runs a report over the scheduler's steps, with the user's filters.
//!
//! Filtering the events themselves would break their pairs. So the tracker sees them all, and a report asks here
//! which tasks, CPUs and times to show.

use std::io;
use std::ops::RangeInclusive;

use perfdig_parser::{Header, SampleFormat};

use super::steps::{Absence, Moment, Step};
use super::tasks::{Task, Tasks};
use super::tracker::{Listener, Tracker};
use crate::error::Error;
use crate::filter::{Filter, Matcher, Verdict};
use crate::input::Input;
use crate::needs::{Needs, StackNeed};
use crate::profile::{Profile, Sample};
use crate::system::required::{Required, has_switch_records, has_tracepoint};

const SWITCH: &str = "sched:sched_switch";

/// Refuses a recording without `sched_switch`, or whose samples of it cannot be placed.
pub(super) fn require_tracepoint(header: &Header, report: &str) -> Result<(), Error> {
    let required = Required { report, record: "perf sched record -- COMMAND" };
    let (event, tracepoint) = required.tracepoint(header, SWITCH)?;
    for name in ["prev_pid", "prev_prio", "prev_state", "next_pid"] {
        required.field(tracepoint, name)?;
    }
    let is_placed = header.events[event.0 as usize].attr.samples(SampleFormat::TIME | SampleFormat::CPU);
    if is_placed { Ok(()) } else { Err(required.missing("the time and CPU of each switch")) }
}

/// Refuses a recording that tells of switches in neither way.
pub(super) fn require_switches(header: &Header, required: &Required<'_>) -> Result<(), Error> {
    if has_switch_records(header) || has_tracepoint(header, SWITCH) {
        Ok(())
    } else {
        Err(required.missing("context switches"))
    }
}

pub(super) fn has_wakeups(header: &Header) -> bool {
    has_tracepoint(header, "sched:sched_waking") || has_tracepoint(header, "sched:sched_wakeup")
}

/// The filters on tasks, CPUs and times.
pub(super) struct Selection {
    filter: Filter,
    windows: Vec<RangeInclusive<u64>>,
    /// Whether switches must pass tests of their stacks or fields.
    tests_switches: bool,
}

impl Selection {
    /// Whether a filter passes only some of a CPU's switches.
    pub fn picks_switches(&self) -> bool {
        let Filter { comms, pids, tids, .. } = &self.filter;
        self.tests_switches || !(comms.is_empty() && pids.is_empty() && tids.is_empty())
    }

    #[inline]
    pub fn has_task(&self, task: &Task) -> bool {
        let Filter { comms, pids, tids, .. } = &self.filter;
        (comms.is_empty() || comms.contains(&task.name))
            && (pids.is_empty() || pids.contains(if task.pid < 0 { &task.tid } else { &task.pid }))
            && (tids.is_empty() || tids.contains(&task.tid))
    }

    #[inline]
    pub fn has_cpu(&self, cpu: Option<u32>) -> bool {
        self.filter.cpus.as_ref().zip(cpu).is_none_or(|(cpus, cpu)| cpus.contains(cpu))
    }

    #[inline]
    pub fn has_moment(&self, at: Moment) -> bool {
        self.has_cpu(at.cpu) && self.windows.iter().any(|window| window.contains(&at.time))
    }

    /// An absence is judged by the switch that began it.
    #[inline]
    pub fn has_absence(&self, absence: &Absence) -> bool {
        absence.left.map_or(!self.tests_switches, |left| left.passes)
    }

    /// A run is judged by the switch that ended it.
    pub fn has_run(&self, step: &Step<'_>) -> bool {
        if let Step::Leave(departure) = step { departure.leaving.passes } else { !self.tests_switches }
    }

    /// The parts of a stretch of time that are wanted.
    #[inline]
    pub fn clip(&self, start: u64, end: u64) -> impl Iterator<Item = (u64, u64)> + '_ {
        let parts = self.windows.iter().map(move |window| (start.max(*window.start()), end.min(*window.end())));
        parts.filter(|(start, end)| start <= end)
    }

    /// Their length.
    #[inline]
    pub fn overlap(&self, start: u64, end: u64) -> u64 {
        self.clip(start, end).map(|(start, end)| end - start).sum()
    }
}

/// In order, and with no time in two of them.
fn merge(mut windows: Vec<RangeInclusive<u64>>) -> Vec<RangeInclusive<u64>> {
    windows.sort_by_key(|window| *window.start());
    windows.dedup_by(|later, earlier| {
        let touches = later.start().saturating_sub(1) <= *earlier.end();
        if touches {
            *earlier = *earlier.start()..=*earlier.end().max(later.end());
        }
        touches
    });
    windows
}

/// What a report can look things up in.
#[derive(Clone, Copy)]
pub(super) struct Scene<'scene> {
    pub profile: &'scene Profile,
    pub tasks: &'scene Tasks,
    pub selection: &'scene Selection,
}

/// A fold over the steps.
pub(super) trait Report: Send {
    fn step(&mut self, scene: Scene<'_>, step: &Step<'_>);

    /// Called after each batch, so that a listing can stream.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Filtered<'call, R> {
    report: &'call mut R,
    selection: &'call Selection,
    matcher: Matcher<'call>,
}

impl<R: Report> Listener for Filtered<'_, R> {
    #[inline(always)]
    fn step(&mut self, profile: &Profile, tasks: &Tasks, step: &Step<'_>, _: usize) {
        self.report.step(Scene { profile, tasks, selection: self.selection }, step);
    }

    #[inline]
    fn passes(&self, profile: &Profile, switch: Option<(&Sample, &[u8])>) -> bool {
        let passes = |(sample, payload)| self.matcher.judge(profile, sample, || payload) == Verdict::Shown;
        !self.selection.tests_switches || switch.is_some_and(passes)
    }
}

/// What is left when all steps have been told.
pub(super) struct Followed {
    pub profile: Profile,
    pub tracker: Tracker,
    pub selection: Selection,
}

impl Followed {
    /// The notes of a `sched` report, which is made from `sched_switch` and means to show whole CPUs.
    pub fn notes(&self, is_empty: bool) -> Vec<String> {
        let partial = "only some tasks were recorded, so idle time, other tasks' runs and wake-ups by those are \
                       missing; record with `perf sched record -- COMMAND`";
        let mut notes = self.tracker.notes();
        notes.extend(self.tracker.is_of_one_command().then(|| partial.into()));
        notes.extend(is_empty.then(|| "no such switch was recorded, or none passes the filters".into()));
        notes
    }
}

/// Loads `input`, and tells `report` every step.
pub(super) fn follow(mut input: Input, needs: &Needs, report: &mut impl Report) -> Result<Followed, Error> {
    let filter = std::mem::take(&mut input.filter);
    if !filter.events.is_empty() {
        return Err(Error::Usage("this report chooses its own events; leave --event out".into()));
    }
    let header = input.header().clone();
    // This refuses CPUs and times that the recording cannot tell.
    Matcher::new(&filter, &header)?;
    let windows = filter.times.as_ref().and_then(|times| times.resolve(header.features.sample_times));
    let (comms, pids, tids) = Default::default();
    let of_switches = Filter { comms, pids, tids, cpus: None, times: None, ..filter.clone() };
    let mut needs = Tracker::widen(&of_switches.widen(needs));
    if needs.stacks == StackNeed::Passing {
        needs.stacks = StackNeed::Kept;
    }
    let Filter { dsos, symbols, fields, focus, ignore, hide_unresolved, .. } = &filter;
    let tests_code = !dsos.is_empty() || !symbols.is_empty() || focus.is_some() || ignore.is_some();
    let tests_switches = tests_code || *hide_unresolved || fields.is_some();
    let selection = Selection { filter, windows: merge(windows.unwrap_or(vec![0..=u64::MAX])), tests_switches };

    let mut tracker = Tracker::new(&header);
    let mut listener = Filtered { report, selection: &selection, matcher: Matcher::new(&of_switches, &header)? };
    let profile = input.load(&needs, |profile, batches| {
        listener.matcher.catch_up(profile);
        for batch in batches {
            tracker.take(profile, batch, &mut listener);
            listener.report.flush()?;
        }
        Ok(())
    })?;
    tracker.finish(&profile, &mut listener);
    Ok(Followed { profile, tracker, selection })
}
