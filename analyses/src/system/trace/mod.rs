//! `perf trace -i`: each system call with its duration and result, and a summary for each thread.

mod listing;
mod names;
mod pairing;
mod summary;

use std::io::Write;

use self::listing::Listing;
use self::pairing::Pairing;
use self::summary::Summary;
use super::SystemReport;
use super::walk::walk;
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::table::Format;

/// What to show of the system calls.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The parts of the output.
    pub parts: Parts,
    /// perf's `-e`: names between commas, in which `*` stands for any text. A leading `!` chooses all others.
    pub calls: Option<String>,
    /// Lists only the calls that failed.
    pub failures_only: bool,
    /// Lists only the calls that took at least so many nanoseconds.
    pub min_duration: Option<u64>,
    /// Lists times on the recording's clock, and not since the first call.
    pub full_times: bool,
    /// Counts each kind of error in the summary's text.
    pub count_errors: bool,
    /// The form of the output.
    pub format: Format,
}

/// The parts of the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Parts {
    /// A line for each call.
    #[default]
    Listing,
    /// A table for each thread.
    Summary,
    /// The one after the other, as text.
    Both,
}

/// Streams the system calls of `input` to `out`, and returns what the user should know about them.
pub fn write(input: Input, options: &Options, out: &mut (impl Write + Send)) -> Result<Vec<String>, Error> {
    if options.parts == Parts::Both && options.format != Format::Text {
        return Err(Error::Usage("CSV and JSON hold either the calls or their summary; use --summary".into()));
    }
    let listing = (options.parts != Parts::Summary).then(|| Listing::new(options, &mut *out));
    let mut pairing = Pairing::new(&input, options, listing)?;
    let profile = walk(input, Needs { side: names::RECORD_KINDS.into(), ..Needs::no_code() }, &mut pairing)?;
    let (tally, names, notes) = pairing.finish(&profile)?;
    if options.parts != Parts::Listing {
        Summary::new(&profile, &names, &tally, options).write(options.format, out)?;
    }
    Ok(notes)
}
