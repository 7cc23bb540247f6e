//! Sums each row's samples in each run, and sees how they are spread over its time.

use rayon::prelude::*;

use super::matching::{Grouping, RowMap};
use super::samples::{Hit, Run};
use super::stats::{Measure, STRETCHES, Series, Timing, Trace};

/// How many samples ahead their stacks are fetched.
const LOOKAHEAD: usize = 8;

/// For each run, the trace of each row.
pub struct Traces(Vec<Vec<Trace>>);

impl Traces {
    /// Each row's Self cost.
    pub fn new(runs: &[Run], grouping: &Grouping) -> Self {
        let of_run = |(run, map)| own_traces(run, map, grouping.row_count());
        Self(runs.par_iter().zip(&grouping.maps).map(of_run).collect())
    }

    /// Each row's cost with all that it calls.
    pub fn with_callees(mut self, runs: &[Run], grouping: &Grouping) -> Self {
        (runs, &grouping.maps, &mut self.0)
            .into_par_iter()
            .for_each(|(run, map, traces)| add_to_callers(run, map, traces));
        self
    }

    /// What all runs say of each row.
    pub fn series(&self, runs: &[Run]) -> Vec<Series> {
        let series = |row: usize| {
            let of_runs = runs.iter().zip(&self.0).map(|(run, traces)| (run.side, &traces[row], run.total()));
            Series { by_run: self.0.iter().map(|traces| traces[row].measure).collect(), timing: Timing::of(of_runs) }
        };
        (0..self.0[0].len()).into_par_iter().map(series).collect()
    }
}

/// Visits the samples in order, each with its cost and the stretch of the run that it is in.
#[inline]
fn for_each_hit(run: &Run, mut visit: impl FnMut(&Hit, Option<u8>, Measure)) {
    let (per_cost, is_in_order, mut elapsed) = (STRETCHES as f64 / run.total().cost, !run.input.is_folded(), 0.0);
    run.hits().for_each(|hit| {
        let measure = run.measure(hit);
        visit(hit, is_in_order.then_some((elapsed as u8).min(STRETCHES as u8 - 1)), measure);
        elapsed += measure.cost * per_cost;
    });
}

fn own_traces(run: &Run, map: &RowMap, rows: usize) -> Vec<Trace> {
    let (mut traces, mut leaves) = (vec![Trace::default(); rows], map.leaves(run.profile()));
    for_each_hit(run, |hit, stretch, measure| traces[leaves.of(hit) as usize].add(stretch, measure));
    traces
}

fn add_to_callers(run: &Run, map: &RowMap, traces: &mut [Trace]) {
    let (mut last_counted, mut number, mut path, factor) = (vec![0; traces.len()], 0_u64, Vec::new(), run.stack_factor);
    let ahead = |distance| run.hits().skip(distance).map(|hit| hit.stack().unwrap_or_default());
    let mut coming = ahead(2 * LOOKAHEAD).zip(ahead(LOOKAHEAD));
    for_each_hit(run, |hit, stretch, measure| {
        if let Some((later, soon)) = coming.next() {
            run.profile().stacks.prefetch(later, soon);
        }
        let Some(stack) = hit.stack() else { return };
        let measure = Measure { cost: measure.cost * factor, squares: measure.squares * factor * factor, ..measure };
        map.path(run.profile(), hit.name, hit.frame, stack, &mut path);
        // Recursion counts once, and the leaf has counted already.
        number += 1;
        last_counted[path[0] as usize] = number;
        for &row in &path {
            if std::mem::replace(&mut last_counted[row as usize], number) != number {
                traces[row as usize].add(stretch, measure);
            }
        }
    });
}
