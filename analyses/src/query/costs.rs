//! The tables that come summed by function, and so stay small however many samples and recordings there are.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use polars::prelude::{Column, DataFrame, PolarsResult};
use rayon::prelude::*;

use crate::export::paths::{CallPath, Labels};
use crate::profile::{Batch, Cost, EventId, FunctionId, FunctionKind, Id, NameId, Profile};

pub(super) const SELF_COSTS: &str = "self_costs";
pub(super) const CHILDREN_COSTS: &str = "children_costs";

/// A table with a column of text for each of `names`, and then the costs.
fn table<const N: usize>(names: [&str; N], mut rows: Vec<([Option<&str>; N], Cost)>) -> PolarsResult<DataFrame> {
    rows.sort_unstable_by_key(|&(texts, _)| texts);
    let merge = |equal: &[([_; N], Cost)]| (equal[0].0, equal.iter().map(|&(_, cost)| cost).sum::<Cost>());
    let rows: Vec<_> = rows.chunk_by(|left, right| left.0 == right.0).map(merge).collect();
    let texts = |column: usize| rows.iter().map(|(texts, _)| texts[column]).collect::<Vec<_>>();
    let numbers = |of: fn(Cost) -> u64| rows.iter().map(|&(_, cost)| of(cost) as i64).collect::<Vec<_>>();
    let mut columns: Vec<Column> = (0..N).map(|column| Column::new(names[column].into(), texts(column))).collect();
    columns.push(Column::new("samples".into(), numbers(|cost| cost.samples)));
    columns.push(Column::new("period".into(), numbers(|cost| cost.period)));
    DataFrame::new(rows.len(), columns)
}

/// The samples, by the function in whose code they were taken.
#[derive(Default)]
pub(super) struct SelfCosts(HashMap<(EventId, NameId, FunctionId), Cost>);

impl SelfCosts {
    pub fn add(&mut self, profile: &Profile, batches: &[Batch]) {
        for sample in batches.iter().flat_map(|batch| batch.samples.iter()) {
            let function = profile.frames[sample.frame].call.function;
            *self.0.entry((sample.event, sample.name, function)).or_default() += Cost::of(sample.period);
        }
    }

    /// What is not known is null, as in `samples`.
    pub fn table(&self, profile: &Profile) -> PolarsResult<DataFrame> {
        let row = |(&(event, name, function), &cost): (&(_, _, FunctionId), _)| {
            let function = &profile.functions[function];
            let dso = (function.binary != Default::default()).then(|| &*profile.binaries[function.binary].name);
            let symbol = (function.kind != FunctionKind::Unknown).then_some(&*function.name);
            ([Some(&*profile.event(event).name), Some(profile.settled_name(name)), dso, symbol], cost)
        };
        table(["event", "comm", "dso", "symbol"], self.0.iter().map(row).collect())
    }
}

/// One thread's costs of each name, by event, each with the number of the last sample that added to it.
#[derive(Default)]
struct Sums {
    by_event: Vec<Vec<(Cost, u64)>>,
    samples: u64,
}

/// The samples, by each name on their stacks.
#[derive(Default)]
pub(super) struct ChildrenCosts {
    labels: Labels,
    /// Those that no thread is adding to.
    idle: Mutex<Vec<Sums>>,
}

impl ChildrenCosts {
    pub fn add(&mut self, profile: &Profile, batches: &[Batch]) {
        self.labels.catch_up(profile);
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        batches.par_iter().for_each(|batch| {
            let mut sums = idle().pop().unwrap_or_default();
            self.add_batch(profile, batch, &mut sums);
            idle().push(sums);
        });
    }

    fn add_batch(&self, profile: &Profile, batch: &Batch, sums: &mut Sums) {
        sums.by_event.resize(profile.header.events.len(), Vec::new());
        for sample in batch.samples.iter() {
            sums.samples += 1;
            let costs = &mut sums.by_event[sample.event.index()];
            costs.resize(self.labels.names.len(), Default::default());
            self.labels.steps.along(CallPath::new(profile, sample.frame, sample.stack)).for_each(|name| {
                let (cost, last) = &mut costs[name as usize];
                if std::mem::replace(last, sums.samples) != sums.samples {
                    *cost += Cost::of(sample.period);
                }
            });
        }
    }

    pub fn table(&self, profile: &Profile) -> PolarsResult<DataFrame> {
        let mut rows = Vec::new();
        for sums in self.idle.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            for (event, costs) in profile.header.events.iter().zip(&sums.by_event) {
                let reached = self.labels.names.iter().zip(costs).filter(|(_, (cost, _))| cost.samples > 0);
                rows.extend(reached.map(|(name, &(cost, _))| ([Some(&*event.name), Some(&**name)], cost)));
            }
        }
        table(["event", "symbol"], rows)
    }
}
