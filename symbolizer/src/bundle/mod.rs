//! Bundles: one file that carries a recording and its symbols anywhere. `docs/bundles.md` describes the format.
//!
//! ```
//! use perfdig_symbolizer::bundle::Bundle;
//!
//! # fn convert(archive: &std::path::Path, out: std::fs::File) -> std::io::Result<()> {
//! Bundle::open(archive)?.write(out, false)
//! # }
//! ```

mod build;
mod extract;
mod manifest;
mod recording;
pub(crate) mod sources;
mod zip;

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use build::{Packed, built_binaries};
use bytes::Bytes;
use perfdig_parser::archive::Packing;
use perfdig_parser::{BuildId, Reader};
pub use recording::RecordingFiles;

use self::manifest::Manifest;
use self::zip::Zip;
pub(crate) use self::zip::is_zip;
pub use crate::locate::Role;
use crate::locate::{
    FoundFile, Item, Load, Notes, Places, Shelf, SymbolOptions, archive_items, archive_members, relative,
};

const DAMAGED_RECORDING: &str = "the recording in the bundle is damaged, so some samples may be wrong";
const MAX_MANIFEST_SIZE: u64 = 64 << 20;

/// A bundle or a `perf archive` file. Members are read when they are first needed.
pub struct Bundle {
    recording: Load<Result<Option<RecordingFiles>, String>>,
    recording_size: Option<u64>,
    pub(crate) items: Vec<Item>,
    notes: Notes,
}

/// One file in a bundle.
#[derive(Clone, Debug)]
pub struct Listed {
    /// What it is for; `None` for the recording.
    pub role: Option<Role>,
    /// The build that it belongs to.
    pub build_id: Option<BuildId>,
    /// The path that it was recorded under.
    pub path: String,
    /// Its size when unpacked.
    pub size: u64,
    /// Whether it could be read, and matches its checksum.
    pub is_intact: bool,
}

/// Whether a file with this start is a bundle or the result of `perf archive --all`.
pub fn recognizes(start: &[u8]) -> bool {
    let (start, mut unwrapped) = (&start[..start.len().min(1 << 20)], Vec::new());
    match Packing::detect(start) {
        Some(Packing::Other(wrapper)) => {
            wrapper.unwrap(Cursor::new(start.to_vec())).and_then(|tar| tar.take(512).read_to_end(&mut unwrapped)).ok();
            Packing::detect(&unwrapped) == Some(Packing::Plain)
        }
        packing => packing.is_some() || is_zip(start),
    }
}

/// Opens the recording in such a file, with places that look in the file first. `path` is `None` for a stream.
pub fn open_recording(bytes: Bytes, path: Option<&Path>, options: &SymbolOptions) -> io::Result<(Reader, Places)> {
    let (recording, places) = open_files(bytes, path, options)?;
    Ok((recording.reader().map_err(io::Error::other)?, places))
}

/// The same, with the recording as files.
pub fn open_files(bytes: Bytes, path: Option<&Path>, options: &SymbolOptions) -> io::Result<(RecordingFiles, Places)> {
    let file = FoundFile { bytes, path: path.unwrap_or("standard input".as_ref()).to_owned() };
    let bundle = Bundle::read(file, Notes::default())?;
    let Some(recording) = bundle.recording()? else {
        let advice = "it holds symbols but no recording; name the recording with -i, and this file with --symbols-from";
        return Err(io::Error::other(bundle.notes().pop().unwrap_or(advice.into())));
    };
    let header = recording.reader().map_err(io::Error::other)?.header().clone();
    let shelf = Shelf::new(|| bundle.items);
    let places = Places::with_packed(options, path, &header, Some(shelf), bundle.notes).map_err(io::Error::other)?;
    Ok((recording, places))
}

impl Bundle {
    /// Opens a bundle or a `perf archive` file.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::read(FoundFile::read(path)?, Notes::default())
    }

    pub(crate) fn read(file: FoundFile, notes: Notes) -> io::Result<Self> {
        if is_zip(&file.bytes) {
            return Self::read_zip(file, notes);
        }
        if !recognizes(&file.bytes) {
            return Err(io::Error::other("not a bundle or a `perf archive` file"));
        }
        let members = archive_members(&file, &notes);
        let recording = RecordingFiles::among(&members);
        Ok(Self { items: archive_items(&file.path, members, &notes), notes, ..Self::new(recording) })
    }

    fn read_zip(file: FoundFile, notes: Notes) -> io::Result<Self> {
        let explain = |problem: &'static str| move |cause| io::Error::other(format!("{problem} ({cause})"));
        let zip = Zip::open(file.bytes).map_err(explain("the bundle is cut off or damaged; copy it again"))?;
        let manifest = zip.member(manifest::NAME, MAX_MANIFEST_SIZE).and_then(zip::Unchecked::check);
        let Manifest { recording, files, .. } =
            Manifest::parse(&manifest.map_err(explain("not a bundle: it has no readable manifest.json"))?)?;
        let size = |member: &String| zip.size(member).unwrap_or(0);
        let location = |member: &String| file.path.join(relative(member.as_bytes()));
        let items = files.into_iter().map(|listed| zip_item(&zip, location(&listed.member), listed, &notes)).collect();
        let recording_size = recording.iter().map(size).reduce(u64::saturating_add);
        let recording_notes = notes.clone();
        let read_recording = move || {
            let parts: io::Result<Vec<_>> = recording.iter().map(|member| zip.member(member, u64::MAX)).collect();
            let parts = parts.map_err(|cause| format!("the recording in the bundle cannot be read: {cause}"))?;
            let files =
                (!parts.is_empty()).then(|| RecordingFiles(parts.iter().map(|part| part.bytes.clone()).collect()));
            // The check reads the whole recording, so it runs beside the analysis.
            recording_notes.add_later(|| {
                let is_damaged = parts.into_iter().any(|part| part.check().is_err());
                is_damaged.then(|| DAMAGED_RECORDING.into())
            });
            Ok(files)
        };
        Ok(Self { recording: LazyLock::new(Box::new(read_recording)), recording_size, items, notes })
    }

    fn recording(&self) -> io::Result<Option<RecordingFiles>> {
        self.recording.clone().map_err(io::Error::other)
    }

    /// The recording, once its checksum has been found right. A copy would get a new one, and hide the damage.
    fn checked_recording(&self) -> io::Result<Option<RecordingFiles>> {
        let recording = self.recording()?;
        let is_damaged = self.notes().iter().any(|note| note == DAMAGED_RECORDING);
        if is_damaged { Err(io::Error::other(DAMAGED_RECORDING)) } else { Ok(recording) }
    }

    /// Reads and checks every file.
    pub fn list(&self) -> Vec<Listed> {
        let is_intact = self.checked_recording().is_ok();
        let recording = self.recording_size.map(|size| Listed {
            role: None,
            build_id: None,
            path: "perf.data".into(),
            size,
            is_intact,
        });
        let files = self.items.iter().map(|item| Listed {
            role: Some(item.role),
            build_id: item.id,
            path: item.paths.first().map(|path| String::from_utf8_lossy(path).into_owned()).unwrap_or_default(),
            size: item.bytes.as_ref().map_or(0, |bytes| bytes.len() as u64),
            is_intact: item.bytes.is_some(),
        });
        recording.into_iter().chain(files).collect()
    }

    /// What went wrong so far without stopping the work, a sentence each.
    pub fn notes(&self) -> Vec<String> {
        self.notes.all()
    }
}

fn zip_item(zip: &Zip, location: PathBuf, listed: manifest::File, notes: &Notes) -> Item {
    let manifest::File { member, role, build_id, paths, pins } = listed;
    let (zip, notes, shown) = (zip.clone(), notes.clone(), location.clone());
    let read = move || {
        let bytes = zip.member(&member, u64::MAX).and_then(zip::Unchecked::check);
        bytes.inspect_err(|cause| notes.add(format!("{} was not used: {cause}", shown.display()))).ok()
    };
    Item {
        role,
        id: build_id.as_deref().and_then(BuildId::from_hex),
        paths: paths.into_iter().map(Into::into).collect(),
        pins: pins.into_iter().map(Into::into).collect(),
        location,
        bytes: LazyLock::new(Box::new(read)),
    }
}

/// Stands in for a build id.
fn content_key(bytes: &[u8]) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(bytes))
}
