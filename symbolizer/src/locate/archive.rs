//! Lists what a `perf archive` file holds, or any other tar of a build-id cache or a sysroot.

use std::io::ErrorKind;
use std::path::Path;

use bytes::Bytes;
use perfdig_parser::archive::{self, CacheName, Packing};

use super::cache::{self, Draft};
use super::file::{FoundFile, Limited, expansion_limit, split_path};
use super::shelf::{Item, Role};
use super::store::Notes;

/// The name under which `perf archive --all` wraps the archive proper.
const INNER_ARCHIVE: &[u8] = b"perf.symbols.tar.bz2";

/// The symbol files among the `members` of the archive at `path`.
pub(crate) fn archive_items(path: &Path, mut members: Vec<archive::Member>, notes: &Notes) -> Vec<Item> {
    if let Some(inner) = members.iter().find(|member| split_path(&member.name).1 == INNER_ARCHIVE) {
        members.extend(archive_members(&FoundFile { bytes: inner.bytes.clone(), path: path.to_owned() }, notes));
    }
    members.into_iter().filter_map(|member| archive_item(path, member)).collect()
}

fn archive_item(archive: &Path, member: archive::Member) -> Option<Item> {
    let archive::Member { name, bytes } = member;
    let file = FoundFile { bytes, path: archive.join(super::file::relative(&name)) };
    let (role, id, path) = match CacheName::parse(name.strip_prefix(b".debug/").unwrap_or(&name)) {
        Some(CacheName { path, id, leaf: b"kallsyms" }) => (Role::Kallsyms, Some(id), path),
        Some(CacheName { path, id, leaf: b"" }) if path.ends_with(b"kallsyms]") => (Role::Kallsyms, Some(id), path),
        Some(CacheName { path, id, leaf: b"elf" | b"vdso" | b"" }) => (Role::Binary, Some(id), path),
        Some(CacheName { path, id, leaf: b"debug" }) => (Role::Debug, Some(id), path),
        _ if super::is_jit_name(split_path(&name).1) => (Role::Jit, None, name),
        _ if file.bytes.starts_with(crate::elf::MAGIC) => {
            let elf = crate::elf::Elf::parse(file.clone())?;
            (if elf.has_code { Role::Binary } else { Role::Debug }, elf.id, [b"/", &name[..]].concat())
        }
        _ => return None,
    };
    Some(Item::new(role, id, path, file))
}

/// The files in an archive. Damage costs the files from there on, and a note.
pub(crate) fn archive_members(file: &FoundFile, notes: &Notes) -> Vec<archive::Member> {
    let note =
        |cause: &dyn std::fmt::Display| notes.add(format!("{} could not be read in full: {cause}", file.place()));
    let (tar, outcome) = unpack(&file.bytes).unwrap_or_else(|cause| (Bytes::new(), Err(cause)));
    let (members, is_whole) = archive::members(&tar);
    match outcome {
        Err(cause) => note(&cause),
        Ok(()) if !is_whole => note(&"it is cut off or is not a tar file"),
        Ok(()) => {}
    }
    members
}

/// As much of the uncompressed tar as there is, and what stopped the rest.
fn unpack(packed: &Bytes) -> std::io::Result<(Bytes, std::io::Result<()>)> {
    let Some(packing) = Packing::detect(packed).filter(|&packing| packing != Packing::Plain) else {
        return Ok((packed.clone(), Ok(())));
    };
    let key = format!("archive-{:032x}", xxhash_rust::xxh3::xxh3_128(packed));
    if let Some(tar) = cache::get(&key) {
        return Ok((tar, Ok(())));
    }
    let unpack_to = |out: Draft| {
        let mut draft = Limited { out, room: expansion_limit(packed.len() as u64) };
        let outcome = match packing.unpack(packed, rayon::current_num_threads(), &mut draft) {
            Err(cause) if matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => Err(cause)?,
            outcome => outcome,
        };
        let tar = draft.out.bytes()?;
        if outcome.is_ok() {
            draft.out.keep(&key);
        }
        Ok((tar, outcome))
    };
    unpack_to(Draft::new()?).or_else(|_: std::io::Error| unpack_to(Draft::temporary()?))
}
