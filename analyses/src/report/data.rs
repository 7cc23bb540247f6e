//! Writes a report as CSV or JSON: a record for each row and event.

use std::io::{self, Write};

use serde::ser::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::cell::Cell;
use super::graph::Node;
use super::keys::{Aspect, Key, Kind, Measure};
use super::plan::Column;
use super::{Costs, EventTable, Report, Row};
use crate::profile::Cost;
use crate::table::{write_csv, write_json};
use crate::text::percent;

/// One value of a record.
#[derive(Clone, Copy)]
enum Part {
    Event,
    Measure(Measure),
    Key(usize),
    /// The name that goes with the id of a thread or process.
    TaskName(usize),
    IsInlined(usize),
}

impl Report {
    /// Writes one rectangle, without call graphs.
    pub fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        let (names, parts): (Vec<String>, Vec<Part>) = self.parts().into_iter().unzip();
        let record = |(table, row, event): (&EventTable, usize, usize)| -> Vec<Value> {
            parts.iter().map(|&part| self.value(part, table, &table.rows[row], event)).collect()
        };
        write_csv(&names, self.tables.iter().flat_map(records).map(record), out)
    }

    /// Writes one document with the events' totals, the rows and their call graphs.
    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        #[derive(serde::Serialize)]
        struct Document<'report> {
            events: Vec<Value>,
            rows: JsonRows<'report>,
        }
        let totals = self.tables.iter().flat_map(|table| table.events.iter().zip(&table.totals));
        let events = totals.map(|(&event, total)| {
            let lost = self.profile.totals.events[event.0 as usize].lost_samples;
            let name = &self.profile.event(event).name;
            json!({ "event": name, "samples": total.samples, "period": total.period, "lost_samples": lost })
        });
        write_json(&Document { events: events.collect(), rows: JsonRows(self) }, out)
    }

    /// The columns, and unless the user has listed those, the counts behind the shares.
    fn parts(&self) -> Vec<(String, Part)> {
        let plan = &self.plan;
        let counts = [Measure::Samples, Measure::Period].map(Column::Measure).into_iter();
        let counts = counts.filter(|count| !plan.options.lists_all_fields() && !plan.columns.contains(count));
        let mut parts = vec![("event".to_owned(), Part::Event)];
        for column in plan.columns.iter().copied().chain(counts) {
            let name = match column {
                Column::Measure(Measure::Children) => "children",
                Column::Measure(Measure::Samples) => "samples",
                Column::Measure(measure) => measure.name(),
                Column::Key(key) => &plan.keys[key].name,
            };
            // A tracepoint's field can have any name.
            let name = if parts.iter().any(|(taken, _)| taken == name) { format!("{name}_2") } else { name.into() };
            match column {
                Column::Measure(measure) => parts.push((name, Part::Measure(measure))),
                Column::Key(key) => {
                    let extra = self.extra_part(key, &plan.keys[key]);
                    parts.extend([(name, Part::Key(key))].into_iter().chain(extra));
                }
            }
        }
        parts
    }

    fn extra_part(&self, index: usize, key: &Key) -> Option<(String, Part)> {
        if matches!(key.kind, Kind::Thread | Kind::Process) {
            Some((format!("{}_name", key.name), Part::TaskName(index)))
        } else if key.kind.running_aspect() == Some(Aspect::Symbol) && self.plan.has_children {
            Some(("inlined".into(), Part::IsInlined(index)))
        } else {
            None
        }
    }

    fn value(&self, part: Part, table: &EventTable, row: &Row, event: usize) -> Value {
        let costs = &row.costs[event];
        match part {
            Part::Event => self.profile.event(table.events[event]).name.clone().into(),
            Part::Measure(Measure::Ratio) => Costs::ratio(&row.costs).into(),
            Part::Measure(measure) => {
                let value = measure.of(costs);
                measure.base(table, event).map_or(value.into(), |base| share(value, base))
            }
            Part::Key(key) | Part::TaskName(key) | Part::IsInlined(key) => match (part, &row.cells[key]) {
                (Part::IsInlined(_), Cell::Code { is_inlined, .. }) => (*is_inlined).into(),
                (Part::TaskName(_), Cell::Task { name, .. }) => name.clone().into(),
                (_, Cell::Text(text) | Cell::Code { name: text, .. }) => text.clone().into(),
                (_, &Cell::Task { id, .. }) => id.into(),
                (_, &Cell::Number(number)) => serde_json::Number::from_i128(number).into(),
                (_, &Cell::Processor(number)) => number.into(),
                (_, &Cell::Time(nanoseconds)) => nanoseconds.into(),
                (_, Cell::Missing) => Value::Null,
            },
        }
    }
}

/// The position of a row and of an event, for each pair that has samples.
fn records(table: &EventTable) -> impl Iterator<Item = (&EventTable, usize, usize)> {
    let pairs = (0..table.events.len()).flat_map(|event| (0..table.rows.len()).map(move |row| (row, event)));
    pairs.filter(|&(row, event)| table.rows[row].costs[event].children.samples > 0).map(move |(r, e)| (table, r, e))
}

/// A percentage with four decimals.
fn share(part: u64, whole: u64) -> Value {
    ((percent(part, whole) * 1e4).round() / 1e4).into()
}

/// Makes each record only when it is written.
struct JsonRows<'report>(&'report Report);

impl Serialize for JsonRows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (report, parts) = (self.0, &self.0.parts());
        serializer.collect_seq(report.tables.iter().flat_map(|table| {
            let graphs = report.call_graphs(table);
            records(table).map(move |(table, row, event)| {
                let value = |part| report.value(part, table, &table.rows[row], event);
                let mut record: Map<_, _> = parts.iter().map(|(name, part)| (name.clone(), value(*part))).collect();
                if report.plan.has_graphs() && event == 0 {
                    let nodes = graphs.of_row(row).into_iter().map(|node| json_node(node, table.totals[0]));
                    record.insert("call_graph".into(), nodes.collect());
                }
                record
            })
        }))
    }
}

fn json_node(Node { depth, frames, total, own, .. }: Node, event: Cost) -> Value {
    json!({
        "depth": depth, "frames": frames, "overhead": share(total.period, event.period),
        "samples": total.samples, "period": total.period, "own_samples": own.samples, "own_period": own.period,
    })
}
