//! Which lines of a table are open, and where the cursor is.
//!
//! A position is an entry and a line within it, so nothing depends on the size of graphs that are off the screen.

use std::collections::{HashMap, HashSet};

use perfdig_analyses::report::{EventTable, Heading, Node, Order, Row};
use rayon::prelude::*;

use super::session::Session;
use super::worker::Later;

/// One line on the screen.
#[derive(Clone, Copy, PartialEq)]
pub enum Item {
    /// A row, or a heading of a hierarchy.
    Entry,
    /// Stands for a graph that is not there, and tells why.
    Remark(&'static str),
    Frame {
        node: usize,
        frame: usize,
    },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    /// An index of [`Outline::shown`].
    place: usize,
    line: usize,
}

/// What is open of one entry.
#[derive(Clone, Default)]
struct Opening {
    is_open: bool,
    /// Whether the nodes of its graph are open, but for the exceptions.
    is_deep: bool,
    exceptions: HashSet<usize>,
}

impl Opening {
    fn whole(is_open: bool) -> Self {
        Self { is_open, is_deep: is_open, exceptions: HashSet::new() }
    }

    /// The first node mostly starts with the row's own name, which alone would tell nothing new.
    fn is_usually_open(&self, node: usize) -> bool {
        self.is_deep || node == 0
    }

    fn has_open(&self, node: usize) -> bool {
        self.is_usually_open(node) != self.exceptions.contains(&node)
    }

    fn set(&mut self, node: usize, is_open: bool) {
        if is_open == self.is_usually_open(node) {
            self.exceptions.remove(&node)
        } else {
            self.exceptions.insert(node)
        };
    }
}

/// One table's entries: its rows or, in a hierarchy, its headings.
pub struct Outline {
    session: &'static Session,
    pub table_index: usize,
    pub order: Order,
    headings: Option<Vec<Heading>>,
    /// The entries that pass the filter, and of those the ones under no closed heading.
    passing: Vec<usize>,
    shown: Vec<usize>,
    usual: Opening,
    openings: HashMap<usize, Opening>,
    graphs: HashMap<(usize, Order), Later<Vec<Node>>>,
    top: Position,
    cursor: Position,
}

impl Outline {
    /// It shows nothing until it is given a filter.
    pub fn new(session: &'static Session, table_index: usize, order: Order) -> Self {
        let report = session.report;
        let headings = report.plan.options.hierarchy.then(|| report.hierarchy(&report.tables[table_index]));
        let (passing, shown, usual, openings, graphs, top, cursor) = Default::default();
        Self { session, table_index, order, headings, passing, shown, usual, openings, graphs, top, cursor }
    }

    pub fn table(&self) -> &'static EventTable {
        &self.session.report.tables[self.table_index]
    }

    pub fn heading(&self, entry: usize) -> Option<&Heading> {
        self.headings.as_ref().map(|headings| &headings[entry])
    }

    fn row_index(&self, entry: usize) -> usize {
        self.heading(entry).map_or(entry, |heading| heading.row)
    }

    /// An entry's row; for a heading above others, one of theirs.
    pub fn row(&self, entry: usize) -> &'static Row {
        &self.table().rows[self.row_index(entry)]
    }

    pub fn is_row(&self, entry: usize) -> bool {
        self.heading(entry).is_none_or(|heading| heading.key + 1 == self.session.report.plan.keys.len())
    }

    fn level(&self, entry: usize) -> usize {
        self.heading(entry).map_or(0, |heading| heading.key)
    }

    fn opening(&self, entry: usize) -> &Opening {
        self.openings.get(&entry).unwrap_or(&self.usual)
    }

    fn has_graph(&self, entry: usize) -> bool {
        self.is_row(entry) && self.session.report.plan.has_graphs()
    }

    pub fn graph(&self, entry: usize) -> Option<&[Node]> {
        self.graphs.get(&(entry, self.order))?.get().map(Vec::as_slice)
    }

    /// Keeps the rows that pass, and the headings above them. Returns how many rows that is.
    pub fn filter(&mut self, passes: impl Fn(&Row) -> bool + Sync) -> usize {
        let entries = self.headings.as_ref().map_or(self.table().rows.len(), Vec::len);
        let mut is_kept: Vec<bool> = (0..entries).into_par_iter().map(|entry| passes(self.row(entry))).collect();
        let mut kept_level = 0;
        for entry in (0..entries).rev() {
            let has_none_under = entry + 1 == entries || self.level(entry + 1) <= self.level(entry);
            is_kept[entry] = if has_none_under { is_kept[entry] } else { kept_level > self.level(entry) };
            kept_level = if is_kept[entry] { self.level(entry) } else { kept_level };
        }
        self.passing = (0..entries).filter(|&entry| is_kept[entry]).collect();
        self.update_shown();
        self.passing.iter().filter(|&&entry| self.is_row(entry)).count()
    }

    /// The cursor stays on its entry if that is still shown.
    fn update_shown(&mut self) {
        let (selected, mut closed_level) = (self.shown.get(self.cursor.place).copied(), usize::MAX);
        let is_shown = |&entry: &usize| {
            let is_shown = self.level(entry) <= closed_level;
            if is_shown && self.headings.is_some() {
                closed_level = if self.opening(entry).is_open { usize::MAX } else { self.level(entry) };
            }
            is_shown
        };
        self.shown = self.passing.iter().copied().filter(is_shown).collect();
        let kept = selected.and_then(|entry| self.shown.binary_search(&entry).ok());
        self.cursor = kept.map_or_else(Position::default, |place| Position { place, ..self.cursor });
        self.top = Position::default();
    }

    fn items(&self, place: usize) -> Vec<Item> {
        let (entry, mut items) = (self.shown[place], vec![Item::Entry]);
        let opening = self.opening(entry);
        match self.graph(entry) {
            _ if !opening.is_open || !self.has_graph(entry) => {}
            None => items.push(Item::Remark("working…")),
            Some([]) => items.push(Item::Remark("no branch reaches the threshold of -g")),
            Some(nodes) => {
                let mut closed_depth = usize::MAX;
                for (index, node) in nodes.iter().enumerate() {
                    if node.depth <= closed_depth {
                        let is_open = opening.has_open(index);
                        closed_depth = if is_open { usize::MAX } else { node.depth };
                        let frames = if is_open { node.frames.len() } else { 1 };
                        items.extend((0..frames).map(|frame| Item::Frame { node: index, frame }));
                    }
                }
            }
        }
        items
    }

    /// Whether a line is open, if there is anything under it.
    pub fn is_open(&self, entry: usize, item: Item) -> Option<bool> {
        match item {
            Item::Entry => (self.has_graph(entry) || !self.is_row(entry)).then(|| self.opening(entry).is_open),
            Item::Frame { node, frame: 0 } => {
                let nodes = self.graph(entry)?;
                let has_more = nodes[node].frames.len() > 1 || subtree(nodes, node).len() > 1;
                has_more.then(|| self.opening(entry).has_open(node))
            }
            _ => None,
        }
    }

    /// The entry and the line at the cursor.
    pub fn selected(&self) -> Option<(usize, Item)> {
        let entry = *self.shown.get(self.cursor.place)?;
        let items = self.items(self.cursor.place);
        Some((entry, items[self.cursor.line.min(items.len() - 1)]))
    }

    /// Opens or closes the line at the cursor, and with `is_deep` all under it.
    pub fn set_open(&mut self, is_open: bool, is_deep: bool) {
        let Some((entry, item)) = self.selected() else { return };
        let mut opening = self.opening(entry).clone();
        if let Item::Frame { node, frame } = item {
            let nodes = if is_deep { subtree(self.graph(entry).unwrap_or_default(), node) } else { node..node + 1 };
            nodes.for_each(|node| opening.set(node, is_open));
            self.cursor.line = self.cursor.line.saturating_sub(if is_open { 0 } else { frame });
        } else if is_deep {
            opening = Opening::whole(is_open);
            let entries = self.headings.as_ref().map_or(0, Vec::len);
            let end = (entry + 1..entries).find(|&other| self.level(other) <= self.level(entry)).unwrap_or(entries);
            self.openings.extend((entry + 1..end).map(|under| (under, opening.clone())));
        } else {
            opening.is_open = is_open;
        }
        self.openings.insert(entry, opening);
        if !self.is_row(entry) {
            let top = self.top;
            self.update_shown();
            self.top = top;
        }
    }

    pub fn set_all_open(&mut self, is_open: bool) {
        (self.usual, self.cursor.line) = (Opening::whole(is_open), 0);
        self.openings.clear();
        self.update_shown();
        self.top = if is_open { self.cursor } else { self.top };
    }

    /// Turns the graphs round. The cursor's row is opened, so that the change can be seen.
    pub fn turn(&mut self) {
        self.order = opposite(self.order);
        self.openings.values_mut().for_each(|opening| opening.exceptions.clear());
        (self.cursor.line, self.top.line) = (0, 0);
        self.set_open(true, false);
    }

    fn moved(&self, from: Position, lines: isize) -> Position {
        let (Position { mut place, line }, last) = (from, self.shown.len() - 1);
        let length = |place: usize| self.items(place).len() as isize;
        let mut line = (line as isize).min(length(place) - 1).saturating_add(lines);
        // Going to either end need not count the lines on the way.
        if lines.abs() == isize::MAX {
            place = if lines < 0 { 0 } else { last };
        }
        while line < 0 && place > 0 {
            place -= 1;
            line += length(place);
        }
        while line >= length(place) && place < last {
            line -= length(place);
            place += 1;
        }
        Position { place, line: line.clamp(0, length(place) - 1) as usize }
    }

    /// Moves the cursor, and for more than a line the page too.
    pub fn go(&mut self, lines: isize) {
        if !self.shown.is_empty() {
            self.cursor = self.moved(self.cursor, lines);
            self.top = if lines.abs() > 1 { self.moved(self.top, lines) } else { self.top };
        }
    }

    /// The lines of a page that has the cursor: each with its entry, and whether the cursor is on it.
    pub fn page(&mut self, height: u16) -> Vec<(usize, Item, bool)> {
        let Some(last) = self.shown.len().checked_sub(1) else { return Vec::new() };
        let above = 1 - height.max(1) as isize;
        self.cursor = self.moved(self.cursor, 0);
        let last_top = self.moved(Position { place: last, line: isize::MAX as usize }, above);
        self.top = self.moved(self.top.min(last_top).clamp(self.moved(self.cursor, above), self.cursor), 0);
        let lines_at = |place: usize| {
            let items = self.items(place).into_iter().enumerate();
            items.map(move |(line, item)| (place, item, Position { place, line }))
        };
        let lines = (self.top.place..=last).flat_map(lines_at).skip(self.top.line).take(height.into());
        let page: Vec<_> = lines.map(|(place, item, at)| (self.shown[place], item, at == self.cursor)).collect();
        self.request_graphs(page.iter().map(|&(entry, ..)| entry));
        page
    }

    /// Asks for the graphs that are open on the page, and for both of the cursor's before they are opened. Those that
    /// left the page unfinished are called off.
    fn request_graphs(&mut self, page: impl Iterator<Item = usize>) {
        let (selected, open) = (self.shown[self.cursor.place], page.filter(|&entry| self.opening(entry).is_open));
        let shown = [selected].into_iter().chain(open).map(|entry| (entry, self.order));
        let mut wanted: Vec<_> = shown.chain([(selected, opposite(self.order))]).collect();
        wanted.retain(|&(entry, _)| self.has_graph(entry));
        self.graphs.retain(|key, graph| graph.get().is_some() || wanted.contains(key));
        for (entry, order) in wanted {
            let row = self.row_index(entry);
            self.graphs.entry((entry, order)).or_insert_with(|| self.session.graph(self.table_index, row, order));
        }
    }
}

fn opposite(order: Order) -> Order {
    if order == Order::Caller { Order::Callee } else { Order::Caller }
}

/// The positions of a node and of all under it.
fn subtree(nodes: &[Node], node: usize) -> std::ops::Range<usize> {
    node..node + 1 + nodes[node + 1..].iter().take_while(|other| other.depth > nodes[node].depth).count()
}
