//! Runs `script` on captured stack dumps.

use perfdig_testdata::Capture;

use crate::support::{Outcome, Sandbox};

/// With room for `stack_size` bytes of each stack.
pub fn script_of(capture: &Capture, stack_size: u32) -> Outcome {
    script(&Sandbox::with_recording(&capture.recorder(stack_size).file()), &[capture.folder.to_str().unwrap()])
}

pub fn script(sandbox: &Sandbox, places: &[&str]) -> Outcome {
    let mut args = vec!["script", "-F", "tid,ip,sym,dso", "--no-inline", "--unnamed", "address"];
    args.extend(places.iter().flat_map(|place| ["--symbols-from", place]));
    let outcome = sandbox.run(&args);
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    outcome
}

/// Each sample's function names, leaf first.
pub fn stacks(outcome: &Outcome) -> Vec<Vec<&str>> {
    let samples = outcome.stdout.split_terminator("\n\n");
    samples.map(|sample| sample.lines().skip(1).map(|line| line.split_whitespace().nth(1).unwrap()).collect()).collect()
}
