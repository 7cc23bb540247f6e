//! The payloads of tracepoints, as typed fields and as text.
