//! Real recordings from an aarch64 machine, against the answers that perf gave there.

use std::path::{Path, PathBuf};

use crate::support::{Sandbox, data_lines};

fn testdata(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata").join(relative)
}

/// What perfdig prints for one of `testdata/recordings`, and what perf printed.
fn both_answers(name: &str, command: &str, flags: &[&str]) -> (String, String) {
    let (recording, binary) = (testdata(&format!("recordings/{name}.data")), testdata("demo/logstat"));
    let common =
        [command, "--no-inline", "-i", recording.to_str().unwrap(), "--symbols-from", binary.to_str().unwrap()];
    let expected = std::fs::read_to_string(testdata(&format!("recordings/{name}.{command}.txt"))).unwrap();
    (Sandbox::new().stdout(&[&common, flags].concat()), expected)
}

/// A report's event counts and rows, without the empty IPC columns of perf 6.12. Rows that tie may be in any order.
fn report_content(report: &str) -> Vec<String> {
    let counts = report.lines().filter(|line| line.starts_with("# Event count")).map(String::from);
    let mut rows: Vec<_> = data_lines(report).iter().map(|row| row.trim_end_matches(" - -").to_owned()).collect();
    rows.sort();
    counts.chain(rows).collect()
}

#[test]
fn report_gives_perfs_rows() {
    for name in ["pipe", "compressed", "threads", "group", "dwarf", "sched"] {
        let keys = if name == "sched" { "pid" } else { "comm,dso,symbol" };
        let (ours, perfs) =
            both_answers(name, "report", &["--stdio", "-n", "--no-children", "-g", "none", "--sort", keys]);
        assert_eq!(report_content(&ours), report_content(&perfs), "{name}");
    }
}

#[test]
fn script_gives_perfs_text() {
    for name in ["pipe", "compressed", "threads", "group", "sched"] {
        let (ours, perfs) = both_answers(name, "script", &[]);
        assert_eq!(data_lines(&ours), data_lines(&perfs), "{name}");
    }
}

#[test]
fn unwound_stacks_are_perfs_and_reach_the_entry_point() {
    let (ours, perfs) = both_answers("dwarf", "script", &[]);
    // perf's unwinder drops the outermost frame.
    let (roots, rest): (Vec<_>, Vec<_>) = data_lines(&ours).into_iter().partition(|line| line.contains(" _start+"));
    assert_eq!(rest, data_lines(&perfs));
    assert_eq!(roots.len(), perfs.matches("cpu-clock:u:").count());
}

#[test]
fn the_demo_is_named_from_the_binary_beside_it() {
    for demo in ["demo/perf.data", "demo/slower/perf.data"] {
        let outcome = Sandbox::new().run(&["report", "-g", "none", "-i", testdata(demo).to_str().unwrap()]);
        assert_eq!((outcome.status, outcome.stderr.as_str()), (Some(0), ""), "{demo}");
        for name in ["[.] main", "[.] find_page", "[.] same_text (inlined)"] {
            assert!(outcome.stdout.contains(name), "{demo} lacks {name}:\n{}", outcome.stdout);
        }
    }
}
