//! The flame graph and the page of a comparison.
//!
//! A frame is as wide as its cost before and after together. Widths then still add up, and code that vanished keeps
//! its place.

use std::io::{self, Write};
use std::ops::Range;

use hashbrown::HashMap;
use serde::Serialize;

use super::colours::Colour;
use super::graph::{Cast, Change, DEFAULT_MIN_WIDTH, Graph, Nodes, merging_note, period_at};
use super::inclusive::{MAX_EDGES, Stacks};
use super::labels::{Kind, Label, LabelId, Labels};
use super::page::{Columns, write_html};
use super::svg::write_svg;
use super::tree::CallTree;
use super::units::Unit;
use crate::diff::{self, Candidate, Comparison, Estimate, Measure, Row, Verdict};
use crate::profile::{Cost, FunctionKind, Id};
use crate::text::{count_of, printable};

/// Costs can be fractions, and a tree's widths cannot. Both sides together get this many steps.
const WHOLE_WIDTH: u64 = 1 << 50;

const UNCHANGED: Colour = Colour::hex(0xdddcd9);
const WORSE: Colour = Colour::hex(0xf4665c);
const BETTER: Colour = Colour::hex(0x58a0f2);
/// How much of the full colour goes to a frame that changed only through what it calls.
const THROUGH_CALLEES: f64 = 0.28;
/// A change of this fraction or more gets the full colour.
const LARGE_CHANGE: f64 = 0.5;

/// Writes the differential flame graph as SVG. Only changes beyond noise are coloured.
pub fn write_diff_flame_graph(comparison: &Comparison, out: &mut impl Write) -> io::Result<()> {
    let mut graph = Difference::new(comparison).graph([]);
    graph.notes.splice(..0, notes(comparison));
    write_svg(&graph, out)
}

#[derive(Serialize)]
struct Page {
    title: String,
    facts: [(&'static str, String); 3],
    notes: Vec<String>,
    rows: Vec<ComparedRow>,
    calls: [Calls; 2],
    graph: Graph,
}

#[derive(Serialize)]
struct ComparedRow {
    label: u32,
    own: Change,
    total: Option<Change>,
}

#[derive(Serialize)]
struct Calls {
    callers: Vec<u32>,
    callees: Vec<u32>,
    /// Short, so that equal costs on both sides are equal here.
    weights: Vec<f32>,
}

/// Writes the HTML report of a comparison.
pub fn write_diff_page(comparison: &Comparison, out: &mut impl Write) -> io::Result<()> {
    let difference = Difference::new(comparison);
    let graph = difference.graph(difference.labels.entries().map(|(id, _)| id));
    let row = |(row, &label): (&Row, &LabelId)| ComparedRow {
        label: graph.cast.row(label),
        own: change(comparison, &row.self_cost, row.self_cost.verdict),
        total: row.children.map(|total| change(comparison, &total, total.verdict)),
    };
    let rows: Vec<ComparedRow> = comparison.rows.iter().zip(&difference.by_row).map(row).collect();
    let [before, after] = comparison.runs.map(|runs| count_of(runs as u64, "run"));
    let [shared, low, high] = [comparison.shared.ratio, comparison.shared.interval[0], comparison.shared.interval[1]]
        .map(|ratio| format!("{:+.1}%", 100.0 * (ratio - 1.0)));
    let facts = [
        ("Runs", format!("{before} before, {after} after")),
        ("Total", [comparison.total.before, comparison.total.after].map(|cost| graph.unit.amount(cost)).join(" → ")),
        ("Shared change", format!("{shared} ({low} to {high}) in all functions alike; an own change leaves it out")),
    ];
    let calls = difference.calls(&graph.cast);
    let page = Page { title: graph.title.clone(), facts, notes: notes(comparison), rows, calls, graph };
    write_html(&page.title, &page, Columns::default(), out)
}

fn notes(comparison: &Comparison) -> Vec<String> {
    comparison.notes.iter().map(|note| printable(note).into_owned()).collect()
}

/// One distinct stack of one run.
struct RunStack {
    /// Its stretch of [`Difference::steps`].
    steps: Range<usize>,
    run: usize,
    measure: Measure,
}

/// The stacks of all runs, those before first.
struct Difference<'a> {
    comparison: &'a Comparison,
    labels: Labels,
    by_row: Vec<LabelId>,
    steps: Vec<LabelId>,
    stacks: Vec<RunStack>,
}

impl<'a> Difference<'a> {
    fn new(comparison: &'a Comparison) -> Self {
        let mut labels = Labels::default();
        let by_row: Vec<LabelId> = comparison.rows.iter().zip(0..).map(|row| labels.intern(label(row))).collect();
        let (mut steps, mut stacks, mut threads) = (Vec::new(), Vec::new(), HashMap::<String, LabelId>::new());
        comparison.for_each_path(|path| {
            let start = steps.len();
            if !path.thread.is_empty() {
                let new_thread = || labels.intern(Label::new(path.thread, Kind::Thread));
                steps.push(*threads.entry_ref(path.thread).or_insert_with(new_thread));
            }
            steps.extend(path.is_truncated.then_some(LabelId::TRUNCATED));
            steps.extend(path.rows.iter().rev().map(|&row| by_row[row as usize]));
            stacks.push(RunStack { steps: start..steps.len(), run: path.run, measure: path.measure });
        });
        stacks.sort_by_key(|stack| stack.run);
        Self { comparison, labels, by_row, steps, stacks }
    }

    /// The mean cost of a run that one step of width stands for.
    fn cost_per_step(&self) -> f64 {
        (self.comparison.total.before + self.comparison.total.after) / WHOLE_WIDTH as f64
    }

    fn path(&self, stack: &RunStack) -> (impl Iterator<Item = LabelId> + Send + use<'_>, Cost) {
        let runs = self.comparison.runs;
        let mean = stack.measure.cost / runs[usize::from(stack.run >= runs[0])] as f64;
        let cost = Cost { samples: stack.measure.samples, period: (mean / self.cost_per_step()).round() as u64 };
        (self.steps[stack.steps.clone()].iter().copied(), cost)
    }

    /// The cost of each call before, and after.
    fn calls(&self, cast: &Cast) -> [Calls; 2] {
        let first_after = self.stacks.partition_point(|stack| stack.run < self.comparison.runs[0]);
        <[_; 2]>::from(self.stacks.split_at(first_after)).map(|side| {
            let get = |stack: usize| self.path(&side[stack]);
            let edges = Stacks { labels: &self.labels, count: side.len(), get: &get }.edges(MAX_EDGES);
            Calls {
                callers: edges.iter().map(|&((caller, _), _)| cast.row(caller)).collect(),
                callees: edges.iter().map(|&((_, callee), _)| cast.row(callee)).collect(),
                weights: edges.iter().map(|&(_, steps)| (steps as f64 * self.cost_per_step()) as f32).collect(),
            }
        })
    }

    /// `listed` are labels for the cast, whether or not a frame has them.
    fn graph(&self, listed: impl IntoIterator<Item = LabelId>) -> Graph {
        let (comparison, min_width) = (self.comparison, period_at(DEFAULT_MIN_WIDTH, WHOLE_WIDTH));
        let (tree, ends) = CallTree::merge(&self.labels, self.stacks.iter().map(|stack| self.path(stack)), min_width);
        let mut cast = Cast::new(&self.labels, tree.nodes.iter().map(|node| node.label).chain(listed));
        cast.legend = vec![
            ("slower or new", WORSE),
            ("slower in callees", UNCHANGED.towards(WORSE, THROUGH_CALLEES)),
            (no_change(comparison), UNCHANGED),
            ("faster in callees", UNCHANGED.towards(BETTER, THROUGH_CALLEES)),
            ("faster or gone", BETTER),
        ];
        Graph {
            title: format!("What changed in {}", printable(&comparison.event)),
            subtitle: printable(&comparison.headline()).into_owned(),
            notes: merging_note(&tree, min_width).into_iter().collect(),
            unit: match comparison.unit {
                diff::Unit::Nanoseconds => Unit::Nanoseconds,
                diff::Unit::Count => Unit::Count("events".into()),
                diff::Unit::Samples => Unit::Samples,
            },
            is_icicle: false,
            is_reversed: false,
            nodes: Nodes::new(&tree, &cast),
            cast,
            totals: Vec::new(),
            changes: Some(self.changes(&tree, &ends)),
        }
    }

    fn changes(&self, tree: &CallTree, ends: &[u32]) -> Vec<Change> {
        let comparison = self.comparison;
        let mut own_by_run = vec![vec![Measure::default(); tree.nodes.len()]; comparison.runs.iter().sum()];
        self.stacks.iter().zip(ends).for_each(|(stack, &end)| own_by_run[stack.run][end as usize] += stack.measure);
        let mut row_of = vec![None; self.labels.len()];
        self.by_row.iter().enumerate().for_each(|(row, label)| row_of[label.index()] = Some(row));
        let row = |node: usize| row_of[tree.nodes[node].label.index()];
        let judge = |runs: &[Vec<Measure>]| {
            let candidate = |node| Candidate { row: row(node), by_run: runs.iter().map(|run| run[node]).collect() };
            comparison.judge(&(0..tree.nodes.len()).map(candidate).collect::<Vec<_>>())
        };
        let totals = judge(&own_by_run.iter().map(|run| tree.sum_up(run.clone())).collect::<Vec<_>>());
        let node_change = |(node, (own, total)): (usize, (&Estimate, &Estimate))| {
            let of_function = row(node).map_or(Verdict::Unclear, |row| comparison.rows[row].self_cost.verdict);
            frame_change(comparison, own, total, of_function)
        };
        let mut changes: Vec<Change> = judge(&own_by_run).iter().zip(&totals).enumerate().map(node_change).collect();
        // Only the total is judged with the shared change left in.
        changes[0] = change(comparison, &comparison.total, comparison.total.verdict);
        changes
    }
}

fn label((row, index): (&Row, u32)) -> Label {
    let name = row.label();
    let function = if name.starts_with('[') { FunctionKind::Unknown } else { FunctionKind::Symbol };
    let binary = printable(row.dso.as_deref().unwrap_or_default()).into_owned();
    Label { binary, namesake: index, ..Label::new(&name, Kind::of(function, row.origin)) }
}

/// Where all functions changed alike, "within noise" would deny that change.
fn no_change(comparison: &Comparison) -> &'static str {
    if comparison.shared.verdict.is_change() { "unclear" } else { "within noise" }
}

fn full_colour(verdict: Verdict) -> Colour {
    if verdict.is_worse() { WORSE } else { BETTER }
}

fn change(comparison: &Comparison, estimate: &Estimate, verdict: Verdict) -> Change {
    let size = estimate.own_fraction().map_or(1.0, |fraction| (fraction.abs() / LARGE_CHANGE).min(1.0));
    let (text, colour) = match verdict {
        Verdict::Unclear => (no_change(comparison), UNCHANGED),
        _ => (verdict.name(), UNCHANGED.towards(full_colour(verdict), 0.6 + 0.4 * size)),
    };
    let &Estimate { before, after, own, own_interval: interval, .. } = estimate;
    Change { before, after, own, interval, is_change: verdict.is_change(), verdict: text.into(), colour }
}

/// The costs are the frame's totals. Its colour is strong if its own code changed, and pale if only its callees did.
fn frame_change(comparison: &Comparison, own: &Estimate, total: &Estimate, of_function: Verdict) -> Change {
    // Once a function is known to have changed, a plain interval is enough to tell in which of its frames.
    let [low, high] = own.own_interval;
    let own_verdict = match of_function {
        Verdict::Slower | Verdict::New if low > 0.0 && !own.verdict.is_change() => of_function,
        Verdict::Faster | Verdict::Gone if high < 0.0 && !own.verdict.is_change() => of_function,
        _ => own.verdict,
    };
    let whole = change(comparison, total, total.verdict);
    match (total.verdict, own_verdict) {
        (Verdict::New | Verdict::Gone, _) | (Verdict::Unclear, Verdict::Unclear) => whole,
        (_, Verdict::Unclear) => {
            let colour = UNCHANGED.towards(full_colour(total.verdict), THROUGH_CALLEES);
            Change { verdict: format!("{} in callees", whole.verdict), colour, ..whole }
        }
        _ => {
            let Change { verdict, colour, .. } = change(comparison, own, own_verdict);
            Change { verdict: format!("{verdict} in its own code"), colour, is_change: true, ..whole }
        }
    }
}
