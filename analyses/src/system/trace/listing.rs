//! Writes a line for each system call.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::Options;
use super::names::{Names, Style, SystemCall};
use super::pairing::Call;
use crate::parallel::write_in_order;
use crate::profile::Profile;
use crate::row_stream::RowStream;
use crate::script::put::Put;
use crate::table::Format;

const COLUMNS: [&str; 9] = ["time_ns", "duration_ns", "comm", "pid", "tid", "syscall", "arguments", "result", "error"];
const LINES_IN_PIECE: usize = 1024;
/// Where perf puts results.
const RESULT_COLUMN: usize = 97;
const AT_FDCWD: i32 = -100;

/// The part of a call that a line shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Whole,
    Start,
    End,
}

pub(super) struct Listing<'out, W> {
    options: &'out Options,
    out: &'out mut W,
    lines: Vec<(Call, Part)>,
    /// The time that text shows as 0, for each recording. Each has a clock of its own.
    origins: Vec<u64>,
    rows: RowStream,
}

impl<'out, W: Write + Send> Listing<'out, W> {
    pub fn new(options: &'out Options, out: &'out mut W) -> Self {
        let rows = RowStream::new(options.format, &COLUMNS);
        Self { options, out, lines: Vec::new(), origins: Vec::new(), rows }
    }

    #[inline]
    pub fn start_clock(&mut self, recording: usize, time: u64) {
        if recording >= self.origins.len() {
            self.origins.resize(recording + 1, if self.options.full_times { 0 } else { time });
        }
    }

    /// Whether a call can be listed before its end is known.
    #[inline]
    pub fn splits_calls(&self) -> bool {
        self.options.format == Format::Text && !self.options.failures_only && self.options.min_duration.is_none()
    }

    #[inline]
    pub fn push(&mut self, call: Call, part: Part) {
        if (!self.options.failures_only || call.error().is_some()) && call.duration >= self.options.min_duration {
            self.lines.push((call, part));
        }
    }

    /// Writes the lines that have gathered.
    pub fn flush(&mut self, profile: &Profile, names: &Names) -> io::Result<()> {
        let printer = Printer { profile, names, origins: &self.origins };
        if self.options.format == Format::Text {
            let pieces: Vec<_> = self.lines.chunks(LINES_IN_PIECE).collect();
            write_in_order(self.out, pieces.len(), |index, out| {
                pieces[index].iter().for_each(|(call, part)| printer.line(call, *part, out));
            })?;
        } else {
            self.rows.write(&self.lines, |(call, _)| printer.row(call), self.out)?;
        }
        self.lines.clear();
        self.out.flush()
    }

    pub fn finish(mut self, profile: &Profile, names: &Names) -> io::Result<()> {
        self.flush(profile, names)?;
        self.rows.finish(&[], self.out)
    }
}

struct Printer<'profile> {
    profile: &'profile Profile,
    names: &'profile Names,
    origins: &'profile [u64],
}

impl Printer<'_> {
    fn line(&self, call: &Call, part: Part, out: &mut Vec<u8>) {
        let (line_start, known) = (out.len(), &self.names.calls[call.id as usize]);
        let origin = self.origins[self.profile.recording_of(call.thread)];
        match call.start {
            Some(start) => put_milliseconds(out, start.saturating_sub(origin), 10),
            None => out.right(b"?", 10),
        };
        match call.duration {
            Some(duration) => put_milliseconds(out.text(" ("), duration, 6).text(" ms): "),
            None => out.text(" (         ): "),
        };
        out.untrusted(self.profile.names[call.name].text.as_bytes()).text("/");
        out.decimal(self.profile.threads[call.thread].tid, 0).text(" ");
        if part == Part::End {
            out.text(" ... [continued]: ").text(&known.name).text("())");
        } else {
            put_arguments(out.text(&known.name).text("("), call, known).text(")");
        }
        let padding = RESULT_COLUMN.saturating_sub(out.len() - line_start).max(1);
        out.fill(b' ', padding);
        match (call.result, call.error()) {
            _ if part == Part::Start => out.text("..."),
            (None, _) => out.text("= ?"),
            (_, Some(error)) => {
                let (name, meaning) = self.names.error(error);
                out.text("= -1 ").text(&name).text(" (").text(meaning).text(")")
            }
            (Some(address), _) if known.returns_address => out.text("= 0x").hex(self.word(address), 0),
            (Some(result), _) => out.text("= ").decimal(result, 0),
        }
        .push(b'\n');
    }

    /// Undoes the widening of a 32-bit kernel's signed `long`.
    fn word(&self, value: i64) -> u64 {
        let is_narrow = self.profile.header.tracing.as_ref().is_some_and(|tracing| tracing.long_size == 4);
        if is_narrow { u64::from(value as u32) } else { value as u64 }
    }

    fn row(&self, call: &Call) -> [Value; COLUMNS.len()] {
        let (thread, known) = (self.profile.threads[call.thread], &self.names.calls[call.id as usize]);
        let arguments = |_| String::from_utf8_lossy(put_arguments(&mut Vec::new(), call, known)).into_owned();
        [
            json!(call.start),
            json!(call.duration),
            json!(self.profile.names[call.name].text),
            json!(thread.pid),
            json!(thread.tid),
            json!(known.name),
            json!(call.start.map(arguments)),
            json!(call.result),
            json!(call.error().map(|error| self.names.error(error).0)),
        ]
    }
}

/// As `printf` writes a double with three decimals.
fn put_milliseconds(out: &mut Vec<u8>, nanoseconds: u64, width: usize) -> &mut Vec<u8> {
    // Only the double itself knows which way a tie goes.
    if nanoseconds % 1000 == 500 {
        return out.text(&format!("{:width$.3}", nanoseconds as f64 / 1e6));
    }
    let microseconds = nanoseconds.saturating_add(500) / 1000;
    out.decimal(microseconds / 1000, width - 4).text(".").zero_padded(microseconds % 1000, 3)
}

fn put_arguments<'out>(out: &'out mut Vec<u8>, call: &Call, known: &SystemCall) -> &'out mut Vec<u8> {
    const UNKNOWN: [&str; 6] = ["arg0", "arg1", "arg2", "arg3", "arg4", "arg5"];
    let unknown = UNKNOWN.map(|name| (name, Style::Pointer));
    let parameters = known.parameters.as_deref().unwrap_or(&unknown);
    let arguments = parameters.iter().zip(&call.arguments[..call.argument_count.into()]);
    for (index, (&(name, style), &value)) in arguments.enumerate() {
        out.text(if index == 0 { "" } else { ", " }).text(name).text(": ");
        match style {
            _ if value == 0 => out.text("0"),
            Style::Folder if value as i32 == AT_FDCWD => out.text("CWD"),
            Style::Int | Style::Folder => out.decimal(value as i32, 0),
            Style::Size => out.decimal(value as u64, 0),
            Style::Offset => out.decimal(value, 0),
            Style::Flags => out.text("0x").hex(u64::from(value as u32), 0),
            Style::Octal => out.text(&format!("0{:o}", value as u16)),
            Style::Pointer => out.text("0x").hex(value as u64, 0),
        };
    }
    out
}
