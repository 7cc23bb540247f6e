//! `diff` of `perf stat record` files: each count and figure before and after, and whether the runs tell them apart.

use std::io::{self, Write};

use serde_json::{Value, json};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::derived::figure;
use super::{Aggregation, Counts, Options, holds_counts};
use crate::diff::NamedInput;
use crate::error::Error;
use crate::system::SystemReport;
use crate::table::{Format, Table};
use crate::text::printable;

/// The chance that any row at all is called changed when nothing has.
const RISK: f64 = 0.05;

struct Row {
    name: String,
    unit: String,
    /// Whether more of it is worse. Derived figures go either way.
    is_cost: bool,
    /// That of each run before, and after.
    values: [Vec<f64>; 2],
}

/// How a row's mean moved. Percentages are of the earlier mean.
struct Change {
    means: [Option<f64>; 2],
    percent: Option<f64>,
    margin_percent: Option<f64>,
    verdict: &'static str,
}

impl Row {
    /// Welch's interval, with the risk shared among all `rows`.
    fn margin(&self, rows: usize) -> Option<f64> {
        let [before, after] = self.values.each_ref().map(|values| {
            (values.len() > 1).then(|| (values.variance() / values.len() as f64, values.len() as f64 - 1.0))
        });
        let ((before, before_freedom), (after, after_freedom)) = before.zip(after)?;
        let freedom = (before + after).powi(2) / (before.powi(2) / before_freedom + after.powi(2) / after_freedom);
        // With no spread at all there are no degrees of freedom to speak of, and no margin.
        let factor = StudentsT::new(0.0, 1.0, freedom).map_or(0.0, |t| t.inverse_cdf(1.0 - RISK / 2.0 / rows as f64));
        Some(factor * (before + after).sqrt())
    }

    fn change(&self, rows: usize) -> Change {
        let means @ [before, after] = self.values.each_ref().map(|values| (!values.is_empty()).then(|| values.mean()));
        let (difference, margin) = (before.zip(after).map(|(before, after)| after - before), self.margin(rows));
        let as_percent = |amount: Option<f64>| Some(100.0 * amount? / before.filter(|&before| before > 0.0)?);
        let verdict = match difference.zip(margin) {
            _ if before.is_none() => "only after",
            _ if after.is_none() => "only before",
            Some((difference, margin)) if difference > margin => "more",
            Some((difference, margin)) if difference < -margin => "less",
            Some(_) => "within noise",
            None => "noise unknown",
        };
        Change { means, percent: as_percent(difference), margin_percent: as_percent(margin), verdict }
    }
}

/// The counts of runs before a change, beside those of runs after it.
pub struct Comparison {
    runs: [usize; 2],
    rows: Vec<Row>,
}

impl Comparison {
    /// Loads all runs. `per` holds the units of work in a run before and in one after, by which counts are divided.
    pub fn build(before: Vec<NamedInput>, after: Vec<NamedInput>, per: Option<[f64; 2]>) -> Result<Self, Error> {
        let mut comparison = Self { runs: [before.len(), after.len()], rows: Vec::new() };
        for (side, runs) in [before, after].into_iter().enumerate() {
            for (name, input) in runs {
                if !holds_counts(&input) {
                    return Err(Error::read(name, "it holds samples, which cannot be compared with counts"));
                }
                let options = Options { aggregation: Some(Aggregation::Global), whole_run: true };
                let counts = Counts::build(input, &options)?;
                if counts.readings.is_empty() {
                    return Err(Error::read(name, "no counters were read, or none passes the filters"));
                }
                comparison.add(&counts, side, per.map_or(1.0, |per| per[side]));
            }
        }
        Ok(comparison)
    }

    fn add(&mut self, counts: &Counts, side: usize, work: f64) {
        let reading = &counts.readings[0];
        let mut values = vec![("time elapsed", "seconds".to_owned(), true, reading.length as f64 / 1e9 / work)];
        for (index, counter, sum) in counts.shown(reading) {
            // An event that several groups count is still one run's worth of evidence.
            if let Some(value) = sum.counted().filter(|_| values.iter().all(|(name, ..)| *name != counter.name)) {
                let figure = figure(&counts.counters, reading, index).filter(|figure| figure.is_telling());
                values.push((&counter.name, counter.unit.clone(), true, value / work));
                values.extend(figure.map(|figure| (counter.name.as_str(), figure.unit(), false, figure.value)));
            }
        }
        for (name, unit, is_cost, value) in values {
            let position = self.rows.iter().position(|row| row.name == name && row.unit == unit).unwrap_or_else(|| {
                self.rows.push(Row { name: name.into(), unit, is_cost, values: Default::default() });
                self.rows.len() - 1
            });
            self.rows[position].values[side].push(value);
        }
    }

    fn changes(&self) -> impl Iterator<Item = (&Row, Change)> {
        self.rows.iter().map(|row| (row, row.change(self.rows.len())))
    }

    /// A sentence on the first count that grew, with confidence, by more than `percent`.
    pub fn regression_above(&self, percent: f64) -> Result<Option<String>, Error> {
        if self.runs.contains(&1) {
            return Err(Error::Usage("--fail-above needs two runs or more on each side to judge counts".into()));
        }
        let is_above = |change: &Change| {
            change.verdict == "more"
                && change.percent.zip(change.margin_percent).is_none_or(|(grown, margin)| grown - margin > percent)
        };
        let found = self.changes().find(|(row, change)| row.is_cost && is_above(change));
        Ok(found.map(|(row, _)| format!("regression: {} grew by more than {percent}%", row.name)))
    }

    /// The rows as people read them.
    fn worded(&self) -> Table {
        let row = |(row, change): (&Row, Change)| {
            let number = |mean: Option<f64>| match mean {
                Some(mean) => format!(
                    "{mean:16.0$}",
                    if mean >= 1e4 || mean.fract() == 0.0 {
                        0
                    } else if mean >= 0.1 {
                        3
                    } else {
                        6
                    }
                ),
                None => String::new(),
            };
            let [before, after] = change.means.map(number);
            let percent = change.percent.map(|percent| format!("{percent:+8.2}%")).unwrap_or_default();
            let margin = change.margin_percent.map(|margin| format!("± {margin:.2}%")).unwrap_or_default();
            [&row.name, &row.unit, &before, &after, &percent, &margin, change.verdict].map(Value::from).to_vec()
        };
        let titles = [
            "Event",
            "Unit",
            &format!("{:>16}", "Before"),
            &format!("{:>16}", "After"),
            "   Change",
            "Margin",
            "Verdict",
        ];
        Table { rows: self.changes().map(row).collect(), ..Table::new(titles) }
    }

    /// Writes a table for a pull request.
    pub fn write_markdown(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "| Event | Unit | Before | After | Change | Margin | Verdict |\n|---|---|--:|--:|--:|--:|---|")?;
        for row in self.worded().rows {
            let escape = |c: char| if "\\`*_[]<>|&~@#!$".contains(c) { format!("\\{c}") } else { c.into() };
            let cell = |cell: &Value| printable(cell.as_str().unwrap_or_default().trim()).chars().map(escape).collect();
            writeln!(out, "| {} |", row.iter().map(cell).collect::<Vec<String>>().join(" | "))?;
        }
        Ok(())
    }
}

impl SystemReport for Comparison {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        self.worded().write(Format::Text, out)
    }

    fn table(&self) -> Table {
        let row = |(row, Change { means: [before, after], percent, margin_percent, verdict }): (&Row, Change)| {
            let numbers = [before, after, percent, margin_percent].map(Value::from);
            [json!(row.name), json!(row.unit)].into_iter().chain(numbers).chain([json!(verdict)]).collect()
        };
        let columns = ["event", "unit", "before", "after", "change_percent", "margin_percent", "verdict"];
        Table { rows: self.changes().map(row).collect(), ..Table::new(columns) }
    }

    fn notes(&self) -> Vec<String> {
        let advice = "one run cannot show how much counts vary; name repeated runs with --before and --after";
        self.runs.contains(&1).then(|| advice.into()).into_iter().collect()
    }
}
