//! A table of symbols that borrows its names from the files, and turns them into text only on request.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use bytes::Bytes;
use perfdig_parser::prefetch;

use crate::binary::{Reach, Symbol, SymbolIndex};
use crate::demangle::demangle;

/// perf lets a symbol with no size and nothing after it run to the end of the next page.
const PAGE: u64 = 4096;
const NO_ENTRY: u32 = u32::MAX;
const STRETCH: usize = 32;

/// The position of a name in one of a table's texts.
#[derive(Clone, Copy)]
pub(crate) struct NameRef {
    pub text: u8,
    pub start: u32,
    /// `None` for a name that ends at a NUL.
    pub length: Option<u16>,
}

impl NameRef {
    /// The position of `name`, which is a slice of a table's only `text`. Longer names than 64 KB are cut.
    #[inline]
    pub fn within(text: &[u8], name: &[u8]) -> Option<Self> {
        let start = u32::try_from(name.as_ptr().addr().checked_sub(text.as_ptr().addr())?).ok()?;
        Some(Self { text: 0, start, length: Some(u16::try_from(name.len()).unwrap_or(u16::MAX)) })
    }

    /// Adds `name` to a table's only `text`.
    pub fn append(text: &mut Vec<u8>, name: &[u8]) -> Option<Self> {
        let start = text.len();
        text.extend_from_slice(name);
        Self::within(text, &text[start..])
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub start: u64,
    pub size: u32,
    pub name: NameRef,
}

impl Entry {
    #[inline]
    pub fn new(start: u64, size: u64, name: NameRef) -> Self {
        Self { start, size: u32::try_from(size).unwrap_or(u32::MAX), name }
    }

    #[inline]
    fn end(&self) -> u64 {
        self.start.saturating_add(self.size.into())
    }
}

/// The size of a symbol that has none of its own, given the start of the next.
#[inline]
pub(crate) fn size_up_to(start: u64, next: Option<u64>) -> u64 {
    next.map_or(PAGE + start.wrapping_neg() % PAGE, |next| next - start)
}

/// The texts that hold a table's names.
#[derive(Default)]
pub(crate) struct Texts {
    pub texts: Vec<Bytes>,
    pub is_mangled: bool,
}

impl Texts {
    pub fn one(text: impl Into<Bytes>, is_mangled: bool) -> Self {
        Self { texts: vec![text.into()], is_mangled }
    }

    pub fn raw(&self, name: NameRef) -> &[u8] {
        let rest = self.texts[usize::from(name.text)].get(name.start as usize..).unwrap_or_default();
        &rest[..name.length.map(usize::from).or_else(|| memchr::memchr(0, rest)).unwrap_or(rest.len())]
    }

    fn readable(&self, name: NameRef) -> Cow<'_, str> {
        let raw = String::from_utf8_lossy(self.raw(name));
        self.is_mangled.then(|| demangle(&raw)).flatten().map_or(raw, Cow::Owned)
    }

    /// The name that perf prefers among several for one address, with its readable form.
    pub fn best_of(&self, aliases: impl Iterator<Item = Entry>) -> Option<(Entry, Cow<'_, str>)> {
        aliases.map(|entry| (entry, self.readable(entry.name))).min_by_key(|(_, name)| {
            let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
            (underscores, Reverse(name.len()), name.starts_with("SyS") || name.starts_with("compat_SyS"))
        })
    }
}

/// Symbols by address. Where several hold an address, the latest entry wins.
#[derive(Default)]
pub(crate) struct Table {
    texts: Texts,
    entries: Vec<Entry>,
    /// Whether neighbouring entries with one start are names of one symbol, to be chosen between on request.
    has_aliases: bool,
    /// The starts of the symbols that are variables, in order.
    data_starts: Vec<u64>,
    /// The addresses at which the winner changes, and the winner from each on.
    bounds: Vec<u64>,
    winners: Vec<u32>,
    /// The first of each [`STRETCH`] bounds. These stay in the cache, where a search of all would miss at each step.
    signposts: Vec<u64>,
}

impl Table {
    pub fn new(texts: Texts, entries: Vec<Entry>) -> Self {
        let mut table = Self { texts, entries, ..Self::default() };
        table.settle_overlaps();
        table.signposts = table.bounds.iter().step_by(STRETCH).copied().collect();
        table
    }

    /// For entries in order of address. Choosing between aliases takes demangling, which most never need.
    pub fn with_aliases(texts: Texts, entries: Vec<Entry>, data_starts: Vec<u64>) -> Self {
        Self { has_aliases: true, data_starts, ..Self::new(texts, entries) }
    }

    fn settle_overlaps(&mut self) {
        let mut order: Vec<(u64, u32)> = self.entries.iter().map(|entry| entry.start).zip(0..).collect();
        order.sort_unstable();
        self.bounds.reserve(order.len());
        self.winners.reserve(order.len());
        let mut open = BinaryHeap::new();
        for (start, index) in order {
            self.close_up_to(start, &mut open);
            open.push((index, self.entries[index as usize].end()));
            if open.peek().is_some_and(|&(winner, _)| winner == index) {
                self.mark(start, index);
            }
        }
        self.close_up_to(u64::MAX, &mut open);
    }

    #[inline]
    fn close_up_to(&mut self, address: u64, open: &mut BinaryHeap<(u32, u64)>) {
        while let Some(&(_, end)) = open.peek().filter(|&&(_, end)| end <= address) {
            while open.peek().is_some_and(|&(_, other_end)| other_end <= end) {
                open.pop();
            }
            self.mark(end, open.peek().map_or(NO_ENTRY, |&(winner, _)| winner));
        }
    }

    #[inline]
    fn mark(&mut self, address: u64, winner: u32) {
        if self.bounds.last() == Some(&address) {
            self.winners.pop();
        } else {
            self.bounds.push(address);
        }
        self.winners.push(winner);
    }

    pub fn len(&self) -> u32 {
        self.entries.len() as u32
    }

    /// The position of the last bound at or before `address`.
    #[inline]
    fn bound_before(&self, address: u64) -> Option<usize> {
        let first = self.signposts.partition_point(|&bound| bound <= address).checked_sub(1)? * STRETCH;
        let stretch = &self.bounds[first..self.bounds.len().min(first + STRETCH)];
        prefetch(&self.winners, first + STRETCH / 4);
        prefetch(&self.winners, first + STRETCH * 3 / 4);
        Some(first + stretch.iter().filter(|&&bound| bound <= address).count() - 1)
    }

    pub fn symbol(&self, address: u64) -> Option<Symbol> {
        let index = self.winners[self.bound_before(address)?];
        let entry = self.entries.get(index as usize)?;
        Some(Symbol { index: SymbolIndex(index), offset: address - entry.start, size: entry.size.into() })
    }

    /// How far the symbol at `address` goes on winning.
    pub fn reach(&self, address: u64) -> Option<Reach> {
        let bound = self.bound_before(address).filter(|&bound| self.winners[bound] != NO_ENTRY)?;
        Some(Reach { before: address - self.bounds[bound], after: self.bounds.get(bound + 1)? - address - 1 })
    }

    pub fn is_data(&self, symbol: SymbolIndex) -> bool {
        self.entries.get(symbol.0 as usize).is_some_and(|entry| self.data_starts.binary_search(&entry.start).is_ok())
    }

    /// A symbol's name as the file spells it, and as people do.
    pub fn names(&self, symbol: SymbolIndex) -> Option<(&[u8], Cow<'_, str>)> {
        let (last, before) = self.entries.get(..=symbol.0 as usize)?.split_last()?;
        let count = before.iter().rev().take_while(|entry| self.has_aliases && entry.start == last.start).count();
        let (entry, readable) = self.texts.best_of(before[before.len() - count..].iter().chain([last]).copied())?;
        Some((self.texts.raw(entry.name), readable))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_entry_that_holds_an_address_wins() {
        let mut random = fastrand::Rng::with_seed(7);
        let name = NameRef { text: 0, start: 0, length: None };
        for _ in 0..500 {
            let entries: Vec<_> = (0..40).map(|_| Entry::new(random.u64(..150), random.u64(..12), name)).collect();
            let table = Table::new(Texts::default(), entries.clone());
            for address in 0..165 {
                let expected = entries.iter().rposition(|entry| (entry.start..entry.end()).contains(&address));
                assert_eq!(table.symbol(address).map(|symbol| symbol.index.0 as usize), expected);
                let winner = |address| table.symbol(address).map(|symbol| symbol.index);
                let Some(Reach { before, after }) = table.reach(address) else { continue };
                assert!((address - before..=address + after).all(|other| winner(other) == winner(address)));
            }
        }
    }
}
