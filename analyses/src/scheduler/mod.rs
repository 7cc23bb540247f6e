//! What the scheduler did: latencies, time lines and off-CPU time.
//!
//! `payloads` decodes the scheduler's tracepoints, and `tracker` and `pairing` turn them and the switch records into
//! `steps`: runs, absences and wake-ups. Every report here is a fold over those steps, so no two can disagree.
//!
//! ```
//! use perfdig_analyses::Input;
//! use perfdig_analyses::scheduler::{LatencyOptions, write_latency};
//!
//! # fn show(input: Input) -> Result<(), perfdig_analyses::Error> {
//! let notes = write_latency(input, &LatencyOptions::default(), &mut std::io::stdout())?;
//! notes.iter().for_each(|note| eprintln!("{note}"));
//! # Ok(())
//! # }
//! ```

mod latency;
mod listing;
mod map;
pub(crate) mod off_cpu;
mod pairing;
mod payloads;
mod selection;
pub(crate) mod steps;
pub(crate) mod tasks;
mod timechart;
mod timehist;
pub(crate) mod tracker;

pub use latency::{LatencyKey, LatencyOptions, write_latency};
pub use map::{MapOptions, write_map};
pub use off_cpu::{OffCpuOptions, OffCpuView, write_off_cpu};
pub use timechart::{Highlight, TimechartOptions, write_timechart};
pub use timehist::{Summary, TimehistOptions, write_timehist};

/// Nanoseconds as the milliseconds that people read.
fn milliseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e6
}

/// Adds a duration to a sum. Only damaged times come near the limit.
#[inline]
fn add(sum: &mut u64, nanoseconds: u64) {
    *sum = sum.saturating_add(nanoseconds);
}
