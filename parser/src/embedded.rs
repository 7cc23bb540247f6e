//! What simpleperf and hiperf put inside a recording: symbol tables and kallsyms.

use bytes::Bytes;

use crate::cursor::{Cursor, Parsed};
use crate::record::RecordKind;

/// The symbols that simpleperf writes as records. Those that it writes as sections are in [`crate::Features`].
#[derive(Clone, Debug, Default)]
pub struct Embedded {
    /// The text of the device's `/proc/kallsyms`.
    pub kallsyms: Option<Bytes>,
    /// The bodies of the oldest writers' file and symbol records, in order, each with its kind.
    pub(crate) records: Vec<(RecordKind, Bytes)>,
}

impl Embedded {
    pub(crate) fn absorb(&mut self, kind: RecordKind, mut input: Cursor<'_>) -> Parsed<()> {
        if kind == RecordKind::SIMPLEPERF_KALLSYMS {
            self.kallsyms = Some(Bytes::copy_from_slice(input.sized32()?));
        } else {
            self.records.push((kind, Bytes::copy_from_slice(input.rest)));
        }
        Ok(())
    }
}
