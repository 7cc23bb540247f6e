//! Applies a filter. Each name, thread and function is tested once, and samples then look the answer up.

use std::ops::RangeInclusive;

use perfdig_parser::Header;
use regex::Regex;

use super::{Coverage, Filter, find_events};
use crate::error::Error;
use crate::profile::{EventId, Function, Id, Profile, Sample};
use crate::tracepoint::{BindError, BoundPredicate, Predicate, Tracepoint};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Shown,
    /// Not shown, but part of the total that percentages are of.
    Hidden,
    HiddenGuest,
    Discarded,
}

#[derive(Clone, Copy, Default)]
struct FunctionTest {
    is_listed: bool,
    is_focus: bool,
    is_ignored: bool,
}

pub(crate) struct Matcher<'filter> {
    filter: &'filter Filter,
    events: Vec<EventId>,
    windows: Option<Vec<RangeInclusive<u64>>>,
    /// The test of fields for each event that has them.
    fields: Option<Vec<Option<BoundPredicate>>>,
    /// Whether any test needs the tables below.
    tests_rows: bool,
    names: Vec<bool>,
    threads: Vec<bool>,
    binaries: Vec<bool>,
    functions: Vec<FunctionTest>,
}

fn allows<T: PartialEq>(list: &[T], value: &T) -> bool {
    list.is_empty() || list.contains(value)
}

fn bind(predicate: &Predicate, header: &Header) -> Result<Vec<Option<BoundPredicate>>, Error> {
    let mut complaint = "--filter tests the fields of tracepoints, and the recording has none".to_owned();
    let mut bound = Vec::new();
    for event in (0..header.events.len()).map(EventId::from_index) {
        bound.push(match Tracepoint::of(header, event).map(|tracepoint| predicate.bind(tracepoint)).transpose() {
            Ok(bound) => bound,
            Err(BindError::Mismatch(why)) => return Err(Error::Usage(why)),
            Err(missing) => {
                complaint = missing.to_string();
                None
            }
        });
    }
    if bound.iter().any(Option::is_some) { Ok(bound) } else { Err(Error::Unanswerable(complaint)) }
}

impl<'filter> Matcher<'filter> {
    pub fn new(filter: &'filter Filter, header: &Header) -> Result<Self, Error> {
        Self::starting_with(filter, header, Coverage::of(header))
    }

    /// For recordings that follow each other under one `header`.
    pub fn starting_with(filter: &'filter Filter, header: &Header, first: Coverage) -> Result<Self, Error> {
        let windows = first.windows(filter)?;
        let events: Vec<_> = filter.events.iter().map(|name| find_events(header, name)).collect::<Result<_, _>>()?;
        let lists = [&filter.comms, &filter.dsos, &filter.symbols].iter().any(|list| !list.is_empty());
        let tests_rows = lists || !filter.pids.is_empty() || !filter.tids.is_empty() || filter.tests_stacks();
        let fields = filter.fields.as_ref().map(|predicate| bind(predicate, header)).transpose()?;
        let (names, threads, binaries, functions) = Default::default();
        Ok(Self { filter, events: events.concat(), windows, fields, tests_rows, names, threads, binaries, functions })
    }

    /// Turns to the samples of another recording.
    pub fn begin_recording(&mut self, coverage: Coverage) -> Result<(), Error> {
        self.windows = coverage.windows(self.filter)?;
        Ok(())
    }

    /// Tests the rows that are new since the last call.
    pub fn catch_up(&mut self, profile: &Profile) {
        if !self.tests_rows {
            return;
        }
        let filter = self.filter;
        self.names.extend(profile.names.since(self.names.len()).iter().map(|name| allows(&filter.comms, &name.text)));
        let threads = profile.threads.since(self.threads.len()).iter();
        self.threads
            .extend(threads.map(|thread| allows(&filter.pids, &thread.pid) && allows(&filter.tids, &thread.tid)));
        let binaries = profile.binaries.since(self.binaries.len()).iter();
        self.binaries
            .extend(binaries.map(|binary| allows(&filter.dsos, &binary.name) || allows(&filter.dsos, &binary.path)));
        let test = |function: &Function| {
            let binary = &profile.binaries[function.binary];
            let matches = |regex: &Option<Regex>| {
                regex.as_ref().is_some_and(|regex| regex.is_match(&function.name) || regex.is_match(&binary.name))
            };
            let is_listed = allows(&filter.symbols, &function.name);
            FunctionTest { is_listed, is_focus: matches(&filter.focus), is_ignored: matches(&filter.ignore) }
        };
        self.functions.extend(profile.functions.since(self.functions.len()).iter().map(test));
    }

    /// Whether no sample of the host can fail.
    pub fn keeps_all(&self) -> bool {
        let is_windowed = self.windows.is_some() || self.filter.cpus.is_some();
        self.events.is_empty()
            && self.fields.is_none()
            && !(is_windowed || self.tests_rows || self.filter.hide_unresolved)
    }

    /// Whether the time and CPU pass, as far as they are known.
    #[inline]
    pub fn is_in_window(&self, time: Option<u64>, cpu: Option<u32>) -> bool {
        self.filter.cpus.as_ref().zip(cpu).is_none_or(|(cpus, cpu)| cpus.contains(cpu))
            && self.windows.as_ref().zip(time).is_none_or(|(windows, time)| windows.iter().any(|w| w.contains(&time)))
    }

    #[inline(always)]
    pub fn judge<'batch>(&self, profile: &Profile, sample: &Sample, payload: impl FnOnce() -> &'batch [u8]) -> Verdict {
        let passes_fields = |by_event: &Vec<Option<BoundPredicate>>| {
            by_event
                .get(sample.event.index())
                .and_then(Option::as_ref)
                .is_some_and(|test| test.test(profile, sample, payload()))
        };
        if !allows(&self.events, &sample.event)
            || !self.is_in_window(sample.time, sample.cpu)
            || !self.fields.as_ref().is_none_or(passes_fields)
            || (self.filter.hide_unresolved && !profile.function_at(sample.frame).is_named())
        {
            Verdict::Discarded
        } else if sample.mode.is_guest() && !self.filter.guests {
            Verdict::HiddenGuest
        } else if self.tests_rows && !self.passes_rows(profile, sample) {
            Verdict::Hidden
        } else {
            Verdict::Shown
        }
    }

    fn passes_rows(&self, profile: &Profile, sample: &Sample) -> bool {
        let calls = profile.path(sample.frame, sample.stack).flat_map(|frame| profile.calls(frame));
        let on_stack = || calls.clone().map(|call| self.functions[call.function.index()]);
        self.names[sample.name.index()]
            && self.threads[sample.thread.index()]
            && self.binaries[profile.mappings[profile.frames[sample.frame].mapping].binary.index()]
            && self.functions[profile.frames[sample.frame].call.function.index()].is_listed
            && (self.filter.focus.is_none() || on_stack().any(|test| test.is_focus))
            && (self.filter.ignore.is_none() || !on_stack().any(|test| test.is_ignored))
    }
}
