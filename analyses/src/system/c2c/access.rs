//! Sorts memory accesses into the classes that `perf c2c` counts, by their `perf_mem_data_src`.

/// A class of accesses. One access is in several.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Any,
    Locked,
    Load,
    LoadMiss,
    FillBufferHit,
    L1Hit,
    L2Hit,
    LastLevelHit,
    /// The line was modified in another core's cache on this node.
    LocalHitm,
    RemoteHitm,
    RemoteHit,
    LocalMemory,
    RemoteMemory,
    /// The line came from another core's cache, which is all that Arm's processors say.
    LocalPeer,
    RemotePeer,
    Store,
    StoreL1Hit,
    StoreL1Miss,
    NoAddress,
}

/// In the order of [`Class`]: perf's label, and the name of a column.
pub(super) const CLASSES: [(&str, &str); 19] = [
    ("Total records", "records"),
    ("Locked Load/Store Operations", "locked"),
    ("Load Operations", "loads"),
    ("Loads - Miss", "load_misses"),
    ("Load Fill Buffer Hit", "fill_buffer_hits"),
    ("Load L1D hit", "l1_hits"),
    ("Load L2D hit", "l2_hits"),
    ("Load LLC hit", "llc_hits"),
    ("Load Local HITM", "local_hitm"),
    ("Load Remote HITM", "remote_hitm"),
    ("Load Remote HIT", "remote_hits"),
    ("Load Local DRAM", "local_dram"),
    ("Load Remote DRAM", "remote_dram"),
    ("Load HIT Local Peer", "local_peer"),
    ("Load HIT Remote Peer", "remote_peer"),
    ("Store Operations", "stores"),
    ("Store L1D Hit", "store_l1_hits"),
    ("Store L1D Miss", "store_l1_misses"),
    ("No data address", "no_address"),
];

/// A set of classes.
#[derive(Clone, Copy, Default)]
pub(super) struct Classes(u32);

/// The levels, as the bits of `mem_lvl`.
mod level {
    pub const HIT: u64 = 0x2;
    pub const MISS: u64 = 0x4;
    pub const L1: u64 = 0x8;
    pub const FILL_BUFFER: u64 = 0x10;
    pub const L2: u64 = 0x20;
    pub const L3: u64 = 0x40;
    pub const LOCAL_RAM: u64 = 0x80;
    pub const REMOTE_RAM: u64 = 0x300;
    pub const REMOTE_CACHE: u64 = 0xc00;
}

/// `mem_lvl`, completed from the newer fields `mem_lvl_num`, `mem_remote` and `mem_hops`.
fn levels(source: u64) -> u64 {
    const SAME_NODE: u64 = 1;
    let (bits, number) = (source >> 5 & 0x3fff, source >> 33 & 0xf);
    let is_remote = source >> 37 & 1 != 0 && source >> 43 & 7 != SAME_NODE;
    bits | match (number, is_remote) {
        _ if bits >> 3 != 0 && !is_remote => 0,
        (0xd | 0xe, true) => level::REMOTE_RAM,
        (_, true) if bits & level::REMOTE_RAM == 0 => level::REMOTE_CACHE,
        (1, false) => level::L1,
        (2, false) => level::L2,
        (3 | 4 | 0xb, false) => level::L3,
        (0xc, false) => level::FILL_BUFFER,
        (0xd, false) => level::LOCAL_RAM,
        _ => 0,
    }
}

impl Classes {
    pub fn of(source: u64, address: u64) -> Self {
        let (bit, levels) = (|position: u32| source >> position & 1 != 0, levels(source));
        let at = |level: u64| levels & level != 0 && address != 0;
        let (is_load, is_store, is_clean, is_hitm, is_peer) = (bit(1), !bit(1) && bit(2), bit(21), bit(23), bit(39));
        let hit = |level: u64| is_load && at(level::HIT) && at(level);
        let remote = hit(level::REMOTE_CACHE);
        let tests = [
            (Class::Any, true),
            (Class::Locked, bit(25)),
            (Class::Load, is_load),
            (Class::LoadMiss, is_load && at(level::MISS)),
            (Class::FillBufferHit, hit(level::FILL_BUFFER)),
            (Class::L1Hit, hit(level::L1)),
            (Class::L2Hit, hit(level::L2) && !is_hitm),
            (Class::LastLevelHit, hit(level::L3) && !is_hitm && !remote),
            (Class::LocalHitm, hit(level::L2 | level::L3) && is_hitm && !remote),
            (Class::RemoteHitm, remote && is_hitm && !is_clean),
            (Class::RemoteHit, remote && (is_clean || (is_peer && !is_hitm))),
            (Class::LocalMemory, hit(level::LOCAL_RAM)),
            (Class::RemoteMemory, hit(level::REMOTE_RAM)),
            (Class::LocalPeer, hit(level::L2 | level::L3) && is_peer && !remote),
            (Class::RemotePeer, remote && is_peer && !is_clean && !is_hitm),
            (Class::Store, is_store),
            (Class::StoreL1Hit, is_store && at(level::HIT) && at(level::L1)),
            (Class::StoreL1Miss, is_store && at(level::MISS) && at(level::L1)),
            (Class::NoAddress, address == 0),
        ];
        Self(tests.into_iter().map(|(class, holds)| u32::from(holds) << class as u32).sum())
    }

    #[inline]
    pub fn has_any(self, classes: &[Class]) -> bool {
        classes.iter().any(|&class| self.0 >> class as u32 & 1 != 0)
    }
}

/// A count for each class.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts(pub [u64; CLASSES.len()]);

impl Counts {
    #[inline]
    pub fn add(&mut self, classes: Classes) {
        self.0.iter_mut().enumerate().for_each(|(class, count)| *count += u64::from(classes.0 >> class & 1));
    }

    pub fn of(&self, classes: &[Class]) -> u64 {
        classes.iter().map(|&class| self.0[class as usize]).sum()
    }
}
