//! `timechart`: what each CPU and each task did over time.

mod svg;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::json;

use super::selection::{Report, Scene, follow, has_wakeups, require_switches};
use super::steps::{Arrival, Power, State, Step};
use super::tasks::{PerTask, Task, TaskId};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::row_stream::RowStream;
use crate::system::required::{Required, has_tracepoint, require_one_recording};
use crate::table::Format;
use crate::text::count_of;

const REQUIRED: Required<'static> = Required { report: "timechart", record: "perf timechart record -- COMMAND" };
/// Beyond the least number of rows, a task needs to have run for this part of the chart's time.
const LEAST_SHARE: u64 = 1000;

/// Runs to draw in a colour of their own.
#[derive(Clone, Debug)]
pub enum Highlight {
    /// Those of at least so many nanoseconds.
    LongerThan(u64),
    /// Those of tasks with this name.
    Name(String),
}

/// What the chart shows.
#[derive(Clone, Debug)]
pub struct TimechartOptions {
    /// In pixels.
    pub width: u32,
    /// How many tasks get a row however little they ran.
    pub min_tasks: usize,
    /// Only tasks with one of these names or process ids get a row.
    pub processes: Vec<String>,
    /// Whether tasks get rows.
    pub tasks: bool,
    /// Whether idle states and frequencies get rows.
    pub power: bool,
    /// Runs that stand out.
    pub highlight: Option<Highlight>,
    /// [`Format::Text`] is the picture; the others list its spans.
    pub format: Format,
}

impl Default for TimechartOptions {
    fn default() -> Self {
        let (processes, highlight, format) = Default::default();
        Self { width: 1200, min_tasks: 15, processes, tasks: true, power: true, highlight, format }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Activity {
    Running { task: TaskId, cpu: Option<u32> },
    Waiting,
    Blocked,
    Sleeping,
    IdleState(u32),
    Kilohertz(u32),
}

impl Activity {
    fn name(self) -> &'static str {
        match self {
            Self::Running { .. } => "running",
            Self::Waiting => "waiting",
            Self::Blocked => "blocked",
            Self::Sleeping => "sleeping",
            Self::IdleState(_) => "idle",
            Self::Kilohertz(_) => "frequency",
        }
    }
}

#[derive(Clone, Copy)]
struct Span {
    start: u64,
    end: u64,
    activity: Activity,
}

impl Span {
    fn is_run(&self) -> bool {
        matches!(self.activity, Activity::Running { .. })
    }
}

/// The kinds of row that a CPU has, from the top.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CpuRow {
    Tasks,
    IdleState,
    Frequency,
}

struct Row<'chart> {
    label: String,
    task: Option<&'chart Task>,
    cpu: Option<u32>,
    spans: &'chart [Span],
}

#[derive(Default)]
struct Chart {
    cpus: BTreeMap<(u32, CpuRow), Vec<Span>>,
    tasks: PerTask<Vec<Span>>,
    /// The power states that hold now, and since when.
    power: BTreeMap<(u32, CpuRow), (u64, Activity)>,
}

fn push(spans: &mut Vec<Span>, scene: Scene<'_>, (start, end): (u64, u64), activity: Activity) {
    let parts = scene.selection.clip(start, end).filter(|(start, end)| start < end);
    spans.extend(parts.map(|(start, end)| Span { start, end, activity }));
}

impl Report for Chart {
    fn step(&mut self, scene: Scene<'_>, step: &Step<'_>) {
        let Scene { tasks, selection, .. } = scene;
        let shows = |&Arrival { task, at, .. }: &Arrival| {
            !tasks[task].is_idle() && selection.has_task(&tasks[task]) && selection.has_cpu(at.cpu)
        };
        if let Some((arrival, end)) = step.run().filter(|(arrival, _)| shows(arrival) && selection.has_run(step)) {
            let (task, cpu, times) = (arrival.task, arrival.at.cpu, (arrival.at.time, end));
            push(self.tasks.at(task), scene, times, Activity::Running { task, cpu });
            if let Some(number) = cpu {
                push(
                    self.cpus.entry((number, CpuRow::Tasks)).or_default(),
                    scene,
                    times,
                    Activity::Running { task, cpu },
                );
            }
        }
        match *step {
            Step::Arrive(arrival) | Step::StillAway(arrival) if shows(arrival) => self.absence(scene, arrival),
            Step::Power { time, cpu, power } if selection.has_cpu(Some(cpu)) => match power {
                Power::Idle(state) => {
                    self.set_power(scene, (cpu, CpuRow::IdleState), time, state.map(Activity::IdleState))
                }
                Power::Kilohertz(rate) => {
                    self.set_power(scene, (cpu, CpuRow::Frequency), time, Some(Activity::Kilohertz(rate)))
                }
            },
            Step::Gap => self.power.clear(),
            _ => {}
        }
    }
}

impl Chart {
    fn absence(&mut self, scene: Scene<'_>, &Arrival { task, at, ref absence, .. }: &Arrival) {
        let Some((start, runnable)) = absence.phases(at.time).filter(|_| scene.selection.has_absence(absence)) else {
            return;
        };
        let is_blocked = absence.left.is_some_and(|left| left.state == State::UNINTERRUPTIBLE);
        let spans = self.tasks.at(task);
        push(spans, scene, (start, runnable), if is_blocked { Activity::Blocked } else { Activity::Sleeping });
        push(spans, scene, (runnable, at.time), Activity::Waiting);
    }

    fn set_power(&mut self, scene: Scene<'_>, row: (u32, CpuRow), time: u64, activity: Option<Activity>) {
        if let Some((since, before)) = self.power.remove(&row) {
            push(self.cpus.entry(row).or_default(), scene, (since, time), before);
        }
        self.power.extend(activity.map(|activity| (row, (time, activity))));
    }

    fn finish(&mut self, scene: Scene<'_>) {
        let end = scene.profile.totals.time_range.map_or(0, |(_, end)| end);
        for row in self.power.keys().copied().collect::<Vec<_>>() {
            self.set_power(scene, row, end, None);
        }
        // A run that an exit ended is told of last.
        self.cpus.values_mut().for_each(|spans| spans.sort_by_key(|span| span.start));
    }

    fn cpu_rows(&self, options: &TimechartOptions) -> Vec<Row<'_>> {
        let shown = self.cpus.iter().filter(|((_, kind), _)| options.power || *kind == CpuRow::Tasks);
        let rows = shown.map(|(&(cpu, kind), spans)| {
            let label = format!("CPU {cpu}{}", ["", " idle state", " frequency"][kind as usize]);
            Row { label, task: None, cpu: Some(cpu), spans }
        });
        rows.collect()
    }

    /// The busiest first, each with the time that it ran.
    fn task_rows<'chart>(&'chart self, scene: Scene<'chart>, options: &TimechartOptions) -> Vec<(u64, Row<'chart>)> {
        let is_named = |task: &Task| {
            let is_it = |process: &String| *process == task.name || process.parse() == Ok(task.pid);
            options.tasks && (options.processes.is_empty() || options.processes.iter().any(is_it))
        };
        let row = |(id, spans): (TaskId, &'chart Vec<Span>)| {
            let task = Some(&scene.tasks[id]).filter(|task| !spans.is_empty() && is_named(task))?;
            let runs = spans.iter().filter(|span| span.is_run());
            let run_time = runs.map(|span| span.end - span.start).fold(0, u64::saturating_add);
            Some((run_time, Row { label: task.title(), task: Some(task), cpu: None, spans }))
        };
        let mut rows: Vec<_> = self.tasks.entries().filter_map(row).collect();
        rows.sort_by_key(|&(run_time, _)| Reverse(run_time));
        rows
    }
}

fn write_spans<'chart>(
    rows: impl Iterator<Item = &'chart Row<'chart>>,
    format: Format,
    out: &mut (impl Write + Send),
) -> io::Result<()> {
    let columns = ["state", "start_ns", "end_ns", "cpu", "comm", "tid", "pid", "value"];
    let mut stream = RowStream::new(format, &columns);
    // A CPU's runs are in their tasks' rows as well.
    for Row { task, cpu, spans, .. } in rows.filter(|row| row.task.is_some() || !row.spans.iter().any(Span::is_run)) {
        let row = |&Span { start, end, activity }: &Span| {
            let (cpu, value) = match activity {
                Activity::Running { cpu, .. } => (cpu, None),
                Activity::IdleState(value) | Activity::Kilohertz(value) => (*cpu, Some(value)),
                _ => (None, None),
            };
            let (name, tid) = (task.map(|task| &task.name), task.map(|task| task.tid));
            let pid = task.map(|task| task.pid).filter(|&pid| pid >= 0);
            [
                json!(activity.name()),
                json!(start),
                json!(end),
                json!(cpu),
                json!(name),
                json!(tid),
                json!(pid),
                json!(value),
            ]
        };
        stream.write(spans, row, out)?;
    }
    stream.finish(&[], out)
}

/// Loads `input` and writes the chart. Returns what the user should know beyond the profile's notes.
pub fn write_timechart(
    input: Input,
    options: &TimechartOptions,
    out: &mut (impl Write + Send),
) -> Result<Vec<String>, Error> {
    let has = |name| has_tracepoint(input.header(), name);
    if !has("power:cpu_idle") && !has("power:cpu_frequency") {
        require_switches(input.header(), &REQUIRED)?;
    }
    let mut chart = Chart::default();
    let followed = follow(input, &Needs::no_code(), &mut chart)?;
    require_one_recording(&followed.profile, "the time lines")?;
    let scene = Scene { profile: &followed.profile, tasks: followed.tracker.tasks(), selection: &followed.selection };
    chart.finish(scene);
    let (cpus, mut tasks, mut notes) =
        (chart.cpu_rows(options), chart.task_rows(scene, options), followed.tracker.notes());
    if !has_wakeups(&followed.profile.header) && !tasks.is_empty() {
        notes.push(format!(
            "no wake-ups were recorded, so waits after a sleep show as sleep; record with `{}`",
            REQUIRED.record
        ));
    }
    let rows = cpus.iter().chain(tasks.iter().map(|(_, row)| row));
    if options.format != Format::Text {
        write_spans(rows, options.format, out)?;
        return Ok(notes);
    }
    let times = rows.flat_map(|row| row.spans).map(|span| (span.start, span.end));
    let times = times.reduce(|(first, last), (start, end)| (first.min(start), last.max(end)));
    let times = times.ok_or_else(|| Error::Unanswerable("there is nothing to draw: no task or CPU is left".into()))?;
    let busy = tasks.partition_point(|&(run_time, _)| run_time >= (times.1 - times.0) / LEAST_SHARE);
    let hidden = tasks.split_off(busy.max(options.min_tasks).min(tasks.len())).len();
    if hidden > 0 {
        notes.push(format!("{} that hardly ran left out; -n adds rows", count_of(hidden as u64, "task")));
    }
    let mut tasks: Vec<Row<'_>> = tasks.into_iter().map(|(_, row)| row).collect();
    tasks.sort_by_key(|row| row.task.map(|task| (task.pid, task.tid)));
    svg::Canvas { scene, options, times }.write([&cpus, &tasks], out)?;
    Ok(notes)
}
