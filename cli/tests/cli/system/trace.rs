//! `perfdig trace`.

use perfdig_testdata::TracepointSpec;
use regex::Regex;

use super::{Tracer, assert_agrees, assert_says, lines, rows};
use crate::support::data_lines;

const READ: i64 = 0;
const FSYNC: i64 = 74;
const OPENAT: i64 = 257;

fn tracer(arch: &str) -> Tracer {
    let enter = TracepointSpec::new("raw_syscalls:sys_enter", "id,long args[6]:48").printing(r#""NR %ld", REC->id"#);
    Tracer::new(arch, &[enter, TracepointSpec::new("raw_syscalls:sys_exit", "id,ret").printing(r#""NR %ld", REC->id"#)])
}

impl Tracer {
    fn enter(&mut self, time: u64, tid: i32, number: i64) -> &mut Self {
        self.hit(time, tid, 0, &[number, if number == OPENAT { -100 } else { 3 }, 0x7ffd_0000_1000, 64, 0o644, 0, 0])
    }

    fn leave(&mut self, time: u64, tid: i32, number: i64, result: i64) -> &mut Self {
        self.hit(time, tid, 1, &[number, result])
    }
}

/// Two threads whose calls overlap.
fn overlapping() -> Tracer {
    let mut tracer = tracer("x86_64");
    tracer
        .leave(0, 7, 59, 0)
        .enter(10, 7, OPENAT)
        .leave(35, 7, OPENAT, -2)
        .enter(40, 7, OPENAT)
        .leave(140, 7, OPENAT, 3);
    tracer.enter(200, 8, FSYNC).enter(300, 7, READ).leave(450, 7, READ, 64).leave(5200, 8, FSYNC, 0);
    tracer.enter(6000, 7, READ).leave(6050, 7, READ, 0).enter(7000, 7, 231);
    tracer
}

#[test]
fn calls_have_perf_s_times_and_names() {
    let call = Regex::new(r"^.*?\): \S+ (\.\.\. \[continued\]: )?\w+").unwrap();
    let heads =
        |text: &str| data_lines(text).iter().filter_map(|line| Some(call.find(line)?.as_str().into())).collect();
    let commands = ["trace -i perf.data", "trace -i perf.data -T --failure", "trace -i perf.data --duration 0.12"];
    assert_agrees("trace", &overlapping().sandbox(), &commands, heads);
}

#[test]
fn the_summary_is_perf_s() {
    assert_agrees("trace-summary", &overlapping().sandbox(), &["trace -i perf.data -s --errno-summary"], data_lines);
}

#[test]
fn failures_have_their_names_and_pointers_all_their_bits() {
    let wanted = "0.010 ( 0.025 ms): server/7 openat(dfd: CWD, filename: 0x7ffd00001000, flags: 0x40, mode: 0644) \
        = -1 ENOENT (No such file or directory)";
    assert_eq!(lines(&overlapping().sandbox(), "trace --failure"), [wanted]);
}

/// The numbers are from the kernel's `syscall.tbl` files.
#[test]
fn names_are_those_of_the_recording_s_architecture() {
    for (arch, number, name) in [
        ("aarch64", 82, "fsync"),
        ("aarch64", 79, "newfstatat"),
        ("s390x", 118, "fsync"),
        ("s390x", 253, "fadvise64"),
        ("x86_64", 82, "rename"),
        ("armv7l", 118, "fsync"),
        ("x86_64", 9999, "syscall_9999"),
        ("vax", 82, "syscall_82"),
    ] {
        let sandbox = tracer(arch).enter(0, 7, number).leave(5, 7, number, 0).sandbox();
        assert_eq!(rows(&sandbox, "trace", "syscall duration_ns"), [format!("{name} 5000")], "{arch}");
        assert_eq!(rows(&sandbox, "trace -s", "syscall total_ns"), [format!("{name} 5000")], "{arch}");
    }
}

#[test]
fn each_recording_of_a_dataset_starts_at_zero() {
    let sandbox = overlapping().sandbox();
    let mut later = tracer("x86_64");
    later.enter(90_000, 7, FSYNC).leave(90_005, 7, FSYNC, 0).enter(90_030, 7, READ).leave(90_040, 7, READ, 0);
    sandbox.write("later.data", later.recorder.file());
    sandbox.stdout(&["export", "--to", "dataset", "-o", "both", "perf.data", "later.data"]);
    let (mut together, mut apart) = (lines(&sandbox, "trace -i both"), lines(&sandbox, "trace"));
    apart.extend(lines(&sandbox, "trace -i later.data"));
    together.sort();
    apart.sort();
    assert_eq!(together, apart);
}

#[test]
fn a_32_bit_process_has_its_own_numbers() {
    let mut tracer = tracer("x86_64");
    tracer.enter(0, 7, 3).leave(1, 7, 3, 0).recorder.map(7, 0xf7f0_0000..0xf7f0_2000, 0, b"[vdso]", &[]);
    assert_eq!(rows(&tracer.enter(10, 7, 3).leave(11, 7, 3, 0).sandbox(), "trace", "syscall"), ["close", "read"]);
}

#[test]
fn the_tracepoints_of_single_calls_serve_too() {
    let enter = TracepointSpec::new("syscalls:sys_enter_fsync", "__syscall_nr,fd");
    let mut tracer =
        Tracer::new("x86_64", &[enter, TracepointSpec::new("syscalls:sys_exit_fsync", "__syscall_nr,ret")]);
    let sandbox = tracer.hit(0, 7, 0, &[FSYNC, 5]).leave(9, 7, FSYNC, -5).sandbox();
    assert_eq!(rows(&sandbox, "trace", "syscall arguments duration_ns error"), ["fsync fd: 5 9000 EIO"]);
}

#[test]
fn lost_and_mismatched_events_give_no_duration() {
    let mut tracer = tracer("x86_64");
    tracer.enter(0, 7, READ).lose_records().leave(900_000, 7, READ, 1);
    let sandbox = tracer.enter(900_010, 7, READ).leave(990_000, 7, FSYNC, 0).hit(990_001, 7, 1, &[]).sandbox();
    assert_eq!(rows(&sandbox, "trace", "duration_ns"), ["null"; 4]);
    for note in ["2 calls had no recorded entry", "2 calls had no recorded exit", "lost 2", "1 sample left out"] {
        assert_says(&sandbox, "trace -s", 0, note);
    }
}

#[test]
fn hits_that_perf_thinned_out_are_not_paired() {
    let mut tracer = tracer("x86_64");
    tracer.enter(0, 7, READ).leave(5, 7, READ, 1).enter(10, 7, READ).period = 300;
    let sandbox = tracer.leave(5000, 7, READ, 1).enter(6000, 7, READ).leave(11_000, 7, READ, 1).sandbox();
    assert_eq!(rows(&sandbox, "trace", "duration_ns"), ["5000", "null", "null", "null", "null"]);
    assert_says(&sandbox, "trace -s", 0, "perf skipped 897 tracepoint hits");
}

#[test]
fn filters_choose_whole_calls() {
    let mut tracer = tracer("x86_64");
    for (start, cpus, result) in [(0, [0, 1], 1), (1000, [1, 1], -4), (2000, [1, 0], 3)] {
        tracer.cpu = cpus[0];
        tracer.enter(start, 7, READ).cpu = cpus[1];
        tracer.leave(start + 5, 7, READ, result);
    }
    let sandbox = tracer.enter(3000, 8, FSYNC).leave(3007, 8, FSYNC, 0).sandbox();
    for (flags, wanted) in [
        ("-C 0 -e re*", &["1 5000", "3 5000"][..]),
        ("--filter ret<0", &["-4 5000"]),
        ("-t 8", &["0 7000"]),
        ("-e !read", &["0 7000"]),
    ] {
        assert_eq!(rows(&sandbox, &format!("trace {flags}"), "result duration_ns"), wanted, "{flags}");
    }
    assert_eq!(lines(&sandbox, "trace -t 8 --format csv")[1..], ["2003000000,7000,worker,7,8,fsync,fd: 3,0,"]);
    assert!(rows(&sandbox, "trace -t 9", "result").is_empty());
    assert_says(&sandbox, "trace -e raed", 1, "no system call `raed`");
}
