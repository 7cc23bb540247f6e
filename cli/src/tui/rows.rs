//! The first view: a report's rows, each of which opens to its call graph.

use perfdig_analyses::describe;
use perfdig_analyses::profile::{FunctionId, Origin};
use perfdig_analyses::report::{Cell, GraphValue, Order, Row, TableText};
use perfdig_analyses::text::{count_of, percent, printable};
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use regex::Regex;

use super::code::Code;
use super::flame::FlameView;
use super::outline::{Item, Outline};
use super::page::Page;
use super::session::{FlameScope, Session};
use super::view::{KeyHelp, Reaction, View, draw_line, finder, heat, motion, shifted};

const KEYS: &[KeyHelp] = &[
    ("↑ ↓", "", "Move"),
    ("← →", "", "Scroll sideways"),
    ("Enter", "open", "Open or close the line; if nothing is under it, show its menu"),
    ("+", "", "Open or close one level"),
    ("e c", "", "Open or close all under the line"),
    ("E C", "", "Open or close all rows"),
    ("a", "annotate", "Annotate the function"),
    ("f", "flame", "Show the flame graph"),
    ("v", "reverse", "Switch the call graphs between callees and callers"),
    ("/", "search", "Keep the rows whose function has a text in its name"),
    ("Tab", "event", "Show the next event; Shift+Tab the previous one"),
    ("t", "thread", "Zoom into the row's thread, or out"),
    ("d", "binary", "Zoom into the row's binary, or out"),
    ("k", "kernel", "Zoom into the kernel, or out"),
    ("m", "", "Show the line's menu"),
    ("i", "", "Show what the recording says about itself"),
];

const NO_STACKS: &str = "there are no call graphs: record with -g, and report without -g none";

/// A choice of rows. Percentages stay those of the whole event.
enum Zoom {
    Thread(usize, Cell),
    Binary(String),
    Kernel,
    Search(String, Regex),
}

impl Zoom {
    fn keeps(&self, session: &Session, row: &Row) -> bool {
        let binary = || session.report.binary_of(row);
        match self {
            Self::Thread(key, thread) => row.cells[*key] == *thread,
            Self::Binary(name) => binary().is_some_and(|binary| binary.name == *name),
            Self::Kernel => binary().is_some_and(|binary| binary.origin == Origin::Kernel),
            Self::Search(_, finder) => session.report.names_of(row).any(|cell| match cell {
                Cell::Code { name, .. } | Cell::Text(name) => finder.is_match(name),
                other => finder.is_match(&other.to_string()),
            }),
        }
    }

    /// The key that makes it.
    fn key(&self) -> char {
        match self {
            Self::Thread(..) => 't',
            Self::Binary(_) => 'd',
            Self::Kernel => 'k',
            Self::Search(..) => '/',
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Thread(_, thread) => format!("thread {}", thread.to_string().trim_start()),
            Self::Binary(name) => format!("binary {name}"),
            Self::Kernel => "the kernel".into(),
            Self::Search(text, _) => format!("names with \"{text}\""),
        }
    }
}

pub struct Rows {
    session: &'static Session,
    outline: Outline,
    text: TableText<'static>,
    /// In the order in which they were made.
    zooms: Vec<Zoom>,
    passing_rows: usize,
    shift: u16,
    height: u16,
}

impl Rows {
    pub fn new(session: &'static Session) -> Self {
        let outline = Outline::new(session, 0, session.report.plan.stack_order);
        let text = session.report.table_text(outline.table());
        let mut rows = Self { session, outline, text, zooms: Vec::new(), passing_rows: 0, shift: 0, height: 0 };
        rows.filter();
        rows
    }

    fn filter(&mut self) {
        self.passing_rows = self.outline.filter(|row| self.zooms.iter().all(|zoom| zoom.keeps(self.session, row)));
        self.session.prepare_flames(&self.flame_scope());
    }

    fn show_next_table(&mut self, is_backward: bool) -> Result<(), &'static str> {
        let table = self.session.next_table(self.outline.table_index, is_backward)?;
        self.outline = Outline::new(self.session, table, self.outline.order);
        self.text = self.session.report.table_text(self.outline.table());
        self.filter();
        Ok(())
    }

    /// The zoom that `key` makes at the cursor.
    fn zoom_at_cursor(&self, key: char) -> Result<Zoom, &'static str> {
        const NO_BINARIES: &str = "rows are not kept apart by binary; add dso to --sort";
        let report = self.session.report;
        if key == 'k' {
            return self
                .outline
                .table()
                .rows
                .first()
                .and_then(|row| report.binary_of(row))
                .map(|_| Zoom::Kernel)
                .ok_or(NO_BINARIES);
        }
        let (entry, _) = self.outline.selected().ok_or("no row is selected")?;
        let (row, level) =
            (self.outline.row(entry), self.outline.heading(entry).map_or(usize::MAX, |heading| heading.key));
        let (zoom, deciding_key) = if key == 't' {
            let key = report.thread_key().ok_or("rows are not kept apart by thread; add comm or pid to --sort")?;
            (Zoom::Thread(key, row.cells[key].clone()), Some(key))
        } else {
            let name = report.binary_of(row).ok_or(NO_BINARIES)?.name.clone();
            (Zoom::Binary(name), report.plan.keys.iter().position(|key| key.name == "dso"))
        };
        let is_decided = self.outline.is_row(entry) || deciding_key.is_some_and(|key| key <= level);
        if is_decided { Ok(zoom) } else { Err("this heading has several; choose a line under it") }
    }

    fn toggle_zoom(&mut self, key: char) -> Result<(), &'static str> {
        match self.zooms.iter().position(|zoom| zoom.key() == key) {
            Some(index) => _ = self.zooms.remove(index),
            None => self.zooms.push(self.zoom_at_cursor(key)?),
        }
        self.filter();
        Ok(())
    }

    /// The function at the cursor, and whether it stands for all inlined copies of its name.
    fn function(&self) -> Result<(FunctionId, bool), &'static str> {
        match self.outline.selected().filter(|&(entry, _)| self.outline.is_row(entry)) {
            None => Err("no function is selected"),
            Some((entry, Item::Frame { node, frame })) => {
                Ok((self.outline.graph(entry).unwrap_or_default()[node].functions[frame], true))
            }
            Some((entry, _)) => {
                Ok((self.outline.row(entry).function.ok_or("rows are not functions; add symbol to --sort")?, false))
            }
        }
    }

    fn menu(&self) -> Reaction {
        let report = self.session.report;
        let annotate =
            self.function().ok().map(|(function, _)| ('a', format!("Annotate {}", report.profile.label(function))));
        let zooms =
            ['t', 'd', 'k'].into_iter().filter_map(|key| match self.zooms.iter().find(|zoom| zoom.key() == key) {
                Some(zoom) => Some((key, format!("Zoom out of {}", zoom.name()))),
                None => Some((key, format!("Zoom into {}", self.zoom_at_cursor(key).ok()?.name()))),
            });
        let graphs = [('v', "Switch between callees and callers"), ('f', "Show the flame graph")];
        let others = graphs.into_iter().filter(|_| report.plan.has_graphs()).chain([('i', "Describe the recording")]);
        Reaction::Menu(annotate.into_iter().chain(zooms).chain(others.map(|(key, text)| (key, text.into()))).collect())
    }

    fn flame_scope(&self) -> FlameScope {
        let thread =
            self.zooms.iter().find_map(|zoom| if let Zoom::Thread(_, cell) = zoom { Some(cell.clone()) } else { None });
        FlameScope { table: self.outline.table_index, is_reversed: false, thread }
    }

    fn header(&self) -> Reaction {
        let mut text = Vec::new();
        describe::write_header(&self.session.report.profile.header, false, &mut text).expect("memory takes any text");
        let text = String::from_utf8_lossy(&text);
        Page::open("The recording", text.lines().map(|line| line.trim_start_matches('#').to_owned()))
    }

    /// `hidden_levels` of a graph's indentation are left out.
    fn line(&self, entry: usize, item: Item, hidden_levels: usize) -> Line<'static> {
        let mark = self.outline.is_open(entry, item).map_or(' ', |is_open| if is_open { '-' } else { '+' });
        let whole = self.outline.table().totals[0].period;
        let margin = " ".repeat(6 + 3 * self.outline.heading(entry).map_or(0, |heading| heading.key));
        match item {
            Item::Entry => {
                let (text, costs) = match self.outline.heading(entry) {
                    Some(heading) => (self.text.heading(heading), &heading.costs),
                    None => (self.text.row(self.outline.row(entry)), &self.outline.row(entry).costs),
                };
                // The numbers that lead the line are coloured.
                let (numbers, rest) = text.split_at(text.find(|c: char| !"0123456789.% ".contains(c)).unwrap_or(0));
                let (numbers, start) = numbers.split_at(numbers.rfind('%').map_or(0, |last| last + 1));
                let numbers = Span::styled(numbers.to_owned(), heat(percent(costs[0].children.period, whole)));
                Line::from(vec![mark.to_string().into(), numbers, format!("{start}{rest}").into()])
            }
            Item::Remark(remark) => Line::from(format!("{margin}{remark}")).italic(),
            Item::Frame { node, frame } => {
                let node = &self.outline.graph(entry).unwrap_or_default()[node];
                let share = percent(node.total.period, whole);
                let value = match self.session.report.plan.graph.value {
                    GraphValue::Percent => format!("{share:.2}%"),
                    GraphValue::Period => node.total.period.to_string(),
                    GraphValue::Count => node.total.samples.to_string(),
                };
                let value = if frame == 0 { value } else { " ".repeat(value.len()) };
                let indent = "  ".repeat(node.depth.saturating_sub(hidden_levels));
                let name = format!(" {}", printable(&node.frames[frame]));
                Line::from(vec![
                    format!("{margin}{indent}{mark} ").into(),
                    Span::styled(value, heat(share)),
                    name.into(),
                ])
            }
        }
    }
}

impl View for Rows {
    fn title(&self) -> String {
        let (table, plan) = (self.outline.table(), &self.session.report.plan);
        let samples = count_of(table.totals.iter().map(|total| total.samples).sum(), "sample");
        let mut parts = vec![format!("{}: {samples}", self.session.event_title(self.outline.table_index))];
        if !self.zooms.is_empty() {
            let zooms: Vec<String> = self.zooms.iter().map(Zoom::name).collect();
            parts.push(format!("{} for {}", count_of(self.passing_rows as u64, "row"), zooms.join(", ")));
        }
        let direction = if self.outline.order == Order::Caller { "callees" } else { "callers" };
        parts.extend(plan.has_graphs().then(|| format!("graphs show {direction}")));
        parts.join(" · ")
    }

    fn keys(&self) -> &'static [KeyHelp] {
        KEYS
    }

    fn draw(&mut self, area: Rect, screen: &mut Buffer) {
        let mut rows = area.rows();
        let Some(titles) = rows.next() else { return };
        draw_line(Line::from(format!(" {}", self.text.titles())).bold(), self.shift, titles, screen);
        self.height = area.height - 1;
        let page = self.outline.page(self.height);
        // A deep graph moves left, so that the cursor's line starts in the left half of the screen.
        let depth = match self.outline.selected() {
            Some((entry, Item::Frame { node, .. })) => self.outline.graph(entry).unwrap_or_default()[node].depth,
            _ => 0,
        };
        if page.is_empty()
            && let Some(row) = rows.next()
        {
            draw_line(Line::from("  No rows; Esc goes back.").italic(), 0, row, screen);
        }
        for ((entry, item, is_selected), row) in page.into_iter().zip(rows) {
            let mut line = self.line(entry, item, depth.saturating_sub(usize::from(area.width) / 4));
            if is_selected {
                line.spans.iter_mut().for_each(|span| span.style = Style::new());
                line = line.reversed();
            }
            draw_line(line, self.shift, row, screen);
        }
    }

    fn press(&mut self, key: KeyCode) -> Reaction {
        let is_open = self.outline.selected().and_then(|(entry, item)| self.outline.is_open(entry, item));
        let plan = &self.session.report.plan;
        match key {
            KeyCode::Enter | KeyCode::Char('+') if is_open.is_some() => {
                self.outline.set_open(is_open == Some(false), false)
            }
            KeyCode::Enter | KeyCode::Char('m') => return self.menu(),
            KeyCode::Char('f' | 'v') if !plan.has_graphs() => return Reaction::Say(NO_STACKS.into()),
            KeyCode::Char('+' | 'e' | 'E') if !plan.has_graphs() && !plan.options.hierarchy => {
                return Reaction::Say(NO_STACKS.into());
            }
            KeyCode::Char('+') => {}
            KeyCode::Char(letter @ ('e' | 'c')) => self.outline.set_open(letter == 'e', true),
            KeyCode::Char(letter @ ('E' | 'C')) => self.outline.set_all_open(letter == 'E'),
            KeyCode::Char('v') => self.outline.turn(),
            KeyCode::Char('f') => return Reaction::Open(Box::new(FlameView::new(self.session, self.flame_scope()))),
            KeyCode::Char('a') => {
                return match self.function() {
                    Ok((function, true)) => Code::open_frame(self.session, self.outline.table_index, function),
                    Ok((function, false)) => Code::open(self.session, self.outline.table_index, function),
                    Err(why) => Reaction::Say(why.into()),
                };
            }
            KeyCode::Char('/') => return Reaction::Search,
            KeyCode::Char('i') => return self.header(),
            KeyCode::Char(letter @ ('t' | 'd' | 'k')) => return self.toggle_zoom(letter).into(),
            KeyCode::Tab | KeyCode::BackTab => return self.show_next_table(key == KeyCode::BackTab).into(),
            KeyCode::Esc if self.zooms.pop().is_some() => self.filter(),
            KeyCode::Left | KeyCode::Right => self.shift = shifted(self.shift, key),
            _ => match motion(key, self.height) {
                Some(lines) => self.outline.go(lines),
                None => return Reaction::Unknown,
            },
        }
        Reaction::Done
    }

    fn search(&mut self, text: &str) {
        self.zooms.retain(|zoom| zoom.key() != '/');
        self.zooms.extend(finder(text).map(|finder| Zoom::Search(text.into(), finder)));
        self.filter();
    }
}
