//! Ranges of addresses that do not overlap, each with the index of its mapping. Copies are cheap at any size.

use std::ops::Range;

use imbl::OrdMap;

/// Up to this many, a plain list is quicker to search and to copy than a tree with shared nodes.
const FEW: usize = 64;

/// A range's start, with its end and its mapping.
type Region = (u64, (u64, u32));

/// In the order of their starts.
#[derive(Clone)]
pub(super) enum Regions {
    Few(Vec<Region>),
    Many(OrdMap<u64, (u64, u32)>),
}

impl Default for Regions {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl Regions {
    pub fn is_empty(&self) -> bool {
        self.last_up_to(u64::MAX).is_none()
    }

    #[inline]
    fn last_up_to(&self, address: u64) -> Option<Region> {
        match self {
            Self::Few(list) => list[..list.partition_point(|&(start, _)| start <= address)].last().copied(),
            Self::Many(tree) => tree.get_prev(&address).map(|(&start, &rest)| (start, rest)),
        }
    }

    fn next_start(&self, address: u64) -> Option<u64> {
        match self {
            Self::Few(list) => list.iter().map(|&(start, _)| start).find(|&start| start >= address),
            Self::Many(tree) => tree.get_next(&address).map(|(&start, _)| start),
        }
    }

    /// Sets or removes the region with this start.
    fn set(&mut self, start: u64, rest: Option<(u64, u32)>) {
        match (&mut *self, rest) {
            (Self::Few(list), _) => {
                let position = list.partition_point(|&(other, _)| other < start);
                let replaced = usize::from(list.get(position).is_some_and(|&(other, _)| other == start));
                list.splice(position..position + replaced, rest.map(|rest| (start, rest)));
                if list.len() > FEW {
                    *self = Self::Many(list.iter().copied().collect());
                }
            }
            (Self::Many(tree), Some(rest)) => _ = tree.insert(start, rest),
            (Self::Many(tree), None) => _ = tree.remove(&start),
        }
    }

    /// The region that holds `address`, or the gap that it is in.
    #[inline]
    pub fn find(&self, address: u64) -> (Range<u64>, Option<u32>) {
        match self.last_up_to(address) {
            Some((start, (end, mapping))) if address < end => (start..end, Some(mapping)),
            before => (before.map_or(0, |(_, (end, _))| end)..self.next_start(address).unwrap_or(u64::MAX), None),
        }
    }

    /// Covers `range` with `mapping`, or with nothing. What was there keeps its parts on either side.
    /// Returns whether anything changed.
    pub fn replace(&mut self, range: Range<u64>, mapping: Option<u32>) -> bool {
        let (old, old_mapping) = self.find(range.start);
        if range.is_empty() || (old_mapping == mapping && old.end >= range.end) {
            return false;
        }
        let mut below = range.end;
        while below > range.start
            && let Some((start, (end, old))) = self.last_up_to(below - 1)
            && end > range.start
        {
            self.set(start, (start < range.start).then_some((range.start, old)));
            if end > range.end {
                self.set(range.end, Some((end, old)));
            }
            below = start;
        }
        self.set(range.start, mapping.map(|mapping| (range.end, mapping)));
        true
    }

    /// The same ranges, with other numbers for their mappings.
    pub fn renumbered(&self, mut number: impl FnMut(u32) -> u32) -> Self {
        let mut renumber = |(start, (end, mapping)): Region| (start, (end, number(mapping)));
        match self {
            Self::Few(list) => Self::Few(list.iter().copied().map(renumber).collect()),
            Self::Many(tree) => Self::Many(tree.iter().map(|(&start, &rest)| renumber((start, rest))).collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_is_in_the_last_mapping_that_covered_it() {
        let mut random = fastrand::Rng::with_seed(11);
        let (mut regions, mut expected) = (Regions::default(), [None; 1000]);
        for _ in 0..400 {
            let (start, mapping) = (random.usize(..980), random.u32(..20).checked_sub(2));
            let end = start + random.usize(..20);
            regions.replace(start as u64..end as u64, mapping);
            expected[start..end].fill(mapping);
            for (&mapping, address) in expected.iter().zip(0..) {
                let (range, found) = regions.find(address);
                assert!(found == mapping && range.contains(&address));
                assert_eq!([range.start, range.end.min(1000) - 1].map(|end| expected[end as usize]), [mapping; 2]);
            }
        }
        assert!(matches!(regions, Regions::Many(_)));
    }
}
