//! Shows a report every tracepoint hit in time order, with the filter's verdict beside it.
//!
//! Filtering before pairing would join the start of one wait to the end of another. So would a gap where the kernel
//! lost records, or where perf skipped hits.

use perfdig_parser::{RecordKind, SampleFormat};

use super::counted_notes;
use crate::error::Error;
use crate::filter::{Matcher, Verdict};
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{Batch, Id, Profile, Sample, SideEvent};
use crate::system::required::{Required, Skipped};

/// When something happened.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub time: u64,
    /// How many gaps came before.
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
    /// Whether the report is made from this hit's event.
    fn reads(&self, hit: &Hit<'_>) -> bool;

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
    let (keeps_all, mut flaws) = (matcher.keeps_all(), Flaws::default());
    let show_notes = std::mem::replace(&mut input.on_loaded, Box::new(|_| ()));
    let mut profile = input.load(&needs, |profile, batches| {
        matcher.catch_up(profile);
        batches.iter().for_each(|batch| flaws.walk(profile, batch, (!keeps_all).then_some(&matcher), walker));
        walker.pause(profile)
    })?;
    profile.remarks.extend(counted_notes([(
        flaws.cut_short,
        "sample",
        "left out: the payload is cut short or damaged",
    )]));
    profile.remarks.extend(flaws.skipped.note());
    // These reports read only the innermost frames, and `perf lock record` cuts stacks short on purpose.
    profile.totals.stack_ends = Default::default();
    show_notes(&profile);
    Ok(profile)
}

/// What the recording has lacked so far.
#[derive(Default)]
struct Flaws {
    gaps: u32,
    cut_short: u64,
    skipped: Skipped,
}

impl Flaws {
    fn walk(&mut self, profile: &Profile, batch: &Batch, matcher: Option<&Matcher<'_>>, walker: &mut impl Walker) {
        let mut start = 0;
        for side in batch.side.iter().map(Some).chain([None]) {
            let end = side.map_or(batch.samples.len(), |side| side.position as usize);
            for row in start..end {
                self.hit(profile, batch.samples.get(row), batch.payloads.get(row), matcher, walker);
            }
            start = end;
            if let Some(side) = side {
                self.gaps = self.gaps.wrapping_add((side.kind == RecordKind::LOST).into());
                walker.side(profile, side);
            }
        }
    }

    #[inline(always)]
    fn hit(
        &mut self,
        profile: &Profile,
        sample: Sample,
        payload: &[u8],
        matcher: Option<&Matcher<'_>>,
        walker: &mut impl Walker,
    ) {
        let is_shown = matcher.is_none_or(|matcher| matcher.judge(profile, &sample, || payload) == Verdict::Shown);
        let is_in_time = is_shown || matcher.is_none_or(|matcher| matcher.is_in_window(sample.time, None));
        let at = Moment { time: sample.time.unwrap_or(0), gaps: self.gaps };
        let mut hit = Hit { sample, at, payload, is_shown, is_in_time };
        if sample.period > 1 && walker.reads(&hit) {
            // The hits that were skipped lie on either side of this one.
            (hit.at.gaps, self.gaps) = (self.gaps.wrapping_add(1), self.gaps.wrapping_add(2));
            self.skipped.add(sample.period);
        }
        self.cut_short += u64::from(walker.hit(profile, &hit).is_none());
    }
}
