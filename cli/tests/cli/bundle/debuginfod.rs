//! Downloads, from elfutils' server and from ones that misbehave. All are reached over loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::{SCRIPT, recorded, run};
use crate::support::{Outcome, Sandbox};
use crate::symbols::programs::*;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

/// A recording whose binary is only in the folder `bin`.
fn recorded_elsewhere() -> (Sandbox, Program) {
    let (sandbox, program) = recorded("");
    sandbox.write("perf.data", program.recording(&[program.address("work")]).file());
    (sandbox, program)
}

fn has_indexed(address: &str, id: &str, kind: &str) -> bool {
    let ask = || {
        let (mut stream, mut answer) = (TcpStream::connect(address)?, Vec::new());
        write!(stream, "GET /buildid/{id}/{kind} HTTP/1.0\r\n\r\n")?;
        stream.read_to_end(&mut answer).map(|_| answer)
    };
    ask().is_ok_and(|answer| answer.get(9..12) == Some(b"200"))
}

#[test]
fn missing_files_are_fetched_once_and_only_on_request() {
    let (sandbox, program) = recorded_elsewhere();
    shell(&sandbox, "objcopy --only-keep-debug bin/app bin/app.debug; strip bin/app");
    let address = listen().1;
    let mut command = Command::new("debuginfod");
    command.args(["-d", ":memory:", "-p", address.rsplit(':').next().unwrap(), "-F"]).arg(sandbox.path("bin"));
    let server =
        Server(command.env("DEBUGINFOD_URLS", "").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let is_ready = |_| {
        std::thread::sleep(Duration::from_millis(100));
        ["executable", "debuginfo"].iter().all(|kind| has_indexed(&address, &program.id, kind))
    };
    assert!((0..600).any(is_ready), "debuginfod did not start");
    let (url, expected) = (format!("http://{address}"), run(&sandbox, &format!("{SCRIPT} --symbols-from bin")));
    let with_variable = |args: &str| {
        let mut command = sandbox.command(&args.split(' ').collect::<Vec<_>>());
        Outcome::from(command.env("DEBUGINFOD_URLS", &url).output().unwrap()).stdout
    };
    assert!(expected.contains("work.c:2") && !with_variable(SCRIPT).contains("work"), "{expected}");
    assert_eq!(with_variable(&format!("{SCRIPT} --debuginfod")), expected);
    assert!(
        with_variable("bundle create --debuginfod --sources -o run.perfdig").contains("binary, debug, 1 of 1 source")
    );
    drop(server);
    assert_eq!(run(&sandbox, &format!("{SCRIPT} --debuginfod={url}")), expected);
}

#[test]
fn a_wrong_or_stalled_answer_costs_only_names() {
    let (sandbox, _) = recorded_elsewhere();
    let other = std::fs::read(Program::with_function(&sandbox, "other/app", "idle", "").path).unwrap();
    for (promised, note) in [(other.len(), "not the build that was asked for"), (other.len() + 1, "gave up on")] {
        let (listener, address) = listen();
        let answer =
            [format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {promised}\r\n\r\n").as_bytes(), &other]
                .concat();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                stream.read_exact(&mut [0; 4]).and_then(|()| stream.write_all(&answer)).ok();
                stream.read_to_end(&mut Vec::new()).ok();
            }
        });
        let mut command = sandbox.command(&["script", &format!("--debuginfod=http://{address}")]);
        let run = Outcome::from(command.env("DEBUGINFOD_TIMEOUT", "1").output().unwrap());
        assert!(run.status == Some(0) && !run.stdout.contains("idle") && run.stderr.contains(note), "{}", run.stderr);
        assert_eq!(shell(&sandbox, "find .cache -type f"), "");
    }
}

#[test]
fn the_flag_needs_a_server() {
    for flag in ["--debuginfod", "--debuginfod=localhost"] {
        assert_eq!(Sandbox::new().run(&["report", flag]).status, Some(2), "{flag}");
    }
}
