//! Every way that a recording can arrive, and every way that it can fail to.

use std::io::Write;
use std::process::Stdio;

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};

use crate::support::{Outcome, Sandbox, data_lines};

const SCRIPT: [&str; 3] = ["script", "-F", "comm,tid,time,period,ip,sym"];

/// Enough samples for several runs and many shares, so that threads and read-ahead have a part in the result.
fn large(big_endian: bool) -> Recorder {
    let mut recorder = Recorder::for_machine(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)], "s390x", big_endian);
    let mut random = fastrand::Rng::with_seed(1);
    recorder.comm(7, 7, b"first").jit_map(7, 0x1000..0x9000);
    for index in 0..70_000 {
        let stack: Vec<u64> = (0..random.usize(1..4)).map(|_| random.u64(0x1000..0xa000)).collect();
        recorder.sample(&SampleSpec { period: index, ..SampleSpec::user(7, &stack) });
        if index % 9000 == 0 {
            recorder.comm(7, 7, format!("after {index}").as_bytes()).round();
        }
    }
    recorder
}

fn piped(sandbox: &Sandbox, args: &[&str], bytes: Vec<u8>) -> Outcome {
    let mut command = sandbox.command(args);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let writer = std::thread::spawn(move || stdin.write_all(&bytes));
    let outcome = child.wait_with_output().unwrap().into();
    writer.join().unwrap().unwrap();
    outcome
}

#[test]
fn the_result_depends_on_neither_container_nor_byte_order_nor_threads() {
    let recorder = large(false);
    let sandbox = Sandbox::with_recording(&recorder.file());
    let expected = sandbox.stdout(&[&SCRIPT[..], &["--jobs", "1"]].concat());
    assert_eq!(expected.matches("after 63000").count(), 70_000 - 63_001);
    sandbox.write("big-endian.data", large(true).file());
    sandbox.write("compressed.data", recorder.compressed(83, 30_000).file());
    sandbox.write("wrapped.data.zst", zstd::encode_all(&recorder.file()[..], 1).unwrap());
    recorder.directory(3).iter().for_each(|(name, bytes)| _ = sandbox.write(format!("folder/{name}"), bytes));
    for input in ["perf.data", "big-endian.data", "compressed.data", "wrapped.data.zst", "folder", "folder/data"] {
        assert!(sandbox.stdout(&[&SCRIPT[..], &["--jobs", "5", "-i", input]].concat()) == expected, "{input}");
    }
    for (form, bytes) in [("file", recorder.file()), ("pipe", recorder.pipe())] {
        assert!(piped(&sandbox, &[&SCRIPT[..], &["-i", "-"]].concat(), bytes).stdout == expected, "{form}");
    }
}

#[test]
fn a_cut_off_file_gives_its_samples_and_a_note() {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock()]);
    (0..10).for_each(|_| _ = recorder.sample(&SampleSpec::user(7, &[0x1000])));
    let (file, last) = (recorder.file(), recorder.records.last().unwrap());
    let last_start = file.windows(last.len()).position(|window| window == last).unwrap();
    let outcome = Sandbox::with_recording(&file[..last_start + 20]).run(&["script", "-F", "tid"]);
    assert_eq!((outcome.status, data_lines(&outcome.stdout).len()), (Some(0), 9));
    assert!(outcome.stderr.contains("cut off"), "{}", outcome.stderr);
}

#[test]
fn losses_are_stated_and_not_counted_twice() {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock()]);
    (0..30).for_each(|_| _ = recorder.sample(&SampleSpec::user(7, &[0x1000])));
    recorder.side(2, 0, (7, 7), recorder.fields().words(&[1, 10]));
    recorder.side(13, 0, (7, 7), recorder.fields().u64(10));
    let outcome = Sandbox::with_recording(&recorder.file()).run(&["report", "--stdio"]);
    assert!(outcome.stderr.contains("lost 10 samples (25.0% of all)"), "{}", outcome.stderr);
}

#[test]
fn what_is_no_recording_gets_one_line_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "");
    sandbox.write("notes.txt", "Dear diary,\n");
    sandbox.write("program", b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0");
    sandbox.write("stub", b"PERFILE2\x68\0\0\0\0\0\0\0");
    sandbox.write("folder/other", "");
    for (input, cause) in [
        ("absent", "check the path"),
        ("empty", "is empty"),
        ("notes.txt", "it is text"),
        ("program", "ELF binary"),
        ("stub", "cut off"),
        ("folder", "no `data` file"),
    ] {
        let outcome = sandbox.run(&["report", "--stdio", "-i", input]);
        assert_eq!((outcome.status, outcome.stderr.lines().count()), (Some(1), 1), "{input}: {}", outcome.stderr);
        assert!(outcome.stderr.contains(input) && outcome.stderr.contains(cause), "{input}: {}", outcome.stderr);
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::with_recording(&large(false).file());
    let mut child = sandbox.command(&SCRIPT).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let outcome = Outcome::from(child.wait_with_output().unwrap());
    assert_eq!((outcome.status, outcome.stderr.as_str()), (Some(0), ""));
}
