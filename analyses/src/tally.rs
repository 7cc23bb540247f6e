//! Sums samples by their distinct stacks, so that later work is done once for each stack and not for each sample.

use foldhash::HashMap;
use perfdig_parser::prefetch;

use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{Cost, EventId, FrameId, Id, Profile, Sample, Samples, StackId};

/// The samples that share an event, a sampled address, a stack and a key of the caller's.
#[derive(Clone, Copy, Debug)]
pub struct Group<K> {
    /// Their event.
    pub event: EventId,
    /// Their sampled address.
    pub frame: FrameId,
    /// Their stack.
    pub stack: StackId,
    /// What else the caller tells apart.
    pub key: K,
    /// Their number and the sum of their periods.
    pub cost: Cost,
}

/// Collects [`Group`]s in the order of their first samples.
pub struct Tally<K> {
    groups: Vec<Group<K>>,
    /// The first group of each stack, and of each frame that has no stack. Most samples find theirs here.
    by_stack: Vec<First>,
    by_frame: Vec<First>,
    /// The number of each event and key, and the one asked for last.
    sections: HashMap<(EventId, K), u32>,
    latest: Option<((EventId, K), u32)>,
    /// The other groups, by section. A short-lived thread thus works on a small table that stays in the cache.
    others: Vec<HashMap<(FrameId, StackId), u32>>,
}

#[derive(Clone, Copy)]
struct First {
    section: u32,
    frame: FrameId,
    group: u32,
}

const NONE: u32 = u32::MAX;
/// How many samples ahead their places are fetched.
const LOOKAHEAD: usize = 12;

impl<K> Default for Tally<K> {
    fn default() -> Self {
        let (groups, by_stack, by_frame, sections, others) = Default::default();
        Self { groups, by_stack, by_frame, sections, latest: None, others }
    }
}

impl<K: Copy + Eq + std::hash::Hash> Tally<K> {
    /// Adds `cost` to the group of `sample` and `key`, and gives its position. Stack ids must be ones that last.
    #[inline]
    pub fn add(&mut self, sample: &Sample, key: K, cost: Cost) -> usize {
        let &Sample { event, frame, stack, .. } = sample;
        let (section, next) = (self.section((event, key)), self.groups.len() as u32);
        let has_stack = stack != StackId::default();
        let (firsts, index) =
            if has_stack { (&mut self.by_stack, stack.index()) } else { (&mut self.by_frame, frame.index()) };
        if index >= firsts.len() {
            firsts.resize(index + 1024, First { section: NONE, frame, group: NONE });
        }
        let first = &mut firsts[index];
        if first.group == NONE {
            *first = First { section, frame, group: next };
        }
        let position = if (first.section, first.frame) == (section, frame) {
            first.group
        } else {
            *self.others[section as usize].entry((frame, stack)).or_insert(next)
        };
        match self.groups.get_mut(position as usize) {
            Some(group) => group.cost += cost,
            None => self.groups.push(Group { event, frame, stack, key, cost }),
        }
        position as usize
    }

    #[inline]
    fn section(&mut self, section: (EventId, K)) -> u32 {
        let known = self.latest.filter(|&(latest, _)| latest == section).map(|(_, number)| number);
        known.unwrap_or_else(|| {
            let number = *self.sections.entry(section).or_insert_with(|| {
                self.others.push(HashMap::default());
                self.others.len() as u32 - 1
            });
            self.latest.insert((section, number)).1
        })
    }

    /// Speeds up adding the samples that follow the one at `row`.
    #[inline]
    pub fn look_ahead(&self, samples: &Samples, row: usize) {
        prefetch(&self.by_stack, samples.stack_after(row, 2 * LOOKAHEAD).index());
        if let Some(first) = self.by_stack.get(samples.stack_after(row, LOOKAHEAD).index()) {
            prefetch(&self.groups, first.group as usize);
        }
    }

    /// The groups.
    pub fn into_groups(self) -> Vec<Group<K>> {
        self.groups
    }
}

/// Loads `input` and sums its samples, keeping apart those for which `key` differs.
pub fn tally<K: Copy + Eq + std::hash::Hash + Send>(
    input: Input,
    needs: &Needs,
    key: impl Fn(&Sample) -> K + Sync,
) -> Result<(Profile, Vec<Group<K>>), Error> {
    let mut tally = Tally::default();
    let mut profile = input.load(needs, |_, batches| {
        for samples in batches.iter().map(|batch| &batch.samples) {
            for (row, sample) in samples.iter().enumerate() {
                tally.look_ahead(samples, row);
                tally.add(&sample, key(&sample), Cost::of(sample.period));
            }
        }
        Ok(())
    })?;
    profile.stacks.stop_interning();
    Ok((profile, tally.into_groups()))
}
