//! The results, as Markdown.

use std::time::Duration;

use anyhow::Result;

use crate::measure::Timing;
use crate::peers::Entrant;

const JOB_COLUMNS: &str = "\
| Workload | Job | perfdig | Heap | Files written | 2 threads | Fastest peer | Its time | Its heap | Ratio | Target | Answer |
| --- | --- | ---: | ---: | ---: | ---: | --- | ---: | ---: | ---: | --- | --- |";

const WORKLOAD_COLUMNS: &str = "\
| Workload | Samples | Size | Walking the records |
| --- | ---: | ---: | ---: |";

#[derive(Default)]
pub struct Results {
    pub workloads: Vec<WorkloadRow>,
    pub rows: Vec<Row>,
    /// A sentence for each workload that could not be recorded.
    pub skipped: Vec<String>,
}

pub struct WorkloadRow {
    pub name: &'static str,
    pub samples: Option<u64>,
    pub bytes: u64,
    pub walk: Option<Duration>,
}

pub struct Row {
    pub workload: &'static str,
    pub job: &'static str,
    pub target: f64,
    pub figures: Result<Figures>,
}

pub struct Figures {
    pub perfdig: Timing,
    pub output_size: u64,
    /// The time with one thread over the time with two.
    pub two_thread_gain: f64,
    pub peer: Option<(Entrant, Timing)>,
    pub agreement: Result<()>,
}

impl Results {
    /// Whether every job ran and gave perf's answer.
    pub fn is_sound(&self) -> bool {
        let agrees = |row: &Row| row.figures.as_ref().is_ok_and(|figures| figures.agreement.is_ok());
        !self.rows.is_empty() && self.rows.iter().all(agrees)
    }

    pub fn to_markdown(&self) -> String {
        let mut lines = vec![JOB_COLUMNS.to_owned()];
        lines.extend(self.rows.iter().map(Row::to_markdown));
        lines.push(format!("\n{WORKLOAD_COLUMNS}"));
        lines.extend(self.workloads.iter().map(WorkloadRow::to_markdown));
        lines.extend(self.skipped.iter().map(|sentence| format!("\n{sentence}")));
        lines.join("\n") + "\n"
    }
}

impl WorkloadRow {
    fn to_markdown(&self) -> String {
        let samples = self.samples.map(|samples| samples.to_string()).unwrap_or_default();
        line([self.name.into(), samples, megabytes(self.bytes), self.walk.map_or("failed".into(), seconds)])
    }
}

impl Row {
    pub fn to_markdown(&self) -> String {
        let cells = match &self.figures {
            Ok(figures) => figures.cells(self.target),
            Err(error) => [vec!["failed".into()], vec![String::new(); 8], vec![format!("{error:#}")]].concat(),
        };
        line([self.workload.into(), self.job.into()].into_iter().chain(cells))
    }
}

impl Figures {
    fn cells(&self, target: f64) -> Vec<String> {
        let written = if self.output_size > 0 { megabytes(self.output_size) } else { String::new() };
        let mut cells =
            vec![seconds(self.perfdig.time), megabytes(self.perfdig.heap), written, times(self.two_thread_gain)];
        cells.extend(self.peer_cells(target).unwrap_or_default());
        cells.push(self.agreement.as_ref().map_or_else(|error| format!("**{error:#}**"), |()| "agrees".into()));
        cells
    }

    fn peer_cells(&self, target: f64) -> Option<[String; 5]> {
        let (entrant, timing) = self.peer.as_ref()?;
        let ratio = timing.time.div_duration_f64(self.perfdig.time);
        let bound = |figure| if timing.stopped { format!("over {figure}") } else { figure };
        let verdict = if ratio >= target { "met" } else { "**missed**" };
        Some([
            entrant.name.clone(),
            bound(seconds(timing.time)),
            bound(megabytes(timing.heap)),
            bound(times(ratio)),
            format!("{}x, {verdict}", (target * 100.0).round() / 100.0),
        ])
    }
}

pub fn line(cells: impl IntoIterator<Item = String>) -> String {
    cells.into_iter().map(|cell| format!("| {} ", cell.replace('|', "\\|"))).collect::<String>() + "|"
}

pub fn seconds(time: Duration) -> String {
    format!("{} s", rounded(time.as_secs_f64()))
}

pub fn megabytes(bytes: u64) -> String {
    format!("{} MB", rounded(bytes as f64 / 1e6))
}

fn times(ratio: f64) -> String {
    format!("{}x", rounded(ratio))
}

/// With two significant digits at least, which is all that timings repeat to.
fn rounded(value: f64) -> String {
    let decimals = (1.0 - value.log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}")
}
