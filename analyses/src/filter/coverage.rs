//! What one recording tells of when and where its samples were taken.

use std::ops::RangeInclusive;

use perfdig_parser::{Header, SampleFormat};

use super::Filter;
use crate::error::Error;

#[derive(Clone, Copy)]
pub(crate) struct Coverage {
    has_cpus: bool,
    has_times: bool,
    /// The times of its first and last sample.
    pub span: Option<(u64, u64)>,
}

impl Coverage {
    pub fn of(header: &Header) -> Self {
        let has = |field| header.events.iter().any(|event| !event.attr.is_dummy() && event.attr.samples(field));
        let span = header.features.sample_times.filter(|&(first, last)| first < last);
        Self { has_cpus: has(SampleFormat::CPU), has_times: has(SampleFormat::TIME), span }
    }

    /// The times that `filter` keeps, unless it keeps all. It is refused if it tests what was not recorded.
    pub(super) fn windows(self, filter: &Filter) -> Result<Option<Vec<RangeInclusive<u64>>>, Error> {
        let refuse = |reason: &str| Err(Error::Unanswerable(reason.into()));
        if filter.cpus.is_some() && !self.has_cpus {
            return refuse("the samples do not say which CPU they ran on; record with --sample-cpu");
        }
        match filter.times.as_ref().map(|times| times.resolve(self.span)) {
            Some(_) if !self.has_times => refuse("the samples do not say when they were taken; record with -T"),
            Some(None) => refuse(
                "shares take one recording that states its first and last sample time, so give --time in seconds; \
                 `perfdig info` shows the range",
            ),
            windows => Ok(windows.flatten()),
        }
    }
}
