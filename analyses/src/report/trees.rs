//! Call trees of a report's own stacks: flame graphs, and a row's graph in either order.
//!
//! [`super::CallGraphs`] is quicker for the report's own order, since the stacks are sorted that way.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::collect::Group;
use super::entrances::Entrances;
use super::paths::{Step, Unit, first_step, last_step};
use super::sites::SiteId;
use super::{Cell, EventTable, Node, Order, Report, Row};
use crate::profile::{Cost, FunctionId, Id};
use crate::text::printable;
use crate::visual::{CallTree, DEFAULT_MIN_WIDTH, Kind, Label, LabelId, Labels};

/// Builds trees for a report that has call graphs.
pub struct Trees<'report> {
    report: &'report Report,
    /// The labels of the graphs' frames follow each other, from `first_frame` on.
    labels: Labels,
    first_frame: u32,
    by_step: Vec<LabelId>,
    entrances: OnceLock<Entrances<'report>>,
}

/// The flame graph of one table's first event.
pub struct Flame {
    /// What its frames say.
    pub labels: Labels,
    /// Its frames.
    pub tree: CallTree,
    /// The function of each label that has one.
    pub functions: Vec<Option<FunctionId>>,
}

/// What is left of one stack.
#[derive(Clone)]
struct Walk<'all> {
    units: &'all [Unit],
    by_step: &'all [LabelId],
    root: Option<LabelId>,
    is_backward: bool,
}

impl Walk<'_> {
    #[inline]
    fn step(&mut self) -> Option<Step> {
        let (step, length) = if self.is_backward { last_step(self.units) } else { first_step(self.units) }?;
        self.units = if self.is_backward { &self.units[..self.units.len() - length] } else { &self.units[length..] };
        Some(step)
    }
}

impl Iterator for Walk<'_> {
    type Item = LabelId;

    #[inline]
    fn next(&mut self) -> Option<LabelId> {
        self.root.take().or_else(|| self.step().map(|step| self.by_step[step as usize]))
    }
}

impl<'report> Trees<'report> {
    /// Names the frames of the report's stacks.
    pub fn new(report: &'report Report) -> Self {
        let (steps, mut labels) = (&report.collected.steps, Labels::default());
        let first_frame = labels.len() as u32;
        for frame in (0..steps.nodes.count() as u32).map(SiteId) {
            let name = printable(&report.frame_name(frame)).into_owned();
            labels.intern(Label {
                name,
                namesake: frame.0,
                ..Label::of(&report.profile, report.frame_function(frame))
            });
        }
        let by_step = steps.meanings.iter().map(|meaning| LabelId(first_frame + meaning.node.0)).collect();
        Self { report, labels, first_frame, by_step, entrances: OnceLock::new() }
    }

    /// Does ahead of time the pass over all stacks that the first [`Self::graph`] needs.
    pub fn prepare_graphs(&self) {
        self.entrances();
    }

    fn entrances(&self) -> &Entrances<'report> {
        self.entrances.get_or_init(|| Entrances::new(self.report))
    }

    fn walk(&self, group: &Group, order: Order) -> Walk<'_> {
        let (units, is_backward) = (self.report.collected.paths.get(group.path), order != self.report.plan.stack_order);
        Walk { units, by_step: &self.by_step, root: None, is_backward }
    }

    /// In the report's order: the whole stack if its Self is in `site`, and else from where it first meets that.
    fn walk_from(&self, site: SiteId, group: &Group) -> Walk<'_> {
        let (meanings, mut walk) =
            (&self.report.collected.steps.meanings, self.walk(group, self.report.plan.stack_order));
        let mut ahead = walk.clone();
        while group.site != site && ahead.step().is_some_and(|step| meanings[step as usize].site != site) {
            walk.units = ahead.units;
        }
        walk
    }

    /// The flame graph of `table`, or of its rows with this cell of [`Report::thread_key`].
    ///
    /// With callers first, each thread is a root.
    pub fn flame(&self, table: &EventTable, order: Order, thread: Option<&Cell>) -> Flame {
        let Report { plan, collected, .. } = self.report;
        let place = self.report.thread_key();
        let place = place.map(|key| plan.keys[..key].iter().filter(|key| key.kind.running_aspect().is_none()).count());
        let (mut labels, mut stacks) = (self.labels.clone(), Vec::new());
        let sections = collected.groups.chunk_by(|left, right| left.section() == right.section());
        for section in sections.filter(|section| section[0].event == table.events[0]) {
            let cell = place.and_then(|place| collected.scopes.cells(section[0].scope).nth(place));
            if thread.is_none() || thread == cell {
                let root = cell.filter(|_| order == Order::Caller);
                let root = root.map(|cell| labels.intern(Label::new(cell.to_string().trim_start(), Kind::Thread)));
                stacks.extend(section.iter().map(|group| (Walk { root, ..self.walk(group, order) }, group.cost)));
            }
        }
        let total: Cost = stacks.iter().map(|(_, cost)| *cost).sum();
        let (tree, _) = CallTree::merge(&labels, stacks, (total.period as f64 * DEFAULT_MIN_WIDTH / 100.0) as u64);
        let function = |(id, _)| self.frame(id).map(|frame| self.report.frame_function(frame));
        Flame { functions: labels.entries().map(function).collect(), labels, tree }
    }

    fn frame(&self, label: LabelId) -> Option<SiteId> {
        label.0.checked_sub(self.first_frame).filter(|_| label.index() < self.labels.len()).map(SiteId)
    }

    /// The graph that a report with this order gives `row`, with the branches of at least `least_period`.
    pub fn graph(&self, table: &EventTable, row: &Row, order: Order, least_period: u64) -> Vec<Node> {
        let runs = self.entrances().of(row.site).filter(|(run, _)| run[0].section() == (table.events[0], row.scope));
        let stacks: Vec<_> = if order == self.report.plan.stack_order {
            let from_row = |group: &Group| (self.walk_from(row.site, group), group.cost);
            runs.flat_map_iter(|(run, _)| run.iter().map(from_row)).collect()
        } else {
            let walk = |units| Walk { units, by_step: &self.by_step, root: None, is_backward: true };
            runs.map(|(run, start)| (walk(start), run.iter().map(|group| group.cost).sum())).collect()
        };
        self.stretches(&CallTree::merge(&self.labels, stacks, least_period).0)
    }

    /// Joins the frames that neither branch nor have a sample, and puts the costliest branches first.
    fn stretches(&self, tree: &CallTree) -> Vec<Node> {
        let mut branches: Vec<(u32, usize, SiteId)> = (tree.parents().into_iter().zip(&tree.nodes).enumerate())
            .filter_map(|(index, (parent, node))| Some((parent, index, self.frame(node.label)?)))
            .collect();
        branches.sort_by_key(|&(parent, index, frame)| (parent, tree.nodes[index].total.period, Reverse(frame)));
        let under = |node: usize| -> Range<usize> {
            let before = |node: usize| branches.partition_point(|&(parent, ..)| (parent as usize) < node);
            before(node)..before(node + 1)
        };
        let (mut nodes, mut pending) = (Vec::new(), Vec::from_iter(under(0).map(|branch| (0, branch))));
        while let Some((depth, branch)) = pending.pop() {
            let (_, mut last, frame) = branches[branch];
            let (mut frames, total) = (vec![frame], tree.nodes[last].total);
            while let [(_, only, frame)] = branches[under(last)]
                && tree.nodes[only].total == total
            {
                frames.push(frame);
                last = only;
            }
            nodes.push(self.report.node(depth, &frames, total, tree.nodes[last].own));
            pending.extend(under(last).map(|branch| (depth + 1, branch)));
        }
        nodes
    }
}
