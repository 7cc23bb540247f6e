//! Pairs the scheduler's tracepoints and switch records into runs and absences.
//!
//! Where both were recorded, each switch is told twice: the tracepoint comes first, and the records then find it done.
//! A pair is made only if both ends were seen, in order, with no lost records between them. The rest are counted.

use perfdig_parser::side::SideRecord;
use perfdig_parser::{Header, RecordKind};

use super::payloads::{Layout, Message};
use super::steps::{Absence, Arrival, Departure, Handover, Leaving, Moment, State, Step, Wake};
use super::tasks::{PerTask, TaskId, Tasks};
use crate::needs::Needs;
use crate::profile::{Batch, Id, MADE_UP_TIMES, Profile, Sample, SideEvent};
use crate::text::count_of;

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

#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Unseen,
    Running(Arrival),
    Away(Absence),
}

#[derive(Default)]
struct Life {
    phase: Phase,
    born: Option<u64>,
    exited: Option<u64>,
    /// Whether its own switches are in the recording. Other tasks are only ever seen to arrive.
    is_traced: bool,
    /// Whether it has come back unseen, as it then may again.
    has_gaps: bool,
}

#[derive(Clone, Copy, Default)]
struct Cpu {
    current: Option<TaskId>,
    has_tracepoint: bool,
}

pub(crate) struct Tracker {
    layouts: Vec<Option<Layout>>,
    state: Machine,
}

/// All that changes.
#[derive(Default)]
struct Machine {
    tasks: Tasks,
    lives: PerTask<Life>,
    cpus: Vec<Cpu>,
    has_tracepoint: bool,
    /// Whether a task was seen to take a CPU that another had not been seen to leave.
    is_partial: bool,
    has_runs: bool,
    latest_loss: u64,
    latest_time: u64,
    position: usize,
    unpaired: u64,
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
        Self { layouts, state: Machine { has_tracepoint, ..Machine::default() } }
    }

    /// `needs`, and what the tracker reads as well.
    pub fn widen(needs: &Needs) -> Needs {
        Needs { payloads: true, side: [&needs.side[..], &Self::RECORDS].concat(), ..needs.clone() }
    }

    pub fn tasks(&self) -> &Tasks {
        &self.state.tasks
    }

    pub fn take(&mut self, profile: &Profile, batch: &Batch, listener: &mut impl Listener) {
        let (state, mut side) = (&mut self.state, batch.side.iter().peekable());
        for (row, sample) in batch.samples.iter().enumerate() {
            state.position = row;
            while let Some(record) = side.next_if(|record| record.position as usize <= row) {
                state.record(profile, record, listener);
            }
            let Some(time) = sample.time.filter(|&time| time < MADE_UP_TIMES) else { continue };
            state.latest_time = time;
            let Some(Some(layout)) = self.layouts.get(sample.event.index()) else { continue };
            let payload = batch.payloads.get(row);
            match layout.read(payload) {
                Some(message) => state.message(profile, (&sample, payload), message, listener),
                None => state.unreadable += 1,
            }
        }
        state.position = batch.samples.len();
        side.for_each(|record| state.record(profile, record, listener));
    }

    /// Tells of the runs and absences that were not over when the recording ended.
    pub fn finish(&mut self, profile: &Profile, listener: &mut impl Listener) {
        let state = &self.state;
        let mut tell = |step: Step<'_>| listener.step(profile, &state.tasks, &step, 0);
        for (task, life) in state.lives.entries() {
            match &life.phase {
                Phase::Running(arrival) => {
                    let holds_cpu = state.holds(task, arrival.at.cpu) && (life.is_traced || !state.is_partial);
                    let end = life.exited.or(holds_cpu.then_some(state.latest_time));
                    if let Some(end) = end.filter(|&end| state.is_whole(arrival.at.time, end)) {
                        tell(Step::LastRun { arrival, end });
                    }
                }
                &Phase::Away(absence) if life.exited.is_none() && !life.has_gaps => {
                    let at = Moment { time: state.latest_time, cpu: absence.left.and_then(|left| left.at.cpu) };
                    if absence.left.is_some_and(|left| !left.state.is_dead()) && state.is_sound(&absence, at.time) {
                        tell(Step::StillAway(&Arrival { task, at, absence, is_first: false }));
                    }
                }
                _ => {}
            }
        }
    }

    /// What was left out, a sentence each.
    pub fn notes(&self) -> Vec<String> {
        let Machine { unpaired, unreadable, latest_loss, .. } = self.state;
        let remedy = match latest_loss {
            0 => "record all CPUs with -a, or add --switch-events",
            _ => "records were lost, so record with a larger buffer (-m)",
        };
        let unpaired = (unpaired > 0)
            .then(|| format!("{} left out because one end is missing; {remedy}", count_of(unpaired, "time span")));
        let unreadable =
            (unreadable > 0).then(|| format!("{} with a damaged payload left out", count_of(unreadable, "event")));
        unpaired.into_iter().chain(unreadable).collect()
    }
}

impl Machine {
    fn cpu(&mut self, cpu: Option<u32>) -> Option<&mut Cpu> {
        let index = cpu? as usize;
        if index >= self.cpus.len() {
            self.cpus.resize(index + 1, Cpu::default());
        }
        self.cpus.get_mut(index)
    }

    fn holds(&self, task: TaskId, cpu: Option<u32>) -> bool {
        cpu.is_none_or(|cpu| self.cpus.get(cpu as usize).is_some_and(|cpu| cpu.current == Some(task)))
    }

    #[inline]
    fn is_whole(&self, start: u64, end: u64) -> bool {
        self.latest_loss <= start && start <= end
    }

    #[inline]
    fn is_sound(&self, absence: &Absence, end: u64) -> bool {
        absence.start().is_none_or(|start| self.is_whole(start, end))
            && absence.wake.is_none_or(|wake| wake.at.time <= end)
    }

    #[inline(always)]
    fn message(
        &mut self,
        profile: &Profile,
        (sample, payload): (&Sample, &[u8]),
        message: Message<'_>,
        listener: &mut impl Listener,
    ) {
        let at = Moment { time: self.latest_time, cpu: sample.cpu.filter(|&cpu| cpu < MAX_CPUS) };
        let rows = (sample.thread, sample.name);
        let step = match message {
            Message::Switch { previous, state, priority, next: mention } => {
                let task = self.tasks.running(profile, previous, rows, at.cpu);
                let next = self.tasks.mentioned(mention, at.cpu);
                let passes = listener.passes(profile, Some((sample, payload)));
                let leaving = Leaving { at, state, frame: sample.frame, stack: sample.stack, passes };
                self.leave(profile, task, leaving, Some(Handover { priority, next, mention }), listener);
                return self.arrive(profile, next, at, listener);
            }
            Message::Wake { by, in_interrupt, task } => {
                let wake = Wake { at, by: self.tasks.running(profile, by, rows, at.cpu), in_interrupt };
                let task = self.tasks.mentioned(task, at.cpu);
                self.wake(task, wake);
                Step::Wake { task, wake }
            }
            Message::Migration { by, task, from, to } => {
                let (by, task) = (self.tasks.running(profile, by, rows, at.cpu), self.tasks.mentioned(task, at.cpu));
                if let Phase::Away(absence) = &mut self.lives.at(task).phase {
                    absence.migrated = Some(at.time);
                }
                Step::Migration { at, by, task, from, to }
            }
            Message::Runtime { task, nanoseconds } => {
                Step::Runtime { at, task: self.tasks.mentioned(task, at.cpu), nanoseconds }
            }
            Message::Power { cpu: MAX_CPUS.., .. } => return self.unreadable += 1,
            Message::Power { cpu, power } => Step::Power { time: at.time, cpu, power },
        };
        listener.step(profile, &self.tasks, &step, self.position);
    }

    #[inline]
    fn wake(&mut self, task: TaskId, wake: Wake) {
        let life = self.lives.at(task);
        match &mut life.phase {
            Phase::Unseen => life.phase = Phase::Away(Absence { wake: Some(wake), ..Absence::default() }),
            // A new task has the tid of one that is dead, and no record told of it.
            Phase::Away(absence) if absence.left.is_some_and(|left| left.state.is_dead()) => {
                *absence = Absence { wake: Some(wake), ..Absence::default() };
                life.exited = None;
            }
            Phase::Away(absence) if absence.runnable_since().is_none() => absence.wake = Some(wake),
            _ => {}
        }
    }

    #[inline]
    fn leave(
        &mut self,
        profile: &Profile,
        task: TaskId,
        leaving: Leaving,
        handover: Option<Handover<'_>>,
        listener: &mut impl Listener,
    ) {
        let Moment { time, cpu } = leaving.at;
        let held_cpu = self.holds(task, cpu);
        let mut is_first_on_cpu = false;
        if let Some(cpu) = self.cpu(cpu) {
            is_first_on_cpu = !cpu.has_tracepoint && handover.is_some();
            *cpu = Cpu { current: None, has_tracepoint: cpu.has_tracepoint || handover.is_some() };
        }
        self.is_partial |= !held_cpu && !is_first_on_cpu;
        let life = self.lives.at(task);
        let was_traced = std::mem::replace(&mut life.is_traced, true);
        let phase =
            std::mem::replace(&mut life.phase, Phase::Away(Absence { left: Some(leaving), ..Absence::default() }));
        let arrival = match &phase {
            Phase::Running(arrival) if held_cpu && self.is_whole(arrival.at.time, time) => Some(arrival),
            _ => None,
        };
        // Each CPU's recording starts at its own moment, in the middle of some run.
        if arrival.is_none() && was_traced && !is_first_on_cpu {
            self.unpaired += 1;
            self.lives.at(task).has_gaps |= matches!(phase, Phase::Away(_));
        }
        let step = Step::Leave(Departure { task, leaving, arrival, handover });
        listener.step(profile, &self.tasks, &step, self.position);
    }

    #[inline]
    fn arrive(&mut self, profile: &Profile, task: TaskId, at: Moment, listener: &mut impl Listener) {
        let life = self.lives.at(task);
        let is_first = matches!(life.phase, Phase::Unseen);
        // Each CPU's recording ends at its own moment. If that of the task's last CPU goes on, the gap shows there.
        let is_gap = life.is_traced && !matches!(life.phase, Phase::Running(last) if last.at.cpu != at.cpu);
        let absence = match life.phase {
            Phase::Unseen => Some(Absence { born: life.born, ..Absence::default() }),
            Phase::Away(absence) if absence.left.is_none() => Some(Absence { born: life.born, ..absence }),
            Phase::Away(absence) => Some(absence).filter(|_| !absence.left.is_some_and(|left| left.state.is_dead())),
            Phase::Running(_) => None,
        };
        let absence = absence.filter(|absence| self.is_sound(absence, at.time));
        self.unpaired += u64::from(absence.is_none() && is_gap);
        let arrival = Arrival { task, at, absence: absence.unwrap_or_default(), is_first };
        self.start_run(arrival);
        listener.step(profile, &self.tasks, &Step::Arrive(&arrival), self.position);
    }

    #[inline]
    fn start_run(&mut self, arrival: Arrival) {
        self.has_runs = true;
        self.lives.at(arrival.task).phase = Phase::Running(arrival);
        if let Some(cpu) = self.cpu(arrival.at.cpu) {
            cpu.current = Some(arrival.task);
        }
    }

    fn record(&mut self, profile: &Profile, record: &SideEvent, listener: &mut impl Listener) {
        let Ok(body) = record.decode(profile.header.endian) else { return };
        let (rows, cpu) = ((record.thread, record.name), record.cpu.filter(|&cpu| cpu < MAX_CPUS));
        let task = match body {
            SideRecord::Lost { .. } => return self.latest_loss = record.time.unwrap_or(self.latest_time),
            // The tracepoint tells more, and alone gives perf's numbers: the two are not turned on and off together.
            SideRecord::Switch { other: Some(_), .. } if self.has_tracepoint && !self.is_partial => return,
            SideRecord::Fork { task, .. } => self.tasks.forked(profile, rows, task.parent_pid),
            _ => self.tasks.recorded(profile, rows, cpu),
        };
        let (Some(task), Some(time)) = (task, record.time.filter(|&time| 0 < time && time < MADE_UP_TIMES)) else {
            return;
        };
        self.latest_time = time;
        let has_tracepoint = self.cpu(cpu).is_some_and(|cpu| cpu.has_tracepoint);
        let (at, life) = (Moment { time, cpu }, self.lives.at(task));
        let is_new = matches!(life.phase, Phase::Unseen) && life.born.is_none();
        match body {
            // Before switches are recorded, a new task can run unseen.
            SideRecord::Fork { was_running: false, .. } if self.has_runs => life.born = Some(time),
            SideRecord::Exit(_) => life.exited = Some(time),
            // The recording of one command starts with its exec, in the middle of a run.
            SideRecord::Comm { is_exec: true, .. } if is_new && !has_tracepoint => {
                self.start_run(Arrival { task, at, absence: Absence::default(), is_first: true });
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
        let (holds_cpu, is_told_twice) = (self.holds(task, at.cpu), self.has_tracepoint);
        match (out, &self.lives.at(task).phase) {
            (None, Phase::Running(_)) if is_told_twice && holds_cpu => {}
            (None, _) => self.arrive(profile, task, at, listener),
            (Some(_), Phase::Away(Absence { left: Some(_), .. })) if is_told_twice => {}
            (Some(preempted), _) => {
                let state = if preempted { State::RUNNABLE } else { State::SLEEPING };
                let ((frame, stack), passes) = (Default::default(), listener.passes(profile, None));
                self.leave(profile, task, Leaving { at, state, frame, stack, passes }, None, listener);
            }
        }
    }
}
