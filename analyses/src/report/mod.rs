//! `perf report`: samples summed by keys of the user's choice, with Children and call graphs.
//!
//! [`Report::build`] computes the model. [`Report::write_text`] and its siblings only present it.
//!
//! ```
//! use perfdig_analyses::Input;
//! use perfdig_analyses::report::{Options, Report};
//!
//! # fn hottest(input: Input) -> Result<(), perfdig_analyses::Error> {
//! let report = Report::build(input, &Options { sort: Some("dso".into()), ..Options::default() })?;
//! for table in &report.tables {
//!     for row in table.rows.iter().take(3) {
//!         println!("{}: {} samples", row.cells[0], row.costs[0].own.samples);
//!     }
//! }
//! # Ok(())
//! # }
//! ```

mod browse;
mod cell;
mod collect;
mod columns;
mod context;
mod data;
mod entrances;
mod graph;
mod graph_text;
mod hierarchy;
mod keys;
mod layout;
mod options;
mod order;
mod parallelism;
mod path_order;
mod paths;
mod payload;
mod plan;
mod scopes;
mod sites;
mod steps;
mod sums;
mod tables;
mod text;
mod trees;

pub use browse::TableText;
pub use cell::Cell;
pub use graph::{CallGraphs, Node};
pub use hierarchy::Heading;
pub use keys::{Key, Measure};
pub use options::{GraphKey, GraphOptions, GraphStyle, GraphValue, Options, Order};
pub use plan::{Column, Plan, Weighing};
pub use text::TextOptions;
pub use trees::{Flame, Trees};

use perfdig_parser::features::Feature;

use crate::error::Error;
use crate::input::Input;
use crate::needs::{Grain, Needs};
use crate::profile::{Batch, Cost, EventId, FrameId, FunctionId, Profile};

/// A computed report.
pub struct Report {
    /// The dictionaries that its ids refer to.
    pub profile: Profile,
    /// Its keys and columns.
    pub plan: Plan,
    /// One for each event or group of events that has samples.
    pub tables: Vec<EventTable>,
    /// What the user should know about the result, a sentence each.
    pub notes: Vec<String>,
    collected: collect::Collected,
}

/// The rows of one event, or of several shown side by side.
#[derive(Clone, Debug)]
pub struct EventTable {
    /// As perf words it, such as `cycles` or `anon group { cycles, instructions }`.
    pub title: String,
    /// The events. Call graphs are those of the first.
    pub events: Vec<EventId>,
    /// What each event's percentages are of.
    pub totals: Vec<Cost>,
    /// The same for the Latency columns.
    pub total_latencies: Vec<u64>,
    /// In the order in which they are shown. For a hierarchy, those under the limit are still here.
    pub rows: Vec<Row>,
}

/// The samples that agree in all keys.
#[derive(Clone, Debug)]
pub struct Row {
    /// The value of each of [`Plan::keys`].
    pub cells: Vec<Cell>,
    /// The costs for each of [`EventTable::events`].
    pub costs: Vec<Costs>,
    /// One address of the row's code.
    pub frame: FrameId,
    /// The row's function, if the keys tell functions apart.
    pub function: Option<FunctionId>,
    scope: scopes::ScopeId,
    site: sites::SiteId,
}

/// What one event's samples add up to in one row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Costs {
    /// The samples taken in the row's code: Self.
    pub own: Cost,
    /// Those, and the samples that have the row's code on their stack. Without Children it equals `own`.
    pub children: Cost,
    /// The periods of `own` in the kernel, in user space, in a guest's kernel and in a guest's user space.
    pub by_mode: [u64; 4],
    /// The part of `own` that is wall-clock time, for [`Measure::Latency`]; see [`parallelism::latency`].
    own_latency: u128,
    /// The same for `children`.
    children_latency: u128,
    /// The most calls between the row's code and a sample. Among equal rows it puts callers first.
    height: u32,
}

impl Costs {
    /// The value of [`Measure::Ratio`] for a row's costs: of Children if there are any, or else of Self.
    pub fn ratio(costs: &[Self]) -> Option<f64> {
        let (under, over) = (costs.first()?.children.period, costs.last()?.children.period);
        (under > 0).then(|| over as f64 / under as f64)
    }
}

impl Report {
    /// Loads `input` and sums it up.
    pub fn build(input: Input, options: &Options) -> Result<Self, Error> {
        Self::build_down_to(Grain::Function, input, options, |_, _| ())
    }

    /// The same, for a caller that needs to see the samples too, each at its instruction: an input can be loaded only once.
    pub fn build_and_watch(
        input: Input,
        options: &Options,
        watch: impl FnMut(&Profile, &[Batch]) + Send,
    ) -> Result<Self, Error> {
        Self::build_down_to(Grain::Instruction, input, options, watch)
    }

    fn build_down_to(
        grain: Grain,
        input: Input,
        options: &Options,
        watch: impl FnMut(&Profile, &[Batch]) + Send,
    ) -> Result<Self, Error> {
        let (mut plan, mut notes) = Plan::new(options, &input)?;
        let mut needs = Needs { grain: grain.min(plan.needs().grain), ..plan.needs() };
        needs.inlined |= !options.no_inline && input.filter.tests_stacks();
        let (profile, collected) = collect::collect(input, &plan, &needs, watch)?;
        plan.drop_idle_latency(&profile, &collected);
        let tables = tables::tables(&profile, &plan, &collected, &mut notes)?;
        Ok(Self { profile, plan, tables, notes, collected })
    }

    /// Why there is nothing to show, if that is so.
    pub fn why_empty(&self) -> Option<String> {
        let sum = |part: fn(&crate::profile::EventTotals) -> u64| self.profile.totals.events.iter().map(part).sum();
        let (recorded, shown): (u64, u64) = (sum(|event| event.recorded.samples), sum(|event| event.shown.samples));
        if self.tables.iter().any(|table| !table.rows.is_empty()) {
            None
        } else if recorded == 0 {
            let has_counts = self.profile.header.features.has(Feature::STAT);
            Some(format!(
                "the recording has no samples{}",
                if has_counts { ", only the counts of `perf stat`" } else { "" }
            ))
        } else if shown == 0 || self.plan.options.exclude_other {
            Some(format!("the filters leave none of the recording's {}", crate::text::count_of(recorded, "sample")))
        } else if self.plan.options.percent_limit > 0.0 {
            Some(format!("no row reaches the --percent-limit of {}", self.plan.options.percent_limit))
        } else {
            Some(match &self.plan.weighing {
                Weighing::Branches => "the samples hold no branches; --no-branch-stack shows the samples".into(),
                _ => "no sample has the field to weigh by".into(),
            })
        }
    }
}
