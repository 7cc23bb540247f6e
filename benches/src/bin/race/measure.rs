//! Runs a command from a clean start, and measures its time and peak heap.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

/// A command is run up to this many times, and not again once it has had `ENOUGH` in all.
const MOST_RUNS: usize = 5;
const ENOUGH: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Timing {
    pub time: Duration,
    /// The peak of anonymous memory, over all the command's processes. Pages of mapped files do not count.
    pub heap: u64,
    /// Whether it was stopped, which makes both figures lower bounds.
    pub stopped: bool,
}

impl Timing {
    /// Whether this is the quicker. A run that was stopped at the other's time lost to it.
    pub fn beats(&self, other: &Self) -> bool {
        (self.time, self.stopped) < (other.time, other.stopped)
    }
}

/// What commands run in: the same few variables, and an empty cache every time.
pub struct Shell {
    pub perfdig: PathBuf,
    /// The perf whose answers count.
    pub perf: PathBuf,
    /// The build-id cache that `perf record` filled.
    pub build_ids: PathBuf,
    pub scratch: PathBuf,
}

impl Shell {
    /// The best of several runs of a quick command, or one run of a slow one. Standard output is discarded.
    pub fn best_time(&self, folder: &Path, command: &str, limit: Duration) -> Result<Timing> {
        let started = Instant::now();
        let mut best = self.time(folder, command, limit)?;
        for _ in (1..MOST_RUNS).take_while(|_| started.elapsed() < ENOUGH) {
            let next = self.time(folder, command, limit)?;
            best = if next.beats(&best) { next } else { best };
        }
        Ok(best)
    }

    /// Runs a command and hands its output to `read` as it comes, since there may be gigabytes of it.
    pub fn read<T>(&self, folder: &Path, command: &str, read: impl Fn(&mut dyn BufRead) -> Result<T>) -> Result<T> {
        let mut child = self.bash(folder, command)?.stdout(Stdio::piped()).spawn()?;
        let mut output = BufReader::with_capacity(1 << 16, child.stdout.take().expect("it was piped"));
        let answer = read(&mut output);
        std::io::copy(&mut output, &mut std::io::sink())?;
        self.ensure_success(child.wait()?)?;
        answer
    }

    /// The size of the files that the last command left in `$OUT`.
    pub fn output_size(&self) -> u64 {
        let entries = walkdir::WalkDir::new(self.scratch.join("run/out")).into_iter().flatten();
        entries.filter_map(|entry| entry.metadata().ok()).filter(|file| file.is_file()).map(|file| file.len()).sum()
    }

    fn time(&self, folder: &Path, command: &str, limit: Duration) -> Result<Timing> {
        let mut bash = self.bash(folder, command)?;
        let started = Instant::now();
        let mut child = bash.stdout(Stdio::null()).spawn()?;
        let (running, ended) = mpsc::channel();
        let pid = child.id();
        let watcher = std::thread::spawn(move || watch(pid, limit, &ended));
        let status = child.wait()?;
        let time = started.elapsed();
        drop(running);
        let (heap, stopped) = watcher.join().expect("watching does not panic");
        if !stopped {
            self.ensure_success(status)?;
        }
        Ok(Timing { time: if stopped { time.min(limit) } else { time }, heap, stopped })
    }

    fn bash(&self, folder: &Path, command: &str) -> Result<Command> {
        let run = self.scratch.join("run");
        if run.exists() {
            fs::remove_dir_all(&run)?;
        }
        let (home, out, kept) = (run.join("home"), run.join("out"), self.scratch.join("kept"));
        [&home, &out, &kept].into_iter().try_for_each(fs::create_dir_all)?;
        #[cfg(unix)]
        std::os::unix::fs::symlink(&self.build_ids, home.join(".debug"))?;

        let mut bash = Command::new("bash");
        // With no field separators, the variables need no quotes whatever their paths hold.
        bash.args(["-f", "-o", "pipefail", "-c", &format!("IFS=; {command}")]).current_dir(folder);
        bash.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", home);
        bash.env("OUT", out).env("KEPT", kept).env("PERFDIG", &self.perfdig).env("PERF", &self.perf);
        bash.stdin(Stdio::null()).stderr(File::create(run.join("stderr"))?);
        Ok(bash)
    }

    fn ensure_success(&self, status: ExitStatus) -> Result<()> {
        if !status.success() {
            let stderr = fs::read(self.scratch.join("run/stderr"))?;
            let stderr = String::from_utf8_lossy(&stderr);
            let error = stderr.lines().find(|line| line.to_lowercase().contains("error"));
            bail!("{status}: {}", error.or(stderr.lines().next()).unwrap_or("no message"));
        }
        Ok(())
    }
}

/// Polls a process and its descendants until `ended` hangs up, and returns their peak heap and whether it
/// stopped them: at the time limit, or before they exhaust the machine's memory.
fn watch(pid: u32, limit: Duration, ended: &Receiver<()>) -> (u64, bool) {
    let started = Instant::now();
    let most_heap = kilobyte_field("/proc/meminfo", "MemAvailable:").map_or(u64::MAX, |free| free / 4 * 3);
    let mut peak = 0;
    loop {
        // Polling takes a core from the command, so it thins out as the run gets longer.
        let pause = (started.elapsed() / 50).clamp(Duration::from_millis(4), Duration::from_millis(100));
        if ended.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
            return (peak, false);
        }
        let family = family_of(pid);
        let heaps = family.iter().filter_map(|pid| kilobyte_field(&format!("/proc/{pid}/status"), "RssAnon:"));
        peak = peak.max(heaps.sum());
        if started.elapsed() > limit || peak > most_heap {
            family.into_iter().for_each(kill);
            return (peak, true);
        }
    }
}

/// A process and all that its main thread started, and so on.
fn family_of(pid: u32) -> Vec<u32> {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    let descendants = children.split_whitespace().filter_map(|child| child.parse().ok()).flat_map(family_of);
    std::iter::once(pid).chain(descendants).collect()
}

/// In bytes, a line such as `RssAnon:  120 kB` of a file in `/proc`.
fn kilobyte_field(path: &str, name: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    Some(value.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

fn kill(pid: u32) {
    #[cfg(unix)]
    if let Some(pid) = rustix::process::Pid::from_raw(pid.cast_signed()) {
        // It may have ended by itself just now.
        let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
    }
}
