//! Lists every sample as text, in the layout of `perf script`.

mod branch;
mod counts;
mod data_source;
mod fields;
mod layout;
mod lines;
mod pieces;
mod places;
pub(crate) mod put;
mod records;
mod registers;
mod start;

use std::io::Write;
use std::sync::{Arc, OnceLock};

pub use branch::{branch_kind, branch_speculation};
pub use data_source::DataSource;
pub use fields::FieldChoice;
use foldhash::HashMap;
use jiff::tz::TimeZone;
use perfdig_parser::side::SideRecord;
use perfdig_parser::{Header, RecordKind, stat};

use self::fields::Fields;
use self::layout::Layout;
use self::pieces::{Carry, Clock, Item, Piece};
use self::places::{Names, Places, StackLines};
use crate::profile::{Batch, Id, Profile};
use crate::tracepoint::KernelSymbols;
use crate::{Error, Input, Unnamed, parallel};

/// What to print.
#[derive(Clone, Debug)]
pub struct Options {
    /// Changes to perf's default fields, applied in order.
    pub fields: Vec<FieldChoice>,
    /// Whether a sample's call stack takes the place of its address.
    pub call_graphs: bool,
    /// Whether stacks include inlined functions.
    pub inline: bool,
    /// The most entries of a stack to print, from the leaf.
    pub max_stack: Option<usize>,
    /// Whether times have nine decimals, not six.
    pub nanoseconds: bool,
    /// What times count from.
    pub time_origin: TimeOrigin,
    /// Whether source lines name their file's folders.
    pub full_source_path: bool,
    /// The kinds of record to print between the samples.
    pub records: Vec<RecordKind>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fields: Vec::new(),
            call_graphs: true,
            inline: true,
            max_stack: None,
            nanoseconds: false,
            time_origin: TimeOrigin::Clock,
            full_source_path: false,
            records: Vec::new(),
        }
    }
}

/// What printed times count from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeOrigin {
    /// The zero of the recording's clock.
    Clock,
    /// The first line.
    FirstLine,
    /// The line before.
    PreviousLine,
}

impl Options {
    /// Refuses fields that the recording cannot fill, and returns a note on each field that will print nothing.
    pub fn check(&self, header: &Header) -> Result<Vec<String>, Error> {
        fields::check(&self.fields, header)?;
        let layouts = layout::layouts(header, self);
        let mut notes = fields::idle(&self.fields, layout::all_fields(&layouts));
        let lacks_format = |layout: &&Layout| layout.fields.has(Fields::TRACE) && layout.payload.is_none();
        if let Some(layout) = layouts.iter().find(lacks_format) {
            let event = layout.label.trim_matches([' ', ':']);
            notes.push(format!("the recording lacks the format of {event}, so its payloads are not printed"));
        }
        Ok(notes)
    }
}

/// Writes the listing to `out` while the input loads. Fields that an event lacks are left out: see [`Options::check`].
pub fn write(mut input: Input, options: &Options, out: &mut (impl Write + Send)) -> Result<Profile, Error> {
    if stat::holds_counts(input.header()) {
        return counts::write(input, options, out);
    }
    // The bounds of unnamed functions take time to find, and only a filter could use them.
    if input.filter.symbols.is_empty() && !input.filter.tests_stacks() {
        input.unnamed = Unnamed::Address;
    }
    let mut script = Script::new(input.header(), options);
    let mut needs = layout::needs(&script.layouts, options);
    needs.inlined |= options.inline && input.filter.tests_stacks();
    input.load(&needs, |profile, batches| script.write(profile, batches, out))
}

/// What lasts from one batch to the next.
struct Script<'options> {
    options: &'options Options,
    header: Arc<Header>,
    layouts: Vec<Layout>,
    names: Names,
    /// The fields that `stack_lines` are made with: those of the first event that prints stacks.
    stack_fields: Option<Fields>,
    stack_lines: StackLines,
    kernel_symbols: KernelSymbols,
    /// The words for each data source.
    sources: HashMap<u64, String>,
    carry: Carry,
    time_zone: OnceLock<TimeZone>,
}

impl<'options> Script<'options> {
    fn new(header: &Arc<Header>, options: &'options Options) -> Self {
        let layouts = layout::layouts(header, options);
        Self {
            options,
            header: header.clone(),
            stack_fields: layouts.iter().find(|layout| layout.has_stack).map(|layout| layout.fields.of_frames()),
            layouts,
            names: Names::default(),
            stack_lines: StackLines::default(),
            kernel_symbols: KernelSymbols::default(),
            sources: HashMap::default(),
            carry: Carry { clock: Clock::new(options.time_origin), source_width: 0 },
            time_zone: OnceLock::new(),
        }
    }

    #[inline]
    fn is_shown(&self, batch: &Batch, item: &Item<'_>) -> bool {
        match *item {
            Item::Sample(row) => self.layouts[batch.samples.get(row).event.index()].is_shown,
            Item::Side(side) => self.options.records.contains(&side.kind),
        }
    }

    /// Does to `carry` what formatting the piece will, so that the next piece need not wait for that.
    fn pass(&self, piece: &Piece<'_>, carry: &mut Carry) {
        if self.options.time_origin == TimeOrigin::Clock && self.sources.is_empty() {
            return;
        }
        for item in piece.items().filter(|item| self.is_shown(piece.batch, item)) {
            carry.clock.advance(match item {
                Item::Side(side) => side.time,
                Item::Sample(row) => {
                    let sample = piece.batch.samples.get(row);
                    if let Some(detail) = piece.batch.details.get(row)
                        && self.layouts[sample.event.index()].fields.has(Fields::DATA_SRC)
                    {
                        carry.source_width = carry.source_width.max(self.sources[&detail.data_source].len());
                    }
                    sample.time
                }
            });
        }
    }

    /// Makes the text that many lines share.
    fn catch_up(&mut self, profile: &Profile, batches: &[Batch]) {
        if !Arc::ptr_eq(&self.header, &profile.header) {
            (self.header, self.layouts) = (profile.header.clone(), layout::layouts(&profile.header, self.options));
        }
        self.names.catch_up(profile, self.options.full_source_path);
        self.kernel_symbols.catch_up(profile, batches, |event| self.layouts[event.index()].payload.as_ref());
        if layout::all_fields(&self.layouts).has(Fields::DATA_SRC) {
            for source in batches.iter().flat_map(|batch| &batch.details).map(|detail| detail.data_source) {
                self.sources.entry(source).or_insert_with(|| DataSource(source).to_string());
            }
        }
        for side in batches.iter().flat_map(|batch| &batch.side).filter(|side| side.kind == RecordKind::TEXT_POKE) {
            if let Ok(SideRecord::TextPoke { address, .. }) = side.decode(profile.header.endian) {
                self.kernel_symbols.look_up(profile, address);
            }
        }
    }

    fn write(&mut self, profile: &Profile, batches: &[Batch], out: &mut (impl Write + Send)) -> Result<(), Error> {
        self.catch_up(profile, batches);
        let mut carry = self.carry;
        let (pieces, entries) = pieces::cut(profile, batches, &mut carry, |piece, carry| self.pass(piece, carry));
        self.carry = carry;
        if let Some(fields) = self.stack_fields {
            self.stack_lines.catch_up(Places { profile, names: &self.names, fields }, self.options.inline, entries);
        }
        parallel::write_in_order(out, pieces.len(), |piece, text| lines::format(self, profile, &pieces[piece], text))?;
        // Someone may be watching a recording that is still running.
        Ok(out.flush()?)
    }
}
