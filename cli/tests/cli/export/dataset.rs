//! Datasets: written, added to, read by other programs, and read back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use perfdig_testdata::{EventSpec, Fields, SampleSpec, field, path};
use serde_json::json;

use super::{
    MAIN, WORK, awkward, documented_queries, program, python, recorded, reported, sandbox, sum, sum_json, words,
};
use crate::support::{Sandbox, data_lines};

pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(
            |path| if path.is_dir() { files(&path) } else { [(path.clone(), std::fs::read(path).unwrap())].into() },
        )
        .collect()
}

/// Exports a dataset, takes the binaries away, and expects each command to print from it what it did before.
fn assert_reads_back(sandbox: &Sandbox, commands: &[&str]) {
    let elsewhere = Sandbox::new();
    sandbox.stdout(&["export", "--to", "dataset", "-o", elsewhere.path("perf.data").to_str().unwrap()]);
    for command in commands {
        let args = command.strip_prefix("query ").map_or_else(|| words(command), |sql| vec!["query", sql]);
        let [before, after] = [sandbox, &elsewhere].map(|sandbox| sandbox.command(&args).output().unwrap());
        assert!(before.status.success() && !before.stdout.is_empty(), "{command}: {before:?}");
        assert_eq!(String::from_utf8_lossy(&after.stdout), String::from_utf8_lossy(&before.stdout), "{command}");
        assert_eq!(String::from_utf8_lossy(&after.stderr), String::from_utf8_lossy(&before.stderr), "{command}");
    }
}

#[test]
fn commands_give_from_a_dataset_what_they_gave_from_the_recording() {
    let commands = [
        "report --stdio",
        "report --stdio --no-inline --no-children --sort tid,dso,srcline -g none",
        "script --show-task-events --show-mmap-events",
        "export --to folded -o -",
        "export --to chrome -o -",
        "export --to firefox -o -",
        "export --to parquet -o -",
        "query SELECT * FROM samples",
        "query SELECT * FROM stacks",
    ];
    for name in ["dwarf", "group", "pipe", "sched"] {
        assert_reads_back(&recorded(&format!("recordings/{name}.data")), &commands);
    }
    assert_reads_back(&awkward(), &commands);
}

#[test]
fn memory_fields_branches_registers_and_losses_are_kept() {
    let fields =
        field::CALLCHAIN | field::ADDR | field::WEIGHT | field::DATA_SRC | field::BRANCH_STACK | field::REGS_INTR;
    let mut recorder =
        program(vec![EventSpec { register_mask: 3, ..EventSpec::new("loads", 4, 1).with(fields | field::CGROUP) }]);
    recorder.side(19, 0, (7, 7), recorder.fields().u64(5).padded(b"/web"));
    for index in 0..3 {
        let (branches, registers) = (vec![[MAIN, WORK, 1]; index as usize], vec![index, u64::MAX]);
        // A precise sample's address is not the first of its chain.
        let sample =
            SampleSpec { ip: WORK + 8 * index, cgroup: 5, ..SampleSpec::user(7, &[WORK - 0x100 * (index / 2), MAIN]) };
        recorder.sample(&SampleSpec {
            address: MAIN + index,
            weight: 9 + index,
            data_source: 66,
            branches,
            registers,
            ..sample
        });
    }
    recorder.side(2, 0, (7, 7), recorder.fields().u64(1).u64(40));
    let script = "script -F ip,sym,addr,weight,data_src,brstacksym,iregs,cgroup,misc --show-lost-events";
    assert_reads_back(&sandbox(&recorder), &[script, "report --stdio", "query SELECT * FROM branches"]);
}

/// One hit of a tracepoint whose field `site`, at this offset, holds an address in the kernel's `allocate`.
fn allocation(offset: usize) -> Sandbox {
    const KERNEL: u64 = 0xffff_ffff_8100_0000;
    let mut recorder = program(vec![EventSpec::new("demo:alloc", 2, 1).with(field::RAW)]);
    let sized = |fields: Fields, text: &str| fields.u64(text.len() as u64).raw(text.as_bytes());
    let field = format!("\tfield:unsigned long site;\toffset:{offset};\tsize:8;\tsigned:0;\n");
    let format = format!("name: alloc\nID: 1\nformat:\n{field}\nprint fmt: \"%pS\", (void *)REC->site\n");
    let start = recorder.fields().raw(b"\x17\x08\x44tracing0.6\0\0\x08").u32(4096);
    let system = start.raw(b"header_page\0").u64(0).raw(b"header_event\0").u64(0).u32(0).u32(1).raw(b"demo\0").u32(1);
    recorder.features.insert(1, sized(system, &format).u32(0).u32(0).u64(0).bytes);
    let raw = recorder.fields().raw(&vec![0; offset]).u64(KERNEL + 0x112).bytes;
    recorder.kernel_map(KERNEL..KERNEL + 0x1000, b"[kernel.kallsyms]_text");
    let sandbox = sandbox(recorder.sample(&SampleSpec { raw, ..SampleSpec::user(7, &[MAIN]) }));
    sandbox.write(
        "kallsyms",
        format!("{KERNEL:x} T _text\n{:x} T allocate\n{:x} T _etext\n", KERNEL + 0x100, KERNEL + 0x200),
    );
    sandbox
}

#[test]
fn payloads_keep_their_kernel_names_and_are_never_read_with_another_kernels_layout() {
    let elsewhere = Sandbox::new();
    for offset in [8, 16] {
        let command = format!("export --append --kallsyms kallsyms --label layout={offset} -o");
        allocation(offset).stdout(&[words(&command), vec![elsewhere.path("fleet").to_str().unwrap()]].concat());
    }
    assert!(elsewhere.stdout(&words("script -i fleet/layout=16")).contains("demo:alloc: allocate+0x12"));
    assert!(elsewhere.run(&words("script -i fleet")).stderr.contains("differ in their tracepoints"));
    assert!(elsewhere.run(&words("export -o t.trace.json -i fleet")).stderr.contains("a timeline shows one recording"));
    let query = "SELECT COUNT(*) AS hits, COUNT(DISTINCT site) AS sites FROM demo_alloc";
    assert_eq!(elsewhere.stdout(&["query", "-i", "fleet", "--format", "csv", query]), "hits,sites\n2,1\n");
}

/// A dataset `fleet` with the demo as version 1, and its slower build as version 2.
fn fleet() -> Sandbox {
    let sandbox = Sandbox::new();
    for (version, input) in [("version=1", "demo/perf.data"), ("version=2", "demo/slower/perf.data")] {
        sandbox.stdout(&["export", "--append", "-o", "fleet", "--label", version, "-i", path(input).to_str().unwrap()]);
    }
    sandbox
}

fn reported_by_demos(sandbox: &Sandbox) -> [super::Totals; 2] {
    ["demo/perf.data", "demo/slower/perf.data"].map(|input| reported(sandbox, path(input).to_str().unwrap()))
}

#[test]
fn recordings_add_up_and_labels_pick_among_them() {
    let sandbox = fleet();
    let [first, second] = reported_by_demos(&sandbox);
    assert_eq!(reported(&sandbox, "fleet/version=1"), first);
    assert_eq!(reported(&sandbox, "fleet/host=demo/version=2"), second);
    let both = sum(first.into_iter().chain(second).map(|((event, symbol), period)| (event, symbol, period)));
    assert_eq!(reported(&sandbox, "fleet"), both);
    assert!(
        sandbox
            .run(&words("report -i fleet/version=3"))
            .stderr
            .contains("no recording has version=3, but some have 1, 2")
    );
    let query = "SELECT version, host, COUNT(*) AS n FROM recordings GROUP BY version, host ORDER BY version";
    assert_eq!(
        sandbox.stdout(&["query", "-i", "fleet", "--format", "csv", query]),
        "version,host,n\n1,demo,1\n2,demo,1\n"
    );
    let compared = |before: &str, after: &str| sandbox.stdout(&["diff", "--format", "csv", before, after]);
    let recordings =
        compared(path("demo/perf.data").to_str().unwrap(), path("demo/slower/perf.data").to_str().unwrap());
    assert_eq!(compared("fleet/version=1", "fleet/version=2"), recordings);
}

#[test]
fn the_documented_query_finds_the_reports_totals_in_duckdb_polars_and_spark() {
    let (sandbox, queries) = (fleet(), documented_queries("fleet.md"));
    let expected = reported(&sandbox, "fleet");
    let event = expected.keys().next().unwrap().0.clone();
    for reader in ["duckdb", "polars"] {
        assert_eq!(sum_json(python(&sandbox, &[reader, "fleet", &queries[0]])), expected, "{reader}");
    }
    // Spark reads every table, so it gets those of tracepoints too.
    sandbox.stdout(&["export", "--append", "-o", "fleet", "-i", path("recordings/sched.data").to_str().unwrap()]);
    let mut found = sum_json(python(&sandbox, &["spark", "fleet", &queries[0]]));
    found.retain(|(other, _), _| *other == event);
    assert_eq!(found, expected);
}

#[test]
fn hashes_are_of_names_and_so_agree_between_recordings() {
    let sandbox = fleet();
    let query =
        "SELECT COUNT(DISTINCT hash), COUNT(DISTINCT name), COUNT(DISTINCT (name, hash)), COUNT(*) FROM functions";
    let counts: [[u64; 4]; 1] = serde_json::from_value(python(&sandbox, &["duckdb", "fleet", query])).unwrap();
    let [[hashes, names, pairs, rows]] = counts;
    assert!(hashes == names && pairs == names && rows >= 2 * names - 2, "{counts:?}");
    let query = "SELECT COUNT(*) AS n FROM (SELECT DISTINCT {} FROM stacks) AS t";
    let [by_hash, by_names, by_both] = ["hash", "stack", "hash, stack"]
        .map(|key| sandbox.stdout(&["query", "-i", "fleet", &query.replace("{}", key)]));
    assert!(by_hash == by_names && by_both == by_names, "{by_hash} {by_names} {by_both}");
}

#[test]
fn adding_a_recording_again_changes_nothing_whatever_its_name_or_wrapping() {
    let sandbox = recorded("recordings/pipe.data");
    sandbox.stdout(&words("export --to dataset -o fleet"));
    let (before, bytes) = (files(&sandbox.path("fleet")), std::fs::read(sandbox.path("perf.data")).unwrap());
    sandbox.write("copy.zst", zstd::encode_all(&bytes[..], 1).unwrap());
    for input in ["perf.data --symbols merge", "copy.zst", "-"] {
        let mut command = sandbox.command(&words(&format!("export --append -o fleet -i {input}")));
        let output = command.stdin(std::fs::File::open(sandbox.path("perf.data")).unwrap()).output().unwrap();
        assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("already"), "{output:?}");
        assert!(files(&sandbox.path("fleet")) == before, "{input}");
    }
    let outcome = sandbox.run(&words("export --to dataset -o fleet"));
    assert!(outcome.status == Some(2) && outcome.stderr.contains("--append adds to it"), "{}", outcome.stderr);
}

/// Twenty recordings in `runs/`, in which run N has one sample of period N.
fn runs() -> Sandbox {
    let sandbox = Sandbox::new();
    for run in 1..=20 {
        let mut recorder = program(vec![EventSpec::cpu_clock()]);
        recorder.sample(&SampleSpec { period: run, ..SampleSpec::user(7, &[WORK]) });
        sandbox.write(format!("runs/{run}/perf.data"), recorder.file());
        sandbox.write(format!("runs/{run}/perf-7.map"), "1100 100 work\n");
    }
    sandbox
}

fn total(sandbox: &Sandbox, input: &str) -> u64 {
    reported(sandbox, input).values().sum()
}

#[test]
fn a_bad_file_in_a_folder_is_named_and_the_rest_land() {
    let sandbox = runs();
    sandbox.write("runs/broken.data", b"PERFILE2 and nothing more");
    let outcome = sandbox.run(&words("export --to dataset -o fleet runs"));
    assert!(outcome.status == Some(1) && outcome.stderr.contains("error: runs/broken.data: "), "{}", outcome.stderr);
    assert_eq!(total(&sandbox, "fleet"), 210);
    sandbox.stdout(&words("export --to dataset -o copy --label site=b fleet"));
    assert_eq!(total(&sandbox, "copy/site=b"), 210);
}

#[test]
fn what_an_export_cannot_do_as_asked_is_said() {
    let sandbox = runs();
    let two_values = sandbox.run(&words("export --to dataset -o fleet --label a=1 --label a=2 runs"));
    assert!(two_values.status == Some(2) && two_values.stderr.contains("two values"), "{}", two_values.stderr);
    std::os::unix::fs::symlink("nowhere", sandbox.path("runs/gone.data")).unwrap();
    let dangling = sandbox.run(&words("export --to dataset -o fleet runs"));
    assert!(dangling.status == Some(1) && dangling.stderr.contains("runs/gone.data"), "{}", dangling.stderr);
    let relabelled = sandbox.run(&words("export --append -o fleet --label a=1 runs"));
    assert!(relabelled.stderr.contains("keep their labels"), "{}", relabelled.stderr);
}

#[test]
fn writers_that_race_add_each_recording_once() {
    let sandbox = runs();
    let start = |_| {
        sandbox.command(&words("export --append -o fleet runs")).stderr(std::process::Stdio::null()).spawn().unwrap()
    };
    assert!([(); 3].map(start).iter_mut().all(|writer| writer.wait().unwrap().success()));
    assert_eq!(python(&sandbox, &["duckdb", "fleet", "SELECT SUM(period), COUNT(*) FROM samples"]), json!([[210, 20]]));
}

#[test]
fn a_commit_that_was_cut_short_is_not_seen_and_is_made_good() {
    let sandbox = runs();
    sandbox.stdout(&words("export --to dataset -o fleet runs/5"));
    let first = std::fs::read_dir(sandbox.path("fleet/recordings")).unwrap().next().unwrap().unwrap().path();
    sandbox.stdout(&words("export --append -o fleet runs/6"));
    std::fs::remove_dir_all(first).unwrap();
    let abandoned = sandbox.write("fleet/.staging-old/.lock", "");
    assert_eq!(total(&sandbox, "fleet"), 6);
    sandbox.stdout(&words("export --append -o fleet runs/5 runs/6"));
    assert_eq!(python(&sandbox, &["duckdb", "fleet", "SELECT SUM(period) FROM samples"]), json!([[11]]));
    assert!(!abandoned.exists());
}

#[test]
fn a_damaged_or_newer_dataset_gets_a_clear_error() {
    let sandbox = awkward();
    sandbox.stdout(&words("export --to dataset -o fleet"));
    sandbox.stdout(&["export", "--to", "dataset", "-o", "other", "-i", path("demo/perf.data").to_str().unwrap()]);
    let only = |table: &str| files(&sandbox.path(table)).pop_first().unwrap();
    let (samples, whole) = only("fleet/samples");
    for (file, bytes, advice) in [
        (&samples, whole[..whole.len() / 2].to_vec(), "data.parquet"),
        (&samples, only("fleet/frames").1, "is missing or has another type"),
        (&samples, only("other/samples").1, "no row has the id"),
        (&sandbox.path("fleet/_perfdig.json"), br#"{"format": "perfdig dataset", "version": 2}"#.into(), "upgrade"),
    ] {
        sandbox.write(file, bytes);
        let outcome = sandbox.run(&words("report -i fleet"));
        assert!(outcome.status == Some(1) && outcome.stderr.contains(advice), "{advice}: {}", outcome.stderr);
    }
}

#[test]
fn a_version_1_dataset_still_gives_perfs_text() {
    for name in ["pipe", "sched"] {
        let input = path(&format!("dataset-v1/kind={name}"));
        let ours = Sandbox::new().stdout(&["script", "--no-inline", "-i", input.to_str().unwrap()]);
        let perfs = std::fs::read_to_string(path(&format!("dataset-v1/_{name}.script.txt"))).unwrap();
        assert_eq!(data_lines(&ours), data_lines(&perfs), "{name}");
    }
}

/// With other ids, every stored dataset would take its recordings a second time.
#[test]
fn ids_are_those_that_release_0_1_stored() {
    for (name, id) in [("pipe", "df5aef8da96647cc"), ("sched", "6fbbf45dcde4b356")] {
        let sandbox = recorded(&format!("recordings/{name}.data"));
        assert!(sandbox.stdout(&words("export --to dataset --dry-run -o fleet")).contains(id), "{name}");
    }
}

#[test]
fn new_partitions_keep_every_column_of_version_1() {
    let sandbox = recorded("recordings/sched.data");
    sandbox.stdout(&words("export --to dataset -o fleet"));
    let columns = |dataset: &str| -> Vec<serde_json::Value> {
        let query =
            "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE column_name != 'part'";
        serde_json::from_value(python(&sandbox, &["duckdb", dataset, query])).unwrap()
    };
    let (promised, written) = (columns(path("dataset-v1").to_str().unwrap()), columns("fleet"));
    assert!(promised.len() > 100);
    assert_eq!(promised.iter().find(|column| !written.contains(column)), None);
}

#[test]
fn a_cut_off_copy_gives_way_to_the_whole_recording() {
    let mut recorder = program(vec![EventSpec::cpu_clock()]);
    for _ in 0..1000 {
        recorder.sample(&SampleSpec::user(7, &[WORK]));
    }
    let (sandbox, whole) = (sandbox(&recorder), recorder.file());
    sandbox.write("cut.data", &whole[..whole.len() / 2]);
    let count = "SELECT COUNT(*) AS n FROM samples";
    for (set, [first, second]) in [("a", ["cut.data", "perf.data"]), ("b", ["perf.data", "cut.data"])] {
        for input in [first, second] {
            sandbox.stdout(&["export", "--append", "-o", set, input]);
        }
        assert_eq!(sandbox.stdout(&["query", "--format", "csv", "-i", set, count]), "n\n1000\n");
        assert_eq!(sandbox.stdout(&["query", "--format", "csv", "-i", first, "-i", second, count]), "n\n1000\n");
    }
}
