//! Adds recordings to a dataset, each whole or not at all.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};
use tempfile::TempDir;

use super::copies::Extent;
use super::layout::{self, DAMAGED, MARKER, RECORDINGS};
use super::members::{Open, Provenance};
use super::read::Entry;
use super::stage::write_tables;
use crate::error::Error;
use crate::export::tables::Table;

/// Whoever changes the dataset's folder holds a lock on this file. In a staging folder, its owner does.
const LOCK: &str = ".lock";
const STAGING_PREFIX: &str = ".staging-";

/// How recordings are added.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to read debug information for inlined functions and source lines.
    pub inline: bool,
    /// What to note about each recording.
    pub labels: BTreeMap<String, String>,
    /// Whether to convert nothing, and only tell from their ids which recordings are new.
    pub dry_run: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { inline: true, labels: BTreeMap::new(), dry_run: false }
    }
}

/// What became of a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Added {
    /// It is in the dataset now.
    New,
    /// It was there before, and nothing has changed.
    Already,
}

/// A dataset that is open for adding. Any number of threads and processes can add at once.
pub struct Dataset {
    folder: PathBuf,
    /// Tells other writers that the staging folder is in use.
    staging_lock: Option<File>,
    staging: Option<TempDir>,
    /// A folder that was made for a dataset is removed again if nothing gets into it.
    is_new_folder: bool,
    /// The stored recordings that have been held against a copy.
    extents: Mutex<HashMap<String, Extent>>,
}

fn lock(folder: &Path) -> io::Result<File> {
    let file = File::create(folder.join(LOCK))?;
    file.lock()?;
    Ok(file)
}

fn visible_entries(folder: &Path) -> io::Result<usize> {
    let is_visible = |entry: &fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    Ok(fs::read_dir(folder)?.flatten().filter(is_visible).count())
}

/// Removes what writers that were killed have left.
fn remove_abandoned_staging(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        let is_staging = entry.file_name().as_encoded_bytes().starts_with(STAGING_PREFIX.as_bytes());
        if is_staging && File::open(entry.path().join(LOCK)).is_ok_and(|file| file.try_lock().is_ok()) {
            // Another user's leftovers may be out of reach, and do no harm.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    Ok(())
}

impl Dataset {
    /// Opens the dataset in `folder`, or prepares one if that is missing or empty.
    pub fn create_or_open(folder: &Path) -> Result<Self, Error> {
        let explain = |cause: io::Error| io::Error::new(cause.kind(), format!("{}: {cause}", folder.display()));
        let is_new_folder = !folder.exists();
        fs::create_dir_all(folder).map_err(explain)?;
        let mut dataset = Self {
            folder: folder.to_owned(),
            staging_lock: None,
            staging: None,
            is_new_folder,
            extents: Mutex::default(),
        };
        // The marker is written before all else, so it is looked for last.
        if visible_entries(folder).map_err(explain)? > 0 {
            if !folder.join(MARKER).exists() {
                return Err(Error::Unanswerable(format!("{} is neither empty nor a dataset", folder.display())));
            }
            layout::check_version(folder)?;
        }
        dataset.start_staging().map_err(explain)?;
        Ok(dataset)
    }

    fn start_staging(&mut self) -> io::Result<()> {
        let _lock = lock(&self.folder)?;
        remove_abandoned_staging(&self.folder)?;
        let staging = self.staging.insert(tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(&self.folder)?);
        self.staging_lock = Some(lock(staging.path())?);
        Ok(())
    }

    /// Whether it holds no recordings.
    pub fn is_empty(&self) -> Result<bool, Error> {
        Ok(self.ids(RECORDINGS)?.is_empty())
    }

    /// The folder of unfinished files, which is removed when this is dropped.
    pub fn staging(&self) -> &Path {
        self.staging.as_ref().map_or(&self.folder, TempDir::path)
    }

    fn ids(&self, table: &str) -> Result<Vec<String>, Error> {
        layout::ids(&self.folder, table).map_err(|cause| Error::read(&self.folder, cause))
    }

    /// How much of a recording it has, if anything that can be read.
    fn stored(&self, recording: &str) -> Option<Extent> {
        Some(Entry::read(&self.folder, recording.into()).ok()?.extent())
    }

    /// Adds the recording at `path`, which is one of [`super::members`], unless the dataset has it.
    pub fn add(&self, path: &Path, open: &Open<'_>, options: &Options) -> Result<(Added, Provenance), Error> {
        let mut recording = Provenance::of(path, open)?;
        recording.labels.extend(options.labels.clone());
        let stored = self.stored(&recording.id);
        if options.dry_run || stored.as_ref().is_some_and(|stored| !stored.is_damaged) {
            return Ok((if stored.is_some() { Added::Already } else { Added::New }, recording));
        }
        let staged = tempfile::tempdir_in(self.staging())?;
        let profile = write_tables(open(path)?, &recording, options.inline, staged.path())?;
        let (extent, tables) = (Extent::new(path, &recording, &profile), Table::all(&profile.header));
        drop(profile);
        recording.is_damaged = extent.is_damaged;
        Ok((self.commit(staged.path(), &tables, &extent, open)?, recording))
    }

    /// Adds many on all threads, and gives what `report` makes of each outcome. A failure to write stops all.
    pub fn add_all<T: Send>(
        &self,
        paths: &[PathBuf],
        open: &Open<'_>,
        options: &Options,
        report: impl Fn(&Path, Result<(Added, Provenance), Error>) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        super::each(paths, |path| match self.add(path, open, options) {
            Err(error @ (Error::Write(_) | Error::Usage(_) | Error::Symbols(_))) => Err(error),
            outcome => Ok(report(path, outcome)),
        })
    }

    /// Puts a staged recording in the place of its lesser copies, unless there is one that is as complete.
    fn commit(&self, staged: &Path, tables: &[Table], new: &Extent, open: &Open<'_>) -> Result<Added, Error> {
        let (mut seen, mut lesser) = (HashSet::from_iter([new.id.clone()]), vec![new.id.clone()]);
        let is_as_complete = |old: &Extent| old.completeness() >= new.completeness();
        loop {
            let lock = lock(&self.folder)?;
            if self.stored(&new.id).is_some_and(|old| is_as_complete(&old)) {
                return Ok(Added::Already);
            }
            let mut unseen = self.ids(if new.is_damaged { RECORDINGS } else { DAMAGED })?;
            unseen.retain(|id| seen.insert(id.clone()));
            if unseen.is_empty() {
                lesser.iter().try_for_each(|id| self.remove(id))?;
                self.move_in(staged, tables, new).inspect_err(|_| drop(self.remove(&new.id)))?;
                return Ok(Added::New);
            }
            let unseen: Vec<Extent> = unseen.iter().filter_map(|id| self.remembered(id)).collect();
            // Comparing reads samples on the pool, where this thread may pick up work that wants the lock.
            drop(lock);
            for old in unseen {
                match new.is_same_recording(&old, open) {
                    Ok(true) if is_as_complete(&old) => return Ok(Added::Already),
                    Ok(true) => lesser.push(old.id),
                    Ok(false) => {}
                    Err(error) if self.stored(&old.id).as_ref() == Some(&old) => return Err(error),
                    // Another writer is replacing it. The next round meets what it has become.
                    Err(_) => _ = (seen.remove(&old.id), self.extents().remove(&old.id)),
                }
            }
        }
    }

    fn extents(&self) -> MutexGuard<'_, HashMap<String, Extent>> {
        self.extents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remembered(&self, recording: &str) -> Option<Extent> {
        let known = self.extents().get(recording).cloned();
        known.or_else(|| self.stored(recording).inspect(|new| _ = self.extents().insert(recording.into(), new.clone())))
    }

    /// Removes all that there is of a recording, which may be just what a commit that was cut short has left.
    fn remove(&self, recording: &str) -> io::Result<()> {
        let tables = fs::read_dir(&self.folder)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        for table in [RECORDINGS.into()].into_iter().chain(tables) {
            let partition = layout::partition(&self.folder, &table, recording);
            if partition.is_dir() {
                fs::remove_dir_all(partition)?;
            } else if partition.exists() {
                fs::remove_file(partition)?;
            }
        }
        Ok(())
    }

    /// Moves the partitions into place, the last of `tables` first, so that no row appears before what it refers to.
    fn move_in(&self, staged: &Path, tables: &[Table], new: &Extent) -> io::Result<()> {
        if !self.folder.join(MARKER).exists() {
            fs::write(staged.join(MARKER), layout::marker())?;
            fs::rename(staged.join(MARKER), self.folder.join(MARKER))?;
        }
        let partition = |table: &str| {
            fs::create_dir_all(self.folder.join(table)).map(|()| layout::partition(&self.folder, table, &new.id))
        };
        if new.is_damaged {
            File::create(partition(DAMAGED)?)?;
        }
        tables.iter().rev().try_for_each(|table| fs::rename(staged.join(&table.name), partition(&table.name)?))
    }
}

impl Drop for Dataset {
    fn drop(&mut self) {
        (self.staging_lock, self.staging) = (None, None);
        let holds_only_the_lock = || fs::read_dir(&self.folder).is_ok_and(|entries| entries.count() <= 1);
        if self.is_new_folder && holds_only_the_lock() {
            // Either fails if another writer has come meanwhile, and then the folder must stay.
            let _ = fs::remove_file(self.folder.join(LOCK));
            let _ = fs::remove_dir(&self.folder);
        }
    }
}
