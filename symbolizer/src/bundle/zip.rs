//! Reads and writes the members of a zip file. Those that are not compressed are used where they lie.

use std::io::{self, Cursor, Write};

use bytes::Bytes;
use zip::write::{SimpleFileOptions, StreamWriter};
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::locate::{expansion_limit, read_up_to};

/// Whether a file with this start is a zip file.
pub(crate) fn is_zip(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04")
}

#[derive(Clone)]
pub(super) struct Zip {
    bytes: Bytes,
    archive: ZipArchive<Cursor<Bytes>>,
}

/// A member's contents, which have yet to be checked if they were not compressed.
pub(super) struct Unchecked {
    pub bytes: Bytes,
    checksum: Option<u32>,
}

impl Unchecked {
    pub fn check(self) -> io::Result<Bytes> {
        let is_intact = self.checksum.is_none_or(|checksum| crc32fast::hash(&self.bytes) == checksum);
        is_intact.then_some(self.bytes).ok_or_else(|| io::Error::other("its checksum is wrong"))
    }
}

impl Zip {
    pub fn open(bytes: Bytes) -> io::Result<Self> {
        Ok(Self { archive: ZipArchive::new(Cursor::new(bytes.clone()))?, bytes })
    }

    /// The size that a member claims to have.
    pub fn size(&self, name: &str) -> Option<u64> {
        Some(self.archive.by_index_data(self.archive.index_for_name(name)?).ok()?.size())
    }

    pub fn member(&self, name: &str, max_size: u64) -> io::Result<Unchecked> {
        let mut archive = self.archive.clone();
        let member = archive.by_name(name)?;
        let size = member.size();
        if size > max_size.min(expansion_limit(member.compressed_size().min(self.bytes.len() as u64))) {
            return Err(io::Error::other(format!("it expands to {size} bytes, which is past the size limit")));
        }
        match (member.compression(), member.data_start()) {
            (CompressionMethod::Stored, Some(start)) => {
                let end = start.checked_add(size).filter(|&end| end <= self.bytes.len() as u64);
                let bytes = self.bytes.slice(start as usize..end.ok_or(io::ErrorKind::UnexpectedEof)? as usize);
                Ok(Unchecked { bytes, checksum: Some(member.crc32()) })
            }
            _ => Ok(Unchecked { bytes: read_up_to(member, size)?, checksum: None }),
        }
    }
}

/// Writes without seeking, so a bundle can go down a pipe.
pub(super) struct Writer<W: Write>(ZipWriter<StreamWriter<W>>);

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Self {
        Self(ZipWriter::new_stream(out))
    }

    pub fn add(&mut self, name: &str, bytes: &[u8], compress: bool) -> io::Result<()> {
        let (method, level) = match compress {
            false => (CompressionMethod::Stored, None),
            true if shrinks_past_belief(bytes) => (CompressionMethod::Deflated, Some(1)),
            true => (CompressionMethod::Zstd, Some(3)),
        };
        let options = SimpleFileOptions::default().compression_method(method).compression_level(level);
        self.0.start_file(name, options.unix_permissions(0o600).large_file(bytes.len() >= 1 << 31))?;
        self.0.write_all(bytes)
    }

    pub fn finish(self) -> io::Result<()> {
        Ok(self.0.finish().map(drop)?)
    }
}

/// Zstandard can shrink a run of empty stack dumps further than a reader will expand it. Quick deflate cannot.
fn shrinks_past_belief(bytes: &[u8]) -> bool {
    let sample = &bytes[bytes.len() / 2..];
    let sample = &sample[..sample.len().min(1 << 20)];
    bytes.len() as u64 > expansion_limit(0)
        && zstd::bulk::compress(sample, 3).is_ok_and(|packed| packed.len() * 200 < sample.len())
}
