//! Damaged input, input past the limits, surroundings that go wrong, and properties that hold for any recording.

mod limits;
pub mod properties;
mod surroundings;

use crate::export::words;
use crate::support::{Outcome, Sandbox};

fn run(sandbox: &Sandbox, command: &str) -> Outcome {
    sandbox.run(&words(command))
}

#[track_caller]
fn assert_says(outcome: &Outcome, status: i32, text: &str) {
    assert!(outcome.status == Some(status) && outcome.stderr.contains(text), "{:?} {}", outcome.status, outcome.stderr);
}

fn fixture(relative: &str) -> Vec<u8> {
    std::fs::read(perfdig_testdata::path(relative)).unwrap()
}
