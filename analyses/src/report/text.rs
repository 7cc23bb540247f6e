//! Writes a report in the layout of `perf report --stdio`.

use std::fmt::Write as _;
use std::io::{self, Write};

use rayon::prelude::*;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::keys::{Aspect, Kind, Measure, Subject};
use super::plan::{Column, Weighing};
use super::{EventTable, Report, Row};
use crate::parallel::write_in_order;
use crate::text::{percent, printable};

/// How many rows with no call graph one thread formats at a time.
const ROWS_PER_PIECE: usize = 1024;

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
        let mut columns = self.plan.columns.clone();
        columns.retain(|column| !dropped.iter().any(|&key| *column == Column::Key(key)));
        for table in &self.tables {
            let layout = Layout::new(self, table, &columns, options);
            if !options.quiet {
                self.write_title(table, out)?;
                out.write_all(layout.heading().as_bytes())?;
            }
            write_in_order(out, table.rows.len().div_ceil(ROWS_PER_PIECE), |piece, buffer| {
                let mut text = String::new();
                for row in table.rows.iter().skip(piece * ROWS_PER_PIECE).take(ROWS_PER_PIECE) {
                    layout.push_row(row, &mut text);
                }
                buffer.extend_from_slice(text.as_bytes());
            })?;
            out.write_all(b"\n\n")?;
        }
        Ok(())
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
        if dropped.len() == plan.keys.len() { Vec::new() } else { dropped }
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
            Weighing::Latency => {
                let keys: Vec<&str> = self.plan.keys.iter().map(|key| &*key.name).collect();
                writeln!(out, "# Total weight : {}\n# Sort order   : {}", total.period, keys.join(","))?;
            }
        }
        writeln!(out, "#")
    }
}

/// The columns of one table, with their widths.
struct Layout<'all> {
    report: &'all Report,
    table: &'all EventTable,
    separator: Option<&'all str>,
    /// A measure's width is that for one event.
    columns: Vec<(Column, usize)>,
}

impl<'all> Layout<'all> {
    fn new(report: &'all Report, table: &'all EventTable, columns: &[Column], options: &'all TextOptions) -> Self {
        let width = |(index, &column): (usize, &Column)| {
            let heading = printable(report.plan.heading(column)).width();
            let natural = || match column {
                Column::Measure(Measure::Samples | Measure::Period) => 12,
                Column::Measure(_) => heading.max(8),
                Column::Key(key) => {
                    let widths = table.rows.par_iter().map_init(String::new, |text, row| {
                        text.clear();
                        let _ = write!(text, "{}", row.cells[key]);
                        printable(text).width()
                    });
                    widths.max().unwrap_or(0).max(heading)
                }
            };
            (column, options.widths.get(index).copied().filter(|&width| width > 0).unwrap_or_else(natural))
        };
        let columns = columns.iter().enumerate().map(width).collect();
        Self { report, table, separator: options.separator.as_deref(), columns }
    }

    fn whole_width(&self, column: Column, width: usize) -> usize {
        match column {
            Column::Measure(Measure::Ratio) | Column::Key(_) => width,
            Column::Measure(_) => width * self.table.events.len(),
        }
    }

    fn heading(&self) -> String {
        let (mut names, mut dots) = (Vec::new(), Vec::new());
        for &(column, width) in &self.columns {
            let (name, width) = (printable(self.report.plan.heading(column)), self.whole_width(column, width));
            names.push(match column {
                Column::Measure(_) => format!("{name:>width$}"),
                Column::Key(_) => {
                    let mut fitted = String::new();
                    push_fitted(&name, width, &mut fitted);
                    fitted
                }
            });
            dots.push(".".repeat(width));
        }
        match self.separator {
            Some(separator) => format!("# {}\n", names.join(separator).trim_end()),
            None => format!("# {}\n# {}\n#\n", names.join("  ").trim_end(), dots.join("  ")),
        }
    }

    fn push_row(&self, row: &Row, line: &mut String) {
        let mut cell = String::new();
        for (index, &(column, width)) in self.columns.iter().enumerate() {
            line.push_str(self.separator.map_or("  ", |separator| if index == 0 { "" } else { separator }));
            cell.clear();
            match column {
                Column::Measure(measure) => {
                    self.push_measure(row, measure, width, &mut cell);
                    let width = self.whole_width(column, width).max(cell.len());
                    push_fitted(&cell, width, line);
                }
                Column::Key(key) => {
                    let _ = write!(cell, "{}", row.cells[key]);
                    if let Some(separator) = self.separator.filter(|separator| cell.contains(separator)) {
                        cell = cell.replace(separator, ".");
                    }
                    // One long name must not make every line long.
                    let (cell, is_last) = (printable(&cell), index + 1 == self.columns.len());
                    push_fitted(&cell, if is_last { width.min(cell.width()) } else { width }, line);
                }
            }
        }
        line.push('\n');
    }

    /// Writing to a `String` cannot fail.
    fn push_measure(&self, row: &Row, measure: Measure, width: usize, text: &mut String) {
        let width = if self.separator.is_some() { 0 } else { width.saturating_sub(1) };
        if measure == Measure::Ratio {
            let ratio = row.ratio().map_or("N/A".into(), format_ratio);
            let _ = write!(text, " {ratio:>width$}");
            return;
        }
        for (costs, total) in row.costs.iter().zip(&self.table.totals) {
            let value = measure.of(costs);
            let _ = match measure.is_share() {
                true => write!(text, " {:1$.2}%", percent(value, total.period), width.saturating_sub(1)),
                false => write!(text, " {value:width$}"),
            };
        }
    }
}

/// Two decimals, or as many as a small ratio needs to show three digits.
fn format_ratio(ratio: f64) -> String {
    match ratio {
        0.0 | 0.1.. => format!("{ratio:.2}"),
        0.001.. => format!("{ratio:.4}"),
        _ => format!("{ratio:.1e}"),
    }
}

/// Appends `text`, cut or padded to `width` columns of a terminal.
fn push_fitted(text: &str, width: usize, line: &mut String) {
    let mut used = text.width();
    if used <= width {
        line.push_str(text);
    } else {
        used = 0;
        for (character, needed) in text.chars().map(|character| (character, character.width().unwrap_or(0))) {
            if used + needed > width {
                break;
            }
            line.push(character);
            used += needed;
        }
    }
    line.extend(std::iter::repeat_n(' ', width - used));
}
