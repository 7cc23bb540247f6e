//! The files and folders that are being written, so that a program can remove them when a signal ends it.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use tempfile::NamedTempFile;

/// Other threads can add files to a folder while it is being removed.
const ATTEMPTS: usize = 100;

static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn paths() -> MutexGuard<'static, Vec<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While this lives, [`remove_all_and`] removes a file or folder.
pub struct RemovedOnSignal(PathBuf);

impl RemovedOnSignal {
    /// For one that exists.
    pub fn new(path: &Path) -> Self {
        paths().push(path.to_owned());
        Self(path.to_owned())
    }

    /// Makes a temporary file, with no moment at which a signal would leave it behind.
    pub fn file_in(folder: &Path, builder: &tempfile::Builder<'_, '_>) -> io::Result<(NamedTempFile, Self)> {
        let mut paths = paths();
        // The error would name the temporary file, which means nothing to the user.
        let file = builder.tempfile_in(folder).map_err(|error| error.kind())?;
        let path = file.path().to_owned();
        paths.push(path.clone());
        Ok((file, Self(path)))
    }
}

impl Drop for RemovedOnSignal {
    fn drop(&mut self) {
        paths().retain(|path| *path != self.0);
    }
}

/// Removes everything that is unfinished, and calls `end` before another thread can start or finish more.
pub fn remove_all_and(end: impl FnOnce()) {
    let paths = paths();
    for path in paths.iter() {
        let remove = || fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        (0..ATTEMPTS).find(|_| remove().is_ok() || !path.exists());
    }
    end();
}
