//! pprof's mappings, locations and functions.
//!
//! Processes that place the same code at different addresses share one mapping, as after `pprof -proto`'s merging.
//! The loader joins most of them already, but a dataset is read at the grain that it was stored with.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::Strings;
use super::messages::{Function, Line, Location, Mapping};
use crate::numbering::Numbering;
use crate::profile::{BinaryId, FileId, Frame, FrameId, FunctionId, Id, Lists, MappingId, Origin, Profile, TRUNCATED};

/// The id of both the location and the function that stand for missing callers. Others follow it.
pub(super) const TRUNCATED_ID: u64 = 1;

pub(super) struct Code<'profile> {
    profile: &'profile Profile,
    /// For each of the profile's mappings, the first one that holds the same code.
    originals: Vec<MappingId>,
    /// For each frame, the first one at the same place in such a mapping. Its number gives the location's id.
    first_frames: Vec<FrameId>,
    /// The mappings to write, in order, and the ids of those among the profile's.
    mappings: Vec<MappingId>,
    mapping_ids: Vec<u64>,
    /// A frame for each location to write, and its lines.
    locations: Vec<FrameId>,
    lines: Lists<Line>,
    functions: Numbering<(FunctionId, FileId)>,
}

/// Of `binaries`, the program, as against libraries and the kernel, that has the most samples.
fn main_binary(profile: &Profile, binaries: impl Iterator<Item = BinaryId>) -> Option<BinaryId> {
    let samples = profile.samples_by_binary();
    let is_library = |name: &str| name.starts_with('[') || name.ends_with(".so") || name.contains(".so.");
    let candidates = binaries.filter(|&binary| profile.binaries[binary].origin == Origin::User);
    candidates.min_by_key(|&binary| (is_library(&profile.binaries[binary].name), Reverse(samples[binary.index()].0)))
}

impl<'profile> Code<'profile> {
    /// Numbers the locations of all frames.
    pub fn new(profile: &'profile Profile) -> Self {
        let mut known = HashMap::default();
        let originals = profile.mappings.entries().map(|(id, mapping)| {
            let length = mapping.addresses.end.wrapping_sub(mapping.addresses.start);
            *known.entry((mapping.binary, mapping.file_offset, length)).or_insert(id)
        });
        let originals = originals.collect();
        let (first_frames, mappings, mapping_ids, locations, functions, lines) = Default::default();
        let code = Self { profile, originals, first_frames, mappings, mapping_ids, locations, functions, lines };
        let mut known = HashMap::with_capacity_and_hasher(profile.frames.len(), Default::default());
        let first = |(id, frame): (FrameId, &Frame)| *known.entry((code.place(id), frame.call.function)).or_insert(id);
        Self { first_frames: profile.frames.entries().map(first).collect(), ..code }
    }

    pub fn location_id(&self, frame: FrameId) -> u64 {
        TRUNCATED_ID + 1 + u64::from(self.first_frames[frame.index()].0)
    }

    /// The mapping that stands for a frame's, and the address there of the instruction that was running.
    fn place(&self, frame: FrameId) -> (MappingId, u64) {
        let frame = &self.profile.frames[frame];
        let original = self.originals[frame.mapping.index()];
        let start = |mapping: MappingId| self.profile.mappings[mapping].addresses.start;
        (original, frame.lookup_address().wrapping_sub(start(frame.mapping)).wrapping_add(start(original)))
    }

    /// Chooses what to write: all that `frames` need, and nothing of the samples that were filtered out.
    pub fn show(&mut self, frames: impl Iterator<Item = FrameId>) {
        let profile = self.profile;
        let (mut has_location, mut is_used) = (vec![false; profile.frames.len()], vec![false; profile.mappings.len()]);
        for frame in frames {
            if !std::mem::replace(&mut has_location[self.first_frames[frame.index()].index()], true) {
                is_used[self.place(frame).0.index()] = true;
                self.locations.push(frame);
                self.lines.push(profile.calls(frame).map(|call| Line {
                    function_id: TRUNCATED_ID + 1 + u64::from(self.functions.id(&(call.function, call.file))),
                    line: call.line.into(),
                }));
            }
        }
        self.mappings = (1..is_used.len()).filter(|&index| is_used[index]).map(MappingId::from_index).collect();
        let main = main_binary(profile, self.mappings.iter().map(|&mapping| profile.mappings[mapping].binary));
        self.mappings.sort_by_key(|&mapping| Some(profile.mappings[mapping].binary) != main);
        self.mapping_ids = vec![0; profile.mappings.len()];
        self.mappings.iter().zip(1..).for_each(|(mapping, id)| self.mapping_ids[mapping.index()] = id);
    }

    pub fn location_count(&self) -> usize {
        self.locations.len()
    }

    pub fn location(&self, position: usize) -> Location {
        let (frame, line) = (self.locations[position], self.lines.get(position).to_vec());
        let (mapping, address) = self.place(frame);
        Location { id: self.location_id(frame), mapping_id: self.mapping_ids[mapping.index()], address, line }
    }

    pub fn truncated_location() -> Location {
        Location { id: TRUNCATED_ID, line: vec![Line { function_id: TRUNCATED_ID, line: 0 }], ..Location::default() }
    }

    /// Each claims to have its names, so that pprof looks for no binaries: one at the same path may be another build.
    pub fn mappings(&self, has_lines: bool, strings: &mut Strings) -> Vec<Mapping> {
        let describe = |(&mapping, id): (&MappingId, u64)| {
            let mapping = &self.profile.mappings[mapping];
            let binary = &self.profile.binaries[mapping.binary];
            Mapping {
                id,
                memory_start: mapping.addresses.start,
                memory_limit: mapping.addresses.end,
                file_offset: mapping.file_offset,
                filename: strings.id(&binary.path),
                build_id: binary.build_id.map_or(0, |id| strings.id(&id.to_string())),
                has_functions: true,
                has_filenames: has_lines,
                has_line_numbers: has_lines,
                has_inline_frames: has_lines,
            }
        };
        self.mappings.iter().zip(1..).map(describe).collect()
    }

    pub fn functions(&self, strings: &mut Strings) -> Vec<Function> {
        let truncated = Function { id: TRUNCATED_ID, name: strings.id(TRUNCATED), ..Function::default() };
        let describe = |(&(function, file), id): (&(FunctionId, FileId), u64)| Function {
            id,
            name: strings.id(&self.profile.label(function)),
            // pprof shortens a name that equals the system's, which would merge the instances of a template.
            system_name: strings.id(self.profile.functions[function].mangled_name.as_deref().unwrap_or_default()),
            filename: strings.id(&self.profile.files[file]),
            start_line: self.profile.functions[function].line.into(),
        };
        [truncated].into_iter().chain(self.functions.iter().zip(TRUNCATED_ID + 1..).map(describe)).collect()
    }
}
