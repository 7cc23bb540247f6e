//! Writes the workloads that few machines can record: they need many cores, guests, or hardware counters.
//!
//! Each has the given number of events, drawn from a seeded generator, and perf reads it like any other recording.

use fastrand::Rng;
use perfdig_testdata::{EventSpec, Recorder, SampleSpec, TracepointSpec, context, field, mode};

const CPUS: u32 = 8;
const PID: i32 = 100;
const KERNEL: u64 = 0xffff_ffff_8100_0000;
/// About as many as perf finds in its buffers each time it reads them.
const RECORDS_IN_ROUND: usize = 20_000;

/// A process with one thread on each CPU.
struct Process {
    recorder: Recorder,
    random: Rng,
}

impl Process {
    fn new(mut recorder: Recorder) -> Self {
        recorder.kernel_map(KERNEL..KERNEL + 0x10_0000, b"[kernel.kallsyms]_text");
        for cpu in 0..CPUS {
            recorder.comm(PID, PID + cpu as i32, b"server");
        }
        Self { recorder, random: Rng::with_seed(1) }
    }

    fn sample(&mut self, cpu: u32, sample: SampleSpec) {
        self.recorder.time += self.random.u64(..4000);
        self.recorder.sample(&SampleSpec { pid: PID, tid: PID + cpu as i32, cpu, period: 1, ..sample });
        if self.recorder.records.len().is_multiple_of(RECORDS_IN_ROUND) {
            self.recorder.round();
        }
    }

    /// Each thread hits two tracepoints in turn. `hit` gives the values and the stack for a CPU and a tracepoint.
    fn take_turns(mut self, events: u64, mut hit: impl FnMut(&mut Rng, u32, usize) -> [Vec<u64>; 2]) -> Recorder {
        let mut turns = [0; CPUS as usize];
        for _ in 0..events {
            let cpu = self.random.u32(..CPUS);
            let event = turns[cpu as usize];
            turns[cpu as usize] = 1 - event;
            let [values, stack] = hit(&mut self.random, cpu, event);
            let raw = self.recorder.payload(event, 0, PID + cpu as i32).words(&values).bytes;
            let (ip, callchain) = (stack[0], [vec![context::KERNEL], stack].concat());
            self.sample(cpu, SampleSpec { event, mode: mode::KERNEL, ip, raw, callchain, ..SampleSpec::default() });
        }
        self.recorder
    }
}

/// Waits for 200 locks of four types, each taken in a place of its own, with stacks as `perf lock record` cuts them.
pub fn locks(events: u64) -> Recorder {
    let begin = TracepointSpec::new("lock:contention_begin", "lock_addr,flags");
    let tracepoints = [begin, TracepointSpec::new("lock:contention_end", "lock_addr,ret")];
    let mut wanted = [0; CPUS as usize];
    let process = Process::new(Recorder::of_tracepoints(&tracepoints, field::CALLCHAIN, "x86_64", false));
    process.take_turns(events, |random, cpu, event| {
        let lock = &mut wanted[cpu as usize];
        let flags = if event == 0 {
            *lock = random.u64(..200);
            [1, 2, 4, 32][*lock as usize % 4]
        } else {
            0
        };
        let stack = (0..8).map(|depth| KERNEL + 0x1000 * *lock + 0x100 * depth + 0x10).collect();
        [vec![0xffff_8880_0000_0000 + 64 * *lock, flags], stack]
    })
}

/// Exits of an Intel machine's virtual CPUs, for four reasons.
pub fn guest_exits(events: u64) -> Recorder {
    let print = r#""reason %s rip 0", __print_symbolic(REC->exit_reason, { 1, "EXTERNAL_INTERRUPT" }, { 12, "HLT" }, { 32, "MSR_WRITE" }, { 48, "EPT_VIOLATION" })"#;
    let exit = TracepointSpec::new("kvm:kvm_exit", "exit_reason,guest_rip,isa,info1,info2").printing(print);
    let tracepoints = [TracepointSpec::new("kvm:kvm_entry", "vcpu_id,rip"), exit];
    let mut recorder = Recorder::of_tracepoints(&tracepoints, 0, "x86_64", false);
    recorder.processor("GenuineIntel,6,85,4");
    Process::new(recorder).take_turns(events, |random, cpu, event| {
        let values =
            if event == 0 { vec![cpu.into(), 0] } else { vec![[1, 12, 32, 48][random.usize(..4)], 0, 1, 0, 0] };
        [values, vec![KERNEL + 0x10]]
    })
}

/// Loads and stores from 500 instructions. One in ten is a contended load from 16 lines; the rest roam over 512 KB.
pub fn memory_accesses(events: u64) -> Recorder {
    // Values of `perf_mem_data_src`, each with a usual latency.
    const CONTENDED: (u64, u64) = (2 | 0x42 << 5 | 0x10 << 19, 90);
    const OTHERS: [(u64, u64); 3] = [(2 | 0x0a << 5 | 2 << 19, 6), (2 | 0x82 << 5 | 8 << 19, 200), (4 | 0x0a << 5, 0)];
    const DATA: u64 = 0x100_0000;
    let fields = field::ADDR | field::WEIGHT | field::DATA_SRC | field::PHYS_ADDR;
    let mut process = Process::new(Recorder::new(vec![EventSpec::new("mem-loads", 4, 0x1cd).with(fields)]));
    process.recorder.memory_nodes(&["0-3", "4-7"]).map(PID, 0x1000..2 * DATA, 0, b"/demo/server", &[]);
    for _ in 0..events {
        let (random, is_contended) = (&mut process.random.fork(), process.random.u32(..10) == 0);
        let (data_source, latency) = if is_contended { CONTENDED } else { OTHERS[random.usize(..3)] };
        let word = if is_contended { random.u64(..128) } else { random.u64(128..1 << 16) };
        let (address, weight) = (DATA + 8 * word, latency + random.u64(..=latency / 8));
        let instruction = SampleSpec::user(PID, &[0x1000 + 4 * (word % 500)]);
        process.sample(random.u32(..CPUS), SampleSpec { address, data_source, weight, ..instruction });
    }
    process.recorder
}

/// Five counters on each CPU, read every 10 ms.
pub fn counters(events: u64) -> Recorder {
    const INTERVAL: u64 = 10_000_000;
    let counters =
        [("cpu-clock", 1, 0), ("cycles", 0, 0), ("instructions", 0, 1), ("branches", 0, 4), ("branch-misses", 0, 5)];
    let mut recorder = Recorder::new(counters.map(|(name, kind, config)| EventSpec::new(name, kind, config)).into());
    recorder.start_counting(CPUS as u16);
    let (mut random, mut totals) = (Rng::with_seed(1), vec![0; counters.len() * CPUS as usize]);
    for time in (1..=events.div_ceil(totals.len() as u64)).map(|reading| reading * INTERVAL) {
        for (total, index) in totals.iter_mut().zip(0..) {
            *total += random.u64(..INTERVAL);
            recorder.count((index / CPUS) as usize, index % CPUS, [*total, time, time]);
        }
        recorder.end_reading(time, false);
    }
    recorder
}
