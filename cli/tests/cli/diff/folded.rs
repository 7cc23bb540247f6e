//! Folded stacks, which tell neither their unit nor their event, against each other and against recordings.

use perfdig_testdata::{EventSpec, SampleSpec};

use super::{BASE, Run, findings, json};
use crate::export::recorded;
use crate::support::Sandbox;

#[test]
fn weights_are_compared_as_they_are_written() {
    let sandbox = Sandbox::new();
    for (old, new, rest) in [(900_000.0, 9_900_000.0, 700_000.0), (500.0, 500.5, 1000.0)] {
        sandbox.write("a", format!("main;a {old}\nmain;b {rest}\n"));
        sandbox.write("b", format!("main;a {new}\nmain;b {rest}\n"));
        let total = &json(&sandbox, "a b")["total"];
        assert_eq!([&total["before"], &total["after"]], [old + rest, new + rest]);
    }
}

#[test]
fn a_recording_equals_its_own_export_whatever_its_period() {
    for period in [1, 100, 1_000_003] {
        let sandbox = Sandbox::new();
        Run { period, ..Run::of(&BASE) }.save(&sandbox, "a");
        sandbox.stdout(&["export", "-i", "a", "-o", "a.folded"]);
        for line in ["a a.folded", "a.folded a --event cpu-clock"] {
            let total = &json(&sandbox, line)["total"];
            assert_eq!([&total["before"], &total["after"]], [4500 * period; 2], "{line}");
        }
    }
}

#[test]
fn generated_code_is_matched_as_folded_stacks_spell_it() {
    let sandbox = Sandbox::new();
    sandbox.write("perf-7.map", "1000 100 Ldemo/Cache;::lookup\n");
    let mut recorder = perfdig_testdata::Recorder::new(vec![EventSpec::cpu_clock()]);
    recorder.comm(7, 7, b"app").jit_map(7, 0x1000..0x2000);
    for address in [0x1010, 0x1810].repeat(500) {
        recorder.sample(&SampleSpec::user(7, &[address]));
    }
    sandbox.write("a", recorder.file());
    sandbox.stdout(&["export", "-i", "a", "-o", "a.folded"]);
    let answer = json(&sandbox, "a a.folded");
    assert_eq!(findings(&answer), [""; 0]);
    assert!(answer["rows"].as_array().unwrap().iter().all(|row| row["change"] == 0), "{answer}");
}

#[test]
fn inlined_frames_in_an_export_are_found_in_the_recording() {
    let sandbox = recorded("demo/perf.data");
    for flag in ["--inline", "--no-inline"] {
        sandbox.stdout(&["export", flag, "-o", "a.folded"]);
        let answer = json(&sandbox, "perf.data a.folded");
        let is_unchanged = |row: &serde_json::Value| {
            row["interval"][0].as_f64() < Some(0.0) && row["interval"][1].as_f64() > Some(0.0)
        };
        assert!(answer["rows"].as_array().unwrap().iter().all(is_unchanged), "{flag}: {answer}");
    }
}
