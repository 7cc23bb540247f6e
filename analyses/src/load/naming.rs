//! Gives new frames their functions.

use foldhash::HashMap;
use perfdig_parser::{BuildId, CpuMode};
use perfdig_symbolizer::debug_info::has_source_frames;
use perfdig_symbolizer::unwind::function_extent;
use perfdig_symbolizer::{self as symbolizer, Machine, Reach, Symbol, SymbolIndex};
use rayon::prelude::*;

use super::frames::FrameKey;
use super::slots::Span;
use crate::needs::{Grain, Needs, Unnamed};
use crate::profile::{Binary, BinaryId, Frame, FrameId, Function, FunctionId, FunctionKind, Id, MappingId, Profile};

/// Fewer names than this are not worth waking another thread for.
const NAMES_PER_TASK: usize = 64;

/// What tells the functions of one binary apart.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Key {
    #[default]
    Unknown,
    /// Code between an unwind table's bounds, by the file offset of its start.
    Unnamed(u64),
    Symbol(SymbolIndex),
}

/// The function at an address.
#[derive(Clone, Copy, Default)]
pub(super) struct Found {
    key: Key,
    /// How far the address is from its start.
    pub offset: u32,
    size: u64,
    /// The neighbours that are sure to get the same frame.
    pub span: Span,
}

/// Looks addresses up. It needs no profile, so it can work on one run while the last is delivered.
#[derive(Clone, Copy)]
pub(super) struct Lookup {
    pub wants_symbols: bool,
    unnamed: Unnamed,
    grain: Grain,
}

impl Lookup {
    pub fn new(needs: &Needs, unnamed: Unnamed) -> Self {
        Self { wants_symbols: needs.symbols, unnamed, grain: needs.grain }
    }

    /// What must be told apart before anything is known of an address. Code with no name may be shown by that.
    pub fn key_grain(self) -> Grain {
        if self.wants_symbols && self.unnamed == Unnamed::Address { Grain::Address } else { self.grain }
    }

    /// Reads the files of `binaries` side by side. Lookups would have all threads wait for one after the other.
    pub fn prepare(self, binaries: &[&symbolizer::Binary]) {
        binaries.par_iter().with_max_len(1).filter(|_| self.wants_symbols).for_each(|binary| {
            binary.load_symbols();
            self.merges_addresses_in(binary);
        });
    }

    fn merges_addresses_in(self, binary: &symbolizer::Binary) -> bool {
        self.grain == Grain::Function || (self.grain == Grain::Line && !has_source_frames(binary))
    }

    #[inline]
    pub fn find(self, frame: &FrameKey, machine: &Machine) -> Found {
        let Some(mapping) = machine.mappings().get(frame.mapping as usize).filter(|_| self.wants_symbols) else {
            return Found::default();
        };
        if let Some(Symbol { index, offset, size }) = symbol_at(mapping, frame) {
            let is_one_frame = self.merges_addresses_in(&mapping.binary) && !mapping.binary.is_data(index);
            let span = if is_one_frame { span_in(mapping, frame) } else { Span::default() };
            return Found { key: Key::Symbol(index), offset: offset as u32, size, span };
        }
        let place = mapping.place(frame.address.wrapping_sub(frame.is_return_address.into()));
        let extent = (self.unnamed == Unnamed::Function).then(|| function_extent(&mapping.binary, place)).flatten();
        extent.map_or_else(Found::default, |(offset, size)| Found {
            key: Key::Unnamed(place.offset.0.wrapping_sub(offset)),
            offset: (offset as u32).wrapping_add(frame.is_return_address.into()),
            size,
            span: Span::default(),
        })
    }
}

/// A call that never returns can end its function, so a return address belongs to the symbol before it.
///
/// In the kernel, though, a chain also holds the exact address that an interrupt hit, unmarked. One that is a
/// function's first instruction is taken for that.
fn symbol_at(mapping: &symbolizer::Mapping, frame: &FrameKey) -> Option<Symbol> {
    let here = mapping.binary.symbol(mapping.place(frame.address));
    let is_kernel = matches!(frame.mode, CpuMode::Kernel | CpuMode::GuestKernel);
    if !frame.is_return_address || here.is_some_and(|symbol| symbol.offset > 0 || is_kernel) {
        return here;
    }
    let before = mapping.binary.symbol(mapping.place(frame.address.wrapping_sub(1)));
    before.map(|symbol| Symbol { offset: symbol.offset + 1, ..symbol }).or(here)
}

/// The neighbours of an address for which [`symbol_at`] gives the same.
fn span_in(mapping: &symbolizer::Mapping, frame: &FrameKey) -> Span {
    // A return address goes by the byte before it, so it counts only where both bytes are the symbol's.
    let (cell, lag) = (Span::of_cell(frame.address), u64::from(frame.is_return_address));
    let limit = Reach { before: u64::from(cell.before) + lag, after: cell.after.into() };
    let reach = mapping.binary.symbol_reach(mapping.place(frame.address), limit);
    let before = reach.before.checked_sub(lag);
    before.map_or_else(Span::default, |before| Span { before: before as u8, after: reach.after as u8 })
}

/// What holds for all the code of one binary.
#[derive(Clone, Copy, Default)]
struct Treatment {
    /// The first binary with the same name and build. Their functions are shared, or each container's copy of a
    /// library would have rows of its own.
    original: BinaryId,
    /// Whether one frame can stand for all of a function.
    merges_addresses: bool,
}

/// A function's id, and the frame that stands for all of it, if one does.
#[derive(Clone, Copy)]
struct Named {
    function: FunctionId,
    whole: Option<FrameId>,
}

/// Adds binaries, functions and frames to the profile.
pub(super) struct Namer {
    lookup: Lookup,
    treatments: Vec<Treatment>,
    by_build: HashMap<(String, BuildId), BinaryId>,
    functions: HashMap<(BinaryId, Key), FunctionId>,
    /// A short cut to `functions`, by all that sets the frames of one function apart whatever the grain.
    named: HashMap<(BinaryId, Key, CpuMode), Named>,
    /// Functions that have an id and no row yet.
    undescribed: Vec<(BinaryId, Found)>,
}

impl Namer {
    pub fn new(lookup: Lookup) -> Self {
        let functions = [((BinaryId::default(), Key::Unknown), FunctionId::default())].into_iter().collect();
        let (by_build, named, undescribed) = Default::default();
        Self { lookup, treatments: vec![Treatment::default()], by_build, functions, named, undescribed }
    }

    pub fn add_binary(&mut self, mut binary: Binary, profile: &mut Profile) -> BinaryId {
        let files = binary.files.clone().filter(|_| self.lookup.wants_symbols);
        if let Some(files) = &files {
            (binary.symbols, binary.build_id) = (Some(files.symbol_source()), files.build_id());
        }
        let build = binary.build_id.map(|build| (binary.name.clone(), build));
        let id = profile.binaries.push(binary);
        let first = build.map_or(id, |build| *self.by_build.entry(build).or_insert(id));
        let both = files.as_ref().zip(profile.binaries[first].files.as_ref());
        let is_copy = both.is_none_or(|(own, first)| own.shares_symbols_with(first));
        let merges_addresses = files.is_some_and(|files| self.lookup.merges_addresses_in(&files));
        self.treatments.push(Treatment { original: if is_copy { first } else { id }, merges_addresses });
        id
    }

    /// The frame for a new address at which this was found: the one that stands for its function, or else `new`.
    #[inline]
    pub fn frame(
        &mut self,
        found: Found,
        mapping: MappingId,
        mode: CpuMode,
        profile: &mut Profile,
        new: impl FnOnce(FunctionId) -> Frame,
    ) -> FrameId {
        let binary = profile.mappings[mapping].binary;
        let Treatment { original, merges_addresses } = self.treatments[binary.index()];
        let named = self.named.entry((binary, found.key, mode)).or_insert_with(|| {
            let function = *self.functions.entry((original, found.key)).or_insert_with(|| {
                self.undescribed.push((original, found));
                FunctionId::from_index(profile.functions.len() + self.undescribed.len() - 1)
            });
            Named { function, whole: None }
        });
        named.whole.unwrap_or_else(|| {
            let frame = profile.frames.push(new(named.function));
            let is_one_thing = || match found.key {
                Key::Unknown => self.lookup.unnamed == Unnamed::Function,
                Key::Unnamed(_) => true,
                // Reports give each place in a variable a row of its own.
                Key::Symbol(index) => profile.binaries[binary].files.as_ref().is_some_and(|it| !it.is_data(index)),
            };
            named.whole = (merges_addresses && is_one_thing()).then_some(frame);
            frame
        })
    }

    /// Adds the rows of the functions that [`Self::frame`] gave ids to.
    pub fn describe_functions(&mut self, profile: &mut Profile) {
        let new = self.undescribed.par_drain(..).with_min_len(NAMES_PER_TASK);
        for function in new.map(|(binary, found)| describe(profile, binary, found)).collect::<Vec<_>>() {
            profile.functions.push(function);
        }
    }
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
