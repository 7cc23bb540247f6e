//! Which files may lend names.

use std::process::Stdio;

use super::programs::*;
use crate::support::{Outcome, Sandbox, data_lines};

/// A recording of `work` in `built/app`, which is also in the cache `cache` and the archive `app.tar.bz2`.
fn recorded() -> (Sandbox, Program) {
    let sandbox = Sandbox::new();
    let program = Program::with_function(&sandbox, "built/app", "work", "");
    sandbox.write("perf.data", program.recording(&[program.address("work")]).file());
    cache_file(&sandbox, "cache", "built/app", ("/opt/made-up/app", &program.id, "elf"));
    shell(&sandbox, "tar cjf app.tar.bz2 -C cache .build-id opt");
    (sandbox, program)
}

#[test]
fn every_kind_of_place_serves_a_build_id() {
    let (sandbox, _) = recorded();
    assert_eq!(names(&sandbox, ""), ["[unknown]"]);
    let copies = "mkdir -p root/opt/made-up deep/a/b; cp built/app root/opt/made-up; cp built/app deep/a/b/renamed";
    shell(&sandbox, &format!("{copies}; tar czf cache.tgz -C cache .; tar cf root.tar -C root ."));
    for place in ["app.tar.bz2", "cache.tgz", "root.tar", "cache", "root", "deep", "deep/a/b/renamed"] {
        assert_eq!(names(&sandbox, &format!("--symbols-from src --symbols-from {place}")), ["work"], "{place}");
    }
    for flags in ["--symfs root", "--buildid-dir cache"] {
        assert_eq!(names(&sandbox, flags), ["work"], "{flags}");
    }
    let listed: Outcome = sandbox.command(&["script"]).env("PERFDIG_SYMBOLS", "src:cache").output().unwrap().into();
    assert!(listed.stdout.contains(" work"), "{}", listed.stdout);
    for (from, to) in [("built/app", "app"), ("cache", ".debug"), ("app.tar.bz2", "perf.data.tar.bz2")] {
        shell(&sandbox, &format!("cp -a {from} {to}"));
        assert_eq!(names(&sandbox, ""), ["work"], "{to}");
        shell(&sandbox, &format!("rm -r {to}"));
    }
}

#[test]
fn a_place_that_cannot_be_used_is_an_error() {
    let (sandbox, _) = recorded();
    for (flag, place) in [
        ("--symbols-from", "absent"),
        ("--symbols-from", "src/work.c"),
        ("--symfs", "absent"),
        ("--vmlinux", "src/work.c"),
    ] {
        let run = sandbox.run(&["script", flag, place]);
        assert!(run.status == Some(1) && run.stderr.contains(place), "{flag} {place}: {}", run.stderr);
    }
}

#[test]
fn another_build_never_lends_a_name() {
    let sandbox = Sandbox::new();
    let program = Program::with_function(&sandbox, "app", "work", "");
    let mut recorder = on_this_machine();
    program.map(&mut recorder, program.path.to_str().unwrap(), &program.id);
    sandbox.write("runs/perf.data", sample(recorder, &[program.address("work")]).file());
    assert_eq!(names(&sandbox, "-i runs/perf.data"), ["work"]);
    Program::with_function(&sandbox, "app", "idle", "");
    cache_file(&sandbox, ".debug", "app", ("/app", &program.id, "elf"));
    assert_eq!(names(&sandbox, "-i runs/perf.data --symbols-from app --symbols-from ."), ["[unknown]"]);
}

#[test]
fn with_no_build_id_a_local_file_must_be_the_very_one() {
    for (change, expected) in [
        ("true", "work"),
        ("cat other >app", "[unknown]"),
        ("cp -p other app", "[unknown]"),
        ("mv other app", "[unknown]"),
        ("rm app; mkfifo app", "[unknown]"),
        ("ln -sf /dev/zero app", "[unknown]"),
    ] {
        let sandbox = Sandbox::new();
        Program::with_function(&sandbox, "other", "idle", "");
        let recorder = Program::with_function(&sandbox, "app", "work", "").local_recording("work");
        sandbox.write("perf.data", recorder.file());
        tick();
        shell(&sandbox, change);
        assert_eq!(names(&sandbox, ""), [expected], "{change}");
    }
}

#[test]
fn an_inode_means_nothing_on_another_host() {
    let sandbox = Sandbox::new();
    let mut recorder = Program::with_function(&sandbox, "app", "work", "").local_recording("work");
    recorder.features.insert(3, recorder.fields().string("elsewhere").bytes);
    sandbox.write("perf.data", recorder.file());
    assert_eq!(names(&sandbox, ""), ["[unknown]"]);
}

#[test]
fn a_pipe_is_dated_by_its_samples() {
    let sandbox = Sandbox::new();
    let program = Program::with_function(&sandbox, "app", "work", "");
    let uptime: f64 = shell(&sandbox, "sleep 0.1; cut -d' ' -f1 /proc/uptime").trim().parse().unwrap();
    for (seconds, is_named) in [(uptime, true), (0.001, false)] {
        let mut recorder = program.local_recording("work");
        // Every record here is a kernel's, with its time in the same place as in a trailer or a sample.
        for record in &mut recorder.records {
            let at = if record[0] == 9 { 32 } else { record.len() - 24 };
            record[at..at + 8].copy_from_slice(&((seconds * 1e9) as u64).to_le_bytes());
        }
        let mut child = sandbox
            .command(&["script", "-i", "-"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::io::Write::write_all(&mut child.stdin.take().unwrap(), &recorder.pipe()).unwrap();
        assert_eq!(Outcome::from(child.wait_with_output().unwrap()).stdout.contains(" work"), is_named, "{seconds}");
    }
}

#[test]
fn with_no_build_id_a_named_file_must_be_alone_and_fit() {
    let (sandbox, program) = recorded();
    let record = |arch: &str, path: &str| {
        let mut recorder = recorder();
        recorder.features.insert(6, recorder.fields().string(arch).bytes);
        program.map(&mut recorder, path, "");
        sandbox.write("perf.data", sample(recorder, &[program.address("work")]).file());
    };
    for (arch, path) in [("s390x", "/opt/made-up/app"), (std::env::consts::ARCH, "/opt/elsewhere/app")] {
        record(arch, path);
        assert_eq!(names(&sandbox, "--symbols-from app.tar.bz2"), ["[unknown]"], "{arch} {path}");
    }
    record(std::env::consts::ARCH, "/opt/made-up/app");
    for place in ["app.tar.bz2", "cache", "built/app"] {
        let (names, notes) = names_and_notes(&sandbox, &format!("--symbols-from {place}"));
        assert!(names == ["work"] && notes.contains("unverified"), "{place}: {names:?} {notes}");
    }
    let padded = "void idle(void) { asm(\".skip 20000\"); } int main() {}";
    let larger = Program::build(&sandbox, "larger/app", "larger.c", padded, "");
    assert_eq!(names(&sandbox, "--symbols-from larger/app"), ["[unknown]"]);
    shell(&sandbox, "cp -a cache .debug");
    cache_file(&sandbox, "cache", "larger/app", ("/opt/made-up/app", &larger.id, "elf"));
    assert_eq!(names(&sandbox, "--symbols-from cache"), ["[unknown]"]);
    assert_eq!(names(&sandbox, ""), ["[unknown]"]);
}

#[test]
fn a_jit_file_at_its_recorded_path_must_be_from_this_host_and_run() {
    struct Removed(String);
    impl Drop for Removed {
        fn drop(&mut self) {
            std::fs::remove_file(&self.0).ok();
        }
    }
    let mut child = std::process::Command::new("true").spawn().unwrap();
    child.wait().unwrap();
    // A map that is asked for afterwards, as with `jcmd`, is known to be the process's only while that runs.
    for (pid, later_name) in [(std::process::id() as i32, "compiled"), (child.id() as i32, "[unknown]")] {
        let recording = |mut recorder: perfdig_testdata::Recorder| {
            recorder.jit_map(pid, 0x1000..0x2000).sample(&perfdig_testdata::SampleSpec::user(pid, &[0x1000]));
            Sandbox::with_recording(&recorder.file())
        };
        tick();
        let earlier = recording(on_this_machine());
        tick();
        let map = Removed(format!("/tmp/perf-{pid}.map"));
        std::fs::write(&map.0, "1000 10 compiled\n").unwrap();
        assert_eq!(names(&recording(on_this_machine()), ""), ["compiled"]);
        assert_eq!(names(&recording(recorder()), ""), ["[unknown]"]);
        let (names, notes) = names_and_notes(&earlier, "");
        assert_eq!(names, [later_name]);
        assert_eq!(notes.contains("written after the recording"), later_name == "[unknown]", "{notes}");
    }
}

#[test]
fn the_files_of_perf_inject_are_matched_as_jit_files() {
    let (sandbox, name) = (Sandbox::new(), format!("jitted-{PID}-3.so"));
    let (mut here, mut elsewhere) = (on_this_machine(), recorder());
    // The clock data says that the recording was over before the file was written.
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    here.features.insert(29, here.fields().u32(1).u32(1).words(&[now, here.time]).bytes);
    here.features.insert(21, here.fields().words(&[here.time; 2]).bytes);
    tick();
    let program = Program::with_function(&sandbox, &format!("jit/{name}"), "work", "");
    program.map(&mut here, program.path.to_str().unwrap(), "");
    sandbox.write("perf.data", sample(here, &[program.address("work")]).file());
    assert_eq!(names(&sandbox, ""), ["work"]);
    program.map(&mut elsewhere, &format!("/opt/made-up/{name}"), "");
    sandbox.write("perf.data", sample(elsewhere, &[program.address("work")]).file());
    assert_eq!(names(&sandbox, ""), ["[unknown]"]);
    assert_eq!(names(&sandbox, "--symbols-from jit"), ["work"]);
    shell(&sandbox, "mv jit/* .");
    assert_eq!(names(&sandbox, ""), ["work"]);
}

#[test]
fn the_cache_is_disposable_shared_and_limited() {
    let (sandbox, _) = recorded();
    let start = |variable: &str, value: &str, archive: &str| {
        let mut command = sandbox.command(&["script", "--symbols-from", archive]);
        command.env("PERFDIG_CACHE", "kept").env(variable, value).stdout(Stdio::piped()).spawn().unwrap()
    };
    let finish =
        |child: std::process::Child| assert!(Outcome::from(child.wait_with_output().unwrap()).stdout.contains(" work"));
    let entries = || std::fs::read_dir(sandbox.path("kept")).unwrap().count();
    [(); 4].map(|()| start("TZ", "UTC", "app.tar.bz2")).into_iter().for_each(finish);
    assert_eq!(entries(), 1);
    shell(&sandbox, "truncate -s 3000 kept/*; tar czf app.tgz -C cache .");
    finish(start("TZ", "UTC", "app.tar.bz2"));
    finish(start("PERFDIG_CACHE", "perf.data/not-a-folder", "app.tar.bz2"));
    finish(start("PERFDIG_CACHE_MB", "0", "app.tgz"));
    assert_eq!(entries(), 0);
}

#[test]
fn a_damaged_archive_costs_names_and_gets_a_note() {
    let (sandbox, _) = recorded();
    shell(&sandbox, "truncate -s 500 app.tar.bz2");
    let (names, notes) = names_and_notes(&sandbox, "--symbols-from app.tar.bz2");
    assert!(names == ["[unknown]"] && notes.contains("app.tar.bz2 could not be read in full"), "{notes}");
}

#[test]
fn a_damaged_binary_never_crashes() {
    let (sandbox, program) = recorded();
    sandbox.write(
        "perf.data",
        program.recording(&[program.address("work"), program.address("__cxa_finalize@plt")]).file(),
    );
    let (whole, mut random) = (std::fs::read(&program.path).unwrap(), fastrand::Rng::with_seed(5));
    for _ in 0..40 {
        let mut bytes = whole.clone();
        // The headers and tables are at the two ends.
        for _ in 0..12 {
            let at = if random.bool() { random.usize(16..1800) } else { bytes.len() - random.usize(1..3500) };
            bytes[at] = [0, 0xff, random.u8(..)][random.usize(..3)];
        }
        sandbox.write("app", bytes);
        assert_eq!(names(&sandbox, "").len(), 2);
        sandbox.stdout(&["bundle", "create", "--no-debug-info", "-o", "out"]);
    }
}

#[test]
fn copies_of_one_build_share_their_rows() {
    let (sandbox, program) = recorded();
    let mut recorder = recorder();
    for path in ["/first/app", "/second/app"] {
        program.map(&mut recorder, path, &program.id);
        recorder = sample(recorder, &[program.address("work")]);
    }
    sandbox.write("perf.data", recorder.file());
    let report = ["report", "--stdio", "--no-children", "-g", "none", "--sort", "sym", "--symbols-from", "built"];
    assert_eq!(data_lines(&sandbox.stdout(&report)), ["100.00% [.] work"]);
    assert_eq!(data_lines(&sandbox.stdout(&[&report[..], &["--dsos", "/second/app"]].concat())), ["50.00% [.] work"]);
}

#[test]
fn a_copy_of_a_recording_is_no_younger_than_the_original() {
    let sandbox = Sandbox::new();
    Program::with_function(&sandbox, "other", "idle", "");
    let recorder = Program::with_function(&sandbox, "app", "work", "").local_recording("work");
    shell(&sandbox, "sleep 0.2; cat other >app; sleep 0.05");
    sandbox.write("perf.data", recorder.file());
    assert_eq!(names(&sandbox, ""), ["[unknown]"]);
}

#[test]
fn an_id_that_perf_read_from_another_file_at_the_path_is_not_trusted() {
    for (change, sampled_milliseconds, expected) in [
        ("sleep 0.2; cp other new; mv new app; sleep 0.05", 0, "[unknown]"),
        ("cp other app; sleep 0.05", 60_000, "[unknown]"),
        ("cp other app; sleep 0.05", 0, "idle"),
        ("mv other app", 0, "idle"),
    ] {
        let sandbox = Sandbox::new();
        let (other, program) = ["other", "app"]
            .map(|name| Program::with_function(&sandbox, name, if name == "app" { "work" } else { "idle" }, ""))
            .into();
        let mut recorder = program.local_recording("work");
        list_id(&mut recorder, perfdig_testdata::mode::USER, program.path.to_str().unwrap(), &other.id);
        // `HEADER_SAMPLE_TIME`, which tells how long before the end the program was mapped.
        let times = [recorder.time, recorder.time + sampled_milliseconds * 1_000_000];
        recorder.features.insert(21, recorder.fields().words(&times).bytes);
        shell(&sandbox, change);
        sandbox.write("perf.data", recorder.file());
        let (names, notes) = names_and_notes(&sandbox, "");
        assert!(
            names == [expected] && notes.contains("unverified") == change.starts_with("mv"),
            "{change}: {names:?} {notes}"
        );
    }
}

#[test]
fn different_jit_files_of_one_name_are_not_chosen_between() {
    let mut recorder = recorder();
    recorder.jit_map(PID, 0x1000..0x2000);
    let sandbox = Sandbox::with_recording(&sample(recorder, &[0x1000]).file());
    sandbox.write(format!("maps/a/perf-{PID}.map"), "1000 10 first\n");
    sandbox.write(format!("maps/b/perf-{PID}.map"), "1000 10 second\n");
    let (names, notes) = names_and_notes(&sandbox, "--symbols-from maps");
    assert!(names == ["[unknown]"] && notes.contains("neither was used"), "{names:?} {notes}");
}
