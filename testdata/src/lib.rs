//! Test data: where the real recordings are, and a writer of made-up ones.
//!
//! The writer follows `perf_event_open(2)` and perf's file format, and shares no code with the parser.
//!
//! ```
//! use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};
//!
//! let mut recorder = Recorder::new(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)]);
//! recorder.comm(7, 7, b"demo").jit_map(7, 0x1000..0x9000);
//! recorder.sample(&SampleSpec::user(7, &[0x1010, 0x2020]));
//! assert!(recorder.file().starts_with(b"PERFILE2"));
//! ```

mod capture;
mod containers;
mod counts;
mod recorder;
mod spec;
mod tracing;

use std::path::{Path, PathBuf};

pub use capture::{Capture, Map};
pub use recorder::{Fields, Recorder};
pub use spec::{EventSpec, SampleSpec, context, field, mode};
pub use tracing::TracepointSpec;

/// The path of a file in the `testdata` folder.
pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}
