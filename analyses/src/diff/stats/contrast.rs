//! How far one row's change is from the reference's, and what its runs show about its noise.
//!
//! Changes and variances here are on a logarithmic scale, where 0.01 is about one percent.

use super::design::{Design, Series};
use super::timing::Timing;

/// Counts are whole numbers. Moving them this far towards "no change" matches the mid-p value of the exact test.
const CONTINUITY: f64 = 0.25;

/// One row against the reference.
pub struct Contrast {
    /// The logarithm of the row's ratio over the reference's. It is derived from the likelihood ratio, so it stays
    /// finite and fair for rows with few samples, or with none on one side.
    pub log_change: f64,
    /// The square of `log_change` over the plain logarithm, which it falls short of for very large changes.
    pub compression: f64,
    /// The row's share of all cost.
    pub share: f64,
    /// The row's change in cost, with the reference's removed.
    pub own: f64,
    /// The cost that a unit on the logarithmic scale stands for.
    pub cost_per_log: f64,
    /// The share of the total that a unit of `log_change` stands for.
    pub total_per_log: f64,
    /// The variance of `log_change` from sampling the row, if its samples were typical ones.
    plain_variance: f64,
    /// The same for the samples that it really has.
    pub row_variance: f64,
    /// The variance from sampling the reference.
    pub reference_variance: f64,
    /// The variance that repeated runs show, and its degrees of freedom.
    pub observed: Option<(f64, f64)>,
    pub timing: Timing,
}

impl Contrast {
    pub fn new(design: &Design, row: &Series, reference: impl Fn(usize) -> f64) -> Self {
        let padding = design.padding(&reference);
        let reference = |run| reference(run) + padding;
        let (costs, reference_costs) = (design.costs(row), design.at_least_half_a_sample(design.means(reference)));
        let table = [design.counts(costs), design.counts(reference_costs)];
        let expected = expected_counts(table);
        let [plain_variance, reference_variance] = expected.map(|[before, after]| 1.0 / before + 1.0 / after);
        let variance = plain_variance + reference_variance;

        let ratio = reference_costs[1] / reference_costs[0];
        let [before, after] = design.at_least_half_a_sample(costs);
        let own_variance =
            after * design.step[1] + ratio.powi(2) * (before * design.step[0] + before.powi(2) * reference_variance);
        let dispersion = dispersion_between_runs(design, row, reference, [costs, reference_costs]);
        let log_change = signed_root_of_deviance(table, expected) * variance.sqrt();
        let (plain_log, own) = ((after / before / ratio).ln(), costs[1] - ratio * costs[0]);
        let slope = if log_change.abs() > 1.0 { own / log_change } else { (after + ratio * before) / 2.0 };
        Self {
            log_change,
            compression: if plain_log.abs() > 1.0 { (log_change / plain_log).powi(2).min(1.0) } else { 1.0 },
            share: design.share(row),
            own,
            total_per_log: slope.abs() / design.largest_total(ratio),
            cost_per_log: (own_variance / variance).sqrt(),
            plain_variance,
            row_variance: plain_variance * design.coarseness(row),
            reference_variance,
            observed: dispersion.map(|(dispersion, freedom)| (dispersion * variance, freedom)),
            timing: row.timing,
        }
    }

    /// The least variance that there can be.
    pub fn sampling_variance(&self) -> f64 {
        (self.row_variance + self.reference_variance) * self.timing.regularity()
    }

    /// The weight at which a row with this whole `variance` is as steady as typical samples are.
    pub fn weight_given(&self, variance: f64) -> f64 {
        self.plain_variance / (variance - self.reference_variance).max(self.plain_variance)
    }
}

/// Counts of the row and of the reference, each before and after.
type Table = [[f64; 2]; 2];

/// What the counts would be if the row had changed as the reference did. None is 0.
fn expected_counts(table: Table) -> Table {
    let sides = [0, 1].map(|side| table[0][side] + table[1][side]);
    table.map(|[before, after]| sides.map(|side| (before + after).max(1e-9) * side / (sides[0] + sides[1])))
}

/// The G-test, as a standard normal score that is positive if the row grew.
fn signed_root_of_deviance(table: Table, expected: Table) -> f64 {
    let term = |(&count, &expected): (&f64, &f64)| {
        let count = count - (count - expected).clamp(-CONTINUITY, CONTINUITY);
        count * (count / expected).ln()
    };
    let deviance = 2.0 * table.as_flattened().iter().zip(expected.as_flattened()).map(term).sum::<f64>();
    deviance.max(0.0).sqrt().copysign(table[0][1] - expected[0][1])
}

/// How many times the variance of typical samples the row shows from run to run, once it is scaled by the
/// reference of each; and the degrees of freedom. `None` unless a side on which it has samples has several runs.
fn dispersion_between_runs(
    design: &Design,
    row: &Series,
    reference: impl Fn(usize) -> f64,
    [costs, reference_costs]: Table,
) -> Option<(f64, f64)> {
    let (mut sum, mut freedom) = (0.0, 0.0);
    for side in (0..2).filter(|&side| costs[side] > 0.0 && design.runs[side] > 1) {
        let share = costs[side] / (costs[side] + reference_costs[side]);
        for run in design.side(side) {
            let (cost, sample_cost) = (row.by_run[run].cost, design.sample_cost[run]);
            let both = (cost + reference(run)).max(sample_cost);
            sum += (cost - share * both).powi(2) / (sample_cost * both * share * (1.0 - share));
        }
        freedom += (design.runs[side] - 1) as f64;
    }
    (freedom > 0.0).then(|| (sum / freedom, freedom))
}
