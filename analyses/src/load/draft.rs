//! The parallel step: decodes a share of samples into a batch whose new frames and stacks still lack their ids.

use perfdig_parser::sample::{self, Registers, SampleTail};
use perfdig_parser::{CpuMode, Header, Run, SampleFormat, prefetch};
use perfdig_symbolizer::Machine;
use perfdig_symbolizer::unwind::{StackEnd, Unwinder};

use super::callchain::{StackBuilder, space_of};
use super::finder::{FrameCache, FrameFinder, complete};
use super::frames::{FrameKey, FrameTable};
use super::naming::{Found, Lookup, Namer};
use super::replay::{Context, Share};
use crate::needs::{Needs, StackNeed};
use crate::profile::{
    Batch, Branch, FrameId, Lists, Profile, Sample, SampleColumns, SampleDetail, StackHash, StackId, Stacks,
};

/// Enough for a usual payload, and little enough to keep if there is none.
const PAYLOAD_ROOM: usize = 64;

/// How many samples ahead their records are fetched.
const RECORDS_AHEAD: usize = 6;

/// The stack of one sample. Its frames follow those of the stack before.
struct DraftStack {
    row: u32,
    length: u32,
    end: StackEnd,
}

#[derive(Default)]
pub(super) struct Draft {
    pub unreadable_records: u64,
    rows: SampleColumns,
    /// All but the samples.
    batch: Batch,
    /// The addresses that the table lacked, what is at each, and the frames that they got.
    pub new_keys: Vec<FrameKey>,
    found: Vec<Found>,
    new_frames: Vec<FrameId>,
    stacks: Vec<DraftStack>,
    stack_frames: Vec<FrameId>,
    /// Filled in if equal stacks are to share an id.
    hashes: Vec<StackHash>,
}

/// What a thread keeps from one share to the next.
pub(super) struct Worker {
    cache: FrameCache,
    unwinder: Unwinder,
    unwound: Vec<u64>,
    /// How many frames the stacks of its last share had.
    last_frames: usize,
}

impl Worker {
    pub fn new(header: &Header, table: &FrameTable) -> Self {
        Self { cache: FrameCache::new(table), unwinder: Unwinder::new(header), unwound: Vec::new(), last_frames: 0 }
    }

    pub fn draft(&mut self, run: &Run, share: Share, needs: &Needs, table: &FrameTable, machine: &Machine) -> Draft {
        let header = &**run.header();
        let mut finder = FrameFinder::new(table, &mut self.cache);
        let mut draft = Draft { rows: SampleColumns::with_capacity(share.samples.len()), ..Draft::default() };
        draft.stack_frames.reserve(self.last_frames + self.last_frames / 8);
        let needs_extras = needs.details || needs.branches || needs.payloads || needs.registers;
        let needs_only_payloads =
            needs.payloads && needs.stacks == StackNeed::None && !(needs.details || needs.branches || needs.registers);
        if needs_only_payloads {
            draft.batch.payloads = Lists::with_capacity(share.samples.len(), PAYLOAD_ROOM * share.samples.len());
        }
        let sampled = finder.find_sampled(share.samples.iter().map(|pending| {
            let record = run.record(pending.record as usize);
            (
                space_of(machine, &share.contexts[pending.context as usize], record.mode(), record.mode()),
                record.mode(),
                record.ip,
            )
        }));
        let no_tail = SampleTail::default();
        let reads_bodies = needs_extras || needs.stacks != StackNeed::None;
        let has_dumps = header.events.iter().any(|event| event.attr.has_stack_dumps());
        for (row, (pending, frame)) in share.samples.iter().zip(sampled).enumerate() {
            let record = run.record(pending.record as usize);
            let (context, mode) = (&share.contexts[pending.context as usize], record.mode());
            if let Some(coming) = share.samples.get(row + RECORDS_AHEAD).filter(|_| reads_bodies) {
                let coming = run.record(coming.record as usize);
                if needs_extras || needs.wants_stack_at(coming.time) {
                    prefetch_body(coming.body, has_dumps);
                }
            }
            draft.rows.push(&Sample {
                time: record.time,
                event: pending.event,
                thread: context.running.thread,
                name: context.running.name,
                cpu: record.cpu,
                mode,
                period: pending.period,
                frame,
                stack: StackId::default(),
            });
            let wants_stack = needs.wants_stack_at(record.time);
            if !wants_stack && !needs_extras {
                continue;
            }
            let sample = sample::Sample::new(&header.events[record.event], record.body, header.endian);
            if needs_only_payloads {
                let payload = sample.payload().inspect_err(|_| draft.unreadable_records += 1).unwrap_or_default();
                draft.batch.payloads.push(payload.iter().copied());
                continue;
            }
            // A tail is large, so it is used where it was made.
            let tail = &sample.tail();
            let tail = tail.as_ref().inspect_err(|_| draft.unreadable_records += 1).unwrap_or(&no_tail);
            let attr = &header.events[record.event].attr;
            if wants_stack {
                let start = draft.stack_frames.len();
                let (finder, frames) = (&mut finder, &mut draft.stack_frames);
                let (record, unwinder, unwound) = (&record, &mut self.unwinder, &mut self.unwound);
                let builder = StackBuilder {
                    record,
                    sampled: frame,
                    attr,
                    tail,
                    context,
                    machine,
                    finder,
                    unwinder,
                    unwound,
                    frames,
                };
                let (end, length) = (builder.build(header), (draft.stack_frames.len() - start) as u32);
                if length > 0 || end != StackEnd::Recorded {
                    draft.stacks.push(DraftStack { row: row as u32, length, end });
                }
            }
            if needs_extras {
                let mut frame_of = |address| frame_in_any_mode(&mut finder, machine, context, mode, address);
                let has_data_frame = needs.data_symbols && attr.samples(SampleFormat::ADDR);
                let data_frame = if has_data_frame { frame_of(sample.address()) } else { FrameId::default() };
                let detail = SampleDetail { address: sample.address(), data_frame, misc: record.misc, ..detail(tail) };
                push_extras(&mut draft.batch, needs, detail, tail, frame_of);
            }
        }
        self.last_frames = draft.stack_frames.len();
        (draft.new_keys, draft.batch.side) = (finder.finish(), share.side);
        draft
    }
}

#[inline]
fn prefetch_body(body: &[u8], has_dumps: bool) {
    const CACHE_LINE: usize = 64;
    // Of a dump, the unwinder knows better what it will read, but the length of its valid part is at the far end.
    let reach = body.len().min(if has_dumps { 1024 } else { 2048 });
    (0..reach).step_by(CACHE_LINE).for_each(|offset| prefetch(body, offset));
    prefetch(body, body.len().saturating_sub(1));
    prefetch(body, body.len().saturating_sub(24));
}

/// Branch and data addresses carry no mode, so the process is tried first and then the kernel.
fn frame_in_any_mode(
    finder: &mut FrameFinder<'_>,
    machine: &Machine,
    context: &Context,
    sampled: CpuMode,
    address: u64,
) -> FrameId {
    let kernel = if sampled.is_guest() { CpuMode::GuestKernel } else { CpuMode::Kernel };
    for mode in [CpuMode::User, kernel] {
        let space = space_of(machine, context, sampled, mode);
        if finder.is_mapped(space, address) {
            return finder.find(space, mode, address, false);
        }
    }
    finder.find(space_of(machine, context, sampled, CpuMode::Unknown), CpuMode::Unknown, address, false)
}

fn detail(tail: &SampleTail<'_>) -> SampleDetail {
    SampleDetail {
        weight: tail.weight,
        instruction_latency: tail.instruction_latency,
        retire_latency: tail.retire_latency,
        data_source: tail.data_source,
        transaction: tail.transaction,
        physical_address: tail.physical_address,
        cgroup: tail.cgroup,
        data_page_size: tail.data_page_size,
        code_page_size: tail.code_page_size,
        ..SampleDetail::default()
    }
}

fn push_extras(
    batch: &mut Batch,
    needs: &Needs,
    detail: SampleDetail,
    tail: &SampleTail<'_>,
    mut frame_of: impl FnMut(u64) -> FrameId,
) {
    if needs.details {
        batch.details.push(detail);
    }
    if needs.branches {
        let branch =
            |taken: sample::Branch| Branch { from: frame_of(taken.from), to: frame_of(taken.to), flags: taken.flags };
        batch.branches.push(tail.branches.iter().map(branch));
    }
    if needs.payloads {
        batch.payloads.push(tail.raw.iter().copied());
    }
    if needs.registers {
        let list =
            |registers: &Registers<'_>| [registers.abi].into_iter().chain(registers.values.iter()).collect::<Vec<_>>();
        batch.user_registers.push(list(&tail.user_registers));
        batch.interrupt_registers.push(list(&tail.interrupt_registers));
    }
}

impl Draft {
    /// Parallel: finds the functions at the new addresses.
    pub fn look_up(&mut self, lookup: Lookup, machine: &Machine) {
        self.found = self.new_keys.iter().map(|key| lookup.find(key, machine)).collect();
    }

    /// Serial: gets frames for the new addresses.
    pub fn add_frames(&mut self, table: &mut FrameTable, machine: &Machine, namer: &mut Namer, profile: &mut Profile) {
        let new = std::mem::take(&mut self.new_keys).into_iter().zip(std::mem::take(&mut self.found));
        self.new_frames = new.map(|(key, found)| table.add(key, found, machine, namer, profile)).collect();
    }

    /// Parallel: puts those frames in place.
    pub fn complete_frames(&mut self) {
        let Self { rows, batch, stack_frames, new_frames, .. } = self;
        complete(rows.frame.iter_mut(), new_frames);
        complete(stack_frames.iter_mut(), new_frames);
        complete(batch.details.iter_mut().map(|detail| &mut detail.data_frame), new_frames);
        complete(batch.branches.values_mut().iter_mut().flat_map(|it| [&mut it.from, &mut it.to]), new_frames);
    }

    /// Parallel: takes the ids of the stacks that `known` has. A loop of nothing but lookups waits for many at once.
    pub fn find_stacks(&mut self, known: &Stacks) {
        self.hashes =
            with_frames(&self.stacks, &self.stack_frames).map(|(it, all)| StackHash::of(all, it.end)).collect();
        for (stack, &hash) in self.stacks.iter().zip(&self.hashes) {
            self.rows.stack[stack.row as usize] = known.find(hash).unwrap_or_default();
        }
    }

    /// Serial: gets ids for the other stacks.
    pub fn intern_stacks(&mut self, stacks: &mut Stacks) {
        for ((stack, frames), &hash) in with_frames(&self.stacks, &self.stack_frames).zip(&self.hashes) {
            let id = &mut self.rows.stack[stack.row as usize];
            if *id == StackId::default() {
                *id = stacks.intern_hashed(hash, frames, stack.end);
            }
        }
    }

    /// Serial: gives each stack an id of its own.
    pub fn append_stacks(&mut self, stacks: &mut Stacks) {
        let lengths = self.stacks.iter().map(|stack| (stack.length, stack.end));
        let first = stacks.append(std::mem::take(&mut self.stack_frames), lengths);
        self.stacks.iter().zip(first.0..).for_each(|(stack, id)| self.rows.stack[stack.row as usize] = StackId(id));
    }

    pub fn into_batch(self) -> Batch {
        Batch { samples: self.rows.finish(), ..self.batch }
    }
}

fn with_frames<'draft>(
    stacks: &'draft [DraftStack],
    mut frames: &'draft [FrameId],
) -> impl Iterator<Item = (&'draft DraftStack, &'draft [FrameId])> {
    stacks.iter().map(move |stack| (stack, frames.split_off(..stack.length as usize).unwrap_or_default()))
}
