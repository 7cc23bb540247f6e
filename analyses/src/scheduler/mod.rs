//! What the scheduler did: latencies, time lines and off-CPU time.
