//! Real libraries read the Parquet and Arrow exports.

use perfdig_testdata::{EventSpec, SampleSpec, field};
use serde_json::json;

use super::{MAIN, WORK, awkward, program, python, recorded, recordings, reported, sandbox, sum_json, with_stacks};

#[test]
fn every_library_finds_the_reports_totals() {
    let [made_up, random, dwarf, group] = recordings();
    let readers = [("duckdb", "s.parquet"), ("pyarrow", "s.parquet"), ("polars", "s.arrow"), ("pandas", "s.arrow")];
    for (sandbox, readers) in [
        (made_up, &readers[..]),
        (dwarf, &[("polars", "s.parquet"), ("pandas", "s.parquet")]),
        (group, &[("duckdb", "s.parquet"), ("pyarrow", "s.arrow")]),
    ] {
        for &(reader, file) in readers {
            sandbox.stdout(&["export", "-o", file]);
            assert_eq!(sum_json(python(&sandbox, &[reader, file])), reported(&sandbox, "perf.data"), "{reader} {file}");
        }
    }
    // Some of these samples have no name, which is null in a table, so only the events' totals compare.
    let by_event = |(event, period)| (event, String::new(), period);
    let expected =
        super::sum(reported(&random, "perf.data").into_iter().map(|((event, _), sum)| by_event((event, sum))));
    for file in ["s.parquet", "s.arrow"] {
        random.stdout(&["export", "-o", file]);
        let rows: Vec<(String, Option<String>, u64)> =
            serde_json::from_value(python(&random, &["polars", file])).unwrap();
        assert_eq!(super::sum(rows.into_iter().map(|(event, _, sum)| by_event((event, sum)))), expected, "{file}");
    }
}

#[test]
fn parquet_and_arrow_hold_the_same_rows_with_names_unchanged() {
    let sandbox = awkward();
    let [parquet, arrow] = ["s.parquet", "s.arrow"].map(|file| {
        sandbox.stdout(&["export", "-o", file]);
        python(&sandbox, &["rows", file])
    });
    assert_eq!(parquet, arrow);
    assert_eq!(parquet[4]["comm"], "x;\"y\"\nz\u{fffd}");
    assert_eq!(parquet[4]["stack"], json!(["esc\u{1b}[31m", "a;b \"quoted\" \\ <i>", "main"]));
    assert_eq!(parquet[7]["stack"][127], "[truncated]");
    assert_eq!(parquet[0]["stack_id"], parquet[2]["stack_id"]);
    assert_ne!(parquet[0]["stack_id"], parquet[3]["stack_id"]);
}

#[test]
fn a_row_has_all_that_was_recorded_and_null_for_the_rest() {
    let memory = field::ADDR | field::WEIGHT | field::DATA_SRC | field::BRANCH_STACK;
    let mut recorder = program(vec![EventSpec::new("loads", 4, 1).with(memory), EventSpec::cpu_clock()]);
    // The clocks agreed at the first second of 2020.
    recorder
        .features
        .insert(29, recorder.fields().u32(1).u32(1).u64(1_577_836_800_000_000_000).u64(1_000_000_000).bytes);
    recorder.time = 3_000_000_000;
    let load =
        SampleSpec { address: u64::MAX - 7, weight: 30, data_source: 66, cpu: 3, ..SampleSpec::user(7, &[WORK]) };
    recorder.sample(&SampleSpec { branches: vec![[MAIN, WORK, 1 | 9 << 4]], ..load });
    recorder.sample(&SampleSpec { event: 1, ..SampleSpec::user(7, &[0xdead_0000]) });
    let sandbox = sandbox(&recorder);
    sandbox.stdout(&["export", "-o", "s.parquet"]);
    let rows = python(&sandbox, &["rows", "s.parquet"]);
    let branch = json!({
        "from_address": MAIN, "to_address": WORK, "from_symbol": "main", "to_symbol": "work",
        "mispredicted": true, "cycles": 9, "flags": 1 | 9 << 4,
    });
    let expected = json!({
        "time": 3_000_000_000_u64, "wall_time": "2020-01-01T00:00:02+00:00", "event": "loads", "pid": 7, "tid": 7,
        "comm": "demo", "cpu": 3, "period": 1000, "ip": WORK, "dso": "[JIT] tid 7", "symbol": "work", "file": null,
        "line": null, "stack_id": 0, "stack": ["work"], "mode": "user", "data_address": u64::MAX - 7, "weight": 30,
        "data_source": 66, "data_symbol": null, "branches": [branch],
    });
    assert_eq!(rows[0], expected);
    for column in ["dso", "symbol", "data_address", "weight", "branches"] {
        assert!(rows[1][column].is_null(), "{column}: {}", rows[1]);
    }
}

#[test]
fn a_tracepoints_fields_come_as_json() {
    let sandbox = recorded("recordings/sched.data");
    sandbox.stdout(&["export", "--event", "sched:sched_waking", "-o", "s.parquet"]);
    let fields: serde_json::Value =
        serde_json::from_str(python(&sandbox, &["rows", "s.parquet"])[0]["fields"].as_str().unwrap()).unwrap();
    let perfs = std::fs::read_to_string(perfdig_testdata::path("recordings/sched.script.txt")).unwrap();
    let first = perfs.lines().find(|line| line.contains("sched_waking")).unwrap();
    assert!(first.contains(&format!("comm={} pid={} ", fields["comm"].as_str().unwrap(), fields["pid"])), "{fields}");
}

#[test]
fn many_row_groups_are_the_same_for_any_number_of_threads() {
    let mut recorder = program(vec![with_stacks()]);
    for index in 0..140_000 {
        // A function that first appears late makes the dictionary grow between row groups.
        recorder.sample(&SampleSpec::user(7, &[0x1010 + index / 30_000 * 0x100, MAIN]));
        (index % 1000 == 0).then(|| recorder.round());
    }
    let sandbox = sandbox(&recorder);
    for file in ["s.parquet", "s.arrow"] {
        let [one, three] = ["1", "3"].map(|jobs| {
            sandbox.stdout(&["export", "--jobs", jobs, "-o", file]);
            std::fs::read(sandbox.path(file)).unwrap()
        });
        assert!(one == three, "{file}");
        assert_eq!(sum_json(python(&sandbox, &["polars", file])), reported(&sandbox, "perf.data"), "{file}");
    }
    sandbox.stdout(&["export", "--to", "dataset", "-o", "fleet"]);
    assert_eq!(reported(&sandbox, "fleet"), reported(&sandbox, "perf.data"));
}
