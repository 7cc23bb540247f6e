//! Sums the rounds of counts into a reading for each place, such as a CPU or a socket.

use std::collections::{BTreeMap, BTreeSet};

use perfdig_parser::Header;
use perfdig_parser::stat::{Count, CountReader, Round};
use rayon::prelude::*;

use super::rounds::passes;
use super::{Aggregation, Counter, REQUIRED, Reading, Sum};
use crate::error::Error;
use crate::filter::Filter;
use crate::system::Nodes;
use crate::system::required::Required;

pub(super) struct Summer<'all> {
    pub header: &'all Header,
    pub reader: &'all CountReader,
    pub filter: &'all Filter,
    pub aggregation: Aggregation,
    pub nodes: Nodes,
    pub counters: &'all [Counter],
    pub positions: &'all [usize],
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

    pub fn readings(&self, rounds: &[Round], whole_run: bool) -> Result<Vec<Reading>, Error> {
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
