//! Gives distinct values dense numbers.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Values in the order of their first use. Dereferences to a slice, in which a value's number is its index.
pub(crate) struct Numbering<T> {
    values: Vec<T>,
    index: HashTable<u32>,
    hasher: RandomState,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { values: Vec::new(), index: HashTable::new(), hasher: RandomState::default() }
    }
}

impl<T: Hash> Numbering<T> {
    /// The number of `value`, which is added if it is new.
    #[inline]
    pub fn id<Key>(&mut self, value: &Key) -> u32
    where
        Key: ?Sized + Hash + Eq + ToOwned<Owned = T>,
        T: Borrow<Key>,
    {
        let Self { values, index, hasher } = self;
        let is_same = |&id: &u32| values[id as usize].borrow() == value;
        let entry = index.entry(hasher.hash_one(value), is_same, |&id| hasher.hash_one(&values[id as usize]));
        let add = || {
            values.push(value.to_owned());
            (values.len() - 1) as u32
        };
        *entry.or_insert_with(add).get()
    }

    /// The number of `value`, if it has one.
    pub fn find(&self, value: &T) -> Option<u32>
    where
        T: Eq,
    {
        self.index.find(self.hasher.hash_one(value), |&id| self.values[id as usize] == *value).copied()
    }
}

impl<T> From<Numbering<T>> for Vec<T> {
    fn from(numbering: Numbering<T>) -> Self {
        numbering.values
    }
}

impl<T> std::ops::Deref for Numbering<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.values
    }
}
