//! A flame graph ready to be drawn, in the form that the scripts read (`web/types.js`).

use serde::Serialize;

use super::colours::{Colour, legend};
use super::labels::{Kind, LabelId, Labels};
use super::tree::CallTree;
use super::units::Unit;
use crate::profile::Id;
use crate::text::{percent, share};

/// The share of the total, in percent, below which frames are merged unless the user says otherwise.
pub const DEFAULT_MIN_WIDTH: f64 = 0.01;

/// The period that is `percent` of `total`.
pub(super) fn period_at(percent: f64, total: u64) -> u64 {
    (total as f64 * percent / 100.0).ceil() as u64
}

/// Says what was merged, if anything was.
pub(super) fn merging_note(tree: &CallTree, min_width: u64) -> Option<String> {
    let (merged, total) = (tree.merged_period(), tree.total().period);
    // Two digits, with no zeros after them.
    let limit: f64 = format!("{:.1e}", percent(min_width, total)).parse().unwrap_or_default();
    (merged > 0).then(|| {
        let share = share(merged, total);
        format!("frames under {limit}% are merged ({share} of the total ends in one); every width is exact")
    })
}

/// The labels that a picture uses, as columns.
#[derive(Default, Serialize)]
pub(super) struct Cast {
    pub names: Vec<String>,
    pub binaries: Vec<String>,
    pub kinds: Vec<Kind>,
    pub colours: Vec<Colour>,
    pub legend: Vec<(&'static str, Colour)>,
    /// The row of each label that is used, by its id.
    #[serde(skip)]
    rows: Vec<u32>,
}

impl Cast {
    /// The fixed labels keep their ids as rows.
    pub fn new(labels: &Labels, used: impl IntoIterator<Item = LabelId>) -> Self {
        let mut is_used = vec![false; labels.len()];
        let fixed = [LabelId::ALL, LabelId::MERGED, LabelId::TRUNCATED];
        fixed.into_iter().chain(used).for_each(|id| is_used[id.index()] = true);
        let used = labels.iter().enumerate().filter(|&(index, _)| is_used[index]);
        let legend = legend(used.clone().map(|(_, label)| label));
        let mut cast = Self { rows: vec![0; labels.len()], legend, ..Self::default() };
        for (index, label) in used {
            cast.rows[index] = cast.names.len() as u32;
            cast.names.push(label.name.clone());
            cast.binaries.push(label.binary.clone());
            cast.kinds.push(label.kind);
            cast.colours.push(Colour::of(label));
        }
        cast
    }

    pub fn row(&self, id: LabelId) -> u32 {
        self.rows[id.index()]
    }
}

/// A tree's nodes, as columns.
#[derive(Serialize)]
pub(super) struct Nodes {
    pub depths: Vec<u32>,
    /// Rows of the cast.
    pub labels: Vec<u32>,
    pub starts: Vec<u64>,
    pub weights: Vec<u64>,
    pub own: Vec<u64>,
    pub samples: Vec<u64>,
}

impl Nodes {
    pub fn new(tree: &CallTree, cast: &Cast) -> Self {
        let nodes = || tree.nodes.iter();
        Self {
            depths: nodes().map(|node| node.depth).collect(),
            labels: nodes().map(|node| cast.row(node.label)).collect(),
            starts: nodes().map(|node| node.start).collect(),
            weights: nodes().map(|node| node.total.period).collect(),
            own: nodes().map(|node| node.own.period).collect(),
            samples: nodes().map(|node| node.total.samples).collect(),
        }
    }
}

/// A cost on both sides of a comparison.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Change {
    pub before: f64,
    pub after: f64,
    /// The difference with the change that all functions share removed, and its confidence interval.
    pub own: f64,
    pub interval: [f64; 2],
    /// Whether that is beyond noise.
    pub is_change: bool,
    pub verdict: String,
    pub colour: Colour,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Graph {
    pub title: String,
    pub subtitle: String,
    pub notes: Vec<String>,
    pub unit: Unit,
    /// Whether the root is at the top.
    pub is_icicle: bool,
    /// Whether a frame's children are its callers.
    pub is_reversed: bool,
    pub cast: Cast,
    pub nodes: Nodes,
    /// Rows of the cast with their exact totals, where merged frames hide a part of them.
    pub totals: Vec<(u32, u64)>,
    /// In a differential graph, one for each node.
    pub changes: Option<Vec<Change>>,
}
