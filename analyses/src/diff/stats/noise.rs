//! How much a row's change varies when nothing has changed. Variances are of the logarithm of the change.
//!
//! A few runs say little about one row's variance, so they are weighed against what is usual among all rows. The
//! result is a mixture of t-distributions, which lets a row be steady, bursty or erratic as its runs suggest.

use std::sync::OnceLock;

use statrs::distribution::{ChiSquared, ContinuousCDF, StudentsT};
use statrs::function::beta::ln_beta;

use super::contrast::Contrast;
use super::design::Design;

/// How much a function's cost differs between runs, beyond what all share, until runs show how much it does.
const USUAL_STRAY: f64 = 0.02;
/// How much a machine's speed differs between stretches of one run. It cancels for rows that run side by side.
const USUAL_DRIFT: f64 = 0.06;
/// The degrees of freedom of each source of variance: how well its size is known.
const SAMPLING_FREEDOM: f64 = 100.0;
const BURST_FREEDOM: f64 = 12.0;
const STRAY_FREEDOM: f64 = 5.0;
/// One row in ten varies for reasons of its own, by an amount that only its runs can tell.
const ERRATIC_SHARE: f64 = 0.1;
const ERRATIC_FACTOR: f64 = 4.0;
const ERRATIC_FREEDOM: f64 = 2.0;
/// A row this many standard deviations out has changed, and says nothing about the scatter of the others.
const CLEARLY_CHANGED: f64 = 4.0;
/// From here on a t-distribution is as good as normal.
const AMPLE_FREEDOM: usize = 200;

fn students_t(freedom: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, freedom.clamp(1.0, AMPLE_FREEDOM as f64)).expect("the freedom is positive")
}

/// Half a 95% interval, in standard deviations.
pub fn quantile(freedom: f64) -> f64 {
    static KNOWN: [OnceLock<f64>; AMPLE_FREEDOM + 1] = [const { OnceLock::new() }; AMPLE_FREEDOM + 1];
    let freedom = (freedom as usize).min(AMPLE_FREEDOM);
    *KNOWN[freedom].get_or_init(|| students_t(freedom as f64).inverse_cdf(0.975))
}

fn median_of_chi_squared(freedom: f64) -> f64 {
    ChiSquared::new(freedom).expect("the freedom is positive").inverse_cdf(0.5)
}

/// A variance that is itself only estimated.
#[derive(Clone, Copy)]
struct Spread {
    variance: f64,
    freedom: f64,
}

impl Spread {
    /// Adds an independent source. The freedom of the sum is Satterthwaite's.
    fn plus(self, variance: f64, freedom: f64) -> Self {
        let sum = self.variance + variance;
        Self {
            variance: sum,
            freedom: sum.powi(2) / (self.variance.powi(2) / self.freedom + variance.powi(2) / freedom),
        }
    }

    fn pooled_with(self, seen: Self) -> Self {
        let freedom = self.freedom + seen.freedom;
        Self { variance: (self.variance * self.freedom + seen.variance * seen.freedom) / freedom, freedom }
    }

    /// The F-distribution's density for `seen`, but for a factor that depends on `seen` alone.
    fn log_likelihood(self, seen: Self) -> f64 {
        let ratio = seen.variance * seen.freedom / (self.variance * self.freedom);
        let (half_seen, half_own) = (seen.freedom / 2.0, self.freedom / 2.0);
        half_seen * ratio.ln() - (half_seen + half_own) * ratio.ln_1p() - ln_beta(half_seen, half_own)
    }
}

/// The noise of one row: spreads with the probability of each.
pub struct Noise([(f64, Spread); 3]);

impl Noise {
    fn certain(spread: Spread) -> Self {
        Self([(1.0, spread), (0.0, spread), (0.0, spread)])
    }

    /// For a row with too few samples to show more.
    pub fn of_sampling(contrast: &Contrast) -> Self {
        Self::certain(sampling(contrast))
    }

    fn mean(&self, of_spread: impl Fn(Spread) -> f64) -> f64 {
        self.0.iter().filter(|(chance, _)| *chance > 0.0).map(|&(chance, spread)| chance * of_spread(spread)).sum()
    }

    pub fn variance(&self) -> f64 {
        self.mean(|spread| spread.variance)
    }

    /// Half the 95% interval.
    pub fn margin(&self) -> f64 {
        self.mean(|spread| quantile(spread.freedom) * spread.variance.sqrt())
    }

    /// The chance of a change this large in either direction.
    pub fn p_value(&self, change: f64) -> f64 {
        self.mean(|spread| 2.0 * students_t(spread.freedom).sf(change.abs() / spread.variance.sqrt()))
    }
}

fn sampling(contrast: &Contrast) -> Spread {
    Spread { variance: contrast.sampling_variance(), freedom: SAMPLING_FREEDOM }
}

/// The variance, beyond that of sampling, that is usual among the rows of one comparison.
#[derive(Clone, Copy, Default)]
pub struct Variation {
    /// From functions straying between runs.
    stray: f64,
    /// From the machine's speed drifting within a run, for a row with an unevenness of 1.
    drift: f64,
    /// From whatever else scatters the changes of the rows: one side may have run on a busier machine.
    scatter: f64,
}

impl Variation {
    /// Learns from the largest rows.
    pub fn among(design: &Design, witnesses: &[Contrast]) -> Self {
        let (factor, repeats) = (design.variance_of_difference(), design.run_count() - 2);
        let assumed_stray = factor * USUAL_STRAY.powi(2) / (1 + repeats) as f64;
        let stray = observed_stray(witnesses).max(assumed_stray);
        let mut variation = Self { stray, drift: factor * USUAL_DRIFT.powi(2), scatter: 0.0 };
        // Growing from the inside takes in a smooth scatter of any width, and leaves out what stands apart.
        for _ in 0..4 {
            variation.scatter = variation.scatter_among(witnesses);
        }
        variation
    }

    fn scatter_among(&self, witnesses: &[Contrast]) -> f64 {
        let median = median_of_chi_squared(1.0);
        let excess = |contrast: &Contrast| {
            let (squared, variance) = (contrast.log_change.powi(2), self.noise(contrast).variance());
            (squared < CLEARLY_CHANGED.powi(2) * variance).then(|| squared / median - (variance - self.scatter))
        };
        let mut excesses: Vec<f64> = witnesses.iter().filter_map(excess).collect();
        excesses.sort_by(f64::total_cmp);
        // Half of the rows have an excess by chance. It counts if more do, by two standard deviations.
        let count = excesses.len() as f64;
        let by_chance = count / 2.0 - count.sqrt();
        if by_chance > 0.0 && excesses[by_chance as usize] > 0.0 { excesses[excesses.len() / 2] } else { 0.0 }
    }

    pub fn noise(&self, contrast: &Contrast) -> Noise {
        let steady = sampling(contrast).plus(self.stray, STRAY_FREEDOM);
        let bursty = steady
            .plus(contrast.row_variance * contrast.timing.bursts, BURST_FREEDOM)
            .plus(self.drift * contrast.timing.unevenness, STRAY_FREEDOM);
        let Some((variance, freedom)) = contrast.observed else {
            return Noise::certain(bursty.plus(self.scatter, STRAY_FREEDOM));
        };
        let erratic = Spread { variance: ERRATIC_FACTOR * steady.variance, freedom: ERRATIC_FREEDOM };
        let regular_share = (1.0 - ERRATIC_SHARE) / 2.0;
        let priors = [(regular_share, steady), (regular_share, bursty), (ERRATIC_SHARE, erratic)];

        let seen = Spread { variance: variance.max(contrast.sampling_variance()), freedom };
        let scores = priors.map(|(chance, prior)| chance.ln() + prior.log_likelihood(seen));
        let best = scores.into_iter().fold(f64::MIN, f64::max);
        let odds = scores.map(|score| (score - best).exp());
        let posterior = |index: usize| priors[index].1.pooled_with(seen).plus(self.scatter, STRAY_FREEDOM);
        Noise([0, 1, 2].map(|index| (odds[index] / odds.iter().sum::<f64>(), posterior(index))))
    }
}

/// The median of what the rows vary between runs beyond sampling. Rows count by how well they can show it.
fn observed_stray(witnesses: &[Contrast]) -> f64 {
    let excess = |contrast: &Contrast| {
        let ((variance, freedom), sampling) = (contrast.observed?, contrast.sampling_variance());
        Some((variance * freedom / median_of_chi_squared(freedom) - sampling, 1.0 / sampling.sqrt()))
    };
    let mut excesses: Vec<(f64, f64)> = witnesses.iter().filter_map(excess).collect();
    excesses.sort_by(|left, right| left.0.total_cmp(&right.0));
    let mut left = excesses.iter().map(|&(_, weight)| weight).sum::<f64>() / 2.0;
    let is_past_half = |&(_, weight): &(f64, f64)| {
        left -= weight;
        left <= 0.0
    };
    excesses.into_iter().find(is_past_half).map_or(0.0, |(excess, _)| excess)
}
