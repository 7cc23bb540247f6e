//! Tests: containers.
