//! `perfdig query`.

use perfdig_testdata::{EventSpec, SampleSpec, field, path};
use serde_json::{Value, json};

use crate::export::{documented_queries, program, python, recorded, sandbox, words};
use crate::support::{Sandbox, data_lines};

/// The rows of an answer, each as an array.
#[track_caller]
fn rows(sandbox: &Sandbox, sql: &str) -> Value {
    let document: Value = serde_json::from_str(&sandbox.stdout(&["query", "--format", "json", "--", sql])).unwrap();
    let cells = |row: &Value| row.as_object().unwrap().values().cloned().collect::<Value>();
    document["rows"].as_array().unwrap().iter().map(cells).collect()
}

/// `main` runs once by itself and calls `work` three times, the last of them 2 s later and in another thread.
fn small() -> Sandbox {
    let mut recorder = program(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)]);
    recorder.fork((7, 7), (7, 8)).comm(7, 8, b"=pool\x1b");
    recorder.sample(&SampleSpec::user(7, &[0x1010]));
    recorder.sample(&SampleSpec::user(7, &[0x1110, 0x1020])).sample(&SampleSpec::user(7, &[0x1114, 0x1020]));
    recorder.time += 2_000_000_000;
    recorder.sample(&SampleSpec { tid: 8, ..SampleSpec::user(7, &[0x1110, 0x1020]) });
    recorder.side(14, 3 << 13, (7, 8), recorder.fields());
    sandbox(&recorder)
}

#[test]
fn the_ten_documented_queries_give_the_right_answers() {
    let queries = documented_queries("query.md");
    assert_eq!(queries.len(), 10);
    let small = small();
    let expected = [
        json!([["cpu-clock", "work", 3000, 75.0], ["cpu-clock", "main", 1000, 25.0]]),
        json!([["main", 4000], ["work", 3000]]),
        json!([["main", 3000]]),
        json!([[7, "demo", 3000, 0], [8, "=pool\u{1b}", 1000, 0]]),
        json!([[0, 3], [2, 1]]),
        json!([["recorded", 4]]),
        json!([["=pool\u{1b}", 8, 0, 1]]),
    ];
    for (query, expected) in queries.iter().zip(expected) {
        assert_eq!(rows(&small, &query.replace("find_page", "work")), expected, "{query}");
    }
    let (demo, source) = (recorded("demo/perf.data"), std::fs::read_to_string(path("demo/logstat.c")).unwrap());
    let hottest = rows(&demo, &queries[7])[0].take();
    let report = demo.stdout(&words("report --stdio --no-children -g none --sort srcline"));
    assert!(data_lines(&report)[0].ends_with(&format!("logstat.c:{}", hottest[1])), "{hottest}: {report}");
    assert!(hottest[1].as_u64().unwrap() < source.lines().count() as u64);
    let wakeups = rows(&recorded("recordings/sched.data"), &queries[8]);
    let perfs = std::fs::read_to_string(path("recordings/sched.script.txt")).unwrap();
    for row in wakeups.as_array().unwrap() {
        let is_match = |line: &&str| {
            line.trim().starts_with(row[0].as_str().unwrap())
                && line.contains(&format!("sched_waking: comm={} ", row[1].as_str().unwrap()))
        };
        assert_eq!(row[2], perfs.lines().filter(is_match).count(), "{row}");
    }
    assert!(!wakeups[0].is_null());
    let fleet = Sandbox::new();
    for (version, input) in [("version=1", "demo/perf.data"), ("version=2", "demo/slower/perf.data")] {
        fleet.stdout(&["export", "--append", "-o", "perf.data", "--label", version, path(input).to_str().unwrap()]);
    }
    assert_eq!(rows(&fleet, &queries[9])[0][0], "find_page");
}

#[test]
fn answers_come_as_text_csv_json_parquet_or_arrow() {
    let (sandbox, sql) = (small(), "SELECT comm, ip, stack, line FROM samples WHERE tid = 8");
    let text = "comm       ip      stack            line\n=pool\\x1b  0x1110  [\"work\",\"main\"]\n";
    assert_eq!(sandbox.stdout(&["query", sql]), text);
    for name in ["a.csv", "a.json", "a.parquet", "a.arrow"] {
        sandbox.stdout(&["query", sql, "-o", name]);
    }
    let read = |name| std::fs::read_to_string(sandbox.path(name)).unwrap();
    assert_eq!(read("a.csv"), "comm,ip,stack,line\n'=pool\\x1b,4368,\"[\"\"work\"\",\"\"main\"\"]\",\n");
    let expected = json!([{ "comm": "=pool\u{1b}", "ip": 0x1110, "stack": ["work", "main"], "line": null }]);
    assert_eq!(serde_json::from_str::<Value>(&read("a.json")).unwrap()["rows"], expected);
    for form in ["parquet", "arrow"] {
        let name = format!("a.{form}");
        assert_eq!(python(&sandbox, &["rows", &name]), expected);
        let printed = sandbox.command(&["query", sql, "--format", form]).output().unwrap().stdout;
        assert_eq!(printed, std::fs::read(sandbox.path(name)).unwrap());
    }
}

#[test]
fn the_schema_lists_exactly_what_each_table_gives() {
    let sandbox = recorded("recordings/sched.data");
    let schema = sandbox.stdout(&words("query --schema --format csv"));
    let columns: Vec<Vec<&str>> = schema.lines().skip(1).map(|line| line.split(',').collect()).collect();
    assert!(columns.contains(&vec!["sched_switch", "prev_pid", "i64"]));
    for table in columns.chunk_by(|left, right| left[0] == right[0]) {
        let answer = sandbox.stdout(&["query", "--format", "csv", &format!("SELECT * FROM {}", table[0][0])]);
        assert_eq!(
            words(&answer.lines().next().unwrap().replace(',', " ")),
            table.iter().map(|row| row[1]).collect::<Vec<_>>()
        );
    }
}

#[test]
fn the_other_records_are_tables() {
    let sandbox = small();
    let expected =
        json!([["comm", 7, null, null], ["mmap", 7, null, "//anon"], ["fork", 8, 7, null], ["comm", 8, null, null]]);
    assert_eq!(rows(&sandbox, "SELECT kind, tid, parent_tid, path FROM tasks"), expected);
    assert_eq!(
        sandbox.stdout(&["query", "--format", "csv", "--tid", "7", "SELECT COUNT(*) AS n FROM tasks"]),
        "n\n2\n"
    );
    let mut recorder = program(vec![EventSpec::new("cycles", 0, 0)]);
    for (time, count) in [(200, 5), (400, 12)] {
        recorder.plain(76, 0, recorder.fields().u64(1).u32(0).u32(0).words(&[count, time, time / 2]));
        recorder.plain(77, 0, recorder.fields().words(&[0, time]));
    }
    let counts = rows(&Sandbox::with_recording(&recorder.file()), "SELECT time, event, value, running FROM counters");
    assert_eq!(counts, json!([[200, "cycles", 5, 100], [400, "cycles", 12, 200]]));
}

#[test]
fn ids_do_not_depend_on_what_else_a_query_asks_for() {
    let sandbox = small();
    let alone = rows(&sandbox, "SELECT frame_id, thread_id FROM samples");
    assert_eq!(rows(&sandbox, "SELECT frame_id, thread_id FROM (SELECT * FROM samples) AS t"), alone);
}

#[test]
fn mistakes_get_one_line_of_advice() {
    let sandbox = small();
    for (sql, status, advice) in [
        ("SELEC 1", 2, "found: SELEC"),
        ("SELECT nope FROM samples", 1, "column \"nope\"; --schema lists"),
        ("SELECT * FROM nope", 1, "'nope' was not found"),
        ("SELECT SUM(symbol) FROM samples", 1, "not supported"),
        ("SELECT stack + 1 FROM samples", 1, "not supported"),
        ("SELECT * FROM read_csv('perf-7.map')", 1, "not a supported table function"),
    ] {
        let outcome = sandbox.run(&["query", sql]);
        assert_eq!((outcome.status, outcome.stderr.lines().count()), (Some(status), 1), "{sql}: {}", outcome.stderr);
        assert!(outcome.stderr.contains(advice), "{sql}: {}", outcome.stderr);
    }
}

#[test]
fn counts_do_not_wrap() {
    let sandbox = small();
    for (sql, expected) in [
        ("SELECT count(*) FILTER (WHERE tid = 8) - COUNT(*) filter (WHERE tid = 7) AS n FROM samples", json!([[-2]])),
        (
            "SELECT COUNT(*) * 2000000000 AS n, 'count(*)' AS text FROM samples",
            json!([[8_000_000_000_u64, "count(*)"]]),
        ),
        ("SELECT COUNT(DISTINCT tid) - COUNT(tid) AS n FROM samples", json!([[-2]])),
        ("SELECT tid, COUNT(*) FROM samples GROUP BY tid HAVING COUNT(*) > 0 ORDER BY 2", json!([[8, 1], [7, 3]])),
        (
            "SELECT ROW_NUMBER() OVER (ORDER BY time) - COUNT(*) OVER () AS n FROM samples",
            json!([[-3], [-2], [-1], [0]]),
        ),
    ] {
        assert_eq!(rows(&sandbox, sql), expected, "{sql}");
    }
}

#[test]
fn addresses_can_be_written_in_hexadecimal() {
    let mut recorder = program(vec![EventSpec::cpu_clock()]);
    for address in [0x1010, 0x1110, 0xffff_ffff_8100_0001, 0xffff_ffff_8100_0002] {
        recorder.sample(&SampleSpec::user(7, &[address]));
    }
    let sandbox = sandbox(&recorder);
    for (test, count) in [
        ("ip > 0x1010", 3),
        ("ip BETWEEN 0X1000 AND 0x10Ff", 1),
        ("ip = 0xffffffff81000001", 1),
        ("ip >= 18446744071578845186", 1),
        ("ip IN (0x1010, 0x1110)", 2),
        ("ip IN (0x1010, 0xffffffff81000002)", 2),
        ("ip - 0xffffffff81000000 = 2", 1),
        ("(ip & 0xff) = 0x10 AND '0x10' = CONCAT('0', 'x10')", 2),
    ] {
        assert_eq!(rows(&sandbox, &format!("SELECT COUNT(*) FROM samples WHERE {test}")), json!([[count]]), "{test}");
    }
}

#[test]
fn a_recording_that_is_named_twice_counts_once() {
    let sql = "SELECT COUNT(*) AS n FROM samples JOIN recordings USING (recording)";
    assert_eq!(small().stdout(&["query", "-i", "perf.data", "-i", "perf.data", "--format", "csv", sql]), "n\n4\n");
}

#[test]
fn an_output_named_for_another_format_is_refused() {
    let sandbox = small();
    for line in [
        "query --schema -o q.csv.gz",
        "query --schema -o q.arrow",
        "query x --format csv -o q.parquet",
        "flamegraph -o t.png",
    ] {
        let args = words(line);
        assert_eq!(sandbox.run(&args).status, Some(2), "{line}");
        assert!(!sandbox.path(args[args.len() - 1]).exists());
    }
}
