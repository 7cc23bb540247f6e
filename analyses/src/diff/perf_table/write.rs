//! Writes the table in perf's layout, or as CSV or JSON.

use std::io::{self, Write};

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::{Compute, Layout, PerfTable, Row, Section};
use crate::report::Cell;
use crate::table::{Format, Table};
use crate::text::printable;

/// What a column says about one file.
#[derive(Clone, Copy)]
enum Figure {
    Baseline,
    Computed,
    Formula,
    Period,
}

impl PerfTable {
    /// Writes all events' tables. `layout` is for text only.
    pub fn write(&self, format: Format, layout: &Layout, out: &mut impl Write) -> io::Result<()> {
        if format != Format::Text {
            return self.to_table().write(format, out);
        }
        for (index, section) in self.sections.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            if !layout.quiet {
                self.write_title(section, out)?;
            }
            self.write_section(section, layout, out)?;
        }
        Ok(())
    }

    fn write_title(&self, section: &Section, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "# Event '{}'\n#", printable(&section.event))?;
        if self.files.len() > 2 {
            writeln!(out, "# Data files:")?;
            for (index, file) in self.files.iter().enumerate() {
                writeln!(out, "#  [{index}] {}{}", printable(file), if index == 0 { " (Baseline)" } else { "" })?;
            }
            writeln!(out, "#")?;
        }
        Ok(())
    }

    fn figures(&self, layout: &Layout) -> Vec<(usize, Figure)> {
        let of_file = |file: usize| {
            let main = if file == 0 { Figure::Baseline } else { Figure::Computed };
            let formula = (layout.formulas && file > 0).then_some(Figure::Formula);
            [Some(main), formula, layout.periods.then_some(Figure::Period)]
                .into_iter()
                .flatten()
                .map(move |figure| (file, figure))
        };
        (0..self.files.len()).flat_map(of_file).collect()
    }

    /// A column's heading and width.
    fn heading(&self, file: usize, figure: Figure) -> (String, usize) {
        let (name, width) = match (figure, self.compute) {
            (Figure::Baseline, _) => ("Baseline", 0),
            (Figure::Computed, Compute::Delta) => ("Delta", 7),
            (Figure::Computed, Compute::DeltaAbs) => ("Delta Abs", 7),
            (Figure::Computed, Compute::Ratio) => ("Ratio", 14),
            (Figure::Computed, Compute::WeightedDiff(..)) => ("Weighted diff", 14),
            (Figure::Formula, _) => ("Formula", 70),
            (Figure::Period, _) => (if file == 0 { "Base period" } else { "Period" }, 14),
        };
        let name = if self.files.len() > 2 { format!("{name}/{file}") } else { name.into() };
        let width = width.max(name.len());
        (name, width)
    }

    fn cell(&self, section: &Section, row: &Row, (file, figure): (usize, Figure), layout: &Layout) -> Option<String> {
        let (baseline, period) = (row.periods[0].unwrap_or(0), row.periods[file]);
        Some(match (figure, self.compute) {
            (Figure::Baseline, _) => {
                format!("{:.2}{}", section.baseline(row)?, if layout.separator.is_some() { "" } else { "%" })
            }
            (Figure::Period, _) => if file == 0 { baseline } else { period? }.to_string(),
            (Figure::Computed, compute) => match (section.figure(row, file, compute)?, compute) {
                (None, _) => "N/A".into(),
                (Some(ratio), Compute::Ratio) => format!("{ratio:.6}"),
                (Some(difference), Compute::WeightedDiff(..)) => format!("{difference:.0}"),
                (Some(delta), _) => format!("{delta:+.2}%"),
            },
            (Figure::Formula, Compute::Ratio) => format!("{} / {baseline}", period?),
            (Figure::Formula, Compute::WeightedDiff(first, second)) => {
                format!("({} * {second}) - ({baseline} * {first})", period?)
            }
            (Figure::Formula, _) => {
                format!("({} * 100 / {}) - ({baseline} * 100 / {})", period?, section.totals[file], section.totals[0])
            }
        })
    }

    fn write_section(&self, section: &Section, layout: &Layout, out: &mut impl Write) -> io::Result<()> {
        let figures = self.figures(layout);
        let name = |cell: &Cell| {
            let name = printable(&cell.to_string()).into_owned();
            layout.separator.as_ref().map_or_else(|| name.clone(), |separator| name.replace(separator, "."))
        };
        let line = |row: &Row| {
            let numbers = figures.iter().map(|&figure| self.cell(section, row, figure, layout).unwrap_or_default());
            numbers.chain(row.cells.iter().map(name)).collect()
        };
        let lines: Vec<Vec<String>> = section.rows.iter().map(line).collect();
        let key_heading = |(index, key): (usize, &crate::report::Key)| {
            let widths = lines.iter().map(|line| line[figures.len() + index].width());
            (printable(&key.heading).into_owned(), widths.fold(key.heading.width(), usize::max))
        };
        let headings = figures.iter().map(|&(file, figure)| self.heading(file, figure));
        let (headings, widths): (Vec<String>, Vec<usize>) =
            headings.chain(self.keys.iter().enumerate().map(key_heading)).unzip();
        let join = |cells: &[String]| {
            let pad = |(index, cell): (usize, &String)| {
                let is_last = index + 1 == cells.len();
                let padding = " ".repeat(if is_last { 0 } else { widths[index].saturating_sub(cell.width()) });
                if index < figures.len() && layout.separator.is_none() {
                    padding + cell
                } else {
                    cell.clone() + &padding
                }
            };
            cells.iter().enumerate().map(pad).collect::<Vec<_>>().join(layout.separator.as_deref().unwrap_or("  "))
        };
        if !layout.quiet {
            writeln!(out, "# {}", join(&headings))?;
            if layout.separator.is_none() {
                writeln!(out, "# {}\n#", join(&widths.iter().map(|&width| ".".repeat(width)).collect::<Vec<_>>()))?;
            }
        }
        let indent = if layout.separator.is_none() { "  " } else { "" };
        lines.iter().try_for_each(|line| writeln!(out, "{indent}{}", join(line)))
    }

    fn to_table(&self) -> Table {
        let computed = match self.compute {
            Compute::Delta | Compute::DeltaAbs => "delta",
            Compute::Ratio => "ratio",
            Compute::WeightedDiff(..) => "wdiff",
        };
        let of_files = (1..self.files.len()).flat_map(|file| [format!("{computed}_{file}"), format!("period_{file}")]);
        let keys = self.keys.iter().map(|key| key.name.clone());
        let mut table = Table::new(
            ["event".into()].into_iter().chain(keys).chain(["baseline".into(), "period_0".into()]).chain(of_files),
        );
        let name = |cell: &Cell| match cell {
            Cell::Code { name, .. } => json!(name),
            other => json!(other.to_string().trim()),
        };
        for (section, row) in
            self.sections.iter().flat_map(|section| section.rows.iter().map(move |row| (section, row)))
        {
            let figure = |file| {
                if file == 0 { section.baseline(row) } else { section.figure(row, file, self.compute).flatten() }
            };
            let figures = (0..self.files.len()).flat_map(|file| [json!(figure(file)), json!(row.periods[file])]);
            let names = [Value::from(section.event.as_str())].into_iter().chain(row.cells.iter().map(name));
            table.rows.push(names.chain(figures).collect());
        }
        table
    }
}
