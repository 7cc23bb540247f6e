//! `perf kvm stat report`: why virtual CPUs left their guests, and for how long.

mod pairing;

use std::cmp::Reverse;
use std::io::{self, Write};

use serde_json::{Value, json};

use self::pairing::Pairing;
use super::durations::Durations;
use super::walk::walk;
use super::{SystemReport, counted_notes};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::table::Table;
use crate::text::{percent, printable};

/// What is timed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Subject {
    /// Each exit, by its reason.
    #[default]
    Exits,
    /// Accesses to the memory of emulated devices, by address.
    Mmio,
    /// Accesses to I/O ports.
    Ports,
}

/// What to show of the exits.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The rows.
    pub subject: Subject,
    /// Only the virtual CPUs with this number.
    pub vcpu: Option<u32>,
    /// Orders rows by their mean time, and not by their count.
    pub by_time: bool,
}

/// The times that virtual CPUs spent outside their guests, summed.
pub struct Exits {
    options: Options,
    pids: Vec<i32>,
    rows: Vec<(String, Durations)>,
    count: u64,
    time: u64,
    unpaired: u64,
}

impl Exits {
    /// Loads `input` and pairs each exit with the next entry of its thread.
    pub fn build(input: Input, options: &Options) -> Result<Self, Error> {
        let (mut pairing, pids) = (Pairing::new(&input, options)?, input.filter.pids.clone());
        walk(input, Needs::no_code(), &mut pairing)?;
        let (mut rows, unpaired) = pairing.finish();
        rows.sort_by_cached_key(|(name, times)| {
            (Reverse(if options.by_time { times.mean() as u64 } else { times.count }), name.clone())
        });
        let count = rows.iter().map(|(_, times)| times.count).sum();
        let time = rows.iter().map(|(_, times)| times.total).fold(0, u64::saturating_add);
        Ok(Self { options: options.clone(), pids, rows, count, time, unpaired })
    }
}

impl SystemReport for Exits {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let pids: Vec<_> = self.pids.iter().map(ToString::to_string).collect();
        let machines = if pids.is_empty() { "all VMs".into() } else { format!("pid(s) {}", pids.join(",")) };
        let vcpus = self.options.vcpu.map_or("all VCPUs".into(), |vcpu| format!("VCPU {vcpu}"));
        let title = ["VM-EXIT", "MMIO Access", "IO Port Access"][self.options.subject as usize];
        writeln!(out, "\n\nAnalyze events for {machines}, {vcpus}:\n")?;
        writeln!(out, "{title:>20}    Samples  Samples%     Time%    Min Time    Max Time         Avg time\n")?;
        for (name, times) in &self.rows {
            let (count_share, time_share) = (percent(times.count, self.count), percent(times.total, self.time));
            let [min, max, mean] = [times.min as f64, times.max as f64, times.mean()].map(|time| time / 1e3);
            write!(out, "{:>20} {:10} {count_share:8.2}% {time_share:8.2}% ", printable(name), times.count)?;
            writeln!(out, "{min:9.2}us {max:9.2}us {mean:9.2}us ( +-{:7.2}% )", times.error_percent())?;
        }
        writeln!(out, "\nTotal Samples:{}, Total events handled time:{:.2}us.\n", self.count, self.time as f64 / 1e3)
    }

    fn table(&self) -> Table {
        let row = |(name, times): &(String, Durations)| {
            let exact = [times.count, times.total, times.min, times.max].map(Value::from);
            [json!(name)].into_iter().chain(exact).chain([json!(times.mean()), json!(times.error_percent())]).collect()
        };
        let columns = "reason count total_ns min_ns max_ns mean_ns error_of_mean_percent".split(' ');
        Table { rows: self.rows.iter().map(row).collect(), ..Table::new(columns) }
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = counted_notes([(self.unpaired, "exit", "had no recorded entry to follow: left out")]);
        notes.extend(self.rows.is_empty().then(|| "no such exit was recorded, or none passes the filters".into()));
        notes
    }
}
