//! Finds the shape of a call tree by sorting paths one level at a time.
//!
//! The paths through a node lie side by side, so its width is known before its children are looked at, and nothing
//! is spent on the inside of narrow ones. A trie of all paths would have millions of nodes, each a cache miss.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::Node;
use crate::profile::Id;
use crate::visual::labels::{LabelId, Labels};

/// Fewer paths than this are not worth another thread.
const PATHS_PER_TASK: usize = 8192;
/// The step of a path that has ended.
const ENDED: LabelId = LabelId(u32::MAX);

struct Entry<P> {
    rest: P,
    period: u64,
    index: u32,
    /// The label that it took last.
    step: LabelId,
}

/// A node whose children are still to be found.
struct Task<'a, P> {
    node: Node,
    /// The position of its entries among all.
    first: usize,
    entries: &'a mut [Entry<P>],
}

/// A node, with the positions of its first entry and of those that end in it.
struct Found {
    node: Node,
    first: usize,
    own: Range<usize>,
}

struct Search<'labels> {
    ranks: &'labels [u32],
    min_width: u64,
    found: Mutex<Vec<Found>>,
}

/// The nodes in depth-first order, with no costs yet, and the node at which each path ends.
pub(super) fn shape<P: Iterator<Item = LabelId> + Send>(
    labels: &Labels,
    paths: impl Iterator<Item = (P, u64)>,
    min_width: u64,
) -> (Vec<Node>, Vec<u32>) {
    let entry = |(index, (rest, period))| Entry { rest, period, index: index as u32, step: ENDED };
    // This is the largest list of all, and growing it would take twice the room.
    let mut entries: Vec<Entry<P>> = Vec::with_capacity(paths.size_hint().1.unwrap_or(0));
    entries.extend(paths.enumerate().map(entry));
    let search = Search { ranks: labels.ranks(), min_width, found: Mutex::default() };
    let root = Task { node: Node::new(LabelId::ALL, 0), first: 0, entries: &mut entries };
    rayon::scope(|scope| search.explore(scope, root));

    let mut found = search.found.into_inner().unwrap_or_else(PoisonError::into_inner);
    found.par_sort_unstable_by_key(|found| (found.first, found.node.depth));
    let mut ends = vec![0; entries.len()];
    for (found, node) in found.iter().zip(0..) {
        entries[found.own.clone()].iter().for_each(|entry| ends[entry.index as usize] = node);
    }
    (found.into_iter().map(|found| found.node).collect(), ends)
}

impl Search<'_> {
    fn explore<'a, P: Iterator<Item = LabelId> + Send>(&'a self, scope: &rayon::Scope<'a>, task: Task<'a, P>) {
        let (mut tasks, mut found) = (vec![task], Vec::new());
        while let Some(task) = tasks.pop() {
            self.split(task, &mut found, |child| match child.entries.len() {
                ..PATHS_PER_TASK => tasks.push(child),
                _ => scope.spawn(move |scope| self.explore(scope, child)),
            });
        }
        self.found.lock().unwrap_or_else(PoisonError::into_inner).append(&mut found);
    }

    /// Arranges a node's entries as: its wide children, its narrow ones, and the paths that end in it.
    fn split<'a, P: Iterator<Item = LabelId> + Send>(
        &self,
        Task { node, first, entries }: Task<'a, P>,
        found: &mut Vec<Found>,
        mut add_child: impl FnMut(Task<'a, P>),
    ) {
        self.step_and_sort(entries);
        let going_on = entries.partition_point(|entry| entry.step != ENDED);
        found.push(Found { node, first, own: first + going_on..first + entries.len() });

        let (mut rest, mut position) = (&mut entries[..going_on], first);
        for length in self.gather_wide_runs(rest) {
            let (run, after) = rest.split_at_mut(length);
            add_child(Task { node: Node::new(run[0].step, node.depth + 1), first: position, entries: run });
            (rest, position) = (after, position + length);
        }
        if !rest.is_empty() {
            let node = Node::new(LabelId::MERGED, node.depth + 1);
            found.push(Found { node, first: position, own: position..position + rest.len() });
        }
    }

    fn step_and_sort<P: Iterator<Item = LabelId> + Send>(&self, entries: &mut [Entry<P>]) {
        let step = |entry: &mut Entry<P>| entry.step = entry.rest.next().unwrap_or(ENDED);
        let rank = |entry: &Entry<P>| self.ranks.get(entry.step.index()).copied().unwrap_or(u32::MAX);
        if entries.len() < PATHS_PER_TASK {
            entries.iter_mut().for_each(step);
            entries.sort_unstable_by_key(rank);
        } else {
            entries.par_iter_mut().with_min_len(PATHS_PER_TASK / 2).for_each(step);
            entries.par_sort_unstable_by_key(rank);
        }
    }

    /// Moves the runs of one step that are wide enough to the front, in their order, and gives their lengths.
    fn gather_wide_runs<P>(&self, entries: &mut [Entry<P>]) -> Vec<usize> {
        let (mut lengths, mut gathered, mut start) = (Vec::new(), 0, 0);
        while let Some(step) = entries.get(start).map(|entry| entry.step) {
            let run = &entries[start..];
            let run = &run[..run.partition_point(|entry| entry.step == step)];
            let (length, mut width) = (run.len(), 0_u64);
            let is_wide = run.iter().any(|entry| {
                width = width.saturating_add(entry.period);
                width >= self.min_width
            });
            if is_wide {
                // The order within a run is free, so it is enough to fill the gap from its end.
                let moved = length.min(start - gathered);
                (0..moved).for_each(|offset| entries.swap(gathered + offset, start + length - moved + offset));
                gathered += length;
                lengths.push(length);
            }
            start += length;
        }
        lengths
    }
}
