//! The list of events: perf's `evlist`.

use std::io::{self, Write};

use perfdig_parser::features::Group;
use perfdig_parser::{AttrFlags, Header};
use serde_json::json;

use super::attr;
use crate::profile::{EventId, Id};
use crate::table::Table;
use crate::text::printable;
use crate::tracepoint::Tracepoint;

/// What to tell about each event beside its name.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventDetail {
    /// Its sampling frequency or period.
    pub frequency: bool,
    /// All fields of its attr.
    pub attr: bool,
    /// Its group, which then takes one line.
    pub groups: bool,
    /// The fields of its payload.
    pub trace_fields: bool,
}

/// A group as perf writes it: `name{first,second}`.
pub(super) fn group_text(header: &Header, group: &Group) -> String {
    let members = header.events.iter().skip(group.leader).take(group.size).map(|event| event.name.as_str());
    format!("{}{{{}}}", group.name.as_deref().unwrap_or(""), members.collect::<Vec<_>>().join(","))
}

fn group_of(header: &Header, event: usize) -> Option<&Group> {
    header.features.groups.iter().find(|group| event.checked_sub(group.leader).is_some_and(|place| place < group.size))
}

fn trace_fields(header: &Header, event: usize) -> Option<String> {
    let fields = Tracepoint::of(header, EventId::from_index(event))?.fields();
    Some(fields.map(|(name, _)| name).collect::<Vec<_>>().join(","))
}

/// Writes a line for each event.
pub fn write_events(header: &Header, detail: EventDetail, out: &mut impl Write) -> io::Result<()> {
    for (index, event) in header.events.iter().enumerate() {
        let name = match group_of(header, index).filter(|_| detail.groups) {
            Some(group) if group.leader != index => continue,
            Some(group) => group_text(header, group),
            None => event.name.clone(),
        };
        let mut parts = Vec::new();
        if detail.attr {
            parts.push(attr::line(header, event, ": "));
        } else if detail.frequency {
            let unit = if event.attr.flags.contains(AttrFlags::FREQ) { "freq" } else { "period" };
            parts.push(format!("sample_{unit}={}", event.attr.sample_period));
        }
        if detail.trace_fields {
            parts.extend(trace_fields(header, index).map(|fields| format!("trace_fields: {fields}")));
        }
        let line = if parts.is_empty() { name } else { format!("{name}: {}", parts.join(", ")) };
        writeln!(out, "{}", printable(&line))?;
    }
    Ok(())
}

/// A row for each event, with all that [`EventDetail`] can ask for.
pub fn events(header: &Header) -> Table {
    let mut table = Table::new(["event", "frequency", "period", "group", "trace_fields", "attr"]);
    table.rows.extend(header.events.iter().enumerate().map(|(index, event)| {
        let (rate, is_frequency) = (event.attr.sample_period, event.attr.flags.contains(AttrFlags::FREQ));
        vec![
            json!(event.name),
            json!(is_frequency.then_some(rate)),
            json!((!is_frequency).then_some(rate)),
            json!(group_of(header, index).map(|group| group_text(header, group))),
            json!(trace_fields(header, index)),
            json!(attr::line(header, event, ": ")),
        ]
    }));
    table
}
