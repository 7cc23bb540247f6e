//! Writes made-up recordings of the scheduler. Times are microseconds after the first second.

use perfdig_testdata::{EventSpec, Fields, Recorder, SampleSpec, TracepointSpec, context, field, mode};

const KERNEL: u64 = 0xffff_ffff_8100_0000;
pub const KALLSYMS: &str = "ffffffff81000000 T _text
ffffffff81000100 T __schedule
ffffffff81000200 T schedule
ffffffff81000300 T pipe_read
ffffffff81000400 T io_schedule
ffffffff81000500 T irqentry_exit
ffffffff81000600 T do_task_dead
ffffffff81000700 T entry
ffffffff81001000 T _etext
";

/// Values of `prev_state`.
pub const PREEMPTED: u64 = 0x100;
pub const ASLEEP: u64 = 1;
pub const IN_IO: u64 = 2;
pub const DEAD: u64 = 0x10;

pub const IDLE: i32 = 0;
pub const SERVER: i32 = 10;
pub const WORKER: i32 = 11;
pub const OTHER_WORKER: i32 = 12;
pub const BATCH: i32 = 20;

const CONTEXT_SWITCH_FLAG: u32 = 26;
const STATES: &str = r#""%s", __print_flags(REC->prev_state & 0xff, "|", { 0x01, "S" }, { 0x02, "D" }, { 0x04, "T" }, { 0x08, "t" }, { 0x10, "X" }, { 0x20, "Z" }, { 0x40, "P" }, { 0x80, "I" })"#;

fn tracepoints() -> [TracepointSpec; 5] {
    let switch = "char prev_comm[16]:16,pid_t prev_pid:4,int prev_prio:4,long prev_state:8,\
        char next_comm[16]:16,pid_t next_pid:4,int next_prio:4";
    let of_task = |name, rest| TracepointSpec::new(name, &format!("char comm[16]:16,pid_t pid:4,int prio:4,{rest}"));
    [
        TracepointSpec::new("sched:sched_switch", switch).printing(STATES),
        of_task("sched:sched_waking", "int target_cpu:4"),
        of_task("sched:sched_stat_runtime", "u64 runtime:8"),
        of_task("sched:sched_migrate_task", "int orig_cpu:4,int dest_cpu:4"),
        TracepointSpec::new("power:cpu_idle", "u32 state:4,u32 cpu_id:4"),
    ]
}

fn name_of(tid: i32) -> &'static str {
    match tid {
        IDLE => "swapper",
        SERVER => "server",
        BATCH => "<batch>",
        _ => "worker",
    }
}

fn pid_of(tid: i32) -> i32 {
    if matches!(tid, WORKER | OTHER_WORKER) { SERVER } else { tid }
}

pub struct Schedule {
    pub recorder: Recorder,
    /// What the kernel adds to the recorder's ids, as it seems to in a pid namespace.
    pub namespace_offset: i32,
    /// How many hits each of the next samples stands for.
    pub period: u64,
}

impl Schedule {
    /// Of two CPUs, with the scheduler's tracepoints.
    pub fn new(big_endian: bool) -> Self {
        Self::of(Recorder::of_tracepoints(&tracepoints(), field::CALLCHAIN, "x86_64", big_endian))
    }

    /// With CPU samples and switch records alone.
    pub fn of_records() -> Self {
        Self::of(Recorder::new(vec![EventSpec { flags: vec![CONTEXT_SWITCH_FLAG], ..EventSpec::cpu_clock() }]))
    }

    fn of(mut recorder: Recorder) -> Self {
        recorder.features.insert(7, recorder.fields().u32(2).u32(2).bytes);
        recorder.time = 0;
        recorder.kernel_map(KERNEL..KERNEL + 0x1000, b"[kernel.kallsyms]_text");
        for tid in [SERVER, WORKER, OTHER_WORKER, BATCH] {
            recorder.comm(pid_of(tid), tid, name_of(tid).as_bytes());
        }
        Self { recorder, namespace_offset: 0, period: 1 }
    }

    pub fn at(&mut self, time: u64) -> &mut Recorder {
        self.recorder.time = 1_000_000_000 + time * 1000;
        &mut self.recorder
    }

    fn kernel_tid(&self, tid: i32) -> i32 {
        if tid == IDLE { tid } else { tid + self.namespace_offset }
    }

    fn task(&self, fields: Fields, tid: i32) -> Fields {
        fields.raw(format!("{:\0<16}", name_of(tid)).as_bytes()).i32(self.kernel_tid(tid)).i32(120)
    }

    /// The start of a payload. The idle task does things only in interrupts.
    fn common(&self, event: usize, tid: i32) -> Fields {
        self.recorder.payload(event, if tid == IDLE { 0x08 } else { 0 }, self.kernel_tid(tid))
    }

    fn hit(
        &mut self,
        event: usize,
        (time, cpu): (u64, u32),
        (pid, tid): (i32, i32),
        caller: u64,
        raw: Fields,
    ) -> &mut Self {
        let stack = [0x110, 0x210, caller, 0x710].map(|offset| KERNEL + offset);
        let callchain = [&[context::KERNEL][..], &stack].concat();
        let sample = SampleSpec { event, mode: mode::KERNEL, ip: stack[0], pid, tid, cpu, ..SampleSpec::default() };
        let period = self.period;
        self.at(time).sample(&SampleSpec { period, callchain, raw: raw.bytes, ..sample });
        self
    }

    pub fn switch(&mut self, time: u64, cpu: u32, previous: i32, state: u64, next: i32) -> &mut Self {
        let raw = self.task(self.task(self.common(0, previous), previous).u64(state), next);
        let (tid, caller) = match state {
            ASLEEP => (previous, 0x310),
            IN_IO => (previous, 0x410),
            // By its last switch a thread has given up its id.
            DEAD => (-1, 0x610),
            _ => (previous, 0x510),
        };
        self.hit(0, (time, cpu), (pid_of(previous), tid), caller, raw)
    }

    pub fn wake(&mut self, time: u64, cpu: u32, by: i32, task: i32) -> &mut Self {
        self.hit(1, (time, cpu), (pid_of(by), by), 0x710, self.task(self.common(1, by), task).i32(0))
    }

    pub fn runtime(&mut self, time: u64, cpu: u32, task: i32, length: u64) -> &mut Self {
        self.hit(2, (time, cpu), (pid_of(task), task), 0x710, self.task(self.common(2, task), task).u64(length * 1000))
    }

    pub fn migrate(&mut self, time: u64, by: i32, task: i32, (from, to): (u32, u32)) -> &mut Self {
        self.hit(3, (time, from), (pid_of(by), by), 0x710, self.task(self.common(3, by), task).u32(from).u32(to))
    }

    pub fn idle_state(&mut self, time: u64, cpu: u32, state: u32) -> &mut Self {
        self.hit(4, (time, cpu), (IDLE, IDLE), 0x710, self.common(4, IDLE).u32(state).u32(cpu))
    }

    /// A switch record on CPU 0: out in `state`, or in for `None`.
    pub fn record(&mut self, time: u64, tid: i32, state: Option<u64>) -> &mut Self {
        let (misc, body) =
            (state.map_or(0, |state| if state == PREEMPTED { 3 << 13 } else { 1 << 13 }), self.recorder.fields());
        self.at(time).side(14, misc, (pid_of(tid), tid), body);
        self
    }

    pub fn lose_records(&mut self, time: u64) -> &mut Self {
        let body = self.recorder.fields().u64(1).u64(5);
        self.at(time).side(2, 0, (IDLE, IDLE), body);
        self
    }

    /// 20 ms in which a server hands work to two workers, and a batch job gets in their way.
    pub fn busy_day(&mut self) -> &mut Self {
        self.switch(0, 0, IDLE, 0, SERVER).switch(100, 1, IDLE, 0, BATCH).wake(1000, 0, SERVER, WORKER);
        self.runtime(1400, 1, BATCH, 1300).switch(1500, 1, BATCH, PREEMPTED, WORKER).wake(
            2000,
            0,
            SERVER,
            OTHER_WORKER,
        );
        self.runtime(2900, 0, SERVER, 2900).switch(3000, 0, SERVER, ASLEEP, OTHER_WORKER);
        self.runtime(4400, 1, WORKER, 2900).switch(4500, 1, WORKER, IN_IO, BATCH);
        self.runtime(5900, 0, OTHER_WORKER, 2900).switch(6000, 0, OTHER_WORKER, ASLEEP, IDLE);
        self.idle_state(6100, 0, 2).idle_state(8900, 0, u32::MAX).wake(9000, 0, IDLE, WORKER);
        self.migrate(9100, BATCH, WORKER, (1, 0)).switch(9250, 0, IDLE, 0, WORKER).wake(11_000, 0, WORKER, SERVER);
        self.switch(11_750, 0, WORKER, ASLEEP, SERVER).switch(15_000, 1, BATCH, ASLEEP, IDLE);
        self.switch(20_000, 0, SERVER, ASLEEP, IDLE)
    }
}
