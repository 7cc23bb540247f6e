//! Refuses a recording that lacks the tracepoints that a report is made from, and says how to record them.

use perfdig_parser::{Attr, AttrFlags, Header, SampleFormat};

use crate::error::Error;
use crate::profile::{EventId, Id, Profile};
use crate::text::count_of;
use crate::tracepoint::{Field, Tracepoint};

/// What a report needs to have been recorded.
pub(crate) struct Required<'text> {
    /// The report, as in `sched latency`.
    pub report: &'text str,
    /// The whole command line that records what it needs.
    pub record: &'text str,
}

/// The events of the tracepoint `name`, as in `sched:sched_switch`, that have payloads and a format for them.
pub(crate) fn tracepoints<'header>(
    header: &'header Header,
    name: &str,
) -> impl Iterator<Item = (EventId, Tracepoint<'header>)> {
    let events = (0..header.events.len()).map(EventId::from_index);
    let with_payloads = events.filter(|event| header.events[event.index()].attr.samples(SampleFormat::RAW));
    let described = with_payloads.filter_map(|event| Some((event, Tracepoint::of(header, event)?)));
    described.filter(move |(_, found)| name.split_once(':') == Some((&found.format.system, &found.format.name)))
}

pub(crate) fn has_tracepoint(header: &Header, name: &str) -> bool {
    tracepoints(header, name).next().is_some()
}

/// Whether `--switch-events` was given.
pub(crate) fn has_switch_records(header: &Header) -> bool {
    header.events.iter().any(|event| event.attr.flags.contains(AttrFlags::CONTEXT_SWITCH))
}

/// For a report on addresses, times or counters, which mean nothing beside those of another machine or run.
pub(crate) fn require_one_recording(profile: &Profile, subject: &str) -> Result<(), Error> {
    if profile.recordings.len() > 1 {
        let advice = "pick one with --where, as in --where host=NAME";
        return Err(Error::Unanswerable(format!("{subject} of several recordings cannot be taken together; {advice}")));
    }
    Ok(())
}

/// The hits that perf skipped. Under `-F` or `-c` it records one in so many, and gives that number as the period.
#[derive(Clone, Copy, Default)]
pub(crate) struct Skipped(u64);

impl Skipped {
    #[cold]
    pub fn add(&mut self, period: u64) {
        self.0 = self.0.saturating_add(period.saturating_sub(1));
    }

    pub fn note(self) -> Option<String> {
        let advice = "record without -F and -c, or give them to one event, as in cpu-clock/freq=999/";
        let hits = count_of(self.0, "tracepoint hit");
        (self.0 > 0).then(|| format!("perf skipped {hits}, so counts are too low and times are missing; {advice}"))
    }
}

impl Required<'_> {
    /// The first event of the tracepoint `name`.
    pub fn tracepoint<'header>(
        &self,
        header: &'header Header,
        name: &str,
    ) -> Result<(EventId, Tracepoint<'header>), Error> {
        tracepoints(header, name).next().ok_or_else(|| {
            let has_tracepoints = header.events.iter().any(|event| event.attr.kind == Attr::TRACEPOINT);
            if has_tracepoints && header.tracing.is_none() {
                self.missing("the formats of its tracepoints, which perf writes when it ends")
            } else {
                self.missing(name)
            }
        })
    }

    /// A field that the report cannot do without.
    pub fn field(&self, tracepoint: Tracepoint<'_>, name: &str) -> Result<Field, Error> {
        tracepoint.field(name).ok_or_else(|| {
            let (report, format) = (self.report, tracepoint.format);
            Error::Unanswerable(format!(
                "`{report}` needs the field `{name}`, which this kernel's {}:{} lacks",
                format.system, format.name
            ))
        })
    }

    /// The error for a recording that lacks `what`.
    pub fn missing(&self, what: &str) -> Error {
        let Self { report, record } = self;
        Error::Unanswerable(format!("the recording lacks {what}, which `{report}` needs; record with `{record}`"))
    }
}
