//! Loads one recording, and builds its part of the tables that a statement names.

use std::path::Path;

use polars::prelude::{Column, DataFrame, PolarsResult};
use rayon::prelude::*;

use super::costs::{CHILDREN_COSTS, ChildrenCosts, SELF_COSTS, SelfCosts};
use super::mentions::Mentions;
use super::{Pieces, refusal, to_polars};
use crate::dataset::{self, Extent, Open, Provenance};
use crate::error::Error;
use crate::export::tables::{Scope, Streams, Table, Vocabulary, recorded_needs};
use crate::filter::Filter;
use crate::needs::{Needs, StackNeed};
use crate::profile::{Batch, Profile};

/// What is kept of a recording while it passes.
pub(super) struct Builder<'call> {
    mentions: &'call Mentions,
    recording: Provenance,
    filter: Filter,
    /// Whether any table with a row for each sample, record or piece of code is named.
    keeps_rows: bool,
    streams: Streams,
    self_costs: SelfCosts,
    children_costs: ChildrenCosts,
}

pub(super) fn load(path: &Path, open: &Open<'_>, mentions: &Mentions, inline: bool) -> Result<(Extent, Pieces), Error> {
    let (mut builder, input) = (Builder::new(mentions, Provenance::of(path, open)?), open(path)?);
    builder.filter = input.filter.clone();
    let named = Table::all(input.header()).into_iter().filter(|table| mentions.has_table(&table.name));
    builder.keeps_rows = named.filter(|table| !["recordings", "events"].contains(&&*table.name)).count() > 0;
    let needs_samples =
        builder.keeps_rows || ["events", SELF_COSTS, CHILDREN_COSTS].iter().any(|name| mentions.has_table(name));
    let needs = recorded_needs(input.header(), builder.needs(inline));
    let profile = if !needs_samples && dataset::recognizes(path) {
        dataset::outline(path)?
    } else {
        input.load(&needs, |profile, batches| {
            builder.add(profile, batches);
            Ok(())
        })?
    };
    Ok((Extent::new(path, &builder.recording, &profile), builder.finish(&profile).map_err(refusal)?))
}

impl<'call> Builder<'call> {
    pub fn new(mentions: &'call Mentions, recording: Provenance) -> Self {
        let (filter, self_costs, children_costs) = Default::default();
        let streams = Streams::new(mentions.has_column("stack"));
        Self { mentions, recording, filter, keeps_rows: false, streams, self_costs, children_costs }
    }

    fn needs(&self, inline: bool) -> Needs {
        let reads_code = self.keeps_rows || self.mentions.has_table("recordings");
        let mut needs = if reads_code { self.mentions.needs(inline) } else { Needs::symbols() };
        if self.mentions.has_table(CHILDREN_COSTS) {
            needs.stacks = if self.keeps_rows { StackNeed::Kept } else { StackNeed::Passing };
            needs.inlined = inline;
        }
        needs.inlined |= inline && self.filter.tests_stacks();
        needs
    }

    fn add(&mut self, profile: &Profile, batches: &[Batch]) {
        if self.keeps_rows {
            self.streams.add(profile, batches);
        }
        if self.mentions.has_table("ksyms") {
            self.streams.add_kernel_symbols(profile, batches);
        }
        if self.mentions.has_table(SELF_COSTS) {
            self.self_costs.add(profile, batches);
        }
        if self.mentions.has_table(CHILDREN_COSTS) {
            self.children_costs.add(profile, batches);
        }
    }

    pub fn finish(mut self, profile: &Profile) -> PolarsResult<Pieces> {
        let (mentions, mut vocabulary, mut pieces) = (self.mentions, Vocabulary::default(), Pieces::default());
        if self.keeps_rows {
            vocabulary.catch_up(profile);
        }
        let chunks = self.streams.take_rest();
        for table in Table::all(&profile.header).iter().filter(|table| mentions.has_table(&table.name)) {
            let scope = || {
                let scope = Scope::new(profile, &self.filter, &self.streams);
                Scope { recording: Some(&self.recording), vocabulary: Some(&vocabulary), ..scope }
            };
            let named = |name: &str| mentions.has_column(name);
            // Polars cannot count the rows of a table with no columns, and this one is in each.
            let is_bare = table.empty(&Scope { wants: &named, ..scope() }).num_columns() == 0;
            let wants = |name: &str| named(name) || (is_bare && name == "recording");
            let scope = Scope { wants: &wants, ..scope() };
            let built: Vec<_> = table.parts(&scope, &chunks).par_iter().map(|part| to_polars(&part())).collect();
            let all = [to_polars(&table.empty(&scope))].into_iter().chain(built);
            pieces.add(&table.name, all.collect::<PolarsResult<Vec<_>>>()?);
        }
        if mentions.has_table(SELF_COSTS) {
            pieces.add(SELF_COSTS, [self.labelled(profile, &self.self_costs.table(profile)?)?]);
        }
        if mentions.has_table(CHILDREN_COSTS) {
            pieces.add(CHILDREN_COSTS, [self.labelled(profile, &self.children_costs.table(profile)?)?]);
        }
        Ok(pieces)
    }

    /// `costs` with the recording's id, host and labels, and only the columns that are named.
    fn labelled(&self, profile: &Profile, costs: &DataFrame) -> PolarsResult<DataFrame> {
        let recording = &self.recording;
        let own = [("recording", Some(&*recording.id)), ("host", recording.host(&profile.header))];
        let labels = recording.labels.iter().map(|(key, value)| (&**key, Some(&**value)));
        let labels = own.into_iter().chain(labels.filter(|&(key, _)| key != "host" && costs.column(key).is_err()));
        let repeated = |(key, value): (&str, _)| Column::new(key.into(), [value]).new_from_index(0, costs.height());
        let columns = costs.columns().iter().cloned().chain(labels.map(repeated));
        let is_wanted = |column: &Column| self.mentions.has_column(column.name()) || column.name() == "period";
        DataFrame::new(costs.height(), columns.filter(is_wanted).collect())
    }
}
