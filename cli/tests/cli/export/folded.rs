//! Folded stacks, as an output and as an input.

use std::collections::BTreeMap;

use perfdig_testdata::{EventSpec, SampleSpec};

use super::{MAIN, WORK, awkward, of_clock, program, recorded, reported, sandbox, sum, with_stacks, words};
use crate::support::Sandbox;

const TO_FOLDED: &str = "export --to folded -o -";

#[test]
fn lines_start_at_the_thread_and_keep_each_name_one_frame() {
    let outcome = awkward().run(&words(TO_FOLDED));
    let thread = "x:\"y\"\\nz\u{fffd}";
    let expected = [
        format!("demo;[truncated]{} 8000000", ";work".repeat(127)),
        "demo;main;work 3000000".into(),
        format!("{thread};main;a:b \"quoted\" \\ <i>;esc\\x1b[31m 5000000"),
        format!("{thread};main;bad\u{fffd}\u{fffd}utf8 7000000"),
        format!("{thread};main;work;a:b \"quoted\" \\ <i> 4000000"),
    ];
    assert_eq!(outcome.stdout.lines().collect::<Vec<_>>(), expected);
    assert!(outcome.stderr.contains("only cpu-clock is written; --event picks another"), "{}", outcome.stderr);
}

#[test]
fn filters_choose_the_event_and_the_samples() {
    assert_eq!(awkward().stdout(&words(&format!("{TO_FOLDED} --event page-faults --tid 7"))), "demo;main;work 3\n");
}

#[test]
fn samples_without_stacks_get_one_frame() {
    let mut recorder = program(vec![EventSpec::cpu_clock()]);
    recorder.sample(&SampleSpec::user(7, &[WORK])).sample(&SampleSpec::user(7, &[MAIN]));
    assert_eq!(sandbox(&recorder).stdout(&words(TO_FOLDED)), "demo;main 1000\ndemo;work 1000\n");
}

#[test]
fn inlined_functions_are_frames_unless_turned_off() {
    let sandbox = recorded("demo/perf.data");
    assert!(sandbox.stdout(&words(TO_FOLDED)).contains(";count_requests;find_page;same_text "));
    assert!(!sandbox.stdout(&words(&format!("{TO_FOLDED} --no-inline"))).contains("same_text"));
}

#[test]
fn random_stacks_are_merged_and_sorted_for_any_number_of_threads() {
    let (mut random, mut recorder, mut expected) =
        (fastrand::Rng::with_seed(5), program(vec![with_stacks()]), BTreeMap::new());
    for _ in 0..20_000 {
        let (shared, own) = (random.usize(..20), random.usize(1..6));
        let function = |depth: usize| if depth < own && random.bool() { WORK + random.u64(..3) } else { MAIN };
        let stack: Vec<u64> = (0..shared + own).map(function).collect();
        recorder.sample(&SampleSpec::user(7, &stack));
        let names = stack.iter().rev().map(|&address| if address == MAIN { "main" } else { "work" });
        *expected.entry(names.collect::<Vec<_>>()).or_insert(0) += 1000;
    }
    let expected: String =
        expected.iter().map(|(names, weight)| format!("demo;{} {weight}\n", names.join(";"))).collect();
    for jobs in [1, 3] {
        assert_eq!(sandbox(&recorder).stdout(&words(&format!("{TO_FOLDED} --jobs {jobs}"))), expected);
    }
}

#[test]
fn an_export_reads_back_with_the_same_totals_and_the_same_text() {
    let sandbox = recorded("demo/perf.data");
    for name in ["stacks.folded", "stacks.folded.gz"] {
        sandbox.stdout(&["export", "--no-inline", "-o", name]);
        let expected = of_clock(reported(&sandbox, "perf.data")).into_iter();
        assert_eq!(
            reported(&sandbox, name),
            sum(expected.map(|((_, symbol), period)| ("weight".into(), symbol, period)))
        );
        let again = sandbox.stdout(&words(&format!("{TO_FOLDED} -i {name}")));
        assert_eq!(again, std::fs::read_to_string(sandbox.path("stacks.folded")).unwrap());
    }
}

#[test]
fn text_is_read_as_other_tools_and_editors_save_it() {
    let clean = "<module> (app.py:9);fit (app.py:4) 30\n<module> (app.py:9) 2\n";
    let sorted = "<module> (app.py:9) 2\n<module> (app.py:9);fit (app.py:4) 30\n";
    for (text, note) in [
        (clean.to_owned(), ""),
        (format!("\u{feff}{}", clean.replace('\n', "\r\n")), ""),
        (clean.replace('\n', "\r"), ""),
        (format!("# py-spy\n\n{}", clean.trim_end()), ""),
        (format!("Attaching probes...\n{clean}"), "note: 1 line with no weight skipped, from line 1\n"),
    ] {
        let outcome = Sandbox::with_recording(text.as_bytes()).run(&words(TO_FOLDED));
        assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), (sorted, note), "{text:?}");
    }
}

#[test]
fn weights_are_counts_of_samples_unless_they_are_too_large_for_that() {
    for (text, samples_and_total) in [
        ("a;b 30\na 10\n", "40,40"),
        ("a;b 30000000\na 20000000\n", "5,50000000"),
        ("a;b 30000001\na 20000000\n", "2,50000001"),
        ("a;b 0.5\na 1.25\n", "2,1750"),
    ] {
        let query = ["query", "--format", "csv", "SELECT COUNT(*), SUM(period) FROM samples"];
        assert_eq!(Sandbox::with_recording(text.as_bytes()).stdout(&query).lines().nth(1), Some(samples_and_total));
    }
}
