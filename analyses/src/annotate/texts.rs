//! Reads the source files of a function, and tells when one is not what was compiled.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use perfdig_symbolizer::debug_info::SourceFrame;

use super::Instruction;
use crate::profile::Binary;
use crate::text::count_of;
use crate::visual::source::{SourceFile, Sources};

/// Files that are copied or checked out together get slightly different times. One that lies where it
/// was compiled was not copied.
const SAME_TIME: Duration = Duration::from_secs(5);
/// Debug information does not say here which file declares a function. A line this near is taken to be in that one.
const NEAR_DECLARATION: u32 = 10;

/// A binary's path, and the recorded path of one of its source files.
type SourceKey = (String, Arc<str>);

/// Reads each source file once, however many functions it has.
#[derive(Debug, Default)]
pub struct SourceCache {
    sources: Sources,
    files: Mutex<BTreeMap<SourceKey, Option<Arc<SourceFile>>>>,
}

impl From<Sources> for SourceCache {
    fn from(sources: Sources) -> Self {
        Self { sources, files: Mutex::default() }
    }
}

impl SourceCache {
    fn read(&self, binary: &Binary, path: &Arc<str>) -> Option<Arc<SourceFile>> {
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        let read = || self.sources.read(binary, path).map(Arc::new);
        files.entry((binary.path.clone(), path.clone())).or_insert_with(read).clone()
    }
}

/// The files that were found, by their recorded paths, each with whether it may differ from what was compiled.
#[derive(Clone, Debug)]
pub(super) struct Texts(BTreeMap<Arc<str>, (Arc<SourceFile>, bool)>);

impl Texts {
    /// Also gives notes about the files that are missing or changed.
    pub fn read(binary: &Binary, instructions: &[Instruction], sources: &SourceCache) -> (Self, Vec<String>) {
        let mut by_file: BTreeMap<&Arc<str>, Vec<&SourceFrame>> = BTreeMap::new();
        for frame in instructions.iter().flat_map(|instruction| &instruction.frames).filter(|frame| frame.line > 0) {
            frame.file.iter().for_each(|path| by_file.entry(path).or_default().push(frame));
        }
        let (mut files, mut missing, mut notes) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (path, mut frames) in by_file {
            let Some(file) = sources.read(binary, path) else {
                missing.push(path);
                continue;
            };
            frames.dedup();
            let doubt = match frames.iter().find_map(|frame| contradiction(&file, frame)) {
                Some(why) => Some(format!("does not match the build: {why}")),
                None => is_newer(&file, path, binary)
                    .then(|| format!("may not match the build: it is newer than {}", binary.name)),
            };
            notes.extend(doubt.iter().map(|doubt| format!("{} {doubt}", file.path.display())));
            files.insert(path.clone(), (file, doubt.is_some()));
        }
        notes.extend(missing.split_first().map(|(first, others)| {
            let others = count_of(others.len() as u64, "other file");
            let others = if missing.len() > 1 { format!(" and {others}") } else { String::new() };
            format!("no source text for {first}{others}; --source-map OLD=NEW tells where sources are")
        }));
        (Self(files), notes)
    }

    pub fn line(&self, path: &str, number: u32) -> Option<&str> {
        self.0.get(path)?.0.line(number)
    }

    pub fn is_doubtful(&self, path: &str) -> bool {
        self.0.get(path).is_some_and(|&(_, is_doubtful)| is_doubtful)
    }
}

/// What the debug information says about a frame that cannot be true of this text.
fn contradiction(file: &SourceFile, frame: &SourceFrame) -> Option<String> {
    match file.line(frame.line).map(str::trim) {
        None => return Some(format!("it has no line {}", frame.line)),
        Some("") => return Some(format!("line {} has code, but is empty", frame.line)),
        Some(_) => {}
    }
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let name = frame.name.as_deref()?.rsplit("::").next().filter(|name| name.chars().all(is_word))?;
    let is_near = frame.line.checked_sub(frame.function_line).is_some_and(|distance| distance <= NEAR_DECLARATION);
    let declaration = file.line(frame.function_line).filter(|_| is_near)?;
    // A macro can make a function whose name it does not spell out, and so can a compiler, of one that it does.
    let is_macro =
        |word: &str| word.len() > 2 && word.starts_with(char::is_uppercase) && !word.contains(char::is_lowercase);
    let may_be_made = declaration.contains(['#', '!']) || declaration.split(|c| !is_word(c)).any(is_macro);
    // A C++ method is declared on the line of its class, which can be the one before its name.
    if may_be_made || declaration.contains(name) || declaration.trim_end().ends_with("::") {
        return None;
    }
    let call = format!("{name}(");
    let is_elsewhere = (1..).map_while(|number| file.line(number)).any(|text| text.contains(&call));
    is_elsewhere.then(|| format!("`{name}` is no longer on line {}", frame.function_line))
}

/// Only files on this machine have times to compare.
fn is_newer(file: &SourceFile, compiled_at: &str, binary: &Binary) -> bool {
    let Some(build) = binary.files.as_ref().and_then(|files| files.debug_file()) else { return false };
    let modified = |path: &Path| path.metadata().ok()?.modified().ok();
    let lead = || modified(&file.path)?.duration_since(modified(&build.path)?).ok();
    let is_in_place = file.path.is_absolute() && file.path == Path::new(compiled_at);
    lead().is_some_and(|lead| lead > if is_in_place { Duration::ZERO } else { SAME_TIME })
}
