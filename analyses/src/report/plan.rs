//! Settles a report's mode, keys, columns and order from the options and from what was recorded.

use perfdig_parser::features::Feature;
use perfdig_parser::{Attr, Header, SampleFormat};

use super::keys::{Aspect, Key, Kind, Measure, Subject};
use super::options::{GraphKey, GraphOptions, GraphStyle, Options, Order};
use super::payload::{FieldName, field_names};
use crate::error::Error;
use crate::filter::{Filter, find_events};
use crate::input::Input;
use crate::needs::{Needs, StackNeed, Unnamed};
use crate::profile::EventId;

const MEMORY_KEYS: &str =
    "local_weight,mem,symbol,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat,local_p_stage_cyc";

/// What a report adds up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Weighing {
    /// The periods of samples.
    Period,
    /// One for each taken branch.
    Branches,
    /// The latencies of memory accesses.
    Latency,
    /// This field of a tracepoint.
    Field(String),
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
    pub(super) unnamed: Unnamed,
    pub(super) filter: Filter,
}

fn any_attr(header: &Header, test: impl Fn(&Attr) -> bool) -> bool {
    header.events.iter().any(|event| !event.attr.is_dummy() && test(&event.attr))
}

fn has_stacks(header: &Header) -> bool {
    any_attr(header, |attr| attr.samples(SampleFormat::CALLCHAIN) || attr.has_stack_dumps())
}

fn has_only_tracepoints(header: &Header) -> bool {
    header.tracing.is_some()
        && !any_attr(header, |attr| attr.kind != Attr::TRACEPOINT || !attr.samples(SampleFormat::RAW))
}

fn weighing(options: &Options, header: &Header) -> Result<Weighing, Error> {
    let require = |field, what: &str, weighing| match any_attr(header, |attr| attr.samples(field)) {
        true => Ok(weighing),
        false => Err(Error::Unanswerable(format!("the samples hold no {what}"))),
    };
    let is_for_branches = header.features.sections.contains_key(&Feature::BRANCH_STACK)
        && any_attr(header, |attr| attr.samples(SampleFormat::BRANCH_STACK))
        && !any_attr(header, |attr| attr.has_stack_dumps() || attr.has_lbr_call_stacks());
    match (options.branches, options.memory, &options.weight) {
        (Some(true), false, None) => {
            require(SampleFormat::BRANCH_STACK, "branches; record with -b", Weighing::Branches)
        }
        (None, false, None) if is_for_branches => Ok(Weighing::Branches),
        (None | Some(false), false, None) => Ok(Weighing::Period),
        (None | Some(false), true, None) => {
            require(SampleFormat::DATA_SRC, "memory accesses; record with `perf mem record` or -d", Weighing::Latency)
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
            unnamed: input.unnamed,
            filter: input.filter.clone(),
        };
        plan.choose_columns(header)?;
        plan.choose_graph(header)?;
        let notes = plan.unmet_wishes(header);
        Ok((plan, notes))
    }

    fn default_keys(&self, header: &Header) -> &'static str {
        match self.weighing {
            Weighing::Branches => "comm,dso_from,symbol_from,symbol_to,cycles",
            Weighing::Latency => MEMORY_KEYS,
            Weighing::Period if has_only_tracepoints(header) => "trace",
            _ => "comm,dso,symbol",
        }
    }

    fn choose_columns(&mut self, header: &Header) -> Result<(), Error> {
        let options = self.options.clone();
        let fields = self.parse_list(options.fields.as_deref().unwrap_or("").trim_start_matches('+'), header)?;
        let has_own_fields = options.lists_all_fields();
        let mut sort = match options.sort.as_deref() {
            Some(added) if added.starts_with('+') => format!("{},{}", self.default_keys(header), &added[1..]),
            Some(sort) => sort.to_owned(),
            None if has_own_fields => String::new(),
            None => self.default_keys(header).to_owned(),
        };
        if options.parent.is_some() || options.exclude_other {
            sort += ",parent";
        }
        let sort = self.parse_list(&sort, header)?;
        if self.keys.is_empty() && !has_own_fields && sort.is_empty() {
            return Err(Error::Usage("--sort needs a key, as in `--sort dso,symbol`".into()));
        }

        let is_named = |measure| sort.iter().chain(&fields).any(|&column| column == Column::Measure(measure));
        if is_named(Measure::Ratio) && self.ratio.is_none() {
            return Err(Error::Usage("the `ratio` column needs --ratio EVENT/EVENT".into()));
        }
        let is_usual =
            !has_own_fields && !options.hierarchy && matches!(self.weighing, Weighing::Period | Weighing::Field(_));
        let wants_children = is_named(Measure::Children) || options.children.unwrap_or(is_usual);
        if wants_children && self.weighing == Weighing::Branches {
            return Err(Error::Unanswerable("branches have no Children; add --no-branch-stack".into()));
        }
        if options.hierarchy && (wants_children || options.fields.is_some() || self.keys.is_empty()) {
            return Err(Error::Usage(
                "--hierarchy needs sort keys, and works with neither --children nor --fields".into(),
            ));
        }
        self.has_children = wants_children && has_stacks(header);

        let has_guests = options.show_modes && self.filter.guests;
        let leading = [(Measure::Children, self.has_children), (Measure::Overhead, !has_own_fields)];
        let optional = [
            (Measure::Mode(0), options.show_modes),
            (Measure::Mode(1), options.show_modes),
            (Measure::Mode(2), has_guests),
            (Measure::Mode(3), has_guests),
            (Measure::Samples, options.show_samples),
            (Measure::Period, options.show_period),
            (Measure::Ratio, self.ratio.is_some()),
        ];
        let unnamed = |measures: &[(Measure, bool)]| -> Vec<Column> {
            let wanted = measures.iter().filter(|&&(measure, is_on)| is_on && !(has_own_fields && is_named(measure)));
            wanted.map(|&(measure, _)| Column::Measure(measure)).collect()
        };
        let (leading, optional) = (unnamed(&leading), unnamed(&optional));
        self.columns = without_repeats([&leading[..], &optional, &fields, &sort].concat());
        // Shares order the rows, unless the user has given them another place among the keys.
        let is_placed = is_named(Measure::Ratio) || leading.iter().any(|column| sort.contains(column));
        let first = if is_placed { &[][..] } else { &leading };
        self.order = without_repeats([first, &sort, &self.columns].concat());
        Ok(())
    }

    fn parse_list(&mut self, list: &str, header: &Header) -> Result<Vec<Column>, Error> {
        list.split([',', ' ']).filter(|name| !name.is_empty()).map(|name| self.column(name, header)).collect()
    }

    fn column(&mut self, name: &str, header: &Header) -> Result<Column, Error> {
        let lower = name.to_ascii_lowercase();
        let (is_it, starts_so) = (|full: &str| full == lower, |full: &str| full.starts_with(&lower));
        let field = FieldName::new(name);
        let field = field.find_all(header).next().map(|_| Key::field(name, field.field));
        // A whole name wins over a field's, and that over a shortened one.
        let key = match (Key::find(is_it), Measure::find(is_it)) {
            (None, Some(measure)) => return Ok(Column::Measure(measure)),
            (key, _) => key.or(field).or_else(|| Key::find(starts_so)),
        };
        let Some(key) = key else {
            return Measure::find(starts_so).map(Column::Measure).ok_or_else(|| unknown_key(name, header));
        };
        if key.kind.is_about_branches() && self.weighing != Weighing::Branches {
            let advice = "record with -b, and report with --branch-stack";
            return Err(Error::Unanswerable(format!("the key `{}` is about branches; {advice}", key.name)));
        }
        Ok(Column::Key(self.keys.iter().position(|known| known.name == key.name).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })))
    }

    fn choose_graph(&mut self, header: &Header) -> Result<(), Error> {
        let is_asked_for = self.options.graph.is_some() && self.graph.style != GraphStyle::None;
        if !has_stacks(header) && (is_asked_for || self.has_key(Kind::Parent)) {
            return Err(Error::Unanswerable("the samples hold no call stacks; record with -g".into()));
        }
        if !has_stacks(header) || (self.weighing == Weighing::Branches && !is_asked_for) {
            self.graph.style = GraphStyle::None;
        }
        let usual = if self.has_children { Order::Caller } else { Order::Callee };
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

    pub(super) fn keeps_paths(&self) -> bool {
        self.has_children || self.has_graphs()
    }

    pub(super) fn needs(&self) -> Needs {
        let mut needs = Needs {
            symbols: self.has_graphs(),
            lines: self.has_graphs() && self.graph.key != GraphKey::Function,
            branches: self.weighing == Weighing::Branches,
            details: self.weighing == Weighing::Latency,
            payloads: matches!(self.weighing, Weighing::Field(_)),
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

fn without_repeats(columns: Vec<Column>) -> Vec<Column> {
    columns.iter().enumerate().filter(|&(index, column)| !columns[..index].contains(column)).map(|(_, &c)| c).collect()
}

fn unknown_key(name: &str, header: &Header) -> Error {
    let known = [Key::names().chain(Measure::names()).collect(), field_names(header)].concat();
    Error::Usage(format!("`{name}` is not a key that perfdig has; the keys are {}", known.join(", ")))
}
