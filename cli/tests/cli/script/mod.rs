//! `perfdig script`, against what perf prints for the same made-up recordings. See `testdata/script/README.md`.

mod counts;
mod samples;
mod tracepoints;

use std::process::Command;

use crate::support::Sandbox;

const KERNEL: u64 = 0xffff_ffff_8100_0000;
const KALLSYMS: &str = "ffffffff81000000 T _text
ffffffff81000100 T schedule
ffffffff81000200 T do_syscall_64
ffffffff81000300 T vfs_read
ffffffff81001000 T _etext
";

fn sandbox(recording: &[u8]) -> Sandbox {
    let sandbox = Sandbox::with_recording(recording);
    sandbox.write("kallsyms", KALLSYMS);
    sandbox
}

fn arguments(flags: &str) -> Vec<&str> {
    ["script", "-i", "perf.data", "--kallsyms", "kallsyms"].into_iter().chain(flags.split_whitespace()).collect()
}

/// Checks each line of flags against the transcript `testdata/script/NAME.txt`, byte for byte.
#[track_caller]
fn assert_prints_as_perf(name: &str, recording: &[u8], flag_lines: &[&str]) {
    let (sandbox, path) = (sandbox(recording), perfdig_testdata::path(&format!("script/{name}.txt")));
    if let Some(perf) = std::env::var_os("REMAKE_WITH_PERF") {
        let answer = |flags: &&str| {
            let mut command = Command::new(&perf);
            command.args(arguments(flags)).current_dir(sandbox.path("")).env("HOME", sandbox.path("")).env("TZ", "UTC");
            format!("$ {flags}\n{}", String::from_utf8(command.output().unwrap().stdout).unwrap())
        };
        std::fs::write(&path, flag_lines.iter().map(answer).collect::<String>()).unwrap();
    }
    let transcript = format!("\n{}", std::fs::read_to_string(path).unwrap());
    let answers: Vec<&str> = transcript.strip_suffix('\n').unwrap().split("\n$ ").skip(1).collect();
    assert_eq!(answers.len(), flag_lines.len());
    for (flags, answer) in flag_lines.iter().zip(answers) {
        let (ours, perfs) = (format!("{flags}\n{}", sandbox.stdout(&arguments(flags))), format!("{answer}\n"));
        ours.lines().zip(perfs.lines()).for_each(|(ours, perfs)| assert_eq!(ours, perfs, "{name}: {flags}"));
        assert_eq!(ours, perfs, "{name}");
    }
}
