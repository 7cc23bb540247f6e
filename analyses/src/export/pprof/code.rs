//! pprof's mappings, locations and functions.
//!
//! Processes that place the same code at different addresses share one mapping, as after `pprof -proto`'s merging.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::Strings;
use super::messages::{Function, Line, Location, Mapping};
use crate::export::numbering::Numbering;
use crate::export::paths::CallPath;
use crate::profile::{BinaryId, FileId, FrameId, FunctionId, Id, Lists, MappingId, Origin, Profile, TRUNCATED};

/// The id of both the location and the function that stand for missing callers. Others follow it.
const TRUNCATED_ID: u64 = 1;

pub(super) struct Code<'profile> {
    profile: &'profile Profile,
    /// The mappings to write, in order.
    mappings: Vec<MappingId>,
    /// For each of the profile's mappings, the id of the one that stands for it.
    mapping_ids: Vec<u64>,
    /// A frame for each location, and its id.
    pub locations: Vec<(FrameId, u32)>,
    location_ids: Vec<u32>,
    functions: Numbering<(FunctionId, FileId)>,
    /// The lines of each location.
    lines: Lists<Line>,
}

/// Of `binaries`, the program, as against libraries and the kernel, that has the most samples.
fn main_binary(profile: &Profile, binaries: impl Iterator<Item = BinaryId>) -> Option<BinaryId> {
    let samples = profile.samples_by_binary();
    let is_library = |name: &str| name.starts_with('[') || name.ends_with(".so") || name.contains(".so.");
    let candidates = binaries.filter(|&binary| profile.binaries[binary].origin == Origin::User);
    candidates.min_by_key(|&binary| (is_library(&profile.binaries[binary].name), Reverse(samples[binary.index()].0)))
}

impl<'profile> Code<'profile> {
    /// Covers `frames`.
    pub fn new(profile: &'profile Profile, frames: &[FrameId]) -> Self {
        let (mappings, mapping_ids, locations, functions, lines) = Default::default();
        let location_ids = vec![0; profile.frames.len()];
        let mut code = Self { profile, mappings, mapping_ids, locations, location_ids, functions, lines };
        code.merge_mappings(frames);
        let mut known = HashMap::default();
        for &frame in frames {
            let key = (code.place(frame), profile.frames[frame].call.function);
            code.location_ids[frame.index()] = *known.entry(key).or_insert_with(|| code.add_location(frame));
        }
        code
    }

    fn merge_mappings(&mut self, frames: &[FrameId]) {
        let mut is_used = vec![false; self.profile.mappings.len()];
        frames.iter().for_each(|&frame| is_used[self.profile.frames[frame].mapping.index()] = true);
        let mut order: Vec<_> = self.profile.mappings.entries().skip(1).filter(|(id, _)| is_used[id.index()]).collect();
        let main = main_binary(self.profile, order.iter().map(|(_, mapping)| mapping.binary));
        order.sort_by_key(|(_, mapping)| Some(mapping.binary) != main);
        let mut known = HashMap::default();
        self.mapping_ids = vec![0; self.profile.mappings.len()];
        for (id, mapping) in order {
            let length = mapping.addresses.end.wrapping_sub(mapping.addresses.start);
            let entry = known.entry((mapping.binary, mapping.file_offset, length));
            self.mapping_ids[id.index()] = *entry.or_insert_with(|| {
                self.mappings.push(id);
                self.mappings.len() as u64
            });
        }
    }

    /// The id of a frame's mapping, and an address in that mapping of the instruction that was running.
    fn place(&self, frame: FrameId) -> (u64, u64) {
        let frame = &self.profile.frames[frame];
        let id = self.mapping_ids[frame.mapping.index()];
        let shared = id.checked_sub(1).map_or(frame.mapping, |index| self.mappings[index as usize]);
        let start = |mapping: MappingId| self.profile.mappings[mapping].addresses.start;
        (id, frame.lookup_address().wrapping_sub(start(frame.mapping)).wrapping_add(start(shared)))
    }

    fn add_location(&mut self, frame: FrameId) -> u32 {
        self.lines.push(self.profile.calls(frame).map(|call| Line {
            function_id: TRUNCATED_ID + 1 + u64::from(self.functions.id(&(call.function, call.file))),
            line: call.line.into(),
        }));
        let id = TRUNCATED_ID as u32 + 1 + self.locations.len() as u32;
        self.locations.push((frame, id));
        id
    }

    /// Leaf first.
    pub fn location_ids<'a>(&'a self, path: CallPath<'a>) -> impl Iterator<Item = u64> + 'a {
        let ids = path.frames().map(|frame| self.location_ids[frame.index()].into());
        ids.chain(path.is_truncated.then_some(TRUNCATED_ID))
    }

    /// One of [`Self::locations`].
    pub fn location(&self, (frame, id): (FrameId, u32)) -> Location {
        let (mapping_id, address) = self.place(frame);
        let line = self.lines.get((u64::from(id) - TRUNCATED_ID - 1) as usize).to_vec();
        Location { id: id.into(), mapping_id, address, line }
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
