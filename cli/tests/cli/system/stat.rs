//! `perfdig stat report`, and `diff` of such files.

use perfdig_testdata::{EventSpec, Recorder};

use super::{assert_agrees, assert_says, lines, rows};
use crate::support::{Sandbox, data_lines};

const SECOND: u64 = 1_000_000_000;

/// A counter's name, type and config, and what it counts in a second on each of two CPUs.
type Counter = (&'static str, u32, u64, [u64; 2]);

const CORE: [Counter; 7] = [
    ("cpu-clock", 1, 0, [SECOND; 2]),
    ("page-faults", 1, 2, [3000, 2000]),
    ("cycles", 0, 0, [3 * SECOND, SECOND]),
    ("instructions", 0, 1, [4 * SECOND, SECOND]),
    ("branches", 0, 4, [600_000_000, 200_000_000]),
    ("branch-misses", 0, 5, [9_000_000, 1_000_000]),
    ("cache-misses", 0, 3, [0; 2]),
];

fn recorder(counters: &[Counter]) -> Recorder {
    let mut recorder =
        Recorder::new(counters.iter().map(|&(name, kind, config, _)| EventSpec::new(name, kind, config)).collect());
    for (event, (name, ..)) in counters.iter().enumerate() {
        let known = [("clock", "msec", 1e-6), ("cas_count", "MiB", 64.0 / f64::from(1 << 20))];
        if let Some((_, unit, scale)) = known.into_iter().find(|(part, ..)| name.contains(part)) {
            recorder.unit(event, unit, scale);
        }
    }
    recorder.start_counting(2);
    recorder
}

/// Reads the counters. `branches` gets half of the time on CPU 0, and `cache-misses` none at all.
fn read(recorder: &mut Recorder, counters: &[Counter], seconds: u64, is_final: bool) {
    for (event, &(name, _, _, rates)) in counters.iter().enumerate() {
        for (cpu, rate) in (0..).zip(rates) {
            let halves = if name == "cache-misses" { 0 } else { 2 - u64::from(name == "branches" && cpu == 0) };
            let totals = [rate * seconds * halves / 2, seconds * SECOND, seconds * SECOND * halves / 2];
            recorder.count(event, cpu, totals);
        }
    }
    recorder.end_reading(seconds * SECOND, is_final);
}

fn run(counters: &[Counter]) -> Vec<u8> {
    let mut recorder = recorder(counters);
    read(&mut recorder, counters, 2, true);
    recorder.file()
}

#[test]
fn counts_are_scaled_and_derived_as_in_perf() {
    let sandbox = Sandbox::with_recording(&run(&CORE));
    assert_agrees("stat-cpus", &sandbox, &["stat report -A"], data_lines);
    // perf 6.1 scales the sum, which is not the sum of what it shows for each CPU.
    let evenly_counted = |text: &str| data_lines(text).into_iter().filter(|line| !line.contains("branch")).collect();
    assert_agrees("stat", &sandbox, &["stat report"], evenly_counted);
    assert_eq!(rows(&sandbox, "stat report --event branches", "value running_percent"), ["1600000000 75.0"]);
}

#[test]
fn an_event_that_the_machine_lacks_keeps_its_line() {
    let mut recorder = recorder(&CORE[..3]);
    read(&mut recorder, &CORE[..2], 2, true);
    let sandbox = Sandbox::with_recording(&recorder.file());
    assert_eq!(lines(&sandbox, "stat report")[3], "<not supported> cycles");
    assert_eq!(rows(&sandbox, "stat report --event cycles", "value running_percent"), ["null null"]);
}

#[test]
fn uncore_boxes_add_up_to_a_bandwidth() {
    let boxes = [
        ("uncore_imc/cas_count_read/", 20, 0x304, [1 << 24, 0]),
        ("uncore_imc/cas_count_read/", 21, 0x304, [1 << 23, 0]),
    ];
    let sandbox = Sandbox::with_recording(&run(&boxes));
    let mebibytes = |text: &str| {
        let values = data_lines(text).into_iter().filter_map(|line| line.split_once(" MiB")?.0.parse::<f64>().ok());
        vec![values.sum::<f64>().to_string()]
    };
    assert_agrees("stat-uncore", &sandbox, &["stat report"], mebibytes);
    // 3 << 23 lines of 64 bytes in each second.
    assert_eq!(lines(&sandbox, "stat report")[1], "3072.00 MiB uncore_imc/cas_count_read/ # 1610.613 MB/s");
}

#[test]
fn an_interval_shows_its_own_counts_and_not_running_totals() {
    let mut recorder = recorder(&CORE);
    [1, 3].into_iter().for_each(|seconds| read(&mut recorder, &CORE, seconds, false));
    let sandbox = Sandbox::with_recording(&recorder.pipe());
    let wanted = ["1.000000000 5000 page-faults # 2.500 K/sec", "3.000000000 10000 page-faults # 2.500 K/sec"];
    assert_eq!(lines(&sandbox, "stat report --event page-faults"), wanted);
    assert_eq!(rows(&sandbox, "stat report --event page-faults --whole-run -C 1", "value"), ["6000"]);
    assert_says(&sandbox, "stat report --per-thread", 1, "perf stat record --per-thread");
    assert_says(&sandbox, "stat report --comms demo", 1, "counts, not samples");
}

/// The margin is Student's t for 4 degrees of freedom at 1 - 0.05 / 6, 3.961, times the square root of 2 * 400 / 3.
#[test]
fn diff_tells_changed_counts_from_noise() {
    let sandbox = Sandbox::new();
    for (side, faults) in [("old", 1000), ("new", 1200)] {
        for step in 0..3 {
            let counters = [("page-faults", 1, 2, [faults + 10 * step, 0]), ("migrations", 1, 4, [50 + step, 0])];
            sandbox.write(format!("{side}{step}"), run(&counters));
        }
    }
    let runs = "diff --before old0 old1 old2 --after new0 new1 new2";
    assert_eq!(lines(&sandbox, runs)[2], "page-faults 2020 2420 +19.80% ± 3.20% more");
    assert_eq!(rows(&sandbox, runs, "verdict"), ["within noise", "more", "within noise"]);
    assert_says(&sandbox, &format!("{runs} --fail-above 15"), 3, "page-faults grew");
    assert_says(&sandbox, &format!("{runs} --fail-above 18"), 0, "");
    assert_eq!(rows(&sandbox, "diff old0 new0 --per 10,12", "change_percent verdict")[1], "0.0 noise unknown");
    assert_says(&sandbox, "diff old0 new0 --fail-above 5", 2, "two runs or more");
    sandbox.write("samples", Recorder::new(vec![EventSpec::cpu_clock()]).file());
    assert_says(&sandbox, "diff old0 samples", 1, "cannot be compared with counts");
    let counters = [("page-faults", 1, 2, [1000, 0])];
    let mut damaged = recorder(&counters);
    read(&mut damaged, &counters, 1, true);
    damaged.records.push(vec![0; 8]);
    sandbox.write("damaged", damaged.file());
    assert_says(&sandbox, "diff old0 damaged", 0, "damaged: 8 damaged bytes were skipped");
}

#[test]
fn an_event_of_two_groups_is_chosen_in_both() {
    let sandbox = Sandbox::with_recording(&run(&[CORE[2], CORE[3], ("cycles", 0, 0, [SECOND; 2])]));
    assert_eq!(rows(&sandbox, "stat report --event cycles", "value"), ["8000000000", "4000000000"]);
}

#[test]
fn the_counts_of_several_recordings_are_refused() {
    let sandbox = Sandbox::with_recording(&run(&CORE));
    sandbox.write("other.data", run(&CORE[..2]));
    sandbox.stdout(&["export", "--to", "dataset", "-o", "both", "perf.data", "other.data"]);
    assert_says(&sandbox, "stat report -i both", 1, "several recordings");
}
