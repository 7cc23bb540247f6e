//! Records repeated runs of several programs, unless the work folder has them already.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::Perfdig;

/// Samples a second. A high rate keeps the runs short.
const RATE: &str = "10000";
const WANTED_SAMPLES: f64 = 2500.0;
const WANTED_SHARE: f64 = 0.1;
const SLOWDOWN: f64 = 1.2;
const PLAIN_RUNS: usize = 20;
const SLOWED_RUNS: usize = 10;
const DOUBLED_RUNS: usize = 5;

/// The function of `workload.c` that is slowed down.
pub const TARGET: &str = "target";

const PYTHON: &str = "
import json, re
rows = [{'id': n, 'name': f'row {n * 7919 % 1000}'} for n in range(2000)]
for _ in range(64):
    text = json.dumps(sorted(rows, key=lambda row: row['name']))
    sum(len(word) for word in re.findall(r'\\w+', text)) + len(json.loads(text))
";

const PERL: &str = r#"
my %lists; $lists{$_ * 7919 % 50021} .= "$_," for 1 .. 300000;
my $count; $count += () = $lists{$_} =~ /\d+/g for sort keys %lists;
"#;

/// One program's recordings, each list in the order in which they were made.
pub struct Program {
    pub name: &'static str,
    pub plain: Vec<PathBuf>,
    /// With a fifth more work in [`TARGET`]. Empty for programs that are not ours.
    pub slowed: Vec<PathBuf>,
    /// With twice the work everywhere.
    pub doubled: Vec<PathBuf>,
}

pub struct Studio<'tools> {
    pub folder: &'tools Path,
    pub perf: &'tools Path,
    pub perfdig: &'tools Perfdig,
}

fn run(command: &mut Command) -> Result<()> {
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

impl Studio<'_> {
    pub fn programs(&self) -> Result<Vec<Program>> {
        std::fs::create_dir_all(self.folder)?;
        if !self.folder.join("workload").exists() {
            std::fs::write(self.folder.join("workload.c"), include_str!("workload.c"))?;
            let flags = ["-O2", "-g", "-fno-omit-frame-pointer", "-pthread", "workload.c", "-o", "workload"];
            run(Command::new("cc").args(flags).current_dir(self.folder))?;
        }
        Ok(vec![
            self.workload("loop", "cpu-clock:u")?,
            self.workload("phases", "cpu-clock:u")?,
            self.workload("bursts", "cpu-clock")?,
            self.other("python", &["python3", "-c", PYTHON])?,
            self.other("compiler", &["cc", "-O3", "-g", "-funroll-loops", "-S", "workload.c", "-o", "workload.s"])?,
        ])
    }

    /// Programs that wait for memory. Their real costs depend on who else uses the cache, which one run cannot show.
    pub fn unsteady_programs(&self) -> Result<[Program; 2]> {
        Ok([self.other("cache", &["./workload", "cache", "0.6", "1"])?, self.other("perl", &["perl", "-e", PERL])?])
    }

    fn record(&self, name: &str, event: &str, command: &[&str]) -> Result<PathBuf> {
        let (path, partial) = (self.folder.join(format!("{name}.data")), "partial.data");
        if !path.exists() {
            let flags = ["record", "-q", "-g", "--buildid-mmap", "--no-bpf-event", "-F", RATE, "-e", event];
            run(Command::new(self.perf)
                .args(flags)
                .args(["-o", partial, "--"])
                .args(command)
                .current_dir(self.folder))?;
            std::fs::rename(self.folder.join(partial), &path)?;
        }
        Ok(path)
    }

    fn other(&self, name: &'static str, command: &[&str]) -> Result<Program> {
        let plain = (0..PLAIN_RUNS).map(|run| self.record(&format!("{name}-{run}"), "cpu-clock:u", command));
        Ok(Program { name, plain: plain.collect::<Result<_>>()?, slowed: Vec::new(), doubled: Vec::new() })
    }

    fn workload(&self, shape: &'static str, event: &str) -> Result<Program> {
        let runs = |kind: &str, count: usize, scale: f64, target_scale: f64| -> Result<Vec<PathBuf>> {
            let command = ["./workload", shape, &scale.to_string(), &target_scale.to_string()];
            (0..count).map(|run| self.record(&format!("{shape}-{kind}{run}"), event, &command)).collect()
        };
        // Trial runs show how much work gives the wanted number of samples, and the target its share of them.
        let trials = runs("trial-", 2, 1.0, 1.0)?;
        let (samples, share) = self.perfdig.size(&trials)?;
        let scale = WANTED_SAMPLES * (1.0 - WANTED_SHARE) / (samples * (1.0 - share));
        let target_scale = WANTED_SAMPLES * WANTED_SHARE / (samples * share * scale);
        Ok(Program {
            name: shape,
            plain: runs("", PLAIN_RUNS, scale, target_scale)?,
            slowed: runs("slowed-", SLOWED_RUNS, scale, target_scale * SLOWDOWN)?,
            doubled: runs("doubled-", DOUBLED_RUNS, 2.0 * scale, target_scale)?,
        })
    }
}
