//! A page of text: the help, the notes or the recording's header.

use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::view::{KeyHelp, Reaction, View, draw_line, motion, wrap};

pub struct Page {
    title: &'static str,
    paragraphs: Vec<String>,
    top: usize,
    height: u16,
}

impl Page {
    pub fn open(title: &'static str, paragraphs: impl IntoIterator<Item = String>) -> Reaction {
        Reaction::Open(Box::new(Self { title, paragraphs: paragraphs.into_iter().collect(), top: 0, height: 0 }))
    }
}

impl View for Page {
    fn title(&self) -> String {
        self.title.into()
    }

    fn keys(&self) -> &'static [KeyHelp] {
        &[("↑↓", "scroll", "Scroll")]
    }

    fn draw(&mut self, area: Rect, screen: &mut Buffer) {
        let lines: Vec<String> = self.paragraphs.iter().flat_map(|text| wrap(text, area.width)).collect();
        (self.top, self.height) = (self.top.min(lines.len().saturating_sub(area.height.into())), area.height);
        for (line, row) in lines.into_iter().skip(self.top).zip(area.rows()) {
            draw_line(line.into(), 0, row, screen);
        }
    }

    fn press(&mut self, key: KeyCode) -> Reaction {
        let Some(lines) = motion(key, self.height) else { return Reaction::Unknown };
        self.top = self.top.saturating_add_signed(lines);
        Reaction::Done
    }
}
