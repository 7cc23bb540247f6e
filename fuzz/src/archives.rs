//! Bundles and `perf archive` files.
//!
//! An input is a byte that picks its form, and then a file as it is, or names and contents to be packed here so that
//! the checksums are right.

use std::io::{Cursor, Read, Write, sink};
use std::path::Path;

use bytes::Bytes;
use perfdig_parser::archive::{self, Packing};
use perfdig_symbolizer::bundle::Bundle;
use zip::write::SimpleFileOptions;

use crate::recordings::shortened;
use crate::scene::{Subject, pick, write};
use crate::{Target, commands, fixture};

/// Stands between names and contents.
const SEPARATOR: &[u8] = b"\xfe\xfd--";
const BUILD: &str = "9130713f5a3c4005a56db16db3074e2234c7075e";

struct Archives(Subject);

pub fn target(folder: &Path) -> Box<dyn Target> {
    Box::new(Archives(Subject::new(folder.join("archive"))))
}

fn members(listed: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut start = 0;
    let ends = memchr::memmem::find_iter(listed, SEPARATOR);
    let mut parts = ends.map(move |end| &listed[std::mem::replace(&mut start, end + SEPARATOR.len())..end]);
    std::iter::from_fn(move || parts.next().zip(parts.next()))
}

fn listed<'a>(members: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    members.into_iter().flat_map(|(name, bytes)| [name.as_bytes(), SEPARATOR, bytes, SEPARATOR].concat()).collect()
}

fn as_zip(listed: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in members(listed) {
        if zip.start_file(String::from_utf8_lossy(name), stored).is_ok() {
            zip.write_all(bytes).unwrap();
        }
    }
    zip.finish().unwrap().into_inner()
}

fn as_tar(listed: &[u8]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in members(listed) {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        // A name's bytes past 100 overwrite the mode, the size, the type and the link's target.
        header.as_mut_bytes().iter_mut().zip(name).for_each(|(own, &byte)| *own = byte);
        header.set_cksum();
        tar.append(&header, bytes).unwrap();
    }
    tar.into_inner().unwrap()
}

/// What the decompressor gives on this many threads, if it succeeds.
fn unpacked(packing: Packing, packed: &Bytes, threads: usize) -> Option<Vec<u8>> {
    let mut out = Cursor::new(vec![0; 64 << 10].into_boxed_slice());
    packing.unpack(packed, threads, &mut out).ok()?;
    Some(out.get_ref()[..out.position() as usize].into())
}

impl Target for Archives {
    fn run(&self, input: &[u8]) {
        let &[form, ref contents @ ..] = input else { return };
        let mut file = Bytes::from(pick(&[<[u8]>::to_vec, as_zip, as_tar], form)(contents));
        // Unpacking here keeps the cache out of it.
        if let Some(packing) = Packing::detect(&file).filter(|&packing| packing != Packing::Plain) {
            let (alone, together) = (unpacked(packing, &file, 1), unpacked(packing, &file, 2));
            assert!(alone.is_none() || alone == together);
            file = together.unwrap_or_default().into();
        }
        archive::members(&file);
        // A thread may still be summing the last file, which must not shrink under it.
        std::fs::remove_file(&self.0.path).ok();
        write(&self.0.path, &file);
        let Ok(bundle) = Bundle::open(&self.0.path) else { return };
        bundle.list();
        if let Ok(merged) = Bundle::merge(vec![bundle]) {
            merged.write(sink(), false).ok();
        }
        self.0.run(commands::script_with_lines);
    }

    fn seeds(&self) -> Vec<Vec<u8>> {
        let mut zip = zip::ZipArchive::new(Cursor::new(fixture("bundles/version-1.perfdig"))).unwrap();
        let read = |index| {
            let (mut member, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
            member.read_to_end(&mut bytes).unwrap();
            (member.name().unwrap().to_string(), shortened(&bytes).unwrap_or(bytes))
        };
        let own: Vec<(String, Vec<u8>)> = (0..4).map(read).collect();
        let bundle = |count| listed(own[..count].iter().map(|(name, bytes)| (&**name, &**bytes)));
        let (elf, kallsyms) = (format!(".debug/spin/{BUILD}/elf"), format!("[kernel.kallsyms]/{BUILD}/kallsyms"));
        let small = listed([(&*kallsyms, &b"1000 T _text\n"[..]), ("tmp/perf-7.map", b"1000 10 f\n")]);
        let cache = [listed([("perf.data", &*own[1].1), (&elf, &own[2].1)]), small.clone()].concat();
        let mut bzip2 = Vec::new();
        bzip2::read::BzEncoder::new(&*as_tar(&small), bzip2::Compression::fast()).read_to_end(&mut bzip2).unwrap();
        let seeds = [
            (0, as_zip(&bundle(1))),
            (0, [&*bzip2, &bzip2].concat()),
            (1, bundle(1)),
            (1, bundle(2)),
            (1, bundle(4)),
            (2, small),
            (2, cache),
        ];
        seeds.map(|(form, contents)| [vec![form], contents].concat()).into()
    }
}
