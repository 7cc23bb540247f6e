//! One recording's tables, of which the small ones are decoded before their turn comes.

use foldhash::HashMap;
use rayon::prelude::*;

use super::entry::Entry;
use super::file::{Rows, TableFile};
use super::replay::is_sample_column;
use crate::error::Error;
use crate::needs::{Needs, StackNeed};

/// A larger file is decoded piece by piece as it is used. It has enough row groups for all threads.
const MOST_BYTES: u64 = 4 << 20;

pub(super) struct Tables<'all> {
    entry: &'all Entry,
    needs: &'all Needs,
    decoded: HashMap<&'static str, (u64, Vec<Rows>)>,
    bytes_read: u64,
}

fn is_wanted(needs: &Needs, table: &str, column: &str) -> bool {
    if table == "samples" {
        is_sample_column(needs, column)
    } else {
        column != "hash" && (column != "file" || needs.lines)
    }
}

impl<'all> Tables<'all> {
    /// A failure is met again, and told, when the table's turn comes.
    pub fn decode(entry: &'all Entry, needs: &'all Needs) -> Self {
        let mut names = vec!["samples", "frames", "functions", "mappings", "binaries", "threads", "comms", "cgroups"];
        names.extend((needs.stacks != StackNeed::None).then_some("stacks"));
        names.extend((needs.inlined || needs.lines).then_some("inlines"));
        let decode = |name: &'static str| {
            let file = entry.table(name).ok().filter(|file| file.size() <= MOST_BYTES)?;
            let rows = file.rows(|column| is_wanted(needs, name, column)).collect::<Result<_, _>>().ok()?;
            Some((name, (file.size(), rows)))
        };
        let decoded: Vec<_> = names.into_par_iter().filter_map(decode).collect();
        Self { entry, needs, decoded: decoded.into_iter().collect(), bytes_read: 0 }
    }

    /// A table's file, if it `is_needed`.
    pub fn file(&self, table: &str, is_needed: bool) -> Result<Option<TableFile>, Error> {
        is_needed.then(|| self.entry.table(table)).transpose()
    }

    /// Calls `take` with all rows of a table.
    pub fn each(&mut self, table: &str, mut take: impl FnMut(&Rows) -> Result<(), Error>) -> Result<(), Error> {
        if let Some((size, rows)) = self.decoded.remove(table) {
            self.bytes_read += size;
            return rows.iter().try_for_each(take);
        }
        let file = self.entry.table(table)?;
        self.bytes_read += file.size();
        file.rows(|column| is_wanted(self.needs, table, column)).try_for_each(|rows| take(&rows?))
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }
}
