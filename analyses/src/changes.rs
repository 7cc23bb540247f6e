//! Notices that an input was written to while it was read. The results could then be of a mix of two files.

use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};

use crate::error::Error;

/// An open file and how it was at first. Another file that takes over its name does not count as a change.
pub(crate) struct Watch {
    path: PathBuf,
    file: File,
    before: Metadata,
}

impl Watch {
    /// `None` for anything but a regular file.
    pub fn start(path: &Path) -> Option<Self> {
        let file = path.is_file().then(|| File::open(path))?.ok()?;
        Some(Self { path: path.to_owned(), before: file.metadata().ok()?, file })
    }

    /// What the user should know, if anything. A file that has shrunk is an error.
    pub fn finish(self) -> Result<Option<String>, Error> {
        let Ok(now) = self.file.metadata() else { return Ok(None) };
        if now.len() < self.before.len() {
            let cause = "the file got shorter while it was being read; run this again when nothing is writing to it";
            return Err(Error::read(self.path, cause));
        }
        let has_changed = now.len() != self.before.len() || now.modified().ok() != self.before.modified().ok();
        let remark = "was written to while it was being read; run this again for what it holds now";
        Ok(has_changed.then(|| format!("{} {remark}", self.path.display())))
    }
}
