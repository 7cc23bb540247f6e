//! Turns one recording's stored samples, branches and other records back into batches.

use std::collections::VecDeque;
use std::ops::Range;

use arrow_array::cast::AsArray;
use perfdig_parser::RecordKind;
use perfdig_parser::sample::BranchFlags;
use rayon::prelude::*;

use super::ahead::Tables;
use super::dictionaries::Ids;
use super::file::Rows;
use crate::error::Error;
use crate::export::tables::MODES;
use crate::needs::{Needs, StackNeed};
use crate::profile::{Batch, Branch, Sample, SampleColumns, SampleDetail, SideEvent};

const BATCH_SAMPLES: usize = 4096;
const ALWAYS: [&str; 10] =
    ["id", "time", "cpu", "period", "mode", "event_id", "thread_id", "comm_id", "frame_id", "stack_id"];
const DETAILS: [&str; 12] = [
    "data_address",
    "data_frame_id",
    "weight",
    "instruction_latency",
    "retire_latency",
    "data_source",
    "transaction",
    "physical_address",
    "cgroup_id",
    "data_page_size",
    "code_page_size",
    "misc",
];
const REGISTERS: [&str; 2] = ["user_registers", "interrupt_registers"];

/// Rows, each with its sample's id.
type Keyed<T> = Result<Vec<(u64, T)>, Error>;

/// The rows of a table that is sorted by sample.
struct Queue<'file, T> {
    ready: VecDeque<(u64, T)>,
    more: Box<dyn Iterator<Item = Keyed<T>> + 'file>,
}

impl<'file, T> Queue<'file, T> {
    fn new(more: impl Iterator<Item = Keyed<T>> + 'file) -> Self {
        Self { ready: VecDeque::new(), more: Box::new(more) }
    }

    /// The next row, if its sample comes before `end`.
    fn next_before(&mut self, end: u64) -> Result<Option<(u64, T)>, Error> {
        while self.ready.is_empty() {
            let Some(more) = self.more.next() else { break };
            self.ready = more?.into();
        }
        Ok(self.ready.pop_front_if(|(sample, _)| *sample < end))
    }
}

/// Whether a column of `samples` is read.
pub(super) fn is_sample_column(needs: &Needs, name: &str) -> bool {
    ALWAYS.contains(&name)
        || (needs.details && DETAILS.contains(&name))
        || (needs.payloads && name == "payload")
        || (needs.registers && REGISTERS.contains(&name))
}

/// Hands `deliver` the batches in order, a row group at a time.
pub(super) fn replay(
    tables: &mut Tables<'_>,
    ids: &Ids,
    needs: &Needs,
    mut deliver: impl FnMut(&mut [Batch]) -> Result<(), Error>,
) -> Result<(), Error> {
    let (branches, records) =
        (tables.file("branches", needs.branches)?, tables.file("records", !needs.side.is_empty())?);
    let branches = branches.iter().flat_map(|file| file.rows(|_| true));
    let mut branches = Queue::new(branches.map(|rows| read_branches(&rows?, ids)));
    let records = records.iter().flat_map(|file| file.rows(|_| true));
    let mut records = Queue::new(records.map(|rows| read_records(&rows?, ids, &needs.side)));
    let mut first = 0;
    tables.each("samples", |rows| {
        rows.check_ids_from(first as usize)?;
        let starts = rows.indices().into_par_iter().step_by(BATCH_SAMPLES);
        let batches =
            starts.map(|start| read_batch(rows, start..rows.indices().end.min(start + BATCH_SAMPLES), ids, needs));
        let mut batches: Vec<Batch> = batches.collect::<Result<_, _>>()?;
        for batch in &mut batches {
            let end = first + batch.samples.len() as u64;
            for sample in (first..end).take_while(|_| needs.branches) {
                let own = std::iter::from_fn(|| branches.next_before(sample + 1).transpose());
                batch.branches.push(own.collect::<Result<Vec<_>, _>>()?.into_iter().map(|(_, branch)| branch));
            }
            while let Some((sample, record)) = records.next_before(end)? {
                batch.side.push(SideEvent { position: sample.saturating_sub(first) as u32, ..record });
            }
            first = end;
        }
        deliver(&mut batches)
    })?;
    let last = std::iter::from_fn(|| records.next_before(u64::MAX).transpose()).map(|next| Ok(next?.1));
    deliver(&mut [Batch { side: last.collect::<Result<_, Error>>()?, ..Batch::default() }])
}

fn read_batch(rows: &Rows, range: Range<usize>, ids: &Ids, needs: &Needs) -> Result<Batch, Error> {
    let [time, cpu, period, event, thread, name, frame, stack] =
        rows.numbers(["time", "cpu", "period", "event_id", "thread_id", "comm_id", "frame_id", "stack_id"])?;
    let ([mode], mut samples) = (rows.texts(["mode"])?, SampleColumns::with_capacity(range.len()));
    for row in range.clone() {
        samples.push(&Sample {
            time: time.get(row),
            event: rows.resolve(event.at(row), &ids.events)?,
            thread: rows.resolve(thread.at(row), &ids.threads)?,
            name: rows.resolve(name.at(row), &ids.names)?,
            cpu: cpu.get(row).map(|cpu| cpu as u32),
            mode: mode.choice(row, &MODES).unwrap_or_default(),
            period: period.at(row),
            frame: rows.resolve(frame.at(row), &ids.frames)?,
            stack: if needs.stacks == StackNeed::None {
                Default::default()
            } else {
                rows.resolve(stack.at(row), &ids.stacks)?
            },
        });
    }
    let mut batch = Batch { samples: samples.finish(), ..Batch::default() };
    if needs.details {
        batch.details = read_details(rows, range.clone(), ids, &batch)?;
    }
    if needs.payloads {
        let payloads = rows.column("payload", |array| array.as_binary_opt::<i32>())?;
        range.clone().for_each(|row| batch.payloads.push(payloads.value(row).iter().copied()));
    }
    if needs.registers {
        for (stored, lists) in
            rows.lists(REGISTERS)?.iter().zip([&mut batch.user_registers, &mut batch.interrupt_registers])
        {
            // An ABI of 0 says that there are no registers.
            range.clone().for_each(|row| lists.push(stored.get(row).chain((stored.get(row).len() == 0).then_some(0))));
        }
    }
    Ok(batch)
}

fn read_details(rows: &Rows, range: Range<usize>, ids: &Ids, batch: &Batch) -> Result<Vec<SampleDetail>, Error> {
    let columns = rows.numbers(DETAILS)?;
    let detail = |(row, sample): (usize, Sample)| {
        let [
            address,
            frame,
            weight,
            instruction,
            retire,
            data_source,
            transaction,
            physical_address,
            cgroup,
            data_page_size,
            code_page_size,
            misc,
        ] = columns.each_ref().map(|column| column.at(row));
        Ok(SampleDetail {
            address,
            data_frame: rows.resolve(frame, &ids.frames)?,
            weight,
            instruction_latency: instruction as u16,
            retire_latency: retire as u16,
            data_source,
            transaction,
            physical_address,
            cgroup: ids.cgroups.get(&cgroup).copied().unwrap_or(cgroup),
            data_page_size,
            code_page_size,
            misc: misc as u16 | sample.mode as u16,
        })
    };
    range.zip(batch.samples.iter()).map(detail).collect()
}

fn read_branches(rows: &Rows, ids: &Ids) -> Keyed<Branch> {
    let [sample, flags] = rows.numbers(["sample_id", "flags"])?;
    let (from, to) = (rows.ids("from_frame_id", &ids.frames)?, rows.ids("to_frame_id", &ids.frames)?);
    let branch = |row: usize| Branch { from: from[row], to: to[row], flags: BranchFlags(flags.at(row)) };
    Ok(rows.indices().map(|row| (sample.at(row), branch(row))).collect())
}

fn read_records(rows: &Rows, ids: &Ids, kinds: &[RecordKind]) -> Keyed<SideEvent> {
    let [sample, time, cpu, kind, misc, pid, tid] =
        rows.numbers(["next_sample_id", "time", "cpu", "kind", "misc", "running_pid", "running_tid"])?;
    let (events, threads) = (rows.ids("event_id", &ids.events)?, rows.ids("thread_id", &ids.threads)?);
    let (names, bodies) =
        (rows.ids("comm_id", &ids.names)?, rows.column("body", |array| array.as_binary_opt::<i32>())?);
    let kind = |row| RecordKind(kind.at(row) as u32);
    let record = |row: usize| SideEvent {
        position: 0,
        kind: kind(row),
        misc: misc.at(row) as u16,
        event: events[row],
        time: time.get(row),
        cpu: cpu.get(row).map(|cpu| cpu as u32),
        running: (pid.at(row) as i32, tid.at(row) as i32),
        thread: threads[row],
        name: names[row],
        body: bodies.value(row).into(),
    };
    Ok(rows.indices().filter(|&row| kinds.contains(&kind(row))).map(|row| (sample.at(row), record(row))).collect())
}
