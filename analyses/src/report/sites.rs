//! Sorts frames into sites: the pieces of code that a set of keys can tell apart.

use foldhash::HashMap;
use perfdig_parser::CpuMode;

use super::cell::Cell;
use super::keys::Aspect;
use super::plan::Plan;
use crate::needs::Unnamed;
use crate::numbering::Numbering;
use crate::profile::{BinaryId, Call, FileId, FrameId, Function, FunctionId, FunctionKind, Id, MappingId, Profile};

/// An index into a [`Sites`]. It is the same for any number of threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SiteId(pub u32);

/// One function at one address. Where calls were inlined, an address has several.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub frame: FrameId,
    pub call: Call,
    /// Whether it is a frame of a stack, and not a sampled address.
    pub is_on_stack: bool,
}

/// What the aspects see of a spot. The rest stays at its default.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Identity {
    binary: u32,
    function: FunctionId,
    inlined_name: u32,
    /// The position in the function or, in unknown code, in the binary.
    offset: u64,
    address: u64,
    size: u64,
    file: u32,
    line: u32,
}

/// For each row of a dictionary, a number that equal texts share.
#[derive(Default)]
struct Texts {
    distinct: Numbering<String>,
    by_index: Vec<u32>,
}

impl Texts {
    fn push(&mut self, text: &str) {
        self.by_index.push(self.distinct.id(text));
    }
}

pub(super) struct Sites {
    aspects: Vec<Aspect>,
    is_for_graphs: bool,
    is_for_rows: bool,
    splits_unknown: bool,
    full_binary_paths: bool,
    full_source_paths: bool,
    binaries: Texts,
    files: Texts,
    /// In call graphs, inlined functions go by their names alone.
    inlined_names: Texts,
    ids: HashMap<Identity, SiteId>,
    /// The first spot of each site.
    spots: Vec<Spot>,
    /// Filled only where all of a function is one site.
    by_function: Vec<Option<SiteId>>,
    /// The site of each frame as a sampled address.
    by_frame: Vec<SiteId>,
}

impl Sites {
    pub fn new(aspects: Vec<Aspect>, plan: &Plan) -> Self {
        Self {
            aspects,
            is_for_graphs: false,
            is_for_rows: false,
            splits_unknown: plan.unnamed == Unnamed::Address,
            full_binary_paths: plan.options.full_binary_paths,
            full_source_paths: plan.options.full_source_paths,
            binaries: Texts::default(),
            files: Texts::default(),
            inlined_names: Texts::default(),
            ids: HashMap::default(),
            spots: Vec::new(),
            by_function: Vec::new(),
            by_frame: Vec::new(),
        }
    }

    /// The code that rows are about.
    pub fn for_rows(aspects: Vec<Aspect>, plan: &Plan) -> Self {
        Self { is_for_rows: true, ..Self::new(aspects, plan) }
    }

    /// The nodes of call graphs.
    pub fn for_graphs(aspects: Vec<Aspect>, plan: &Plan) -> Self {
        Self { is_for_graphs: true, ..Self::new(aspects, plan) }
    }

    pub fn count(&self) -> usize {
        self.spots.len()
    }

    pub fn spot(&self, site: SiteId) -> Spot {
        self.spots[site.0 as usize]
    }

    /// The site of a sampled address, after [`Self::add_frames`].
    #[inline]
    pub fn of_frame(&self, frame: FrameId) -> SiteId {
        self.by_frame[frame.index()]
    }

    pub fn tells_functions_apart(&self) -> bool {
        self.aspects.iter().any(|aspect| matches!(aspect, Aspect::Symbol | Aspect::SymbolOffset | Aspect::Address))
    }

    /// Takes in the binaries and files that are new. Must come before [`Self::of_spot`].
    pub fn catch_up(&mut self, profile: &Profile) {
        for index in self.binaries.by_index.len()..profile.binaries.len() {
            self.binaries.push(self.binary_name(profile, BinaryId::from_index(index)));
        }
        for index in self.files.by_index.len()..profile.files.len() {
            self.files.push(self.file_name(profile, FileId::from_index(index)));
        }
        if self.is_for_graphs {
            for function in profile.functions.since(self.inlined_names.by_index.len()) {
                self.inlined_names.push(if is_inlined(function) { &function.name } else { "" });
            }
        }
        self.by_function.resize(profile.functions.len(), None);
    }

    /// Finds the sites of the frames that are new, as sampled addresses.
    pub fn add_frames(&mut self, profile: &Profile) {
        self.catch_up(profile);
        for frame in (self.by_frame.len()..profile.frames.len()).map(FrameId::from_index) {
            // Self goes to the function with the symbol, but to the innermost line.
            let outer = profile.frames[frame].call;
            let call = Call { function: outer.function, ..profile.calls(frame).next().unwrap_or(outer) };
            let site = self.of_spot(profile, Spot { frame, call, is_on_stack: false });
            self.by_frame.push(site);
        }
    }

    #[inline]
    pub fn of_spot(&mut self, profile: &Profile, spot: Spot) -> SiteId {
        self.by_function[spot.call.function.index()].unwrap_or_else(|| self.search(profile, spot))
    }

    fn search(&mut self, profile: &Profile, spot: Spot) -> SiteId {
        let (identity, covers_function) = self.identify(profile, spot);
        let mut add = || {
            self.spots.push(spot);
            SiteId(self.spots.len() as u32 - 1)
        };
        // A site that is all of one function, and nothing else, is never searched for again.
        let is_one_function = covers_function && identity.function != FunctionId::default();
        let site = if is_one_function { add() } else { *self.ids.entry(identity).or_insert_with(add) };
        self.by_function[spot.call.function.index()] = covers_function.then_some(site);
        site
    }

    /// Also returns whether all spots of the function have this identity.
    fn identify(&self, profile: &Profile, spot: Spot) -> (Identity, bool) {
        let (frame, call) = (&profile.frames[spot.frame], spot.call);
        let function = &profile.functions[call.function];
        let is_unknown = function.kind == FunctionKind::Unknown;
        let (mut identity, mut covers_function) = (Identity::default(), true);
        let name_function = |identity: &mut Identity, with_offset: bool| {
            if is_unknown {
                identity.binary = self.binaries.by_index[function.binary.index()];
            } else if self.is_for_graphs && is_inlined(function) {
                identity.inlined_name = self.inlined_names.by_index[call.function.index()] + 1;
            } else {
                identity.function = call.function;
            }
            identity.offset = match (with_offset, is_unknown) {
                (false, _) => identity.offset,
                (true, false) => frame.function_offset.into(),

                (true, true) => unknown_position(profile, spot),
            };
        };
        let splits_unknown = is_unknown && self.splits_unknown;
        let splits_symbol = splits_unknown || self.splits_data(function);
        for aspect in &self.aspects {
            match aspect {
                Aspect::Binary => identity.binary = self.binaries.by_index[function.binary.index()],
                Aspect::Symbol => name_function(&mut identity, splits_symbol),
                Aspect::SymbolOffset => name_function(&mut identity, true),
                Aspect::SymbolSize => identity.size = function.size,
                Aspect::Address => {
                    name_function(&mut identity, false);
                    identity.address = frame.address;
                }
                Aspect::SourceLine if call.line == 0 && self.is_for_graphs => {}
                Aspect::SourceLine if call.line == 0 => name_function(&mut identity, !is_unknown || splits_unknown),
                Aspect::SourceLine => (identity.file, identity.line) = (self.file_number(call), call.line),
                Aspect::SourceFile => identity.file = self.file_number(call),
            }
            covers_function &=
                matches!(aspect, Aspect::Binary | Aspect::SymbolSize) || (*aspect == Aspect::Symbol && !splits_symbol);
        }
        (identity, covers_function)
    }

    /// As in perf, each place in a variable that is taken for code has a row of its own.
    fn splits_data(&self, function: &Function) -> bool {
        self.is_for_rows && function.kind == FunctionKind::Data
    }

    fn file_number(&self, call: Call) -> u32 {
        self.files.by_index[call.file.index()]
    }

    fn binary_name<'profile>(&self, profile: &'profile Profile, binary: BinaryId) -> &'profile str {
        let binary = &profile.binaries[binary];
        if self.full_binary_paths { &binary.path } else { &binary.name }
    }

    fn file_name<'profile>(&self, profile: &'profile Profile, file: FileId) -> &'profile str {
        let path = &profile.files[file];
        if self.full_source_paths { path } else { path.rsplit('/').next().unwrap_or(path) }
    }

    /// `file:line`, if the spot has one.
    fn source_line(&self, profile: &Profile, call: Call) -> Option<String> {
        (call.line != 0).then(|| format!("{}:{}", self.file_name(profile, call.file), call.line))
    }

    /// What a call graph shows of a site.
    pub fn node_name(&self, profile: &Profile, site: SiteId, by_address: bool) -> String {
        let Spot { frame, call, .. } = self.spot(site);
        let (frame, function) = (&profile.frames[frame], &profile.functions[call.function]);
        if function.kind == FunctionKind::Unknown && (self.splits_unknown || by_address) {
            return if frame.address == 0 { "0".into() } else { format!("{:#x}", frame.address) };
        }
        let line = self.source_line(profile, call).filter(|_| self.aspects != [Aspect::Symbol]);
        let place = line.or_else(|| by_address.then(|| format!("+{}", frame.function_offset)));
        let place = place.map(|place| format!(" {place}")).unwrap_or_default();
        format!("{}{place}{}", profile.label(call.function), if is_inlined(function) { " (inlined)" } else { "" })
    }

    /// What `aspect`, which is one of this table's, shows of a site.
    pub fn cell(&self, profile: &Profile, site: SiteId, aspect: Aspect) -> Cell {
        let spot = self.spot(site);
        let (frame, function) = (&profile.frames[spot.frame], &profile.functions[spot.call.function]);
        let is_unknown = function.kind == FunctionKind::Unknown;

        let code =
            |name| Cell::Code { name, level: level(frame.mode, frame.address), is_inlined: is_inlined(function) };
        let with_offset = || format!("{}+{:#x}", function.name, frame.function_offset);
        match aspect {
            Aspect::Binary => Cell::Text(self.binary_name(profile, function.binary).to_owned()),
            Aspect::Symbol if is_unknown && !self.splits_unknown => code(profile.label(spot.call.function).into()),
            Aspect::Symbol | Aspect::SymbolOffset if is_unknown => code(padded(unknown_position(profile, spot))),
            Aspect::Address if is_unknown => code(padded(frame.address)),
            Aspect::Symbol if self.splits_data(function) => code(with_offset()),
            Aspect::Symbol => code(function.name.clone()),
            Aspect::SymbolOffset | Aspect::Address => code(with_offset()),
            Aspect::SymbolSize if is_unknown => Cell::Missing,
            Aspect::SymbolSize => Cell::Number(function.size.into()),
            Aspect::SourceFile => Cell::Text(self.file_name(profile, spot.call.file).to_owned()),
            Aspect::SourceLine => Cell::Text(self.source_line(profile, spot.call).unwrap_or_else(|| {
                let binary = self.binary_name(profile, function.binary);
                match (is_unknown, self.splits_unknown) {
                    (true, true) => format!("{binary}[{:x}]", unknown_position(profile, spot)),
                    (true, false) => profile.label(spot.call.function).into(),
                    (false, _) => format!("{}+{}", function.name, frame.function_offset),
                }
            })),
        }
    }
}

fn is_inlined(function: &Function) -> bool {
    matches!(function.kind, FunctionKind::Inlined { .. })
}

/// As in perf, sampled code with no name goes by its place in its file, and a stack's frame by its address.
fn unknown_position(profile: &Profile, spot: Spot) -> u64 {
    let frame = &profile.frames[spot.frame];
    let mapping = &profile.mappings[frame.mapping];
    if spot.is_on_stack || frame.mapping == MappingId::default() {
        frame.address
    } else {
        mapping.place(frame.address).offset.0
    }
}

/// As C's `%#.16x` prints it.
pub(super) fn padded(address: u64) -> String {
    if address == 0 { "0".repeat(16) } else { format!("{address:#018x}") }
}

fn level(mode: CpuMode, address: u64) -> char {
    match mode {
        CpuMode::User => '.',
        CpuMode::Kernel => 'k',
        CpuMode::GuestUser => 'u',
        CpuMode::GuestKernel => 'g',
        CpuMode::Hypervisor => 'H',
        // Branch and data addresses in no mapping have no mode.
        CpuMode::Unknown if address >> 63 == 1 => 'k',
        CpuMode::Unknown => '.',
    }
}
