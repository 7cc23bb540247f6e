//! The frame around the views: the title, the notes, the footer, menus and the search prompt.

use perfdig_analyses::text::printable;
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Clear, Widget};

use super::page::Page;
use super::terminal;
use super::view::{KeyHelp, Reaction, View, draw_line, motion, wrap};

const COMMON_KEYS: [KeyHelp; 7] = [
    ("PgUp PgDn", "", "Move by a page; so does Space"),
    ("Home End", "", "Go to the start or the end; so do g and G"),
    ("Esc", "", "Go back: undo a zoom, a search or a jump, or leave this view"),
    ("!", "", "Read the notes in full"),
    ("h ?", "", "Show this help"),
    ("q", "", "Leave this view, and from the first one quit"),
    ("Ctrl+C", "", "Quit"),
];

/// What has the keyboard instead of the view.
enum Overlay {
    Menu { items: Vec<(char, String)>, selected: usize },
    Search(String),
}

pub struct App {
    /// The last is shown.
    views: Vec<Box<dyn View>>,
    notes: Vec<String>,
    overlay: Option<Overlay>,
    /// Shown until the next key.
    message: Option<String>,
}

impl App {
    pub fn new(view: Box<dyn View>, notes: Vec<String>) -> Self {
        Self { views: vec![view], notes, overlay: None, message: None }
    }

    pub fn has_ended(&self) -> bool {
        self.views.is_empty()
    }

    fn view(&self) -> &dyn View {
        &**self.views.last().expect("an application with no view has ended")
    }

    fn view_mut(&mut self) -> &mut dyn View {
        &mut **self.views.last_mut().expect("an application with no view has ended")
    }

    fn all_notes(&self) -> Vec<String> {
        self.view().notes().iter().chain(&self.notes).map(|note| format!("note: {}", printable(note))).collect()
    }

    pub fn press(&mut self, key: KeyEvent) {
        self.message = None;
        // AltGr arrives as Ctrl and Alt on Windows.
        let is_control = key.modifiers & (KeyModifiers::CONTROL | KeyModifiers::ALT) == KeyModifiers::CONTROL;
        let code = match key.code {
            KeyCode::Char('c') if is_control => return self.views.clear(),
            KeyCode::Char('z') if is_control => return terminal::suspend(),
            KeyCode::Char('h') if is_control => KeyCode::Backspace,
            _ if is_control => return,
            code => code,
        };
        match self.overlay.take() {
            Some(Overlay::Menu { items, selected }) => self.press_in_menu(code, items, selected),
            Some(Overlay::Search(text)) => self.press_in_search(code, text),
            None => self.press_in_view(code),
        }
    }

    fn press_in_menu(&mut self, key: KeyCode, items: Vec<(char, String)>, selected: usize) {
        match (key, motion(key, items.len() as u16)) {
            (_, Some(lines)) => {
                let selected = selected.saturating_add_signed(lines).min(items.len() - 1);
                self.overlay = Some(Overlay::Menu { items, selected });
            }
            (KeyCode::Enter, _) => self.press_in_view(KeyCode::Char(items[selected].0)),
            (KeyCode::Char(letter), _) if items.iter().any(|item| item.0 == letter) => self.press_in_view(key),
            _ => {}
        }
    }

    fn press_in_search(&mut self, key: KeyCode, mut text: String) {
        match key {
            KeyCode::Enter => return,
            KeyCode::Esc => return self.view_mut().search(""),
            KeyCode::Backspace => _ = text.pop(),
            KeyCode::Char(letter) => text.push(letter),
            _ => {}
        }
        self.view_mut().search(&text);
        self.overlay = Some(Overlay::Search(text));
    }

    fn press_in_view(&mut self, key: KeyCode) {
        let reaction = match key {
            KeyCode::Char('h' | '?') | KeyCode::F(1) => {
                let keys = self.view().keys().iter().chain(&COMMON_KEYS);
                Page::open("Keys", keys.map(|(key, _, help)| format!(" {key:10} {help}")))
            }
            KeyCode::Char('!') => match self.all_notes() {
                notes if notes.is_empty() => Reaction::Say("there are no notes".into()),
                notes => Page::open("Notes", notes.into_iter().flat_map(|note| [note, String::new()])),
            },
            KeyCode::Char('q') => Reaction::Back,
            _ => self.view_mut().press(key),
        };
        match reaction {
            Reaction::Done => {}
            Reaction::Back => _ = self.views.pop(),
            Reaction::Unknown if key == KeyCode::Esc && self.views.len() > 1 => _ = self.views.pop(),
            Reaction::Unknown => self.message = Some("? lists the keys, and q quits".into()),
            Reaction::Say(message) => self.message = Some(message),
            Reaction::Open(view) => self.views.push(view),
            Reaction::Menu(items) => self.overlay = Some(Overlay::Menu { items, selected: 0 }),
            Reaction::Search => {
                self.view_mut().search("");
                self.overlay = Some(Overlay::Search(String::new()));
            }
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let area = frame.area();
        let notes = self.note_lines(area);
        let message = self.message.as_ref().map(|message| wrap(message, area.width)).unwrap_or_default();
        let heights =
            [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(notes.len() as u16), Constraint::Length(1)];
        let [title, body, banner, footer] = Layout::vertical(heights).areas(area);
        let screen = frame.buffer_mut();
        draw_line(Line::from(format!(" {}", printable(&self.view().title()))).bold().reversed(), 0, title, screen);
        self.view_mut().draw(body, screen);
        for (note, row) in notes.into_iter().zip(banner.rows()) {
            draw_line(Line::from(note).black().on_yellow(), 0, row, screen);
        }
        for (line, row) in message.into_iter().rev().zip(body.rows().rev()) {
            Clear.render(row, screen);
            draw_line(Line::from(line).black().on_cyan(), 0, row, screen);
        }
        match &self.overlay {
            Some(Overlay::Search(text)) => {
                let prompt = Line::from(format!("Search: {}", printable(text)));
                let end = u16::try_from(prompt.width()).unwrap_or(u16::MAX).min(footer.width.saturating_sub(1));
                draw_line(prompt, 0, footer, screen);
                frame.set_cursor_position((end, footer.y));
            }
            overlay => {
                draw_line(self.footer(footer.width), 0, footer, screen);
                if let Some(Overlay::Menu { items, selected }) = overlay {
                    draw_menu(items, *selected, body, screen);
                }
            }
        }
    }

    /// A line for each note, in at most a fifth of the screen. The last says so if anything is left out.
    fn note_lines(&self, area: Rect) -> Vec<String> {
        let (mut notes, width) = (self.all_notes(), usize::from(area.width));
        let hidden = notes.drain(notes.len().min((area.height / 5).max(1).into())..).count();
        let last = notes.len().saturating_sub(1);
        for (index, note) in notes.iter_mut().enumerate() {
            let end = match hidden {
                1.. if index == last => format!("… and {hidden} more (press !)"),
                _ if note.chars().count() > width => "… (press !)".into(),
                _ => continue,
            };
            *note = note.chars().take(width.saturating_sub(end.chars().count())).collect::<String>() + &end;
        }
        notes
    }

    /// As many of the view's keys as fit, and always those for help and for leaving.
    fn footer(&self, width: u16) -> Line<'static> {
        let spans = |key: &'static str, word: &str| [Span::from(key).bold().cyan(), Span::from(format!(" {word}  "))];
        let leaving = if self.views.len() > 1 { spans("Esc", "back") } else { spans("q", "quit") };
        let ending = Line::from_iter(spans("?", "help").into_iter().chain(leaving));
        let mut line = Line::from(" ");
        for (key, word, _) in self.view().keys().iter().filter(|(_, word, _)| !word.is_empty()) {
            let item = Line::from_iter(spans(key, word));
            if line.width() + item.width() + ending.width() <= usize::from(width) + 2 {
                line.spans.extend(item);
            }
        }
        line.spans.extend(ending);
        line
    }
}

fn draw_menu(items: &[(char, String)], selected: usize, body: Rect, screen: &mut Buffer) {
    let lines: Vec<Line<'_>> = items.iter().map(|(key, text)| format!(" {key}  {} ", printable(text)).into()).collect();
    let width = lines.iter().map(Line::width).max().unwrap_or(0).min(body.width.into()) as u16;
    let area = body.centered(Constraint::Length(width + 2), Constraint::Length(lines.len() as u16 + 2));
    let block = Block::bordered();
    let inner = block.inner(area);
    Clear.render(area, screen);
    block.render(area, screen);
    for ((index, line), row) in lines.into_iter().enumerate().zip(inner.rows()) {
        draw_line(if index == selected { line.reversed() } else { line }, 0, row, screen);
    }
}
