//! The Arrow form of a profile's tables. Parquet and Arrow files, datasets and queries are all built from it.
//!
//! The columns that a [`Scope`] with no vocabulary gets are the dataset format, which `docs/dataset.md` promises:
//! one may be added, but none changed or taken away.

mod code;
mod columns;
mod kernel_symbols;
mod run;
mod samples;
mod side;
mod streams;
mod vocabulary;

use std::ops::Range;
use std::sync::OnceLock;

use arrow_array::RecordBatch;
use perfdig_parser::{Attr, Container, CpuMode, Header, SampleFormat};
pub(crate) use samples::field_values;
pub(crate) use side::kinds as side_kinds;
pub(crate) use streams::{Chunk, Streams};
pub(crate) use vocabulary::Vocabulary;

use super::paths::Steps;
use crate::dataset::Provenance;
use crate::filter::Filter;
use crate::needs::Needs;
use crate::profile::{EventId, Id, Origin, Profile};
use crate::tracepoint::Tracepoint;

/// A dictionary is built this many rows at a time, or fewer if they hold more than about this many frames.
const PART_ROWS: usize = 256 << 10;
const PART_FRAMES: usize = 2 << 20;

/// The `recorded_leaf_id` of a stack whose recorded chain starts at the sampled frame's caller.
pub(crate) const NOT_IN_CHAIN: i32 = -1;

pub(crate) const MODES: [(CpuMode, &str); 5] = [
    (CpuMode::User, "user"),
    (CpuMode::Kernel, "kernel"),
    (CpuMode::Hypervisor, "hypervisor"),
    (CpuMode::GuestKernel, "guest_kernel"),
    (CpuMode::GuestUser, "guest_user"),
];

pub(crate) const ORIGINS: [(Origin, &str); 4] =
    [(Origin::Unknown, "unknown"), (Origin::User, "user"), (Origin::Kernel, "kernel"), (Origin::Jit, "jit")];

pub(crate) const CONTAINERS: [(Container, &str); 3] =
    [(Container::File, "file"), (Container::Pipe, "pipe"), (Container::Directory, "directory")];

/// The name that one of the lists above gives `value`.
fn name_of<T: PartialEq>(value: T, names: &[(T, &'static str)]) -> Option<&'static str> {
    names.iter().find(|(other, _)| *other == value).map(|&(_, name)| name)
}

/// What tables are built from, and which columns they get.
pub(crate) struct Scope<'a> {
    pub profile: &'a Profile,
    pub filter: &'a Filter,
    pub streams: &'a Streams,
    /// With this, rows have the `recording` column and the ids that join them to other tables.
    pub recording: Option<&'a Provenance>,
    /// With this, rows spell out names, and leave out the columns that no event recorded.
    pub vocabulary: Option<&'a Vocabulary>,
    /// Whether a column of this name is wanted.
    pub wants: &'a (dyn Fn(&str) -> bool + Sync),
    pub name_hashes: OnceLock<Steps<u64>>,
}

impl<'a> Scope<'a> {
    pub fn new(profile: &'a Profile, filter: &'a Filter, streams: &'a Streams) -> Self {
        let (recording, vocabulary, name_hashes) = Default::default();
        Self { profile, filter, streams, recording, vocabulary, wants: &|_| true, name_hashes }
    }
}

/// Whether the user asked for user registers, which beside a stack dump are only there to unwind it.
fn has_chosen_registers(attr: &Attr) -> bool {
    attr.samples(SampleFormat::REGS_USER) && !attr.samples(SampleFormat::STACK_USER)
}

/// `needs`, and all else that the samples of a recording with this header carry.
pub(crate) fn recorded_needs(header: &Header, needs: Needs) -> Needs {
    use SampleFormat as F;
    let any = |fields: F| header.events.iter().any(|event| event.attr.sample_type.intersects(fields));
    let memory = F::ADDR | F::PHYS_ADDR | F::DATA_SRC | F::DATA_PAGE_SIZE | F::CODE_PAGE_SIZE;
    Needs {
        details: any(memory | F::WEIGHT | F::WEIGHT_STRUCT | F::TRANSACTION | F::CGROUP),
        data_symbols: any(F::ADDR),
        branches: any(F::BRANCH_STACK),
        payloads: any(F::RAW),
        registers: any(F::REGS_INTR) || header.events.iter().any(|event| has_chosen_registers(&event.attr)),
        ..needs
    }
}

fn stacks_per_part(scope: &Scope<'_>) -> usize {
    let paths = &scope.streams.paths.paths;
    let frames: usize = paths.iter().map(|&(_, stack)| scope.profile.stacks.frames(stack).len()).sum();
    (PART_FRAMES / (1 + frames / paths.len().max(1))).clamp(1, PART_ROWS)
}

#[derive(Clone)]
enum Builder {
    Stream(fn(&Scope<'_>, &Chunk) -> RecordBatch),
    Hits(Vec<EventId>),
    /// The first function tells how far the second one's ranges go.
    Dictionary(fn(&Scope<'_>) -> usize, fn(&Scope<'_>, Range<usize>) -> RecordBatch),
}

#[derive(Clone)]
pub(crate) struct Table {
    pub name: String,
    builder: Builder,
}

/// A stretch of a table's rows that can be built on its own.
pub(crate) type Part<'a> = Box<dyn Fn() -> RecordBatch + Send + Sync + 'a>;

impl Table {
    pub fn samples() -> Self {
        Self { name: "samples".into(), builder: Builder::Stream(samples::samples) }
    }

    /// All tables of a recording with this header. Each comes before those that it refers to, but `recordings` is first.
    pub fn all(header: &Header) -> Vec<Self> {
        use Builder::{Dictionary, Stream};
        let table = |(name, builder): (&str, Builder)| Self { name: name.into(), builder };
        let others = [
            ("branches", Stream(samples::branches)),
            ("tasks", Stream(side::tasks)),
            ("switches", Stream(side::switches)),
            ("records", Stream(side::records)),
            ("counters", Dictionary(|scope| scope.streams.readings.len(), side::counters)),
            ("stacks", Dictionary(|scope| scope.streams.paths.paths.len(), code::stacks)),
            ("inlines", Dictionary(|scope| scope.profile.frames.len(), code::inlines)),
            ("frames", Dictionary(|scope| scope.profile.frames.len(), code::frames)),
            ("functions", Dictionary(|scope| scope.profile.functions.len(), code::functions)),
            ("mappings", Dictionary(|scope| scope.profile.mappings.len(), code::mappings)),
            ("binaries", Dictionary(|scope| scope.profile.binaries.len(), code::binaries)),
            ("ksyms", Dictionary(|scope| scope.streams.kernel_symbols.found.len(), code::kernel_symbols)),
            ("threads", Dictionary(|scope| scope.profile.threads.len(), run::threads)),
            ("comms", Dictionary(|scope| scope.profile.names.len(), run::comms)),
            ("cgroups", Dictionary(|scope| scope.profile.cgroups.len(), run::cgroups)),
            ("events", Dictionary(|scope| scope.profile.header.events.len(), run::events)),
            ("features", Dictionary(|scope| scope.profile.header.features.sections.len(), run::features)),
        ];
        let first = [table(("recordings", Dictionary(|_| 1, run::recordings))), Self::samples()];
        first.into_iter().chain(Self::tracepoints(header)).chain(others.map(table)).collect()
    }

    /// Their names hold an underscore, which no other table's does.
    fn tracepoints(header: &Header) -> Vec<Self> {
        let mut tables: Vec<(u64, String, Vec<EventId>)> = Vec::new();
        for event in (0..header.events.len()).map(EventId::from_index) {
            let Some(Tracepoint { format, .. }) = Tracepoint::of(header, event) else { continue };
            if let Some((_, _, events)) = tables.iter_mut().find(|(id, ..)| *id == format.id) {
                events.push(event);
                continue;
            }
            let bare = format.name.strip_prefix(&format!("{}_", format.system)).unwrap_or(&format.name);
            let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
            let mut name: String = format!("{}_{bare}", format.system).chars().take(200).map(plain).collect();
            while tables.iter().any(|(_, other, _)| *other == name) {
                name.push('_');
            }
            tables.push((format.id, name, vec![event]));
        }
        tables.into_iter().map(|(_, name, events)| Self { name, builder: Builder::Hits(events) }).collect()
    }

    /// Whether its rows come from chunks. The others are complete only when loading has ended.
    pub fn is_stream(&self) -> bool {
        !matches!(self.builder, Builder::Dictionary(..))
    }

    /// A stream's rows in `chunks`, or all of a dictionary's.
    pub fn parts<'a>(&'a self, scope: &'a Scope<'a>, chunks: &'a [Chunk]) -> Vec<Part<'a>> {
        let Builder::Dictionary(length, _) = self.builder else {
            return chunks.iter().map(|chunk| Box::new(move || self.build(scope, chunk, 0..0)) as Part<'a>).collect();
        };
        let (length, step) = (length(scope), if self.name == "stacks" { stacks_per_part(scope) } else { PART_ROWS });
        let part = |start: usize| move || self.build(scope, &Chunk::default(), start..length.min(start + step));
        (0..length).step_by(step).map(|start| Box::new(part(start)) as Part<'a>).collect()
    }

    /// Its columns, with no rows.
    pub fn empty(&self, scope: &Scope<'_>) -> RecordBatch {
        self.build(scope, &Chunk::default(), 0..0)
    }

    fn build(&self, scope: &Scope<'_>, chunk: &Chunk, rows: Range<usize>) -> RecordBatch {
        match &self.builder {
            Builder::Stream(build) => build(scope, chunk),
            Builder::Hits(events) => samples::hits(scope, chunk, events),
            Builder::Dictionary(_, build) => build(scope, rows),
        }
    }
}
