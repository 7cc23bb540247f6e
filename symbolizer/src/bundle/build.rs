//! Puts bundles together: from binaries, from a build folder, and from other bundles.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use perfdig_parser::Header;

use super::manifest::{self, Manifest};
use super::zip::Writer;
use super::{Bundle, RecordingFiles, Role, content_key, sources};
use crate::address::Place;
use crate::binary::Binary;
use crate::debug_info::{SourceDetail, source_frames};
use crate::elf::Elf;
use crate::identity::{BinaryKind, Identity};
use crate::locate::{Item, Places, PlacesError, SymbolOptions, elf_at, files_below, loaded, relative, split_path};

/// The files of one binary, ready to be added to a bundle.
pub struct Packed(Vec<Item>);

impl Packed {
    /// Finds the verified files of `binary`. Without `debug_info`, only code, names and unwind tables are kept.
    pub fn new(binary: &Binary, debug_info: bool) -> Self {
        Self(binary.files_to_pack(debug_info))
    }

    /// Adds the source files of the code at `places`, or of all code. Returns how many were found, and of how many.
    pub fn add_sources(&mut self, binary: &Binary, places: Option<Vec<Place>>) -> io::Result<(usize, usize)> {
        let places = places.unwrap_or_else(|| binary.places_in_code());
        let mut paths = BTreeSet::new();
        for places in places.chunks(1 << 18) {
            let frames = source_frames(binary, places, SourceDetail { inlined: true, lines: true });
            paths.extend(frames.into_iter().flatten().filter_map(|frame| frame.file));
        }
        let packed = sources::pack(binary, &paths.iter().map(|path| &**path).collect::<Vec<_>>())?;
        let found = packed.as_ref().map_or(0, |&(_, count)| count);
        self.0.extend(packed.map(|(item, _)| item));
        Ok((found, paths.len()))
    }

    /// What each file is for, and its size.
    pub fn files(&self) -> impl Iterator<Item = (Role, u64)> {
        self.0.iter().filter_map(|item| Some((item.role, item.bytes.as_ref()?.len() as u64)))
    }
}

/// The programs, libraries and modules in or below `roots`, and the paths of those that have no build id to go by.
pub fn built_binaries(roots: &[&Path], options: &SymbolOptions) -> Result<(Vec<Binary>, Vec<String>), PlacesError> {
    let symbols_from = roots.iter().map(Into::into).chain(options.symbols_from.clone()).collect();
    let places = Arc::new(Places::new(&SymbolOptions { symbols_from, ..options.clone() }, None, &Header::default())?);
    let (mut binaries, mut without_id, mut seen) = (Vec::new(), Vec::new(), HashSet::default());
    let is_linked = |elf: &Elf| !elf.is_relocatable || elf.section(".modinfo").is_some();
    let mut files: Vec<_> = roots
        .iter()
        .flat_map(|root| files_below(root))
        .filter_map(|path| {
            elf_at(&path)
                .filter(is_linked)
                .map(|elf| (!elf.has_code, elf.id, std::path::absolute(&path).unwrap_or(path)))
        })
        .collect();
    files.sort_by_key(|&(is_debug_file, ..)| is_debug_file);
    for (is_debug_file, build_id, path) in files {
        match build_id {
            Some(id) if seen.insert(id) => {
                let path = path.into_os_string().into_encoded_bytes();
                let identity = Identity { kind: BinaryKind::File, path, build_id, inode: None, guest: None };
                binaries.push(Binary::new(binaries.len() as u32, identity, None, places.clone()));
            }
            None if !is_debug_file => without_id.push(path.display().to_string()),
            _ => {}
        }
    }
    Ok((binaries, without_id))
}

impl Bundle {
    /// A bundle with no symbols yet.
    pub fn new(recording: Option<RecordingFiles>) -> Self {
        let recording_size = recording.as_ref().map(|files| files.0.iter().map(|file| file.len() as u64).sum());
        let (items, notes) = Default::default();
        Self { recording: loaded(Ok(recording)), recording_size, items, notes }
    }

    /// Adds the files of a binary.
    pub fn add(&mut self, packed: Packed) {
        self.items.extend(packed.0);
    }

    /// One bundle with the symbols of all. It has a recording only if just one of them does.
    pub fn merge(bundles: Vec<Self>) -> io::Result<Self> {
        let mut with_recording = bundles.iter().filter(|bundle| bundle.recording_size.is_some());
        let (first, has_several) = (with_recording.next(), with_recording.next().is_some());
        let mut merged = Self::new(first.filter(|_| !has_several).map(Self::checked_recording).transpose()?.flatten());
        if has_several {
            merged.notes.add("several inputs hold a recording, so the result has only their symbols".into());
        }
        for bundle in bundles {
            let keeps_pins = bundle.recording_size.is_some() && !has_several;
            let items = bundle.items.into_iter().filter(|item| item.bytes.is_some());
            merged.items.extend(items.map(|item| if keeps_pins { item } else { Item { pins: Vec::new(), ..item } }));
            bundle.notes.all().into_iter().for_each(|note| merged.notes.add(note));
        }
        merged.drop_clashing_jit_files();
        Ok(merged)
    }

    /// JIT files go by pid, so two of one name would lend each other's recordings their names.
    fn drop_clashing_jit_files(&mut self) {
        let mut contents: HashMap<Vec<u8>, HashSet<String>> = HashMap::default();
        let name =
            |item: &Item| item.paths.first().filter(|_| item.role == Role::Jit).map(|path| split_path(path).1.to_vec());
        for (name, bytes) in self.items.iter().filter_map(|item| name(item).zip(item.bytes.as_ref())) {
            contents.entry(name).or_default().insert(content_key(bytes));
        }
        self.items.retain(|item| {
            let clash = name(item).filter(|name| contents[name].len() > 1);
            let note = |name| {
                format!("{} was left out: the inputs have different files of that name", String::from_utf8_lossy(name))
            };
            clash.as_deref().map(|name| self.notes.add(note(name))).is_none()
        });
    }

    /// Writes the bundle, with each build's files once. Compressed members must be unpacked by every reader.
    pub fn write(&self, out: impl Write, compress: bool) -> io::Result<()> {
        let recording = self.recording()?;
        let recording: Vec<_> = recording.iter().flat_map(RecordingFiles::named).collect();
        let (files, contents): (Vec<_>, Vec<_>) = self.members().into_iter().unzip();
        let manifest = Manifest::new(recording.iter().map(|(name, _)| name.clone()).collect(), files);
        let mut zip = Writer::new(out);
        zip.add(manifest::NAME, &serde_json::to_vec_pretty(&manifest)?, false)?;
        let symbols = manifest.files.iter().map(|file| &file.member).zip(contents);
        for (name, bytes) in recording.iter().map(|(name, bytes)| (name, *bytes)).chain(symbols) {
            zip.add(name, bytes, compress)?;
        }
        zip.finish()
    }

    fn members(&self) -> Vec<(manifest::File, &bytes::Bytes)> {
        let mut positions = HashMap::default();
        let mut groups: Vec<(String, Vec<&Item>)> = Vec::new();
        for (name, item) in self.items.iter().filter_map(|item| Some((self.member_name(item)?, item))) {
            let position = *positions.entry(name.clone()).or_insert(groups.len());
            groups.extend((position == groups.len()).then(|| (name, Vec::new())));
            groups[position].1.push(item);
        }
        groups.into_iter().filter_map(|(member, items)| describe(member, &items)).collect()
    }

    /// Files of one name are interchangeable.
    fn member_name(&self, item: &Item) -> Option<String> {
        let hash = || item.bytes.as_ref().map(|bytes| content_key(bytes));
        let key = || item.id.map(|id| id.to_string()).or_else(hash);
        let name = relative(split_path(item.paths.first()?).1).to_string_lossy().replace('\\', "_");
        Some(match item.role {
            Role::Binary => format!("symbols/{}/binary", key()?),
            Role::Debug => format!("symbols/{}/debug", key()?),
            // A recording can need two lists of one kernel, if only the second shows its modules.
            Role::Kallsyms if self.recording_size.is_some() && !item.pins.is_empty() => {
                format!("symbols/{}/kallsyms-{}", key()?, &hash()?[..8])
            }
            Role::Kallsyms => format!("symbols/{}/kallsyms", key()?),
            Role::SplitDwarf => format!("split-dwarf/{}/{name}", hash()?),
            Role::Jit => format!("jit/{name}"),
            Role::Sources => format!("sources/{}/{name}", &hash()?[..8]),
            Role::Unknown => return None,
        })
    }
}

/// One member for interchangeable files: the first that has the most in it, under the paths and pins of all.
fn describe<'a>(member: String, items: &[&'a Item]) -> Option<(manifest::File, &'a bytes::Bytes)> {
    let richness = |item: &Item| {
        let elf = item.file().filter(|_| items.len() > 1).and_then(Elf::parse);
        (item.bytes.is_some(), elf.map(|elf| (elf.has_dwarf, elf.has_symbol_table)))
    };
    let best = items.iter().rev().max_by_key(|item| richness(item))?;
    let mut seen = HashSet::default();
    let paths = items.iter().flat_map(|item| &item.paths).filter(|path| seen.insert(*path));
    let mut pins: Vec<_> = items.iter().flat_map(|item| item.pins.clone()).collect();
    pins.dedup();
    let file = manifest::File {
        member,
        role: best.role,
        build_id: best.id.map(|id| id.to_string()),
        paths: paths.map(|path| path.clone().into()).collect(),
        pins: pins.into_iter().map(Into::into).collect(),
    };
    Some((file, best.bytes.as_ref()?))
}
