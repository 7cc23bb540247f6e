//! hiperf's table of shared stacks, which samples refer to in place of a call chain.

use foldhash::HashMap;

use crate::cursor::{Cursor, Endian, Parsed};

const ADDRESS_BITS: u32 = 40;
const INDEX_BITS: u32 = 23;
const INDEX_MASK: u64 = (1 << INDEX_BITS) - 1;

/// Linked lists of addresses, for each process.
#[derive(Debug)]
pub struct StackTable {
    nodes: HashMap<(i32, u32), u64>,
    endian: Endian,
}

impl StackTable {
    pub(crate) fn parse(mut input: Cursor<'_>) -> Parsed<Self> {
        let mut nodes = HashMap::default();
        for _ in 0..input.u32()? {
            let (pid, _capacity) = (input.i32()?, input.u32()?);
            for _ in 0..input.u32()? {
                nodes.insert((pid, input.u32()?), input.u64()?);
            }
        }
        Ok(Self { nodes, endian: input.endian })
    }

    /// The call chain that a sample of process `pid` refers to in [`crate::sample::SampleTail::rest`].
    pub fn chain(&self, pid: i32, reference: &[u8]) -> impl Iterator<Item = u64> {
        let reference = self.endian.u64_at(reference, 0).unwrap_or(0);
        let node =
            move |index: u64| self.nodes.get(&(pid, (index & INDEX_MASK) as u32)).filter(|_| index & INDEX_MASK != 0);
        // No record could hold a longer chain, and the bound ends a damaged list that loops.
        let length = (reference >> INDEX_BITS).min(u64::from(u16::MAX) / 8) as usize;
        std::iter::successors(node(reference), move |&&current| node(current >> ADDRESS_BITS)).take(length).map(
            |&node| {
                let top_bits = if node >> 63 == 1 { u64::MAX << ADDRESS_BITS } else { 0 };
                top_bits | node & ((1 << ADDRESS_BITS) - 1)
            },
        )
    }
}
