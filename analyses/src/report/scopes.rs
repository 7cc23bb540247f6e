//! Turns contexts into scopes: the distinct ways in which the keys of a whole sample read.
//!
//! A report of memory accesses has nearly a scope for each sample, but few values for most keys. So each value is
//! spelled once, and a scope holds only the ranks of its values.

use foldhash::HashMap;
use rayon::prelude::*;

use super::cell::Cell;
use super::context::Contexts;
use crate::profile::Profile;

/// An index into the scopes of a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ScopeId(pub u32);

pub(super) struct Scopes {
    /// The values of each key, in order.
    values: Vec<Vec<Cell>>,
    /// For each scope, the position of its value of each key.
    ranks: Vec<u32>,
}

/// The packed values of one key, numbered as they come.
#[derive(Default)]
struct Met<'packed> {
    numbers: HashMap<&'packed [u8], u32>,
    values: Vec<&'packed [u8]>,
}

impl<'packed> Met<'packed> {
    #[inline]
    fn number(&mut self, value: &'packed [u8]) -> u32 {
        *self.numbers.entry(value).or_insert_with(|| {
            self.values.push(value);
            self.values.len() as u32 - 1
        })
    }

    /// The values that read differently, in order, and the position among them of each that was met.
    fn ranked(self, spell: impl Fn(&[u8]) -> (Cell, u64) + Sync) -> (Vec<Cell>, Vec<u32>) {
        let mut spelled: Vec<_> = self.values.par_iter().map(|value| spell(value)).zip(0..self.values.len()).collect();
        spelled.par_sort_unstable();
        let (mut distinct, mut ranks) = (Vec::new(), vec![0; spelled.len()]);
        for (value, number) in spelled {
            if distinct.last() != Some(&value) {
                distinct.push(value);
            }
            ranks[number] = distinct.len() as u32 - 1;
        }
        (distinct.into_iter().map(|(cell, _)| cell).collect(), ranks)
    }
}

impl Scopes {
    /// The scopes of these contexts, and the id of each one's. Ids follow the values' order, so timing leaves no trace.
    pub fn of(packed: &[&[u8]], contexts: &Contexts, profile: &Profile) -> (Self, Vec<ScopeId>) {
        let keys = contexts.key_count();
        let mut met: Vec<Met<'_>> = (0..keys).map(|_| Met::default()).collect();
        let mut all = Vec::with_capacity(packed.len() * keys);
        for context in packed {
            all.extend(contexts.split(context).zip(&mut met).map(|(value, met)| met.number(value)));
        }
        let spell = contexts.speller(profile);
        let ranked = met.into_iter().enumerate().map(|(key, met)| met.ranked(|value| spell(key, value)));
        let (values, ranks): (Vec<_>, Vec<_>) = ranked.unzip();
        all.par_chunks_mut(keys.max(1)).for_each(|numbers| {
            numbers.iter_mut().zip(&ranks).for_each(|(number, ranks)| *number = ranks[*number as usize]);
        });

        let mut order: Vec<(&[u32], usize)> = (0..packed.len()).map(|at| (&all[at * keys..][..keys], at)).collect();
        order.par_sort_unstable();
        let (mut scopes, mut ids) = (Self { values, ranks: Vec::new() }, vec![ScopeId::default(); packed.len()]);
        for (equals, id) in order.chunk_by(|left, right| left.0 == right.0).zip(0..) {
            scopes.ranks.extend(equals[0].0);
            equals.iter().for_each(|&(_, at)| ids[at] = ScopeId(id));
        }
        (scopes, ids)
    }

    /// A scope's value of each key.
    pub fn cells(&self, scope: ScopeId) -> impl Iterator<Item = &Cell> {
        let ranks = &self.ranks[scope.0 as usize * self.values.len()..];
        self.values.iter().zip(ranks).map(|(values, &rank)| &values[rank as usize])
    }
}
