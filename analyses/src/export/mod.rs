//! Writes a profile in the forms that other tools read.

pub(crate) mod paths;
pub(crate) mod sink;

use std::io::Write;

use self::sink::Sink;
use crate::error::Error;
use crate::folded;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{EventId, Profile};

/// What the user should know about a finished export, a sentence each.
pub type Notes = Vec<String>;

/// The formats that are one file. See [`crate::dataset`] for the one that is a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A line of text for each stack.
    Folded,
}

/// How to export.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether to read debug information for inlined functions and source lines.
    pub inline: bool,
    /// Whether to compress a text format with gzip.
    pub gzip: bool,
}

/// Loads `input` and writes it to `out`.
pub fn write(input: Input, format: Format, options: &Options, out: &mut (impl Write + Send)) -> Result<Notes, Error> {
    let needs = Needs { inlined: options.inline, ..Needs::stacks() };
    match format {
        Format::Folded => folded::write(input, &needs, Sink::new(out, options.gzip)),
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
