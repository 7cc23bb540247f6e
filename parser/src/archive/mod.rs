//! `perf archive` files: a tar of part of a build-id cache, usually compressed with bzip2.
//!
//! Members are read in place from the uncompressed tar, so their names and links never reach a file system.

mod bzip2;

use std::io::{self, Cursor, Write};

use bytes::Bytes;
use foldhash::HashMap;

use crate::build_id::BuildId;
use crate::input::Wrapper;

/// What surrounds a tar file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Nothing.
    Plain,
    /// What `perf archive` uses.
    Bzip2,
    /// What someone who packs a cache by hand may use.
    Other(Wrapper),
}

impl Packing {
    /// The packing of a file with this start, if it may be a tar file.
    pub fn detect(start: &[u8]) -> Option<Self> {
        match start {
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, ..] => Some(Self::Bzip2),
            _ if start.get(257..262) == Some(b"ustar") => Some(Self::Plain),
            _ => Wrapper::detect(start).map(Self::Other),
        }
    }

    /// Writes the uncompressed tar. After an error, `out` holds what came before the damage.
    pub fn unpack(self, packed: &Bytes, threads: usize, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Plain => out.write_all(packed),
            Self::Bzip2 => bzip2::decompress(packed, threads, out),
            Self::Other(wrapper) => io::copy(&mut wrapper.unwrap(Cursor::new(packed.clone()))?, out).map(drop),
        }
    }
}

/// A regular file in a tar file.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its name, without a leading `./`.
    pub name: Vec<u8>,
    /// Its contents.
    pub bytes: Bytes,
}

/// The files of an uncompressed tar, and whether it could be read to its end.
pub fn members(tar: &Bytes) -> (Vec<Member>, bool) {
    let mut members = Vec::new();
    let is_whole = read_members(tar, &mut members).is_ok();
    (members, is_whole)
}

fn read_members(tar: &Bytes, members: &mut Vec<Member>) -> io::Result<()> {
    let plain = |name: &[u8]| name.strip_prefix(b"./").unwrap_or(name).to_vec();
    let mut by_name: HashMap<Vec<u8>, Bytes> = HashMap::default();
    for entry in tar::Archive::new(Cursor::new(&tar[..])).entries_with_seek()? {
        let entry = entry?;
        let bytes = match entry.header().entry_type() {
            tar::EntryType::Regular => {
                let start = entry.raw_file_position();
                let end = start.checked_add(entry.size()).filter(|&end| end <= tar.len() as u64);
                Some(tar.slice(start as usize..end.ok_or(io::ErrorKind::UnexpectedEof)? as usize))
            }
            tar::EntryType::Link => entry.link_name_bytes().and_then(|target| by_name.get(&plain(&target)).cloned()),
            _ => None,
        };
        if let Some(bytes) = bytes {
            let name = plain(&entry.path_bytes());
            by_name.insert(name.clone(), bytes.clone());
            members.push(Member { name, bytes });
        }
    }
    Ok(())
}

/// The parts of a name in a build-id cache: `PATH/BUILDID/LEAF`, or `PATH/BUILDID` in old caches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheName<'name> {
    /// The path as recorded.
    pub path: Vec<u8>,
    /// The build that the file belongs to.
    pub id: BuildId,
    /// `elf`, `debug`, `vdso`, `kallsyms` or `probes`. Empty in old caches.
    pub leaf: &'name [u8],
}

impl<'name> CacheName<'name> {
    /// `None` if `name` holds no build id where a cache has one.
    pub fn parse(name: &'name [u8]) -> Option<Self> {
        let split = |name: &'name [u8]| memchr::memrchr(b'/', name).map(|at| (&name[..at], &name[at + 1..]));
        let id = |hex: &[u8]| BuildId::from_hex(str::from_utf8(hex).ok().filter(|hex| hex.len() >= 8)?);
        let (folder, last) = split(name).filter(|_| !name.starts_with(b".build-id/"))?;
        let (path, id, leaf) = match id(last) {
            Some(id) => (folder, id, &b""[..]),
            None => split(folder).and_then(|(path, hex)| Some((path, id(hex)?, last)))?,
        };
        let root: &[u8] = if path.starts_with(b"[") { b"" } else { b"/" };
        Some(Self { path: [root, path].concat(), id, leaf })
    }
}
