//! Races perfdig against its peers on recordings of real programs. docs/performance.md gives the method.

mod answer;
mod growth;
mod jobs;
mod made_up;
mod measure;
mod peers;
mod readers;
mod table;
mod track;
mod workload;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use regex::Regex;

use crate::jobs::{JOBS, Job};
use crate::measure::Shell;
use crate::peers::Programs;
use crate::track::Track;
use crate::workload::{WORKLOADS, Workload};

/// This crate's folder, which holds the recipes.
const BENCHES: &str = env!("CARGO_MANIFEST_DIR");

/// Races perfdig against its peers, checks that the answers agree, and prints Markdown tables.
///
/// Exits with 1 if a job fails or an answer differs from perf's. A missed target is only shown.
#[derive(Parser)]
#[command(name = "race", after_help = "Example:\n  cargo run --release --bin race -- --scale 0.1 --only 'dwarf-c/'")]
struct Options {
    /// Run only the rows whose `WORKLOAD/JOB` matches
    #[arg(long, value_name = "REGEX")]
    only: Option<Regex>,
    /// Leave out the rows whose `WORKLOAD/JOB` matches
    #[arg(long, value_name = "REGEX")]
    skip: Option<Regex>,
    /// The size of the workloads, as a multiple of the standard one
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Stop a peer after this long, or once it is too late to deny perfdig its target if that is later
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u32,
    /// Where recordings and peers are kept between races [default: benches/work]
    #[arg(long, value_name = "DIR")]
    work: Option<PathBuf>,
    /// The perfdig to race [default: a release build of this source]
    #[arg(long, value_name = "FILE")]
    perfdig: Option<PathBuf>,
    /// A recent perf, to race beside the system's [default: fetch Debian unstable's]
    #[arg(long, value_name = "FILE")]
    newest_perf: Option<PathBuf>,
    /// Time and check perfdig alone
    #[arg(long)]
    no_peers: bool,
    /// Record the workloads and stop
    #[arg(long)]
    record_only: bool,
    /// In place of the race, see how perfdig's time and memory grow with ten times the input
    #[arg(long, conflicts_with_all = ["scale", "timeout", "newest_perf", "no_peers", "record_only"])]
    growth: bool,
}

impl Options {
    fn is_chosen(&self, row: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.is_match(row))
            && !self.skip.as_ref().is_some_and(|skip| skip.is_match(row))
    }

    fn shell(&self, perf: PathBuf, work: &Path, tools: &Path) -> Result<Shell> {
        let perfdig = self.perfdig.as_ref().map_or_else(build_perfdig, |path| Ok(std::path::absolute(path)?))?;
        Ok(Shell { perfdig, perf, build_ids: tools.join("build-ids"), scratch: work.join("scratch") })
    }

    /// The chosen jobs that run on a workload, each with its target there.
    fn jobs_on(&self, workload: &Workload) -> Vec<(&'static Job, f64)> {
        let is_chosen = |job: &&Job| self.is_chosen(&format!("{}/{}", workload.name, job.name));
        JOBS.iter().filter(is_chosen).filter_map(|job| Some((job, job.target_on(workload)?))).collect()
    }
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    ensure!(options.scale > 0.0, "--scale must be above zero");
    let work = std::path::absolute(options.work.clone().unwrap_or_else(|| Path::new(BENCHES).join("work")))?;
    let tools = work.join("tools");
    let newest_perf = options.newest_perf.as_deref().map(std::path::absolute).transpose()?;
    let programs = Programs::new(tools.clone(), newest_perf);
    let system_perf = programs.find("perf").context("the recipes need it")?;
    if options.growth {
        let all_ran =
            growth::run(&options.shell(system_perf, &work, &tools)?, &work, &tools, |row| options.is_chosen(row))?;
        return Ok(if all_ran { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }

    let mut recorded = Vec::new();
    for &workload in WORKLOADS {
        let jobs = options.jobs_on(workload);
        if !jobs.is_empty() {
            recorded.push((workload, workload.record(&work, &tools, options.scale), jobs));
        }
    }
    ensure!(!recorded.is_empty(), "no WORKLOAD/JOB is chosen; docs/performance.md lists the names");
    if options.record_only {
        return recorded.into_iter().try_for_each(|(_, folder, _)| folder.map(drop)).map(|()| ExitCode::SUCCESS);
    }

    let shell = options.shell(programs.find("newest-perf")?, &work, &tools)?;
    let timeout = (!options.no_peers).then(|| Duration::from_secs(options.timeout.into()));
    let mut results = table::Results::default();
    for (workload, folder, jobs) in recorded {
        match folder {
            Ok(folder) => {
                let mut track = Track::new(workload, folder, &shell, &programs, timeout);
                results.workloads.push(track.describe()?);
                results.rows.extend(jobs.into_iter().map(|(job, target)| track.race(job, target)));
            }
            Err(error) => results.skipped.push(format!("{} was not raced: {error:#}.", workload.name)),
        }
    }
    print!("{}", results.to_markdown());
    Ok(if results.is_sound() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Builds perfdig, and finds it beside this program.
fn build_perfdig() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--workspace"]).current_dir(BENCHES).stdout(Stdio::null());
    ensure!(cargo.status().context("cannot run cargo")?.success(), "perfdig did not build");
    ensure!(!cfg!(debug_assertions), "this is not a release build; use `cargo run --release`, or give --perfdig");
    Ok(std::env::current_exe()?.with_file_name("perfdig"))
}
