//! Decides what goes into a bundle, and tells what did.
//!
//! ```
//! use perfdig_analyses::bundle::{Contents, Plan};
//! use perfdig_symbolizer::SymbolOptions;
//!
//! # fn pack(path: &std::path::Path, out: std::fs::File) -> Result<(), perfdig_analyses::Error> {
//! let plan = Plan::for_recording(path, &SymbolOptions::default(), Contents::default(), |_| ())?;
//! Ok(plan.bundle.write(out, false)?)
//! # }
//! ```

mod reach;
mod summary;

use std::path::Path;

use perfdig_parser::Progress;
use perfdig_symbolizer::bundle::{Bundle, Packed, built_binaries};
use perfdig_symbolizer::{Binary, Place, SymbolOptions};
use rayon::prelude::*;
pub use summary::listing;

use self::summary::Row;
use crate::error::Error;
use crate::table::Table;

/// What a bundle holds beside code, names and unwind tables.
#[derive(Clone, Copy, Debug)]
pub struct Contents {
    /// The recording.
    pub recording: bool,
    /// Lines and inlined calls.
    pub debug_info: bool,
    /// The source of sampled code.
    pub sources: bool,
}

impl Default for Contents {
    fn default() -> Self {
        Self { recording: true, debug_info: true, sources: false }
    }
}

/// A bundle that is ready to be written.
pub struct Plan {
    /// The bundle.
    pub bundle: Bundle,
    /// For each binary: its share of the samples, and what was packed or why nothing was.
    pub summary: Table,
    /// What else the user should know, a sentence each.
    pub notes: Vec<String>,
}

/// A binary to pack.
struct Wanted<'a> {
    binary: &'a Binary,
    /// The percentage of samples in it, if there is a recording.
    share: Option<f64>,
    /// The code whose source is wanted, or `None` for all.
    places: Option<Vec<Place>>,
}

impl Plan {
    /// Gathers all that the stacks of the recording at `path` touch. `-` is standard input.
    pub fn for_recording(
        path: &Path,
        symbols: &SymbolOptions,
        contents: Contents,
        on_progress: impl Fn(Progress) + Clone + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let (recording, profile) = reach::load(path, symbols, on_progress)?;
        let bundle = Bundle::new(contents.recording.then_some(recording));
        let mut plan = Self::gather(bundle, reach::binaries(&profile, contents.sources), contents)?;
        plan.notes.extend(profile.notes_on_reading());
        plan.notes.extend(profile.machine.iter().flat_map(|machine| machine.places().notes()));
        Ok(plan)
    }

    /// Gathers every binary in or below `roots`, for recordings that are yet to be made.
    pub fn for_builds(roots: &[&Path], symbols: &SymbolOptions, contents: Contents) -> Result<Self, Error> {
        let (binaries, without_id) = built_binaries(roots, symbols)?;
        if binaries.is_empty() {
            let advice = "found no binary with a build id; check the path, or link with -Wl,--build-id";
            return Err(Error::Unanswerable(advice.into()));
        }
        let wanted = binaries.iter().map(|binary| Wanted { binary, share: None, places: None }).collect();
        let mut plan = Self::gather(Bundle::new(None), wanted, contents)?;
        plan.notes.extend(without_id.iter().map(|path| format!("{path} was left out: it has no build id")));
        Ok(plan)
    }

    fn gather(mut bundle: Bundle, wanted: Vec<Wanted<'_>>, contents: Contents) -> Result<Self, Error> {
        let pack = |Wanted { binary, share, places }| {
            let mut packed = Packed::new(binary, contents.debug_info);
            let sources = contents.sources.then(|| packed.add_sources(binary, places)).transpose()?;
            Ok((Row::new(binary, share, &packed, sources), packed))
        };
        let packed: Vec<_> = wanted.into_par_iter().map(pack).collect::<Result<_, Error>>()?;
        let mut rows = Vec::new();
        for (row, packed) in packed {
            rows.push(row);
            bundle.add(packed);
        }
        Ok(Self { bundle, notes: summary::missing(&rows).into_iter().collect(), summary: summary::table(rows) })
    }
}
