//! A hash table from the addresses of one mapping to their frames.
//!
//! Looking up each sample's address is the largest cost of a flat report, and all of it is waiting for memory. A
//! general table reads two places, the second known only from the first. Here there is one, which can be fetched early.

use perfdig_parser::prefetch;

use super::frames::FrameKey;
use crate::profile::FrameId;

#[derive(Clone, Copy, Default)]
struct Slot {
    address: u64,
    frame: FrameId,
    /// The rest of the key; 0 if the slot is free.
    tag: u32,
}

#[inline]
fn tag(key: &FrameKey) -> u32 {
    (key.mode as u32) << 2 | u32::from(key.is_return_address) << 1 | 1
}

/// At most three quarters full. An address that finds its slot taken goes to the next free one.
#[derive(Default)]
pub(super) struct Slots {
    /// None, or a power of two.
    slots: Box<[Slot]>,
    taken: usize,
}

impl Slots {
    /// The slot that has this key, or else the free one that it would get. Out of range while there are no slots.
    #[inline]
    fn position(&self, hash: u64, address: u64, tag: u32) -> usize {
        let mask = self.slots.len().wrapping_sub(1);
        let mut position = hash as usize & mask;
        while self.slots.get(position).is_some_and(|slot| slot.tag != 0 && (slot.address, slot.tag) != (address, tag)) {
            position = (position + 1) & mask;
        }
        position
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        prefetch(&self.slots, hash as usize & self.slots.len().wrapping_sub(1));
    }

    #[inline]
    pub fn get(&self, hash: u64, key: &FrameKey) -> Option<FrameId> {
        let slot = self.slots.get(self.position(hash, key.address, tag(key)))?;
        (slot.tag != 0).then_some(slot.frame)
    }

    /// Adds a key that it does not have.
    #[inline]
    pub fn insert(&mut self, key: &FrameKey, frame: FrameId, hash: impl Fn(u64) -> u64) {
        self.taken += 1;
        if 4 * self.taken > 3 * self.slots.len() {
            let larger = vec![Slot::default(); (2 * self.slots.len()).max(16)].into();
            let old = std::mem::replace(&mut self.slots, larger);
            old.iter().filter(|slot| slot.tag != 0).for_each(|&slot| self.put(slot, hash(slot.address)));
        }
        self.put(Slot { address: key.address, frame, tag: tag(key) }, hash(key.address));
    }

    #[inline]
    fn put(&mut self, slot: Slot, hash: u64) {
        self.slots[self.position(hash, slot.address, slot.tag)] = slot;
    }
}
