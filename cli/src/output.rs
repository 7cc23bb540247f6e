//! Where results go: standard output, or a file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use perfdig_analyses::Error;
use perfdig_symbolizer::bundle::RecordingFiles;
pub use perfdig_symbolizer::unfinished::RemovedOnSignal;

use crate::progress;

const BUFFER_SIZE: usize = 128 << 10;

/// A buffered destination that threads can share.
pub type Out = BufWriter<Destination>;

/// Where the bytes go. The line of progress gives way to the first that may reach the screen.
pub struct Destination {
    file: File,
    /// Holds for a pipe too, which may lead to a pager.
    may_take_screen: bool,
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.may_take_screen) {
            progress::end();
        }
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Standard output as a file. The standard handle searches all that is written for line ends.
fn stdout() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    handle.map(File::from)
}

fn fill<T>(file: File, write: impl FnOnce(&mut Out) -> Result<T>) -> Result<T> {
    let may_take_screen = !file.metadata().is_ok_and(|found| found.is_file());
    let mut out = BufWriter::with_capacity(BUFFER_SIZE, Destination { file, may_take_screen });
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
    /// Whoever could read the file that it replaces, or else whoever the umask lets.
    Usual,
    /// Only its owner.
    Private,
}

/// Runs `write` on a file that takes the place of `path` once it is complete. `-` is standard output.
///
/// A file that is or lies in one of `inputs` is never replaced, and nor is any recording or binary.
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
    let replaced = fs::metadata(&target).ok();
    if let Some(replaced) = &replaced {
        // A device or a FIFO is written to, never replaced.
        if !replaced.is_file() {
            return fill(File::create(&target).with_context(cannot_write)?, write);
        }
        refuse_to_destroy(&target, inputs)
            .map_err(|what| Error::Usage(format!("{} is {what}; choose another output", path.display())))?;
        // With `-o /dev/stdout >> log`, replacing the file would lose what it holds.
        if is_same_file(&target, Path::new("/dev/stdout")) {
            return to_stdout(write);
        }
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(match access {
        Access::Usual => 0o666,
        Access::Private => 0o600,
    }));
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let (file, _guard) = RemovedOnSignal::file_in(folder, builder.prefix(".perfdig-")).with_context(cannot_write)?;
    let (file, partial) = file.into_parts();
    if let (Access::Usual, Some(replaced)) = (access, replaced) {
        // Some file systems have no permissions to set.
        let _ = file.set_permissions(replaced.permissions());
    }
    let result = fill(file, write)?;
    partial.persist(&target).with_context(cannot_write)?;
    Ok(result)
}

fn refuse_to_destroy(target: &Path, inputs: &[&Path]) -> Result<(), &'static str> {
    let is_input = |&input: &&Path| {
        let input = if input == Path::new("-") { Path::new("/dev/stdin") } else { input };
        is_same_file(input, target) || fs::canonicalize(input).is_ok_and(|input| target.starts_with(input))
    };
    if inputs.iter().any(is_input) {
        return Err("the input");
    }
    // Nothing that perfdig writes looks like these, so they are no earlier output. They may be read for symbols.
    let mut start = [0; 8];
    match File::open(target).and_then(|mut file| file.read_exact(&mut start)).map(|()| &start) {
        Ok(start) if RecordingFiles::has_magic(start) => Err("a recording"),
        Ok([0x7f, b'E', b'L', b'F', ..]) => Err("a binary"),
        _ => Ok(()),
    }
}

/// Finds hard links too, which comparing paths does not.
fn is_same_file(left: &Path, right: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path: &Path| {
        use std::os::unix::fs::MetadataExt;
        path.metadata().ok().map(|found| (found.dev(), found.ino()))
    };
    #[cfg(not(unix))]
    let identity = |path: &Path| path.canonicalize().ok();
    identity(left).is_some_and(|left| Some(left) == identity(right))
}
