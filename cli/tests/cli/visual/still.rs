//! The flags of `flamegraph`, as its still picture shows them, and the errors of both commands.

use perfdig_testdata::{EventSpec, SampleSpec, field};
use regex::Regex;

use super::{MILLISECOND, Program, run, two_phases};
use crate::support::Sandbox;

/// The tooltip, left edge and top of each frame, depth first.
fn frames(sandbox: &Sandbox, flags: &str) -> Vec<(String, f64, f64)> {
    let svg = run(sandbox, &format!("flamegraph -o - {flags}"));
    let frame = Regex::new(r#"<g><title>([^<]*)</title><rect x="([\d.]+)" y="(\d+)""#).unwrap();
    let frames = frame.captures_iter(&svg).map(|found| found.extract().1);
    frames.map(|[title, x, y]| (title.to_owned(), x.parse().unwrap(), y.parse().unwrap())).collect()
}

fn titles(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    frames(sandbox, flags).into_iter().map(|(title, ..)| title).collect()
}

/// The names of the frames, depth first, with spaces between them.
fn outline(sandbox: &Sandbox, flags: &str) -> String {
    titles(sandbox, flags).iter().map(|title| title.rsplit_once(" (").unwrap().0).collect::<Vec<_>>().join(" ")
}

#[test]
fn frames_are_weighed_by_period_under_each_thread_name() {
    let expected = [
        "all (1.00 s, 600 samples, 100.00%)",
        "app (700 ms, 400 samples, 70.00%)",
        "main (700 ms, 400 samples, 70.00%)",
        "load (400 ms, 200 samples, 40.00%)",
        "parse (400 ms, 200 samples, 40.00%)",
        "parse (100 ms, 100 samples, 10.00%)",
        "hash (100 ms, 100 samples, 10.00%)",
        "render (300 ms, 200 samples, 30.00%)",
        "hash (200 ms, 100 samples, 20.00%)",
        "worker (300 ms, 200 samples, 30.00%)",
        "start (300 ms, 200 samples, 30.00%)",
        "compress (300 ms, 200 samples, 30.00%)",
    ];
    let sandbox = two_phases();
    assert_eq!(titles(&sandbox, ""), expected);
    let notes = sandbox.run(&["flamegraph", "-o", "out.svg"]).stderr;
    assert!(notes.contains("drew cpu-clock; --event chooses another: page-faults"), "{notes}");
    assert_eq!(titles(&sandbox, "--event page-faults")[4], "grow (2.50k events, 100 samples, 100.00%)");
    assert_eq!(titles(&sandbox, "--weight samples")[1], "app (400 samples, 66.67%)");
}

#[test]
fn flags_choose_the_shape() {
    let (sandbox, main) = (two_phases(), "main load parse parse hash render hash");
    for (flags, expected) in [
        ("--threads merge", format!("all {main} start compress")),
        ("--threads process", format!("all app (pid 7) {main} start compress")),
        (
            "--threads split",
            format!("all app (tid 7) {main} worker (tid 8) start compress worker (tid 9) start compress"),
        ),
        ("--reverse --focus hash", "all hash parse parse load main app render main app".into()),
        ("--min-width 25", "all app main load parse [merged] render [merged] worker start compress".into()),
    ] {
        assert_eq!(outline(&sandbox, flags), expected, "{flags}");
    }
    let (flame, icicle) = (frames(&sandbox, ""), frames(&sandbox, "--icicle"));
    assert!(flame[0].2 > flame[1].2 && icicle[0].2 < icicle[1].2);
    let merged = run(&sandbox, "flamegraph -o - --min-width 25 --title Hello");
    assert!(merged.contains("frames under 25% are merged (30.0% of the total") && merged.contains("<title>Hello<"));
}

#[test]
fn time_order_merges_only_neighbours_within_a_thread() {
    let mut program = Program::new(vec![EventSpec::cpu_clock()]);
    for stack in ["main zip", "main zip", "main", "main add", "main zip"] {
        program.run(0, 0, stack, MILLISECOND).run(0, 1, "start", MILLISECOND);
    }
    let sandbox = program.save();
    assert_eq!(outline(&sandbox, "--time-order"), "all app (tid 7) main zip add zip worker (tid 8) start");
    let lefts: Vec<f64> = frames(&sandbox, "--time-order").iter().map(|frame| frame.1).collect();
    let tenths = lefts.iter().map(|left| (5.0 * (left - lefts[0]) / (lefts[6] - lefts[0])).round());
    assert_eq!(tenths.collect::<Vec<_>>(), [0.0, 0.0, 0.0, 0.0, 3.0, 4.0, 5.0, 5.0]);
}

#[test]
fn cut_off_stacks_gather_just_below_the_thread() {
    let mut program = Program::new(vec![EventSpec::cpu_clock()]);
    program.run(0, 0, "main", MILLISECOND).run(0, 0, ["deep"; 127].join(" "), MILLISECOND);
    let sandbox = program.save();
    assert_eq!(outline(&sandbox, ""), format!("all app [truncated] {}main", "deep ".repeat(127)));
    assert_eq!(outline(&sandbox, "--reverse"), format!("all {}[truncated] app main app", "deep ".repeat(127)));
}

#[test]
fn off_cpu_time_stands_beside_cpu_time_in_cold_colours() {
    let mut program = Program::new(vec![EventSpec::cpu_clock(), EventSpec::new("offcpu-time", 1, 10)]);
    program.run(1, 0, "main wait", 3 * MILLISECOND).run(0, 0, "main work", MILLISECOND);
    let sandbox = program.save();
    assert_eq!(outline(&sandbox, "--hot-cold"), "all app main work main wait");
    assert_eq!(titles(&sandbox, "--hot-cold")[5], "wait (3.00 ms, 1 sample, 75.00%)");
    let svg = run(&sandbox, "flamegraph -o - --hot-cold");
    let red_and_blue = Regex::new(r##"<title>main [^#]*#(..)..(..)"##).unwrap();
    let is_cold: Vec<bool> = red_and_blue.captures_iter(&svg).map(|colour| colour[2] > colour[1]).collect();
    assert_eq!(is_cold, [false, true]);
}

#[test]
fn cycles_sampled_at_a_frequency_tell_time() {
    const IS_FREQUENCY: u32 = 10;
    let mut program = Program::new(vec![EventSpec { flags: vec![IS_FREQUENCY], ..EventSpec::new("cycles", 0, 0) }]);
    let sandbox = program.run(0, 0, "main", 123).run(0, 0, "main", 456_789).save();
    // A made-up event's rate is 1000.
    assert_eq!(titles(&sandbox, "--weight time")[0], "all (2.00 ms, 2 samples, 100.00%)");
}

#[test]
fn a_latency_or_a_tracepoint_field_can_be_the_weight() {
    let mut program = Program::new(vec![EventSpec::cpu_clock().with(field::WEIGHT)]);
    for (stack, weight) in [("fast", 10), ("slow", 90)] {
        let sample = SampleSpec { weight, ..program.spec(stack, 1) };
        program.recorder.sample(&sample);
    }
    assert_eq!(titles(&program.save(), "--weight latency")[3], "slow (90 of latency, 1 sample, 90.00%)");

    // The expected sum comes from what perf printed.
    let sandbox = Sandbox::with_recording(&std::fs::read(perfdig_testdata::path("recordings/sched.data")).unwrap());
    let printed = std::fs::read_to_string(perfdig_testdata::path("recordings/sched.script.txt")).unwrap();
    let priority = Regex::new(r"sched_switch:.*(?:next_prio=|==> .* \[)(\d+)").unwrap();
    let priorities: Vec<f64> = priority.captures_iter(&printed).map(|found| found[1].parse().unwrap()).collect();
    let (thousands, count) = (priorities.iter().sum::<f64>() / 1000.0, priorities.len());
    let expected = format!("all ({thousands:.2}k of next_prio, {count} samples, 100.00%)");
    assert_eq!(titles(&sandbox, "--weight next_prio")[0], expected);
    let notes = sandbox.run(&["flamegraph", "-o", "-", "--weight", "size"]).stderr;
    assert!(notes.contains("no number called `size`") && notes.contains("next_prio"), "{notes}");
}

#[test]
fn folded_stacks_get_no_second_root() {
    let sandbox = Sandbox::with_recording(b"main;b 3\nmain;a 1\n");
    assert_eq!(outline(&sandbox, ""), "all main a b");
    assert!(sandbox.run(&["flamegraph", "-o", "-", "--time-order"]).stderr.contains("no times"));
}

#[test]
fn what_cannot_be_drawn_is_refused_and_leaves_no_file() {
    let (sandbox, empty) = (two_phases(), Program::new(vec![EventSpec::cpu_clock()]).save());
    let weightless = Program::new(vec![EventSpec::cpu_clock()]).run(0, 0, "main", 0).save();
    for (sandbox, command, status, advice) in [
        (&empty, "flamegraph", 1, "no samples to draw"),
        (&empty, "html", 1, "no samples to draw"),
        (&weightless, "html", 1, "--weight samples"),
        (&sandbox, "html --comms absent", 1, "no samples pass the filters"),
        (&sandbox, "html --weight latency", 1, "perf record -W"),
        (&sandbox, "html --source-map here", 2, "OLD=NEW"),
        (&sandbox, "flamegraph --hot-cold", 1, "lacks context switches"),
        (&sandbox, "flamegraph --min-width NaN", 2, "from 0 to 100"),
        (&sandbox, "flamegraph --time-order --reverse", 2, "cannot be used with"),
    ] {
        let outcome = sandbox.run(&command.split(' ').chain(["-o", "out"]).collect::<Vec<_>>());
        assert_eq!(outcome.status, Some(status), "{command}");
        assert!(outcome.stderr.contains(advice), "{command}: {}", outcome.stderr);
        assert!(!sandbox.path("out").exists(), "{command}");
    }
}

#[test]
fn periods_that_overflow_do_not_crash() {
    let mut program = Program::new(vec![EventSpec::cpu_clock()]);
    let sandbox = program.run(0, 0, "main a", u64::MAX).run(0, 0, "main b", u64::MAX - 9).run(0, 1, "c", 11).save();
    for command in ["flamegraph", "flamegraph --time-order", "html"] {
        assert!(run(&sandbox, &format!("{command} -o -")).contains("</script>"), "{command}");
    }
}

#[test]
fn junk_beyond_the_outermost_caller_is_left_out_as_in_the_report() {
    let mut program = Program::new(vec![EventSpec::cpu_clock()]);
    let (leaf, caller) = (program.spec("parse", 1).ip, program.spec("main", 1).ip);
    for stack in [&[leaf, caller][..], &[leaf, caller, 0x9000_0000, 0x9000_0008], &[0x9000_0000, 0x9000_0008]] {
        program.recorder.sample(&SampleSpec::user(super::PID, stack));
    }
    assert_eq!(outline(&program.save(), "--threads merge"), "all [unknown] main parse");
}
