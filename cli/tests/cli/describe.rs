//! Tests: describe.
