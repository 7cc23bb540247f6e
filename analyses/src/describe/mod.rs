//! What is in a recording: its header, events, record counts, build ids and symbols.

mod attr;
mod binaries;
mod events;
mod header;
mod info;
mod record_counts;

pub use binaries::{build_ids, symbols, write_build_ids};
pub use events::{EventDetail, events, write_events};
pub use header::write_header;
pub use info::Info;
pub use record_counts::write_record_counts;
