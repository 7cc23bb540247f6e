//! The ways in which disks, copies and faulty recorders change a file.

use std::ops::Range;

use fastrand::Rng;

const EXTREMES: [u64; 8] = [0, 1, 0x7fff_ffff, 0xffff_ffff, 1 << 32, 1 << 47, 1 << 63, u64::MAX];

/// A damaged copy of a file.
pub struct Harmed {
    pub bytes: Vec<u8>,
    pub how: &'static str,
    /// The bytes of the original that were hit, if they are one stretch and all others kept their place.
    pub stretch: Option<Range<usize>>,
}

/// Headers and feature sections are small and at the ends, so those get more than their share.
fn place(length: usize, random: &mut Rng) -> usize {
    match random.u8(..6) {
        0 => random.usize(..length.min(1024)),
        1 => length - 1 - random.usize(..length.min(8192)),
        _ => random.usize(..length),
    }
}

pub fn harm(original: &[u8], random: &mut Rng) -> Harmed {
    let (mut bytes, length) = (original.to_vec(), original.len());
    let (start, longest) = (place(length, random), 1 << random.u8(..13));
    let hit = start..length.min(start + random.usize(1..=longest));
    let (how, stretch) = match random.u8(..8) {
        0 => {
            bytes.truncate(start);
            ("cut", None)
        }
        1 => {
            bytes[hit.clone()].fill(0);
            ("zeros", Some(hit))
        }
        2 => {
            random.fill(&mut bytes[hit.clone()]);
            ("noise", Some(hit))
        }
        3 => {
            bytes.copy_within(hit.clone(), random.usize(..=length - hit.len()));
            ("misplaced block", None)
        }
        4 => {
            bytes.splice(hit, std::iter::repeat_n(b'\r', random.usize(..4)));
            ("shift", None)
        }
        5 => {
            for _ in 0..random.usize(1..40) {
                let word = EXTREMES[random.usize(..EXTREMES.len())].to_le_bytes();
                bytes[random.usize(start..length) & !7..].iter_mut().zip(word).for_each(|(own, new)| *own = new);
            }
            ("extreme words", None)
        }
        _ => {
            (0..random.usize(1..200)).for_each(|_| bytes[random.usize(start..length)] ^= 1 << random.u8(..8));
            ("flipped bits", None)
        }
    };
    Harmed { bytes, how, stretch }
}
