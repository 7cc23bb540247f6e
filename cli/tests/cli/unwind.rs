//! Tests: unwind.
