//! What every view is to the application, and what views have in common.

use perfdig_analyses::text::printable;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Widget};
use regex::{Regex, RegexBuilder};

/// How far Left and Right scroll.
const SIDE_STEP: u16 = 16;

/// A key, its word in the footer if it has a place there, and its line in the help.
pub type KeyHelp = (&'static str, &'static str, &'static str);

/// One screen of the browser.
pub trait View {
    fn title(&self) -> String;

    /// What the user should know about this view alone.
    fn notes(&self) -> &[String] {
        &[]
    }

    fn keys(&self) -> &'static [KeyHelp];

    fn draw(&mut self, area: Rect, screen: &mut Buffer);

    fn press(&mut self, key: KeyCode) -> Reaction;

    /// Called at each change while a search is typed. An empty text ends the search.
    fn search(&mut self, _text: &str) {}
}

/// What the application does after a view has had a key.
pub enum Reaction {
    Done,
    /// The key means nothing here.
    Unknown,
    /// Leaves the view.
    Back,
    Say(String),
    Open(Box<dyn View>),
    /// Offers these keys, each with what it would do.
    Menu(Vec<(char, String)>),
    /// Lets the user type a search.
    Search,
}

impl From<Result<(), &str>> for Reaction {
    fn from(result: Result<(), &str>) -> Self {
        result.map_or_else(|why| Self::Say(why.into()), |()| Self::Done)
    }
}

/// How many lines down a key moves, where a page has this many.
pub fn motion(key: KeyCode, page: u16) -> Option<isize> {
    let page = page.max(1) as isize;
    Some(match key {
        KeyCode::Up => -1,
        KeyCode::Down => 1,
        KeyCode::PageUp => -page,
        KeyCode::PageDown | KeyCode::Char(' ') => page,
        KeyCode::Home | KeyCode::Char('g') => -isize::MAX,
        KeyCode::End | KeyCode::Char('G') => isize::MAX,
        _ => return None,
    })
}

/// The number of hidden columns after Left or Right.
pub fn shifted(shift: u16, key: KeyCode) -> u16 {
    // Paragraphs add the screen's width to it.
    if key == KeyCode::Left { shift.saturating_sub(SIDE_STEP) } else { (shift + SIDE_STEP).min(1 << 14) }
}

/// The first line to show, as near to `top` as keeps `line` on a page of this height.
pub fn keep_in_sight(top: usize, line: usize, height: u16) -> usize {
    top.clamp(line.saturating_sub(usize::from(height).saturating_sub(1)), line)
}

/// Finds `text` in any case. Nothing for an empty one.
pub fn finder(text: &str) -> Option<Regex> {
    RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().ok().filter(|_| !text.is_empty())
}

/// perf's colours: red from 5%, and green from 0.5%.
pub fn heat(percent: f64) -> Style {
    match percent {
        5.0.. => Style::new().fg(Color::Red),
        0.5.. => Style::new().fg(Color::Green),
        _ => Style::new(),
    }
}

/// Draws a line across `area`, without its first `shift` columns. The line's own style fills the width.
pub fn draw_line(line: Line<'_>, shift: u16, area: Rect, screen: &mut Buffer) {
    let style = line.style;
    Paragraph::new(line).style(style).scroll((0, shift)).render(area, screen);
}

/// `text` made printable, and broken into lines of at most `width` characters, between words where that can be.
pub fn wrap(text: &str, width: u16) -> Vec<String> {
    let (text, mut lines) = (printable(text), Vec::new());
    let mut rest = &*text;
    while let Some((limit, _)) = rest.char_indices().nth(width.max(1).into()) {
        let (line, after) = rest.split_at(rest[..limit].rfind(' ').map_or(limit, |space| space + 1));
        lines.push(line.to_owned());
        rest = after;
    }
    lines.push(rest.to_owned());
    lines
}
