//! speedscope's format: a sampled profile for each thread and event, over one table of names.

use std::io::{self, Write};

use rayon::prelude::*;
use serde_json::json;

use super::paths::Labels;
use super::sink::{Sink, push_json, push_number};
use super::tracks::{Point, Track, Tracks};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;

/// speedscope knows its own format by this value.
const SCHEMA: &str = "https://www.speedscope.app/file-format-schema.json";
const STACKS_PER_PIECE: usize = 1024;

pub(super) fn write(input: Input, needs: &Needs, mut sink: Sink<'_, impl Write + Send>) -> Result<(), Error> {
    let (tracks, mut labels) = (Tracks::load(input, needs)?, Labels::default());
    labels.catch_up(&tracks.profile);
    sink.open_object(&json!({
        "$schema": SCHEMA,
        "exporter": super::WRITER,
        "name": tracks.heading(),
        "activeProfileIndex": 0,
        "perfdig": super::metadata(&tracks.profile),
    }));
    sink.push(r#","shared":{"frames":"#);
    sink.array(&labels.names, STACKS_PER_PIECE, |name, buffer| push_json(buffer, &json!({ "name": name })))?;
    sink.push(r#"},"profiles":["#);
    for (index, track) in tracks.tracks.iter().enumerate() {
        sink.push(if index == 0 { "" } else { "," });
        write_profile(&tracks, track, &labels, &mut sink)?;
    }
    sink.push("]}\n");
    Ok(sink.finish()?)
}

fn write_profile(
    tracks: &Tracks,
    track: &Track,
    labels: &Labels,
    sink: &mut Sink<'_, impl Write + Send>,
) -> io::Result<()> {
    let (title, tid) = (tracks.title(track), tracks.profile.threads[track.thread].tid);
    sink.open_object(&json!({
        "type": "sampled",
        "name": if tid == -1 { title } else { format!("{title}, tid {tid}") },
        "unit": if tracks.profile.counts_nanoseconds(track.event) { "nanoseconds" } else { "none" },
        "startValue": 0,
        "endValue": track.total(),
    }));
    let names = |point: &Point| labels.steps.along(tracks.path(point.path));
    let reads_the_same = |left: &Point, right: &Point| left.path == right.path || names(left).eq(names(right));
    let runs: Vec<&[Point]> = track.points.par_chunk_by(reads_the_same).collect();
    sink.push(r#","samples":"#);
    sink.array(&runs, STACKS_PER_PIECE, |run, buffer| {
        let mut separator = b'[';
        names(&run[0]).rev().for_each(|label| {
            buffer.push(std::mem::replace(&mut separator, b','));
            push_number(buffer, label);
        });
        buffer.push(b']');
    })?;
    sink.push(r#","weights":"#);
    sink.values(&runs, |run| run.iter().map(|point| point.period).fold(0, u64::wrapping_add))?;
    sink.push("}");
    Ok(())
}
