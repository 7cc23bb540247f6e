//! The table of `perf diff`: each file's Self costs beside those of the first, with no judgement of noise.

mod write;

use std::str::FromStr;

use foldhash::HashMap;
use rayon::prelude::*;

use super::{NamedInput, events, notes};
use crate::error::Error;
use crate::report::{self, Cell, EventTable, Report};
use crate::text::percent;

/// perf's `--compute`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compute {
    /// The difference of the shares, in percentage points.
    Delta,
    /// The same, with rows in the order of its size.
    #[default]
    DeltaAbs,
    /// The period over the baseline's.
    Ratio,
    /// The period times the second weight, less the baseline's times the first.
    WeightedDiff(i64, i64),
}

impl FromStr for Compute {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let weights = |list: &str| {
            let (first, second) = list.strip_prefix(':')?.split_once(',')?;
            Some(Self::WeightedDiff(first.parse().ok()?, second.parse().ok()?))
        };
        match (text, text.strip_prefix("wdiff")) {
            ("delta", _) => Ok(Self::Delta),
            ("delta-abs", _) => Ok(Self::DeltaAbs),
            ("ratio", _) => Ok(Self::Ratio),
            (_, Some(list)) => weights(list).ok_or_else(|| "wdiff takes two whole weights, as in wdiff:1,2".into()),
            _ => Err("choose delta, delta-abs, ratio or wdiff:W1,W2".into()),
        }
    }
}

/// The choices that change the table's numbers and rows.
#[derive(Clone, Debug)]
pub struct Options {
    /// What to show for each file after the first.
    pub compute: Compute,
    /// The keys, as `report` takes them.
    pub sort: String,
    /// The file whose column orders the rows; 0 for the baseline.
    pub order: usize,
    /// Keeps only the rows that the baseline and another file both have.
    pub baseline_only: bool,
    /// Shares are of the samples that pass the filters, and not of all.
    pub relative: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { compute: Compute::default(), sort: "dso,symbol".into(), order: 1, baseline_only: false, relative: false }
    }
}

/// How the table looks as text.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// Adds each file's period.
    pub periods: bool,
    /// Adds the sum behind each figure.
    pub formulas: bool,
    /// What stands between columns, in place of two spaces.
    pub separator: Option<String>,
    /// Leaves out all lines that start with `#`.
    pub quiet: bool,
}

/// The tables of all events that the baseline shares with another file.
pub struct PerfTable {
    /// What the user should know about the inputs, a sentence each.
    pub notes: Vec<String>,
    compute: Compute,
    files: Vec<String>,
    keys: Vec<report::Key>,
    sections: Vec<Section>,
}

/// One event.
struct Section {
    event: String,
    /// For each file, what its shares are of.
    totals: Vec<u64>,
    /// What the Baseline column is of. As in perf, it alone leaves out the rows that `baseline_only` drops.
    baseline_total: u64,
    rows: Vec<Row>,
}

struct Row {
    cells: Vec<Cell>,
    /// For each file, the row's period if it has the row.
    periods: Vec<Option<u64>>,
}

impl PerfTable {
    /// Loads two or more inputs at once, with no stacks. The first is the baseline.
    pub fn build(inputs: Vec<NamedInput>, options: &Options) -> Result<Self, Error> {
        if inputs.len() < 2 || options.order >= inputs.len() {
            return Err(Error::Usage("the table needs two files or more, and --order must be one of them".into()));
        }
        let report_options = report::Options {
            sort: Some(options.sort.clone()),
            children: Some(false),
            graph: Some(report::GraphOptions { style: report::GraphStyle::None, ..Default::default() }),
            no_inline: true,
            group: Some(false),
            branches: Some(false),
            relative: options.relative,
            ..Default::default()
        };
        let (files, inputs): (Vec<String>, Vec<_>) = inputs.into_iter().unzip();
        let reports = inputs.into_par_iter().with_max_len(1).map(|input| Report::build(input, &report_options));
        let reports = reports.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>, _>>()?;
        let profiles = || files.iter().map(String::as_str).zip(reports.iter().map(|report| &report.profile));
        let section = |table| Section::new(&reports, table, options);
        let sections: Vec<Section> = reports[0].tables.iter().filter_map(section).collect();
        if sections.is_empty() {
            return Err(events::none_in_common(profiles()));
        }
        let (notes, keys) = (notes::of_profiles(profiles()), reports[0].plan.keys.clone());
        Ok(Self { notes, compute: options.compute, files, keys, sections })
    }
}

impl Section {
    fn new(reports: &[Report], baseline: &EventTable, options: &Options) -> Option<Self> {
        let event = &reports[0].profile.event(*baseline.events.first()?).name;
        let counterparts = reports[1..].iter().map(|report| {
            let event = events::counterpart(&report.profile, event)?;
            report.tables.iter().find(|table| table.events == [event])
        });
        let tables: Vec<_> = [Some(baseline)].into_iter().chain(counterparts).collect();
        tables[1..].iter().flatten().next()?;
        let totals: Vec<u64> = tables.iter().map(|table| table.map_or(0, |table| table.totals[0].period)).collect();
        let mut section = Self { event: event.clone(), baseline_total: totals[0], totals, rows: join(&tables) };
        if options.baseline_only {
            section.rows.retain(|row| row.periods[0].is_some() && row.periods[1..].iter().any(Option::is_some));
            section.baseline_total = section.rows.iter().filter_map(|row| row.periods[0]).fold(0, u64::wrapping_add);
        }
        section.sort(options);
        Some(section)
    }

    fn baseline(&self, row: &Row) -> Option<f64> {
        Some(percent(row.periods[0]?, self.baseline_total))
    }

    fn share(&self, row: &Row, file: usize) -> Option<f64> {
        Some(percent(row.periods[file]?, self.totals[file]))
    }

    /// `None` if the file lacks the row, and `Some(None)` if the figure needs a baseline that is missing.
    fn figure(&self, row: &Row, file: usize, compute: Compute) -> Option<Option<f64>> {
        let (baseline, period) = (row.periods[0], row.periods[file]?);
        Some(match compute {
            Compute::Delta | Compute::DeltaAbs => Some(self.share(row, file)? - self.share(row, 0).unwrap_or(0.0)),
            Compute::Ratio => baseline.map(|baseline| period as f64 / baseline.max(1) as f64),
            Compute::WeightedDiff(first, second) => {
                baseline.map(|baseline| period as f64 * second as f64 - baseline as f64 * first as f64)
            }
        })
    }

    /// Rows with no figure come last, by their share of the baseline and then by their period.
    fn sort(&mut self, options: &Options) {
        let rank = |row: &Row| {
            let figure = match options.order {
                0 => self.share(row, 0).map(Some),
                file => self.figure(row, file, options.compute),
            };
            let size = |figure: f64| if options.compute == Compute::DeltaAbs { figure.abs() } else { figure };
            let periods = [row.periods[0], row.periods[1..].iter().copied().max().flatten()];
            (figure.map(|figure| figure.map(size)), periods)
        };
        let ranks: Vec<_> = self.rows.iter().map(rank).collect();
        let mut ranked: Vec<_> = ranks.into_iter().zip(std::mem::take(&mut self.rows)).collect();
        ranked.sort_by(|(left, _), (right, _)| right.partial_cmp(left).expect("no figure divides by 0"));
        self.rows = ranked.into_iter().map(|(_, row)| row).collect();
    }
}

/// Rows match by their names, so functions of one name in one binary merge.
fn join(tables: &[Option<&EventTable>]) -> Vec<Row> {
    let (mut rows, mut positions): (Vec<Row>, HashMap<&[Cell], usize>) = Default::default();
    for (file, table) in tables.iter().enumerate() {
        for row in table.iter().flat_map(|table| &table.rows) {
            let position = *positions.entry(&row.cells).or_insert_with(|| {
                rows.push(Row { cells: row.cells.clone(), periods: vec![None; tables.len()] });
                rows.len() - 1
            });
            let period = rows[position].periods[file].get_or_insert(0);
            *period = period.wrapping_add(row.costs[0].own.period);
        }
    }
    rows
}
