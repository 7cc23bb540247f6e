//! Sums a function's instructions by source line.

use std::collections::BTreeMap;
use std::sync::Arc;

use perfdig_symbolizer::debug_info::SourceFrame;

use super::texts::Texts;
use super::{Instruction, add_to, is_sampled};
use crate::profile::Cost;

/// A longer stretch with no code is taken to be no part of the function.
const MAX_GAP: u32 = 40;

/// One line of the function, or of a function that is inlined into it.
#[derive(Clone, Debug, Default)]
pub struct SourceLine {
    /// How many inlined calls lead to it.
    pub depth: usize,
    /// The inlined function that it belongs to.
    pub inlined: Option<Arc<str>>,
    /// Its file as it was compiled, or nothing.
    pub file: Arc<str>,
    /// Counted from 1; 0 for code that the compiler gave no line.
    pub number: u32,
    /// Its text, if the file is at hand.
    pub text: Option<String>,
    /// The samples in its code and in all that is inlined there. Empty for a line with no code.
    pub costs: Vec<Cost>,
    /// Those in its own code.
    pub own: Vec<Cost>,
    /// The address of its costliest instruction.
    pub address: Option<u64>,
}

/// The inlined function, the file and the line.
type Step = (Option<Arc<str>>, Arc<str>, u32);

fn step((depth, frame): (usize, &SourceFrame)) -> Step {
    (frame.name.clone().filter(|_| depth > 0), frame.file.clone().unwrap_or_default(), frame.line)
}

/// The function's own lines, and the inlined ones that were sampled.
pub(super) fn sum_by_line(instructions: &[Instruction], texts: &Texts) -> Vec<SourceLine> {
    let Some(first) =
        instructions.iter().flat_map(|instruction| instruction.frames.first()).find(|frame| frame.line > 0)
    else {
        return Vec::new();
    };
    let mut sums: BTreeMap<Vec<Step>, (SourceLine, u64)> = BTreeMap::new();
    for Instruction { frames, costs, address, .. } in instructions {
        let mut path: Vec<Step> = frames.iter().enumerate().map(step).collect();
        path.resize(if is_sampled(costs) { path.len().max(1) } else { path.len().min(1) }, Step::default());
        for length in 1..=path.len() {
            let (line, hottest) = sums.entry(path[..length].to_vec()).or_default();
            add_to(&mut line.costs, costs);
            line.own.resize(costs.len(), Cost::default());
            if length == path.len() {
                add_to(&mut line.own, costs);
            }
            if line.address.is_none() || costs[0].period > *hottest {
                (line.address, *hottest) = (Some(*address), costs[0].period);
            }
        }
    }

    let with_text = |line: SourceLine| SourceLine { text: texts.line(&line.file, line.number).map(Into::into), ..line };
    // The latest line of the function itself, at first the one before its declaration.
    let mut latest = (first.file.clone().unwrap_or_default(), first.function_line.wrapping_sub(1));
    let mut lines = Vec::new();
    for (mut path, (line, _)) in sums {
        let (inlined, file, number) = path.pop().unwrap_or_default();
        if path.is_empty() && number > 0 {
            if latest.0 == file && number.checked_sub(latest.1).is_some_and(|gap| gap <= MAX_GAP) {
                let between = |number| with_text(SourceLine { file: file.clone(), number, ..SourceLine::default() });
                lines.extend((latest.1..number).skip(1).map(between).filter(|line| line.text.is_some()));
            }
            latest = (file.clone(), number);
        }
        if number > 0 || is_sampled(&line.costs) {
            lines.push(with_text(SourceLine { depth: path.len(), inlined, file, number, ..line }));
        }
    }
    lines
}
