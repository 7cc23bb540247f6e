//! Real runtimes load `testdata/jit/snapshot.c`, which dumps their stack. What is in it follows from their programs.

use std::path::Path;
use std::process::{Command, Stdio};

use perfdig_testdata::Capture;

use crate::support::{Sandbox, tool};

/// The frames of the dump, leaf first, with `fields` of each. The stack must be whole.
fn frames(runtime: impl AsRef<Path>, options: &str, program: &str, fields: &str) -> Vec<String> {
    let (sandbox, sources) = (Sandbox::new(), perfdig_testdata::path("jit"));
    let run = |command: &mut Command| {
        let mut child = command.current_dir(sandbox.path("")).stdin(Stdio::null()).spawn().unwrap();
        assert!(child.wait().unwrap().success(), "{command:?}");
        child.id()
    };
    run(Command::new("gcc").args(["-O2", "-shared", "-fPIC", "-o", "snapshot.so"]).arg(sources.join("snapshot.c")));
    let pid = run(Command::new(runtime.as_ref()).args(options.split_whitespace()).arg(sources.join(program)));
    for name in [format!("perf-{pid}.map"), format!("jit-{pid}.dump")] {
        if std::fs::copy(Path::new("/tmp").join(&name), sandbox.path(&name)).is_ok() {
            std::fs::remove_file(Path::new("/tmp").join(&name)).unwrap();
        }
    }
    let text = std::fs::read_to_string(sandbox.path("dumps.txt")).unwrap();
    sandbox.write("perf.data", Capture::parse(&text, sandbox.path(""), pid as i32).recorder(60_000).file());
    let outcome = sandbox.run(&["script", "-F", fields, "--no-inline", "--symfs", "/"]);
    assert!(outcome.status == Some(0) && !outcome.stderr.contains("cut off"), "{}{}", outcome.stdout, outcome.stderr);
    outcome.stdout.lines().map(String::from).collect()
}

/// The stack starts in the library's signal handler, and goes on through frames that hold each of `parts` in turn.
#[track_caller]
fn assert_in_order(frames: &[String], parts: &[&str]) {
    let mut rest = frames.iter();
    for part in ["take_snapshot", "on_load", "dlopen"].iter().chain(parts) {
        assert!(rest.any(|frame| frame.contains(part)), "no {part} in its place in {frames:#?}");
    }
}

#[test]
fn node_js_frames_have_names_from_a_map_or_a_dump() {
    for option in ["--perf-basic-prof", "--perf-prof", "--perf-prof --perf-prof-unwinding-info"] {
        let frames = frames("node", &format!("{option} --interpreted-frames-native-stack"), "calls.js", "ip,sym");
        assert_in_order(&frames, &["inner ", "middle ", "outer ", "node::Start", "_start"]);
    }
}

#[test]
fn node_js_frames_have_the_lines_of_their_calls_or_none() {
    let optimised = frames("node", "--perf-prof --always-turbofan --no-turbo-inlining", "calls.js", "ip,sym,srcline");
    assert_in_order(&optimised, &["inner ", "  calls.js:5", "middle ", "  calls.js:10", "outer ", "  calls.js:14"]);
    let baseline = frames("node", "--perf-prof --always-sparkplug", "calls.js", "ip,sym,srcline");
    assert_in_order(&baseline, &["inner ", "middle ", "outer "]);
    assert!(!baseline.iter().any(|line| line.starts_with("  calls.js:")), "{baseline:#?}");
}

#[test]
fn python_and_native_frames_are_in_one_stack() {
    for option in ["-X perf", "-X perf_jit"] {
        let frames = frames(tool("python-jit/bin/python3"), option, "calls.py", "ip,sym");
        assert_in_order(
            &frames,
            &["py::inner:", "py::middle:", "PyObject_", "py::outer:", "py::<module>:", "Py_RunMain", "_start"],
        );
    }
}

#[test]
fn java_frames_have_names_up_to_the_start_of_their_thread() {
    let map = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer";
    let compile_ours = "-Xcomp -XX:-Inline -XX:CompileCommand=quiet -XX:CompileCommand=compileonly,Calls::*";
    let frames = frames("java", &format!("{map} {compile_ours}"), "Calls.java", "ip,sym");
    assert_in_order(&frames, &["Interpreter", "Calls.inner", "Calls.middle", "Calls.outer", "Calls.main"]);
}
