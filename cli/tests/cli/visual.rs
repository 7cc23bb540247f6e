//! Tests: visual.
