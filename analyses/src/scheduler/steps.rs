//! What the tracker tells its reports. A part that was not recorded is `None`, and never a guess.

use super::payloads::Mention;
use super::tasks::TaskId;
use crate::profile::{FrameId, StackId};

/// The kernel's letter for the state in which a task left its CPU.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct State(pub u8);

impl State {
    pub const RUNNABLE: Self = Self(b'R');
    pub const SLEEPING: Self = Self(b'S');
    /// Most often waiting for I/O.
    pub const UNINTERRUPTIBLE: Self = Self(b'D');

    pub fn is_dead(self) -> bool {
        matches!(self.0, b'X' | b'Z' | b'x')
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Moment {
    pub time: u64,
    pub cpu: Option<u32>,
}

/// How a task left its CPU.
#[derive(Clone, Copy)]
pub(crate) struct Leaving {
    pub at: Moment,
    pub state: State,
    pub frame: FrameId,
    pub stack: StackId,
    /// Whether the switch passed the filters on stacks and fields.
    pub passes: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Wake {
    pub at: Moment,
    /// The task that was running.
    pub by: TaskId,
    /// If so, `by` only happened to be there.
    pub in_interrupt: bool,
}

/// What is known of a stretch that a task spent off the CPUs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Absence {
    pub left: Option<Leaving>,
    /// When it was made, if it has never run.
    pub born: Option<u64>,
    /// The first wake-up, unless it was runnable already.
    pub wake: Option<Wake>,
    /// When it was last moved to another CPU's queue.
    pub migrated: Option<u64>,
}

impl Absence {
    pub fn was_preempted(&self) -> bool {
        self.left.is_some_and(|left| left.state == State::RUNNABLE)
    }

    /// When the scheduler's events say that it began to wait for a CPU.
    #[inline]
    pub fn runnable_since(&self) -> Option<u64> {
        if self.was_preempted() { self.left.map(|left| left.at.time) } else { self.wake.map(|wake| wake.at.time) }
    }

    #[inline]
    pub fn start(&self) -> Option<u64> {
        self.left.map(|left| left.at.time).or(self.born).or(self.runnable_since())
    }

    /// Its start, and the time at which being blocked gave way to waiting for a CPU.
    pub fn phases(&self, end: u64) -> Option<(u64, u64)> {
        let start = self.start()?;
        let runnable = if self.left.is_none() { start } else { self.runnable_since().unwrap_or(end) };
        Some((start, runnable.min(end).max(start)))
    }
}

/// The end of an absence. No time in `absence` is later than `at`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Arrival {
    pub task: TaskId,
    pub at: Moment,
    pub absence: Absence,
    /// Whether the scheduler's events had not mentioned the task before.
    pub is_first: bool,
}

/// The end of a run.
pub(crate) struct Departure<'step> {
    pub task: TaskId,
    pub leaving: Leaving,
    /// How the run began, which is no later than its end.
    pub arrival: Option<&'step Arrival>,
    /// `None` if only a switch record tells of it.
    pub handover: Option<Handover<'step>>,
}

/// What only `sched_switch` knows.
#[derive(Clone, Copy)]
pub(crate) struct Handover<'step> {
    /// That of the task that leaves.
    pub priority: i32,
    pub next: TaskId,
    pub(super) mention: &'step Mention<'step>,
}

impl<'step> Handover<'step> {
    /// The kernel's name for the next task.
    pub fn next_name(&self) -> &'step [u8] {
        self.mention.name()
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Power {
    /// The idle state that a CPU enters, or `None` as it leaves one.
    Idle(Option<u32>),
    Kilohertz(u32),
}

/// One thing that the scheduler did.
pub(crate) enum Step<'step> {
    Leave(Departure<'step>),
    Arrive(&'step Arrival),
    Wake {
        task: TaskId,
        wake: Wake,
    },
    Migration {
        at: Moment,
        by: TaskId,
        task: TaskId,
        from: i32,
        to: i32,
    },
    /// CPU time that the kernel charged to a task.
    Runtime {
        at: Moment,
        task: TaskId,
        nanoseconds: u64,
    },
    Power {
        time: u64,
        cpu: u32,
        power: Power,
    },
    /// Events are missing here.
    Gap,
    /// Another recording of a dataset begins, with tasks, CPUs and a clock of its own.
    NextRecording,
    /// A run that no switch ended: it lasted until the task's exit, or until the recording's end.
    LastRun {
        arrival: &'step Arrival,
        end: u64,
    },
    /// An absence that lasted until the recording's end.
    StillAway(&'step Arrival),
}

impl Step<'_> {
    /// The beginning and the end of the run that this step closes.
    pub fn run(&self) -> Option<(&Arrival, u64)> {
        match self {
            Self::Leave(departure) => Some((departure.arrival?, departure.leaving.at.time)),
            Self::LastRun { arrival, end } => Some((arrival, *end)),
            _ => None,
        }
    }
}
