//! Pairs each task's arrivals and departures into runs and absences.
//!
//! A pair is made only if both ends were seen, in order, with no lost records between them. The rest are counted.

use super::steps::{Absence, Arrival, Leaving, Moment, Step, Wake};
use super::tasks::{PerTask, TaskId};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Unseen,
    Running,
    Away,
}

#[derive(Default)]
pub(super) struct Life {
    pub phase: Phase,
    /// While it runs, how that began. While it is away, only the absence holds, which is filled in as it goes.
    latest: Arrival,
    pub born: Option<u64>,
    pub exited: Option<u64>,
    /// Whether its own switches are in the recording. Other tasks are only ever seen to arrive.
    pub is_traced: bool,
    /// Whether it has come back unseen, as it then may again.
    has_gaps: bool,
}

impl Life {
    pub fn has_left(&self) -> bool {
        self.phase == Phase::Away && self.latest.absence.left.is_some()
    }

    fn is_dead(&self) -> bool {
        self.phase == Phase::Away && self.latest.absence.left.is_some_and(|left| left.state.is_dead())
    }
}

#[derive(Clone, Copy, Default)]
struct Cpu {
    current: Option<TaskId>,
    has_tracepoint: bool,
}

#[derive(Default)]
pub(super) struct Pairing {
    pub lives: PerTask<Life>,
    /// How many tasks belong to earlier recordings of a dataset.
    pub earlier_tasks: usize,
    cpus: Vec<Cpu>,
    /// Whether a task has left a CPU that it was not seen to take, as in a recording of one command.
    pub is_partial: bool,
    /// Whether a task has arrived twice and was never seen to leave, as those outside a recording do.
    pub has_outsiders: bool,
    /// Whether any run has been seen to begin.
    pub has_runs: bool,
    pub latest_loss: u64,
    pub unpaired: u64,
}

#[inline]
fn cpu_at(cpus: &mut Vec<Cpu>, cpu: Option<u32>) -> Option<&mut Cpu> {
    let index = cpu? as usize;
    if index >= cpus.len() {
        cpus.resize(index + 1, Cpu::default());
    }
    cpus.get_mut(index)
}

#[inline]
fn is_sound(absence: &Absence, latest_loss: u64, end: u64) -> bool {
    absence.start().is_none_or(|start| (latest_loss..=end).contains(&start))
        && absence.wake.is_none_or(|wake| wake.at.time <= end)
}

impl Pairing {
    pub fn begin_recording(&mut self, earlier_tasks: usize) {
        let Self { lives, unpaired, .. } = std::mem::take(self);
        *self = Self { lives, earlier_tasks, unpaired, ..Self::default() };
    }

    #[inline]
    pub fn holds(&self, task: TaskId, cpu: Option<u32>) -> bool {
        cpu.is_none_or(|cpu| self.cpus.get(cpu as usize).is_some_and(|cpu| cpu.current == Some(task)))
    }

    pub fn has_seen_tracepoint(&self, cpu: Option<u32>) -> bool {
        cpu.and_then(|cpu| self.cpus.get(cpu as usize)).is_some_and(|cpu| cpu.has_tracepoint)
    }

    pub fn cpus_with_tracepoint(&self) -> usize {
        self.cpus.iter().filter(|cpu| cpu.has_tracepoint).count()
    }

    #[inline]
    pub fn wake(&mut self, task: TaskId, wake: Wake) {
        let life = self.lives.at(task);
        // A new task has the tid of one that is dead, and no record told of it.
        if life.is_dead() {
            *life = Life::default();
        }
        if life.phase != Phase::Running && life.latest.absence.runnable_since().is_none() {
            (life.phase, life.latest.absence.wake) = (Phase::Away, Some(wake));
        }
    }

    pub fn migrate(&mut self, task: TaskId, time: u64) {
        let life = self.lives.at(task);
        if life.phase == Phase::Away {
            life.latest.absence.migrated = Some(time);
        }
    }

    /// Ends a run, and shows `tell` how it began if that is known.
    #[inline(always)]
    pub fn leave(&mut self, task: TaskId, leaving: Leaving, by_tracepoint: bool, tell: impl FnOnce(Option<&Arrival>)) {
        // Switch records name a CPU only with `--sample-cpu`, but a tracepoint always does.
        let life = self.lives.at(task);
        let is_unplaced = life.phase == Phase::Running && life.latest.at.cpu.is_none();
        life.latest.at.cpu = life.latest.at.cpu.or(leaving.at.cpu);
        let held_cpu = is_unplaced || self.holds(task, leaving.at.cpu);
        // Each CPU's recording starts at its own moment, in the middle of some run.
        let mut is_first_on_cpu = false;
        if let Some(cpu) = cpu_at(&mut self.cpus, leaving.at.cpu) {
            is_first_on_cpu = by_tracepoint && !cpu.has_tracepoint;
            *cpu = Cpu { current: None, has_tracepoint: by_tracepoint || cpu.has_tracepoint };
        }
        self.is_partial |= !held_cpu && !is_first_on_cpu;
        let life = self.lives.at(task);
        let is_whole = (self.latest_loss..=leaving.at.time).contains(&life.latest.at.time);
        let is_paired = life.phase == Phase::Running && held_cpu && is_whole;
        if !is_paired && (life.is_traced || life.phase == Phase::Running) && !is_first_on_cpu {
            self.unpaired += 1;
            life.has_gaps |= life.phase == Phase::Away;
        }
        tell(is_paired.then_some(&life.latest));
        (life.phase, life.is_traced) = (Phase::Away, true);
        life.latest.absence = Absence { left: Some(leaving), ..Absence::default() };
    }

    /// Ends an absence. A task that no record mentions `is_stranger`.
    #[inline(always)]
    pub fn arrive(&mut self, task: TaskId, at: Moment, is_stranger: bool) -> &Arrival {
        self.has_runs = true;
        if let Some(cpu) = cpu_at(&mut self.cpus, at.cpu) {
            cpu.current = Some(task);
        }
        let life = self.lives.at(task);
        if life.latest.absence.left.is_none() && life.phase != Phase::Running {
            life.latest.absence.born = life.born;
        }
        // A task outside the recording may have run any number of times since it was woken.
        let may_have_run = life.phase == Phase::Running || (self.is_partial && is_stranger && !life.is_traced);
        if may_have_run || life.is_dead() || !is_sound(&life.latest.absence, self.latest_loss, at.time) {
            // Each CPU's recording ends at its own moment. If that of the task's last CPU goes on, the gap shows there.
            let ran_elsewhere = life.phase == Phase::Running && life.latest.at.cpu != at.cpu;
            self.has_outsiders |= life.phase == Phase::Running && !life.is_traced;
            self.unpaired += u64::from(life.is_traced && !ran_elsewhere);
            life.latest.absence = Absence::default();
        }
        (life.latest.task, life.latest.at, life.latest.is_first) = (task, at, life.phase == Phase::Unseen);
        life.phase = Phase::Running;
        &life.latest
    }

    /// Tells of the runs and absences that were not over at `end`.
    pub fn finish(&self, end: u64, mut tell: impl FnMut(&Step<'_>)) {
        for (task, life) in self.lives.entries().skip(self.earlier_tasks) {
            let Arrival { at, absence, .. } = life.latest;
            if life.phase == Phase::Running {
                let holds_cpu = self.holds(task, at.cpu) && (life.is_traced || !self.is_partial);
                let end = life.exited.or(holds_cpu.then_some(end));
                if let Some(end) = end.filter(|&end| (self.latest_loss..=end).contains(&at.time)) {
                    tell(&Step::LastRun { arrival: &life.latest, end });
                }
            } else if let Some(left) = absence.left.filter(|_| is_sound(&absence, self.latest_loss, end))
                && !(life.is_dead() || life.exited.is_some() || life.has_gaps)
            {
                tell(&Step::StillAway(&Arrival {
                    task,
                    at: Moment { time: end, ..left.at },
                    absence,
                    is_first: false,
                }));
            }
        }
    }
}
