//! The files that a debug file refers to: dwz's shared file, and split DWARF.

use super::{Binary, ElfFile};
use crate::elf::Elf;
use crate::locate::{Query, Standing, file_path, split_path};

pub(super) fn supplementary_file(binary: &Binary) -> Option<Elf> {
    let debug = binary.dwarf_file()?;
    let (path, id) = debug.supplementary_link()?;
    let paths = [resolve(split_path(file_path(&binary.identity)).0, path)];
    // A relative path counts from where the debug file really is, and not from a link to it.
    let real =
        debug.file.path.canonicalize().ok().and_then(|real| ElfFile { path: real, ..debug.file.clone() }.sibling(path));
    let near = real.and_then(Elf::parse).filter(|elf| elf.id == Some(id));
    near.or_else(|| binary.places.builds(id, &paths, false).next())
}

pub(super) fn dwarf_packages(binary: &Binary) -> Vec<ElfFile> {
    named(binary, &[file_path(&binary.identity), b".dwp"].concat())
}

pub(super) fn split_dwarf_files(binary: &Binary, directory: Option<&[u8]>, name: &[u8]) -> Vec<ElfFile> {
    named(binary, &resolve(directory.unwrap_or_default(), name))
}

/// The ELF files that may be the one that lay at `path`.
fn named(binary: &Binary, path: &[u8]) -> Vec<ElfFile> {
    let name = split_path(path).1;
    let beside_recorded = [split_path(file_path(&binary.identity)).0, name].concat();
    let offers = [path, &beside_recorded].map(|path| binary.places.offers(Standing::Ambient, Query::Name(path)));
    let near = binary.dwarf_file().and_then(|debug| debug.file.sibling(name));
    let mut files: Vec<ElfFile> = Vec::new();
    for file in offers.into_iter().flatten().chain(near) {
        if file.bytes.starts_with(crate::elf::MAGIC) && files.iter().all(|known| known.path != file.path) {
            files.push(file);
        }
    }
    files
}

fn resolve(folder: &[u8], path: &[u8]) -> Vec<u8> {
    if path.starts_with(b"/") { path.to_vec() } else { [folder, b"/", path].concat() }
}
