//! Files that change, signals, full disks, a corrupt cache, and paths that are not what they seem.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use perfdig_testdata::{EventSpec, SampleSpec, field};

use super::{assert_says, fixture, run};
use crate::export::{program, recorded, words};
use crate::support::{Outcome, Sandbox};
use crate::symbols::programs::{Program, cache_file, names, on_this_machine, sample, shell};

/// Every command that writes a file, up to that file's name.
const WRITERS: [&str; 9] = [
    "export --to folded -o",
    "export --to parquet -o",
    "flamegraph -o",
    "html -o",
    "timechart -o",
    "bundle create -o",
    "query --schema -o",
    "diff perf.data perf.data --html",
    "diff perf.data perf.data --flamegraph",
];

/// Changes the recording while `script` waits for its output to be read.
fn script_while(change: impl FnOnce(File)) -> Outcome {
    let mut recorder = program(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)]);
    (0..50_000).for_each(|_| _ = recorder.sample(&SampleSpec::user(7, &[0x1010, 0x1110, 0x1210])));
    let sandbox = Sandbox::with_recording(&recorder.file());
    let mut child = sandbox.command(&["script"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    change(File::options().append(true).open(sandbox.path("perf.data")).unwrap());
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_file_that_shrinks_is_an_error_and_one_that_grows_gets_a_note() {
    assert_says(&script_while(|file| file.set_len(100).unwrap()), 1, "got shorter while it was being read");
    let lose_a_byte = |file: File| file.set_len(file.metadata().unwrap().len() - 1).unwrap();
    assert_says(&script_while(lose_a_byte), 1, "perf.data: the file got shorter");
    assert_says(&script_while(|mut file| file.write_all(&[0]).unwrap()), 0, "perf.data was written to");
}

/// Starts a command on folded stacks that do not end, and returns once it has made a temporary file or folder.
fn start_writing(sandbox: &Sandbox, signals: &str, command: &str) -> Child {
    let mut env = Command::new("env");
    env.args([signals, "TMPDIR=.", env!("CARGO_BIN_EXE_perfdig")]).args(words(command)).args(["-i", "-"]);
    let mut child = env.current_dir(sandbox.path("")).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(&b"main;work 1\n".repeat(20_000)).unwrap();
    let deadline = Instant::now() + Duration::from_secs(300);
    while shell(sandbox, "ls -A") == "out\n" {
        assert!(Instant::now() < deadline, "{command}");
    }
    child
}

#[test]
fn a_signal_ends_a_command_whose_notes_nobody_reads() {
    let sandbox = Sandbox::with_recording(&fs::read(perfdig_testdata::path("demo/perf.data")).unwrap());
    let (_unread, full) = std::os::unix::net::UnixStream::pair().unwrap();
    full.set_nonblocking(true).unwrap();
    while (&full).write(&[0; 4096]).is_ok() {}
    full.set_nonblocking(false).unwrap();
    let mut command = sandbox.command(&["report", "--stdio"]);
    let mut child = command.stdout(Stdio::null()).stderr(std::os::fd::OwnedFd::from(full)).spawn().unwrap();
    shell(&sandbox, &format!("sleep 0.5; kill -TERM {}", child.id()));
    assert_eq!(child.wait().unwrap().signal(), Some(15));
}

#[test]
fn a_signal_leaves_the_old_output_and_no_other_file() {
    let sandbox = Sandbox::new();
    sandbox.write("out", "old");
    for (command, signal) in [("export --to pprof -o out", 2), ("html -o out", 15), ("query --schema -o out", 1)] {
        let mut child = start_writing(&sandbox, "--default-signal", command);
        // Waiting would close it, and the command could then finish.
        let _input = child.stdin.take();
        shell(&sandbox, &format!("kill -{signal} {}", child.id()));
        assert_eq!(child.wait().unwrap().signal(), Some(signal), "{command}");
        assert_eq!(shell(&sandbox, "ls -A; cat out"), "out\nold", "{command}");
    }
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("out", "old");
    let mut child = start_writing(&sandbox, "--ignore-signal=HUP", "export --to folded -o out");
    shell(&sandbox, &format!("kill -HUP {}; sleep 0.2", child.id()));
    assert!(child.wait().unwrap().success());
    assert_eq!(shell(&sandbox, "cat out"), "main;work 20000\n");
}

#[test]
fn a_full_disk_is_an_error() {
    let sandbox = recorded("recordings/sched.data");
    for writer in WRITERS {
        assert_says(&run(&sandbox, &format!("{writer} /dev/full")), 1, "No space left");
    }
    for command in ["info", "evlist", "report", "script", "sched latency", "diff perf.data perf.data"] {
        let output = sandbox.command(&words(command)).stdout(File::create("/dev/full").unwrap()).output();
        assert_says(&output.unwrap().into(), 1, "No space left");
    }
}

#[test]
fn an_output_never_replaces_the_input_a_recording_or_a_binary() {
    let sandbox = recorded("recordings/sched.data");
    shell(&sandbox, "ln -s perf.data soft; ln perf.data hard; cp perf.data other");
    for writer in WRITERS {
        for output in ["./perf.data", "soft", "hard"] {
            assert_says(&run(&sandbox, &format!("{writer} {output}")), 2, "is the input");
        }
    }
    assert_says(&run(&sandbox, "flamegraph -o other"), 2, "is a recording");
    assert_says(&run(&sandbox, "flamegraph -o logstat"), 2, "is a binary");
    let stacks = File::open(sandbox.write("stacks", "main 1\n")).unwrap();
    let redirected = sandbox.command(&words("flamegraph -i - -o stacks")).stdin(stacks).output().unwrap();
    assert_says(&redirected.into(), 2, "is the input");
    assert!(fs::read(sandbox.path("perf.data")).unwrap() == fixture("recordings/sched.data"));
}

#[test]
fn a_changed_byte_in_the_cache_changes_no_name_and_no_home_is_needed() {
    let sandbox = Sandbox::new();
    let program = Program::with_function(&sandbox, "built/app", "work", "");
    sandbox.write("perf.data", program.recording(&[program.address("work")]).file());
    cache_file(&sandbox, "cache", "built/app", ("/opt/made-up/app", &program.id, "elf"));
    shell(&sandbox, "tar cjf perf.data.tar.bz2 -C cache .build-id opt");
    assert_eq!(names(&sandbox, ""), ["work"]);
    for damage in ["sed -i s/work/rest/g", "truncate -s 512"] {
        shell(&sandbox, &format!("{damage} .cache/perfdig/*.entry"));
        assert_eq!(names(&sandbox, ""), ["work"], "{damage}");
    }
    // Not even root can write there.
    let homeless = Outcome::from(sandbox.command(&["script"]).env("HOME", "/proc").output().unwrap());
    assert!(homeless.stdout.contains(" work") && homeless.stderr.is_empty(), "{}", homeless.stderr);
}

#[test]
fn a_fifo_or_device_at_a_recorded_path_is_passed_over() {
    for make in ["mkfifo", "ln -s /dev/zero"] {
        let sandbox = Sandbox::new();
        let program = Program::with_function(&sandbox, "app", "work", "-g");
        let mut recorder = on_this_machine();
        program.map(&mut recorder, sandbox.path("app").to_str().unwrap(), &program.id);
        let pid = crate::symbols::programs::PID;
        for (start, name, id) in
            [(0x1000, "gone.so", &[1; 20][..]), (0x2000, "no-id.so", &[]), (0x3000, "jit-1.dump", &[])]
        {
            recorder.map(pid, start..start + 0x1000, 0, sandbox.path(name).to_str().unwrap().as_bytes(), id);
        }
        recorder.jit_map(pid, 0x4000..0x5000);
        sandbox.write("perf.data", sample(recorder, &[program.address("work"), 0x1010, 0x2010, 0x4010]).file());
        let paths = format!("src/work.c gone.so no-id.so jit-1.dump perf-{pid}.map perf.data.tar.bz2");
        shell(&sandbox, &format!("rm src/work.c; for path in {paths}; do {make} $path; done"));
        assert_eq!(names(&sandbox, "--symbols-from ."), ["work", "[unknown]", "[unknown]", "[unknown]"]);
        for command in ["annotate work", "html --source -o out.html", "bundle create --sources -o out.perfdig"] {
            sandbox.stdout(&words(command));
        }
    }
}
