//! Output that is formatted, and if wanted compressed, on all threads.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use flate2::{Compress, Compression, Crc, FlushCompress};
use serde::Serialize;

use super::Warn;
use crate::parallel::write_in_order;

/// Deflate, no name or time, an unknown system (RFC 1952).
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
/// An empty final block with fixed codes (RFC 1951).
const LAST_BLOCK: [u8; 2] = [3, 0];
const PIECE_BYTES: usize = 256 << 10;
/// Viewers read a file into one string. chrome://tracing fails at 256 MB, and all others at 512 MB.
const VIEWER_BYTES: usize = 200_000_000;

/// Plain bytes or one gzip member. Pieces are deflated apart and joined, since browsers refuse several members.
pub(crate) struct Sink<'out, W> {
    out: &'out mut W,
    /// The checksum so far, if compressing.
    checksum: Option<Crc>,
    /// Small parts are put here. They go out before the next pieces.
    pub text: Vec<u8>,
    is_started: bool,
    uncompressed_bytes: AtomicUsize,
    /// Called once, if the output grows too large for a viewer.
    warn: Option<Warn<'out>>,
}

impl<'out, W: Write + Send> Sink<'out, W> {
    pub fn new(out: &'out mut W, gzip: bool) -> Self {
        let (text, uncompressed_bytes) = Default::default();
        Self { out, checksum: gzip.then(Crc::new), text, is_started: false, uncompressed_bytes, warn: None }
    }

    /// Marks the output as one that a browser must load.
    pub fn for_viewer(self, warn: Warn<'out>) -> Self {
        Self { warn: Some(warn), ..self }
    }

    /// Writes [`Self::text`] if much has gathered.
    pub fn relieve(&mut self) -> io::Result<()> {
        if self.text.len() < 16 * PIECE_BYTES { Ok(()) } else { self.pieces(0, |_, _| ()) }
    }

    /// Writes what `format` makes of each piece from 0 up to `pieces`. It must not use rayon.
    pub fn pieces(&mut self, pieces: usize, format: impl Fn(usize, &mut Vec<u8>) + Sync) -> io::Result<()> {
        let text = std::mem::take(&mut self.text);
        let text: Vec<&[u8]> = text.chunks(PIECE_BYTES).collect();
        let pieces = text.len() + pieces;
        let format = |piece: usize, buffer: &mut Vec<u8>| {
            match text.get(piece) {
                Some(text) => buffer.extend_from_slice(text),
                None => format(piece - text.len(), buffer),
            }
            let before = self.uncompressed_bytes.fetch_add(buffer.len(), Ordering::Relaxed);
            if let Some(warn) = self.warn.filter(|_| (before..before + buffer.len()).contains(&VIEWER_BYTES)) {
                warn(
                    "the output is passing 200 MB, and viewers fail soon after; narrow it with --time, --pid or --comms",
                );
            }
        };
        let Some(checksum) = &mut self.checksum else { return write_in_order(self.out, pieces, format) };
        if !std::mem::replace(&mut self.is_started, true) {
            self.out.write_all(&GZIP_HEADER)?;
        }
        let checksums: Vec<OnceLock<Crc>> = (0..pieces).map(|_| OnceLock::new()).collect();
        write_in_order(self.out, pieces, |piece, buffer| {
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

    /// Writes a JSON array with an element for each item.
    pub fn array<T: Sync>(
        &mut self,
        items: &[T],
        per_piece: usize,
        format: impl Fn(&T, &mut Vec<u8>) + Sync,
    ) -> io::Result<()> {
        self.text.push(b'[');
        if let Some((first, rest)) = items.split_first() {
            let after_comma = |item: &T, buffer: &mut Vec<u8>| {
                buffer.push(b',');
                format(item, buffer);
            };
            format(first, &mut self.text);
            if rest.len() < per_piece {
                rest.iter().for_each(|item| after_comma(item, &mut self.text));
            } else {
                self.items(rest, per_piece, after_comma)?;
            }
        }
        self.text.push(b']');
        self.relieve()
    }

    /// Writes a JSON array with a value for each item.
    pub fn values<T: Sync, V: Serialize>(&mut self, items: &[T], value: impl Fn(&T) -> V + Sync) -> io::Result<()> {
        self.array(items, PIECE_BYTES / 8, |item, buffer| push_json(buffer, &value(item)))
    }

    pub fn push(&mut self, text: &str) {
        self.text.extend_from_slice(text.as_bytes());
    }

    /// Writes a JSON object that has members, and leaves it open for more.
    pub fn open_object(&mut self, object: &impl Serialize) {
        push_json(&mut self.text, object);
        self.text.pop();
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

#[inline]
pub(crate) fn push_json(buffer: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(buffer, value).expect("keys are text, and memory takes any bytes");
}
