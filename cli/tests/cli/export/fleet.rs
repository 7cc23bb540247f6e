//! Many recordings: picking and grouping by their labels, copies that were cut off, and binaries that they share.

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, path};
use serde_json::{Value, json};

use super::dataset::files;
use super::{MAIN, WORK, program, sandbox, with_stacks, words};
use crate::support::{Sandbox, data_lines};

/// The dataset `fleet`: hosts a and b, each with versions 1 and 2. `main` has 100 samples in each recording, and
/// `work` has 100 too, but 400 in version 2 on host b. Only host a has the label `branch`.
fn fleet() -> Sandbox {
    let sandbox = sandbox(&program(vec![with_stacks()]));
    for (run, (host, version, works)) in (1..).zip([("a", 1, 100), ("a", 2, 100), ("b", 1, 100), ("b", 2, 400)]) {
        let mut recorder = program(vec![with_stacks()]);
        recorder.time += run;
        for _ in 0..100 {
            recorder.sample(&SampleSpec::user(7, &[MAIN]));
            (0..works / 100).for_each(|_| _ = recorder.sample(&SampleSpec::user(7, &[WORK, WORK + 4, MAIN])));
        }
        sandbox.write(format!("{run}.data"), recorder.file());
        let branch = if host == "a" { " --label branch=fix/x,y" } else { "" };
        sandbox.stdout(&words(&format!(
            "export --append -o fleet {run}.data --label host={host} --label version={version}{branch}"
        )));
    }
    sandbox
}

fn query(sandbox: &Sandbox, flags: &str, sql: &str) -> Vec<String> {
    data_lines(&sandbox.stdout(&[vec!["query", sql], words(flags)].concat()))[1..].into()
}

#[test]
fn report_groups_by_host_recording_and_labels() {
    let sandbox = fleet();
    let report = |flags: &str| data_lines(&sandbox.stdout(&words(&format!("report --stdio -g none {flags}"))));
    assert_eq!(
        report("-i fleet --fields sample,host,sym"),
        ["500 b [.] work", "200 a [.] main", "200 a [.] work", "200 b [.] main"]
    );
    assert_eq!(report("-i fleet --no-children --sort version"), ["63.64% 2", "36.36% 1"]);
    assert_eq!(report("-i fleet --fields sample,branch"), ["700 N/A", "400 fix/x,y"]);
    assert_eq!(report("-i fleet/host=b --fields sample,source"), ["500 4.data", "200 3.data"]);
    assert_eq!(report("-i fleet --fields recording").len(), 4);
    assert_eq!(report("-i fleet --children --sort host,sym")[0], "63.64% 18.18% b [.] main");
    assert_eq!(report("-i 1.data --fields sample,host").len(), 1);
    let outcome = sandbox.run(&words("report -i fleet --sort zone"));
    assert!(outcome.status == Some(2) && outcome.stderr.contains("branch, host, recording, source, version"));
}

#[test]
fn where_picks_recordings_for_every_command() {
    let sandbox = fleet();
    for (conditions, samples) in [
        ("--where host=b", "700"),
        ("--where host=a,b --where version!=1", "700"),
        ("--where branch=fix/x,y", "400"),
        ("--where version=2 --where branch!=fix/x,y", "500"),
        ("--where source=3.data", "200"),
    ] {
        let flags = format!("-i fleet {conditions}");
        assert_eq!(query(&sandbox, &flags, "SELECT COUNT(*) FROM samples"), [samples], "{flags}");
        assert_eq!(sandbox.stdout(&words(&format!("script -F ip -G {flags}"))).lines().count().to_string(), samples);
        assert_eq!(
            data_lines(&sandbox.stdout(&words(&format!("report -g none --fields sample,comm {flags}")))),
            [format!("{samples} demo")]
        );
    }
    for (line, status, advice) in [
        ("report -i fleet --where host=c", 1, "no recording has host=c, but some have a, b"),
        ("report -i fleet --where hots!=a", 1, "no recording has the label `hots`"),
        ("report -i fleet --where host", 2, "KEY=VALUE"),
        ("report -i 1.data --where host=a", 2, "1.data is none"),
        ("report -i fleet --symbols-from .", 0, "no flag adds symbols to it"),
        ("report -i .", 1, "gather them with `perfdig export --to dataset"),
    ] {
        let outcome = sandbox.run(&words(line));
        assert!(outcome.status == Some(status) && outcome.stderr.contains(advice), "{line}: {}", outcome.stderr);
    }
}

#[test]
fn a_value_that_no_recording_has_gets_a_note() {
    let sandbox = fleet();
    for command in ["report -i fleet", "query --schema -i fleet", "diff fleet/version=1 fleet/version=2"] {
        for (condition, is_noted) in
            [("host=a,c", true), ("host!=c", true), ("host=a,b", false), ("branch!=fix/x,y", false)]
        {
            let outcome = sandbox.run(&words(&format!("{command} --where {condition}")));
            let notes: Vec<_> = outcome.stderr.lines().filter(|line| line.contains("no recording has")).collect();
            let expected = is_noted.then_some("note: fleet: no recording has host=c, but some have a, b");
            assert_eq!((outcome.status, notes), (Some(0), Vec::from_iter(expected)), "{command} {condition}");
        }
    }
}

#[test]
fn diff_compares_each_value_of_a_label_on_its_own() {
    let sandbox = fleet();
    let diff = |flags: &str| sandbox.run(&words(&format!("diff fleet/version=1 fleet/version=2 {flags}")));
    let json = |flags: &str| serde_json::from_str::<Value>(&diff(&format!("--format json {flags}")).stdout).unwrap();
    let grouped = json("--sort host,symbol");
    for (group, (host, change)) in grouped["groups"].as_array().unwrap().iter().zip([("a", 0), ("b", 300_000)]) {
        assert_eq!((&group["labels"], &group["total"]["change"]), (&json!({ "host": host }), &json!(change)));
        assert_eq!(group["rows"], json(&format!("--where host={host}"))["rows"]);
    }
    let csv = diff("--sort host --format csv").stdout;
    assert!(csv.starts_with("host,event,") && csv.lines().count() == 5, "{csv}");
    let gated = diff("--sort host --fail-above 10");
    assert!(gated.status == Some(3) && gated.stdout.contains("## host=b") && gated.stderr.contains("note: host=b: "));
    assert!(diff("--sort version").stderr.contains("no version in common"));
    assert_eq!([diff("--sort zone").status, diff("--sort host --html d.html").status], [Some(2); 2]);
    let lone = sandbox.run(&words("diff fleet/version=1 fleet/version=2/host=a --sort host"));
    assert!(lone.stderr.contains("1 group with runs on one side only left out, such as host=b"), "{}", lone.stderr);
}

#[test]
fn the_summed_tables_have_the_labels_and_count_recursion_once() {
    let sandbox = fleet();
    let costs = |table: &str| {
        let sql = format!(
            "SELECT host, symbol, SUM(samples) AS samples, SUM(period) FROM {table} WHERE version = '2' GROUP BY host, symbol ORDER BY host, symbol"
        );
        query(&sandbox, "-i fleet", &sql)
    };
    assert_eq!(
        costs("self_costs"),
        ["a main 100 100000", "a work 100 100000", "b main 100 100000", "b work 400 400000"]
    );
    assert_eq!(
        costs("children_costs"),
        ["a main 200 200000", "a work 100 100000", "b main 500 500000", "b work 400 400000"]
    );
}

#[test]
fn the_summed_tables_agree_with_the_samples_of_real_recordings() {
    for sandbox in super::recordings() {
        let own = "SELECT event, comm, dso, symbol, SUM(period) FROM {} GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4";
        let answer = |sql: &str, table| query(&sandbox, "--jobs 2", &sql.replace("{}", table));
        assert_eq!(answer(own, "self_costs"), answer(own, "samples"));
        let all = "SELECT event, symbol, SUM(period) FROM {} GROUP BY 1, 2 ORDER BY 1, 2";
        let unnested = "(SELECT event, UNNEST(ARRAY_UNIQUE(stack)) AS symbol, period FROM samples) AS calls";
        assert_eq!(answer(all, "children_costs"), answer(all, unnested));
    }
}

#[test]
fn the_recordings_table_is_the_same_whether_or_not_samples_are_read() {
    let sandbox = fleet();
    let alone = query(&sandbox, "-i fleet", "SELECT * FROM recordings ORDER BY recording");
    let with_samples = "SELECT * FROM recordings WHERE recording IN (SELECT recording FROM samples) ORDER BY recording";
    assert_eq!((alone.len(), &alone), (4, &query(&sandbox, "-i fleet", with_samples)));
}

/// 200 samples from two CPUs, whose buffers are written one after the other. Those of the second are the earlier.
fn two_buffers(period: u64) -> Recorder {
    let mut recorder = program(vec![EventSpec::cpu_clock()]);
    let start = recorder.time;
    for (offset, address) in [(500, WORK), (1, MAIN)] {
        recorder.time = start + offset;
        (0..100).for_each(|_| _ = recorder.sample(&SampleSpec { period, ..SampleSpec::user(7, &[address]) }));
    }
    recorder
}

#[test]
fn a_copy_counts_once_wherever_it_was_cut_off() {
    let recorder = two_buffers(1);
    let (file, pipe, sample) = (recorder.file(), recorder.pipe(), recorder.records.last().unwrap().len());
    let first_sample = |bytes: &[u8]| bytes.windows(sample).position(|window| window == recorder.records[2]).unwrap();
    let cut = |bytes: &[u8], samples: usize| bytes[..first_sample(bytes) + samples * sample + 4].to_vec();
    let mut unfinished = cut(&file, 150);
    unfinished[48..56].fill(0);
    let cases = [
        (&file, cut(&file, 5)),
        (&file, cut(&file, 60)),
        (&pipe, cut(&pipe, 5)),
        (&pipe, cut(&pipe, 190)),
        (&file, unfinished),
    ];
    let count = "SELECT SUM(period) FROM samples";
    for (case, (whole, copy)) in cases.into_iter().enumerate() {
        let sandbox = sandbox(&recorder);
        sandbox.write("runs/whole.data", whole);
        sandbox.write("runs/cut.data", copy);
        sandbox.write("runs/short.data", cut(whole, 2));
        // This one has the same size and times, but is another recording.
        sandbox.write("runs/other.data", two_buffers(1000).file());
        assert_eq!(query(&sandbox, "-i runs", count), ["200200"], "{case}");
        for (set, order) in [("a", "runs"), ("b", "short other cut whole"), ("c", "other whole cut short")] {
            for name in words(order) {
                let input = if name == "runs" { name.into() } else { format!("runs/{name}.data") };
                sandbox.stdout(&["export", "--append", "-o", set, &input]);
            }
            let partitions =
                files(&sandbox.path(set)).into_keys().filter(|file| file.to_str().unwrap().contains("samples/"));
            assert_eq!(partitions.count(), 2, "{case} {order}");
            assert_eq!(query(&sandbox, &format!("-i {set}"), count), ["200200"], "{case} {order}");
        }
    }
}

#[test]
fn recordings_that_share_a_binary_are_stored_as_if_each_were_alone() {
    let sandbox = Sandbox::new();
    let copy = |from: &str, to: &str| sandbox.write(to, std::fs::read(path(from)).unwrap());
    copy("demo/logstat", "runs/a/logstat");
    copy("demo/slower/logstat", "runs/c/logstat");
    // The last is of the same build as the first two, but has no binary beside it.
    let inputs = [
        ("recordings/dwarf.data", "runs/a/1.data"),
        ("demo/perf.data", "runs/a/2.data"),
        ("demo/slower/perf.data", "runs/c/3.data"),
        ("recordings/group.data", "runs/d/4.data"),
    ];
    for (from, to) in inputs {
        copy(from, to);
        sandbox.stdout(&["export", "--append", "-o", "apart", to]);
    }
    let contents = |set: &str| files(&sandbox.path(set)).into_values().collect::<Vec<_>>();
    for jobs in ["1", "4"] {
        sandbox.stdout(&["export", "--to", "dataset", "--jobs", jobs, "-o", jobs, "runs"]);
        assert!(contents(jobs) == contents("apart"), "{jobs}");
    }
}

#[test]
fn the_listing_tells_what_became_of_each_recording_and_notes_are_merged() {
    let sandbox = fleet();
    sandbox.write("5.data", two_buffers(1).file());
    sandbox.write("bad.data", "PERFILE2");
    let outcomes = |flags: &str| {
        let outcome =
            sandbox.run(&words(&format!("export --append -o fleet --format json 4.data 5.data bad.data{flags}")));
        assert_eq!(outcome.status, Some(1));
        let rows = serde_json::from_str::<Value>(&outcome.stdout).unwrap()["rows"].take();
        assert!(rows[2]["error"].is_string() && rows[2]["source"] == "bad.data", "{rows}");
        assert_eq!(
            query(&sandbox, "-i fleet/source=4.data", "SELECT recording FROM recordings"),
            [rows[0]["recording"].as_str().unwrap()]
        );
        [0, 1, 2].map(|row| rows[row]["outcome"].as_str().unwrap().to_owned())
    };
    assert_eq!(outcomes(" --dry-run"), ["already", "new", "failed"]);
    assert_eq!(outcomes(""), ["already", "new", "failed"]);
    assert_eq!(outcomes(""), ["already", "already", "failed"]);

    std::fs::remove_file(sandbox.path("perf-7.map")).unwrap();
    let notes = sandbox.run(&words("export --to dataset -o unnamed 1.data 2.data 3.data")).stderr;
    assert!(notes.starts_with("note: 1.data (likewise 2 others): 100") && notes.lines().count() == 2, "{notes}");
}

#[test]
fn what_is_said_of_a_dataset_is_true_of_all_its_recordings() {
    let sandbox = fleet();
    let info = |input: &str| -> Value {
        serde_json::from_str(&sandbox.stdout(&["info", "--format", "json", "-i", input])).unwrap()
    };
    let (one_host, all) = (info("fleet/host=a"), info("fleet"));
    assert_eq!(
        json!([one_host["host"], one_host["processes"], all["host"], all["recordings"]]),
        json!(["a", 2, null, 4])
    );
    assert!(!sandbox.stdout(&words("info -i fleet")).contains("Duration"));

    let inputs = ["demo/perf.data", "demo/slower/perf.data", "recordings/dwarf.data"].map(path);
    let inputs = inputs.each_ref().map(|input| input.to_str().unwrap());
    sandbox.stdout(&[&words("export --to dataset -o demos")[..], &inputs].concat());
    assert_eq!(json!([info("demos")["arch"], info("demos")["command"]]), json!(["aarch64", null]));
    let listed = sandbox.stdout(&words("buildid-list -i demos"));
    assert_eq!(listed.lines().filter(|line| line.ends_with("/logstat")).count(), 2, "{listed}");
}

#[test]
fn times_and_cpus_are_judged_in_each_recording() {
    let sandbox = sandbox(&program(vec![EventSpec::cpu_clock()]));
    // Each has ten samples, whose periods are their numbers, on a clock of its own.
    for (host, start) in [("a", 1_000_000), ("b", 9_000_000_000)] {
        let mut recorder = program(vec![EventSpec::cpu_clock()]);
        for period in 1..=10 {
            recorder.time = start + period * 1000;
            recorder.sample(&SampleSpec { period, ..SampleSpec::user(7, &[WORK]) });
        }
        sandbox.write("perf.data", recorder.file());
        sandbox.stdout(&words(&format!("export --append -o fleet --label host={host}")));
    }
    let report = sandbox.stdout(&words("report -i fleet --fields period,host --time 0%-50%"));
    assert_eq!(data_lines(&report), ["15 a", "15 b"]);
    sandbox.write("no-cpus.folded", "main 1\n");
    sandbox.stdout(&words("export --append -o fleet --label host=c no-cpus.folded"));
    let outcome = sandbox.run(&words("script -i fleet --cpu 0"));
    assert_eq!(outcome.stdout, "");
    assert!(outcome.status == Some(1) && outcome.stderr.contains("record with --sample-cpu"), "{}", outcome.stderr);
}
