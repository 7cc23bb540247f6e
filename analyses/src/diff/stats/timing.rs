//! What the times of a row's samples say about its noise. With one run a side, there is nothing else to go by.

use super::design::Measure;

/// A run is cut into this many stretches of equal cost.
pub const STRETCHES: usize = 128;
/// Longer bursts show in stretches this many times as long.
const LONG: usize = 4;
/// Slow changes show in this many parts of a run.
const PARTS: usize = 8;
/// A row that starts once and stops once is a phase of the program, and makes up to this many jumps.
const JUMPS_OF_A_PHASE: usize = 4;
/// Fewer samples show nothing about their timing.
const FEWEST_TIMED: u64 = 4;
/// The parts' changes vary by this many times their sampling variance in about one comparison of fifty.
const BY_CHANCE: f64 = 2.4;

/// One row in one run.
#[derive(Clone, Default)]
pub struct Trace {
    pub measure: Measure,
    /// The cost in each stretch that has any. Empty if the samples have no order in time.
    stretches: Vec<(u8, f32)>,
    /// The last of them. It is kept here so that adding a sample touches one place in memory.
    latest: Option<(u8, f32)>,
}

impl Trace {
    /// Each change of stretch takes room.
    #[inline]
    pub fn add(&mut self, stretch: Option<u8>, measure: Measure) {
        self.measure += measure;
        match (&mut self.latest, stretch) {
            (Some((last, sum)), Some(stretch)) if *last == stretch => *sum += measure.cost as f32,
            (_, Some(stretch)) => self.stretches.extend(self.latest.replace((stretch, measure.cost as f32))),
            (_, None) => {}
        }
    }

    /// The part of the run's `total` that it has in each stretch.
    fn fractions(&self, total: Measure) -> Option<[f64; STRETCHES]> {
        let is_telling = self.measure.samples >= FEWEST_TIMED && self.measure.cost > 0.0 && self.latest.is_some();
        let mut fractions = is_telling.then_some([0.0; STRETCHES])?;
        self.stretches
            .iter()
            .chain(&self.latest)
            .for_each(|&(stretch, sum)| fractions[usize::from(stretch)] += f64::from(sum) / total.cost);
        Some(fractions)
    }
}

/// How a row's samples are spread over the time of its runs.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The variance that their times suggest, as a multiple of that of independent samples.
    dispersion: f64,
    /// From 0 for a row that runs alongside all others to about 1 for one that has a stretch of time to itself.
    pub unevenness: f64,
    /// The variance of the logarithm of its change from one part of the runs to the next, beyond sampling. A change
    /// in the code shows throughout, but a neighbour that takes the cache comes and goes.
    pub wander: f64,
}

impl Default for Timing {
    fn default() -> Self {
        Self { dispersion: 1.0, unevenness: 0.0, wander: 0.0 }
    }
}

impl Timing {
    /// `runs` gives each run's side, the row's trace in it, and its total.
    pub fn of<'all>(runs: impl Iterator<Item = (usize, &'all Trace, Measure)> + Clone) -> Self {
        let all_samples: u64 = runs.clone().map(|(_, trace, _)| trace.measure.samples).sum();
        let (mut timing, mut courses) = (Self::default(), [Course::default(); 2]);
        for (side, trace, total) in runs {
            let Some(fractions) = trace.fractions(total) else { continue };
            let share = trace.measure.cost / total.cost;
            // Stretches have equal cost, so the row varies in them only as far as it leaves room for others.
            let room = (1.0 - share).max(1.0 / STRETCHES as f64);
            let independent = trace.measure.squares / total.cost.powi(2) * room;
            let variance =
                variance_from_jumps(&fractions, 1, 0).max(variance_from_jumps(&fractions, LONG, JUMPS_OF_A_PHASE));
            let parts: [f64; PARTS] =
                std::array::from_fn(|part| fractions[part * STRETCHES / PARTS..][..STRETCHES / PARTS].iter().sum());
            let gaps = parts.iter().map(|part| ((part / share - 1.0 / PARTS as f64) / room).powi(2));
            let weight = trace.measure.samples as f64 / all_samples as f64;
            timing.dispersion += weight * (variance / independent - 1.0);
            timing.unevenness += weight * gaps.sum::<f64>().min(1.0);
            courses[side].add(parts, total.cost * trace.measure.cost / trace.measure.squares);
        }
        Self { wander: wander(courses).unwrap_or(0.0), ..timing }
    }

    /// The variance that bursts add, as a multiple of that of independent samples.
    pub fn bursts(self) -> f64 {
        (self.dispersion - 1.0).max(0.0)
    }

    /// The part of that variance that is left. A timer samples a regular loop more evenly than chance would, which
    /// is believed only where it is clear, and only in part.
    pub fn regularity(self) -> f64 {
        (self.dispersion + 0.1).clamp(0.5, 1.0)
    }
}

/// The variance of the sum of `fractions`, from the jumps between neighbouring groups of `length`. Unlike deviations
/// from the mean, jumps do not take a slow trend for noise. The `spared` largest count only as the next largest.
fn variance_from_jumps(fractions: &[f64], length: usize, spared: usize) -> f64 {
    let sums: Vec<f64> = fractions.chunks(length).map(|group| group.iter().sum()).collect();
    let mut jumps: Vec<f64> = sums.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).collect();
    let cap = match spared {
        0 => f64::INFINITY,
        _ => *jumps.select_nth_unstable_by(spared, |left, right| right.total_cmp(left)).1,
    };
    jumps.iter().map(|jump| jump.min(cap)).sum::<f64>() / 2.0 * sums.len() as f64 / jumps.len() as f64
}

/// For each part of one side's runs, the samples of the row and those of all else.
#[derive(Clone, Copy, Default)]
struct Course([[f64; 2]; PARTS]);

impl Course {
    fn add(&mut self, parts: [f64; PARTS], samples_in_run: f64) {
        for ([own, rest], part) in self.0.iter_mut().zip(parts) {
            *own += part * samples_in_run;
            *rest += (1.0 / PARTS as f64 - part) * samples_in_run;
        }
    }
}

/// `None` unless the row and the rest both run in every part of both sides.
fn wander([before, after]: [Course; 2]) -> Option<f64> {
    let (mut changes, mut sampling) = ([0.0; PARTS], 0.0);
    for (change, (before, after)) in changes.iter_mut().zip(before.0.into_iter().zip(after.0)) {
        let counts = [before, after];
        counts.as_flattened().iter().all(|&count| count >= FEWEST_TIMED as f64).then_some(())?;
        *change = (after[0] / after[1] * before[1] / before[0]).ln();
        sampling += counts.as_flattened().iter().map(|count| 1.0 / count).sum::<f64>() / PARTS as f64;
    }
    let mean = changes.iter().sum::<f64>() / PARTS as f64;
    let variance = changes.iter().map(|change| (change - mean).powi(2)).sum::<f64>() / (PARTS - 1) as f64;
    Some((variance - BY_CHANCE * sampling).max(0.0))
}
