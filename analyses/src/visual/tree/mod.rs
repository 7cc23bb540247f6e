//! The call tree that every flame graph draws.

mod merging;
mod sequence;

use super::labels::{LabelId, Labels};
use crate::profile::Cost;

/// One frame of a flame graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    /// What it stands for.
    pub label: LabelId,
    /// How many frames lie between it and the root, with the root.
    pub depth: u32,
    /// The sum of the periods to its left.
    pub start: u64,
    /// The samples that pass through it. The period is its width.
    pub total: Cost,
    /// Those that end in it.
    pub own: Cost,
}

impl Node {
    fn new(label: LabelId, depth: u32) -> Self {
        Self { label, depth, start: 0, total: Cost::default(), own: Cost::default() }
    }
}

/// Stacks merged by their common beginnings.
///
/// Children narrower than a limit give way to one [`LabelId::MERGED`] node. Every cost in the tree is exact.
///
/// ```
/// use perfdig_analyses::profile::Cost;
/// use perfdig_analyses::visual::{CallTree, Kind, Label, LabelId, Labels};
///
/// let mut labels = Labels::default();
/// let [main, hot, rare] = ["main", "hot", "rare"].map(|name| labels.intern(Label::new(name, Kind::User)));
/// let stacks = [([main, hot], 99), ([main, rare], 1)];
/// let (tree, _) = CallTree::merge(&labels, stacks.map(|(path, period)| (path.into_iter(), Cost::of(period))), 5);
/// let widths: Vec<_> = tree.nodes.iter().map(|node| (node.label, node.total.period)).collect();
/// assert_eq!(widths, [(LabelId::ALL, 100), (main, 100), (hot, 99), (LabelId::MERGED, 1)]);
/// ```
#[derive(Clone, Debug)]
pub struct CallTree {
    /// Depth first and from left to right. The first is the root.
    pub nodes: Vec<Node>,
}

impl CallTree {
    /// Merges paths, with siblings in alphabetical order. Also tells the node at which each path ends.
    ///
    /// Nodes with a period below `min_width` are merged. Uses the current rayon pool.
    pub fn merge<P: Iterator<Item = LabelId> + Send>(
        labels: &Labels,
        paths: impl IntoIterator<Item = (P, Cost)>,
        min_width: u64,
    ) -> (Self, Vec<u32>) {
        let paths = paths.into_iter();
        let mut costs = Vec::with_capacity(paths.size_hint().0);
        let paths = paths.map(|(path, cost)| {
            costs.push(cost);
            (path, cost.period)
        });
        let (nodes, ends) = merging::shape(labels, paths, min_width);
        let mut tree = Self { nodes };
        ends.iter().zip(costs).for_each(|(&end, cost)| tree.nodes[end as usize].own += cost);
        let totals = tree.sum_up(tree.nodes.iter().map(|node| node.own).collect());
        // Where the next node of each depth starts.
        let mut starts = vec![0_u64];
        for (node, total) in tree.nodes.iter_mut().zip(totals) {
            let depth = node.depth as usize;
            (node.start, node.total) = (starts[depth], total);
            starts.truncate(depth);
            starts.extend([node.start.wrapping_add(total.period), node.start]);
        }
        (tree, ends)
    }

    /// Lays paths side by side in the order given, and merges only neighbours.
    ///
    /// Nodes with a period below `min_width` are merged, and left out if they are still that narrow.
    pub fn in_sequence<P: Iterator<Item = LabelId>>(
        paths: impl IntoIterator<Item = (P, Cost)>,
        min_width: u64,
    ) -> Self {
        Self { nodes: sequence::nodes(paths, min_width) }
    }

    /// The cost of all paths.
    pub fn total(&self) -> Cost {
        self.nodes[0].total
    }

    /// The periods of the paths that end in a frame too narrow to keep.
    pub fn merged_period(&self) -> u64 {
        let kept = self.nodes.iter().filter(|node| node.label != LabelId::MERGED);
        self.total().period.wrapping_sub(kept.map(|node| node.own).sum::<Cost>().period)
    }

    /// Each node's parent. The root is its own.
    pub fn parents(&self) -> Vec<u32> {
        let mut ancestors = Vec::new();
        let parent = |(node, index): (&Node, u32)| {
            ancestors.truncate(node.depth as usize);
            let parent = ancestors.last().copied().unwrap_or(0);
            ancestors.push(index);
            parent
        };
        self.nodes.iter().zip(0..).map(parent).collect()
    }

    /// Turns a value for each node into the sums over each node and all below it.
    pub fn sum_up<T: Copy + std::ops::AddAssign>(&self, mut values: Vec<T>) -> Vec<T> {
        for (index, parent) in self.parents().into_iter().enumerate().skip(1).rev() {
            let value = values[index];
            values[parent as usize] += value;
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::visual::{Kind, Label};

    type Stacks = Vec<(Vec<LabelId>, Cost)>;

    /// Names are interned against the alphabet, so that ids do not give the order away.
    fn random_stacks(seed: u64, count: usize) -> (Labels, Stacks) {
        let (mut random, mut labels) = (fastrand::Rng::with_seed(seed), Labels::default());
        let ids = ["d", "c", "b", "a"].map(|name| labels.intern(Label::new(name, Kind::User)));
        let stack = |_| {
            let path = (0..random.usize(..7)).map(|_| ids[random.usize(..4).min(random.usize(..4))]).collect();
            (path, Cost::of(random.u64(1..50)))
        };
        (labels, (0..count).map(stack).collect())
    }

    fn paths(stacks: &Stacks) -> impl Iterator<Item = (impl Iterator<Item = LabelId> + Send, Cost)> {
        stacks.iter().map(|(path, cost)| (path.iter().copied(), *cost))
    }

    fn paths_of_nodes(tree: &CallTree) -> Vec<Vec<LabelId>> {
        let mut path = Vec::new();
        let below_root = tree.nodes[1..].iter().map(|node| {
            path.truncate(node.depth as usize - 1);
            path.push(node.label);
            path.clone()
        });
        [Vec::new()].into_iter().chain(below_root).collect()
    }

    #[test]
    fn merging_keeps_exactly_the_wide_prefixes_in_alphabetical_order() {
        for (seed, count, min_width) in [(1, 0, 0), (2, 300, 0), (3, 300, 120), (4, 40_000, 900)] {
            let (labels, stacks) = random_stacks(seed, count);
            let names = |path: &[LabelId]| path.iter().map(|&id| labels[id].name.clone()).collect::<String>();
            let mut expected = BTreeMap::from([(String::new(), Cost::default())]);
            for (path, cost) in &stacks {
                (0..=path.len()).for_each(|length| *expected.entry(names(&path[..length])).or_default() += *cost);
            }
            expected.retain(|_, cost| cost.period >= min_width);

            let (tree, ends) = CallTree::merge(&labels, paths(&stacks), min_width);
            let node_paths = paths_of_nodes(&tree);
            let kept = tree.nodes.iter().zip(&node_paths).filter(|(node, _)| node.label != LabelId::MERGED);
            let kept: Vec<_> = kept.map(|(node, path)| (names(path), node.total)).collect();
            assert_eq!(kept, Vec::from_iter(expected), "seed {seed}");
            for ((path, _), end) in stacks.iter().zip(ends) {
                match node_paths[end as usize].split_last() {
                    Some((&LabelId::MERGED, kept)) => assert!(path.starts_with(kept) && path.len() > kept.len()),
                    _ => assert_eq!(*path, node_paths[end as usize]),
                }
            }
        }
    }

    #[test]
    fn a_sequence_has_a_node_for_each_wide_run() {
        let (_, stacks) = random_stacks(5, 2000);
        for min_width in [0, 90] {
            let mut expected = Vec::new();
            for length in 0..7 {
                let mut start = 0;
                for run in stacks.chunk_by(|left, right| left.0.get(..length) == right.0.get(..length)) {
                    let total: Cost = run.iter().map(|stack| stack.1).sum();
                    let prefix = run[0].0.get(..length).filter(|_| total.period >= min_width);
                    expected.extend(prefix.map(|prefix| (start, prefix.to_vec(), total)));
                    start += total.period;
                }
            }
            expected.sort_by_key(|(start, path, _)| (*start, path.len()));
            let tree = CallTree::in_sequence(paths(&stacks), min_width);
            let kept = tree.nodes.iter().zip(paths_of_nodes(&tree)).filter(|(node, _)| node.label != LabelId::MERGED);
            assert_eq!(kept.map(|(node, path)| (node.start, path, node.total)).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn depth_is_not_limited_by_the_call_stack() {
        let path = std::iter::repeat_n(LabelId::TRUNCATED, 200_000);
        assert_eq!(CallTree::merge(&Labels::default(), [(path, Cost::of(1))], 0).0.nodes.len(), 200_001);
    }
}
