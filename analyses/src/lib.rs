//! Loads a recording into one [`Profile`], and makes reports, diffs and exports from it.
//!
//! A profile is a set of dictionaries and a stream of time-ordered [`Batch`]es. A caller states its [`Needs`] and
//! folds the batches as they come, so a pipe or a file larger than memory takes the same path as a small file.
//!
//! ```
//! use perfdig_analyses::{Input, Needs};
//! use perfdig_symbolizer::SymbolOptions;
//!
//! # fn count(path: &std::path::Path) -> Result<usize, perfdig_analyses::Error> {
//! let mut in_main = 0;
//! Input::open(path, &SymbolOptions::default())?.load(&Needs::symbols(), |profile, batches| {
//!     let samples = batches.iter().flat_map(|batch| batch.samples.iter());
//!     in_main += samples.filter(|sample| profile.function_at(sample.frame).name == "main").count();
//!     Ok(())
//! })?;
//! # Ok(in_main)
//! # }
//! ```

pub mod annotate;
pub mod bundle;
mod changes;
pub mod dataset;
mod delivery;
pub mod describe;
pub mod diff;
mod error;
pub mod export;
pub mod filter;
pub mod folded;
mod input;
mod load;
mod needs;
mod notes;
mod numbering;
mod open;
pub mod parallel;
pub mod profile;
pub mod query;
pub mod report;
mod row_stream;
pub mod scheduler;
pub mod script;
pub mod system;
pub mod table;
pub mod tally;
pub mod text;
pub mod tracepoint;
pub mod visual;

pub use error::Error;
pub use filter::Filter;
pub use input::Input;
pub use needs::{Grain, Needs, StackNeed, Unnamed};
pub use profile::{Batch, Profile, Sample};
