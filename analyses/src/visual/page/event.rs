//! All that the page knows about one event.
//!
//! Each sample is placed in two trees, one from the root and one from the sampled function, and keeps its sampled
//! function and line. So whatever is selected, both graphs and every Self cost are exact, however much is merged.

use rayon::prelude::*;
use serde::Serialize;

use super::activity::{Activity, Axis};
use super::listings::Sites;
use super::outline::{Outline, PackedOutline};
use super::packing::{Column, Columns};
use crate::profile::{EventId, Id};
use crate::tally::Group;
use crate::text::printable;
use crate::visual::graph::Cast;
use crate::visual::inclusive::{Edge, MAX_EDGES, Stacks};
use crate::visual::labels::{LabelId, Labels};
use crate::visual::paths::Paths;
use crate::visual::units::Unit;
use crate::visual::weighing::{Moment, Owner, Weighed};

/// These keep the file under 20 MB, and a browser's pass over the data to some tens of milliseconds.
const MAX_NODES: usize = 300_000;
const MAX_CELLS: usize = 2_000_000;
/// Trees are never made smaller than this to save cells.
const FEWEST_NODES: usize = 1000;

/// What the data of every event is made from.
pub(super) struct Material<'a> {
    pub weighed: &'a Weighed,
    pub labels: &'a Labels,
    /// Root first, and leaf first.
    pub paths: &'a [Paths<'a>; 2],
    pub roots: &'a [Option<LabelId>],
    pub sites: Option<&'a Sites>,
}

/// The leaf end of a stack.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Tip {
    /// In the tree that starts at the sampled functions.
    node: u32,
    /// The function that gets the Self cost.
    function: LabelId,
    site: u32,
}

pub(super) struct EventData {
    event: EventId,
    outlines: [Outline; 2],
    tips: Vec<Tip>,
    activity: Activity,
    /// Over all samples. Empty if the first tree has every frame.
    totals: Vec<(LabelId, u64)>,
    edges: Vec<(Edge, u64)>,
}

/// See `PackedEvent` in `web/types.js`.
#[derive(Serialize)]
pub(super) struct PackedEvent {
    name: String,
    unit: Unit,
    axis: Option<Axis>,
    lanes: Vec<String>,
    outlines: [PackedOutline; 2],
    tips: [Column; 3],
    cells: [Column; 5],
    totals: [Column; 2],
    edges: [Column; 3],
}

impl Material<'_> {
    pub fn event_data(&self, event: EventId) -> EventData {
        let Weighed { groups, moments: all_moments, .. } = self.weighed;
        let own: Vec<usize> = (0..groups.len()).filter(|&group| groups[group].event == event).collect();
        let is_own = |moment: &&Moment| groups[moment.group as usize].event == event;
        let moments: Vec<&Moment> = all_moments.iter().filter(is_own).collect();
        // Events share the limits by their samples, but a rare one still gets enough to be useful.
        let allowance = |limit: usize| (limit * moments.len() / all_moments.len()).max(limit / 50);

        let own = &own;
        let getters = self.paths.each_ref().map(|paths| {
            move |stack: usize| (paths.of(&groups[own[stack]], self.roots[own[stack]]), groups[own[stack]].cost)
        });
        let stacks = getters.each_ref().map(|get| Stacks { labels: self.labels, count: own.len(), get });
        let mut max_nodes = MAX_NODES / self.weighed.events.len().min(10);
        let mut data = loop {
            let outlines = stacks.each_ref().map(|stacks| Outline::new(stacks, max_nodes));
            let (tips, places) = self.places(own, &outlines);
            let place = |moment: &Moment| places[moment.group as usize];
            let activity = Activity::new(self.weighed, &moments, place, allowance(MAX_CELLS));
            max_nodes = outlines.iter().map(|outline| outline.tree.nodes.len()).max().unwrap_or(0) / 4;
            if activity.cells.len() <= allowance(MAX_CELLS) || max_nodes < FEWEST_NODES {
                break EventData { event, outlines, tips, activity, totals: Vec::new(), edges: Vec::new() };
            }
        };
        if data.outlines[0].merging.is_some() {
            let totals = stacks[0].totals().into_iter().enumerate().filter(|&(_, total)| total > 0);
            data.totals = totals.map(|(label, total)| (LabelId::from_index(label), total)).collect();
            data.edges = stacks[0].edges(allowance(MAX_EDGES));
        }
        data
    }

    /// The distinct tips of the groups at `own`; and by group, its node in the first tree and its tip.
    fn places(&self, own: &[usize], [down, up]: &[Outline; 2]) -> (Vec<Tip>, Vec<(u32, u32)>) {
        let Weighed { profile, groups, .. } = self.weighed;
        let tip = |group: &Group<Owner>, node| Tip {
            node,
            function: self.paths[0].label(profile.frames[group.frame].call.function),
            site: self.sites.map_or(0, |sites| sites.at(group.frame)),
        };
        let mut sorted: Vec<(Tip, usize)> =
            (0..own.len()).map(|stack| (tip(&groups[own[stack]], up.ends[stack]), stack)).collect();
        sorted.par_sort_unstable();
        let (mut tips, mut places) = (Vec::new(), vec![(0, 0); groups.len()]);
        for alike in sorted.chunk_by(|left, right| left.0 == right.0) {
            alike.iter().for_each(|&(_, stack)| places[own[stack]] = (down.ends[stack], tips.len() as u32));
            tips.push(alike[0].0);
        }
        (tips, places)
    }
}

impl EventData {
    /// Every label that it refers to.
    pub fn labels(&self) -> impl Iterator<Item = LabelId> {
        let nodes = self.outlines.iter().flat_map(|outline| &outline.tree.nodes).map(|node| node.label);
        nodes.chain(self.tips.iter().map(|tip| tip.function)).chain(self.totals.iter().map(|&(label, _)| label))
    }

    pub fn pack(self, weighed: &Weighed, cast: &Cast, columns: &mut Columns) -> PackedEvent {
        let Self { event, outlines, tips, activity: Activity { axis, lanes, cells }, totals, edges } = self;
        let mut counts = vec![0_u32; lanes.len() * axis.map_or(1, |axis| axis.slices as usize)];
        cells.iter().for_each(|(cell, _)| counts[cell.slot as usize] += 1);
        let steps = cells.chunk_by(|left, right| left.0.slot == right.0.slot).flat_map(|slot| {
            slot.iter().scan(0, |previous, (cell, _)| Some(cell.node - std::mem::replace(previous, cell.node)))
        });
        PackedEvent {
            name: printable(&weighed.profile.event(event).name).into_owned(),
            unit: weighed.unit(event),
            axis,
            lanes,
            outlines: outlines.map(|outline| outline.pack(cast, columns)),
            tips: [
                columns.add(tips.iter().map(|tip| tip.node)),
                columns.add(tips.iter().map(|tip| cast.row(tip.function))),
                columns.add(tips.iter().map(|tip| tip.site)),
            ],
            cells: [
                columns.add(counts),
                columns.add(steps),
                columns.add(cells.iter().map(|(cell, _)| cell.tip)),
                columns.add(cells.iter().map(|(_, cost)| cost.samples)),
                columns.add(cells.iter().map(|(_, cost)| cost.period)),
            ],
            totals: [
                columns.add(totals.iter().map(|&(label, _)| cast.row(label))),
                columns.add(totals.iter().map(|&(_, weight)| weight)),
            ],
            edges: [
                columns.add(edges.iter().map(|&((caller, _), _)| cast.row(caller))),
                columns.add(edges.iter().map(|&((_, callee), _)| cast.row(callee))),
                columns.add(edges.iter().map(|&(_, weight)| weight)),
            ],
        }
    }
}
