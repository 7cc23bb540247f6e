//! The programs that perfdig is raced against. `benches/peers.sh` installs them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::BENCHES;

/// A peer's command for a job.
pub enum Peer {
    /// Run with each perf as `$PERF`.
    Perf(&'static str),
    /// Run with inferno as `$PEER`, and the perf whose `script` is faster as `$PERF`.
    Inferno(&'static str),
    /// Run with a program that `peers.sh` knows as `$PEER`.
    Other { program: &'static str, command: &'static str },
    /// perfdig itself, without a bundle.
    LocalFiles(&'static str),
}

/// A peer's command with its programs filled in.
#[derive(Clone)]
pub struct Entrant {
    pub name: String,
    pub command: String,
    /// The perf that the command runs.
    pub perf: Option<PathBuf>,
}

/// Finds the peers, installing each when it is first needed.
pub struct Programs {
    tools: PathBuf,
    found: RefCell<HashMap<&'static str, PathBuf>>,
}

impl Programs {
    pub fn new(tools: PathBuf, newest_perf: Option<PathBuf>) -> Self {
        Self { tools, found: RefCell::new(newest_perf.map(|path| ("newest-perf", path)).into_iter().collect()) }
    }

    pub fn find(&self, program: &'static str) -> Result<PathBuf> {
        if let Some(path) = self.found.borrow().get(program) {
            return Ok(path.clone());
        }
        let mut script = Command::new(format!("{BENCHES}/peers.sh"));
        let output = script.arg(&self.tools).arg(program).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "{program} could not be installed");
        let path = PathBuf::from(String::from_utf8(output.stdout)?.trim_end());
        self.found.borrow_mut().insert(program, path.clone());
        Ok(path)
    }

    /// A command once with each perf.
    pub fn each_perf(&self, command: &str) -> Result<Vec<Entrant>> {
        ["newest-perf", "perf"].into_iter().map(|program| Entrant::with_perf(&self.find(program)?, command)).collect()
    }

    /// A command with `$PEER` filled in.
    pub fn fill(&self, program: &'static str, command: &str) -> Result<String> {
        Ok(command.replace("$PEER", &quoted(&self.find(program)?)))
    }
}

impl Entrant {
    pub fn with_perf(perf: &Path, command: &str) -> Result<Self> {
        let output = Command::new(perf).arg("version").output().with_context(|| perf.display().to_string())?;
        let version = String::from_utf8_lossy(&output.stdout).replace("version ", "");
        let name = version.trim().split('.').take(2).collect::<Vec<_>>().join(".");
        Ok(Self { name, command: command.replace("$PERF ", &(quoted(perf) + " ")), perf: Some(perf.into()) })
    }
}

/// A path as one word for bash.
fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}
