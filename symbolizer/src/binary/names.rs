//! Chooses where a binary's names come from, and looks addresses up there.

use std::borrow::Cow;

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use perfdig_parser::embedded::{self, Addressing};
use perfdig_parser::{BuildId, perf_map};

use super::kernel::{self, Kallsyms, Origin};
use super::{Binary, Reach, Symbol, SymbolIndex, SymbolSource};
use crate::address::Place;
use crate::elf::{Elf, plt, symbols};
use crate::identity::{BinaryKind, Identity};
use crate::locate::Places;
use crate::memo::Memo;
use crate::table::{Entry, NameRef, Table, Texts, size_up_to};

type EmbeddedTables = HashMap<Vec<u8>, (Arc<Table>, Addressing)>;
type Offer = Option<Result<Arc<Kallsyms>, &'static str>>;

/// What the binaries of one recording have in common.
#[derive(Default)]
pub(crate) struct Shared {
    /// By build id and by whether a full table and the code were found, which can differ between paths.
    elf_tables: Memo<(BuildId, bool, bool), Arc<Table>>,
    /// By kernel, and by position among those on offer.
    kallsyms: Memo<(Identity, usize), Offer>,
    /// By the process that runs the guest.
    kernels: Mutex<HashMap<Option<i32>, Identity>>,
    embedded: OnceLock<EmbeddedTables>,
}

impl Shared {
    /// Modules and the vdso need to know their kernel.
    pub fn note_binary(&self, identity: &Identity) {
        if let BinaryKind::Kernel { .. } = identity.kind {
            let mut kernels = self.kernels.lock().unwrap_or_else(PoisonError::into_inner);
            kernels.entry(identity.guest).or_insert_with(|| identity.clone());
        }
    }

    fn kernel(&self, guest: Option<i32>) -> Option<Identity> {
        self.kernels.lock().unwrap_or_else(PoisonError::into_inner).get(&guest).cloned()
    }

    pub fn kernel_id(&self) -> Option<BuildId> {
        self.kernel(None)?.build_id
    }
}

/// How to turn a place into an address in a table.
#[derive(Clone, Copy)]
enum Key {
    Link,
    Unshifted(u64),
    Given(Addressing),
}

/// The names of one binary.
pub(crate) struct Names {
    pub source: SymbolSource,
    table: Arc<Table>,
    key: Key,
    /// Where its PLT lies, and the table for that, whose indices follow the main table's.
    stub_ranges: Vec<Range<u64>>,
    stubs: OnceLock<Table>,
    /// The file with the full symbol table, or the kallsyms, that the names are from.
    pub symbol_file: Option<Elf>,
    pub kallsyms: Option<Arc<Kallsyms>>,
}

impl Names {
    fn new(source: SymbolSource, table: impl Into<Arc<Table>>, key: Key) -> Self {
        let (stub_ranges, stubs, symbol_file, kallsyms) = Default::default();
        Self { source, table: table.into(), key, stub_ranges, stubs, symbol_file, kallsyms }
    }

    pub fn load(binary: &Binary) -> Self {
        let embedded = || embedded(&binary.places, &binary.identity.path);
        let names = match &binary.identity.kind {
            BinaryKind::File | BinaryKind::Vdso => match from_elf(binary) {
                Some(names) if names.symbol_file.is_some() => Some(names),
                exported => embedded().or(exported),
            },
            BinaryKind::Kernel { .. } => from_kernel(binary).or_else(embedded),
            BinaryKind::Module { addresses } => from_module(binary, addresses).or_else(embedded),
            BinaryKind::KernelGenerated { length } => Some(generated(&binary.identity.path, *length)),
            BinaryKind::PerfMap { .. } => from_perf_map(binary).or_else(embedded),
            BinaryKind::JitDump { .. } => binary
                .jit_code()
                .and(binary.jit_file())
                .map(|file| Self::new(SymbolSource::Verified(file.place()), Table::default(), Key::Link)),
            BinaryKind::Anonymous => None,
        };
        names.unwrap_or_else(|| Self::new(SymbolSource::Missing(problem(binary).into()), Table::default(), Key::Link))
    }

    pub fn is_same_table(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.table, &other.table)
    }

    #[inline]
    fn table_address(&self, binary: &Binary, place: Place) -> Option<u64> {
        Some(match self.key {
            Key::Link => binary.link_address(place)?.0,
            Key::Unshifted(shift) => place.address.wrapping_sub(shift),
            Key::Given(Addressing::Absolute) => place.address,
            Key::Given(Addressing::FromFileStart(base)) => place.offset.0.wrapping_add(base),
            Key::Given(Addressing::FromMapStart(base)) => {
                place.address.wrapping_sub(place.map_start).wrapping_add(base)
            }
        })
    }

    pub fn reach(&self, binary: &Binary, place: Place, limit: Reach) -> Option<Reach> {
        let address = self.table_address(binary, place)?;
        let reach = self.table.reach(address)?.within(limit);
        // A symbol with no size of its own can run past its segment, into offsets that lead elsewhere.
        let keeps_step = |by: u64| self.table_address(binary, place.moved(by)) == Some(address.wrapping_add(by));
        (keeps_step(reach.before.wrapping_neg()) && keeps_step(reach.after)).then_some(reach)
    }

    pub fn symbol(&self, binary: &Binary, place: Place) -> Option<Symbol> {
        let address = self.table_address(binary, place)?;
        self.table.symbol(address).or_else(|| {
            let code = binary
                .files()
                .code
                .as_ref()
                .filter(|_| self.stub_ranges.iter().any(|range| range.contains(&address)))?;
            let stub = self.stubs.get_or_init(|| plt::table(code, &self.table)).symbol(address)?;
            Some(Symbol { index: SymbolIndex(self.table.len() + stub.index.0), ..stub })
        })
    }

    pub fn is_data(&self, symbol: SymbolIndex) -> bool {
        self.table.is_data(symbol)
    }

    /// A symbol's name as the file spells it, and as people do.
    pub fn spellings(&self, symbol: SymbolIndex) -> Option<(&[u8], Cow<'_, str>)> {
        match symbol.0.checked_sub(self.table.len()) {
            Some(stub) => self.stubs.get()?.names(SymbolIndex(stub)),
            None => self.table.names(symbol),
        }
    }
}

fn problem(binary: &Binary) -> &'static str {
    match binary.identity.kind {
        BinaryKind::Anonymous => "memory with no file",
        BinaryKind::PerfMap { .. } if binary.jit_file().is_some() => "the perf map of that process lists no code",
        BinaryKind::PerfMap { .. } => "no perf map of that process was found",
        BinaryKind::JitDump { .. } => "no readable jitdump of that process was found",
        BinaryKind::Kernel { reference: None, .. } => {
            "the kernel's address was not recorded; name that boot's kallsyms with --kallsyms"
        }
        BinaryKind::Kernel { .. } => {
            "no kallsyms or vmlinux of that kernel was found; name one with --kallsyms or --vmlinux"
        }
        BinaryKind::Module { .. } if binary.files().code.is_some() => {
            "only a kallsyms from the recording's boot can place this module"
        }
        _ => binary.files().problem,
    }
}

fn from_elf(binary: &Binary) -> Option<Names> {
    let files = binary.files();
    let (code, is_user) = (files.code.as_ref(), matches!(binary.identity.kind, BinaryKind::File | BinaryKind::Vdso));
    let symbol_file = files.find_with(binary, |elf| elf.has_symbol_table).or_else(|| code?.mini_debug_info());
    let place = symbol_file.as_ref().or(code)?.file.place();
    let sources = [symbol_file.as_ref(), code].map(|elf| Some(&elf?.file));
    let read = || binary.read_once(&sources, || symbols::table(symbol_file.as_ref(), code, is_user));
    let table = match files.id {
        Some(id) => binary.places.shared.elf_tables.get((id, symbol_file.is_some(), code.is_some()), read),
        None => read(),
    };
    let source = match symbol_file {
        _ if files.is_unverified => SymbolSource::Unverified(place),
        None => SymbolSource::Stripped(place),
        Some(_) => SymbolSource::Verified(place),
    };
    let stub_ranges = code.filter(|_| is_user).map(plt::ranges).unwrap_or_default();
    Some(Names { stub_ranges, symbol_file, ..Names::new(source, table, Key::Link) })
}

/// The lists that fit a kernel, best first. Only one from the recording's own boot can name its modules.
fn kallsyms<'a>(places: &'a Places, kernel: &'a Identity) -> impl Iterator<Item = Arc<Kallsyms>> + 'a {
    let offer = move |index| {
        places
            .shared
            .kallsyms
            .get((kernel.clone(), index), || Some(Kallsyms::offer(places, kernel, index)?.map(Arc::new)))
    };
    (0..).map_while(offer).flatten()
}

fn from_kallsyms(list: Arc<Kallsyms>, table: Arc<Table>) -> Names {
    let source = if list.origin == Origin::Unverified { SymbolSource::Unverified } else { SymbolSource::Verified };
    Names { kallsyms: Some(list.clone()), ..Names::new(source(list.file.place()), table, Key::Unshifted(list.shift)) }
}

fn from_kernel(binary: &Binary) -> Option<Names> {
    let from_image = || binary.files().has_kernel_shift().then(|| from_elf(binary)).flatten();
    let from_list = || {
        kallsyms(&binary.places, &binary.identity)
            .next()
            .map(|list| from_kallsyms(list.clone(), list.listing.table.clone()))
    };
    // An image is too large to download for names that a list has.
    let prefers_list =
        kernel::named_files(&binary.places, &binary.identity).kallsyms.is_some() || binary.places.uses_network;
    if prefers_list { from_list().or_else(from_image) } else { from_image().or_else(from_list) }
}

fn from_module(binary: &Binary, addresses: &Range<u64>) -> Option<Names> {
    let from_file = from_elf(binary).filter(|names| names.table.len() > 0);
    from_file.map(|names| Names { key: Key::Given(Addressing::FromMapStart(0)), ..names }).or_else(|| {
        let kernel = binary.places.shared.kernel(binary.identity.guest)?;
        kallsyms(&binary.places, &kernel).find_map(|list| {
            let table = list.module_table(&binary.identity, addresses)?;
            Some(from_kallsyms(list, table.into()))
        })
    })
}

fn generated(name: &[u8], length: u32) -> Names {
    let mut text = Vec::new();
    let entries = NameRef::append(&mut text, name).map(|name| Entry::new(0, length.into(), name)).into_iter().collect();
    let source = SymbolSource::Verified("the recording".into());
    Names::new(source, Table::new(Texts::one(text, false), entries), Key::Given(Addressing::FromMapStart(0)))
}

fn from_perf_map(binary: &Binary) -> Option<Names> {
    let file = binary.jit_file()?;
    let entries = perf_map::symbols(&file.bytes)
        .filter_map(|symbol| Some(Entry::new(symbol.start, symbol.size, NameRef::within(&file.bytes, symbol.name)?)));
    let table = Table::new(Texts::one(file.bytes.clone(), false), entries.collect());
    (table.len() > 0).then(|| Names::new(SymbolSource::Verified(file.place()), table, Key::Unshifted(0)))
}

fn embedded(places: &Places, path: &[u8]) -> Option<Names> {
    let (table, addressing) = embedded_for(places, path)?;
    Some(Names::new(SymbolSource::Verified("the recording".into()), table.clone(), Key::Given(*addressing)))
}

/// Whether the recording names the code at `path` by the addresses that it ran at.
pub(super) fn has_absolute_table(places: &Places, path: &[u8]) -> bool {
    matches!(embedded_for(places, path), Some((_, Addressing::Absolute)))
}

fn embedded_for<'places>(places: &'places Places, path: &[u8]) -> Option<&'places (Arc<Table>, Addressing)> {
    let tables = places.shared.embedded.get_or_init(|| {
        let (tables, is_whole) = embedded::tables(&places.header);
        if !is_whole {
            places.notes.add("some of the symbol tables inside the recording are damaged".into());
        }
        let tables = tables.into_iter().filter(|table| !table.symbols.is_empty());
        tables
            .map(|table| (table.path, (Arc::new(embedded_table(table.symbols, table.addressing)), table.addressing)))
            .collect()
    });
    tables.get(path)
}

fn embedded_table(mut symbols: Vec<embedded::EmbeddedSymbol>, addressing: Addressing) -> Table {
    symbols.sort_by_key(|symbol| symbol.start);
    // The next symbol that was hit may be far off. In the kernel all code has a name, so nothing is swallowed.
    let mut next = None;
    for symbol in symbols.iter_mut().rev() {
        let up_to_next = size_up_to(symbol.start, next.replace(symbol.start));
        let limit = if addressing == Addressing::Absolute { u64::MAX } else { size_up_to(symbol.start, None) };
        symbol.size = if symbol.size == 0 { up_to_next.min(limit) } else { symbol.size };
    }
    let mut text = Vec::new();
    let entry = |symbol: embedded::EmbeddedSymbol| {
        Some(Entry::new(symbol.start, symbol.size, NameRef::append(&mut text, &symbol.name)?))
    };
    let entries = symbols.into_iter().filter_map(entry).collect();
    Table::new(Texts::one(text, true), entries)
}
