//! The keys and weights that come from the payloads of tracepoints.

use std::io::Write as _;

use perfdig_parser::Header;

use super::cell::Cell;
use super::context::Item;
use super::keys::{Key, Kind};
use super::plan::{Plan, Weighing};
use crate::profile::{Batch, EventId, Id, Profile};
use crate::tracepoint::{Field, FieldKind, KernelSymbols, Printer, Tracepoint};

/// A field as the user names it: `FIELD`, `EVENT.FIELD` or `SYSTEM:EVENT.FIELD`, then `/raw` for its bare value.
#[derive(Clone, Copy)]
pub(super) struct FieldName<'name> {
    event: Option<&'name str>,
    pub field: &'name str,
    is_raw: bool,
}

impl<'name> FieldName<'name> {
    pub fn new(name: &'name str) -> Self {
        let bare = name.strip_suffix("/raw");
        let whole = bare.unwrap_or(name);
        let (event, field) = whole.rsplit_once('.').map_or((None, whole), |(event, field)| (Some(event), field));
        Self { event, field, is_raw: bare.is_some() }
    }

    pub fn find(self, header: &Header, event: EventId) -> Option<Field> {
        let tracepoint = Tracepoint::of(header, event)?;
        let (system, own) = (&*tracepoint.format.system, &*tracepoint.format.name);
        let is_meant = self.event.is_none_or(|name| name == own || name.split_once(':') == Some((system, own)));
        tracepoint.field(self.field).filter(|_| is_meant)
    }

    /// The field in each event that has it.
    pub fn find_all(self, header: &Header) -> impl Iterator<Item = Field> {
        events(header).filter_map(move |event| self.find(header, event))
    }
}

fn events(header: &Header) -> impl Iterator<Item = EventId> + use<> {
    (0..header.events.len()).map(EventId::from_index)
}

/// The fields of all tracepoints, each once.
pub(super) fn field_names(header: &Header) -> Vec<&str> {
    let tracepoints = events(header).filter_map(|event| Tracepoint::of(header, event));
    let mut names: Vec<&str> = tracepoints.flat_map(|tracepoint| tracepoint.fields()).map(|(name, _)| name).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// What is read from one event's payloads.
struct Reader {
    printer: Option<Printer>,
    /// By the position of the key. With a field comes the `name=` to look for in the printed payload, if any.
    fields: Vec<Option<(Field, Option<String>)>>,
    weight: Option<Field>,
}

#[derive(Default)]
pub(super) struct Payloads {
    /// By event.
    readers: Vec<Reader>,
    symbols: KernelSymbols,
}

impl Payloads {
    pub fn catch_up(&mut self, profile: &Profile, plan: &Plan, batches: &[Batch]) {
        let header = &*profile.header;
        let reader = |event| {
            let field = |key: &Key| {
                let name = Some(FieldName::new(&key.name)).filter(|_| key.kind == Kind::Field)?;
                let field = name.find(header, event)?;
                Some((field, (field.is_number() && !name.is_raw).then(|| format!("{}=", name.field))))
            };
            let fields: Vec<_> = plan.keys.iter().map(field).collect();
            let prints = plan.has_key(Kind::Trace) || fields.iter().flatten().any(|(_, label)| label.is_some());
            let weight = if let Weighing::Field(name) = &plan.weighing { Some(FieldName::new(name)) } else { None };
            Reader {
                printer: Tracepoint::of(header, event).filter(|_| prints).map(Printer::new),
                fields,
                weight: weight.and_then(|name| name.find(header, event)),
            }
        };
        self.readers.extend(events(header).skip(self.readers.len()).map(reader));
        if self.readers.iter().flat_map(|reader| &reader.printer).any(Printer::names_addresses) {
            self.symbols.catch_up(profile, batches, |event| self.readers[event.index()].printer.as_ref());
        }
    }

    /// `None` if the event lacks the field. A negative number, such as an error code, weighs nothing.
    pub fn weight(&self, event: EventId, payload: &[u8]) -> Option<u64> {
        let field = self.readers[event.index()].weight?;
        let value = field.integer(payload)?;
        Some(if field.kind() == FieldKind::Signed { value.max(0) as u64 } else { value as u64 })
    }

    /// Appends the text of the key at position `key`, or nothing if the sample has none.
    pub fn push_text(&self, kind: Kind, key: usize, item: &Item<'_>, text: &mut Vec<u8>) -> bool {
        let (reader, payload) = (&self.readers[item.sample.event.index()], item.batch.payloads.get(item.index));
        let (start, print) = (text.len(), |text: &mut Vec<u8>| {
            reader.printer.as_ref().map(|printer| printer.print(payload, &self.symbols, text)).is_some()
        });
        if kind == Kind::Trace {
            return print(text);
        }
        let Some((field, label)) = &reader.fields[key] else { return false };
        let Some(value) = field.value(payload) else { return false };
        // The format knows what a number means: `prev_state=S`, `gfp_flags=GFP_KERNEL`.
        let word = label.as_ref().filter(|_| print(text)).and_then(|label| word_after(&text[start..], label));
        match word {
            Some(word) => {
                text.copy_within(start + word.start..start + word.end, start);
                text.truncate(start + word.len());
            }
            None => {
                text.truncate(start);
                let _ = write!(text, "{value}");
            }
        }
        true
    }
}

/// Where the word after `label` is, if exactly one word starts with that. A second would come from a name.
fn word_after(text: &[u8], label: &str) -> Option<std::ops::Range<usize>> {
    let mut labels = memchr::memmem::find_iter(text, label).filter(|&at| at == 0 || text[at - 1] == b' ');
    let start = labels.next().filter(|_| labels.next().is_none())? + label.len();
    let word = text[start..].split(|&byte| byte == b' ').next()?;
    let length = word.strip_suffix(b",").unwrap_or(word).len();
    (length > 0).then_some(start..start + length)
}

/// The cell of a text that [`Payloads::push_text`] gave.
pub(super) fn cell(kind: Kind, text: &[u8]) -> Cell {
    let text = String::from_utf8_lossy(text);
    let number = text.parse().ok().filter(|number: &i128| kind == Kind::Field && number.to_string() == text);
    number.map_or_else(|| Cell::Text(text.trim_end().to_owned()), Cell::Number)
}
