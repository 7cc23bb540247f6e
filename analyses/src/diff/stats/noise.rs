//! How much a row's change varies when nothing has changed. Variances are of the logarithm of the change.
//!
//! A few runs say little about one row's variance, so they are weighed against what is usual among all rows. The
//! result is a mixture of t-distributions, which lets a row be steady, bursty or erratic as its runs suggest.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use statrs::distribution::{ChiSquared, ContinuousCDF, StudentsT};
use statrs::function::beta::ln_beta;

use super::contrast::Contrast;
use super::design::Design;
use super::reference::{AGREEMENT, LEAST_DEVIATION};

/// How much a function's cost differs between runs, beyond what all share, until runs show how much it does. It is
/// this much divided by the function's share, within the range: small functions stray the most.
const USUAL_STRAY: f64 = 0.004;
const USUAL_STRAY_RANGE: RangeInclusive<f64> = 0.015..=0.15;
/// Chance can also move this much of the total into any function, however small: a JIT inlines differently, or the
/// stack lies where a load is slow.
const USUAL_SHIFT: f64 = 0.002;
/// How much a machine's speed differs between stretches of one run. It cancels for rows that run side by side.
const USUAL_DRIFT: f64 = 0.06;
/// The degrees of freedom of each source of variance: how well its size is known.
const SAMPLING_FREEDOM: f64 = AMPLE_FREEDOM as f64;
const BURST_FREEDOM: f64 = 12.0;
const STRAY_FREEDOM: f64 = 6.0;
/// One row in twenty varies for reasons of its own, by an amount that only its runs can tell.
const ERRATIC_SHARE: f64 = 0.05;
const ERRATIC_FACTOR: f64 = 4.0;
const ERRATIC_FREEDOM: f64 = 2.0;
/// Such reasons come in spells: a neighbour takes the cache, or a branch predictor settles in a bad state. This many
/// runs in a row then tell no more than one.
const RUNS_IN_A_SPELL: f64 = 4.0;
/// A few runs of a steady row can show this many times its variance.
const BY_CHANCE: f64 = 1.5;
/// With one run a side, nothing shows which rows are erratic. Any may be, by the lesser of these two standard
/// deviations: of its own cost, and of the total.
const UNSEEN_STRAY: f64 = 0.5;
const UNSEEN_SHIFT: f64 = 0.015;
/// A row this many standard deviations out has changed, and says nothing about the scatter of the others.
const CLEARLY_CHANGED: f64 = 4.0;
/// The fewest rows that can show what is usual.
const FEW_WITNESSES: usize = 5;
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

    /// As [`Self::pooled_with`], for the spread of an erratic row. What other rows show never narrows what its own
    /// runs do, and the part of that which is clearly beyond `steady` comes in spells.
    fn in_spells(self, seen: Self, steady: Self, compression: f64) -> Self {
        let clear_part = (1.0 - BY_CHANCE * steady.variance / seen.variance).max(0.0);
        // Spells do not explain a change of ten times or more, which is where compression sets in.
        let runs = 1.0 + (RUNS_IN_A_SPELL - 1.0) * clear_part * compression.powi(2);
        let variance = runs * self.pooled_with(seen).variance.max(seen.variance);
        Self { variance, freedom: self.freedom + seen.freedom / runs }
    }

    /// The F-distribution's density for `seen`, but for a factor that depends on `seen` alone.
    fn log_likelihood(self, seen: Self) -> f64 {
        let ratio = seen.variance * seen.freedom / (self.variance * self.freedom);
        let (half_seen, half_own) = (seen.freedom / 2.0, self.freedom / 2.0);
        half_seen * ratio.ln() - (half_seen + half_own) * ratio.ln_1p() - ln_beta(half_seen, half_own)
    }
}

/// The noise of one row: its spread if it is steady, bursty or erratic, with the probability of each.
pub struct Noise([(f64, Spread); 3]);

impl Noise {
    /// For a row with too few samples to show more.
    pub fn of_sampling(contrast: &Contrast) -> Self {
        Self([1.0, 0.0, 0.0].map(|chance| (chance, sampling(contrast))))
    }

    /// Whether its runs differ by more than sampling, bursts and the other rows explain.
    pub fn is_erratic(&self) -> bool {
        let [.., (chance, _)] = self.0;
        chance > 0.5
    }

    fn mean(&self, of_spread: impl Fn(Spread) -> f64) -> f64 {
        self.0.iter().filter(|(chance, _)| *chance > 0.0).map(|&(chance, spread)| chance * of_spread(spread)).sum()
    }

    /// The typical variance. The mean is harmonic, so that a remote chance of a wide spread does not rule it.
    pub fn variance(&self) -> f64 {
        self.mean(|spread| spread.variance.recip()).recip()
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
    /// From functions straying between runs, as far as the runs show it.
    stray: f64,
    /// What the square of the usual stray counts for. It fades as runs are added.
    assumed: f64,
    /// From the machine's speed drifting within a run, for a row with an unevenness of 1.
    drift: f64,
    /// From whatever else scatters the changes of the rows: one side may have run on a busier machine.
    scatter: f64,
}

impl Variation {
    /// Learns from the largest rows.
    pub fn among(design: &Design, witnesses: &[Contrast]) -> Self {
        let factor = design.variance_of_difference();
        let (stray, assumed) =
            (observed_stray(witnesses), design.runs.iter().map(|&runs| (runs as f64).powi(-3)).sum());
        let mut variation = Self { stray, assumed, drift: factor * USUAL_DRIFT.powi(2), scatter: 0.0 };
        // Growing from the inside takes in a smooth scatter of any width, and leaves out what stands apart.
        for _ in 0..4 {
            variation.scatter = variation.scatter_among(witnesses);
        }
        variation
    }

    fn scatter_among(&self, witnesses: &[Contrast]) -> f64 {
        let median = median_of_chi_squared(1.0);
        let unassuming = Self { assumed: 0.0, scatter: 0.0, ..*self };
        // Measured from the middle row, so that many rows that grew together are not taken for scatter.
        let mut changes: Vec<f64> = witnesses.iter().map(|contrast| contrast.log_change).collect();
        changes.sort_by(f64::total_cmp);
        let middle = changes.get(changes.len() / 2).copied().unwrap_or(0.0);
        let excess = |contrast: &Contrast| {
            let squared = Some((contrast.log_change - middle).powi(2)).filter(|&squared| squared > 0.0)?;
            let is_usual = squared < CLEARLY_CHANGED.powi(2) * self.noise(contrast).variance();
            is_usual.then(|| squared / median - unassuming.noise(contrast).variance())
        };
        clear_median(&witnesses.iter().filter_map(excess).collect::<Vec<_>>())
    }

    /// Whether a row is further out than rows in general are seen to be, with nothing assumed in its favour.
    pub fn is_outlying(&self, contrast: &Contrast) -> bool {
        let variance = contrast.sampling_variance() + self.stray + self.scatter + LEAST_DEVIATION.powi(2);
        contrast.log_change.powi(2) > AGREEMENT.powi(2) * variance
    }

    pub fn noise(&self, contrast: &Contrast) -> Noise {
        let usual = (USUAL_STRAY / contrast.share).clamp(*USUAL_STRAY_RANGE.start(), *USUAL_STRAY_RANGE.end());
        let stray = self.stray.max(self.assumed * usual.powi(2)) * contrast.compression;
        let shift = self.assumed * (USUAL_SHIFT / contrast.total_per_log).powi(2);
        let over_time = self.drift * contrast.timing.unevenness + contrast.timing.wander;
        let scatter = self.scatter * contrast.compression;
        let steady = sampling(contrast).plus(stray, STRAY_FREEDOM).plus(shift, SAMPLING_FREEDOM);
        let bursty = steady
            .plus(contrast.row_variance * contrast.timing.bursts(), BURST_FREEDOM)
            .plus(over_time * contrast.compression, STRAY_FREEDOM);
        let Some((variance, freedom)) = contrast.observed else {
            let unseen = (UNSEEN_SHIFT / contrast.total_per_log).powi(2);
            let unseen = unseen.min(UNSEEN_STRAY.powi(2) * contrast.compression);
            let usual = bursty.plus(scatter, STRAY_FREEDOM);
            let erratic = usual.plus(unseen, SAMPLING_FREEDOM);
            return Noise([(0.0, steady), (1.0 - ERRATIC_SHARE, usual), (ERRATIC_SHARE, erratic)]);
        };
        let erratic = Spread { variance: ERRATIC_FACTOR * steady.variance, freedom: ERRATIC_FREEDOM };
        let regular_share = (1.0 - ERRATIC_SHARE) / 2.0;
        let priors = [(regular_share, steady), (regular_share, bursty), (ERRATIC_SHARE, erratic)];

        let least = contrast.sampling_variance();
        let seen = Spread { variance: variance.max(least / 2.0), freedom };
        let scores = priors.map(|(chance, prior)| chance.ln() + prior.log_likelihood(seen));
        let best = scores.into_iter().fold(f64::MIN, f64::max);
        let odds = scores.map(|score| (score - best).exp());
        let pooled =
            [steady.pooled_with(seen), bursty.pooled_with(seen), erratic.in_spells(seen, steady, contrast.compression)];
        let posterior = |index: usize| {
            Spread { variance: pooled[index].variance.max(least), ..pooled[index] }.plus(scatter, STRAY_FREEDOM)
        };
        Noise([0, 1, 2].map(|index| (odds[index] / odds.iter().sum::<f64>(), posterior(index))))
    }
}

/// What the rows vary between runs beyond sampling. Small rows cannot show it, so the largest are also asked alone.
fn observed_stray(witnesses: &[Contrast]) -> f64 {
    let excess = |contrast: &Contrast| {
        let (variance, freedom) = contrast.observed?;
        Some(variance * freedom / median_of_chi_squared(freedom) - contrast.sampling_variance())
    };
    let excesses: Vec<f64> = witnesses.iter().filter_map(excess).collect();
    clear_median(&excesses[..excesses.len().min(FEW_WITNESSES)]).max(clear_median(&excesses))
}

/// Half of all excesses are positive by chance, so their median counts only if more are, by two standard deviations.
/// They come largest row first. What holds for all must show in those too, whose excesses are the most exact.
fn clear_median(excesses: &[f64]) -> f64 {
    let sorted = |count: usize| {
        let mut first = excesses[..count.min(excesses.len())].to_vec();
        first.sort_by(f64::total_cmp);
        first
    };
    let (all, largest, count) = (sorted(excesses.len()), sorted(2 * FEW_WITNESSES - 1), excesses.len() as f64);
    let by_chance = (count / 2.0 - count.sqrt()).max(0.0) as usize;
    if all.len() < FEW_WITNESSES || all[by_chance] <= 0.0 {
        return 0.0;
    }
    all[all.len() / 2].min(largest[largest.len() / 2]).max(0.0)
}
