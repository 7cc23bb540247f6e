//! The runs of both sides, what one sample is worth in each, and the plain interval of a change.

use std::ops::Range;

use super::noise::quantile;
use super::timing::Timing;
use crate::diff::model::{Estimate, Verdict};

/// Fewer samples than this can never be a finding, so such rows do not count among the tests.
const FEWEST_TESTABLE: f64 = 10.0;
/// A reference with fewer samples is filled up with ones that did not change: where the data cannot tell the shared
/// change, it is taken to be none, give or take a quarter.
const SMALLEST_REFERENCE: f64 = 32.0;
/// Two or three runs say next to nothing about their variance, and Student's interval would hide even a doubling.
/// So fewer degrees of freedom than this are filled up with runs that differ by the usual amount.
const LEAST_FREEDOM: f64 = 4.0;
/// The relative standard deviation of a cost between runs on a busy machine, beyond that of sampling.
const USUAL_SPREAD: f64 = 0.08;

/// The sum of some samples of one run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measure {
    /// How many there are.
    pub samples: u64,
    /// Their cost, in the compared unit.
    pub cost: f64,
    /// The sum of the squares of their costs, which is the variance of `cost` if they are independent.
    pub squares: f64,
}

impl std::ops::AddAssign for Measure {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.cost += other.cost;
        self.squares += other.squares;
    }
}

/// One row in every run: those before, then those after.
#[derive(Clone, Debug, Default)]
pub struct Series {
    pub by_run: Vec<Measure>,
    pub timing: Timing,
}

/// What all rows have in common. Pairs hold the side before, then the side after.
pub struct Design {
    pub runs: [usize; 2],
    pub total: Series,
    /// The cost of one typical sample in each run.
    pub sample_cost: Vec<f64>,
    /// What one sample adds to the mean of a side.
    pub step: [f64; 2],
    mean_total: [f64; 2],
}

impl Design {
    /// `totals` holds `runs[0]` runs before and `runs[1]` after, of which at least one has a cost.
    pub fn new(runs: [usize; 2], totals: Vec<Measure>) -> Self {
        let known = |total: &Measure| (total.cost > 0.0).then(|| total.squares / total.cost);
        let coarsest = totals.iter().filter_map(known).fold(0.0, f64::max);
        let sample_cost = totals.iter().map(|total| known(total).unwrap_or(coarsest)).collect();
        let total = Series { by_run: totals, timing: Timing::default() };
        let mut design = Self { runs, total, sample_cost, step: [0.0; 2], mean_total: [0.0; 2] };
        let typical = design.means(|run| design.sample_cost[run]);
        design.step = [0, 1].map(|side| typical[side] / runs[side] as f64);
        design.mean_total = design.costs(&design.total);
        design
    }

    pub fn run_count(&self) -> usize {
        self.runs[0] + self.runs[1]
    }

    pub fn side(&self, side: usize) -> Range<usize> {
        if side == 0 { 0..self.runs[0] } else { self.runs[0]..self.run_count() }
    }

    pub fn means(&self, of_run: impl Fn(usize) -> f64) -> [f64; 2] {
        [0, 1].map(|side| self.side(side).map(&of_run).sum::<f64>() / self.runs[side] as f64)
    }

    pub fn costs(&self, row: &Series) -> [f64; 2] {
        self.means(|run| row.by_run[run].cost)
    }

    /// Mean costs as numbers of typical samples.
    pub fn counts(&self, costs: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|side| costs[side] / self.step[side])
    }

    /// The variance of a difference of means, as a multiple of that of one run.
    pub fn variance_of_difference(&self) -> f64 {
        self.runs.iter().map(|&runs| 1.0 / runs as f64).sum()
    }

    /// A row's share of all cost on both sides.
    pub fn share(&self, row: &Series) -> f64 {
        self.costs(row).iter().sum::<f64>() / self.mean_total.iter().sum::<f64>()
    }

    /// The larger of the totals, with that before the change multiplied by `ratio`.
    pub fn largest_total(&self, ratio: f64) -> f64 {
        self.mean_total[1].max(ratio * self.mean_total[0])
    }

    /// How many times the variance of typical samples a row's have, for having longer periods.
    pub fn coarseness(&self, row: &Series) -> f64 {
        let squares: f64 = row.by_run.iter().zip(&self.sample_cost).map(|(run, typical)| run.squares / typical).sum();
        // With no cost this is not a number, which `max` passes over.
        (squares / row.by_run.iter().map(|run| run.cost).sum::<f64>()).max(1.0)
    }

    pub fn is_testable(&self, row: &Series) -> bool {
        self.counts(self.costs(row)).iter().sum::<f64>() >= FEWEST_TESTABLE * self.coarseness(row)
    }

    /// The cost to add to each run of a reference; see [`SMALLEST_REFERENCE`].
    pub fn padding(&self, reference: impl Fn(usize) -> f64) -> f64 {
        let [before, after] = self.means(reference);
        (SMALLEST_REFERENCE * self.step[0].max(self.step[1]) - before.max(after)).max(0.0)
    }

    pub fn at_least_half_a_sample(&self, costs: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|side| costs[side].max(self.step[side] / 2.0))
    }

    /// A row of typical samples with these costs.
    pub fn series_of(&self, cost: impl Fn(usize) -> f64) -> Series {
        let measure = |run| Measure { samples: 0, cost: cost(run), squares: cost(run) * self.sample_cost[run] };
        Series { by_run: (0..self.run_count()).map(measure).collect(), timing: Timing::default() }
    }

    /// A row's change as it was measured, with nothing removed.
    pub fn estimate(&self, row: &Series) -> Estimate {
        let ([before, after], margin) = (self.costs(row), self.margin(row, [1.0; 2]));
        let samples = [0, 1].map(|side| self.side(side).map(|run| row.by_run[run].samples).sum());
        let (own, interval) = (after - before, [after - before - margin, after - before + margin]);
        Estimate {
            before,
            after,
            interval,
            own,
            own_interval: interval,
            samples,
            verdict: Verdict::of_interval(interval),
            is_erratic: false,
        }
    }

    /// Half the 95% interval of the difference of the sides' means, each times its `scale`.
    pub fn margin(&self, row: &Series, scale: [f64; 2]) -> f64 {
        let costs = self.costs(row);
        let combined = |variances: [f64; 2]| (variances[0] * scale[0].powi(2) + variances[1] * scale[1].powi(2)).sqrt();
        let between_runs = self.variances_between_runs(row, costs);
        // Repeated runs show what bursts really do, so the guess from their timing is then left out.
        let dispersion = self.coarseness(row) * if between_runs.is_some() { 1.0 } else { 1.0 + row.timing.bursts() };
        let sampling = [0, 1].map(|side| dispersion * costs[side].max(self.step[side]) * self.step[side]);
        let from_runs = between_runs.map_or(0.0, |(variances, freedom)| quantile(freedom) * combined(variances));
        from_runs.max(quantile(f64::INFINITY) * combined(sampling))
    }

    /// The variances of the sides' means, and their degrees of freedom. A side varies as its own runs show, but at
    /// least by the relative amount that all runs show, which also covers a side with one run.
    fn variances_between_runs(&self, row: &Series, costs: [f64; 2]) -> Option<([f64; 2], f64)> {
        let freedom = [0, 1].map(|side| if costs[side] > 0.0 { (self.runs[side] - 1) as f64 } else { 0.0 });
        let squares = [0, 1].map(|side| {
            let runs = self.side(side).filter(|_| costs[side] > 0.0);
            runs.map(|run| (row.by_run[run].cost / costs[side] - 1.0).powi(2)).sum::<f64>()
        });
        let seen_freedom = Some(freedom[0] + freedom[1]).filter(|&freedom| freedom > 0.0)?;
        let all_freedom = seen_freedom.max(LEAST_FREEDOM);
        let pooled = (squares[0] + squares[1] + (all_freedom - seen_freedom) * usual_variance(row)) / all_freedom;
        // The smaller side decides the variance of the difference, so it must not hide behind a steady larger one.
        let relative = |side: usize| {
            let is_smaller = self.runs[side] < self.runs[1 - side];
            if is_smaller { pooled.max(squares[side] / freedom[side].max(1.0)) } else { pooled }
        };
        Some(([0, 1].map(|side| relative(side) * costs[side].powi(2) / self.runs[side] as f64), all_freedom))
    }
}

/// The relative variance between runs that is to be expected of a row that has some cost.
fn usual_variance(row: &Series) -> f64 {
    let sum = |of: fn(&Measure) -> f64| row.by_run.iter().map(of).sum::<f64>();
    USUAL_SPREAD.powi(2) + (1.0 + row.timing.bursts()) * sum(|run| run.squares) / sum(|run| run.cost.powi(2))
}
