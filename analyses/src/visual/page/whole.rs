//! The exact cost of each function and call over all samples, for when the page's tree has merged frames.

use foldhash::HashMap;
use rayon::prelude::*;

use super::outline::Stacks;
use crate::visual::labels::LabelId;

/// The lightest calls beyond this many are left out.
const MAX_CALLS: usize = 200_000;

/// A caller and its callee. A function's own total goes under [`LabelId::MERGED`], which calls nothing.
pub(super) type Edge = (LabelId, LabelId);

/// A weight, and the last stack that was counted in it, so that recursion counts once.
type Sums = HashMap<Edge, (u64, usize)>;

/// The weight of the stacks that hold each edge, in the order of the edges.
pub(super) fn edges(stacks: &Stacks<'_>) -> Vec<(Edge, u64)> {
    let add_stack = |mut sums: Sums, index: usize| {
        let (stack, mut caller) = ((stacks.get)(index), LabelId::ALL);
        for callee in stack.path {
            for edge in [(LabelId::MERGED, callee), (caller, callee)] {
                let (weight, last) = sums.entry(edge).or_insert((0, usize::MAX));
                if std::mem::replace(last, index) != index {
                    *weight = weight.wrapping_add(stack.cost.period);
                }
            }
            caller = callee;
        }
        sums
    };
    let add_sums = |mut sums: Sums, more: Sums| {
        for (edge, (more, _)) in more {
            let (weight, _) = sums.entry(edge).or_default();
            *weight = weight.wrapping_add(more);
        }
        sums
    };
    let per_task = stacks.count.div_ceil(rayon::current_num_threads() * 2);
    let sums = (0..stacks.count).into_par_iter().fold_chunks(per_task.max(1), Sums::default, add_stack);
    let edges = sums.reduce(Sums::default, add_sums).into_iter().map(|(edge, (weight, _))| (edge, weight));
    let (mut kept, mut calls): (Vec<_>, Vec<_>) = edges.partition(|((caller, _), _)| *caller == LabelId::MERGED);
    calls.sort_unstable_by_key(|&(edge, weight)| (std::cmp::Reverse(weight), edge));
    kept.extend(calls.into_iter().take(MAX_CALLS));
    kept.sort_unstable();
    kept
}
