//! The text that rows refer to by id, as Arrow dictionaries, so that a name is never copied for a sample.

use arrow_array::{ArrayRef, Int32Array, new_empty_array};
use arrow_schema::DataType;

use super::columns::{Cell, filled_lists, keyed};
use crate::export::paths::{CallPath, Labels};
use crate::numbering::Numbering;
use crate::profile::{FrameId, FunctionKind, Id, NameId, Profile};

/// The texts of one of the profile's dictionaries. Equal ones are stored once, as pandas demands.
pub(super) struct Words {
    texts: Numbering<String>,
    of_row: Vec<u32>,
    array: ArrayRef,
}

impl Default for Words {
    fn default() -> Self {
        Self { texts: Numbering::default(), of_row: Vec::new(), array: new_empty_array(&DataType::Utf8) }
    }
}

fn refresh(array: &mut ArrayRef, texts: &[String]) {
    if array.len() != texts.len() {
        *array = <&str>::array(texts.iter().map(String::as_str));
    }
}

impl Words {
    fn catch_up<'a>(&mut self, rows: usize, text: impl Fn(usize) -> &'a str) {
        self.of_row.extend((self.of_row.len()..rows).map(|row| self.texts.id(text(row))));
        refresh(&mut self.array, &self.texts);
    }

    pub fn column(&self, ids: impl Iterator<Item = Option<impl Id>>) -> ArrayRef {
        keyed(ids.map(|id| Some(self.of_row[id?.index()] as i32)).collect(), &self.array)
    }
}

pub(crate) struct Vocabulary {
    pub(super) events: Words,
    pub(super) comms: Words,
    pub(super) binaries: Words,
    pub(super) files: Words,
    labels: Labels,
    label_array: ArrayRef,
}

impl Default for Vocabulary {
    fn default() -> Self {
        let (events, comms, binaries, files, labels) = Default::default();
        Self { events, comms, binaries, files, labels, label_array: new_empty_array(&DataType::Utf8) }
    }
}

impl Vocabulary {
    pub fn catch_up(&mut self, profile: &Profile) {
        self.events.catch_up(profile.header.events.len(), |row| &profile.header.events[row].name);
        // A thread can get its first name at any time, so all names are looked up again.
        self.comms.of_row.clear();
        self.comms.catch_up(profile.names.len(), |row| profile.settled_name(NameId::from_index(row)));
        self.binaries.catch_up(profile.binaries.len(), |row| &profile.binaries.since(row)[0].name);
        self.files.catch_up(profile.files.len(), |row| &profile.files.since(row)[0]);
        self.labels.catch_up(profile);
        refresh(&mut self.label_array, &self.labels.names);
    }

    /// The function whose code holds each frame, or null where that is not known.
    pub(super) fn symbols(&self, profile: &Profile, frames: impl Iterator<Item = FrameId>) -> ArrayRef {
        let functions = frames.map(|frame| profile.frames[frame].call.function);
        let is_known = |function| profile.functions[function].kind != FunctionKind::Unknown;
        let keys = functions.map(|function| is_known(function).then(|| self.labels.of(function) as i32));
        keyed(keys.collect(), &self.label_array)
    }

    /// The names along each path, leaf first.
    pub(super) fn stacks<'a>(&self, paths: impl Iterator<Item = CallPath<'a>>) -> ArrayRef {
        let keys = |labels| keyed(Int32Array::from(bytemuck::cast_vec::<u32, i32>(labels)), &self.label_array);
        filled_lists(paths, |path, labels| self.labels.steps.append(path, labels), keys)
    }
}
