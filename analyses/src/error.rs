//! Why an analysis could not be made.

use std::path::PathBuf;

/// A failure, worded for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An input cannot be read.
    #[error("{}: {cause}", path.display())]
    Read {
        /// The input.
        path: PathBuf,
        /// Why.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A place for symbols cannot be used.
    #[error(transparent)]
    Symbols(#[from] perfdig_symbolizer::PlacesError),
    /// The output cannot be written.
    #[error("cannot write the output: {0}")]
    Write(#[from] std::io::Error),
    /// The options make no sense, whatever the input.
    #[error("{0}")]
    Usage(String),
    /// The input does not hold what was asked for.
    #[error("{0}")]
    Unanswerable(String),
}

impl Error {
    /// An input at `path` that cannot be read.
    pub fn read(path: impl Into<PathBuf>, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Read { path: path.into(), cause: cause.into() }
    }
}
