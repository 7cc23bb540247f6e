//! Tests: jit.
