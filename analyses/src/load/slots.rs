//! Hash tables from the addresses of one mapping to their frames.
//!
//! Looking up each sample's address is the largest cost of a flat report, and all of it is waiting for memory. A
//! general table reads two places, the second known only from the first. Here there is one, which can be fetched early.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use perfdig_parser::prefetch;

use super::frames::FrameKey;
use crate::profile::FrameId;

/// A span lies within one aligned cell of addresses, so that any address in it leads to its slot.
const CELL_BITS: u32 = 8;

/// How many addresses on each side of a key's have its frame too.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Span {
    pub before: u8,
    pub after: u8,
}

impl Span {
    /// The most that is possible around `address`.
    #[inline]
    pub fn of_cell(address: u64) -> Self {
        Self { before: address as u8, after: !(address as u8) }
    }
}

/// The frames of one mapping. Where a frame stands for a whole function, a few spans do for all its addresses.
#[derive(Default)]
pub(super) struct Addresses {
    spans: Slots<CELL_BITS>,
    singles: Slots<0>,
}

impl Addresses {
    /// Speeds up a coming [`Self::get`] or [`Self::insert`].
    #[inline]
    pub fn prefetch(&self, key: &FrameKey, hasher: &RandomState) {
        self.spans.prefetch(key.address, hasher);
        self.singles.prefetch(key.address, hasher);
    }

    #[inline(always)]
    pub fn get(&self, key: &FrameKey, hasher: &RandomState) -> Option<FrameId> {
        self.spans.get(key, hasher).or_else(|| self.singles.get(key, hasher))
    }

    /// Adds a key that it does not have.
    #[inline]
    pub fn insert(&mut self, key: &FrameKey, span: Span, frame: FrameId, hasher: &RandomState) {
        let (first, more) = (key.address - u64::from(span.before), span.before + span.after);
        let slot = Slot { first, frame, more, tag: tag(key) };
        if more == 0 { self.singles.insert(slot, hasher) } else { self.spans.insert(slot, hasher) }
    }
}

#[derive(Clone, Copy, Default)]
struct Slot {
    first: u64,
    frame: FrameId,
    /// How many addresses after the first it holds.
    more: u8,
    /// The rest of the key; 0 if the slot is free.
    tag: u8,
}

#[inline]
fn tag(key: &FrameKey) -> u8 {
    (key.mode as u8) << 2 | u8::from(key.is_return_address) << 1 | 1
}

/// At most three quarters full. An address that finds its slot taken goes to the next free one.
#[derive(Default)]
struct Slots<const IGNORED_BITS: u32> {
    /// None, or a power of two.
    slots: Box<[Slot]>,
    taken: usize,
}

impl<const IGNORED_BITS: u32> Slots<IGNORED_BITS> {
    /// Where the search for `address` starts, if there are slots.
    #[inline]
    fn home(&self, address: u64, hasher: &RandomState) -> Option<usize> {
        let mask = self.slots.len().checked_sub(1)?;
        Some(hasher.hash_one(address >> IGNORED_BITS) as usize & mask)
    }

    /// The first slot from the home of `address` on that is free, or else passes the test.
    #[inline]
    fn position(&self, address: u64, hasher: &RandomState, test: impl Fn(&Slot) -> bool) -> Option<usize> {
        let mut position = self.home(address, hasher)?;
        while !(test(&self.slots[position]) || self.slots[position].tag == 0) {
            position = (position + 1) & (self.slots.len() - 1);
        }
        Some(position)
    }

    #[inline]
    fn prefetch(&self, address: u64, hasher: &RandomState) {
        self.home(address, hasher).inspect(|&home| prefetch(&self.slots, home));
    }

    #[inline]
    fn get(&self, key: &FrameKey, hasher: &RandomState) -> Option<FrameId> {
        let holds = |slot: &Slot| (key.address.wrapping_sub(slot.first) <= slot.more.into()) & (slot.tag == tag(key));
        let slot = &self.slots[self.position(key.address, hasher, holds)?];
        (slot.tag != 0).then_some(slot.frame)
    }

    #[inline]
    fn insert(&mut self, slot: Slot, hasher: &RandomState) {
        self.taken += 1;
        if 4 * self.taken > 3 * self.slots.len() {
            let larger = vec![Slot::default(); (2 * self.slots.len()).max(16)].into();
            let old = std::mem::replace(&mut self.slots, larger);
            old.iter().filter(|slot| slot.tag != 0).for_each(|&slot| self.put(slot, hasher));
        }
        self.put(slot, hasher);
    }

    #[inline]
    fn put(&mut self, slot: Slot, hasher: &RandomState) {
        self.position(slot.first, hasher, |_| false).inspect(|&free| self.slots[free] = slot);
    }
}

#[cfg(test)]
mod tests {
    use perfdig_parser::CpuMode;

    use super::*;

    #[test]
    fn a_span_holds_its_own_addresses_and_no_others() {
        let (mut random, mut addresses, hasher) =
            (fastrand::Rng::with_seed(2), Addresses::default(), RandomState::default());
        let key = |address| FrameKey { address, mapping: 0, mode: CpuMode::User, is_return_address: false };
        let mut expected = Vec::new();
        while expected.len() < 20_000 {
            let (start, frame) = (expected.len() as u64, Some(FrameId(random.u32(..))).filter(|_| random.bool()));
            let more = random.u8(..) >> random.u8(..8) & Span::of_cell(start).after;
            let before = random.u8(..=more);
            let span = Span { before, after: more - before };
            frame.inspect(|&frame| addresses.insert(&key(start + u64::from(before)), span, frame, &hasher));
            expected.extend((0..=more).map(|_| frame));
        }
        for (address, frame) in (0..).zip(expected) {
            assert_eq!(addresses.get(&key(address), &hasher), frame);
            assert_eq!(addresses.get(&FrameKey { is_return_address: true, ..key(address) }, &hasher), None);
        }
    }
}
