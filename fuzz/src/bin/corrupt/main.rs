//! Runs the built program on seeded corruptions of real recordings, with 5 s of CPU and 2 GB for each.

mod harm;
mod reading;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output, Stdio};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use clap::Parser;
use fastrand::Rng;
use perfdig_fuzz::recordings_below;

use self::harm::harm;
use self::reading::Reading;

/// The wall clock only catches a program that waits for ever, so it leaves room for a busy machine.
const LIMITED: &str = "ulimit -t 5; ulimit -d 2097152; exec timeout 300 \"$@\"";
/// Reading goes on where eight sound records follow each other, so fewer between two faults can go too.
const MAY_LOSE: usize = 8;

/// Each with the text that an event's name must hold for the command to have work.
const COMMANDS: [(&str, &str); 30] = [
    ("", "info"),
    ("", "evlist -v"),
    ("", "buildid-list"),
    ("", "symbols"),
    ("", "report --stdio"),
    ("", "report --stdio --header -I --no-children --sort comm,dso,sym,time,cpu"),
    ("", "script"),
    ("", "script --show-task-events --show-mmap-events --show-switch-events -F +srcline"),
    ("", "annotate --stdio"),
    ("", "diff"),
    ("", "export -o out.pb.gz"),
    ("", "export -o out.parquet"),
    ("", "export -o out.folded"),
    ("", "export -o out.trace.json"),
    ("", "export -o out.firefox.json"),
    ("", "export -o out.speedscope.json"),
    ("", "export --to dataset -o out"),
    ("", "flamegraph -o out.svg"),
    ("", "html -o out.html"),
    ("", "bundle create -o out.perfdig"),
    ("", "query SELECT(COUNT(symbol))FROM(samples)"),
    ("sched:", "sched latency"),
    ("sched:", "sched timehist --with-summary"),
    ("sched:", "sched map"),
    ("sched:", "offcpu"),
    ("sched:", "timechart"),
    ("syscalls:", "trace --with-summary"),
    ("lock:contention", "lock contention"),
    ("kmem:", "kmem stat --caller"),
    ("task-clock", "stat report"),
];

/// Checks that perfdig survives damaged recordings, states the damage, and reads on after it.
#[derive(Parser)]
#[command(after_help = "Example:\n  corrupt --count 1000 testdata ~/recordings")]
struct Args {
    /// Folders to search for recordings. A symbols.tar.bz2 in or above a recording's folder gives its symbols
    #[arg(required = true)]
    folders: Vec<PathBuf>,
    /// The seed of the first corruption; the others follow it
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many corruptions
    #[arg(long, default_value_t = 10_000)]
    count: u64,
    /// The program
    #[arg(long, default_value = "target/release/perfdig")]
    perfdig: PathBuf,
    /// Where the cache is, and the files that show a fault are kept
    #[arg(long, default_value = "target/fuzz/corrupt")]
    work: PathBuf,
}

struct Original {
    path: PathBuf,
    bytes: Bytes,
    reading: Reading,
}

impl Original {
    fn read(path: PathBuf) -> Option<Self> {
        let bytes = fs::read(&path).ok()?.into();
        Some(Self { reading: Reading::of(&bytes)?, path: path.canonicalize().ok()?, bytes })
    }

    fn command(&self, random: &mut Rng) -> &'static str {
        let has = |text: &str| self.reading.events.iter().any(|name| name.contains(text));
        let (special, general): (Vec<_>, _) =
            COMMANDS.into_iter().filter(|(text, _)| has(text)).partition(|(text, _)| !text.is_empty());
        let commands = if special.is_empty() || random.bool() { general } else { special };
        commands[random.usize(..commands.len())].1
    }

    fn run(&self, args: &Args, command: &str, folder: &Path) -> Result<Output> {
        let mut shell = Command::new("sh");
        shell.args(["-c", LIMITED, "sh"]).arg(&args.perfdig).args(command.split(' '));
        if command == "diff" {
            shell.arg(&self.path).arg("perf.data");
        }
        let archive = self.path.ancestors().map(|above| above.join("symbols.tar.bz2")).find(|path| path.is_file());
        let places = std::env::join_paths(archive.as_deref().into_iter().chain(self.path.parent()))?;
        shell.env("HOME", &args.work).env("PERFDIG_SYMBOLS", places).env_remove("XDG_CACHE_HOME");
        // `info` has the notes among its results.
        shell.stdout(if command == "info" { Stdio::piped() } else { Stdio::null() });
        Ok(shell.current_dir(folder).stdin(Stdio::null()).output()?)
    }
}

/// How one corruption ended: a fault, or a proper end.
fn try_seed(args: &Args, originals: &[Original], seed: u64) -> Result<Result<&'static str, &'static str>> {
    let mut random = Rng::with_seed(seed);
    let original = &originals[random.usize(..originals.len())];
    let (harmed, command) = (harm(&original.bytes, &mut random), original.command(&mut random));
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("perf.data"), &harmed.bytes)?;
    let output = original.run(args, command, folder.path())?;
    let said = [output.stderr, output.stdout].concat();
    let (stderr, bytes) = (String::from_utf8_lossy(&said), Bytes::from(harmed.bytes));
    let is_stated = ["damaged", "cut off", "killed"].iter().any(|words| stderr.contains(words));
    let outcome = match output.status.code() {
        _ if stderr.contains("panicked") => Err("panic"),
        Some(0) => match Reading::of(&bytes) {
            Some(reading) => {
                let lost = harmed.stretch.and_then(|hit| original.reading.needlessly_lost(&reading, &hit));
                // `evlist` and `buildid-list` need not read the records.
                let reads_all = !command.contains("list");
                match () {
                    () if lost > Some(MAY_LOSE) => Err("sound samples lost"),
                    () if reading.is_damaged && reads_all && !is_stated => Err("damage not stated"),
                    () if is_stated => Ok("a result, with a note on damage"),
                    () => Ok("a result"),
                }
            }
            None => Ok("a result"),
        },
        Some(1 | 2) if stderr.contains("error: ") => Ok("an error message"),
        _ => Err("abort, or out of time or memory"),
    };
    if let Err(fault) = outcome {
        let kept = args.work.join(format!("{seed}.data"));
        fs::write(&kept, bytes)?;
        let cause = stderr.lines().find(|line| line.contains("panicked")).unwrap_or_default();
        println!("{fault}: `{command}` on {}, {} in {} {cause}", kept.display(), harmed.how, original.path.display());
    }
    Ok(outcome)
}

fn main() -> Result<ExitCode> {
    let mut args = Args::parse();
    fs::create_dir_all(&args.work)?;
    args.work = args.work.canonicalize()?;
    args.perfdig = args.perfdig.canonicalize().context("build the program, or name it with --perfdig")?;
    let paths = args.folders.iter().flat_map(|folder| recordings_below(folder));
    let originals: Vec<Original> = paths.filter_map(Original::read).collect();
    ensure!(!originals.is_empty(), "the folders hold no recordings");
    let mut counts = BTreeMap::new();
    for seed in args.seed..args.seed + args.count {
        *counts.entry(try_seed(&args, &originals, seed)?).or_insert(0) += 1;
    }
    println!("{} corruptions of {} recordings ended in:", args.count, originals.len());
    for (outcome, count) in &counts {
        println!("{count:>7} {}", outcome.map_or_else(|fault| format!("FAULT: {fault}"), Into::into));
    }
    Ok(if counts.keys().all(Result::is_ok) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
