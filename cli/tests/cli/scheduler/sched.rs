//! `sched latency`, `timehist` and `map`.

use std::process::Command;

use super::Recorded;
use super::schedule::*;
use crate::support::data_lines;

const AS_IN_PERF: [&str; 12] = [
    "latency",
    "latency -p --sort max",
    "timehist",
    "timehist --no-call-graph --wakeups --next --state",
    "timehist --max-stack 1 --show-prio --migrations --pre-migrations",
    "timehist --no-call-graph --cpu-visual --wakeups",
    "timehist --no-call-graph --tid 11 --wakeups",
    "timehist --no-call-graph --idle-hist",
    "timehist --no-call-graph --cpu 1",
    "map",
    "map --compact",
    "map --task-name work --fuzzy-name",
];

/// See `testdata/scheduler/README.md`.
#[test]
fn reports_print_as_in_perf() {
    let (recorded, path) = (Recorded::busy_day(), perfdig_testdata::path("scheduler/busy-day.txt"));
    if let Some(perf) = std::env::var_os("REMAKE_WITH_PERF") {
        let answer = |flags: &str| {
            let symbols = if flags.starts_with("timehist") { &["--kallsyms", "kallsyms"][..] } else { &[] };
            let mut command = Command::new(&perf);
            command.arg("sched").args(flags.split(' ')).args(symbols).current_dir(recorded.0.path(""));
            format!("$ {flags}\n{}", String::from_utf8(command.output().unwrap().stdout).unwrap())
        };
        std::fs::write(&path, AS_IN_PERF.map(answer).concat()).unwrap();
    }
    let ours = AS_IN_PERF.map(|flags| format!("$ {flags}\n{}", recorded.text(&format!("sched -i perf.data {flags}"))));
    let (ours, perfs) = (data_lines(&ours.concat()), data_lines(&std::fs::read_to_string(path).unwrap()));
    ours.iter().zip(&perfs).for_each(|(ours, perfs)| assert_eq!(ours, perfs));
    assert_eq!(ours.len(), perfs.len());
}

#[test]
fn threads_that_exit_keep_their_names_and_times() {
    let mut schedule = Schedule::new(false);
    schedule.switch(0, 0, IDLE, 0, WORKER).switch(1000, 0, WORKER, PREEMPTED, OTHER_WORKER);
    schedule.at(2500).exit(SERVER, OTHER_WORKER);
    schedule.switch(3000, 0, OTHER_WORKER, DEAD, WORKER).at(6500).exit(SERVER, WORKER);
    let recorded = Recorded::new(schedule.switch(7000, 0, WORKER, DEAD, IDLE).switch(9000, 0, IDLE, 0, SERVER));
    let lines = recorded.rows("sched timehist --pid 10", "comm tid state wait_ns run_ns");
    assert_eq!(lines, ["worker 11 R null 1000", "worker 12 X null 2000", "worker 11 X 2000 4000"]);
    assert_eq!(recorded.rows("sched timehist --summary", "tid count run_ns"), ["11 2 5000", "12 1 2000"]);
    assert_eq!(recorded.rows("offcpu --by thread", "tid off_cpu_ns"), ["11 2000", "12 0"]);
}

#[test]
fn the_summary_sums_runs_waits_and_idle_time() {
    let recorded = Recorded::busy_day();
    let columns = "tid count run_ns min_run_ns max_run_ns sleep_ns iowait_ns preempt_ns delay_ns migrations";
    let expected = [
        "20 2 11900 1400 10500 0 0 3000 3000 0",
        "10 2 11250 3000 8250 8750 0 0 750 0",
        "11 2 5500 2500 3000 0 4750 0 750 1",
        "12 1 3000 3000 3000 0 0 0 1000 0",
    ];
    assert_eq!(recorded.rows("sched timehist -s", columns), expected);
    let text = data_lines(&recorded.text("sched timehist --with-summary"));
    for line in ["worker[12/10] -1 1 3.000 3.000 3.000 3.000 0.00 0", "CPU 0 idle for 3.250 msec ( 16.25%)"] {
        assert!(text.iter().any(|ours| ours == line), "{line}: {text:#?}");
    }
    let idle = data_lines(&recorded.text("sched timehist --idle-hist --summary"));
    assert!(idle.contains(&"3.250 1 pipe_read <- entry".into()), "{idle:#?}");
}

#[test]
fn filters_choose_among_whole_pairs() {
    let recorded = Recorded::busy_day();
    for (filter, expected) in [
        ("--comms worker", &["12 1 1000", "11 2 750"][..]),
        ("--cpu 1", &["20 2 3000", "11 1 500"]),
        ("--time 1.009,", &["10 1 750", "11 1 250"]),
        ("--focus io_schedule", &["11 1 250"]),
        ("--filter prev_pid==10", &["10 1 750"]),
    ] {
        assert_eq!(
            recorded.rows(&format!("sched latency -p {filter}"), "tid count total_delay_ns"),
            expected,
            "{filter}"
        );
    }
    assert_eq!(recorded.rows("sched timehist --tid 20 --time 1.005,1.007", "time_ns run_ns"), ["7000 2000"]);
    assert_eq!(recorded.run("sched latency --event sched_switch").status, Some(2));
}

#[test]
fn a_listing_is_one_rectangle_however_many_batches_it_takes() {
    let mut schedule = Schedule::new(false);
    for turn in 0..5000 {
        schedule.switch(turn * 20, 0, SERVER, PREEMPTED, BATCH).switch(turn * 20 + 10, 0, BATCH, PREEMPTED, SERVER);
    }
    let recorded = Recorded::new(&schedule);
    let text = recorded.text("sched map --format csv");
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[9999][0], &rows[9999][2]), (10_000, "1099990000", "server"));
    assert_eq!(recorded.rows("sched timehist", "run_ns")[1..], vec!["10"; 9999]);
}

#[test]
fn a_task_outside_the_recording_gets_no_delay() {
    let mut schedule = Schedule::new(false);
    schedule.switch(0, 0, SERVER, PREEMPTED, 98).wake(2000, 0, SERVER, 99).switch(3000, 0, SERVER, PREEMPTED, 98);
    // Task 99 ran at some time that the recording cannot know, and has been woken again since.
    let recorded = Recorded::new(schedule.switch(900_000, 0, SERVER, ASLEEP, 99));
    assert_eq!(recorded.rows("sched latency -p", "tid max_delay_ns"), ["98 0"]);
    assert!(recorded.run("sched latency").stderr.contains("add --switch-events"));
}

#[test]
fn spans_with_a_missing_end_are_counted_and_left_out() {
    let mut schedule = Schedule::new(false);
    schedule.switch(0, 0, IDLE, 0, SERVER).switch(1000, 0, SERVER, PREEMPTED, BATCH).lose_records(900_000);
    schedule.switch(900_100, 0, BATCH, PREEMPTED, SERVER).switch(900_400, 0, SERVER, ASLEEP, BATCH);
    let recorded = Recorded::new(&schedule);
    let lines = recorded.rows("sched timehist", "tid wait_ns run_ns");
    assert_eq!(lines, ["0 null null", "10 null 1000", "20 null null", "10 null 300"]);
    assert_eq!(recorded.rows("sched latency", "tid max_delay_ns"), ["20 300", "10 0"]);
    let notes = recorded.run("sched latency").stderr;
    assert!(notes.contains("2 time spans left out") && notes.contains("(-m)"), "{notes}");
}

#[test]
fn switches_that_perf_thinned_out_are_not_paired() {
    let mut schedule = Schedule::new(false);
    schedule.switch(0, 0, IDLE, 0, SERVER).switch(100, 0, SERVER, PREEMPTED, BATCH).period = 51;
    schedule.switch(50_000, 0, BATCH, PREEMPTED, SERVER).switch(90_000, 0, SERVER, PREEMPTED, BATCH);
    let recorded = Recorded::new(&schedule);
    let lines = recorded.rows("sched timehist", "tid wait_ns run_ns");
    assert_eq!(lines, ["0 null null", "10 null 100", "20 null null", "10 null null"]);
    assert!(recorded.run("sched latency").stderr.contains("perf skipped 100 tracepoint hits"));
}

#[test]
fn a_recording_of_some_cpus_says_so() {
    let mut schedule = Schedule::new(false);
    let recorded = Recorded::new(schedule.switch(0, 0, IDLE, 0, SERVER).switch(100, 0, SERVER, PREEMPTED, BATCH));
    assert!(recorded.run("sched latency").stderr.contains("on only 1 of 2 CPUs"));
    assert_eq!(Recorded::busy_day().run("sched latency").stderr, "");
}

#[test]
fn idle_time_is_given_only_where_it_was_seen() {
    let mut schedule = Schedule::new(false);
    for time in [0, 1000, 2000] {
        schedule.switch(time, 0, SERVER, ASLEEP, IDLE);
    }
    let (one_command, busy_day) = (Recorded::new(&schedule), Recorded::busy_day());
    for (recorded, flags) in [(&one_command, "-s"), (&busy_day, "-s --prio 0-99"), (&busy_day, "-s --focus pipe_read")]
    {
        assert!(!recorded.text(&format!("sched timehist {flags}")).contains("idle for"), "{flags}");
    }
    for report in ["latency", "timehist", "map"] {
        assert!(one_command.run(&format!("sched {report}")).stderr.contains("only some tasks were"), "{report}");
    }
    busy_day.0.write("one.data", schedule.recorder.file());
    busy_day.0.stdout(&["export", "--to", "dataset", "-o", "both", "perf.data", "one.data"]);
    assert!(!busy_day.text("sched timehist -s -i both").contains("idle for"));
}

#[test]
fn an_empty_report_says_why() {
    let recorded = Recorded::busy_day();
    for report in ["sched latency", "sched timehist", "sched timehist -s", "sched map", "offcpu"] {
        let says_so = |name| recorded.run(&format!("{report} --comms {name}")).stderr.contains("none passes");
        assert_eq!(["absent", "worker"].map(says_so), [true, false], "{report}");
    }
}

#[test]
fn no_span_reaches_from_one_recording_of_a_dataset_into_the_next() {
    let (recorded, mut later) = (Recorded::busy_day(), Schedule::new(false));
    later.switch(500_000, 0, IDLE, 0, SERVER).switch(501_000, 0, SERVER, PREEMPTED, BATCH);
    recorded.0.write("later.data", later.switch(502_000, 0, BATCH, ASLEEP, SERVER).recorder.file());
    recorded.0.stdout(&["export", "--to", "dataset", "-o", "both", "perf.data", "later.data"]);
    for (line, columns) in
        [("offcpu --by thread", "tid off_cpu_ns on_cpu_ns"), ("sched timehist", "tid wait_ns run_ns")]
    {
        let rows = |input| recorded.rows(&format!("{line} -i {input}"), columns);
        let mut answers = [rows("both"), [rows("perf.data"), rows("later.data")].concat()];
        answers.iter_mut().for_each(|rows| rows.sort());
        assert_eq!(answers[0], answers[1], "{line}");
    }
    assert!(recorded.text("sched timehist -s -i both").contains("scheduling time (msec): 22.000"));
    assert!(recorded.run("timechart -i both").stderr.contains("several recordings"));
}
