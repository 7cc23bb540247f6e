//! Gives new frames their functions.

use foldhash::HashMap;
use perfdig_parser::{BuildId, CpuMode};
use perfdig_symbolizer::unwind::function_extent;
use perfdig_symbolizer::{self as symbolizer, Symbol, SymbolIndex};
use rayon::prelude::*;

use super::sources::SourceNamer;
use crate::needs::{Needs, Unnamed};
use crate::profile::{BinaryId, Frame, Function, FunctionId, FunctionKind, Id, Mapping, Profile};

/// Fewer lookups than this are not worth waking another thread for.
const LOOKUPS_PER_TASK: usize = 512;

/// What tells the functions of one binary apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Unknown,
    /// Code between an unwind table's bounds, by the file offset of its start.
    Unnamed(u64),
    Symbol(SymbolIndex),
}

#[derive(Clone, Copy)]
struct Found {
    key: Key,
    offset: u64,
    size: u64,
}

pub(super) struct Namer {
    wants_symbols: bool,
    unnamed: Unnamed,
    functions: HashMap<(BinaryId, Key), FunctionId>,
    /// For each binary that has been loaded, the first with the same name and build. Their functions are shared, or
    /// each container's copy of a library would have rows of its own.
    originals: Vec<BinaryId>,
    by_build: HashMap<(String, BuildId), BinaryId>,
    sources: SourceNamer,
}

impl Namer {
    pub fn new(needs: &Needs, unnamed: Unnamed) -> Self {
        let functions = [((BinaryId::default(), Key::Unknown), FunctionId::default())].into_iter().collect();
        Self {
            wants_symbols: needs.symbols,
            unnamed,
            functions,
            originals: vec![BinaryId::default()],
            by_build: HashMap::default(),
            sources: SourceNamer::new(needs),
        }
    }

    /// Names the frames from position `first` on.
    pub fn name_frames(&mut self, profile: &mut Profile, first: usize) {
        self.load_new_binaries(profile);
        let frames = profile.frames.since(first).par_iter().with_min_len(LOOKUPS_PER_TASK);
        let found: Vec<Found> = frames.map(|frame| self.look_up(profile, frame)).collect();
        let mut new_functions = Vec::new();
        for (frame, found) in profile.frames.since_mut(first).iter_mut().zip(found) {
            let binary = self.originals[profile.mappings[frame.mapping].binary.index()];
            frame.function_offset = found.offset as u32;
            frame.call.function = *self.functions.entry((binary, found.key)).or_insert_with(|| {
                new_functions.push((binary, found));
                FunctionId::from_index(profile.functions.len() + new_functions.len() - 1)
            });
        }
        let new_functions = new_functions.into_par_iter().with_min_len(LOOKUPS_PER_TASK / 8);
        for function in new_functions.map(|(binary, found)| describe(profile, binary, found)).collect::<Vec<_>>() {
            profile.functions.push(function);
        }
        self.sources.add_sources(profile, first);
    }

    fn load_new_binaries(&mut self, profile: &mut Profile) {
        if self.wants_symbols {
            profile.binaries.since_mut(self.originals.len()).par_iter_mut().with_max_len(1).for_each(|binary| {
                if let Some(files) = &binary.files {
                    files.load_symbols();
                    (binary.symbols, binary.build_id) = (Some(files.symbol_source()), files.build_id());
                }
            });
        }
        for (id, binary) in profile.binaries.entries().skip(self.originals.len()) {
            let first =
                binary.build_id.map_or(id, |build| *self.by_build.entry((binary.name.clone(), build)).or_insert(id));
            let files = binary.files.as_ref().zip(profile.binaries[first].files.as_ref());
            let is_copy = !self.wants_symbols || files.is_some_and(|(own, first)| own.shares_symbols_with(first));
            self.originals.push(if is_copy { first } else { id });
        }
    }

    fn look_up(&self, profile: &Profile, frame: &Frame) -> Found {
        let unknown = Found { key: Key::Unknown, offset: 0, size: 0 };
        let mapping = &profile.mappings[frame.mapping];
        let Some(binary) = profile.binaries[mapping.binary].files.as_ref().filter(|_| self.wants_symbols) else {
            return unknown;
        };
        if let Some(Symbol { index, offset, size }) = symbol_at(binary, mapping, frame) {
            return Found { key: Key::Symbol(index), offset, size };
        }
        let place = mapping.place(frame.lookup_address());
        let extent = (self.unnamed == Unnamed::Function).then(|| function_extent(binary, place)).flatten();
        extent.map_or(unknown, |(offset, size)| Found {
            key: Key::Unnamed(place.offset.0.wrapping_sub(offset)),
            offset: offset + u64::from(frame.is_return_address),
            size,
        })
    }

    pub fn corrupt_debug_information(&self, profile: &Profile) -> Vec<String> {
        self.sources.failures(profile)
    }
}

/// A call that never returns can end its function, so a return address belongs to the symbol before it.
///
/// In the kernel, though, a chain also holds the exact address that an interrupt hit, unmarked. One that is a
/// function's first instruction is taken for that.
fn symbol_at(binary: &symbolizer::Binary, mapping: &Mapping, frame: &Frame) -> Option<Symbol> {
    let here = binary.symbol(mapping.place(frame.address));
    let is_kernel = matches!(frame.mode, CpuMode::Kernel | CpuMode::GuestKernel);
    if !frame.is_return_address || here.is_some_and(|symbol| symbol.offset > 0 || is_kernel) {
        return here;
    }
    let before = binary.symbol(mapping.place(frame.lookup_address()));
    before.map(|symbol| Symbol { offset: symbol.offset + 1, ..symbol }).or(here)
}

fn describe(profile: &Profile, id: BinaryId, found: Found) -> Function {
    let binary = &profile.binaries[id];
    let function = match (found.key, &binary.files) {
        (Key::Symbol(index), Some(files)) => {
            let (name, mangled_name) = files.name_and_mangled(index);
            let kind = if files.is_data(index) { FunctionKind::Data } else { FunctionKind::Symbol };
            Function { mangled_name, ..Function::new(name, id, kind) }
        }
        (Key::Unnamed(start), _) => Function::new(format!("{}+{start:#x}", binary.name), id, FunctionKind::Unnamed),
        _ => Function::unknown(id),
    };
    Function { size: found.size, ..function }
}
