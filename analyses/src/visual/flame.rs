//! The flame graph of one profile.

use std::collections::BTreeMap;
use std::io::Write;

use perfdig_parser::Event;

use super::facts;
use super::graph::{Cast, DEFAULT_MIN_WIDTH, Graph, Nodes, merging_note, period_at};
use super::inclusive::Stacks;
use super::labels::{Label, LabelId, Labels};
use super::paths::{Direction, Paths};
use super::svg::write_svg;
use super::tree::CallTree;
use super::weighing::{Extras, Sampling, Weighed};
use super::weight::Weight;
use crate::error::Error;
use crate::input::Input;
use crate::profile::{Cost, EventId, Id};
use crate::text::{count_of, printable};

/// How to draw a flame graph.
#[derive(Clone, Debug)]
pub struct FlameOptions {
    /// What to load.
    pub sampling: Sampling,
    /// Whether callers or sampled functions are at the root.
    pub direction: Direction,
    /// Hangs the graph from the top.
    pub icicle: bool,
    /// Orders frames by time, and not by name.
    pub time_order: bool,
    /// Draws off-CPU time beside CPU time.
    pub hot_cold: bool,
    /// Frames below this percentage of the total are merged.
    pub min_width: f64,
    /// Replaces the default title.
    pub title: Option<String>,
}

impl Default for FlameOptions {
    fn default() -> Self {
        let (sampling, direction, icicle, time_order, hot_cold, title) = Default::default();
        Self { sampling, direction, icicle, time_order, hot_cold, min_width: DEFAULT_MIN_WIDTH, title }
    }
}

/// Loads `input` and writes its flame graph as SVG. Returns what the user should know beyond the profile's notes.
pub fn write_flame_graph(mut input: Input, options: &FlameOptions, out: &mut impl Write) -> Result<Vec<String>, Error> {
    let mut sampling = options.sampling.clone();
    if options.hot_cold {
        input.add_off_cpu_time()?;
        sampling.weight = Weight::Time;
    }
    let weighed = Weighed::load(input, &sampling, Extras { moments: options.time_order, lines: false })?;
    let events = if options.hot_cold { hot_and_cold(&weighed)? } else { vec![weighed.events[0]] };
    let Drawing { labels, tree, min_width, totals } = Drawing::new(&weighed, &events, options)?;

    let mut own_notes = weighed.notes.clone();
    let others: Vec<EventId> = weighed.events.iter().copied().filter(|event| !events.contains(event)).collect();
    if !others.is_empty() {
        let (drawn, others) = (names(&weighed, &events).join(" and "), names(&weighed, &others).join(", "));
        own_notes.push(format!("drew {drawn}; --event chooses another: {others}"));
    }
    let notes = weighed.profile.notes().into_iter().chain(own_notes.clone()).chain(merging_note(&tree, min_width));
    let cast = Cast::new(&labels, tree.nodes.iter().map(|node| node.label).chain(totals.keys().copied()));
    let graph = Graph {
        title: facts::title(&weighed, options.title.as_deref()),
        subtitle: subtitle(&weighed, &events, tree.total(), options),
        notes: notes.map(|note| printable(&note).into_owned()).collect(),
        unit: weighed.unit(events[0]),
        is_icicle: options.icicle,
        is_reversed: options.direction == Direction::LeafFirst,
        nodes: Nodes::new(&tree, &cast),
        totals: totals.into_iter().map(|(label, total)| (cast.row(label), total)).collect(),
        cast,
        changes: None,
    };
    write_svg(&graph, out)?;
    Ok(own_notes)
}

fn names<'a>(weighed: &'a Weighed, events: &[EventId]) -> Vec<&'a str> {
    events.iter().map(|&event| weighed.profile.event(event).name.as_str()).collect()
}

fn subtitle(weighed: &Weighed, events: &[EventId], total: Cost, options: &FlameOptions) -> String {
    let amount = weighed.unit(events[0]).amount(total.period as f64);
    let mut parts = vec![names(weighed, events).join(" + "), amount, count_of(total.samples, "sample")];
    parts.dedup();
    parts.extend(options.time_order.then(|| "in time order".into()));
    parts.extend((options.direction == Direction::LeafFirst).then(|| "from sampled functions to callers".into()));
    parts.extend(facts::host(&weighed.profile));
    printable(&parts.join(" · ")).into_owned()
}

/// The event for CPU time, and that for off-CPU time.
fn hot_and_cold(weighed: &Weighed) -> Result<Vec<EventId>, Error> {
    let is_cold = |event: &EventId| weighed.profile.event(*event).name == Event::OFF_CPU_TIME;
    let find = |wants_cold: bool| weighed.events.iter().copied().find(|event| is_cold(event) == wants_cold);
    let lacks = |what: &str| Error::Unanswerable(format!("a hot/cold graph needs {what}"));
    Ok(vec![
        find(false).ok_or_else(|| lacks("samples of CPU time; record with -e cpu-clock"))?,
        find(true).ok_or_else(|| lacks("off-CPU time, and no thread was seen to wait"))?,
    ])
}

struct Drawing {
    labels: Labels,
    tree: CallTree,
    min_width: u64,
    /// If frames were merged, the exact totals of the labels that reach `min_width`: a search still finds those.
    totals: BTreeMap<LabelId, u64>,
}

impl Drawing {
    /// The frames of a second event are off-CPU ones.
    fn new(weighed: &Weighed, events: &[EventId], options: &FlameOptions) -> Result<Self, Error> {
        let (profile, groups, mut labels) = (&weighed.profile, &weighed.groups, Labels::default());
        let paths_of = |is_off_cpu| {
            let label = |function| Label { is_off_cpu, ..Label::of(profile, function) };
            Paths::new(profile, options.direction, &mut labels, label)
        };
        let paths: Vec<Paths<'_>> = [false, true].into_iter().take(events.len()).map(paths_of).collect();
        let roots = weighed.roots(&mut labels);
        let is_drawn = |group: u32| events.contains(&groups[group as usize].event);
        let path = |group: u32| {
            let (root, group) = (roots[group as usize], &groups[group as usize]);
            paths[usize::from(group.event != events[0])].of(group, root)
        };
        let drawn: Vec<u32> = (0..groups.len() as u32).filter(|&group| is_drawn(group)).collect();
        let get = |stack: usize| (path(drawn[stack]), groups[drawn[stack] as usize].cost);
        let stacks = Stacks { labels: &labels, count: drawn.len(), get: &get };
        let min_width = period_at(options.min_width, stacks.weight());
        let tree = if options.time_order {
            let mut moments: Vec<_> = weighed.moments.iter().filter(|moment| is_drawn(moment.group)).collect();
            if moments.iter().any(|moment| weighed.time_of(moment).is_none()) {
                return Err(Error::Unanswerable("the samples have no times to order them by".into()));
            }
            let ranks = labels.ranks();
            moments.sort_by_key(|moment| roots[moment.group as usize].map(|root| ranks[root.index()]));
            CallTree::in_sequence(moments.iter().map(|moment| (path(moment.group), Cost::of(moment.weight))), min_width)
        } else {
            stacks.tree(min_width).0
        };
        let totals = if tree.merged_period() > 0 { stacks.totals() } else { Vec::new() };
        let totals = (0..).map(LabelId).zip(totals).filter(|&(_, total)| total >= min_width).collect();
        Ok(Self { labels, tree, min_width, totals })
    }
}
