//! Finds the recordings at a path, and tells each from all others.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use perfdig_parser::Header;
use perfdig_parser::features::ClockReference;
use perfdig_symbolizer::bundle::RecordingFiles;
use walkdir::WalkDir;
use xxhash_rust::xxh3::Xxh3;

use super::condition::Condition;
use super::layout::{Selection, recognizes};
use super::read::Entry;
use crate::error::Error;
use crate::export::tables::{Scope, Table};
use crate::filter::Filter;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{Profile, Sample};

/// How many samples with times tell a recording from every other. Their nanoseconds never agree. They are few,
/// so that a copy that was cut off has them too.
const TELLING_SAMPLES: usize = 32;

/// Opens an input with the user's symbols and filters. It is called more than once for a path.
pub type Open<'call> = dyn Fn(&Path) -> Result<Input, Error> + Sync + 'call;

/// What a dataset knows of a recording beyond its contents.
#[derive(Clone, Debug, Default)]
pub struct Provenance {
    /// Sixteen hexadecimal digits, which depend on neither its path, its container, nor symbols and filters.
    pub id: String,
    /// The path that it was read from.
    pub source: String,
    /// What the user said about it.
    pub labels: BTreeMap<String, String>,
    /// Whether a part of it is known to be missing. For a file, that shows only once it has been read.
    pub is_damaged: bool,
}

impl Provenance {
    /// That of the one recording at `path`, which is one of [`members`].
    pub fn of(path: &Path, open: &Open<'_>) -> Result<Self, Error> {
        if let Some(selection) = Selection::parse(path) {
            return Ok(Entry::select(&selection)?.0.swap_remove(0).provenance);
        }
        Ok(Self { id: fingerprint(open(path)?)?, source: path.to_string_lossy().into(), ..Self::default() })
    }

    /// The `host` label, or else the name that the recording gives.
    pub fn host<'a>(&'a self, header: &'a Header) -> Option<&'a str> {
        self.labels.get("host").or(header.features.hostname.as_ref()).map(String::as_str)
    }
}

/// What no two samples agree in, starting with the time.
pub(super) type Mark = [u64; 5];

pub(super) fn mark(profile: &Profile, sample: &Sample) -> Mark {
    let (tid, address) = (profile.threads[sample.thread].tid, profile.frames[sample.frame].address);
    [sample.time.unwrap_or(0), sample.event.0.into(), tid as u64, address, sample.period]
}

/// `input`, for a look at its samples that the user does not see.
pub(super) fn unfiltered(mut input: Input) -> Input {
    input.filter = Filter { guests: true, ..Filter::default() };
    input.on_loaded = Box::new(|_| ());
    input.on_progress = Box::new(|_| ());
    input
}

/// Hashes the first samples. Stored datasets depend on this never changing.
fn fingerprint(input: Input) -> Result<String, Error> {
    let input = unfiltered(input);
    let (header, mut hasher, mut timed) = (input.header().clone(), Xxh3::new(), 0);
    hasher.update(&header.data_section.1.to_le_bytes());
    // Counts and folded stacks have no times, so all of them are read.
    let needs = Needs { side: vec![perfdig_parser::RecordKind::STAT], ..Needs::default() };
    let outcome = input.load(&needs, |profile, batches| {
        for batch in batches {
            batch.side.iter().for_each(|counts| hasher.update(&counts.body));
            let mut before = None;
            for sample in batch.samples.iter() {
                // Folded text repeats a sample for each that it counts, and one look at its stack is enough.
                add_sample(&mut hasher, profile, &sample, before.replace(sample) != Some(sample));
                timed += usize::from(sample.time.is_some());
                if timed == TELLING_SAMPLES {
                    return Err(Error::Unanswerable("enough has been read".into()));
                }
            }
        }
        Ok(())
    });
    if timed < TELLING_SAMPLES {
        outcome?;
    }
    Ok(format!("{:016x}", hasher.digest()))
}

fn add_sample(hasher: &mut Xxh3, profile: &Profile, sample: &Sample, is_new: bool) {
    hasher.update(mark(profile, sample).map(u64::to_le_bytes).as_flattened());
    for frame in profile.stacks.frames(sample.stack).iter().take_while(|_| is_new) {
        hasher.update(profile.function_at(frame).name.as_bytes());
        hasher.update(b";");
    }
}

fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    // A file that cannot be read is judged by its name.
    let _ = File::open(path).and_then(|file| file.take(8).read_to_end(&mut start));
    start
}

/// Damaged and compressed recordings are known by their names, and all others by their first bytes.
fn is_recording(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let has_extension = |wanted| name.split('.').skip(1).any(|extension| extension == wanted);
    ((has_extension("data") || has_extension("folded")) && !has_extension("tar"))
        || RecordingFiles::has_magic(&start_of(file))
}

/// A path for each recording in a dataset, or in a folder and those below it. Any other path stands for itself.
pub fn members(path: &Path) -> Result<Vec<PathBuf>, Error> {
    members_where(path, &[], &|_| ())
}

/// The same, for those that meet all `conditions`. If there are any, `path` must be a dataset.
///
/// `warn` is told of the values in them that no recording has.
pub fn members_where(path: &Path, conditions: &[Condition], warn: &dyn Fn(&str)) -> Result<Vec<PathBuf>, Error> {
    if let Some(selection) = Selection::with(path, conditions)? {
        let (entries, notes) = Entry::select(&selection)?;
        notes.iter().for_each(|note| warn(note));
        return Ok(entries.iter().map(Entry::path).collect());
    }
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let (mut found, mut walk) = (Vec::new(), WalkDir::new(path).sort_by_file_name().into_iter());
    while let Some(entry) = walk.next() {
        let entry = entry.map_err(|cause| Error::read(path, cause))?;
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_wanted = match entry.path().metadata() {
            Ok(metadata) if metadata.is_file() => is_recording(entry.path()),
            Ok(_) => RecordingFiles::is_folder(entry.path()),
            // A link to a recording that is gone is named as a failure, not passed over.
            Err(_) => entry.file_name().to_string_lossy().contains(".data"),
        };
        if entry.file_type().is_dir() && (is_hidden || is_wanted || recognizes(entry.path())) {
            walk.skip_current_dir();
        }
        found.extend((is_wanted && !is_hidden).then(|| entry.into_path()));
    }
    if found.is_empty() { Err(Error::read(path, "the folder holds no recordings")) } else { Ok(found) }
}

/// Whether a label with this key would clash with a column of the tables in which queries see labels.
pub fn is_reserved_label(key: &str) -> bool {
    let mut header = Header::default();
    header.features.clock = Some(ClockReference { clock_id: 0, wall_time: 0, sample_time: 0 });
    let (profile, (filter, streams, vocabulary, recording)) = (Profile::new(header.into()), Default::default());
    let has_column = |vocabulary, table: &Table| {
        let scope = Scope { recording: Some(&recording), vocabulary, ..Scope::new(&profile, &filter, &streams) };
        table.empty(&scope).column_by_name(key).is_some()
    };
    let tables = &Table::all(&profile.header)[..2];
    key != "host" && tables.iter().any(|table| has_column(None, table) || has_column(Some(&vocabulary), table))
}
