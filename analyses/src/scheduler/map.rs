//! `sched map`: a column for each CPU, and a line for each switch.

use std::io::{self, Write};

use serde_json::json;

use super::listing::{Listing, put_seconds};
use super::selection::{Report, Scene, follow, require_tracepoint};
use super::steps::{Departure, Step};
use super::tasks::{PerTask, Task, TaskId};
use crate::error::Error;
use crate::filter::CpuList;
use crate::input::Input;
use crate::needs::Needs;
use crate::script::put::Put;
use crate::table::Format;

/// `A0` to `Z9`. After that they are given out again, each time with a new legend.
const SHORT_NAMES: usize = 260;
const COLUMNS: [&str; 7] = ["time_ns", "cpu", "comm", "tid", "prev_comm", "prev_tid", "prev_state"];

/// What the map shows.
#[derive(Clone, Debug, Default)]
pub struct MapOptions {
    /// Columns only for the CPUs that switch, in the order in which they first do.
    pub compact: bool,
    /// Only the switches to and from tasks with these names.
    pub task_names: Vec<String>,
    /// Whether part of a name is enough.
    pub fuzzy: bool,
    /// Threads to draw in colour.
    pub coloured_tids: Vec<i32>,
    /// CPUs to draw in colour.
    pub coloured_cpus: Option<CpuList>,
    /// The form of the output.
    pub format: Format,
}

#[derive(Default)]
struct Legend {
    short_name: Option<usize>,
    /// The naming that was last explained.
    naming: Option<u32>,
}

struct Column {
    cpu: u32,
    /// What stands in it, with any colour.
    cell: Vec<u8>,
}

struct Map<'call, W> {
    options: &'call MapOptions,
    listing: Listing<'call, W>,
    columns: Vec<Column>,
    legends: PerTask<Legend>,
    names_given: usize,
    is_idle_explained: bool,
    has_lines: bool,
}

/// Loads `input` and writes the map. Returns what the user should know beyond the profile's notes.
pub fn write_map(input: Input, options: &MapOptions, out: &mut (impl Write + Send)) -> Result<Vec<String>, Error> {
    require_tracepoint(input.header(), "sched map")?;
    let (listing, (columns, legends)) = (Listing::new(options.format, &COLUMNS, out), Default::default());
    let mut map =
        Map { options, listing, columns, legends, names_given: 0, is_idle_explained: false, has_lines: false };
    let followed = follow(input, &Needs::no_code(), &mut map)?;
    map.listing.finish(&[])?;
    Ok(followed.notes(!map.has_lines))
}

impl<W: Write + Send> Report for Map<'_, W> {
    fn step(&mut self, scene: Scene<'_>, step: &Step<'_>) {
        if matches!(step, Step::NextRecording) {
            self.columns.clear();
        }
        let &Step::Leave(Departure { task, leaving, handover: Some(handover), .. }) = step else { return };
        let Some(cpu) = leaving.at.cpu.filter(|_| scene.selection.has_cpu(leaving.at.cpu)) else { return };
        let (previous, next) = (&scene.tasks[task], &scene.tasks[handover.next]);
        let is_next_shown = self.shows(scene, next);
        let is_shown =
            leaving.passes && scene.selection.has_moment(leaving.at) && (is_next_shown || self.shows(scene, previous));
        self.has_lines |= is_shown;
        if self.listing.format != Format::Text {
            let (at, state) = ([json!(leaving.at.time), json!(cpu)], json!(char::from(leaving.state.0)));
            let who = [next, previous].into_iter().flat_map(|task| [json!(task.name), json!(task.tid)]);
            return self.listing.rows.extend(is_shown.then(|| at.into_iter().chain(who).chain([state]).collect()));
        }
        let (column, is_new_column) = self.column(scene, cpu);
        let name = if is_next_shown { self.short_name(handover.next, next) } else { *b"- " };
        self.fill(column, name, next);
        if !is_shown {
            return;
        }
        let needs_legend = is_next_shown && self.needs_legend(handover.next, next);
        let text = self.listing.text.text("  ");
        for (index, Column { cell, .. }) in self.columns.iter().enumerate() {
            text.text(if index == column { "*" } else { " " }).bytes(cell).text(" ");
        }
        put_seconds(text.text("  "), leaving.at.time, 12).text(" secs ");
        if needs_legend {
            text.bytes(&name).text(" => ").untrusted(next.name.as_bytes()).text(":").decimal(next.tid, 0);
        }
        if self.options.compact && is_new_column {
            text.text(" (CPU ").decimal(cpu, 0).text(")");
        }
        text.text("\n");
    }

    fn flush(&mut self) -> io::Result<()> {
        self.listing.flush()
    }
}

impl<W> Map<'_, W> {
    fn shows(&self, scene: Scene<'_>, task: &Task) -> bool {
        let MapOptions { task_names, fuzzy, .. } = self.options;
        let matches = |name: &String| if *fuzzy { task.name.contains(name.as_str()) } else { task.name == *name };
        scene.selection.has_task(task) && (task_names.is_empty() || task_names.iter().any(matches))
    }

    /// The position of a CPU's column, and whether it is new.
    fn column(&mut self, scene: Scene<'_>, cpu: u32) -> (usize, bool) {
        if let Some(known) = self.columns.iter().position(|column| column.cpu == cpu) {
            return (known, false);
        }
        let first = if self.options.compact { cpu } else { self.columns.last().map_or(0, |last| last.cpu + 1) };
        let cpus = (first..=cpu).filter(|&cpu| scene.selection.has_cpu(Some(cpu)));
        self.columns.extend(cpus.map(|cpu| Column { cpu, cell: b"  ".into() }));
        (self.columns.len() - 1, true)
    }

    fn fill(&mut self, column: usize, name: [u8; 2], task: &Task) {
        let Column { cpu, cell } = &mut self.columns[column];
        let blue = if self.options.coloured_tids.contains(&task.tid) { "\x1b[34m" } else { "" };
        let on_red =
            if self.options.coloured_cpus.as_ref().is_some_and(|cpus| cpus.contains(*cpu)) { "\x1b[41m" } else { "" };
        let reset = if blue.is_empty() && on_red.is_empty() { "" } else { "\x1b[m" };
        cell.clear();
        cell.text(blue).text(on_red).bytes(&name).text(reset);
    }

    fn short_name(&mut self, id: TaskId, task: &Task) -> [u8; 2] {
        if task.is_idle() {
            return *b". ";
        }
        let legend = self.legends.at(id);
        let number = legend.short_name.filter(|number| self.names_given - number <= SHORT_NAMES).unwrap_or_else(|| {
            *legend = Legend { short_name: Some(self.names_given), naming: None };
            self.names_given += 1;
            self.names_given - 1
        }) % SHORT_NAMES;
        [b'A' + (number % 26) as u8, b'0' + (number / 26) as u8]
    }

    fn needs_legend(&mut self, id: TaskId, task: &Task) -> bool {
        if task.is_idle() {
            return !std::mem::replace(&mut self.is_idle_explained, true);
        }
        self.legends.at(id).naming.replace(task.namings) != Some(task.namings)
    }
}
