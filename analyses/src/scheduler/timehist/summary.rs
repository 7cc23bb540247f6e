//! The history summed up for each task and each CPU.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::json;

use super::lines::TITLE_WIDTH;
use super::{Switch, TimehistOptions, callers};
use crate::profile::StackId;
use crate::scheduler::add;
use crate::scheduler::listing::put_milliseconds;
use crate::scheduler::selection::Scene;
use crate::scheduler::steps::{Departure, State};
use crate::scheduler::tasks::{PerTask, Task, TaskId};
use crate::script::put::Put;
use crate::system::durations::Durations;
use crate::table::Table;
use crate::text::{percent, printable};

#[derive(Default)]
struct Runs {
    lengths: Durations,
    /// Time asleep, waiting for I/O, preempted, and waiting for a CPU.
    waits: [u64; 4],
    migrations: u64,
}

#[derive(Default)]
struct Cpu {
    /// The task that left it last, and where.
    latest: Option<(TaskId, StackId)>,
    idle: u64,
    /// Idle time and its number of spells, by the stack that led to it.
    idle_after: HashMap<StackId, (u64, u64)>,
}

#[derive(Default)]
pub(super) struct Sums {
    tasks: PerTask<Runs>,
    cpus: BTreeMap<u32, Cpu>,
    switches: u64,
    span: Option<(u64, u64)>,
    /// The length of the spans of earlier recordings.
    earlier_time: u64,
}

impl Sums {
    /// Returns the task that left the same CPU before, and where.
    pub fn note_departure(&mut self, departure: &Departure<'_>) -> Option<(TaskId, StackId)> {
        let cpu = self.cpus.entry(departure.leaving.at.cpu?).or_default();
        cpu.latest.replace((departure.task, departure.leaving.stack))
    }

    pub fn note_time(&mut self, switch: &Switch<'_>) {
        let (start, end) = (switch.leaving.at.time - switch.run.unwrap_or(0), switch.leaving.at.time);
        self.span = Some(self.span.map_or((start, end), |(first, last)| (first.min(start), last.max(end))));
    }

    fn whole_time(&self) -> u64 {
        self.span.map_or(0, |(first, last)| last - first).saturating_add(self.earlier_time)
    }

    pub fn begin_recording(&mut self) {
        (self.earlier_time, self.span) = (self.whole_time(), None);
        self.cpus.values_mut().for_each(|cpu| cpu.latest = None);
    }

    pub fn migration(&mut self, task: TaskId) {
        self.tasks.at(task).migrations += 1;
    }

    /// Idle time is also charged to `cause`, if there is one.
    pub fn add(&mut self, switch: &Switch<'_>, is_idle: bool, cause: Option<(TaskId, StackId)>) {
        let run = switch.run.unwrap_or(0);
        self.switches += 1;
        if is_idle {
            let cpu = self.cpus.entry(switch.leaving.at.cpu.unwrap_or(0)).or_default();
            add(&mut cpu.idle, run);
            if let Some((task, stack)) = cause {
                self.tasks.at(task).lengths.add(run);
                let (time, spells) = cpu.idle_after.entry(stack).or_default();
                add(time, run);
                *spells += 1;
            }
            return;
        }
        let runs = self.tasks.at(switch.task);
        runs.lengths.add(run);
        let [asleep, in_io, preempted, delay] = &mut runs.waits;
        add(delay, switch.delay.unwrap_or(0));
        match switch.wait {
            Some((wait, State::RUNNABLE)) => add(preempted, wait),
            Some((wait, State::UNINTERRUPTIBLE)) => add(in_io, wait),
            Some((wait, _)) => add(asleep, wait),
            None => {}
        }
    }

    /// The busiest first.
    fn rows<'scene>(&self, scene: Scene<'scene>) -> Vec<(&'scene Task, &Runs)> {
        let rows =
            self.tasks.entries().filter(|(_, runs)| runs.lengths.count > 0).map(|(id, runs)| (&scene.tasks[id], runs));
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|(_, runs)| Reverse(runs.lengths.total));
        rows
    }

    pub fn table(&self, scene: Scene<'_>) -> Table {
        let names = "comm tid pid parent stddev_percent count run_ns min_run_ns avg_run_ns max_run_ns migrations \
            sleep_ns iowait_ns preempt_ns delay_ns";
        let mut table = Table::new(names.split(' '));
        for (task, runs) in self.rows(scene) {
            let ids = [task.tid, task.pid, task.parent].map(|id| json!((id >= 0).then_some(id)));
            let Durations { count, total, min, max, .. } = runs.lengths;
            let figures = [count, total, min, runs.lengths.mean() as u64, max, runs.migrations];
            let figures = figures.into_iter().chain(runs.waits).map(|figure| json!(figure));
            let row = [json!(task.name)].into_iter().chain(ids).chain([json!(runs.lengths.error_percent())]);
            table.rows.push(row.chain(figures).collect());
        }
        table
    }

    pub fn text(&self, scene: Scene<'_>, options: &TimehistOptions, knows_idle_time: bool) -> Vec<u8> {
        let (mut text, rows) = (Vec::new(), self.rows(scene));
        let shows_waits = options.state && !options.idle_only;
        let (title, columns) = match (options.idle_only, shows_waits) {
            (true, _) => ("Idle-time", "sched-out    idle-time   min-idle    avg-idle    max-idle  stddev  migrations"),
            (_, true) => ("Wait-time", " sched-in     run-time      sleep      iowait     preempt       delay"),
            _ => ("Runtime", " sched-in     run-time    min-run     avg-run     max-run  stddev  migrations"),
        };
        text.text("\n").text(title).text(" summary\n").right(b"comm", TITLE_WIDTH).text("  parent  ").text(columns);
        text.text("\n").fill(b' ', TITLE_WIDTH + 12).text("(count)       (msec)     (msec)      (msec)      (msec)");
        text.text(if shows_waits { "       (msec)\n" } else { "       %\n" }).fill(b'-', 117).text("\n");
        rows.iter().for_each(|(task, runs)| put_row(&mut text, task, runs, shows_waits));

        let span = self.whole_time();
        if knows_idle_time {
            self.put_idle_time(&mut text, span);
        }
        if options.idle_only {
            self.put_idle_stacks(&mut text, scene, options.max_stack);
        }
        text.text("\n    Total number of unique tasks: ").decimal(rows.len() as u64, 0);
        text.text("\nTotal number of context switches: ").decimal(self.switches, 0);
        let run_time = rows.iter().map(|(_, runs)| runs.lengths.total).fold(0, u64::saturating_add);
        put_milliseconds(text.text("\n           Total run time (msec): "), run_time, 2);
        put_milliseconds(text.text("\n    Total scheduling time (msec): "), span, 2);
        text.text(" (x ").decimal(self.cpus.len() as u64, 0).text(")\n");
        text
    }

    fn put_idle_time(&self, text: &mut Vec<u8>, span: u64) {
        text.text("\nIdle stats:\n");
        for (&number, cpu) in &self.cpus {
            put_milliseconds(text.text("    CPU ").decimal(number, 2).text(" idle for "), cpu.idle, 6);
            text.text(&format!(" msec  ({:6.2}%)\n", percent(cpu.idle, span)));
        }
    }

    fn put_idle_stacks(&self, text: &mut Vec<u8>, scene: Scene<'_>, max_stack: usize) {
        let mut heading = "\nIdle stats by callchain:\n";
        for (&number, cpu) in &self.cpus {
            let mut chains: BTreeMap<Vec<&str>, (u64, u64)> = BTreeMap::new();
            for (&stack, &(time, spells)) in cpu.idle_after.iter().filter(|(stack, _)| **stack != StackId::default()) {
                let sums = chains.entry(callers(scene.profile, stack, max_stack).collect()).or_default();
                *sums = (sums.0.saturating_add(time), sums.1 + spells);
            }
            if chains.is_empty() {
                continue;
            }
            text.text(std::mem::replace(&mut heading, "\n")).text("  CPU ").decimal(number, 2).text(":");
            put_milliseconds(text, cpu.idle, 6).text(" msec\n  Idle time (msec)     Count  Callchains\n");
            text.text("  ----------------  --------  ").fill(b'-', 50).text("\n");
            let mut chains: Vec<_> = chains.into_iter().collect();
            chains.sort_by_key(|&(_, sums)| Reverse(sums));
            for (names, (time, spells)) in chains {
                put_milliseconds(text, time, 14).decimal(spells, 9).text("  ");
                text.untrusted(names.join(" <- ").as_bytes()).text("\n");
            }
        }
    }
}

fn put_row(text: &mut Vec<u8>, task: &Task, runs: &Runs, shows_waits: bool) {
    let Durations { count, total, min, max, .. } = runs.lengths;
    text.right(printable(&task.title()).as_bytes(), TITLE_WIDTH).decimal(task.parent, 8).decimal(count, 11);
    put_milliseconds(text.text(" "), total, 8);
    let lengths = [min, runs.lengths.mean() as u64, max];
    for (index, &time) in if shows_waits { &runs.waits[..] } else { &lengths }.iter().enumerate() {
        put_milliseconds(text, time, if index == 0 { 6 } else { 7 });
    }
    if !shows_waits {
        text.text(&format!("{:7.2}", runs.lengths.error_percent())).decimal(runs.migrations, 8);
    }
    text.text("\n");
}
