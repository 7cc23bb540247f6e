//! The tables with a row for each sample, each of its branches, or each hit of a tracepoint.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StructArray, TimestampMicrosecondArray, new_null_array};
use perfdig_parser::{Attr, CpuMode, SampleFormat};
use serde_json::{Map, Value};

use super::columns::{Cell, Columns, id, keyed, known, lists, repeated, task_id};
use super::streams::{Chunk, SampleRow};
use super::vocabulary::Vocabulary;
use super::{MODES, Scope, has_chosen_registers};
use crate::export::paths::paths_of;
use crate::export::{true_time, wall_time};
use crate::profile::{Batch, BinaryId, Branch, EventId, FileId, FrameId, Id, Lists, Profile, SampleDetail};
use crate::tracepoint::{self, Tracepoint};

type SampleColumns<'a> = Columns<'a, SampleRow<'a>>;

fn time(row: &SampleRow<'_>) -> Option<i64> {
    true_time(&row.sample).map(|time| time as i64)
}

fn cpu(row: &SampleRow<'_>) -> Option<i32> {
    row.sample.cpu.map(|cpu| cpu as i32)
}

/// A column of privilege levels.
pub(super) fn modes(modes: impl Iterator<Item = CpuMode>) -> ArrayRef {
    let keys = modes.map(|mode| MODES.iter().position(|&(other, _)| other == mode).map(|key| key as i32));
    keyed(keys.collect(), &<&str>::array(MODES.iter().map(|&(_, name)| name)))
}

/// A column of times since 1970. They are microseconds, since Spark reads no finer ones.
pub(super) fn timestamps(nanoseconds: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    let times: TimestampMicrosecondArray = nanoseconds.map(|time| Some(time? / 1000)).collect();
    Arc::new(times.with_timezone("UTC"))
}

pub(super) fn samples(scope: &Scope<'_>, chunk: &Chunk) -> RecordBatch {
    let rows = chunk.samples(|_, _| true);
    let mut columns = Columns::new(scope, &rows);
    if scope.recording.is_some() {
        columns.add("id", |row| row.id);
    }
    columns.add("time", time);
    match scope.vocabulary {
        Some(vocabulary) => add_named(&mut columns, scope, vocabulary),
        None => {
            columns
                .add("cpu", cpu)
                .add("period", |row| row.sample.period as i64)
                .add("stack_id", |row| row.path as i32);
        }
    }
    columns.add_array("mode", |rows| modes(rows.iter().map(|row| row.sample.mode)));
    if scope.recording.is_some() {
        columns
            .add("event_id", |row| id(row.sample.event))
            .add("thread_id", |row| id(row.sample.thread))
            .add("comm_id", |row| id(row.sample.name))
            .add("frame_id", |row| id(row.sample.frame));
    }
    let mut optional = Optional { columns: &mut columns, scope };
    optional.add_details();
    optional.add_lists();
    add_labels(&mut columns, scope);
    columns.finish()
}

/// Adds the host and each label as a column, in the form that is for queries. A label never hides another column.
pub(super) fn add_labels<Row>(columns: &mut Columns<'_, Row>, scope: &Scope<'_>) {
    let Some(recording) = scope.recording.filter(|_| scope.vocabulary.is_some()) else { return };
    let labels = recording.labels.iter().map(|(key, value)| (key.as_str(), Some(value.as_str())));
    for (key, value) in [("host", recording.host(&scope.profile.header))].into_iter().chain(labels) {
        if !columns.has(key) {
            columns.add_array(key, |rows| repeated(value, rows.len()));
        }
    }
}

fn add_named<'a>(columns: &mut SampleColumns<'a>, scope: &'a Scope<'a>, vocabulary: &Vocabulary) {
    let profile = scope.profile;
    if profile.header.features.clock.is_some() {
        let on_the_wall = |row: &SampleRow<'_>| wall_time(&profile.header, true_time(&row.sample)?);
        columns.add_array("wall_time", |rows| timestamps(rows.iter().map(on_the_wall)));
    }
    let frame = |row: &SampleRow<'_>| &profile.frames[row.sample.frame];
    let has_address = |row: &SampleRow<'_>| profile.event(row.sample.event).attr.samples(SampleFormat::IP);
    let binary = |row| Some(profile.mappings[frame(row).mapping].binary).filter(|&id| id != BinaryId::default());
    let innermost = |row: &SampleRow<'_>| profile.calls(row.sample.frame).next().unwrap_or_default();
    let file = |row| Some(innermost(row).file).filter(|&file| file != FileId::default());
    let place = |row: &SampleRow<'_>| (row.sample.frame, row.sample.stack);
    columns
        .add_array("event", |rows| vocabulary.events.column(rows.iter().map(|row| Some(row.sample.event))))
        .add("pid", |row| task_id(profile.threads[row.sample.thread].pid))
        .add("tid", |row| task_id(profile.threads[row.sample.thread].tid))
        .add_array("comm", |rows| vocabulary.comms.column(rows.iter().map(|row| Some(row.sample.name))))
        .add("cpu", cpu)
        .add("period", |row| row.sample.period as i64)
        .add("ip", |row| has_address(row).then(|| frame(row).address))
        .add_array("dso", |rows| vocabulary.binaries.column(rows.iter().map(binary)))
        .add_array("symbol", |rows| vocabulary.symbols(profile, rows.iter().map(|row| row.sample.frame)))
        .add_array("file", |rows| vocabulary.files.column(rows.iter().map(file)))
        .add("line", |row| known(innermost(row).line))
        .add("stack_id", |row| row.path as i32)
        .add_array("stack", |rows| vocabulary.stacks(paths_of(profile, rows, place)));
}

/// Adds the columns that only some events record. A dataset always has them, so that its files share one schema.
struct Optional<'c, 'a> {
    columns: &'c mut SampleColumns<'a>,
    scope: &'a Scope<'a>,
}

impl<'a> Optional<'_, 'a> {
    /// `array` gets the rows, with `None` in the place of those whose event fails `is_recorded`.
    fn add_array(
        &mut self,
        name: &str,
        is_recorded: impl Fn(&Attr) -> bool,
        array: impl FnOnce(&[Option<&'a SampleRow<'a>>]) -> ArrayRef,
    ) {
        let events = self.scope.profile.header.events.iter();
        let by_event: Vec<bool> = events.map(|event| is_recorded(&event.attr)).collect();
        if by_event.contains(&true) {
            let if_recorded = |row: &'a SampleRow<'a>| by_event[row.sample.event.index()].then_some(row);
            self.columns.add_array(name, |rows| array(&rows.iter().map(if_recorded).collect::<Vec<_>>()));
        } else if self.scope.vocabulary.is_none() {
            self.columns.add_array(name, |rows| new_null_array(array(&[]).data_type(), rows.len()));
        }
    }

    fn add<C>(&mut self, name: &str, fields: SampleFormat, cell: impl Fn(&'a SampleRow<'a>) -> Option<C>)
    where
        Option<C>: Cell,
    {
        let array = |rows: &[Option<&'a SampleRow<'a>>]| Cell::array(rows.iter().map(|&row| cell(row?)));
        self.add_array(name, |attr| attr.sample_type.intersects(fields), array);
    }

    fn add_detail<C>(&mut self, name: &str, fields: SampleFormat, cell: impl Fn(&SampleDetail) -> C)
    where
        Option<C>: Cell,
    {
        self.add(name, fields, |row| row.batch.details.get(row.row).map(&cell));
    }

    fn add_details(&mut self) {
        use SampleFormat as F;
        let profile = self.scope.profile;
        self.add_detail("data_address", F::ADDR, |detail| detail.address);
        self.add_detail("physical_address", F::PHYS_ADDR, |detail| detail.physical_address);
        self.add_detail("weight", F::WEIGHT | F::WEIGHT_STRUCT, |detail| detail.weight as i64);
        self.add_detail("instruction_latency", F::WEIGHT_STRUCT, |detail| i64::from(detail.instruction_latency));
        self.add_detail("retire_latency", F::WEIGHT_STRUCT, |detail| i64::from(detail.retire_latency));
        self.add_detail("data_source", F::DATA_SRC, |detail| detail.data_source);
        self.add_detail("transaction", F::TRANSACTION, |detail| detail.transaction);
        self.add_detail("data_page_size", F::DATA_PAGE_SIZE, |detail| detail.data_page_size as i64);
        self.add_detail("code_page_size", F::CODE_PAGE_SIZE, |detail| detail.code_page_size as i64);
        self.add_detail("cgroup_id", F::CGROUP, |detail| detail.cgroup as i64);
        let detail = |row: &SampleRow<'_>| row.batch.details.get(row.row).copied().unwrap_or_default();
        let Some(vocabulary) = self.scope.vocabulary else {
            self.add_detail("data_frame_id", F::ADDR, |detail| id(detail.data_frame));
            return self.add_detail("misc", F::all(), |detail| i32::from(detail.misc));
        };
        self.add("cgroup", F::CGROUP, |row| profile.cgroups.get(&detail(row).cgroup).map(String::as_str));
        self.add_array(
            "data_symbol",
            |attr| attr.samples(F::ADDR),
            |rows| {
                vocabulary.symbols(
                    profile,
                    rows.iter().map(|row| row.map_or(FrameId::default(), |row| detail(row).data_frame)),
                )
            },
        );
    }

    fn add_lists(&mut self) {
        let (scope, profile) = (self.scope, self.scope.profile);
        self.add_registers("user_registers", has_chosen_registers, |batch| &batch.user_registers);
        let has_interrupt_registers = |attr: &Attr| attr.samples(SampleFormat::REGS_INTR);
        self.add_registers("interrupt_registers", has_interrupt_registers, |batch| &batch.interrupt_registers);
        self.add("payload", SampleFormat::RAW, |row| Some(row.batch.payloads.get(row.row)));
        // A file that stands alone has no other tables to hold these.
        let Some(vocabulary) = scope.vocabulary.filter(|_| scope.recording.is_none()) else { return };
        let events = (0..profile.header.events.len()).map(EventId::from_index);
        let formats: Vec<_> = events.map(|event| Tracepoint::of(&profile.header, event)).collect();
        self.add("fields", SampleFormat::RAW, |row| {
            Some(
                Value::from(field_values(formats[row.sample.event.index()]?, row.batch.payloads.get(row.row)))
                    .to_string(),
            )
        });
        self.add_array(
            "branches",
            |attr| attr.samples(SampleFormat::BRANCH_STACK),
            |rows| {
                let each = rows.iter().map(|row| row.map(|row| row.batch.branches.get(row.row)));
                let branches: Vec<Branch> = each.clone().flatten().flatten().copied().collect();
                let mut columns = Columns::new(scope, &branches);
                add_branch(&mut columns, profile, Some(vocabulary), |branch| branch);
                lists(each.map(|list| list.map(<[_]>::len)), Arc::new(StructArray::from(columns.finish())))
            },
        );
    }

    fn add_registers(&mut self, name: &str, is_recorded: impl Fn(&Attr) -> bool, pick: fn(&Batch) -> &Lists<u64>) {
        self.add_array(name, is_recorded, |rows| {
            let each = rows.iter().map(|row| row.map(|row| pick(row.batch).get(row.row)));
            lists(each.clone().map(|list| list.map(<[_]>::len)), u64::array(each.flatten().flatten().copied()))
        });
    }
}

fn add_branch<'a, Row>(
    columns: &mut Columns<'a, Row>,
    profile: &Profile,
    vocabulary: Option<&Vocabulary>,
    branch: fn(&Row) -> &Branch,
) {
    if let Some(vocabulary) = vocabulary {
        columns
            .add("from_address", |row| profile.frames[branch(row).from].address)
            .add("to_address", |row| profile.frames[branch(row).to].address)
            .add_array("from_symbol", |rows| vocabulary.symbols(profile, rows.iter().map(|row| branch(row).from)))
            .add_array("to_symbol", |rows| vocabulary.symbols(profile, rows.iter().map(|row| branch(row).to)));
    }
    let verdict = |flags: perfdig_parser::sample::BranchFlags| {
        (flags.mispredicted() || flags.predicted()).then_some(flags.mispredicted())
    };
    columns
        .add("mispredicted", |row| verdict(branch(row).flags))
        .add("cycles", |row| known(branch(row).flags.cycles()))
        .add("flags", |row| branch(row).flags.0);
}

pub(super) fn branches(scope: &Scope<'_>, chunk: &Chunk) -> RecordBatch {
    let mut rows: Vec<(i64, i32, Branch)> = Vec::new();
    for sample in chunk.samples(|batch, row| !batch.branches.get(row).is_empty()) {
        rows.extend(
            sample.batch.branches.get(sample.row).iter().zip(0..).map(|(&branch, age)| (sample.id, age, branch)),
        );
    }
    let mut columns = Columns::new(scope, &rows);
    columns
        .add("sample_id", |row| row.0)
        .add("age", |row| row.1)
        .add("from_frame_id", |row| id(row.2.from))
        .add("to_frame_id", |row| id(row.2.to));
    add_branch(&mut columns, scope.profile, scope.vocabulary, |row| &row.2);
    columns.finish()
}

/// The hits of one tracepoint, which `events` recorded.
pub(super) fn hits(scope: &Scope<'_>, chunk: &Chunk, events: &[EventId]) -> RecordBatch {
    let profile = scope.profile;
    let rows = chunk.samples(|batch, row| events.contains(&batch.samples.get(row).event));
    let mut columns = Columns::new(scope, &rows);
    // Many tracepoints have fields called `pid` and `comm`, which need not be those of the running thread.
    columns
        .add("sample_id", |row| row.id)
        .add("time", time)
        .add("cpu", cpu)
        .add("sample_pid", |row| task_id(profile.threads[row.sample.thread].pid))
        .add("sample_tid", |row| task_id(profile.threads[row.sample.thread].tid))
        .add("sample_comm", |row| profile.settled_name(row.sample.name))
        .add("stack_id", |row| row.path as i32);
    let mut taken: Vec<String> =
        ["recording", "part", "sample_id", "time", "cpu", "sample_pid", "sample_tid", "sample_comm", "stack_id"]
            .map(Into::into)
            .into();
    for (name, field) in Tracepoint::of(&profile.header, events[0]).iter().flat_map(Tracepoint::fields) {
        let mut name = name.to_owned();
        while taken.iter().any(|other| other.eq_ignore_ascii_case(&name)) {
            name.insert_str(0, "field_");
        }
        columns.add_array(&name, |rows| field.column(rows.iter().map(|row| row.batch.payloads.get(row.row))));
        taken.push(name);
    }
    columns.finish()
}

/// A payload's fields as JSON. Addresses are text, since JavaScript's numbers cannot hold them.
pub(crate) fn field_values(tracepoint: Tracepoint<'_>, payload: &[u8]) -> Map<String, Value> {
    let to_json = |value| match value {
        tracepoint::Value::Signed(number) => number.into(),
        tracepoint::Value::Unsigned(number) => number.into(),
        tracepoint::Value::SignedArray(numbers) => numbers.into(),
        tracepoint::Value::UnsignedArray(numbers) => numbers.into(),
        tracepoint::Value::Bytes(bytes) => bytes.into(),
        text @ (tracepoint::Value::Text(_) | tracepoint::Value::Pointer(_)) => text.to_string().into(),
    };
    tracepoint.fields().map(|(name, field)| (name.into(), field.value(payload).map_or(Value::Null, to_json))).collect()
}
