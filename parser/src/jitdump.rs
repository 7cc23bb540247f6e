//! `jit-PID.dump`: the log in which a runtime describes the code that it generates.
//!
//! The format is that of `jitdump-specification.txt` in perf's documentation. Everything borrows from the file.

use crate::cursor::{Cursor, Endian, Malformed, Parsed};

const HEADER_SIZE: usize = 40;
const RECORD_HEADER_SIZE: u32 = 16;
const USES_PROCESSOR_CLOCK: u64 = 1;
/// In place of a file's name, the file of the entry before.
const SAME_FILE: &[u8] = b"\xff";
/// How many bytes of a freed block glibc's allocator uses.
const OVERWRITTEN: usize = 16;
/// What V8 puts in the header's padding.
const V8_PADDING: u32 = 0xdead_beef;

/// A dump's header, and its records on request.
#[derive(Clone, Copy, Debug)]
pub struct JitDump<'data> {
    /// The writer's byte order.
    pub endian: Endian,
    /// The ELF `e_machine` of the code.
    pub machine: u32,
    /// Whether times are readings of the processor's counter. Otherwise they are, by custom, `CLOCK_MONOTONIC`.
    pub uses_processor_clock: bool,
    /// Whether V8 wrote it, which adds the size of an ELF header to the addresses of its lines.
    pub is_from_v8: bool,
    records: &'data [u8],
}

/// One record.
#[derive(Clone, Copy, Debug)]
pub struct JitRecord<'data> {
    /// When it was written, on the dump's clock.
    pub time: u64,
    /// What it says.
    pub body: JitBody<'data>,
}

/// What a record says.
#[derive(Clone, Copy, Debug)]
pub enum JitBody<'data> {
    /// A function was generated.
    Load {
        /// Where it starts.
        address: u64,
        /// The number by which a move refers to it.
        index: u64,
        /// Its name, in whatever encoding the runtime uses.
        name: &'data [u8],
        /// Its instructions.
        code: &'data [u8],
    },
    /// A function was copied elsewhere.
    Move {
        /// Where it now starts.
        address: u64,
        /// The number of its load.
        index: u64,
    },
    /// The source lines of a load that follows.
    Lines {
        /// Where that load starts.
        address: u64,
        /// The entries, for [`JitDump::lines`].
        entries: &'data [u8],
    },
    /// The `.eh_frame` of the next load. It may be empty.
    UnwindTable(&'data [u8]),
    /// The end of the dump, or a kind that is not known.
    Other,
}

/// The source line of the code from `address` up to the next entry's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JitLine<'data> {
    /// Where the code starts.
    pub address: u64,
    /// Counted from 1, or 0 if unknown.
    pub line: u32,
    /// The source file.
    pub file: &'data [u8],
}

impl<'data> JitDump<'data> {
    /// Reads the header.
    pub fn parse(bytes: &'data [u8]) -> Result<Self, Malformed> {
        let (endian, rest) = match bytes.split_first_chunk() {
            Some((b"DTiJ", rest)) => (Endian::Little, rest),
            Some((b"JiTD", rest)) => (Endian::Big, rest),
            _ => return Err(Malformed),
        };
        let mut input = Cursor::new(rest, endian);
        let (_version, size, machine, padding) = (input.u32()?, input.u32()? as usize, input.u32()?, input.u32()?);
        let (_pid, _time, flags) = (input.u32()?, input.u64()?, input.u64()?);
        Ok(Self {
            endian,
            machine,
            uses_processor_clock: flags & USES_PROCESSOR_CLOCK != 0,
            is_from_v8: padding == V8_PADDING,
            records: bytes.get(size..).filter(|_| size >= HEADER_SIZE).ok_or(Malformed)?,
        })
    }

    /// The records in file order. If the dump is cut off or damaged, the last item is an error.
    pub fn records(&self) -> impl Iterator<Item = Result<JitRecord<'data>, Malformed>> + use<'data> {
        let mut input = Cursor::new(self.records, self.endian);
        std::iter::from_fn(move || {
            (!input.rest.is_empty()).then(|| record(&mut input).inspect_err(|_| input.rest = &[]))
        })
    }

    /// Decodes the entries of a [`JitBody::Lines`], which are for the function with this name.
    ///
    /// An entry whose file is unreadable comes as line 0 and is the last, since those after it may be out of step.
    pub fn lines(&self, entries: &'data [u8], function: &'data [u8]) -> Vec<JitLine<'data>> {
        let (mut input, mut lines) = (Cursor::new(entries, self.endian), Vec::<JitLine<'_>>::new());
        let count = input.u64().unwrap_or(0);
        while (lines.len() as u64) < count
            && let (Ok(address), Ok(line), Ok(_column)) = (input.u64(), input.u32(), input.u32())
        {
            let repaired = self.is_from_v8.then(|| overwritten_script(&mut input, function)).flatten();
            let file = match repaired.or_else(|| input.c_string().ok()) {
                Some(SAME_FILE) => lines.last().map(|before| before.file),
                file => file.filter(|file| !self.is_from_v8 || repaired.is_some() || is_text(file)),
            };
            lines.push(JitLine {
                address,
                line: if file.is_some() { line } else { 0 },
                file: file.unwrap_or_default(),
            });
            if file.is_none() {
                break;
            }
        }
        lines
    }
}

/// The V8 of Node.js 20 frees a script's path before it writes it, so the allocator has overwritten its start, NULs
/// included. Its length and its end are intact, and a function's name ends in ` PATH:LINE:COLUMN`.
fn overwritten_script<'data>(input: &mut Cursor<'data>, function: &'data [u8]) -> Option<&'data [u8]> {
    let place = function.rsplitn(3, |&byte| byte == b':').nth(2)?;
    let path = memchr::memchr_iter(b' ', place).map(|space| &place[space + 1..]).find(|path| {
        let Some((0, written)) = input.rest.get(..=path.len()).and_then(<[u8]>::split_last) else { return false };
        written.contains(&0) && written.get(OVERWRITTEN..) == path.get(OVERWRITTEN..)
    })?;
    input.rest = &input.rest[path.len() + 1..];
    Some(path)
}

fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| !text.is_empty() && !text.contains(char::is_control))
}

fn record<'data>(file: &mut Cursor<'data>) -> Parsed<JitRecord<'data>> {
    let (kind, size, time) = (file.u32()?, file.u32()?, file.u64()?);
    let length = size.checked_sub(RECORD_HEADER_SIZE).ok_or(Malformed)?;
    let mut input = Cursor::new(file.take(length.into())?, file.endian);
    let body = match kind {
        0 => load(input)?,
        1 => {
            let [_thread, _virtual_address, _old_address, address, _size, index] = words(&mut input)?;
            JitBody::Move { address, index }
        }
        2 => JitBody::Lines { address: input.u64()?, entries: input.rest },
        4 => {
            // The specification puts `.eh_frame_hdr` first, but perf and every runtime put it last.
            let [size, header_size, _mapped_size] = words(&mut input)?;
            JitBody::UnwindTable(input.take(size.saturating_sub(header_size)).unwrap_or_default())
        }
        _ => JitBody::Other,
    };
    Ok(JitRecord { time, body })
}

fn load(mut input: Cursor<'_>) -> Parsed<JitBody<'_>> {
    let [_thread, _virtual_address, address, size, index] = words(&mut input)?;
    Ok(JitBody::Load { address, index, name: input.c_string()?, code: input.take(size)? })
}

fn words<const COUNT: usize>(input: &mut Cursor<'_>) -> Parsed<[u64; COUNT]> {
    let words = input.words(COUNT as u64)?;
    Ok(std::array::from_fn(|index| words.get(index).unwrap_or_default()))
}
