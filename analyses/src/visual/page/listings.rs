//! The source lines that a page includes: those that were sampled, and a few around them.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::Serialize;

use crate::profile::{BinaryId, FileId, FrameId, Id, Profile};
use crate::text::{count_of, printable};
use crate::visual::labels::LabelId;
use crate::visual::paths::Paths;
use crate::visual::source::{SourceFile, Sources};

/// Lines shown before and after a sampled one.
const CONTEXT: u32 = 3;
/// Generated and minified files can have lines of any length.
const MAX_COLUMNS: usize = 300;

/// A function, and the file and line that was running in it.
pub(super) type Spot = (LabelId, FileId, u32);

/// Each distinct set of lines that was running when a sample was taken: one line, and more where code is inlined.
#[derive(Default)]
pub(super) struct Sites {
    pub spots: Vec<Vec<Spot>>,
    by_frame: HashMap<FrameId, u32>,
    /// A binary that was built from each file.
    binaries: HashMap<FileId, BinaryId>,
}

/// The included part of one file.
#[derive(Serialize)]
pub(super) struct Listing {
    path: String,
    /// Why the text is missing or may mislead.
    warning: Option<&'static str>,
    lines: BTreeMap<u32, String>,
}

impl Sites {
    pub fn new(profile: &Profile, paths: &Paths<'_>) -> Self {
        let (mut sites, mut known) = (Self::default(), HashMap::default());
        let sampled = profile.totals.samples_by_frame.iter().enumerate().filter(|(_, samples)| **samples > 0);
        for frame in sampled.map(|(index, _)| FrameId::from_index(index)) {
            let calls = profile.calls(frame).filter(|call| call.line > 0 && call.file != FileId::default());
            sites.binaries.extend(calls.clone().map(|call| (call.file, profile.functions[call.function].binary)));
            let spots: BTreeSet<Spot> = calls.map(|call| (paths.label(call.function), call.file, call.line)).collect();
            let site = *known.entry(spots).or_insert_with_key(|spots| {
                sites.spots.push(spots.iter().copied().collect());
                sites.spots.len() as u32 - 1
            });
            sites.by_frame.insert(frame, site);
        }
        sites
    }

    /// The site of a sampled frame.
    pub fn at(&self, frame: FrameId) -> u32 {
        self.by_frame[&frame]
    }

    /// The listing of each file by its id, and a note if any text is missing.
    pub fn listings(&self, profile: &Profile, sources: &Sources) -> (BTreeMap<u32, Listing>, Option<String>) {
        let mut sampled: BTreeMap<FileId, BTreeSet<u32>> = BTreeMap::new();
        for &(_, file, line) in self.spots.iter().flatten() {
            sampled.entry(file).or_default().insert(line);
        }
        let listings = sampled.iter().map(|(&file, lines)| {
            let (binary, path) = (&profile.binaries[self.binaries[&file]], &profile.files[file]);
            (file.0, listing(path, sources.read(binary, path), lines))
        });
        let listings: BTreeMap<u32, Listing> = listings.collect();
        let missing: Vec<FileId> = sampled.keys().copied().filter(|file| listings[&file.0].lines.is_empty()).collect();
        let note = match missing.iter().max_by_key(|file| sampled[file].len()) {
            _ if listings.is_empty() => Some("no sampled code has line numbers; build it with -g".into()),
            Some(busiest) => Some(format!(
                "no text for {} of {}, such as {}; --source-map OLD=NEW tells where they are",
                missing.len(),
                count_of(listings.len() as u64, "source file"),
                listings[&busiest.0].path
            )),
            None => None,
        };
        (listings, note)
    }
}

fn listing(recorded: &str, file: Option<SourceFile>, sampled: &BTreeSet<u32>) -> Listing {
    let path = printable(recorded).into_owned();
    let Some(file) = file else {
        return Listing { path, warning: Some("the file was not found"), lines: BTreeMap::new() };
    };
    let wanted = sampled.iter().flat_map(|line| line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT));
    let lines = wanted.filter_map(|number| Some((number, file.line(number)?.chars().take(MAX_COLUMNS).collect())));
    // Code is never attributed to an empty line, or to one past the end.
    let is_stale = sampled.iter().any(|&line| file.line(line).is_none_or(|text| text.trim().is_empty()));
    Listing { path, warning: is_stale.then_some("the file does not match the build"), lines: lines.collect() }
}
