//! Sums samples by their distinct stacks, so that later work is done once for each stack and not for each sample.

use foldhash::HashMap;

use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{Cost, EventId, FrameId, Id, Profile, Sample, StackId};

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
    /// The latest group of each stack, and of each frame that has no stack. Most samples find theirs here.
    by_stack: Vec<u32>,
    by_frame: Vec<u32>,
    /// The groups that have lost that place at least once.
    displaced: HashMap<(EventId, FrameId, StackId, K), u32>,
}

const NONE: u32 = u32::MAX;

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self { groups: Vec::new(), by_stack: Vec::new(), by_frame: Vec::new(), displaced: HashMap::default() }
    }
}

impl<K: Copy + Eq + std::hash::Hash> Tally<K> {
    /// Adds `cost` to the group of `sample` and `key`, and gives its position. Stack ids must be ones that last.
    #[inline]
    pub fn add(&mut self, sample: &Sample, key: K, cost: Cost) -> usize {
        let &Sample { event, frame, stack, .. } = sample;
        let has_stack = stack != StackId::default();
        let (latest, index) =
            if has_stack { (&mut self.by_stack, stack.index()) } else { (&mut self.by_frame, frame.index()) };
        if index >= latest.len() {
            latest.resize(index + 1, NONE);
        }
        let identity = |group: &Group<K>| (group.event, group.frame, group.stack, group.key);
        let (wanted, next) = ((event, frame, stack, key), self.groups.len() as u32);
        latest[index] = match self.groups.get(latest[index] as usize).map(identity) {
            Some(found) if found == wanted => latest[index],
            Some(found) => {
                self.displaced.insert(found, latest[index]);
                self.displaced.get(&wanted).copied().unwrap_or(next)
            }
            None => next,
        };
        match self.groups.get_mut(latest[index] as usize) {
            Some(group) => group.cost += cost,
            None => self.groups.push(Group { event, frame, stack, key, cost }),
        }
        latest[index] as usize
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
    let profile = input.load(needs, |_, batches| {
        for sample in batches.iter().flat_map(|batch| batch.samples.iter()) {
            tally.add(&sample, key(&sample), Cost::of(sample.period));
        }
        Ok(())
    })?;
    Ok((profile, tally.into_groups()))
}
