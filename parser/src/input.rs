//! Getting at bytes: mapping files, unwrapping compressed ones, and spooling what needs seeking.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use memmap2::Mmap;

/// The most memory that an xz stream may ask for. `xz -9` asks for 65 MB.
const XZ_KILOBYTES: u32 = 1 << 20;

/// A stream of bytes that can move between threads.
pub type Stream = Box<dyn Read + Send>;

/// Maps a regular file into memory.
pub fn map(file: &File) -> io::Result<Bytes> {
    Ok(Mapped::new(file)?.bytes())
}

/// A mapped file, whose pages can be let go as reading moves on.
#[derive(Clone)]
pub(crate) struct Mapped {
    map: Arc<Mmap>,
    /// The stretch that this value stands for.
    range: Range<usize>,
}

impl AsRef<[u8]> for Mapped {
    fn as_ref(&self) -> &[u8] {
        &self.map[self.range.clone()]
    }
}

impl Mapped {
    #[allow(unsafe_code)]
    pub fn new(file: &File) -> io::Result<Self> {
        // SAFETY: the bytes change only if another program writes to the file meanwhile. They are never taken for
        // more than plain bytes, and every offset into them is checked. Reading instead would copy each stack dump,
        // which takes longer than a whole flat report.
        let map = unsafe { Mmap::map(file) }?;
        Ok(Self { range: 0..map.len(), map: Arc::new(map) })
    }

    pub fn bytes(&self) -> Bytes {
        Bytes::from_owner(self.clone())
    }

    /// A stretch of the file whose pages leave this process when its last user is done.
    pub fn passing(&self, range: Range<usize>) -> Bytes {
        Bytes::from_owner(Passing(Self { map: self.map.clone(), range }))
    }
}

struct Passing(Mapped);

impl AsRef<[u8]> for Passing {
    fn as_ref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

#[cfg(unix)]
impl Drop for Passing {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        let Mapped { map, range } = &self.0;
        // SAFETY: the map is shared and read-only, so a page that is dropped reads the same when it is touched again.
        // Unmapping a whole recording at the end instead keeps all of it resident, and takes one thread a tenth of
        // the time of a flat report. A refusal only leaves the pages until then.
        let _ = unsafe { map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, range.start, range.len()) };
    }
}

/// Copies a stream to a private, unlinked file and maps that, so that it takes no heap.
pub fn spool(mut stream: impl Read) -> io::Result<Bytes> {
    let explain = |cause: io::Error| {
        let problem = format!("cannot keep a copy in {}: {cause}; set TMPDIR", std::env::temp_dir().display());
        io::Error::new(cause.kind(), problem)
    };
    let mut file = io::BufWriter::with_capacity(1 << 20, tempfile::tempfile().map_err(explain)?);
    let copied = io::copy(&mut stream, &mut file).and_then(|_| io::Write::flush(&mut file));
    copied.map_err(|cause| if cause.kind() == io::ErrorKind::StorageFull { explain(cause) } else { cause })?;
    map(file.get_ref())
}

/// Reads up to `length` bytes from the start of a stream, and returns them with the whole stream.
pub fn peek(mut stream: Stream, length: usize) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(length as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

/// A compression format around a whole file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrapper {
    /// `.gz`
    Gzip,
    /// `.zst`
    Zstd,
    /// `.xz`
    Xz,
}

impl Wrapper {
    /// The format that a file with this start is in, if any.
    pub fn detect(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            _ => None,
        }
    }

    /// Decompresses `stream` as it is read. Reading fails if it expands further than real data does.
    pub fn unwrap(self, stream: impl Read + Send + 'static) -> io::Result<Stream> {
        crate::expansion::limited(Box::new(stream), |stream| {
            Ok(match self {
                Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(stream)),
                Self::Zstd => Box::new(zstd::Decoder::new(stream)?),
                Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(BufReader::new(stream), true, XZ_KILOBYTES)),
            })
        })
    }
}

/// Ends a compressed stream where it was cut off, so that what came before can be read.
/// The recording's own framing then tells what is missing.
pub(crate) struct UpToCut(pub Stream);

impl Read for UpToCut {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
            other => other,
        }
    }
}
