//! `perf annotate`: the share of each source line and instruction of a function.
//!
//! [`Hits`] counts the samples at each address. An [`Annotation`] lays them over one function's code.
//!
//! ```
//! use perfdig_analyses::Input;
//! use perfdig_analyses::annotate::{Annotation, Hits, Options};
//!
//! # fn hottest_instruction(input: Input) -> Result<(), perfdig_analyses::Error> {
//! let (profile, hits) = Hits::load(input)?;
//! for event in profile.sampled_events() {
//!     for (function, _) in hits.hottest(&profile, &[event]).into_iter().take(1) {
//!         let annotation = Annotation::new(&profile, &hits, function, &[event], &Options::default())?;
//!         let hottest = annotation.instructions.iter().max_by_key(|instruction| instruction.costs[0].period);
//!         println!("{}: {:x?}", annotation.function, hottest.map(|instruction| instruction.address));
//!     }
//! }
//! # Ok(())
//! # }
//! ```

mod choice;
mod code;
mod data;
mod decode;
mod hits;
mod lines;
mod listing;
mod texts;

pub use choice::{Choice, annotate};
pub use data::{write_csv, write_json};
pub use hits::Hits;
pub use lines::SourceLine;
pub use listing::{Line, LineKind, Look, Shares};
use perfdig_symbolizer::debug_info::{SourceDetail, SourceFrame, source_frames};
pub use texts::SourceCache;

use self::code::Code;
use self::texts::Texts;
use crate::error::Error;
use crate::profile::{Cost, EventId, FunctionId, FunctionKind, Id, Profile};
use crate::text::count_of;

/// No instruction of an architecture that is not decoded is shorter.
const PROBE_STEP: usize = 2;

/// How code is read.
#[derive(Debug, Default)]
pub struct Options {
    /// Where source files are.
    pub sources: SourceCache,
    /// Spells x86 instructions as Intel does, and not as AT&T does.
    pub intel_syntax: bool,
}

/// One function's code, with its costs. Each list of costs has one for each of `events`.
#[derive(Clone, Debug)]
pub struct Annotation {
    /// The function's name.
    pub function: String,
    /// The name of its binary.
    pub binary: String,
    /// The events that are shown side by side.
    pub events: Vec<EventCost>,
    /// By address. Where the code cannot be decoded, only those that were sampled.
    pub instructions: Vec<Instruction>,
    /// In the order of the source, each followed by the lines that are inlined there.
    pub lines: Vec<SourceLine>,
    /// What the user should know about it, a sentence each.
    pub notes: Vec<String>,
    texts: Texts,
}

/// One event's samples.
#[derive(Clone, Debug)]
pub struct EventCost {
    /// The event's name.
    pub name: String,
    /// Those in the function.
    pub own: Cost,
    /// Those that a report's percentages are of.
    pub all: Cost,
}

/// One instruction.
#[derive(Clone, Debug, Default)]
pub struct Instruction {
    /// As the binary's symbols give it; in generated code, as it ran.
    pub address: u64,
    /// Its encoding, if it was decoded.
    pub bytes: Vec<u8>,
    /// Its assembly text with the name of its target, if it was decoded.
    pub text: String,
    /// The address in this function to which it jumps.
    pub jump: Option<u64>,
    /// The samples taken at it.
    pub costs: Vec<Cost>,
    /// Its line in the function, then in each function inlined there.
    pub frames: Vec<SourceFrame>,
}

impl Annotation {
    /// Annotates `function` or, if that is inlined, the function that holds it.
    ///
    /// Fails if neither its code nor its lines are at hand.
    pub fn new(
        profile: &Profile,
        hits: &Hits,
        function: FunctionId,
        events: &[EventId],
        options: &Options,
    ) -> Result<Self, Error> {
        let function =
            if let FunctionKind::Inlined { host } = profile.functions[function].kind { host } else { function };
        let (name, binary) = (profile.label(function), &profile.binaries[profile.functions[function].binary]);
        let refuse = |why: &str| Error::Unanswerable(format!("cannot annotate `{name}` in {}: {why}", binary.name));
        let sampled = hits.by_offset(profile, function, events);
        let code = Code::find(profile, hits, function, sampled.keys().last().copied()).map_err(refuse)?;

        let blank = |offset: u64| Instruction { address: code.address.wrapping_add(offset), ..Instruction::default() };
        let decoded = decode::decode(&code, options.intel_syntax);
        let obstacle = decoded.as_ref().err().copied();
        let mut instructions = decoded.unwrap_or_else(|_| {
            let mut offsets: Vec<u64> = (0..code.length).step_by(PROBE_STEP).chain(sampled.keys().copied()).collect();
            offsets.sort_unstable();
            offsets.dedup();
            offsets.into_iter().map(blank).collect()
        });
        add_frames(&code, &mut instructions);
        let misplaced = add_costs(&code, &mut instructions, &sampled, events.len());

        let (texts, source_notes) = Texts::read(binary, &instructions, &options.sources);
        let lines = lines::sum_by_line(&instructions, &texts);
        let event_cost = |(index, &event): (usize, &EventId)| {
            let totals = &profile.totals.events[event.index()];
            let own = sampled.values().map(|costs| costs[index]).sum();
            EventCost { name: profile.event(event).name.clone(), own, all: totals.shown + totals.hidden }
        };
        let events = events.iter().enumerate().map(event_cost).collect();
        let mut notes = Vec::from_iter(match obstacle {
            Some(why) if lines.is_empty() => return Err(refuse(&format!("it has no source lines, and {why}"))),
            Some(why) => Some(format!("{} has source lines only: {why}", binary.name)),
            None if lines.is_empty() => Some(format!(
                "no source lines in {}; build with -g, or add its debug file with --symbols-from",
                binary.name
            )),
            None => None,
        });
        if obstacle.is_some() {
            instructions.retain(|instruction| is_sampled(&instruction.costs));
        }
        notes.extend((misplaced > 0).then(|| {
            let cause = "the code that ran may have been patched, as a kernel's is";
            format!("{} in `{name}` fell inside an instruction; {cause}", count_of(misplaced, "sample"))
        }));
        notes.extend(source_notes);
        Ok(Self { function: name.into_owned(), binary: binary.name.clone(), events, instructions, lines, notes, texts })
    }
}

fn is_sampled(costs: &[Cost]) -> bool {
    costs.iter().any(|cost| cost.samples > 0)
}

fn add_to(sums: &mut Vec<Cost>, costs: &[Cost]) {
    sums.resize(costs.len(), Cost::default());
    sums.iter_mut().zip(costs).for_each(|(sum, &cost)| *sum += cost);
}

fn add_frames(code: &Code<'_>, instructions: &mut [Instruction]) {
    let places: Vec<_> = instructions.iter().map(|instruction| code.place(instruction.address)).collect();
    let found = source_frames(code.binary, &places, SourceDetail { inlined: true, lines: true });
    for (instruction, mut frames) in instructions.iter_mut().zip(found) {
        frames.reverse();
        instruction.frames = frames;
    }
}

/// Gives each sample to the instruction that it is in. Returns how many were not at the start of theirs.
fn add_costs(code: &Code<'_>, instructions: &mut [Instruction], sampled: &hits::ByOffset, events: usize) -> u64 {
    let offset_of = |instruction: &Instruction| instruction.address.wrapping_sub(code.address);
    instructions.iter_mut().for_each(|instruction| instruction.costs = vec![Cost::default(); events]);
    let mut misplaced = 0;
    for (&offset, costs) in sampled {
        let holder = &mut instructions[instructions.partition_point(|other| offset_of(other) <= offset) - 1];
        add_to(&mut holder.costs, costs);
        if offset_of(holder) != offset {
            misplaced += costs.iter().map(|cost| cost.samples).sum::<u64>();
        }
    }
    misplaced
}
