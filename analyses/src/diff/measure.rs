//! Sums each row's samples in each run, and sees how they are spread over its time.

use rayon::prelude::*;

use super::matching::{Grouping, RowMap};
use super::samples::Run;
use super::stats::{Measure, Series, Timing};

/// A run is cut into this many stretches of equal cost.
const STRETCHES: usize = 128;
/// Longer bursts show in stretches this many times as long.
const LONG: usize = 4;
/// The machine's speed is taken to drift between this many parts of a run.
const PARTS: usize = 8;
/// A row that starts once and stops once is a phase of the program, and makes up to this many jumps.
const JUMPS_OF_A_PHASE: usize = 4;
/// Fewer samples show nothing about their timing.
const FEWEST_TIMED: u64 = 4;

/// One row in one run.
#[derive(Clone, Default)]
struct Trace {
    measure: Measure,
    /// The cost in each stretch that has any.
    stretches: Vec<(u8, f32)>,
}

impl Trace {
    /// `fraction` is the measure's part of the run's cost.
    #[inline]
    fn add(&mut self, stretch: u8, measure: Measure, fraction: f64) {
        self.measure += measure;
        match self.stretches.last_mut() {
            Some((last, sum)) if *last == stretch => *sum += fraction as f32,
            _ => self.stretches.push((stretch, fraction as f32)),
        }
    }

    fn timing(&self, run: &Run) -> Timing {
        let total = run.total();
        if run.input.is_folded() || self.measure.samples < FEWEST_TIMED || self.measure.cost <= 0.0 {
            return Timing::default();
        }
        let mut fractions = [0.0; STRETCHES];
        self.stretches.iter().for_each(|&(stretch, sum)| fractions[usize::from(stretch)] = f64::from(sum));
        let share = self.measure.cost / total.cost;
        // Stretches have equal cost, so the row varies in them only as far as it leaves room for others.
        let room = (1.0 - share).max(1.0 / STRETCHES as f64);
        let independent = self.measure.squares / total.cost.powi(2) * room;
        let variance =
            variance_from_jumps(&fractions, 1, 0).max(variance_from_jumps(&fractions, LONG, JUMPS_OF_A_PHASE));
        // Each stretch is a whole number of samples, which alone makes them unequal.
        let rounding = STRETCHES as f64 * (total.squares / total.cost.powi(2) * share).powi(2) / 4.0;
        let gap_in = |part: &[f64]| (part.iter().sum::<f64>() / share - 1.0 / PARTS as f64) / room;
        Timing {
            bursts: ((variance - rounding) / independent - 1.0).max(0.0),
            unevenness: fractions.chunks(STRETCHES / PARTS).map(|part| gap_in(part).powi(2)).sum::<f64>().min(1.0),
        }
    }
}

/// The variance of the sum of `fractions`, from the jumps between neighbouring groups of `length`. Unlike deviations
/// from the mean, jumps do not take a slow trend for noise. The `spared` largest count only as the next largest.
fn variance_from_jumps(fractions: &[f64], length: usize, spared: usize) -> f64 {
    let sums: Vec<f64> = fractions.chunks(length).map(|group| group.iter().sum()).collect();
    let mut jumps: Vec<f64> = sums.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).collect();
    let cap = *jumps.select_nth_unstable_by(spared, |left, right| right.total_cmp(left)).1;
    jumps.iter().map(|jump| jump.min(cap)).sum::<f64>() / 2.0 * sums.len() as f64 / jumps.len() as f64
}

/// Each row's Self cost.
pub fn self_costs(runs: &[Run], grouping: &Grouping) -> Vec<Series> {
    gather(runs, grouping, |run, map| trace(run, map, grouping.row_count(), false))
}

/// Each row's cost with all that it calls.
pub fn children_costs(runs: &[Run], grouping: &Grouping) -> Vec<Series> {
    gather(runs, grouping, |run, map| trace(run, map, grouping.row_count(), true))
}

fn trace(run: &Run, map: &RowMap, rows: usize, with_callers: bool) -> Vec<Trace> {
    let (profile, per_cost) = (run.profile(), 1.0 / run.total().cost);
    let (mut traces, mut last_counted) = (vec![Trace::default(); rows], vec![usize::MAX; rows]);
    let (mut elapsed, mut path, mut leaves) = (0.0, Vec::new(), map.leaves(profile));
    run.hits().enumerate().for_each(|(index, hit)| {
        let (measure, leaf) = (run.measure(hit), leaves.of(hit) as usize);
        let stretch = ((elapsed * STRETCHES as f64) as usize).min(STRETCHES - 1) as u8;
        elapsed += measure.cost * per_cost;
        traces[leaf].add(stretch, measure, measure.cost * per_cost);
        let Some(stack) = hit.stack().filter(|_| with_callers) else { return };
        let factor = run.stack_factor;
        let measure = Measure { cost: measure.cost * factor, squares: measure.squares * factor * factor, ..measure };
        map.path(profile, hit.name, hit.frame, stack, &mut path);
        // Recursion counts once.
        last_counted[leaf] = index;
        for &row in &path {
            if std::mem::replace(&mut last_counted[row as usize], index) != index {
                traces[row as usize].add(stretch, measure, measure.cost * per_cost);
            }
        }
    });
    traces
}

fn gather(runs: &[Run], grouping: &Grouping, trace: impl Fn(&Run, &RowMap) -> Vec<Trace> + Sync) -> Vec<Series> {
    let traces: Vec<Vec<Trace>> = runs.par_iter().zip(&grouping.maps).map(|(run, map)| trace(run, map)).collect();
    let series = |row: usize| {
        let by_run: Vec<Measure> = traces.iter().map(|traces| traces[row].measure).collect();
        let all_samples = by_run.iter().map(|measure| measure.samples).sum::<u64>().max(1);
        let mut timing = Timing::default();
        for (run, traces) in runs.iter().zip(&traces) {
            let (own, weight) = (traces[row].timing(run), traces[row].measure.samples as f64 / all_samples as f64);
            timing.bursts += weight * own.bursts;
            timing.unevenness += weight * own.unevenness;
        }
        Series { by_run, timing }
    };
    (0..grouping.row_count()).into_par_iter().map(series).collect()
}
