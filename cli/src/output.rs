//! Where results go: standard output, or a file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use anyhow::{Context, Result};
use perfdig_analyses::Error;
#[cfg(unix)]
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

const BUFFER_SIZE: usize = 128 << 10;

/// A buffered destination that threads can share.
pub type Out = BufWriter<File>;

/// Standard output as a file. The standard handle searches all that is written for line ends.
fn stdout() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    handle.map(File::from)
}

fn fill<T>(file: File, write: impl FnOnce(&mut Out) -> Result<T>) -> Result<T> {
    let mut out = BufWriter::with_capacity(BUFFER_SIZE, file);
    let result = write(&mut out)?;
    out.flush().map_err(Error::Write)?;
    Ok(result)
}

/// Runs `write` on standard output.
pub fn to_stdout<T>(write: impl FnOnce(&mut Out) -> Result<T>) -> Result<T> {
    let stdout = stdout()?;
    // A larger pipe means fewer handovers to its reader. Anything else refuses, which does no harm.
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(&stdout, 1 << 20);
    fill(stdout, write)
}

/// Who may read a new file.
#[derive(Clone, Copy)]
pub enum Access {
    /// Whoever the umask lets.
    Usual,
    /// Only its owner.
    Private,
}

/// Runs `write` on a file that takes the place of `path` once it is complete. `-` is standard output.
///
/// A path that is one of `inputs` is refused.
pub fn to_file<T>(
    path: &Path,
    inputs: &[&Path],
    access: Access,
    write: impl FnOnce(&mut Out) -> Result<T>,
) -> Result<T> {
    if path == Path::new("-") {
        return to_stdout(write);
    }
    let cannot_write = || format!("cannot write {}", path.display());
    // Links are followed, so that the file behind one is replaced and the link stays.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    if inputs.iter().filter_map(|input| fs::canonicalize(input).ok()).any(|input| target.starts_with(input)) {
        return Err(Error::Usage(format!("{} is the input; choose another output", path.display())).into());
    }
    // A device or a FIFO is written to, never replaced.
    if fs::metadata(&target).is_ok_and(|found| !found.is_file()) {
        return fill(File::create(&target).with_context(cannot_write)?, write);
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(match access {
        Access::Usual => 0o666,
        Access::Private => 0o600,
    }));
    #[cfg(not(unix))]
    let _ = access;
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let (file, partial) = builder.prefix(".perfdig-").tempfile_in(folder).with_context(cannot_write)?.into_parts();
    let _guard = RemovedOnSignal::new(&partial);
    let result = fill(file, write)?;
    partial.persist(&target).with_context(cannot_write)?;
    Ok(result)
}

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While this lives, Ctrl+C or a request to end removes a file or folder before the program ends.
pub struct RemovedOnSignal(PathBuf);

impl RemovedOnSignal {
    pub fn new(path: &Path) -> Self {
        static WATCH: Once = Once::new();
        WATCH.call_once(watch_signals);
        unfinished().push(path.to_owned());
        Self(path.to_owned())
    }
}

impl Drop for RemovedOnSignal {
    fn drop(&mut self) {
        unfinished().retain(|path| *path != self.0);
    }
}

fn watch_signals() {
    #[cfg(unix)]
    if let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP]) {
        std::thread::spawn(move || {
            for signal in signals.forever() {
                let paths = unfinished();
                for path in paths.iter() {
                    // The program is ending, so there is nothing to do about a failure.
                    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
                }
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    }
}
