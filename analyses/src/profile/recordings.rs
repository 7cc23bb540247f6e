//! The recordings that follow each other in a dataset's profile, and their labels.

use std::collections::BTreeMap;

use super::Profile;
use super::ids::{Id, ThreadId};

/// One recording of a dataset.
#[derive(Clone, Debug)]
pub struct Recording {
    /// Recordings share no threads, so its own are those from here up to the next one's first.
    pub first_thread: ThreadId,
    /// The user's labels, with `host`, `recording` and `source`.
    pub labels: BTreeMap<String, String>,
}

impl Profile {
    /// The position in [`Self::recordings`] of the one that a thread is in, or 0 if the input is no dataset.
    #[inline]
    pub fn recording_of(&self, thread: ThreadId) -> usize {
        self.recordings.partition_point(|recording| recording.first_thread.index() <= thread.index()).saturating_sub(1)
    }

    /// A label of the recording at that position. Outside a dataset there is only `host`.
    pub fn recording_label(&self, recording: usize, key: &str) -> Option<&str> {
        match self.recordings.get(recording) {
            Some(recording) => recording.labels.get(key).map(String::as_str),
            None => self.header.features.hostname.as_deref().filter(|_| key == "host"),
        }
    }
}
