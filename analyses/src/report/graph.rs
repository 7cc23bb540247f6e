//! Builds the call graphs of rows, and only as far as their branches pass the threshold.
//!
//! The groups are sorted by path, so those with a common start are neighbours. A row's graph is therefore fed by a
//! few runs of groups, and a run moves through the graph as one until its paths part.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use super::collect::Group;
use super::options::{GraphKey, GraphStyle};
use super::paths::{Unit, common_start, first_step, walk};
use super::scopes::ScopeId;
use super::sites::SiteId;
use super::sums::task_length;
use super::{EventTable, Report, Row};
use crate::profile::{Cost, FunctionId};

/// A stretch of calls that neither branches nor has a sample before its end.
#[derive(Clone, Debug)]
pub struct Node {
    /// How many nodes stand above it.
    pub depth: usize,
    /// The names of its frames, in the report's stack order. There is at least one.
    pub frames: Vec<String>,
    /// The function of each frame. Inlined functions of one name share a node, and this is any one of them.
    pub functions: Vec<FunctionId>,
    /// The stacks that go through it.
    pub total: Cost,
    /// Those that end in it.
    pub own: Cost,
}

/// What feeds the call graphs of one table's rows. See [`Report::call_graphs`].
pub struct CallGraphs<'report> {
    report: &'report Report,
    /// The cost of all groups before each one, and of all.
    costs_before: Vec<Cost>,
    /// By row, in pieces as tasks found them.
    runs: Vec<Vec<Vec<Run>>>,
    pub(super) least_period: u64,
}

/// Neighbouring groups whose paths agree before `position`, and enter a graph there.
#[derive(Clone, Copy)]
struct Run {
    start: u32,
    end: u32,
    position: u32,
}

/// A run on its way through a graph.
#[derive(Clone, Copy)]
struct Walker<'report> {
    run: Run,
    /// The steps from `position` on that all its paths share.
    shared: &'report [Unit],
    cost: Cost,
}

/// The walkers that go on to one frame.
struct Fork<'report> {
    frame: SiteId,
    cost: Cost,
    walkers: Vec<Walker<'report>>,
}

pub(super) fn minus(left: Cost, right: Cost) -> Cost {
    Cost { samples: left.samples - right.samples, period: left.period.wrapping_sub(right.period) }
}

impl Report {
    /// Prepares the call graphs of `table`'s rows, which is one pass over its stacks.
    pub fn call_graphs(&self, table: &EventTable) -> CallGraphs<'_> {
        let is_absolute = self.plan.graph.style != GraphStyle::Fractal;
        let least_share = if is_absolute { self.plan.graph_threshold() / 100.0 } else { 0.0 };
        let least_period = (table.totals[0].period as f64 * least_share) as u64;
        let has_graph = |row: &Row| self.plan.has_graphs() && row.costs[0].children.period >= least_period;
        let mut wanted: HashMap<ScopeId, Vec<(SiteId, usize)>> = HashMap::default();
        for (index, row) in table.rows.iter().enumerate().filter(|(_, row)| has_graph(row)) {
            wanted.entry(row.scope).or_default().push((row.site, index));
        }
        let mut graphs = CallGraphs { report: self, costs_before: Vec::new(), runs: Vec::new(), least_period };
        if wanted.is_empty() {
            return graphs;
        }

        let groups = &self.collected.groups;
        let event = table.events[0];
        let own = groups.partition_point(|group| group.event < event)..groups.partition_point(|g| g.event <= event);
        let length = task_length(own.len());
        let starts = own.clone().into_par_iter().step_by(length);
        let found: Vec<_> = starts.map(|start| self.find_runs(start..own.end.min(start + length), &wanted)).collect();
        graphs.runs.resize(table.rows.len(), Vec::new());
        found.into_iter().flatten().for_each(|(row, runs)| graphs.runs[row].push(runs));
        let mut sum = Cost::default();
        graphs.costs_before.push(sum);
        graphs.costs_before.extend(groups[..own.end].iter().map(|group| {
            sum += group.cost;
            sum
        }));
        graphs
    }

    pub(super) fn frame_name(&self, frame: SiteId) -> String {
        self.collected.steps.nodes.node_name(&self.profile, frame, self.plan.graph.key == GraphKey::Address)
    }

    pub(super) fn frame_function(&self, frame: SiteId) -> FunctionId {
        self.collected.steps.nodes.spot(frame).call.function
    }

    pub(super) fn node(&self, depth: usize, frames: &[SiteId], total: Cost, own: Cost) -> Node {
        let (frames, functions) =
            frames.iter().map(|&frame| (self.frame_name(frame), self.frame_function(frame))).unzip();
        Node { depth, frames, functions, total, own }
    }

    /// The runs among these groups for each wanted row of their scopes.
    fn find_runs(
        &self,
        range: Range<usize>,
        wanted: &HashMap<ScopeId, Vec<(SiteId, usize)>>,
    ) -> Vec<(usize, Vec<Run>)> {
        let mut places = vec![u32::MAX; self.collected.sites.count()];
        let (mut found, mut start) = (Vec::new(), range.start);
        for section in self.collected.groups[range].chunk_by(|left, right| left.scope == right.scope) {
            if let Some(rows) = wanted.get(&section[0].scope) {
                rows.iter().zip(0..).for_each(|((site, _), place)| places[site.0 as usize] = place);
                let mut runs = vec![Vec::new(); rows.len()];
                self.add_runs(section, start as u32, &places, &mut runs);
                rows.iter().for_each(|(site, _)| places[site.0 as usize] = u32::MAX);
                found.extend(rows.iter().map(|&(_, row)| row).zip(runs).filter(|(_, runs)| !runs.is_empty()));
            }
            start += section.len();
        }
        found
    }

    /// As in perf, a stack enters the graph of its Self row whole, and that of a caller where it first meets it.
    fn add_runs(&self, section: &[Group], start: u32, places: &[u32], runs: &mut [Vec<Run>]) {
        let meanings = &self.collected.steps.meanings;
        let mut previous: &[Unit] = &[];
        for ((group, path), index) in self.collected.with_paths(section).zip(start..) {
            let common = common_start(previous, path) as u32;
            let mut enter = |site: SiteId, position: u32| {
                let Some(runs) = runs.get_mut(places[site.0 as usize] as usize) else { return };
                match runs.last_mut() {
                    Some(run) if run.end > index => {}
                    Some(run) if run.end == index && run.position == position && position <= common => run.end += 1,
                    _ => runs.push(Run { start: index, end: index + 1, position }),
                }
            };
            enter(group.site, 0);
            if self.plan.has_children {
                walk(path).for_each(|(position, step)| enter(meanings[step as usize].site, position as u32));
            }
            previous = path;
        }
    }
}

impl<'report> CallGraphs<'report> {
    /// A measure of the work in a row's graph; 0 if it has none.
    pub(super) fn size(&self, row: usize) -> usize {
        self.runs.get(row).into_iter().flatten().flatten().map(|run| (run.end - run.start) as usize).sum()
    }

    /// The graph of the table's row at this position. Each node is followed by those under it, costliest first.
    pub fn of_row(&self, row: usize) -> Vec<Node> {
        let runs = self.runs.get(row).into_iter().flatten().flatten();
        let walkers: Vec<_> = runs.map(|&run| self.walker(run)).collect();
        let mut nodes = Vec::new();
        let mut pending: Vec<_> = self.forks(walkers).1.into_iter().map(|fork| (0, fork)).collect();
        while let Some((depth, Fork { frame, cost: total, mut walkers })) = pending.pop() {
            let mut frames = vec![frame];
            let (own, forks) = loop {
                let (own, mut forks) = self.forks(walkers);
                let Some(only) = forks.pop_if(|fork| fork.cost.samples == total.samples) else { break (own, forks) };
                frames.push(only.frame);
                walkers = only.walkers;
            };
            nodes.push(self.report.node(depth, &frames, total, own));
            pending.extend(forks.into_iter().map(|fork| (depth + 1, fork)));
        }
        nodes
    }

    fn path_of(&self, group: &Group, position: u32) -> &'report [Unit] {
        &self.report.collected.paths.get(group.path)[position as usize..]
    }

    fn walker(&self, run: Run) -> Walker<'report> {
        let (start, end) = (run.start as usize, run.end as usize);
        let groups = &self.report.collected.groups[start..end];
        let first = self.path_of(&groups[0], run.position);
        let shared = match groups {
            [_, .., last] => &first[..common_start(first, self.path_of(last, run.position))],
            _ => first,
        };
        Walker { run, shared, cost: minus(self.costs_before[end], self.costs_before[start]) }
    }

    /// Replaces the walkers whose paths part here with ones that share a next step. Returns the cost that ends here.
    fn split(&self, walkers: &mut Vec<Walker<'report>>) -> Cost {
        let (mut ended, mut parts) = (Cost::default(), Vec::new());
        walkers.retain(|walker| {
            let Run { mut start, end, position } = walker.run;
            if !walker.shared.is_empty() {
                return true;
            } else if end - start == 1 {
                ended += walker.cost;
                return false;
            }
            while start < end {
                let groups = &self.report.collected.groups[start as usize..end as usize];
                let next_step = |group: &Group| first_step(self.path_of(group, position));
                let step = next_step(&groups[0]);
                let length = groups.partition_point(|group| next_step(group) == step) as u32;
                let part = self.walker(Run { start, end: start + length, position });
                if step.is_some() {
                    parts.push(part)
                } else {
                    ended += part.cost
                }
                start += length;
            }
            false
        });
        walkers.append(&mut parts);
        ended
    }

    /// Moves the walkers on by a step. Returns the cost that ends here, and the forks that pass, cheapest first.
    fn forks(&self, mut walkers: Vec<Walker<'report>>) -> (Cost, Vec<Fork<'report>>) {
        let ended = self.split(&mut walkers);
        let meanings = &self.report.collected.steps.meanings;
        // A loop of its own, so that the processor can wait for many paths at once.
        let advance = |walker: &mut Walker<'_>| {
            let (step, length) = first_step(walker.shared).expect("splitting leaves each walker a step");
            (walker.run.position, walker.shared) = (walker.run.position + length as u32, &walker.shared[length..]);
            meanings[step as usize].node
        };
        let frames: Vec<SiteId> = walkers.iter_mut().map(advance).collect();
        let mut costs: HashMap<SiteId, Cost> = HashMap::default();
        for (frame, neighbours) in by_frame(&frames, &walkers) {
            *costs.entry(frame).or_default() += neighbours.iter().map(|walker| walker.cost).sum();
        }

        let plan = &self.report.plan;
        let least_period = match plan.graph.style {
            GraphStyle::Fractal => {
                let all: Cost = costs.values().copied().sum();
                (all.period as f64 * plan.graph_threshold() / 100.0).ceil() as u64
            }
            _ => self.least_period,
        };
        let passing = costs.into_iter().filter(|(_, cost)| cost.period >= least_period);
        let mut forks: Vec<_> = passing.map(|(frame, cost)| Fork { frame, cost, walkers: Vec::new() }).collect();
        forks.sort_unstable_by_key(|fork| fork.frame);
        for (frame, neighbours) in by_frame(&frames, &walkers) {
            if let Ok(fork) = forks.binary_search_by_key(&frame, |fork| fork.frame) {
                forks[fork].walkers.extend_from_slice(neighbours);
            }
        }
        forks.sort_unstable_by_key(|fork| (fork.cost.period, Reverse(fork.frame)));
        (ended, forks)
    }
}

/// Cuts `walkers` into neighbours that go on to the same one of `frames`.
fn by_frame<'all, 'report>(
    frames: &'all [SiteId],
    mut walkers: &'all [Walker<'report>],
) -> impl Iterator<Item = (SiteId, &'all [Walker<'report>])> {
    frames.chunk_by(SiteId::eq).map(move |same| (same[0], walkers.split_off(..same.len()).unwrap_or_default()))
}
