//! Adds one recording's dictionaries to a profile, sharing the rows that earlier recordings brought.

use std::hash::Hash;

use arrow_array::cast::AsArray;
use foldhash::HashMap;
use perfdig_parser::BuildId;
use perfdig_symbolizer::SymbolSource;
use perfdig_symbolizer::unwind::StackEnd;

use super::ahead::Tables;
use super::file::Rows;
use crate::error::Error;
use crate::export::tables::{MODES, NOT_IN_CHAIN, ORIGINS};
use crate::needs::{Needs, StackNeed, Unnamed};
use crate::profile::{
    Binary, BinaryId, Call, EventId, FileId, Frame, FrameId, Function, FunctionId, FunctionKind, Id, Mapping,
    MappingId, NameId, Origin, Profile, StackId, Thread, ThreadId, ThreadName,
};

/// The profile's id for each of a recording's stored ids.
#[derive(Default)]
pub(super) struct Ids {
    pub events: Vec<EventId>,
    pub names: Vec<NameId>,
    pub threads: Vec<ThreadId>,
    binaries: Vec<BinaryId>,
    mappings: Vec<MappingId>,
    functions: Vec<FunctionId>,
    pub frames: Vec<FrameId>,
    pub stacks: Vec<StackId>,
    pub cgroups: HashMap<u64, u64>,
}

/// Rows that recordings share. Equal rows of one recording stay apart: the second matches another's second.
struct Shared<Key, I> {
    /// The ids, the last recording that had any, and how many that has taken.
    rows: HashMap<Key, (Vec<I>, usize, usize)>,
}

impl<Key, I> Default for Shared<Key, I> {
    fn default() -> Self {
        Self { rows: HashMap::default() }
    }
}

impl<Key: Hash + Eq, I: Copy> Shared<Key, I> {
    fn id(&mut self, key: Key, recording: usize, add: impl FnOnce() -> I) -> I {
        let (ids, last_recording, taken) = self.rows.entry(key).or_default();
        *taken = if std::mem::replace(last_recording, recording) == recording { *taken + 1 } else { 1 };
        if ids.len() < *taken {
            ids.push(add());
        }
        ids[*taken - 1]
    }
}

pub(super) struct Dictionaries<'needs> {
    pub profile: Profile,
    needs: &'needs Needs,
    unnamed: Unnamed,
    /// How many recordings have been started.
    recording: usize,
    names: HashMap<String, NameId>,
    files: HashMap<String, FileId>,
    binaries: Shared<(String, Option<BuildId>), BinaryId>,
    functions: Shared<(BinaryId, FunctionKind, String, Option<String>, u64), FunctionId>,
    unknown_functions: HashMap<BinaryId, FunctionId>,
    cgroups: HashMap<String, u64>,
}

/// Reads a table whose first row is the one that the default id stands for, if `has_default`.
fn read_ids<I: Id + Default>(
    tables: &mut Tables<'_>,
    table: &str,
    has_default: bool,
    mut read: impl FnMut(&Rows, std::ops::Range<usize>, &mut Vec<I>) -> Result<(), Error>,
) -> Result<Vec<I>, Error> {
    let mut ids = Vec::new();
    tables.each(table, |rows| {
        rows.check_ids_from(ids.len())?;
        let skipped = usize::from(has_default && ids.is_empty());
        ids.resize(ids.len() + skipped, I::default());
        read(rows, skipped..rows.indices().end, &mut ids)
    })?;
    Ok(ids)
}

impl<'needs> Dictionaries<'needs> {
    pub fn new(profile: Profile, needs: &'needs Needs, unnamed: Unnamed) -> Self {
        let (names, files, binaries, functions, cgroups) = Default::default();
        let unknown_functions = [Default::default()].into_iter().collect();
        Self { profile, needs, unnamed, recording: 0, names, files, binaries, functions, unknown_functions, cgroups }
    }

    pub fn add(&mut self, tables: &mut Tables<'_>, events: Vec<EventId>) -> Result<Ids, Error> {
        self.recording += 1;
        let mut ids = Ids { events, names: self.names(tables)?, binaries: self.binaries(tables)?, ..Ids::default() };
        ids.threads = self.threads(tables, &ids)?;
        ids.mappings = self.mappings(tables, &ids)?;
        ids.functions = self.functions(tables, &ids)?;
        ids.frames = self.frames(tables, &ids)?;
        if self.needs.inlined || self.needs.lines {
            self.inlines(tables, &ids)?;
        }
        if self.needs.stacks != StackNeed::None {
            ids.stacks = self.stacks(tables, &ids)?;
        }
        if self.needs.payloads {
            self.kernel_symbols(tables)?;
        }
        ids.cgroups = self.cgroups(tables)?;
        Ok(ids)
    }

    fn names(&mut self, tables: &mut Tables<'_>) -> Result<Vec<NameId>, Error> {
        let names = &mut self.profile.names;
        read_ids(tables, "comms", false, |rows, range, ids| {
            let [name, placeholder] = rows.texts(["name", "placeholder"])?;
            for row in range {
                let settled = *self.names.entry(name.at(row)).or_insert_with_key(|text| {
                    names.push(ThreadName { text: text.clone(), settled: NameId::from_index(names.len()) })
                });
                ids.push(
                    placeholder.get(row).map_or(settled, |text| names.push(ThreadName { text: text.into(), settled })),
                );
            }
            Ok(())
        })
    }

    fn threads(&mut self, tables: &mut Tables<'_>, known: &Ids) -> Result<Vec<ThreadId>, Error> {
        read_ids(tables, "threads", false, |rows, range, ids| {
            let (numbers, names) = (rows.numbers(["pid", "tid"])?, rows.ids("comm_id", &known.names)?);
            ids.extend(range.map(|row| {
                let [pid, tid] = numbers.each_ref().map(|column| column.get(row).map_or(-1, |id| id as i32));
                self.profile.threads.push(Thread { pid, tid, name: names[row] })
            }));
            Ok(())
        })
    }

    fn binaries(&mut self, tables: &mut Tables<'_>) -> Result<Vec<BinaryId>, Error> {
        type Source = fn(String) -> SymbolSource;
        let sources: [(Source, &str); 4] = [
            (SymbolSource::Verified, "verified"),
            (SymbolSource::Unverified, "unverified"),
            (SymbolSource::Stripped, "stripped"),
            (SymbolSource::Missing, "missing"),
        ];
        read_ids(tables, "binaries", true, |rows, range, ids| {
            let [name, path, build_id, origin, state, detail] =
                rows.texts(["name", "path", "build_id", "origin", "symbols", "symbols_detail"])?;
            ids.extend(range.map(|row| {
                let build_id = build_id.get(row).and_then(BuildId::from_hex);
                let origin = origin.choice(row, &ORIGINS).unwrap_or(Origin::Unknown);
                let symbols =
                    state.choice(row, &sources).filter(|_| self.needs.symbols).map(|source| source(detail.at(row)));
                let binary = Binary { path: path.at(row), name: name.at(row), build_id, origin, symbols, files: None };
                self.binaries.id((path.at(row), build_id), self.recording, || self.profile.binaries.push(binary))
            }));
            Ok(())
        })
    }

    fn mappings(&mut self, tables: &mut Tables<'_>, known: &Ids) -> Result<Vec<MappingId>, Error> {
        read_ids(tables, "mappings", true, |rows, range, ids| {
            let binaries = rows.ids("binary_id", &known.binaries)?;
            let [start, end, offset] = rows.numbers(["start_address", "end_address", "file_offset"])?;
            let mapping = |row: usize| Mapping {
                binary: binaries[row],
                addresses: start.at(row)..end.at(row),
                file_offset: offset.at(row),
            };
            ids.extend(range.map(|row| self.profile.mappings.push(mapping(row))));
            Ok(())
        })
    }

    fn functions(&mut self, tables: &mut Tables<'_>, known: &Ids) -> Result<Vec<FunctionId>, Error> {
        read_ids(tables, "functions", true, |rows, range, ids| {
            let [name, mangled_name, kind] = rows.texts(["name", "mangled_name", "kind"])?;
            let [host, size, line] = rows.numbers(["inlined_into_id", "size", "line"])?;
            let binaries = rows.ids("binary_id", &known.binaries)?;
            for row in range {
                let kind = match kind.get(row) {
                    Some("symbol") => FunctionKind::Symbol,
                    Some("data") => FunctionKind::Data,
                    Some("inlined") => FunctionKind::Inlined { host: rows.resolve(host.at(row), ids)? },
                    Some("unnamed") if self.unnamed == Unnamed::Function => FunctionKind::Unnamed,
                    _ => FunctionKind::Unknown,
                };
                ids.push(self.function(Function {
                    mangled_name: mangled_name.get(row).map(str::to_owned),
                    size: size.at(row),
                    line: if self.needs.lines || self.needs.inlined { line.at(row) as u32 } else { 0 },
                    ..Function::new(name.at(row), binaries[row], kind)
                }));
            }
            Ok(())
        })
    }

    fn function(&mut self, function: Function) -> FunctionId {
        let (functions, binary) = (&mut self.profile.functions, function.binary);
        if function.kind == FunctionKind::Unknown {
            return *self.unknown_functions.entry(binary).or_insert_with(|| functions.push(Function::unknown(binary)));
        }
        let key = (binary, function.kind, function.name.clone(), function.mangled_name.clone(), function.size);
        self.functions.id(key, self.recording, || functions.push(function))
    }

    /// The function, file and line of each row.
    fn calls(&mut self, rows: &Rows, known: &Ids) -> Result<Vec<Call>, Error> {
        let functions = rows.ids("function_id", &known.functions)?.into_iter();
        if !self.needs.lines {
            return Ok(functions.map(|function| Call { function, ..Call::default() }).collect());
        }
        let ([file], [line]) = (rows.texts(["file"])?, rows.numbers(["line"])?);
        let mut file_id = |path: &str| {
            self.files
                .get(path)
                .copied()
                .unwrap_or_else(|| *self.files.entry(path.into()).or_insert(self.profile.files.push(path.into())))
        };
        let call = |(row, function)| Call {
            function,
            file: file.get(row).map(&mut file_id).unwrap_or_default(),
            line: line.at(row) as u32,
        };
        Ok(functions.enumerate().map(call).collect())
    }

    fn frames(&mut self, tables: &mut Tables<'_>, known: &Ids) -> Result<Vec<FrameId>, Error> {
        read_ids(tables, "frames", true, |rows, range, ids| {
            let ([place, offset], [mode]) =
                (rows.numbers(["mapping_offset", "function_offset"])?, rows.texts(["mode"])?);
            let returns = rows.column("is_return_address", |array| array.as_boolean_opt())?;
            let (mappings, calls) = (rows.ids("mapping_id", &known.mappings)?, self.calls(rows, known)?);
            ids.extend(range.map(|row| {
                let is_known = self.profile.functions[calls[row].function].kind != FunctionKind::Unknown;
                self.profile.frames.push(Frame {
                    address: self.profile.mappings[mappings[row]].addresses.start.wrapping_add(place.at(row)),
                    mapping: mappings[row],
                    mode: mode.choice(row, &MODES).unwrap_or_default(),
                    is_return_address: returns.value(row),
                    call: calls[row],
                    function_offset: if is_known { offset.at(row) as u32 } else { 0 },
                    inlined: 0..0,
                })
            }));
            Ok(())
        })
    }

    /// A frame's rows are consecutive, with the innermost first.
    fn inlines(&mut self, tables: &mut Tables<'_>, known: &Ids) -> Result<(), Error> {
        let mut current = None;
        tables.each("inlines", |rows| {
            for (id, call) in rows.ids("frame_id", &known.frames)?.into_iter().zip(self.calls(rows, known)?) {
                let (is_innermost, frame) = (current.replace(id) != Some(id), &mut self.profile.frames[id]);
                if self.needs.inlined {
                    self.profile.inlined.push(call);
                    let end = self.profile.inlined.len() as u32;
                    frame.inlined = if is_innermost { end - 1 } else { frame.inlined.start }..end;
                } else if is_innermost {
                    (frame.call.file, frame.call.line) = (call.file, call.line);
                }
            }
            Ok(())
        })
    }

    fn stacks(&mut self, tables: &mut Tables<'_>, known: &Ids) -> Result<Vec<StackId>, Error> {
        let (endings, mut frames) = (StackEnd::ALL.map(|end| (end, end.name())), Vec::new());
        read_ids(tables, "stacks", false, |rows, range, ids| {
            let ([paths], [leaf], [ending]) =
                (rows.lists(["frame_ids"])?, rows.numbers(["recorded_leaf_id"])?, rows.texts(["ending"])?);
            for row in range {
                frames.clear();
                let first = leaf.get(row).or(paths.get(row).next()).filter(|&frame| frame != NOT_IN_CHAIN as u64);
                for frame in first.into_iter().chain(paths.get(row).skip(1)) {
                    frames.push(rows.resolve(frame, &known.frames)?);
                }
                // A reason from a later version is still a reason why callers are missing.
                ids.push(
                    self.profile.stacks.intern(&frames, ending.choice(row, &endings).unwrap_or(StackEnd::Corrupt)),
                );
            }
            Ok(())
        })
    }

    /// They replace the last recording's, whose kernel had other addresses.
    fn kernel_symbols(&mut self, tables: &mut Tables<'_>) -> Result<(), Error> {
        let symbols = &mut self.profile.stored_kernel_symbols;
        symbols.clear();
        tables.each("ksyms", |rows| {
            let ([address, offset], [name]) = (rows.numbers(["address", "function_offset"])?, rows.texts(["name"])?);
            symbols.extend(rows.indices().map(|row| (address.at(row), (name.at(row), offset.at(row)))));
            Ok(())
        })
    }

    /// Hosts give one id to different cgroups, so they are matched by path, and keep their ids where they can.
    fn cgroups(&mut self, tables: &mut Tables<'_>) -> Result<HashMap<u64, u64>, Error> {
        let (mut ids, paths) = (HashMap::default(), &mut self.profile.cgroups);
        let is_first = self.recording == 1;
        tables.each("cgroups", |rows| {
            let ([id], [path]) = (rows.numbers(["id"])?, rows.texts(["path"])?);
            for row in rows.indices() {
                let unused = paths.last_key_value().map_or(1, |(last, _)| last.wrapping_add(1));
                let shared = *self.cgroups.entry(path.at(row)).or_insert(if is_first { id.at(row) } else { unused });
                let own = if is_first { id.at(row) } else { shared };
                paths.insert(own, path.at(row));
                ids.insert(id.at(row), own);
            }
            Ok(())
        })?;
        Ok(ids)
    }
}
