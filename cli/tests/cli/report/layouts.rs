//! Compares whole reports with perf's own on real recordings.

use std::fs::read_to_string;

use perfdig_testdata::path;

use super::arguments;
use crate::support::{Sandbox, data_lines};

fn report_on(recording: &str, flags: &str) -> String {
    let (recording, binary) = (path(recording), path("demo/logstat"));
    let input = ["-i", recording.to_str().unwrap(), "--symbols-from", binary.to_str().unwrap()];
    Sandbox::new().stdout(&[&arguments(flags)[..], &input, &["--no-inline", "--unnamed", "address"]].concat())
}

/// Call graphs keep their indentation. Elsewhere spacing is free, since perf has a least width for many columns.
fn significant_lines(text: &str) -> Vec<String> {
    let lines = text.lines().map(str::trim_end).filter(|line| !line.trim_matches(['#', ' ', '.']).is_empty());
    let spaced = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    lines.map(|line| if line.starts_with(&" ".repeat(12)) { line.to_owned() } else { spaced(line) }).collect()
}

#[test]
fn each_layout_is_perf_s() {
    let layouts = read_to_string(path("report/layouts.txt")).unwrap();
    let cases: Vec<_> = layouts.split("$ ").filter_map(|case| case.split_once('\n')).collect();
    assert!(cases.len() > 20);
    for (flags, expected) in cases {
        assert_eq!(significant_lines(&report_on("demo/perf.data", flags)), significant_lines(expected), "{flags}");
    }
}

#[test]
fn each_kind_of_recording_gives_perf_s_rows() {
    for name in ["pipe", "compressed", "threads", "group", "dwarf", "sched"] {
        let keys = if name == "sched" { "pid" } else { "comm,dso,sym" };
        let ours = report_on(&format!("recordings/{name}.data"), &format!("-n --no-children -g none --sort {keys}"));
        let perf = read_to_string(path(&format!("recordings/{name}.report.txt"))).unwrap();
        // perf 6.12 adds two empty columns for instructions a cycle.
        let mut expected: Vec<_> =
            data_lines(&perf).iter().map(|row| row.trim_end_matches(" - -").to_owned()).collect();
        let mut ours = data_lines(&ours);
        expected.sort();
        ours.sort();
        assert_eq!(ours, expected, "{name}");
    }
}

#[test]
fn tracepoints_sort_by_their_text_and_their_fields() {
    let script = read_to_string(path("recordings/sched.script.txt")).unwrap();
    let switches: Vec<&str> = script.lines().filter_map(|line| Some(line.split_once("sched_switch: ")?.1)).collect();
    let rows = |flags: &str| data_lines(&report_on("recordings/sched.data", &format!("--event sched_switch {flags}")));
    let count = |text: &str| switches.iter().filter(|switch| switch.contains(text)).count();

    let by_text = rows("-n");
    assert!(switches.iter().all(|&text| by_text.iter().any(|row| row.ends_with(&format!("% {} {text}", count(text))))));
    assert!(rows("-F sample,prev_state").contains(&format!("{} S", count("prev_state=S "))));
    assert!(rows("-F sample,sched_switch.prev_state/raw").contains(&format!("{} 1", count("prev_state=S "))));
    let priority = |switch: &&str| switch.rsplit_once("next_prio=").unwrap().1.parse::<u64>().unwrap();
    assert_eq!(rows("--weight next_prio -F period"), [switches.iter().map(priority).sum::<u64>().to_string()]);
}
