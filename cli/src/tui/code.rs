//! A function's source lines and instructions, with their shares.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use perfdig_analyses::Error;
use perfdig_analyses::annotate::{self, Annotation, LineKind, Look};
use perfdig_analyses::profile::{FunctionId, FunctionKind};
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use regex::Regex;

use super::session::Session;
use super::view::{KeyHelp, Reaction, View, draw_line, finder, heat, keep_in_sight, motion, shifted, wrap};
use super::worker::Later;

const KEYS: &[KeyHelp] = &[
    ("↑ ↓", "", "Move"),
    ("← →", "", "Scroll sideways"),
    ("s", "source", "Switch between instructions with their source, source lines, and instructions alone"),
    ("Tab", "next hottest", "Go to the next hottest line; Shift+Tab to the previous one"),
    ("H", "", "Go to the hottest line"),
    ("Enter", "follow", "Follow a jump, or go from a source line to its hottest instruction"),
    ("/", "search", "Find a text"),
    ("n N", "", "Go to the next or previous match"),
    ("p", "percent", "Switch between shares of the function and of the event"),
    ("t", "", "Show sample counts, then periods too, then neither"),
    ("] [", "", "Show the next or previous function, if `perfdig annotate` chose several"),
];

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Mixed,
    Source,
    Instructions,
}

pub struct Code {
    annotations: Vec<Later<Result<Annotation, Error>>>,
    current: usize,
    look: Look,
    mode: Mode,
    /// Empty until the annotation is there.
    lines: Vec<annotate::Line>,
    cursor: usize,
    /// Where the cursor was before each Enter.
    trail: Vec<(Mode, usize)>,
    finder: Option<Regex>,
    top: usize,
    shift: u16,
    height: u16,
}

impl Code {
    pub fn new(annotations: Vec<Annotation>, look: Look) -> Self {
        Self::of(annotations.into_iter().map(|annotation| Arc::new(OnceLock::from(Ok(annotation)))).collect(), look)
    }

    fn of(annotations: Vec<Later<Result<Annotation, Error>>>, look: Look) -> Self {
        let (current, lines, cursor, trail, finder, top, shift, height) = Default::default();
        let mode = if look.no_source { Mode::Instructions } else { Mode::Mixed };
        Self { annotations, current, look, mode, lines, cursor, trail, finder, top, shift, height }
    }

    pub fn open(session: &'static Session, table: usize, function: FunctionId) -> Reaction {
        Reaction::Open(Box::new(Self::of(vec![session.annotation(table, function)], Look::default())))
    }

    /// For a frame of a graph, where an inlined function stands for its copies in any function.
    pub fn open_frame(session: &'static Session, table: usize, function: FunctionId) -> Reaction {
        match session.report.profile.functions[function].kind {
            FunctionKind::Inlined { .. } => {
                Reaction::Say("this is inlined; annotate the function that holds it".into())
            }
            _ => Self::open(session, table, function),
        }
    }

    fn annotation(&self) -> Option<&Annotation> {
        self.annotations[self.current].get()?.as_ref().ok()
    }

    /// Lays the lines out in `mode`, or in the only one that there is.
    fn list(&mut self, mode: Mode) {
        let Some(annotation) = self.annotation() else { return };
        let mode = match mode {
            _ if !annotation.has_code() => Mode::Source,
            _ if annotation.lines.is_empty() => Mode::Instructions,
            mode => mode,
        };
        let look = Look { no_source: mode == Mode::Instructions, ..self.look };
        self.lines =
            if mode == Mode::Source { annotation.source_listing(&look) } else { annotation.code_listing(&look) };
        self.mode = mode;
    }

    /// The sampled lines, hottest first.
    fn hottest(&self) -> Vec<usize> {
        let periods = |index: usize| self.lines[index].costs.iter().map(|cost| cost.period).collect::<Vec<_>>();
        let is_sampled = |&index: &usize| self.lines[index].costs.iter().any(|cost| cost.samples > 0);
        let mut lines: Vec<usize> = (0..self.lines.len()).filter(is_sampled).collect();
        lines.sort_by_cached_key(|&index| Reverse(periods(index)));
        lines
    }

    /// Puts the cursor on a line, and a line that is off the page in its middle.
    fn go_to(&mut self, line: usize) {
        if keep_in_sight(self.top, line, self.height) != self.top {
            self.top = line.saturating_sub((self.height / 2).into());
        }
        self.cursor = line;
    }

    fn go_to_hottest(&mut self) {
        self.go_to(self.hottest().first().copied().unwrap_or(0));
    }

    fn go_to_next_hottest(&mut self, is_backward: bool) -> Result<(), &'static str> {
        let mut lines = self.hottest();
        if is_backward {
            lines.reverse();
        }
        let next = lines.iter().skip_while(|&&line| line != self.cursor).nth(1).or(lines.first());
        self.go_to(*next.ok_or("no sample is in this function's own code")?);
        Ok(())
    }

    fn line_at(&self, address: Option<u64>) -> Option<usize> {
        self.lines.iter().position(|line| address.is_some() && line.address == address)
    }

    fn switch_mode(&mut self) -> Result<(), &'static str> {
        let (before, address) = (self.mode, self.lines[self.cursor].address);
        self.list(match before {
            Mode::Mixed => Mode::Source,
            Mode::Source => Mode::Instructions,
            Mode::Instructions => Mode::Mixed,
        });
        match self.line_at(address) {
            _ if self.mode == before => return Err("there is no other form of this function; the notes tell why"),
            Some(line) => self.go_to(line),
            None => self.go_to_hottest(),
        }
        Ok(())
    }

    fn follow(&mut self) -> Result<(), &'static str> {
        let (from, line) = ((self.mode, self.cursor), &self.lines[self.cursor]);
        let has_code = self.annotation().is_some_and(Annotation::has_code);
        let target = if self.mode == Mode::Source { line.address.filter(|_| has_code) } else { line.jump };
        let target = target.ok_or("this line leads nowhere in the function")?;
        if self.mode == Mode::Source {
            self.list(Mode::Mixed);
        }
        self.go_to(self.line_at(Some(target)).ok_or("the jump goes into the middle of an instruction")?);
        self.trail.push(from);
        Ok(())
    }

    /// Goes to the first match that is at least `skip` lines from the cursor, round the end if need be.
    fn find(&mut self, skip: usize, is_backward: bool) -> Result<(), &'static str> {
        let (finder, count) = (self.finder.as_ref().ok_or("/ starts a search")?, self.lines.len());
        let mut lines =
            (skip..count + skip).map(|step| (self.cursor + if is_backward { count - step } else { step }) % count);
        self.go_to(lines.find(|&line| finder.is_match(&self.lines[line].text)).ok_or("no line matches")?);
        Ok(())
    }

    fn show_function(&mut self, step: usize) {
        self.current = (self.current + step) % self.annotations.len();
        self.lines.clear();
        self.trail.clear();
        self.top = 0;
    }

    /// The part of the arrow from the cursor's jump to its `target` that is beside this line.
    fn arrow(&self, index: usize, target: Option<usize>) -> &'static str {
        let Some(target) = target else { return "  " };
        let (first, last) = (target.min(self.cursor), target.max(self.cursor));
        match (index == first, index == last, index == target) {
            (true, _, true) => "┌>",
            (true, _, false) => "┌─",
            (_, true, true) => "└>",
            (_, true, false) => "└─",
            _ if (first..last).contains(&index) => "│ ",
            _ => "  ",
        }
    }

    fn styled(&self, annotation: &Annotation, index: usize, target: Option<usize>) -> Line<'_> {
        let line = &self.lines[index];
        let is_sampled = line.costs.iter().any(|cost| cost.samples > 0);
        let share = line.costs.first().map_or(0.0, |&cost| annotation.share(0, cost, self.look.shares));
        let text_style = match line.kind {
            _ if self.finder.as_ref().is_some_and(|finder| finder.is_match(&line.text)) => Style::new().underlined(),
            LineKind::Heading | LineKind::Origin => Style::new().cyan(),
            LineKind::Source | LineKind::Instruction => heat(share),
        };
        let spans = [
            Span::styled(
                annotation.numbers(line, &self.look),
                if is_sampled { heat(share) } else { Style::new().dim() },
            ),
            Span::from(format!(" {}", self.arrow(index, target))),
            Span::styled(&line.text, text_style),
        ];
        if index == self.cursor {
            Line::from_iter(spans.map(|span| span.content)).reversed()
        } else {
            Line::from_iter(spans)
        }
    }
}

impl View for Code {
    fn title(&self) -> String {
        let title = self.annotation().map_or("Annotate".into(), Annotation::title);
        match self.annotations.len() {
            1 => title,
            count => format!("{} of {count} (] for the next) · {title}", self.current + 1),
        }
    }

    fn notes(&self) -> &[String] {
        self.annotation().map_or(&[], |annotation| &annotation.notes)
    }

    fn keys(&self) -> &'static [KeyHelp] {
        KEYS
    }

    fn draw(&mut self, area: Rect, screen: &mut Buffer) {
        let later = self.annotations[self.current].clone();
        let Some(Ok(annotation)) = later.get() else {
            let text = later.get().and_then(|result| result.as_ref().err()).map_or("working…".into(), Error::to_string);
            let lines = wrap(&text, area.width.saturating_sub(1)).into_iter().zip(area.rows());
            return lines.for_each(|(line, row)| draw_line(format!(" {line}").into(), 0, row, screen));
        };
        self.height = area.height.saturating_sub(1);
        if self.lines.is_empty() {
            self.list(self.mode);
            self.go_to_hottest();
        }
        self.top =
            keep_in_sight(self.top.min(self.lines.len().saturating_sub(self.height.into())), self.cursor, self.height);
        let base = if self.look.shares.is_global { "the event" } else { "the function" };
        let titles = Line::from(format!("{}   of {base}", annotation.number_titles(&self.look))).bold();
        let target = self.line_at(self.lines.get(self.cursor).and_then(|line| line.jump));
        let lines = (self.top..self.lines.len()).map(|index| self.styled(annotation, index, target));
        for (row, line) in area.rows().zip([titles].into_iter().chain(lines)) {
            draw_line(line, self.shift, row, screen);
        }
    }

    fn press(&mut self, key: KeyCode) -> Reaction {
        let look = &mut self.look;
        match key {
            _ if self.lines.is_empty() && key != KeyCode::Esc => {}
            KeyCode::Char('s') => return self.switch_mode().into(),
            KeyCode::Char('H') => self.go_to_hottest(),
            KeyCode::Tab | KeyCode::BackTab => return self.go_to_next_hottest(key == KeyCode::BackTab).into(),
            KeyCode::Enter => return self.follow().into(),
            KeyCode::Char('/') => return Reaction::Search,
            KeyCode::Char(letter @ ('n' | 'N')) => return self.find(1, letter == 'N').into(),
            KeyCode::Char('p') => look.shares.is_global ^= true,
            KeyCode::Char('t') => {
                (look.show_samples, look.show_period) = (!look.show_period, look.show_samples && !look.show_period)
            }
            KeyCode::Char(']') => self.show_function(1),
            KeyCode::Char('[') => self.show_function(self.annotations.len() - 1),
            KeyCode::Left | KeyCode::Right => self.shift = shifted(self.shift, key),
            KeyCode::Esc if self.finder.take().is_some() => {}
            KeyCode::Esc => {
                let Some((mode, line)) = self.trail.pop() else { return Reaction::Unknown };
                self.list(mode);
                self.go_to(line);
            }
            _ => {
                let Some(lines) = motion(key, self.height) else { return Reaction::Unknown };
                self.cursor = self.cursor.saturating_add_signed(lines).min(self.lines.len() - 1);
                self.top = if lines.abs() > 1 { self.top.saturating_add_signed(lines) } else { self.top };
            }
        }
        Reaction::Done
    }

    fn search(&mut self, text: &str) {
        self.finder = finder(text);
        // With no match the cursor stays, and `n` says why.
        let _ = self.find(0, false);
    }
}
