//! Datasets: every table of a profile as Parquet files, written and read back.

use std::path::Path;

use crate::error::Error;
use crate::input::Source;

/// Whether `folder` is a dataset.
pub(crate) fn recognizes(_folder: &Path) -> bool {
    false
}

pub(crate) fn open(folder: &Path) -> Result<Box<dyn Source>, Error> {
    Err(Error::read(folder, "not a dataset"))
}
