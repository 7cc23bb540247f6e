//! The result of a comparison, apart from how it is shown.

use super::samples::Sampled;
use super::stats::{FALSE_DISCOVERY_RATE, Measure, Model, Series, Timing};
use super::unit::Unit;
use crate::profile::Origin;

/// What became of a cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    /// It grew.
    Slower,
    /// It shrank.
    Faster,
    /// It had no samples before, and has more than chance explains.
    New,
    /// The reverse.
    Gone,
    /// Any change is within noise.
    #[default]
    Unclear,
}

impl Verdict {
    pub(super) fn of_interval([low, high]: [f64; 2]) -> Self {
        match () {
            () if low > 0.0 => Self::Slower,
            () if high < 0.0 => Self::Faster,
            () => Self::Unclear,
        }
    }

    /// Its name in every output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::New => "new",
            Self::Gone => "gone",
            Self::Unclear => "unclear",
        }
    }

    /// Whether the change is beyond noise.
    pub fn is_change(self) -> bool {
        self != Self::Unclear
    }

    /// Whether the cost grew beyond noise.
    pub fn is_worse(self) -> bool {
        matches!(self, Self::Slower | Self::New)
    }
}

/// A cost on both sides. Costs are means over a side's runs, and intervals are for 95% confidence.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    /// The cost before.
    pub before: f64,
    /// The cost after.
    pub after: f64,
    /// The interval of [`Self::change`].
    pub interval: [f64; 2],
    /// The change with the shared one removed. For the total, the change itself.
    pub own: f64,
    /// The interval of `own`.
    pub own_interval: [f64; 2],
    /// The samples of all runs before, and of all after.
    pub samples: [u64; 2],
    /// About `own`, with false discoveries controlled across rows.
    pub verdict: Verdict,
    /// Whether the cost differs between the runs of one side by far more than that of other rows does.
    pub is_erratic: bool,
}

impl Estimate {
    /// The size of the own change, by which findings are ranked. An erratic cost may have sat at one level for all of
    /// a side's runs, so it counts only with the end of its interval that is nearest to no change.
    pub fn established(&self) -> f64 {
        let [low, high] = self.own_interval;
        if self.is_erratic { low.max(-high).max(0.0) } else { self.own.abs() }
    }

    /// The change as measured.
    pub fn change(&self) -> f64 {
        self.after - self.before
    }

    /// The own change as a fraction of what the cost would have been without it. `None` if there was no cost before.
    pub fn own_fraction(&self) -> Option<f64> {
        (self.before > 0.0).then(|| self.own / (self.after - self.own))
    }
}

/// The change that functions have in common: machine drift, more work, a slower clock.
#[derive(Clone, Copy, Debug)]
pub struct Shared {
    /// Their cost after, over their cost before.
    pub ratio: f64,
    /// The 95% interval of `ratio`.
    pub interval: [f64; 2],
    /// Whether that excludes 1.
    pub verdict: Verdict,
}

/// A function, or whatever else the samples were grouped by. Names that are not part of the grouping are `None`.
#[derive(Clone, Debug)]
pub struct Row {
    /// The function, without what differs between builds.
    pub symbol: Option<String>,
    /// The binary, by its latest name. Folded stacks name none.
    pub dso: Option<String>,
    /// The thread's name.
    pub comm: Option<String>,
    /// `file:line`.
    pub srcline: Option<String>,
    /// What kind of code it is.
    pub origin: Origin,
    /// The cost of its own code.
    pub self_cost: Estimate,
    /// The cost with all that it calls, if both sides have stacks.
    pub children: Option<Estimate>,
    /// Whether Children changed though no single function below it did by as much: the change is spread thin.
    pub is_spread: bool,
    /// For the top changes, where they arose.
    pub paths: Vec<CallPath>,
}

impl Row {
    /// A short name for a sentence or a picture.
    pub fn label(&self) -> String {
        let code = match (self.srcline.as_ref().or(self.symbol.as_ref()), &self.dso) {
            (Some(name), Some(dso)) if name == UNKNOWN => Some(format!("[{}]", dso.trim_matches(['[', ']']))),
            (name, dso) => name.or(dso.as_ref()).cloned(),
        };
        match (code, &self.comm) {
            (Some(code), Some(comm)) => format!("{code} in {comm}"),
            (code, comm) => code.or_else(|| comm.clone()).unwrap_or_default(),
        }
    }

    /// The estimate in which it changed: Self, or Children where the change is spread.
    pub fn finding(&self) -> &Estimate {
        self.children.as_ref().filter(|_| self.is_spread).unwrap_or(&self.self_cost)
    }
}

pub(super) const UNKNOWN: &str = "[unknown]";

/// A chain of calls through which much of a row's change came.
#[derive(Clone, Debug)]
pub struct CallPath {
    /// Positions in [`Comparison::rows`], from the outermost caller to the row itself.
    pub rows: Vec<usize>,
    /// Whether the change came through several callers of the first.
    pub has_several_callers: bool,
    /// The fraction of the row's change that came this way.
    pub fraction: f64,
}

/// The samples of one run that share a thread name and a stack.
pub struct SampledPath<'paths> {
    /// The runs before come first.
    pub run: usize,
    /// The thread's name; empty if folded stacks do not tell.
    pub thread: &'paths str,
    /// Positions in [`Comparison::rows`], leaf first. Direct recursion counts once.
    pub rows: &'paths [u32],
    /// Whether callers are known to be missing.
    pub is_truncated: bool,
    /// Their sum.
    pub measure: Measure,
}

/// Any sum of samples, to be judged by [`Comparison::judge`].
#[derive(Clone, Debug, Default)]
pub struct Candidate {
    /// The row whose samples come in the same kind of bursts.
    pub row: Option<usize>,
    /// The sum in each run.
    pub by_run: Vec<Measure>,
}

/// Runs before a change, compared with runs after it.
pub struct Comparison {
    /// The event that was compared.
    pub event: String,
    /// What costs are counted in.
    pub unit: Unit,
    /// How many runs there are before, and after.
    pub runs: [usize; 2],
    /// The units of work that each side's costs are divided by.
    pub per: Option<[f64; 2]>,
    /// The cost of all samples.
    pub total: Estimate,
    /// What all rows share.
    pub shared: Shared,
    /// Rows whose Self changed, by [`Estimate::established`]; then the others, by the size of their change.
    pub rows: Vec<Row>,
    /// Whether both sides have stacks, and they were read.
    pub has_stacks: bool,
    /// Whether Children and call paths come from a random part of the stacks. Self and the gate never do.
    pub is_children_estimated: bool,
    /// What the user must know before trusting it, a sentence each.
    pub notes: Vec<String>,
    pub(super) sampled: Sampled,
    pub(super) model: Model,
    pub(super) timings: Vec<Timing>,
}

impl Comparison {
    /// The rows whose Self changed beyond noise.
    pub fn changes(&self) -> &[Row] {
        &self.rows[..self.rows.partition_point(|row| row.self_cost.verdict.is_change())]
    }

    /// Whether the total grew, with confidence, by more than `percent`.
    pub fn total_grew_above(&self, percent: f64) -> bool {
        self.total.interval[0] > self.total.before * percent / 100.0
    }

    /// The rows whose own change is, with confidence, more than `percent` of the earlier total.
    pub fn rows_grown_above(&self, percent: f64) -> impl Iterator<Item = &Row> {
        // Own changes are measured at the later side's pace, so the earlier total is brought to that pace too.
        let limit = self.total.before * self.shared.ratio * percent / 100.0;
        self.changes()
            .iter()
            .filter(move |row| row.self_cost.verdict.is_worse() && row.self_cost.own_interval[0] > limit)
    }

    /// Shows `visit` every distinct stack of every run.
    pub fn for_each_path(&self, visit: impl FnMut(&SampledPath<'_>)) {
        self.sampled.for_each_path(visit);
    }

    /// Judges sums such as the nodes of a call tree as rows are judged, with false discoveries controlled among them.
    pub fn judge(&self, candidates: &[Candidate]) -> Vec<Estimate> {
        let series = |candidate: &Candidate| {
            let mut by_run = candidate.by_run.clone();
            by_run.resize(self.model.design.run_count(), Measure::default());
            Series { by_run, timing: candidate.row.map(|row| self.timings[row]).unwrap_or_default() }
        };
        self.model.judge(&candidates.iter().map(series).collect::<Vec<_>>(), FALSE_DISCOVERY_RATE)
    }
}
