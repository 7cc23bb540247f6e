//! What a dataset says about each recording before its samples are read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};
use bytes::Bytes;
use perfdig_parser::features::Feature;
use perfdig_parser::{Attr, Endian, Event, Header, RecordKind, Statistics};
use rayon::prelude::*;

use super::file::{Rows, TableFile};
use crate::dataset::layout::{self, DAMAGED, RECORDINGS, Selection};
use crate::dataset::{Condition, Extent, Provenance};
use crate::error::Error;
use crate::export::tables::CONTAINERS;
use crate::profile::EventTotals;

/// The remark by which a dataset with no list of damaged recordings tells one.
const CUT_OFF: &str = "the file is cut off";

/// A row of `recordings`.
pub(crate) struct Entry {
    pub provenance: Provenance,
    pub(super) folder: PathBuf,
    /// The user's, with `host`, `recording` and `source`.
    pub labels: BTreeMap<String, String>,
    pub(super) times: Option<(u64, u64)>,
    /// All but the events and features.
    layout: Header,
    pub(super) statistics: Statistics,
    pub(super) remarks: Vec<String>,
}

fn strings(array: &ArrayRef) -> Option<Vec<String>> {
    Some(array.as_string_opt::<i32>()?.iter().flatten().map(str::to_owned).collect())
}

fn labels(array: &ArrayRef) -> Option<BTreeMap<String, String>> {
    let pairs = array.as_map_opt()?.value(0);
    Some(strings(pairs.column(0))?.into_iter().zip(strings(pairs.column(1))?).collect())
}

fn statistics(rows: &Rows) -> Result<Statistics, Error> {
    let [kinds, counts] = rows.lists(["record_kinds", "record_counts"])?;
    let numbers = rows.numbers(["unreadable_records", "late_records", "hardware_trace_bytes"])?;
    let [unreadable_records, late_records, hardware_trace_bytes] = numbers.map(|column| column.at(0));
    let records = kinds.get(0).map(|kind| RecordKind(kind as u32)).zip(counts.get(0)).collect();
    Ok(Statistics { records, unreadable_records, late_records, hardware_trace_bytes, ..Statistics::default() })
}

fn layout_of(rows: &Rows) -> Result<Header, Error> {
    let ([container], [offset, size]) = (rows.texts(["container"])?, rows.numbers(["data_offset", "data_size"])?);
    let is_big_endian = rows.column("big_endian", |array| Some(array.as_boolean_opt()?.value(0)))?;
    Ok(Header {
        endian: if is_big_endian { Endian::Big } else { Endian::Little },
        container: container.choice(0, &CONTAINERS).unwrap_or_default(),
        data_section: (offset.at(0), size.at(0)),
        ..Header::default()
    })
}

impl Entry {
    /// The recordings that meet the conditions, by host and time, and notes on the conditions. There is at least one.
    pub(in crate::dataset) fn select(selection: &Selection<'_>) -> Result<(Vec<Self>, Vec<String>), Error> {
        let Selection { folder, conditions } = selection;
        layout::check_version(folder)?;
        let is_stored = |id: &str| layout::partition(folder, RECORDINGS, id).is_dir();
        let named = conditions.iter().filter_map(Condition::recording).find(|id| is_stored(id));
        let ids = match named {
            Some(id) => vec![id.to_owned()],
            None => layout::ids(folder, RECORDINGS).map_err(|cause| Error::read(folder, cause))?,
        };
        if ids.is_empty() {
            return Err(Error::read(folder, "the dataset holds no recordings"));
        }
        let mut entries: Vec<Self> = ids.into_par_iter().map(|id| Self::read(folder, id)).collect::<Result<_, _>>()?;
        let fault = |fault: String| Error::read(folder, fault);
        let mut notes = Vec::new();
        for condition in conditions.iter().filter(|_| named.is_none()) {
            let all = entries.iter().map(|entry| &entry.labels);
            condition.check_key(all.clone()).map_err(fault)?;
            notes.extend(condition.unknown_values(all).map(|note| format!("{}: {note}", folder.display())));
        }
        for condition in conditions {
            condition.check(entries.iter().map(|entry| &entry.labels)).map_err(fault)?;
            entries.retain(|entry| condition.holds(&entry.labels));
        }
        let start = |entry: &Self| entry.times.map_or(0, |(first, _)| first);
        entries
            .sort_by_cached_key(|entry| (entry.labels.get("host").cloned(), start(entry), entry.provenance.id.clone()));
        Ok((entries, notes))
    }

    pub(in crate::dataset) fn read(folder: &Path, id: String) -> Result<Self, Error> {
        let first = TableFile::open(folder, RECORDINGS, &id)?.rows(|_| true).next();
        let rows = first.ok_or_else(|| Error::read(layout::partition(folder, RECORDINGS, &id), "it has no row"))??;
        let ([source, host], [first, last]) =
            (rows.texts(["source", "host"])?, rows.numbers(["first_time", "last_time"])?);
        let remarks = rows.column("remarks", |array| strings(&array.as_list_opt::<i32>()?.value(0)))?;
        let is_damaged = layout::partition(folder, DAMAGED, &id).exists()
            || remarks.iter().any(|remark| remark.starts_with(CUT_OFF));
        let provenance = Provenance { id, source: source.at(0), labels: rows.column("labels", labels)?, is_damaged };
        let mut labels = provenance.labels.clone();
        let own = [("host", host.get(0)), ("recording", Some(&*provenance.id)), ("source", source.get(0))];
        labels.extend(own.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))));
        Ok(Self {
            provenance,
            folder: folder.to_owned(),
            labels,
            times: first.get(0).zip(last.get(0)),
            layout: layout_of(&rows)?,
            statistics: statistics(&rows)?,
            remarks,
        })
    }

    pub(in crate::dataset) fn extent(&self) -> Extent {
        Extent {
            path: self.path(),
            id: self.provenance.id.clone(),
            is_damaged: self.provenance.is_damaged,
            samples: self.statistics.records.get(&RecordKind::SAMPLE).copied().unwrap_or(0),
            times: self.times,
            data_size: self.layout.data_section.1,
        }
    }

    /// The path that opens it alone.
    pub(in crate::dataset) fn path(&self) -> PathBuf {
        layout::member(&self.folder, &self.provenance.id)
    }

    pub(super) fn table(&self, name: &str) -> Result<TableFile, Error> {
        TableFile::open(&self.folder, name, &self.provenance.id)
    }

    /// Calls `take` with all rows of a table.
    fn each(&self, table: &str, mut take: impl FnMut(&Rows) -> Result<(), Error>) -> Result<(), Error> {
        self.table(table)?.rows(|_| true).try_for_each(|rows| take(&rows?))
    }

    /// The recording's own header, with its `host` label for a name, and what each of its events lost.
    pub(in crate::dataset) fn header(&self) -> Result<(Header, Vec<EventTotals>), Error> {
        let (mut header, mut losses) = (self.layout.clone(), Vec::new());
        self.each("features", |rows| {
            let ([number], sections) =
                (rows.numbers(["number"])?, rows.column("section", |a| a.as_binary_opt::<i32>())?);
            let section = |row| Bytes::copy_from_slice(sections.value(row));
            rows.indices().for_each(|row| header.add_feature(Feature(number.at(row) as u32), section(row)));
            Ok(())
        })?;
        header.features.hostname = self.labels.get("host").cloned();
        self.each("events", |rows| {
            rows.check_ids_from(losses.len())?;
            let ([name, unit], [ids]) = (rows.texts(["name", "unit"])?, rows.lists(["counter_ids"])?);
            let counts = rows.numbers(["lost_samples", "lost_records", "rejected_samples"])?;
            let attrs = rows.column("attr", |array| array.as_binary_opt::<i32>())?;
            let scales = rows.column("scale", |array| array.as_primitive_opt::<Float64Type>())?;
            for row in rows.indices() {
                let attr =
                    Attr::parse(attrs.value(row), header.endian).map_err(|_| rows.damage("an attr is cut off"))?;
                let mut event = Event::new(attr);
                (event.name, event.unit, event.ids) = (name.at(row), unit.at(row), ids.get(row).collect());
                event.scale = if scales.is_valid(row) { scales.value(row) } else { 1.0 };
                header.events.push(event);
                let [lost_samples, lost_records, rejected_samples] = counts.each_ref().map(|column| column.at(row));
                losses.push(EventTotals { lost_samples, lost_records, rejected_samples, ..EventTotals::default() });
            }
            Ok(())
        })?;
        Ok((header, losses))
    }
}
