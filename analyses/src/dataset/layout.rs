//! Where a dataset keeps its files, and which recordings a path selects.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::condition::Condition;
use crate::error::Error;

/// Readers of Parquet folders skip names that start with `_` or `.`.
pub(super) const MARKER: &str = "_perfdig.json";
/// The table whose partition appears last. A recording is in the dataset if, and only if, it has one.
pub(super) const RECORDINGS: &str = "recordings";
/// Holds an empty file, named like a partition, for each recording that a more complete copy may replace.
pub(super) const DAMAGED: &str = "_damaged";
pub(super) const DATA_FILE: &str = "data.parquet";
/// Not `recording=`, which pyarrow would refuse beside the column of that name.
const PARTITION_PREFIX: &str = "part=";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Marker {
    format: String,
    version: u32,
}

pub(super) fn marker() -> String {
    serde_json::json!(Marker { format: "perfdig dataset".into(), version: VERSION }).to_string() + "\n"
}

pub(super) fn check_version(folder: &Path) -> Result<(), Error> {
    let path = folder.join(MARKER);
    let text = fs::read(&path).map_err(|cause| Error::read(&path, cause))?;
    let Marker { version, .. } = serde_json::from_slice(&text).map_err(|cause| Error::read(&path, cause))?;
    if version == VERSION {
        return Ok(());
    }
    Err(Error::read(folder, format!("the dataset has version {version}, and this perfdig knows {VERSION}; upgrade it")))
}

pub(super) fn partition(folder: &Path, table: &str, recording: &str) -> PathBuf {
    folder.join(table).join(format!("{PARTITION_PREFIX}{recording}"))
}

/// The path that opens one recording.
pub(super) fn member(folder: &Path, recording: &str) -> PathBuf {
    folder.join(format!("recording={recording}"))
}

/// The ids of the recordings that have a partition in `table`, in no order.
pub(super) fn ids(folder: &Path, table: &str) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(folder.join(table)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other?.collect::<io::Result<Vec<_>>>()?,
    };
    Ok(entries
        .iter()
        .filter_map(|entry| Some(entry.file_name().to_str()?.strip_prefix(PARTITION_PREFIX)?.into()))
        .collect())
}

/// A dataset, and conditions on its recordings.
pub(super) struct Selection<'path> {
    pub folder: &'path Path,
    pub conditions: Vec<Condition>,
}

impl<'path> Selection<'path> {
    /// Reads `DIR`, or `DIR/KEY=VALUE/KEY=VALUE`.
    pub fn parse(path: &'path Path) -> Option<Self> {
        let mut selection = Self { folder: path, conditions: Vec::new() };
        while !selection.folder.join(MARKER).is_file() {
            let name = selection.folder.file_name().filter(|_| !selection.folder.exists())?;
            selection.conditions.insert(0, name.to_str()?.parse().ok()?);
            selection.folder = selection.folder.parent()?;
        }
        Some(selection)
    }

    /// The same, with more conditions. Those are refused for anything but a dataset.
    pub fn with(path: &'path Path, conditions: &[Condition]) -> Result<Option<Self>, Error> {
        let mut selection = Self::parse(path);
        match (&mut selection, conditions.first()) {
            (Some(selection), _) => selection.conditions.extend_from_slice(conditions),
            (None, Some(condition)) => {
                let reason =
                    format!("{condition} picks among the recordings of a dataset, and {} is none", path.display());
                return Err(Error::Usage(reason));
            }
            (None, None) => {}
        }
        Ok(selection)
    }
}

/// Whether `path` is a dataset, or selects from one.
pub fn recognizes(path: &Path) -> bool {
    Selection::parse(path).is_some()
}
