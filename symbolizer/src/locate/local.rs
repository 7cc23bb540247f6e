//! Proves that something on this machine is what ran, where no build id can.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use foldhash::HashSet;
use perfdig_parser::side::Inode;
use perfdig_parser::{BuildId, Header, input};

use super::file::{FoundFile, open_regular, relative};
use super::host::{self, Contained, System};
use super::{Notes, SymbolOptions};
use crate::elf::Elf;

const GONE: &str = "no build id was recorded, and the file is gone";
/// How far the samples' clock may have run ahead of the time since boot.
const CLOCK_DRIFT: Duration = Duration::from_secs(600);

/// How long after its last sample perf may still be reading build ids.
const FINISHING: Duration = Duration::from_secs(2);
/// A file that was written within this time, and at least this fast, is taken for a copy of a recording.
const COPYING: Duration = Duration::from_millis(20);
const COPIED_BYTES_A_SECOND: f64 = 200e6;

/// Whether an id from the recording's table is that of the file that was mapped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ListedId {
    /// Nothing speaks against it.
    Good,
    /// Another file was at the path all along, as when a container ran. perf read the right one only if that still ran.
    Doubtful,
    /// Another file took the path during the recording, or the file was overwritten after it was mapped.
    Wrong,
}

/// This machine, as it relates to one recording.
pub(crate) struct Local {
    /// `None` unless the recording was made here.
    system: Option<System>,
    is_same_release: bool,
    /// When the recording began, at the latest. For a pipe or a copy, this is known once a record has been seen.
    began: OnceLock<Option<SystemTime>>,
    times: Times,
    /// The times of the first sample and of the last.
    sample_times: Option<(u64, u64)>,
    containers: Vec<Contained>,
    build_id_cache: Option<PathBuf>,
    running_kernel: OnceLock<Option<BuildId>>,
}

impl Local {
    /// `file` is the recording's own. `is_packed` says that it is a copy in a bundle or archive, which proves nothing.
    pub fn new(header: &Header, file: Option<&Path>, is_packed: bool, options: &SymbolOptions) -> Self {
        let features = &header.features;
        let system = host::system().filter(|system| !is_packed && features.hostname.as_ref() == Some(&system.hostname));
        let times = Times::of(header, file);
        Self {
            is_same_release: system
                .as_ref()
                .is_some_and(|system| features.os_release.as_ref() == Some(&system.release)),
            system,
            began: times.began.filter(|_| !times.is_of_copy).map_or_else(OnceLock::new, |began| Some(began).into()),
            times,
            sample_times: features.sample_times.filter(|&(_, last)| last != 0),
            containers: options.processes.iter().copied().filter_map(host::contained).collect(),
            build_id_cache: options.buildid_dir.clone().or_else(super::home_cache),
            running_kernel: OnceLock::new(),
        }
    }

    /// A pipe or a copy has no date, but its samples' clock counts from a boot, which was this one at the latest.
    #[inline]
    pub fn note_time(&self, time: u64) {
        self.began.get_or_init(|| self.in_this_boot(time).into_iter().chain(self.times.began).min());
    }

    fn in_this_boot(&self, sample_time: u64) -> Option<SystemTime> {
        let time = self.system.as_ref()?.booted.checked_add(Duration::from_nanos(sample_time))?;
        Some(time).filter(|&time| time < SystemTime::now() + CLOCK_DRIFT)
    }

    fn began(&self) -> Option<SystemTime> {
        self.began.get().copied().flatten().or(self.times.began)
    }

    /// What this machine tells about an id from the recording's table, which perf read from `path` when it ended.
    pub fn judge_listed_id(&self, path: &[u8], inode: Inode, first_mapped: Option<u64>) -> ListedId {
        let judge = || {
            let file = open_regular(&Path::new("/").join(relative(path))).filter(|_| self.is_same_boot())?;
            let metadata = file.metadata().ok()?;
            let finished = self.sample_times.and_then(|(_, last)| self.in_this_boot(last)).map(|last| last + FINISHING);
            let ended = self.times.ended.into_iter().chain(finished).min()?;
            // A file that came later is not the one that perf read, and says nothing.
            let born = metadata.created().ok().filter(|&born| born <= ended)?;
            let is_mapped_one = |file| input::map(file).is_ok_and(|bytes| host::is_inode(file, &bytes, inode));
            let contained = self.roots().skip(1).filter_map(|root| open_regular(&root.join(relative(path))));
            if is_mapped_one(&file) {
                let overwritten = metadata.modified().ok().filter(|&written| written <= ended)?;
                return (self.latest_wall_time(first_mapped?)? < overwritten).then_some(ListedId::Wrong);
            }
            if contained.collect::<Vec<_>>().iter().any(is_mapped_one) {
                return None;
            }
            Some(if born > self.began()? { ListedId::Wrong } else { ListedId::Doubtful })
        };
        judge().unwrap_or(ListedId::Good)
    }

    /// The latest that a time on the samples' clock can have been. What was there from the start has the time 0.
    fn latest_wall_time(&self, time: u64) -> Option<SystemTime> {
        let (first, last) = self.sample_times?;
        self.times.ended?.checked_sub(Duration::from_nanos(last.saturating_sub(time.max(first))))
    }

    /// Whether the kernel that recorded is still running.
    pub fn is_same_boot(&self) -> bool {
        self.is_same_release
            && self.system.as_ref().zip(self.began()).is_some_and(|(system, began)| system.booted < began)
    }

    /// This machine's root, then those of containers that recorded processes still run in.
    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        let mut seen = HashSet::default();
        let distinct = self.containers.iter().filter(move |process| seen.insert(&process.view));
        [Path::new("/")].into_iter().chain(distinct.map(|process| &*process.root))
    }

    /// Whether the running kernel is the build that recorded.
    pub fn runs_kernel(&self, recorded: Option<BuildId>) -> bool {
        recorded.map_or_else(|| self.is_same_boot(), |id| self.running_kernel() == Some(id))
    }

    pub fn running_kernel(&self) -> Option<BuildId> {
        *self.running_kernel.get_or_init(|| host::running_id(None))
    }

    /// The file at a recorded path if it is the very one that was mapped, or else why not.
    pub fn mapped_file(&self, path: &[u8], inode: Option<Inode>) -> Result<Elf, &'static str> {
        let inode = inode
            .filter(|_| self.system.is_some())
            .ok_or("no build id was recorded, and no named place has the path")?;
        let mut reason = GONE;
        for root in self.roots() {
            match self.prove(root.join(relative(path)), inode) {
                Ok(elf) => return Ok(elf),
                Err(GONE) => {}
                Err(other) => reason = other,
            }
        }
        Err(reason)
    }

    fn prove(&self, path: PathBuf, inode: Inode) -> Result<Elf, &'static str> {
        let file = open_regular(&path).ok_or(GONE)?;
        let (metadata, bytes) = file.metadata().ok().zip(input::map(&file).ok()).ok_or(GONE)?;
        if !host::is_inode(&file, &bytes, inode) {
            return Err("no build id was recorded, and the file has been replaced");
        }
        let elf = Elf::parse(FoundFile { bytes, path }).ok_or("not an ELF file")?;
        let is_earlier = |time: Option<SystemTime>| time.zip(self.began()).is_some_and(|(time, began)| time <= began);
        let was_only_linked = || is_earlier(metadata.modified().ok()) && self.is_linked_into_cache(&elf, &metadata);
        let is_unchanged = is_earlier(host::last_change(&metadata)) || was_only_linked();
        is_unchanged.then_some(elf).ok_or("no build id was recorded, and the file changed after the recording began")
    }

    /// perf caches a binary by linking to it, which counts as a change.
    fn is_linked_into_cache(&self, elf: &Elf, metadata: &Metadata) -> bool {
        let Some((cache, id)) = self.build_id_cache.as_ref().zip(elf.id) else { return false };
        let cached = cache.join(super::folder::id_link(id)).join("elf").metadata();
        cached.is_ok_and(|cached| host::is_same_file(&cached, metadata))
    }

    /// The JIT file that process `pid` wrote at `path`. Pids are reused, and anyone can write to `/tmp`.
    pub fn jit_file(&self, path: &[u8], pid: i32, notes: &Notes) -> Option<FoundFile> {
        let contained =
            self.containers.iter().find(|process| process.pid == pid).map(|Contained { root, inner_pid, .. }| {
                let is_map = path == format!("/tmp/perf-{pid}.map").as_bytes();
                root.join(if is_map { format!("tmp/perf-{inner_pid}.map").into() } else { relative(path) })
            });
        contained.into_iter().chain([Path::new("/").join(relative(path))]).find_map(|path| {
            let file = self.system.as_ref().and_then(|_| open_regular(&path))?;
            if let Some(doubt) = self.doubt_about_jit_file(&path, &file.metadata().ok()?, pid) {
                notes.add(format!(
                    "{} was not used: {doubt}; if it is right, name it with --symbols-from",
                    path.display()
                ));
                return None;
            }
            Some(FoundFile { bytes: input::map(&file).ok()?, path })
        })
    }

    fn doubt_about_jit_file(&self, path: &Path, metadata: &Metadata, pid: i32) -> Option<&'static str> {
        let booted = self.system.as_ref().filter(|_| self.is_same_boot()).map(|system| system.booted);
        let (written, started) =
            (metadata.modified().ok(), booted.and_then(|booted| booted.checked_add(host::started(pid)?)));
        // `perf inject` writes its files long after the last sample, but before the recording that names them.
        let ended = if path.extension() == Some("so".as_ref()) { self.times.written } else { self.times.ended };
        let is_in_time = |time: Option<SystemTime>| ended.is_none_or(|ended| time.is_some_and(|time| time <= ended));
        // Anyone can make a link to a file of root's.
        let is_own_link = path.symlink_metadata().is_ok_and(|link| host::is_owned_by_user_or_root(&link));
        if !is_own_link || !host::is_owned_by_user_or_root(metadata) {
            Some("it belongs to another user")
        } else if booted.zip(written).is_some_and(|(booted, written)| written < booted) {
            Some("it is from an earlier boot")
        } else if !is_in_time(metadata.created().ok().or(written)) && !is_in_time(started) {
            Some("it was written after the recording, perhaps by a later process with that pid")
        } else {
            None
        }
    }
}

/// When a recording began and ended, at the latest. A pipe tells neither, unless it has clock data.
struct Times {
    began: Option<SystemTime>,
    ended: Option<SystemTime>,
    /// When its file was last written.
    written: Option<SystemTime>,
    /// Whether these are only the times at which the file was copied here.
    is_of_copy: bool,
}

impl Times {
    fn of(header: &Header, recording: Option<&Path>) -> Self {
        let file = recording
            .map_or_else(host::standard_input, |path| path.join("data").metadata().or_else(|_| path.metadata()).ok());
        let file = file.filter(Metadata::is_file);
        let copying =
            COPYING + Duration::from_secs_f64(file.as_ref().map_or(0, Metadata::len) as f64 / COPIED_BYTES_A_SECOND);
        let written = file.as_ref().and_then(|file| file.modified().ok());
        // A copy that keeps its time of modification is younger than the recording's end.
        let born = file.and_then(|file| file.created().ok()).into_iter().chain(written).min();
        let clock = header.features.clock;
        let began = clock.and_then(|clock| SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(clock.wall_time)));
        let last_sample = clock.zip(header.features.sample_times).and_then(|(clock, (_, last))| {
            began?.checked_add(Duration::from_nanos(last.checked_sub(clock.sample_time)?))
        });

        let is_of_copy = began.is_none() && born.zip(written).is_some_and(|(born, written)| written <= born + copying);
        Self { began: began.or(born), ended: last_sample.or(written), written, is_of_copy }
    }
}
