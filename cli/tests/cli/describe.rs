//! `info`, `evlist`, `buildid-list`, `symbols`, and `report`'s `--header-only` and `--stats`.

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};
use serde_json::{Value, json};

use crate::support::{Sandbox, data_lines};

fn sandbox() -> Sandbox {
    let faults = EventSpec { flags: vec![1, 5], ..EventSpec::new("page-faults:u", 1, 2) };
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock().with(field::CALLCHAIN), faults]);
    recorder.features.insert(3, recorder.fields().string("host\x1b[2J").bytes);
    recorder.features.insert(11, recorder.fields().u32(2).string("perf").string("record").bytes);
    recorder.features.insert(17, recorder.fields().u32(1).string("{anon_group}").u32(0).u32(2).bytes);
    recorder.comm(7, 7, b"demo").jit_map(7, 0x1000..0x2000);
    recorder.map(7, 0x5000..0x6000, 0, b"/opt/used", &[0xab; 20]).map(7, 0x7000..0x8000, 0, b"/opt/idle", &[0xcd; 20]);
    for address in [0x1000, 0x1001, 0x1002, 0x5000] {
        recorder.sample(&SampleSpec::user(7, &[address]));
        recorder.time += 499_999_000;
    }
    let sandbox = Sandbox::with_recording(&recorder.file());
    sandbox.write("perf-7.map", "1000 100 hot\n");
    sandbox
}

fn json_of(sandbox: &Sandbox, command: &str) -> Value {
    serde_json::from_str(&sandbox.stdout(&[command, "--format", "json"])).unwrap()
}

#[test]
fn info_gives_the_facts_and_the_next_step() {
    let sandbox = sandbox();
    let text = sandbox.stdout(&["info"]);
    for fact in
        [r"host\x1b[2J, x86_64", "perf record", "1.500 s", "75.0% have a function name", "perfdig symbols -i perf.data"]
    {
        assert!(text.contains(fact), "{fact}: {text}");
    }
    let clock = json!({"event": "cpu-clock", "samples": 4, "total": 4000, "unit": "ns", "rate": "every 1000", "stacks": "chain", "lost": 0});
    assert_eq!(json_of(&sandbox, "info")["events"][0], clock);
}

#[test]
fn evlist_words_events_as_perf_does() {
    let sandbox = sandbox();
    assert_eq!(sandbox.stdout(&["evlist"]), "cpu-clock\npage-faults:u\n");
    assert_eq!(sandbox.stdout(&["evlist", "-g"]), "{cpu-clock,page-faults:u}\n");
    assert!(sandbox.stdout(&["evlist", "-F"]).starts_with("cpu-clock: sample_period=1000\n"));
    let faults = "page-faults:u: type: 1 (PERF_TYPE_SOFTWARE), size: 128, config: 0x2 (PERF_COUNT_SW_PAGE_FAULTS), \
        { sample_period, sample_freq }: 1000, sample_type: IP|TID|TIME|CPU|PERIOD|IDENTIFIER, inherit: 1, \
        exclude_kernel: 1, sample_id_all: 1";
    assert_eq!(sandbox.stdout(&["evlist", "-v"]).lines().nth(1), Some(faults));
}

#[test]
fn without_a_table_buildid_list_gives_the_binaries_with_samples() {
    assert_eq!(
        data_lines(&sandbox().stdout(&["buildid-list"])),
        [format!("{} /opt/used", "ab".repeat(20)), "/tmp/perf-7.map".into()]
    );
}

#[test]
fn symbols_tells_what_was_found_and_what_was_not() {
    let rows = &json_of(&sandbox(), "symbols")["rows"];
    let facts = |row: &Value| json!([row["percent"], row["unnamed"], row["status"], row["binary"]]);
    assert_eq!(facts(&rows[0]), json!([75.0, 0, "verified", "/tmp/perf-7.map"]));
    assert_eq!(facts(&rows[1]), json!([25.0, 1, "missing", "/opt/used"]));
}

#[test]
fn the_header_and_the_record_counts_have_perf_s_form() {
    let sandbox = sandbox();
    let header = sandbox.stdout(&["report", "--header-only"]);
    for line in
        ["# arch : x86_64", "# nrcpus online : 8", "# cmdline : perf record ", "# group: {cpu-clock,page-faults:u}"]
    {
        assert!(header.lines().any(|found| found == line), "{line}: {header}");
    }
    let counts = [
        "Aggregated stats:",
        "TOTAL events: 8",
        "COMM events: 1 (12.5%)",
        "SAMPLE events: 4 (50.0%)",
        "MMAP2 events: 3 (37.5%)",
        "cpu-clock stats:",
        "SAMPLE events: 4",
    ];
    assert_eq!(data_lines(&sandbox.stdout(&["report", "--stats"])), counts);
}

#[test]
fn a_pipe_s_events_have_their_recorded_names() {
    let recorder =
        Recorder::new(vec![EventSpec::new("cycles:P", 0, 0), EventSpec::new("sched:sched_switch", 2, 0x136)]);
    assert_eq!(Sandbox::with_recording(&recorder.pipe()).stdout(&["evlist"]), "cycles:P\nsched:sched_switch\n");
}

#[test]
fn an_empty_header_section_costs_no_other() {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock()]);
    recorder.features.extend([(8, Vec::new()), (10, recorder.fields().u64(2048).bytes)]);
    let header = Sandbox::with_recording(&recorder.file()).stdout(&["report", "--header-only"]);
    assert!(header.contains("# total memory : 2048 kB\n") && !header.contains("# cpudesc"), "{header}");
}

#[test]
fn an_event_of_an_unnamed_pmu_has_the_newest_perf_s_name() {
    let mut file = Recorder::new(vec![EventSpec::new("", 95, 0x4000)]).file();
    // Without the bitmap of header sections, no name is recorded.
    file[72..104].fill(0);
    assert_eq!(Sandbox::with_recording(&file).stdout(&["evlist"]), "unknown event PMU=95 config=0x4000\n");
}
