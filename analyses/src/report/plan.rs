//! Settles a report's mode, keys, columns and order from the options and from what was recorded.

use perfdig_parser::features::Feature;
use perfdig_parser::{Attr, Header, SampleFormat};

use super::keys::{Aspect, Key, Kind, Measure, Subject};
use super::options::{GraphKey, GraphOptions, GraphStyle, Options, Order};
use super::parallelism;
use super::payload::{FieldName, field_names};
use crate::error::Error;
use crate::filter::{Filter, find_events};
use crate::input::Input;
use crate::needs::{Grain, Needs, StackNeed, Unnamed};
use crate::profile::{EventId, Profile};

/// What a report adds up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Weighing {
    /// The periods of samples.
    Period,
    /// One for each taken branch.
    Branches,
    /// The latencies of memory accesses.
    Memory,
    /// This field of a tracepoint.
    Field(String),
}

/// When a report has Latency columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LatencyNeed {
    Never,
    /// If more than 1% of the samples ran beside another thread.
    IfParallel,
    Always,
}

/// One column of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    /// One that adds up.
    Measure(Measure),
    /// An index of [`Plan::keys`].
    Key(usize),
}

impl Column {
    /// Whether it adds up.
    pub fn is_measure(self) -> bool {
        matches!(self, Self::Measure(_))
    }
}

/// The options with everything decided.
#[derive(Clone, Debug)]
pub struct Plan {
    /// What was asked for.
    pub options: Options,
    /// What is added up.
    pub weighing: Weighing,
    /// What tells rows apart.
    pub keys: Vec<Key>,
    /// What is shown, from left to right.
    pub columns: Vec<Column>,
    /// What orders the rows: measures downward, keys upward.
    pub order: Vec<Column>,
    /// Whether callers earn Children.
    pub has_children: bool,
    /// The call graphs. Their style is `None` if there are none.
    pub graph: GraphOptions,
    /// Which end of a stack comes first.
    pub stack_order: Order,
    /// The events whose periods [`Measure::Ratio`] divides.
    pub ratio: Option<(EventId, EventId)>,
    pub(super) latency: LatencyNeed,
    pub(super) unnamed: Unnamed,
    pub(super) filter: Filter,
    pub(super) labels: Vec<String>,
}

pub(super) fn any_attr(header: &Header, test: impl Fn(&Attr) -> bool) -> bool {
    header.events.iter().any(|event| !event.attr.is_dummy() && test(&event.attr))
}

pub(super) fn has_stacks(header: &Header) -> bool {
    any_attr(header, |attr| attr.samples(SampleFormat::CALLCHAIN) || attr.has_stack_dumps())
}

fn weighing(options: &Options, header: &Header) -> Result<Weighing, Error> {
    let require = |field, what: &str, weighing| match any_attr(header, |attr| attr.samples(field)) {
        true => Ok(weighing),
        false => Err(Error::Unanswerable(format!("the samples hold no {what}"))),
    };
    let is_for_branches = header.features.has(Feature::BRANCH_STACK)
        && any_attr(header, |attr| attr.samples(SampleFormat::BRANCH_STACK))
        && !any_attr(header, |attr| attr.has_stack_dumps() || attr.has_lbr_call_stacks());
    match (options.branches, options.memory, &options.weight) {
        (Some(true), false, None) => {
            require(SampleFormat::BRANCH_STACK, "branches; record with -b", Weighing::Branches)
        }
        (None, false, None) if is_for_branches => Ok(Weighing::Branches),
        (None | Some(false), false, None) => Ok(Weighing::Period),
        (None | Some(false), true, None) => {
            require(SampleFormat::DATA_SRC, "memory accesses; record with `perf mem record` or -d", Weighing::Memory)
        }
        (None | Some(false), false, Some(field)) => {
            if FieldName::new(field).find_all(header).any(|field| field.is_number()) {
                return Ok(Weighing::Field(field.clone()));
            }
            let mut known = field_names(header);
            known.retain(|name| FieldName::new(name).find_all(header).any(|field| field.is_number()));
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            Err(Error::Unanswerable(format!("no tracepoint has a number called `{field}`; the recording has {known}")))
        }
        _ => Err(Error::Usage("give only one of --branch-stack, --mem-mode and --weight".into())),
    }
}

fn one_event(header: &Header, name: &str) -> Result<EventId, Error> {
    match find_events(header, name)?[..] {
        [event] => Ok(event),
        ref several => {
            let names: Vec<&str> = several.iter().map(|event| &*header.events[event.0 as usize].name).collect();
            Err(Error::Unanswerable(format!("`{name}` could be any of {}; give the whole name", names.join(", "))))
        }
    }
}

impl Plan {
    /// Also returns notes for the user.
    pub(super) fn new(options: &Options, input: &Input) -> Result<(Self, Vec<String>), Error> {
        let header = &**input.header();
        let ratio = options.ratio.as_ref().map(|(over, under)| (one_event(header, over), one_event(header, under)));
        let mut plan = Self {
            options: options.clone(),
            weighing: weighing(options, header)?,
            keys: Vec::new(),
            columns: Vec::new(),
            order: Vec::new(),
            has_children: false,
            graph: options.graph.unwrap_or_default(),
            stack_order: Order::Callee,
            ratio: ratio.map(|(over, under)| over.and_then(|over| Ok((over, under?)))).transpose()?,
            latency: LatencyNeed::Never,
            unnamed: input.unnamed,
            filter: input.filter.clone(),
            labels: input.label_keys().into_iter().map(Into::into).collect(),
        };
        plan.choose_columns(header)?;
        plan.choose_graph(header)?;
        let notes = plan.unmet_wishes(header);
        Ok((plan, notes))
    }

    fn choose_graph(&mut self, header: &Header) -> Result<(), Error> {
        let is_asked_for = self.options.graph.is_some() && self.graph.style != GraphStyle::None;
        if !has_stacks(header) && (is_asked_for || self.has_key(Kind::Parent)) {
            return Err(Error::Unanswerable("the samples hold no call stacks; record with -g".into()));
        }
        if !has_stacks(header) || (self.weighing == Weighing::Branches && !is_asked_for) {
            self.graph.style = GraphStyle::None;
        }
        let implies_children = self.options.children.is_none() && self.weighing == Weighing::Period;
        let usual = if self.has_children || implies_children { Order::Caller } else { Order::Callee };
        self.stack_order = self.graph.order.unwrap_or(usual);
        Ok(())
    }

    /// What was asked for by name, but was not recorded.
    fn unmet_wishes(&self, header: &Header) -> Vec<String> {
        let is_default = self.options.sort.is_none() && self.options.fields.is_none();
        let unrecorded = self.keys.iter().filter(|_| !is_default).filter_map(|key| {
            let (fields, flag) = key.kind.source()?;
            let is_recorded = any_attr(header, |attr| attr.sample_type.intersects(fields));
            (!is_recorded).then(|| format!("the samples hold nothing for the key `{}`; record with {flag}", key.name))
        });
        let lacks_children = self.options.children == Some(true) && !self.has_children;
        let no_children = lacks_children.then(|| "Children needs call stacks; record with -g".to_owned());
        unrecorded.chain(no_children).collect()
    }

    pub(super) fn has_key(&self, kind: Kind) -> bool {
        self.keys.iter().any(|key| key.kind == kind)
    }

    /// Whether rows have call graphs.
    pub fn has_graphs(&self) -> bool {
        self.graph.style != GraphStyle::None
    }

    /// The least percentage that a branch of a call graph needs.
    pub fn graph_threshold(&self) -> f64 {
        let limit = Some(self.options.percent_limit).filter(|&limit| limit > 0.0);
        self.graph.threshold.or(limit).unwrap_or(0.5)
    }

    /// The title of a column.
    pub fn heading(&self, column: Column) -> &str {
        match column {
            Column::Measure(Measure::Overhead) if self.has_children => "Self",
            Column::Measure(measure) => measure.heading(),
            Column::Key(index) => &self.keys[index].heading,
        }
    }

    /// The one value to which the filter holds a key. perf then drops the key's column.
    pub(super) fn filtered_value(&self, key: &Key) -> Option<&str> {
        let list = match key.kind {
            Kind::Comm => &self.filter.comms,
            Kind::Code(Subject::Running, Aspect::Binary) => &self.filter.dsos,
            Kind::Code(Subject::Running, Aspect::Symbol) => &self.filter.symbols,
            _ => return None,
        };
        if let [value] = &list[..] { Some(value) } else { None }
    }

    /// Whether percentages count samples that the report never saw.
    pub(super) fn hides_part_of_base(&self, profile: &Profile) -> bool {
        let is_split = |event: &crate::profile::EventTotals| event.hidden.samples > 0 && event.shown.samples > 0;
        !self.options.relative && profile.totals.events.iter().any(is_split)
    }

    pub(super) fn keeps_paths(&self) -> bool {
        self.has_children || self.has_graphs()
    }

    pub(super) fn needs(&self) -> Needs {
        let mut needs = Needs {
            symbols: self.has_graphs(),
            grain: if self.has_graphs() && self.graph.key != GraphKey::Function {
                Grain::Address
            } else {
                Grain::Function
            },
            lines: self.has_graphs() && self.graph.key != GraphKey::Function,
            branches: self.weighing == Weighing::Branches,
            details: self.weighing == Weighing::Memory,
            payloads: matches!(self.weighing, Weighing::Field(_)),
            side: if self.latency == LatencyNeed::Never { Vec::new() } else { parallelism::RECORDS.into() },
            ..Needs::default()
        };
        self.keys.iter().for_each(|key| key.kind.add_needs(&mut needs));
        if self.keeps_paths() || self.has_key(Kind::Parent) {
            // Stacks are boiled down as they pass, so the loader need not keep them too.
            needs.stacks = StackNeed::Passing;
            needs.inlined = !self.options.no_inline && needs.symbols;
        }
        needs
    }
}
