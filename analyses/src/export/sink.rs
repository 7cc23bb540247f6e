//! Output that is formatted, and if wanted compressed, on all threads.

use std::io::{self, Write};
use std::sync::OnceLock;

use flate2::{Compress, Compression, Crc, FlushCompress};

use crate::parallel::write_in_order;

/// Deflate, no name or time, an unknown system (RFC 1952).
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
/// An empty final block with fixed codes (RFC 1951).
const LAST_BLOCK: [u8; 2] = [3, 0];

/// Plain bytes or one gzip member. Pieces are deflated apart and joined, since browsers refuse several members.
pub(crate) struct Sink<'out, W> {
    out: &'out mut W,
    /// The checksum so far, if compressing.
    checksum: Option<Crc>,
    /// Small parts are put here. They go out before the next pieces.
    pub text: Vec<u8>,
    is_started: bool,
}

impl<'out, W: Write + Send> Sink<'out, W> {
    pub fn new(out: &'out mut W, gzip: bool) -> Self {
        Self { out, checksum: gzip.then(Crc::new), text: Vec::new(), is_started: false }
    }

    /// Writes what `format` makes of each piece from 0 up to `pieces`. It must not use rayon.
    pub fn pieces(&mut self, pieces: usize, format: impl Fn(usize, &mut Vec<u8>) + Sync) -> io::Result<()> {
        let text = std::mem::take(&mut self.text);
        let format = |piece: usize, buffer: &mut Vec<u8>| match piece.checked_sub(1) {
            Some(piece) => format(piece, buffer),
            None => buffer.extend_from_slice(&text),
        };
        let Some(checksum) = &mut self.checksum else { return write_in_order(self.out, pieces + 1, format) };
        if !std::mem::replace(&mut self.is_started, true) {
            self.out.write_all(&GZIP_HEADER)?;
        }
        let checksums: Vec<OnceLock<Crc>> = (0..=pieces).map(|_| OnceLock::new()).collect();
        write_in_order(self.out, pieces + 1, |piece, buffer| {
            format(piece, buffer);
            checksums[piece].get_or_init(|| deflate(buffer));
        })?;
        checksums.iter().filter_map(OnceLock::get).for_each(|piece| checksum.combine(piece));
        Ok(())
    }

    /// Writes what `format` makes of each item, with `per_piece` of them in a piece.
    pub fn items<T: Sync>(
        &mut self,
        items: &[T],
        per_piece: usize,
        format: impl Fn(&T, &mut Vec<u8>) + Sync,
    ) -> io::Result<()> {
        let pieces: Vec<&[T]> = items.chunks(per_piece).collect();
        self.pieces(pieces.len(), |piece, buffer| pieces[piece].iter().for_each(|item| format(item, buffer)))
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.pieces(0, |_, _| ())?;
        let Some(checksum) = self.checksum else { return Ok(()) };
        self.out.write_all(&[&LAST_BLOCK[..], &checksum.sum().to_le_bytes(), &checksum.amount().to_le_bytes()].concat())
    }
}

/// Replaces `bytes` with deflate blocks that end on a byte and leave the stream open. Returns their checksum.
fn deflate(bytes: &mut Vec<u8>) -> Crc {
    let mut checksum = Crc::new();
    if !bytes.is_empty() {
        checksum.update(bytes);
        // Fixed codes take at most nine bits for a byte, so one call has room for everything.
        let mut blocks = Vec::with_capacity(bytes.len() + bytes.len() / 4 + 256);
        let mut compressor = Compress::new(Compression::fast(), false);
        compressor.compress_vec(bytes, &mut blocks, FlushCompress::Sync).expect("deflate takes any bytes");
        assert!(compressor.total_in() == bytes.len() as u64 && blocks.len() < blocks.capacity());
        bytes.clear();
        bytes.extend_from_slice(&blocks);
    }
    checksum
}

/// Appends a number in decimal.
#[inline]
pub(crate) fn push_number(buffer: &mut Vec<u8>, number: impl itoa::Integer) {
    buffer.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}
