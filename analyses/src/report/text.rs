//! Writes a report in the layout of `perf report --stdio`.

use std::io::{self, Write};
use std::ops::Range;

use super::graph_text::Drawing;
use super::keys::{Aspect, Key, Kind, Subject};
use super::layout::Layout;
use super::payload::FieldName;
use super::plan::{Column, Weighing};
use super::{EventTable, Report};
use crate::parallel::write_in_order;
use crate::text::printable;

/// How many lines, and stacks in their graphs, one thread formats at a time.
const PIECE_SIZE: usize = 1024;

/// The choices that change only how a report looks as text.
#[derive(Clone, Debug, Default)]
pub struct TextOptions {
    /// What stands between columns, in place of two spaces. In names it is replaced by a dot.
    pub separator: Option<String>,
    /// The widths of the first columns; 0 leaves one as it is. Longer names are cut.
    pub widths: Vec<usize>,
    /// Leaves out all lines that start with `#`.
    pub quiet: bool,
}

impl Report {
    /// Writes all tables, with their call graphs.
    pub fn write_text(&self, options: &TextOptions, out: &mut (impl Write + Send)) -> io::Result<()> {
        let dropped = self.dropped_keys();
        if !options.quiet {
            for key in dropped.iter().map(|&key| &self.plan.keys[key]) {
                writeln!(out, "# {}: {}", key.name, printable(self.plan.filtered_value(key).unwrap_or_default()))?;
            }
            let lost: u64 =
                self.profile.totals.events.iter().fold(0, |sum, event| event.lost_samples.saturating_add(sum));
            writeln!(out, "#\n# Total Lost Samples: {lost}\n#")?;
        }
        for table in &self.tables {
            let is_shown = |column: &Column| match *column {
                Column::Key(key) => !dropped.contains(&key) && self.applies_to(table, &self.plan.keys[key]),
                Column::Measure(_) => true,
            };
            let columns: Vec<Column> = self.plan.columns.iter().copied().filter(is_shown).collect();
            let layout = Layout::new(self, table, &columns, options);
            if !options.quiet {
                self.write_title(table, out)?;
                out.write_all(layout.titles().as_bytes())?;
            }
            self.write_rows(table, &layout, options, out)?;
            out.write_all(b"\n\n")?;
        }
        Ok(())
    }

    fn write_rows(
        &self,
        table: &EventTable,
        layout: &Layout<'_>,
        options: &TextOptions,
        out: &mut (impl Write + Send),
    ) -> io::Result<()> {
        let headings = self.plan.options.hierarchy.then(|| self.hierarchy(table));
        let lines = headings.as_ref().map_or(table.rows.len(), Vec::len);
        // In a hierarchy only the lowest lines are rows, and have graphs.
        let row_of = |line: usize| match &headings {
            Some(headings) => Some(headings[line].row).filter(|_| headings[line].key + 1 == self.plan.keys.len()),
            None => Some(line),
        };
        let graphs = self.call_graphs(table);
        let graph_size = |line| row_of(line).map_or(0, |row| graphs.size(row));
        let pieces = pieces((0..lines).map(|line| 1 + graph_size(line)));
        write_in_order(out, pieces.len(), |piece, buffer| {
            let mut text = String::new();
            for line in pieces[piece].clone() {
                match &headings {
                    Some(headings) => layout.push_heading(&headings[line], &mut text),
                    None => layout.push_row(&table.rows[line], &mut text),
                }
                if let Some(row) = row_of(line).filter(|_| graph_size(line) > 0) {
                    let (nodes, separator) = (&graphs.of_row(row), options.separator.as_deref().unwrap_or(";"));
                    let (row, event) = (table.rows[row].costs[0].children, table.totals[0]);
                    let drawing = Drawing { nodes, options: &self.plan.graph, row, event, separator };
                    drawing.push_to(graphs.least_period, &mut text);
                }
            }
            buffer.extend_from_slice(text.as_bytes());
        })
    }

    /// A tracepoint's field has a column only in the tables of the events that have it.
    pub(super) fn applies_to(&self, table: &EventTable, key: &Key) -> bool {
        let has_field = |&event| FieldName::new(&key.name).find(&self.profile.header, event).is_some();
        key.kind != Kind::Field || self.plan.options.hierarchy || table.events.iter().any(has_field)
    }

    /// The keys that a filter holds to one value, and whose columns would say nothing.
    fn dropped_keys(&self) -> Vec<usize> {
        let plan = &self.plan;
        let is_uniform = |key: usize| {
            let mut cells = self.tables.iter().flat_map(|table| &table.rows).map(|row| &row.cells[key]);
            cells.next().is_none_or(|first| cells.all(|cell| cell == first))
        };
        // Callers pass the filter wherever they are. perf drops their binary, which is harmless beside a symbol.
        let has_symbols = plan.has_key(Kind::Code(Subject::Running, Aspect::Symbol));
        let is_dropped = |&index: &usize| {
            let key = &plan.keys[index];
            let is_binary = key.kind.running_aspect() == Some(Aspect::Binary);
            plan.filtered_value(key).is_some() && ((is_binary && has_symbols) || is_uniform(index))
        };
        let dropped: Vec<usize> = (0..plan.keys.len()).filter(is_dropped).collect();
        if dropped.len() == plan.keys.len() || plan.options.hierarchy { Vec::new() } else { dropped }
    }

    fn write_title(&self, table: &EventTable, out: &mut impl Write) -> io::Result<()> {
        let total: crate::profile::Cost = table.totals.iter().copied().sum();
        let (mut samples, mut unit) = (total.samples, ' ');
        for larger in ['K', 'M', 'G'] {
            if samples > 1000 {
                (samples, unit) = (samples / 1000, larger);
            }
        }
        let plural = if table.events.len() > 1 { "s" } else { "" };
        writeln!(out, "# Samples: {samples}{unit} of event{plural} '{}'", printable(&table.title))?;
        match &self.plan.weighing {
            Weighing::Period | Weighing::Branches => writeln!(out, "# Event count (approx.): {}", total.period)?,
            Weighing::Field(field) => writeln!(out, "# Total {}: {}", printable(field), total.period)?,
            Weighing::Memory => {
                let keys: Vec<&str> = self.plan.keys.iter().map(|key| &*key.name).collect();
                writeln!(out, "# Total weight : {}\n# Sort order   : {}", total.period, keys.join(","))?;
            }
        }
        writeln!(out, "#")
    }
}

/// Cuts lines of these sizes into pieces that are worth a thread's while.
fn pieces(sizes: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let (mut pieces, mut filled): (Vec<Range<usize>>, _) = (Vec::new(), 0);
    for (line, size) in sizes.enumerate() {
        match pieces.last_mut() {
            Some(piece) if filled < PIECE_SIZE => (piece.end, filled) = (line + 1, filled + size),
            _ => {
                pieces.push(line..line + 1);
                filled = size;
            }
        }
    }
    pieces
}
