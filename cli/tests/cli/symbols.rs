//! Tests: symbols.
