//! Reads Linux `perf.data` in all its containers, and the formats that travel with it. Knows no symbols.
//!
//! A [`Reader`] yields [`Run`]s of records in the order in which they happened. Records borrow their bytes from
//! the mapped file, and their fields are decoded only on request.
//!
//! ```
//! use perfdig_parser::{Reader, RecordKind};
//!
//! # fn count(path: &std::path::Path) -> Result<usize, perfdig_parser::Error> {
//! let mut reader = Reader::open(path)?;
//! let mut samples = 0;
//! while let Some(run) = reader.next_run()? {
//!     samples += run.records().filter(|record| record.kind == RecordKind::SAMPLE).count();
//! }
//! # Ok(samples)
//! # }
//! ```

pub mod archive;
mod attr;
mod build_id;
mod cursor;
pub mod embedded;
mod error;
mod event_names;
mod events;
mod expansion;
pub mod features;
mod header;
pub mod input;
pub mod jitdump;
pub mod kallsyms;
pub mod perf_map;
mod prefetch;
mod reader;
mod record;
pub mod sample;
pub mod side;
mod stack_table;
pub mod stat;
pub mod tracing;

pub use attr::{Attr, AttrFlags, BranchSampleFormat, ReadFormat, SampleFormat};
pub use build_id::{BuildId, BuildIdEntry};
pub use cursor::{Endian, Malformed, Words};
pub use error::Error;
pub use events::{Event, Events};
pub use features::Features;
pub use header::{Container, Header, TimeConversion};
pub use prefetch::prefetch;
pub use reader::{Damage, Progress, Reader, Run, Statistics};
pub use record::{CpuMode, Record, RecordKind};
pub use stack_table::StackTable;
