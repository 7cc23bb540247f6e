//! The bytes of an ELF file's sections, decompressed where need be.

use std::io::Read;

use bytes::Bytes;
use object::{CompressedData, CompressionFormat, Object, ObjectSection};

/// The longest section that is decompressed. The largest real ones, in browsers, are a few gigabytes.
const MAX_SECTION: u64 = 8 << 30;

/// A compressed section does not decode to the length that it states.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Corrupt;

/// The contents of the section called `name`, such as `.debug_frame`; empty if there is none.
///
/// `elf` must have been parsed from `bytes`. A section that is not compressed is shared, not copied.
pub(crate) fn section(bytes: &Bytes, elf: &object::File<'_>, name: &str) -> Result<Bytes, Corrupt> {
    let found = elf.section_by_name(name).or_else(|| elf.section_by_name(&name.replacen(".debug", ".zdebug", 1)));
    let Some(found) = found else { return Ok(Bytes::new()) };
    let CompressedData { format, data, uncompressed_size } = found.compressed_data().map_err(|_| Corrupt)?;
    match format {
        CompressionFormat::None => Ok(bytes.slice_ref(data)),
        CompressionFormat::Zlib => expand(flate2::bufread::ZlibDecoder::new(data), data.len(), uncompressed_size),
        CompressionFormat::Zstandard => {
            expand(zstd::Decoder::with_buffer(data).map_err(|_| Corrupt)?, data.len(), uncompressed_size)
        }
        _ => Err(Corrupt),
    }
}

fn expand(decoder: impl Read, compressed_length: usize, length: u64) -> Result<Bytes, Corrupt> {
    if length > MAX_SECTION {
        return Err(Corrupt);
    }
    // The stated length sizes the buffer only as far as it is believable.
    let mut expanded = Vec::with_capacity((length as usize).min(compressed_length.saturating_mul(16)));
    decoder.take(length).read_to_end(&mut expanded).map_err(|_| Corrupt)?;
    if expanded.len() as u64 == length { Ok(expanded.into()) } else { Err(Corrupt) }
}
