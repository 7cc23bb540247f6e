//! The header as `perf report --header` prints it.

use std::io::{self, Write};

use perfdig_parser::features::{Feature, Features, Pairs};
use perfdig_parser::{Container, Header};

use super::attr;
use super::events::group_text;
use crate::text::{printable, seconds, wall_clock};

/// The features that perf itself writes are numbered up to here.
const LAST_PERF_FEATURE: u32 = Feature::CLN_SIZE.0;
/// Sections that take many lines.
const LONG: [Feature; 5] =
    [Feature::CPU_TOPOLOGY, Feature::NUMA_TOPOLOGY, Feature::CACHE, Feature::MEM_TOPOLOGY, Feature::HYBRID_TOPOLOGY];

/// Writes the header as comment lines. `detailed` adds the machine's topology.
pub fn write_header(header: &Header, detailed: bool, out: &mut impl Write) -> io::Result<()> {
    let (offset, size) = header.data_section;
    let mut lines = vec![
        "========".to_owned(),
        format!("data offset    : {offset}"),
        format!("data size      : {size}"),
        format!("feat offset    : {}", offset.saturating_add(size)),
    ];
    for &feature in header.features.sections.keys() {
        match feature.name() {
            Some(name) if !detailed && LONG.contains(&feature) => {
                lines.push(format!("{name} info available, use -I to display"));
            }
            _ => lines.extend(feature_lines(header, feature).unwrap_or_default()),
        }
    }
    lines.extend(header.features.recorder_notes.iter().map(|(key, value)| format!("recorder's {key} : {value}")));
    if header.container != Container::Pipe {
        let missing = (1..=LAST_PERF_FEATURE).map(Feature).filter(|&feature| !header.features.has(feature));
        lines.push(format!("missing features: {} ", missing.filter_map(Feature::name).collect::<Vec<_>>().join(" ")));
    }
    lines.iter().try_for_each(|line| writeln!(out, "# {}", printable(line)))?;
    writeln!(out, "# ========\n#")
}

fn joined<T>(items: &[T], separator: &str, word: impl Fn(&T) -> String) -> String {
    items.iter().map(word).collect::<Vec<_>>().join(separator)
}

fn capabilities(pmu: &str, pairs: &Pairs) -> String {
    let list = joined(pairs, ", ", |(key, value)| format!("{key}={value}"));
    format!("{pmu} pmu capabilities: {}", if pairs.is_empty() { "not available" } else { &list })
}

fn feature_lines(header: &Header, feature: Feature) -> Option<Vec<String>> {
    let features = &header.features;
    let one = |line: String| vec![line];
    let fact = |name: &str, value: &Option<String>| Some(one(format!("{name} : {}", value.as_ref()?)));
    Some(match feature {
        Feature::HOSTNAME => fact("hostname", &features.hostname)?,
        Feature::OSRELEASE => fact("os release", &features.os_release)?,
        Feature::VERSION => fact("perf version", &features.perf_version)?,
        Feature::ARCH => fact("arch", &features.arch)?,
        Feature::NRCPUS => {
            let cpus = features.cpus?;
            vec![format!("nrcpus online : {}", cpus.online), format!("nrcpus avail : {}", cpus.available)]
        }
        Feature::CPUDESC => fact("cpudesc", &features.cpu_description)?,
        Feature::CPUID => fact("cpuid", &features.cpu_id)?,
        Feature::TOTAL_MEM => one(format!("total memory : {} kB", features.total_memory?)),
        Feature::CMDLINE => one(format!("cmdline : {} ", features.command_line.join(" "))),
        Feature::EVENT_DESC => Vec::from_iter(header.events.iter().map(|event| {
            let ids = joined(&event.ids, ", ", u64::to_string);
            format!("event : name = {}, , id = {{ {ids} }}, {}", event.name, attr::line(header, event, " = "))
        })),
        Feature::BRANCH_STACK => one("contains samples with branch stack".into()),
        Feature::AUXTRACE => one("contains AUX area data (e.g. instruction trace)".into()),
        Feature::STAT => one("contains stat data".into()),
        Feature::PMU_MAPPINGS => {
            one(format!("pmu mappings: {}", joined(&features.pmus, ", ", |(kind, name)| format!("{name} = {kind}"))))
        }
        Feature::GROUP_DESC => {
            features.groups.iter().map(|group| format!("group: {}", group_text(header, group))).collect()
        }
        Feature::DIR_FORMAT => one(format!("directory data version : {}", features.directory_version?)),
        Feature::BPF_PROG_INFO => {
            features.bpf_programs.iter().map(|(id, name)| format!("bpf_prog_info {id}: {name}")).collect()
        }
        Feature::BPF_BTF => features.btf_ids.iter().map(|id| format!("btf info of id {id}")).collect(),
        Feature::COMPRESSED => {
            let zip = features.compression?;
            let kind = if zip.kind == 1 { "Zstd" } else { "Unknown" };
            one(format!("compressed : {kind}, level = {}, ratio = {}", zip.level, zip.ratio))
        }
        Feature::CPU_PMU_CAPS => one(capabilities("cpu", &features.cpu_pmu_capabilities)),
        Feature::PMU_CAPS => features.pmu_capabilities.iter().map(|(pmu, pairs)| capabilities(pmu, pairs)).collect(),
        Feature::E_MACHINE => {
            let (machine, flags) = features.elf_machine?;
            vec![format!("e_machine : {machine}"), format!("  e_flags : {flags}")]
        }
        Feature::CLN_SIZE => one(format!("cacheline size: {}", features.cache_line_size?)),
        _ => return time_lines(features, feature).or_else(|| topology_lines(features, feature)),
    })
}

fn time_lines(features: &Features, feature: Feature) -> Option<Vec<String>> {
    Some(match feature {
        Feature::SAMPLE_TIME => {
            let (first, last) = features.sample_times?;
            vec![
                format!("time of first sample : {}", seconds(first)),
                format!("time of last sample : {}", seconds(last)),
                format!("sample duration : {:10.3} ms", last.saturating_sub(first) as f64 / 1e6),
            ]
        }
        Feature::CLOCKID => {
            vec![format!("clockid frequency: {} MHz", 1000_u64.checked_div(features.clock_resolution?)?)]
        }
        Feature::CLOCK_DATA => {
            let clock = features.clock?;
            let names = [(0, "realtime"), (1, "monotonic"), (4, "monotonic_raw"), (7, "boottime"), (11, "tai")];
            let name = names.iter().find(|&&(id, _)| id == clock.clock_id).map_or("unknown", |(_, name)| name);
            let (wall, sample) = (clock.wall_time, clock.sample_time);
            vec![
                format!("clockid: {name} ({})", clock.clock_id),
                format!(
                    "reference time: {} = {} (TOD) = {} ({name})",
                    wall_clock(wall),
                    seconds(wall),
                    seconds(sample)
                ),
            ]
        }
        _ => return None,
    })
}

fn topology_lines(features: &Features, feature: Feature) -> Option<Vec<String>> {
    let mut lines = Vec::new();
    match feature {
        Feature::CPU_TOPOLOGY => {
            let topology = features.cpu_topology.as_ref()?;
            for (what, lists) in
                [("sockets", &topology.packages), ("dies", &topology.dies), ("threads", &topology.cores)]
            {
                lines.extend(lists.iter().map(|cpus| format!("sibling {what:<7} : {cpus}")));
            }
            lines.extend(topology.places.iter().enumerate().map(|(cpu, place)| {
                let die = place.die.map(|die| format!("Die ID {die}, ")).unwrap_or_default();
                format!("CPU {cpu}: Core ID {}, {die}Socket ID {}", place.core, place.socket)
            }));
        }
        Feature::NUMA_TOPOLOGY => {
            for node in &features.numa_nodes {
                let (total, free) = (node.total_memory, node.free_memory);
                lines.push(format!("node{} meminfo  : total = {total} kB, free = {free} kB", node.node));
                lines.push(format!("node{} cpu list : {}", node.node, node.cpus));
            }
        }
        Feature::CACHE => {
            lines.push("CPU cache info:".into());
            let caches = features.caches.iter();
            lines.extend(
                caches.map(|cache| format!(" L{} {:<15} {:>8} [{}]", cache.level, cache.kind, cache.size, cache.cpus)),
            );
        }
        Feature::MEM_TOPOLOGY => {
            let memory = features.memory_topology.as_ref()?;
            lines.push(format!("memory nodes (nr {}, block size {:#x}):", memory.nodes.len(), memory.block_size));
            lines.extend(memory.nodes.iter().map(|node| {
                let blocks: u32 = node.blocks.iter().map(|word| word.count_ones()).sum();
                format!(
                    " {:3} [{}M]: {blocks} blocks",
                    node.node,
                    memory.block_size.saturating_mul(blocks.into()) >> 20
                )
            }));
        }
        Feature::HYBRID_TOPOLOGY => {
            lines.push("hybrid cpu system:".into());
            lines.extend(features.hybrid_cpus.iter().map(|(pmu, cpus)| format!("{pmu} cpu list : {cpus}")));
        }
        _ => return None,
    }
    Some(lines)
}
