//! Folded stacks, written and read.

use std::path::Path;

use perfdig_parser::input::Stream;

use crate::error::Error;
use crate::input::Source;

/// Whether a file with this start is folded stacks.
pub(crate) fn recognizes(_start: &[u8]) -> bool {
    false
}

pub(crate) fn open(name: &Path, _text: Stream) -> Result<Box<dyn Source>, Error> {
    Err(Error::read(name, "not folded stacks"))
}
