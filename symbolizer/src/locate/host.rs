//! What only the analysing machine's operating system can tell. Elsewhere than on Linux, nothing local is proved.

#[cfg(target_os = "linux")]
pub(crate) use linux::*;
#[cfg(not(target_os = "linux"))]
pub(crate) use other::*;

/// The running kernel.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct System {
    pub hostname: String,
    pub release: String,
    pub booted: std::time::SystemTime,
}

/// A process that runs in a container.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Contained {
    pub pid: i32,
    /// The pid that it has in there.
    pub inner_pid: i32,
    pub root: std::path::PathBuf,
    /// Equal for processes that see the same files.
    pub view: (std::path::PathBuf, u64, u64),
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::OsStr;
    use std::fs::{self, File, Metadata};
    use std::io;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
    use std::path::{Path, PathBuf};
    use std::time::{Duration, SystemTime};

    use bytes::Bytes;
    use object::NativeEndian;
    use object::elf::{ELF_NOTE_GNU, FileHeader32, NT_GNU_BUILD_ID};
    use object::read::elf::NoteIterator;
    use perfdig_parser::BuildId;
    use perfdig_parser::side::Inode;
    use rustix::fs::{OFlags, major, minor};

    use super::{Contained, System};

    pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
        OsStr::from_bytes(bytes).into()
    }

    pub fn open_without_waiting(path: &Path) -> io::Result<File> {
        File::options().read(true).custom_flags((OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32).open(path)
    }

    pub fn system() -> Option<System> {
        let (names, uptime) = (rustix::system::uname(), fs::read_to_string("/proc/uptime").ok()?);
        let uptime = Duration::try_from_secs_f64(uptime.split(' ').next()?.parse().ok()?).ok()?;
        Some(System {
            hostname: names.nodename().to_string_lossy().into_owned(),
            release: names.release().to_string_lossy().into_owned(),
            booted: SystemTime::now().checked_sub(uptime)?,
        })
    }

    /// How long after the boot a running process started.
    pub fn started(pid: i32) -> Option<Duration> {
        // That is the 22nd field, in hundredths of a second. The second is a name, which may hold anything.
        let fields = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let ticks: u64 = String::from_utf8_lossy(&fields).rsplit(") ").next()?.split(' ').nth(19)?.parse().ok()?;
        Some(Duration::from_millis(ticks.checked_mul(10)?))
    }

    /// The build id of the running kernel, or of one of its modules.
    pub fn running_id(module: Option<&str>) -> Option<BuildId> {
        let path =
            module.map_or("/sys/kernel/notes".into(), |name| format!("/sys/module/{name}/notes/.note.gnu.build-id"));
        let notes = fs::read(path).ok()?;
        let mut notes =
            NoteIterator::<FileHeader32<NativeEndian>>::new(NativeEndian, 4, &notes).ok()?.map_while(Result::ok);
        let note = notes.find(|note| note.name() == ELF_NOTE_GNU && note.n_type(NativeEndian) == NT_GNU_BUILD_ID)?;
        BuildId::new(note.desc())
    }

    /// The fields of the line in this process's list of maps that `is_wanted` picks.
    fn own_map(is_wanted: impl Fn(u64, &str) -> bool) -> Option<(u64, u64, Vec<String>)> {
        String::from_utf8_lossy(&fs::read("/proc/self/maps").ok()?).lines().find_map(|line| {
            let (start, end) = line.split_once(' ')?.0.split_once('-')?;
            let (start, end) = (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
            is_wanted(start, line).then(|| (start, end, line.split_whitespace().map(String::from).collect()))
        })
    }

    pub fn own_vdso() -> Option<Bytes> {
        let (start, end, _) = own_map(|_, line| line.ends_with(" [vdso]"))?;
        let mut image = vec![0; (end - start) as usize];
        File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, start).ok()?;
        Some(image.into())
    }

    /// Whether `file`, which is mapped as `bytes`, is the one that a map's record described.
    pub fn is_inode(file: &File, bytes: &[u8], inode: Inode) -> bool {
        let Ok(metadata) = file.metadata() else { return false };
        let recorded = (inode.major, inode.minor, inode.number);
        // On btrfs and overlayfs, `stat` gives another device than a map does.
        let is_mapped_so = || {
            let fields = own_map(|start, _| start == bytes.as_ptr().addr() as u64).unwrap_or_default().2;
            let expected = [format!("{:02x}:{:02x}", inode.major, inode.minor), inode.number.to_string()];
            fields.get(3..5) == Some(&expected[..])
        };
        // perf gives no generation for processes that were already running, and some file systems keep none.
        ((major(metadata.dev()), minor(metadata.dev()), metadata.ino()) == recorded || is_mapped_so())
            && (inode.generation == 0 || generation(file).is_none_or(|own| u64::from(own) == inode.generation))
    }

    #[allow(unsafe_code)]
    fn generation(file: &File) -> Option<u32> {
        use rustix::ioctl::{Opcode, Updater, ioctl, opcode};
        const FS_IOC_GETVERSION: Opcode = opcode::read::<std::ffi::c_long>(b'v', 1);
        let mut answer = [0u32; 2];
        // SAFETY: the file is a regular one, on which this request only writes an `int` to a buffer that has room for
        // a `long`. No safe interface gives the generation, without which a reused inode number would pass as proof.
        unsafe { ioctl(file, Updater::<FS_IOC_GETVERSION, _>::new(&mut answer)) }.ok()?;
        Some(answer[0])
    }

    /// Unlike the time of modification, this cannot be set back.
    pub fn last_change(metadata: &Metadata) -> Option<SystemTime> {
        let since_epoch = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec() as u32);
        SystemTime::UNIX_EPOCH.checked_add(since_epoch)
    }

    pub fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
        (one.dev(), one.ino()) == (other.dev(), other.ino())
    }

    pub fn is_owned_by_user_or_root(metadata: &Metadata) -> bool {
        [0, rustix::process::geteuid().as_raw()].contains(&metadata.uid())
    }

    pub fn standard_input() -> Option<Metadata> {
        fs::metadata("/proc/self/fd/0").ok()
    }

    /// `None` unless the process is running, and sees other files than this one does.
    pub fn contained(pid: i32) -> Option<Contained> {
        let view_of = |process: &Path| {
            let root = process.join("root").metadata().ok()?;
            Some((process.join("ns/mnt").read_link().ok()?, root.dev(), root.ino()))
        };
        let process = PathBuf::from(format!("/proc/{pid}"));
        let view = view_of(&process).filter(|view| Some(view) != view_of("/proc/self".as_ref()).as_ref())?;
        let status = fs::read_to_string(process.join("status")).unwrap_or_default();
        let pids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
        let inner_pid = pids.and_then(|pids| pids.split_whitespace().last()?.parse().ok()).unwrap_or(pid);
        Some(Contained { pid, inner_pid, root: process.join("root"), view })
    }
}

#[cfg(not(target_os = "linux"))]
mod other {
    use std::fs::{File, Metadata};
    use std::path::{Path, PathBuf};

    pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
        String::from_utf8_lossy(bytes).into_owned().into()
    }

    pub fn open_without_waiting(path: &Path) -> std::io::Result<File> {
        File::open(path)
    }

    pub fn system() -> Option<super::System> {
        None
    }

    pub fn started(_: i32) -> Option<std::time::Duration> {
        None
    }

    pub fn running_id(_: Option<&str>) -> Option<perfdig_parser::BuildId> {
        None
    }

    pub fn own_vdso() -> Option<bytes::Bytes> {
        None
    }

    pub fn is_inode(_: &File, _: &[u8], _: perfdig_parser::side::Inode) -> bool {
        false
    }

    pub fn last_change(_: &Metadata) -> Option<std::time::SystemTime> {
        None
    }

    pub fn is_same_file(_: &Metadata, _: &Metadata) -> bool {
        false
    }

    pub fn is_owned_by_user_or_root(_: &Metadata) -> bool {
        false
    }

    pub fn standard_input() -> Option<Metadata> {
        None
    }

    pub fn contained(_: i32) -> Option<super::Contained> {
        None
    }
}
