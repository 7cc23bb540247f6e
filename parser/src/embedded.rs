//! What simpleperf and hiperf put inside a recording: symbol tables and kallsyms.

use bytes::Bytes;
use foldhash::HashMap;
use linux_perf_data::{SimpleperfFileRecord, SimpleperfTypeSpecificInfo, simpleperf_dso_type as simpleperf};
use prost::Message;

use crate::cursor::{Cursor, Malformed, Parsed, until_nul};
use crate::features::Feature;
use crate::header::Header;
use crate::record::RecordKind;

/// The symbols that simpleperf writes as records. Those that it writes as sections are in [`crate::Features`].
#[derive(Clone, Debug, Default)]
pub struct Embedded {
    /// The text of the device's `/proc/kallsyms`.
    pub kallsyms: Option<Bytes>,
    /// The bodies of the oldest writers' file and symbol records, in order, each with its kind.
    pub(crate) records: Vec<(RecordKind, Bytes)>,
}

impl Embedded {
    pub(crate) fn absorb(&mut self, kind: RecordKind, mut input: Cursor<'_>) -> Parsed<()> {
        if kind == RecordKind::SIMPLEPERF_KALLSYMS {
            self.kallsyms = Some(Bytes::copy_from_slice(input.sized32()?));
        } else {
            self.records.push((kind, Bytes::copy_from_slice(input.rest)));
        }
        Ok(())
    }
}

/// What the addresses in an embedded table count from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// They are the addresses that ran.
    Absolute,
    /// They are file offsets plus this, with wrapping.
    FromFileStart(u64),
    /// They are distances from the start of the mapping plus this, with wrapping.
    FromMapStart(u64),
}

/// A function in an embedded table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EmbeddedSymbol {
    /// See [`Addressing`].
    pub start: u64,
    /// Its length in bytes, or 0 if the recorder knew none.
    pub size: u64,
    /// Mangled or not, as the recorder chose.
    pub name: Vec<u8>,
}

/// The symbols of one file. Recorders keep only those that samples hit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EmbeddedTable {
    /// The path as recorded.
    pub path: Vec<u8>,
    /// How to look an address up.
    pub addressing: Addressing,
    /// In the recorder's order.
    pub symbols: Vec<EmbeddedSymbol>,
}

/// Every table in a recording, and whether all could be read.
pub fn tables(header: &Header) -> (Vec<EmbeddedTable>, bool) {
    let mut tables = Vec::new();
    let mut is_whole = read_records(header, &mut tables).is_ok();
    let is_arm = header.features.arch.as_ref().is_some_and(|arch| arch.starts_with("arm") || arch == "aarch64");
    for (&feature, section) in &header.features.sections {
        let input = &mut Cursor::new(section, header.endian);
        let read: fn(&mut Cursor<'_>) -> Parsed<EmbeddedTable> = match feature {
            Feature::SIMPLEPERF_FILE => simpleperf_table,
            Feature::SIMPLEPERF_FILE2 => simpleperf_message,
            Feature::HIPERF_FILES if is_arm => |input| hiperf_table(input).map(without_thumb_marks),
            Feature::HIPERF_FILES => hiperf_table,
            _ => continue,
        };
        let count = if feature == Feature::HIPERF_FILES { input.u32().unwrap_or(0) } else { u32::MAX };
        let mut read_all = (0..count).map_while(|_| (!input.rest.is_empty()).then(|| read(input)));
        is_whole &= read_all.try_for_each(|table| table.map(|table| tables.push(table))).is_ok();
    }
    (tables, is_whole)
}

/// `offset` is where `lowest_address` lies: in the file for a program, in memory for a module.
fn simpleperf_addressing(path: &[u8], kind: u32, lowest_address: u64, offset: Option<u64>) -> Addressing {
    // Android's runtime describes the code that it compiles in ELF files whose addresses are those that ran.
    let marks = [&b"[JIT "[..], b"jit_app_cache", b"jit_zygote_cache", b"/TemporaryFile-"];
    let is_jit = marks.iter().any(|mark| memchr::memmem::find(path, mark).is_some());
    match (kind, offset.filter(|&offset| offset != u64::MAX)) {
        (simpleperf::DSO_KERNEL | simpleperf::DSO_SYMBOL_MAP_FILE, _) => Addressing::Absolute,
        (simpleperf::DSO_DEX_FILE, _) => Addressing::FromFileStart(0),
        (simpleperf::DSO_ELF_FILE, _) if is_jit => Addressing::Absolute,
        (simpleperf::DSO_ELF_FILE, Some(offset)) => Addressing::FromFileStart(lowest_address.wrapping_sub(offset)),
        (_, offset) => Addressing::FromMapStart(lowest_address.wrapping_sub(offset.unwrap_or(0))),
    }
}

fn read_records(header: &Header, tables: &mut Vec<EmbeddedTable>) -> Parsed<()> {
    let mut by_id = HashMap::default();
    for (kind, body) in &header.embedded.records {
        let mut input = Cursor::new(body, header.endian);
        let (fields, name) = ([input.u64()?, input.u64()?, input.u64()?], until_nul(input.rest).to_vec());
        if *kind == RecordKind::SIMPLEPERF_DSO {
            let [kind, id, lowest_address] = fields;
            by_id.insert(id, tables.len());
            let addressing = simpleperf_addressing(&name, kind as u32, lowest_address, None);
            tables.push(EmbeddedTable { path: name, addressing, symbols: Vec::new() });
        } else {
            let [start, size, id] = fields;
            tables[*by_id.get(&id).ok_or(Malformed)?].symbols.push(EmbeddedSymbol { start, size, name });
        }
    }
    Ok(())
}

fn simpleperf_table(section: &mut Cursor<'_>) -> Parsed<EmbeddedTable> {
    let mut input = Cursor::new(section.sized32()?, section.endian);
    let (path, kind, lowest_address) = (input.c_string()?.to_vec(), input.u32()?, input.u64()?);
    let symbols = input.list(|input| {
        Ok(EmbeddedSymbol { start: input.u64()?, size: input.u32()?.into(), name: input.c_string()?.to_vec() })
    })?;
    let addressing = simpleperf_addressing(&path, kind, lowest_address, input.u64().ok());
    Ok(EmbeddedTable { path, addressing, symbols })
}

fn simpleperf_message(section: &mut Cursor<'_>) -> Parsed<EmbeddedTable> {
    let file = SimpleperfFileRecord::decode(section.sized32()?).map_err(|_| Malformed)?;
    let offset = match file.type_specific_msg {
        Some(SimpleperfTypeSpecificInfo::ElfFile(elf)) => Some(elf.file_offset_of_min_vaddr),
        Some(SimpleperfTypeSpecificInfo::KernelModule(module)) => Some(module.memory_offset_of_min_vaddr),
        _ => None,
    };
    let addressing = simpleperf_addressing(file.path.as_bytes(), file.r#type, file.min_vaddr, offset);
    let symbols = file.symbol.into_iter();
    let symbols =
        symbols.map(|symbol| EmbeddedSymbol { start: symbol.vaddr, size: symbol.len.into(), name: symbol.name.into() });
    Ok(EmbeddedTable { path: file.path.into(), addressing, symbols: symbols.collect() })
}

/// hiperf leaves in the low bit that marks a function as Thumb code.
fn without_thumb_marks(mut table: EmbeddedTable) -> EmbeddedTable {
    table.symbols.iter_mut().for_each(|symbol| symbol.start &= !1);
    table
}

fn hiperf_table(input: &mut Cursor<'_>) -> Parsed<EmbeddedTable> {
    let (path, kind) = (until_nul(input.sized32()?).to_vec(), input.u32()?);
    let (text_address, text_offset, _build_id) = (input.u64()?, input.u64()?, input.sized32()?);
    let symbols = input.list(|input| {
        let (start, size) = (input.u64()?, input.u32()?.into());
        Ok(EmbeddedSymbol { start, size, name: until_nul(input.sized32()?).to_vec() })
    })?;
    // Only the first two kinds have kept their numbers. Files that are not ELF leave the text address at its maximum.
    let addressing = match kind {
        0 => Addressing::Absolute,
        1 => Addressing::FromMapStart(0),
        _ if text_address == u64::MAX => Addressing::Absolute,
        _ => Addressing::FromFileStart(text_address.wrapping_sub(text_offset)),
    };
    Ok(EmbeddedTable { path, addressing, symbols })
}
