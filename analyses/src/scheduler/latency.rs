//! `sched latency`: how long tasks that could run had to wait for a CPU.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::json;

use super::selection::{Report, Scene, follow, has_wakeups, require_tracepoint};
use super::steps::{Arrival, Step};
use super::tasks::{PerTask, Task};
use super::{add, milliseconds};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::system::required::has_tracepoint;
use crate::table::{Format, Table};
use crate::text::{printable, seconds};

/// What rows can be sorted by, largest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LatencyKey {
    /// The average delay.
    Average,
    /// The longest delay.
    Max,
    /// The number of delays.
    Switches,
    /// The time on a CPU.
    Runtime,
    /// The thread id.
    Pid,
}

/// How to lay the table out.
#[derive(Clone, Debug, Default)]
pub struct LatencyOptions {
    /// The first keys to sort by. The others break ties, in the order of [`LatencyKey`].
    pub sort: Vec<LatencyKey>,
    /// A row for each thread, and not for each name.
    pub by_thread: bool,
    /// The form of the output.
    pub format: Format,
}

#[derive(Clone, Copy, Default)]
struct Delays {
    /// How many threads these are the figures of.
    threads: u64,
    runtime: u64,
    count: u64,
    total: u64,
    /// The start and end of the longest.
    longest: (u64, u64),
}

impl Delays {
    fn max(&self) -> u64 {
        self.longest.1 - self.longest.0
    }

    fn average(&self) -> u64 {
        self.total.checked_div(self.count).unwrap_or(0)
    }

    #[inline]
    fn absorb(&mut self, other: &Self) {
        self.threads += other.threads;
        self.count += other.count;
        add(&mut self.runtime, other.runtime);
        add(&mut self.total, other.total);
        if other.max() > self.max() {
            self.longest = other.longest;
        }
    }
}

#[derive(Default)]
struct Latencies(PerTask<Delays>);

impl Report for Latencies {
    #[inline(always)]
    fn step(&mut self, Scene { tasks, selection, .. }: Scene<'_>, step: &Step<'_>) {
        let (task, at) = match *step {
            Step::Leave(ref departure) => (departure.task, departure.leaving.at),
            Step::Arrive(&Arrival { task, at, .. }) | Step::Runtime { task, at, .. } => (task, at),
            Step::Wake { task, wake } => (task, wake.at),
            _ => return,
        };
        if !selection.has_moment(at) || !selection.has_task(&tasks[task]) {
            return;
        }
        let delays = self.0.at(task);
        delays.threads = 1;
        match *step {
            Step::Runtime { nanoseconds, .. } => add(&mut delays.runtime, nanoseconds),
            Step::Arrive(Arrival { absence, is_first, .. }) if selection.has_absence(absence) => {
                // As in perf, a task that is first seen as it arrives has waited once, for no time.
                if let Some(start) = absence.runnable_since().or(is_first.then_some(at.time)) {
                    let (total, longest) = (at.time - start, (start, at.time));
                    delays.absorb(&Delays { count: 1, total, longest, ..Delays::default() });
                }
            }
            _ => {}
        }
    }
}

/// Loads `input` and writes the table. Returns what the user should know beyond the profile's notes.
pub fn write_latency(input: Input, options: &LatencyOptions, out: &mut impl Write) -> Result<Vec<String>, Error> {
    require_tracepoint(input.header(), "sched latency")?;
    let mut latencies = Latencies::default();
    let followed = follow(input, &Needs::no_code(), &mut latencies)?;
    let mut rows: BTreeMap<_, (&Task, Delays)> = BTreeMap::new();
    for (id, delays) in latencies.0.entries().filter(|(_, delays)| delays.threads > 0) {
        let task = &followed.tracker.tasks()[id];
        rows.entry((&task.name, options.by_thread.then_some(id))).or_insert((task, Delays::default())).1.absorb(delays);
    }
    let mut rows: Vec<_> = rows.into_values().filter(|(task, delays)| !task.is_idle() && delays.count > 0).collect();
    sort(&mut rows, &options.sort);
    let header = &followed.profile.header;
    let has_runtime = has_tracepoint(header, "sched:sched_stat_runtime");
    match options.format {
        Format::Text => write_text(&rows, out)?,
        format => table(&rows, has_runtime).write(format, out)?,
    }
    let gaps = [
        (has_runtime, "Runtime is not known without sched:sched_stat_runtime"),
        (has_wakeups(header), "delays after a sleep need sched:sched_waking"),
    ];
    let gaps = gaps.into_iter().filter(|(is_recorded, _)| !is_recorded);
    let gaps = gaps.map(|(_, gap)| format!("{gap}; record with `perf sched record -- COMMAND`"));
    Ok(gaps.chain(followed.notes(rows.is_empty())).collect())
}

fn sort(rows: &mut [(&Task, Delays)], first_keys: &[LatencyKey]) {
    use LatencyKey::*;
    rows.sort_by_cached_key(|(task, delays)| {
        let value = |key: &LatencyKey| match key {
            Average => delays.average(),
            Max => delays.max(),
            Switches => delays.count,
            Runtime => delays.runtime,
            Pid => task.tid.unsigned_abs().into(),
        };
        Reverse(first_keys.iter().chain(&[Average, Max, Switches, Runtime, Pid]).map(value).collect::<Vec<_>>())
    });
}

fn write_text(rows: &[(&Task, Delays)], out: &mut impl Write) -> io::Result<()> {
    let rule = |length| "-".repeat(length);
    writeln!(out, "\n {}", rule(139))?;
    write!(out, "  Task                  |   Runtime ms  |  Count   | Avg delay ms    | Max delay ms    |")?;
    writeln!(out, " Max delay start           | Max delay end          |\n {}", rule(139))?;
    let mut all = Delays::default();
    for (task, delays) in rows {
        let which = if delays.threads > 1 { format!("({})", delays.threads) } else { task.tid.to_string() };
        let title = format!("{}:{which} ", printable(&task.name));
        let [runtime, average, max] = [delays.runtime, delays.average(), delays.max()].map(milliseconds);
        let (count, start, end) = (delays.count, seconds(delays.longest.0), seconds(delays.longest.1));
        write!(out, "  {title:22}|{runtime:11.3} ms |{count:9} | avg:{average:8.3} ms | max:{max:8.3} ms |")?;
        writeln!(out, " max start: {start:>12} s | max end: {end:>12} s")?;
        all.absorb(delays);
    }
    writeln!(out, " {}", rule(113))?;
    writeln!(out, "  TOTAL:                |{:11.3} ms |{:9} |", milliseconds(all.runtime), all.count)?;
    writeln!(out, " {}\n", rule(51))
}

fn table(rows: &[(&Task, Delays)], has_runtime: bool) -> Table {
    let delay_columns = ["count", "total_delay_ns", "avg_delay_ns", "max_delay_ns", "max_start_ns", "max_end_ns"];
    let mut table = Table::new(["comm", "tid", "threads", "runtime_ns"].into_iter().chain(delay_columns));
    for (task, delays) in rows {
        let (tid, runtime) = ((delays.threads == 1).then_some(task.tid), has_runtime.then_some(delays.runtime));
        let longest = [delays.longest.0, delays.longest.1].map(|time| json!((delays.max() > 0).then_some(time)));
        let figures = [delays.count, delays.total, delays.average(), delays.max()].map(|figure| json!(figure));
        let who = [json!(task.name), json!(tid), json!(delays.threads), json!(runtime)];
        table.rows.push(who.into_iter().chain(figures).chain(longest).collect());
    }
    table
}
