//! The flame graph of one profile.

use std::io::Write;

use super::facts;
use super::graph::{Cast, DEFAULT_MIN_WIDTH, Graph, Nodes, merging_note, period_at};
use super::labels::{Label, Labels};
use super::paths::{Direction, Paths};
use super::svg::write_svg;
use super::tree::CallTree;
use super::weighing::{Extras, Sampling, Weighed};
use crate::error::Error;
use crate::input::Input;
use crate::profile::{Cost, EventId};
use crate::text::{count_of, printable};

const OFF_CPU_EVENT: &str = "offcpu-time";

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
pub fn write_flame_graph(input: Input, options: &FlameOptions, out: &mut impl Write) -> Result<Vec<String>, Error> {
    let weighed = Weighed::load(input, &options.sampling, Extras { moments: options.time_order, lines: false })?;
    let profile = &weighed.profile;
    let events = if options.hot_cold { hot_and_cold(&weighed)? } else { vec![weighed.events[0]] };
    let drawn = weighed.groups.iter().filter(|group| events.contains(&group.event));
    let total: Cost = drawn.map(|group| group.cost).sum();
    let min_width = period_at(options.min_width, total.period);
    let mut labels = Labels::default();
    let tree = call_tree(&weighed, &events, options, min_width, &mut labels)?;

    let names = |events: &[EventId], separator| {
        events.iter().map(|&event| printable(&profile.event(event).name)).collect::<Vec<_>>().join(separator)
    };
    let mut own_notes = weighed.notes.clone();
    let others: Vec<EventId> = weighed.events.iter().copied().filter(|event| !events.contains(event)).collect();
    if !others.is_empty() {
        own_notes.push(format!("drew {}; --event chooses another: {}", names(&events, " and "), names(&others, ", ")));
    }
    if profile.stacks.count() == 1 {
        own_notes.push(facts::NO_STACKS.into());
    }
    let (unit, cast) = (weighed.unit(events[0]), Cast::new(&labels, tree.nodes.iter().map(|node| node.label)));
    let mut amounts = vec![names(&events, " + "), unit.amount(total.period as f64), count_of(total.samples, "sample")];
    amounts.dedup();
    amounts.extend(options.time_order.then(|| "in time order".into()));
    amounts.extend((options.direction == Direction::LeafFirst).then(|| "callers above the sampled function".into()));
    amounts.extend(facts::host(profile));
    let notes = profile.notes().into_iter().chain(own_notes.iter().cloned()).chain(merging_note(&tree, min_width));
    let graph = Graph {
        title: facts::title(&weighed, options.title.as_deref()),
        subtitle: amounts.join(" · "),
        notes: notes.map(|note| printable(&note).into_owned()).collect(),
        unit,
        is_icicle: options.icicle,
        is_reversed: options.direction == Direction::LeafFirst,
        nodes: Nodes::new(&tree, &cast),
        cast,
        changes: None,
    };
    write_svg(&graph, out)?;
    Ok(own_notes)
}

/// The event for CPU time, and that for off-CPU time.
fn hot_and_cold(weighed: &Weighed) -> Result<Vec<EventId>, Error> {
    let profile = &weighed.profile;
    let find = |is_cold: bool| {
        let mut clocks = weighed.events.iter().copied().filter(|&event| profile.counts_nanoseconds(event));
        clocks.find(|&event| (profile.event(event).name == OFF_CPU_EVENT) == is_cold)
    };
    let lacks = |what: &str| Error::Unanswerable(format!("a hot/cold graph needs {what}"));
    Ok(vec![
        find(false).ok_or_else(|| lacks("samples of CPU time; record with -e cpu-clock or -e task-clock"))?,
        find(true).ok_or_else(|| lacks("off-CPU time; record with --off-cpu, or add -e sched:sched_switch -g"))?,
    ])
}

/// The frames of a second event are off-CPU ones.
fn call_tree(
    weighed: &Weighed,
    events: &[EventId],
    options: &FlameOptions,
    min_width: u64,
    labels: &mut Labels,
) -> Result<CallTree, Error> {
    let (profile, groups) = (&weighed.profile, &weighed.groups);
    let paths_of = |is_off_cpu| {
        Paths::new(profile, options.direction, labels, |function| Label { is_off_cpu, ..Label::of(profile, function) })
    };
    let paths: Vec<Paths<'_>> = [false, true].into_iter().take(events.len()).map(paths_of).collect();
    let roots = weighed.roots(labels);
    let side = |group: usize| events.iter().position(|&event| event == groups[group].event);
    let path = |group: usize| Some(paths[side(group)?].of(&groups[group], roots[group]));
    if !options.time_order {
        let paths = (0..groups.len()).filter_map(|group| Some((path(group)?, groups[group].cost)));
        return Ok(CallTree::merge(labels, paths, min_width).0);
    }
    let mut moments: Vec<_> = weighed.moments.iter().filter(|moment| side(moment.group as usize).is_some()).collect();
    if moments.iter().any(|moment| weighed.time_of(moment).is_none()) {
        return Err(Error::Unanswerable("the samples have no times to order them by; record with -T".into()));
    }
    let ranks = labels.ranks();
    moments.sort_by_key(|moment| roots[moment.group as usize].map(|root| ranks[root.0 as usize]));
    let paths = moments.iter().filter_map(|moment| Some((path(moment.group as usize)?, Cost::of(moment.weight))));
    Ok(CallTree::in_sequence(paths, min_width))
}
