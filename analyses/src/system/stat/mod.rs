//! `perf stat report`: the counts of `perf stat record`, scaled and summed, with the figures that follow from them.

mod comparison;
mod derived;
mod output;
pub(crate) mod rounds;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use perfdig_parser::stat::{self, Count, CountReader, Round};
use perfdig_parser::{Event, Header};
use rayon::prelude::*;

pub use self::comparison::Comparison;
use self::derived::{Formula, formulas};
use self::rounds::{load_rounds, passes, refuse_filters_for_samples};
use super::Nodes;
use crate::error::Error;
use crate::filter::{Filter, find_events};
use crate::input::Input;
use crate::profile::Id;
use crate::scheduler::required::Required;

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
        match names.iter().position(|name| name == wanted) {
            Some(event) => is_chosen[event] = true,
            None => find_events(header, wanted)?.into_iter().for_each(|event| is_chosen[event.index()] = true),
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

/// Turns rounds into readings.
struct Summer<'all> {
    header: &'all Header,
    reader: &'all CountReader,
    filter: &'all Filter,
    aggregation: Aggregation,
    nodes: Nodes,
    counters: &'all [Counter],
    positions: &'all [usize],
}

impl Summer<'_> {
    /// The numbers that tell a count's place from others.
    fn place(&self, count: &Count) -> Result<[i32; 3], Error> {
        let lacks =
            |what: &str, flag: &str| Required { record: &format!("perf stat record {flag}"), ..REQUIRED }.missing(what);
        let cpu = || count.cpu.ok_or_else(|| lacks("counts for each CPU", "-a COMMAND"));
        let topology = || {
            let (cpu, topology) = (cpu()? as usize, self.header.features.cpu_topology.as_ref());
            topology
                .and_then(|all| all.places.get(cpu))
                .ok_or_else(|| lacks("the CPUs' topology", "-a -o FILE COMMAND"))
        };
        Ok(match self.aggregation {
            Aggregation::Global => [0; 3],
            Aggregation::Cpu => [cpu()? as i32, 0, 0],
            Aggregation::Node => [self.nodes.of_cpu(cpu()?) as i32, 0, 0],
            Aggregation::Socket => [topology()?.socket, 0, 0],
            Aggregation::Die => topology().map(|cpu| [cpu.socket, cpu.die.unwrap_or(0), 0])?,
            Aggregation::Core => topology().map(|cpu| [cpu.socket, cpu.die.unwrap_or(0), cpu.core])?,
            Aggregation::Thread if count.tid < 0 => return Err(lacks("counts for each thread", "--per-thread -p PID")),
            Aggregation::Thread => [count.tid, 0, 0],
        })
    }

    fn label(&self, [first, die, core]: [i32; 3]) -> String {
        match self.aggregation {
            Aggregation::Global => String::new(),
            Aggregation::Cpu => format!("CPU{first}"),
            Aggregation::Node => format!("N{first}"),
            Aggregation::Socket => format!("S{first}"),
            Aggregation::Die => format!("S{first}-D{die}"),
            Aggregation::Core => format!("S{first}-D{die}-C{core}"),
            Aggregation::Thread => {
                let name = self.reader.threads.iter().find(|(tid, _)| *tid == first).map_or("", |(_, name)| name);
                format!("{name}-{first}")
            }
        }
    }

    /// Sums `rounds` into one reading for each place. Each count is scaled before it is added.
    fn sum(&self, rounds: &[Round], start: u64, is_interval: bool) -> Result<Vec<Reading>, Error> {
        let mut places = BTreeMap::new();
        for count in rounds.iter().flat_map(|round| &round.counts).filter(|count| passes(self.filter, count)) {
            let empty = || (vec![None; self.counters.len()], BTreeSet::new());
            let (sums, cpus) = places.entry(self.place(count)?).or_insert_with(empty);
            cpus.extend(count.cpu);
            let position = self.positions[count.event];
            let sum: &mut Sum = sums[position].get_or_insert_default();
            let value = if self.reader.settings.scales { count.scaled() } else { count.value };
            sum.value += value as f64;
            sum.enabled = sum.enabled.saturating_add(count.enabled);
            sum.running = sum.running.saturating_add(count.running);
        }
        let time = rounds.last().map_or(0, |round| round.time);
        let reading = |(place, (mut sums, cpus)): (_, (Vec<Option<Sum>>, BTreeSet<u32>))| {
            let present =
                sums.iter_mut().zip(self.counters).filter_map(|(sum, counter)| Some((sum.as_mut()?, counter)));
            present.for_each(|(sum, counter)| sum.value *= counter.scale);
            Reading {
                time,
                length: time.saturating_sub(start),
                is_interval,
                place: self.label(place),
                cpus: cpus.len(),
                sums,
            }
        };
        Ok(places.into_iter().map(reading).collect())
    }

    fn readings(&self, rounds: &[Round], whole_run: bool) -> Result<Vec<Reading>, Error> {
        if whole_run {
            let last = rounds.iter().rfind(|round| round.is_final);
            return self.sum(last.map_or(rounds, std::slice::from_ref), 0, false);
        }
        let of_round = |(index, round): (usize, &Round)| {
            let before = rounds[..index].last().filter(|_| !round.is_final);
            self.sum(std::slice::from_ref(round), before.map_or(0, |before| before.time), !round.is_final)
        };
        let readings: Vec<_> = rounds.par_iter().enumerate().map(of_round).collect::<Result<_, _>>()?;
        Ok(readings.into_iter().flatten().collect())
    }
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
