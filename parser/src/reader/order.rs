//! Puts records in time order. The file holds dumps of each CPU's buffer, so a sample can precede the map it needs.

use std::collections::VecDeque;

use rayon::slice::ParallelSliceMut;

use super::framing::Entry;
use super::{RUN_BYTES, RUN_RECORDS};

/// Waiting for other threads costs more than it saves on fewer records than this.
const PARALLEL_SORT: usize = 1 << 17;

#[derive(Default)]
pub(super) struct Order {
    /// Records that an older one may still follow. Ties are in file order.
    waiting: Vec<Entry>,
    /// How many of those are sorted.
    sorted: usize,
    ready: VecDeque<Entry>,
    ready_bytes: usize,
    newest: u64,
    newest_at_last_round: u64,
    released_up_to: u64,
    /// Records that came after newer ones had been released.
    pub late: u64,
}

impl Order {
    /// Queues a record by its time. One without a time takes effect at once, ahead of all that wait.
    #[inline]
    pub fn push(&mut self, entry: Entry) {
        if entry.time == 0 {
            return self.push_unsorted(entry);
        }
        self.late += u64::from(entry.time < self.released_up_to);
        self.newest = self.newest.max(entry.time);
        self.waiting.push(entry);
    }

    #[inline]
    pub fn push_unsorted(&mut self, entry: Entry) {
        self.ready_bytes += entry.length as usize;
        self.ready.push_back(entry);
    }

    /// Every buffer has been read once more, so nothing is still to come that is older than the round before.
    pub fn finish_round(&mut self) {
        self.release(self.newest_at_last_round);
        self.newest_at_last_round = self.newest;
    }

    pub fn finish(&mut self) {
        self.release(u64::MAX);
    }

    fn release(&mut self, limit: u64) {
        match self.waiting.len() {
            length if length == self.sorted => {}
            ..PARALLEL_SORT => self.waiting.sort_by_key(|entry| entry.time),
            _ => self.waiting.par_sort_by_key(|entry| entry.time),
        }
        let released = &self.waiting[..self.waiting.partition_point(|entry| entry.time <= limit)];
        self.released_up_to = self.released_up_to.max(released.last().map_or(0, |entry| entry.time));
        self.ready_bytes += released.iter().map(|entry| entry.length as usize).sum::<usize>();
        self.ready.extend(released);
        self.waiting.drain(..released.len());
        self.sorted = self.waiting.len();
    }

    pub fn has_run(&self) -> bool {
        self.ready.len() >= RUN_RECORDS || self.ready_bytes >= RUN_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.ready.is_empty() && self.waiting.is_empty()
    }

    pub fn take_run(&mut self) -> Vec<Entry> {
        let (mut count, mut bytes) = (0, 0);
        for entry in self.ready.iter().take(RUN_RECORDS) {
            if bytes >= RUN_BYTES {
                break;
            }
            (count, bytes) = (count + 1, bytes + entry.length as usize);
        }
        self.ready_bytes -= bytes;
        self.ready.drain(..count).collect()
    }
}
