//! The header at the start of a file, and the sections that it points at.

use std::ops::Range;

use bytes::Bytes;

use super::{Container, Header};
use crate::attr::Attr;
use crate::cursor::{Cursor, Endian, Malformed, Parsed, Words};
use crate::error::Error;
use crate::event_names::name_from_attr;
use crate::events::{Event, Events};
use crate::features::Feature;
use crate::reader::Damage;

/// The length of a pipe's whole header, and of the part that all containers share.
pub(crate) const PREFIX_SIZE: usize = 16;
const SIZE_WITH_FEATURES: u64 = 104;

/// Tells the byte order and the container from the first bytes.
pub(crate) fn identify(start: &[u8]) -> Result<(Endian, Container), Error> {
    let cut_off = Error::BadHeader { part: "file header", offset: 0 };
    let endian = match start.get(..8) {
        None if start.is_empty() => return Err(Error::Empty),
        Some(b"PERFILE2") => Endian::Little,
        Some(b"2ELIFREP") => Endian::Big,
        // Version 1 has one magic for both orders, but the header's size is small in only one of them.
        Some(b"PERFFILE") if start.get(8) == Some(&0) => Endian::Big,
        Some(b"PERFFILE") => Endian::Little,
        None if b"PERFILE2".starts_with(start) => return Err(cut_off),
        _ => return Err(Error::NotPerfData(describe(start))),
    };
    let is_pipe = endian.u64_at(start, 8).ok_or(cut_off)? == PREFIX_SIZE as u64;
    Ok((endian, if is_pipe { Container::Pipe } else { Container::File }))
}

fn describe(start: &[u8]) -> &'static str {
    match start {
        [0x7f, b'E', b'L', b'F', ..] => "it is an ELF binary; name binaries with --symbols-from",
        [b'B', b'Z', b'h', ..] => "it is bzip2 data; name the result of `perf archive` with --symbols-from",
        [b'P', b'K', 3, 4, ..] => "it is a zip archive",
        [b'D', b'T', b'i', b'J', ..] | [b'J', b'i', b'T', b'D', ..] => "it is a jitdump; put it beside the recording",
        _ if start.iter().all(|&byte| byte == 0) => "it starts with zeros, as when the recorder was killed at once",
        _ if start.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) => {
            "it is text; give the file that `perf record` wrote"
        }
        _ => "it does not start with PERFILE2",
    }
}

/// An offset and a size, as the file gives them.
#[derive(Clone, Copy)]
struct Section(u64, u64);

impl Section {
    fn parse(input: &mut Cursor<'_>) -> Parsed<Self> {
        Ok(Self(input.u64()?, input.u64()?))
    }

    fn within(self, file: &[u8]) -> Parsed<Range<usize>> {
        let end = self.0.checked_add(self.1).filter(|&end| end <= file.len() as u64).ok_or(Malformed)?;
        Ok(self.0 as usize..end as usize)
    }
}

struct FileHeader<'data> {
    attr_size: u64,
    attrs: Section,
    data: Section,
    bitmap: &'data [u8],
}

impl<'data> FileHeader<'data> {
    fn parse(mut input: Cursor<'data>) -> Parsed<Self> {
        let (_magic, size, attr_size) = (input.u64()?, input.u64()?, input.u64()?);
        let (attrs, data, _) = (Section::parse(&mut input)?, Section::parse(&mut input)?, input.take(16)?);
        Ok(Self { attr_size, attrs, data, bitmap: input.take(if size >= SIZE_WITH_FEATURES { 32 } else { 0 })? })
    }

    /// The bitmap is an array of the writer's `long`, whose width matters only in big-endian files.
    fn features(&self, endian: Endian) -> Vec<Feature> {
        let with_word_size = |size: usize| -> Vec<Feature> {
            let byte = |bit: usize| if endian == Endian::Big { (bit / 8) ^ (size - 1) } else { bit / 8 };
            let bits = (0..self.bitmap.len() * 8).filter(|&bit| self.bitmap[byte(bit)] >> (bit % 8) & 1 != 0);
            bits.map(|bit| Feature(bit as u32)).collect()
        };
        let (wide, narrow) = (with_word_size(8), with_word_size(4));
        if !wide.contains(&Feature::HOSTNAME) && narrow.contains(&Feature::HOSTNAME) { narrow } else { wide }
    }

    fn read_events(&self, file: &[u8], header: &mut Header) -> Parsed<()> {
        let ids_offset = usize::try_from(self.attr_size).ok().and_then(|size| size.checked_sub(16)).ok_or(Malformed)?;
        let mut id_bytes = 0;
        for entry in file[self.attrs.within(file)?].chunks_exact(ids_offset + 16) {
            let attr = Attr::parse(&entry[..ids_offset], header.endian)?;
            let ids = &file[Section::parse(&mut Cursor::new(&entry[ids_offset..], header.endian))?.within(file)?];
            // Id lists never overlap, so together they fit in the file. This bounds the memory that they take.
            id_bytes += ids.len();
            if id_bytes > file.len() {
                return Err(Malformed);
            }
            header.events.push(Event { ids: Words::new(ids, header.endian).iter().collect(), ..Event::new(attr) });
        }
        Ok(())
    }

    fn read_features(&self, file: &Bytes, table_offset: usize, header: &mut Header) -> Parsed<()> {
        let mut table = Cursor::new(&file[table_offset..], header.endian);
        let mut outcome = Ok(());
        for feature in self.features(header.endian) {
            match Section::parse(&mut table)?.within(file) {
                Ok(range) => header.add_feature(feature, file.slice(range)),
                Err(missing) => outcome = Err(missing),
            }
        }
        // hiperf has names of its own, such as `hw-cpu-cycles`. perf's let one filter or diff serve both recorders.
        if [Feature::HIPERF_FILES, Feature::HIPERF_DATE].iter().any(|&feature| header.features.has(feature)) {
            let generic = header.events.as_mut_slice().iter_mut().filter(|event| event.attr.kind <= Attr::SOFTWARE);
            generic.for_each(|event| event.name = name_from_attr(&event.attr));
        }
        outcome
    }
}

/// Reads the events and features of a file, and finds its records.
pub(crate) fn read(file: &Bytes, header: &mut Header, damage: &mut Vec<Damage>) -> Result<Range<usize>, Error> {
    let bad = |part, offset| move |Malformed| Error::BadHeader { part, offset };
    let layout = FileHeader::parse(Cursor::new(file, header.endian)).map_err(bad("file header", 0))?;
    layout.read_events(file, header).map_err(bad("list of events", layout.attrs.0))?;
    if header.events.len() > Events::MAX {
        return Err(Error::TooManyEvents);
    }
    let Section(offset, size) = layout.data;
    header.data_section = (offset, size);
    let to_the_end = (offset.min(file.len() as u64) as usize)..file.len();
    let Ok(records) = layout.data.within(file) else {
        damage.push(Damage::CutOff { missing: offset.saturating_add(size) - file.len() as u64 });
        return Ok(to_the_end);
    };
    // A recorder that was killed has set the bitmap but written no table. Records then stand in the table's place,
    // and the first one's header, read as an offset, points far outside the file.
    let first_section = Section::parse(&mut Cursor::new(&file[records.end..], header.endian));
    if size == 0 && first_section.and_then(|section| section.within(file)).is_err() {
        damage.push(Damage::Unfinished);
        return Ok(to_the_end);
    }
    if layout.read_features(file, records.end, header).is_err() {
        damage.push(Damage::FeaturesCutOff);
    }
    Ok(records)
}
