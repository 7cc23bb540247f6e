//! Matching across builds, with the programs in `testdata/diff`.

use fastrand::Rng;
use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};
use serde_json::json;

use super::{Run, arguments, findings, json, pair, row};
use crate::support::Sandbox;

/// A build: its file, each byte of its build id, and an offset in `step`'s code, `outer`, `first` and `second`.
struct Build(&'static str, u8, [u64; 4]);

const CALLED: Build = Build("called", 1, [0x1006, 0x104f, 0x1080, 0x10c0]);
const INLINED: Build = Build("inlined", 2, [0x1010, 0x101a, 0x1040, 0x1080]);
const INLINED_NO_DEBUG: Build = Build("inlined-no-debug", 3, INLINED.2);
/// No file has this id.
const UNKNOWN: Build = Build("called", 9, CALLED.2);
const USUAL: [usize; 4] = [1500, 1000, 1000, 1000];

/// Saves a run of a build that is installed as `program`, with this many samples at each of its offsets.
fn record(sandbox: &Sandbox, program: &str, Build(file, id, offsets): Build, samples: [usize; 4]) {
    sandbox.write(file, std::fs::read(perfdig_testdata::path("diff").join(file)).unwrap());
    let start = 0x10_0000 * u64::from(id);
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)]);
    recorder.comm(7, 7, program.as_bytes());
    recorder.map(7, start + 0x1000..start + 0x2000, 0x1000, format!("/opt/{program}").as_bytes(), &[id; 8]);
    let mut places: Vec<usize> = (0..4).flat_map(|place| std::iter::repeat_n(place, samples[place])).collect();
    Rng::with_seed(id.into()).shuffle(&mut places);
    for place in places {
        let caller = (place == 0 && file == "called").then_some(offsets[1]);
        let stack: Vec<u64> = [offsets[place]].into_iter().chain(caller).map(|offset| start + offset).collect();
        recorder.sample(&SampleSpec::user(7, &stack));
    }
    sandbox.write(format!("{program}.data"), recorder.file());
}

/// Runs of the programs `old` and `new`.
fn builds(after: Build, samples: [usize; 4]) -> Sandbox {
    let sandbox = Sandbox::new();
    record(&sandbox, "old", CALLED, USUAL);
    record(&sandbox, "new", after, samples);
    sandbox
}

const BOTH: &str = "old.data new.data --symbols-from .";

#[test]
fn a_renamed_binary_with_moved_functions_matches() {
    let sandbox = builds(INLINED, [1500, 1000, 2000, 1000]);
    let answer = json(&sandbox, BOTH);
    assert_eq!(findings(&answer), ["first slower"]);
    assert_eq!(answer["rows"][0]["dso"], "new");
    for key in ["dso", "comm"] {
        let rows = json(&sandbox, &format!("{BOTH} --sort {key}"))["rows"].take();
        assert_eq!(
            (rows.as_array().unwrap().len(), &rows[0][key], &rows[0]["change"]),
            (1, &json!("new"), &json!(1_000_000))
        );
    }
}

#[test]
fn debug_information_gives_inlined_code_back_to_its_function() {
    let sandbox = builds(INLINED, USUAL);
    assert_eq!(findings(&json(&sandbox, BOTH)), [""; 0]);
    assert_eq!(findings(&json(&sandbox, "new.data old.data --symbols-from .")), [""; 0]);
    assert_eq!(findings(&json(&sandbox, &format!("{BOTH} --no-inline"))).len(), 2);
    let answer = json(&builds(INLINED, [3000, 1000, 1000, 1000]), BOTH);
    assert_eq!((findings(&answer), &row(&answer, "outer")["change"]), (vec!["step slower".into()], &json!(0)));
}

#[test]
fn without_it_a_function_that_its_caller_made_up_for_is_counted_there() {
    let sandbox = builds(INLINED_NO_DEBUG, USUAL);
    let answer = json(&sandbox, BOTH);
    assert_eq!((findings(&answer), &row(&answer, "outer")["before"]), (vec![], &json!(2_500_000)));
    assert!(sandbox.run(&arguments(BOTH)).stderr.contains("probably inlined"));
    assert_eq!(findings(&json(&builds(INLINED_NO_DEBUG, [0, 1000, 1000, 1000]), BOTH)), ["step gone"]);
}

#[test]
fn lines_can_be_compared() {
    let answer = json(&builds(INLINED, [1500, 1000, 1000, 2000]), &format!("{BOTH} --sort srcline"));
    assert_eq!(findings(&answer), ["program.c:7 slower"]);
}

#[test]
fn a_binary_with_symbols_on_one_side_is_compared_as_a_whole() {
    let sandbox = Sandbox::new();
    record(&sandbox, "old", CALLED, USUAL);
    record(&sandbox, "new", UNKNOWN, USUAL);
    let outcome = sandbox.run(&arguments(BOTH));
    assert!(outcome.stdout.starts_with("Nothing changed"), "{}", outcome.stdout);
    assert!(outcome.stderr.contains("new has symbols in some runs only"), "{}", outcome.stderr);
}

#[test]
fn suffixes_hashes_and_tiers_do_not_split_a_function() {
    let before = [("parse", 900), ("app::run::h0123456789abcdef", 900), ("JS:~render app.js:10:3", 900)];
    let after = [
        ("parse.isra.0", 700),
        ("parse.cold", 200),
        ("app::run::hfedcba9876543210", 900),
        ("JS:*render app.js:12:3", 900),
    ];
    let answer = json(&pair(Run::of(&before), Run::of(&after)), "a b");
    let changes: Vec<_> = answer["rows"].as_array().unwrap().iter().map(|row| &row["change"]).collect();
    assert_eq!(changes, [0, 0, 0]);
}
