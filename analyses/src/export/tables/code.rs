//! The tables that describe code: from binaries down to stacks.

use std::ops::Range;

use arrow_array::RecordBatch;
use perfdig_symbolizer::SymbolSource;
use xxhash_rust::xxh3::xxh3_64;

use super::columns::{Cell, Columns, filled_lists, id, known};
use super::samples::modes;
use super::{NOT_IN_CHAIN, ORIGINS, Scope, name_of};
use crate::export::paths::{CallPath, Steps};
use crate::profile::{
    BinaryId, Call, FileId, FrameId, FunctionId, FunctionKind, Id, MappingId, Profile, StackId, TRUNCATED,
};

pub(super) fn ids<I: Id>(rows: Range<usize>) -> Vec<I> {
    rows.map(I::from_index).collect()
}

/// Stored datasets depend on this never changing.
fn hash(name: &str) -> u64 {
    xxh3_64(name.as_bytes())
}

/// The hash of each name at each frame.
pub(super) fn name_hashes(profile: &Profile) -> Steps<u64> {
    let of_function: Vec<u64> = profile.functions.entries().map(|(id, _)| hash(&profile.label(id))).collect();
    let mut steps = Steps::new(hash(TRUNCATED));
    steps.catch_up(profile, |call, _| of_function[call.function.index()]);
    steps
}

pub(super) fn binaries(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    let binaries = &scope.profile.binaries;
    let source = |&binary: &BinaryId| {
        Some(match binaries[binary].symbols.as_ref()? {
            SymbolSource::Verified(detail) => ("verified", detail.as_str()),
            SymbolSource::Unverified(detail) => ("unverified", detail.as_str()),
            SymbolSource::Stripped(detail) => ("stripped", detail.as_str()),
            SymbolSource::Missing(detail) => ("missing", detail.as_str()),
        })
    };
    Columns::new(scope, &ids::<BinaryId>(rows))
        .add("id", |&binary| id(binary))
        .add("name", |&binary| binaries[binary].name.as_str())
        .add("path", |&binary| binaries[binary].path.as_str())
        .add("build_id", |&binary| binaries[binary].build_id.map(|id| id.to_string()))
        .add("origin", |&binary| name_of(binaries[binary].origin, &ORIGINS))
        .add("symbols", |binary| source(binary).map(|(state, _)| state))
        .add("symbols_detail", |binary| source(binary).map(|(_, detail)| detail))
        .finish()
}

pub(super) fn mappings(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    let mappings = &scope.profile.mappings;
    Columns::new(scope, &ids::<MappingId>(rows))
        .add("id", |&mapping| id(mapping))
        .add("binary_id", |&mapping| id(mappings[mapping].binary))
        .add("start_address", |&mapping| mappings[mapping].addresses.start)
        .add("end_address", |&mapping| mappings[mapping].addresses.end)
        .add("file_offset", |&mapping| mappings[mapping].file_offset)
        .finish()
}

pub(super) fn functions(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    let (profile, functions) = (scope.profile, &scope.profile.functions);
    let kind = |&function: &FunctionId| match functions[function].kind {
        FunctionKind::Unknown => ("unknown", None),
        FunctionKind::Unnamed => ("unnamed", None),
        FunctionKind::Symbol => ("symbol", None),
        FunctionKind::Data => ("data", None),
        FunctionKind::Inlined { host } => ("inlined", Some(id(host))),
    };
    Columns::new(scope, &ids::<FunctionId>(rows))
        .add("id", |&function| id(function))
        .add("hash", |&function| hash(&profile.label(function)) as i64)
        .add("name", |&function| profile.label(function).into_owned())
        .add("mangled_name", |&function| functions[function].mangled_name.as_deref())
        .add("binary_id", |&function| id(functions[function].binary))
        .add("kind", |function| kind(function).0)
        .add("inlined_into_id", |function| kind(function).1)
        .add("size", |&function| known(functions[function].size))
        .add("line", |&function| known(functions[function].line))
        .finish()
}

fn add_call<'a, Row>(columns: &mut Columns<'a, Row>, profile: &'a Profile, call: impl Fn(&Row) -> Call) {
    let file = |file: FileId| (file != FileId::default()).then(|| profile.files[file].as_str());
    columns
        .add("function_id", |row| id(call(row).function))
        .add("file", |row| file(call(row).file))
        .add("line", |row| known(call(row).line));
}

pub(super) fn frames(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    let (frames, rows) = (&scope.profile.frames, ids::<FrameId>(rows));
    let start = |mapping: MappingId| scope.profile.mappings[mapping].addresses.start;
    let mut columns = Columns::new(scope, &rows);
    columns
        .add("id", |&frame| id(frame))
        .add("mapping_id", |&frame| id(frames[frame].mapping))
        // Unlike addresses, these repeat from process to process, and so compress.
        .add("mapping_offset", |&frame| frames[frame].address.wrapping_sub(start(frames[frame].mapping)))
        .add("is_return_address", |&frame| frames[frame].is_return_address)
        .add_array("mode", |rows| modes(rows.iter().map(|&frame| frames[frame].mode)))
        .add("function_offset", |&frame| i64::from(frames[frame].function_offset));
    add_call(&mut columns, scope.profile, |&frame| frames[frame].call);
    if scope.vocabulary.is_some() {
        columns.add("address", |&frame| frames[frame].address);
    }
    columns.finish()
}

/// The calls inlined at the frames with these ids.
pub(super) fn inlines(scope: &Scope<'_>, frames: Range<usize>) -> RecordBatch {
    let profile = scope.profile;
    let calls_at = |frame: FrameId| {
        let depths = (1..=profile.frames[frame].inlined.len() as i32).rev();
        depths.zip(profile.calls(frame)).map(move |(depth, call)| (frame, depth, call))
    };
    let rows: Vec<(FrameId, i32, Call)> = frames.map(FrameId::from_index).flat_map(calls_at).collect();
    let mut columns = Columns::new(scope, &rows);
    columns.add("frame_id", |row| id(row.0)).add("depth", |row| row.1);
    add_call(&mut columns, profile, |row| row.2);
    columns.finish()
}

pub(super) fn kernel_symbols(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    Columns::new(scope, &scope.streams.kernel_symbols.found[rows])
        .add("address", |(address, ..)| *address)
        .add("name", |(_, name, _)| name.as_str())
        .add("function_offset", |&(.., offset)| offset as i64)
        .finish()
}

pub(super) fn stacks(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    let profile = scope.profile;
    let describe = |row: usize| {
        let (leaf, stack) = scope.streams.paths.paths[row];
        (row as i32, stack, CallPath::new(profile, leaf, stack))
    };
    let rows: Vec<(i32, StackId, CallPath<'_>)> = rows.map(describe).collect();
    let mut hashes = Vec::new();
    let hash = |&(_, _, path): &(_, _, CallPath<'_>)| {
        hashes.clear();
        scope.name_hashes.get_or_init(|| name_hashes(profile)).append(path, &mut hashes);
        hashes.iter_mut().for_each(|hash| *hash = hash.to_le());
        xxh3_64(bytemuck::cast_slice(&hashes)) as i64
    };
    let recorded_leaf = |&(_, stack, path): &(_, StackId, CallPath<'_>)| {
        let recorded = profile.stacks.frames(stack);
        if recorded.len() > path.callers.len() {
            recorded.get(0).filter(|&first| first != path.leaf).map(id)
        } else {
            Some(NOT_IN_CHAIN)
        }
    };
    let frames = |&(_, _, path): &(_, _, CallPath<'_>), ids: &mut Vec<i32>| {
        ids.push(id(path.leaf));
        path.callers.slices().for_each(|frames| ids.extend_from_slice(bytemuck::cast_slice(frames)));
    };
    let mut columns = Columns::new(scope, &rows);
    columns
        .add("id", |row| row.0)
        .add_array("hash", |rows| i64::array(rows.iter().map(hash)))
        .add_array("frame_ids", |rows| filled_lists(rows.iter(), frames, |values| i32::array(values.into_iter())))
        .add("ending", |row| profile.stacks.end(row.1).name())
        .add("recorded_leaf_id", recorded_leaf);
    if let Some(vocabulary) = scope.vocabulary {
        columns.add_array("stack", |rows| vocabulary.stacks(rows.iter().map(|row| row.2)));
    }
    columns.finish()
}
