//! What all records share: a kind, flags, and the event, thread and time that they belong to.

use crate::cursor::{Endian, Malformed};
use crate::side::SideRecord;

/// The `type` in a record's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordKind(pub u32);

macro_rules! kinds {
    ($($name:ident = $number:literal,)*) => {
        #[allow(missing_docs)]
        impl RecordKind {
            $(pub const $name: Self = Self($number);)*

            /// perf's name without `PERF_RECORD_`, or `None` for a kind that perf does not write.
            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($number => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

kinds! {
    MMAP = 1, LOST = 2, COMM = 3, EXIT = 4, THROTTLE = 5, UNTHROTTLE = 6, FORK = 7, READ = 8, SAMPLE = 9,
    MMAP2 = 10, AUX = 11, ITRACE_START = 12, LOST_SAMPLES = 13, SWITCH = 14, SWITCH_CPU_WIDE = 15,
    NAMESPACES = 16, KSYMBOL = 17, BPF_EVENT = 18, CGROUP = 19, TEXT_POKE = 20, AUX_OUTPUT_HW_ID = 21,
    CALLCHAIN_DEFERRED = 22,
    ATTR = 64, EVENT_TYPE = 65, TRACING_DATA = 66, BUILD_ID = 67, FINISHED_ROUND = 68, ID_INDEX = 69,
    AUXTRACE_INFO = 70, AUXTRACE = 71, AUXTRACE_ERROR = 72, THREAD_MAP = 73, CPU_MAP = 74, STAT_CONFIG = 75,
    STAT = 76, STAT_ROUND = 77, EVENT_UPDATE = 78, TIME_CONV = 79, FEATURE = 80, COMPRESSED = 81,
    FINISHED_INIT = 82, COMPRESSED2 = 83, BPF_METADATA = 84, SCHEDSTAT_CPU = 85, SCHEDSTAT_DOMAIN = 86,
}

impl RecordKind {
    pub(crate) const SIMPLEPERF_KALLSYMS: Self = Self(32769);
    pub(crate) const SIMPLEPERF_DSO: Self = Self(32770);
    pub(crate) const SIMPLEPERF_SYMBOL: Self = Self(32771);
    pub(crate) const SIMPLEPERF_SPLIT: Self = Self(32772);
    pub(crate) const SIMPLEPERF_SPLIT_END: Self = Self(32773);
    pub(crate) const SIMPLEPERF_EVENT_ID: Self = Self(32774);
    pub(crate) const SIMPLEPERF_TRACING_DATA: Self = Self(32777);

    /// Whether the kernel writes this kind. Only such records name an event and carry a time.
    #[inline]
    pub fn is_from_kernel(self) -> bool {
        self.0 < Self::ATTR.0
    }

    /// Whether perf or simpleperf is known to write this kind.
    pub fn is_known(self) -> bool {
        self.name().is_some() || self.is_from_simpleperf()
    }

    #[inline]
    pub(crate) fn is_from_simpleperf(self) -> bool {
        (32769..32790).contains(&self.0)
    }
}

/// The privilege level at which code ran. It picks the address space; the address itself never does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum CpuMode {
    /// The record does not say.
    #[default]
    Unknown,
    /// The host's kernel.
    Kernel,
    /// A process on the host.
    User,
    /// A hypervisor below the kernel.
    Hypervisor,
    /// A virtual machine's kernel.
    GuestKernel,
    /// A process in a virtual machine.
    GuestUser,
}

impl CpuMode {
    /// The mode in a record's `misc` flags, which is also this type's number.
    #[inline]
    pub fn from_misc(misc: u16) -> Self {
        match misc & 7 {
            1 => Self::Kernel,
            2 => Self::User,
            3 => Self::Hypervisor,
            4 => Self::GuestKernel,
            5 => Self::GuestUser,
            _ => Self::Unknown,
        }
    }

    /// Whether the code ran in a virtual machine.
    #[inline]
    pub fn is_guest(self) -> bool {
        matches!(self, Self::GuestKernel | Self::GuestUser)
    }

    /// The letter that perf shows before a symbol, as in `[k]`.
    pub fn mark(self) -> char {
        match self {
            Self::Kernel => 'k',
            Self::User => '.',
            Self::GuestKernel => 'g',
            Self::GuestUser => 'u',
            Self::Unknown | Self::Hypervisor => 'H',
        }
    }
}

/// One record, borrowed from a [`crate::Run`].
#[derive(Clone, Copy, Debug)]
pub struct Record<'data> {
    /// What it is.
    pub kind: RecordKind,
    /// The header's flags.
    pub misc: u16,
    /// Its event's index in [`crate::Events`]; 0 if it names none.
    pub event: usize,
    /// When it happened, in nanoseconds.
    pub time: Option<u64>,
    /// The process that was running, or -1.
    pub pid: i32,
    /// The thread that was running, or -1.
    pub tid: i32,
    /// The CPU that it happened on.
    pub cpu: Option<u32>,
    /// For a sample, the sampled address; 0 if it has none.
    pub ip: u64,
    /// For a sample, how many events it stands for. Where samples do not say, that is the event's fixed period.
    pub period: u64,
    /// The bytes after the header.
    pub body: &'data [u8],
}

impl<'data> Record<'data> {
    /// The privilege level that the record is about.
    #[inline]
    pub fn mode(&self) -> CpuMode {
        CpuMode::from_misc(self.misc)
    }

    /// Decodes a record other than a sample.
    pub fn side(&self, endian: Endian) -> Result<SideRecord<'data>, Malformed> {
        SideRecord::parse(self.kind, self.misc, self.body, endian)
    }
}
