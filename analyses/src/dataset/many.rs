//! Works through many recordings on all threads, and says once what their notes have in common.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use crate::error::Error;
use crate::text::count_of;

/// The results of `work` in the order of `paths`. After a failure no more are begun, and the earliest is returned.
pub(crate) fn each<T: Send>(
    paths: &[PathBuf],
    work: impl Fn(&Path) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let unclaimed = AtomicUsize::new(0);
    let claim = || {
        let index = unclaimed.fetch_add(1, Ordering::Relaxed);
        Some((index, work(paths.get(index)?).inspect_err(|_| unclaimed.store(paths.len(), Ordering::Relaxed))))
    };
    // A thread that waits picks up other work, so only a fixed number of loops keeps few recordings in memory.
    let loops = (0..rayon::current_num_threads()).into_par_iter().with_max_len(1);
    let mut results: Vec<_> = loops.flat_map_iter(|_| std::iter::from_fn(claim)).collect();
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The notes of each input, after its name. Those that differ only in their numbers are given once.
pub fn merge_notes<'inputs>(inputs: impl Iterator<Item = (&'inputs str, Vec<String>)>) -> Vec<String> {
    let mut kinds: Vec<(String, &str, String, u64)> = Vec::new();
    for (input, notes) in inputs {
        for note in notes {
            // The lists of binaries and reasons, which come after a comma or a colon, vary from run to run.
            let opening = note.split([',', ':', ';']).next().unwrap_or_default();
            let words =
                opening.split(' ').filter(|word| *word != "under" && !word.contains(|c: char| c.is_ascii_digit()));
            let kind: String = words.map(|word| word.trim_end_matches('s')).collect();
            match kinds.iter_mut().find(|(known, first, ..)| *known == kind && *first != input) {
                Some((.., others)) => *others += 1,
                None => kinds.push((kind, input, note, 0)),
            }
        }
    }
    let word = |(_, input, note, others)| match others {
        0 => format!("{input}: {note}"),
        _ => format!("{input} (likewise {}): {note}", count_of(others, "other")),
    };
    let mut notes: Vec<String> = kinds.into_iter().map(word).collect();
    notes.dedup();
    notes
}
