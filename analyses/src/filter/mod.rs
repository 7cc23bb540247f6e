//! The one set of filters that serves every report and export.

mod coverage;
mod matcher;
mod ranges;

pub(crate) use coverage::Coverage;
pub(crate) use matcher::{Matcher, Verdict};
use perfdig_parser::Header;
pub use ranges::{CpuList, TimeWindows};
use regex::Regex;

use crate::error::Error;
use crate::needs::{Grain, Needs, StackNeed};
use crate::profile::{EventId, Id};
use crate::tracepoint::Predicate;

/// Which samples to keep. An empty list or `None` keeps all.
///
/// As in perf, the lists of names and ids test the sample's own thread and address, never its callers, and what they
/// hide still counts in percentages; so does what `focus` and `ignore` hide. The others discard samples outright.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Event names. Modifiers and terms may be left out: `cycles` finds `cycles:u` and `cpu_core/cycles/`.
    pub events: Vec<String>,
    /// Thread names.
    pub comms: Vec<String>,
    /// Process ids.
    pub pids: Vec<i32>,
    /// Thread ids.
    pub tids: Vec<i32>,
    /// Binaries, by name or path.
    pub dsos: Vec<String>,
    /// Function names.
    pub symbols: Vec<String>,
    /// CPUs.
    pub cpus: Option<CpuList>,
    /// Stretches of time.
    pub times: Option<TimeWindows>,
    /// A test of tracepoint fields. Events that lack the fields are dropped.
    pub fields: Option<Predicate>,
    /// Keeps stacks with a function or binary that matches.
    pub focus: Option<Regex>,
    /// Drops stacks with a function or binary that matches.
    pub ignore: Option<Regex>,
    /// Drops samples whose address has no symbol.
    pub hide_unresolved: bool,
    /// Keeps the samples of virtual machines.
    pub guests: bool,
}

impl Filter {
    /// Such tests see the inlined functions only if those are loaded.
    pub(crate) fn tests_stacks(&self) -> bool {
        self.focus.is_some() || self.ignore.is_some()
    }

    /// `needs`, and what the filter needs as well.
    pub(crate) fn widen(&self, needs: &Needs) -> Needs {
        let mut needs = needs.clone();
        needs.symbols |= self.tests_stacks() || self.hide_unresolved || !self.symbols.is_empty();
        needs.payloads |= self.fields.is_some();
        if self.tests_stacks() {
            (needs.stacks, needs.stack_stride) = (needs.stacks.max(StackNeed::Passing), 1);
        }
        if !self.dsos.is_empty() {
            needs.grain = needs.grain.min(Grain::Function);
        }
        needs.with_implied()
    }
}

/// The events that the user means by `name`: those called exactly that, or else all with that name at their core.
pub fn find_events(header: &Header, name: &str) -> Result<Vec<EventId>, Error> {
    let matching = |test: &dyn Fn(&str) -> bool| -> Vec<EventId> {
        let events = header.events.iter().enumerate().filter(|(_, event)| test(&event.name));
        events.map(|(index, _)| EventId::from_index(index)).collect()
    };
    let is_core = |full: &str| {
        full.strip_prefix(name).is_some_and(|rest| rest.starts_with([':', '/']))
            || full.split([':', '/', ',']).nth(1) == Some(name)
    };
    [matching(&|full| full == name), matching(&is_core)].into_iter().find(|found| !found.is_empty()).ok_or_else(|| {
        let names: Vec<&str> = header.events.iter().map(|event| event.name.as_str()).collect();
        Error::Unanswerable(format!("the recording has no event `{name}`; it has {}", names.join(", ")))
    })
}
