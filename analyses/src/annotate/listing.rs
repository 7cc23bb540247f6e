//! Lays an annotation out as lines of text, for standard output and for the browser alike.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use perfdig_symbolizer::debug_info::SourceFrame;

use super::{Annotation, Instruction, SourceLine, add_to, is_sampled};
use crate::profile::Cost;
use crate::text::{count_of, percent, printable};

/// Inlined calls that are nested more deeply stand no further to the right.
const MAX_INDENT: usize = 12;
/// A function with more source lines than this gets a list of its hottest.
const PAGE_OF_LINES: usize = 40;
const HOTTEST_LINES: usize = 8;

/// What the numbers beside the lines are: perf's `--percent-type`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shares {
    /// Of the whole event, and not of the function.
    pub is_global: bool,
    /// Of the number of samples, and not of their periods.
    pub counts_samples: bool,
}

impl Shares {
    /// As perf words it.
    pub fn name(self) -> String {
        format!(
            "{} {}",
            if self.is_global { "global" } else { "local" },
            if self.counts_samples { "hits" } else { "period" }
        )
    }
}

/// The choices that change only how an annotation looks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Look {
    /// What percentages are of.
    pub shares: Shares,
    /// Adds a column of sample counts.
    pub show_samples: bool,
    /// Adds a column of period sums.
    pub show_period: bool,
    /// Leaves out source lines, unless there is nothing else.
    pub no_source: bool,
    /// Shows the bytes of each instruction.
    pub show_bytes: bool,
    /// Shows the whole paths of source files.
    pub full_paths: bool,
}

/// What a [`Line`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// The file or the inlined function of the source lines that follow.
    Heading,
    /// A source line with its costs.
    Source,
    /// The source line of the instructions that follow.
    Origin,
    /// An instruction.
    Instruction,
}

/// One line of a listing.
#[derive(Clone, Debug)]
pub struct Line {
    /// What it shows.
    pub kind: LineKind,
    /// Safe to print.
    pub text: String,
    /// For each event; or empty.
    pub costs: Vec<Cost>,
    /// Its instruction's address, or that of a source line's costliest.
    pub address: Option<u64>,
    /// The address in the function to which its instruction jumps.
    pub jump: Option<u64>,
}

impl Line {
    fn new(kind: LineKind, text: &str) -> Self {
        Self { kind, text: printable(text.trim_end()).into_owned(), costs: Vec::new(), address: None, jump: None }
    }
}

fn indent(depth: usize) -> String {
    "  ".repeat(depth.min(MAX_INDENT))
}

impl Annotation {
    /// The function, its binary and its samples.
    pub fn title(&self) -> String {
        let events = self.events.iter().map(|event| {
            let share = percent(event.own.period, event.all.period);
            format!("{} ({}, {share:.2}% of all)", event.name, count_of(event.own.samples, "sample"))
        });
        printable(&format!("{} in {} for {}", self.function, self.binary, events.collect::<Vec<_>>().join(", "))).into()
    }

    /// Whether the instructions could be decoded.
    pub fn has_code(&self) -> bool {
        self.instructions.first().is_some_and(|instruction| !instruction.bytes.is_empty())
    }

    /// A cost of the event at this position as a percentage.
    pub fn share(&self, event: usize, cost: Cost, shares: Shares) -> f64 {
        let base = if shares.is_global { self.events[event].all } else { self.events[event].own };
        if shares.counts_samples { percent(cost.samples, base.samples) } else { percent(cost.period, base.period) }
    }

    /// The titles of the columns of numbers.
    pub fn number_titles(&self, look: &Look) -> String {
        self.columns(look, |_| Some(["Percent", "Samples", "Period"].map(Into::into)))
    }

    /// A line's numbers, as wide as their titles.
    pub fn numbers(&self, line: &Line, look: &Look) -> String {
        self.columns(look, |event| {
            let cost = *line.costs.get(event)?;
            Some([
                format!("{:.2}", self.share(event, cost, look.shares)),
                cost.samples.to_string(),
                cost.period.to_string(),
            ])
        })
    }

    fn columns(&self, look: &Look, cells: impl Fn(usize) -> Option<[String; 3]>) -> String {
        let of_event = |event: usize| {
            let period_width = self.events[event].own.period.to_string().len().max(7);
            let widths = [Some(7), look.show_samples.then_some(8), look.show_period.then_some(period_width + 1)];
            let cells = cells(event).unwrap_or_default().into_iter().zip(widths);
            cells.filter_map(|(cell, width)| Some(format!(" {cell:>0$}", width?)))
        };
        (0..self.events.len()).flat_map(of_event).collect()
    }

    fn file_name(&self, path: &str, look: &Look) -> String {
        let name = if look.full_paths { path } else { path.rsplit('/').next().unwrap_or(path) };
        format!("{}{name}", if self.texts.is_doubtful(path) { "(changed?) " } else { "" })
    }

    /// The source lines with their costs.
    pub fn source_listing(&self, look: &Look) -> Vec<Line> {
        let (mut listing, mut above): (_, Vec<&SourceLine>) = (Vec::new(), Vec::new());
        for line in &self.lines {
            let (margin, SourceLine { inlined, file, number, .. }) = (indent(2 * line.depth), line);
            let goes_on = above.get(line.depth).is_some_and(|other| (&other.inlined, &other.file) == (inlined, file));
            if !goes_on && (inlined.is_some() || !file.is_empty()) {
                let function = inlined.as_ref().map(|name| format!("{name} (inlined) ")).unwrap_or_default();
                listing
                    .push(Line::new(LineKind::Heading, &format!("{margin}{function}{}", self.file_name(file, look))));
            }
            above.truncate(line.depth);
            above.push(line);
            let text = match number {
                0 => format!("{margin}    ?  (code with no line)"),
                _ => format!("{margin}{number:5}  {}", line.text.as_deref().unwrap_or_default()),
            };
            listing.push(Line {
                costs: line.costs.clone(),
                address: line.address,
                ..Line::new(LineKind::Source, &text)
            });
        }
        listing
    }

    /// The instructions with their costs, each stretch under its source line.
    pub fn code_listing(&self, look: &Look) -> Vec<Line> {
        let (mut listing, mut previous): (_, &[SourceFrame]) = (Vec::new(), &[]);
        let longest = self.instructions.iter().map(|instruction| instruction.bytes.len()).max().unwrap_or(0);
        for Instruction { address, bytes, text, jump, costs, frames } in &self.instructions {
            if !look.no_source && frames != previous {
                let kept = frames.iter().zip(previous).take_while(|(frame, other)| frame == other).count();
                // A return from inlined code repeats the line that goes on.
                let new = frames.iter().enumerate().skip(kept.min(frames.len().saturating_sub(1)));
                listing.extend(new.map(|(depth, frame)| self.origin(depth, frame, look)));
                listing.extend(frames.is_empty().then(|| self.origin(0, &SourceFrame::default(), look)));
            }
            previous = frames;
            let bytes: String = bytes.iter().filter(|_| look.show_bytes).map(|byte| format!("{byte:02x} ")).collect();
            let width = if look.show_bytes { 3 * longest + 1 } else { 0 };
            let line = Line::new(LineKind::Instruction, &format!("    {address:x}:  {bytes:width$}{text}"));
            listing.push(Line { costs: costs.clone(), address: Some(*address), jump: *jump, ..line });
        }
        listing
    }

    fn origin(&self, depth: usize, frame: &SourceFrame, look: &Look) -> Line {
        let function = frame.name.as_ref().filter(|_| depth > 0).map(|name| format!("{name} (inlined) "));
        let place = frame.file.as_ref().filter(|_| frame.line > 0).map_or("(code with no line)".into(), |path| {
            let text = self.texts.line(path, frame.line).unwrap_or_default().trim_start();
            format!("{}:{}  {text}", self.file_name(path, look), frame.line)
        });
        Line::new(LineKind::Origin, &format!("{}{}{place}", indent(depth), function.unwrap_or_default()))
    }

    /// The lines with the most samples in their own code, each with all its inlined copies.
    fn hottest_lines(&self, look: &Look) -> Vec<Line> {
        let mut sums: BTreeMap<(&str, u32), Line> = BTreeMap::new();
        for line in self.lines.iter().filter(|line| line.number > 0 && is_sampled(&line.own)) {
            let text = line.text.as_deref().unwrap_or_default().trim_start();
            let text = format!("{}:{}  {text}", self.file_name(&line.file, look), line.number);
            let sum = sums.entry((&line.file, line.number)).or_insert_with(|| Line::new(LineKind::Source, &text));
            add_to(&mut sum.costs, &line.own);
        }
        let mut lines: Vec<Line> = sums.into_values().collect();
        lines.sort_by_key(|line| Reverse(line.costs[0].period));
        [Line::new(LineKind::Heading, "the hottest lines")]
            .into_iter()
            .chain(lines.into_iter().take(HOTTEST_LINES))
            .collect()
    }

    /// Writes the source lines, then the instructions.
    pub fn write_text(&self, look: &Look, out: &mut impl Write) -> io::Result<()> {
        let title = format!("{} | {}; percent: {}", self.number_titles(look), self.title(), look.shares.name());
        writeln!(out, "{title}\n{}", "-".repeat(title.chars().count().min(120)))?;
        let source = (!look.no_source || !self.has_code()).then(|| ('|', self.source_listing(look)));
        let code = self.has_code().then(|| (':', self.code_listing(look)));
        let is_long = source.is_some() && self.lines.len() > PAGE_OF_LINES;
        let summary = is_long.then(|| ('>', self.hottest_lines(look)));
        for (rule, listing) in [summary, source, code].into_iter().flatten().filter(|(_, listing)| !listing.is_empty())
        {
            for line in &listing {
                writeln!(out, "{} {rule} {}", self.numbers(line, look), line.text)?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
