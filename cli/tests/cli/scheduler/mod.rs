//! `perfdig sched`, `offcpu` and `timechart`. Expected values are perf's, or follow from the made-up schedule.

mod off_cpu;
mod pictures;
mod sched;
mod schedule;

use perfdig_testdata::{EventSpec, Recorder, SampleSpec};
use serde_json::Value;

use self::schedule::{KALLSYMS, Schedule};
use crate::support::{Outcome, Sandbox};

struct Recorded(Sandbox);

impl Recorded {
    fn new(schedule: &Schedule) -> Self {
        let sandbox = Sandbox::with_recording(&schedule.recorder.file());
        sandbox.write("kallsyms", KALLSYMS);
        Self(sandbox)
    }

    fn busy_day() -> Self {
        Self::new(Schedule::new(false).busy_day())
    }

    fn run(&self, line: &str) -> Outcome {
        self.0.run(&line.split(' ').chain(["--kallsyms", "kallsyms"]).collect::<Vec<_>>())
    }

    #[track_caller]
    fn text(&self, line: &str) -> String {
        let outcome = self.run(line);
        assert_eq!(outcome.status, Some(0), "{line}: {}", outcome.stderr);
        outcome.stdout
    }

    /// These columns of each row, with a space between them. Nanoseconds become the schedule's microseconds.
    #[track_caller]
    fn rows(&self, line: &str, columns: &str) -> Vec<String> {
        let document: Value = serde_json::from_str(&self.text(&format!("{line} --format json"))).unwrap();
        let cell = |row: &Value, column: &str| match row.get(column).unwrap() {
            Value::Number(time) if column.ends_with("_ns") => {
                (time.as_u64().unwrap() % 1_000_000_000 / 1000).to_string()
            }
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let row = |row| columns.split(' ').map(|column| cell(row, column)).collect::<Vec<_>>().join(" ");
        document["rows"].as_array().unwrap().iter().map(row).collect()
    }
}

#[test]
fn a_recording_without_switches_is_told_how_to_get_them() {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock()]);
    let sandbox = Sandbox::with_recording(&recorder.sample(&SampleSpec::user(7, &[0x1000])).file());
    for (line, advice) in [
        ("sched latency", "`perf sched record -- COMMAND`"),
        ("sched timehist", "`perf sched record -- COMMAND`"),
        ("sched map", "`perf sched record -- COMMAND`"),
        ("timechart", "`perf timechart record -- COMMAND`"),
        ("offcpu", "`perf record -g --switch-events"),
        ("report --event offcpu-time", "`perf record -g --switch-events"),
    ] {
        let outcome = sandbox.run(&line.split(' ').collect::<Vec<_>>());
        assert_eq!((outcome.status, &*outcome.stdout), (Some(1), ""), "{line}");
        assert!(outcome.stderr.contains(advice), "{line}: {}", outcome.stderr);
    }
    assert!(!sandbox.path("output.svg").exists());
}

#[test]
fn byte_order_and_pid_namespaces_change_no_figure() {
    let mut in_namespace = Schedule::new(false);
    in_namespace.namespace_offset = 5000;
    let (plain, others) = (Recorded::busy_day(), [Schedule::new(true), in_namespace]);
    for other in others.map(|mut schedule| Recorded::new(schedule.busy_day())) {
        for line in ["sched latency -p", "sched timehist --summary", "offcpu"] {
            assert_eq!(other.text(line), plain.text(line), "{line}");
        }
    }
}

#[test]
fn dropped_and_damaged_records_never_make_a_time_longer_than_the_recording() {
    let (mut random, mut schedule) = (fastrand::Rng::with_seed(8), Schedule::new(false));
    let first = schedule.recorder.records.len();
    let whole = schedule.busy_day().recorder.records.clone();
    for round in 0..25 {
        schedule.recorder.records.clone_from(&whole);
        for _ in 0..4 {
            let records = &mut schedule.recorder.records;
            records.remove(random.usize(first..records.len()));
            let record = random.choice(&mut records[first..]).unwrap();
            let in_payload = record.len() - random.usize(1..16);
            record[in_payload] = random.u8(..);
        }
        let recorded = Recorded::new(&schedule);
        for (line, columns) in
            [("sched timehist", "wait_ns delay_ns run_ns"), ("offcpu --by thread", "off_cpu_ns on_cpu_ns")]
        {
            let document: Value = serde_json::from_str(&recorded.text(&format!("{line} --format json"))).unwrap();
            for row in document["rows"].as_array().unwrap() {
                let fits = |column| row[column].as_u64().unwrap_or(0) <= 20_000_000;
                assert!(columns.split(' ').all(fits), "round {round}: {row}");
            }
        }
        recorded.text("timechart -o -");
    }
}
