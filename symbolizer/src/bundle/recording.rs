//! A recording as the files that it consists of.

use std::io;
use std::path::Path;

use bytes::Bytes;
use perfdig_parser::archive::Member;
use perfdig_parser::{Reader, input};

use crate::locate::{FoundFile, split_path};

/// One file, or the `data` file of a `perf record --threads` folder and then its `data.N` files.
#[derive(Clone, Debug)]
pub struct RecordingFiles(pub(super) Vec<Bytes>);

impl RecordingFiles {
    /// Whether a file with this start is a recording, and not a compressed one.
    pub fn has_magic(start: &[u8]) -> bool {
        [b"PERFILE2", b"2ELIFREP", b"PERFFILE"].iter().any(|magic| start.starts_with(*magic))
    }

    /// Whether `path` is a folder that `perf record --threads` wrote.
    pub fn is_folder(path: &Path) -> bool {
        path.join("data").is_file() && path.join("data.0").is_file()
    }

    /// Maps the file or folder at `path`. A pipe is read to its end.
    pub fn open(path: &Path) -> io::Result<Self> {
        let above = path.with_file_name(".");
        let folder = if path.ends_with("data") && Self::is_folder(&above) { &above } else { path };
        if !folder.is_dir() {
            let file = std::fs::File::open(path)?;
            return Ok(Self(vec![if path.is_file() { input::map(&file)? } else { input::spool(file)? }]));
        }
        let mut parts = Vec::new();
        for entry in folder.read_dir()? {
            let path = entry?.path();
            let position = part_position(path.file_name().unwrap_or_default().as_encoded_bytes());
            if let Some(position) = position.filter(|_| path.is_file()) {
                parts.push((position, FoundFile::read(&path)?.bytes));
            }
        }
        Self::in_order(parts).ok_or_else(|| io::Error::other(perfdig_parser::Error::NotARecordingFolder))
    }

    /// Reads a stream to its end.
    pub fn from_stream(stream: impl io::Read) -> io::Result<Self> {
        Ok(Self(vec![input::spool(stream)?]))
    }

    /// The first recording among an archive's members.
    pub(super) fn among(members: &[Member]) -> Option<Self> {
        let first = members.iter().find(|member| Self::has_magic(&member.bytes))?;
        let (folder, b"data") = split_path(&first.name) else { return Some(Self(vec![first.bytes.clone()])) };
        let part = |member: &Member| Some((part_position(member.name.strip_prefix(folder)?)?, member.bytes.clone()));
        Self::in_order(members.iter().filter_map(part).collect())
    }

    fn in_order(mut parts: Vec<(Option<u64>, Bytes)>) -> Option<Self> {
        parts.sort_by_key(|&(position, _)| position);
        parts.first()?.0.is_none().then(|| Self(parts.into_iter().map(|(_, bytes)| bytes).collect()))
    }

    /// The only file, if there is just one.
    pub fn single(&self) -> Option<&Bytes> {
        self.0.first().filter(|_| self.0.len() == 1)
    }

    /// Starts reading from the beginning.
    pub fn reader(&self) -> Result<Reader, perfdig_parser::Error> {
        Reader::from_parts(self.0[0].clone(), self.0[1..].to_vec())
    }

    /// The files under the names that perf expects.
    pub(super) fn named(&self) -> impl Iterator<Item = (String, &Bytes)> {
        self.0.iter().enumerate().map(|(index, bytes)| match index {
            0 if self.0.len() == 1 => ("perf.data".into(), bytes),
            0 => ("perf.data/data".into(), bytes),
            _ => (format!("perf.data/data.{}", index - 1), bytes),
        })
    }
}

/// `Some(None)` for `data`, which comes first, and `Some(Some(N))` for `data.N`.
fn part_position(name: &[u8]) -> Option<Option<u64>> {
    match name.strip_prefix(b"data")? {
        [] => Some(None),
        rest => str::from_utf8(rest.strip_prefix(b".")?).ok()?.parse().ok().map(Some),
    }
}
