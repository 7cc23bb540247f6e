//! Draws the chart. Spans too narrow to see are drawn together, so its size is bounded by its pixels.

use std::io::{self, Write};

use xxhash_rust::xxh3::xxh3_64;

use super::{Activity, Highlight, Row, Span, TimechartOptions};
use crate::scheduler::milliseconds;
use crate::scheduler::selection::Scene;
use crate::text::{printable, seconds};
use crate::visual::markup::escape;

const LABELS_WIDTH: f64 = 230.0;
const MARGIN: f64 = 16.0;
const TOP: usize = 76;
const ROW_HEIGHT: usize = 20;
const BAR_HEIGHT: f64 = 16.0;
const NARROWEST: f64 = 1.0;
const CHARACTER_WIDTH: f64 = 6.6;
const TICK_SPACING: f64 = 110.0;

const STYLE: &str = "text{font:11px monospace;fill:#222;pointer-events:none}.title{font:bold 15px sans-serif}\
line{stroke:#ddd}.lane{fill:#000;fill-opacity:.03}.running{fill:#3b82d6}.waiting{fill:#f5b324}.blocked{fill:#d93a3a}\
.sleeping{fill:#dde1e6}.idle{fill:#8fcf9f}.frequency{fill:#c3a8e6}.highlight{fill:#d628c8}";
const LEGEND: [(&str, &str); 4] =
    [("running", "running"), ("waiting", "waiting for a CPU"), ("blocked", "blocked on I/O"), ("sleeping", "sleeping")];

fn text(text: &str) -> String {
    escape(&printable(text)).into_owned()
}

pub(super) struct Canvas<'chart> {
    pub scene: Scene<'chart>,
    pub options: &'chart TimechartOptions,
    /// At the left edge and at the right, which is later.
    pub times: (u64, u64),
}

impl Canvas<'_> {
    fn plot_width(&self) -> f64 {
        (f64::from(self.options.width) - LABELS_WIDTH - 3.0 * MARGIN).max(1.0)
    }

    fn pixels(&self, nanoseconds: u64) -> f64 {
        nanoseconds as f64 / (self.times.1 - self.times.0) as f64 * self.plot_width()
    }

    fn x(&self, time: u64) -> f64 {
        LABELS_WIDTH + self.pixels(time - self.times.0)
    }

    /// The groups of rows stand apart.
    pub fn write(&self, groups: [&[Row<'_>]; 2], out: &mut impl Write) -> io::Result<()> {
        let rows: usize = groups.iter().filter(|rows| !rows.is_empty()).map(|rows| rows.len() + 1).sum();
        let (width, height) = (self.options.width, TOP + rows * ROW_HEIGHT);
        write!(out, r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" "#)?;
        writeln!(out, r#"viewBox="0 0 {width} {height}"><style>{STYLE}</style>"#)?;
        writeln!(out, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
        self.heading(out)?;
        self.axis(height - ROW_HEIGHT, out)?;
        let mut y = TOP;
        for rows in groups.into_iter().filter(|rows| !rows.is_empty()) {
            for row in rows {
                self.row(row, y as f64, out)?;
                y += ROW_HEIGHT;
            }
            y += ROW_HEIGHT;
        }
        writeln!(out, "</svg>")
    }

    fn heading(&self, out: &mut impl Write) -> io::Result<()> {
        let host = self.scene.profile.header.features.hostname.as_deref().unwrap_or("an unnamed host");
        let (start, length) = (seconds(self.times.0), milliseconds(self.times.1 - self.times.0));
        writeln!(
            out,
            r#"<text class="title" x="{MARGIN}" y="24">{length:.3} ms on {}, from {start} s</text>"#,
            text(host)
        )?;
        let mut x = MARGIN;
        for (class, meaning) in LEGEND {
            write!(out, r#"<rect class="{class}" x="{x:.0}" y="34" width="12" height="12"/>"#)?;
            writeln!(out, r#"<text x="{:.0}" y="44">{meaning}</text>"#, x + 17.0)?;
            x += 36.0 + meaning.len() as f64 * CHARACTER_WIDTH;
        }
        Ok(())
    }

    /// Ticks stand at round times on the recording's clock, so that they can be given to `--time`.
    fn axis(&self, bottom: usize, out: &mut impl Write) -> io::Result<()> {
        let mut steps = (3..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
        let Some(step) = steps.find(|&step| self.pixels(step) >= TICK_SPACING) else { return Ok(()) };
        let unneeded_decimals = (step.ilog10() as usize - 3).min(5);
        for time in (self.times.0.div_ceil(step)..=self.times.1 / step).map(|tick| tick * step) {
            let (x, label) = (self.x(time), seconds(time));
            write!(out, r#"<line x1="{x:.1}" x2="{x:.1}" y1="{}" y2="{bottom}"/>"#, TOP - 6)?;
            let label = &label[..label.len() - unneeded_decimals];
            writeln!(out, r#"<text x="{x:.1}" y="{}" text-anchor="middle">{label} s</text>"#, TOP - 9)?;
        }
        Ok(())
    }

    fn row(&self, row: &Row<'_>, y: f64, out: &mut impl Write) -> io::Result<()> {
        let (width, label) = (self.plot_width(), text(&row.label));
        write!(out, r#"<g><text x="{MARGIN}" y="{}">{label}</text>"#, y + 12.0)?;
        writeln!(out, r#"<rect class="lane" x="{LABELS_WIDTH}" y="{y}" width="{width}" height="{BAR_HEIGHT}"/>"#)?;
        let mut spans = row.spans;
        while let Some(first) = spans.first() {
            let fits = |span: &&Span| self.pixels(span.end.saturating_sub(first.start)) <= NARROWEST;
            let together;
            (together, spans) = spans.split_at(spans.iter().take_while(fits).count().max(1));
            match together {
                [span] => self.span(row, span, y, out)?,
                _ => self.crowd(together, y, out)?,
            }
        }
        writeln!(out, "</g>")
    }

    fn class(&self, span: &Span) -> &'static str {
        let is_highlighted = match (span.activity, &self.options.highlight) {
            (Activity::Running { .. }, Some(Highlight::LongerThan(least))) => span.end - span.start >= *least,
            (Activity::Running { task, .. }, Some(Highlight::Name(name))) => self.scene.tasks[task].name == *name,
            _ => false,
        };
        if is_highlighted { "highlight" } else { span.activity.name() }
    }

    fn span(&self, row: &Row<'_>, span: &Span, y: f64, out: &mut impl Write) -> io::Result<()> {
        let (x, width, class) = (self.x(span.start), self.pixels(span.end - span.start), self.class(span));
        let mut paint = format!(r#"class="{class}""#);
        let (label, what) = match (span.activity, row.task) {
            (Activity::Running { task, .. }, None) => {
                let task = &self.scene.tasks[task];
                if class != "highlight" {
                    // Blues and greens, which leaves the warm colours to the waits.
                    paint = format!(r#"fill="hsl({},55%,72%)""#, 110 + xxh3_64(task.title().as_bytes()) % 170);
                }
                (task.name.clone(), task.title())
            }
            (Activity::Running { cpu: Some(cpu), .. }, _) => (String::new(), format!("running on CPU {cpu}")),
            (Activity::IdleState(state), _) => (format!("C{state}"), format!("idle state {state}")),
            (Activity::Kilohertz(rate), _) => (format!("{} MHz", rate / 1000), format!("{rate} kHz")),
            (activity, _) => (String::new(), activity.name().into()),
        };
        let (length, start) = (milliseconds(span.end - span.start), seconds(span.start));
        write!(out, r#"<rect {paint} x="{x:.2}" y="{y}" width="{:.2}" height="{BAR_HEIGHT}">"#, width.max(0.2))?;
        writeln!(out, "<title>{}: {length:.3} ms from {start} s</title></rect>", text(&what))?;
        if !label.is_empty() && label.chars().count() as f64 * CHARACTER_WIDTH + 4.0 <= width {
            writeln!(out, r#"<text x="{:.1}" y="{}">{}</text>"#, x + 2.0, y + 12.0, text(&label))?;
        }
        Ok(())
    }

    /// One bar, whose height is shared out as its time was.
    fn crowd(&self, spans: &[Span], y: f64, out: &mut impl Write) -> io::Result<()> {
        let (start, end) = (spans[0].start, spans.iter().map(|span| span.end).max().unwrap_or(0));
        let mut shares = std::collections::BTreeMap::new();
        for span in spans {
            *shares.entry(self.class(span)).or_insert(0.0) += (span.end - span.start) as f64 / (end - start) as f64;
        }
        let (x, width, mut top) = (self.x(start), self.pixels(end - start).max(0.2), y + BAR_HEIGHT);
        for (class, share) in shares {
            let height = (share * BAR_HEIGHT).min(top - y);
            top -= height;
            writeln!(
                out,
                r#"<rect class="{class}" x="{x:.2}" y="{top:.1}" width="{width:.2}" height="{height:.1}"/>"#
            )?;
        }
        Ok(())
    }
}
