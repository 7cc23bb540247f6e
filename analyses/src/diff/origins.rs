//! Finds where changes arose: the callers through which they came, and functions whose change is spread thin.

use std::collections::BTreeMap;

use super::model::{CallPath, Comparison, Estimate, SampledPath};

/// How many changes get their call paths.
const TRACED: usize = 5;
/// A caller is followed if this much of the change came through it.
const FOLLOWED: f64 = 0.35;
/// A change in Children is spread if this much of it is in callees that are no findings themselves.
const SPREAD: f64 = 0.5;
/// A spread change is shown only if it is this many times its margin, since Children are a second look at the data.
const SPREAD_MARGINS: f64 = 2.0;

/// A stack from some row up, and what its samples add to the change.
type Tail = (Vec<u32>, f64);

/// Fills in `is_spread` and `paths`.
pub fn trace(comparison: &mut Comparison) {
    mark_spread(comparison);
    let spread = (0..comparison.rows.len()).filter(|&row| comparison.rows[row].is_spread);
    let traced: Vec<usize> = (0..comparison.changes().len()).take(TRACED).chain(spread.take(TRACED)).collect();
    if traced.is_empty() {
        return;
    }
    let mut tails: Vec<Vec<Tail>> = vec![Vec::new(); traced.len()];
    comparison.for_each_path(|path| {
        for (&row, tails) in traced.iter().zip(&mut tails) {
            let reach = if comparison.rows[row].is_spread { path.rows } else { &path.rows[..1] };
            if let Some(start) = reach.iter().rposition(|&other| other as usize == row) {
                tails.push((path.rows[start..].to_vec(), own_change(comparison, path)));
            }
        }
    });
    for (row, tails) in traced.into_iter().zip(tails) {
        let change = sum(&tails);
        if change * comparison.rows[row].finding().own > 0.0 {
            comparison.rows[row].paths = follow(tails, change);
        }
    }
}

fn own_change(comparison: &Comparison, path: &SampledPath<'_>) -> f64 {
    let [before, after] = comparison.runs;
    path.measure.cost * if path.run < before { -comparison.shared.ratio / before as f64 } else { 1.0 / after as f64 }
}

fn sum(tails: &[Tail]) -> f64 {
    tails.iter().map(|(_, change)| change).sum()
}

/// Walks up from the row for as long as a large part of its `change` keeps together.
fn follow(tails: Vec<Tail>, change: f64) -> Vec<CallPath> {
    let (mut paths, mut pending) = (Vec::new(), vec![(tails, 1)]);
    while let Some((tails, depth)) = pending.pop() {
        let rows = tails[0].0[..depth].iter().rev().map(|&row| row as usize).collect();
        let fraction = (sum(&tails) / change).min(1.0);
        let mut by_caller: BTreeMap<u32, Vec<Tail>> = BTreeMap::new();
        for tail in tails.into_iter().filter(|(rows, _)| rows.len() > depth) {
            by_caller.entry(tail.0[depth]).or_default().push(tail);
        }
        let has_several_callers = by_caller.len() > 1;
        let followed = by_caller.into_values().filter(|tails| sum(tails) / change >= FOLLOWED);
        let waiting = pending.len();
        pending.extend(followed.map(|tails| (tails, depth + 1)));
        if pending.len() == waiting && depth > 1 {
            paths.push(CallPath { rows, has_several_callers, fraction });
        }
    }
    paths.sort_by(|left, right| right.fraction.total_cmp(&left.fraction));
    paths.truncate((1.0 / FOLLOWED) as usize);
    paths
}

/// Marks the functions whose Children changed through many small changes below them. That explains the change for
/// their ancestors, so each is named once, at its lowest point.
///
/// What counts is how much the callees changed in all, so work that only moved to another caller is no finding.
fn mark_spread(comparison: &mut Comparison) {
    let is_clear = |children: &Estimate| {
        children.verdict.is_change() && children.own.abs() > SPREAD_MARGINS * (children.own_interval[1] - children.own)
    };
    let rows = &comparison.rows;
    let is_candidate: Vec<bool> = rows.iter().map(|row| row.children.as_ref().is_some_and(is_clear)).collect();
    if !is_candidate.contains(&true) {
        return;
    }
    let mut spread = vec![0.0; rows.len()];
    comparison.for_each_path(|path| {
        let leaf = &rows[path.rows[0] as usize].self_cost;
        let lowest = path.rows.iter().position(|&row| is_candidate[row as usize]);
        if let Some(lowest) =
            lowest.filter(|&lowest| lowest > 0 && !leaf.verdict.is_change() && path.measure.cost > 0.0)
        {
            let runs = comparison.runs[usize::from(path.run >= comparison.runs[0])];
            spread[path.rows[lowest] as usize] +=
                leaf.own * path.measure.cost / runs as f64 / (leaf.before + leaf.after);
        }
    });
    for (row, spread) in comparison.rows.iter_mut().zip(spread) {
        row.is_spread =
            !row.self_cost.verdict.is_change() && row.children.is_some_and(|cost| spread / cost.own >= SPREAD);
    }
}
