//! What a made-up event or sample holds.
#![allow(missing_docs, reason = "the names are those of perf_event_open(2)")]

/// The bits of `sample_type`.
pub mod field {
    pub const IP: u64 = 1;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const WEIGHT: u64 = 1 << 14;
    pub const DATA_SRC: u64 = 1 << 15;
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const TRANSACTION: u64 = 1 << 17;
    pub const REGS_INTR: u64 = 1 << 18;
    pub const PHYS_ADDR: u64 = 1 << 19;
    pub const AUX: u64 = 1 << 20;
    pub const CGROUP: u64 = 1 << 21;
    pub const DATA_PAGE_SIZE: u64 = 1 << 22;
    pub const CODE_PAGE_SIZE: u64 = 1 << 23;
    pub const WEIGHT_STRUCT: u64 = 1 << 24;
}

/// The markers in a call chain.
pub mod context {
    pub const KERNEL: u64 = -128i64 as u64;
    pub const USER: u64 = -512i64 as u64;
    pub const USER_DEFERRED: u64 = -640i64 as u64;
}

/// The low bits of a record's `misc`.
pub mod mode {
    pub const KERNEL: u16 = 1;
    pub const USER: u16 = 2;
    pub const GUEST_KERNEL: u16 = 4;
}

/// An event. Its one counter's id is its index plus one.
#[derive(Clone, Default)]
pub struct EventSpec {
    pub name: String,
    pub kind: u32,
    pub config: u64,
    /// The fields beyond those that every made-up sample has: identifier, ip, tid, time, cpu and period.
    pub fields: u64,
    /// The positions of the one-bit flags that are set, beside `sample_id_all`.
    pub flags: Vec<u32>,
    pub branch_sample_type: u64,
    pub register_mask: u64,
    /// The room for a stack dump.
    pub stack_size: u32,
}

impl EventSpec {
    pub fn new(name: &str, kind: u32, config: u64) -> Self {
        Self { name: name.into(), kind, config, ..Self::default() }
    }

    pub fn cpu_clock() -> Self {
        Self::new("cpu-clock", 1, 0)
    }

    pub fn with(self, fields: u64) -> Self {
        Self { fields: self.fields | fields, ..self }
    }

    pub(crate) fn sample_type(&self) -> u64 {
        self.fields | field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU | field::PERIOD
    }
}

/// A sample. Only the fields that its event records are written.
#[derive(Clone, Default)]
pub struct SampleSpec {
    pub event: usize,
    pub mode: u16,
    pub ip: u64,
    pub pid: i32,
    pub tid: i32,
    pub cpu: u32,
    pub period: u64,
    pub address: u64,
    /// The totals of a group: each member's index and value.
    pub counters: Vec<(usize, u64)>,
    /// With markers.
    pub callchain: Vec<u64>,
    pub raw: Vec<u8>,
    /// From, to, and the flags word as the writer's compiler lays it out.
    pub branches: Vec<[u64; 3]>,
    /// A value for each bit in the event's mask, or none. Written for both sets of registers.
    pub registers: Vec<u64>,
    /// 1 for a 32-bit process; otherwise 64-bit.
    pub register_abi: u64,
    pub stack: Vec<u8>,
    pub weight: u64,
    pub data_source: u64,
    pub transaction: u64,
    pub physical_address: u64,
    pub cgroup: u64,
    pub data_page_size: u64,
    pub code_page_size: u64,
    pub aux: Vec<u8>,
}

impl SampleSpec {
    /// A sample of period 1000 in the main thread of `pid`, with this stack, leaf first.
    pub fn user(pid: i32, stack: &[u64]) -> Self {
        let callchain = [&[context::USER], stack].concat();
        Self { mode: mode::USER, ip: stack[0], pid, tid: pid, period: 1000, callchain, ..Self::default() }
    }
}
