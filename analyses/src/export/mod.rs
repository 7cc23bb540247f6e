//! Writes a profile in the forms that other tools read.
//!
//! ```
//! use perfdig_analyses::Input;
//! use perfdig_analyses::export::{self, Format, Options};
//!
//! # fn convert(path: &std::path::Path) -> Result<Vec<u8>, perfdig_analyses::Error> {
//! let input = Input::open(path, &Default::default())?;
//! let mut pprof = Vec::new();
//! export::write(input, Format::Pprof, &Options::default(), &mut pprof, &|note| eprintln!("{note}"))?;
//! # Ok(pprof)
//! # }
//! ```

mod chrome;
mod firefox;
pub(crate) mod parquet_file;
pub(crate) mod paths;
mod pprof;
pub(crate) mod sample_table;
pub(crate) mod sink;
pub(crate) mod sorted_paths;
mod speedscope;
pub(crate) mod tables;
mod tracks;

use std::io::Write;
use std::path::PathBuf;

use perfdig_parser::Header;

use self::sink::Sink;
use crate::error::Error;
use crate::filter::Filter;
use crate::folded;
use crate::input::Input;
use crate::needs::{Grain, Needs};
use crate::profile::{EventId, MADE_UP_TIMES, Profile, Sample, SideEvent};

/// Takes what the user should know about an export, a sentence at a time and as soon as it is known.
pub type Warn<'call> = &'call (dyn Fn(&str) + Sync);

/// The formats that are one file. See [`crate::dataset`] for the one that is a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// pprof's protocol buffer, always compressed.
    Pprof,
    /// A table with a row for each sample.
    Parquet,
    /// The same table as an Arrow IPC file.
    Arrow,
    /// Chrome's trace events.
    Chrome,
    /// The Firefox Profiler's processed profile.
    Firefox,
    /// speedscope's own format.
    Speedscope,
    /// A line of text for each stack.
    Folded,
}

/// How to export.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to read debug information for inlined functions and source lines.
    pub inline: bool,
    /// Whether to compress a text format with gzip.
    pub gzip: bool,
    /// For a Chrome trace: a trace to add the samples to, on its clock.
    pub with_trace: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self { inline: true, gzip: false, with_trace: None }
    }
}

/// Loads `input` and writes it to `out`. An input with no samples is an error, and nothing is written for it.
pub fn write(
    input: Input,
    format: Format,
    options: &Options,
    out: &mut (impl Write + Send),
    warn: Warn<'_>,
) -> Result<(), Error> {
    let names = Needs { inlined: options.inline, grain: Grain::Function, ..Needs::stacks() };
    let lines = Needs { lines: options.inline, ..names.clone() };
    let down_to = |grain| Needs { grain, ..lines.clone() };
    match format {
        Format::Pprof => pprof::write(input, &down_to(Grain::Instruction), Sink::new(out, true)),
        Format::Parquet => sample_table::write_parquet(input, down_to(Grain::Address), out),
        Format::Arrow => sample_table::write_arrow(input, down_to(Grain::Address), out),
        Format::Chrome => {
            let sink = Sink::new(out, options.gzip).for_viewer(warn);
            chrome::write(input, names, options.with_trace.as_deref(), sink, warn)
        }
        Format::Firefox => firefox::write(input, &lines, Sink::new(out, options.gzip).for_viewer(warn)),
        Format::Speedscope => speedscope::write(input, &names, Sink::new(out, options.gzip).for_viewer(warn)),
        Format::Folded => folded::write(input, &names, Sink::new(out, options.gzip), warn),
    }
}

/// The events that have samples left after the filter. There is at least one.
pub(crate) fn sampled_events(profile: &Profile) -> Result<Vec<EventId>, Error> {
    let events: Vec<EventId> = profile.sampled_events().collect();
    if !events.is_empty() {
        return Ok(events);
    }
    let has_samples = profile.totals.events.iter().any(|event| event.recorded.samples > 0);
    let cause = if has_samples { "no samples pass the filters" } else { "the recording has no samples" };
    Err(Error::Unanswerable(format!("{cause}, so there is nothing to export")))
}

/// When a sample was taken, if that is known.
#[inline]
fn true_time(sample: &Sample) -> Option<u64> {
    sample.time.filter(|&time| time < MADE_UP_TIMES)
}

/// Nanoseconds since 1970 at a sample time, if the recording ties its clock to the wall's.
#[inline]
fn wall_time(header: &Header, time: u64) -> Option<i64> {
    let clock = header.features.clock?;
    Some(clock.wall_time.wrapping_add(time).wrapping_sub(clock.sample_time) as i64)
}

/// Whether a record is about a thread that `filter` keeps. The loader tests only its time and CPU.
fn is_about_shown_thread(filter: &Filter, profile: &Profile, side: &SideEvent) -> bool {
    let thread = &profile.threads[side.thread];
    (filter.pids.is_empty() || filter.pids.contains(&thread.pid))
        && (filter.tids.is_empty() || filter.tids.contains(&thread.tid))
        && (filter.comms.is_empty() || filter.comms.contains(&profile.names[side.name].text))
}

/// What the recording says of its machine and its run, as a name and a value for each fact.
fn facts(header: &Header) -> Vec<(&'static str, String)> {
    let features = &header.features;
    let command = Some(features.command_line.join(" ")).filter(|command| !command.is_empty());
    let facts = [
        ("host", features.hostname.clone()),
        ("kernel", features.os_release.clone()),
        ("arch", features.arch.clone()),
        ("cpu", features.cpu_description.clone()),
        ("command", command),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// The facts, and a `note` for each thing that was lost, damaged or left unnamed.
fn facts_and_notes(profile: &Profile) -> impl Iterator<Item = (&'static str, String)> {
    facts(&profile.header).into_iter().chain(profile.notes().into_iter().map(|note| ("note", note)))
}

/// The same as a JSON object, with the notes in one array.
fn metadata(profile: &Profile) -> serde_json::Value {
    let mut metadata: serde_json::Value = facts(&profile.header).into_iter().collect();
    metadata["notes"] = profile.notes().into();
    metadata
}

/// Names this program in what it writes.
const WRITER: &str = concat!("perfdig ", env!("CARGO_PKG_VERSION"));

/// The middle one of some gaps between samples, or a millisecond if there are none.
fn median(gaps: impl Iterator<Item = u64>) -> u64 {
    let mut gaps: Vec<u64> = gaps.filter(|&gap| gap > 0).collect();
    let middle = gaps.len() / 2;
    if gaps.is_empty() { 1_000_000 } else { *gaps.select_nth_unstable(middle).1 }
}
