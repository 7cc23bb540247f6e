//! The names that `--sort` and `--fields` take: keys, which tell rows apart, and measures, which add up.

use perfdig_parser::SampleFormat;

use super::parallelism::thousandths;
use crate::needs::{Grain, Needs};

/// Something that tells rows apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// As `--sort` spells it.
    pub name: String,
    /// The title of its column.
    pub heading: String,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Comm,
    Thread,
    Process,
    /// The host, or another label of the recording, that the key is named after.
    Label,
    Code(Subject, Aspect),
    Parent,
    Cpu,
    Socket,
    Time,
    /// How many threads were running.
    Parallelism,
    Cgroup,
    /// The latency of each of a row's samples.
    Weight(Weight),
    /// The same key, shown as the sum over the row.
    TotalWeight(Weight),
    Transaction,
    CodePageSize,
    DataPageSize,
    PhysicalAddress,
    CacheLine,
    DataPage,
    Mispredicted,
    Aborted,
    InTransaction,
    Cycles,
    Access(Access),
    /// A tracepoint's payload as its format prints it.
    Trace,
    /// The field of a tracepoint that the key is named after.
    Field,
}

/// What a key says about a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Operation,
    Level,
    Snoop,
    Tlb,
    Locked,
    Blocked,
}

/// Whose address a key is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    /// The sampled code, or for Children a caller.
    Running,
    BranchSource,
    BranchTarget,
    Data,
}

/// What a key says about an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aspect {
    Binary,
    Symbol,
    SymbolOffset,
    SymbolSize,
    Address,
    SourceLine,
    SourceFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Weight {
    Access,
    Instruction,
    Retire,
}

/// In perf's order, which decides what a shortened name means.
const KEYS: &[(&str, &str, Kind)] = {
    use Aspect::*;
    use Subject::*;
    &[
        ("pid", "    Pid:Command", Kind::Thread),
        ("tid", "    Pid:Command", Kind::Thread),
        ("tgid", "   Tgid:Command", Kind::Process),
        ("comm", "Command", Kind::Comm),
        ("dso", "Shared Object", Kind::Code(Running, Binary)),
        ("symbol", "Symbol", Kind::Code(Running, Symbol)),
        ("parent", "Parent symbol", Kind::Parent),
        ("cpu", "CPU", Kind::Cpu),
        ("socket", "Socket", Kind::Socket),
        ("srcline", "Source:Line", Kind::Code(Running, SourceLine)),
        ("srcfile", "Source File", Kind::Code(Running, SourceFile)),
        ("local_weight", "Local Weight", Kind::Weight(Weight::Access)),
        ("weight", "Weight", Kind::TotalWeight(Weight::Access)),
        ("transaction", "Transaction", Kind::Transaction),
        ("trace", "Trace output", Kind::Trace),
        ("symbol_size", "Symbol size", Kind::Code(Running, SymbolSize)),
        ("cgroup", "Cgroup", Kind::Cgroup),
        ("time", "Time", Kind::Time),
        ("code_page_size", "Code Page Size", Kind::CodePageSize),
        ("local_ins_lat", "Local INSTR Latency", Kind::Weight(Weight::Instruction)),
        ("ins_lat", "INSTR Latency", Kind::TotalWeight(Weight::Instruction)),
        ("local_p_stage_cyc", "Local Retire Latency", Kind::Weight(Weight::Retire)),
        ("p_stage_cyc", "Retire Latency", Kind::TotalWeight(Weight::Retire)),
        ("local_retire_lat", "Local Retire Latency", Kind::Weight(Weight::Retire)),
        ("retire_lat", "Retire Latency", Kind::TotalWeight(Weight::Retire)),
        ("addr", "Address", Kind::Code(Running, Address)),
        ("symoff", "Symbol Offset", Kind::Code(Running, SymbolOffset)),
        ("parallelism", "Parallelism", Kind::Parallelism),
        ("dso_from", "Source Shared Object", Kind::Code(BranchSource, Binary)),
        ("dso_to", "Target Shared Object", Kind::Code(BranchTarget, Binary)),
        ("symbol_from", "Source Symbol", Kind::Code(BranchSource, Symbol)),
        ("symbol_to", "Target Symbol", Kind::Code(BranchTarget, Symbol)),
        ("mispredict", "Branch Mispredicted", Kind::Mispredicted),
        ("abort", "Transaction abort", Kind::Aborted),
        ("in_tx", "Branch in transaction", Kind::InTransaction),
        ("cycles", "Basic Block Cycles", Kind::Cycles),
        ("srcline_from", "From Source:Line", Kind::Code(BranchSource, SourceLine)),
        ("srcline_to", "To Source:Line", Kind::Code(BranchTarget, SourceLine)),
        ("addr_from", "Source Address", Kind::Code(BranchSource, Address)),
        ("addr_to", "Target Address", Kind::Code(BranchTarget, Address)),
        ("symbol_daddr", "Data Symbol", Kind::Code(Data, Address)),
        ("dso_daddr", "Data Object", Kind::Code(Data, Binary)),
        ("locked", "Locked", Kind::Access(Access::Locked)),
        ("tlb", "TLB access", Kind::Access(Access::Tlb)),
        ("mem", "Memory access", Kind::Access(Access::Level)),
        ("snoop", "Snoop", Kind::Access(Access::Snoop)),
        ("dcacheline", "Data Cacheline", Kind::CacheLine),
        ("symbol_iaddr", "Code Symbol", Kind::Code(Running, Address)),
        ("phys_daddr", "Data Physical Address", Kind::PhysicalAddress),
        ("data_page_size", "Data Page Size", Kind::DataPageSize),
        ("blocked", "Blocked", Kind::Access(Access::Blocked)),
        ("op", "Operation", Kind::Access(Access::Operation)),
        ("variable", "Variable", Kind::Code(Data, Symbol)),
        ("dpage", "Data Page", Kind::DataPage),
    ]
};

impl Key {
    /// The names of all keys but the fields of tracepoints.
    pub fn names() -> impl Iterator<Item = &'static str> {
        KEYS.iter().map(|&(name, ..)| name)
    }

    pub(super) fn field(name: &str, heading: &str) -> Self {
        Self { name: name.into(), heading: heading.into(), kind: Kind::Field }
    }

    pub(super) fn label(name: &str) -> Self {
        Self { name: name.into(), heading: name.into(), kind: Kind::Label }
    }

    /// The first key whose name passes `test`.
    pub(super) fn find(test: impl Fn(&str) -> bool) -> Option<Self> {
        let &(name, heading, kind) = KEYS.iter().find(|(name, ..)| test(name))?;
        Some(Self { name: name.into(), heading: heading.into(), kind })
    }
}

impl Kind {
    /// The aspect, if this key changes from frame to frame of a stack.
    pub fn running_aspect(self) -> Option<Aspect> {
        if let Self::Code(Subject::Running, aspect) = self { Some(aspect) } else { None }
    }

    pub fn is_from_payload(self) -> bool {
        matches!(self, Self::Trace | Self::Field)
    }

    pub fn is_about_branches(self) -> bool {
        matches!(self, Self::Code(Subject::BranchSource | Subject::BranchTarget, _))
            || matches!(self, Self::Mispredicted | Self::Aborted | Self::InTransaction | Self::Cycles)
    }

    /// The sample fields of which the key needs one, and the flag of `perf record` that adds it.
    pub fn source(self) -> Option<(SampleFormat, &'static str)> {
        Some(match self {
            Self::Cpu | Self::Socket => (SampleFormat::CPU, "--sample-cpu"),
            Self::Time => (SampleFormat::TIME, "-T"),
            Self::Cgroup => (SampleFormat::CGROUP, "--all-cgroups"),
            Self::Weight(_) | Self::TotalWeight(_) => (SampleFormat::WEIGHT | SampleFormat::WEIGHT_STRUCT, "-W"),
            Self::Transaction => (SampleFormat::TRANSACTION, "--transaction"),
            Self::CodePageSize => (SampleFormat::CODE_PAGE_SIZE, "--code-page-size"),
            Self::DataPageSize => (SampleFormat::DATA_PAGE_SIZE, "--data-page-size"),
            Self::PhysicalAddress => (SampleFormat::PHYS_ADDR, "--phys-data"),
            Self::Code(Subject::Data, _) | Self::CacheLine | Self::DataPage => (SampleFormat::ADDR, "-d"),
            Self::Access(_) => (SampleFormat::DATA_SRC, "-d"),
            Self::Trace => (SampleFormat::RAW, "-e and a tracepoint"),
            _ => return None,
        })
    }

    pub fn add_needs(self, needs: &mut Needs) {
        needs.details |=
            self.source().is_some() && !matches!(self, Self::Cpu | Self::Socket | Self::Time | Self::Trace);
        needs.payloads |= self.is_from_payload();
        needs.symbols |= self == Self::Parent;
        if let Self::Code(subject, aspect) = self {
            needs.symbols |= aspect != Aspect::Binary;
            needs.lines |= matches!(aspect, Aspect::SourceLine | Aspect::SourceFile);
            if subject == Subject::Data || !matches!(aspect, Aspect::Binary | Aspect::Symbol | Aspect::SymbolSize) {
                needs.grain = Grain::Address;
            }
            needs.data_symbols |= subject == Subject::Data;
        }
    }
}

/// A column that adds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The share of the samples taken in a row's code: Self.
    Overhead,
    /// The share of those and of the samples that have it on their stack.
    Children,
    /// The share of wall-clock time that Self stands for.
    Latency,
    /// The same for Children.
    ChildrenLatency,
    /// The part of the overhead at one privilege level: an index of [`super::Costs::by_mode`].
    Mode(usize),
    /// The number of samples.
    Samples,
    /// The sum of their periods.
    Period,
    /// One event's period divided by another's.
    Ratio,
}

const MEASURES: [(&str, &str, Measure); 11] = [
    ("overhead", "Overhead", Measure::Overhead),
    ("overhead_children", "Children", Measure::Children),
    ("latency", "Latency", Measure::Latency),
    ("latency_children", "Latency", Measure::ChildrenLatency),
    ("overhead_sys", "sys", Measure::Mode(0)),
    ("overhead_us", "usr", Measure::Mode(1)),
    ("overhead_guest_sys", "guest sys", Measure::Mode(2)),
    ("overhead_guest_us", "guest usr", Measure::Mode(3)),
    ("sample", "Samples", Measure::Samples),
    ("period", "Period", Measure::Period),
    ("ratio", "Ratio", Measure::Ratio),
];

impl Measure {
    /// The names of all measures.
    pub fn names() -> impl Iterator<Item = &'static str> {
        MEASURES.into_iter().map(|(name, ..)| name)
    }

    pub(super) fn find(test: impl Fn(&str) -> bool) -> Option<Self> {
        MEASURES.into_iter().find(|(name, ..)| test(name)).map(|(.., measure)| measure)
    }

    fn entry(self) -> (&'static str, &'static str, Self) {
        MEASURES.into_iter().find(|&(.., measure)| measure == self).unwrap_or(("", "", self))
    }

    /// As `--fields` spells it.
    pub fn name(self) -> &'static str {
        self.entry().0
    }

    /// The title of its column, where there is no Children column beside it.
    pub fn heading(self) -> &'static str {
        self.entry().1
    }

    /// What it is shown as a share of, for the table's event at position `event`. `None` if it is no share.
    pub fn base(self, table: &super::EventTable, event: usize) -> Option<u64> {
        match self {
            Self::Overhead | Self::Children | Self::Mode(_) => Some(table.totals[event].period),
            Self::Latency | Self::ChildrenLatency => Some(table.total_latencies[event]),
            Self::Samples | Self::Period | Self::Ratio => None,
        }
    }

    /// The period or count behind it. A ratio has none, since it takes two events.
    pub fn of(self, costs: &super::Costs) -> u64 {
        match self {
            Self::Overhead | Self::Period => costs.own.period,
            Self::Children => costs.children.period,
            Self::Mode(index) => costs.by_mode.get(index).copied().unwrap_or(0),
            Self::Latency => thousandths(costs.own_latency),
            Self::ChildrenLatency => thousandths(costs.children_latency),
            Self::Samples => costs.own.samples,
            Self::Ratio => 0,
        }
    }
}
