//! The flame graph, hanging from its root.

use std::cmp::Reverse;
use std::ops::Range;

use perfdig_analyses::profile::Id;
use perfdig_analyses::report::Flame;
use perfdig_analyses::text::{count_of, percent};
use perfdig_analyses::visual::{Colour, Node};
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use regex::Regex;

use super::code::Code;
use super::session::{FlameScope, Session};
use super::view::{KeyHelp, Reaction, View, draw_line, finder, keep_in_sight, motion};
use super::worker::Later;

const KEYS: &[KeyHelp] = &[
    ("←↓↑→", "move", "Move: down to the widest callee, up to the caller, sideways to a neighbour"),
    ("Enter", "zoom", "Give the frame the whole width"),
    ("a", "annotate", "Annotate the function"),
    ("v", "reverse", "Switch between callers and sampled functions at the root"),
    ("/", "search", "Mark the frames that have a text in their name, and tell their share"),
    ("Tab", "event", "Show the next event; Shift+Tab the previous one"),
    ("f", "", "Go back to the rows"),
];

const MATCH_COLOUR: Color = Color::Indexed(213);
const INK: Color = Color::Indexed(16);
/// All frames are light, so the selected one is dark. The underline is for terminals with no colours.
const SELECTED: Style = Style::new().fg(Color::Indexed(231)).bg(Color::Indexed(20)).bold().underlined();

pub struct FlameView {
    session: &'static Session,
    scope: FlameScope,
    flame: Later<Flame>,
    selected: usize,
    /// The nodes that were given the whole width, the present one last.
    zooms: Vec<usize>,
    finder: Option<Regex>,
    /// The nodes that were last drawn, in the tree's order, with their columns.
    placed: Vec<(usize, Range<u16>)>,
    top: usize,
    height: u16,
}

impl FlameView {
    pub fn new(session: &'static Session, scope: FlameScope) -> Self {
        let (selected, zooms, finder, placed, top, height) = Default::default();
        Self { session, flame: session.flame(&scope), scope, selected, zooms, finder, placed, top, height }
    }

    fn show(&mut self, scope: FlameScope) {
        *self = Self { finder: self.finder.take(), ..Self::new(self.session, scope) };
    }

    /// A period as a share of the event, as the report gives it.
    fn share(&self, period: u64) -> f64 {
        percent(period, self.session.report.tables[self.scope.table].totals[0].period)
    }

    /// The nodes that get at least one column. Those above the zoomed one get all.
    fn place(&self, nodes: &[Node], width: u16) -> Vec<(usize, Range<u16>)> {
        let root_index = self.zooms.last().copied().unwrap_or(0);
        let root = &nodes[root_index];
        let mut depth = root.depth + 1;
        let is_above =
            |&index: &usize| nodes[index].depth < depth && std::mem::replace(&mut depth, nodes[index].depth) > 0;
        let mut placed: Vec<_> = (0..=root_index).rev().filter(is_above).map(|index| (index, 0..width)).collect();
        placed.reverse();
        let column = |period: u64| {
            (percent(period.wrapping_sub(root.start), root.total.period) / 100.0 * f64::from(width)).round() as u16
        };
        let under = nodes.iter().enumerate().skip(root_index + 1).take_while(|(_, node)| node.depth > root.depth);
        let columns = under.map(|(index, node)| {
            (index, column(node.start)..column(node.start.wrapping_add(node.total.period)).min(width))
        });
        placed.extend(columns.filter(|(_, columns)| !columns.is_empty()));
        placed
    }

    /// The drawn node that is one step from the selected one.
    fn neighbour(&self, nodes: &[Node], key: KeyCode) -> Option<usize> {
        let (drawn, depth) = (self.placed.iter().map(|&(index, _)| index), nodes[self.selected].depth);
        let (mut before, mut after) =
            (drawn.clone().filter(|&index| index < self.selected), drawn.filter(|&index| index > self.selected));
        match key {
            KeyCode::Up => before.rfind(|&index| nodes[index].depth < depth),
            KeyCode::Left => before.rfind(|&index| nodes[index].depth == depth),
            KeyCode::Right => after.find(|&index| nodes[index].depth == depth),
            _ => {
                let under = after.take_while(|&index| nodes[index].depth > depth);
                under.min_by_key(|&index| (nodes[index].depth, Reverse(nodes[index].total.period)))
            }
        }
    }

    fn go(&mut self, nodes: &[Node], key: KeyCode, steps: usize) {
        for _ in 0..steps {
            let Some(next) = self.neighbour(nodes, key) else { break };
            self.selected = next;
        }
    }

    /// Whether each label matches the search.
    fn matches(&self, flame: &Flame) -> Vec<bool> {
        flame
            .labels
            .iter()
            .map(|label| self.finder.as_ref().is_some_and(|finder| finder.is_match(&label.name)))
            .collect()
    }

    /// Frames within a match are not counted again.
    fn matched_period(&self, flame: &Flame) -> u64 {
        let (matches, mut matched_depth, mut period) = (self.matches(flame), u32::MAX, 0_u64);
        for node in &flame.tree.nodes[1..] {
            if node.depth <= matched_depth {
                let is_match = matches[node.label.index()];
                matched_depth = if is_match { node.depth } else { u32::MAX };
                period = period.wrapping_add(if is_match { node.total.period } else { 0 });
            }
        }
        period
    }

    fn details(&self, flame: &Flame) -> String {
        let Node { label, total, own, .. } = flame.tree.nodes[self.selected];
        let (label, samples) = (&flame.labels[label], count_of(total.samples, "sample"));
        let binary = if label.binary.is_empty() { String::new() } else { format!(" in {}", label.binary) };
        format!(
            " {:.2}% ({samples}), self {:.2}%: {}{binary}",
            self.share(total.period),
            self.share(own.period),
            label.name
        )
    }
}

/// The nearest of the 216 colours that terminals without true colour have too.
fn terminal_colour(Colour(channels): Colour) -> Color {
    let level = |channel: u8| channel.saturating_sub(35) / 40;
    Color::Indexed(16 + channels.into_iter().fold(0, |index, channel| index * 6 + level(channel)))
}

impl View for FlameView {
    fn title(&self) -> String {
        let mut parts = vec![format!("Flame graph of {}", self.session.event_title(self.scope.table))];
        parts.extend(self.scope.thread.iter().map(|thread| format!("thread {}", thread.to_string().trim_start())));
        parts.extend(self.scope.is_reversed.then(|| "reversed".into()));
        if let Some(flame) = self.flame.get().filter(|_| self.finder.is_some()) {
            let bound = if flame.tree.merged_period() > 0 { "at least " } else { "" };
            parts.push(format!("matched {bound}{:.2}%", self.share(self.matched_period(flame))));
        }
        parts.join(" · ")
    }

    fn keys(&self) -> &'static [KeyHelp] {
        KEYS
    }

    fn draw(&mut self, area: Rect, screen: &mut Buffer) {
        let Some(flame) = self.flame.get() else {
            return draw_line(Line::from(" working…").italic(), 0, area, screen);
        };
        let [picture, details] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area);
        let (nodes, matches) = (&flame.tree.nodes, self.matches(flame));
        (self.placed, self.height) = (self.place(nodes, picture.width), picture.height);
        // What is under the selected frame stays in sight too.
        let depth = nodes[self.selected].depth as usize;
        self.top = keep_in_sight(self.top, depth, picture.height - picture.height / 2);
        let deepest = self.placed.iter().map(|&(index, _)| nodes[index].depth as usize).max().unwrap_or(0);
        self.top = self.top.min((deepest + 1).saturating_sub(picture.height.into()));
        for (index, columns) in &self.placed {
            let node = &nodes[*index];
            let row = (node.depth as usize).checked_sub(self.top).filter(|&row| row < picture.height.into());
            let Some(row) = row else { continue };
            let label = &flame.labels[node.label];
            let colour = if matches[node.label.index()] { MATCH_COLOUR } else { terminal_colour(Colour::of(label)) };
            let style = if *index == self.selected { SELECTED } else { Style::new().fg(INK).bg(colour) };
            let cell = Rect::new(picture.x + columns.start, picture.y + row as u16, columns.len() as u16, 1);
            draw_line(Line::styled(format!("▏{}", label.name), style), 0, cell, screen);
        }
        draw_line(Line::from(self.details(flame)).bold(), 0, details, screen);
    }

    fn press(&mut self, key: KeyCode) -> Reaction {
        let later = self.flame.clone();
        match (key, later.get()) {
            (KeyCode::Char('f'), _) => return Reaction::Back,
            (KeyCode::Char('/'), _) => return Reaction::Search,
            (KeyCode::Char('v'), _) => {
                self.show(FlameScope { is_reversed: !self.scope.is_reversed, ..self.scope.clone() })
            }
            (KeyCode::Tab | KeyCode::BackTab, _) => {
                let next = self.session.next_table(self.scope.table, key == KeyCode::BackTab);
                return next.map(|table| self.show(FlameScope { table, ..self.scope.clone() })).into();
            }
            (KeyCode::Esc, _) if self.finder.take().is_some() || self.zooms.pop().is_some() => {}
            (KeyCode::Enter, _) if self.zooms.last().copied().unwrap_or(0) == self.selected => {}
            (KeyCode::Enter, _) => self.zooms.push(self.selected),
            (KeyCode::Char('a'), Some(flame)) => {
                return match flame.functions[flame.tree.nodes[self.selected].label.index()] {
                    Some(function) => Code::open_frame(self.session, self.scope.table, function),
                    None => Reaction::Say("no function is selected".into()),
                };
            }
            (KeyCode::Left | KeyCode::Right, Some(flame)) => self.go(&flame.tree.nodes, key, 1),
            (_, flame) => match (motion(key, self.height), flame) {
                (Some(lines), Some(flame)) => self.go(
                    &flame.tree.nodes,
                    if lines < 0 { KeyCode::Up } else { KeyCode::Down },
                    lines.unsigned_abs(),
                ),
                _ => return Reaction::Unknown,
            },
        }
        Reaction::Done
    }

    fn search(&mut self, text: &str) {
        self.finder = finder(text);
    }
}
