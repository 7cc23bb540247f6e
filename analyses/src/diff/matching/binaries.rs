//! Finds which binaries of different runs are the same program or library, whatever they are called.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use perfdig_parser::BuildId;

use super::{cut_as_comm, names};
use crate::diff::samples::Run;
use crate::profile::{Binary, Id, Origin};

/// Two binaries are one if they spend this much of their samples in functions of the same names.
const SAME_PROGRAM: f64 = 0.5;
/// If the named share of a binary's samples differs by this much between runs, some of them lack its symbols.
const UNEQUAL_NAMING: f64 = 0.6;
const FEWEST_SAMPLES: u64 = 10;

/// One program or library, in all runs.
#[derive(Clone)]
pub struct Family {
    /// Its name in the latest run that has it.
    pub name: String,
    pub origin: Origin,
    /// All that it is called.
    pub aliases: Vec<String>,
    /// Whether it is the busiest program of some run.
    is_main: bool,
    builds: Vec<Option<BuildId>>,
    /// For each run that has it, its samples and those of them with a function name.
    samples: BTreeMap<usize, (u64, u64)>,
    /// The samples in each named function.
    functions: HashMap<String, u64>,
}

impl Family {
    /// Whether addresses mean the same in all runs.
    pub fn is_one_build(&self) -> bool {
        self.builds.len() == 1 && self.builds[0].is_some()
    }

    /// Whether it is known to differ between runs.
    pub fn is_rebuilt(&self) -> bool {
        self.builds.len() > 1
    }

    /// Whether some runs have its symbols and others do not, so that its functions cannot be matched.
    pub fn is_unequally_named(&self) -> bool {
        let measured = self.samples.values().filter(|&&(all, _)| all >= FEWEST_SAMPLES);
        let shares = measured.map(|&(all, named)| named as f64 / all as f64);
        let (least, most) = shares.fold((1.0, 0.0), |(least, most), share| (share.min(least), share.max(most)));
        // One build can spend its time in a named function in one run and an unnamed one in the next.
        most - least > UNEQUAL_NAMING && (!self.is_one_build() || least == 0.0)
    }

    /// The share of its named samples in functions that `other` has too.
    fn overlap(&self, other: &Self) -> f64 {
        let common = self.functions.iter().filter(|(name, _)| other.functions.contains_key(*name));
        common.map(|(_, samples)| samples).sum::<u64>() as f64 / self.functions.values().sum::<u64>().max(1) as f64
    }

    /// How likely `other` is this one under another name, or `None` if it is not.
    fn likeness(&self, other: &Self) -> Option<f64> {
        if self.origin != other.origin || self.samples.keys().any(|run| other.samples.contains_key(run)) {
            return None;
        }
        let is_same_build = self.builds.iter().any(|build| build.is_some() && other.builds.contains(build));
        let overlap = self.overlap(other).max(other.overlap(self));
        let is_same_stem = names::binary(&self.name) == names::binary(&other.name);
        let is_alike = is_same_build || is_same_stem || overlap >= SAME_PROGRAM || (self.is_main && other.is_main);
        is_alike.then(|| 4.0 * f64::from(is_same_build) + f64::from(is_same_stem) + overlap)
    }

    fn absorb(&mut self, later: Self) {
        self.name = later.name;
        self.aliases.extend(later.aliases);
        later.builds.into_iter().for_each(|build| self.add_build(build));
        self.samples.extend(later.samples);
        self.functions.extend(later.functions);
    }

    fn add_build(&mut self, build: Option<BuildId>) {
        if !self.builds.contains(&build) {
            self.builds.push(build);
        }
    }
}

/// Generated code is named after its process, which is new in every run.
fn lasting_name(binary: &Binary) -> &str {
    match binary.name.as_str() {
        name if binary.origin == Origin::Jit || name.starts_with("jitted-") => "[JIT]",
        "[kernel.vmlinux]" => "[kernel.kallsyms]",
        name if name.starts_with("bpf_prog_") => "[bpf]",
        name => name,
    }
}

/// The families, and for each run each binary's. `names` holds the matched name of each run's functions.
pub fn families(runs: &[Run], names: &[Vec<String>]) -> (Vec<Family>, Vec<Vec<usize>>) {
    let (by_name, mut of_binary) = families_by_name(runs, names);
    let (mut families, mut moved_to): (Vec<Family>, Vec<usize>) = Default::default();
    // Only a family that some run lacks can have another name there.
    let mut incomplete = BTreeSet::new();
    for family in by_name {
        let is_incomplete = family.samples.len() < runs.len();
        let candidates = incomplete.iter().filter(|_| is_incomplete);
        let alike = candidates.filter_map(|&known: &usize| Some((families[known].likeness(&family)?, known)));
        if let Some((_, known)) = alike.max_by(|left, right| left.0.total_cmp(&right.0)) {
            families[known].absorb(family);
            moved_to.push(known);
        } else {
            incomplete.extend(is_incomplete.then_some(families.len()));
            moved_to.push(families.len());
            families.push(family);
        }
    }
    of_binary.iter_mut().flatten().for_each(|family| *family = moved_to[*family]);
    (families, of_binary)
}

fn families_by_name(runs: &[Run], names: &[Vec<String>]) -> (Vec<Family>, Vec<Vec<usize>>) {
    let (mut families, mut by_name): (Vec<Family>, HashMap<&str, usize>) = Default::default();
    let mut of_binary = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let profile = run.profile();
        let family_of = |(binary, (all, unnamed)): (_, (u64, u64))| {
            let name = lasting_name(binary);
            let position = *by_name.entry(name).or_insert_with(|| {
                let (builds, samples, functions) = Default::default();
                let (name, aliases) = (name.to_owned(), vec![name.to_owned()]);
                families.push(Family {
                    name,
                    origin: binary.origin,
                    aliases,
                    is_main: false,
                    builds,
                    samples,
                    functions,
                });
                families.len() - 1
            });
            families[position].add_build(binary.build_id);
            let samples = families[position].samples.entry(index).or_default();
            *samples = (samples.0 + all, samples.1 + all - unnamed);
            position
        };
        let positions: Vec<usize> = profile.binaries.iter().zip(profile.samples_by_binary()).map(family_of).collect();
        let is_program = |binary: &Binary| {
            binary.origin == Origin::User && profile.names.iter().any(|thread| thread.text == cut_as_comm(&binary.name))
        };
        let programs = profile.binaries.iter().zip(&positions).filter(|(binary, _)| is_program(binary));
        if let Some((_, &main)) = programs.max_by_key(|&(_, &family)| families[family].samples[&index].0) {
            families[main].is_main = true;
        }
        let mut samples = vec![0; profile.functions.len()];
        for (frame, count) in profile.frames.iter().zip(&profile.totals.samples_by_frame) {
            samples[frame.call.function.index()] += count;
        }
        for (id, function) in profile.functions.entries().filter(|(_, function)| function.is_named()) {
            let functions = &mut families[positions[function.binary.index()]].functions;
            *functions.entry(names[index][id.index()].clone()).or_default() += samples[id.index()];
        }
        of_binary.push(positions);
    }
    (families, of_binary)
}
