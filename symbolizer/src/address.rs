//! The ways to say where an instruction is. A mix-up gives a believable wrong name, so each has its own type.

/// A position in a binary's file on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileOffset(pub u64);

/// An address as a binary's own symbols, unwind tables and debug information give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkAddress(pub u64);

/// An address that ran, with what is needed to find it in its binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The address in the process or the kernel.
    pub address: u64,
    /// Where its mapping starts.
    pub map_start: u64,
    /// Its position in the file. For the kernel's image and memory with no file, this equals `address`.
    pub offset: FileOffset,
}

impl Place {
    /// The place of `address` in a mapping that puts `map_offset` at `map_start`.
    #[inline]
    pub fn new(address: u64, map_start: u64, map_offset: FileOffset) -> Self {
        Self { address, map_start, offset: FileOffset(address.wrapping_sub(map_start).wrapping_add(map_offset.0)) }
    }

    /// Another place in the same mapping. The sum wraps, so it can go down too.
    pub(crate) fn moved(self, by: u64) -> Self {
        Self { address: self.address.wrapping_add(by), offset: FileOffset(self.offset.0.wrapping_add(by)), ..self }
    }
}
