//! The records of `perf stat record`, which hold counts in place of samples.

use foldhash::HashMap;

use crate::attr::{Attr, SampleFormat};
use crate::cursor::{Cursor, Malformed, Parsed, text};
use crate::features::Feature;
use crate::header::Header;
use crate::record::RecordKind;

/// The kinds of record that [`CountReader::absorb`] needs, in file order.
pub const RECORD_KINDS: [RecordKind; 5] =
    [RecordKind::THREAD_MAP, RecordKind::CPU_MAP, RecordKind::STAT_CONFIG, RecordKind::STAT, RecordKind::STAT_ROUND];

/// The first version of perf to name a count's CPU by its number, not by its position in the map.
const CPU_NUMBERS_SINCE: [u32; 2] = [5, 17];

/// Whether `perf stat record` wrote the recording. A pipe does not say so, but its events take no samples.
pub fn holds_counts(header: &Header) -> bool {
    let only_counts = |attr: &Attr| attr.sample_period == 0 && SampleFormat::IDENTIFIER.contains(attr.sample_type);
    header.features.sections.contains_key(&Feature::STAT)
        || (!header.events.is_empty() && header.events.iter().all(|event| only_counts(&event.attr)))
}

/// What one counter counted in an interval, or in the whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count {
    /// Its event's index in [`crate::Events`].
    pub event: usize,
    /// `None` if it followed a thread over all CPUs.
    pub cpu: Option<u32>,
    /// The thread, or -1 if it counted all of them.
    pub tid: i32,
    /// What it counted, unscaled.
    pub value: u64,
    /// Nanoseconds for which it was enabled.
    pub enabled: u64,
    /// Nanoseconds for which it was counting; less than `enabled` if it had to share the hardware.
    pub running: u64,
}

impl Count {
    /// An estimate of what it would have counted with the hardware to itself; 0 if it never ran.
    pub fn scaled(&self) -> u64 {
        match self.running {
            0 => 0,
            running if running < self.enabled => (self.value as f64 * self.enabled as f64 / running as f64) as u64,
            _ => self.value,
        }
    }
}

/// One reading of all the counters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Round {
    /// Nanoseconds since counting began.
    pub time: u64,
    /// Whether it is the reading at the end, and not that of an interval.
    pub is_final: bool,
    /// By event, then by thread and CPU.
    pub counts: Vec<Count>,
}

/// The options that `perf stat` ran with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// perf's number for how counts were summed; 0 is not at all, 1 over everything.
    pub aggregation: u64,
    /// Milliseconds between readings, or 0.
    pub interval: u64,
    /// Whether counts were scaled up to the time enabled.
    pub scales: bool,
}

/// Gathers records into [`Round`]s.
#[derive(Debug, Default)]
pub struct CountReader {
    /// As far as they have been read.
    pub settings: Settings,
    /// The id and name of each thread that was counted.
    pub threads: Vec<(i32, String)>,
    /// The CPUs that were counted; empty if the counters followed threads.
    pub cpus: Vec<u32>,
    /// Whether a count's CPU is a position in `cpus`, and not its number.
    gives_cpu_positions: bool,
    counts: Vec<Count>,
    /// The file holds running totals: these are the last ones, by event, thread and CPU.
    totals: HashMap<(usize, i32, Option<u32>), Count>,
}

impl CountReader {
    /// Takes in the body of one record, and returns the round that it completes.
    pub fn absorb(&mut self, kind: RecordKind, body: &[u8], header: &Header) -> Result<Option<Round>, Malformed> {
        let mut input = Cursor::new(body, header.endian);
        match kind {
            RecordKind::THREAD_MAP => {
                let version = header.features.perf_version.as_deref().unwrap_or_default();
                let version: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
                self.gives_cpu_positions = !version.is_empty() && version[..] < CPU_NUMBERS_SINCE[..];
                let count = input.u64()?;
                self.threads = input.repeat(count, |input| Ok((input.u64()? as i32, text(input.take(16)?))))?;
            }
            RecordKind::CPU_MAP => self.cpus = cpu_map(input)?,
            RecordKind::STAT_CONFIG => self.read_settings(input)?,
            RecordKind::STAT => self.counts.push(self.count(input, header)?),
            RecordKind::STAT_ROUND => {
                let (is_final, time) = (input.u64()? == 1, input.u64()?);
                return Ok(Some(Round { time, is_final, counts: self.end_round(is_final) }));
            }
            _ => {}
        }
        Ok(None)
    }

    fn end_round(&mut self, is_final: bool) -> Vec<Count> {
        let key = |count: &Count| (count.event, count.tid, count.cpu);
        let mut counts = std::mem::take(&mut self.counts);
        counts.sort_by_key(key);
        for count in counts.iter_mut().filter(|_| !is_final) {
            if let Some(before) = self.totals.insert(key(count), *count) {
                count.value = count.value.saturating_sub(before.value);
                count.enabled = count.enabled.saturating_sub(before.enabled);
                count.running = count.running.saturating_sub(before.running);
            }
        }
        counts
    }

    fn read_settings(&mut self, mut input: Cursor<'_>) -> Parsed<()> {
        for _ in 0..input.u64()? {
            match (input.u64()?, input.u64()?) {
                (0, mode) => self.settings.aggregation = mode,
                (1, interval) => self.settings.interval = interval,
                (2, scales) => self.settings.scales = scales != 0,
                _ => {}
            }
        }
        Ok(())
    }

    fn count(&self, mut input: Cursor<'_>, header: &Header) -> Parsed<Count> {
        let (id, cpu, thread) = (input.u64()?, input.u32()?, input.u32()?);
        Ok(Count {
            event: header.events.index_of(id).ok_or(Malformed)?,
            cpu: if self.gives_cpu_positions {
                self.cpus.get(cpu as usize).copied()
            } else {
                Some(cpu).filter(|&cpu| cpu != u32::MAX)
            },
            tid: self.threads.get(thread as usize).ok_or(Malformed)?.0,
            value: input.u64()?,
            enabled: input.u64()?,
            running: input.u64()?,
        })
    }
}

/// A list, a bit mask or a range, whichever perf found shortest.
fn cpu_map(mut input: Cursor<'_>) -> Parsed<Vec<u32>> {
    let (form, count) = (input.u16()?, input.u16()?.into());
    let cpus = match form {
        0 => input.repeat(count, |input| input.u16().map(u32::from))?,
        1 => {
            let (width, words) = match input.u16()? {
                4 => (32, input.repeat(count, |input| input.u32().map(u64::from))?),
                _ => (64, input.u32().and_then(|_padding| input.repeat(count, Cursor::u64))?),
            };
            let is_set = |cpu: &u32| words[(cpu / width) as usize] >> (cpu % width) & 1 != 0;
            (0..words.len() as u32 * width).filter(is_set).collect()
        }
        2 => (input.u16()?..=input.u16()?).map(u32::from).collect(),
        _ => return Err(Malformed),
    };
    Ok(cpus.into_iter().filter(|&cpu| cpu != u16::MAX.into()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Endian;

    #[test]
    fn every_form_of_cpu_map_is_read() {
        for (words, cpus) in [
            (&[0_u16, 2, 1, 7][..], &[1, 7][..]),
            (&[0, 1, 0xffff], &[]),
            (&[1, 2, 4, 0b101, 0, 1, 0], &[0, 2, 32]),
            (&[1, 1, 8, 0, 0, 0b10, 0, 1, 0], &[1, 32]),
            (&[2, 0, 3, 5], &[3, 4, 5]),
        ] {
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            assert_eq!(cpu_map(Cursor::new(&bytes, Endian::Little)).unwrap(), cpus, "{words:?}");
        }
    }
}
