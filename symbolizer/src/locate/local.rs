//! Proves that something on this machine is what ran, where no build id can.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use foldhash::HashSet;
use perfdig_parser::side::Inode;
use perfdig_parser::{BuildId, Header, input};

use super::SymbolOptions;
use super::file::{FoundFile, open_regular, relative};
use super::host::{self, Contained, System};
use crate::elf::Elf;

const GONE: &str = "no build id was recorded, and the file is gone";
/// How far the samples' clock may have run ahead of the time since boot.
const CLOCK_DRIFT: Duration = Duration::from_secs(600);

/// This machine, as it relates to one recording.
pub(crate) struct Local {
    /// `None` unless the recording was made here.
    system: Option<System>,
    is_same_release: bool,
    /// When the recording began, at the latest. For a pipe, this is known once its first record has been seen.
    began: OnceLock<Option<SystemTime>>,
    ended: Option<SystemTime>,
    containers: Vec<Contained>,
    build_id_cache: Option<PathBuf>,
    running_kernel: OnceLock<Option<BuildId>>,
}

impl Local {
    /// `file` is the recording's own. `is_packed` says that it is a copy in a bundle or archive, which proves nothing.
    pub fn new(header: &Header, file: Option<&Path>, is_packed: bool, options: &SymbolOptions) -> Self {
        let features = &header.features;
        let system = host::system().filter(|system| !is_packed && features.hostname.as_ref() == Some(&system.hostname));
        let (began, ended) = recording_times(header, file);
        Self {
            is_same_release: system
                .as_ref()
                .is_some_and(|system| features.os_release.as_ref() == Some(&system.release)),
            system,
            began: began.map_or_else(OnceLock::new, |began| Some(began).into()),
            ended,
            containers: options.processes.iter().copied().filter_map(host::contained).collect(),
            build_id_cache: options.buildid_dir.clone().or_else(super::home_cache),
            running_kernel: OnceLock::new(),
        }
    }

    /// A pipe has no date, but its samples' clock counts from a boot, which was this one at the latest.
    #[inline]
    pub fn note_time(&self, time: u64) {
        self.began.get_or_init(|| {
            let began = self.system.as_ref()?.booted.checked_add(Duration::from_nanos(time))?;
            Some(began).filter(|&began| began < SystemTime::now() + CLOCK_DRIFT)
        });
    }

    fn began(&self) -> Option<SystemTime> {
        *self.began.get()?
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
    pub fn jit_file(&self, path: &[u8], pid: i32) -> Option<FoundFile> {
        let contained =
            self.containers.iter().find(|process| process.pid == pid).map(|Contained { root, inner_pid, .. }| {
                let is_map = path == format!("/tmp/perf-{pid}.map").as_bytes();
                root.join(if is_map { format!("tmp/perf-{inner_pid}.map").into() } else { relative(path) })
            });
        contained.into_iter().chain([Path::new("/").join(relative(path))]).find_map(|path| {
            let file = self.system.as_ref().and_then(|_| open_regular(&path))?;
            // Anyone can make a link to a file of root's.
            path.symlink_metadata().ok().filter(host::is_owned_by_user_or_root)?;
            let metadata = file.metadata().ok().filter(host::is_owned_by_user_or_root)?;
            let born = metadata.created().or_else(|_| metadata.modified()).ok()?;
            let is_in_time = self.ended.is_none_or(|ended| born <= ended);
            Some(FoundFile { bytes: input::map(&file).ok().filter(|_| is_in_time)?, path })
        })
    }
}

/// When a recording began and ended, at the latest. A pipe tells neither, unless it has clock data.
fn recording_times(header: &Header, recording: Option<&Path>) -> (Option<SystemTime>, Option<SystemTime>) {
    let file = recording
        .map_or_else(host::standard_input, |path| path.join("data").metadata().or_else(|_| path.metadata()).ok());
    let file = file.filter(Metadata::is_file);
    let written = file.as_ref().and_then(|file| file.modified().ok());
    // A copy that keeps its time of modification is younger than the recording's end.
    let born = file.and_then(|file| file.created().ok()).into_iter().chain(written).min();
    let clock = header.features.clock;
    let began = clock.and_then(|clock| SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(clock.wall_time)));
    let last_sample = clock
        .zip(header.features.sample_times)
        .and_then(|(clock, (_, last))| began?.checked_add(Duration::from_nanos(last.checked_sub(clock.sample_time)?)));
    (began.or(born), last_sample.or(written))
}
