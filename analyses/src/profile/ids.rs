//! The ids that tie a profile's tables together. Each is a dense index within one profile.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// An index into one of a profile's tables.
pub trait Id: Copy {
    /// The id of row `index`.
    fn from_index(index: usize) -> Self;
    /// Its row.
    fn index(self) -> usize;
}

/// Makes a wrapper of a `u32` an [`Id`].
macro_rules! impl_id {
    ($name:ident) => {
        impl $crate::profile::Id for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use impl_id;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl_id!($name);
    )*};
}

ids! {
    /// An event, in the order of the recording's header.
    EventId,
    /// A thread. A reused tid gets a new id.
    ThreadId,
    /// A name that a thread had.
    NameId,
    /// A binary. The default stands for addresses in no mapping.
    BinaryId,
    /// A mapping. The default holds the addresses in no other.
    MappingId,
    /// A function. The default is the unknown function of addresses in no mapping.
    FunctionId,
    /// A frame. The default is address 0, in no mapping.
    FrameId,
    /// A stack. The default is the empty one.
    StackId,
    /// A source file. The default stands for none.
    FileId,
}

/// A table whose rows are found by their own kind of id. Rows are only ever added. Dereferences to a slice.
#[derive(Clone, Debug)]
pub struct Dictionary<I, T> {
    rows: Vec<T>,
    id: PhantomData<I>,
}

impl<I, T> Default for Dictionary<I, T> {
    fn default() -> Self {
        Self { rows: Vec::new(), id: PhantomData }
    }
}

impl<I: Id, T> Dictionary<I, T> {
    /// Adds a row.
    #[inline]
    pub fn push(&mut self, row: T) -> I {
        self.rows.push(row);
        I::from_index(self.rows.len() - 1)
    }

    /// The rows with their ids.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (I, &T)> {
        self.rows.iter().enumerate().map(|(index, row)| (I::from_index(index), row))
    }

    /// The rows from position `start` on: those added since the table had that length.
    pub fn since(&self, start: usize) -> &[T] {
        &self.rows[start..]
    }
}

impl<I, T> FromIterator<T> for Dictionary<I, T> {
    fn from_iter<Rows: IntoIterator<Item = T>>(rows: Rows) -> Self {
        Self { rows: rows.into_iter().collect(), id: PhantomData }
    }
}

impl<I, T> std::ops::Deref for Dictionary<I, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.rows
    }
}

impl<I: Id, T> Index<I> for Dictionary<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.rows[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Dictionary<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.rows[id.index()]
    }
}
