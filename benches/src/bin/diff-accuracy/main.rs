//! Measures how often `perfdig diff` is wrong on real repeated runs. `docs/diff.md` has the results.
//!
//! It needs `perf`, `cc`, `python3` and `perl`, and the right to record its own commands.

mod pool;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use fastrand::Rng;
use serde_json::Value;

use self::pool::{Program, Studio, TARGET};

const MOST_FALSE_ALARMS: f64 = 0.05;
const LEAST_FOUND: f64 = 0.9;
const SEVERAL: usize = 5;

/// Measures how often `perfdig diff` flags a change that is not there, and finds one that is.
#[derive(Parser)]
struct Flags {
    /// Where the recordings are kept. Those already there are used again
    #[arg(long, default_value = "target/diff-accuracy")]
    work: PathBuf,
    /// The program to measure
    #[arg(long, default_value = "target/release/perfdig")]
    perfdig: PathBuf,
    /// The recorder
    #[arg(long, default_value = "perf")]
    perf: PathBuf,
    /// Comparisons for each program and each figure
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u32).range(1..))]
    trials: u32,
    /// Print each wrong answer
    #[arg(long)]
    show: bool,
}

struct Perfdig(PathBuf);

impl Perfdig {
    fn diff(&self, before: &[impl AsRef<OsStr>], after: &[impl AsRef<OsStr>]) -> Result<Value> {
        let mut command = Command::new(&self.0);
        command.args(["diff", "--format", "json", "--fail-above", "5", "--no-children"]);
        command.arg("--before").args(before).arg("--after").args(after);
        let output = command.output().with_context(|| format!("cannot start {}", self.0.display()))?;
        ensure!(matches!(output.status.code(), Some(0 | 3)), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// The mean number of samples in `runs`, and the target's share of them.
    fn size(&self, runs: &[PathBuf]) -> Result<(f64, f64)> {
        let answer = self.diff(runs, &runs[..1])?;
        let samples = |estimate: &Value| estimate["samples"][0].as_f64().unwrap_or(0.0);
        let target = rows(&answer).find(|row| row["symbol"] == TARGET).map_or(0.0, samples);
        Ok((samples(&answer["total"]) / runs.len() as f64, target / samples(&answer["total"])))
    }
}

fn rows(answer: &Value) -> impl Iterator<Item = &Value> {
    answer["rows"].as_array().into_iter().flatten()
}

/// What is asked of a comparison.
#[derive(Clone, Copy)]
enum Trial {
    /// No function is flagged between this many runs a side of one program.
    Identical(usize),
    /// The slowed function is flagged and ranked first.
    Slowed,
    /// Twice the work fails the gate.
    Doubled,
}

impl Trial {
    const ALL: [Self; 4] = [Self::Identical(1), Self::Identical(SEVERAL), Self::Slowed, Self::Doubled];

    /// As in a CI job, all runs of one side were made before all of the other, so slow drift does not average out.
    fn sides<'pool>(self, program: &'pool Program, rng: &mut Rng) -> Option<[Vec<&'pool PathBuf>; 2]> {
        let (count, before, after) = match self {
            Self::Identical(count) => {
                let (before, after) = program.plain.split_at(rng.usize(count..=program.plain.len() - count));
                (count, before, after)
            }
            Self::Slowed => (SEVERAL, &program.plain[..], &program.slowed[..]),
            Self::Doubled => (if rng.bool() { 1 } else { SEVERAL }, &program.plain[..], &program.doubled[..]),
        };
        (!after.is_empty()).then(|| [before, after].map(|runs| rng.choose_multiple(runs, count)))
    }

    fn is_right(self, answer: &Value) -> bool {
        match self {
            Self::Identical(_) => rows(answer).all(|row| row["verdict"] == "unclear"),
            Self::Slowed => answer["rows"][0]["symbol"] == TARGET && answer["rows"][0]["verdict"] == "slower",
            Self::Doubled => answer["gate"]["failed"] == true,
        }
    }

    fn allowed_errors(self) -> f64 {
        match self {
            Self::Identical(_) => MOST_FALSE_ALARMS,
            Self::Slowed => 1.0 - LEAST_FOUND,
            Self::Doubled => 0.0,
        }
    }
}

/// Wrong answers, and all answers.
type Score = (u32, u32);

fn score(flags: &Flags, perfdig: &Perfdig, program: &Program, trial: Trial, rng: &mut Rng) -> Result<Score> {
    let (mut wrong, mut all) = (0, 0);
    for [before, after] in (0..flags.trials).filter_map(|_| trial.sides(program, rng)) {
        let answer = perfdig.diff(&before, &after)?;
        let is_wrong = !trial.is_right(&answer);
        if is_wrong && flags.show {
            eprintln!("{before:?} {after:?}: {}", answer["headline"]);
        }
        (wrong, all) = (wrong + u32::from(is_wrong), all + 1);
    }
    Ok((wrong, all))
}

fn print_row(name: &str, size: &str, scores: [Score; 4]) {
    let cell = |(wrong, all): Score| match all {
        0 => String::new(),
        _ => format!("{wrong} of {all} ({:.1}%)", 100.0 * f64::from(wrong) / f64::from(all)),
    };
    println!("| {name} | {size} | {} |", scores.map(cell).join(" | "));
}

/// Runs all trials on one program, and prints its row.
fn measure(flags: &Flags, perfdig: &Perfdig, program: &Program, rng: &mut Rng) -> Result<[Score; 4]> {
    let mut scores = [(0, 0); 4];
    for (trial, slot) in Trial::ALL.into_iter().zip(&mut scores) {
        *slot = score(flags, perfdig, program, trial, rng)?;
    }
    let (samples, share) = perfdig.size(&program.plain)?;
    let target =
        if program.slowed.is_empty() { String::new() } else { format!(", {:.1}% in the target", 100.0 * share) };
    print_row(program.name, &format!("{samples:.0}{target}"), scores);
    Ok(scores)
}

fn main() -> Result<ExitCode> {
    let flags = Flags::parse();
    let perfdig = Perfdig(flags.perfdig.clone());
    let studio = Studio { folder: &flags.work, perf: &flags.perf, perfdig: &perfdig };
    let (programs, unsteady) = (studio.programs()?, studio.unsteady_programs()?);
    println!(
        "| Program | Samples a run | False alarms, 1 run a side | False alarms, 5 runs | Slowdown missed | Doubling passed |"
    );
    println!("| --- | --- | --- | --- | --- | --- |");
    let (mut rng, mut sums) = (Rng::with_seed(1), [(0, 0); 4]);
    for program in &programs {
        for (sum, score) in sums.iter_mut().zip(measure(&flags, &perfdig, program, &mut rng)?) {
            *sum = (sum.0 + score.0, sum.1 + score.1);
        }
    }
    print_row("All of these", "", sums);
    // These show a limit of the method, and have no target.
    for program in &unsteady {
        measure(&flags, &perfdig, program, &mut rng)?;
    }
    let holds =
        |(trial, (wrong, all)): (Trial, Score)| f64::from(wrong) <= trial.allowed_errors() * f64::from(all) + 1e-9;
    Ok(if Trial::ALL.into_iter().zip(sums).all(holds) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
