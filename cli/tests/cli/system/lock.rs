//! `perfdig lock`.

use perfdig_testdata::TracepointSpec;

use super::{Tracer, assert_agrees, assert_says, lines, rows};
use crate::support::data_lines;

const SEMAPHORE: i64 = 0xffff_8880_0000_1000_u64 as i64;
const MUTEX: i64 = SEMAPHORE + 0x1000;
const BEGIN: usize = 0;
const END: usize = 1;

fn waits() -> Tracer {
    let begin = TracepointSpec::new("lock:contention_begin", "lock_addr,flags");
    let mut tracer = Tracer::new("x86_64", &[begin, TracepointSpec::new("lock:contention_end", "lock_addr,ret")]);
    tracer.stack = vec!["rwsem_down_write_slowpath", "down_write_killable", "vm_mmap_pgoff", "do_syscall_64"];
    tracer.hit(0, 7, BEGIN, &[SEMAPHORE, 4]).hit(100, 8, BEGIN, &[SEMAPHORE, 4]);
    tracer.hit(1500, 7, END, &[SEMAPHORE, 0]).hit(4100, 8, END, &[SEMAPHORE, 0]);
    // A mutex that spins, and then sleeps.
    tracer.stack = vec!["perf_trace_contention_begin", "__mutex_lock.constprop.0", "pipe_write", "do_syscall_64"];
    tracer.hit(5000, 7, BEGIN, &[MUTEX, 33]).hit(5020, 7, BEGIN, &[MUTEX, 32]).hit(5070, 7, END, &[MUTEX, 0]);
    tracer
}

#[test]
fn waits_by_thread_and_by_lock_are_perf_s() {
    let commands = [
        "lock report -i perf.data",
        "lock -i perf.data report -t -k wait_min -F contended,wait_min",
        "lock contention -i perf.data -t",
        "lock contention -i perf.data -l -E 1",
    ];
    assert_agrees("lock", &waits().sandbox(), &commands, data_lines);
}

#[test]
fn the_caller_is_the_function_that_took_the_lock() {
    let sandbox = waits().sandbox();
    let wanted =
        ["2 5.50 ms 4.00 ms 2.75 ms rwsem:W vm_mmap_pgoff+0x10", "1 70.00 us 70.00 us 70.00 us mutex pipe_write+0x10"];
    assert_eq!(lines(&sandbox, "lock contention --kallsyms kallsyms")[1..], wanted);
    for (flags, total) in [("-Y rwsem", "5500000"), ("-L ffff888000002000", "70000"), ("--focus pipe_", "70000")] {
        assert_eq!(rows(&sandbox, &format!("lock contention --kallsyms kallsyms {flags}"), "total_ns"), [total]);
    }
    assert_says(&sandbox, "lock contention -Y futex", 2, "no type of lock");
}

#[test]
fn a_thread_that_has_ended_keeps_its_name() {
    let mut tracer = waits();
    tracer.recorder.exit(7, 8);
    assert_eq!(rows(&tracer.sandbox(), "lock contention -t", "tid comm"), ["8 worker", "7 server"]);
}

#[test]
fn unpaired_waits_are_counted_but_not_timed() {
    let mut tracer = waits();
    tracer.hit(6000, 7, END, &[MUTEX, 0]).hit(7000, 7, BEGIN, &[MUTEX, 32]).lose_records();
    let sandbox = tracer.hit(900_000, 7, END, &[MUTEX, 0]).sandbox();
    assert_eq!(rows(&sandbox, "lock report -Y mutex", "contended acquired total_ns"), ["2 1 70000"]);
    assert_says(&sandbox, "lock report", 0, "1 wait had no recorded end");
    assert_says(&sandbox, "lock report", 0, "1 wait had no recorded beginning");
}
