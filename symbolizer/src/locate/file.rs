//! Opens files whose names come from a recording, and so could name anything.

use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use perfdig_parser::input::{self, Wrapper};

use crate::reuse::SymbolCache;

/// No compressed file may expand past this, nor past [`MAX_RATIO`] times its size plus [`FREE_SIZE`].
const MAX_SIZE: u64 = 64 << 30;
/// Binaries shrink to about a quarter, and recordings full of empty stack dumps to a few hundredths.
const MAX_RATIO: u64 = 1000;
const FREE_SIZE: u64 = 64 << 20;

/// A file that the search came up with.
#[derive(Clone, Debug, Default)]
pub struct FoundFile {
    /// The whole file.
    pub bytes: Bytes,
    /// Where it was found. For a member of an archive or bundle, that file's path and then the member's name.
    pub path: PathBuf,
}

impl FoundFile {
    pub(crate) fn open(path: PathBuf) -> Option<Self> {
        Some(Self { bytes: input::map(&open_regular(&path)?).ok()?, path })
    }

    /// For a path that the user gave, which may also be a pipe or a file in `/proc`.
    pub(crate) fn read(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let has_length = file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0);
        let bytes = if has_length { input::map(&file)? } else { read_up_to(file, 1 << 30)? };
        Ok(Self { bytes, path: path.to_owned() })
    }

    /// The same, for one that many recordings need.
    pub(crate) fn read_once(path: &Path, cache: &SymbolCache) -> io::Result<Self> {
        Ok(cache.of_path(path, || Self::read(path))?.clone())
    }

    /// The file at `path`, counted from this file's folder.
    pub(crate) fn sibling(&self, path: &[u8]) -> Option<Self> {
        Self::open(self.path.parent()?.join(super::host::path_from_bytes(path)))
    }

    pub(crate) fn place(&self) -> String {
        self.path.display().to_string()
    }
}

/// Opening a FIFO can block, and opening a device can act on it.
pub(crate) fn open_regular(path: &Path) -> Option<File> {
    path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() > 0)?;
    super::host::open_without_waiting(path).ok().filter(|file| file.metadata().is_ok_and(|metadata| metadata.is_file()))
}

/// A recorded path as a relative one that cannot climb out of the folder it is joined to.
pub(crate) fn relative(recorded: &[u8]) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in super::host::path_from_bytes(recorded).components() {
        match component {
            Component::Normal(name) => plain.push(name),
            Component::ParentDir => drop(plain.pop()),
            _ => {}
        }
    }
    plain
}

/// A recorded path's folder, with its final slash, and file name.
pub(crate) fn split_path(recorded: &[u8]) -> (&[u8], &[u8]) {
    recorded.split_at(memchr::memrchr(b'/', recorded).map_or(0, |slash| slash + 1))
}

/// How far something of this compressed size may expand.
pub(crate) fn expansion_limit(packed_size: u64) -> u64 {
    packed_size.saturating_mul(MAX_RATIO).saturating_add(FREE_SIZE).min(MAX_SIZE)
}

/// The contents of a file in gzip, xz or zstd form, if they start with `magic`.
pub(crate) fn decompress(packed: &Bytes, magic: &[u8]) -> Option<Bytes> {
    let stream = Wrapper::detect(packed)?.unwrap(Cursor::new(packed.clone())).ok()?;
    let (_, stream) = input::peek(stream, magic.len()).ok().filter(|(start, _)| start == magic)?;
    read_up_to(stream, expansion_limit(packed.len() as u64)).ok()
}

/// Reads a stream of at most `limit` bytes. What is large goes to a temporary file and not the heap.
pub(crate) fn read_up_to(mut stream: impl Read, limit: u64) -> io::Result<Bytes> {
    // Growing the buffer would take longer than reading a kallsyms.
    let mut start = Vec::with_capacity(limit.min(8 << 20) as usize);
    let length = stream.by_ref().take(FREE_SIZE.min(limit.saturating_add(1))).read_to_end(&mut start)? as u64;
    if length < FREE_SIZE && length <= limit {
        start.shrink_to(length.saturating_mul(4) as usize);
        return Ok(start.into());
    }
    let mut all = Limited { out: io::BufWriter::with_capacity(1 << 20, tempfile::tempfile()?), room: limit };
    io::copy(&mut Cursor::new(start).chain(stream), &mut all)?;
    input::map(&all.out.into_inner()?)
}

/// A writer that fails once it has taken `room` bytes.
pub(crate) struct Limited<W> {
    pub out: W,
    pub room: u64,
}

impl<W: Write> Write for Limited<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() as u64 > self.room {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it expands past the size limit"));
        }
        self.out.write(bytes).inspect(|&written| self.room -= written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
