//! perf's names for events that the recording does not name.

use crate::attr::{Attr, AttrFlags};

const HARDWARE: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const SOFTWARE: [&str; 12] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
    "cgroup-switches",
];
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const CACHE_OPERATIONS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

pub(crate) fn name_from_attr(attr: &Attr) -> String {
    // On hybrid processors the top half of a hardware config names the PMU.
    let config = attr.config as u32 as usize;
    let base = match attr.kind {
        Attr::HARDWARE => HARDWARE.get(config).unwrap_or(&"unknown-hardware").to_string(),
        Attr::SOFTWARE => SOFTWARE.get(config).unwrap_or(&"unknown-software").to_string(),
        Attr::HW_CACHE => cache_name(config).unwrap_or_else(|| "invalid-cache".into()),
        Attr::RAW => format!("raw {:#x}", attr.config),
        Attr::BREAKPOINT => format!("mem:{:#x}:{}", attr.config1, letters("rwx", |bit| attr.bp_type >> bit & 1 != 0)),
        Attr::TRACEPOINT => return "unknown tracepoint".into(),
        pmu => return format!("unknown event PMU={pmu} config={:#x}", attr.config),
    };
    let modifiers = modifiers(attr);
    if modifiers.is_empty() { base } else { format!("{base}:{modifiers}") }
}

fn cache_name(config: usize) -> Option<String> {
    let operation = CACHE_OPERATIONS.get(config >> 8 & 0xff)?.get(config >> 16 & 0xff)?;
    Some(format!("{}-{operation}", CACHES.get(config & 0xff)?))
}

fn letters(all: &str, keep: impl Fn(usize) -> bool) -> String {
    all.char_indices().filter(|&(index, _)| keep(index)).map(|(_, letter)| letter).collect()
}

fn modifiers(attr: &Attr) -> String {
    // A set of letters appears only when something in it is excluded, and then lists what is not.
    let included = |all: &str, exclusions: &[AttrFlags]| {
        let any = exclusions.iter().any(|&flag| attr.flags.contains(flag));
        letters(all, |index| any && !attr.flags.contains(exclusions[index]))
    };
    included("kuh", &[AttrFlags::EXCLUDE_KERNEL, AttrFlags::EXCLUDE_USER, AttrFlags::EXCLUDE_HV])
        + &"p".repeat(attr.precise_ip().into())
        + &included("HG", &[AttrFlags::EXCLUDE_HOST, AttrFlags::EXCLUDE_GUEST])
}
