//! The keys that hold for a whole sample, whichever of its frames a row is about.
//!
//! While samples pass, their values are only packed into bytes: a context. Once all names are known, the values
//! are spelled out, and contexts that read the same become one scope.

use foldhash::HashMap;
use perfdig_parser::sample::BranchFlags;
use regex::Regex;

use super::cell::Cell;
use super::keys::{Access, Kind, Subject, Weight};
use super::options::Order;
use super::payload::{self, Payloads};
use super::plan::Plan;
use super::sites::{SiteId, Sites, padded};
use crate::profile::{Batch, Branch, FrameId, FunctionId, Id, NameId, Profile, Sample, SampleDetail, ThreadId};
use crate::script::DataSource;

/// What the `parent` key shows for a stack with no match.
pub(super) const OTHER: &str = "[other]";
const DEFAULT_PARENTS: &str = "^sys_|^do_page_fault";
const DEFAULT_TIME_QUANTUM: u64 = 100_000_000;
const ABSENT: u64 = u64::MAX;

/// A sample, or one of its branches.
pub(super) struct Item<'batch> {
    pub batch: &'batch Batch,
    pub index: usize,
    pub sample: Sample,
    pub branch: Option<Branch>,
    /// How many threads were running.
    pub parallelism: u16,
    /// The part of its stack that counts, leaf first.
    pub frames: &'batch [FrameId],
}

impl Item<'_> {
    fn detail(&self) -> &SampleDetail {
        &self.batch.details[self.index]
    }

    fn flags(&self) -> BranchFlags {
        self.branch.map(|branch| branch.flags).unwrap_or_default()
    }

    #[inline]
    fn frame(&self, subject: Subject) -> FrameId {
        match (subject, self.branch) {
            (Subject::Data, _) => self.detail().data_frame,
            (Subject::BranchSource, Some(branch)) => branch.from,
            (_, Some(branch)) => branch.to,
            (_, None) => self.sample.frame,
        }
    }
}

/// One key, with the table that it needs if it is about an address.
struct Part {
    kind: Kind,
    /// Its position among all keys.
    key: usize,
    name: String,
    sites: Option<Sites>,
}

/// Packs contexts, and spells them out.
pub(super) struct Contexts {
    pub payloads: Payloads,
    pub depend_on_thread_alone: bool,
    parts: Vec<Part>,
    time_quantum: u64,
    stack_order: Order,
    parents: Option<Regex>,
    /// Whether each function matches `parents`.
    is_parent: Vec<bool>,
}

impl Contexts {
    pub fn new(plan: &Plan) -> Self {
        let kinds =
            plan.keys.iter().map(|key| key.kind).enumerate().filter(|(_, kind)| kind.running_aspect().is_none());
        let sites = |kind| if let Kind::Code(_, aspect) = kind { Some(Sites::new(vec![aspect], plan)) } else { None };
        let usual_parents = || Regex::new(DEFAULT_PARENTS).expect("the pattern is constant");
        Self {
            payloads: Payloads::default(),
            depend_on_thread_alone: kinds
                .clone()
                .all(|(_, kind)| matches!(kind, Kind::Comm | Kind::Thread | Kind::Process | Kind::Label)),
            parts: kinds
                .map(|(key, kind)| Part { kind, key, name: plan.keys[key].name.clone(), sites: sites(kind) })
                .collect(),
            time_quantum: plan.options.time_quantum.unwrap_or(DEFAULT_TIME_QUANTUM).max(1),
            stack_order: plan.stack_order,
            parents: plan.has_key(Kind::Parent).then(|| plan.options.parent.clone().unwrap_or_else(usual_parents)),
            is_parent: Vec::new(),
        }
    }

    pub fn catch_up(&mut self, profile: &Profile) {
        self.parts.iter_mut().filter_map(|part| part.sites.as_mut()).for_each(|sites| sites.add_frames(profile));
        if let Some(parents) = &self.parents {
            let new = profile.functions.since(self.is_parent.len()).iter();
            self.is_parent.extend(new.map(|function| function.is_named() && parents.is_match(&function.name)));
        }
    }

    /// Appends the values of `item`.
    #[inline]
    pub fn pack(&self, profile: &Profile, item: &Item<'_>, context: &mut Vec<u8>) {
        for part in &self.parts {
            context.extend_from_slice(&self.number(profile, part, item).to_le_bytes());
            if part.kind.is_from_payload() {
                // The number becomes the length of the text that follows it.
                let start = context.len();
                if self.payloads.push_text(part.kind, part.key, item, context) {
                    let length = (context.len() - start) as u64;
                    context[start - size_of::<u64>()..start].copy_from_slice(&length.to_le_bytes());
                }
            } else if matches!(part.kind, Kind::CacheLine | Kind::DataPage) {
                // Processes have their own memory at equal addresses, but share the kernel's.
                let is_kernel = item.detail().address >> 63 == 1;
                let owner = if is_kernel { 0 } else { profile.threads[item.sample.thread].pid as u64 };
                context.extend_from_slice(&owner.to_le_bytes());
            }
        }
    }

    #[inline]
    fn number(&self, profile: &Profile, part: &Part, item: &Item<'_>) -> u64 {
        let sample = &item.sample;
        match part.kind {
            Kind::Comm => sample.name.0.into(),
            Kind::Thread => sample.thread.0.into(),
            Kind::Process => profile.threads[sample.thread].pid as u64,
            Kind::Label => profile.recording_of(sample.thread) as u64,
            Kind::Code(subject, _) => {
                part.sites.as_ref().map_or(0, |sites| sites.of_frame(item.frame(subject)).0.into())
            }
            Kind::Parent => self.parent(profile, item.frames).map_or(ABSENT, |function| function.0.into()),
            Kind::Cpu | Kind::Socket => sample.cpu.map_or(ABSENT, u64::from),
            Kind::Time => sample.time.map_or(ABSENT, |time| time - time % self.time_quantum),
            Kind::Parallelism => item.parallelism.into(),
            Kind::Cgroup => item.detail().cgroup,
            Kind::Weight(weight) | Kind::TotalWeight(weight) => match weight {
                Weight::Access => item.detail().weight,
                Weight::Instruction => item.detail().instruction_latency.into(),
                Weight::Retire => item.detail().retire_latency.into(),
            },
            Kind::Transaction => item.detail().transaction,
            Kind::CodePageSize => item.detail().code_page_size,
            Kind::DataPageSize => item.detail().data_page_size,
            Kind::PhysicalAddress => item.detail().physical_address,
            Kind::CacheLine => {
                let size = profile.header.features.cache_line_size.filter(|&size| size > 0).unwrap_or(64);
                item.detail().address - item.detail().address % u64::from(size)
            }
            Kind::DataPage => {
                // A recording tells the sizes of pages only if it was made with --data-page-size.
                let size = item.detail().data_page_size.max(4096);
                item.detail().address - item.detail().address % size
            }
            Kind::Mispredicted if item.flags().predicted() => 0,
            Kind::Mispredicted if item.flags().mispredicted() => 1,
            Kind::Mispredicted => ABSENT,
            Kind::Aborted => item.flags().aborted().into(),
            Kind::InTransaction => item.flags().in_transaction().into(),
            Kind::Cycles => item.flags().cycles().into(),
            Kind::Access(_) => item.detail().data_source,
            Kind::Trace | Kind::Field => ABSENT,
        }
    }

    /// As in perf, the first match in the order of the call graphs.
    fn parent(&self, profile: &Profile, frames: &[FrameId]) -> Option<FunctionId> {
        let functions = frames.iter().flat_map(|&frame| profile.calls(frame)).map(|call| call.function);
        let mut parents = functions.filter(|function| self.is_parent[function.index()]);
        if self.stack_order == Order::Caller { parents.next_back() } else { parents.next() }
    }

    pub fn key_count(&self) -> usize {
        self.parts.len()
    }

    /// The packed value of each key.
    #[inline]
    pub fn split<'packed>(&self, mut context: &'packed [u8]) -> impl Iterator<Item = &'packed [u8]> {
        self.parts.iter().map(move |part| {
            let more = match part.kind {
                Kind::CacheLine | Kind::DataPage => size_of::<u64>(),
                Kind::Trace | Kind::Field => {
                    Some(take_number(&mut &*context)).filter(|&length| length != ABSENT).unwrap_or(0) as usize
                }
                _ => 0,
            };
            context.split_off(..size_of::<u64>() + more).expect("values are read as they were packed")
        })
    }

    /// A function that spells out the packed value of a key. The profile must be complete.
    ///
    /// Beside the cell it gives a number that keeps apart things that only look alike.
    pub fn speller<'all>(&'all self, profile: &'all Profile) -> impl Fn(usize, &[u8]) -> (Cell, u64) + Sync + 'all {
        // A process goes by its main thread, or else by any other. Later entries win.
        let (main, others): (Vec<_>, Vec<_>) = profile.threads.iter().partition(|thread| thread.tid == thread.pid);
        let by_pid = others.into_iter().chain(main).map(|thread: &crate::profile::Thread| (thread.pid, thread.name));
        let process_names: HashMap<i32, NameId> = by_pid.collect();
        move |key, mut context| {
            let (part, number) = (&self.parts[key], take_number(&mut context));
            match (part.kind, &part.sites) {
                (Kind::Code(_, aspect), Some(sites)) => (sites.cell(profile, SiteId(number as u32), aspect), number),
                (Kind::CacheLine | Kind::DataPage, _) => (Cell::Text(padded(number)), take_number(&mut context)),
                (Kind::Trace | Kind::Field, _) => {
                    let text = context.split_off(..usize::try_from(number).unwrap_or(usize::MAX));
                    (text.map_or(Cell::Missing, |text| payload::cell(part.kind, text)), 0)
                }
                (Kind::Label, _) => {
                    let value = profile.recording_label(number as usize, &part.name);
                    (value.map_or(Cell::Missing, |value| Cell::Text(value.into())), 0)
                }
                (Kind::Process, _) => {
                    let name = process_names.get(&(number as i32)).map_or("", |&name| profile.settled_name(name));
                    (Cell::Task { id: number as i32, name: name.to_owned() }, 0)
                }
                (kind, _) => (cell(profile, kind, number), 0),
            }
        }
    }
}

pub(super) fn take_number(bytes: &mut &[u8]) -> u64 {
    let (number, rest) = bytes.split_first_chunk().expect("numbers are read as they were packed");
    *bytes = rest;
    u64::from_le_bytes(*number)
}

fn cell(profile: &Profile, kind: Kind, number: u64) -> Cell {
    let text = |text: &str| Cell::Text(text.to_owned());
    let flag = |set| text(if number == 0 { "." } else { set });
    match kind {
        Kind::Comm => text(profile.settled_name(NameId(number as u32))),
        Kind::Thread => {
            let thread = profile.threads[ThreadId(number as u32)];
            Cell::Task { id: thread.tid, name: profile.settled_name(thread.name).to_owned() }
        }
        Kind::Parent if number == ABSENT => text(OTHER),
        Kind::Parent => text(&profile.functions[FunctionId(number as u32)].name),
        Kind::Cpu | Kind::Socket | Kind::Time | Kind::Mispredicted if number == ABSENT => Cell::Missing,
        Kind::Cpu => Cell::Processor(number as u32),
        Kind::Socket => {
            let place = profile.header.features.cpu_topology.as_ref().and_then(|cpus| cpus.places.get(number as usize));
            place.and_then(|place| place.socket.try_into().ok()).map_or(Cell::Missing, Cell::Processor)
        }
        Kind::Time => Cell::Time(number),
        Kind::Cgroup | Kind::CodePageSize | Kind::DataPageSize if number == 0 => Cell::Missing,
        Kind::Cgroup => text(profile.cgroups.get(&number).map_or("unknown", String::as_str)),
        Kind::CodePageSize | Kind::DataPageSize => Cell::Text(page_size(number)),
        Kind::Transaction => Cell::Text(transaction(number)),
        Kind::PhysicalAddress => Cell::Text(padded(number)),
        Kind::Mispredicted => text(if number == 0 { "N" } else { "Y" }),
        Kind::Aborted => flag("A"),
        Kind::InTransaction => flag("T"),
        Kind::Cycles if number == 0 => text("-"),
        Kind::Access(Access::Operation) => text(DataSource(number).operation()),
        Kind::Access(Access::Level) => Cell::Text(DataSource(number).level()),
        Kind::Access(Access::Snoop) => Cell::Text(DataSource(number).snoop()),
        Kind::Access(Access::Tlb) => Cell::Text(DataSource(number).tlb()),
        Kind::Access(Access::Locked) => text(DataSource(number).locked()),
        Kind::Access(Access::Blocked) => text(DataSource(number).blocked()),
        _ => Cell::Number(number.into()),
    }
}

fn page_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(3);
    format!("{}{}", bytes >> (10 * power), ["B", "K", "M", "G"][power as usize])
}

/// The `PERF_TXN_*` bits, in perf's words, and the abort code from the upper half.
fn transaction(flags: u64) -> String {
    const NAMES: [&str; 8] = ["EL", "TX", "SYNC", "ASYNC", "RETRY", "CON", "CAP-WRITE", "CAP-READ"];
    let set = NAMES.iter().enumerate().filter(|(bit, _)| flags >> bit & 1 == 1).map(|(_, name)| name.to_string());
    let neither = (flags != 0 && flags & 0b1100 == 0).then(|| "NEITHER".to_owned());
    let code = (flags >> 32 != 0).then(|| format!(":{:x}", flags >> 32));
    set.chain(neither).chain(code).collect::<Vec<_>>().join(" ")
}
