//! The history's lines, in perf's layout or as rows.

use std::io::Write;

use serde_json::{Value, json};

use super::{Switch, TimehistOptions, callers};
use crate::scheduler::listing::{Listing, put_milliseconds, put_seconds};
use crate::scheduler::selection::Scene;
use crate::scheduler::steps::Moment;
use crate::scheduler::tasks::{PerTask, Task, TaskId};
use crate::scheduler::tracker::MAX_CPUS;
use crate::script::put::Put;
use crate::table::Format;
use crate::text::printable;

pub(super) const COLUMNS: [&str; 17] = [
    "time_ns",
    "cpu",
    "kind",
    "comm",
    "tid",
    "pid",
    "other_comm",
    "other_tid",
    "from_cpu",
    "to_cpu",
    "wait_ns",
    "delay_ns",
    "run_ns",
    "pre_migration_ns",
    "state",
    "prio",
    "stack",
];
pub(super) const TITLE_WIDTH: usize = 30;

pub(super) struct Lines<'call, W> {
    options: &'call TimehistOptions,
    pub listing: Listing<'call, W>,
    /// How wide `--cpu-visual` is.
    marks: usize,
    /// Each task's printable title, and the naming and process that it was made for.
    titles: PerTask<(Option<(u32, i32)>, String)>,
}

impl<'call, W: Write + Send> Lines<'call, W> {
    pub fn new(options: &'call TimehistOptions, cpus: u32, listing: Listing<'call, W>) -> Self {
        let mut lines = Self { options, listing, marks: cpus.min(MAX_CPUS) as usize + 1, titles: PerTask::default() };
        if options.format == Format::Text {
            lines.heading();
        }
        lines
    }

    fn heading(&mut self) {
        let TimehistOptions { cpu_visual, priority, pre_migration, state, .. } = *self.options;
        let digits: String = (0..self.marks as u32).filter_map(|cpu| char::from_digit(cpu % 16, 16)).collect();
        let title = |text| format!("{text:TITLE_WIDTH$}");
        let (name, ids) = (title("task name"), title("[tid/pid]"));
        let columns = [
            (true, "           time    cpu", "", "--------------- ------"),
            (cpu_visual, &*digits, "", ""),
            (true, &*name, &*ids, ""),
            (priority, "prio    ", "", ""),
            (true, "wait time", "(msec)", ""),
            (true, "sch delay", "(msec)", ""),
            (true, " run time", "(msec)", ""),
            (pre_migration, "pre-mig time", "(msec)", "---------"),
            (state, "state", "", ""),
        ];
        let mut lines: [Vec<String>; 3] = Default::default();
        for (_, name, unit, rule) in columns.into_iter().filter(|column| column.0) {
            let rule = if rule.is_empty() { "-".repeat(name.len()) } else { rule.into() };
            let cells = [name.into(), format!("{unit:>width$}", width = rule.len()), rule];
            lines.iter_mut().zip(cells).for_each(|(line, cell)| line.push(cell));
        }
        for line in lines {
            self.listing.text.text(line.join("  ").trim_end()).text("\n");
        }
    }

    fn put_title(&mut self, scene: Scene<'_>, id: TaskId, width: usize) -> &mut Vec<u8> {
        let (task, (made_for, title)) = (&scene.tasks[id], self.titles.at(id));
        if made_for.replace((task.namings, task.pid)) != Some((task.namings, task.pid)) {
            *title = printable(&task.title()).into_owned();
        }
        self.listing.text.left(title.as_bytes(), width)
    }

    fn start(&mut self, at: Moment, mark: u8) -> &mut Vec<u8> {
        let (text, cpu) = (&mut self.listing.text, at.cpu.unwrap_or(0));
        put_seconds(text, at.time, 15).text(" [").zero_padded(cpu.into(), 4).text("]  ");
        if self.options.cpu_visual {
            text.fill(b' ', cpu as usize).bytes(&[mark]).fill(b' ', self.marks.saturating_sub(cpu as usize + 1) + 2);
        }
        text
    }

    fn push_row(&mut self, at: Moment, kind: &str, task: &Task, other: &Task, rest: impl IntoIterator<Item = Value>) {
        let mut row = vec![json!(at.time), json!(at.cpu), json!(kind), json!(task.name), json!(task.tid)];
        row.extend([json!((task.pid >= 0).then_some(task.pid)), json!(other.name), json!(other.tid)]);
        row.extend(rest);
        row.resize(COLUMNS.len(), Value::Null);
        self.listing.rows.push(row);
    }

    fn switch_row(&mut self, scene: Scene<'_>, switch: &Switch<'_>) {
        let &Switch { task, leaving, handover, wait, delay, before_migration, run } = switch;
        let times = [None, None, wait.map(|wait| wait.0), delay, run, before_migration].map(|time| json!(time));
        let stack = callers(scene.profile, leaving.stack, self.options.max_stack).collect::<Vec<_>>().join(" <- ");
        let rest = [json!(char::from(leaving.state.0)), json!(handover.priority), json!(stack)];
        let (task, next) = (&scene.tasks[task], &scene.tasks[handover.next]);
        self.push_row(leaving.at, "switch", task, next, times.into_iter().chain(rest));
    }

    pub fn switch(&mut self, scene: Scene<'_>, switch: &Switch<'_>) {
        if self.listing.format != Format::Text {
            return self.switch_row(scene, switch);
        }
        let &Switch { task, leaving, handover, wait, delay, before_migration, run } = switch;
        let (options, is_idle) = (self.options, scene.tasks[task].is_idle());
        let text = self.start(leaving.at, if is_idle { b'i' } else { b's' });
        let text = if is_idle { text.left(b"<idle>", TITLE_WIDTH) } else { self.put_title(scene, task, TITLE_WIDTH) };
        text.text(" ");
        if options.priority {
            text.text(" ").decimal_left(handover.priority, 8).text(" ");
        }
        let times = [wait.map(|wait| wait.0), delay, run, before_migration];
        for time in &times[..3 + usize::from(options.pre_migration)] {
            put_milliseconds(text, time.unwrap_or(0), 6);
        }
        if options.state {
            text.right(&[if is_idle { b'I' } else { leaving.state.0 }], 6).text(" ");
        }
        let end = text.len() + TITLE_WIDTH + if options.next { 1 } else { 2 };
        if options.next {
            let next = scene.tasks[handover.next].tid;
            text.text(" next: ").untrusted(handover.next_name()).text("[").decimal(next, 0).text("]");
        }
        if options.next || options.wakeups {
            text.fill(b' ', end.saturating_sub(text.len()));
        }
        let max_stack = if is_idle { 0 } else { options.max_stack };
        for (depth, name) in callers(scene.profile, leaving.stack, max_stack).enumerate() {
            text.text(if depth == 0 { "   " } else { " <- " }).untrusted(name.as_bytes());
        }
        text.text("\n");
    }

    /// The start of a line about what `by` did to `task`.
    fn action(
        &mut self,
        scene: Scene<'_>,
        (at, mark): (Moment, u8),
        by: TaskId,
        verb: &str,
        task: TaskId,
    ) -> &mut Vec<u8> {
        self.start(at, mark);
        self.put_title(scene, by, TITLE_WIDTH).fill(b' ', 35).text(verb);
        self.put_title(scene, task, 0)
    }

    pub fn wake(&mut self, scene: Scene<'_>, at: Moment, by: TaskId, task: TaskId) {
        if self.listing.format != Format::Text {
            return self.push_row(at, "wakeup", &scene.tasks[by], &scene.tasks[task], []);
        }
        self.action(scene, (at, b' '), by, "awakened: ", task).text("\n");
    }

    pub fn migration(&mut self, scene: Scene<'_>, at: Moment, by: TaskId, task: TaskId, (from, to): (i32, i32)) {
        if self.listing.format != Format::Text {
            return self.push_row(at, "migration", &scene.tasks[by], &scene.tasks[task], [json!(from), json!(to)]);
        }
        let text = self.action(scene, (at, b'm'), by, "migrated: ", task);
        text.text(" cpu ").decimal(from, 0).text(" => ").decimal(to, 0).text("\n");
    }
}
