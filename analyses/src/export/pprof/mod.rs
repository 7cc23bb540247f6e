//! pprof's format: a sample for each distinct stack of each thread, with a value for each event.

mod code;
mod messages;
mod samples;

use std::io::Write;

use prost::Message;
use prost::encoding::message::encode as encode_field;

use self::code::Code;
use self::messages::{LOCATION_FIELD, ValueType};
use self::samples::{Group, Samples};
use super::sink::Sink;
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::numbering::Numbering;
use crate::profile::{EventId, Id, Profile};
use crate::tally::tally;

const MESSAGES_PER_PIECE: usize = 4096;

/// The string table, whose first entry must be empty.
struct Strings(Numbering<String>);

impl Strings {
    fn new() -> Self {
        let mut strings = Self(Numbering::default());
        strings.id("");
        strings
    }

    fn id(&mut self, text: &str) -> i64 {
        self.0.id(text).into()
    }
}

pub(super) fn write(input: Input, needs: &Needs, mut sink: Sink<'_, impl Write + Send>) -> Result<(), Error> {
    let (profile, groups) = tally(input, needs, |sample| (sample.thread, sample.name))?;
    let events = super::sampled_events(&profile)?;
    let (mut code, mut strings) = (Code::new(&profile), Strings::new());
    let samples = Samples::new(&profile, &events, &code, &mut strings);
    let pieces: Vec<&[Group]> = groups.chunks(MESSAGES_PER_PIECE).collect();
    sink.pieces(pieces.len(), |piece, buffer| samples.encode(pieces[piece], buffer))?;
    code.show(samples.used_frames());
    encode_field(LOCATION_FIELD, &Code::truncated_location(), &mut sink.text);
    sink.pieces(code.location_count().div_ceil(MESSAGES_PER_PIECE), |piece, buffer| {
        for position in (piece * MESSAGES_PER_PIECE..code.location_count()).take(MESSAGES_PER_PIECE) {
            encode_field(LOCATION_FIELD, &code.location(position), buffer);
        }
    })?;
    let (mapping, function) = (code.mappings(needs.lines, &mut strings), code.functions(&mut strings));
    let summary = messages::Profile { mapping, function, ..summary(&profile, &events, &mut strings) };
    sink.text = messages::Profile { string_table: strings.0.to_vec(), ..summary }.encode_to_vec();
    Ok(sink.finish()?)
}

/// The kinds of value, and what is known of the run.
fn summary(profile: &Profile, events: &[EventId], strings: &mut Strings) -> messages::Profile {
    let mut sample_type = vec![ValueType { kind: strings.id("samples"), unit: strings.id("count") }];
    for &event in events {
        let name = &profile.event(event).name;
        // pprof picks values by name, and one event can be recorded twice.
        let is_taken = sample_type.iter().any(|other| other.kind == strings.id(name));
        let kind = if is_taken { strings.id(&format!("{name}#{}", event.0)) } else { strings.id(name) };
        let unit = strings.id(if profile.counts_nanoseconds(event) { "nanoseconds" } else { "count" });
        sample_type.push(ValueType { kind, unit });
    }
    let (first, total) = (sample_type[1].clone(), profile.totals.events[events[0].index()].shown);
    let times = profile.totals.time_range;
    messages::Profile {
        time_nanos: times.and_then(|(start, _)| super::wall_time(&profile.header, start)).unwrap_or(0),
        duration_nanos: times.map_or(0, |(start, end)| (end - start) as i64),
        period: (total.period / total.samples) as i64,
        default_sample_type: first.kind,
        period_type: Some(first),
        comment: super::facts_and_notes(profile).map(|(name, value)| strings.id(&format!("{name}: {value}"))).collect(),
        sample_type,
        ..messages::Profile::default()
    }
}
