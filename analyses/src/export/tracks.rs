//! Samples sorted into a track for each thread and event, which is how profile viewers want them.

use foldhash::HashMap;

use super::paths::{CallPath, PathIds};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{EventId, FrameId, NameId, Profile, StackId, ThreadId};

/// How far apart samples with no time are put.
const UNTIMED_STEP: u64 = 1_000_000;

/// There is one for each sample, so it is not padded.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Point {
    /// Never less than the one before.
    pub time: u64,
    pub period: u64,
    pub path: u32,
}

pub(super) struct Track {
    pub thread: ThreadId,
    pub event: EventId,
    /// The thread's name at its last sample.
    pub name: NameId,
    /// There is at least one.
    pub points: Vec<Point>,
}

impl Track {
    pub fn total(&self) -> u64 {
        self.points.iter().map(|point| point.period).fold(0, u64::wrapping_add)
    }
}

pub(super) struct Tracks {
    pub profile: Profile,
    /// By event, and then the heaviest first.
    pub tracks: Vec<Track>,
    paths: Vec<(FrameId, StackId)>,
    has_several_events: bool,
}

impl Tracks {
    pub fn load(input: Input, needs: &Needs) -> Result<Self, Error> {
        let (mut tracks, mut positions, mut paths) = (Vec::new(), HashMap::default(), PathIds::default());
        let mut profile = input.load(needs, |profile, batches| {
            let start = profile.totals.time_range.map_or(0, |(start, _)| start);
            for sample in batches.iter().flat_map(|batch| batch.samples.iter()) {
                let position = *positions.entry((sample.thread, sample.event)).or_insert_with(|| {
                    let (thread, event, name) = (sample.thread, sample.event, sample.name);
                    tracks.push(Track { thread, event, name, points: Vec::new() });
                    tracks.len() - 1
                });
                let track = &mut tracks[position];
                let before = track.points.last().map(|point| point.time);
                let untimed = before.map_or(start, |before| before.saturating_add(UNTIMED_STEP));
                let time = super::true_time(&sample).unwrap_or(untimed).max(before.unwrap_or(0));
                track.name = sample.name;
                track.points.push(Point { time, period: sample.period, path: paths.id(sample.frame, sample.stack) });
            }
            Ok(())
        })?;
        profile.stacks.stop_interning();
        let has_several_events = super::sampled_events(&profile)?.len() > 1;
        tracks.sort_by_cached_key(|track| (track.event, std::cmp::Reverse(track.total())));
        Ok(Self { profile, tracks, paths: paths.paths, has_several_events })
    }

    /// The sampled frame and the stack of a path.
    #[inline]
    pub fn place(&self, id: u32) -> (FrameId, StackId) {
        self.paths[id as usize]
    }

    pub fn path(&self, id: u32) -> CallPath<'_> {
        let (leaf, stack) = self.place(id);
        CallPath::new(&self.profile, leaf, stack)
    }

    /// The thread's name, and the event's if there is more than one.
    pub fn title(&self, track: &Track) -> String {
        let name = self.profile.settled_name(track.name);
        if self.has_several_events { format!("{name} ({})", self.profile.event(track.event).name) } else { name.into() }
    }

    /// A name for the whole: that of the heaviest thread, and the host's.
    pub fn heading(&self) -> String {
        let name = self.profile.settled_name(self.tracks[0].name);
        self.profile.header.features.hostname.as_ref().map_or(name.into(), |host| format!("{name} on {host}"))
    }
}
