//! `perf stat report`: the counts of `perf stat record`, scaled and summed, with the figures that follow from them.

mod comparison;
mod derived;
mod output;
pub(crate) mod rounds;
mod summing;

use std::collections::BTreeMap;
use std::sync::Arc;

use perfdig_parser::{Event, Header, stat};

pub use self::comparison::Comparison;
use self::derived::{Formula, formulas};
use self::rounds::{load_rounds, refuse_filters_for_samples};
use self::summing::Summer;
use super::Nodes;
use crate::error::Error;
use crate::filter::{Filter, find_events};
use crate::input::Input;
use crate::profile::Id;
use crate::system::required::Required;

const REQUIRED: Required<'_> = Required { report: "stat report", record: "perf stat record COMMAND" };

/// What counts are summed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregation {
    /// Everything.
    Global,
    /// Each CPU.
    Cpu,
    /// Each core.
    Core,
    /// Each die.
    Die,
    /// Each socket.
    Socket,
    /// Each memory node.
    Node,
    /// Each thread.
    Thread,
}

/// What to show of the counts.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// By default each CPU if they were recorded with `-A`, and else everything.
    pub aggregation: Option<Aggregation>,
    /// Sums the intervals up into one reading.
    pub whole_run: bool,
}

/// An event as it is shown. The boxes of an uncore unit count as one.
#[derive(Default)]
struct Counter {
    name: String,
    unit: String,
    scale: f64,
    is_shown: bool,
    /// perf reads no counts of an event that the machine lacks.
    is_supported: bool,
    formulas: Vec<Formula>,
}

/// What a counter counted in one place.
#[derive(Clone, Copy, Default)]
struct Sum {
    /// Scaled up to the time enabled, in the counter's unit.
    value: f64,
    enabled: u64,
    running: u64,
}

/// The counts of one place, such as a CPU, in one interval or the whole run.
struct Reading {
    /// Nanoseconds from the start to the reading.
    time: u64,
    /// Nanoseconds that it covers.
    length: u64,
    is_interval: bool,
    /// Empty for everything.
    place: String,
    /// How many CPUs it covers.
    cpus: usize,
    /// By counter.
    sums: Vec<Option<Sum>>,
}

/// The counts of a `perf stat record` file.
pub struct Counts {
    header: Arc<Header>,
    aggregation: Aggregation,
    counters: Vec<Counter>,
    readings: Vec<Reading>,
}

/// Whether `perf stat record` wrote the input.
pub fn holds_counts(input: &Input) -> bool {
    stat::holds_counts(input.header())
}

/// `uncore_imc_3/cas_count_read/` without the number of its box.
fn without_box(name: &str) -> String {
    let numbered = name.split_once('/').and_then(|(unit, rest)| Some((unit.rsplit_once('_')?, rest)));
    match numbered {
        Some(((unit, number), rest)) if number.parse::<u32>().is_ok() => format!("{unit}/{rest}"),
        _ => name.to_owned(),
    }
}

/// The counters, and the position of each event's among them.
fn counters(header: &Header, filter: &Filter) -> Result<(Vec<Counter>, Vec<usize>), Error> {
    let names: Vec<String> = header.events.iter().map(|event| without_box(&event.name)).collect();
    let mut is_chosen = vec![filter.events.is_empty(); names.len()];
    for wanted in &filter.events {
        if names.contains(wanted) {
            is_chosen.iter_mut().zip(&names).for_each(|(is_chosen, name)| *is_chosen |= name == wanted);
        } else {
            find_events(header, wanted)?.into_iter().for_each(|event| is_chosen[event.index()] = true);
        }
    }
    let (mut counters, mut positions) = (Vec::<Counter>::new(), Vec::new());
    let mut latest: BTreeMap<&str, (usize, Vec<u32>)> = BTreeMap::new();
    for (index, Event { attr, unit, scale, .. }) in header.events.iter().enumerate() {
        // A name that comes twice on one PMU is counted twice, as in two groups, and must not be added up.
        let (position, pmus) = latest.entry(&names[index]).or_default();
        if pmus.is_empty() || pmus.contains(&attr.kind) {
            let (unit, scale) = if attr.is_clock() && unit.is_empty() { ("msec", 1e-6) } else { (&**unit, *scale) };
            (*position, *pmus) = (counters.len(), Vec::new());
            counters.push(Counter { name: names[index].clone(), unit: unit.into(), scale, ..Counter::default() });
        }
        pmus.push(attr.kind);
        counters[*position].is_shown |= is_chosen[index];
        positions.push(*position);
    }
    (0..counters.len()).for_each(|index| counters[index].formulas = formulas(&counters, index));
    Ok((counters, positions))
}

impl Counts {
    /// Loads `input` and sums its counts.
    pub fn build(mut input: Input, options: &Options) -> Result<Self, Error> {
        if !holds_counts(&input) {
            return Err(REQUIRED.missing("counts"));
        }
        let filter = std::mem::take(&mut input.filter);
        refuse_filters_for_samples(&filter)?;
        let mut rounds = Vec::new();
        let (profile, reader) = load_rounds(input, |_, _, round| {
            rounds.push(round);
            Ok(())
        })?;
        let header = profile.header;
        let (mut counters, positions) = counters(&header, &filter)?;
        for count in rounds.iter().flat_map(|round| &round.counts) {
            counters[positions[count.event]].is_supported = true;
        }
        let is_per_cpu = reader.settings.aggregation == 0 && !reader.cpus.is_empty();
        let aggregation =
            options.aggregation.unwrap_or(if is_per_cpu { Aggregation::Cpu } else { Aggregation::Global });
        let (reader, filter, nodes) = (&reader, &filter, Nodes::of(&header));
        let summer =
            Summer { header: &header, reader, filter, aggregation, nodes, counters: &counters, positions: &positions };
        let readings = summer.readings(&rounds, options.whole_run)?;
        Ok(Self { header, aggregation, counters, readings })
    }

    /// The counts of a reading that the user asked for, with their positions.
    fn shown<'all>(&'all self, reading: &'all Reading) -> impl Iterator<Item = (usize, &'all Counter, Sum)> {
        let all = self.counters.iter().zip(&reading.sums).enumerate();
        all.filter(|(_, (counter, _))| counter.is_shown).filter_map(|(index, (counter, sum))| {
            Some((index, counter, if counter.is_supported { (*sum)? } else { Sum::default() }))
        })
    }
}

impl Sum {
    /// `None` if the counter never got its turn on the hardware.
    fn counted(&self) -> Option<f64> {
        (self.running > 0).then_some(self.value)
    }

    fn running_percent(&self) -> f64 {
        if self.enabled == 0 { 100.0 } else { crate::text::percent(self.running, self.enabled) }
    }
}
