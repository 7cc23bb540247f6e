//! Opens an input in any container, and hands out its record bytes window by window.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytes::{Buf, Bytes};

use super::statistics::{Damage, Progress};
use crate::error::Error;
use crate::header::file::{self, PREFIX_SIZE};
use crate::header::{Container, Header};
use crate::input::{self, Mapped, Stream, UpToCut, Wrapper};
use crate::record::RecordKind;

/// Enough for [`file::identify`] to tell text from other bytes.
const PEEK_SIZE: usize = 64;
const MAPPED_WINDOW: usize = 8 << 20;
const STREAM_WINDOW: usize = 4 << 20;

/// An input whose header has been read.
pub(super) struct Opened {
    pub header: Header,
    pub source: Source,
    pub damage: Vec<Damage>,
}

impl Opened {
    pub fn from_path(path: &Path) -> Result<Self, Error> {
        if path.is_dir() {
            return Self::from_folder(path);
        }
        let file = File::open(path)?;
        if !file.metadata()?.is_file() {
            return Self::from_stream(Box::new(file));
        }
        let mapped = Mapped::new(&file)?;
        let mut opened = match (Self::from_bytes(mapped.bytes()), path.parent()) {
            // The `data` file of a folder holds no samples itself, so a user who names it means the folder.
            (Err(Error::MissingParts), Some(folder)) => {
                return Self::from_parts(mapped.bytes(), numbered_parts(&Path::new(".").join(folder))?);
            }
            (opened, _) => opened?,
        };
        opened.source.file = Wrapper::detect(mapped.as_ref()).is_none().then_some(mapped);
        Ok(opened)
    }

    fn from_folder(folder: &Path) -> Result<Self, Error> {
        let data = Some(folder.join("data")).filter(|data| data.is_file()).ok_or(Error::NotARecordingFolder)?;
        Self::from_parts(input::map(&File::open(data)?)?, numbered_parts(folder)?)
    }

    pub fn from_parts(data: Bytes, parts: Vec<Bytes>) -> Result<Self, Error> {
        if Wrapper::detect(&data).is_some() {
            return Self::from_stream(Box::new(data.reader()));
        }
        let (endian, container) = file::identify(&data[..data.len().min(PEEK_SIZE)])?;
        let (mut header, mut damage) = (Header { endian, container, ..Header::default() }, Vec::new());
        let records = match container {
            Container::Pipe => PREFIX_SIZE..data.len(),
            _ => file::read(&data, &mut header, &mut damage)?,
        };
        if parts.is_empty() && header.features.directory_version.is_some() {
            return Err(Error::MissingParts);
        }
        let mut source = Source { parts: VecDeque::new(), file: None, progress: Progress { done: 0, total: Some(0) } };
        source.push_mapped(data.slice(records.clone()), records.start as u64);
        for part in parts {
            header.container = Container::Directory;
            source.push_mapped(part, 0);
        }
        Ok(Self { header, source, damage })
    }

    pub fn from_stream(stream: Stream) -> Result<Self, Error> {
        let (mut start, mut stream) = input::peek(stream, PEEK_SIZE)?;
        if let Some(wrapper) = Wrapper::detect(&start) {
            (start, stream) = input::peek(Box::new(UpToCut(wrapper.unwrap(stream)?)), PEEK_SIZE)?;
        }
        let (endian, container) = file::identify(&start)?;
        if container != Container::Pipe {
            return Self::from_bytes(input::spool(stream)?);
        }
        stream.read_exact(&mut [0; PREFIX_SIZE])?;
        let part = Part { unread: Bytes::new(), stream: Some(stream), offset: PREFIX_SIZE as u64 };
        let source = Source { parts: [part].into(), file: None, progress: Progress::default() };
        Ok(Self { header: Header { endian, container, ..Header::default() }, source, damage: Vec::new() })
    }

    pub fn from_bytes(bytes: Bytes) -> Result<Self, Error> {
        Self::from_parts(bytes, Vec::new())
    }
}

/// The `data.N` files of a folder, by number.
fn numbered_parts(folder: &Path) -> io::Result<Vec<Bytes>> {
    let mut parts = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let number = entry.file_name().to_str().and_then(|name| name.strip_prefix("data.")?.parse::<u64>().ok());
        parts.extend(number.map(|number| (number, entry.path())).filter(|(_, path)| path.is_file()));
    }
    parts.sort();
    parts.iter().map(|(_, path)| input::map(&File::open(path)?)).collect()
}

/// One sequence of records: a file's data section, a pipe, or a `data.N` file.
struct Part {
    unread: Bytes,
    /// Where more bytes come from, until it ends. A mapped part has them all in `unread`.
    stream: Option<Stream>,
    offset: u64,
}

/// The parts that have not been read to their end.
pub(super) struct Source {
    parts: VecDeque<Part>,
    /// The file that the only part lies in, if it is mapped as it is.
    file: Option<Mapped>,
    progress: Progress,
}

/// The next bytes of a part. They start at a record.
pub(super) struct Window {
    pub bytes: Bytes,
    pub offset: u64,
    pub on_heap: bool,
    pub ends_part: bool,
}

impl Source {
    fn push_mapped(&mut self, unread: Bytes, offset: u64) {
        self.progress.total = self.progress.total.map(|total| total + unread.len() as u64);
        self.parts.push_back(Part { unread, stream: None, offset });
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// Whether this is simpleperf's file, which describes itself partly in records.
    pub fn starts_with_description(&self, header: &Header) -> bool {
        let first_kind = self.parts.front().and_then(|part| header.endian.u32_at(&part.unread, 0));
        first_kind.is_some_and(|kind| RecordKind(kind).is_from_simpleperf())
    }

    /// The unread bytes of the current part: a window's worth, and at least `wanted` unless the part ends first.
    pub fn window(&mut self, wanted: usize) -> io::Result<Option<Window>> {
        let Some(part) = self.parts.front_mut() else { return Ok(None) };
        let on_heap = self.progress.total.is_none();
        if let Some(stream) = &mut part.stream {
            let length = wanted.max(STREAM_WINDOW);
            let mut buffer = Vec::with_capacity(part.unread.len() + STREAM_WINDOW);
            buffer.extend_from_slice(&part.unread);
            if stream.take(length as u64).read_to_end(&mut buffer)? < length {
                part.stream = None;
            }
            part.unread = buffer.into();
        }
        let length = if on_heap { part.unread.len() } else { part.unread.len().min(wanted.max(MAPPED_WINDOW)) };
        let ends_part = part.stream.is_none() && length == part.unread.len();
        let start = part.offset as usize;
        let bytes =
            self.file.as_ref().map_or_else(|| part.unread.slice(..length), |file| file.passing(start..start + length));
        Ok(Some(Window { bytes, offset: part.offset, on_heap, ends_part }))
    }

    /// Moves past `length` bytes of the current part, or to its end.
    pub fn advance(&mut self, length: u64) -> io::Result<()> {
        let Some(part) = self.parts.front_mut() else { return Ok(()) };
        let mut passed = length.min(part.unread.len() as u64);
        part.unread.advance(passed as usize);
        if let Some(stream) = &mut part.stream {
            passed += io::copy(&mut stream.take(length - passed), &mut io::sink())?;
        }
        part.offset += passed;
        self.progress.done += passed;
        Ok(())
    }

    pub fn finish_part(&mut self) {
        self.progress.done += self.parts.pop_front().map_or(0, |part| part.unread.len() as u64);
    }
}
