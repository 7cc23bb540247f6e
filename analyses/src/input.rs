//! Opens anything that holds a profile, and streams it to a caller.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use perfdig_parser::{Damage, Event, Header, Progress};
use perfdig_symbolizer::SymbolOptions;

use crate::changes::Watch;
use crate::dataset::{self, Condition};
use crate::delivery::Delivery;
use crate::error::Error;
use crate::filter::{Coverage, Filter, Matcher};
use crate::needs::{Needs, Unnamed};
use crate::profile::{Batch, Profile};
use crate::scheduler::off_cpu::event::{Deriver, add_to_header};

/// One kind of input.
pub(crate) trait Source: Send {
    /// What it says about itself before it is loaded.
    fn header(&self) -> &Arc<Header>;

    /// The keys of [`Profile::recording_label`].
    fn label_keys(&self) -> BTreeSet<&str> {
        ["host"].into()
    }

    /// A label of its first recording.
    fn label(&self, key: &str) -> Option<&str> {
        self.header().features.hostname.as_deref().filter(|_| key == "host")
    }

    /// That of its first recording, where the header does not tell it.
    fn coverage(&self) -> Option<Coverage> {
        None
    }

    /// The damage that is known before it is loaded.
    fn damage(&self) -> &[Damage] {
        &[]
    }

    /// Builds the profile, and hands its batches to `delivery` in time order.
    fn stream(self: Box<Self>, needs: &Needs, unnamed: Unnamed, delivery: &mut Delivery<'_>) -> Result<Profile, Error>;
}

/// An opened input, with the settings that hold for every analysis of it.
pub struct Input {
    source: Box<dyn Source>,
    watch: Option<Watch>,
    adds_off_cpu_time: bool,
    /// The header with `offcpu-time`, if that has to be derived and can be.
    extended_header: OnceLock<Option<Arc<Header>>>,
    /// The samples to keep.
    pub filter: Filter,
    /// How code with no symbol is grouped.
    pub unnamed: Unnamed,
    /// Called now and then while loading.
    pub on_progress: Box<dyn Fn(Progress) + Send + Sync>,
    /// Called with the finished profile, whichever analysis loaded it: the place to show [`Profile::notes`].
    pub on_loaded: Box<dyn FnOnce(&Profile) + Send>,
}

impl Input {
    /// Opens a recording, a bundle, a dataset or folded stacks at `path`, or on standard input for `-`.
    pub fn open(path: &Path, symbols: &SymbolOptions) -> Result<Self, Error> {
        Self::open_where(path, symbols, &[])
    }

    /// The same, with only the recordings that meet all `conditions`. If there are any, `path` must be a dataset.
    pub fn open_where(path: &Path, symbols: &SymbolOptions, conditions: &[Condition]) -> Result<Self, Error> {
        let watch = Watch::start(path);
        let source = dataset::open(path, conditions)?.map_or_else(|| crate::open::source(path, symbols), Ok)?;
        Ok(Self { watch, ..Self::new(source) })
    }

    /// The labels that its recordings can be told apart by: `host`, and in a dataset `recording`, `source` and the user's.
    pub fn label_keys(&self) -> BTreeSet<&str> {
        self.source.label_keys()
    }

    /// The value of one of those, for an input that is one recording.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.source.label(key)
    }

    pub(crate) fn new(source: Box<dyn Source>) -> Self {
        let (adds_off_cpu_time, extended_header, filter, unnamed) = Default::default();
        Self {
            source,
            watch: None,
            adds_off_cpu_time,
            extended_header,
            filter,
            unnamed,
            on_progress: Box::new(|_| ()),
            on_loaded: Box::new(|_| ()),
        }
    }

    /// What the input says about itself. A pipe can add to this while it is loaded.
    pub fn header(&self) -> &Arc<Header> {
        let own = self.source.header();
        // Loading tells why the event cannot be derived.
        let extended = || self.extended_header.get_or_init(|| add_to_header(own).ok().flatten()).as_ref();
        self.wants_off_cpu_time().then(extended).flatten().unwrap_or(own)
    }

    /// Those of [`Profile::notes`] that are known before loading, for a caller that may stop short of it.
    pub fn early_notes(&self) -> Vec<String> {
        crate::notes::on_header(self.source.damage(), self.source.header())
    }

    /// Loads the event `offcpu-time` beside the others, derived from the context switches if it was not recorded.
    ///
    /// Naming it in [`Filter::events`] derives it too, and leaves the others out.
    pub fn add_off_cpu_time(&mut self) -> Result<(), Error> {
        add_to_header(self.source.header())?;
        if !self.filter.events.is_empty() && !self.wants_off_cpu_time() {
            self.filter.events.push(Event::OFF_CPU_TIME.into());
        }
        self.adds_off_cpu_time = true;
        Ok(())
    }

    fn wants_off_cpu_time(&self) -> bool {
        self.adds_off_cpu_time || self.filter.events.iter().any(|name| name == Event::OFF_CPU_TIME)
    }

    /// Loads the profile on the current rayon pool, and shows `consume` the filtered batches in time order.
    ///
    /// Batches come several at a time, so that `consume` can work on them in parallel. Their contents and all ids
    /// are the same for any number of threads.
    pub fn load(
        self,
        needs: &Needs,
        mut consume: impl FnMut(&Profile, &[Batch]) -> Result<(), Error> + Send,
    ) -> Result<Profile, Error> {
        let needs = self.filter.widen(needs);
        let deriver = if self.wants_off_cpu_time() {
            Deriver::new(self.source.header(), &needs, self.adds_off_cpu_time)?
        } else {
            None
        };
        let needs = deriver.as_ref().map_or(needs, |deriver| deriver.needs.clone());
        let coverage = self.source.coverage().unwrap_or_else(|| Coverage::of(self.header()));
        let matcher = Matcher::starting_with(&self.filter, self.header(), coverage)?;
        let mut delivery = Delivery::new(matcher, deriver, &mut consume, &self.on_progress);
        let mut profile = rayon::scope(|_| {
            let profile = self.source.stream(&needs, self.unnamed, &mut delivery)?;
            delivery.finish(profile)
        })?;
        profile.remarks.extend(self.watch.map_or(Ok(None), Watch::finish)?);
        (self.on_loaded)(&profile);
        Ok(profile)
    }

    /// Loads the profile and keeps all its batches.
    pub fn collect(self, needs: &Needs) -> Result<(Profile, Vec<Batch>), Error> {
        let mut kept = Vec::new();
        let profile = self.load(needs, |_, batches| {
            kept.extend_from_slice(batches);
            Ok(())
        })?;
        Ok((profile, kept))
    }
}
