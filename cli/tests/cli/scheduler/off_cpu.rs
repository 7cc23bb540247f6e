//! `offcpu`, and `offcpu-time` as an event of the other commands.

use perfdig_testdata::{EventSpec, Recorder, SampleSpec};

use super::Recorded;
use super::schedule::*;
use crate::support::{Sandbox, data_lines};

#[test]
fn time_is_split_by_thread_stack_and_waker() {
    let recorded = Recorded::busy_day();
    // Each adds up to the time from the thread's first event to the end.
    let threads = ["12 3000 14000 0 1000", "11 5500 12750 0 750", "10 11250 8000 0 750", "20 11900 5000 3000 0"];
    assert_eq!(recorded.rows("offcpu --by thread", "tid on_cpu_ns blocked_ns preempted_ns delayed_ns"), threads);
    let stacks = ["pipe_read <- entry 8250", "io_schedule <- entry 4750", " 500"];
    assert_eq!(recorded.rows("offcpu --by stack --tid 11", "stack off_cpu_ns"), stacks);
    let wakers = ["[still blocked] 8250", "[interrupt] 4750", "server 500"];
    assert_eq!(recorded.rows("offcpu --by waker --tid 11", "waker off_cpu_ns"), wakers);
    assert_eq!(
        recorded.rows("offcpu --by thread --comms server --time 1.010,1.0115", "blocked_ns delayed_ns"),
        ["1000 500"]
    );
}

#[test]
fn switch_records_alone_account_for_a_lifetime() {
    let mut schedule = Schedule::of_records();
    schedule.record(0, SERVER, None).at(1000).fork((SERVER, SERVER), (SERVER, WORKER));
    schedule.record(1200, SERVER, Some(ASLEEP)).record(1300, WORKER, None).record(3000, WORKER, Some(PREEMPTED));
    schedule.record(4000, WORKER, None).record(4500, WORKER, Some(ASLEEP)).record(9000, WORKER, None);
    schedule.at(9500).sample(&SampleSpec { tid: WORKER, ..SampleSpec::user(SERVER, &[0x1000]) });
    schedule.at(11_000).exit(SERVER, WORKER);
    let recorded = Recorded::new(schedule.record(12_000, SERVER, None));
    let rows = recorded.rows("offcpu --by thread --tid 11", "on_cpu_ns blocked_ns preempted_ns delayed_ns");
    assert_eq!(rows, ["4200 4500 1000 300"]);
    assert!(recorded.run("offcpu").stderr.contains("the switches have no stacks"));
    let report = recorded.text("report --stdio --event offcpu-time -F period,pid");
    assert_eq!(data_lines(&report), ["10800000 10:server", "5800000 11:server"]);
    let folded = recorded.text("export --to folded -o - --event offcpu-time --tid 11");
    assert_eq!(folded, "server;[blocked] 4500000\nserver;[delayed] 300000\nserver;[preempted] 1000000\n");
    assert!(recorded.text("flamegraph --hot-cold -o -").contains("[preempted]"));
}

/// Two threads run for 1 ms and then wait for 1 ms. Only the server's clock keeps to its interval of 1 µs.
#[test]
fn a_hot_and_cold_graph_fills_in_what_the_clock_missed() {
    let mut schedule = Schedule::of_records();
    for (start, tid, samples) in [(0, SERVER, 990), (1000, BATCH, 400)] {
        schedule.record(start, tid, None);
        (0..samples).for_each(|tick| _ = schedule.at(start + tick).sample(&SampleSpec::user(tid, &[0x1000])));
        schedule.record(start + 1000, tid, Some(ASLEEP));
    }
    let recorded =
        Recorded::new(schedule.record(2000, SERVER, None).record(2000, SERVER, Some(ASLEEP)).record(3000, BATCH, None));
    assert!(!recorded.text("flamegraph --hot-cold -o - --tid 10").contains("<title>[not sampled]"));
    let graph = recorded.run("flamegraph --hot-cold -o - --tid 20");
    for title in ["&lt;batch&gt; (2.00 ms,", "[not sampled] (600"] {
        assert!(graph.stdout.contains(&format!("<title>{title}")), "{title}");
    }
    assert!(graph.stderr.contains("that cpu-clock missed"), "{}", graph.stderr);
    let report = recorded.text("report --stdio --event cpu-clock --event offcpu-time --tid 20 -F period");
    assert_eq!(data_lines(&report), ["400000", "1000000"]);
}

#[test]
fn a_switch_told_twice_counts_once() {
    let mut schedule = Schedule::new(false);
    schedule.record(0, SERVER, None).switch(1000, 0, SERVER, ASLEEP, WORKER);
    schedule.record(1001, SERVER, Some(ASLEEP)).record(1002, WORKER, None);
    // A task outside the recording comes next, so only a record tells of the server's return.
    schedule.switch(2000, 0, WORKER, PREEMPTED, 99).record(2001, WORKER, Some(PREEMPTED)).record(5000, SERVER, None);
    let recorded = Recorded::new(&schedule);
    assert_eq!(recorded.rows("offcpu --by stack", "comm count off_cpu_ns"), ["server 1 4000", "worker 1 3000"]);
    assert!(!recorded.run("offcpu").stderr.contains("left out"));
}

#[test]
fn the_derived_event_reaches_every_command_and_only_when_asked_for() {
    let recorded = Recorded::busy_day();
    let report = recorded.text("report --stdio --event offcpu-time --no-children -g none --tid 20 -F period,sym");
    assert_eq!(data_lines(&report), ["5000000 [k] pipe_read", "3000000 [k] irqentry_exit"]);
    let folded = "export --to folded -o - --event offcpu-time --tid 20";
    let stacks = recorded.text(folded).replace("_[k]", "");
    assert_eq!(stacks, "<batch>;entry;irqentry_exit 3000000\n<batch>;entry;pipe_read 5000000\n");
    recorded.text("export --to dataset -o kept --event offcpu-time");
    assert_eq!(recorded.text(&format!("{folded} -i kept")).replace("_[k]", ""), stacks);
    recorded.0.write("again.data", std::fs::read(recorded.0.path("perf.data")).unwrap());
    let diff = recorded.text("diff perf.data again.data --event offcpu-time --format json");
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&diff).unwrap()["total"]["before"].as_f64(),
        Some(45_250_000.0)
    );
    assert!(!recorded.text("report --stdio").contains("offcpu-time"));
}

#[test]
fn perfs_own_event_is_used_where_it_was_recorded() {
    let mut recorder = Recorder::new(vec![EventSpec::new("offcpu-time", 1, 10)]);
    recorder.comm(7, 7, b"reader");
    for period in [2_000_000, 5_000_000] {
        recorder.sample(&SampleSpec { period, ..SampleSpec::user(7, &[0x1000]) });
    }
    let recorded = Recorded(Sandbox::with_recording(&recorder.file()));
    recorded.0.write("kallsyms", KALLSYMS);
    assert_eq!(recorded.rows("offcpu --by thread", "comm blocked_ns max_ns on_cpu_ns"), ["reader 7000 5000 null"]);
}
