//! The parallel step: decodes a share of samples into a draft.

use perfdig_parser::sample::{self, Registers, SampleTail};
use perfdig_parser::{CpuMode, Header, Record, Run, SampleFormat, prefetch};
use perfdig_symbolizer::Machine;
use perfdig_symbolizer::unwind::{StackEnd, Unwinder};

use super::callchain::{StackBuilder, space_of};
use super::draft::{Draft, DraftStack};
use super::finder::{FrameCache, FrameFinder};
use super::frames::FrameTable;
use super::replay::{Context, Pending, Share};
use super::threads::Running;
use crate::needs::{Grain, Needs, StackNeed};
use crate::profile::{Batch, Branch, FrameId, Lists, Sample, SampleColumns, SampleDetail};

/// Enough for a usual payload, and little enough to keep if there is none.
const PAYLOAD_ROOM: usize = 64;

/// How many samples ahead their records are fetched.
const RECORDS_AHEAD: usize = 8;
/// How many bytes of them are.
const CHAIN_REACH: usize = 2048;
const PAYLOAD_REACH: usize = 256;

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
        let Self { cache, unwinder, unwound, last_frames } = self;
        let finder = FrameFinder::new(table, cache, share.samples.len());
        let mut decoder = Decoder { run, share: &share, needs, machine, finder, unwinder, unwound };
        let mut draft = Draft::new(decoder.rows());
        let needs_extras = needs.details || needs.branches || needs.registers;
        if needs_extras || needs.stacks != StackNeed::None {
            draft.stack_frames.reserve(*last_frames + *last_frames / 8);
            decoder.add_tails(&mut draft, needs_extras || needs.payloads);
            *last_frames = draft.stack_frames.len();
        } else if needs.payloads {
            decoder.add_payloads(&mut draft);
        }
        draft.answers = decoder.finder.finish();
        draft.batch.side = share.side;
        draft
    }
}

/// What goes into decoding one share.
struct Decoder<'run> {
    run: &'run Run,
    share: &'run Share,
    needs: &'run Needs,
    machine: &'run Machine,
    finder: FrameFinder<'run>,
    unwinder: &'run mut Unwinder,
    unwound: &'run mut Vec<u64>,
}

impl<'run> Decoder<'run> {
    /// All that needs no look at the records' bodies.
    fn rows(&mut self) -> SampleColumns {
        let Share { samples, contexts, .. } = self.share;
        let mut rows = SampleColumns::with_capacity(samples.len());
        let wants_frames = self.needs.grain != Grain::Nothing;
        for &Pending { record, event, context, period } in samples {
            let (record, context) = (self.run.record(record as usize), &contexts[context as usize]);
            let (Record { time, cpu, .. }, mode, Running { thread, name }) = (record, record.mode(), context.running);
            let mut frame = FrameId::default();
            if wants_frames {
                frame = self.finder.find_rare(space_of(self.machine, context, mode, mode), mode, record.ip, false);
            }
            rows.push(&Sample { time, event, thread, name, cpu, mode, period, frame, ..Sample::default() });
        }
        rows
    }

    #[inline(always)]
    fn record(&self, row: usize) -> Record<'run> {
        self.run.record(self.share.samples[row].record as usize)
    }

    /// Fetches the start of the body of the sample at `row`, if there is one.
    #[inline(always)]
    fn prefetch(&self, row: usize, reach: usize) {
        self.share
            .samples
            .get(row)
            .inspect(|coming| prefetch_body(self.run.record(coming.record as usize).body, reach));
    }

    fn add_payloads(&self, draft: &mut Draft) {
        let (header, count) = (&**self.run.header(), self.share.samples.len());
        draft.batch.payloads = Lists::with_capacity(count, PAYLOAD_ROOM * count);
        for row in 0..count {
            self.prefetch(row + RECORDS_AHEAD, PAYLOAD_REACH);
            let record = self.record(row);
            let payload = sample::Sample::new(&header.events[record.event], record.body, header.endian).payload();
            draft.batch.payloads.push_slice(payload.inspect_err(|_| draft.unreadable_records += 1).unwrap_or_default());
        }
    }

    fn add_tails(&mut self, draft: &mut Draft, needs_extras: bool) {
        let (header, Self { needs, machine, share, .. }) = (&**self.run.header(), &*self);
        let (needs, machine, share, mut tail) = (*needs, *machine, *share, SampleTail::default());
        // Of a dump, the unwinder knows better what it will read.
        let has_dumps = header.events.iter().any(|event| event.attr.has_stack_dumps());
        let reach = if has_dumps { CHAIN_REACH / 2 } else { CHAIN_REACH };
        let is_wanted = |&row: &usize| needs_extras || needs.wants_stack_at(draft.rows.time(row));
        let rows: Vec<usize> = (0..share.samples.len()).filter(is_wanted).collect();
        rows.iter().take(RECORDS_AHEAD).for_each(|&row| self.prefetch(row, reach));
        for (index, &row) in rows.iter().enumerate() {
            rows.get(index + RECORDS_AHEAD).inspect(|&&coming| self.prefetch(coming, reach));
            let (record, pending) = (&self.record(row), &share.samples[row]);
            let (event, context) = (&header.events[record.event], &share.contexts[pending.context as usize]);
            let (attr, sample) = (&event.attr, sample::Sample::new(event, record.body, header.endian));
            draft.unreadable_records += u64::from(sample.read_tail(&mut tail).is_err());
            let tail = &tail;
            if needs.wants_stack_at(record.time) {
                let (start, sampled, frames) =
                    (draft.stack_frames.len(), draft.rows.frame[row], &mut draft.stack_frames);
                let (finder, unwinder, unwound) = (&mut self.finder, &mut *self.unwinder, &mut *self.unwound);
                let builder =
                    StackBuilder { record, sampled, attr, tail, context, machine, finder, unwinder, unwound, frames };
                let (end, length) = (builder.build(header), (draft.stack_frames.len() - start) as u32);
                if length > 0 || end != StackEnd::Recorded {
                    draft.stacks.push(DraftStack { row: row as u32, length, end });
                }
            }
            if needs_extras {
                let mut frame_of =
                    |address| frame_in_any_mode(&mut self.finder, machine, context, record.mode(), address);
                let has_data_frame = needs.data_symbols && attr.samples(SampleFormat::ADDR);
                let data_frame = if has_data_frame { frame_of(sample.address()) } else { FrameId::default() };
                let detail = SampleDetail { address: sample.address(), data_frame, misc: record.misc, ..detail(tail) };
                push_extras(&mut draft.batch, needs, detail, tail, frame_of);
            }
        }
    }
}

#[inline(always)]
fn prefetch_body(body: &[u8], reach: usize) {
    const CACHE_LINE: usize = 64;
    (0..body.len().min(reach).div_ceil(CACHE_LINE)).for_each(|line| prefetch(body, line * CACHE_LINE));
    // A dump has the length of its valid part at the far end.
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
        batch.payloads.push_slice(tail.raw);
    }
    if needs.registers {
        let list =
            |registers: &Registers<'_>| [registers.abi].into_iter().chain(registers.values.iter()).collect::<Vec<_>>();
        batch.user_registers.push(list(&tail.user_registers));
        batch.interrupt_registers.push(list(&tail.interrupt_registers));
    }
}
