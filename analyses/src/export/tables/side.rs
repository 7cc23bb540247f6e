//! The tables of the records between samples.

use std::ops::Range;

use arrow_array::RecordBatch;
use perfdig_parser::RecordKind;
use perfdig_parser::side::SideRecord;

use super::Scope;
use super::columns::{Columns, id, task_id};
use super::streams::Chunk;
use crate::export::is_about_shown_thread;
use crate::profile::SideEvent;

const TASKS: [RecordKind; 5] =
    [RecordKind::COMM, RecordKind::FORK, RecordKind::EXIT, RecordKind::MMAP, RecordKind::MMAP2];
const SWITCHES: [RecordKind; 2] = [RecordKind::SWITCH, RecordKind::SWITCH_CPU_WIDE];

/// The kinds of record that are kept. It is a list, so that no future kind brings the contents of memory with it.
pub(crate) fn kinds() -> Vec<RecordKind> {
    use RecordKind as K;
    let kernel = [K::LOST, K::LOST_SAMPLES, K::THROTTLE, K::UNTHROTTLE, K::READ, K::AUX, K::ITRACE_START];
    let code = [K::NAMESPACES, K::CGROUP, K::KSYMBOL, K::BPF_EVENT, K::TEXT_POKE];
    let counting = [K::THREAD_MAP, K::CPU_MAP, K::STAT_CONFIG, K::STAT, K::STAT_ROUND];
    [&TASKS[..], &SWITCHES, &kernel, &code, &counting].concat()
}

fn shown<'a>(scope: &'a Scope<'_>, chunk: &'a Chunk) -> impl Iterator<Item = (i64, &'a SideEvent)> {
    let is_about_thread = |side: &SideEvent| TASKS.contains(&side.kind) || SWITCHES.contains(&side.kind);
    chunk
        .side()
        .filter(move |(_, side)| !is_about_thread(side) || is_about_shown_thread(scope.filter, scope.profile, side))
}

type Decoded<'a> = (&'a SideEvent, SideRecord<'a>);

fn decoded<'a>(scope: &'a Scope<'_>, chunk: &'a Chunk, kinds: &[RecordKind]) -> Vec<Decoded<'a>> {
    let records = shown(scope, chunk).filter(|(_, side)| kinds.contains(&side.kind));
    records.filter_map(|(_, side)| Some((side, side.decode(scope.profile.header.endian).ok()?))).collect()
}

/// Starts a table with when and where each record happened, and to whom.
fn about_threads<'a>(scope: &'a Scope<'a>, rows: &'a [Decoded<'a>]) -> Columns<'a, Decoded<'a>> {
    let (profile, mut columns) = (scope.profile, Columns::new(scope, rows));
    columns
        .add("time", |(side, _)| side.time.map(|time| time as i64))
        .add("cpu", |(side, _)| side.cpu.map(|cpu| cpu as i32))
        .add("thread_id", |(side, _)| id(side.thread))
        .add("pid", |(side, _)| task_id(profile.threads[side.thread].pid))
        .add("tid", |(side, _)| task_id(profile.threads[side.thread].tid))
        .add("comm", |(side, _)| profile.settled_name(side.name));
    columns
}

pub(super) fn tasks(scope: &Scope<'_>, chunk: &Chunk) -> RecordBatch {
    let rows = decoded(scope, chunk, &TASKS);
    let kind = |(_, record): &Decoded<'_>| match record {
        SideRecord::Comm { is_exec: true, .. } => "exec",
        SideRecord::Comm { .. } => "comm",
        SideRecord::Fork { .. } => "fork",
        SideRecord::Exit(_) => "exit",
        _ => "mmap",
    };
    let task = |&(_, record): &Decoded<'_>| match record {
        SideRecord::Fork { task, .. } | SideRecord::Exit(task) => Some(task),
        _ => None,
    };
    fn map<'a>((_, record): &Decoded<'a>) -> Option<perfdig_parser::side::Mmap<'a>> {
        if let SideRecord::Mmap(map) = record { Some(*map) } else { None }
    }
    about_threads(scope, &rows)
        .add("kind", kind)
        .add("parent_pid", |row| task_id(task(row)?.parent_pid))
        .add("parent_tid", |row| task_id(task(row)?.parent_tid))
        .add("address", |row| Some(map(row)?.start))
        .add("length", |row| Some(map(row)?.length))
        .add("file_offset", |row| Some(map(row)?.file_offset))
        .add("path", |row| Some(String::from_utf8_lossy(map(row)?.path).into_owned()))
        .add("build_id", |row| Some(map(row)?.build_id?.to_string()))
        .finish()
}

pub(super) fn switches(scope: &Scope<'_>, chunk: &Chunk) -> RecordBatch {
    let rows = decoded(scope, chunk, &SWITCHES);
    let other = |&(_, record): &Decoded<'_>| if let SideRecord::Switch { other, .. } = record { other } else { None };
    about_threads(scope, &rows)
        .add("direction", |row| if matches!(row.1, SideRecord::Switch { out: true, .. }) { "out" } else { "in" })
        .add("preempted", |row| matches!(row.1, SideRecord::Switch { preempted: true, .. }))
        .add("other_pid", |row| task_id(other(row)?.0))
        .add("other_tid", |row| task_id(other(row)?.1))
        .finish()
}

/// Every kept record as the kernel or perf wrote it. A dataset is replayed from these.
pub(super) fn records(scope: &Scope<'_>, chunk: &Chunk) -> RecordBatch {
    let rows: Vec<_> = shown(scope, chunk).collect();
    Columns::new(scope, &rows)
        .add("next_sample_id", |&(next_sample, _)| next_sample)
        .add("time", |(_, side)| side.time.map(|time| time as i64))
        .add("cpu", |(_, side)| side.cpu.map(|cpu| cpu as i32))
        .add("kind", |(_, side)| side.kind.0 as i32)
        .add("misc", |(_, side)| i32::from(side.misc))
        .add("event_id", |(_, side)| id(side.event))
        .add("thread_id", |(_, side)| id(side.thread))
        .add("comm_id", |(_, side)| id(side.name))
        .add("running_pid", |(_, side)| side.running.0)
        .add("running_tid", |(_, side)| side.running.1)
        .add("body", |(_, side)| &*side.body)
        .finish()
}

pub(super) fn counters(scope: &Scope<'_>, rows: Range<usize>) -> RecordBatch {
    let (events, streams) = (&scope.profile.header.events, scope.streams);
    Columns::new(scope, &streams.readings[rows])
        .add("round", |reading| reading.round as i32)
        .add("time", |reading| Some((*streams.round_times.get(reading.round as usize)?)? as i64))
        .add("event_id", |reading| Some(events.index_of(reading.counter)? as i32))
        .add("event", |reading| Some(events.get(events.index_of(reading.counter)?)?.name.as_str()))
        .add("cpu_index", |reading| reading.cpu_index as i32)
        .add("thread_index", |reading| reading.thread_index as i32)
        .add("value", |reading| reading.value as i64)
        .add("enabled", |reading| reading.enabled as i64)
        .add("running", |reading| reading.running as i64)
        .finish()
}
