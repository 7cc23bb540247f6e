//! Build ids, and the records that tie them to paths.

use std::fmt;

use crate::cursor::{Cursor, Endian, Malformed, Parsed, until_nul};
use crate::record::CpuMode;

/// An ELF build id, cut to the 20 bytes that perf keeps.
///
/// Old writers pad a shorter id with zeros and do not give its length, so equality ignores trailing zeros.
#[derive(Clone, Copy)]
pub struct BuildId {
    padded: [u8; 20],
    length: u8,
}

impl BuildId {
    /// `None` for an id that is empty or all zeros, which writers use for "unknown".
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut padded = [0; 20];
        let length = bytes.len().min(padded.len());
        padded[..length].copy_from_slice(&bytes[..length]);
        (padded != [0; 20]).then_some(Self { padded, length: length as u8 })
    }

    /// Reads the form that [`fmt::Display`] writes.
    pub fn from_hex(hex: &str) -> Option<Self> {
        let (pairs, []) = hex.as_bytes().as_chunks::<2>() else { return None };
        let digit = |byte: u8| char::from(byte).to_digit(16);
        let bytes = pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8));
        Self::new(&bytes.collect::<Option<Vec<u8>>>()?)
    }

    /// The id at the length that the writer gave.
    pub fn bytes(&self) -> &[u8] {
        &self.padded[..self.length.into()]
    }
}

impl PartialEq for BuildId {
    fn eq(&self, other: &Self) -> bool {
        self.padded == other.padded
    }
}

impl Eq for BuildId {}

impl std::hash::Hash for BuildId {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.padded.hash(state);
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bytes().iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

impl fmt::Debug for BuildId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// One row of the build-id table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildIdEntry {
    /// Tells kernel files from user files, and the host's from a guest's.
    pub mode: CpuMode,
    /// -1 for the host, else the process that runs the guest.
    pub machine_pid: i32,
    /// `None` where the writer left the id empty.
    pub id: Option<BuildId>,
    /// The path as recorded.
    pub path: Vec<u8>,
}

const MISC_HAS_LENGTH: u16 = 1 << 15;

impl BuildIdEntry {
    pub(crate) fn parse(misc: u16, body: &[u8], endian: Endian) -> Parsed<Self> {
        Self::parse_layout(misc, Cursor::new(body, endian), true)
    }

    fn parse_layout(misc: u16, mut input: Cursor<'_>, has_pid: bool) -> Parsed<Self> {
        let machine_pid = if has_pid { input.i32()? } else { -1 };
        let id = input.take(24)?;
        let length = if misc & MISC_HAS_LENGTH == 0 { 20 } else { id[20].min(20) };
        let (id, path) = (BuildId::new(&id[..length.into()]), until_nul(input.rest).to_vec());
        Ok(Self { mode: CpuMode::from_misc(misc), machine_pid, id, path })
    }

    /// Reads a whole table.
    pub(crate) fn parse_table(section: Cursor<'_>) -> Parsed<Vec<Self>> {
        let parse = |has_pid| {
            let (mut input, mut entries) = (section, Vec::new());
            while !input.rest.is_empty() {
                let (_, misc, size) = (input.u32()?, input.u16()?, input.u16()?);
                let body = input.take(size.checked_sub(8).ok_or(Malformed)?.into())?;
                entries.push(Self::parse_layout(misc, Cursor::new(body, input.endian), has_pid)?);
            }
            Ok(entries)
        };
        let entries = parse(true)?;
        // The oldest layout has no pid, which shows as four bytes missing from the kernel's name.
        if entries.iter().any(|entry| entry.path == b"nel.kallsyms]") { parse(false) } else { Ok(entries) }
    }
}
