//! The samples of each run, kept small and in order, since they are grouped only once all runs are known.

use perfdig_parser::Header;
use rayon::prelude::*;

use super::StackUse;
use super::matching::Grouping;
use super::model::SampledPath;
use super::stats::Measure;
use super::unit::Unit;
use crate::error::Error;
use crate::folded;
use crate::input::Input;
use crate::needs::{Needs, Unnamed};
use crate::profile::{Batch, Cost, EventId, FrameId, Id, NameId, Profile, Sample, StackId};
use crate::tally::Tally;

/// Each of these is a few tens of thousands of stacks or more, which fix Children to half a percent of the total.
const ENOUGH_CHAIN_BYTES: u64 = 12 << 20;
const ENOUGH_DUMP_BYTES: u64 = 512 << 20;
/// A smaller recording is read whole in a moment.
const SMALLEST_THINNED: u64 = 64 << 20;
/// The size is what a header claims, which may be damaged.
const LONGEST_STRIDE: u64 = 256;

/// What a comparison needs of a sample.
#[derive(Clone, Copy)]
pub struct Hit {
    period: u64,
    pub frame: FrameId,
    pub name: NameId,
    event: EventId,
    stack: StackId,
}

/// Stands for a stack that was passed over; see [`StackUse::Enough`].
const UNREAD: StackId = StackId(u32::MAX);

impl Hit {
    /// Its stack, unless that was passed over.
    #[inline]
    pub fn stack(&self) -> Option<StackId> {
        Some(self.stack).filter(|&stack| stack != UNREAD)
    }
}

/// An input with the samples of all its events.
pub struct Loaded {
    pub name: String,
    pub profile: Profile,
    pub unnamed: Unnamed,
    /// The cost of a period of 1, which is less than 1 only for folded stacks with fractions.
    pub weight_of_period: f64,
    hits: Vec<Vec<Hit>>,
}

impl Loaded {
    pub fn new(name: String, input: Input, needs: &Needs, stacks: StackUse) -> Result<Self, Error> {
        let tests_stacks = input.filter.focus.is_some() || input.filter.ignore.is_some();
        let stack_stride = if stacks == StackUse::Enough && !tests_stacks { stride_for(input.header()) } else { 1 };
        let needs = &Needs { stack_stride, ..needs.clone() };
        let (unnamed, mut hits) = (input.unnamed, Vec::new());
        let hit = |Sample { period, frame, name, event, stack, time, .. }| Hit {
            period,
            frame,
            name,
            event,
            stack: if needs.wants_stack_at(time) { stack } else { UNREAD },
        };
        let profile = input.load(needs, |_, batches| {
            hits.par_extend(batches.par_iter().map(|batch: &Batch| batch.samples.iter().map(hit).collect::<Vec<_>>()));
            Ok(())
        });
        let name_the_input = |error| match error {
            Error::Unanswerable(reason) => Error::Unanswerable(format!("{name}: {reason}")),
            other => other,
        };
        let mut profile = profile.map_err(name_the_input)?;
        // The note on cut-off stacks gives their share of all samples.
        profile.totals.stack_ends.iter_mut().for_each(|count| *count *= u64::from(stack_stride));
        Ok(Self { weight_of_period: folded::take_weight_of_period(&mut profile), profile, name, unnamed, hits })
    }

    /// Whether it is folded stacks, which have no event, binaries or order in time.
    pub fn is_folded(&self) -> bool {
        is_folded(&self.profile.header)
    }
}

pub fn is_folded(header: &Header) -> bool {
    header.events.iter().any(folded::stacks_include_thread)
}

/// One stack in this many is read. Reading stacks takes time in proportion to their bytes.
fn stride_for(header: &Header) -> u32 {
    let ratio = header.features.compression.as_ref().map_or(1, |compression| compression.ratio.max(1));
    let bytes = header.data_section.1.saturating_mul(ratio.into());
    let has_dumps = header.events.iter().any(|event| event.attr.has_stack_dumps());
    let enough = if has_dumps { ENOUGH_DUMP_BYTES } else { ENOUGH_CHAIN_BYTES };
    if bytes < SMALLEST_THINNED { 1 } else { (bytes / enough).clamp(1, LONGEST_STRIDE) as u32 }
}

/// One run's samples of the compared event.
pub struct Run {
    pub input: Loaded,
    /// 0 before the change, 1 after.
    pub side: usize,
    /// The cost of a period of 1.
    scale: f64,
    /// For lines of folded stacks that could not be split into samples, the likely period of one.
    likely_period: Option<f64>,
    total: Measure,
    /// All cost, over that of the samples whose stacks were read.
    pub stack_factor: f64,
    has_stacks: bool,
}

impl Run {
    /// `event` is `None` if the filter left no samples.
    pub fn new(mut input: Loaded, side: usize, event: Option<EventId>, unit: Unit, work: f64) -> Self {
        if input.profile.sampled_events().any(|other| Some(other) != event) {
            input.hits.iter_mut().for_each(|hits| hits.retain(|hit| Some(hit.event) == event));
        }
        // Folded stacks always count by their weights. The periods that were guessed for them only tell the noise.
        if unit == Unit::Samples && !input.is_folded() {
            input.hits.iter_mut().flatten().for_each(|hit| hit.period = 1);
        }
        let likely_period = input.is_folded().then(|| likely_period(&input.hits)).flatten();
        let (total, has_stacks) = Default::default();
        let scale = input.weight_of_period / work;
        let mut run = Self { input, side, scale, likely_period, total, stack_factor: 1.0, has_stacks };
        let (mut total, mut read, mut has_stacks) = (Measure::default(), 0.0, false);
        run.hits().for_each(|hit| {
            let measure = run.measure(hit);
            total += measure;
            read += if hit.stack == UNREAD { 0.0 } else { measure.cost };
            has_stacks |= hit.stack != UNREAD && hit.stack != StackId::default();
        });
        (run.total, run.has_stacks) = (total, has_stacks);
        run.stack_factor = if read > 0.0 { total.cost / read } else { 1.0 };
        run
    }

    pub fn profile(&self) -> &Profile {
        &self.input.profile
    }

    /// In time order.
    pub fn hits(&self) -> impl Iterator<Item = &Hit> {
        self.input.hits.iter().flatten()
    }

    pub fn total(&self) -> Measure {
        self.total
    }

    pub fn is_empty(&self) -> bool {
        self.total.samples == 0
    }

    /// Whether only a part of its stacks was read.
    pub fn is_thinned(&self) -> bool {
        self.stack_factor > 1.0
    }

    pub fn has_stacks(&self) -> bool {
        self.has_stacks
    }

    #[inline]
    pub fn measure(&self, hit: &Hit) -> Measure {
        self.measure_of(Cost::of(hit.period), 1.0)
    }

    /// Samples of about one size, each standing for `factor` times itself.
    #[inline]
    fn measure_of(&self, Cost { samples, period }: Cost, factor: f64) -> Measure {
        let (period, scale) = (period as f64, self.scale * factor);
        let each = self.likely_period.unwrap_or(if samples == 1 { period } else { period / samples as f64 });
        Measure { samples, cost: period * scale, squares: period * each * scale * scale }
    }
}

/// Most distinct stacks are rare, so a light line is likely to be one sample.
fn likely_period(hits: &[Vec<Hit>]) -> Option<f64> {
    let first = hits.iter().flatten().next()?.period;
    hits.iter().flatten().find(|hit| hit.period != first)?;
    let mut periods: Vec<u64> = hits.iter().flatten().map(|hit| hit.period).collect();
    let quartile = periods.len() / 4;
    Some(*periods.select_nth_unstable(quartile).1 as f64)
}

/// The runs, with their frames tied to the final rows.
pub struct Sampled {
    runs: Vec<Run>,
    grouping: Grouping,
    /// Each of the grouping's rows' position in the comparison.
    positions: Vec<u32>,
}

impl Sampled {
    pub fn new(runs: Vec<Run>, grouping: Grouping, order: &[usize]) -> Self {
        let mut positions = vec![0; grouping.row_count()];
        order.iter().zip(0..).for_each(|(&row, position)| positions[row] = position);
        Self { runs, grouping, positions }
    }

    pub fn for_each_path(&self, mut visit: impl FnMut(&SampledPath<'_>)) {
        let mut rows = Vec::new();
        for (index, run) in self.runs.iter().enumerate() {
            let (profile, map, mut tally) = (run.profile(), &self.grouping.maps[index], Tally::default());
            for (hit, stack) in run.hits().filter_map(|hit| Some((hit, hit.stack()?))) {
                tally.add(&Sample { frame: hit.frame, stack, ..Sample::default() }, hit.name, Cost::of(hit.period));
            }
            for group in tally.into_groups() {
                map.path(profile, group.key, group.frame, group.stack, &mut rows);
                rows.iter_mut().for_each(|row| *row = self.positions[*row as usize]);
                let has_thread = !run.input.is_folded() || map.has_thread_frame(group.key);
                visit(&SampledPath {
                    run: index,
                    thread: if has_thread { &map.threads[group.key.index()] } else { "" },
                    rows: &rows,
                    is_truncated: profile.stacks.end(group.stack).is_truncated(),
                    measure: run.measure_of(group.cost, run.stack_factor),
                });
            }
        }
    }
}
