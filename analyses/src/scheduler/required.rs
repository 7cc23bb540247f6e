//! Refuses a recording that lacks the tracepoints that a report is made from, and says how to record them.

use perfdig_parser::{Attr, Header, SampleFormat};

use crate::error::Error;
use crate::profile::{EventId, Id};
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
