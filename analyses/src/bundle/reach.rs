//! Finds the binaries and the code that a recording reaches.

use std::io;
use std::path::Path;

use foldhash::HashSet;
use perfdig_parser::{Attr, Progress};
use perfdig_symbolizer::bundle::{self, RecordingFiles};
use perfdig_symbolizer::{BinaryKind, Place, Places, SymbolOptions};

use super::Wanted;
use crate::error::Error;
use crate::input::Input;
use crate::load::Recording;
use crate::needs::{Needs, StackNeed, Unnamed};
use crate::profile::{Id, Profile};
use crate::text::percent;

/// Few lines compile to fewer bytes than this.
const SOURCE_STEP: usize = 2;
/// Of a longer function, only this much is searched for source files, beside the addresses that were sampled.
const MAX_FUNCTION: u64 = 1 << 20;

/// Loads the recording with every frame that any command could show.
pub(super) fn load(
    path: &Path,
    symbols: &SymbolOptions,
    on_progress: impl Fn(Progress) + Clone + Send + Sync + 'static,
) -> Result<(RecordingFiles, Profile), Error> {
    let on_disk = (path != Path::new("-")).then_some(path);
    let name = on_disk.unwrap_or(Path::new("standard input"));
    let files = on_disk.map_or_else(|| RecordingFiles::from_stream(io::stdin()), RecordingFiles::open);
    let files = files.map_err(|cause| Error::read(name, cause))?;
    let load = |symbols: &SymbolOptions| {
        let packed = files.single().filter(|bytes| bundle::recognizes(bytes));
        let packed = packed.map(|bytes| bundle::open_files(bytes.clone(), on_disk, symbols)).transpose();
        let (recording, places) = packed.map_err(|cause| Error::read(name, cause))?.unzip();
        let recording = recording.unwrap_or_else(|| files.clone());
        let reader = recording.reader().map_err(|cause| Error::read(name, cause))?;
        let places = places.map_or_else(|| Places::new(symbols, on_disk, reader.header()), Ok)?;
        let mut input = Input::new(Box::new(Recording::new(name, reader, places)));
        (input.unnamed, input.filter.guests) = (Unnamed::Address, true);
        input.on_progress = Box::new(on_progress.clone());
        let needs =
            Needs { stacks: StackNeed::Passing, branches: true, details: true, data_symbols: true, ..Needs::symbols() };
        Ok((recording, input.load(&needs, |_, _| Ok(()))?))
    };
    let first: Result<_, Error> = load(symbols);
    let (recording, profile) = first?;
    // Which processes there were is known only now.
    let processes = contained_processes(&profile);
    if processes.is_empty() { Ok((recording, profile)) } else { load(&SymbolOptions { processes, ..symbols.clone() }) }
}

fn contained_processes(profile: &Profile) -> Vec<i32> {
    let mut pids: Vec<i32> = profile.threads.iter().map(|thread| thread.pid).filter(|&pid| pid > 0).collect();
    pids.sort_unstable();
    pids.dedup();
    pids.retain(|&pid| SymbolOptions::is_in_container(pid));
    pids
}

/// The binaries with frames, and those that name or place frames without holding any.
pub(super) fn binaries(profile: &Profile, wants_sources: bool) -> Vec<Wanted<'_>> {
    let counts = profile.samples_by_binary();
    let total = counts.iter().map(|&(samples, _)| samples).sum();
    let places = if wants_sources { sampled_code(profile) } else { vec![Vec::new(); counts.len()] };
    let mut wanted: Vec<Wanted<'_>> = (profile.binaries.iter().zip(counts).zip(places))
        .filter_map(|((binary, (samples, _)), places)| {
            Some(Wanted { binary: binary.files.as_ref()?, share: Some(percent(samples, total)), places: Some(places) })
        })
        .filter(|wanted| !matches!(wanted.binary.identity().kind, BinaryKind::Anonymous))
        .collect();
    let seen: HashSet<u32> = wanted.iter().map(|wanted| wanted.binary.index()).collect();
    // A tracepoint's payload can point anywhere into the kernel.
    let has_payloads = profile.header.events.iter().any(|event| event.attr.kind == Attr::TRACEPOINT);
    for binary in profile.machine.iter().flat_map(|machine| machine.binaries()) {
        let is_needed = match binary.identity().kind {
            BinaryKind::Kernel { .. } => has_payloads,
            BinaryKind::JitDump { .. } => true,
            _ => false,
        };
        if is_needed && !seen.contains(&binary.index()) {
            wanted.push(Wanted { binary, share: Some(0.0), places: Some(Vec::new()) });
        }
    }
    wanted
}

/// For each binary, its frames and the whole of each function that was sampled, since annotation shows all of it.
fn sampled_code(profile: &Profile) -> Vec<Vec<Place>> {
    let (mut places, mut seen) = (vec![Vec::new(); profile.binaries.len()], HashSet::default());
    for (index, frame) in profile.frames.iter().enumerate() {
        let mapping = &profile.mappings[frame.mapping];
        let places = &mut places[mapping.binary.index()];
        places.push(mapping.place(frame.lookup_address()));
        let is_sampled = profile.totals.samples_by_frame.get(index).is_some_and(|&samples| samples > 0);
        if is_sampled && seen.insert(frame.call.function) {
            let start = frame.address.wrapping_sub(frame.function_offset.into());
            let offsets = (0..profile.functions[frame.call.function].size.min(MAX_FUNCTION)).step_by(SOURCE_STEP);
            places.extend(offsets.map(|offset| mapping.place(start.wrapping_add(offset))));
        }
    }
    places
}
