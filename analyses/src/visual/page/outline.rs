//! A call tree small enough for a browser to sum up again on every click.

use serde::Serialize;

use super::packing::{Column, Columns};
use crate::visual::graph::{Cast, merging_note};
use crate::visual::inclusive::Stacks;
use crate::visual::paths::Path;
use crate::visual::tree::CallTree;

/// With fewer stacks than this, it is worth trying to keep every frame.
const FEW_STACKS: usize = 100_000;
/// How many frames of the narrowest width would fill the graph, at the first try that merges.
const FINEST_SHARE: u64 = 20_000;

pub(super) struct Outline {
    pub tree: CallTree,
    /// The node at which each stack ends.
    pub ends: Vec<u32>,
    /// Says what was merged, if anything was.
    pub merging: Option<String>,
}

#[derive(Serialize)]
pub(super) struct PackedOutline {
    depths: Column,
    labels: Column,
    merging: Option<String>,
}

impl Outline {
    /// Merges ever wider frames until at most `max_nodes` are left.
    pub fn new(stacks: &Stacks<'_, Path<'_>>, max_nodes: usize) -> Self {
        let total = stacks.weight();
        let finest = total.div_ceil(FINEST_SHARE).max(1);
        let mut min_width = if stacks.count < FEW_STACKS { 0 } else { finest };
        loop {
            let (tree, ends) = stacks.tree(min_width);
            if tree.nodes.len() <= max_nodes || min_width >= total {
                return Self { merging: merging_note(&tree, min_width), tree, ends };
            }
            let excess = (tree.nodes.len() / max_nodes) as u64 + 1;
            min_width = min_width.saturating_mul(excess).max(finest);
        }
    }

    pub fn pack(self, cast: &Cast, columns: &mut Columns) -> PackedOutline {
        PackedOutline {
            depths: columns.add(self.tree.nodes.iter().map(|node| node.depth)),
            labels: columns.add(self.tree.nodes.iter().map(|node| cast.row(node.label))),
            merging: self.merging,
        }
    }
}
