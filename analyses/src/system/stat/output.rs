//! The table of `stat report`.

use std::io::{self, Write};

use rayon::prelude::*;
use serde_json::json;

use super::derived::figure;
use super::{Aggregation, Counter, Counts, Reading, Sum};
use crate::system::SystemReport;
use crate::table::Table;
use crate::text::printable;

const PLACE_WIDTH: usize = 24;
/// How many moments are worded at a time, on all threads.
const MOMENTS_AT_ONCE: usize = 1024;

fn seconds(nanoseconds: u64) -> String {
    format!("{:6}.{:09}", nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000)
}

impl Counts {
    /// Whether a place is one CPU or thread, and not a sum over several.
    fn is_unsummed(&self) -> bool {
        matches!(self.aggregation, Aggregation::Cpu | Aggregation::Thread)
    }

    fn line(&self, reading: &Reading, (index, counter, sum): (usize, &Counter, Sum)) -> String {
        let time = if reading.is_interval { seconds(reading.time) + " " } else { String::new() };
        let place = match printable(&reading.place) {
            _ if self.aggregation == Aggregation::Global => String::new(),
            place if self.is_unsummed() => format!("{place:<PLACE_WIDTH$}"),
            place => format!("{place:<18} {:4} ", reading.cpus),
        };
        let decimals = if counter.scale.fract() == 0.0 { 0 } else { 2 };
        let absent = if counter.is_supported { "<not counted>" } else { "<not supported>" };
        let value = sum.counted().map_or(absent.into(), |value| format!("{value:.decimals$}"));
        let (unit, name) = (printable(&counter.unit), printable(&counter.name));
        let figure = figure(&self.counters, reading, index).map(|figure| format!("# {figure}")).unwrap_or_default();
        let share = if sum.running < sum.enabled { format!("({:.2}%)", sum.running_percent()) } else { String::new() };
        format!("{time}{place}{value:>18} {unit:<4} {name:<32} {figure:<38} {share}")
    }

    /// The readings of one moment. As in perf, single CPUs and threads stand together under each event.
    fn lines(&self, readings: &[Reading]) -> String {
        let all = readings.iter().flat_map(|reading| self.shown(reading).map(move |count| (reading, count)));
        let mut counts: Vec<_> = all.collect();
        if self.is_unsummed() {
            counts.sort_by_key(|&(_, (index, ..))| index);
        }
        let add = |lines: String, (reading, count)| lines + self.line(reading, count).trim_end() + "\n";
        let lines = counts.into_iter().fold(String::new(), add);
        if readings[0].is_interval {
            return lines;
        }
        let (command, elapsed) = (self.header.features.command_line.join(" "), seconds(readings[0].time));
        format!(
            "\n Performance counter stats for '{}':\n\n{lines}\n  {elapsed} seconds time elapsed\n\n",
            printable(&command)
        )
    }
}

impl SystemReport for Counts {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        if self.readings.first().is_some_and(|reading| reading.is_interval) {
            let width = if self.aggregation == Aggregation::Global { 0 } else { PLACE_WIDTH };
            writeln!(out, "#           time {:width$}            counts unit events", "")?;
        }
        let moment = |reading: &Reading| (reading.time, reading.is_interval);
        let moments: Vec<_> = self.readings.chunk_by(|left, right| moment(left) == moment(right)).collect();
        for moments in moments.chunks(MOMENTS_AT_ONCE) {
            out.write_all(moments.par_iter().map(|readings| self.lines(readings)).collect::<String>().as_bytes())?;
        }
        Ok(())
    }

    fn table(&self) -> Table {
        let columns = "time_ns length_ns place event value unit running_percent figure figure_unit";
        let mut table = Table::new(columns.split(' '));
        for reading in &self.readings {
            for (index, counter, sum) in self.shown(reading) {
                let figure = figure(&self.counters, reading, index);
                table.rows.push(vec![
                    json!(reading.time),
                    json!(reading.length),
                    json!(Some(&reading.place).filter(|place| !place.is_empty())),
                    json!(counter.name),
                    if counter.scale == 1.0 {
                        json!(sum.counted().map(|value| value as u64))
                    } else {
                        json!(sum.counted())
                    },
                    json!(counter.unit),
                    json!(counter.is_supported.then(|| sum.running_percent())),
                    json!(figure.map(|figure| figure.value)),
                    json!(figure.map(|figure| figure.unit())),
                ]);
            }
        }
        table
    }

    fn notes(&self) -> Vec<String> {
        let empty = "no counters were read, or none passes the filters";
        self.readings.is_empty().then(|| empty.into()).into_iter().collect()
    }
}
