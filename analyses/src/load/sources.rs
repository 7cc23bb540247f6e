//! Gives new frames their source lines and inlined calls.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use perfdig_symbolizer::debug_info::{SourceDetail, SourceFrame, has_source_frames, source_frames};
use perfdig_symbolizer::{FileOffset, Place};
use rayon::prelude::*;

use crate::needs::Needs;
use crate::profile::{BinaryId, Call, FileId, Frame, FrameId, Function, FunctionId, FunctionKind, Id, Profile};

/// An instruction of a binary, wherever processes place it.
type Instruction = (BinaryId, FileOffset);

/// What an instruction's frames share: the line in its own function, and the calls inlined there.
#[derive(Clone, Default)]
struct Source {
    file: FileId,
    line: u32,
    inlined: Range<u32>,
}

#[derive(Default)]
pub(super) struct SourceNamer {
    detail: SourceDetail,
    /// By binary.
    has_sources: Vec<bool>,
    known: HashMap<Instruction, Source>,
    files: HashMap<Arc<str>, FileId>,
    inlined_functions: HashMap<(FunctionId, Arc<str>), FunctionId>,
}

fn locate(profile: &Profile, frame: &Frame) -> (BinaryId, Place) {
    let mapping = &profile.mappings[frame.mapping];
    // At offset 0 the symbol was chosen without stepping back, and the line must be that function's too.
    let is_entry = frame.function_offset == 0 && profile.functions[frame.call.function].is_named();
    (mapping.binary, mapping.place(if is_entry { frame.address } else { frame.lookup_address() }))
}

impl SourceNamer {
    pub fn new(needs: &Needs) -> Self {
        Self { detail: SourceDetail { inlined: needs.inlined, lines: needs.lines }, ..Self::default() }
    }

    /// Fills in the frames from position `first` on, which have their functions already.
    pub fn add_sources(&mut self, profile: &mut Profile, first: usize) {
        if self.detail == SourceDetail::default() {
            return;
        }
        let mut wanted: BTreeMap<BinaryId, (Vec<Place>, Vec<FunctionId>)> = BTreeMap::new();
        let new_binaries = profile.binaries.since(self.has_sources.len()).par_iter().with_max_len(1);
        self.has_sources.par_extend(new_binaries.map(|binary| binary.files.as_deref().is_some_and(has_source_frames)));
        let mut instructions = Vec::new();
        for (position, frame) in profile.frames.since(first).iter().enumerate() {
            if !self.has_sources[profile.mappings[frame.mapping].binary.index()] {
                continue;
            }
            let (binary, place) = locate(profile, frame);
            instructions.push((FrameId::from_index(first + position), (binary, place.offset)));
            self.known.entry((binary, place.offset)).or_insert_with(|| {
                let (places, hosts) = wanted.entry(binary).or_default();
                places.push(place);
                hosts.push(frame.call.function);
                Source::default()
            });
        }
        let read = |(&binary, (places, _)): (&BinaryId, &(Vec<Place>, _))| {
            let files = profile.binaries[binary].files.as_ref();
            files.map(|files| source_frames(files, places, self.detail)).unwrap_or_default()
        };
        let answers: Vec<Vec<Vec<SourceFrame>>> = wanted.par_iter().map(read).collect();
        for ((binary, (places, hosts)), answers) in wanted.into_iter().zip(answers) {
            for ((place, host), frames) in places.into_iter().zip(hosts).zip(answers) {
                let source = self.intern(profile, binary, host, frames);
                self.known.insert((binary, place.offset), source);
            }
        }
        for (frame, instruction) in instructions {
            let (frame, source) = (&mut profile.frames[frame], self.known[&instruction].clone());
            (frame.call.file, frame.call.line, frame.inlined) = (source.file, source.line, source.inlined);
        }
    }

    fn intern(
        &mut self,
        profile: &mut Profile,
        binary: BinaryId,
        host: FunctionId,
        mut frames: Vec<SourceFrame>,
    ) -> Source {
        let Some(outermost) = frames.pop() else { return Source::default() };
        if profile.functions[host].is_named() && outermost.function_line != 0 {
            profile.functions[host].line = outermost.function_line;
        }
        let start = profile.inlined.len() as u32;
        for SourceFrame { name, file, line, function_line } in frames {
            let Some(name) = name else { continue };
            let function = *self.inlined_functions.entry((host, name)).or_insert_with_key(|(_, name)| {
                let function = Function::new(name.to_string(), binary, FunctionKind::Inlined { host });
                profile.functions.push(Function { line: function_line, ..function })
            });
            let file = self.file(profile, file);
            profile.inlined.push(Call { function, file, line });
        }
        let inlined = start..profile.inlined.len() as u32;
        Source { file: self.file(profile, outermost.file), line: outermost.line, inlined }
    }

    fn file(&mut self, profile: &mut Profile, path: Option<Arc<str>>) -> FileId {
        let Some(path) = path else { return FileId::default() };
        *self.files.entry(path).or_insert_with_key(|path| profile.files.push(path.to_string()))
    }

    /// A sentence for each binary whose debug information could not all be read.
    pub fn failures(&self, profile: &Profile) -> Vec<String> {
        let was_read = self.detail != SourceDetail::default();
        let failure = |binary: &crate::profile::Binary| {
            let count = binary.files.as_ref().filter(|_| was_read)?.debug_info()?.failed_lookups();
            (count > 0).then(|| {
                format!(
                    "the debug information of {} is corrupt: {count} addresses lack lines or inline frames",
                    binary.name
                )
            })
        };
        profile.binaries.iter().filter_map(failure).collect()
    }
}
