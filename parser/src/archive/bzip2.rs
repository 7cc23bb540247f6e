//! Decompresses bzip2 on several threads.
//!
//! Blocks are independent, but start at any bit and are listed nowhere. They are found by their 48-bit marks, and
//! each is rewrapped as a stream of its own. Should a mark turn up by chance, its block fails its checksum and the
//! ordinary decoder takes over.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::mpsc::sync_channel;

use bzip2::bufread::{BzDecoder, MultiBzDecoder};

const BLOCK_MARK: u64 = 0x3141_5926_5359;
const END_MARK: u64 = 0x1772_4538_5090;
const MARK_BITS: usize = 48;
const CHECKSUM_BITS: usize = 32;
/// How many blocks a thread may get ahead of the writer.
const BACKLOG: usize = 2;

pub(super) fn decompress(packed: &[u8], threads: usize, out: &mut dyn Write) -> io::Result<()> {
    let (written, is_done) = if threads > 1 { decompress_blocks(packed, threads, out)? } else { (0, false) };
    if !is_done {
        let mut decoder = MultiBzDecoder::new(packed);
        io::copy(&mut decoder.by_ref().take(written), &mut io::sink())?;
        io::copy(&mut decoder, out)?;
    }
    Ok(())
}

/// Returns how many bytes were written, and whether those are all.
fn decompress_blocks(packed: &[u8], threads: usize, out: &mut dyn Write) -> io::Result<(u64, bool)> {
    let Some(blocks) = &blocks(packed) else { return Ok((0, false)) };
    std::thread::scope(|scope| {
        let start_thread = |first: usize| {
            let (sender, receiver) = sync_channel(BACKLOG);
            let mut share = blocks.iter().skip(first).step_by(threads);
            scope.spawn(move || share.try_for_each(|bits| sender.send(decompress_block(packed, bits.clone()))));
            receiver
        };
        let receivers: Vec<_> = (0..threads.min(blocks.len())).map(start_thread).collect();
        let mut written = 0;
        for receiver in receivers.iter().cycle().take(blocks.len()) {
            let Ok(Ok(block)) = receiver.recv() else { return Ok((written, false)) };
            out.write_all(&block)?;
            written += block.len() as u64;
        }
        Ok((written, true))
    })
}

/// The bits of each block, or `None` unless the marks account for the whole file.
fn blocks(packed: &[u8]) -> Option<Vec<Range<usize>>> {
    let mut marks: Vec<_> =
        [BLOCK_MARK, END_MARK].into_iter().flat_map(|mark| find(packed, mark).map(move |bit| (bit, mark))).collect();
    marks.sort_unstable();
    // A damaged mark would hide its block. So each stream must start with a block, and the last must end the file.
    let mut expected = Some(32);
    for &(bit, mark) in &marks {
        if expected.is_some_and(|expected| expected != bit) {
            return None;
        }
        expected = (mark == END_MARK).then(|| (bit + MARK_BITS + CHECKSUM_BITS).next_multiple_of(8) + 32);
    }
    let blocks = marks.windows(2).filter(|pair| pair[0].1 == BLOCK_MARK).map(|pair| pair[0].0..pair[1].0);
    (expected == Some(packed.len() * 8 + 32)).then(|| blocks.collect())
}

/// The bit positions of `mark`. At each of the eight shifts, five of its bytes are whole and can be searched for.
fn find(packed: &[u8], mark: u64) -> impl Iterator<Item = usize> {
    (0..8).flat_map(move |shift| {
        let shifted = (mark << (16 - shift)).to_be_bytes();
        let hits = memchr::memmem::find_iter(packed, &shifted[1..6]);
        let starts = hits.filter_map(|byte| Some(byte.checked_sub(1)? * 8 + shift));
        starts.filter(|&bit| bits_at(packed, bit, MARK_BITS) == mark).collect::<Vec<_>>()
    })
}

/// Up to 56 bits. Those past the end are zero.
fn bits_at(bytes: &[u8], bit: usize, count: usize) -> u64 {
    let word = (0..8).fold(0, |word, index| word << 8 | u64::from(*bytes.get(bit / 8 + index).unwrap_or(&0)));
    word << (bit % 8) >> (64 - count)
}

fn decompress_block(packed: &[u8], bits: Range<usize>) -> io::Result<Vec<u8>> {
    let (whole_bytes, spare_bits) = (bits.len() / 8, bits.len() % 8);
    let mut stream = b"BZh9".to_vec();
    let pairs = packed[bits.start / 8..].windows(2).take(whole_bytes);
    stream.extend(pairs.map(|pair| (u16::from_be_bytes([pair[0], pair[1]]) << (bits.start % 8) >> 8) as u8));
    // The checksum of a stream with one block is that block's.
    let checksum = bits_at(packed, bits.start + MARK_BITS, CHECKSUM_BITS);
    let spare = bits_at(packed, bits.end - spare_bits, 8) >> (8 - spare_bits);
    let tail = (u128::from(spare) << MARK_BITS | u128::from(END_MARK)) << CHECKSUM_BITS | u128::from(checksum);
    let tail_bits = spare_bits + MARK_BITS + CHECKSUM_BITS;
    stream.extend(&(tail << (128 - tail_bits)).to_be_bytes()[..tail_bits.div_ceil(8)]);
    let (mut block, mut decoder) = (Vec::with_capacity(1 << 20), BzDecoder::new(&stream[..]));
    decoder.read_to_end(&mut block)?;
    Ok(block)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> (Vec<u8>, Vec<u8>) {
        let mut random = fastrand::Rng::with_seed(1);
        let plain: Vec<u8> = (0..950_000).map(|_| random.u8(..20)).collect();
        let mut packed = Vec::new();
        for part in plain.chunks(700_000) {
            bzip2::read::BzEncoder::new(part, bzip2::Compression::fast()).read_to_end(&mut packed).unwrap();
        }
        (plain, packed)
    }

    #[test]
    fn blocks_of_several_streams_decode_apart() {
        let (plain, packed) = sample();
        let mut out = Vec::new();
        assert_eq!(decompress_blocks(&packed, 3, &mut out).unwrap(), (plain.len() as u64, true));
        assert!(out == plain);
    }

    #[test]
    fn damage_is_an_error_that_keeps_what_came_before() {
        let (plain, packed) = sample();
        let mut lost_mark = packed.clone();
        lost_mark[blocks(&packed).unwrap()[3].start / 8 + 2] ^= 1;
        for damaged in [&lost_mark[..], &packed[..packed.len() / 2]] {
            let mut out = Vec::new();
            assert!(decompress(damaged, 2, &mut out).is_err());
            assert!(out.len() > 200_000 && plain.starts_with(&out));
        }
    }
}
