//! Verdicts, the gate, the forms of output, and inputs that cannot be compared.

use perfdig_testdata::{EventSpec, SampleSpec};
use serde_json::json;

use super::{BASE, Run, arguments, findings, json, pair, row};
use crate::support::Sandbox;

fn regression() -> Sandbox {
    let after = Run::like_base(1.0, &[("main;transform", 750), ("main;load;validate", 300)]);
    pair(Run::like_base(1.0, &[("main;load;filter", 500)]), after)
}

#[test]
fn changes_are_ranked_by_absolute_cost_and_the_rest_is_one_line() {
    let sandbox = regression();
    let answer = json(&sandbox, "a b");
    assert_eq!(findings(&answer), ["transform slower", "filter gone", "validate new"]);
    let (top, total) = (&answer["rows"][0], &answer["total"]);
    assert_eq!([&top["before"], &top["after"], &top["change"]], [1_500_000, 2_250_000, 750_000]);
    assert_eq!([&total["before"], &total["after"], &total["change"]], [5_000_000, 5_550_000, 550_000]);
    assert!(top["interval"][0].as_f64() < Some(750_000.0) && top["interval"][1].as_f64() > Some(750_000.0));
    assert_eq!(row(&answer, "load")["children"]["change"], -200_000);

    let text = sandbox.stdout(&arguments("a b"));
    assert!(text.starts_with("transform is slower (+750 µs, +50.0%), 2 other functions changed"), "{text}");
    assert!(text.contains("3 functions within noise") && !text.contains("checksum  "), "{text}");
    assert!(text.contains("main > load > validate\n") && text.contains("machine drift"), "{text}");
    assert!(sandbox.stdout(&arguments("a b --all")).lines().any(|line| line.ends_with("checksum")));
    assert_eq!(row(&json(&sandbox, "a b --no-children"), "transform")["children"], json!(null));
}

#[test]
fn the_path_leads_to_the_caller_that_changed() {
    let shared = [("main;read;copy", 900), ("main;write;copy", 300)];
    let sandbox = pair(Run::like_base(1.0, &shared), Run::like_base(1.0, &[shared[0], ("main;write;copy", 1100)]));
    let answer = json(&sandbox, "a b");
    assert_eq!(findings(&answer), ["copy slower"]);
    assert_eq!(answer["rows"][0]["paths"][0]["calls"], json!(["main", "write", "copy"]));
    assert!(answer["rows"].as_array().unwrap().iter().all(|row| row["spread"] == false));
}

#[test]
fn a_change_spread_over_many_callees_is_named_once_but_moved_work_is_not() {
    let run = |caller: &str, samples| {
        let stacks: Vec<String> = (0..60).map(|rule| format!("main;{caller};parse;rule{rule}")).collect();
        Run::like_base(2.0, &stacks.iter().map(|stack| (stack.as_str(), samples)).collect::<Vec<_>>())
    };
    let text = pair(run("read", 20), run("read", 50)).stdout(&arguments("a b"));
    assert!(text.starts_with("parse is slower") && text.matches("callees slower").count() == 1, "{text}");
    let text = pair(run("read", 50), run("fetch", 50)).stdout(&arguments("a b"));
    assert!(text.starts_with("Nothing changed beyond noise"), "{text}");
}

#[test]
fn a_large_recording_gives_exact_self_costs_and_estimated_children() {
    let sandbox = Sandbox::new();
    for (name, more) in [("a", 1), ("b", 3000)] {
        let mut recorder = Run::like_base(2.0, &[("main;store;compress", more)]).recorder(&sandbox);
        // The size goes by the ratio in the header, which makes this small file count as large.
        recorder = recorder.compressed(81, 50_000);
        recorder.features.insert(27, recorder.fields().u32(0).u32(1).u32(1).u32(4000).u32(1 << 20).bytes);
        sandbox.write(name, recorder.file());
    }
    let (estimated, exact) = (json(&sandbox, "a b"), json(&sandbox, "a b --children"));
    assert!(estimated["notes"].to_string().contains("estimated from one stack in"), "{}", estimated["notes"]);
    assert_eq!([&estimated["children_estimated"], &exact["children_estimated"]], [true, false]);
    assert_eq!([&estimated["rows"][0]["change"], &row(&exact, "store")["children"]["change"]], [2_999_000; 2]);
    let interval = &row(&estimated, "store")["children"]["interval"];
    assert!(interval[0].as_f64() < Some(2_999_000.0) && interval[1].as_f64() > Some(2_999_000.0), "{interval}");
    assert_eq!(estimated["rows"][0]["paths"][0]["calls"], json!(["main", "store", "compress"]));
}

#[test]
fn the_gate_needs_confidence_and_covers_the_total_and_each_function() {
    let doubled = pair(Run::of(&BASE), Run::like_base(2.0, &[]));
    assert_eq!(findings(&json(&doubled, "a b")), [""; 0]);
    assert_eq!(json(&doubled, "a b")["shared"]["verdict"], "slower");
    let offset = pair(Run::like_base(1.0, &[("main;old", 1000)]), Run::like_base(1.0, &[("main;transform", 1000)]));
    let within_noise = pair(Run::of(&BASE), Run::like_base(1.02, &[]));
    for (sandbox, line, status) in [
        (&doubled, "a b --fail-above 50", 3),
        (&doubled, "a b --fail-above 150", 0),
        (&doubled, "b a --fail-above 0", 0),
        (&doubled, "a b --fail-above 5 --per 100,200", 0),
        (&doubled, "a b", 0),
        (&offset, "a b --fail-above 10 --format json", 3),
        (&offset, "a b --fail-above 25", 0),
        (&within_noise, "a b --fail-above 1", 0),
    ] {
        assert_eq!(sandbox.run(&arguments(line)).status, Some(status), "{line}");
    }
}

#[test]
fn different_rates_compare_by_cost() {
    let sandbox = pair(Run::of(&BASE), Run { period: 4000, ..Run::like_base(0.25, &[]) });
    let answer = json(&sandbox, "a b");
    assert_eq!((findings(&answer), &answer["total"]["verdict"]), (vec![], &json!("unclear")));
    assert_eq!(row(&answer, "transform")["change"], 0);
}

#[test]
fn a_few_bursts_are_weaker_evidence_than_as_many_scattered_samples() {
    let bursts = |count: usize| {
        let mut run = Run::of(&BASE);
        for burst in 0..count {
            run.stacks.splice(500 * burst..500 * burst, vec!["main;collect".to_owned(); 50]);
        }
        run
    };
    assert_eq!(findings(&json(&pair(bursts(3), bursts(8)), "a b")), [""; 0]);
    let scattered = |samples| Run::like_base(1.0, &[("main;collect", samples)]);
    assert_eq!(findings(&json(&pair(scattered(150), scattered(400)), "a b")), ["collect slower"]);
}

#[test]
fn several_runs_show_which_functions_vary_by_themselves() {
    let sandbox = Sandbox::new();
    let sides = [("old", 0, [100, 900, 300]), ("new", 400, [1200, 200, 700])];
    for (side, slowdown, spins) in sides {
        for (index, (speed, spin)) in [0.9, 1.0, 1.1].into_iter().zip(spins).enumerate() {
            let more = [("main;spin", spin), ("main;transform", (slowdown as f64 * speed) as usize)];
            let run = Run::like_base(speed, &more).recorder(&sandbox).file();
            sandbox.write(format!("{side}{index}"), run);
        }
    }
    let answer = json(&sandbox, "--before old0 old1 old2 --after new0 new1 new2");
    assert_eq!((findings(&answer), &answer["runs"]), (vec!["transform slower".into()], &json!([3, 3])));
    assert_eq!(row(&answer, "decode")["before"], 1_000_000);
    assert_eq!(findings(&json(&sandbox, "--before old0 old1 old2 --after new0")), ["transform slower"]);
}

#[test]
fn folded_stacks_and_datasets_go_with_recordings() {
    let before = Run { period: 1_000_003, ..Run::like_base(1.0, &[("main;load;filter", 501)]) };
    let after =
        Run { period: 1_000_003, ..Run::like_base(1.0, &[("main;transform", 751), ("main;load;validate", 300)]) };
    let sandbox = pair(before, after);
    let counts: String = BASE.iter().map(|(stack, samples)| format!("{stack} {samples}\r\n")).collect();
    sandbox.write("counts.folded", counts + "main;load;filter 501\r\n");
    sandbox.stdout(&["export", "-i", "a", "-o", "a.folded"]);
    sandbox.stdout(&["export", "-i", "b", "-o", "b.folded"]);
    sandbox.stdout(&["export", "-i", "b", "-o", "set", "--to", "dataset"]);
    for line in ["a set", "a.folded b", "a b.folded", "a.folded b.folded", "counts.folded b"] {
        assert_eq!(findings(&json(&sandbox, line)), ["transform slower", "filter gone", "validate new"], "{line}");
    }
}

#[test]
fn names_stay_text_in_every_form() {
    let name = "=a|`b`<img>\x1b[31m";
    let sandbox = pair(Run::of(&BASE), Run::like_base(1.0, &[(&format!("main;{name}"), 900)]));
    let output = |format| sandbox.stdout(&["diff", "a", "b", "--format", format]);
    assert!(output("text").starts_with(r"=a|`b`<img>\x1b[31m is new"));
    assert!(output("markdown").contains(r"| `` =a\|`b`<img>\x1b[31m `` |"), "{}", output("markdown"));
    assert!(output("csv").contains(r",'=a|`b`<img>\x1b[31m,,new,0,900000,900000,"), "{}", output("csv"));
    assert_eq!(json(&sandbox, "a b")["rows"][0]["symbol"], name);
}

#[test]
fn pictures_are_written_beside_the_answer() {
    let sandbox = regression();
    assert!(sandbox.stdout(&arguments("a b --flamegraph d.svg --html d.html")).starts_with("transform is slower"));
    let read = |name| std::fs::read_to_string(sandbox.path(name)).unwrap();
    assert!(read("d.svg").contains("validate") && read("d.html").contains("<html"));
}

#[test]
fn another_host_and_heavy_losses_get_one_note_each() {
    let sandbox = pair(Run::of(&BASE), Run::of(&BASE));
    let mut recorder = Run::of(&BASE).recorder(&sandbox);
    recorder.features.insert(3, recorder.fields().string("elsewhere").bytes);
    recorder.side(2, 0, (1, 1), recorder.fields().u64(1).u64(500));
    sandbox.write("c", recorder.file());
    sandbox.write("d", recorder.file());
    let notes = sandbox.run(&arguments("--before a b --after c d")).stderr;
    for part in ["different hosts (elsewhere, made-up)", "c lost 10.0%, d lost 10.0%", "the kernel lost 500 samples"] {
        assert_eq!(notes.matches(part).count(), 1, "{part}: {notes}");
    }
    assert_eq!(sandbox.run(&arguments("a c -q")).stderr, "");
}

#[test]
fn what_cannot_be_compared_is_refused_with_the_reason() {
    let sandbox = pair(Run::of(&BASE), Run { event: EventSpec::new("page-faults", 1, 2), ..Run::of(&BASE) });
    Run::of(&[]).save(&sandbox, "empty");
    for (line, status, advice) in [
        ("a b", 1, "a has cpu-clock; b has page-faults"),
        ("a b -c delta", 1, "a has cpu-clock; b has page-faults"),
        ("a empty", 1, "empty has no samples"),
        ("a a --symbols absent", 1, "the filters leave no samples"),
        ("a absent", 1, "absent: no such file"),
        ("", 1, "perf.data.old: no such file"),
        ("a a a", 2, "--before and --after"),
        ("- -", 2, "standard input"),
        ("--before a", 2, "--after"),
        ("a a --per 0,1", 2, "positive"),
        ("a a --fail-above nan", 2, "percentage"),
        ("a a --sort cpu", 2, "choose symbol"),
        ("a a -c ratio --fail-above 5", 2, "cannot be used with"),
        ("a a -c wdiff", 2, "two whole weights"),
        ("a a -c ratio -o 2", 2, "--order"),
        ("a a --period", 2, "--compute"),
        ("a a --sort dso --html d.html", 2, "symbol"),
        ("a a --flamegraph - --format json", 2, "standard output"),
        ("a a --html d.svg", 2, "cannot write a .svg file"),
        ("a a --flamegraph a", 2, "is the input"),
    ] {
        let outcome = sandbox.run(&arguments(line));
        assert_eq!(outcome.status, Some(status), "{line}: {}", outcome.stderr);
        assert!(outcome.stderr.contains(advice) && outcome.stdout.is_empty(), "{line}: {}", outcome.stderr);
    }
}

#[test]
fn a_steady_change_leads_a_somewhat_larger_erratic_one() {
    let sandbox = Sandbox::new();
    for (side, slowdown, spins) in [("old", 0, [20, 40, 25, 60, 30]), ("new", 700, [700, 900, 600, 800, 1000])] {
        for (index, spin) in spins.into_iter().enumerate() {
            let run = Run::like_base(1.0, &[("main;spin", spin), ("main;transform", slowdown)]);
            run.save(&sandbox, &format!("{side}{index}"));
        }
    }
    let sides = "--before old0 old1 old2 old3 old4 --after new0 new1 new2 new3 new4";
    let answer = json(&sandbox, sides);
    assert_eq!(findings(&answer), ["transform slower", "spin slower"]);
    assert_eq!(["transform", "spin"].map(|name| row(&answer, name)["erratic"].as_bool()), [Some(false), Some(true)]);
    assert!(sandbox.stdout(&arguments(sides)).contains("the interval allows: spin."));
    assert!(sandbox.stdout(&arguments("old0 new0")).contains("One run a side cannot show"));
}

#[test]
fn junk_and_threads_at_the_root_of_a_stack_are_no_callers() {
    let sandbox = pair(Run::of(&BASE), Run::of(&BASE));
    let mut recorder = Run::of(&[("main;transform", 1)]).recorder(&sandbox);
    let pid = 104;
    let [main, transform] = [8, 0x108].map(|offset| 0x10_0000 * pid as u64 + offset);
    for _ in 0..1499 {
        recorder.sample(&SampleSpec { period: 1000, ..SampleSpec::user(pid, &[transform, main, 0x10, 0x18]) });
    }
    sandbox.write("junk", recorder.file());
    sandbox.write("junk.folded", "app;[unknown];[unknown];main;transform 1500000\n");
    for line in ["a junk", "a junk.folded"] {
        let answer = json(&sandbox, &format!("{line} --symbols transform"));
        let mut symbols: Vec<_> = answer["rows"].as_array().unwrap().iter().map(|row| row["symbol"].as_str()).collect();
        symbols.sort_unstable();
        assert_eq!(symbols, [Some("main"), Some("transform")], "{line}");
        let picture = sandbox.stdout(&arguments(&format!("{line} --symbols transform --flamegraph -")));
        assert!(picture.contains("<title>transform (1.50 ms to 1.50 ms, within noise)"), "{line}");
    }
}

#[test]
fn a_run_that_the_filters_empty_is_named() {
    let notes = pair(Run::of(&BASE), Run::of(&BASE)).run(&arguments("a b --pid 100")).stderr;
    assert!(notes.contains("the filters leave no samples in b,"), "{notes}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_regression_does_not_hide_a_failure_to_write() {
    let (sandbox, full) = (regression(), std::fs::File::create("/dev/full").unwrap());
    let output = sandbox.command(&arguments("a b --fail-above 1")).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write the output"));
}
