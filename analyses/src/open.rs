//! Tells the kinds of input apart by their contents.

use std::fs::File;
use std::io;
use std::path::Path;

use perfdig_parser::Reader;
use perfdig_parser::input::{self, Stream};
use perfdig_symbolizer::{Places, SymbolOptions, bundle};

use crate::error::Error;
use crate::input::Source;
use crate::load::Recording;
use crate::{dataset, folded};

pub(crate) fn source(path: &Path, symbols: &SymbolOptions) -> Result<Box<dyn Source>, Error> {
    let on_disk = (path != Path::new("-")).then_some(path);
    let name = on_disk.unwrap_or(Path::new("standard input"));
    let recording = |reader: Result<Reader, perfdig_parser::Error>| -> Result<Box<dyn Source>, Error> {
        let reader = reader.map_err(|cause| Error::read(name, cause))?;
        let places = Places::new(symbols, on_disk, reader.header())?;
        Ok(Box::new(Recording::new(name, reader, places)))
    };
    if on_disk.is_some_and(Path::is_dir) {
        if !path.join("data").exists() && dataset::members(path).is_ok() {
            let advice = "name one, or gather them with `perfdig export --to dataset -o DIR` and name that";
            return Err(Error::read(path, format!("a folder of recordings; {advice}")));
        }
        return recording(Reader::open(path));
    }
    let (start, stream) = peek(on_disk).map_err(|cause| explain(name, cause))?;
    let is_file = on_disk.is_some_and(Path::is_file);
    if bundle::recognizes(&start) {
        let bytes = if is_file { File::open(path).and_then(|file| input::map(&file)) } else { input::spool(stream) };
        let bytes = bytes.map_err(|cause| Error::read(name, cause))?;
        let (reader, places) =
            bundle::open_recording(bytes, on_disk, symbols).map_err(|cause| Error::read(name, cause))?;
        Ok(Box::new(Recording::new(name, reader, places)))
    } else if folded::recognizes(&start) {
        folded::open(name, stream)
    } else {
        recording(if is_file { Reader::open(path) } else { Reader::from_stream(stream) })
    }
}

fn peek(on_disk: Option<&Path>) -> io::Result<(Vec<u8>, Stream)> {
    let stream: Stream = match on_disk {
        Some(path) => Box::new(File::open(path)?),
        None => Box::new(io::stdin()),
    };
    input::peek(stream, folded::PEEK_SIZE)
}

fn explain(name: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => Error::read(name, "no such file; check the path, or name the recording with -i"),
        io::ErrorKind::PermissionDenied => {
            Error::read(name, "permission denied; perf lets only the user who recorded read the file")
        }
        _ => Error::read(name, cause),
    }
}
