//! Fetches the parts of a dump that a walk is likely to read.
//!
//! A dump comes straight from main memory, and each step of a walk waits for a word whose place the step before it
//! found. Words that are asked for together arrive in little more time than one.

use perfdig_parser::prefetch;

use super::memory::Dump;

const CACHE_LINE: usize = 64;
/// The bytes that hold the first few frames.
const LEAF_END: usize = 384;
const TRAIL_BITS: u32 = 10;
const TRAIL_LENGTH: usize = 27;

/// Where one walk read, as offsets in its dump. It fills one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Trail {
    sp: u64,
    length: u16,
    offsets: [u16; TRAIL_LENGTH],
}

impl Trail {
    fn offsets(&self) -> impl Iterator<Item = usize> {
        self.offsets.iter().take(self.length.into()).map(|&offset| offset.into())
    }
}

/// The trails of recent walks, by their stack pointers. They affect speed only.
pub(super) struct Prefetcher {
    trails: Box<[Trail]>,
    current: usize,
}

impl Default for Prefetcher {
    fn default() -> Self {
        Self { trails: vec![Trail::default(); 1 << TRAIL_BITS].into(), current: 0 }
    }
}

impl Prefetcher {
    /// Fetches for a walk of `dump`, and begins its trail.
    #[inline]
    pub fn begin(&mut self, dump: &Dump<'_>) {
        let index = (dump.start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - TRAIL_BITS)) as usize;
        let (alike, last) = (&self.trails[index], &self.trails[self.current]);
        let fetch = |offset: usize| prefetch(dump.bytes, offset);
        // The same stack pointer mostly means the same stack. Failing that, the outer frames have seldom moved.
        if alike.sp == dump.start {
            alike.offsets().for_each(fetch);
        } else {
            let outer = last.offsets().map(|offset| offset.wrapping_add(last.sp.wrapping_sub(dump.start) as usize));
            (0..LEAF_END).step_by(CACHE_LINE).chain(outer).for_each(fetch);
        }
        self.current = index;
        (self.trails[index].sp, self.trails[index].length) = (dump.start, 0);
    }

    /// Notes that the walk has read the word at `address`.
    #[inline]
    pub fn note(&mut self, address: u64) {
        let trail = &mut self.trails[self.current];
        if let Some(slot) = trail.offsets.get_mut(usize::from(trail.length)) {
            *slot = address.wrapping_sub(trail.sp) as u16;
            trail.length += 1;
        }
    }
}
