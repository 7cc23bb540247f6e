//! Source bundles: the source files of one binary, in symbolic's format.

use std::collections::BTreeMap;
use std::io::{self, Cursor};

use bytes::Bytes;
use serde::Deserialize;
use symbolic_debuginfo::sourcebundle::{SourceBundleWriter, SourceFileInfo, SourceFileType};

use super::zip::Zip;
use crate::binary::Binary;
use crate::locate::{FoundFile, Item, Places, Query, Role, Standing};

/// No source file, and no list of them, is larger.
const MAX_SIZE: u64 = 64 << 20;

#[derive(Deserialize)]
struct Listing {
    files: BTreeMap<String, Listed>,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(default)]
    path: String,
}

/// What a binary's source bundle is called.
fn name(binary: &Binary) -> Option<String> {
    let key = match binary.build_id() {
        // Recorders differ in whether they pad an id.
        Some(id) => format!("{:0<40}", id.to_string()),
        None => super::content_key(&binary.code_file()?.bytes),
    };
    Some(format!("{key}.src.zip"))
}

/// A source bundle of those `paths` that can be had, and how many those are.
pub(super) fn pack(binary: &Binary, paths: &[&str]) -> io::Result<Option<(Item, usize)>> {
    let Some(name) = name(binary) else { return Ok(None) };
    let (mut out, mut count) = (Cursor::new(Vec::new()), 0);
    let mut writer = SourceBundleWriter::start(&mut out).map_err(io::Error::other)?;
    if let Some(id) = binary.build_id() {
        writer.set_attribute("code_id", id.to_string());
    }
    for &path in paths {
        let text = binary.source_file(path).or_else(|| Some(FoundFile::open(path.into())?.bytes));
        let Some(text) = text.filter(|text| text.len() as u64 <= MAX_SIZE && !text.contains(&0)) else { continue };
        let mut info = SourceFileInfo::new();
        info.set_ty(SourceFileType::Source);
        info.set_path(path.to_owned());
        let member = crate::locate::relative(path.as_bytes());
        writer
            .add_file(member.to_string_lossy(), String::from_utf8_lossy(&text).as_bytes(), info)
            .map_err(io::Error::other)?;
        count += 1;
    }
    writer.finish().map_err(io::Error::other)?;
    let file = FoundFile { bytes: out.into_inner().into(), path: name.clone().into() };
    Ok((count > 0).then(|| (Item::new(Role::Sources, binary.build_id(), name.into(), file), count)))
}

/// The files of a source bundle: each one's path, and a way to read it.
///
/// symbolic's own reader sets no limit on how far a member expands.
pub(super) fn files(bundle: Bytes) -> Option<impl Iterator<Item = (String, impl FnOnce() -> Option<Bytes>)>> {
    let zip = Zip::open(bundle).ok()?;
    let listing: Listing = serde_json::from_slice(&zip.member("manifest.json", MAX_SIZE).ok()?.check().ok()?).ok()?;
    Some(listing.files.into_iter().map(move |(member, Listed { path })| {
        let zip = zip.clone();
        (path, move || zip.member(&member, MAX_SIZE).ok()?.check().ok())
    }))
}

pub(crate) fn find(binary: &Binary, places: &Places, path: &str) -> Option<Bytes> {
    let name = name(binary)?;
    let bundles = places.offers(Standing::Beside, Query::Name(name.as_bytes()));
    let mut packed = bundles.filter_map(|bundle| files(bundle.bytes)).flatten().filter(|(own, _)| own == path);
    let download = || Some(places.offers(Standing::Ambient, Query::Source(binary.build_id()?, path)).next()?.bytes);
    packed.find_map(|(_, read)| read()).or_else(download)
}
