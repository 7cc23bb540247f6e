//! The importer of Chrome's DevTools reads the trace.

use std::process::Command;

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};
use serde_json::{Value, json};

use super::{
    MAIN, WORK, consumer, of_clock, output_of, program, read_json, recorded, recordings, reported, sandbox, sum,
    with_stacks, words,
};
use crate::support::{Sandbox, tool};

const MILLISECOND: u64 = 1_000_000;
const USE_CLOCKID: u32 = 25;

/// The threads that DevTools finds, each with its slices as `children`.
fn imported(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    let mut node = Command::new("node");
    node.arg(consumer("devtools.mjs")).arg(tool("viewers/node_modules")).arg(sandbox.path(name));
    let text = output_of(&mut node);
    serde_json::from_str(&text).unwrap()
}

fn slices(thread: &Value) -> &[Value] {
    thread["slices"].as_array().unwrap()
}

fn events_of<'trace>(trace: &'trace Value, phase: &'trace str) -> impl Iterator<Item = &'trace Value> {
    trace["traceEvents"].as_array().unwrap().iter().filter(move |event| event["ph"] == phase)
}

#[test]
fn slices_and_counters_have_the_reports_totals() {
    for sandbox in recordings() {
        sandbox.stdout(&words("export --no-inline -o t.trace.json"));
        let expected = reported(&sandbox, "perf.data");
        let clock = &expected.keys().next().unwrap().0;
        let own = |slice: &Value| {
            (clock.clone(), slice["name"].as_str().unwrap().into(), slice["ownPeriod"].as_u64().unwrap())
        };
        let threads = imported(&sandbox, "t.trace.json");
        assert_eq!(sum(threads.iter().flat_map(slices).map(own)), of_clock(expected.clone()));
        let trace = read_json(&sandbox, "t.trace.json");
        let counted = events_of(&trace, "C").map(|step| {
            let event = step["name"].as_str().unwrap().trim_end_matches(" per 10 ms");
            (event.into(), String::new(), step["args"]["value"].as_u64().unwrap())
        });
        assert_eq!(sum(counted), sum(expected.into_iter().map(|((event, _), period)| (event, String::new(), period))));
    }
}

fn sample_at(recorder: &mut Recorder, microseconds: u64, stack: &[u64]) {
    recorder.time = 1000 * MILLISECOND + microseconds * 1000;
    recorder.sample(&SampleSpec { period: MILLISECOND, ..SampleSpec::user(7, stack) });
}

#[test]
fn samples_merge_into_slices_that_end_when_the_thread_stops() {
    let mut recorder = program(vec![with_stacks()]);
    for (microseconds, stack) in [(1000, &[WORK, MAIN][..]), (2000, &[WORK + 4, MAIN]), (3100, &[MAIN])] {
        sample_at(&mut recorder, microseconds, stack);
    }
    for (microseconds, is_out) in [(3500, true), (9000, false)] {
        recorder.time = 1000 * MILLISECOND + microseconds * 1000;
        recorder.side(14, u16::from(is_out) << 13, (7, 7), recorder.fields());
    }
    // No record tells why the thread pauses between these two.
    sample_at(&mut recorder, 9500, &[MAIN]);
    sample_at(&mut recorder, 20_000, &[MAIN]);
    let sandbox = sandbox(&recorder);
    sandbox.stdout(&words("export --to chrome -o t.json.gz"));
    let tracks = imported(&sandbox, "t.json.gz");
    assert!(tracks.len() == 2 && tracks.iter().any(|track| track["name"] == "CPU 0"), "one thread on one CPU");
    let thread = tracks.iter().find(|track| track["name"] != "CPU 0").unwrap();
    let brief =
        |slice: &Value| json!([slice["name"], slice["depth"], slice["ts"].as_u64().unwrap() - 1_000_000, slice["dur"]]);
    let expected = json!([
        ["main", 0, 1000, 2500],
        ["work", 1, 1000, 2100],
        ["[blocked]", 0, 3500, 5500],
        ["main", 0, 9500, 1000],
        ["main", 0, 20_000, 1000]
    ]);
    assert_eq!(slices(thread).iter().map(brief).collect::<Value>(), expected);
    assert_eq!(json!([thread["pid"], thread["tid"], thread["name"], thread["process"]]), json!([7, 7, "demo", "demo"]));
}

#[test]
fn tracepoints_are_instants_with_their_fields() {
    let sandbox = recorded("recordings/sched.data");
    sandbox.stdout(&words("export -o t.trace.json"));
    let perfs = std::fs::read_to_string(perfdig_testdata::path("recordings/sched.script.txt")).unwrap();
    let trace = read_json(&sandbox, "t.trace.json");
    assert_eq!(events_of(&trace, "i").count(), perfs.lines().count());
    for (instant, line) in events_of(&trace, "i").zip(perfs.lines()).filter(|(_, line)| line.contains("sched_switch")) {
        assert!(line.contains(&format!("next_pid={} ", instant["args"]["next_pid"])), "{instant}");
    }
}

fn with_trace(recorder: &mut Recorder, trace: &Value) -> Sandbox {
    sample_at(recorder, 1000, &[WORK, MAIN]);
    let sandbox = sandbox(recorder);
    sandbox.write("other.json", format!("\u{feff}{trace}"));
    sandbox
}

fn operation(microseconds: u64) -> Value {
    json!({ "ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 7, "tid": 7, "ts": microseconds, "dur": 700 })
}

#[test]
fn samples_are_laid_on_the_wall_clock_of_a_pytorch_trace() {
    let (mut recorder, base) = (program(vec![with_stacks()]), 1_700_000_000_000_000_000_u64);
    // At sample time 1 s, the wall clock was 50 s past the trace's base.
    recorder
        .features
        .insert(29, recorder.fields().u32(1).u32(1).u64(base + 50_000 * MILLISECOND).u64(1000 * MILLISECOND).bytes);
    let trace = json!({ "schemaVersion": 1, "baseTimeNanoseconds": base, "traceEvents": [operation(50_000_500)] });
    let sandbox = with_trace(&mut recorder, &trace);
    sandbox.stdout(&words("export --with other.json -o both.json"));
    let first_slice = |thread: &Value| json!([thread["tid"] == 7, slices(thread)[0]["name"], slices(thread)[0]["ts"]]);
    let found: Vec<Value> = imported(&sandbox, "both.json").iter().map(first_slice).collect();
    assert!(
        found.contains(&json!([true, "aten::mm", 50_000_500])) && found.contains(&json!([false, "main", 50_001_000])),
        "{found:?}"
    );
    assert_eq!(read_json(&sandbox, "both.json")["baseTimeNanoseconds"], base);
}

#[test]
fn a_trace_on_another_clock_or_of_another_run_is_refused() {
    let monotonic = || {
        let mut bytes =
            program(vec![EventSpec { flags: vec![USE_CLOCKID], ..EventSpec::cpu_clock().with(field::CALLCHAIN) }]);
        sample_at(&mut bytes, 1000, &[MAIN]);
        let mut bytes = bytes.file();
        // The attr follows the file's header and one id, and keeps its clock at byte 92.
        bytes[104 + 8 + 92] = 1;
        bytes
    };
    for (is_monotonic, microseconds, refusal) in [
        (true, 1_000_500, None),
        (true, 9_001_000, Some("8.000 s apart")),
        (false, 1_000_500, Some("perf record -k CLOCK_MONOTONIC")),
        (false, 1_700_000_000_000_000, Some("perf record -k CLOCK_MONOTONIC")),
    ] {
        let sandbox = with_trace(&mut program(vec![with_stacks()]), &json!([operation(microseconds)]));
        is_monotonic.then(|| sandbox.write("perf.data", monotonic()));
        let outcome = sandbox.run(&words("export --with other.json -o both.json"));
        assert_eq!(sandbox.path("both.json").exists(), refusal.is_none(), "{}", outcome.stderr);
        assert!(outcome.stderr.contains(refusal.unwrap_or_default()), "{}", outcome.stderr);
    }
}

#[test]
fn a_trace_too_large_for_viewers_gets_a_warning() {
    let mut recorder = program(vec![with_stacks()]);
    (0..5000).for_each(|index| sample_at(&mut recorder, 1000 + index * 5000, &[MAIN]));
    let sandbox = sandbox(&recorder);
    sandbox.write("perf-7.map", format!("1000 100 {}\n", "long".repeat(12_500)));
    let outcome = sandbox.run(&words("export --to chrome -o /dev/null"));
    assert_eq!(
        (outcome.status, outcome.stderr.matches("narrow it with --time").count()),
        (Some(0), 1),
        "{}",
        outcome.stderr
    );
}
