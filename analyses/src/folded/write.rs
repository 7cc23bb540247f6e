//! Writes folded stacks, sorted by their names from the root.

use std::io::Write;

use rayon::prelude::*;

use super::stacks_include_thread;
use crate::error::Error;
use crate::export::paths::{Steps, paths_of};
use crate::export::sink::{Sink, push_number};
use crate::export::sorted_paths::{self, Rooted};
use crate::export::{self, Warn};
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{Cost, Id, NameId, Profile, TRUNCATED};
use crate::tally::{Group, tally};
use crate::text::printable;

const LINES_PER_PIECE: usize = 128;

/// The names that can appear, sorted, so that their positions compare as they do.
struct Vocabulary {
    words: Vec<String>,
    of_thread_name: Vec<u32>,
    steps: Steps<u32>,
}

/// A name that stays one frame on one line.
pub(crate) fn word(name: &str) -> String {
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

/// Writes the stacks of the first event that has samples.
pub(crate) fn write(
    input: Input,
    needs: &Needs,
    mut sink: Sink<'_, impl Write + Send>,
    warn: Warn<'_>,
) -> Result<(), Error> {
    let (profile, mut groups) = tally(input, needs, |sample| sample.name)?;
    let events = export::sampled_events(&profile)?;
    let Vocabulary { words, of_thread_name, steps } = Vocabulary::new(&profile);
    groups.retain(|group| group.event == events[0]);
    let paths = paths_of(&profile, &groups, |group| (group.frame, group.stack)).zip(&groups).zip(0..);
    let rooted = |((path, group), number): ((_, &Group<NameId>), _)| Rooted {
        root: of_thread_name[group.key.index()],
        path,
        number,
    };
    let mut paths: Vec<Rooted<'_>> = paths.map(rooted).collect();
    sorted_paths::sort(&mut paths, &steps);
    let lines: Vec<&[Rooted<'_>]> = paths.par_chunk_by(|left, right| left.compare(right, &steps).is_eq()).collect();
    let adds_thread = !stacks_include_thread(profile.event(events[0]));
    sink.items(&lines, LINES_PER_PIECE, |same, buffer| {
        let Rooted { root, path, .. } = same[0];
        adds_thread.then_some(root).into_iter().chain(steps.along(path).rev()).for_each(|word| {
            buffer.extend_from_slice(words[word as usize].as_bytes());
            buffer.push(b';');
        });
        buffer.pop();
        buffer.push(b' ');
        push_number(buffer, same.iter().map(|path| groups[path.number as usize].cost).sum::<Cost>().period);
        buffer.push(b'\n');
    })?;
    if events.len() > 1 {
        let name = &profile.event(events[0]).name;
        warn(&format!("folded stacks hold one event, so only {name} is written; --event picks another"));
    }
    Ok(sink.finish()?)
}
