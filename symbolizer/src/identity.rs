//! What a recording tells about a binary, and perf's names for it.

use std::ops::Range;

use perfdig_parser::BuildId;
use perfdig_parser::side::Inode;

/// What kind of thing was mapped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum BinaryKind {
    /// A file in a process.
    File,
    /// The code that the kernel puts in every process.
    Vdso,
    /// A kernel's image.
    Kernel {
        /// A symbol and the address that it ran at, which together give the kernel's random shift.
        reference: Option<(String, u64)>,
        /// The length of its map.
        length: u64,
    },
    /// A kernel module.
    Module {
        /// Where it was loaded.
        addresses: Range<u64>,
    },
    /// One function that the kernel generated, such as a BPF program. The path is its name.
    KernelGenerated {
        /// Its length in bytes.
        length: u32,
    },
    /// Executable memory with no file, which `perf-PID.map` may name.
    PerfMap {
        /// The process that mapped it.
        pid: i32,
    },
    /// The code in a `jit-PID.dump` file.
    JitDump {
        /// The process that mapped the file.
        pid: i32,
    },
    /// Data with no file: the heap, a stack or anonymous memory.
    Anonymous,
}

/// Everything that tells one binary from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    /// What it is.
    pub kind: BinaryKind,
    /// As `perf script` shows it: the recorded path, `[kernel.kallsyms]` or `/tmp/perf-PID.map`.
    pub path: Vec<u8>,
    /// From the map's record, or else from the recording's table.
    pub build_id: Option<BuildId>,
    /// Where the file lay, if its map's record says.
    pub inode: Option<Inode>,
    /// For a guest's kernel or module, the process that runs the guest.
    pub guest: Option<i32>,
}

impl Identity {
    /// The last part of the path.
    pub fn file_name(&self) -> &[u8] {
        self.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// For a `jitted-PID-INDEX.so` of `perf inject --jit`, the process that generated its function.
    pub(crate) fn injected_for(&self) -> Option<i32> {
        let numbers = str::from_utf8(self.file_name()).ok()?.strip_prefix("jitted-")?.strip_suffix(".so")?;
        numbers.split_once('-').filter(|(_, index)| index.parse::<u64>().is_ok())?.0.parse().ok()
    }

    /// The name in `perf report`'s `Shared Object` column.
    pub fn short_name(&self) -> String {
        let name = String::from_utf8_lossy(self.file_name());
        match self.kind {
            BinaryKind::PerfMap { pid } => format!("[JIT] tid {pid}"),
            BinaryKind::Kernel { .. } if self.path.starts_with(b"/") => "[kernel.vmlinux]".into(),
            BinaryKind::Module { .. } => {
                let stem = [".ko", ".ko.gz", ".ko.xz", ".ko.zst"].iter().find_map(|suffix| name.strip_suffix(suffix));
                stem.map_or(name.to_string(), |stem| format!("[{stem}]")).replace('-', "_")
            }
            _ => name.into_owned(),
        }
    }
}
