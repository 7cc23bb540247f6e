//! One thread's way from an address to its source frames.

use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult};
use foldhash::{HashMap, HashSet};

use super::declaration::Declarations;
use super::dwarf::{Files, Reader};
use super::sections::Corrupt;
use super::{SourceDetail, SourceFrame};
use crate::address::LinkAddress;
use crate::binary::Binary;
use crate::demangle::demangle;

pub(super) struct Lookup<'data> {
    context: Result<Context<Reader<'data>>, Corrupt>,
    /// Demangled names, by their spelling in the file.
    names: HashMap<&'data [u8], Arc<str>>,
    paths: HashSet<Arc<str>>,
    declarations: Declarations<'data>,
}

/// Runs a lookup to its end, opening the split units that it asks for.
fn finish<'data, L: LookupContinuation<Buf = Reader<'data>>>(
    mut step: LookupResult<L>,
    files: &Files<'data>,
    binary: &Binary,
) -> L::Output {
    loop {
        match step {
            LookupResult::Output(output) => return output,
            LookupResult::Load { load, continuation } => step = continuation.resume(files.split_unit(binary, &load)),
        }
    }
}

fn share(paths: &mut HashSet<Arc<str>>, path: &str) -> Arc<str> {
    paths.get(path).cloned().unwrap_or_else(|| {
        let path: Arc<str> = path.into();
        paths.insert(path.clone());
        path
    })
}

impl<'data> Lookup<'data> {
    pub fn new(files: &Files<'data>) -> Self {
        let context = Context::from_arc_dwarf(files.dwarf.clone()).map_err(Corrupt::from);
        Self { context, names: HashMap::default(), paths: HashSet::default(), declarations: Declarations::default() }
    }

    pub fn frames(
        &mut self,
        files: &Files<'data>,
        binary: &Binary,
        LinkAddress(address): LinkAddress,
        detail: SourceDetail,
    ) -> Result<Vec<SourceFrame>, Corrupt> {
        let context = self.context.as_ref().map_err(|&corrupt| corrupt)?;
        let mut with_line = |location: Option<addr2line::Location<'_>>| {
            let location = location.filter(|_| detail.lines);
            let file = location.as_ref().and_then(|location| location.file).map(|path| share(&mut self.paths, path));
            SourceFrame {
                file,
                line: location.and_then(|location| location.line).unwrap_or(0),
                ..SourceFrame::default()
            }
        };
        if !detail.inlined {
            return Ok(context.find_location(address)?.into_iter().map(|location| with_line(Some(location))).collect());
        }
        let mut found = finish(context.find_frames(address), files, binary)?;
        let unit = detail.lines.then(|| finish(context.find_dwarf_and_unit(address), files, binary)).flatten();
        let mut frames = Vec::new();
        while let Some(frame) = found.next()? {
            let name = frame.function.map(|function| {
                let readable = |spelling: &&[u8]| {
                    let spelling = String::from_utf8_lossy(spelling);
                    demangle(&spelling).map_or_else(|| spelling.into(), Arc::from)
                };
                self.names.entry(function.name.slice()).or_insert_with_key(readable).clone()
            });
            let declared = unit.zip(frame.dw_die_offset).and_then(|(unit, entry)| self.declarations.line(unit, entry));
            frames.push(SourceFrame { name, function_line: declared.unwrap_or(0), ..with_line(frame.location) });
        }
        Ok(frames)
    }
}
