//! `perfdig flamegraph` and `perfdig html`, and the pictures of `perfdig diff`.

mod browser;
mod page;
mod still;
mod svg;

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};

use crate::support::Sandbox;

const PID: i32 = 7;
const CODE: u64 = 0x10_0000;
const MILLISECOND: u64 = 1_000_000;

/// A made-up process whose functions are named by a JIT map.
struct Program {
    recorder: Recorder,
    functions: Vec<Vec<u8>>,
}

impl Program {
    /// Its first thread is called `app`, and the next two `worker`.
    fn new(events: Vec<EventSpec>) -> Self {
        let mut recorder = Recorder::new(events.into_iter().map(|event| event.with(field::CALLCHAIN)).collect());
        recorder.comm(PID, PID, b"app").jit_map(PID, CODE..2 * CODE);
        for tid in [PID + 1, PID + 2] {
            recorder.fork((PID, PID), (PID, tid)).comm(PID, tid, b"worker");
        }
        Self { recorder, functions: Vec::new() }
    }

    /// A sample of the first thread. The stack is root first, with spaces between its functions.
    fn spec(&mut self, stack: impl AsRef<[u8]>, period: u64) -> SampleSpec {
        let mut address = |name: &[u8]| {
            let known = self.functions.iter().position(|other| other == name);
            self.functions.extend(known.is_none().then(|| name.to_vec()));
            CODE + 0x100 * known.unwrap_or(self.functions.len() - 1) as u64 + 0x10
        };
        let addresses: Vec<u64> = stack.as_ref().rsplit(|&byte| byte == b' ').map(&mut address).collect();
        SampleSpec { period, ..SampleSpec::user(PID, &addresses) }
    }

    /// Adds a sample, a millisecond after the last.
    fn run(&mut self, event: usize, thread: i32, stack: impl AsRef<[u8]>, period: u64) -> &mut Self {
        let sample = SampleSpec { event, tid: PID + thread, ..self.spec(stack, period) };
        self.recorder.sample(&sample).time += MILLISECOND;
        self
    }

    fn save(&self) -> Sandbox {
        let sandbox = Sandbox::with_recording(&self.recorder.file());
        let line = |(name, index): (&Vec<u8>, u64)| {
            [format!("{:x} 100 ", CODE + 0x100 * index).as_bytes(), name, b"\n"].concat()
        };
        sandbox.write(format!("perf-{PID}.map"), self.functions.iter().zip(0..).flat_map(line).collect::<Vec<u8>>());
        sandbox
    }
}

/// One second of CPU time in two phases, with recursion and uneven periods, and page faults in the first phase.
///
/// | Stack | Time | Samples |
/// | --- | --- | --- |
/// | app: main load parse | 300 ms | 100 |
/// | app: main load parse parse hash | 100 ms | 100 |
/// | app: main render hash | 200 ms | 100 |
/// | app: main render | 100 ms | 100 |
/// | worker 8: start compress | 200 ms | 100 |
/// | worker 9: start compress | 100 ms | 100 |
fn two_phases() -> Sandbox {
    let mut program = Program::new(vec![EventSpec::cpu_clock(), EventSpec::new("page-faults", 1, 2)]);
    for _ in 0..100 {
        program.run(0, 0, "main load parse", 3 * MILLISECOND).run(0, 0, "main load parse parse hash", MILLISECOND);
        program.run(0, 1, "start compress", 2 * MILLISECOND).run(1, 0, "main load grow", 25);
    }
    for _ in 0..100 {
        program.run(0, 0, "main render hash", 2 * MILLISECOND).run(0, 0, "main render", MILLISECOND);
        program.run(0, 2, "start compress", MILLISECOND);
    }
    program.save()
}

/// Runs a command whose arguments hold no spaces, and gives its output.
#[track_caller]
fn run(sandbox: &Sandbox, command: &str) -> String {
    sandbox.stdout(&command.split_whitespace().collect::<Vec<_>>())
}

/// A sandbox with the demo recording as `perf.data`, and that of its slower build as `slower/perf.data`.
fn demo() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["perf.data", "logstat", "logstat.c", "slower/perf.data", "slower/logstat"] {
        sandbox.write(name, std::fs::read(perfdig_testdata::path("demo").join(name)).unwrap());
    }
    sandbox
}
