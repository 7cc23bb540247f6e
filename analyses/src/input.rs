//! Opens anything that holds a profile, and streams it to a caller.

use std::path::Path;
use std::sync::Arc;

use perfdig_parser::{Header, Progress};
use perfdig_symbolizer::SymbolOptions;

use crate::delivery::Delivery;
use crate::error::Error;
use crate::filter::Filter;
use crate::needs::{Needs, Unnamed};
use crate::profile::{Batch, Profile};

/// One kind of input.
pub(crate) trait Source: Send {
    /// What it says about itself before it is loaded.
    fn header(&self) -> &Arc<Header>;

    /// Builds the profile, and hands its batches to `delivery` in time order.
    fn stream(self: Box<Self>, needs: &Needs, unnamed: Unnamed, delivery: &mut Delivery<'_>) -> Result<Profile, Error>;
}

/// An opened input, with the settings that hold for every analysis of it.
pub struct Input {
    source: Box<dyn Source>,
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
        crate::open::source(path, symbols).map(Self::new)
    }

    pub(crate) fn new(source: Box<dyn Source>) -> Self {
        let (filter, unnamed) = Default::default();
        Self { source, filter, unnamed, on_progress: Box::new(|_| ()), on_loaded: Box::new(|_| ()) }
    }

    /// What the input says about itself. A pipe can add to this while it is loaded.
    pub fn header(&self) -> &Arc<Header> {
        self.source.header()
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
        let mut delivery = Delivery::new(&self.filter, self.source.header(), &mut consume, &self.on_progress)?;
        let profile = rayon::scope(|_| self.source.stream(&needs, self.unnamed, &mut delivery))?;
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
