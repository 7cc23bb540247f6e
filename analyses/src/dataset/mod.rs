//! Datasets: every table of any number of recordings as Parquet files, written and read back.
//!
//! `docs/dataset.md` defines the format. A dataset is opened like any input, and `DIR/KEY=VALUE` opens only the
//! recordings with that label, host or id.
//!
//! ```
//! use perfdig_analyses::Input;
//! use perfdig_analyses::dataset::{Dataset, Options};
//!
//! # fn add(path: &std::path::Path) -> Result<(), perfdig_analyses::Error> {
//! let open = |path: &std::path::Path| Input::open(path, &Default::default());
//! Dataset::create_or_open("fleet".as_ref())?.add(path, &open, &Options::default())?;
//! # Ok(())
//! # }
//! ```

mod condition;
mod copies;
mod layout;
mod many;
mod members;
mod read;
mod stage;
mod write;

pub use condition::Condition;
pub(crate) use copies::{Extent, choose as choose_copies};
pub use layout::recognizes;
pub(crate) use many::each;
pub use many::merge_notes;
pub use members::{Open, Provenance, is_reserved_label, members, members_where};
pub(crate) use read::{open, outline};
pub use write::{Added, Dataset, Options};
