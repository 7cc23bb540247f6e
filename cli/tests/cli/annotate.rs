//! Tests: annotate.
