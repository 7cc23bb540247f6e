//! Finds and reads the source files that debug information names.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::profile::Binary;
use crate::text::printable;

/// No source file is this large, and a path from debug information can name anything.
const MAX_BYTES: u64 = 64 << 20;

/// A rule of the form `OLD=NEW`: files built under the folder `OLD` are now under `NEW`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceMap {
    old: PathBuf,
    new: PathBuf,
}

impl FromStr for SourceMap {
    type Err = &'static str;

    fn from_str(rule: &str) -> Result<Self, Self::Err> {
        let (old, new) = rule.split_once('=').ok_or("expected OLD=NEW, as in /build/app=.")?;
        Ok(Self { old: old.into(), new: new.into() })
    }
}

/// The text of a source file.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// Where it was found; for a file in a bundle, its recorded path.
    pub path: PathBuf,
    lines: Vec<String>,
}

impl SourceFile {
    /// Splits a file's bytes into printable lines, with spaces for tabs.
    pub fn new(path: PathBuf, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let lines = text.trim_start_matches('\u{feff}').lines();
        Self { path, lines: lines.map(|line| printable(&line.replace('\t', "    ")).into_owned()).collect() }
    }

    /// The line with this number, counted from 1.
    pub fn line(&self, number: u32) -> Option<&str> {
        self.lines.get((number as usize).checked_sub(1)?).map(String::as_str)
    }
}

/// The places where source files are looked for.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// Tried in order.
    pub maps: Vec<SourceMap>,
}

impl Sources {
    /// The file that was at `recorded` when `binary` was built: through the maps, from its bundle, or at that path.
    pub fn read(&self, binary: &Binary, recorded: &str) -> Option<SourceFile> {
        let bundled = || Some(SourceFile::new(recorded.into(), &binary.files.as_ref()?.source_file(recorded)?));
        self.read_moved(recorded).or_else(bundled).or_else(|| read_file(recorded.into()))
    }

    fn read_moved(&self, recorded: &str) -> Option<SourceFile> {
        let moved = |map: &SourceMap| Some(map.new.join(Path::new(recorded).strip_prefix(&map.old).ok()?));
        self.maps.iter().filter_map(moved).find_map(read_file)
    }
}

fn read_file(path: PathBuf) -> Option<SourceFile> {
    // Opening a FIFO or a device could block for ever.
    let size = path.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_BYTES)?.len();
    let mut bytes = Vec::new();
    std::fs::File::open(&path).ok()?.take(size).read_to_end(&mut bytes).ok()?;
    Some(SourceFile::new(path, &bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_move_whole_folders_and_the_first_that_has_the_file_wins() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.c"), b"\xef\xbb\xbfint a;\r\n\tb(\x1b);\r\n").unwrap();
        let rules = ["/build/app=/absent".to_owned(), format!("/build/app={}", folder.path().display())];
        let sources = Sources { maps: rules.iter().map(|rule| rule.parse().unwrap()).collect() };
        let file = sources.read_moved("/build/app/a.c").unwrap();
        assert_eq!([0, 1, 2, 3].map(|line| file.line(line)), [None, Some("int a;"), Some("    b(\\x1b);"), None]);
        assert!(sources.read_moved("/build/appa.c").is_none());
        assert!(sources.read_moved("/build/app").is_none());
        assert!("no-sign".parse::<SourceMap>().is_err());
    }
}
