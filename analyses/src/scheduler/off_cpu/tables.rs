//! Off-CPU time by thread, by stack and by waker.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::{NOT_RECORDED, OffCpuOptions, OffCpuView, Times, own_frames};
use crate::profile::{Profile, StackId};
use crate::scheduler::milliseconds;
use crate::table::{Format, Table, write_json};
use crate::text::{percent, printable};

const ALL_VIEWS: [OffCpuView; 3] = [OffCpuView::Thread, OffCpuView::Stack, OffCpuView::Waker];
const TIME_COLUMNS: [&str; 6] = ["off_cpu_ns", "blocked_ns", "preempted_ns", "delayed_ns", "count", "max_ns"];
const HEADING: &str = "  Share  Off-CPU ms  Blocked ms  Preempted ms  Delayed ms    Count      Max ms";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Thread {
    pub name: String,
    pub tid: i32,
    pub pid: i32,
    pub on_cpu: Option<u64>,
}

#[derive(Default)]
pub(super) struct Totals {
    all: Times,
    threads: BTreeMap<Thread, Times>,
    /// By thread name and functions, innermost first.
    stacks: BTreeMap<(String, Vec<String>), Times>,
    /// By thread name and waker.
    wakers: BTreeMap<(String, String), Times>,
}

/// The first `top` rows, longest first.
fn longest<K>(rows: &BTreeMap<K, Times>, top: Option<usize>) -> Vec<(&K, &Times)> {
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_by_key(|(_, times)| Reverse(times.total()));
    rows.truncate(top.unwrap_or(usize::MAX));
    rows
}

fn table<K>(rows: Vec<(&K, &Times)>, columns: &[&str], cells: impl Fn(&K) -> Vec<Value>) -> Table {
    let mut table = Table::new(columns.iter().copied().chain(TIME_COLUMNS));
    for (key, times) in rows {
        let figures = [times.total(), times.blocked, times.preempted, times.delayed, times.count, times.longest];
        table.rows.push(cells(key).into_iter().chain(figures.map(|figure| json!(figure))).collect());
    }
    table
}

fn views(options: &OffCpuOptions) -> &[OffCpuView] {
    match (&options.view, options.format) {
        (Some(view), _) => std::slice::from_ref(view),
        (None, Format::Csv) => &[OffCpuView::Stack],
        (None, _) => &ALL_VIEWS,
    }
}

impl Totals {
    pub fn add(&mut self, profile: &Profile, thread: Thread, stack: StackId, waker: &str, times: &Times) {
        let frames = own_frames(profile, stack).into_iter();
        let functions = frames.map(|frame| profile.label(profile.frames[frame].call.function).into_owned()).collect();
        self.all.absorb(times);
        self.stacks.entry((thread.name.clone(), functions)).or_default().absorb(times);
        self.wakers.entry((thread.name.clone(), waker.into())).or_default().absorb(times);
        self.threads.entry(thread).or_default().absorb(times);
    }

    /// Gives a thread its row, even if it never waited.
    pub fn mention(&mut self, thread: Thread) {
        self.threads.entry(thread).or_default();
    }

    pub fn is_empty(&self) -> bool {
        self.all.count == 0
    }

    /// What the tables that are shown cannot tell.
    pub fn gaps(&self, options: &OffCpuOptions) -> impl Iterator<Item = &'static str> {
        let shows = |view| views(options).contains(&view) && !self.is_empty();
        let no_stacks = shows(OffCpuView::Stack) && self.stacks.keys().all(|(_, functions)| functions.is_empty());
        let mut wakers = self.wakers.keys().map(|(_, waker)| waker.as_str());
        let no_wakers = shows(OffCpuView::Waker)
            && wakers.clone().any(|waker| waker == NOT_RECORDED)
            && wakers.all(|waker| waker.starts_with('[') && waker != "[interrupt]");
        let gaps = [(no_stacks, "the switches have no stacks"), (no_wakers, "no wake-ups were recorded")];
        gaps.into_iter().filter(|gap| gap.0).map(|gap| gap.1)
    }

    fn table(&self, view: OffCpuView, top: Option<usize>) -> Table {
        match view {
            OffCpuView::Thread => table(longest(&self.threads, top), &["comm", "tid", "pid", "on_cpu_ns"], |thread| {
                vec![json!(thread.name), json!(thread.tid), json!(thread.pid), json!(thread.on_cpu)]
            }),
            OffCpuView::Stack => table(longest(&self.stacks, top), &["comm", "stack"], |(name, functions)| {
                vec![json!(name), json!(functions.join(" <- "))]
            }),
            OffCpuView::Waker => {
                table(longest(&self.wakers, top), &["comm", "waker"], |(name, waker)| vec![json!(name), json!(waker)])
            }
        }
    }

    pub fn write(&self, options: &OffCpuOptions, out: &mut impl Write) -> io::Result<()> {
        match (options.format, views(options)) {
            (Format::Text, views) => views.iter().try_for_each(|&view| self.write_text(view, options.top, out)),
            (format, &[view]) => self.table(view, options.top).write(format, out),
            _ => {
                let names = ["threads", "stacks", "wakers"].map(String::from);
                let tables = ALL_VIEWS.map(|view| self.table(view, options.top).to_json());
                write_json(&names.into_iter().zip(tables).collect::<Map<_, _>>(), out)
            }
        }
    }

    fn write_text(&self, view: OffCpuView, top: Option<usize>, out: &mut impl Write) -> io::Result<()> {
        match view {
            OffCpuView::Thread => self.section("thread", " On-CPU ms  Thread", &self.threads, top, out, |thread| {
                let on_cpu = thread.on_cpu.map_or("-".into(), |time| format!("{:.3}", milliseconds(time)));
                format!("{on_cpu:>10}  {}:{}", printable(&thread.name), thread.tid)
            }),
            OffCpuView::Stack => self.section("stack", "Thread", &self.stacks, top, out, |(name, functions)| {
                let lines = functions.chunk_by(String::eq).map(|same| {
                    let repeats = if same.len() > 1 { format!(" ({} times)", same.len()) } else { String::new() };
                    format!("\n           {}{repeats}", printable(&same[0]))
                });
                format!("{}{}", printable(name), lines.collect::<String>())
            }),
            OffCpuView::Waker => self.section("waker", "Thread <- waker", &self.wakers, top, out, |(name, waker)| {
                format!("{} <- {}", printable(name), printable(waker))
            }),
        }
    }

    fn section<K>(
        &self,
        by: &str,
        last_columns: &str,
        rows: &BTreeMap<K, Times>,
        top: Option<usize>,
        out: &mut impl Write,
        describe: impl Fn(&K) -> String,
    ) -> io::Result<()> {
        writeln!(out, "# Off-CPU time by {by}\n#{}  {last_columns}", &HEADING[1..])?;
        let shown = longest(rows, top);
        for (key, times) in &shown {
            let (share, count) = (percent(times.total(), self.all.total()), times.count);
            let [total, blocked, preempted, delayed, max] =
                [times.total(), times.blocked, times.preempted, times.delayed, times.longest].map(milliseconds);
            write!(
                out,
                "{share:6.2}% {total:11.3} {blocked:11.3} {preempted:13.3} {delayed:11.3} {count:8} {max:11.3}"
            )?;
            writeln!(out, "  {}", describe(key))?;
        }
        if shown.len() < rows.len() {
            writeln!(out, "# and {} more; --top 0 shows all", rows.len() - shown.len())?;
        }
        writeln!(out)
    }
}
