//! The sections that describe the recording machine's processors and memory.

use crate::cursor::{Cursor, Parsed};

/// Which CPUs share hardware. Each string is a CPU list such as `0-3,8`.
#[derive(Clone, Debug, Default)]
pub struct CpuTopology {
    /// The CPUs of each package.
    pub packages: Vec<String>,
    /// The CPUs of each core.
    pub cores: Vec<String>,
    /// The CPUs of each die.
    pub dies: Vec<String>,
    /// Where each CPU is, by its number.
    pub places: Vec<CpuPlace>,
}

/// Where one CPU is. An unknown id is -1.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug)]
pub struct CpuPlace {
    pub core: i32,
    pub socket: i32,
    pub die: Option<i32>,
}

impl CpuTopology {
    pub(super) fn parse(input: &mut Cursor<'_>, cpus: u32) -> Parsed<Self> {
        let (packages, cores) = (input.list(Cursor::string)?, input.list(Cursor::string)?);
        let mut topology = Self { packages, cores, ..Self::default() };
        if !input.rest.is_empty() {
            let place = |input: &mut Cursor<'_>| Ok(CpuPlace { core: input.i32()?, socket: input.i32()?, die: None });
            topology.places = input.repeat(cpus.into(), place)?;
        }
        if !input.rest.is_empty() && cpus > 0 {
            topology.dies = input.list(Cursor::string)?;
            for place in &mut topology.places {
                place.die = Some(input.i32()?);
            }
        }
        Ok(topology)
    }
}

/// A NUMA node, with its memory in kB and its list of CPUs.
#[allow(missing_docs)]
#[derive(Clone, Debug)]
pub struct NumaNode {
    pub node: u32,
    pub total_memory: u64,
    pub free_memory: u64,
    pub cpus: String,
}

impl NumaNode {
    pub(super) fn parse(input: &mut Cursor<'_>) -> Parsed<Self> {
        Ok(Self { node: input.u32()?, total_memory: input.u64()?, free_memory: input.u64()?, cpus: input.string()? })
    }
}

/// A processor cache, as sysfs describes it.
#[allow(missing_docs)]
#[derive(Clone, Debug)]
pub struct Cache {
    pub level: u32,
    pub line_size: u32,
    pub sets: u32,
    pub ways: u32,
    pub kind: String,
    pub size: String,
    pub cpus: String,
}

impl Cache {
    pub(super) fn parse(input: &mut Cursor<'_>) -> Parsed<Self> {
        let (level, line_size, sets, ways) = (input.u32()?, input.u32()?, input.u32()?, input.u32()?);
        Ok(Self { level, line_size, sets, ways, kind: input.string()?, size: input.string()?, cpus: input.string()? })
    }
}

/// Physical memory in equal blocks, by node.
#[derive(Clone, Debug)]
pub struct MemoryTopology {
    /// Bytes in a block.
    pub block_size: u64,
    /// The nodes.
    pub nodes: Vec<MemoryNode>,
}

/// The physical memory of one node.
#[derive(Clone, Debug)]
pub struct MemoryNode {
    /// The node's number.
    pub node: u64,
    /// A bit for each block that it holds, lowest first.
    pub blocks: Vec<u64>,
}

impl MemoryTopology {
    pub(super) fn parse(input: &mut Cursor<'_>) -> Parsed<Self> {
        let (_version, block_size, count) = (input.u64()?, input.u64()?, input.u64()?);
        let nodes = input.repeat(count, |input| {
            let (node, _size, bits) = (input.u64()?, input.u64()?, input.u64()?);
            Ok(MemoryNode { node, blocks: input.words(bits.div_ceil(64))?.iter().collect() })
        })?;
        Ok(Self { block_size, nodes })
    }
}
