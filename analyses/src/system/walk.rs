//! Shows a report every tracepoint hit in time order, with the filter's verdict beside it.
//!
//! Filtering before pairing would join the start of one wait to the end of another. So would a gap where the kernel
//! lost records.

use perfdig_parser::{RecordKind, SampleFormat};

use crate::error::Error;
use crate::filter::{Matcher, Verdict};
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{Id, Profile, Sample, SideEvent};
use crate::scheduler::required::Required;

/// When something happened.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub time: u64,
    /// How many gaps of lost records came before.
    gaps: u32,
}

impl Moment {
    /// Nanoseconds since `start`; `None` if records were lost in between or are out of order.
    #[inline]
    pub fn since(self, start: Self) -> Option<u64> {
        self.time.checked_sub(start.time).filter(|_| self.gaps == start.gaps)
    }
}

/// One hit of a tracepoint.
pub(super) struct Hit<'batch> {
    pub sample: Sample,
    pub at: Moment,
    pub payload: &'batch [u8],
    /// Whether it passes the filter.
    pub is_shown: bool,
    /// Whether it passes the filter on time.
    pub is_in_time: bool,
}

/// A report under way.
pub(super) trait Walker: Send {
    /// `None` stands for a payload too short for its fields.
    fn hit(&mut self, profile: &Profile, hit: &Hit<'_>) -> Option<()>;

    /// A record of a kind that [`Needs::side`] names.
    fn side(&mut self, _: &Profile, _: &SideEvent) {}

    /// Called now and then: the time to write what has gathered.
    fn pause(&mut self, _: &Profile) -> Result<(), Error> {
        Ok(())
    }
}

/// A value for each event that plays a part in a report.
pub(super) struct Roles<Role>(Vec<Option<Role>>);

impl<Role> Roles<Role> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn set(&mut self, event: impl Id, role: Role) {
        self.0.resize_with(self.0.len().max(event.index() + 1), || None);
        self.0[event.index()] = Some(role);
    }

    #[inline]
    pub fn of(&self, hit: &Hit<'_>) -> Option<&Role> {
        self.0.get(hit.sample.event.index())?.as_ref()
    }

    pub fn any(&self, test: impl Fn(&Role) -> bool) -> bool {
        self.0.iter().flatten().any(test)
    }
}

/// Refuses a recording whose hits cannot be put in order.
pub(super) fn require_times(input: &Input, required: &Required<'_>) -> Result<(), Error> {
    let has_times = input.header().events.iter().any(|event| event.attr.samples(SampleFormat::TIME));
    if has_times { Ok(()) } else { Err(required.missing("the times of its samples")) }
}

pub(super) fn walk(mut input: Input, needs: Needs, walker: &mut impl Walker) -> Result<Profile, Error> {
    let filter = std::mem::take(&mut input.filter);
    input.filter.guests = filter.guests;
    let mut needs = filter.widen(&Needs { payloads: true, ..needs });
    needs.side.push(RecordKind::LOST);
    let mut matcher = Matcher::new(&filter, input.header())?;
    let (mut gaps, mut cut_short) = (0_u32, 0);
    let show_notes = std::mem::replace(&mut input.on_loaded, Box::new(|_| ()));
    let mut profile = input.load(&needs, |profile, batches| {
        matcher.catch_up(profile);
        for batch in batches {
            let (mut sides, count) = (batch.side.iter().peekable(), batch.samples.len());
            for row in 0..=count {
                while let Some(side) = sides.next_if(|side| side.position as usize <= row) {
                    gaps = gaps.wrapping_add((side.kind == RecordKind::LOST).into());
                    walker.side(profile, side);
                }
                if row < count {
                    let (sample, payload) = (batch.samples.get(row), batch.payloads.get(row));
                    let is_shown = matcher.judge(profile, &sample, || payload) == Verdict::Shown;
                    let is_in_time = is_shown || matcher.is_in_window(sample.time, None);
                    let at = Moment { time: sample.time.unwrap_or(0), gaps };
                    let outcome = walker.hit(profile, &Hit { sample, at, payload, is_shown, is_in_time });
                    cut_short += u64::from(outcome.is_none());
                }
            }
        }
        walker.pause(profile)
    })?;
    profile.remarks.extend(super::counted_notes([(
        cut_short,
        "sample",
        "left out: the payload is cut short or damaged",
    )]));
    show_notes(&profile);
    Ok(profile)
}
