//! What a job's output says about a recording, and whether that agrees with perf.

use std::collections::HashMap;
use std::io::BufRead;

use anyhow::{Result, ensure};

/// How many of perf's top functions are compared.
const TOP: usize = 10;
/// In percentage points. Reports round each row, and a function has a row in each command.
const SELF_TOLERANCE: f64 = 0.1;
/// Unwinders differ in which damaged stacks they give up on.
const CHILDREN_TOLERANCE: f64 = 2.0;

/// The percentage of each function, by name.
pub type Shares = HashMap<String, f64>;

/// Each form of output fills in what it can tell.
#[derive(Default)]
pub struct Answer {
    pub samples: Option<u64>,
    /// The sum of the samples' periods.
    pub period: Option<u64>,
    pub switches: Option<u64>,
    /// Of a column that the job chooses.
    pub sum: Option<u64>,
    pub self_shares: Shares,
    /// The percentage of samples that show no function, and so may belong to any.
    pub unplaced_share: f64,
    pub children_shares: Shares,
}

pub type Reader = fn(&mut dyn BufRead) -> Result<Answer>;

/// How to get a job's answer.
pub struct Check {
    /// A command that prints what the job wrote to `$OUT`.
    follow_up: Option<&'static str>,
    pub reader: Reader,
    /// A command for the same reader to get perf's answer from, in place of the workload's report.
    pub reference: Option<&'static str>,
}

impl Check {
    pub const fn of_output(reader: Reader) -> Self {
        Self { follow_up: None, reader, reference: None }
    }

    pub const fn after(follow_up: &'static str, reader: Reader) -> Self {
        Self { follow_up: Some(follow_up), reader, reference: None }
    }

    pub const fn against(self, reference: &'static str) -> Self {
        Self { reference: Some(reference), ..self }
    }

    /// The command whose output the reader is given.
    pub fn command(&self, arguments: &str) -> String {
        match self.follow_up {
            None => format!("$PERFDIG {arguments}"),
            Some(follow_up) => format!("$PERFDIG {arguments} >/dev/null && {follow_up}"),
        }
    }
}

impl Answer {
    /// Fails with the first difference, or if the two have no total in common.
    pub fn compare(&self, perf: &Self) -> Result<()> {
        let totals = [
            ("samples", self.samples.zip(perf.samples)),
            ("total period", self.period.zip(perf.period)),
            ("switches", self.switches.zip(perf.switches)),
            ("sum", self.sum.zip(perf.sum)),
        ];
        ensure!(totals.iter().any(|(_, pair)| pair.is_some()), "no total was found to compare");
        for (what, pair) in totals {
            if let Some((ours, theirs)) = pair {
                ensure!(ours == theirs, "{what}: {ours}, but {theirs} in perf");
            }
        }
        compare_shares("Self", &self.self_shares, &perf.self_shares, SELF_TOLERANCE + self.unplaced_share)?;
        compare_shares("Children", &self.children_shares, &perf.children_shares, CHILDREN_TOLERANCE)
    }
}

fn compare_shares(column: &str, ours: &Shares, theirs: &Shares, tolerance: f64) -> Result<()> {
    if ours.is_empty() {
        return Ok(());
    }
    // perf has a row for each unnamed address, where perfdig groups them, and gives C++ templates a return type.
    let is_comparable = |name: &str| !(name.starts_with('0') || name.contains('<') && name.contains(' '));
    let mut named: Vec<_> = theirs.iter().filter(|(name, _)| is_comparable(name)).collect();
    named.sort_by(|a, b| b.1.total_cmp(a.1).then(a.0.cmp(b.0)));
    for (name, &expected) in named.into_iter().take(TOP) {
        let share = ours.get(name).copied().unwrap_or(0.0);
        ensure!((share - expected).abs() <= tolerance, "{column} of `{name}`: {share:.2}%, but {expected:.2}% in perf");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(samples: u64, share: f64) -> Answer {
        Answer { samples: Some(samples), self_shares: [("main".into(), share)].into(), ..Answer::default() }
    }

    #[test]
    fn a_difference_is_named_and_an_empty_answer_never_agrees() {
        let perf = answer(100, 40.0);
        assert!(answer(100, 40.01).compare(&perf).is_ok());
        for (ours, complaint) in
            [(answer(99, 40.0), "samples: 99"), (answer(100, 41.0), "`main`: 41.00%"), (Answer::default(), "no total")]
        {
            let error = ours.compare(&perf).unwrap_err().to_string();
            assert!(error.contains(complaint), "{error}");
        }
    }
}
