//! Races jobs on one workload.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::answer::Answer;
use crate::jobs::{Job, PERF_SCRIPT};
use crate::measure::{Shell, Timing};
use crate::peers::{Entrant, Peer, Programs};
use crate::readers;
use crate::table::{Figures, Row, WorkloadRow};
use crate::workload::Workload;

/// A perfdig that takes this long has hung.
const HUNG: Duration = Duration::from_secs(1800);

pub struct Track<'a> {
    workload: &'static Workload,
    folder: PathBuf,
    shell: &'a Shell,
    programs: &'a Programs,
    /// How long peers get, if they are raced.
    timeout: Option<Duration>,
    /// The peers' commands so far, since several jobs share one.
    timings: HashMap<String, Timing>,
    /// perf's account of the recording.
    reference: Option<Answer>,
}

impl<'a> Track<'a> {
    pub fn new(
        workload: &'static Workload,
        folder: PathBuf,
        shell: &'a Shell,
        programs: &'a Programs,
        timeout: Option<Duration>,
    ) -> Self {
        Self { workload, folder, shell, programs, timeout, timings: HashMap::new(), reference: None }
    }

    /// The recording's size, and the time it takes merely to walk its records.
    pub fn describe(&mut self) -> Result<WorkloadRow> {
        self.workload.warm(&self.folder)?;
        Ok(WorkloadRow {
            name: self.workload.name,
            bytes: self.folder.join("perf.data").metadata()?.len(),
            samples: self.reference()?.samples,
            walk: self.time_perfdig("report --stats").ok().map(|timing| timing.time),
        })
    }

    pub fn race(&mut self, job: &'static Job, target: f64) -> Row {
        eprintln!("{}/{}", self.workload.name, job.name);
        let row = Row { workload: self.workload.name, job: job.name, target, figures: self.figures(job, target) };
        eprintln!("  {}", row.to_markdown());
        row
    }

    fn figures(&mut self, job: &Job, target: f64) -> Result<Figures> {
        if let Some(prepare) = job.prepare {
            self.shell.read(&self.folder, prepare, |_| Ok(()))?;
        }
        let perfdig = self.time_perfdig(job.perfdig)?;
        let output_size = self.shell.output_size();
        let one_thread = self.time_perfdig(&format!("--jobs 1 {}", job.perfdig))?;
        let has_two_cores = std::thread::available_parallelism().map(NonZeroUsize::get)? == 2;
        let two_threads =
            if has_two_cores { perfdig } else { self.time_perfdig(&format!("--jobs 2 {}", job.perfdig))? };
        // The margin lets a bound clear the target visibly.
        let limit = self.timeout.map(|timeout| timeout.max(perfdig.time.mul_f64(target * 1.05)));
        Ok(Figures {
            perfdig,
            output_size,
            two_thread_gain: one_thread.time.div_duration_f64(two_threads.time),
            agreement: self.check(job),
            peer: limit.map(|limit| self.fastest(job.peers, limit)).transpose()?,
        })
    }

    fn time_perfdig(&self, arguments: &str) -> Result<Timing> {
        let timing = self.shell.best_time(&self.folder, &format!("$PERFDIG {arguments}"), HUNG)?;
        anyhow::ensure!(!timing.stopped, "perfdig ran out of time or memory");
        Ok(timing)
    }

    fn reference(&mut self) -> Result<&Answer> {
        let reference = match self.reference.take() {
            Some(reference) => reference,
            None => self.shell.read(&self.folder, self.workload.reference, readers::report).context("perf failed")?,
        };
        Ok(self.reference.insert(reference))
    }

    /// Runs the job once more, and compares what it gives with perf's answer.
    fn check(&mut self, job: &Job) -> Result<()> {
        let answer = self.shell.read(&self.folder, &job.check.command(job.perfdig), job.check.reader)?;
        match job.check.reference {
            Some(command) => answer.compare(&self.shell.read(&self.folder, command, job.check.reader)?),
            None => answer.compare(self.reference()?),
        }
    }

    /// The fastest of some peers. Each runs only as long as the best before it took. One that fails is out.
    fn fastest(&mut self, peers: &[Peer], mut limit: Duration) -> Result<(Entrant, Timing)> {
        let mut best: Option<(Entrant, Timing)> = None;
        for peer in peers {
            for entrant in self.entrants(peer, limit)? {
                match self.time_peer(&entrant.command, limit) {
                    Ok(timing) if best.as_ref().is_none_or(|(_, best)| timing.beats(best)) => {
                        limit = if timing.stopped { limit } else { timing.time };
                        best = Some((entrant, timing));
                    }
                    Ok(_) => {}
                    Err(error) => eprintln!("  {} is out: {error:#}", entrant.name),
                }
            }
        }
        best.context("every peer failed")
    }

    fn entrants(&mut self, peer: &Peer, limit: Duration) -> Result<Vec<Entrant>> {
        let alone = |name: &str, command| vec![Entrant { name: name.into(), command, perf: None }];
        Ok(match *peer {
            Peer::Perf(command) => self.programs.each_perf(command)?,
            Peer::Inferno(command) => {
                let perf = self.fastest(&[PERF_SCRIPT], limit)?.0.perf.context("the peer is perf")?;
                let entrant = Entrant::with_perf(&perf, &self.programs.fill("inferno", command)?)?;
                vec![Entrant { name: entrant.name + " + inferno", ..entrant }]
            }
            Peer::Other { program, .. } if self.workload.unreadable_by.contains(&program) => Vec::new(),
            Peer::Other { program, command } => alone(program, self.programs.fill(program, command)?),
            Peer::LocalFiles(command) => alone("perfdig, local files", command.into()),
        })
    }

    fn time_peer(&mut self, command: &str, limit: Duration) -> Result<Timing> {
        if let Some(&known) = self.timings.get(command).filter(|known| !known.stopped || known.time >= limit) {
            return Ok(known);
        }
        let timing = self.shell.best_time(&self.folder, command, limit)?;
        self.timings.insert(command.into(), timing);
        Ok(timing)
    }
}
