//! Tells changes from noise. Knows only costs by run, and nothing of recordings. `docs/diff.md` gives the method.
//!
//! Each row is tested against a reference: the rows that moved together, whose change is the shared one. The
//! reference and the verdicts depend on each other, so both are refined in a few passes.

mod contrast;
mod design;
mod discoveries;
mod noise;
mod reference;
#[cfg(test)]
mod simulations;
mod timing;

use rayon::prelude::*;

use self::contrast::Contrast;
pub use self::design::Measure;
pub(super) use self::design::{Design, Series};
use self::noise::{Noise, Variation};
pub(super) use self::timing::{STRETCHES, Timing, Trace};
use super::model::{Estimate, Shared, Verdict};

/// The expected share of false findings among all findings, and so the chance of any where nothing changed.
pub(super) const FALSE_DISCOVERY_RATE: f64 = 0.05;
/// A row this unlikely to be unchanged leaves the reference, even if it is no finding.
const SUSPECT: f64 = 0.0125;
const MOST_PASSES: usize = 6;
/// A row with this share of the cost can tilt the reference by enough to make others look changed.
const INFLUENTIAL: f64 = 0.05;
/// How many of the largest rows show how much functions vary in general.
const WITNESSES: usize = 30;

/// What all rows share, and how much each strays from that without having changed.
pub(super) struct Model {
    pub design: Design,
    /// For each run, the weighted cost of the rows that moved together.
    reference: Vec<f64>,
    variation: Variation,
}

/// The outcome for one row, before false discoveries are controlled.
struct Test {
    p_value: f64,
    own: f64,
    own_margin: f64,
    /// What the row should weigh in the reference.
    weight: f64,
    is_outlying: bool,
    is_erratic: bool,
}

impl Model {
    /// Fits the model to `rows`, which together hold all cost once, and judges them.
    pub fn fit(design: Design, rows: &[Series]) -> (Self, Vec<Estimate>) {
        let mut testable: Vec<usize> = (0..rows.len()).filter(|&row| design.is_testable(&rows[row])).collect();
        testable.sort_by(|&left, &right| design.share(&rows[right]).total_cmp(&design.share(&rows[left])));
        // The other rows stand or fall together, so that a library that is gone cannot tilt the reference unseen.
        let mut tail = Series { by_run: vec![Measure::default(); design.run_count()], timing: Timing::default() };
        for row in rows.iter().filter(|row| !design.is_testable(row)) {
            tail.by_run.iter_mut().zip(&row.by_run).for_each(|(sum, &measure)| *sum += measure);
        }
        let members: Vec<&Series> = testable.iter().map(|&row| &rows[row]).chain([&tail]).collect();
        let mut weights = reference::first_guess(&design, &members);
        let mut model = Self { design, reference: Vec::new(), variation: Variation::default() };
        model.refit(&members, &weights);
        for _ in 0..MOST_PASSES {
            let has_moved = model.review(&members, &mut weights);
            model.refit(&members, &weights);
            if !has_moved {
                break;
            }
        }
        let mut weight_of_row = vec![weights[testable.len()]; rows.len()];
        testable.iter().zip(&weights).for_each(|(&row, &weight)| weight_of_row[row] = weight);
        let estimates = model.estimates(rows, |row| weight_of_row[row], FALSE_DISCOVERY_RATE);
        (model, estimates)
    }

    /// Gives the rows new weights. Returns whether an influential one has joined or left the reference.
    fn review(&self, rows: &[&Series], weights: &mut [f64]) -> bool {
        let test = |row: usize| (row, self.design.share(rows[row]), self.test(rows[row], weights[row]));
        let mut tests: Vec<_> = (0..rows.len()).into_par_iter().map(test).collect();
        let evidence = tests.iter().map(|(_, share, test)| (test.p_value, *share));
        let threshold = discoveries::Threshold::new(evidence.collect(), FALSE_DISCOVERY_RATE);
        tests.sort_by(|left, right| left.2.p_value.total_cmp(&right.2.p_value));
        let (mut has_left, mut has_joined) = (false, false);
        for (row, share, test) in tests {
            let (is_member, is_influential) = (weights[row] > 0.0, share > INFLUENTIAL);
            // Small rows need more to be findings, but many of them that grew together would still tilt it.
            let is_apart = test.p_value < SUSPECT
                || threshold.admits(test.p_value, share)
                || (test.is_outlying && !is_influential);
            // They leave one at a time, since the others may stand apart only because of the first.
            if is_apart && is_member && is_influential && std::mem::replace(&mut has_left, true) {
                continue;
            }
            has_joined |= !is_apart && !is_member && is_influential;
            weights[row] = if is_apart { 0.0 } else { test.weight };
        }
        has_left || has_joined
    }

    /// The largest rows come first.
    fn refit(&mut self, rows: &[&Series], weights: &[f64]) {
        let weighted = |run: usize| rows.iter().zip(weights).map(|(row, weight)| weight * row.by_run[run].cost).sum();
        self.reference = (0..self.design.run_count()).map(weighted).collect();
        let witnesses = rows.iter().zip(weights).take(WITNESSES).filter(|(row, _)| self.design.is_testable(row));
        let witnesses = witnesses.map(|(row, &weight)| self.contrast(row, weight));
        self.variation = Variation::among(&self.design, &witnesses.collect::<Vec<_>>());
    }

    /// Judges other sums of the same samples, such as Children, with false discoveries controlled among them.
    pub fn judge(&self, rows: &[Series], false_discovery_rate: f64) -> Vec<Estimate> {
        self.estimates(rows, |_| 0.0, false_discovery_rate)
    }

    /// A row is never part of what it is tested against, so its own `weight` in the reference is taken out.
    fn contrast(&self, row: &Series, weight: f64) -> Contrast {
        Contrast::new(&self.design, row, |run| (self.reference[run] - weight * row.by_run[run].cost).max(0.0))
    }

    fn test(&self, row: &Series, weight: f64) -> Test {
        let contrast = self.contrast(row, weight);
        let is_testable = self.design.is_testable(row);
        let noise = if is_testable { self.variation.noise(&contrast) } else { Noise::of_sampling(&contrast) };
        Test {
            p_value: if is_testable { noise.p_value(contrast.log_change) } else { 1.0 },
            own: contrast.own,
            own_margin: noise.margin() * contrast.cost_per_log,
            weight: contrast.weight_given(noise.variance()),
            is_outlying: self.variation.is_outlying(&contrast),
            is_erratic: noise.is_erratic(),
        }
    }

    fn estimates(&self, rows: &[Series], weight: impl Fn(usize) -> f64 + Sync, rate: f64) -> Vec<Estimate> {
        let design = &self.design;
        let tests: Vec<Test> = rows.par_iter().enumerate().map(|(index, row)| self.test(row, weight(index))).collect();
        let tested = rows.iter().zip(&tests).filter(|(row, _)| design.is_testable(row));
        let evidence = tested.map(|(row, test)| (test.p_value, design.share(row)));
        let threshold = discoveries::Threshold::new(evidence.collect(), rate);
        let estimate = |(row, test): (&Series, Test)| {
            let plain = design.estimate(row);
            let verdict = match plain.samples {
                _ if !threshold.admits(test.p_value, design.share(row)) => Verdict::Unclear,
                [0, _] => Verdict::New,
                [_, 0] => Verdict::Gone,
                _ => Verdict::of_interval([test.own; 2]),
            };
            let own_interval = [test.own - test.own_margin, test.own + test.own_margin];
            Estimate { own: test.own, own_interval, verdict, is_erratic: test.is_erratic, ..plain }
        };
        rows.par_iter().zip(tests).map(estimate).collect()
    }

    /// The change of the total.
    pub fn total(&self) -> Estimate {
        self.design.estimate(&self.design.total)
    }

    /// The change that the rows of the reference have in common.
    pub fn shared(&self) -> Shared {
        let padding = self.design.padding(|run| self.reference[run]);
        let reference = self.design.series_of(|run| self.reference[run] + padding);
        let [before, after] = self.design.at_least_half_a_sample(self.design.means(|run| reference.by_run[run].cost));
        let margin = self.design.margin(&reference, [1.0 / before, 1.0 / after]);
        let (ratio, spread) = (after / before, margin.exp());
        let interval = [ratio / spread, ratio * spread];
        Shared { ratio, interval, verdict: Verdict::of_interval(interval.map(|ratio| ratio - 1.0)) }
    }
}
