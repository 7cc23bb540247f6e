//! The parallel step: decodes a share of samples into a batch whose new frames and stacks still lack their ids.

use std::ops::Range;

use perfdig_parser::sample::{self, Registers, SampleTail};
use perfdig_parser::{CpuMode, Header, Run, SampleFormat};
use perfdig_symbolizer::Machine;
use perfdig_symbolizer::unwind::{StackEnd, Unwinder};

use super::callchain::{StackBuilder, space_of};
use super::frames::{FrameCache, FrameFinder, FrameTable, NewFrames};
use super::replay::{Context, Pending, Share};
use crate::needs::{Needs, StackNeed};
use crate::profile::{
    Batch, Branch, FrameId, Lists, Profile, Sample, SampleColumns, SampleDetail, StackHash, StackId, Stacks,
};

/// Enough for a usual payload, and little enough to keep if there is none.
const PAYLOAD_ROOM: usize = 64;

/// The stack of one sample.
struct DraftStack {
    row: usize,
    frames: Range<usize>,
    end: StackEnd,
    /// Set if equal stacks are to share an id.
    hash: Option<StackHash>,
}

#[derive(Default)]
pub(super) struct Draft {
    pub unreadable_records: u64,
    rows: SampleColumns,
    /// All but the samples.
    batch: Batch,
    new_frames: NewFrames,
    /// The stacks that have no id yet.
    stacks: Vec<DraftStack>,
    stack_frames: Vec<FrameId>,
}

/// What a thread keeps from one share to the next.
pub(super) struct Worker {
    cache: FrameCache,
    unwinder: Unwinder,
    unwound: Vec<u64>,
}

impl Worker {
    pub fn new(header: &Header) -> Self {
        Self { cache: FrameCache::default(), unwinder: Unwinder::new(header), unwound: Vec::new() }
    }

    pub fn draft(&mut self, run: &Run, share: Share, needs: &Needs, table: &FrameTable, machine: &Machine) -> Draft {
        let header = &**run.header();
        let mut finder = FrameFinder::new(table, &mut self.cache);
        let mut draft = Draft { rows: SampleColumns::with_capacity(share.samples.len()), ..Draft::default() };
        let needs_extras = needs.details || needs.branches || needs.payloads || needs.registers;
        let needs_only_payloads =
            needs.payloads && needs.stacks == StackNeed::None && !(needs.details || needs.branches || needs.registers);
        if needs_only_payloads {
            draft.batch.payloads = Lists::with_capacity(share.samples.len(), PAYLOAD_ROOM * share.samples.len());
        }
        let sampled = finder.find_sampled(share.samples.iter().map(|pending| {
            let record = run.record(pending.record as usize);
            (space_of(machine, &pending.context, record.mode(), record.mode()), record.mode(), record.ip)
        }));
        if needs_extras || (needs.stacks != StackNeed::None && needs.stack_stride <= 1) {
            prefetch(run, &share.samples);
        }
        for (row, (pending, frame)) in share.samples.iter().zip(sampled).enumerate() {
            let record = run.record(pending.record as usize);
            let (context, mode) = (&pending.context, record.mode());
            draft.rows.push(&Sample {
                time: record.time,
                event: pending.event,
                thread: context.running.thread,
                name: context.running.name,
                cpu: record.cpu,
                mode,
                period: pending.period.unwrap_or(record.period),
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
            let tail = &sample.tail().inspect_err(|_| draft.unreadable_records += 1).unwrap_or_default();
            let attr = &header.events[record.event].attr;
            if wants_stack {
                let start = draft.stack_frames.len();
                let (finder, frames) = (&mut finder, &mut draft.stack_frames);
                let (record, unwinder, unwound) = (&record, &mut self.unwinder, &mut self.unwound);
                let builder = StackBuilder { record, attr, tail, context, machine, finder, unwinder, unwound, frames };
                let (end, frames) = (builder.build(header), start..draft.stack_frames.len());
                if !frames.is_empty() || end != StackEnd::Recorded {
                    draft.stacks.push(DraftStack { row, frames, end, hash: None });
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
        (draft.new_frames, draft.batch.side) = (finder.finish(), share.side);
        draft
    }
}

/// Asks for the first bytes of each record in one short loop, so that the processor fetches them together.
fn prefetch(run: &Run, samples: &[Pending]) {
    const CACHE_LINE: usize = 64;
    // Unwinding jumps from frame to frame in a dump, whereas the processor reads ahead in a chain by itself.
    let reach = if run.header().events.iter().any(|event| event.attr.has_stack_dumps()) { 2048 } else { 192 };
    let lines = |pending: &Pending| run.record(pending.record as usize).body.iter().take(reach).step_by(CACHE_LINE);
    std::hint::black_box(samples.iter().flat_map(lines).fold(0, |sum, byte| sum ^ byte));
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
    /// Serial: gets ids for the new frames.
    pub fn add_frames(&mut self, table: &mut FrameTable, machine: &Machine, profile: &mut Profile) {
        self.new_frames.add_to(table, machine, profile);
    }

    /// Parallel: puts those ids in place, and takes the ids of the stacks that `known` has.
    pub fn complete_frames(&mut self, known: Option<&Stacks>) {
        let new = &self.new_frames;
        self.rows.frame.iter_mut().for_each(|frame| new.complete(frame));
        self.stack_frames.iter_mut().for_each(|frame| new.complete(frame));
        self.batch.details.iter_mut().for_each(|detail| new.complete(&mut detail.data_frame));
        for branch in self.batch.branches.values_mut() {
            new.complete(&mut branch.from);
            new.complete(&mut branch.to);
        }
        let Some(known) = known else { return };
        self.stacks.retain_mut(|stack| {
            let frames = &self.stack_frames[stack.frames.clone()];
            let hash = *stack.hash.insert(StackHash::of(frames));
            known.find(hash, frames, stack.end).inspect(|&id| self.rows.stack[stack.row] = id).is_none()
        });
    }

    /// Serial: gets ids for the other stacks.
    pub fn add_stacks(&mut self, stacks: &mut Stacks) {
        for DraftStack { row, frames, end, hash } in self.stacks.drain(..) {
            self.rows.stack[row] = match hash {
                Some(hash) => stacks.intern_hashed(hash, &self.stack_frames[frames], end),
                None => stacks.push(&self.stack_frames[frames], end),
            };
        }
    }

    pub fn into_batch(self) -> Batch {
        Batch { samples: self.rows.finish(), ..self.batch }
    }
}
