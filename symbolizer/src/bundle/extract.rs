//! Writes a bundle out as a build-id cache that perf can use.
//!
//! Names come from the bundle, so they are stripped of anything that could climb out of the folder. No link is
//! followed, and no file is replaced: perf's own cache holds hard links to the system's binaries.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Bundle, sources};
use crate::elf::Elf;
use crate::locate::{Item, Role, id_link, is_jit_name, relative, split_path};
use crate::unfinished::RemovedOnSignal;

struct Target<'a> {
    root: &'a Path,
    bundle: &'a Bundle,
    written: usize,
}

impl Bundle {
    /// Writes the files under `folder`, and returns how many were not there before.
    pub fn extract(&self, folder: &Path) -> io::Result<usize> {
        fs::create_dir_all(folder)?;
        let mut target = Target { root: folder, bundle: self, written: 0 };
        for (name, bytes) in self.recording()?.iter().flat_map(|recording| recording.named()) {
            target.write(name.as_ref(), bytes)?;
        }
        let mut items: Vec<&Item> = self.items.iter().collect();
        // A build's folder is named after its binary's path, so that comes first.
        items.sort_by_key(|item| item.role);
        let mut folders = foldhash::HashMap::default();
        for item in items {
            let (Some(file), Some(path)) = (item.file(), item.paths.first()) else { continue };
            let name = split_path(path).1;
            match (item.role, item.id) {
                (Role::Binary | Role::Debug, Some(id))
                    if Elf::parse(file.clone()).is_none_or(|elf| elf.id != Some(id)) =>
                {
                    self.notes.add(format!("{} was left out: it is not the build that it is listed as", file.place()));
                }
                (Role::Binary | Role::Debug | Role::Kallsyms, Some(id)) => {
                    let build = folders.entry(id).or_insert_with(|| relative(path).join(id.to_string()));
                    target.write(&build.join(cache_name(item.role, name)), &file.bytes)?;
                    target.link(&id_link(id), build)?;
                }
                (Role::Binary | Role::Debug, None) => {
                    target.write(&Path::new("no-build-id").join(relative(path)), &file.bytes)?
                }
                (Role::Kallsyms, None) => target.write("kallsyms".as_ref(), &file.bytes)?,
                (Role::Jit, _) if is_jit_name(name) => target.write(&relative(name), &file.bytes)?,
                (Role::SplitDwarf, _) => {
                    let folder = Path::new("split-dwarf").join(super::content_key(&file.bytes));
                    target.write(&folder.join(relative(name)), &file.bytes)?;
                }
                (Role::Sources, _) => {
                    for (path, read) in sources::files(file.bytes).into_iter().flatten() {
                        let path = Path::new("sources").join(relative(path.as_bytes()));
                        read().map(|text| target.write(&path, &text)).transpose()?;
                    }
                }
                _ => {}
            }
        }
        Ok(target.written)
    }
}

fn cache_name(role: Role, recorded_name: &[u8]) -> &'static str {
    match role {
        Role::Debug => "debug",
        Role::Kallsyms => "kallsyms",
        _ if recorded_name.starts_with(b"[vdso") => "vdso",
        _ => "elf",
    }
}

impl Target<'_> {
    /// Makes the folders above `name`, and returns its full path.
    fn prepare(&self, name: &Path) -> io::Result<PathBuf> {
        let mut path = self.root.to_owned();
        for folder in name.parent().into_iter().flatten() {
            path.push(folder);
            if let Err(cause) = fs::create_dir(&path)
                && !path.symlink_metadata().is_ok_and(|found| found.is_dir())
            {
                return Err(io::Error::other(format!("cannot make the folder {}: {cause}", path.display())));
            }
        }
        Ok(self.root.join(name))
    }

    fn write(&mut self, name: &Path, bytes: &[u8]) -> io::Result<()> {
        let path = self.prepare(name)?;
        if path.symlink_metadata().is_ok() {
            if crate::locate::FoundFile::open(path.clone()).unwrap_or_default().bytes != bytes {
                self.bundle
                    .notes
                    .add(format!("{} was already there with other contents, and was kept", path.display()));
            }
            return Ok(());
        }
        let (mut file, _guard) = RemovedOnSignal::file_in(path.parent().unwrap_or(self.root), &Default::default())?;
        file.write_all(bytes)?;
        file.persist_noclobber(path)?;
        self.written += 1;
        Ok(())
    }

    /// Links `name`, which is two folders deep, to the folder `build`.
    fn link(&self, name: &Path, build: &Path) -> io::Result<()> {
        #[cfg(unix)]
        use std::os::unix::fs::symlink;
        #[cfg(windows)]
        use std::os::windows::fs::symlink_dir as symlink;
        let path = self.prepare(name)?;
        if path.symlink_metadata().is_ok() { Ok(()) } else { symlink(Path::new("../..").join(build), path) }
    }
}
