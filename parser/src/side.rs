//! The records between the samples: threads, maps, losses and context switches.

use crate::build_id::BuildId;
use crate::cursor::{Cursor, Endian, Malformed, Parsed, Words, until_nul};
use crate::record::{CpuMode, RecordKind};

/// Means a data map, an exec, a fork that perf made up, or a switch out, by the kind of record.
const MISC_13: u16 = 1 << 13;
/// Means a build id in a map, or a preemption.
const MISC_14: u16 = 1 << 14;
const MISC_LOST_TO_BPF_FILTER: u16 = 1 << 15;
const PROT_READ: u32 = 1;
const PROT_EXEC: u32 = 4;

/// The decoded body of a record other than a sample. Fields are named as in `perf_event_open(2)`.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug)]
pub enum SideRecord<'data> {
    /// `MMAP` or `MMAP2`.
    Mmap(Mmap<'data>),
    /// A thread got a name.
    Comm {
        pid: i32,
        tid: i32,
        name: &'data [u8],
        is_exec: bool,
    },
    /// A new thread or process. `was_running` marks perf's own records for those that it found alive.
    Fork {
        task: Task,
        was_running: bool,
    },
    Exit(Task),
    /// Records dropped from a full buffer.
    Lost {
        id: u64,
        records: u64,
    },
    /// Samples dropped, or rejected on purpose by a BPF filter.
    LostSamples {
        samples: u64,
        filtered: bool,
    },
    /// `THROTTLE`, or `UNTHROTTLE` if not `throttled`.
    Throttle {
        throttled: bool,
        time: u64,
        id: u64,
        stream_id: u64,
    },
    /// A context switch. CPU-wide records also give the pid and tid on the other side.
    Switch {
        out: bool,
        preempted: bool,
        other: Option<(i32, i32)>,
    },
    /// `links` holds a device and an inode for each kind of namespace.
    Namespaces {
        pid: i32,
        tid: i32,
        links: Words<'data>,
    },
    Ksymbol(Ksymbol<'data>),
    BpfEvent {
        kind: u16,
        flags: u16,
        id: u32,
    },
    Cgroup {
        id: u64,
        path: &'data [u8],
    },
    /// Hardware trace data became ready.
    Aux {
        offset: u64,
        size: u64,
        flags: u64,
    },
    ItraceStart {
        pid: i32,
        tid: i32,
    },
    /// The kernel patched its own code.
    TextPoke {
        address: u64,
        old: &'data [u8],
        new: &'data [u8],
    },
    /// The user part of earlier samples' call chains.
    DeferredCallchain {
        cookie: u64,
        addresses: Words<'data>,
    },
    /// A kind whose body this module does not decode.
    Other,
}

/// A thread and its parent.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub pid: i32,
    pub parent_pid: i32,
    pub tid: i32,
    pub parent_tid: i32,
}

/// Code that the kernel made or removed at run time, such as a BPF program.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug)]
pub struct Ksymbol<'data> {
    pub address: u64,
    pub length: u32,
    pub kind: u16,
    pub flags: u16,
    pub name: &'data [u8],
}

impl Ksymbol<'_> {
    /// Whether the code went away.
    pub fn is_removed(&self) -> bool {
        self.flags & 1 != 0
    }
}

/// Where a mapped file lay on the recording machine.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inode {
    pub major: u32,
    pub minor: u32,
    pub number: u64,
    pub generation: u64,
}

/// A new range in an address space.
#[derive(Clone, Copy, Debug)]
pub struct Mmap<'data> {
    /// The process, or -1 for the kernel.
    pub pid: i32,
    /// The thread that mapped it.
    pub tid: i32,
    /// Which kind of address space it is in.
    pub mode: CpuMode,
    /// Its first address.
    pub start: u64,
    /// Its length in bytes.
    pub length: u64,
    /// The file offset of `start`. For the kernel, the address of the symbol named after the `]` in `path`.
    pub file_offset: u64,
    /// Given by `MMAP2` records that have no build id.
    pub inode: Option<Inode>,
    /// Given by `MMAP2` records of `perf record --buildid-mmap`.
    pub build_id: Option<BuildId>,
    /// `PROT_*` bits. An `MMAP` record tells only whether it is executable.
    pub protection: u32,
    /// `MAP_*` bits; 0 in an `MMAP` record.
    pub flags: u32,
    /// The path as the process saw it.
    pub path: &'data [u8],
}

impl<'data> Mmap<'data> {
    /// Whether it can hold code.
    pub fn is_executable(&self) -> bool {
        self.protection & PROT_EXEC != 0
    }

    fn parse(kind: RecordKind, misc: u16, mut input: Cursor<'data>) -> Parsed<Self> {
        let mut map = Self {
            pid: input.i32()?,
            tid: input.i32()?,
            mode: CpuMode::from_misc(misc),
            start: input.u64()?,
            length: input.u64()?,
            file_offset: input.u64()?,
            inode: None,
            build_id: None,
            protection: if misc & MISC_13 == 0 { PROT_READ | PROT_EXEC } else { PROT_READ },
            flags: 0,
            path: &[],
        };
        if kind == RecordKind::MMAP2 {
            if misc & MISC_14 == 0 {
                let (major, minor) = (input.u32()?, input.u32()?);
                map.inode = Some(Inode { major, minor, number: input.u64()?, generation: input.u64()? });
            } else {
                let length = input.take(4)?[0];
                map.build_id = BuildId::new(input.take(20)?.get(..length.into()).ok_or(Malformed)?);
            }
            (map.protection, map.flags) = (input.u32()?, input.u32()?);
        }
        map.path = until_nul(input.rest);
        Ok(map)
    }
}

impl Task {
    fn parse(mut input: Cursor<'_>) -> Parsed<Self> {
        Ok(Self { pid: input.i32()?, parent_pid: input.i32()?, tid: input.i32()?, parent_tid: input.i32()? })
    }
}

impl<'data> SideRecord<'data> {
    /// Decodes `body`, the bytes after a record's header.
    pub fn parse(kind: RecordKind, misc: u16, body: &'data [u8], endian: Endian) -> Result<Self, Malformed> {
        let mut input = Cursor::new(body, endian);
        let (bit13, bit14) = (misc & MISC_13 != 0, misc & MISC_14 != 0);
        Ok(match kind {
            RecordKind::MMAP | RecordKind::MMAP2 => Self::Mmap(Mmap::parse(kind, misc, input)?),
            RecordKind::COMM => {
                Self::Comm { pid: input.i32()?, tid: input.i32()?, name: until_nul(input.rest), is_exec: bit13 }
            }
            RecordKind::FORK => Self::Fork { task: Task::parse(input)?, was_running: bit13 },
            RecordKind::EXIT => Self::Exit(Task::parse(input)?),
            RecordKind::LOST => Self::Lost { id: input.u64()?, records: input.u64()? },
            RecordKind::LOST_SAMPLES => {
                Self::LostSamples { samples: input.u64()?, filtered: misc & MISC_LOST_TO_BPF_FILTER != 0 }
            }
            RecordKind::THROTTLE | RecordKind::UNTHROTTLE => {
                let throttled = kind == RecordKind::THROTTLE;
                Self::Throttle { throttled, time: input.u64()?, id: input.u64()?, stream_id: input.u64()? }
            }
            RecordKind::SWITCH => Self::Switch { out: bit13, preempted: bit14, other: None },
            RecordKind::SWITCH_CPU_WIDE => {
                Self::Switch { out: bit13, preempted: bit14, other: Some((input.i32()?, input.i32()?)) }
            }
            RecordKind::NAMESPACES => {
                let (pid, tid, count) = (input.i32()?, input.i32()?, input.u64()?);
                Self::Namespaces { pid, tid, links: input.words(count.saturating_mul(2))? }
            }
            RecordKind::KSYMBOL => Self::Ksymbol(Ksymbol {
                address: input.u64()?,
                length: input.u32()?,
                kind: input.u16()?,
                flags: input.u16()?,
                name: until_nul(input.rest),
            }),
            RecordKind::BPF_EVENT => Self::BpfEvent { kind: input.u16()?, flags: input.u16()?, id: input.u32()? },
            RecordKind::CGROUP => Self::Cgroup { id: input.u64()?, path: until_nul(input.rest) },
            RecordKind::AUX => Self::Aux { offset: input.u64()?, size: input.u64()?, flags: input.u64()? },
            RecordKind::ITRACE_START => Self::ItraceStart { pid: input.i32()?, tid: input.i32()? },
            RecordKind::TEXT_POKE => {
                let (address, old, new) = (input.u64()?, input.u16()?, input.u16()?);
                Self::TextPoke { address, old: input.take(old.into())?, new: input.take(new.into())? }
            }
            RecordKind::CALLCHAIN_DEFERRED => {
                let (cookie, count) = (input.u64()?, input.u64()?);
                Self::DeferredCallchain { cookie, addresses: input.words(count)? }
            }
            _ => Self::Other,
        })
    }
}
