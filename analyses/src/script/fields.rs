//! The fields of a line, and which of them each event prints.

use std::str::FromStr;

use perfdig_parser::{Attr, Container, Header, SampleFormat};

use crate::error::Error;

/// A set of fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Fields(u64);

macro_rules! fields {
    ($($constant:ident $name:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "these only number the constants")]
        enum Bit { $($constant,)* }

        impl Fields {
            $(pub const $constant: Self = Self(1 << Bit::$constant as u32);)*
            const NAMED: &[(&str, Self)] = &[$(($name, Self::$constant),)*];
        }
    };
}

fields! {
    COMM "comm", TID "tid", PID "pid", CPU "cpu", MISC "misc", TOD "tod", TIME "time", PERIOD "period", EVENT "event",
    TRACE "trace", ADDR "addr", DATA_SRC "data_src", WEIGHT "weight", INS_LAT "ins_lat", RETIRE_LAT "retire_lat",
    CGROUP "cgroup", IP "ip", SYM "sym", SYMOFF "symoff", DSO "dso", DSOFF "dsoff", SRCLINE "srcline", IREGS "iregs",
    UREGS "uregs", BRSTACK "brstack", BRSTACKSYM "brstacksym", BRSTACKOFF "brstackoff", BPF_OUTPUT "bpf-output",
    PHYS_ADDR "phys_addr", DATA_PAGE_SIZE "data_page_size", CODE_PAGE_SIZE "code_page_size",
}

/// perf's fields that come from decoding instructions or hardware traces, or from running metrics.
const UNSUPPORTED: &str = "flags brstackinsn brstackinsnlen brstackdisasm callindent insn disasm insnlen synth metric \
                           srccode ipc machine_pid vcpu brcntr";

/// The fields that need something in the samples, with the flag of `perf record` that puts it there.
const SOURCES: [(Fields, SampleFormat, &str); 14] = [
    (Fields::of(&[Fields::PID, Fields::TID]), SampleFormat::TID, "a newer version"),
    (Fields::of(&[Fields::TIME, Fields::TOD]), SampleFormat::TIME, "-T"),
    (Fields::CPU, SampleFormat::CPU, "--sample-cpu"),
    (Fields::ADDR, SampleFormat::ADDR, "-d"),
    (Fields::DATA_SRC, SampleFormat::DATA_SRC, "-d"),
    (Fields::WEIGHT, SampleFormat::WEIGHT.union(SampleFormat::WEIGHT_STRUCT), "-W"),
    (Fields::of(&[Fields::INS_LAT, Fields::RETIRE_LAT]), SampleFormat::WEIGHT_STRUCT, "-W"),
    (Fields::CGROUP, SampleFormat::CGROUP, "--all-cgroups"),
    (Fields::IREGS, SampleFormat::REGS_INTR, "-I"),
    (Fields::UREGS, SampleFormat::REGS_USER, "--user-regs"),
    (Fields::BRANCHES, SampleFormat::BRANCH_STACK, "-b"),
    (Fields::PHYS_ADDR, SampleFormat::PHYS_ADDR, "--phys-data"),
    (Fields::DATA_PAGE_SIZE, SampleFormat::DATA_PAGE_SIZE, "--data-page-size"),
    (Fields::CODE_PAGE_SIZE, SampleFormat::CODE_PAGE_SIZE, "--code-page-size"),
];

const SOFTWARE_BPF_OUTPUT: u64 = 10;

impl Fields {
    pub const BRANCHES: Self = Self::of(&[Self::BRSTACK, Self::BRSTACKSYM, Self::BRSTACKOFF]);
    pub const MEMORY: Self = Self::of(&[
        Self::ADDR,
        Self::DATA_SRC,
        Self::WEIGHT,
        Self::INS_LAT,
        Self::RETIRE_LAT,
        Self::PHYS_ADDR,
        Self::DATA_PAGE_SIZE,
        Self::CODE_PAGE_SIZE,
    ]);
    const ALL: Self = Self(u64::MAX);
    const START: Self = Self::of(&[Self::COMM, Self::TID, Self::CPU, Self::TIME, Self::EVENT]);
    const PLACE: Self = Self::of(&[Self::IP, Self::SYM, Self::SYMOFF, Self::DSO]);
    const SAMPLED: Self = Self::of(&[Self::START, Self::PERIOD, Self::PLACE, Self::BPF_OUTPUT]);

    pub const fn of(sets: &[Self]) -> Self {
        match sets {
            [] => Self(0),
            [first, rest @ ..] => Self(first.0 | Self::of(rest).0),
        }
    }

    /// Whether any of `fields` is in the set.
    #[inline]
    pub fn has(self, fields: Self) -> bool {
        self.0 & fields.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn with(self, fields: Self) -> Self {
        Self(self.0 | fields.0)
    }

    pub fn without(self, fields: Self) -> Self {
        Self(self.0 & !fields.0)
    }

    /// Those that shape the text of a frame.
    pub fn of_frames(self) -> Self {
        Self(self.0 & Self::of(&[Self::PLACE, Self::DSOFF, Self::SRCLINE]).0)
    }

    fn names(self) -> impl Iterator<Item = &'static str> {
        Self::NAMED.iter().filter(move |&&(_, field)| self.has(field)).map(|&(name, _)| name)
    }

    fn named(name: &str) -> Result<Self, String> {
        if let Some(&(_, field)) = Self::NAMED.iter().find(|(known, _)| *known == name) {
            return Ok(field);
        }
        let is_perfs = UNSUPPORTED.split(' ').any(|unsupported| unsupported == name);
        let problem = if is_perfs { "perfdig does not print the field" } else { "there is no field" };
        Err(format!("{problem} '{name}'; choose from {}", Self::ALL.names().collect::<Vec<_>>().join(", ")))
    }

    /// Those that the samples of an event cannot give.
    fn lacking(attr: &Attr) -> Self {
        let absent = SOURCES.iter().filter(|(_, source, _)| !attr.sample_type.intersects(*source));
        let mut lacking = absent.fold(Self::default(), |lacking, &(fields, ..)| lacking.with(fields));
        if attr.kind != Attr::TRACEPOINT {
            lacking = lacking.with(Self::TRACE);
        }
        if (attr.kind, attr.config) != (Attr::SOFTWARE, SOFTWARE_BPF_OUTPUT) {
            lacking = lacking.with(Self::BPF_OUTPUT);
        }
        lacking
    }
}

/// The kinds of event that can be given their own fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum EventType {
    Hardware,
    Software,
    Tracepoint,
    Raw,
    Breakpoint,
    Other,
}

impl EventType {
    fn of(attr: &Attr, header: &Header) -> Self {
        let is_core =
            |name: &str| name == "cpu" || ["cpu_", "armv", "apple_"].iter().any(|core| name.starts_with(core));
        match attr.kind {
            Attr::HARDWARE => Self::Hardware,
            Attr::SOFTWARE => Self::Software,
            Attr::TRACEPOINT => Self::Tracepoint,
            Attr::RAW => Self::Raw,
            Attr::BREAKPOINT => Self::Breakpoint,
            kind if header.features.pmus.iter().any(|(pmu, name)| *pmu == kind && is_core(name)) => Self::Raw,
            _ => Self::Other,
        }
    }

    fn named(name: &str) -> Result<Self, String> {
        Ok(match name {
            "hw" => Self::Hardware,
            "sw" => Self::Software,
            "trace" => Self::Tracepoint,
            "raw" => Self::Raw,
            "break" => Self::Breakpoint,
            _ => return Err(format!("there is no type of event '{name}'; choose from hw, sw, trace, raw, break")),
        })
    }
}

/// The value of one `-F`: `[TYPE:]FIELD,...`, or `[TYPE:]+FIELD,-FIELD,...` to change what would be printed.
#[derive(Clone, Debug)]
pub struct FieldChoice {
    only_for: Option<EventType>,
    added: Fields,
    removed: Fields,
}

impl FromStr for FieldChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (only_for, list) = match text.split_once(':') {
            Some((name, list)) => (Some(EventType::named(name)?), list),
            None => (None, text),
        };
        let items: Vec<_> = list.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
        if items.is_empty() && only_for.is_none() {
            return Err("name at least one field".into());
        }
        let changes = items.iter().filter(|item| item.starts_with(['+', '-'])).count();
        if changes != 0 && changes != items.len() {
            return Err("either list all the fields, or put + or - before each one".into());
        }
        let (mut added, mut removed) = (Fields::default(), if changes == 0 { Fields::ALL } else { Fields::default() });
        for item in items {
            match item.strip_prefix('-') {
                Some(name) => {
                    (added, removed) = (added.without(Fields::named(name)?), removed.with(Fields::named(name)?))
                }
                None => added = added.with(Fields::named(item.strip_prefix('+').unwrap_or(item))?),
            }
        }
        Ok(Self { only_for, added, removed })
    }
}

/// What `choices` make of `defaults` for an event.
fn apply<'a>(choices: impl IntoIterator<Item = &'a FieldChoice>, kind: EventType, defaults: Fields) -> Fields {
    let relevant = choices.into_iter().filter(|choice| choice.only_for.is_none_or(|only| only == kind));
    relevant.fold(defaults, |fields, choice| fields.without(choice.removed).with(choice.added))
}

pub(super) fn records_stacks(attr: &Attr) -> bool {
    attr.samples(SampleFormat::CALLCHAIN) || attr.has_stack_dumps()
}

/// The fields to print for an event, or `None` if the user turned its type off.
pub(super) fn for_event(choices: &[FieldChoice], attr: &Attr, header: &Header, call_graphs: bool) -> Option<Fields> {
    let (kind, is_pipe) = (EventType::of(attr, header), header.container == Container::Pipe);
    let has_stacks = |test: fn(&Attr) -> bool| call_graphs && header.events.iter().any(|event| test(&event.attr));
    let traces_stacks = !is_pipe && has_stacks(|attr| attr.kind == Attr::TRACEPOINT && records_stacks(attr));
    let defaults = match kind {
        EventType::Tracepoint if traces_stacks => Fields::of(&[Fields::START, Fields::TRACE, Fields::PLACE]),
        EventType::Tracepoint => Fields::START.with(Fields::TRACE),
        EventType::Raw => Fields::SAMPLED.with(Fields::MEMORY),
        _ => Fields::SAMPLED,
    };
    let mut fields = Some(apply(choices, kind, defaults)).filter(|fields| !fields.is_empty())?;
    // In pipe mode perf prints these two with any list of fields, unless they are removed by name.
    if is_pipe && has_stacks(|attr| records_stacks(attr) || attr.samples(SampleFormat::BRANCH_STACK)) {
        let changes = choices.iter().filter(|choice| choice.removed != Fields::ALL);
        fields = fields.with(apply(changes, kind, Fields::IP.with(Fields::SYM)));
    }
    Some(if fields.has(Fields::DSOFF) { fields.with(Fields::DSO) } else { fields }.without(Fields::lacking(attr)))
}

/// Refuses a field that the user named and that no event can fill.
pub(super) fn check(choices: &[FieldChoice], header: &Header) -> Result<(), Error> {
    let (mut asked, mut given) = (Fields::default(), Fields::default());
    for event in header.events.iter() {
        let named = apply(choices, EventType::of(&event.attr, header), Fields::default());
        (asked, given) = (asked.with(named), given.with(named.without(Fields::lacking(&event.attr))));
    }
    if asked.has(Fields::TOD) && header.features.clock.is_none() {
        let advice = "the recording has no wall-clock time for the field 'tod'; record with `perf record -k mono`";
        return Err(Error::Unanswerable(advice.into()));
    }
    // Lists that serve any recording name the payloads too, and perf accepts them.
    let missing = asked.without(given).without(Fields::TRACE.with(Fields::BPF_OUTPUT));
    let Some(&(fields, _, flag)) = SOURCES.iter().find(|(fields, ..)| missing.has(*fields)) else { return Ok(()) };
    let name = Fields(fields.0 & missing.0).names().next().unwrap_or_default();
    Err(Error::Unanswerable(format!("no event recorded the field '{name}'; `perf record` adds it with {flag}")))
}

/// A sentence for each named field that prints nothing, because it only describes others that no event prints.
pub(super) fn idle(choices: &[FieldChoice], printed: Fields) -> Vec<String> {
    let hosts = [
        (Fields::SYM, Fields::of(&[Fields::IP, Fields::ADDR, Fields::BRSTACKSYM])),
        (Fields::SYMOFF, Fields::SYM),
        (Fields::DSO.with(Fields::DSOFF), Fields::of(&[Fields::IP, Fields::ADDR, Fields::BRANCHES])),
        (Fields::SRCLINE, Fields::IP),
    ];
    let named = choices.iter().fold(Fields::default(), |named, choice| named.with(choice.added));
    let idle = hosts.into_iter().filter(|&(_, hosts)| !printed.has(hosts)).flat_map(|(fields, hosts)| {
        let host = if hosts.has(Fields::IP) { "ip" } else { "sym" };
        let names = Fields(fields.0 & named.0 & printed.0).names();
        names.map(move |name| format!("the field '{name}' prints nothing by itself; add '{host}'"))
    });
    idle.collect()
}
