//! Why a recording cannot be read at all. Damage that leaves something to read is [`crate::Damage`].

/// A failure to read a recording. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system or a decompressor refused.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// There is not one byte.
    #[error("the file is empty; check that `perf record` ran and that the copy finished")]
    Empty,
    /// The magic number is not perf's. Holds what the file looks like.
    #[error("not a perf.data file: {0}")]
    NotPerfData(&'static str),
    /// A folder that `perf record --threads` did not write.
    #[error("a folder with no `data` file, so not a recording by `perf record --threads`")]
    NotARecordingFolder,
    /// The `data` file of a `perf record --threads` folder, without the files that hold the samples.
    #[error("the samples of this `perf record --threads` recording are in `data.N` files; copy its whole folder")]
    MissingParts,
    /// The part that describes the events is cut off or inconsistent.
    #[error("the {part} at byte {offset:#x} is cut off or damaged; copy the file again")]
    BadHeader {
        /// Which part.
        part: &'static str,
        /// Where it starts.
        offset: u64,
    },
    /// More events than any kernel has.
    #[error("the recording is past the limit of {} events", crate::Events::MAX)]
    TooManyEvents,
    /// A stream that describes no event.
    #[error("the recording describes no events; it was cut off before its first record")]
    NoEvents,
}
