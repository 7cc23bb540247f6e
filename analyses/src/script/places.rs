//! The text of addresses: symbol, binary and source line, with each name made printable once.

use perfdig_parser::prefetch;
use rayon::prelude::*;

use super::fields::Fields;
use super::put::Put;
use crate::profile::{Call, Frame, FrameId, Id, Lists, MappingId, NameId, Origin, Profile};
use crate::text::printable;

/// The printable form of the names in a profile's dictionaries, by their ids.
#[derive(Default)]
pub(super) struct Names {
    threads: Texts,
    /// Empty for a function with no name of its own.
    functions: Texts,
    binaries: Texts,
    files: Texts,
}

#[derive(Default)]
struct Texts {
    lists: Lists<u8>,
    count: usize,
}

impl Texts {
    fn catch_up<T>(&mut self, rows: &[T], text: impl Fn(&T) -> &str) {
        rows[self.count..].iter().for_each(|row| self.lists.push(printable(text(row)).as_bytes().iter().copied()));
        self.count = rows.len();
    }

    #[inline]
    fn get(&self, id: impl Id) -> &[u8] {
        self.lists.get(id.index())
    }
}

impl Names {
    pub fn catch_up(&mut self, profile: &Profile, full_source_path: bool) {
        self.threads.catch_up(&profile.names, |name| &name.text);
        self.functions.catch_up(&profile.functions, |function| if function.is_named() { &function.name } else { "" });
        self.binaries.catch_up(&profile.binaries, |binary| &binary.path);
        self.files.catch_up(&profile.files, |path| match path.rsplit_once('/') {
            Some((_, name)) if !full_source_path => name,
            _ => path,
        });
    }

    #[inline]
    pub fn thread(&self, name: NameId) -> &[u8] {
        self.threads.get(name)
    }
}

/// Describes frames with one set of fields.
#[derive(Clone, Copy)]
pub(super) struct Places<'run> {
    pub profile: &'run Profile,
    pub names: &'run Names,
    pub fields: Fields,
}

impl Places<'_> {
    /// The sampled address, on its sample's line.
    #[inline]
    pub fn put_sampled(&self, id: FrameId, out: &mut Vec<u8>) {
        let frame = &self.profile.frames[id];
        out.hex(frame.address, 16);
        self.put_symbol_and_binary(frame, out);
        if self.fields.has(Fields::SRCLINE) {
            self.put_line(frame, self.profile.calls(id).next().unwrap_or_default(), out);
        }
    }

    /// The lines of one entry of a call stack: those of its inlined calls, then its own.
    pub fn put_stack_entry(&self, id: FrameId, inline: bool, out: &mut Vec<u8>) {
        let frame = &self.profile.frames[id];
        let mut innermost = frame.call;
        if !frame.inlined.is_empty() {
            let inlined = &self.profile.inlined[frame.inlined.start as usize..frame.inlined.end as usize];
            if !inline {
                innermost = inlined[0];
            }
            for &call in inlined.iter().filter(|_| inline) {
                out.text("\t").hex(frame.address, 16);
                if self.fields.has(Fields::SYM) {
                    self.put_symbol(frame, call, self.fields.has(Fields::SYMOFF), out.text(" "));
                }
                self.put_line(frame, call, out);
                out.text(" (inlined)\n");
            }
        }
        out.text("\t").hex(frame.address, 16);
        self.put_symbol_and_binary(frame, out);
        self.put_line(frame, innermost, out);
        out.push(b'\n');
    }

    #[inline]
    pub fn put_symbol_and_binary(&self, frame: &Frame, out: &mut Vec<u8>) {
        if self.fields.has(Fields::SYM) {
            self.put_symbol(frame, frame.call, self.fields.has(Fields::SYMOFF), out.text(" "));
        }
        self.put_binary(frame, out);
    }

    #[inline]
    pub fn put_symbol(&self, frame: &Frame, call: Call, with_offset: bool, out: &mut Vec<u8>) {
        match self.names.functions.get(call.function) {
            [] => out.text("[unknown]"),
            name if with_offset => out.bytes(name).text("+0x").hex(frame.function_offset.into(), 0),
            name => out.bytes(name),
        };
    }

    #[inline]
    pub fn put_binary(&self, frame: &Frame, out: &mut Vec<u8>) {
        if !self.fields.has(Fields::DSO) {
            return;
        }
        let binary = self.profile.mappings[frame.mapping].binary;
        out.text(" (").bytes(self.names.binaries.get(binary));
        if self.fields.has(Fields::DSOFF)
            && frame.mapping != MappingId::default()
            && self.profile.binaries[binary].origin != Origin::Kernel
        {
            out.text("+0x").hex(self.file_offset(frame), 0);
        }
        out.push(b')');
    }

    /// The kernel's image is in no file that was mapped, so its offsets count from its start.
    pub fn branch_offset(&self, frame: &Frame) -> u64 {
        let mapping = &self.profile.mappings[frame.mapping];
        match self.profile.binaries[mapping.binary].origin {
            Origin::Kernel => frame.address.wrapping_sub(mapping.addresses.start),
            _ => self.file_offset(frame),
        }
    }

    fn file_offset(&self, frame: &Frame) -> u64 {
        self.profile.mappings[frame.mapping].place(frame.address).offset.0
    }

    /// With no line known, this gives the address that `addr2line` would want.
    #[inline]
    fn put_line(&self, frame: &Frame, call: Call, out: &mut Vec<u8>) {
        if !self.fields.has(Fields::SRCLINE) || frame.mapping == MappingId::default() {
            return;
        }
        let file = self.names.files.get(call.file);
        if file.is_empty() {
            let mapping = &self.profile.mappings[frame.mapping];
            let (binary, place) = (&self.profile.binaries[mapping.binary], mapping.place(frame.address));
            let files = binary.files.as_ref().filter(|_| binary.origin == Origin::User);
            let address = files.and_then(|files| files.link_address(place)).map_or(place.offset.0, |linked| linked.0);
            out.text("\n  ").untrusted(binary.name.as_bytes()).text("[").hex(address, 0).text("]");
        } else {
            out.text("\n  ").bytes(file).text(":").decimal(call.line, 0);
        }
    }
}

const FRAMES_IN_A_PAGE: usize = 4096;
/// One more frame's text is kept for each so many entries printed, which bounds the memory that it takes. Frames are
/// numbered in the order of their first use, so those that are kept first are the most used.
const USES_TO_KEEP: usize = 64;

/// The finished lines of stack entries, so that printing one is a single copy.
#[derive(Default)]
pub(super) struct StackLines {
    pages: Vec<Page>,
    kept: usize,
    uses: usize,
}

struct Page {
    text: Vec<u8>,
    /// Where each frame's text starts, and where the last one ends.
    bounds: Vec<u32>,
}

impl StackLines {
    /// Prepares for printing this many more entries.
    pub fn catch_up(&mut self, places: Places<'_>, inline: bool, uses: usize) {
        self.uses += uses;
        let frames = places.profile.frames.len().min(self.uses / USES_TO_KEEP);
        if frames == self.kept {
            return;
        }
        self.pages.resize_with(frames.div_ceil(FRAMES_IN_A_PAGE), || Page { text: Vec::new(), bounds: vec![0] });
        self.pages.par_iter_mut().enumerate().skip(self.kept / FRAMES_IN_A_PAGE).for_each(|(number, page)| {
            let first = number * FRAMES_IN_A_PAGE;
            for frame in first + page.bounds.len() - 1..frames.min(first + FRAMES_IN_A_PAGE) {
                places.put_stack_entry(FrameId::from_index(frame), inline, &mut page.text);
                let Ok(end) = page.text.len().try_into() else { break };
                page.bounds.push(end);
            }
        });
        self.kept = frames;
    }

    /// The text from a frame's lines on, and their length.
    #[inline]
    fn find(&self, frame: FrameId) -> Option<(&[u8], usize)> {
        let page = self.pages.get(frame.index() / FRAMES_IN_A_PAGE)?;
        let &[start, end] = page.bounds.get(frame.index() % FRAMES_IN_A_PAGE..)?.first_chunk()?;
        Some((page.text.get(start as usize..)?, (end - start) as usize))
    }

    /// Fetches what printing a frame will read.
    #[inline]
    pub fn prefetch(&self, frame: FrameId, profile: &Profile) {
        match self.find(frame) {
            Some((text, length)) => [0, length].into_iter().for_each(|end| prefetch(text, end)),
            None => prefetch(&profile.frames, frame.index()),
        }
    }

    /// Appends a frame's lines, if they are kept.
    #[inline]
    pub fn put(&self, frame: FrameId, out: &mut Vec<u8>) -> Option<()> {
        let (text, length) = self.find(frame)?;
        out.start_of(text, length);
        Some(())
    }
}
