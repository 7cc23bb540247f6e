//! Matches functions across runs and builds, and groups samples into rows that all runs share.

mod binaries;
mod grouping;
mod inlining;
mod names;

use foldhash::HashMap;
use rayon::prelude::*;

use self::binaries::Family;
pub use self::grouping::{Grouping, RowMap};
pub use self::inlining::Inlining;
use super::model::UNKNOWN;
use super::samples::Run;
use crate::numbering::Numbering;
use crate::profile::{FrameId, Function, FunctionKind, Id, Origin, Profile};

/// The kernel keeps this many bytes of a thread's name.
const COMM_LENGTH: usize = 15;

/// A function of any run.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Matched {
    family: usize,
    name: String,
}

/// The binaries and functions of all runs, with one number for those that match.
pub struct Catalog {
    /// How many of the runs are before the change.
    runs_before: usize,
    has_folded: bool,
    families: Vec<Family>,
    functions: Numbering<Matched>,
    /// For each run, the number of each of its functions.
    of_function: Vec<Vec<u32>>,
}

impl Catalog {
    pub fn new(runs: &[Run], runs_before: usize, notes: &mut Vec<String>) -> Self {
        let has_folded = runs.iter().any(|run| run.input.is_folded());
        let matched_name = |function: &Function| names::matched(&function.name, has_folded);
        let names_of = |run: &Run| run.profile().functions.par_iter().map(matched_name).collect();
        let names: Vec<Vec<String>> = runs.par_iter().map(names_of).collect();
        let (families, of_binary) = binaries::families(runs, &names);
        let is_lumped: Vec<bool> =
            families.iter().map(|family| family.origin != Origin::Unknown && family.is_unequally_named()).collect();
        for (family, _) in families.iter().zip(&is_lumped).filter(|(_, is_lumped)| **is_lumped) {
            notes.push(format!("{} has symbols in some runs only, so it is compared as a whole", family.name));
        }
        let (mut functions, mut of_function) = (Numbering::default(), Vec::new());
        for ((run, names), of_binary) in runs.iter().zip(names).zip(&of_binary) {
            let number = |(function, name): (&Function, String)| {
                let family = of_binary[function.binary.index()];
                let name = match function.kind {
                    _ if is_lumped[family] => UNKNOWN.into(),
                    FunctionKind::Unnamed => unnamed(&families[family], &function.name),
                    _ => name,
                };
                functions.id(&Matched { family, name })
            };
            of_function.push(run.profile().functions.iter().zip(names).map(number).collect());
        }
        let mut catalog = Self { runs_before, has_folded, families, functions, of_function };
        catalog.follow_moves();
        catalog
    }

    fn side_of(&self, run: usize) -> usize {
        usize::from(run >= self.runs_before)
    }

    /// The number of the function at a frame of the run at position `index`.
    fn function_at(&self, index: usize, run: &Run, frame: FrameId) -> u32 {
        self.of_function[index][run.profile().frames[frame].call.function.index()]
    }

    fn family_of(&self, function: u32) -> &Family {
        &self.families[self.functions[function as usize].family]
    }

    fn name_of(&self, function: u32) -> &str {
        &self.functions[function as usize].name
    }

    /// A process is called after its program, so the threads of a renamed program take its latest name too.
    fn thread_names(&self, profile: &Profile) -> Vec<String> {
        let renamed = self.families.iter().filter(|family| family.aliases.len() > 1);
        let renamed: HashMap<&str, &str> = renamed
            .flat_map(|family| family.aliases.iter().map(|alias| (cut_as_comm(alias), cut_as_comm(&family.name))))
            .collect();
        let names = profile.names.entries().map(|(name, _)| profile.settled_name(name));
        names.map(|name| renamed.get(name).copied().unwrap_or(name).to_owned()).collect()
    }

    pub fn has_rebuilt_binaries(&self) -> bool {
        self.families.iter().any(Family::is_rebuilt)
    }

    /// For each function, whether the runs before have it, and whether those after do.
    fn presence(&self) -> Vec<[bool; 2]> {
        let mut presence = vec![[false; 2]; self.functions.len()];
        for (run, functions) in self.of_function.iter().enumerate() {
            functions.iter().for_each(|&function| presence[function as usize][self.side_of(run)] = true);
        }
        presence
    }

    /// Joins a function that moved to another binary, and all those of one name if folded stacks have it, since
    /// they name no binary.
    fn follow_moves(&mut self) {
        let presence = self.presence();
        let is_folded = |function: u32| self.family_of(function).origin == Origin::Unknown;
        let mut namesakes: HashMap<String, Vec<u32>> = HashMap::default();
        for function in 0..presence.len() as u32 {
            let name = match self.name_of(function) {
                UNKNOWN => format!("[{}]", self.family_of(function).name.trim_matches(['[', ']'])),
                name => name.to_owned(),
            };
            namesakes.entry(name).or_default().push(function);
        }
        let mut moved_to: Vec<u32> = (0..presence.len() as u32).collect();
        for functions in namesakes.values() {
            let sides: Vec<[bool; 2]> = functions.iter().map(|&function| presence[function as usize]).collect();
            let target = if functions.iter().any(|&function| is_folded(function)) {
                functions.iter().find(|&&function| !is_folded(function))
            } else {
                functions.last().filter(|_| sides == [[true, false], [false, true]])
            };
            if let Some(&target) = target {
                functions.iter().for_each(|&function| moved_to[function as usize] = target);
            }
        }
        self.of_function.iter_mut().flatten().for_each(|function| *function = moved_to[*function as usize]);
    }
}

fn cut_as_comm(name: &str) -> &str {
    &name[..name.floor_char_boundary(COMM_LENGTH)]
}

/// Code that goes by its offset can be matched only within one build.
fn unnamed(family: &Family, name: &str) -> String {
    match name.rsplit_once('+').filter(|_| !family.is_rebuilt()) {
        Some((_, offset)) => format!("{}+{offset}", family.name),
        None => UNKNOWN.into(),
    }
}
