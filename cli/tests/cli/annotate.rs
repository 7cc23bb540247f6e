//! `annotate`: shares against perf's, instructions against objdump's, and lines against addr2line's.

mod kernel;

use std::path::Path;
use std::time::{Duration, SystemTime};

use perfdig_testdata::{EventSpec, Recorder, SampleSpec};
use serde_json::{Value, json};

use crate::support::{Sandbox, data_lines};
use crate::symbols::programs::{Program, tick};

const BASE: u64 = 0x7f00_0000;
const SOURCES_HERE: [&str; 2] = ["--source-map", "/build=src"];

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(perfdig_testdata::path("annotate").join(name)).unwrap()
}

fn fixture_text(name: &str) -> String {
    String::from_utf8(fixture(name)).unwrap()
}

/// A recording with samples at these addresses of the library for `target`, each with its period.
/// Two processes take turns, and have the library in different places.
pub fn recorded(target: &str, samples: &[(u64, u64)]) -> Sandbox {
    let mut recorder = Recorder::for_machine(vec![EventSpec::cpu_clock()], target, false);
    let base = |pid: i32| BASE + 0x10_0000 * pid as u64;
    for pid in [7, 8] {
        recorder.map(pid, base(pid)..base(pid) + 0x1000, 0, b"/opt/calls.so", &[0xab, 0xcd, 0xef, 0x01]);
    }
    for (&(address, period), pid) in samples.iter().zip([7, 8].into_iter().cycle()) {
        recorder.sample(&SampleSpec { period, ..SampleSpec::user(pid, &[base(pid) + address]) });
    }
    let sandbox = Sandbox::with_recording(&recorder.file());
    sandbox.write("src/calls.c", fixture("calls.c"));
    sandbox.write("calls.so", fixture(&format!("{target}.so")));
    sandbox
}

fn document(sandbox: &Sandbox, args: &[&str]) -> Value {
    serde_json::from_str(&sandbox.stdout(&[&["annotate", "--format", "json"], args].concat())).unwrap()
}

/// The depth, inlined function, number, share and own samples of each sampled line of the first function.
fn sampled_lines(document: &Value) -> Value {
    let lines = document["functions"][0]["lines"].as_array().unwrap().iter().filter(|line| line["samples"] != 0);
    lines.map(|line| json!(["depth", "inlined", "line", "percent", "own_samples"].map(|key| &line[key]))).collect()
}

fn demo() -> String {
    perfdig_testdata::path("demo/perf.data").to_str().unwrap().to_owned()
}

#[test]
fn instructions_have_perfs_shares() {
    let mut found = Vec::new();
    for function in ["merge", "put_number", "find_page"] {
        for line in data_lines(&Sandbox::new().stdout(&["annotate", "-i", &demo(), "--stdio", "-s", function])) {
            if let [share, ":", address, ..] = line.split(' ').collect::<Vec<_>>()[..] {
                found.push(format!("{function} {} {share}", address.trim_end_matches(':')));
            }
        }
    }
    assert_eq!(found, fixture_text("demo.txt").lines().collect::<Vec<_>>());
}

#[test]
fn with_no_name_the_hottest_functions_come_with_the_reports_shares() {
    let (sandbox, demo) = (Sandbox::new(), demo());
    let report = ["report", "-i", &demo, "--no-children", "-g", "none", "-s", "sym", "--format", "json"];
    let report: Value = serde_json::from_str(&sandbox.stdout(&report)).unwrap();
    let shares = |list: &Value| -> Vec<_> {
        list.as_array().unwrap().iter().map(|row| json!([row["symbol"], row["overhead"], row["samples"]])).collect()
    };
    let (expected, annotated) = (shares(&report["rows"]), shares(&document(&sandbox, &["-i", &demo])["functions"]));
    assert_eq!((annotated.len(), &annotated[..5]), (expected.len().min(10), &expected[..5]));
    assert_eq!(shares(&document(&sandbox, &["-i", &demo, "--percent-limit", "20"])["functions"]), expected[..2]);
}

#[test]
fn instructions_and_their_targets_are_objdumps() {
    let target_of = |text: &str| Some(text.split_once('<')?.1.split_once('>')?.0.trim_start_matches('&').to_owned());
    for (target, start) in [("x86_64", 0x2b0), ("i386", 0x1d0), ("aarch64", 0x2f0)] {
        let (ours, theirs) = (document(&recorded(target, &[(start, 1)]), &[]), fixture_text(&format!("{target}.txt")));
        let ours = ours["functions"][0]["instructions"].as_array().unwrap();
        assert_eq!(ours.len(), theirs.lines().count(), "{target}");
        for (ours, line) in ours.iter().zip(theirs.lines()) {
            let ((address, theirs), text) =
                (line.trim().split_once(":\t").unwrap(), ours["instruction"].as_str().unwrap());
            assert_eq!(ours["address"], format!("0x{address}"));
            // objdump has its own names for padding, and names whatever precedes the page of an `adrp`.
            if !["xchg", "nop", "adrp"].iter().any(|odd| theirs.starts_with(odd)) {
                let mnemonic = theirs.split_whitespace().next().unwrap();
                let size_suffix = text.split(' ').next().unwrap().strip_prefix(mnemonic);
                assert!(matches!(size_suffix, Some("" | "l" | "q")), "{target}: {text} for {line}");
                assert_eq!(target_of(text), target_of(theirs), "{target}: {line}");
            }
        }
    }
    let intel = recorded("x86_64", &[(0x2b0, 1)]).stdout(&["annotate", "-M", "intel", "--asm-raw"]);
    assert!(data_lines(&intel).contains(&"0.00 : 2b2: 48 83 ec 08 sub rsp,0x8".into()), "{intel}");
}

#[test]
fn a_line_counts_what_is_inlined_there_on_every_architecture() {
    // As addr2line has them: line 9 in `mix`, inlined at line 15; then line 15 itself.
    for (target, inlined, own) in [("x86_64", 0x2c0, 0x2cd), ("aarch64", 0x318, 0x320)] {
        let sandbox = recorded(target, &[(inlined, 10), (inlined, 20), (own, 10)]);
        let lines = sampled_lines(&document(&sandbox, &SOURCES_HERE));
        assert_eq!(lines, json!([[0, null, 15, 100.0, 1], [1, "mix", 9, 75.0, 2]]), "{target}");
        let text = data_lines(&sandbox.stdout(&[&["annotate", "mix"], &SOURCES_HERE[..]].concat()));
        for line in ["| mix (inlined) calls.c", "75.00 | 9 return counter ^ (value >> 3);"] {
            assert!(text.contains(&line.into()), "{line} in {text:#?}");
        }
    }
    let sandbox = recorded("riscv64", &[(0x304, 30), (0x30c, 10)]);
    let lines = sampled_lines(&document(&sandbox, &[]));
    assert_eq!(lines, json!([[0, null, 14, 25.0, 1], [0, null, 15, 75.0, 0], [1, "mix", 9, 75.0, 1]]));
    let outcome = sandbox.run(&["annotate", "work"]);
    assert!(outcome.stderr.contains("calls.so has source lines only"), "{}", outcome.stderr);
    assert!(!outcome.stdout.contains("304:"), "{}", outcome.stdout);
}

#[test]
fn shares_are_of_what_percent_type_says() {
    // The last sample is in `helper`.
    let sandbox = recorded("x86_64", &[(0x2c0, 30), (0x2cd, 10), (0x2a0, 60)]);
    for (kind, share) in
        [("local-period", "75.0"), ("local-hits", "50.0"), ("global-period", "30.0"), ("global-hits", "33.3333")]
    {
        let csv = sandbox.stdout(&["annotate", "work", "--percent-type", kind, "--format", "csv"]);
        let row = csv.lines().find(|row| row.contains(",0x2c0,")).unwrap();
        assert!(row.starts_with("cpu-clock,work,calls.so,"), "{row}");
        assert!(row.ends_with(&format!(",/build/calls.c,9,mix,{share},1,30")), "{kind}: {row}");
    }
    let text = data_lines(&sandbox.stdout(&["annotate", "work", "-n", "--show-total-period", "--no-source"]));
    assert!(text.contains(&"25.00 1 10 : 2cd: call 0x2a0 <helper>".into()), "{text:#?}");
    assert!(!text.iter().any(|line| line.contains("calls.c")), "{text:#?}");
}

fn set_age(path: &Path, seconds: u64) {
    let file = std::fs::File::options().write(true).open(path).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(seconds)).unwrap();
}

#[test]
fn source_that_is_not_the_builds_is_flagged() {
    let original = fixture_text("calls.c");
    let without_gaps = original.replace("\n\n", "\n//\n");
    for (text, is_newer, note) in [
        (original.clone(), false, None),
        (format!("\u{feff}{}", original.replace('\n', "\r\n")), false, None),
        (original.clone(), true, Some("may not match the build: it is newer than calls.so")),
        (original[..200].to_owned(), false, Some("does not match the build: it has no line")),
        (format!("// a new line\n{without_gaps}"), false, Some("`work` is no longer on line 12")),
    ] {
        let sandbox = recorded("x86_64", &[(0x2c0, 1)]);
        set_age(&sandbox.write("src/calls.c", &text), if is_newer { 0 } else { 2000 });
        set_age(&sandbox.path("calls.so"), 1000);
        let outcome = sandbox.run(&[&["annotate"], &SOURCES_HERE[..]].concat());
        assert!(
            note.map_or(outcome.stderr.is_empty(), |note| outcome.stderr.contains(note)),
            "{note:?}: {}",
            outcome.stderr
        );
        assert_eq!(outcome.stdout.contains("(changed?) calls.c"), note.is_some(), "{note:?}");
    }
    let missing = recorded("x86_64", &[(0x2c0, 1)]).run(&["annotate"]);
    assert!(missing.stderr.contains("no source text for /build/calls.c; --source-map"), "{}", missing.stderr);
}

#[test]
fn an_edit_right_after_the_build_is_flagged_though_it_moves_no_line() {
    let sandbox = Sandbox::new();
    let program = Program::build(&sandbox, "bin/app", "app.c", "int main() { return 1; }\n", "-g");
    sandbox.write("perf.data", program.recording(&[program.address("main")]).file());
    let is_flagged = || sandbox.stdout(&["annotate", "--symbols-from", "bin"]).contains("(changed?) app.c");
    assert!(!is_flagged());
    tick();
    sandbox.write("src/app.c", "int main() { return 2; }\n");
    assert!(is_flagged());
}

#[test]
fn a_bundle_brings_code_and_sources() {
    let (maker, reader) = (Sandbox::new(), Sandbox::new());
    let source = std::fs::read(perfdig_testdata::path("demo/logstat.c")).unwrap();
    maker.write("testdata/demo/logstat.c", source);
    let bundle = reader.path("demo.perfdig");
    maker.stdout(&["bundle", "create", "-i", &demo(), "--sources", "-o", bundle.to_str().unwrap()]);
    let text = reader.stdout(&["annotate", "-i", "demo.perfdig", "find_page"]);
    assert!(text.contains("if (same_text(page->path, path)) return page;") && text.contains("ret"), "{text}");
}

#[test]
fn generated_code_comes_from_its_jitdump() {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock()]);
    let header = recorder.fields().u32(0x4a69_5444).u32(1).u32(40).u32(62).u32(0).i32(7).u64(0).u64(0);
    // inc %rax; jmp to the start.
    let load =
        recorder.fields().i32(7).i32(7).words(&[0x1000, 0x1000, 5, 1]).raw(b"spin\x1b\0\x48\xff\xc0\xeb\xfb").bytes;
    let dump = header.u32(0).u32(16 + load.len() as u32).u64(1).raw(&load).bytes;
    recorder.map(7, 0x9000..0xa000, 0, b"/elsewhere/jit-7.dump", &[]).jit_map(7, 0x1000..0x8000);
    recorder.sample(&SampleSpec::user(7, &[0x1003])).sample(&SampleSpec::user(7, &[0x1001]));
    let sandbox = Sandbox::with_recording(&recorder.file());
    sandbox.write("jit-7.dump", dump);
    let outcome = sandbox.run(&["annotate"]);
    assert_eq!(data_lines(&outcome.stdout)[2..], ["50.00 : 1000: inc %rax", "50.00 : 1003: jmp 0x1000 <spin\\x1b>"]);
    assert!(outcome.stderr.contains("1 sample in `spin\\x1b` fell inside an instruction"), "{}", outcome.stderr);
}

#[test]
fn what_cannot_be_annotated_is_explained() {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock()]);
    recorder.jit_map(7, 0x1000..0x8000).sample(&SampleSpec::user(7, &[0x1003]));
    let mapped = Sandbox::with_recording(&recorder.file());
    mapped.write("perf-7.map", "1000 100 spin\n");
    let (whole, bare) = (recorded("x86_64", &[(0x2c0, 1)]), recorded("x86_64", &[(0x2c0, 1)]));
    std::fs::remove_file(bare.path("calls.so")).unwrap();
    for (sandbox, args, status, advice) in [
        (&whole, &["Wor"][..], 1, "no sample is in a function called `Wor`; similar names: work"),
        (&whole, &["helper"], 1, "the hottest: work"),
        (&whole, &["work", "-s", "work"], 2, "cannot be used with"),
        (&whole, &["--tui"], 2, "--tui needs a terminal"),
        (&whole, &["--format", "csv", "--asm-raw"], 2, "are for text"),
        (&mapped, &["spin"], 1, "a perf map holds names but no code"),
        (&bare, &[], 1, "`perfdig symbols` tells why"),
    ] {
        let outcome = sandbox.run(&[&["annotate"], args].concat());
        assert_eq!((outcome.status, &*outcome.stdout), (Some(status), ""), "{args:?}");
        assert!(outcome.stderr.contains(advice), "{args:?}: {}", outcome.stderr);
    }
}

#[test]
fn a_long_function_starts_with_its_hottest_lines() {
    let sandbox = Sandbox::new();
    let body = "    sink += 3;\n".repeat(60);
    sandbox.write("long.c", format!("volatile int sink;\nvoid work(void) {{\n{body}}}\n"));
    let build =
        "cc -g -shared -fPIC -Wl,--build-id=0xabcdef01 long.c -o long.so; objdump -dl long.so | grep -A1 'long.c:50'";
    let listing = std::process::Command::new("sh").args(["-ec", build]).current_dir(sandbox.path("")).output().unwrap();
    let listing = String::from_utf8(listing.stdout).unwrap();
    let address = u64::from_str_radix(listing.lines().nth(1).unwrap().split(':').next().unwrap().trim(), 16).unwrap();
    let mut recorder = Recorder::for_machine(vec![EventSpec::cpu_clock()], std::env::consts::ARCH, false);
    recorder.map(7, BASE..BASE + 0x10000, 0, b"/opt/long.so", &[0xab, 0xcd, 0xef, 0x01]);
    sandbox.write("perf.data", recorder.sample(&SampleSpec::user(7, &[BASE + address])).file());
    assert_eq!(
        data_lines(&sandbox.stdout(&["annotate"]))[2..4],
        ["> the hottest lines", "100.00 > long.c:50 sink += 3;"]
    );
}
