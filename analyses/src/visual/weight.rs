//! What a sample weighs in a picture.

use std::collections::BTreeSet;
use std::str::FromStr;

use perfdig_parser::{AttrFlags, Event, SampleFormat};

use super::units::Unit;
use crate::profile::{Batch, EventId, Id, Profile, Sample};
use crate::text::printable;
use crate::tracepoint::{Field, FieldKind, Tracepoint};

/// What makes a frame wide.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Weight {
    /// The events that the samples stand for, as in the report.
    #[default]
    Period,
    /// The number of samples.
    Samples,
    /// Time: a clock's periods, or for cycles sampled at a frequency, one interval for each sample.
    Time,
    /// The cost that `perf record -W` and `perf mem` note with each sample.
    Latency,
    /// A number in a tracepoint's payload.
    Field(String),
}

impl FromStr for Weight {
    type Err = std::convert::Infallible;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Ok(match name {
            "period" => Self::Period,
            "samples" => Self::Samples,
            "time" => Self::Time,
            "latency" => Self::Latency,
            field => Self::Field(field.into()),
        })
    }
}

impl Weight {
    pub(super) fn unit(&self, profile: &Profile, event: EventId) -> Unit {
        match self {
            Self::Period if profile.counts_nanoseconds(event) => Unit::Nanoseconds,
            Self::Period => Unit::Count("events".into()),
            Self::Time => Unit::Nanoseconds,
            Self::Samples => Unit::Samples,
            Self::Latency => Unit::Count("of latency".into()),
            Self::Field(name) if name.contains("bytes") => Unit::Bytes,
            Self::Field(name) => Unit::Count(format!("of {}", printable(name))),
        }
    }
}

/// How the samples of each event are weighed; `None` for events that lack the weight.
pub(super) struct Scale(Vec<Option<Reading>>);

enum Reading {
    Period,
    Fixed(u64),
    Latency,
    Field(Field),
}

impl Scale {
    pub fn new(profile: &Profile, weight: &Weight) -> Self {
        let has_latency = SampleFormat::WEIGHT | SampleFormat::WEIGHT_STRUCT;
        let reading = |(index, event): (usize, &Event)| match weight {
            Weight::Period => Some(Reading::Period),
            Weight::Samples => Some(Reading::Fixed(1)),
            Weight::Time if profile.counts_nanoseconds(EventId::from_index(index)) => Some(Reading::Period),
            Weight::Time => interval(event).map(Reading::Fixed),
            Weight::Latency => event.attr.sample_type.intersects(has_latency).then_some(Reading::Latency),
            Weight::Field(name) => numbers(profile, EventId::from_index(index))
                .find_map(|(other, field)| (other == name).then_some(Reading::Field(field))),
        };
        Self(profile.header.events.iter().enumerate().map(reading).collect())
    }

    #[inline]
    pub fn weigh(&self, batch: &Batch, row: usize, sample: &Sample) -> Option<i128> {
        match self.0[sample.event.index()].as_ref()? {
            Reading::Period => Some(sample.period.into()),
            &Reading::Fixed(weight) => Some(weight.into()),
            Reading::Latency => batch.details.get(row).map(|detail| detail.weight.into()),
            Reading::Field(field) => field.integer(batch.payloads.get(row)).map(i128::from),
        }
    }
}

/// The nanoseconds between an event's samples, if they come at a steady rate while a thread runs.
fn interval(event: &Event) -> Option<u64> {
    let is_steady = event.name.contains("cycles") && event.attr.flags.contains(AttrFlags::FREQ);
    1_000_000_000_u64.checked_div(event.attr.sample_period).filter(|_| is_steady)
}

/// The numbers in an event's payload, with their names.
fn numbers(profile: &Profile, event: EventId) -> impl Iterator<Item = (&str, Field)> {
    let fields = Tracepoint::of(&profile.header, event).into_iter().flat_map(|tracepoint| tracepoint.fields());
    fields.filter(|(_, field)| matches!(field.kind(), FieldKind::Signed | FieldKind::Unsigned))
}

/// Why there is nothing to draw. `lacks_weight` tells that no sample had the weight at all.
pub(super) fn why_nothing(profile: &Profile, weight: &Weight, lacks_weight: bool) -> String {
    let was_sampled = profile.totals.events.iter().any(|event| event.recorded.samples > 0);
    match weight {
        _ if !was_sampled => "the recording has no samples to draw".into(),
        _ if profile.sampled_events().next().is_none() => "no samples pass the filters".into(),
        Weight::Time if lacks_weight => "no sampled event tells time; record with -e cpu-clock".into(),
        Weight::Latency if lacks_weight => "the samples have no latency; record with `perf record -W`".into(),
        Weight::Field(name) if lacks_weight => {
            let fields = profile.sampled_events().flat_map(|event| numbers(profile, event)).map(|(name, _)| name);
            let choices: BTreeSet<&str> = fields.chain(["period", "samples"]).collect();
            format!("the samples have no number called `{name}`; they have {}", Vec::from_iter(choices).join(", "))
        }
        _ => "every sample weighs 0; try --weight samples".into(),
    }
}
