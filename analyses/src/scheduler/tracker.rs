//! Turns the scheduler's tracepoints and switch records into steps.
//!
//! Where both were recorded, each switch is told twice: the tracepoint comes first, and the records then find it done.

use perfdig_parser::side::SideRecord;
use perfdig_parser::{Header, RecordKind};

use super::pairing::{Pairing, Phase};
use super::payloads::{Layout, Message};
use super::steps::{Departure, Handover, Leaving, Moment, State, Step, Wake};
use super::tasks::{TaskId, Tasks};
use crate::needs::Needs;
use crate::profile::{Batch, Id, MADE_UP_TIMES, Profile, Sample, SideEvent};
use crate::system::counted_notes;
use crate::system::required::{Skipped, has_switch_records};

/// Linux has no more, so a higher number is damage.
pub(super) const MAX_CPUS: u32 = 8192;

/// Whoever the steps are told to.
pub(crate) trait Listener {
    /// `position` is the number of the batch's samples that come before the step.
    fn step(&mut self, profile: &Profile, tasks: &Tasks, step: &Step<'_>, position: usize);

    /// Whether a switch passes the filters on stacks and fields. Records have no sample.
    fn passes(&self, _profile: &Profile, _switch: Option<(&Sample, &[u8])>) -> bool {
        true
    }
}

impl<F: FnMut(&Tasks, &Step<'_>, usize)> Listener for F {
    #[inline]
    fn step(&mut self, _: &Profile, tasks: &Tasks, step: &Step<'_>, position: usize) {
        self(tasks, step, position);
    }
}

pub(crate) struct Tracker {
    layouts: Vec<Option<Layout>>,
    online_cpus: usize,
    /// How many recordings have begun.
    recordings: usize,
    /// Whether one of those that are over was of one command.
    had_one_command: bool,
    state: Machine,
}

/// All that changes.
#[derive(Default)]
struct Machine {
    tasks: Tasks,
    pairing: Pairing,
    has_tracepoint: bool,
    has_records: bool,
    has_lost_records: bool,
    skipped: Skipped,
    latest_time: u64,
    position: usize,
    unreadable: u64,
}

impl Tracker {
    /// The records that it reads, beside the tracepoints' payloads.
    pub const RECORDS: [RecordKind; 6] = {
        use RecordKind as K;
        [K::COMM, K::FORK, K::EXIT, K::LOST, K::SWITCH, K::SWITCH_CPU_WIDE]
    };

    pub fn new(header: &Header) -> Self {
        let layouts = Layout::of_events(header);
        let has_tracepoint = layouts.iter().flatten().any(Layout::is_switch);
        let online_cpus = header.features.cpus.map_or(0, |cpus| cpus.online as usize);
        let state = Machine { has_tracepoint, has_records: has_switch_records(header), ..Machine::default() };
        Self { layouts, online_cpus, recordings: 1, had_one_command: false, state }
    }

    /// `needs`, and what the tracker reads as well.
    pub fn widen(needs: &Needs) -> Needs {
        Needs { payloads: true, side: [&needs.side[..], &Self::RECORDS].concat(), ..needs.clone() }
    }

    pub fn tasks(&self) -> &Tasks {
        &self.state.tasks
    }

    pub fn take(&mut self, profile: &Profile, batch: &Batch, listener: &mut impl Listener) {
        if profile.recordings.len() > self.recordings {
            self.begin_recording(profile, listener);
        }
        let (state, mut side) = (&mut self.state, batch.side.iter().peekable());
        for row in 0..batch.samples.len() {
            let sample = batch.samples.get(row);
            state.position = row;
            while let Some(record) = side.next_if(|record| record.position as usize <= row) {
                state.record(profile, record, listener);
            }
            let Some(time) = sample.time.filter(|&time| time < MADE_UP_TIMES) else { continue };
            state.latest_time = time;
            let Some(Some(layout)) = self.layouts.get(sample.event.index()) else { continue };
            if sample.period > 1 && layout.counts_hits() {
                state.skip(profile, layout, sample.period, listener);
            }
            let payload = batch.payloads.get(row);
            match &layout.read(payload) {
                Some(message) => state.message(profile, (&sample, payload), message, listener),
                None => state.unreadable += 1,
            }
        }
        state.position = batch.samples.len();
        side.for_each(|record| state.record(profile, record, listener));
    }

    #[cold]
    fn begin_recording(&mut self, profile: &Profile, listener: &mut impl Listener) {
        self.finish(profile, listener);
        (self.recordings, self.had_one_command) = (profile.recordings.len(), self.is_of_one_command());
        let Machine { tasks, pairing, .. } = &mut self.state;
        tasks.begin_recording();
        pairing.begin_recording(tasks.len());
        listener.step(profile, tasks, &Step::NextRecording, 0);
    }

    /// Tells of the runs and absences that were not over when the recording ended.
    pub fn finish(&mut self, profile: &Profile, listener: &mut impl Listener) {
        let Machine { tasks, pairing, latest_time, .. } = &self.state;
        pairing.finish(*latest_time, |step| listener.step(profile, tasks, step, 0));
    }

    /// Only a recording of whole CPUs has the switches of their idle tasks.
    fn is_of_cpus(&self) -> bool {
        let Machine { pairing, tasks, .. } = &self.state;
        pairing.lives.entries().skip(pairing.earlier_tasks).any(|(task, life)| life.is_traced && tasks[task].is_idle())
    }

    /// Whether any recording has been seen to lack the switches of other tasks than its own.
    pub fn is_of_one_command(&self) -> bool {
        let Machine { pairing, has_lost_records, skipped, .. } = &self.state;
        let has_gaps = *has_lost_records || skipped.note().is_some();
        self.had_one_command || (pairing.has_outsiders && !has_gaps && !self.is_of_cpus())
    }

    /// What was left out, a sentence each.
    pub fn notes(&self) -> Vec<String> {
        let Machine { ref pairing, has_lost_records, skipped, unreadable, .. } = self.state;
        let remedy = match skipped.note() {
            _ if has_lost_records => "; records were lost, so record with a larger buffer (-m)",
            Some(_) => "",
            None => "; record all CPUs with -a, or add --switch-events",
        };
        let unpaired = format!("left out because one end is missing{remedy}");
        let mut notes = counted_notes([
            (pairing.unpaired, "time span", &*unpaired),
            (unreadable, "event", "with a damaged payload left out"),
        ]);
        notes.extend(skipped.note());
        let (seen, online) = (pairing.cpus_with_tracepoint(), self.online_cpus);
        if self.is_of_cpus() && (1..online).contains(&seen) {
            let risk = "if -C left the others out, a wait can hide runs on them";
            notes.push(format!("switches were seen on only {seen} of {online} CPUs; {risk}"));
        }
        notes
    }
}

impl Machine {
    /// The hits that were skipped lie on either side of the one that was recorded.
    #[cold]
    fn skip(&mut self, profile: &Profile, layout: &Layout, period: u64, listener: &mut impl Listener) {
        self.skipped.add(period);
        if layout.is_switch() {
            self.pairing.is_partial = true;
            // Switch records are never skipped.
            if !self.has_records {
                self.pairing.latest_loss = self.latest_time + 1;
            }
        }
        listener.step(profile, &self.tasks, &Step::Gap, self.position);
    }

    #[inline(always)]
    fn message(
        &mut self,
        profile: &Profile,
        (sample, payload): (&Sample, &[u8]),
        message: &Message<'_>,
        listener: &mut impl Listener,
    ) {
        let at = Moment { time: self.latest_time, cpu: sample.cpu.filter(|&cpu| cpu < MAX_CPUS) };
        let rows = (sample.thread, sample.name);
        let step = match *message {
            Message::Switch { ref previous, state, priority, next: ref mention } => {
                let task = self.tasks.running(profile, previous, rows, at.cpu);
                let next = self.tasks.mentioned(mention, at.cpu);
                let passes = listener.passes(profile, Some((sample, payload)));
                let leaving = Leaving { at, state, frame: sample.frame, stack: sample.stack, passes };
                self.leave(profile, task, leaving, Some(Handover { priority, next, mention }), listener);
                return self.arrive(profile, next, at, listener);
            }
            Message::Wake { ref by, in_interrupt, ref task } => {
                let wake = Wake { at, by: self.tasks.running(profile, by, rows, at.cpu), in_interrupt };
                let task = self.tasks.mentioned(task, at.cpu);
                self.pairing.wake(task, wake);
                Step::Wake { task, wake }
            }
            Message::Migration { ref by, ref task, from, to } => {
                let (by, task) = (self.tasks.running(profile, by, rows, at.cpu), self.tasks.mentioned(task, at.cpu));
                self.pairing.migrate(task, at.time);
                Step::Migration { at, by, task, from, to }
            }
            Message::Runtime { ref task, nanoseconds } => {
                Step::Runtime { at, task: self.tasks.mentioned(task, at.cpu), nanoseconds }
            }
            Message::Power { cpu: MAX_CPUS.., .. } => return self.unreadable += 1,
            Message::Power { cpu, power } => Step::Power { time: at.time, cpu, power },
        };
        listener.step(profile, &self.tasks, &step, self.position);
    }

    #[inline(always)]
    fn leave(
        &mut self,
        profile: &Profile,
        task: TaskId,
        leaving: Leaving,
        handover: Option<Handover<'_>>,
        listener: &mut impl Listener,
    ) {
        self.pairing.leave(task, leaving, handover.is_some(), |arrival| {
            let step = Step::Leave(Departure { task, leaving, arrival, handover });
            listener.step(profile, &self.tasks, &step, self.position);
        });
    }

    #[inline(always)]
    fn arrive(&mut self, profile: &Profile, task: TaskId, at: Moment, listener: &mut impl Listener) {
        let arrival = self.pairing.arrive(task, at, self.tasks[task].rows.is_none());
        listener.step(profile, &self.tasks, &Step::Arrive(arrival), self.position);
    }

    fn record(&mut self, profile: &Profile, record: &SideEvent, listener: &mut impl Listener) {
        let Ok(body) = record.decode(profile.header.endian) else { return };
        let (rows, cpu) = ((record.thread, record.name), record.cpu.filter(|&cpu| cpu < MAX_CPUS));
        let task = match body {
            SideRecord::Lost { .. } => {
                (self.pairing.latest_loss, self.has_lost_records) = (record.time.unwrap_or(self.latest_time), true);
                return listener.step(profile, &self.tasks, &Step::Gap, self.position);
            }
            // The tracepoint tells more, and alone gives perf's numbers: the two are not turned on and off together.
            SideRecord::Switch { other: Some(_), .. } if self.has_tracepoint && !self.pairing.is_partial => return,
            SideRecord::Fork { task, .. } => self.tasks.forked(profile, rows, task.parent_pid),
            _ => self.tasks.recorded(profile, rows, cpu),
        };
        let (Some(task), Some(time)) = (task, record.time.filter(|&time| 0 < time && time < MADE_UP_TIMES)) else {
            return;
        };
        self.latest_time = time;
        let (has_runs, has_tracepoint) = (self.pairing.has_runs, self.pairing.has_seen_tracepoint(cpu));
        let (at, life) = (Moment { time, cpu }, self.pairing.lives.at(task));
        let is_new = life.phase == Phase::Unseen && life.born.is_none();
        match body {
            // Before switches are recorded, a new task can run unseen.
            SideRecord::Fork { was_running: false, .. } if has_runs => life.born = Some(time),
            SideRecord::Exit(_) => life.exited = Some(time),
            // The recording of one command starts with its exec, in the middle of a run.
            SideRecord::Comm { is_exec: true, .. } if is_new && !has_tracepoint => {
                self.pairing.arrive(task, at, false);
            }
            SideRecord::Switch { out, preempted, .. } => {
                self.switch_record(profile, task, at, out.then_some(preempted), listener);
            }
            _ => {}
        }
    }

    /// `out` says whether the task was preempted, and is `None` if it arrives.
    fn switch_record(
        &mut self,
        profile: &Profile,
        task: TaskId,
        at: Moment,
        out: Option<bool>,
        listener: &mut impl Listener,
    ) {
        let (holds_cpu, life) = (self.pairing.holds(task, at.cpu), self.pairing.lives.at(task));
        match out {
            None if self.has_tracepoint && holds_cpu && life.phase == Phase::Running => {}
            None => self.arrive(profile, task, at, listener),
            Some(_) if self.has_tracepoint && life.has_left() => {}
            Some(preempted) => {
                let state = if preempted { State::RUNNABLE } else { State::SLEEPING };
                let ((frame, stack), passes) = (Default::default(), listener.passes(profile, None));
                self.leave(profile, task, Leaving { at, state, frame, stack, passes }, None, listener);
            }
        }
    }
}
