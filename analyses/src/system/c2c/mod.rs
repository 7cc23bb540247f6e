//! `perf c2c report`: the cache lines that cores take from each other, and the code that touches them.

mod access;
mod output;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;
use perfdig_parser::{Header, SampleFormat};

use self::access::{Class, Classes, Counts};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{FrameId, Profile, Sample, SampleDetail, ThreadId};
use crate::system::required::{Required, require_one_recording};

const REQUIRED: Required<'_> = Required { report: "c2c report", record: "perf c2c record COMMAND" };

/// Lines with less than one part in so many of the contended loads are hidden.
const SMALLEST_PART: u64 = 1000;

/// The loads that make a line contended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contention {
    /// Those that found it modified in another core's cache.
    Total,
    /// Of those, the ones on the same node.
    Local,
    /// Of those, the ones on another node.
    Remote,
    /// Those that got it from another core's cache.
    Peer,
}

impl Contention {
    fn classes(self) -> &'static [Class] {
        match self {
            Self::Total => &[Class::LocalHitm, Class::RemoteHitm],
            Self::Local => &[Class::LocalHitm],
            Self::Remote => &[Class::RemoteHitm],
            Self::Peer => &[Class::LocalPeer, Class::RemotePeer],
        }
    }

    /// The local and the remote class that tables show.
    fn sides(self) -> [Class; 2] {
        if self == Self::Peer { [Class::LocalPeer, Class::RemotePeer] } else { [Class::LocalHitm, Class::RemoteHitm] }
    }
}

/// What tells the rows of a line apart, beside the offset and the instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Split {
    /// Nothing.
    #[default]
    None,
    /// The process.
    Process,
    /// The thread.
    Thread,
}

/// What to show of the cache lines.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// By default [`Contention::Peer`] on arm64, and [`Contention::Total`] elsewhere.
    pub contention: Option<Contention>,
    /// Who gets rows of their own.
    pub split: Split,
    /// Also shows the lines with under 0.1% of the contention.
    pub show_all: bool,
    /// Reads no debug information.
    pub no_source: bool,
    /// Leaves the tables of lines out of the text.
    pub totals_only: bool,
}

/// One sample. All are kept, since only the end shows which lines matter.
struct Access {
    line: u32,
    offset: u16,
    classes: Classes,
    thread: ThreadId,
    frame: FrameId,
    cpu: Option<u32>,
    latency: u32,
}

/// The accesses to one offset from one instruction.
#[derive(Default)]
struct Site {
    offset: u16,
    /// `None` if there are several.
    pid: Option<i32>,
    tid: Option<i32>,
    frame: FrameId,
    counts: Counts,
    /// The count and summed latency of the local and the remote contended loads, and of the other loads.
    latencies: [(u64, u64); 3],
    cpus: BTreeSet<u32>,
}

/// A contended line.
struct Line {
    address: u64,
    /// The data that its first access touched.
    data: FrameId,
    counts: Counts,
    sites: Vec<Site>,
}

#[derive(Default)]
struct Collector {
    line_size: u64,
    /// By process and address.
    by_address: HashMap<(i32, u64), u32>,
    /// This joins the views that processes have of shared memory.
    by_physical_address: HashMap<u64, u32>,
    /// The address of each line, and its first data.
    lines: Vec<(u64, FrameId)>,
    accesses: Vec<Access>,
    total: Counts,
}

impl Collector {
    #[inline]
    fn add(&mut self, profile: &Profile, sample: &Sample, detail: &SampleDetail) {
        let classes = Classes::of(detail.data_source, detail.address);
        self.total.add(classes);
        if detail.address == 0 {
            return;
        }
        let offset = detail.address & (self.line_size - 1);
        let (address, physical) = (detail.address - offset, detail.physical_address & !(self.line_size - 1));
        let owner = if address >> 63 == 1 { -1 } else { profile.threads[sample.thread].pid };
        let line = *self.by_address.entry((owner, address)).or_insert_with(|| {
            let new = self.lines.len() as u32;
            let line = if physical == 0 { new } else { *self.by_physical_address.entry(physical).or_insert(new) };
            self.lines.extend((line == new).then_some((address, detail.data_frame)));
            line
        });
        let (&Sample { thread, frame, cpu, .. }, latency) = (sample, detail.weight.try_into().unwrap_or(u32::MAX));
        self.accesses.push(Access { line, offset: offset as u16, classes, thread, frame, cpu, latency });
    }

    /// The lines to show, most contended first, and how many are too slight for that.
    fn contended(&self, contention: Contention, options: &Options) -> (Vec<u32>, u64) {
        let mut loads = vec![0; self.lines.len()];
        for access in self.accesses.iter().filter(|access| access.classes.has_any(contention.classes())) {
            loads[access.line as usize] += 1;
        }
        let mut lines: Vec<u32> = (0..loads.len() as u32).filter(|&line| loads[line as usize] > 0).collect();
        let (all, total) = (lines.len(), self.total.of(contention.classes()));
        lines.retain(|&line| options.show_all || loads[line as usize] * SMALLEST_PART >= total);
        lines.sort_by_key(|&line| (Reverse(loads[line as usize]), self.lines[line as usize].0));
        let hidden = all - lines.len();
        (lines, hidden as u64)
    }

    fn sum(&self, chosen: &[u32], profile: &Profile, contention: Contention, options: &Options) -> Vec<Line> {
        let ranks: HashMap<u32, usize> = chosen.iter().copied().zip(0..).collect();
        let empty = |&line: &u32| {
            let (address, data) = self.lines[line as usize];
            Line { address, data, counts: Counts::default(), sites: Vec::new() }
        };
        let mut lines: Vec<Line> = chosen.iter().map(empty).collect();
        let mut positions = HashMap::default();
        for access @ &Access { offset, classes, frame, .. } in &self.accesses {
            let Some(&rank) = ranks.get(&access.line) else { continue };
            let (line, thread) = (&mut lines[rank], profile.threads[access.thread]);
            let (pid, tid) = (Some(thread.pid), (options.split == Split::Thread).then_some(thread.tid));
            let task = (pid.filter(|_| options.split != Split::None), tid);
            let position = *positions.entry((rank, offset, task, profile.frames[frame].address)).or_insert_with(|| {
                line.sites.push(Site { offset, pid, tid, frame, ..Site::default() });
                line.sites.len() - 1
            });
            let (site, [local, remote]) = (&mut line.sites[position], contention.sides());
            line.counts.add(classes);
            site.counts.add(classes);
            site.pid = site.pid.filter(|_| site.pid == pid);
            site.cpus.extend(access.cpu);
            if let Some(kind) = [local, remote, Class::Load].iter().position(|&class| classes.has_any(&[class])) {
                let (count, sum) = &mut site.latencies[kind];
                (*count, *sum) = (*count + 1, *sum + u64::from(access.latency));
            }
        }
        for line in &mut lines {
            line.sites.sort_by_key(|site| (site.offset, Reverse(site.counts.of(contention.classes()))));
        }
        lines
    }
}

/// That of the recording machine, never of this one.
fn line_size(header: &Header) -> u64 {
    let stated = header.features.cache_line_size.or(header.features.caches.first().map(|cache| cache.line_size));
    stated.filter(|size| size.is_power_of_two() && *size <= 4096).unwrap_or(64).into()
}

/// The contended cache lines of a recording.
pub struct CacheLines {
    profile: Profile,
    options: Options,
    contention: Contention,
    total: Counts,
    lines: Vec<Line>,
    hidden_lines: u64,
}

impl CacheLines {
    /// Loads `input` and sums its memory accesses by cache line.
    pub fn build(input: Input, options: &Options) -> Result<Self, Error> {
        let header = input.header().clone();
        let fields = SampleFormat::ADDR | SampleFormat::DATA_SRC;
        let is_access: Vec<bool> = header.events.iter().map(|event| event.attr.sample_type.contains(fields)).collect();
        if !is_access.contains(&true) {
            return Err(REQUIRED.missing("the addresses and sources of memory accesses"));
        }
        let is_arm = header.features.arch.as_deref().is_some_and(|arch| arch.starts_with("aarch64"));
        let contention = options.contention.unwrap_or(if is_arm { Contention::Peer } else { Contention::Total });
        let mut collector = Collector { line_size: line_size(&header), ..Collector::default() };
        let needs = Needs { details: true, data_symbols: true, lines: !options.no_source, ..Needs::symbols() };
        let profile = input.load(&needs, |profile, batches| {
            require_one_recording(profile, "the cache lines")?;
            for (sample, detail) in batches.iter().flat_map(|batch| batch.samples.iter().zip(&batch.details)) {
                if is_access.get(sample.event.0 as usize) == Some(&true) {
                    collector.add(profile, &sample, detail);
                }
            }
            Ok(())
        })?;
        let (chosen, hidden_lines) = collector.contended(contention, options);
        let lines = collector.sum(&chosen, &profile, contention, options);
        Ok(Self { profile, options: options.clone(), contention, total: collector.total, lines, hidden_lines })
    }
}
