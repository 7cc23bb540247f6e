//! `perfdig export`: real consumers read each format, and must find `report`'s totals.

mod chrome;
mod dataset;
mod failures;
mod fleet;
mod folded;
mod pprof;
mod tables;
mod viewers;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use perfdig_analyses::text::printable;
use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};
use serde_json::Value;

use crate::support::{Sandbox, tool};

/// The sum of periods for each event and function, whose name is made printable.
type Totals = BTreeMap<(String, String), u64>;

/// The functions of the made-up program, 0x100 bytes each.
const NAMES: [&[u8]; 5] = [b"main", b"work", b"a;b \"quoted\" \\ <i>", b"esc\x1b[31m", b"bad\xff\xfeutf8"];
const MAIN: u64 = 0x1010;
const WORK: u64 = 0x1110;
const QUOTED: u64 = 0x1210;
const ESCAPED: u64 = 0x1310;
const INVALID: u64 = 0x1410;

/// A recording of the made-up program as process 7, with no samples yet.
pub fn program(events: Vec<EventSpec>) -> Recorder {
    let mut recorder = Recorder::new(events);
    recorder.comm(7, 7, b"demo").jit_map(7, 0x1000..0x9000);
    recorder
}

fn with_stacks() -> EventSpec {
    EventSpec::cpu_clock().with(field::CALLCHAIN)
}

/// A sandbox with that recording, and the map that names its functions.
pub fn sandbox(recorder: &Recorder) -> Sandbox {
    let sandbox = Sandbox::with_recording(&recorder.file());
    let line =
        |(name, index): (&&[u8], u64)| [format!("{:x} 100 ", 0x1000 + index * 0x100).as_bytes(), name, b"\n"].concat();
    sandbox.write("perf-7.map", NAMES.iter().zip(0..).flat_map(line).collect::<Vec<u8>>());
    sandbox
}

/// Two events, two threads, awkward names, and a stack that is cut off.
fn awkward() -> Sandbox {
    let mut recorder = program(vec![with_stacks(), EventSpec::new("page-faults", 1, 2).with(field::CALLCHAIN)]);
    recorder.fork((7, 7), (7, 8)).comm(7, 8, b"x;\"y\"\nz\xff");
    let samples: [(usize, i32, &[u64], u64); 8] = [
        (0, 7, &[WORK, MAIN], 1_000_000),
        (0, 7, &[WORK + 4, MAIN + 4], 2_000_000),
        (1, 7, &[WORK, MAIN], 3),
        (0, 8, &[QUOTED, WORK, MAIN], 4_000_000),
        (0, 8, &[ESCAPED, QUOTED, MAIN], 5_000_000),
        (1, 8, &[INVALID, MAIN], 6),
        (0, 8, &[INVALID, MAIN], 7_000_000),
        (0, 7, &[WORK; 127], 8_000_000),
    ];
    for (event, tid, stack, period) in samples {
        recorder.time += 10_000_000;
        recorder.sample(&SampleSpec { event, tid, period, ..SampleSpec::user(7, stack) });
    }
    sandbox(&recorder)
}

/// A sandbox whose `perf.data` is one of the real recordings, with its binary beside it.
pub fn recorded(relative: &str) -> Sandbox {
    let read = |relative| std::fs::read(perfdig_testdata::path(relative)).unwrap();
    let sandbox = Sandbox::with_recording(&read(relative));
    sandbox.write("logstat", read("demo/logstat"));
    sandbox
}

/// Made-up and real recordings, with frame pointers, stack dumps and sampled groups.
fn recordings() -> [Sandbox; 4] {
    let random = sandbox(&crate::damage::properties::random_recording(3, false).0);
    [awkward(), random, recorded("recordings/dwarf.data"), recorded("recordings/group.data")]
}

pub fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

fn sum(rows: impl IntoIterator<Item = (String, String, u64)>) -> Totals {
    let mut totals = Totals::new();
    for (event, symbol, period) in rows.into_iter().filter(|&(.., period)| period > 0) {
        *totals.entry((event, printable(&symbol).into())).or_default() += period;
    }
    totals
}

/// Totals from an array of `[event, symbol, period]`.
fn sum_json(rows: Value) -> Totals {
    sum(serde_json::from_value::<Vec<_>>(rows).unwrap())
}

/// What `report` says of an input.
fn reported(sandbox: &Sandbox, input: &str) -> Totals {
    let flags = "report --no-children -g none --no-inline --sort symbol --show-total-period --format csv -i";
    let text = sandbox.stdout(&[words(flags), vec![input]].concat());
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize::<BTreeMap<String, String>>().flatten();
    let totals = sum(rows.map(|row| (row["event"].clone(), row["symbol"].clone(), row["period"].parse().unwrap())));
    assert!(!totals.is_empty());
    totals
}

/// The part of `totals` that is about the first event, which in these recordings is the CPU clock.
fn of_clock(mut totals: Totals) -> Totals {
    totals.retain(|(event, _), _| event.starts_with("cpu-clock"));
    totals
}

/// The standard output of another program, which must succeed.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

fn consumer(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/consumers").join(name)
}

/// What `consumers/tables.py` prints.
#[track_caller]
pub fn python(sandbox: &Sandbox, args: &[&str]) -> Value {
    let mut command = Command::new(tool("python/bin/python"));
    command.arg(consumer("tables.py")).args(args).current_dir(sandbox.path(""));
    command.env("SPARK_LOCAL_IP", "127.0.0.1").env("PYSPARK_PYTHON", tool("python/bin/python"));
    serde_json::from_str(&output_of(&mut command)).unwrap()
}

/// The `sql` blocks of a page of the manual.
pub fn documented_queries(page: &str) -> Vec<String> {
    let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(page)).unwrap();
    text.split("```sql\n").skip(1).map(|block| block.split("```").next().unwrap().to_owned()).collect()
}

fn read_json(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(sandbox.path(name)).unwrap()).unwrap()
}
