//! How a file's segments lie in memory.

use object::{Object, ObjectSegment};

use super::{Elf, ModuleLayout};
use crate::address::{FileOffset, LinkAddress};

/// The recording does not say which of these its kernel used.
const PAGE_SIZES: [u64; 3] = [4 << 10, 16 << 10, 64 << 10];

/// A range of a file that was mapped as code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CodeMapping {
    pub offset: FileOffset,
    pub length: u64,
}

#[derive(Clone, Copy)]
struct Segment {
    offset: u64,
    address: u64,
    size: u64,
    is_code: bool,
}

impl Segment {
    /// How much memory is mapped from this segment's first page to `last`'s last.
    fn span(&self, last: &Self, page: u64) -> Option<u64> {
        last.address.checked_add(last.size)?.checked_next_multiple_of(page)?.checked_sub(self.address / page * page)
    }
}

/// The loadable segments of a file.
#[derive(Default)]
pub(crate) struct Segments(Vec<Segment>);

impl Segments {
    pub fn of(elf: &Elf) -> Self {
        let Some(object) = elf.object() else { return Self::default() };
        let segments = object.segments().map(|segment| Segment {
            offset: segment.file_range().0,
            address: segment.address(),
            size: segment.size(),
            is_code: segment.permissions().executable(),
        });
        Self(segments.collect())
    }

    /// A module has none. Its code sections stand for one, as far as their places are known.
    pub fn of_module(elf: &Elf) -> Self {
        let size = elf.object().and_then(|module| Some(ModuleLayout::of(&module).sections().last()?.1.end));
        Self(size.map(|size| Segment { offset: 0, address: 0, size, is_code: true }).into_iter().collect())
    }

    /// For a debug file, whose offsets mean nothing: the code segment that `mapping` shows, placed by it.
    pub fn placed_by(&self, mapping: CodeMapping) -> Self {
        let mut code = self.0.iter().enumerate().filter(|(_, segment)| segment.is_code);
        let (Some((index, segment)), None) = (code.next(), code.next()) else { return Self::default() };
        let page = PAGE_SIZES.into_iter().find(|&page| self.has_length(index, page, mapping.length));
        let offset = page.map(|page| mapping.offset.0.wrapping_add(segment.address % page));
        Self(offset.map(|offset| Segment { offset, ..*segment }).into_iter().collect())
    }

    /// Whether loading this file makes such a mapping.
    pub fn fit(&self, mapping: CodeMapping) -> bool {
        self.0.iter().enumerate().filter(|(_, segment)| segment.is_code).any(|(index, segment)| {
            let fits =
                |page| segment.offset / page * page == mapping.offset.0 && self.has_length(index, page, mapping.length);
            PAGE_SIZES.into_iter().any(fits)
        })
    }

    /// Loaders reserve room for the whole file by mapping its first segment at full length.
    fn has_length(&self, index: usize, page: u64, length: u64) -> bool {
        let segment = &self.0[index];
        segment.span(segment, page) == Some(length)
            || (index == 0 && self.0.last().and_then(|last| segment.span(last, page)) == Some(length))
    }

    /// Offsets `step` bytes apart throughout the code, up to the end of a file of this `length`.
    pub fn code_offsets(&self, step: usize, length: u64) -> impl Iterator<Item = FileOffset> {
        let code = self.0.iter().filter(|segment| segment.is_code);
        code.flat_map(move |segment| {
            (segment.offset..segment.offset.saturating_add(segment.size).min(length)).step_by(step)
        })
        .map(FileOffset)
    }

    /// Code comes first, since a segment that ends in zeros claims offsets that are another's.
    pub fn link_address(&self, offset: FileOffset) -> Option<LinkAddress> {
        let holders = self.0.iter().filter(|segment| offset.0.wrapping_sub(segment.offset) < segment.size);
        let segment = holders.max_by_key(|segment| (segment.is_code, segment.offset))?;
        Some(LinkAddress(segment.address.wrapping_add(offset.0.wrapping_sub(segment.offset))))
    }
}
