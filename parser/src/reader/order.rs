//! Puts records in time order. The file holds dumps of each CPU's buffer, so a sample can precede the map it needs.

use std::collections::VecDeque;

use rayon::slice::ParallelSliceMut;

use super::entry::Entry;
use super::{ENTRIES_AHEAD, RUN_BYTES, RUN_RECORDS};
use crate::prefetch::prefetch;

/// Waiting for other threads costs more than it saves on fewer records than this.
const PARALLEL_SORT: usize = 1 << 17;

#[derive(Default)]
pub(super) struct Order {
    /// Records that an older one may still follow, in file order.
    waiting: Vec<Entry>,
    /// The time and position of those that a round releases. They sort faster than the records themselves.
    keys: Vec<(u64, u32)>,
    full_runs: VecDeque<Vec<Entry>>,
    run: Vec<Entry>,
    run_bytes: usize,
    /// No waiting record is older.
    oldest: u64,
    newest: u64,
    newest_at_last_round: u64,
    released_up_to: u64,
    /// Records that came after newer ones had been released.
    pub late: u64,
}

impl Order {
    /// Queues a record by its time. One without a time takes effect at once, ahead of all that wait.
    #[inline]
    pub fn push(&mut self, entry: &Entry) {
        if entry.time == 0 {
            return self.push_unsorted(entry);
        }
        self.late += u64::from(entry.time < self.released_up_to);
        (self.oldest, self.newest) = (self.oldest.min(entry.time), self.newest.max(entry.time));
        prefetch(&self.waiting, self.waiting.len() + ENTRIES_AHEAD);
        self.waiting.push(*entry);
    }

    #[inline]
    pub fn push_unsorted(&mut self, entry: &Entry) {
        self.run_bytes += entry.length as usize;
        prefetch(&self.run, self.run.len() + ENTRIES_AHEAD);
        self.run.push(*entry);
        if self.run.len() >= RUN_RECORDS || self.run_bytes >= RUN_BYTES {
            self.close_run();
        }
    }

    #[cold]
    fn close_run(&mut self) {
        let next = Vec::with_capacity(self.run.len());
        self.full_runs.push_back(std::mem::replace(&mut self.run, next));
        self.run_bytes = 0;
    }

    /// Every buffer has been read once more, so nothing is still to come that is older than the round before.
    pub fn finish_round(&mut self) {
        self.release(self.newest_at_last_round);
        self.newest_at_last_round = self.newest;
    }

    pub fn finish(&mut self) {
        self.release(u64::MAX);
        (self.waiting, self.keys) = Default::default();
        self.close_run();
    }

    fn release(&mut self, limit: u64) {
        if limit < self.oldest {
            return;
        }
        let (mut waiting, mut keys) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.keys));
        keys.clear();
        keys.extend(
            waiting.iter().zip(0..).map(|(entry, position)| (entry.time, position)).filter(|key| key.0 <= limit),
        );
        // These sorts are stable, so ties keep file order, and they merge the buffers' sorted stretches as they are.
        if keys.len() < PARALLEL_SORT {
            keys.sort_by_key(|key| key.0)
        } else {
            keys.par_sort_by_key(|key| key.0)
        }
        for &(_, position) in &keys {
            prefetch(&waiting, position as usize + ENTRIES_AHEAD);
            self.push_unsorted(&waiting[position as usize]);
        }
        self.released_up_to = self.released_up_to.max(keys.last().map_or(0, |key| key.0));
        waiting.retain(|entry| entry.time > limit);
        (self.waiting, self.keys, self.oldest) = (waiting, keys, limit.saturating_add(1));
    }

    pub fn ready_runs(&self) -> usize {
        self.full_runs.len()
    }

    pub fn take_run(&mut self) -> Vec<Entry> {
        self.full_runs.pop_front().unwrap_or_default()
    }
}
