//! `perf_event_attr`: what an event counts, and which fields its records carry.

use std::iter::repeat_n;

pub use linux_perf_data::linux_perf_event_reader::{AttrFlags, BranchSampleFormat, ReadFormat, SampleFormat};

use crate::cursor::{Cursor, Endian, Malformed, Parsed};

/// The first layout's length, which a size of 0 stands for.
const FIRST_SIZE: usize = 64;

/// The fields of `perf_event_attr`, named as in `perf_event_open(2)`. Those that the writer lacked are zero.
#[allow(missing_docs)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attr {
    /// The `type` field: one of the constants below, or the number of a PMU.
    pub kind: u32,
    pub size: u32,
    pub config: u64,
    /// A frequency if `flags` has `FREQ`.
    pub sample_period: u64,
    pub sample_type: SampleFormat,
    pub read_format: ReadFormat,
    /// In little-endian bit order whatever the writer's, with unknown bits kept.
    pub flags: AttrFlags,
    pub wakeup_events: u32,
    pub bp_type: u32,
    pub config1: u64,
    pub config2: u64,
    pub branch_sample_type: BranchSampleFormat,
    pub sample_regs_user: u64,
    pub sample_stack_user: u32,
    pub clockid: i32,
    pub sample_regs_intr: u64,
    pub aux_watermark: u32,
    pub sample_max_stack: u16,
    pub aux_sample_size: u32,
    pub aux_action: u32,
    pub sig_data: u64,
    pub config3: u64,
    pub config4: u64,
    /// The attr as the file holds it, for storing and for [`Attr::parse`].
    pub raw: Vec<u8>,
}

impl Attr {
    /// `PERF_TYPE_HARDWARE`.
    pub const HARDWARE: u32 = 0;
    /// `PERF_TYPE_SOFTWARE`.
    pub const SOFTWARE: u32 = 1;
    /// `PERF_TYPE_TRACEPOINT`.
    pub const TRACEPOINT: u32 = 2;
    /// `PERF_TYPE_HW_CACHE`.
    pub const HW_CACHE: u32 = 3;
    /// `PERF_TYPE_RAW`.
    pub const RAW: u32 = 4;
    /// `PERF_TYPE_BREAKPOINT`.
    pub const BREAKPOINT: u32 = 5;
    /// The length of the longest layout known. What follows it is skipped.
    pub const KNOWN_SIZE: usize = 144;

    /// Reads the attr at the start of `bytes`, whose length is then `raw.len()`.
    pub fn parse(bytes: &[u8], endian: Endian) -> Result<Self, Malformed> {
        let size = endian.u32_at(bytes, 4).ok_or(Malformed)?;
        let length = if size == 0 { FIRST_SIZE } else { size as usize };
        let raw = bytes.get(..length).filter(|raw| raw.len() >= FIRST_SIZE).ok_or(Malformed)?;
        let mut padded = [0; Self::KNOWN_SIZE];
        let known = length.min(Self::KNOWN_SIZE);
        padded[..known].copy_from_slice(&raw[..known]);
        Self::from_fields(Cursor::new(&padded, endian), raw)
    }

    fn from_fields(mut input: Cursor<'_>, raw: &[u8]) -> Parsed<Self> {
        // Every flag is one bit wide, but for `precise_ip`.
        let flag_widths = repeat_n(1, 15).chain([2]).chain(repeat_n(1, 47));
        Ok(Self {
            kind: input.u32()?,
            size: input.u32()?,
            config: input.u64()?,
            sample_period: input.u64()?,
            sample_type: SampleFormat::from_bits_retain(input.u64()?),
            read_format: ReadFormat::from_bits_retain(input.u64()?),
            flags: AttrFlags::from_bits_retain(input.endian.bitfields(input.u64()?, flag_widths)),
            wakeup_events: input.u32()?,
            bp_type: input.u32()?,
            config1: input.u64()?,
            config2: input.u64()?,
            branch_sample_type: BranchSampleFormat::from_bits_retain(input.u64()?),
            sample_regs_user: input.u64()?,
            sample_stack_user: input.u32()?,
            clockid: input.i32()?,
            sample_regs_intr: input.u64()?,
            aux_watermark: input.u32()?,
            sample_max_stack: (input.u16()?, input.u16()?).0,
            aux_sample_size: input.u32()?,
            aux_action: input.u32()?,
            sig_data: input.u64()?,
            config3: input.u64()?,
            config4: input.u64()?,
            raw: raw.to_vec(),
        })
    }

    /// Whether samples carry all of `fields`.
    #[inline]
    pub fn samples(&self, fields: SampleFormat) -> bool {
        self.sample_type.contains(fields)
    }

    /// How much skid was allowed, from 0 (any) to 3 (none).
    pub fn precise_ip(&self) -> u8 {
        (self.flags.bits() >> 15 & 3) as u8
    }

    /// Whether the user part of a call chain arrives in a later record.
    pub fn defers_callchain(&self) -> bool {
        self.flags.bits() & 1 << 38 != 0
    }

    /// Whether samples carry registers and stack bytes to unwind.
    pub fn has_stack_dumps(&self) -> bool {
        self.samples(SampleFormat::REGS_USER | SampleFormat::STACK_USER)
    }

    /// Whether the branch stack holds a call stack (`--call-graph lbr`) and not the latest branches.
    pub fn has_lbr_call_stacks(&self) -> bool {
        self.samples(SampleFormat::BRANCH_STACK) && self.branch_sample_type.contains(BranchSampleFormat::CALL_STACK)
    }

    /// Whether this is the software event that counts nothing and only carries side records.
    pub fn is_dummy(&self) -> bool {
        (self.kind, self.config) == (Self::SOFTWARE, 9)
    }

    /// Whether periods are nanoseconds: `cpu-clock` and `task-clock`.
    pub fn is_clock(&self) -> bool {
        self.kind == Self::SOFTWARE && self.config <= 1
    }
}
