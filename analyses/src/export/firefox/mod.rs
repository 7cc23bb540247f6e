//! The Firefox Profiler's processed format, with a thread for each thread and event.
//!
//! fxprof-processed-profile writes this format too, but without lines, inline depths or 64-bit weights.

mod tables;

use std::io::{self, Write};

use foldhash::HashMap;
use rayon::prelude::*;
use serde_json::{Value, json};

use self::tables::{CATEGORIES, Sites, StackTable};
use super::sink::{Sink, push_json};
use super::tracks::{Track, Tracks};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::Binary;

/// The viewer upgrades every older version as it loads it.
const FORMAT_VERSION: u32 = 55;
/// Tracks are prepared in parallel, this many at a time.
const TRACKS_AT_ONCE: usize = 256;

fn milliseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e6
}

pub(super) fn write(input: Input, needs: &Needs, mut sink: Sink<'_, impl Write + Send>) -> Result<(), Error> {
    let tracks = Tracks::load(input, needs)?;
    let (sites, timeline) = (Sites::new(&tracks.profile), Timeline::new(&tracks));
    let libs: Vec<Value> = tracks.profile.binaries.iter().skip(1).map(library).collect();
    sink.open_object(&json!({ "meta": timeline.meta(), "libs": libs, "pages": [], "counters": [] }));
    let mut separator = r#","threads":["#;
    for some in tracks.tracks.chunks(TRACKS_AT_ONCE) {
        let prepare = |track| {
            let (stacks, mut start) = (StackTable::new(&tracks, track, &sites), Vec::new());
            push_json(&mut start, &timeline.thread(track, stacks.code(&tracks.profile, &sites)));
            start.pop();
            (track, stacks, start)
        };
        for (track, stacks, start) in some.par_iter().map(prepare).collect::<Vec<_>>() {
            sink.push(std::mem::replace(&mut separator, ","));
            sink.text.extend(start);
            timeline.write_samples(track, &stacks, &mut sink)?;
        }
    }
    sink.push("]}\n");
    Ok(sink.finish()?)
}

fn library(binary: &Binary) -> Value {
    json!({
        "name": binary.name,
        "path": binary.path,
        "debugName": binary.name,
        "debugPath": binary.path,
        "breakpadId": breakpad_id(binary.build_id.as_ref().map_or(&[], |id| id.bytes())),
        "codeId": binary.build_id.map(|id| id.to_string()),
        "arch": null,
    })
}

/// The first 16 bytes of a build id, read as a little-endian GUID, with an age of 0.
fn breakpad_id(build_id: &[u8]) -> String {
    let order = [3, 2, 1, 0, 5, 4, 7, 6].into_iter().chain(8..16);
    order.map(|index| format!("{:02X}", build_id.get(index).unwrap_or(&0))).collect::<String>() + "0"
}

/// What all threads share.
struct Timeline<'a> {
    tracks: &'a Tracks,
    /// The time of the first sample, from which the viewer counts.
    start: u64,
    process_names: HashMap<i32, &'a str>,
}

#[derive(serde::Serialize)]
struct Thread<Code> {
    #[serde(flatten)]
    description: Value,
    #[serde(flatten)]
    code: Code,
}

impl<'a> Timeline<'a> {
    fn new(tracks: &'a Tracks) -> Self {
        let profile = &tracks.profile;
        let main_threads = profile.threads.iter().filter(|thread| thread.pid == thread.tid && thread.pid != -1);
        let process_names = main_threads.map(|thread| (thread.pid, profile.settled_name(thread.name))).collect();
        Self { tracks, start: tracks.tracks.iter().map(|track| track.points[0].time).min().unwrap_or(0), process_names }
    }

    fn meta(&self) -> Value {
        let profile = &self.tracks.profile;
        let category = |&(name, color)| json!({ "name": name, "color": color, "subcategories": ["Other"] });
        let entry = |(label, value)| json!({ "label": label, "format": "string", "value": value });
        let entries: Vec<Value> = super::facts_and_notes(profile).map(entry).collect();
        json!({
            "version": 24,
            "preprocessedProfileVersion": FORMAT_VERSION,
            "product": self.tracks.heading(),
            "importedFrom": super::WRITER,
            "interval": milliseconds(self.interval()),
            "startTime": super::wall_time(&profile.header, self.start).map_or(0.0, |time| time as f64 / 1e6),
            "processType": 0,
            "categories": CATEGORIES.iter().map(category).collect::<Vec<_>>(),
            "markerSchema": [],
            "symbolicated": true,
            "usesOnlyOneStackType": true,
            "sourceCodeIsNotOnSearchfox": true,
            "extra": [{ "label": "Recording", "entries": entries }],
        })
    }

    /// The usual time between the samples of the heaviest thread. The viewer draws each sample that wide.
    fn interval(&self) -> u64 {
        let points = &self.tracks.tracks[0].points;
        super::median(points.array_windows().map(|[before, after]| after.time - before.time))
    }

    fn thread<Code>(&self, track: &Track, code: Code) -> Thread<Code> {
        let (profile, title) = (&self.tracks.profile, self.tracks.title(track));
        let thread = &profile.threads[track.thread];
        let (first, last) = (track.points[0].time, track.points[track.points.len() - 1].time);
        let description = json!({
            "name": title,
            "processName": self.process_names.get(&thread.pid).copied().unwrap_or(&title),
            "processType": "default",
            "isMainThread": thread.pid == thread.tid && thread.pid != -1 && track.event == self.tracks.tracks[0].event,
            "pid": thread.pid.to_string(),
            "tid": thread.tid,
            "processStartupTime": 0,
            "processShutdownTime": null,
            "registerTime": milliseconds(first - self.start),
            "unregisterTime": milliseconds(last - self.start),
            "pausedRanges": [],
            "markers": { "length": 0, "category": [], "data": [], "endTime": [], "name": [], "phase": [], "startTime": [] },
            "nativeSymbols": { "length": 0, "address": [], "functionSize": [], "libIndex": [], "name": [] },
        });
        Thread { description, code }
    }

    /// Completes a thread. Samples are weighted by their periods, so that shares equal the report's.
    fn write_samples(
        &self,
        track: &Track,
        stacks: &StackTable,
        sink: &mut Sink<'_, impl Write + Send>,
    ) -> io::Result<()> {
        sink.push(&format!(r#","stackTable":{{"length":{},"prefix":"#, stacks.parents.len()));
        sink.values(&stacks.parents, |parent| parent.checked_sub(1))?;
        sink.push(r#","frame":"#);
        sink.values(&stacks.node_frames, |&frame| frame)?;
        sink.push(&format!(r#"}},"samples":{{"length":{},"stack":"#, track.points.len()));
        sink.values(&stacks.of_sample, |&node| node)?;
        sink.push(r#","time":"#);
        sink.values(&track.points, |point| milliseconds(point.time - self.start))?;
        if self.tracks.profile.counts_nanoseconds(track.event) {
            sink.push(r#","weightType":"tracing-ms","weight":"#);
            sink.values(&track.points, |point| milliseconds(point.period))?;
        } else {
            sink.push(r#","weightType":"samples","weight":"#);
            sink.values(&track.points, |point| point.period)?;
        }
        sink.push("}}");
        Ok(())
    }
}
