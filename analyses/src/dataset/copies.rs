//! Tells that a damaged file is a copy of another recording.
//!
//! An id is made of the earliest samples. A copy that was cut off early lacks some of them, since the kernel's buffers
//! are written one after another, and one that was taken during the recording states no size. So it has another id.

use std::path::{Path, PathBuf};

use perfdig_parser::RecordKind;

use super::layout::recognizes;
use super::members::{Mark, Open, Provenance, mark, unfiltered};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::Profile;

/// How many of a damaged copy's first samples are looked for in the other. A filter may have dropped some there.
const SOUGHT_SAMPLES: usize = 32;

/// How much of a recording one file or partition has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub(super) path: PathBuf,
    pub(super) id: String,
    pub(super) is_damaged: bool,
    /// Before any filter.
    pub(super) samples: u64,
    pub(super) times: Option<(u64, u64)>,
    /// As its header states it, or 0.
    pub(super) data_size: u64,
}

impl Extent {
    /// That of the recording at `path`, which has been loaded.
    pub fn new(path: &Path, recording: &Provenance, profile: &Profile) -> Self {
        Self {
            path: path.to_owned(),
            id: recording.id.clone(),
            is_damaged: recording.is_damaged || !profile.statistics.damage.is_empty(),
            samples: profile.statistics.records.get(&RecordKind::SAMPLE).copied().unwrap_or(0),
            times: profile.totals.time_range,
            data_size: profile.header.data_section.1,
        }
    }

    /// Of two copies of a recording, the greater is the one to keep.
    pub fn completeness(&self) -> impl Ord + use<> {
        (self.samples, !self.is_damaged)
    }

    /// Whether both are copies of one recording.
    pub(super) fn is_same_recording(&self, other: &Self, open: &Open<'_>) -> Result<bool, Error> {
        let (lesser, greater) = if self.completeness() <= other.completeness() { (self, other) } else { (other, self) };
        let overlap = lesser.times.zip(greater.times).is_some_and(|(own, all)| all.0 <= own.0 && own.0 <= all.1);
        if self.id == other.id || !(lesser.is_damaged && overlap && [0, greater.data_size].contains(&lesser.data_size))
        {
            return Ok(self.id == other.id);
        }
        let mut sought = Vec::new();
        lesser.scan(open, |mark| {
            sought.push(mark);
            sought.len() < SOUGHT_SAMPLES
        })?;
        let (latest, mut is_found) = (sought.iter().map(|&[time, ..]| time).max().unwrap_or(0), false);
        greater.scan(open, |mark @ [time, ..]| {
            is_found = sought.contains(&mark);
            !is_found && time <= latest
        })?;
        Ok(is_found)
    }

    /// Shows `goes_on` the samples in order, until it has seen enough.
    fn scan(&self, open: &Open<'_>, mut goes_on: impl FnMut(Mark) -> bool + Send) -> Result<(), Error> {
        // The user's conditions are about the inputs, and not about what a dataset holds already.
        let input =
            if recognizes(&self.path) { Input::open(&self.path, &Default::default()) } else { open(&self.path) };
        let mut has_enough = false;
        let outcome = unfiltered(input?).load(&Needs::default(), |profile, batches| {
            let mut samples = batches.iter().flat_map(|batch| batch.samples.iter());
            has_enough = !samples.all(|sample| goes_on(mark(profile, &sample)));
            if has_enough { Err(Error::Unanswerable("enough has been read".into())) } else { Ok(()) }
        });
        if has_enough { Ok(()) } else { outcome.map(drop) }
    }
}

/// For each, whether it is the one that counts: the most complete copy of its recording, and the first such.
pub(crate) fn choose(extents: &[&Extent], open: &Open<'_>) -> Result<Vec<bool>, Error> {
    let mut best_first: Vec<usize> = (0..extents.len()).collect();
    best_first.sort_by_key(|&index| std::cmp::Reverse(extents[index].completeness()));
    let (mut counts, mut ids) = (vec![false; extents.len()], foldhash::HashSet::default());
    for index in best_first {
        let extent = extents[index];
        let mut is_copy = !ids.insert(&extent.id);
        for other in (0..extents.len()).take_while(|_| extent.is_damaged).filter(|&other| counts[other]) {
            is_copy = is_copy || extent.is_same_recording(extents[other], open)?;
        }
        counts[index] = !is_copy;
    }
    Ok(counts)
}
