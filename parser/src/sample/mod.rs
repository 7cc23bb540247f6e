//! Sample records. The fields that every use needs are in [`crate::Record`]; the rest are decoded on request.

mod branch;
mod callchain;
pub(crate) mod layout;

pub use branch::{Branch, BranchFlags, BranchStack};
pub use callchain::{ChainEntry, context};

use crate::attr::{Attr, BranchSampleFormat, ReadFormat, SampleFormat};
use crate::cursor::{Cursor, Endian, Malformed, Parsed, Words};
use crate::events::Event;

const READ_FORMAT_LOST: u64 = 1 << 4;
const BRANCH_COUNTERS: u64 = 1 << 19;

/// A view of a sample record's body.
#[derive(Clone, Copy)]
pub struct Sample<'data> {
    event: &'data Event,
    body: &'data [u8],
    endian: Endian,
}

/// The fields after the fixed ones. Those that the event does not record are empty or zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleTail<'data> {
    /// Counters read with the sample.
    pub counters: Counters<'data>,
    /// Leaf first, with the kernel's context markers still in place: see [`ChainEntry`].
    pub callchain: Words<'data>,
    /// A tracepoint's or BPF program's payload, padding included.
    pub raw: &'data [u8],
    /// The latest branches, or an LBR call stack.
    pub branches: BranchStack<'data>,
    /// The registers of the process.
    pub user_registers: Registers<'data>,
    /// The valid part of the stack dump, which starts at the user stack pointer.
    pub user_stack: &'data [u8],
    /// Whether the dump filled the room that it had, so that the stack may go on past it.
    pub user_stack_is_full: bool,
    /// A cost such as a load's latency.
    pub weight: u64,
    /// The second field of a structured weight.
    pub instruction_latency: u16,
    /// The third field of a structured weight.
    pub retire_latency: u16,
    /// `perf_mem_data_src`.
    pub data_source: u64,
    /// Why a hardware transaction aborted.
    pub transaction: u64,
    /// The registers at the interrupt.
    pub interrupt_registers: Registers<'data>,
    /// The physical data address.
    pub physical_address: u64,
    /// The cgroup's id.
    pub cgroup: u64,
    /// The size of the page that holds the data address.
    pub data_page_size: u64,
    /// The size of the page that holds the code.
    pub code_page_size: u64,
    /// Hardware trace bytes.
    pub aux: &'data [u8],
    /// Bytes after the last known field. hiperf puts a reference to its stack table here.
    pub rest: &'data [u8],
}

/// The true values of an `offcpu-time` sample, which the BPF program that made it put in the payload.
pub(crate) struct OffCpu<'data> {
    pub pid: i32,
    pub tid: i32,
    pub period: u64,
    pub callchain: Words<'data>,
    cgroup: u64,
}

impl<'data> OffCpu<'data> {
    pub fn parse(payload: &'data [u8], endian: Endian) -> Parsed<Self> {
        let mut input = Cursor::new(payload, endian);
        let (pid, tid, period, depth) = (input.i32()?, input.i32()?, input.u64()?, input.u64()?);
        Ok(Self { pid, tid, period, callchain: input.words(depth)?, cgroup: input.u64().unwrap_or(0) })
    }
}

/// Register values, in perf's numbering for the architecture.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers<'data> {
    /// 0 if there are no values, 1 for a 32-bit process, 2 for a 64-bit one.
    pub abi: u64,
    /// A bit for each register that has a value.
    pub mask: u64,
    /// The values, lowest register first.
    pub values: Words<'data>,
}

impl<'data> Registers<'data> {
    /// The value of register `number`, if it was recorded.
    #[inline]
    pub fn get(&self, number: u32) -> Option<u64> {
        let bit = 1u64.checked_shl(number).filter(|bit| self.mask & bit != 0)?;
        self.values.get((self.mask & (bit - 1)).count_ones() as usize)
    }

    fn parse(input: &mut Cursor<'data>, mask: u64) -> Parsed<Self> {
        let abi = input.u64()?;
        let mask = if abi == 0 { 0 } else { mask };
        Ok(Self { abi, mask, values: input.words(mask.count_ones().into())? })
    }
}

/// Running totals of one counter or of a group.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters<'data> {
    words: Words<'data>,
    stride: usize,
    id_position: Option<usize>,
}

impl<'data> Counters<'data> {
    /// Each counter's id, if recorded, and its total so far.
    pub fn iter(self) -> impl Iterator<Item = (Option<u64>, u64)> + 'data {
        (0..self.words.len()).step_by(self.stride.max(1)).filter_map(move |start| {
            Some((self.id_position.and_then(|position| self.words.get(start + position)), self.words.get(start)?))
        })
    }

    fn parse(input: &mut Cursor<'data>, format: ReadFormat) -> Parsed<Self> {
        let has = |flag| usize::from(format.contains(flag));
        let times = has(ReadFormat::TOTAL_TIME_ENABLED) + has(ReadFormat::TOTAL_TIME_RUNNING);
        // A group gives its times once, before the values; a single counter gives them after its value.
        let (count, times_inside) = if format.contains(ReadFormat::GROUP) {
            ((input.u64()?, input.words(times as u64)?).0, 0)
        } else {
            (1, times)
        };
        let stride = 1 + times_inside + has(ReadFormat::ID) + usize::from(format.bits() & READ_FORMAT_LOST != 0);
        let id_position = format.contains(ReadFormat::ID).then_some(1 + times_inside);
        Ok(Self { words: input.words(count.saturating_mul(stride as u64))?, stride, id_position })
    }
}

impl<'data> Sample<'data> {
    /// Views `body`, the bytes after the header of one of `event`'s sample records.
    #[inline]
    pub fn new(event: &'data Event, body: &'data [u8], endian: Endian) -> Self {
        Self { event, body, endian }
    }

    #[inline]
    fn word(&self, place: u8) -> Option<u64> {
        Words::new(self.body, self.endian).get(place.into()).filter(|_| place != layout::ABSENT)
    }

    /// The data address, or 0.
    pub fn address(&self) -> u64 {
        self.word(self.event.layout.sample.address).unwrap_or(0)
    }

    /// The id of the counter that overflowed.
    pub fn id(&self) -> Option<u64> {
        self.word(self.event.layout.sample.id)
    }

    /// The raw payload alone, which costs far less than [`Self::tail`].
    #[inline(always)]
    pub fn payload(&self) -> Result<&'data [u8], Malformed> {
        let (attr, mut input) = (&self.event.attr, self.after_fixed_fields()?);
        Self::counters(&mut input, attr)?;
        if attr.samples(SampleFormat::CALLCHAIN) {
            let count = input.u64()?;
            input.words(count)?;
        }
        if attr.samples(SampleFormat::RAW) { input.sized32() } else { Ok(&[]) }
    }

    /// Decodes the fields that have no fixed place.
    pub fn tail(&self) -> Result<SampleTail<'data>, Malformed> {
        let mut tail = SampleTail::default();
        self.fill(&mut tail).map(|()| tail)
    }

    /// [`Self::tail`] for loops, in which moving so large a value costs more than decoding it. After a failure, `tail`
    /// is empty.
    #[inline]
    pub fn read_tail(&self, tail: &mut SampleTail<'data>) -> Result<(), Malformed> {
        *tail = SampleTail::default();
        self.fill(tail).inspect_err(|_| *tail = SampleTail::default())
    }

    fn fill(&self, tail: &mut SampleTail<'data>) -> Parsed<()> {
        let attr = &self.event.attr;
        let mut input = self.after_fixed_fields()?;
        if attr.samples(SampleFormat::READ) {
            tail.counters = Counters::parse(&mut input, attr.read_format)?;
        }
        if attr.samples(SampleFormat::CALLCHAIN) {
            let count = input.u64()?;
            tail.callchain = input.words(count)?;
        }
        if attr.samples(SampleFormat::RAW) {
            tail.raw = input.sized32()?;
        }
        if attr.samples(SampleFormat::BRANCH_STACK) {
            let has_index = attr.branch_sample_type.contains(BranchSampleFormat::HW_INDEX);
            let has_counters = attr.branch_sample_type.bits() & BRANCH_COUNTERS != 0;
            tail.branches = BranchStack::parse(&mut input, has_index, has_counters)?;
        }
        if attr.samples(SampleFormat::REGS_USER) {
            tail.user_registers = Registers::parse(&mut input, attr.sample_regs_user)?;
        }
        if attr.samples(SampleFormat::STACK_USER) {
            let dump = input.sized64()?;
            if !dump.is_empty() {
                tail.user_stack = Cursor::new(dump, self.endian).take(input.u64()?)?;
                tail.user_stack_is_full = tail.user_stack.len() == dump.len();
            }
        }
        tail.parse_after_stack(&mut input, attr)?;
        if self.event.wraps_off_cpu_time {
            let inner = OffCpu::parse(tail.raw, self.endian)?;
            (tail.callchain, tail.cgroup) = (inner.callchain, inner.cgroup);
        }
        Ok(())
    }

    #[inline]
    fn after_fixed_fields(&self) -> Parsed<Cursor<'data>> {
        Ok(Cursor::new(self.body.get(self.event.layout.sample.length.into()..).ok_or(Malformed)?, self.endian))
    }

    #[inline]
    fn counters(input: &mut Cursor<'data>, attr: &Attr) -> Parsed<Counters<'data>> {
        if attr.samples(SampleFormat::READ) {
            Counters::parse(input, attr.read_format)
        } else {
            Ok(Counters::default())
        }
    }

    /// The body split around its call chain: the bytes before the count, the chain, and the bytes after it.
    pub(crate) fn split_at_callchain(&self) -> Parsed<(&'data [u8], Words<'data>, &'data [u8])> {
        let mut input = self.after_fixed_fields()?;
        Self::counters(&mut input, &self.event.attr)?;
        let before = &self.body[..self.body.len() - input.rest.len()];
        let count = input.u64()?;
        Ok((before, input.words(count)?, input.rest))
    }
}

impl<'data> SampleTail<'data> {
    #[inline]
    fn parse_after_stack(&mut self, input: &mut Cursor<'data>, attr: &Attr) -> Parsed<()> {
        let word = |input: &mut Cursor<'_>, field| if attr.samples(field) { input.u64() } else { Ok(0) };
        if attr.samples(SampleFormat::WEIGHT_STRUCT) {
            let weights = input.u64()?;
            self.weight = weights & 0xffff_ffff;
            (self.instruction_latency, self.retire_latency) = ((weights >> 32) as u16, (weights >> 48) as u16);
        } else {
            self.weight = word(input, SampleFormat::WEIGHT)?;
        }
        self.data_source = word(input, SampleFormat::DATA_SRC)?;
        self.transaction = word(input, SampleFormat::TRANSACTION)?;
        if attr.samples(SampleFormat::REGS_INTR) {
            self.interrupt_registers = Registers::parse(input, attr.sample_regs_intr)?;
        }
        self.physical_address = word(input, SampleFormat::PHYS_ADDR)?;
        self.cgroup = word(input, SampleFormat::CGROUP)?;
        self.data_page_size = word(input, SampleFormat::DATA_PAGE_SIZE)?;
        self.code_page_size = word(input, SampleFormat::CODE_PAGE_SIZE)?;
        if attr.samples(SampleFormat::AUX) {
            self.aux = input.sized64()?;
        }
        self.rest = input.rest;
        Ok(())
    }
}
