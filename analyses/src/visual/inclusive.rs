//! The exact weight of each function and each call, which a tree cannot give once it has merged frames.
//!
//! A stack counts once, however often it holds the function or the call.

use foldhash::HashMap;
use rayon::prelude::*;

use super::labels::{LabelId, Labels};
use super::tree::CallTree;
use crate::profile::{Cost, Id};

/// The distinct stacks of a picture. They are made on demand, since there can be millions.
pub(super) struct Stacks<'a, P> {
    pub labels: &'a Labels,
    pub count: usize,
    pub get: &'a (dyn Fn(usize) -> (P, Cost) + Sync),
}

/// A page lists this many calls at most.
pub(super) const MAX_EDGES: usize = 200_000;

/// A caller and its callee.
pub(super) type Edge = (LabelId, LabelId);

#[derive(Clone, Copy, Default)]
struct Sum {
    weight: u64,
    /// One more than the index of the last stack in it.
    after: usize,
}

impl Sum {
    #[inline]
    fn add(&mut self, stack: usize, cost: Cost) {
        if std::mem::replace(&mut self.after, stack + 1) != stack + 1 {
            self.weight = self.weight.wrapping_add(cost.period);
        }
    }
}

impl<P: Iterator<Item = LabelId> + Send> Stacks<'_, P> {
    /// The weight of them all.
    pub fn weight(&self) -> u64 {
        (0..self.count).into_par_iter().map(|stack| (self.get)(stack).1).sum::<Cost>().period
    }

    /// See [`CallTree::merge`].
    pub fn tree(&self, min_width: u64) -> (CallTree, Vec<u32>) {
        CallTree::merge(self.labels, (0..self.count).map(self.get), min_width)
    }

    /// The weight of the stacks that hold each label.
    pub fn totals(&self) -> Vec<u64> {
        let parts = self.fold(vec![Sum::default(); self.labels.len()], |sums, stack, path, cost| {
            path.for_each(|label| sums[label.index()].add(stack, cost));
        });
        let total = |label: usize| parts.iter().map(|sums| sums[label].weight).fold(0, u64::wrapping_add);
        (0..self.labels.len()).map(total).collect()
    }

    /// The weight of the stacks that hold each edge, for the `limit` heaviest, in the order of the edges.
    pub fn edges(&self, limit: usize) -> Vec<(Edge, u64)> {
        let parts = self.fold(HashMap::<Edge, Sum>::default(), |sums, stack, path, cost| {
            path.fold(LabelId::ALL, |caller, callee| {
                sums.entry((caller, callee)).or_default().add(stack, cost);
                callee
            });
        });
        let mut weights: HashMap<Edge, u64> = HashMap::default();
        for (edge, sum) in parts.into_iter().flatten() {
            let weight = weights.entry(edge).or_default();
            *weight = weight.wrapping_add(sum.weight);
        }
        let mut edges = Vec::from_iter(weights);
        edges.par_sort_unstable_by_key(|&(edge, weight)| (std::cmp::Reverse(weight), edge));
        edges.truncate(limit);
        edges.sort_unstable();
        edges
    }

    /// Shares the stacks out among the threads, each of which adds to a copy of `empty`.
    fn fold<T: Clone + Send + Sync>(&self, empty: T, add: impl Fn(&mut T, usize, P, Cost) + Sync) -> Vec<T> {
        let add_stack = |mut sums: T, stack: usize| {
            let (path, cost) = (self.get)(stack);
            add(&mut sums, stack, path, cost);
            sums
        };
        let per_thread = self.count.div_ceil(rayon::current_num_threads()).max(1);
        (0..self.count).into_par_iter().fold_chunks_with(per_thread, empty, add_stack).collect()
    }
}
