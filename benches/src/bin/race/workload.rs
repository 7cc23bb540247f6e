//! The recordings that the race runs on. Each is made up, or has a recipe of its own name in `benches/workloads`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use perfdig_testdata::Recorder;

use crate::{BENCHES, made_up};

pub struct Workload {
    pub name: &'static str,
    /// The runs of the program to record. Jobs read the first, and `diff` the second too.
    runs: &'static [&'static str],
    /// perf's account of the first run, which perfdig's answers are held against.
    pub reference: &'static str,
    /// Peers that read nothing of it and yet exit with success, which would make them the fastest.
    pub unreadable_by: &'static [&'static str],
    /// Writes so many events, in place of a recipe.
    make_up: Option<fn(u64) -> Recorder>,
}

const MADE_UP_EVENTS: f64 = 1e6;

const ONE_RUN: &[&str] = &["perf.data"];
const TWO_RUNS: &[&str] = &["perf.data", "second.data"];

const SELF: &str = "$PERF report --stdio -n --no-inline -g none --no-children";
/// Where stacks have to be unwound, the inclusive shares show that they were.
const SELF_AND_CHILDREN: &str = "$PERF report --stdio -n --no-inline -g none";
const TOTALS: &str = "$PERF report --stdio -n --sort comm";

const PLAIN: Workload = Workload { name: "", runs: ONE_RUN, reference: SELF, unreadable_by: &[], make_up: None };

pub const DEEP: &Workload = &Workload { name: "deep-stacks", runs: TWO_RUNS, ..PLAIN };
// Debian 12's hotspot is built without zstd.
pub const MANY: &Workload = &Workload { name: "many-processes", runs: TWO_RUNS, unreadable_by: &["hotspot"], ..PLAIN };
pub const DWARF_C: &Workload = &Workload { name: "dwarf-c", reference: SELF_AND_CHILDREN, ..PLAIN };
pub const DWARF_RUST: &Workload = &Workload { name: "dwarf-rust", reference: SELF_AND_CHILDREN, ..PLAIN };
pub const SCHEDULER: &Workload = &Workload { name: "scheduler", reference: TOTALS, ..PLAIN };
pub const SYSTEM_CALLS: &Workload = &Workload { name: "system-calls", reference: TOTALS, ..PLAIN };
pub const SMALL: &Workload = &Workload { name: "small", ..PLAIN };
pub const LARGE_BINARY: &Workload = &Workload { name: "large-binary", ..PLAIN };
pub const KERNEL_MEMORY: &Workload = &Workload { name: "kernel-memory", reference: TOTALS, ..PLAIN };
pub const LOCKS: &Workload = &made_up("locks", made_up::locks);
pub const GUEST_EXITS: &Workload = &made_up("guest-exits", made_up::guest_exits);
pub const MEMORY_ACCESSES: &Workload = &made_up("memory-accesses", made_up::memory_accesses);
// It has no samples to report.
pub const COUNTERS: &Workload = &Workload { reference: "true", ..made_up("counters", made_up::counters) };

// Other kinds of program, as a check on tuning to those above. Only the least target holds for them.
pub const JVM: &Workload = &Workload { name: "jvm", runs: TWO_RUNS, ..PLAIN };
pub const GO: &Workload = &Workload { name: "go", runs: TWO_RUNS, ..PLAIN };
pub const CPP: &Workload = &Workload { name: "cpp", runs: TWO_RUNS, ..PLAIN };
pub const DATABASE: &Workload = &Workload { name: "database", runs: TWO_RUNS, ..PLAIN };
pub const OTHER_PROGRAMS: [&Workload; 4] = [JVM, GO, CPP, DATABASE];

pub const WORKLOADS: &[&Workload] = &[
    DEEP,
    MANY,
    DWARF_C,
    DWARF_RUST,
    JVM,
    GO,
    CPP,
    DATABASE,
    SCHEDULER,
    SYSTEM_CALLS,
    KERNEL_MEMORY,
    LOCKS,
    GUEST_EXITS,
    MEMORY_ACCESSES,
    COUNTERS,
    SMALL,
    LARGE_BINARY,
];

const fn made_up(name: &'static str, write: fn(u64) -> Recorder) -> Workload {
    Workload { name, reference: TOTALS, make_up: Some(write), ..PLAIN }
}

impl Workload {
    /// The same without the run that only `diff` needs.
    pub fn first_run(&self) -> Self {
        Self { runs: ONE_RUN, ..*self }
    }

    /// Records the runs that are not there yet, and returns their folder.
    pub fn record(&self, work: &Path, tools: &Path, scale: f64) -> Result<PathBuf> {
        let folder = work.join(format!("scale-{scale}")).join(self.name);
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        for run in self.runs.iter().filter(|run| !folder.join(run).exists()) {
            eprintln!("recording {}/{run}", self.name);
            if let Some(make_up) = self.make_up {
                let part = folder.join(format!("{run}.part"));
                fs::write(&part, make_up((MADE_UP_EVENTS * scale).ceil() as u64).file())?;
                fs::rename(part, folder.join(run))?;
                continue;
            }
            let mut recipe = Command::new("bash");
            recipe.arg(format!("{BENCHES}/workloads/{}.sh", self.name)).arg(run).current_dir(&folder);
            recipe.env("TOOLS", tools).env("SCALE", scale.to_string()).env("DEBUGINFOD_URLS", "");
            ensure!(recipe.stdout(io::stderr()).status()?.success(), "its recipe failed, for the reason printed above");
        }
        restore_jit_maps(&folder)?;
        Ok(folder)
    }

    /// Reads the recordings, so that the first to be timed finds them in the page cache like the rest.
    pub fn warm(&self, folder: &Path) -> Result<()> {
        for run in self.runs {
            io::copy(&mut fs::File::open(folder.join(run))?, &mut io::sink())?;
        }
        Ok(())
    }
}

/// The peers look for JIT maps in `/tmp` only, which may have been emptied since the recording.
fn restore_jit_maps(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let wanted = Path::new("/tmp").join(entry.file_name());
        if wanted.extension().is_some_and(|extension| extension == "map") && !wanted.exists() {
            fs::copy(entry.path(), wanted)?;
        }
    }
    Ok(())
}
