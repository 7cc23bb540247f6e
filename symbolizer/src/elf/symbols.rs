//! Reads symbol tables, with perf's rules for symbols that have no size or share an address.

use object::elf;
use object::read::elf::{ElfFile, FileHeader, SectionHeader, Sym, SymbolTable};
use object::{Object, ObjectSymbol};

use super::{Elf, ModuleLayout};
use crate::table::{Entry, NameRef, Table, Texts, size_up_to};

#[derive(Clone, Copy)]
struct Candidate {
    entry: Entry,
    /// For a symbol with no size, how far it may grow.
    room: u32,
    /// Higher for typed over untyped, then strong over weak, then global over local.
    rank: u8,
    is_data: bool,
}

#[derive(Clone, Copy)]
struct Section {
    /// What to add to its symbols' values.
    base: u64,
    /// Where its code ends. Labels in data may stand at the very end of their section, and are not held to it.
    end: u64,
    takes_labels: bool,
}

struct Collector {
    texts: Texts,
    candidates: Vec<Candidate>,
}

/// The symbols of `names`, and the exported ones of `code`, which `names` may leave out.
pub(crate) fn table(names: Option<&Elf>, code: Option<&Elf>, is_mangled: bool) -> Table {
    let mut collector = Collector { texts: Texts { texts: Vec::new(), is_mangled }, candidates: Vec::new() };
    for (file, kind) in [(names, elf::SHT_SYMTAB), (code, elf::SHT_DYNSYM)] {
        let Some(file) = file else { continue };
        match file.object() {
            Some(object::File::Elf32(object)) => collector.add(file, &object, kind, code),
            Some(object::File::Elf64(object)) => collector.add(file, &object, kind, code),
            _ => None,
        };
    }
    collector.finish()
}

/// The value of the symbol called `name`.
pub(crate) fn value_of(elf: &Elf, name: &str) -> Option<u64> {
    let object = elf.object()?;
    object.symbols().find(|symbol| symbol.name_bytes() == Ok(name.as_bytes())).map(|symbol| symbol.address())
}

impl Collector {
    fn add<H: FileHeader>(&mut self, file: &Elf, object: &ElfFile<'_, H>, kind: u32, code: Option<&Elf>) -> Option<()> {
        let (endian, headers) = (object.endian(), object.elf_section_table());
        let table: SymbolTable<'_, H> = headers.symbols(endian, object.data(), kind).ok()?;
        let strings = headers.section(table.string_section()).ok()?.data(endian, object.data()).ok()?;
        let text = self.texts.texts.len() as u8;
        self.texts.texts.push(file.file.bytes.slice_ref(strings));
        let (sections, machine) = (sections(file, object), object.elf_header().e_machine(endian));
        let descriptors = code.filter(|_| machine == elf::EM_PPC64).and_then(Descriptors::of);
        let known_labels = self.label_addresses();
        self.candidates.reserve(table.len());
        for (index, symbol) in table.enumerate().filter(|(_, symbol)| symbol.st_name(endian) != 0) {
            let section = table.symbol_section(endian, symbol, index).ok().flatten();
            let Some(&Some(section)) = section.and_then(|section| sections.get(section.0)) else { continue };
            let name = NameRef { text, start: symbol.st_name(endian), length: None };
            let is_typed = matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_OBJECT);
            if !(is_typed || section.takes_labels && is_label(symbol, machine, self.texts.raw(name))) {
                continue;
            }
            let mut start = section.base.wrapping_add(symbol.st_value(endian).into());
            if machine == elf::EM_ARM && symbol.st_type() != elf::STT_OBJECT && is_typed {
                start &= !1;
            }
            start = descriptors.as_ref().and_then(|descriptors| descriptors.entry_point(start)).unwrap_or(start);
            let entry = Entry::new(start, symbol.st_size(endian).into(), name);
            if entry.size > 0 || known_labels.binary_search(&start).is_err() {
                let (is_strong, is_global) = (symbol.st_bind() != elf::STB_WEAK, symbol.st_bind() == elf::STB_GLOBAL);
                let rank = u8::from(is_typed) << 2 | u8::from(is_strong) << 1 | u8::from(is_global);
                let room = u32::try_from(section.end.saturating_sub(start)).unwrap_or(u32::MAX);
                self.candidates.push(Candidate { entry, room, rank, is_data: symbol.st_type() == elf::STT_OBJECT });
            }
        }
        Some(())
    }

    /// A second table repeats the first one's sizeless symbols, and must not change which of them comes last.
    fn label_addresses(&self) -> Vec<u64> {
        let entries = self.candidates.iter().map(|candidate| candidate.entry);
        let mut addresses: Vec<_> = entries.filter(|entry| entry.size == 0).map(|entry| entry.start).collect();
        addresses.sort_unstable();
        addresses
    }

    fn finish(mut self) -> Table {
        self.candidates.sort_by_key(|candidate| candidate.entry.start);
        let mut entries: Vec<Entry> = Vec::with_capacity(self.candidates.len());
        let mut data_starts = Vec::new();
        let mut groups = self.candidates.chunk_by_mut(|one, other| one.entry.start == other.entry.start).peekable();
        while let Some(group) = groups.next() {
            if let Some(Candidate { entry, room, .. }) = group.last_mut().filter(|last| last.entry.size == 0) {
                let next = groups.peek().map(|next| next[0].entry.start);
                entry.size = size_up_to(entry.start, next).min((*room).into()) as u32;
            }
            let sized = group.iter().filter(|candidate| candidate.entry.size > 0);
            let Some(best) = sized.clone().max_by_key(|candidate| candidate.rank) else { continue };
            data_starts.extend(best.is_data.then_some(best.entry.start));
            let aliases = sized.filter(|candidate| candidate.rank == best.rank).map(|candidate| candidate.entry);
            if aliases.clone().all(|alias| alias.size == best.entry.size) {
                entries.extend(aliases);
            } else {
                entries.extend(self.texts.best_of(aliases).map(|(entry, _)| entry));
            }
        }
        Table::with_aliases(self.texts, entries, data_starts)
    }
}

fn is_label(symbol: &impl Sym, machine: u16, name: &[u8]) -> bool {
    let marks_instruction_set = match machine {
        elf::EM_ARM | elf::EM_AARCH64 => matches!(name, [b'$', b'a' | b'd' | b't' | b'x'] | [b'$', _, b'.', ..]),
        elf::EM_RISCV | elf::EM_LOONGARCH => perfdig_parser::kallsyms::is_local_label(name),
        _ => false,
    };
    let is_hidden = matches!(symbol.st_visibility(), elf::STV_HIDDEN | elf::STV_INTERNAL);
    // i386's position-independent code keeps the `.L` labels of jump tables, which lie inside functions.
    symbol.st_type() == elf::STT_NOTYPE && !is_hidden && !marks_instruction_set && !name.starts_with(b".L")
}

/// The sections whose symbols count, by index. Of a module, those are the ones whose place is known.
fn sections<H: FileHeader>(file: &Elf, object: &ElfFile<'_, H>) -> Vec<Option<Section>> {
    let (endian, headers) = (object.endian(), object.elf_section_table());
    let module = file.object().filter(|_| file.is_relocatable).map(|module| ModuleLayout::of(&module));
    let place = |(index, header): (_, &H::SectionHeader)| {
        let name = String::from_utf8_lossy(headers.section_name(endian, header).ok()?);
        let has = |flag: u32| header.sh_flags(endian).into() & u64::from(flag) != 0;
        let (size, takes_labels) = (header.sh_size(endian).into(), name.contains("text") || name.contains("data"));
        if let Some(module) = &module {
            return module.place(index).map(|place| Section { base: place.start, end: place.end, takes_labels });
        }
        let end = if has(elf::SHF_EXECINSTR) { header.sh_addr(endian).into().checked_add(size)? } else { u64::MAX };
        has(elf::SHF_ALLOC).then_some(Section { base: 0, end, takes_labels })
    };
    headers.enumerate().map(place).collect()
}

/// On big-endian 64-bit PowerPC, a function's symbol points at a descriptor that starts with its address.
struct Descriptors {
    address: u64,
    bytes: bytes::Bytes,
}

impl Descriptors {
    fn of(code: &Elf) -> Option<Self> {
        let address = object::ObjectSection::address(&code.object()?.section_by_name(".opd")?);
        Some(Self { address, bytes: code.section(".opd").filter(|_| !code.is_relocatable)? })
    }

    fn entry_point(&self, symbol: u64) -> Option<u64> {
        let descriptor = self.bytes.get(usize::try_from(symbol.checked_sub(self.address)?).ok()?..)?;
        Some(u64::from_be_bytes(*descriptor.first_chunk()?))
    }
}
