//! The tables that describe the run: the recording, its events and its threads.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::builder::{MapBuilder, MapFieldNames, StringBuilder};
use perfdig_parser::Endian;
use perfdig_parser::features::Feature;

use super::code::ids;
use super::columns::{Cell, Columns, filled_lists, id, lists, one_list, task_id};
use super::samples::{add_labels, timestamps};
use super::{CONTAINERS, Scope, name_of};
use crate::export::wall_time;
use crate::profile::{EventId, Id, NameId, ThreadId};

pub(super) fn recordings(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    let (profile, header, recording) = (scope.profile, &*scope.profile.header, scope.recording);
    let (features, statistics, times) = (&header.features, &profile.statistics, profile.totals.time_range);
    let numbers = |numbers: Vec<i64>| lists([Some(numbers.len())].into_iter(), i64::array(numbers.into_iter()));
    let damage = statistics.damage.iter().map(ToString::to_string);
    let mut columns = Columns::new(scope, &[()]);
    columns
        .add("source", |()| recording.map(|recording| recording.source.as_str()))
        .add("host", |()| recording.and_then(|recording| recording.host(header)))
        .add("arch", |()| features.arch.as_deref())
        .add("kernel", |()| features.os_release.as_deref())
        .add("cpu_model", |()| features.cpu_description.as_deref())
        .add_array("command", |_| one_list(&features.command_line))
        .add_array("started", |_| timestamps([times.and_then(|(first, _)| wall_time(header, first))].into_iter()))
        .add("first_time", |()| times.map(|(first, _)| first as i64))
        .add("last_time", |()| times.map(|(_, last)| last as i64))
        .add_array("remarks", |_| one_list(damage.chain(profile.remarks.iter().cloned())));
    if scope.vocabulary.is_some() {
        add_labels(&mut columns, scope);
        return columns.finish().slice(0, rows.len());
    }
    let names = MapFieldNames { entry: "key_value".into(), key: "key".into(), value: "value".into() };
    let mut labels = MapBuilder::new(Some(names), StringBuilder::new(), StringBuilder::new());
    for (key, value) in recording.iter().flat_map(|recording| &recording.labels) {
        labels.keys().append_value(key);
        labels.values().append_value(value);
    }
    labels.append(true).expect("each key has a value");
    columns
        .add_array("labels", |_| Arc::new(labels.finish()))
        .add("container", |()| name_of(header.container, &CONTAINERS))
        .add("data_offset", |()| header.data_section.0 as i64)
        .add("data_size", |()| header.data_section.1 as i64)
        .add("big_endian", |()| header.endian == Endian::Big)
        .add_array("record_kinds", |_| numbers(statistics.records.keys().map(|kind| kind.0.into()).collect()))
        .add_array("record_counts", |_| numbers(statistics.records.values().map(|&count| count as i64).collect()))
        .add("unreadable_records", |()| statistics.unreadable_records as i64)
        .add("late_records", |()| statistics.late_records as i64)
        .add("hardware_trace_bytes", |()| statistics.hardware_trace_bytes as i64)
        .finish()
        .slice(0, rows.len())
}

pub(super) fn events(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    let profile = scope.profile;
    let totals = |event: EventId| profile.totals.events[event.index()];
    let counters = |&event: &EventId, ids: &mut Vec<u64>| ids.extend(&profile.event(event).ids);
    Columns::new(scope, &ids::<EventId>(rows))
        .add("id", |&event| id(event))
        .add("name", |&event| profile.event(event).name.as_str())
        .add("period_unit", |&event| if profile.counts_nanoseconds(event) { "nanoseconds" } else { "count" })
        .add("samples", |&event| totals(event).shown.samples as i64)
        .add("period", |&event| totals(event).shown.period as i64)
        .add("lost_samples", |&event| totals(event).lost_samples as i64)
        .add("lost_records", |&event| totals(event).lost_records as i64)
        .add("rejected_samples", |&event| totals(event).rejected_samples as i64)
        .add("unit", |&event| Some(profile.event(event).unit.as_str()).filter(|unit| !unit.is_empty()))
        .add("scale", |&event| profile.event(event).scale)
        .add_array("counter_ids", |rows| filled_lists(rows.iter(), counters, |ids| u64::array(ids.into_iter())))
        .add("attr", |&event| profile.event(event).attr.raw.as_slice())
        .finish()
}

/// The header's sections, but for those of other recorders that hold symbols or the contents of memory.
pub(super) fn features(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    let notes =
        [Feature::SIMPLEPERF_META_INFO, Feature::HIPERF_WORKLOAD, Feature::HIPERF_DATE, Feature::HIPERF_CPU_OFF];
    let is_kept = |feature: &Feature| {
        feature.name().is_some() && (*feature < Feature::SIMPLEPERF_FILE || notes.contains(feature))
    };
    let sections = scope.profile.header.features.sections.iter().skip(rows.start).take(rows.len());
    Columns::new(scope, &sections.filter(|(feature, _)| is_kept(feature)).collect::<Vec<_>>())
        .add("number", |(feature, _)| feature.0 as i32)
        .add("name", |(feature, _)| feature.name())
        .add("section", |&(_, section)| &section[..])
        .finish()
}

pub(super) fn threads(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    let profile = scope.profile;
    Columns::new(scope, &ids::<ThreadId>(rows))
        .add("id", |&thread| id(thread))
        .add("pid", |&thread| task_id(profile.threads[thread].pid))
        .add("tid", |&thread| task_id(profile.threads[thread].tid))
        .add("comm", |&thread| profile.settled_name(profile.threads[thread].name))
        .add("comm_id", |&thread| id(profile.threads[thread].name))
        .finish()
}

pub(super) fn comms(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    let (profile, names) = (scope.profile, &scope.profile.names);
    Columns::new(scope, &ids::<NameId>(rows))
        .add("id", |&name| id(name))
        .add("name", |&name| profile.settled_name(name))
        .add("placeholder", |&name| (names[name].settled != name).then(|| names[name].text.as_str()))
        .finish()
}

pub(super) fn cgroups(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    let rows: Vec<_> = scope.profile.cgroups.iter().skip(rows.start).take(rows.len()).collect();
    Columns::new(scope, &rows).add("id", |&(&id, _)| id as i64).add("path", |(_, path)| path.as_str()).finish()
}
