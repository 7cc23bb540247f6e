//! Follows functions that one build inlines and the other calls, which would otherwise look like two changes.
//!
//! With debug information the inlined code is given back to its function. Without, the function is counted in its
//! callers on both sides, if it is missing from one and they made up for that.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use perfdig_symbolizer::debug_info::{SourceDetail, source_frames};
use rayon::prelude::*;

use super::{Catalog, Matched, names};
use crate::diff::Judged;
use crate::diff::model::Verdict;
use crate::diff::samples::Run;
use crate::profile::{BinaryId, FrameId, Id};

/// Callers made up for a function if their own change is at least this much of its.
const MADE_UP: f64 = 0.5;
const NAMED_IN_NOTES: usize = 3;

/// How a frame counts.
pub enum Fate<'inlining> {
    /// As its function.
    Plain,
    /// As these inlined functions, innermost first, called by its own.
    Holds(&'inlining [u32]),
    /// As part of its caller.
    Dissolved,
}

/// The frames that do not simply count as their function.
pub struct Inlining {
    /// For each run, the functions that its frames hold and the other side calls.
    held: Vec<HashMap<FrameId, Vec<u32>>>,
    dissolved: HashSet<u32>,
    /// The families whose debug information was read, for each side.
    described: [HashSet<usize>; 2],
}

/// A frame, and the catalog's functions that run at it: its own, then the inlined ones from the outside in.
type Chain = (FrameId, Vec<u32>);

impl Inlining {
    pub fn none(runs: usize) -> Self {
        Self { held: vec![HashMap::default(); runs], dissolved: HashSet::default(), described: Default::default() }
    }

    pub(super) fn fate(&self, run: usize, frame: FrameId, function: u32) -> Fate<'_> {
        match self.held[run].get(&frame) {
            Some(inlined) => Fate::Holds(inlined),
            None if self.dissolved.contains(&function) => Fate::Dissolved,
            None => Fate::Plain,
        }
    }

    /// Reads the binaries that were rebuilt and in which something changed. Returns whether any frame is affected.
    pub(in crate::diff) fn read_debug_information(
        &mut self,
        runs: &[Run],
        catalog: &Catalog,
        judged: &Judged,
        notes: &mut Vec<String>,
    ) -> bool {
        // Inlined frames in folded stacks move so many functions that none may stand out, so any difference counts.
        let differs = |function: u32| {
            judged
                .grouping
                .row_of(function)
                .is_some_and(|row| Verdict::of_interval(judged.estimates[row].interval).is_change())
        };
        let changed = (0..).zip(catalog.functions.iter()).filter(|&(function, _)| {
            verdict(judged, function).is_change() || (catalog.has_folded && differs(function))
        });
        let suspects: HashSet<usize> = changed
            .map(|(_, function)| function.family)
            .filter(|&family| catalog.has_folded || !catalog.families[family].is_one_build())
            .collect();
        if suspects.is_empty() {
            return false;
        }
        let chains: Vec<Vec<Chain>> =
            runs.par_iter().enumerate().map(|(index, run)| read_chains(index, run, catalog, &suspects)).collect();
        let mut nested: [HashSet<(u32, u32)>; 2] = Default::default();
        for (side, chain) in chains
            .iter()
            .enumerate()
            .flat_map(|(run, all)| all.iter().map(move |(_, chain)| (catalog.side_of(run), chain)))
        {
            self.described[side].insert(catalog.functions[chain[0] as usize].family);
            for (position, &outer) in chain.iter().enumerate() {
                nested[side].extend(chain[position + 1..].iter().map(|&inner| (outer, inner)));
            }
        }
        let (presence, mut followed) = (catalog.presence(), BTreeSet::new());
        for (run, chains) in chains.into_iter().enumerate() {
            let other = 1 - catalog.side_of(run);
            for (frame, chain) in chains {
                let mut called = vec![chain[0]];
                for &inner in &chain[1..] {
                    let outer = called[called.len() - 1];
                    if presence[inner as usize][other] && !nested[other].contains(&(outer, inner)) {
                        called.push(inner);
                    }
                }
                if called.len() > 1 {
                    followed.extend(called[1..].iter().filter(|&&function| verdict(judged, function).is_change()));
                    self.held[run].insert(frame, called[1..].iter().rev().copied().collect());
                }
            }
        }
        if !followed.is_empty() {
            notes.push(format!(
                "code inlined on one side only is counted in its own function: {}",
                list(catalog, followed)
            ));
        }
        self.held.iter().any(|held| !held.is_empty())
    }

    /// Returns whether any function is now counted in its callers.
    pub(in crate::diff) fn infer_from_callers(
        &mut self,
        runs: &[Run],
        catalog: &Catalog,
        judged: &Judged,
        notes: &mut Vec<String>,
    ) -> bool {
        let presence = catalog.presence();
        let may_be_inlined = |&function: &u32| {
            let Some(lacking) = presence[function as usize].iter().position(|is_there| !is_there) else { return false };
            let is_described = self.described[lacking].contains(&catalog.functions[function as usize].family);
            matches!(verdict(judged, function), Verdict::New | Verdict::Gone)
                && !is_described
                && !catalog.family_of(function).is_one_build()
        };
        let missing: BTreeSet<u32> = (0..presence.len() as u32).filter(may_be_inlined).collect();
        let callers = callers_of(&missing, runs, catalog);
        let estimate =
            |function: u32| judged.grouping.row_of(function).map(|row| judged.estimates[row]).unwrap_or_default();
        for (&function, callers) in &callers {
            let lost = -estimate(function).own;
            let gained = callers.iter().map(|&caller| estimate(caller)).filter(|caller| {
                let is_certain = caller.own_interval[0] * lost > 0.0 && caller.own_interval[1] * lost > 0.0;
                is_certain && caller.samples != [0; 2]
            });
            if gained.map(|caller| caller.own).sum::<f64>() / lost >= MADE_UP {
                self.dissolved.insert(function);
            }
        }
        if !self.dissolved.is_empty() {
            let names = list(catalog, self.dissolved.iter().copied().collect());
            notes.push(format!(
                "probably inlined on one side, so counted in the caller on both (--no-inline keeps apart): {names}"
            ));
        }
        !self.dissolved.is_empty()
    }
}

fn verdict(judged: &Judged, function: u32) -> Verdict {
    judged.grouping.row_of(function).map(|row| judged.estimates[row].verdict).unwrap_or_default()
}

fn list(catalog: &Catalog, functions: BTreeSet<u32>) -> String {
    let names: Vec<&str> = functions.iter().take(NAMED_IN_NOTES).map(|&function| catalog.name_of(function)).collect();
    match functions.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// The chains of a run's frames in the `suspects`, where there is debug information.
fn read_chains(index: usize, run: &Run, catalog: &Catalog, suspects: &HashSet<usize>) -> Vec<Chain> {
    let profile = run.profile();
    let family_at = |frame| catalog.functions[catalog.function_at(index, run, frame) as usize].family;
    let mut frames: BTreeMap<BinaryId, Vec<FrameId>> = BTreeMap::new();
    for (id, frame) in profile.frames.entries().filter(|&(id, _)| suspects.contains(&family_at(id))) {
        frames.entry(profile.mappings[frame.mapping].binary).or_default().push(id);
    }
    let known = |family: usize, name: &str| {
        let number =
            |family| catalog.functions.find(&Matched { family, name: names::matched(name, catalog.has_folded) });
        // The first family is that of no binary, to which the functions of folded stacks belong.
        number(family).or_else(|| number(0))
    };
    let mut chains = Vec::new();
    for (binary, frames) in frames {
        let Some(files) = &profile.binaries[binary].files else { continue };
        let place = |&frame: &FrameId| {
            let frame = &profile.frames[frame];
            profile.mappings[frame.mapping].place(frame.lookup_address())
        };
        let places: Vec<_> = frames.iter().map(place).collect();
        let sources = source_frames(files, &places, SourceDetail { inlined: true, lines: false });
        for (frame, sources) in frames.into_iter().zip(sources).filter(|(_, sources)| !sources.is_empty()) {
            let inlined =
                sources.iter().rev().skip(1).filter_map(|source| known(family_at(frame), source.name.as_ref()?));
            chains.push((frame, [catalog.function_at(index, run, frame)].into_iter().chain(inlined).collect()));
        }
    }
    chains
}

/// For each of `functions` that was sampled, its nearest callers in the same binary that are not among them.
fn callers_of(functions: &BTreeSet<u32>, runs: &[Run], catalog: &Catalog) -> BTreeMap<u32, BTreeSet<u32>> {
    let mut callers: BTreeMap<u32, BTreeSet<u32>> = BTreeMap::new();
    let family = |function: u32| catalog.functions[function as usize].family;
    for (index, run) in runs.iter().enumerate().filter(|_| !functions.is_empty()) {
        let is_wanted: Vec<bool> =
            catalog.of_function[index].iter().map(|function| functions.contains(function)).collect();
        let is_wanted = |frame: FrameId| is_wanted[run.profile().frames[frame].call.function.index()];
        for (hit, stack) in
            run.hits().filter_map(|hit| Some((hit, hit.stack()?))).filter(|(hit, _)| is_wanted(hit.frame))
        {
            let caller = run.profile().path(hit.frame, stack).find(|&frame| !is_wanted(frame));
            let [leaf, caller] = [Some(hit.frame), caller].map(|frame| Some(catalog.function_at(index, run, frame?)));
            if let Some((leaf, caller)) = leaf.zip(caller).filter(|&(leaf, caller)| family(leaf) == family(caller)) {
                callers.entry(leaf).or_default().insert(caller);
            }
        }
    }
    callers
}
