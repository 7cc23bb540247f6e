//! The tables of `lock contention` and `lock report`.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::waits::Subject;
use super::{Grouping, Layout, Locks, Measure, Row, family};
use crate::system::SystemReport;
use crate::table::Table;
use crate::text::printable;

/// Twelve columns of time, in the largest unit that fits.
fn time(nanoseconds: u64) -> String {
    // Single precision, as in perf, so that the last digit agrees.
    const UNITS: [(f32, &str); 5] = [(3.6e12, "h "), (6e10, "m "), (1e9, "s "), (1e6, "ms"), (1e3, "us")];
    match UNITS.iter().find(|&&(size, _)| nanoseconds as f32 >= size) {
        Some((size, unit)) => format!("{:9.2} {unit}", nanoseconds as f32 / size),
        None => format!("{nanoseconds:9} ns"),
    }
}

fn cell(measure: Measure, row: Option<&Row>) -> String {
    let is_count = matches!(measure, Measure::Acquired | Measure::Contended);
    let text = match row.map(|row| row.value(measure)) {
        None => Measure::ALL[measure as usize].2.to_owned(),
        Some(count) if is_count => count.to_string(),
        Some(nanoseconds) => time(nanoseconds),
    };
    format!("{text:>0$} ", if is_count { 10 } else { 12 })
}

impl Locks {
    /// The caller, the thread's name, or the lock's; a lock on the heap has none.
    fn name(&self, row: &Row) -> String {
        let profile = &self.profile;
        match row.subject {
            Subject::Caller(Some(frame), _) => {
                format!("{}+{:#x}", profile.function_at(frame).name, profile.frames[frame].function_offset)
            }
            Subject::Caller(None, _) => "[unknown]".into(),
            Subject::Thread(thread) => profile.names[profile.threads[thread].name].text.clone(),
            Subject::Address(address) => profile.kernel_symbol(address).map(|(name, _)| name).unwrap_or_default(),
        }
    }

    fn figures(&self, row: Option<&Row>) -> String {
        let usual = match self.options.layout {
            Layout::Contention => &[Measure::Contended, Measure::Total, Measure::Max, Measure::Mean][..],
            Layout::Report => &Measure::ALL.map(|(measure, ..)| measure),
        };
        let columns = if self.options.columns.is_empty() { usual } else { &self.options.columns };
        columns.iter().map(|&measure| cell(measure, row)).collect()
    }

    fn write_contention(&self, out: &mut impl Write) -> io::Result<()> {
        let titles = match self.options.grouping {
            Grouping::Caller => "        type   caller",
            Grouping::Thread => "         pid   comm",
            Grouping::Address => "           address   symbol",
        };
        writeln!(out, "{}{titles}\n", self.figures(None))?;
        for row in &self.rows {
            let (figures, name) = (self.figures(Some(row)), self.name(row));
            let name = printable(&name);
            match row.subject {
                Subject::Caller(..) => writeln!(out, "{figures}{:>12}   {name}", row.lock_type),
                Subject::Thread(thread) => writeln!(out, "{figures}{:12}   {name}", self.profile.threads[thread].tid),
                Subject::Address(address) => {
                    writeln!(out, "{figures}  {address:016x}   {name} ({})", family(row.lock_type))
                }
            }?;
        }
        Ok(())
    }

    fn write_report(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{:>20} {}\n", "Name", self.figures(None))?;
        let write = |row| writeln!(out, "{:>20} {}", printable(&self.name(row)), self.figures(Some(row)));
        self.rows.iter().try_for_each(write)
    }
}

impl SystemReport for Locks {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        match self.options.layout {
            Layout::Contention => self.write_contention(out),
            Layout::Report => self.write_report(out),
        }
    }

    fn table(&self) -> Table {
        let keys = match self.options.grouping {
            Grouping::Caller => "caller type",
            Grouping::Thread => "comm pid tid",
            Grouping::Address => "symbol address type",
        };
        let mut table = Table::new(format!("{keys} acquired contended mean_ns total_ns max_ns min_ns").split(' '));
        for row in &self.rows {
            let keys = match row.subject {
                Subject::Caller(..) => vec![json!(row.lock_type)],
                Subject::Thread(id) => vec![json!(self.profile.threads[id].pid), json!(self.profile.threads[id].tid)],
                Subject::Address(address) => vec![json!(format!("{address:#x}")), json!(family(row.lock_type))],
            };
            let figures = Measure::ALL.map(|(measure, ..)| Value::from(row.value(measure)));
            table.rows.push([json!(self.name(row))].into_iter().chain(keys).chain(figures).collect());
        }
        table
    }

    fn notes(&self) -> Vec<String> {
        let is_nameless =
            self.options.layout == Layout::Report && self.rows.iter().any(|row| self.name(row).is_empty());
        let advice = "some locks have no name; `lock contention` shows who took them, and with -l their addresses";
        self.notes.iter().cloned().chain(is_nameless.then(|| advice.into())).collect()
    }
}
