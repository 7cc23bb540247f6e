//! Draws call graphs as perf does.

use std::cmp::Reverse;
use std::fmt::Write as _;

use super::graph::{Node, minus};
use super::options::{GraphOptions, GraphStyle, GraphValue};
use crate::profile::Cost;
use crate::text::{percent, printable};

const MARGIN: &str = "            ";
const BAR: &str = "|          ";
const GAP: &str = "           ";

/// One row's graph, and what is needed to draw it. Writing to a `String` cannot fail.
pub(super) struct Drawing<'all> {
    pub nodes: &'all [Node],
    pub options: &'all GraphOptions,
    /// The row's cost, and the event's.
    pub row: Cost,
    pub event: Cost,
    /// What stands between the frames of a folded stack.
    pub separator: &'all str,
}

/// The nodes under one other, while they are drawn.
struct Level {
    /// Their positions, last first.
    unwritten: Vec<usize>,
    /// What their shares are of.
    base: Cost,
    /// What a fractal graph shows as `[...]`: the part of `base` that is in none of them.
    rest: Option<Cost>,
    /// How much of the indentation belongs to the levels above.
    indent: usize,
}

impl Drawing<'_> {
    /// `least_period` is what a whole stack needs to be listed.
    pub fn push_to(&self, least_period: u64, text: &mut String) {
        match self.options.style {
            GraphStyle::Graph | GraphStyle::Fractal => self.push_tree(text),
            GraphStyle::Flat | GraphStyle::Folded => self.push_stacks(least_period, text),
            GraphStyle::None => {}
        }
    }

    fn value(&self, cost: Cost, base: Cost) -> String {
        match self.options.value {
            GraphValue::Percent => format!("{:.2}%", percent(cost.period, base.period)),
            GraphValue::Period => cost.period.to_string(),
            GraphValue::Count => cost.samples.to_string(),
        }
    }

    fn limit(&self) -> usize {
        self.options.print_limit.unwrap_or(usize::MAX)
    }

    /// The position of the node above each node.
    fn parents(&self) -> Vec<Option<usize>> {
        let mut above: Vec<usize> = Vec::new();
        let parent = |(index, node): (usize, &Node)| {
            above.truncate(node.depth);
            let parent = above.last().copied();
            above.push(index);
            parent
        };
        self.nodes.iter().enumerate().map(parent).collect()
    }

    fn level(&self, nodes: &[usize], whole: Cost, indent: usize) -> Level {
        let unwritten: Vec<usize> = nodes.iter().take(self.limit()).rev().copied().collect();
        let is_fractal = self.options.style == GraphStyle::Fractal;
        let rest = minus(whole, unwritten.iter().map(|&node| self.nodes[node].total).sum());
        let rest = (is_fractal && rest.period > 0 && !unwritten.is_empty()).then_some(rest);
        Level { unwritten, base: if is_fractal { whole } else { self.event }, rest, indent }
    }

    /// Stacks can be deeper than recursion may go, so this keeps its own list of levels.
    fn push_tree(&self, text: &mut String) {
        let (mut roots, mut children) = (Vec::new(), vec![Vec::new(); self.nodes.len()]);
        for (node, parent) in self.parents().into_iter().enumerate() {
            parent.map_or(&mut roots, |parent| &mut children[parent]).push(node);
        }
        let mut indent = MARGIN.to_owned();
        match roots[..] {
            [] => return,
            // A start that holds all of the row needs no percentage.
            [only] if self.nodes[only].total.period == self.row.period => {
                let _ = write!(text, "{MARGIN}|\n{MARGIN}---");
                indent += "   ";
                self.push_frames(only, &indent, text);
                roots.clone_from(&children[only]);
            }
            _ => {}
        }
        let mut levels = vec![self.level(&roots, self.row, indent.len())];
        while let Some(level) = levels.last_mut() {
            indent.truncate(level.indent);
            if let Some(index) = level.unwritten.pop() {
                let (node, is_last) = (&self.nodes[index], level.unwritten.is_empty() && level.rest.is_none());
                let (value, edge) = (self.value(node.total, level.base), if is_last { ' ' } else { '|' });
                let _ = write!(text, "{indent}{BAR}\n{indent}{edge}--{value}--");
                indent += if is_last { GAP } else { BAR };
                self.push_frames(index, &indent, text);
                levels.push(self.level(&children[index], minus(node.total, node.own), indent.len()));
            } else {
                if let Some(rest) = level.rest {
                    let _ = writeln!(text, "{indent} --{}--[...]", self.value(rest, level.base));
                }
                levels.pop();
            }
        }
        text.push('\n');
    }

    /// The first frame continues the current line.
    fn push_frames(&self, node: usize, indent: &str, text: &mut String) {
        for (index, frame) in self.nodes[node].frames.iter().enumerate() {
            text.extend([if index == 0 { "" } else { indent }, &printable(frame), "\n"]);
        }
    }

    /// Each whole stack with its own cost, costliest first.
    fn push_stacks(&self, least_period: u64, text: &mut String) {
        let has_cost = |&node: &usize| self.nodes[node].own.samples > 0 && self.nodes[node].own.period >= least_period;
        let mut ends: Vec<usize> = (0..self.nodes.len()).filter(has_cost).collect();
        ends.sort_by_key(|&node| Reverse(self.nodes[node].own.period));
        let parents = self.parents();
        for end in ends.into_iter().take(self.limit()) {
            let upward: Vec<usize> = std::iter::successors(Some(end), |&node| parents[node]).collect();
            let frames = upward.iter().rev().flat_map(|&node| &self.nodes[node].frames).map(|frame| printable(frame));
            let value = self.value(self.nodes[end].own, self.event);
            if self.options.style == GraphStyle::Folded {
                let frames: Vec<String> = frames.map(|frame| frame.replace(self.separator, ".")).collect();
                let _ = writeln!(text, "{value} {}", frames.join(self.separator));
            } else {
                let _ = writeln!(text, "{GAP}{value}");
                frames.for_each(|frame| text.extend([MARGIN, "    ", &frame, "\n"]));
                text.push('\n');
            }
        }
    }
}
