//! `timechart`, and the CPUs' tracks in a Chrome trace.

use serde_json::Value;

use super::Recorded;
use super::schedule::*;

#[test]
fn a_task_runs_waits_and_blocks_without_gaps() {
    let recorded = Recorded::busy_day();
    let expected = [
        "idle 6100 8900 0",
        "waiting 1000 1500 null",
        "running 1500 4500 1",
        "blocked 4500 9000 null",
        "waiting 9000 9250 null",
        "running 9250 11750 0",
        "sleeping 11750 20000 null",
    ];
    assert_eq!(recorded.rows("timechart --tid 11", "state start_ns end_ns cpu"), expected);
}

#[test]
fn an_idle_state_does_not_span_lost_records() {
    let mut schedule = Schedule::new(false);
    schedule.idle_state(0, 0, 2).lose_records(5000).idle_state(5100, 0, 1).idle_state(5300, 0, u32::MAX);
    let recorded = Recorded::new(&schedule);
    assert_eq!(recorded.rows("timechart", "value start_ns end_ns"), ["1 5100 5300"]);
    assert_eq!(recorded.run("timechart --highlight server --format csv").status, Some(2));
}

#[test]
fn the_picture_names_rows_and_spans_as_text() {
    let recorded = Recorded::busy_day();
    recorded.text("timechart --highlight 10000000");
    let svg = std::fs::read_to_string(recorded.0.path("output.svg")).unwrap();
    for part in [">CPU 1<", ">CPU 0 idle state<", ">&lt;batch&gt;[20]<", "<title>blocked: 4.500 ms from 1.004500 s<"] {
        assert!(svg.contains(part), "{part}");
    }
    assert!(!svg.contains("<batch>"));
    assert_eq!(svg.matches(r#"class="highlight""#).count(), 2, "one run, in its CPU's row and its task's");
    let narrowed = recorded.text("timechart -o - -T -p server");
    assert!(
        narrowed.contains(">server[10]<") && !narrowed.contains(">worker[11/10]<") && !narrowed.contains("idle state")
    );
}

#[test]
fn the_picture_grows_with_its_pixels_and_not_with_the_recording() {
    let mut schedule = Schedule::new(false);
    for turn in 0..10_000 {
        schedule.switch(turn * 20, 0, SERVER, PREEMPTED, IDLE).switch(turn * 20 + 10, 0, IDLE, 0, SERVER);
    }
    assert!((100..1000).contains(&Recorded::new(&schedule).text("timechart -o - -w 400").matches("<rect").count()));
}

#[test]
fn a_chrome_trace_has_cpu_tracks_and_an_arrow_for_each_wakeup() {
    let trace: Value = serde_json::from_str(&Recorded::busy_day().text("export --to chrome -o -")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let place = |event: &Value| {
        let names_it = |other: &&Value| other["name"] == "thread_name" && other["tid"] == event["tid"];
        let track = events.iter().find(names_it).unwrap()["args"]["name"].as_str().unwrap();
        format!("{track} at {}", event["ts"].as_u64().unwrap() - 1_000_000)
    };
    let runs = events.iter().filter(|event| event["cat"] == "cpu" && event["args"]["tid"] == WORKER);
    let runs: Vec<_> = runs.map(|run| format!("{} for {}", place(run), run["dur"])).collect();
    assert_eq!(runs, ["CPU 1 at 1500 for 3000", "CPU 0 at 9250 for 2500"]);
    let arrow = |start: &Value| {
        let end = events.iter().find(|end| end["ph"] == "f" && end["id"] == start["id"]).unwrap();
        format!("{} to {}", place(start), place(end))
    };
    let arrows: Vec<_> = events.iter().filter(|event| event["ph"] == "s").map(arrow).collect();
    let expected = [
        "CPU 0 at 1000 to CPU 1 at 1500",
        "CPU 0 at 2000 to CPU 0 at 3000",
        "CPU 0 at 9000 to CPU 0 at 9250",
        "CPU 0 at 11000 to CPU 0 at 11750",
    ];
    assert_eq!(arrows, expected);
}

#[test]
fn the_picture_is_not_written_under_the_name_of_another_format() {
    let recorded = Recorded::busy_day();
    for (flags, status) in [("-o t.png", 2), ("-o t.csv", 2), ("-o t.csv --format csv", 0), ("-o t.svg", 0)] {
        assert_eq!(recorded.run(&format!("timechart {flags}")).status, Some(status), "{flags}");
    }
}
