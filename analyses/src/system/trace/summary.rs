//! Sums system calls by thread.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
use serde_json::json;

use super::Options;
use super::names::Names;
use super::pairing::Call;
use crate::profile::{Id, Profile, ThreadId};
use crate::system::SystemReport;
use crate::system::durations::Durations;
use crate::table::Table;
use crate::text::{percent, printable};

const TITLES: &str = "   syscall            calls  errors  total       min       avg       max       stddev
                                     (msec)    (msec)    (msec)    (msec)        (%)
   --------------- --------  ------ -------- --------- --------- ---------     ------";

#[derive(Default)]
struct Sums {
    durations: Durations,
    /// By number.
    errors: BTreeMap<i64, u64>,
}

/// The sums so far.
#[derive(Default)]
pub(super) struct Tally {
    calls: HashMap<(ThreadId, u32), Sums>,
    /// Entries and exits, by thread.
    events: Vec<u64>,
    all_events: u64,
}

impl Tally {
    #[inline]
    pub fn count_event(&mut self, thread: Option<ThreadId>) {
        self.all_events += 1;
        if let Some(thread) = thread {
            self.events.resize(self.events.len().max(thread.index() + 1), 0);
            self.events[thread.index()] += 1;
        }
    }

    /// Adds a call that has returned.
    #[inline]
    pub fn add(&mut self, call: &Call) {
        self.count_event(Some(call.thread));
        let sums = self.calls.entry((call.thread, call.id)).or_default();
        sums.durations.add(call.duration.unwrap_or(0));
        if let Some(error) = call.error() {
            *sums.errors.entry(error).or_default() += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }
}

struct Row<'tally> {
    thread: ThreadId,
    name: &'tally str,
    sums: &'tally Sums,
}

pub(super) struct Summary<'tally> {
    profile: &'tally Profile,
    names: &'tally Names,
    tally: &'tally Tally,
    /// The busiest thread last, where a terminal leaves it in view; in each thread, the longest total first.
    rows: Vec<Row<'tally>>,
    count_errors: bool,
}

impl<'tally> Summary<'tally> {
    pub fn new(profile: &'tally Profile, names: &'tally Names, tally: &'tally Tally, options: &Options) -> Self {
        let mut calls: Vec<_> = tally.calls.iter().collect();
        calls.sort_by_key(|&(&(thread, id), sums)| {
            (tally.events[thread.index()], thread, Reverse(sums.durations.total), id)
        });
        let rows =
            calls.into_iter().map(|(&(thread, id), sums)| Row { thread, name: &names.calls[id as usize].name, sums });
        Self { profile, names, tally, rows: rows.collect(), count_errors: options.count_errors }
    }

    fn write_row(&self, &Row { name, sums, .. }: &Row<'_>, out: &mut impl Write) -> io::Result<()> {
        let (time, errors) = (&sums.durations, sums.errors.values().sum::<u64>());
        let [total, min, mean, max] =
            [time.total as f64, time.min as f64, time.mean(), time.max as f64].map(|t| t / 1e6);
        let (calls, spread) = (time.count, time.error_percent());
        writeln!(out, "   {name:<15} {calls:8} {errors:6} {total:9.3} {min:9.3} {mean:9.3} {max:9.3} {spread:9.2}%")?;
        for (&error, count) in sums.errors.iter().filter(|_| self.count_errors) {
            writeln!(out, "\t\t\t\t{}: {count}", self.names.error(error).0)?;
        }
        Ok(())
    }
}

impl SystemReport for Summary<'_> {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "\n Summary of events:\n")?;
        for rows in self.rows.chunk_by(|left, right| left.thread == right.thread) {
            let (thread, events) = (self.profile.threads[rows[0].thread], self.tally.events[rows[0].thread.index()]);
            let (name, share) =
                (printable(&self.profile.names[thread.name].text), percent(events, self.tally.all_events));
            writeln!(out, " {name} ({}), {events} events, {share:.1}%\n\n{TITLES}", thread.tid)?;
            rows.iter().try_for_each(|row| self.write_row(row, out))?;
            writeln!(out, "\n")?;
        }
        Ok(())
    }

    fn table(&self) -> Table {
        let mut table = Table::new(
            "comm pid tid syscall calls errors total_ns min_ns mean_ns max_ns error_of_mean_percent error_names"
                .split(' '),
        );
        for &Row { thread, name, sums } in &self.rows {
            let (thread, time) = (self.profile.threads[thread], &sums.durations);
            let errors = sums.errors.iter().map(|(&error, count)| format!("{}:{count}", self.names.error(error).0));
            table.rows.push(vec![
                json!(self.profile.names[thread.name].text),
                json!(thread.pid),
                json!(thread.tid),
                json!(name),
                json!(time.count),
                json!(sums.errors.values().sum::<u64>()),
                json!(time.total),
                json!(time.min),
                json!(time.mean()),
                json!(time.max),
                json!(time.error_percent()),
                json!(errors.collect::<Vec<_>>().join(" ")),
            ]);
        }
        table
    }
}
