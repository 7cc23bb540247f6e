//! What the scheduler did: latencies, time lines and off-CPU time.

#[allow(dead_code, reason = "its users are on their way")]
pub(crate) mod required;
