//! Writes made-up records.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::spec::{EventSpec, SampleSpec, field, mode};

/// Bytes under construction, in one byte order.
#[derive(Clone)]
pub struct Fields {
    /// What has been written.
    pub bytes: Vec<u8>,
    big_endian: bool,
}

macro_rules! numbers {
    ($($int:ident),*) => {$(
        /// Appends a number.
        pub fn $int(self, value: $int) -> Self {
            let bytes = if self.big_endian { value.to_be_bytes() } else { value.to_le_bytes() };
            self.raw(&bytes)
        }
    )*};
}

impl Fields {
    numbers!(u16, u32, i32, u64);

    /// Appends bytes as they are.
    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    /// Appends 64-bit words.
    pub fn words(self, words: &[u64]) -> Self {
        words.iter().fold(self, |fields, &word| fields.u64(word))
    }

    /// Appends text with a NUL, padded to a multiple of 8 bytes.
    pub fn padded(self, text: &[u8]) -> Self {
        self.raw(text).raw(&[0; 8][text.len() % 8..])
    }

    /// Appends a string as feature sections hold it.
    pub fn string(self, text: &str) -> Self {
        self.u32((text.len() / 8 * 8 + 8) as u32).padded(text.as_bytes())
    }
}

/// A recording under construction. Records are written in the order of the calls.
#[derive(Clone)]
pub struct Recorder {
    /// The time of the next record. It then grows by a microsecond, unless it is 0.
    pub time: u64,
    /// The feature sections but for the event names, by number.
    pub features: BTreeMap<u32, Vec<u8>>,
    /// Each record, with its header.
    pub records: Vec<Vec<u8>>,
    pub(crate) events: Vec<EventSpec>,
    pub(crate) big_endian: bool,
}

impl Recorder {
    /// A little-endian recording on a made-up x86_64 machine, starting at one second.
    pub fn new(events: Vec<EventSpec>) -> Self {
        Self::for_machine(events, "x86_64", false)
    }

    /// A recording on a made-up machine of any architecture and byte order.
    pub fn for_machine(events: Vec<EventSpec>, arch: &str, big_endian: bool) -> Self {
        let mut recorder =
            Self { time: 1_000_000_000, features: BTreeMap::new(), records: Vec::new(), events, big_endian };
        for (feature, text) in [(3, "made-up"), (4, "6.1.0"), (6, arch)] {
            recorder.features.insert(feature, recorder.fields().string(text).bytes);
        }
        recorder.features.insert(7, recorder.fields().u32(8).u32(8).bytes);
        recorder
    }

    /// Names the processor, as in `GenuineIntel,6,85,4`.
    pub fn processor(&mut self, id: &str) -> &mut Self {
        self.features.insert(9, self.fields().string(id).bytes);
        self
    }

    /// Gives the machine a memory node for each list of CPUs, such as `0-3`.
    pub fn memory_nodes(&mut self, cpus: &[&str]) -> &mut Self {
        let node = |all: Fields, (cpus, node): (&&str, u32)| all.u32(node).u64(1024).u64(512).string(cpus);
        self.features.insert(14, cpus.iter().zip(0..).fold(self.fields().u32(cpus.len() as u32), node).bytes);
        self
    }

    /// No bytes yet, in this recording's order.
    pub fn fields(&self) -> Fields {
        Fields { bytes: Vec::new(), big_endian: self.big_endian }
    }

    pub(crate) fn framed(&self, kind: u32, misc: u16, body: &[u8]) -> Vec<u8> {
        self.fields()
            .u32(kind)
            .u16(misc)
            .u16((8 + body.len()).try_into().expect("a record under 64 KB"))
            .raw(body)
            .bytes
    }

    fn tick(&mut self) -> u64 {
        let now = self.time;
        self.time += if now == 0 { 0 } else { 1000 };
        now
    }

    /// Adds a record with no trailer, as those that perf itself writes are.
    pub fn plain(&mut self, kind: u32, misc: u16, body: Fields) -> &mut Self {
        self.records.push(self.framed(kind, misc, &body.bytes));
        self
    }

    /// Adds a kernel record of the first event, which thread `tid` of `pid` caused on CPU 0.
    pub fn side(&mut self, kind: u32, misc: u16, (pid, tid): (i32, i32), body: Fields) -> &mut Self {
        let body = body.i32(pid).i32(tid).u64(self.tick()).u64(0).u64(1);
        self.plain(kind, misc, body)
    }

    /// Adds a `FINISHED_ROUND`.
    pub fn round(&mut self) -> &mut Self {
        self.plain(68, 0, self.fields())
    }

    /// Names a thread.
    pub fn comm(&mut self, pid: i32, tid: i32, name: &[u8]) -> &mut Self {
        self.side(3, mode::USER, (pid, tid), self.fields().i32(pid).i32(tid).padded(name))
    }

    /// Starts a thread or process. Both are given as pid and tid.
    pub fn fork(&mut self, parent: (i32, i32), child: (i32, i32)) -> &mut Self {
        self.side(7, 0, parent, self.fields().i32(child.0).i32(parent.0).i32(child.1).i32(parent.1).u64(self.time))
    }

    /// Ends a thread.
    pub fn exit(&mut self, pid: i32, tid: i32) -> &mut Self {
        self.side(4, 0, (pid, tid), self.fields().i32(pid).i32(1).i32(tid).i32(1).u64(self.time))
    }

    /// Maps code from a file. `build_id` may be empty.
    pub fn map(&mut self, pid: i32, addresses: Range<u64>, offset: u64, path: &[u8], build_id: &[u8]) -> &mut Self {
        let mut identity = [0; 24];
        identity[0] = build_id.len() as u8;
        identity[4..4 + build_id.len()].copy_from_slice(build_id);
        let place = [addresses.start, addresses.end - addresses.start, offset];
        let body = self.fields().i32(pid).i32(pid).words(&place).raw(&identity).u32(5).u32(2).padded(path);
        self.side(10, mode::USER | if build_id.is_empty() { 0 } else { 1 << 14 }, (pid, pid), body)
    }

    /// Maps executable memory with no file, which a `perf-PID.map` beside the recording can name.
    pub fn jit_map(&mut self, pid: i32, addresses: Range<u64>) -> &mut Self {
        self.map(pid, addresses, 0, b"//anon", &[])
    }

    /// Maps a module, or with the name `[kernel.kallsyms]_text` the kernel, whose `_text` is at the start.
    pub fn kernel_map(&mut self, addresses: Range<u64>, name: &[u8]) -> &mut Self {
        let offset = if name.starts_with(b"[kernel") { addresses.start } else { 0 };
        let place = [addresses.start, addresses.end - addresses.start, offset];
        self.side(1, mode::KERNEL, (-1, 0), self.fields().i32(-1).i32(0).words(&place).padded(name))
    }

    /// Adds a sample.
    pub fn sample(&mut self, sample: &SampleSpec) -> &mut Self {
        let (time, event) = (self.tick(), &self.events[sample.event]);
        let (empty, count) = (self.fields(), |length: usize| self.fields().u64(length as u64));
        let word = |value| self.fields().u64(value);
        let counters: Vec<u64> = sample.counters.iter().flat_map(|&(event, value)| [value, event as u64 + 1]).collect();
        let padding = vec![0; (sample.raw.len() + 4).next_multiple_of(8) - sample.raw.len() - 4];
        let abi = if sample.registers.is_empty() { 0 } else { 2 - u64::from(sample.register_abi == 1) };
        let mut dump = sample.stack.clone();
        dump.resize(event.stack_size as usize, 0);
        let in_order = [
            (field::IDENTIFIER, word(sample.event as u64 + 1)),
            (field::IP, word(sample.ip)),
            (field::TID, empty.clone().i32(sample.pid).i32(sample.tid)),
            (field::TIME, word(time)),
            (field::ADDR, word(sample.address)),
            (field::CPU, empty.clone().u32(sample.cpu).u32(0)),
            (field::PERIOD, word(sample.period)),
            (field::READ, count(sample.counters.len()).words(&counters)),
            (field::CALLCHAIN, count(sample.callchain.len()).words(&sample.callchain)),
            (field::RAW, empty.clone().u32((sample.raw.len() + padding.len()) as u32).raw(&sample.raw).raw(&padding)),
            (field::BRANCH_STACK, count(sample.branches.len()).words(sample.branches.as_flattened())),
            (field::REGS_USER, word(abi).words(&sample.registers)),
            (field::STACK_USER, count(dump.len()).raw(&dump).u64(sample.stack.len().min(dump.len()) as u64)),
            (field::WEIGHT | field::WEIGHT_STRUCT, word(sample.weight)),
            (field::DATA_SRC, word(sample.data_source)),
            (field::TRANSACTION, word(sample.transaction)),
            (field::REGS_INTR, word(abi).words(&sample.registers)),
            (field::PHYS_ADDR, word(sample.physical_address)),
            (field::CGROUP, word(sample.cgroup)),
            (field::DATA_PAGE_SIZE, word(sample.data_page_size)),
            (field::CODE_PAGE_SIZE, word(sample.code_page_size)),
            (field::AUX, count(sample.aux.len()).raw(&sample.aux)),
        ];
        let recorded = in_order.iter().filter(|(field, _)| event.sample_type() & field != 0);
        let body = recorded.fold(empty.clone(), |body, (_, part)| body.raw(&part.bytes));
        self.plain(9, sample.mode, body)
    }
}
