//! What every format does with wrong flags, empty recordings, full disks and secrets.

use std::io::Read;
use std::process::Command;

use perfdig_testdata::{EventSpec, SampleSpec, field};

use super::{MAIN, awkward, program, python, recorded, sandbox, with_stacks, words};
use crate::support::{Outcome, Sandbox};

const FORMATS: [&str; 8] = ["pprof", "parquet", "arrow", "dataset", "chrome", "firefox", "speedscope", "folded"];

fn listing(sandbox: &Sandbox) -> Vec<std::ffi::OsString> {
    let mut names: Vec<_> =
        std::fs::read_dir(sandbox.path("")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    names
}

#[test]
fn wrong_flags_are_refused_with_advice() {
    let sandbox = awkward();
    let before = listing(&sandbox);
    for (flags, status, advice) in [
        ("-o out.json", 2, "add --to"),
        ("-o out.parquet.gz", 2, "drop the .gz"),
        ("--to folded -o out.folded.zst", 2, "is .gz"),
        ("-o out.folded --append", 2, "--append needs --to dataset"),
        ("-o out.folded --label a=b", 2, "--label needs --to dataset"),
        ("-o out.folded --with t.json", 2, "--with needs --to chrome"),
        ("-o out.folded perf.data perf.data", 2, "several inputs need --to dataset"),
        ("--to dataset -o -", 2, "a dataset is a folder"),
        ("--to dataset -o out --label symbol=x", 2, "choose another key"),
        ("--to dataset -o out --label version", 2, "KEY=VALUE"),
        ("--to dataset -o .", 1, "neither empty nor a dataset"),
        ("--to dataset -o out -i absent.data", 1, "no such file"),
        ("--to folded -o perf.data", 2, "is the input"),
        ("--to chrome -o out --with perf-7.map", 1, "not a Chrome trace"),
    ] {
        let outcome = sandbox.run(&words(&format!("export {flags}")));
        assert_eq!(outcome.status, Some(status), "{flags}: {}", outcome.stderr);
        assert!(outcome.stderr.contains(advice), "{flags}: {}", outcome.stderr);
        assert_eq!(listing(&sandbox), before, "{flags}");
    }
}

#[test]
fn no_samples_give_a_plain_message_and_no_file() {
    let cases = [
        (sandbox(&program(vec![with_stacks()])), "the recording has no samples"),
        (awkward(), "no samples pass the filters"),
    ];
    for (sandbox, message) in cases {
        for format in FORMATS {
            let outcome = sandbox.run(&["export", "--to", format, "-o", "out", "--pid", "1"]);
            assert!(outcome.status == Some(1) && outcome.stderr.contains(message), "{format}: {}", outcome.stderr);
            assert!(!sandbox.path("out").exists(), "{format}");
        }
    }
}

/// A limit on the size of files fails a write just as a full disk does.
#[test]
fn a_failed_write_gives_an_error_and_no_partial_file() {
    let sandbox = recorded("demo/perf.data");
    let before = listing(&sandbox);
    for format in FORMATS {
        let mut shell = Command::new("sh");
        shell.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_perfdig")]);
        let outcome = Outcome::from(
            shell.args(["export", "--to", format, "-o", "out"]).current_dir(sandbox.path("")).output().unwrap(),
        );
        assert!(outcome.status == Some(1) && outcome.stderr.contains("cannot write"), "{format}: {}", outcome.stderr);
        assert_eq!(listing(&sandbox), before, "{format}");
    }
}

#[test]
fn no_export_holds_the_bytes_of_a_stack_dump() {
    let event =
        EventSpec { register_mask: 0x1c0, stack_size: 256, ..with_stacks().with(field::REGS_USER | field::STACK_USER) };
    let mut recorder = program(vec![event]);
    let (registers, stack) = (vec![0, 0x7000, MAIN], b"hunter2!".repeat(32));
    recorder.sample(&SampleSpec { registers, stack, ..SampleSpec::user(7, &[MAIN]) });
    let sandbox = sandbox(&recorder);
    for format in FORMATS {
        let name = format!("out.{format}");
        sandbox.stdout(&["export", "--to", format, "-o", &name]);
        let mut contents = Vec::new();
        match format {
            "dataset" => contents = python(&sandbox, &["all_rows", &name]).to_string().into(),
            "parquet" | "arrow" => contents = python(&sandbox, &["rows", &name]).to_string().into(),
            "pprof" => drop(
                flate2::read::GzDecoder::new(std::fs::File::open(sandbox.path(name)).unwrap())
                    .read_to_end(&mut contents)
                    .unwrap(),
            ),
            _ => contents = std::fs::read(sandbox.path(name)).unwrap(),
        }
        let (text, as_number) = (String::from_utf8_lossy(&contents), u64::from_le_bytes(*b"hunter2!").to_string());
        assert!(text.contains("main") && !text.contains("hunter2") && !text.contains(&as_number), "{format}");
    }
}

#[test]
fn an_output_keeps_its_permissions_and_standard_output_is_never_replaced() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = awkward();
    let private = sandbox.write("out.folded", "");
    std::fs::set_permissions(&private, PermissionsExt::from_mode(0o600)).unwrap();
    sandbox.stdout(&words("export -o out.folded"));
    assert_eq!(private.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let (once, appended) = (std::fs::read(&private).unwrap(), std::fs::File::options().append(true).open(&private));
    let mut command = sandbox.command(&words("export --to folded -o /dev/stdout"));
    assert!(command.stdout(appended.unwrap()).output().unwrap().status.success());
    assert!(!once.is_empty() && std::fs::read(&private).unwrap() == once.repeat(2));
}
