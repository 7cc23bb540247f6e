//! The serial step: applies side records in order, and notes the state that each sample was taken in.

use foldhash::HashMap;
use perfdig_parser::sample::Sample;
use perfdig_parser::side::SideRecord;
use perfdig_parser::{AttrFlags, CpuMode, Header, Record, RecordKind, Run, SampleFormat, prefetch};
use perfdig_symbolizer::{Machine, Snapshot};

use super::threads::{Running, Threads};
use crate::needs::Needs;
use crate::profile::{EventId, EventTotals, Id, Profile, SideEvent};

/// Bounds on the work that one thread takes at a time.
const SHARE_RECORDS: usize = 4096;
const SHARE_BYTES: usize = 1 << 20;

/// How far ahead the room for samples is fetched. Another thread has often just freed it.
const PENDING_AHEAD: usize = 32;
const RECENT_THREADS: usize = 64;

/// A pid, a tid, and whether the thread was running a guest.
type Sampled = (i32, i32, bool);

/// A thread at one moment, with the spaces that its addresses are in.
#[derive(Clone, Copy)]
pub(super) struct Context {
    pub running: Running,
    pub user: Snapshot,
    /// The guest's kernel for a guest's sample, else the host's.
    pub kernel: Snapshot,
}

/// A sample whose record has not been decoded yet.
#[derive(Clone, Copy)]
pub(super) struct Pending {
    /// Its position in the run.
    pub record: u32,
    /// The event that it counts for, which for a member of a sampled group is not its record's.
    pub event: EventId,
    /// Its position among the share's.
    pub context: u32,
    /// For events that read counters, this is the counter's growth since the last sample.
    pub period: u64,
}

/// What becomes one batch.
#[derive(Default)]
pub(super) struct Share {
    pub samples: Vec<Pending>,
    pub contexts: Vec<Context>,
    pub side: Vec<SideEvent>,
    bytes: usize,
}

pub(super) struct Replay {
    pub machine: Machine,
    pub unreadable_records: u64,
    threads: Threads,
    /// Those that the profile does not have yet.
    cgroups: Vec<(u64, String)>,
    /// Only the counts of what was lost or rejected are filled in.
    losses: Vec<EventTotals>,
    wanted_side: Vec<RecordKind>,
    /// The last value of each counter, by its id and, where threads inherit it, the thread.
    counters: HashMap<(u64, i32), u64>,
    /// The contexts of the threads sampled last. Each holds only in its generation, which a change or a new share ends.
    recent: [Option<(u64, Sampled, u32)>; RECENT_THREADS],
    generation: u64,
}

impl Replay {
    pub fn new(machine: Machine, needs: &Needs) -> Self {
        let (threads, cgroups, losses, counters, generation) = Default::default();
        let (wanted_side, recent) = (needs.side.clone(), [None; RECENT_THREADS]);
        Self { machine, unreadable_records: 0, threads, cgroups, losses, wanted_side, counters, recent, generation }
    }

    /// Brings the profile up to the last record. Replaying leaves it alone, so that it can be in use meanwhile.
    pub fn update(&mut self, profile: &mut Profile) {
        self.threads.update(profile);
        self.machine.update_kernel_maps(&mut profile.kernel_maps);
        profile.cgroups.extend(self.cgroups.drain(..));
        for (totals, losses) in profile.totals.events.iter_mut().zip(&self.losses) {
            (totals.lost_records, totals.lost_samples) = (losses.lost_records, losses.lost_samples);
            totals.rejected_samples = losses.rejected_samples;
        }
    }

    pub fn run(&mut self, run: &Run) -> Vec<Share> {
        self.machine.forget_snapshots();
        self.generation += 1;
        self.losses.resize(run.header().events.len(), EventTotals::default());
        let (mut shares, mut share) = (Vec::new(), Share::default());
        for (index, record) in run.records().enumerate() {
            self.generation += u64::from(self.machine.advance_to(record.time.unwrap_or(0)));
            if record.kind == RecordKind::SAMPLE {
                self.sample(run, index, &record, &mut share);
            } else {
                self.side(run, index, &mut share);
            }
            share.bytes += record.body.len();
            if share.samples.len() + share.side.len() >= SHARE_RECORDS || share.bytes >= SHARE_BYTES {
                let next = Share { samples: Vec::with_capacity(share.samples.len()), ..Share::default() };
                shares.push(std::mem::replace(&mut share, next));
                self.generation += 1;
            }
        }
        shares.push(share);
        shares.retain(|share| !share.samples.is_empty() || !share.side.is_empty());
        shares
    }

    #[inline(always)]
    fn sample(&mut self, run: &Run, index: usize, record: &Record<'_>, share: &mut Share) {
        let (event, context) = (EventId::from_index(record.event), self.context(record, &mut share.contexts));
        if run.header().events[record.event].attr.samples(SampleFormat::READ) {
            self.counted_samples(run, index, context, &mut share.samples);
        } else {
            prefetch(&share.samples, share.samples.len() + PENDING_AHEAD);
            share.samples.push(Pending { record: index as u32, event, context, period: record.period });
        }
    }

    /// Adds a sample for each counter that the record read, if it has grown.
    #[inline(never)]
    fn counted_samples(&mut self, run: &Run, index: usize, context: u32, out: &mut Vec<Pending>) {
        let (header, record) = (run.header(), run.record(index));
        let own =
            Pending { record: index as u32, event: EventId::from_index(record.event), context, period: record.period };
        let event = &header.events[record.event];
        let Ok(tail) = Sample::new(event, record.body, header.endian).tail() else {
            self.unreadable_records += 1;
            return;
        };
        let is_inherited = event.attr.flags.contains(AttrFlags::INHERIT);
        for (id, value) in tail.counters.iter() {
            // Without ids the values cannot be told apart, and the sample stands for itself alone.
            let Some(id) = id else { return out.push(own) };
            let before = self.counters.insert((id, if is_inherited { record.tid } else { -1 }), value).unwrap_or(0);
            // A counter that went back belongs to a new thread with an old tid, and has counted from zero.
            let growth = value.checked_sub(before).unwrap_or(value);
            let member = header.events.index_of(id).filter(|_| growth > 0).map(EventId::from_index);
            out.extend(member.map(|event| Pending { event, period: growth, ..own }));
        }
    }

    #[inline(always)]
    fn context(&mut self, record: &Record<'_>, contexts: &mut Vec<Context>) -> u32 {
        let (who, slot) = ((record.pid, record.tid, record.mode().is_guest()), record.tid as usize % RECENT_THREADS);
        if let Some((generation, known, position)) = self.recent[slot]
            && (generation, known) == (self.generation, who)
        {
            return position;
        }
        self.recent[slot] = Some((self.generation, who, contexts.len() as u32));
        contexts.push(self.present_context(who));
        contexts.len() as u32 - 1
    }

    #[inline(never)]
    fn present_context(&mut self, (pid, tid, is_guest): Sampled) -> Context {
        Context {
            running: self.threads.find(pid, tid),
            user: self.machine.snapshot(CpuMode::User, pid),
            kernel: self.machine.snapshot(if is_guest { CpuMode::GuestKernel } else { CpuMode::Kernel }, pid),
        }
    }

    /// It finds the record for itself. If it were passed, the loop would write each sample's to memory too.
    #[inline(never)]
    fn side(&mut self, run: &Run, index: usize, share: &mut Share) {
        let (header, record) = (run.header(), run.record(index));
        let Ok(side) = record.side(header.endian) else {
            self.unreadable_records += 1;
            return;
        };
        let (pid, tid) = self.apply(side, &record, header).unwrap_or((record.pid, record.tid));
        if self.wanted_side.contains(&record.kind) {
            let Running { thread, name } = self.threads.find(pid, tid);
            share.side.push(SideEvent {
                position: share.samples.len() as u32,
                kind: record.kind,
                misc: record.misc,
                event: EventId::from_index(record.event),
                time: record.time,
                cpu: record.cpu,
                running: (record.pid, record.tid),
                thread,
                name,
                body: record.body.into(),
            });
        }
    }

    /// Returns the pid and tid that the record is about, if its body names them.
    fn apply(&mut self, side: SideRecord<'_>, record: &Record<'_>, header: &Header) -> Option<(i32, i32)> {
        let add = |total: &mut u64, more: u64| *total = total.saturating_add(more);
        let is_change = matches!(
            side,
            SideRecord::Mmap(_) | SideRecord::Comm { .. } | SideRecord::Fork { .. } | SideRecord::Ksymbol(_)
        );
        self.generation += u64::from(is_change);
        let totals = &mut self.losses[record.event];
        match side {
            SideRecord::Mmap(map) => {
                self.machine.map(&map, header);
                return (map.pid != -1).then_some((map.pid, map.tid));
            }
            SideRecord::Comm { pid, tid, name, .. } => {
                self.threads.rename(pid, tid, name);
                return Some((pid, tid));
            }
            SideRecord::Fork { task, was_running } => {
                self.threads.fork(&task);
                self.machine.fork(&task, was_running);
                return Some((task.pid, task.tid));
            }
            SideRecord::Exit(task) => return Some((task.pid, task.tid)),
            SideRecord::Ksymbol(symbol) => self.machine.kernel_symbol(&symbol),
            SideRecord::Cgroup { id, path } => self.cgroups.push((id, String::from_utf8_lossy(path).into_owned())),
            SideRecord::Lost { records, .. } => add(&mut totals.lost_records, records),
            SideRecord::LostSamples { samples, filtered: true } => add(&mut totals.rejected_samples, samples),
            SideRecord::LostSamples { samples, filtered: false } => add(&mut totals.lost_samples, samples),
            _ => {}
        }
        None
    }
}
