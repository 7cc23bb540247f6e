//! Boils stacks down to paths, which keep only what rows and call graphs tell apart, and stores each path once.

use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use hashbrown::HashTable;

use super::keys::Aspect;
use super::options::{GraphKey, Order};
use super::plan::Plan;
use super::sites::{SiteId, Sites, Spot};
use crate::needs::Unnamed;
use crate::profile::{FrameId, Id, Lists, MappingId, Profile};

/// An index of [`Steps::meanings`]. A bare number, so that paths can be hashed and compared as bytes.
pub(super) type Step = u32;

/// What one step of a path is to the rows and to the call graphs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Meaning {
    pub site: SiteId,
    /// One of [`Steps::nodes`].
    pub node: SiteId,
}

/// Turns frames into steps.
pub(super) struct Steps {
    pub meanings: Vec<Meaning>,
    /// What call graphs tell apart.
    pub nodes: Sites,
    ids: HashMap<Meaning, Step>,
    /// The step of the function that holds each frame.
    outer: Vec<Step>,
    /// All steps of each frame, innermost first. Filled only if there can be more than one.
    with_inlined: Option<Lists<Step>>,
}

impl Steps {
    pub fn new(plan: &Plan) -> Self {
        let aspects = match plan.graph.key {
            _ if !plan.has_graphs() => vec![],
            GraphKey::Function => vec![Aspect::Symbol],
            GraphKey::Address => vec![Aspect::SymbolOffset],
            GraphKey::SourceLine => vec![Aspect::Symbol, Aspect::SourceLine],
        };
        let (meanings, ids, outer) = Default::default();
        let with_inlined = plan.needs().inlined.then(Lists::default);
        Self { meanings, nodes: Sites::for_graphs(aspects, plan), ids, outer, with_inlined }
    }

    /// Finds the steps of the frames that are new. `sites` must have caught up.
    pub fn add_frames(&mut self, profile: &Profile, sites: &mut Sites) {
        self.nodes.catch_up(profile);
        for frame in (self.outer.len()..profile.frames.len()).map(FrameId::from_index) {
            let mut step_of = |call| {
                let spot = Spot { frame, call, is_on_stack: true };
                let meaning = Meaning { site: sites.of_spot(profile, spot), node: self.nodes.of_spot(profile, spot) };
                *self.ids.entry(meaning).or_insert_with(|| {
                    self.meanings.push(meaning);
                    self.meanings.len() as Step - 1
                })
            };
            self.outer.push(step_of(profile.frames[frame].call));
            if let Some(lists) = &mut self.with_inlined {
                lists.push(profile.calls(frame).map(step_of));
            }
        }
    }

    /// Replaces `path` with the steps of `frames`, which are leaf first.
    #[inline]
    pub fn fill(&self, profile: &Profile, frames: &[FrameId], order: Order, path: &mut Vec<Step>) {
        path.clear();
        match &self.with_inlined {
            Some(lists) if !profile.inlined.is_empty() => {
                frames.iter().for_each(|frame| path.extend(lists.get(frame.index()).iter().copied()));
            }
            _ => path.extend(frames.iter().map(|frame| self.outer[frame.index()])),
        }
        if order == Order::Caller {
            path.reverse();
        }
    }
}

/// The part of a stack that the report goes by.
#[inline]
pub(super) fn used_frames<'stack>(profile: &Profile, plan: &Plan, frames: &'stack [FrameId]) -> &'stack [FrameId] {
    let mut frames = &frames[..frames.len().min(plan.options.max_stack.unwrap_or(usize::MAX))];
    // A chain of frame pointers tends to end in words that are no addresses at all.
    while let [callees @ .., root] = frames
        && !callees.is_empty()
        && plan.unnamed == Unnamed::Function
        && profile.frames[*root].mapping == MappingId::default()
    {
        frames = callees;
    }
    frames
}

/// Names a path in [`Paths`]. The default is the empty one. Ids depend on the timing of threads.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct PathId(u32);

const SHARDS: usize = 256;

#[derive(Default)]
struct Shard {
    paths: Vec<Box<[Step]>>,
    /// Positions in `paths`, with the hashes that place them.
    index: HashTable<(u32, u32)>,
}

/// The distinct paths, while all threads add to them.
pub(super) struct PathTable {
    shards: Vec<Mutex<Shard>>,
    hasher: foldhash::fast::RandomState,
}

impl Default for PathTable {
    fn default() -> Self {
        Self { shards: (0..SHARDS).map(|_| Mutex::default()).collect(), hasher: Default::default() }
    }
}

impl PathTable {
    pub fn intern(&self, path: &[Step]) -> PathId {
        if path.is_empty() {
            return PathId::default();
        }
        let hash = self.hasher.hash_one(path);
        let (shard_number, hash) = ((hash >> 32) as usize % SHARDS, hash as u32);
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let Shard { paths, index } = &mut *self.shards[shard_number].lock().unwrap_or_else(PoisonError::into_inner);
        let is_same = |&(position, other): &(u32, u32)| other == hash && *paths[position as usize] == *path;
        let entry = index.entry(spread(hash), is_same, |&(_, hash)| spread(hash)).or_insert_with(|| {
            paths.push(path.into());
            (paths.len() as u32 - 1, hash)
        });
        PathId((entry.get().0 + 1) * SHARDS as u32 + shard_number as u32)
    }

    pub fn finish(self) -> Paths {
        let paths = |shard: Mutex<Shard>| shard.into_inner().unwrap_or_else(PoisonError::into_inner).paths;
        Paths(self.shards.into_iter().map(paths).collect())
    }
}

/// The distinct paths.
pub(super) struct Paths(Vec<Vec<Box<[Step]>>>);

impl Paths {
    #[inline]
    pub fn get(&self, PathId(id): PathId) -> &[Step] {
        let position = (id as usize / SHARDS).checked_sub(1);
        position.map_or(&[], |position| &self.0[id as usize % SHARDS][position])
    }
}
