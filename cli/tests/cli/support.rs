//! Runs the built program in a scratch folder, with a home folder of its own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// A scratch folder that is the program's working folder and home.
pub struct Sandbox(TempDir);

/// How a run ended.
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A sandbox whose `perf.data` holds these bytes.
    pub fn with_recording(bytes: &[u8]) -> Self {
        let sandbox = Self::new();
        sandbox.write("perf.data", bytes);
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    /// The program, ready to run with nothing of this machine's settings.
    pub fn command(&self, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_perfdig"));
        command.args(args).current_dir(self.0.path()).stdin(Stdio::null());
        command.env_clear().env("HOME", self.0.path()).env("TZ", "UTC");
        command
    }

    pub fn run(&self, args: &[impl AsRef<OsStr>]) -> Outcome {
        self.command(args).output().unwrap().into()
    }

    /// The standard output of a run that must succeed.
    #[track_caller]
    pub fn stdout(&self, args: &[impl AsRef<OsStr>]) -> String {
        let outcome = self.run(args);
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        outcome.stdout
    }
}

/// The lines that carry data, with single spaces: no comments and no blank lines.
pub fn data_lines(text: &str) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty());
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// A file that `./run-tests` has set up. A check that cannot run fails; it is never skipped.
#[track_caller]
pub fn tool(relative: &str) -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/test-tools");
    let path = std::env::var_os("PERFDIG_TEST_TOOLS").map_or_else(default, PathBuf::from).join(relative);
    assert!(path.exists(), "{} is missing; run the tests with ./run-tests", path.display());
    path
}
