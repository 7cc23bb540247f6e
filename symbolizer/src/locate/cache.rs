//! The disposable cache of unpacked archives and downloads.
//!
//! Each entry is one file that appears by a rename and is mapped by its readers. So concurrent runs need no lock,
//! and removing an entry never harms a run that uses it. It ends in a checksum, since a changed byte could be a name.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use perfdig_parser::input;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::file::open_regular;
use crate::unfinished::RemovedOnSignal;

const DEFAULT_MEGABYTES: u64 = 4096;
const ENTRY_SUFFIX: &str = ".entry";
const DRAFT_SUFFIX: &str = ".draft";
/// A draft that has not grown for this long was left by a run that was killed.
const DRAFT_LIFE: Duration = Duration::from_secs(3600);

fn folder() -> Option<PathBuf> {
    let named = std::env::var_os("PERFDIG_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(dirs::cache_dir()?.join("perfdig")))
}

fn size_limit() -> u64 {
    let named = std::env::var("PERFDIG_CACHE_MB").ok().and_then(|megabytes| megabytes.parse().ok());
    named.unwrap_or(DEFAULT_MEGABYTES).saturating_mul(1 << 20)
}

/// The entry called `key`, if it is intact. It then counts as just used.
pub(crate) fn get(key: &str) -> Option<Bytes> {
    let file = open_regular(&folder()?.join(format!("{key}{ENTRY_SUFFIX}")))?;
    file.set_modified(SystemTime::now()).ok();
    let entry = input::map(&file).ok()?;
    let (contents, checksum) = entry.split_last_chunk()?;
    (xxh3_64(contents).to_le_bytes() == *checksum).then(|| entry.slice_ref(contents))
}

/// An entry that is being written. Without a cache folder to write in, it is a temporary file.
pub(crate) struct Draft {
    out: BufWriter<File>,
    checksum: Xxh3Default,
    name: Option<(tempfile::TempPath, RemovedOnSignal)>,
}

impl Draft {
    pub fn new() -> io::Result<Self> {
        let in_cache = folder().and_then(|folder| {
            fs::create_dir_all(&folder).ok()?;
            RemovedOnSignal::file_in(&folder, tempfile::Builder::new().suffix(DRAFT_SUFFIX)).ok()
        });
        let Some(((file, name), guard)) = in_cache.map(|(file, guard)| (file.into_parts(), guard)) else {
            return Self::temporary();
        };
        Ok(Self { name: Some((name, guard)), ..Self::of(file) })
    }

    /// One that cannot be kept, for when the cache's disk is full.
    pub fn temporary() -> io::Result<Self> {
        tempfile::tempfile().map(Self::of)
    }

    fn of(file: File) -> Self {
        Self { out: BufWriter::with_capacity(1 << 18, file), checksum: Xxh3Default::new(), name: None }
    }

    /// What has been written.
    pub fn bytes(&mut self) -> io::Result<Bytes> {
        self.out.flush()?;
        input::map(self.out.get_ref())
    }

    /// Makes it the entry called `key`, if that can be done.
    pub fn keep(mut self, key: &str) {
        if let (Some((name, _guard)), Some(folder)) = (self.name, folder())
            && self.out.write_all(&self.checksum.digest().to_le_bytes()).and_then(|()| self.out.flush()).is_ok()
            && name.persist(folder.join(format!("{key}{ENTRY_SUFFIX}"))).is_ok()
        {
            trim(&folder, size_limit());
        }
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|&written| self.checksum.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Keeps the most recently used entries that fit in `room`. Touches only files that the cache named.
fn trim(folder: &Path, mut room: u64) {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|file| {
        let metadata = file.metadata().ok()?;
        Some((metadata.modified().ok()?.elapsed().unwrap_or_default(), metadata.len(), file.path()))
    });
    let mut files: Vec<_> = files.collect();
    files.sort();
    for (age, size, path) in files {
        let name = path.to_string_lossy();
        let is_entry = name.ends_with(ENTRY_SUFFIX);
        if is_entry && size <= room {
            room -= size;
        } else if is_entry || (name.ends_with(DRAFT_SUFFIX) && age > DRAFT_LIFE) {
            fs::remove_file(&path).ok();
        }
    }
}
