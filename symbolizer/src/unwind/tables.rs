//! Finds the entry for an address in a binary's unwind tables. Nothing is read until it is needed.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use gimli::{BaseAddresses, EhFrameHdr, ParsedEhFrameHdr, UnwindSection};

use super::StackEnd;
use super::cfi::{self, Entry, Scratch, Section, Slice};
use super::image::Image;
use super::rule::Rule;
use crate::binary::Binary;
use crate::debug_info::sections;
use crate::identity::BinaryKind;

/// The unwind tables of one binary.
pub struct UnwindTables {
    pub(super) image: Image,
    /// For a file that has no usable `.eh_frame_hdr`.
    eh_frame_index: Arc<OnceLock<Index>>,
    debug_frame: OnceLock<Arc<(Bytes, Index)>>,
}

/// The start of each entry's code and the entry's offset, in the order of the code.
#[derive(Default)]
struct Index(Vec<(u64, usize)>);

impl Index {
    fn of<'data>(section: &Section<impl UnwindSection<Slice<'data>>>) -> Self {
        // Linkers leave the entries of code that they discarded at address 0.
        let entries = section.scan().filter(|entry| entry.initial_address() != 0 && entry.len() != 0);
        let mut index: Vec<_> = entries.map(|entry| (entry.initial_address(), entry.offset())).collect();
        index.sort_unstable();
        Self(index)
    }

    fn nearest(&self, address: u64) -> Option<usize> {
        self.0[..self.0.partition_point(|&(start, _)| start <= address)].last().map(|&(_, offset)| offset)
    }
}

/// A section, and the offset of the last of its entries that starts at or before some address.
struct Nearest<S>(Section<S>, usize);

impl<'data, S: UnwindSection<Slice<'data>>> Nearest<S> {
    fn entry(&self) -> Option<Entry<'data>> {
        self.0.entry_at(self.1).ok()
    }

    fn rule(&self, address: u64, image: &Image, scratch: &mut Scratch) -> Option<Rule> {
        let Some(entry) = self.entry() else { return Some(Rule::End(StackEnd::Corrupt)) };
        entry.contains(address).then(|| self.0.rule(&entry, address, image.architecture, scratch))
    }
}

impl UnwindTables {
    pub(crate) fn load(binary: &Binary) -> Option<Self> {
        if !matches!(binary.identity().kind, BinaryKind::File | BinaryKind::Vdso) {
            return None;
        }
        let image = Image::parse(&binary.code_file()?.bytes)?;
        Some(Self {
            image,
            eh_frame_index: binary.read_once(&[binary.code_file()], OnceLock::new),
            debug_frame: OnceLock::new(),
        })
    }

    /// The code of the last entry in `.eh_frame` that starts at or before `address`.
    pub(super) fn nearest_extent(&self, address: u64) -> Option<Range<u64>> {
        Some(cfi::extent(&self.in_eh_frame(address)?.entry()?)).filter(|extent| extent.start <= address)
    }

    /// The rule that `.eh_frame` gives, if it covers `address`.
    pub(super) fn eh_frame_rule(&self, address: u64, scratch: &mut Scratch) -> Option<Rule> {
        self.in_eh_frame(address)?.rule(address, &self.image, scratch)
    }

    /// The rule that `.debug_frame` gives, if it covers `address`.
    pub(super) fn debug_frame_rule(&self, binary: &Binary, address: u64, scratch: &mut Scratch) -> Option<Rule> {
        let read = || {
            let bytes = debug_frame_of(binary).unwrap_or_default();
            let index = Index::of(&cfi::debug_frame(&bytes, self.image.architecture));
            (bytes, index)
        };
        let read_once = || binary.read_once(&[binary.code_file(), binary.debug_file()], read);
        let (bytes, index) = &**self.debug_frame.get_or_init(read_once);
        let section = cfi::debug_frame(bytes, self.image.architecture);
        Nearest(section, index.nearest(address)?).rule(address, &self.image, scratch)
    }

    fn in_eh_frame(&self, address: u64) -> Option<Nearest<gimli::EhFrame<Slice<'_>>>> {
        let (image, header) = (&self.image, self.header());
        // A file without section headers says where `.eh_frame` starts, but not where it ends.
        let from_header = || Some(header.as_ref()?.0.eh_frame_ptr().pointer()..u64::MAX);
        let addresses = image.eh_frame.clone().or_else(from_header)?;
        let section = cfi::eh_frame(image.bytes(&addresses), addresses.start, image.architecture);
        let listed = header.as_ref().and_then(|(header, bases)| header.table()?.lookup(address, bases).ok());
        let offset = match listed {
            Some(pointer) => pointer.pointer().wrapping_sub(addresses.start) as usize,
            None => self.eh_frame_index.get_or_init(|| Index::of(&section)).nearest(address)?,
        };
        Some(Nearest(section, offset))
    }

    fn header(&self) -> Option<(ParsedEhFrameHdr<Slice<'_>>, BaseAddresses)> {
        let (addresses, architecture) = (self.image.eh_frame_hdr.as_ref()?, self.image.architecture);
        let (bytes, bases) = (self.image.bytes(addresses), BaseAddresses::default().set_eh_frame_hdr(addresses.start));
        let header = EhFrameHdr::new(bytes, architecture.endian).parse(&bases, architecture.word).ok()?;
        // gimli multiplies by the count without checking it.
        let count = header.table().map_or(Some(0), |table| table.iter(&bases).size_hint().1)?;
        (count <= bytes.len()).then_some((header, bases))
    }
}

fn debug_frame_of(binary: &Binary) -> Option<Bytes> {
    let section = |file: &crate::ElfFile| {
        let elf = object::File::parse(&*file.bytes).ok()?;
        sections::section(&file.bytes, &elf, ".debug_frame").ok().filter(|section| !section.is_empty())
    };
    binary.code_file().and_then(section).or_else(|| binary.debug_file().and_then(section))
}
