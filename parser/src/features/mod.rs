//! The feature sections: what the recorder noted about the machine and the run.

mod machine;

use std::collections::BTreeMap;

use bytes::Bytes;
pub use machine::{Cache, CpuPlace, CpuTopology, MemoryNode, MemoryTopology, NumaNode};

use crate::build_id::BuildIdEntry;
use crate::cursor::{Cursor, Endian, Malformed, Parsed, text, until_nul};

/// The number of a feature section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Feature(pub u32);

macro_rules! features {
    ($($name:ident = $number:literal,)*) => {
        #[allow(missing_docs)]
        impl Feature {
            $(pub const $name: Self = Self($number);)*

            /// The section's name, or `None` for one that no known recorder writes.
            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($number => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

features! {
    TRACING_DATA = 1, BUILD_ID = 2, HOSTNAME = 3, OSRELEASE = 4, VERSION = 5, ARCH = 6, NRCPUS = 7, CPUDESC = 8,
    CPUID = 9, TOTAL_MEM = 10, CMDLINE = 11, EVENT_DESC = 12, CPU_TOPOLOGY = 13, NUMA_TOPOLOGY = 14,
    BRANCH_STACK = 15, PMU_MAPPINGS = 16, GROUP_DESC = 17, AUXTRACE = 18, STAT = 19, CACHE = 20, SAMPLE_TIME = 21,
    MEM_TOPOLOGY = 22, CLOCKID = 23, DIR_FORMAT = 24, BPF_PROG_INFO = 25, BPF_BTF = 26, COMPRESSED = 27,
    CPU_PMU_CAPS = 28, CLOCK_DATA = 29, HYBRID_TOPOLOGY = 30, PMU_CAPS = 31, CPU_DOMAIN_INFO = 32, E_MACHINE = 33,
    CLN_SIZE = 34,
    SIMPLEPERF_FILE = 128, SIMPLEPERF_META_INFO = 129, SIMPLEPERF_DEBUG_UNWIND = 130,
    SIMPLEPERF_DEBUG_UNWIND_FILE = 131, SIMPLEPERF_FILE2 = 132, SIMPLEPERF_ETM_BRANCH_LIST = 133,
    SIMPLEPERF_INIT_MAP = 134,
    HIPERF_FILES = 192, HIPERF_WORKLOAD = 193, HIPERF_DATE = 194, HIPERF_CPU_OFF = 195, HIPERF_DEVHOST = 196,
    HIPERF_STACK_TABLE = 197,
}

/// Names with their values.
pub type Pairs = Vec<(String, String)>;

/// The decoded sections. Each field is empty if its section is missing or damaged.
#[derive(Clone, Debug, Default)]
pub struct Features {
    /// Every section as the file holds it, known or not. [`crate::Header::add_feature`] decodes one again.
    pub sections: BTreeMap<Feature, Bytes>,
    /// The sections that could not be decoded.
    pub damaged: Vec<Feature>,
    /// The build ids of files that got samples.
    pub build_ids: Vec<BuildIdEntry>,
    /// The recording machine's name.
    pub hostname: Option<String>,
    /// Its kernel's release.
    pub os_release: Option<String>,
    /// The recorder's version.
    pub perf_version: Option<String>,
    /// The kernel's architecture, as `uname -m` gives it. A process may still be 32-bit.
    pub arch: Option<String>,
    /// How many CPUs there were.
    pub cpus: Option<CpuCounts>,
    /// The processor's marketing name.
    pub cpu_description: Option<String>,
    /// Its vendor, family, model and stepping.
    pub cpu_id: Option<String>,
    /// Memory in kB.
    pub total_memory: Option<u64>,
    /// The recorder's arguments.
    pub command_line: Vec<String>,
    /// Which CPUs share a package, a die or a core.
    pub cpu_topology: Option<CpuTopology>,
    /// The NUMA nodes.
    pub numa_nodes: Vec<NumaNode>,
    /// The attr type and name of each PMU.
    pub pmus: Vec<(u32, String)>,
    /// Events that were scheduled together.
    pub groups: Vec<Group>,
    /// The file offset and size of each hardware trace record.
    pub auxtrace_index: Vec<(u64, u64)>,
    /// The processor's caches.
    pub caches: Vec<Cache>,
    /// The times of the first and last sample.
    pub sample_times: Option<(u64, u64)>,
    /// Which physical memory belongs to which node.
    pub memory_topology: Option<MemoryTopology>,
    /// The resolution of the samples' clock in nanoseconds.
    pub clock_resolution: Option<u64>,
    /// The version of the `--threads` folder layout.
    pub directory_version: Option<u64>,
    /// The id and name of each BPF program.
    pub bpf_programs: Vec<(u32, String)>,
    /// The ids of the BPF type tables.
    pub btf_ids: Vec<u32>,
    /// How records were compressed.
    pub compression: Option<Compression>,
    /// The capabilities of the CPU's PMU.
    pub cpu_pmu_capabilities: Pairs,
    /// Ties the samples' clock to wall-clock time.
    pub clock: Option<ClockReference>,
    /// Each kind of core's PMU, with its CPUs.
    pub hybrid_cpus: Pairs,
    /// Each other PMU with its capabilities.
    pub pmu_capabilities: Vec<(String, Pairs)>,
    /// The ELF `e_machine` and `e_flags` of the recorder.
    pub elf_machine: Option<(u32, u32)>,
    /// Bytes in a cache line.
    pub cache_line_size: Option<u32>,
    /// What simpleperf or hiperf noted.
    pub recorder_notes: Pairs,
}

/// How many CPUs the machine had.
#[derive(Clone, Copy, Debug)]
pub struct CpuCounts {
    /// Those that it could have had.
    pub available: u32,
    /// Those that were running.
    pub online: u32,
}

/// Consecutive events that were scheduled together.
#[derive(Clone, Debug)]
pub struct Group {
    /// `None` if the user gave it no name.
    pub name: Option<String>,
    /// The index of its first event.
    pub leader: usize,
    /// How many events it has, with the leader.
    pub size: usize,
}

/// The settings of `perf record -z`.
#[derive(Clone, Copy, Debug)]
pub struct Compression {
    /// 1 for Zstandard.
    pub kind: u32,
    /// The level asked for.
    pub level: u32,
    /// The ratio reached.
    pub ratio: u32,
}

/// One instant on two clocks.
#[derive(Clone, Copy, Debug)]
pub struct ClockReference {
    /// The samples' clock, as a `CLOCK_*` number.
    pub clock_id: u32,
    /// Nanoseconds since 1970.
    pub wall_time: u64,
    /// Nanoseconds on the samples' clock.
    pub sample_time: u64,
}

impl ClockReference {
    /// Nanoseconds since 1970 at a time on the samples' clock.
    pub fn wall_time_at(&self, sample_time: u64) -> u64 {
        self.wall_time.wrapping_add(sample_time.wrapping_sub(self.sample_time))
    }
}

fn pairs(input: &mut Cursor<'_>) -> Parsed<Pairs> {
    input.list(|input| Ok((input.string()?, input.string()?)))
}

fn group(input: &mut Cursor<'_>) -> Parsed<Group> {
    let name = Some(input.string()?).filter(|name| name != "{anon_group}");
    Ok(Group { name, leader: input.u32()? as usize, size: input.u32()? as usize })
}

fn bpf_program(input: &mut Cursor<'_>) -> Parsed<(u32, String)> {
    let (info_length, data_length, _arrays) = (input.u32()?, input.u32()?, input.u64()?);
    let info = input.take(info_length.into())?;
    input.take(data_length.into())?;
    // `bpf_prog_info` keeps its id at byte 4 and a 16-byte name at byte 64.
    Ok((input.endian.u32_at(info, 4).ok_or(Malformed)?, info.get(64..80).map(text).unwrap_or_default()))
}

fn command_line(mut input: Cursor<'_>) -> Parsed<Vec<String>> {
    // hiperf writes one string where perf writes a list.
    input.clone().list(Cursor::string).or_else(|_| Ok(vec![input.string()?]))
}

impl Features {
    /// Whether the recording has the section.
    pub fn has(&self, feature: Feature) -> bool {
        self.sections.contains_key(&feature)
    }

    /// Decodes the sections that stand alone. Sections grow at the end, so bytes left over are no fault.
    pub(crate) fn decode(&mut self, feature: Feature, section: &[u8], endian: Endian) -> Parsed<()> {
        let input = &mut Cursor::new(section, endian);
        match feature {
            Feature::BUILD_ID => self.build_ids.extend(BuildIdEntry::parse_table(*input)?),
            Feature::HOSTNAME => self.hostname = Some(input.string()?),
            Feature::OSRELEASE => self.os_release = Some(input.string()?),
            Feature::VERSION => self.perf_version = Some(input.string()?),
            Feature::ARCH => self.arch = Some(input.string()?),
            Feature::NRCPUS => self.cpus = Some(CpuCounts { available: input.u32()?, online: input.u32()? }),
            Feature::CPUDESC => self.cpu_description = Some(input.string()?),
            Feature::CPUID => self.cpu_id = Some(input.string()?),
            Feature::TOTAL_MEM => self.total_memory = Some(input.u64()?),
            Feature::CMDLINE => self.command_line = command_line(*input)?,
            Feature::CPU_TOPOLOGY => {
                self.cpu_topology = Some(CpuTopology::parse(input, self.cpus.map_or(0, |cpus| cpus.available))?);
            }
            Feature::NUMA_TOPOLOGY => self.numa_nodes = input.list(NumaNode::parse)?,
            Feature::PMU_MAPPINGS => self.pmus = input.list(|input| Ok((input.u32()?, input.string()?)))?,
            Feature::GROUP_DESC => self.groups = input.list(group)?,
            Feature::AUXTRACE => {
                let count = input.u64()?;
                self.auxtrace_index = input.repeat(count, |input| Ok((input.u64()?, input.u64()?)))?;
            }
            Feature::CACHE => self.caches = (input.u32()?, input.list(Cache::parse)?).1,
            Feature::SAMPLE_TIME => self.sample_times = Some((input.u64()?, input.u64()?)),
            Feature::MEM_TOPOLOGY => self.memory_topology = Some(MemoryTopology::parse(input)?),
            Feature::CLOCKID => self.clock_resolution = Some(input.u64()?),
            Feature::DIR_FORMAT => self.directory_version = Some(input.u64()?),
            Feature::BPF_PROG_INFO => self.bpf_programs = input.list(bpf_program)?,
            Feature::BPF_BTF => self.btf_ids = input.list(|input| Ok((input.u32()?, input.sized32()?).0))?,
            Feature::COMPRESSED => {
                input.u32()?;
                self.compression = Some(Compression { kind: input.u32()?, level: input.u32()?, ratio: input.u32()? });
            }
            Feature::CPU_PMU_CAPS => self.cpu_pmu_capabilities = pairs(input)?,
            Feature::CLOCK_DATA => {
                let (_version, clock_id) = (input.u32()?, input.u32()?);
                self.clock = Some(ClockReference { clock_id, wall_time: input.u64()?, sample_time: input.u64()? });
            }
            Feature::HYBRID_TOPOLOGY => self.hybrid_cpus = pairs(input)?,
            Feature::PMU_CAPS => {
                self.pmu_capabilities = input.list(|input| {
                    let capabilities = pairs(input)?;
                    Ok((input.string()?, capabilities))
                })?;
            }
            Feature::E_MACHINE => self.elf_machine = Some((input.u32()?, input.u32()?)),
            Feature::CLN_SIZE => self.cache_line_size = Some(input.u32()?),
            Feature::SIMPLEPERF_META_INFO => {
                while !until_nul(input.rest).is_empty() {
                    self.recorder_notes.push((text(input.c_string()?), text(input.c_string()?)));
                }
            }
            Feature::HIPERF_WORKLOAD => self.recorder_notes.push(("workload".into(), input.string()?)),
            Feature::HIPERF_DATE => self.recorder_notes.push(("date".into(), input.string()?)),
            _ => {}
        }
        Ok(())
    }
}
