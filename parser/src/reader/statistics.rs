//! What the reader met on its way through a recording.

use std::collections::BTreeMap;
use std::fmt;

use crate::record::RecordKind;

/// Counts of records, and everything that was skipped or missing.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    /// Records of each kind, unknown kinds and those inside compressed records included.
    pub records: BTreeMap<RecordKind, u64>,
    /// Records that were skipped because they are shorter than their fields or name no known event.
    pub unreadable_records: u64,
    /// Records that came after newer ones had been delivered. They are delivered late, never dropped.
    pub late_records: u64,
    /// Bytes of hardware trace that were stepped over.
    pub hardware_trace_bytes: u64,
    /// What is missing from the recording.
    pub damage: Vec<Damage>,
}

impl Statistics {
    pub(crate) fn add_damage(&mut self, damage: Damage) {
        match (self.damage.last_mut(), damage) {
            // A file that is known to be cut short is expected to end inside a record.
            (Some(Damage::CutOff { .. } | Damage::Unfinished), Damage::PartialRecord { .. }) => {}
            (Some(Damage::Skipped { bytes, .. }), Damage::Skipped { bytes: more, .. }) => *bytes += more,
            (_, damage) => self.damage.push(damage),
        }
    }
}

/// A fault that leaves the rest of a recording readable. Its `Display` says what is missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Damage {
    /// The recorder never completed the header.
    Unfinished,
    /// The file ends before its records do.
    CutOff {
        /// Bytes of records that the header announces and the file lacks.
        missing: u64,
    },
    /// The records are whole, but the file ends before its feature sections do.
    FeaturesCutOff,
    /// The last bytes are not a whole record.
    PartialRecord {
        /// How many.
        bytes: u64,
    },
    /// Bytes that are not records, between sound ones or after them.
    Skipped {
        /// Where the first such stretch starts, in the file or in the decompressed records.
        offset: u64,
        /// The length of all stretches.
        bytes: u64,
    },
    /// A compressed stream cannot be decoded past some point.
    Compression {
        /// What the decoder said.
        cause: String,
    },
}

const WITHOUT_FEATURES: &str = "every complete sample is used, but the host's details, the table of build ids and \
    tracepoint formats are missing";

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unfinished => write!(out, "the recorder was killed or is still running: {WITHOUT_FEATURES}"),
            Self::CutOff { missing } => {
                write!(out, "the file is cut off, with {missing} bytes of records lost: {WITHOUT_FEATURES}")
            }
            Self::FeaturesCutOff => write!(
                out,
                "the file is cut off after its records: all samples are there, but some of the host's details, \
                 build ids or event names are missing"
            ),
            Self::PartialRecord { bytes } => {
                write!(out, "the recording is cut off: its last {bytes} bytes are not a complete record")
            }
            Self::Skipped { offset, bytes } => {
                write!(
                    out,
                    "{bytes} damaged bytes were skipped, from byte {offset:#x}; any samples in them are missing"
                )
            }
            Self::Compression { cause } => {
                write!(out, "compressed records are damaged ({cause}); the samples after that point are missing")
            }
        }
    }
}

/// How much of the input has been read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// Bytes read.
    pub done: u64,
    /// Bytes in all, unless the input is a stream.
    pub total: Option<u64>,
}
