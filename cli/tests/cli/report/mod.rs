//! `perfdig report`.

mod keys;
mod layouts;
mod stacks;

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};

use crate::support::{Sandbox, data_lines};

const PID: i32 = 7;
const NAMES: [&str; 5] = ["main", "parse", "render", "hash", "mix"];
const MAIN: u64 = 0x1010;
const PARSE: u64 = 0x1110;
const RENDER: u64 = 0x1210;
const HASH: u64 = 0x1310;
const MIX: u64 = 0x1410;

/// A recording of the process `demo`, whose functions [`sandbox`] names.
fn recorder(events: Vec<EventSpec>) -> Recorder {
    let mut recorder = Recorder::new(events);
    recorder.comm(PID, PID, b"demo").jit_map(PID, 0x1000..0x100_0000);
    recorder
}

/// The same, with a sample for each stack.
fn with_stacks(stacks: &[&[u64]]) -> Recorder {
    let mut recorder = recorder(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)]);
    for stack in stacks {
        recorder.sample(&SampleSpec::user(PID, stack));
    }
    recorder
}

fn sandbox(recording: &[u8]) -> Sandbox {
    let sandbox = Sandbox::with_recording(recording);
    let line = |(index, name)| format!("{:x} 100 {name}\n", 0x1000 + index * 0x100);
    sandbox.write("perf-7.map", NAMES.iter().enumerate().map(line).collect::<String>());
    sandbox
}

fn arguments(flags: &str) -> Vec<&str> {
    ["report"].into_iter().chain(flags.split_whitespace()).collect()
}

#[track_caller]
fn rows(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    data_lines(&sandbox.stdout(&arguments(flags)))
}

#[test]
fn what_cannot_be_done_is_refused_with_advice() {
    let mut recorder = recorder(vec![EventSpec::cpu_clock()]);
    let sandbox = sandbox(&recorder.sample(&SampleSpec::user(PID, &[MAIN])).file());
    for (flags, status, advice) in [
        ("--sort simd", 2, "the keys are pid, "),
        ("--sort ,", 2, "need a key"),
        ("--sort ratio", 2, "needs --ratio"),
        ("--sort symbol_from", 1, "record with -b"),
        ("-g graph,branch", 2, "`branch` is not"),
        ("-g graph", 1, "record with -g"),
        ("-p main", 1, "record with -g"),
        ("-b", 1, "record with -b"),
        ("--mem-mode", 1, "no memory accesses"),
        ("-b --mem-mode", 2, "only one of"),
        ("--weight bytes", 1, "no tracepoint has a number called `bytes`"),
        ("--latency", 1, "--switch-events"),
        ("--ratio cycles", 2, "two events"),
        ("--ratio cycles/cpu-clock", 1, "no event `cycles`"),
        ("--percent-limit 101", 2, "from 0 to 100"),
        ("--time-quantum 0", 2, "length of time"),
        ("-t .", 2, "cannot separate"),
        ("-H --children", 2, "neither --children"),
        ("--format csv -g fractal", 2, "use --format json"),
        ("--format json --header", 2, "are for text"),
        ("--stdio-color always", 2, "never"),
        ("--branch-history", 2, "unexpected argument"),
    ] {
        let outcome = sandbox.run(&arguments(flags));
        assert_eq!((outcome.status, &*outcome.stdout), (Some(status), ""), "{flags}");
        assert!(outcome.stderr.contains(advice), "{flags}: {}", outcome.stderr);
    }
}

#[test]
fn an_empty_report_says_why() {
    for (stacks, flags, reason) in [
        (&[][..], "", "the recording has no samples"),
        (&[&[MAIN][..]], "-c other", "the filters leave none of the recording's 1 sample"),
        (&[&[MAIN], &[HASH]], "--percent-limit 60", "no row reaches"),
    ] {
        let outcome = sandbox(&with_stacks(stacks).file()).run(&arguments(flags));
        assert_eq!((outcome.status, data_lines(&outcome.stdout)), (Some(0), vec![]), "{flags}");
        assert!(outcome.stderr.contains(reason), "{flags}: {}", outcome.stderr);
    }
}

#[test]
fn csv_and_json_hold_the_same_numbers_as_the_text() {
    let sandbox = sandbox(&with_stacks(&[&[HASH, MAIN], &[HASH, MAIN], &[MAIN]]).file());
    assert_eq!(
        sandbox.stdout(&arguments("--sort pid,sym --format csv")),
        "event,children,overhead,pid,pid_name,symbol,inlined,samples,period\n\
         cpu-clock,100.0,33.3333,7,demo,main,false,1,1000\n\
         cpu-clock,66.6667,66.6667,7,demo,hash,false,2,2000\n"
    );
    let json = sandbox.stdout(&arguments("-F sample,sym --no-children --format json"));
    let document: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(document["events"][0]["period"], 3000);
    let graph = serde_json::json!([{
        "depth": 0, "frames": ["hash", "main"], "overhead": 66.6667,
        "samples": 2, "period": 2000, "own_samples": 2, "own_period": 2000,
    }]);
    let row = serde_json::json!({ "event": "cpu-clock", "samples": 2, "symbol": "hash", "call_graph": graph });
    assert_eq!(document["rows"][0], row);
}

#[test]
fn names_stay_text() {
    let mut recorder = with_stacks(&[]);
    let sandbox = sandbox(&recorder.comm(PID, PID, b"=a,\x1b[2J\nb").sample(&SampleSpec::user(PID, &[MAIN])).file());
    sandbox.write("perf-7.map", "1000 100 x;\x1b[31m\n");
    assert_eq!(rows(&sandbox, "-F comm -g folded"), [r"=a,\x1b[2J\nb", r"100.00% x.\x1b[31m"]);
    assert_eq!(rows(&sandbox, "-F comm -g none -t ,"), [r"=a.\x1b[2J\nb"]);
    assert_eq!(rows(&sandbox, "-F comm --format csv")[1], r#"cpu-clock,"'=a,\x1b[2J\nb""#);
}

/// perf sizes the column by the last names of threads, and prints `perf-ex`.
#[test]
fn a_name_is_never_cut_to_fit_a_later_one() {
    let mut recorder = with_stacks(&[]);
    recorder.comm(PID, PID, b"perf-exec").sample(&SampleSpec::user(PID, &[MAIN])).comm(PID, PID, b"ls");
    assert_eq!(rows(&sandbox(&recorder.file()), "--no-children -g none -s comm,sym"), ["100.00% perf-exec [.] main"]);
}
