//! The words for `perf_mem_data_src`: what a memory access was, and where its data came from.

use std::fmt;

/// A sample's `data_src` word. It displays as in `perf script`: `|OP LOAD|LVL L1 hit|SNP None|...`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DataSource(pub u64);

const UNKNOWN: &str = "N/A";

const LEVEL_BITS: [&str; 11] = [
    "L1",
    "LFB/MAB",
    "L2",
    "L3",
    "Local RAM",
    "Remote RAM (1 hop)",
    "Remote RAM (2 hops)",
    "Remote Cache (1 hop)",
    "Remote Cache (2 hops)",
    "I/O",
    "Uncached",
];

/// From level number 1 on.
const LEVEL_NUMBERS: [&str; 14] = [
    "L1",
    "L2",
    "L3",
    "L4",
    "L2 MHB",
    "Memory-side Cache",
    "L0",
    "Uncached",
    "CXL",
    "I/O",
    "Any cache",
    "LFB/MAB",
    "RAM",
    "PMEM",
];

const HOPS: [&str; 5] = ["", "core, same node ", "node, same socket ", "socket, same board ", "board "];

/// The names of the bits that are set, lowest first.
fn set_bits<'name>(bits: u64, names: &[&'name str]) -> impl Iterator<Item = &'name str> {
    names.iter().enumerate().filter(move |(bit, _)| bits >> bit & 1 != 0).map(|(_, &name)| name)
}

fn alternatives<'name>(names: impl Iterator<Item = &'name str>) -> Option<String> {
    Some(names.collect::<Vec<_>>().join(" or ")).filter(|text| !text.is_empty())
}

impl DataSource {
    fn bits(self, start: u32, width: u32) -> u64 {
        self.0 >> start & ((1 << width) - 1)
    }

    /// Such as `LOAD` or `STORE`.
    pub fn operation(self) -> &'static str {
        set_bits(self.0, &[UNKNOWN, "LOAD", "STORE", "PFETCH", "EXEC"]).next().unwrap_or("No")
    }

    /// Where in the memory hierarchy, such as `L3 hit` or `Remote RAM hit`.
    pub fn level(self) -> String {
        let outcome = set_bits(self.bits(6, 2), &["hit", "miss"]).next().unwrap_or("");
        // Newer kernels give a number, older ones a bit for each level.
        if let Some(level) = (self.bits(33, 4) as usize).checked_sub(1).and_then(|index| LEVEL_NUMBERS.get(index)) {
            let remote = if self.bits(37, 1) != 0 { "Remote " } else { "" };
            let hops = HOPS.get(self.bits(43, 3) as usize).unwrap_or(&"");
            return format!("{remote}{hops}{level} {outcome}");
        }
        let levels = alternatives(set_bits(self.bits(8, 11), &LEVEL_BITS));
        levels.map_or_else(|| UNKNOWN.into(), |levels| format!("{levels} {outcome}"))
    }

    /// What other caches answered, such as `None` or `HitM`.
    pub fn snoop(self) -> String {
        let answers = set_bits(self.bits(19, 5), &[UNKNOWN, "None", "Hit", "Miss", "HitM"]);
        alternatives(answers.chain(set_bits(self.bits(38, 2), &["Fwd", "Peer"]))).unwrap_or_else(|| UNKNOWN.into())
    }

    /// How the address was translated, such as `L1 or L2 hit`.
    pub fn tlb(self) -> String {
        let places = set_bits(self.bits(26, 7) & !0b110, &[UNKNOWN, "", "", "L1", "L2", "Walker", "Fault"]);
        let mut text = alternatives(places).unwrap_or_else(|| UNKNOWN.into());
        text.extend(set_bits(self.bits(27, 2), &[" hit", " miss"]));
        text
    }

    /// Whether the access was atomic: `Yes`, `No` or `N/A`.
    pub fn locked(self) -> &'static str {
        set_bits(self.bits(24, 2), &[UNKNOWN, "Yes"]).next().unwrap_or("No")
    }

    /// What a load had to wait for: `Data`, `Addr`, both, or `N/A`.
    pub fn blocked(self) -> &'static str {
        match self.bits(40, 3) {
            0b010 => "Data",
            0b100 => "Addr",
            0b110 => "Data Addr",
            _ => UNKNOWN,
        }
    }
}

impl fmt::Display for DataSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "|OP {}|LVL {}|SNP {}", self.operation(), self.level(), self.snoop())?;
        write!(out, "|TLB {}|LCK {}|BLK  {}", self.tlb(), self.locked(), self.blocked())
    }
}
