//! A recording on one screen.

use std::collections::HashSet;
use std::io::{self, Write};

use perfdig_parser::{Attr, AttrFlags, Container, SampleFormat};
use serde::Serialize;
use serde_json::json;

use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{EventId, Id, Profile};
use crate::table::{Format, Table, write_json};
use crate::text::{count_of, printable, seconds, share, wall_clock};

/// The facts that someone wants first about a recording. Those that it does not give are `None`.
#[derive(Debug, Serialize)]
pub struct Info {
    /// The recording machine's name.
    pub host: Option<String>,
    /// Its architecture.
    pub arch: Option<String>,
    /// Its kernel's release.
    pub kernel: Option<String>,
    /// Its processor.
    pub cpu: Option<String>,
    /// How many CPUs were running.
    pub cpus: Option<u32>,
    /// The recorder's version.
    pub perf_version: Option<String>,
    /// The recorder's command line.
    pub command: Option<String>,
    /// `file`, `pipe` or `directory`.
    pub container: &'static str,
    /// How many recordings it is of. Only a dataset has several, and their times are on different clocks.
    pub recordings: usize,
    /// The local time of the first sample, if the recording has a clock reference.
    pub started: Option<String>,
    /// The time of the first sample, in nanoseconds on the recording's clock.
    pub first_sample: Option<u64>,
    /// The time of the last sample.
    pub last_sample: Option<u64>,
    /// Processes with samples.
    pub processes: usize,
    /// Threads with samples.
    pub threads: usize,
    /// All samples.
    pub samples: u64,
    /// Those that have a function name.
    pub named_samples: u64,
    /// The events, but for those that only carry side records.
    pub events: Vec<EventInfo>,
    /// What was lost, damaged or left unnamed.
    pub notes: Vec<String>,
}

/// One event of an [`Info`].
#[derive(Debug, Serialize)]
pub struct EventInfo {
    /// Its name.
    pub event: String,
    /// Its samples.
    pub samples: u64,
    /// The sum of their periods.
    pub total: u64,
    /// `ns` or `count`.
    pub unit: &'static str,
    /// How often it was sampled.
    pub rate: String,
    /// How stacks were recorded: `none`, `chain`, `dwarf` or `lbr`.
    pub stacks: &'static str,
    /// Samples that the kernel dropped.
    pub lost: u64,
}

impl EventInfo {
    fn new(profile: &Profile, id: EventId) -> Self {
        let (event, totals) = (profile.event(id), &profile.totals.events[id.index()]);
        let rate = match event.attr.sample_period {
            0 => "not sampled".into(),
            rate if event.attr.flags.contains(AttrFlags::FREQ) => format!("{rate} Hz"),
            period => format!("every {period}"),
        };
        Self {
            event: event.name.clone(),
            samples: totals.recorded.samples,
            total: totals.recorded.period,
            unit: if profile.counts_nanoseconds(id) { "ns" } else { "count" },
            rate,
            stacks: stack_method(&event.attr),
            lost: totals.lost_samples.max(totals.lost_records),
        }
    }
}

fn stack_method(attr: &Attr) -> &'static str {
    match attr {
        _ if attr.has_stack_dumps() => "dwarf",
        _ if attr.has_lbr_call_stacks() => "lbr",
        _ if attr.samples(SampleFormat::CALLCHAIN) => "chain",
        _ => "none",
    }
}

impl Info {
    /// Loads `input` and gathers its facts. The notes are part of them, so `on_loaded` is not called.
    pub fn load(mut input: Input) -> Result<Self, Error> {
        input.on_loaded = Box::new(|_| ());
        let mut is_sampled = Vec::new();
        let profile = input.load(&Needs::symbols(), |profile, batches| {
            is_sampled.resize(profile.threads.len(), false);
            batches
                .iter()
                .flat_map(|batch| batch.samples.iter())
                .for_each(|sample| is_sampled[sample.thread.index()] = true);
            Ok(())
        })?;
        let threads = profile.threads.entries().zip(is_sampled).filter(|&(_, is_sampled)| is_sampled);
        let threads: Vec<_> = threads.map(|((id, thread), _)| (profile.recording_of(id), thread.pid)).collect();
        let (features, range) = (&profile.header.features, profile.totals.time_range);
        let by_binary = profile.samples_by_binary();
        let events = (0..profile.header.events.len()).map(EventId::from_index);
        Ok(Self {
            host: features.hostname.clone(),
            arch: features.arch.clone(),
            kernel: features.os_release.clone(),
            cpu: features.cpu_description.clone(),
            cpus: features.cpus.map(|cpus| cpus.online),
            perf_version: features.perf_version.clone().filter(|version| !version.is_empty()),
            command: Some(features.command_line.join(" ")).filter(|command| !command.is_empty()),
            container: match profile.header.container {
                Container::File => "file",
                Container::Pipe => "pipe",
                Container::Directory => "directory",
            },
            recordings: profile.recordings.len().max(1),
            started: features.clock.zip(range).map(|(clock, (first, _))| wall_clock(clock.wall_time_at(first))),
            first_sample: range.map(|range| range.0),
            last_sample: range.map(|range| range.1),
            processes: threads.iter().collect::<HashSet<_>>().len(),
            threads: threads.len(),
            samples: by_binary.iter().map(|(all, _)| all).sum(),
            named_samples: by_binary.iter().map(|(all, unnamed)| all - unnamed).sum(),
            events: events
                .filter(|&id| !profile.event(id).attr.is_dummy())
                .map(|id| EventInfo::new(&profile, id))
                .collect(),
            notes: profile.notes(),
        })
    }

    fn event_table(&self) -> Table {
        let mut table = Table::new(["event", "samples", "total", "unit", "rate", "stacks", "lost"]);
        let values = |event| json!(event).as_object().into_iter().flat_map(|object| object.values().cloned()).collect();
        table.rows.extend(self.events.iter().map(values));
        table
    }

    /// Writes the facts. CSV, being one rectangle, has only the events.
    pub fn write(&self, format: Format, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Text => self.write_text(out),
            Format::Csv => self.event_table().write(format, out),
            Format::Json => write_json(self, out),
        }
    }

    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let join = |parts: &[Option<String>]| Some(parts.iter().flatten().cloned().collect::<Vec<_>>().join(", "));
        let kernel = self.kernel.as_ref().map(|release| format!("Linux {release}"));
        let version = self.perf_version.as_ref().map(|version| format!("perf {version}"));
        let duration = self.first_sample.zip(self.last_sample).filter(|_| self.recordings == 1).map(|(first, last)| {
            format!("{:.3} s, from {} to {}", (last - first) as f64 / 1e9, seconds(first), seconds(last))
        });
        let processes = format!("{} process{}", self.processes, if self.processes == 1 { "" } else { "es" });
        let named = share(self.named_samples, self.samples);
        let samples = format!(
            "{} in {} of {processes}; {named} have a function name",
            self.samples,
            count_of(self.threads as u64, "thread")
        );
        let facts = [
            ("Host", join(&[self.host.clone(), self.arch.clone(), kernel])),
            ("CPU", join(&[self.cpu.clone(), self.cpus.map(|cpus| count_of(cpus.into(), "CPU"))])),
            ("Recorder", join(&[version, Some(format!("{} form", self.container))])),
            ("Command", self.command.clone()),
            ("Started", self.started.clone()),
            ("Duration", duration),
            ("Samples", Some(if self.samples == 0 { "none".into() } else { samples })),
        ];
        for (name, value) in
            facts.into_iter().filter_map(|(name, value)| Some((name, value.filter(|v| !v.is_empty())?)))
        {
            writeln!(out, "{name:<9} {}", printable(&value))?;
        }
        writeln!(out)?;
        self.event_table().write(Format::Text, out)?;
        if !self.notes.is_empty() {
            writeln!(out, "\nNotes")?;
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "  {}", printable(note)))
    }
}
