//! Writes folded stacks, sorted by their names from the root.

use std::io::Write;

use rayon::prelude::*;

use super::stacks_include_thread;
use crate::error::Error;
use crate::export::paths::{CallPath, Steps};
use crate::export::sink::{Sink, push_number};
use crate::export::{self, Warn};
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{Id, NameId, Profile, TRUNCATED};
use crate::tally::{Group, tally};
use crate::text::printable;

const LINES_PER_PIECE: usize = 256;

/// The names that can appear, sorted, so that their positions compare as they do.
struct Vocabulary {
    words: Vec<String>,
    of_thread_name: Vec<u32>,
    steps: Steps<u32>,
}

/// A name that stays one frame on one line.
fn word(name: &str) -> String {
    if name.trim().is_empty() { "[unnamed]".into() } else { printable(name.trim()).replace(';', ":") }
}

impl Vocabulary {
    fn new(profile: &Profile) -> Self {
        let functions: Vec<String> = profile.functions.entries().map(|(id, _)| word(&profile.label(id))).collect();
        let threads: Vec<String> = profile.names.entries().map(|(id, _)| word(profile.settled_name(id))).collect();
        let mut words: Vec<String> = functions.iter().chain(&threads).cloned().chain([TRUNCATED.into()]).collect();
        words.par_sort_unstable();
        words.dedup();
        let position = |word: &str| words.partition_point(|other| other.as_str() < word) as u32;
        let of_function: Vec<u32> = functions.par_iter().map(|word| position(word)).collect();
        let mut steps = Steps::new(position(TRUNCATED));
        steps.catch_up(profile, |call, _| of_function[call.function.index()]);
        Self { of_thread_name: threads.iter().map(|word| position(word)).collect(), steps, words }
    }
}

struct Line<'profile> {
    thread: u32,
    path: CallPath<'profile>,
    weight: u64,
}

/// Writes the stacks of the first event that has samples.
pub(crate) fn write(
    input: Input,
    needs: &Needs,
    mut sink: Sink<'_, impl Write + Send>,
    warn: Warn<'_>,
) -> Result<(), Error> {
    let (profile, groups) = tally(input, needs, |sample| sample.name)?;
    let events = export::sampled_events(&profile)?;
    let Vocabulary { words, of_thread_name, steps } = Vocabulary::new(&profile);
    let line = |group: Group<NameId>| Line {
        thread: of_thread_name[group.key.index()],
        path: CallPath::new(&profile, group.frame, group.stack),
        weight: group.cost.period,
    };
    let mut lines: Vec<Line<'_>> = groups.into_par_iter().filter(|group| group.event == events[0]).map(line).collect();
    let order = |left: &Line<'_>, right: &Line<'_>| {
        left.thread.cmp(&right.thread).then_with(|| steps.compare(left.path, right.path))
    };
    lines.par_sort_unstable_by(order);
    let runs: Vec<&[Line<'_>]> = lines.par_chunk_by(|left, right| order(left, right).is_eq()).collect();
    let adds_thread = !stacks_include_thread(profile.event(events[0]));
    sink.items(&runs, LINES_PER_PIECE, |run, buffer| {
        let thread = adds_thread.then_some(run[0].thread);
        thread.into_iter().chain(steps.along(run[0].path).rev()).for_each(|word| {
            buffer.extend_from_slice(words[word as usize].as_bytes());
            buffer.push(b';');
        });
        buffer.pop();
        buffer.push(b' ');
        push_number(buffer, run.iter().map(|line| line.weight).fold(0, u64::wrapping_add));
        buffer.push(b'\n');
    })?;
    if events.len() > 1 {
        let name = &profile.event(events[0]).name;
        warn(&format!("folded stacks hold one event, so only {name} is written; --event picks another"));
    }
    Ok(sink.finish()?)
}
