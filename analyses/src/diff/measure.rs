//! Sums each row's samples in each run, and sees how they are spread over its time.

use rayon::prelude::*;

use super::matching::{Grouping, RowMap};
use super::samples::Run;
use super::stats::{Measure, STRETCHES, Series, Timing, Trace};

/// Each row's Self cost.
pub fn self_costs(runs: &[Run], grouping: &Grouping) -> Vec<Series> {
    gather(runs, grouping, |run, map| trace(run, map, grouping.row_count(), false))
}

/// Each row's cost with all that it calls.
pub fn children_costs(runs: &[Run], grouping: &Grouping) -> Vec<Series> {
    gather(runs, grouping, |run, map| trace(run, map, grouping.row_count(), true))
}

fn trace(run: &Run, map: &RowMap, rows: usize, with_callers: bool) -> Vec<Trace> {
    let (profile, per_cost, is_in_order) = (run.profile(), 1.0 / run.total().cost, !run.input.is_folded());
    let (mut traces, mut last_counted) = (vec![Trace::default(); rows], vec![usize::MAX; rows]);
    let (mut elapsed, mut path, mut leaves) = (0.0, Vec::new(), map.leaves(profile));
    run.hits().enumerate().for_each(|(index, hit)| {
        let (measure, leaf) = (run.measure(hit), leaves.of(hit) as usize);
        let stretch = is_in_order.then_some(((elapsed * STRETCHES as f64) as usize).min(STRETCHES - 1) as u8);
        elapsed += measure.cost * per_cost;
        traces[leaf].add(stretch, measure);
        let Some(stack) = hit.stack().filter(|_| with_callers) else { return };
        let factor = run.stack_factor;
        let measure = Measure { cost: measure.cost * factor, squares: measure.squares * factor * factor, ..measure };
        map.path(profile, hit.name, hit.frame, stack, &mut path);
        // Recursion counts once.
        last_counted[leaf] = index;
        for &row in &path {
            if std::mem::replace(&mut last_counted[row as usize], index) != index {
                traces[row as usize].add(stretch, measure);
            }
        }
    });
    traces
}

fn gather(runs: &[Run], grouping: &Grouping, trace: impl Fn(&Run, &RowMap) -> Vec<Trace> + Sync) -> Vec<Series> {
    let traces: Vec<Vec<Trace>> = runs.par_iter().zip(&grouping.maps).map(|(run, map)| trace(run, map)).collect();
    let series = |row: usize| {
        let of_runs = runs.iter().zip(&traces).map(|(run, traces)| (run.side, &traces[row], run.total()));
        Series { by_run: traces.iter().map(|traces| traces[row].measure).collect(), timing: Timing::of(of_runs) }
    };
    (0..grouping.row_count()).into_par_iter().map(series).collect()
}
