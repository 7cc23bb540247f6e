//! Files of `perf stat record`.

use perfdig_testdata::{EventSpec, Recorder};

use super::{arguments, assert_prints_as_perf, sandbox};
use crate::support::data_lines;

/// Two events on CPUs 0 and 1, read at the end of two intervals.
fn intervals() -> Recorder {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock(), EventSpec::new("faults", 1, 2)]);
    recorder.features.insert(19, Vec::new());
    recorder.plain(73, 0, recorder.fields().u64(1).u64(u64::MAX).raw(&[0; 16]));
    recorder.plain(74, 0, recorder.fields().u16(0).u16(2).u16(0).u16(1));
    recorder.plain(75, 0, recorder.fields().u64(3).words(&[0, 1, 1, 100, 2, 1]));
    for round in 1..=2_u64 {
        for (cpu, id) in [(0, 1), (0, 2), (1, 1), (1, 2)] {
            let totals = [(id * 1000 + u64::from(cpu)) * round * round, round * 100, round * 50];
            recorder.plain(76, 0, recorder.fields().u64(id).u32(cpu).u32(0).words(&totals));
        }
        recorder.plain(77, 0, recorder.fields().u64(0).u64(round * 100_000_000));
    }
    recorder
}

#[test]
fn each_interval_shows_its_own_counts() {
    assert_prints_as_perf("counts", &intervals().file(), &[""]);
}

#[test]
fn filters_choose_counters_or_are_refused() {
    let sandbox = sandbox(&intervals().file());
    let lines = data_lines(&sandbox.stdout(&arguments("--event faults -C 1")));
    assert_eq!(lines[1..], ["1 -1 4002 100 50 100000000 faults", "1 -1 12006 100 50 200000000 faults"]);
    let outcome = sandbox.run(&arguments("--comms server"));
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(1), ""));
    assert!(outcome.stderr.contains("counts, not samples"), "{}", outcome.stderr);
}
