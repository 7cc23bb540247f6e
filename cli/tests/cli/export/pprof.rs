//! `go tool pprof` and `go build -pgo` read the pprof export.

use std::process::Command;

use perfdig_testdata::{Recorder, SampleSpec};

use super::{awkward, consumer, output_of, recorded, recordings, reported, sum, with_stacks, words};
use crate::support::{Sandbox, tool};

fn go(sandbox: &Sandbox, args: &str) -> Command {
    let mut command = Command::new(tool("go/bin/go"));
    command.args(words(args)).current_dir(sandbox.path(""));
    command.env("GOCACHE", tool("go-cache")).env("GOPROXY", "off").env("GOTOOLCHAIN", "local").env("CGO_ENABLED", "0");
    command
}

/// Exports the recording, and runs pprof where there are no binaries.
fn pprof(sandbox: &Sandbox, flags: &str) -> String {
    let elsewhere = Sandbox::new();
    sandbox.stdout(&["export", "-o", elsewhere.path("cpu.pb.gz").to_str().unwrap()]);
    output_of(&mut go(&elsewhere, &format!("tool pprof {flags} cpu.pb.gz")))
}

#[test]
fn each_events_functions_have_the_reports_totals() {
    for sandbox in recordings() {
        let expected = reported(&sandbox, "perf.data");
        let mut events: Vec<&String> = expected.keys().map(|(event, _)| event).collect();
        events.dedup();
        let mut found = Vec::new();
        for event in events {
            let unit = if event.contains("clock") { "ns" } else { "count" };
            let top = pprof(&sandbox, &format!("-top -noinlines -nodefraction=0 -unit={unit} -sample_index={event}"));
            for row in top.lines().skip_while(|line| !line.contains("flat%")).skip(1) {
                let flat = row.split_whitespace().next().unwrap().trim_end_matches(unit).parse().unwrap();
                found.push((event.clone(), row.rsplit_once("%  ").unwrap().1.to_owned(), flat));
            }
        }
        assert_eq!(sum(found), expected);
    }
}

#[test]
fn values_labels_and_cut_stacks_are_as_documented() {
    let (sandbox, first_column) = (awkward(), "-top -nodefraction=0 -sample_index=samples");
    let raw = pprof(&sandbox, "-raw");
    for part in ["samples/count cpu-clock/nanoseconds[dflt] page-faults/count", "comm:[demo]", "pid:[7] tid:[8]"] {
        assert!(raw.contains(part), "{part}: {raw}");
    }
    assert!(pprof(&sandbox, first_column).contains("100% of 6 total"));
    assert!(pprof(&sandbox, &format!("{first_column} -tagfocus=tid=8")).contains("accounting for 3, 50.00%"));
    assert!(pprof(&sandbox, "-traces").contains("work\n             [truncated]\n---"));
}

#[test]
fn the_main_binary_and_inlined_lines_are_there() {
    let sandbox = recorded("demo/perf.data");
    let (raw, build_ids) = (pprof(&sandbox, "-raw"), sandbox.stdout(&["buildid-list"]));
    let id_and_path = build_ids.lines().find(|line| line.ends_with("/logstat")).unwrap();
    let first_mapping = raw.split("Mappings\n").nth(1).unwrap().lines().next().unwrap();
    assert!(id_and_path.split(' ').all(|part| first_mapping.contains(part)), "{first_mapping}");
    let source = std::fs::read_to_string(perfdig_testdata::path("demo/logstat.c")).unwrap();
    let start = |name: &str| source.lines().position(|line| line.contains(&format!("{name}("))).unwrap() + 1;
    let lines: Vec<&str> = raw.lines().collect();
    let [inner, outer] = lines.array_windows().find(|[line, _]| line.contains("M=1 same_text ")).unwrap();
    assert!(inner.contains(&format!(" s={}(", start("same_text"))), "{inner}");
    assert!(
        outer.trim().starts_with("find_page ") && outer.contains(&format!(" s={}(", start("find_page"))),
        "{outer}"
    );
}

/// The samples are made up, at the addresses where the real program says that it runs.
#[test]
fn the_go_compiler_inlines_what_the_profile_shows_to_be_hot() {
    let (sandbox, build_id) = (Sandbox::new(), [0x5a; 20]);
    sandbox.write("hot.go", std::fs::read(consumer("hot.go")).unwrap());
    let build = |flags: &str| {
        let mut command = go(&sandbox, &format!("build -gcflags=-m {flags}"));
        let output = command.arg(format!("-ldflags=-B 0x{}", "5a".repeat(20))).arg("hot.go").output().unwrap();
        let remarks = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{remarks}");
        remarks.contains("inlining call to hot")
    };
    assert!(!build("-o hot"));
    let printed = String::from_utf8(Command::new(sandbox.path("hot")).output().unwrap().stderr).unwrap();
    let stack: Vec<u64> = printed.lines().map(|address| address.parse().unwrap()).collect();
    let mut recorder = Recorder::for_machine(vec![with_stacks()], std::env::consts::ARCH, false);
    let base = if std::env::consts::ARCH == "x86_64" { 0x40_0000 } else { 0x1_0000 };
    recorder.comm(7, 7, b"hot").map(7, base..base + 0x10_0000, 0, b"/opt/hot", &build_id);
    for _ in 0..100 {
        recorder.sample(&SampleSpec::user(7, &stack));
    }
    sandbox.write("perf.data", recorder.file());
    sandbox.stdout(&words("export --symbols-from hot -o default.pgo"));
    assert!(build("-o tuned -pgo=default.pgo"));
}
