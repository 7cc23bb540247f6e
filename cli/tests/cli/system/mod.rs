//! The system reports, against what perf prints for the same made-up recordings. See `testdata/system/README.md`.

mod kmem;
mod kvm;
mod lock;
mod memory;
mod stat;
mod trace;

use std::process::Command;

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, TracepointSpec, context, field, mode};
use serde_json::Value;

use crate::support::{Sandbox, data_lines};

const KERNEL: u64 = 0xffff_ffff_8100_0000;

/// Each is 0x100 bytes long.
const KERNEL_FUNCTIONS: [&str; 10] = [
    "_text",
    "perf_trace_contention_begin",
    "rwsem_down_write_slowpath",
    "down_write_killable",
    "vm_mmap_pgoff",
    "do_syscall_64",
    "__mutex_lock.constprop.0",
    "pipe_write",
    "__alloc_pages_noprof",
    "_etext",
];

/// An address 0x10 bytes into a function.
fn kernel(function: &str) -> u64 {
    KERNEL + 0x100 * KERNEL_FUNCTIONS.iter().position(|name| *name == function).unwrap() as u64 + 0x10
}

/// A recording under construction, of tracepoints whose fields are all of 64 bits.
struct Tracer {
    recorder: Recorder,
    /// Those of the next hits.
    cpu: u32,
    period: u64,
    stack: Vec<&'static str>,
}

impl Tracer {
    fn new(arch: &str, tracepoints: &[TracepointSpec]) -> Self {
        let mut recorder = Recorder::of_tracepoints(tracepoints, field::CALLCHAIN, arch, arch == "s390x");
        recorder.kernel_map(KERNEL..KERNEL + 0x1000, b"[kernel.kallsyms]_text");
        recorder.comm(7, 7, b"server").comm(7, 8, b"worker");
        Self { recorder, cpu: 0, period: 1, stack: vec!["do_syscall_64"] }
    }

    /// A hit in thread `tid` of process 7, so many microseconds into the second second.
    fn hit(&mut self, microseconds: u64, tid: i32, event: usize, values: &[i64]) -> &mut Self {
        let words: Vec<u64> = values.iter().map(|&value| value as u64).collect();
        let raw = self.recorder.payload(event, 0, tid).words(&words).bytes;
        let callchain: Vec<u64> =
            [context::KERNEL].into_iter().chain(self.stack.iter().map(|name| kernel(name))).collect();
        let place =
            SampleSpec { mode: mode::KERNEL, ip: callchain[1], pid: 7, tid, cpu: self.cpu, ..SampleSpec::default() };
        self.recorder.time = 2_000_000_000 + microseconds * 1000;
        self.recorder.sample(&SampleSpec { event, period: self.period, raw, callchain, ..place });
        self
    }

    fn lose_records(&mut self) -> &mut Self {
        self.recorder.side(2, 0, (7, 7), self.recorder.fields().u64(1).u64(2));
        self
    }

    fn sandbox(&self) -> Sandbox {
        let sandbox = Sandbox::with_recording(&self.recorder.file());
        let symbols = KERNEL_FUNCTIONS.map(|name| format!("{:x} T {name}\n", kernel(name) - 0x10));
        sandbox.write("kallsyms", symbols.concat());
        sandbox
    }
}

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

#[track_caller]
fn lines(sandbox: &Sandbox, command: &str) -> Vec<String> {
    data_lines(&sandbox.stdout(&words(command)))
}

/// These columns of each row of the JSON, between spaces.
#[track_caller]
fn rows(sandbox: &Sandbox, command: &str, columns: &str) -> Vec<String> {
    let document: Value = serde_json::from_str(&sandbox.stdout(&words(&format!("{command} --format json")))).unwrap();
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let row = |row: &Value| columns.split(' ').map(|name| cell(row.get(name).unwrap())).collect::<Vec<_>>().join(" ");
    document["rows"].as_array().unwrap().iter().map(row).collect()
}

#[track_caller]
fn assert_says(sandbox: &Sandbox, command: &str, status: i32, words_of_advice: &str) {
    let outcome = sandbox.run(&words(command));
    assert_eq!(outcome.status, Some(status), "{command}: {}", outcome.stderr);
    assert!(outcome.stderr.contains(words_of_advice), "{command}: {}", outcome.stderr);
}

/// What perf printed for each command, from `testdata/system/NAME.txt`.
fn perf_s_answers(name: &str, sandbox: &Sandbox, commands: &[&str]) -> Vec<String> {
    let path = perfdig_testdata::path(&format!("system/{name}.txt"));
    if let Some(perf) = std::env::var_os("REMAKE_WITH_PERF") {
        let answer = |command: &&str| {
            let mut perf = Command::new(&perf);
            perf.args(words(command)).current_dir(sandbox.path("")).env("HOME", sandbox.path("")).env("LC_ALL", "C");
            let output = perf.output().unwrap();
            let printed = if output.stdout.is_empty() { output.stderr } else { output.stdout };
            format!("$ {command}\n{}", String::from_utf8(printed).unwrap())
        };
        std::fs::write(&path, commands.iter().map(answer).collect::<String>()).unwrap();
    }
    let transcript = format!("\n{}", std::fs::read_to_string(path).unwrap());
    let (asked, answers): (Vec<_>, Vec<_>) =
        transcript.split("\n$ ").skip(1).map(|part| part.split_once('\n').unwrap()).unzip();
    assert_eq!(asked, commands);
    answers.into_iter().map(str::to_owned).collect()
}

/// Checks that each command prints perf's lines, as far as `essence` keeps them.
#[track_caller]
fn assert_agrees(name: &str, sandbox: &Sandbox, commands: &[&str], essence: impl Fn(&str) -> Vec<String>) {
    for (command, answer) in commands.iter().zip(perf_s_answers(name, sandbox, commands)) {
        assert!(!essence(&answer).is_empty(), "{command}");
        assert_eq!(essence(&sandbox.stdout(&words(command))), essence(&answer), "{command}");
    }
}

#[test]
fn a_recording_without_the_events_gets_the_line_that_records_them() {
    let sandbox = Sandbox::with_recording(&Recorder::new(vec![EventSpec::cpu_clock()]).file());
    for (command, line) in [
        ("trace", "perf record -e 'raw_syscalls:*'"),
        ("lock contention", "perf record -g -e lock:contention_begin -e lock:contention_end"),
        ("kmem stat", "perf record -e 'kmem:kmalloc*,kmem:kfree,kmem:kmem_cache_*'"),
        ("kmem --page stat", "perf record -g -e kmem:mm_page_alloc,kmem:mm_page_free"),
        ("kvm stat report", "perf record -e kvm:kvm_entry,kvm:kvm_exit"),
        ("mem report", "perf mem record"),
        ("c2c report", "perf c2c record"),
        ("stat report", "perf stat record"),
    ] {
        assert_says(&sandbox, command, 1, line);
        assert_eq!(sandbox.run(&words(command)).stdout, "", "{command}");
    }
}
