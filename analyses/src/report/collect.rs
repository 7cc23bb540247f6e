//! Sums the passing samples, on all threads, into groups that agree in everything that the report can show.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use perfdig_parser::{CpuMode, prefetch};
use rayon::prelude::*;

use super::context::{Contexts, Item, take_number};
use super::parallelism::Running;
use super::path_order;
use super::paths::{PathId, PathTable, Paths, Unit};
use super::plan::{Plan, Weighing};
use super::scopes::{ScopeId, Scopes};
use super::sites::{SiteId, Sites};
use super::steps::{Steps, used_frames};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{Batch, Cost, EventId, NameId, Profile, StackId, ThreadId};

/// Samples that no row or call graph tells apart.
#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    pub event: EventId,
    pub scope: ScopeId,
    pub mode: CpuMode,
    /// How many threads were running.
    pub parallelism: u16,
    /// Where Self goes.
    pub site: SiteId,
    pub path: PathId,
    pub cost: Cost,
}

impl Group {
    /// Groups of one section share all rows' keys but those about code.
    pub fn section(&self) -> (EventId, ScopeId) {
        (self.event, self.scope)
    }
}

/// How many groups ahead their paths are fetched.
const PATHS_AHEAD: usize = 8;
/// How many samples ahead the sums of their sites are.
const SITES_AHEAD: usize = 16;

pub(super) struct Collected {
    /// By section and, if there are call graphs, by path. Equal groups may follow each other.
    pub groups: Vec<Group>,
    pub scopes: Scopes,
    pub sites: Sites,
    pub steps: Steps,
    pub paths: Paths,
}

impl Collected {
    /// Each of `groups` with its path. Those lie all over memory, so each is fetched before its turn.
    #[inline]
    pub fn with_paths<'all>(&'all self, groups: &'all [Group]) -> impl Iterator<Item = (&'all Group, &'all [Unit])> {
        groups.iter().enumerate().map(|(index, group)| {
            groups.get(index + PATHS_AHEAD).inspect(|coming| self.paths.prefetch(coming.path));
            (group, self.paths.get(group.path))
        })
    }
}

/// What all threads read while they sum.
struct Tables<'plan> {
    plan: &'plan Plan,
    contexts: Contexts,
    sites: Sites,
    steps: Steps,
    paths: PathTable,
}

/// One thread's sums. The alignment keeps threads off each other's cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Sums {
    contexts: HashMap<Box<[u8]>, u32>,
    /// A short cut to `contexts` where they depend on nothing but head, thread and name. Most reports are such.
    by_thread: HashMap<(u64, ThreadId, NameId), u32>,
    latest_thread: Option<((u64, ThreadId, NameId), u32)>,
    costs: HashMap<Slot, Cost>,
    /// For each site, the context that it last had with no path, and the cost since. That spares flat reports the hash.
    by_site: Vec<(u32, Cost)>,
    // Room to work in.
    context: Vec<u8>,
    path: Vec<Unit>,
    pending: Vec<(Slot, u64)>,
}

/// A context, a site and a path.
type Slot = (u32, SiteId, PathId);

impl Sums {
    /// Each stage is a loop of its own, so that the processor can wait for many cache misses at once.
    fn add_batch(&mut self, tables: &Tables<'_>, profile: &Profile, batch: &Batch, mut running: Running) {
        let plan = tables.plan;
        let sites: Vec<SiteId> = batch.samples.frames().map(|frame| tables.sites.of_frame(frame)).collect();
        self.by_site.resize(tables.sites.count(), Default::default());
        let has_paths = batch.samples.stacks().any(|stack| stack != StackId::default());
        if !has_paths && matches!(plan.weighing, Weighing::Period) {
            for ((index, sample), site) in batch.samples.iter().enumerate().zip(&sites) {
                sites.get(index + SITES_AHEAD).inspect(|coming| prefetch(&self.by_site, coming.0 as usize));
                let item =
                    Item { batch, index, sample, branch: None, parallelism: running.at(batch, index), frames: &[] };
                let context = self.context_of(tables, profile, &item);
                self.add_without_path(context, *site, sample.period);
            }
            return;
        }
        let mut room = Vec::new();
        for ((index, sample), site) in batch.samples.iter().enumerate().zip(sites) {
            prefetch(&self.by_site, site.0 as usize);
            let (mut frames, mut path) = (&[][..], PathId::default());
            if sample.stack != StackId::default() {
                frames = used_frames(profile, plan, profile.stacks.frames(sample.stack).joined(&mut room));
                if plan.keeps_paths() {
                    tables.steps.fill(profile, frames, plan.stack_order, &mut self.path);
                    path = tables.paths.intern(&self.path);
                }
            }
            let item = Item { batch, index, sample, branch: None, parallelism: running.at(batch, index), frames };
            let weight = match &plan.weighing {
                Weighing::Period => Some(sample.period),
                Weighing::Field(_) => tables.contexts.payloads.weight(sample.event, batch.payloads.get(index)),
                // A processor that gives no latency still made the access.
                Weighing::Memory => Some(batch.details[index].weight.max(1)),
                Weighing::Branches => {
                    self.note_branches(tables, profile, item, path);
                    continue;
                }
            };
            if let Some(weight) = weight {
                let context = self.context_of(tables, profile, &item);
                self.pending.push(((context, site, path), weight));
            }
        }
        let mut pending = std::mem::take(&mut self.pending);
        for (slot @ (context, site, path), weight) in pending.drain(..) {
            if path == PathId::default() {
                self.add_without_path(context, site, weight);
            } else {
                *self.costs.entry(slot).or_default() += Cost::of(weight);
            }
        }
        self.pending = pending;
    }

    #[inline(always)]
    fn add_without_path(&mut self, context: u32, site: SiteId, weight: u64) {
        let (latest, cost) = &mut self.by_site[site.0 as usize];
        if *latest != context && cost.samples > 0 {
            *self.costs.entry((*latest, site, PathId::default())).or_default() += std::mem::take(cost);
        }
        (*latest, *cost) = (context, *cost + Cost::of(weight));
    }

    /// Moves what is still in `by_site` to `costs`.
    fn settled(mut self) -> Self {
        for ((context, cost), site) in self.by_site.drain(..).zip(0..).filter(|((_, cost), _)| cost.samples > 0) {
            *self.costs.entry((context, SiteId(site), PathId::default())).or_default() += cost;
        }
        self
    }

    /// As in perf, keys that name no end of a branch are about its target.
    fn note_branches(&mut self, tables: &Tables<'_>, profile: &Profile, mut item: Item<'_>, path: PathId) {
        let is_named = |frame| profile.function_at(frame).is_named();
        for &branch in item.batch.branches.get(item.index) {
            if !tables.plan.filter.hide_unresolved || (is_named(branch.from) && is_named(branch.to)) {
                item.branch = Some(branch);
                let context = self.context_of(tables, profile, &item);
                self.pending.push(((context, tables.sites.of_frame(branch.to), path), 1));
            }
        }
    }

    #[inline(always)]
    fn context_of(&mut self, tables: &Tables<'_>, profile: &Profile, item: &Item<'_>) -> u32 {
        let sample = &item.sample;
        // What every report tells apart comes first.
        let head = u64::from(sample.event.0) << 32 | u64::from(item.parallelism) << 16 | sample.mode as u64;
        if !tables.contexts.depend_on_thread_alone {
            return self.search(tables, profile, head, item);
        }
        let key = (head, sample.thread, sample.name);
        if let Some((_, context)) = self.latest_thread.filter(|&(latest, _)| latest == key) {
            return context;
        }
        let context = self.by_thread.get(&key).copied().unwrap_or_else(|| {
            let context = self.search(tables, profile, head, item);
            self.by_thread.insert(key, context);
            context
        });
        self.latest_thread = Some((key, context));
        context
    }

    fn search(&mut self, tables: &Tables<'_>, profile: &Profile, head: u64, item: &Item<'_>) -> u32 {
        self.context.clear();
        self.context.extend_from_slice(&head.to_le_bytes());
        tables.contexts.pack(profile, item, &mut self.context);
        self.contexts.get(&self.context[..]).copied().unwrap_or_else(|| {
            let next = self.contexts.len() as u32;
            self.contexts.insert(self.context[..].into(), next);
            next
        })
    }
}

pub(super) fn collect(
    input: Input,
    plan: &Plan,
    needs: &Needs,
    mut watch: impl FnMut(&Profile, &[Batch]) + Send,
) -> Result<(Profile, Collected), Error> {
    let aspects = plan.keys.iter().filter_map(|key| key.kind.running_aspect()).collect();
    let (contexts, sites, steps) = (Contexts::new(plan), Sites::for_rows(aspects, plan), Steps::new(plan));
    let mut tables = Tables { plan, contexts, sites, steps, paths: PathTable::default() };
    let sums: Vec<Mutex<Sums>> = (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect();
    let mut running = Running::at_start(input.header());
    let profile = input.load(needs, |profile, batches| {
        watch(profile, batches);
        if needs.payloads {
            tables.contexts.payloads.catch_up(profile, plan, batches);
        }
        tables.contexts.catch_up(profile);
        tables.sites.add_frames(profile);
        if plan.keeps_paths() {
            tables.steps.add_frames(profile, &mut tables.sites);
        }
        let starts: Vec<Running> = batches.iter().map(|batch| running.pass(batch)).collect();
        batches.par_iter().zip(starts).with_max_len(1).for_each(|(batch, running)| {
            let own = &sums[rayon::current_thread_index().unwrap_or(0) % sums.len()];
            own.lock().unwrap_or_else(PoisonError::into_inner).add_batch(&tables, profile, batch, running);
        });
        Ok(())
    })?;

    let sums =
        sums.into_iter().map(|sums| sums.into_inner().unwrap_or_else(PoisonError::into_inner).settled()).collect();
    let (mut groups, scopes) = merge(sums, &tables.contexts, &profile);
    let paths = tables.paths.finish();
    groups.par_sort_unstable_by_key(Group::section);
    if plan.has_graphs() {
        let sections = groups.par_chunk_by_mut(|left, right| left.section() == right.section());
        sections.for_each(|section| path_order::sort(section, &paths));
    }
    Ok((profile, Collected { groups, scopes, sites: tables.sites, steps: tables.steps, paths }))
}

/// Joins the threads' sums.
fn merge(sums: Vec<Sums>, contexts: &Contexts, profile: &Profile) -> (Vec<Group>, Scopes) {
    let (mut heads, mut packed) = (Vec::new(), Vec::new());
    for sums in &sums {
        let mut by_number = vec![&[][..]; sums.contexts.len()];
        sums.contexts.iter().for_each(|(context, &number)| by_number[number as usize] = context);
        heads.extend(by_number.iter_mut().map(take_number));
        packed.append(&mut by_number);
    }
    let (scopes, ids) = Scopes::of(&packed, contexts, profile);
    let mut meanings = heads.into_iter().zip(ids);
    let mut groups = Vec::with_capacity(sums.iter().map(|sums| sums.costs.len()).sum());
    for sums in sums {
        let meanings: Vec<_> = meanings.by_ref().take(sums.contexts.len()).collect();
        groups.extend(sums.costs.into_iter().map(|((context, site, path), cost)| {
            let (head, scope) = meanings[context as usize];
            let (event, mode) = (EventId((head >> 32) as u32), CpuMode::from_misc(head as u16));
            Group { event, scope, mode, parallelism: (head >> 16) as u16, site, path, cost }
        }));
    }
    (groups, scopes)
}
