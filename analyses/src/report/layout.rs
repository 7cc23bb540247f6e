//! Lays out the columns of one table as text.

use std::fmt::Write as _;

use rayon::prelude::*;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::hierarchy::Heading;
use super::keys::Measure;
use super::plan::Column;
use super::text::TextOptions;
use super::{Costs, EventTable, Report, Row};
use crate::text::{percent, printable};

/// How far each level of a hierarchy stands to the right of the one above.
const LEVEL_INDENT: usize = 3;

/// The columns of one table, with their widths. Writing to a `String` cannot fail.
pub(super) struct Layout<'all> {
    report: &'all Report,
    table: &'all EventTable,
    separator: Option<&'all str>,
    /// A measure's width is that for one event.
    columns: Vec<(Column, usize)>,
}

impl<'all> Layout<'all> {
    pub fn new(report: &'all Report, table: &'all EventTable, columns: &[Column], options: &'all TextOptions) -> Self {
        let width = |(index, &column): (usize, &Column)| {
            let heading = printable(report.plan.heading(column)).width();
            let natural = || match column {
                Column::Measure(Measure::Samples) => 12,
                Column::Measure(Measure::Period) => {
                    let digits = |cost: &crate::profile::Cost| cost.period.max(1).ilog10() as usize + 1;
                    table.totals.iter().map(digits).fold(11, usize::max) + 1
                }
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

    fn title(&self, &(column, width): &(Column, usize)) -> String {
        let (name, width) = (printable(self.report.plan.heading(column)), self.whole_width(column, width));
        if column.is_measure() {
            return format!("{name:>width$}");
        }
        let mut fitted = String::new();
        push_fitted(&name, width, &mut fitted);
        fitted
    }

    fn measures(&self) -> impl Iterator<Item = &(Column, usize)> {
        self.columns.iter().filter(|(column, _)| column.is_measure())
    }

    /// The lines above the rows.
    pub fn titles(&self) -> String {
        let plan = &self.report.plan;
        let titles: Vec<String> = if plan.options.hierarchy {
            let measures: Vec<String> = self.measures().map(|column| self.title(column)).collect();
            let keys: Vec<_> = plan.keys.iter().map(|key| printable(key.heading.trim())).collect();
            vec![" ".repeat(LEVEL_INDENT * keys.len().saturating_sub(1)) + &measures.join("  "), keys.join(" / ")]
        } else {
            self.columns.iter().map(|column| self.title(column)).collect()
        };
        let dots: Vec<String> = titles.iter().map(|title| ".".repeat(title.width())).collect();
        match self.separator {
            Some(separator) => format!("# {}\n", titles.join(separator).trim_end()),
            None => format!("# {}\n# {}\n#\n", titles.join("  ").trim_end(), dots.join("  ")),
        }
    }

    pub fn push_row(&self, row: &Row, line: &mut String) {
        self.push_columns(&self.columns, row, &row.costs, line);
    }

    pub fn push_heading(&self, heading: &Heading, line: &mut String) {
        let row = &self.table.rows[heading.row];
        let key = self.columns.iter().find(|(column, _)| *column == Column::Key(heading.key));
        let columns: Vec<(Column, usize)> = self.measures().chain(key).copied().collect();
        line.extend(std::iter::repeat_n(' ', LEVEL_INDENT * heading.key));
        self.push_columns(&columns, row, &heading.costs, line);
    }

    fn push_columns(&self, columns: &[(Column, usize)], row: &Row, costs: &[Costs], line: &mut String) {
        let (plan, mut cell) = (&self.report.plan, String::new());
        for (index, &(column, width)) in columns.iter().enumerate() {
            line.push_str(self.separator.map_or("  ", |separator| if index == 0 { "" } else { separator }));
            cell.clear();
            match column {
                Column::Measure(measure) => {
                    self.push_measure(costs, measure, width, &mut cell);
                    push_fitted(&cell, self.whole_width(column, width).max(cell.len()), line);
                }
                Column::Key(key) => {
                    if plan.options.hierarchy {
                        line.extend(std::iter::repeat_n(' ', LEVEL_INDENT * (plan.keys.len() - 1)));
                    }
                    let _ = write!(cell, "{}", row.cells[key]);
                    if let Some(separator) = self.separator.filter(|separator| cell.contains(separator)) {
                        cell = cell.replace(separator, ".");
                    }
                    // One long name in the last column must not make every line long.
                    let (cell, is_last) = (printable(&cell), index + 1 == columns.len());
                    push_fitted(&cell, if is_last { width.min(cell.width()) } else { width }, line);
                }
            }
        }
        line.push('\n');
    }

    fn push_measure(&self, costs: &[Costs], measure: Measure, width: usize, text: &mut String) {
        let width = if self.separator.is_some() { 0 } else { width.saturating_sub(1) };
        if measure == Measure::Ratio {
            let ratio = Costs::ratio(costs).map_or("N/A".into(), format_ratio);
            let _ = write!(text, " {ratio:>width$}");
            return;
        }
        for (event, costs) in costs.iter().enumerate() {
            let value = measure.of(costs);
            let _ = match measure.base(self.table, event) {
                Some(base) => write!(text, " {:1$.2}%", percent(value, base), width.saturating_sub(1)),
                None => write!(text, " {value:width$}"),
            };
        }
    }
}

/// Two decimals, or as many as a small ratio needs to show two digits.
fn format_ratio(ratio: f64) -> String {
    match ratio {
        0.0 | 0.1..1e4 => format!("{ratio:.2}"),
        0.001..0.1 => format!("{ratio:.4}"),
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
