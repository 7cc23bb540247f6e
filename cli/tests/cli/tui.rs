//! Tests: tui.
