//! `sched timehist`: a line for each switch, with how long the task that leaves had waited and run.

mod lines;
mod summary;

use std::io::{self, Write};

use perfdig_parser::SampleFormat;

use self::lines::Lines;
use self::summary::Sums;
use super::listing::Listing;
use super::selection::{Report, Scene, follow, require_tracepoint};
use super::steps::{Departure, Handover, Leaving, State, Step};
use super::tasks::TaskId;
use crate::error::Error;
use crate::filter::CpuList;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{Id, Profile, StackId};
use crate::system::required::tracepoints;
use crate::table::Format;

/// Every switch passes through these, so they say nothing.
const SWITCHING_FUNCTIONS: [&str; 3] = ["schedule", "__schedule", "preempt_schedule"];

/// Whether to sum up each task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Summary {
    /// Only list the switches.
    #[default]
    None,
    /// List them, then sum up.
    After,
    /// Only sum up.
    Only,
}

/// What the history shows. In CSV and JSON every column is always there.
#[derive(Clone, Debug, Default)]
pub struct TimehistOptions {
    /// Whether to sum up each task.
    pub summary: Summary,
    /// Lines for wake-ups.
    pub wakeups: bool,
    /// Lines for migrations.
    pub migrations: bool,
    /// The state in which the task leaves. The summary then splits its waits by that.
    pub state: bool,
    /// The task that comes next.
    pub next: bool,
    /// The priority of the task that leaves.
    pub priority: bool,
    /// Only switches from tasks with these priorities.
    pub priorities: Option<CpuList>,
    /// How much of the delay passed before a migration.
    pub pre_migration: bool,
    /// A mark in a column for each CPU.
    pub cpu_visual: bool,
    /// Only idle time, which the summary charges to the task that ran before it.
    pub idle_only: bool,
    /// How many callers to show; 0 for none.
    pub max_stack: usize,
    /// The form of the output.
    pub format: Format,
}

/// One line's worth of a switch. A time that was not recorded is `None`, which text shows as 0.
struct Switch<'step> {
    task: TaskId,
    /// Its time is no later than the end of the window that was asked for.
    leaving: Leaving,
    handover: Handover<'step>,
    /// The time off the CPUs before this run, and the state in which that began.
    wait: Option<(u64, State)>,
    delay: Option<u64>,
    before_migration: Option<u64>,
    run: Option<u64>,
}

impl<'step> Switch<'step> {
    /// `None` if the run lies outside the times that were asked for.
    fn new(scene: Scene<'_>, departure: &Departure<'step>) -> Option<Self> {
        let &Departure { task, mut leaving, arrival, handover } = departure;
        let (start, end) = (arrival.map_or(leaving.at.time, |arrival| arrival.at.time), leaving.at.time);
        leaving.at.time = scene.selection.clip(start, end).last()?.1;
        let absence = arrival.map(|arrival| arrival.absence).unwrap_or_default();
        let runnable = absence.runnable_since();
        Some(Self {
            task,
            leaving,
            handover: handover?,
            wait: absence.left.map(|left| (start - left.at.time, left.state)),
            delay: runnable.map(|runnable| start - runnable),
            before_migration: absence.migrated.zip(runnable).and_then(|(moved, runnable)| moved.checked_sub(runnable)),
            run: arrival.map(|_| scene.selection.overlap(start, end)),
        })
    }
}

/// The names of a stack's first functions, innermost first.
fn callers(profile: &Profile, stack: StackId, max_stack: usize) -> impl Iterator<Item = &str> {
    // As in perf, the limit allows for two functions that are left out.
    let frames = profile.stacks.frames(stack).iter().take(if max_stack == 0 { 0 } else { max_stack.saturating_add(2) });
    frames.map(|frame| profile.function_at(frame).name.as_str()).filter(|name| !SWITCHING_FUNCTIONS.contains(name))
}

struct History<'call, W> {
    options: &'call TimehistOptions,
    lines: Option<Lines<'call, W>>,
    sums: Sums,
    has_switches: bool,
}

impl<W: Write + Send> Report for History<'_, W> {
    fn step(&mut self, scene: Scene<'_>, step: &Step<'_>) {
        let (options, selection) = (self.options, scene.selection);
        let involves = |tasks: [TaskId; 2]| tasks.iter().any(|&task| selection.has_task(&scene.tasks[task]));
        match *step {
            Step::Leave(ref departure) if selection.has_cpu(departure.leaving.at.cpu) => self.switch(scene, departure),
            Step::Wake { task, wake } if options.wakeups && selection.has_moment(wake.at) => {
                if let Some(lines) = self.lines.as_mut().filter(|_| involves([wake.by, task])) {
                    lines.wake(scene, wake.at, wake.by, task);
                }
            }
            Step::Migration { at, by, task, from, to } if selection.has_moment(at) => {
                self.sums.migration(task);
                if let Some(lines) = self.lines.as_mut().filter(|_| options.migrations && involves([by, task])) {
                    lines.migration(scene, at, by, task, (from, to));
                }
            }
            Step::NextRecording => self.sums.begin_recording(),
            _ => {}
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.lines.as_mut().map_or(Ok(()), |lines| lines.listing.flush())
    }
}

impl<W: Write + Send> History<'_, W> {
    fn switch(&mut self, scene: Scene<'_>, departure: &Departure<'_>) {
        let (options, task) = (self.options, &scene.tasks[departure.task]);
        let before = self.sums.note_departure(departure);
        let Some(switch) = Switch::new(scene, departure) else { return };
        self.sums.note_time(&switch);
        let priority = u32::try_from(switch.handover.priority).unwrap_or(0);
        let has_priority = options.priorities.as_ref().is_none_or(|priorities| priorities.contains(priority));
        let is_wanted =
            scene.selection.has_task(task) && (!options.idle_only || (task.is_idle() && switch.run.is_some()));
        if !(switch.leaving.passes && has_priority && is_wanted) {
            return;
        }
        self.has_switches = true;
        if options.summary != Summary::None {
            self.sums.add(&switch, task.is_idle(), before.filter(|_| options.idle_only));
        }
        if let Some(lines) = &mut self.lines {
            lines.switch(scene, &switch);
        }
    }
}

/// Loads `input` and writes the history. Returns what the user should know beyond the profile's notes.
pub fn write_timehist(
    input: Input,
    options: &TimehistOptions,
    out: &mut (impl Write + Send),
) -> Result<Vec<String>, Error> {
    if (options.summary, options.format) == (Summary::After, Format::Csv) {
        return Err(Error::Usage("CSV holds one table; ask for the switches or for --summary".into()));
    }
    let header = input.header().clone();
    require_tracepoint(&header, "sched timehist")?;
    let has_stacks = tracepoints(&header, "sched:sched_switch").any(|(event, _)| {
        let attr = &header.events[event.index()].attr;
        attr.samples(SampleFormat::CALLCHAIN) || attr.has_stack_dumps()
    });
    let shows_stacks = has_stacks && options.max_stack > 0 && (options.summary != Summary::Only || options.idle_only);
    let needs = if shows_stacks { Needs::stacks() } else { Needs::no_code() };
    let cpus = header.features.cpus.map_or(0, |cpus| cpus.available);
    let lines = (options.summary != Summary::Only)
        .then(|| Lines::new(options, cpus, Listing::new(options.format, &lines::COLUMNS, &mut *out)));
    let mut history = History { options, lines, sums: Sums::default(), has_switches: false };
    let followed = follow(input, &needs, &mut history)?;
    let History { lines, sums, has_switches, .. } = history;
    let scene = Scene { profile: &followed.profile, tasks: followed.tracker.tasks(), selection: &followed.selection };
    if let Some(lines) = lines {
        let summary = (options.summary == Summary::After).then(|| ("summary", sums.table(scene).to_json()));
        lines.listing.finish(summary.as_slice())?;
    }
    // Otherwise the idle tasks' switches are missing, and each CPU would seem never to have been idle.
    let knows_idle_time =
        !(followed.selection.picks_switches() || options.priorities.is_some() || followed.tracker.is_of_one_command());
    match (options.summary, options.format) {
        (Summary::After | Summary::Only, Format::Text) => out.write_all(&sums.text(scene, options, knows_idle_time))?,
        (Summary::Only, format) => sums.table(scene).write(format, out)?,
        _ => {}
    }
    Ok(followed.notes(!has_switches))
}
