//! The page's tree of one event, small enough for a browser to sum up again on every click.

use rayon::prelude::*;

use crate::profile::Cost;
use crate::visual::graph::merging_note;
use crate::visual::labels::{LabelId, Labels};
use crate::visual::paths::Path;
use crate::visual::tree::CallTree;

/// With fewer stacks than this, it is worth trying to keep every frame.
const FEW_STACKS: usize = 100_000;
/// How many stacks of the narrowest width would fill the graph, at the first try that merges.
const FINEST_SHARE: u64 = 50_000;

/// Stacks merged into a tree. Above each merged node stand the sampled functions, so that Self stays exact.
pub(super) struct Outline {
    /// The depth and label of each node, depth first.
    pub nodes: Vec<(u32, LabelId)>,
    /// The node at which each stack ends.
    pub ends: Vec<u32>,
    /// Says what was merged, if anything was.
    pub merging: Option<String>,
}

/// One distinct stack.
#[derive(Clone)]
pub(super) struct Stack<'a> {
    pub path: Path<'a>,
    pub cost: Cost,
    /// The function that its Self cost goes to.
    pub leaf: LabelId,
}

/// The stacks of one event. They are made on demand, since there can be millions.
pub(super) struct Stacks<'a> {
    pub count: usize,
    pub get: &'a (dyn Fn(usize) -> Stack<'a> + Sync),
}

impl<'a> Stacks<'a> {
    pub fn iter(&self) -> impl Iterator<Item = Stack<'a>> {
        (0..self.count).map(self.get)
    }
}

impl Outline {
    /// Merges ever wider frames until at most `max_nodes` are left, or all functions stand on one merged node.
    pub fn new(labels: &Labels, stacks: &Stacks<'_>, max_nodes: usize) -> Self {
        let total = stacks.iter().map(|stack| stack.cost).sum::<Cost>().period;
        let finest = total.div_ceil(FINEST_SHARE).max(1);
        let mut min_width = if stacks.count < FEW_STACKS { 0 } else { finest };
        loop {
            let (tree, ends) = CallTree::merge(labels, stacks.iter().map(|stack| (stack.path, stack.cost)), min_width);
            let outline = Self::with_leaves(&tree, &ends, stacks, min_width);
            if outline.nodes.len() <= max_nodes || min_width >= total {
                return outline;
            }
            let excess = (outline.nodes.len() / max_nodes) as u64 + 1;
            min_width = min_width.saturating_mul(excess).max(finest);
        }
    }

    fn with_leaves(tree: &CallTree, ends: &[u32], stacks: &Stacks<'_>, min_width: u64) -> Self {
        // Sorting these keys puts each leaf just after its merged node.
        let key = |(stack, &end): (usize, &u32)| {
            (end, (tree.nodes[end as usize].label == LabelId::MERGED).then(|| (stacks.get)(stack).leaf))
        };
        let ends: Vec<(u32, Option<LabelId>)> = ends.par_iter().enumerate().map(key).collect();
        let mut keys: Vec<_> = ends.iter().copied().filter(|(_, leaf)| leaf.is_some()).collect();
        keys.extend((0..tree.nodes.len() as u32).map(|node| (node, None)));
        keys.par_sort_unstable();
        keys.dedup();
        let node = |&(node, leaf): &(u32, Option<LabelId>)| {
            let node = &tree.nodes[node as usize];
            leaf.map_or((node.depth, node.label), |leaf| (node.depth + 1, leaf))
        };
        Self {
            nodes: keys.iter().map(node).collect(),
            ends: ends.par_iter().map(|end| keys.partition_point(|key| key < end) as u32).collect(),
            merging: keys.iter().any(|(_, leaf)| leaf.is_some()).then(|| merging_note(tree, min_width)).flatten(),
        }
    }
}
