//! Bundles: one file that carries a recording and its symbols anywhere.

use std::path::Path;

use bytes::Bytes;
use perfdig_parser::Reader;

use crate::locate::{Places, SymbolOptions};

/// Whether a file with this start is a bundle or the result of `perf archive --all`.
pub fn recognizes(_start: &[u8]) -> bool {
    false
}

/// Opens the recording in such a file, with places that look in the file first. `path` is `None` for a stream.
pub fn open_recording(
    _bytes: Bytes,
    _path: Option<&Path>,
    _options: &SymbolOptions,
) -> std::io::Result<(Reader, Places)> {
    Err(std::io::Error::other("not a bundle"))
}
