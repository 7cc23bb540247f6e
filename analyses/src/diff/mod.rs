//! What changed between recordings, and whether it is more than noise.
//!
//! [`compare`] gives a [`Comparison`], which can be read, written out or drawn. [`perf_table`] gives the table of
//! `perf diff` instead.
//!
//! ```
//! use std::path::Path;
//!
//! use perfdig_analyses::diff::{self, Options};
//! use perfdig_analyses::{Error, Input};
//!
//! # fn show(before: &Path, after: &Path) -> Result<(), Error> {
//! let open = |path: &Path| Ok::<_, Error>((path.display().to_string(), Input::open(path, &Default::default())?));
//! let comparison = diff::compare(vec![open(before)?], vec![open(after)?], &Options::default())?;
//! for row in comparison.changes() {
//!     println!("{} is {}", row.label(), row.self_cost.verdict.name());
//! }
//! # Ok(())
//! # }
//! ```

mod events;
mod groups;
mod matching;
mod measure;
mod model;
mod notes;
mod origins;
pub mod perf_table;
mod render;
mod samples;
mod stats;
mod unit;

use rayon::prelude::*;

pub use self::groups::{Group, Groups};
use self::matching::{Catalog, Grouping, Inlining};
use self::measure::Traces;
pub use self::model::{CallPath, Candidate, Comparison, Estimate, Row, SampledPath, Shared, Verdict};
pub use self::render::{Format, Presentation};
use self::samples::{Loaded, Run, Sampled};
pub use self::stats::Measure;
use self::stats::{Design, FALSE_DISCOVERY_RATE, Model, Series};
pub use self::unit::Unit;
use crate::error::Error;
use crate::input::Input;
use crate::needs::{Grain, Needs, StackNeed};

/// An input, and what to call it in notes and errors.
pub type NamedInput = (String, Input);

/// What samples can be grouped by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// The thread's name.
    Comm,
    /// The binary.
    Dso,
    /// The function, within its binary.
    Symbol,
    /// The source line, within its binary.
    Srcline,
}

/// Which stacks are read, for Children and call paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StackUse {
    /// None.
    None,
    /// All in a small recording, and a random part of them in a large one.
    #[default]
    Enough,
    /// All.
    All,
}

/// How to compare.
#[derive(Clone, Debug)]
pub struct Options {
    /// The grouping.
    pub keys: Vec<Key>,
    /// The units of work in a run before, and in one after.
    pub per: Option<[f64; 2]>,
    /// Which stacks to read.
    pub stacks: StackUse,
    /// Whether to look for functions that are inlined on one side only.
    pub follow_inlining: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { keys: vec![Key::Symbol], per: None, stacks: StackUse::default(), follow_inlining: true }
    }
}

impl Options {
    fn groups_by_function(&self) -> bool {
        self.keys.contains(&Key::Symbol) && self.keys.iter().all(|key| matches!(key, Key::Symbol | Key::Dso))
    }
}

/// Compares runs before a change with runs after it. All inputs load at once, on the current rayon pool.
pub fn compare(before: Vec<NamedInput>, after: Vec<NamedInput>, options: &Options) -> Result<Comparison, Error> {
    let counts = [before.len(), after.len()];
    if counts.contains(&0) {
        return Err(Error::Usage("a comparison needs at least one run on each side".into()));
    }
    if options.per.is_some_and(|per| per.iter().any(|work| !(1e-30..1e30).contains(work))) {
        return Err(Error::Usage("units of work must be positive numbers".into()));
    }
    let inputs: Vec<NamedInput> = before.into_iter().chain(after).collect();
    let loaded = load_all(inputs, options)?;
    let chosen = events::choose(&loaded)?;
    let mut notes = notes::about_inputs(&loaded, &chosen);
    let run = |(index, input): (usize, Loaded)| {
        let side = usize::from(index >= counts[0]);
        Run::new(input, side, chosen.ids[index], chosen.unit, options.per.map_or(1.0, |per| per[side]))
    };
    let runs: Vec<Run> = loaded.into_par_iter().enumerate().map(run).collect();
    let has_stacks = runs.iter().all(|run| run.has_stacks() || run.is_empty());

    let catalog = Catalog::new(&runs, counts[0], &mut notes);
    let mut inlining = Inlining::none(runs.len());
    let mut judged = Judged::new(&runs, counts, &catalog, &inlining, options);
    if options.follow_inlining && options.groups_by_function() {
        if inlining.read_debug_information(&runs, &catalog, &judged, &mut notes) {
            judged = Judged::new(&runs, counts, &catalog, &inlining, options);
        }
        if has_stacks && inlining.infer_from_callers(&runs, &catalog, &judged, &mut notes) {
            judged = Judged::new(&runs, counts, &catalog, &inlining, options);
        }
    }
    notes.extend(notes::about_comparison(&runs, &catalog, options, has_stacks));
    Ok(judged.finish(runs, has_stacks, chosen, options, notes))
}

fn load_all(mut inputs: Vec<NamedInput>, options: &Options) -> Result<Vec<Loaded>, Error> {
    // Folded stacks name no event, and go with whichever is picked from the recordings.
    if !inputs.iter().all(|(_, input)| samples::is_folded(input.header())) {
        let folded = inputs.iter_mut().filter(|(_, input)| samples::is_folded(input.header()));
        folded.for_each(|(_, input)| input.filter.events.clear());
    }
    let reads_stacks = options.stacks != StackUse::None && options.keys.iter().any(|&key| key != Key::Comm);
    let needs = Needs {
        stacks: if reads_stacks { StackNeed::Kept } else { StackNeed::None },
        // A function that became inlined is looked for at each address.
        grain: if options.follow_inlining { Grain::Line } else { Grain::Function },
        lines: options.keys.contains(&Key::Srcline),
        ..Needs::symbols()
    };
    let load = |(name, input)| Loaded::new(name, input, &needs, options.stacks);
    // Collected before any error is looked at, so that the first input's error is the one reported.
    inputs.into_par_iter().with_max_len(1).map(load).collect::<Vec<_>>().into_iter().collect()
}

/// Samples grouped into rows, and the verdicts on their Self costs.
struct Judged {
    grouping: Grouping,
    model: Model,
    traces: Traces,
    series: Vec<Series>,
    estimates: Vec<Estimate>,
}

impl Judged {
    fn new(runs: &[Run], counts: [usize; 2], catalog: &Catalog, inlining: &Inlining, options: &Options) -> Self {
        let grouping = Grouping::new(runs, catalog, inlining, &options.keys);
        let traces = Traces::new(runs, &grouping);
        let series = traces.series(runs);
        let (model, estimates) = Model::fit(Design::new(counts, runs.iter().map(Run::total).collect()), &series);
        Self { grouping, model, traces, series, estimates }
    }

    fn finish(
        self,
        runs: Vec<Run>,
        has_stacks: bool,
        chosen: events::Chosen,
        options: &Options,
        notes: Vec<String>,
    ) -> Comparison {
        let Self { grouping, model, traces, series, estimates } = self;
        let inclusive = has_stacks.then(|| traces.with_callees(&runs, &grouping).series(&runs));
        let children = inclusive.as_ref().map(|series| model.judge(series, FALSE_DISCOVERY_RATE));
        let order = rank(&estimates, children.as_deref());
        let row = |&index: &usize| grouping.row(index, estimates[index], children.as_ref().map(|all| all[index]));
        let mut comparison = Comparison {
            event: chosen.name,
            unit: chosen.unit,
            runs: model.design.runs,
            per: options.per,
            total: model.total(),
            shared: model.shared(),
            rows: order.iter().map(row).collect(),
            has_stacks,
            is_children_estimated: has_stacks && runs.iter().any(Run::is_thinned),
            notes,
            timings: order.iter().map(|&index| inclusive.as_ref().unwrap_or(&series)[index].timing).collect(),
            sampled: Sampled::new(runs, grouping, &order),
            model,
        };
        if has_stacks {
            origins::trace(&mut comparison);
        }
        comparison
    }
}

/// The rows that have samples, in the order of [`Comparison::rows`].
fn rank(estimates: &[Estimate], children: Option<&[Estimate]>) -> Vec<usize> {
    let is_sampled = |&row: &usize| children.unwrap_or(estimates)[row].samples != [0; 2];
    let mut order: Vec<usize> = (0..estimates.len()).filter(is_sampled).collect();
    let weight = |row: usize| match &estimates[row] {
        estimate if estimate.verdict.is_change() => (true, estimate.established()),
        estimate => (false, estimate.change().abs()),
    };
    order.sort_by(|&left, &right| {
        let (left, right) = (weight(left), weight(right));
        right.0.cmp(&left.0).then(right.1.total_cmp(&left.1))
    });
    order
}
