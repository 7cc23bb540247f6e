//! Builds the tree of a time-ordered graph, in which a frame lasts while consecutive stacks share it.

use super::Node;
use crate::profile::Cost;
use crate::visual::labels::LabelId;

struct Sequence {
    min_width: u64,
    nodes: Vec<Node>,
    /// The nodes of the latest path, each with the cost of all that came before it.
    open: Vec<(usize, Cost)>,
    so_far: Cost,
}

pub(super) fn nodes<P: Iterator<Item = LabelId>>(
    paths: impl IntoIterator<Item = (P, Cost)>,
    min_width: u64,
) -> Vec<Node> {
    let (root, nothing) = (Node::new(LabelId::ALL, 0), Cost::default());
    let mut sequence = Sequence { min_width, nodes: vec![root], open: vec![(0, nothing)], so_far: nothing };
    paths.into_iter().for_each(|(path, cost)| sequence.add(path, cost));
    sequence.close_from(1);
    sequence.nodes[0].total = sequence.so_far;
    sequence.nodes.retain(|node| node.label != LabelId::MERGED || node.total.period >= min_width);
    sequence.nodes
}

impl Sequence {
    fn add(&mut self, path: impl Iterator<Item = LabelId>, cost: Cost) {
        let (mut path, mut depth) = (path.peekable(), 1);
        while self.open.get(depth).is_some_and(|&(node, _)| path.next_if_eq(&self.nodes[node].label).is_some()) {
            depth += 1;
        }
        self.close_from(depth);
        for label in path {
            let node = Node { start: self.so_far.period, ..Node::new(label, self.open.len() as u32) };
            self.open.push((self.nodes.len(), self.so_far));
            self.nodes.push(node);
        }
        self.nodes[self.open[self.open.len() - 1].0].own += cost;
        self.so_far += cost;
    }

    /// Ends the open nodes at `depth` and below.
    fn close_from(&mut self, depth: usize) {
        for (index, before) in self.open.drain(depth..) {
            let (samples, period) = (self.so_far.samples, self.so_far.period);
            let total = Cost { samples: samples - before.samples, period: period.wrapping_sub(before.period) };
            self.nodes[index].total = total;
            if total.period < self.min_width {
                merge_from(&mut self.nodes, index);
                break;
            }
        }
    }
}

/// Replaces the node at `index` and all after it, which are its descendants, with a merged one.
fn merge_from(nodes: &mut Vec<Node>, index: usize) {
    let narrow = nodes[index];
    nodes.truncate(index);
    let last = &mut nodes[index - 1];
    let end = last.start.wrapping_add(last.total.period);
    if (last.label, last.depth, end) == (LabelId::MERGED, narrow.depth, narrow.start) {
        last.total += narrow.total;
        last.own = last.total;
    } else {
        nodes.push(Node { label: LabelId::MERGED, own: narrow.total, ..narrow });
    }
}
