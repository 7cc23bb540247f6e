//! A first guess at which rows moved together, by a vote on the shared change.
//!
//! Each well-measured row has one vote whatever its size, so a dominant function that changed cannot make all others
//! look changed instead. Where the vote is close, the reading nearest to "no shared change" wins.

use super::design::{Design, Series};

const VOTERS: usize = 200;
/// A row agrees with a change that is within this many standard deviations of its own.
pub const AGREEMENT: f64 = 2.5;
/// No two functions follow the machine more closely than this.
pub const LEAST_DEVIATION: f64 = 0.03;
/// A shared change below the first is usual, and one well above the second is more than a machine drifts.
const SMALL_DRIFT: f64 = 0.07;
const LARGE_DRIFT: f64 = 0.3;
/// The share of the votes that such a change must lead by.
const HANDICAP: f64 = 0.4;

/// A row's change, as a logarithm.
struct Vote {
    change: f64,
    variance: f64,
    share: f64,
}

impl Vote {
    fn new(design: &Design, row: &Series) -> Self {
        let costs = design.at_least_half_a_sample(design.costs(row));
        let sampling: f64 = design.counts(costs).iter().map(|count| dispersion(design, row) / count).sum();
        Self {
            change: (costs[1] / costs[0]).ln(),
            variance: sampling + LEAST_DEVIATION.powi(2),
            share: design.share(row),
        }
    }

    /// From 0 for a row that changed by just this much to 1 for one that clearly did not.
    fn dissent(&self, shared: f64) -> f64 {
        ((self.change - shared).powi(2) / (self.variance * AGREEMENT.powi(2))).min(1.0)
    }
}

fn dispersion(design: &Design, row: &Series) -> f64 {
    design.coarseness(row) * if design.run_count() > 2 { 1.0 } else { 1.0 + row.timing.bursts() }
}

/// Each row's weight in the reference. The largest rows come first.
pub fn first_guess(design: &Design, rows: &[&Series]) -> Vec<f64> {
    let is_on_both_sides = |row: &Series| design.costs(row).iter().all(|&cost| cost > 0.0);
    let voters = rows.iter().filter(|row| design.is_testable(row) && is_on_both_sides(row)).take(VOTERS);
    let shared = winner(&voters.map(|row| Vote::new(design, row)).collect::<Vec<_>>());
    let weight = |row: &&Series| {
        let vote = Vote::new(design, row);
        let agrees = is_on_both_sides(row) && vote.dissent(shared) < 1.0;
        if agrees { (1.0 - LEAST_DEVIATION.powi(2) / vote.variance) / dispersion(design, row) } else { 0.0 }
    };
    rows.iter().map(weight).collect()
}

fn winner(votes: &[Vote]) -> f64 {
    // That much of the cost stayed exactly as it was would be a coincidence if everything had moved. So many small
    // functions that grew together, as under one caller, do not outvote it.
    let stillness = |vote: &Vote| {
        let variance = vote.variance + SMALL_DRIFT.powi(2);
        (-vote.change.powi(2) / (2.0 * variance)).exp() * SMALL_DRIFT.powi(2) / variance
    };
    let unmoved: f64 = votes.iter().map(|vote| vote.share * stillness(vote)).sum();
    // A row with few samples agrees with anything, so it must not dilute the others.
    let turnout: f64 = votes.iter().map(|vote| 1.0 / (1.0 + vote.variance / LARGE_DRIFT.powi(2))).sum();
    let handicap = (HANDICAP + 6.0 * unmoved.powi(2)) * turnout;
    let objection = |shared: f64| {
        let dissent: f64 = votes.iter().map(|vote| vote.dissent(shared)).sum();
        dissent + handicap * shared.powi(2) / (shared.powi(2) + LARGE_DRIFT.powi(2))
    };
    let candidates = [0.0].into_iter().chain(votes.iter().map(|vote| vote.change));
    let scored = candidates.map(|shared| (objection(shared), shared));
    scored.min_by(|left, right| left.0.total_cmp(&right.0)).map_or(0.0, |(_, shared)| shared)
}
