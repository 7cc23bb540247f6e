//! How many records there are of each kind: `perf report --stats`.

use std::io::{self, Write};

use perfdig_parser::features::Feature;
use perfdig_parser::{Container, RecordKind};
use serde_json::json;

use crate::profile::Profile;
use crate::table::{Format, Table};
use crate::text::{percent, printable};

/// An event's name, or `None` for the whole recording; and a count for each kind of record.
type Section<'profile> = (Option<&'profile str>, Vec<(&'static str, u64)>);

fn sections(profile: &Profile) -> Vec<Section<'_>> {
    // perf has retired `EVENT_TYPE`, and counts it no more than other recorders' kinds.
    let current = profile.statistics.records.iter().filter(|(kind, _)| **kind != RecordKind::EVENT_TYPE);
    let known = current.filter_map(|(kind, &count)| Some((kind.name()?, count)));
    let whole = [("TOTAL", known.clone().map(|(_, count)| count).sum())].into_iter().chain(known).collect();
    let events = profile.header.events.iter().zip(&profile.totals.events).map(|(event, totals)| {
        let counts = [
            ("SAMPLE", totals.recorded.samples),
            ("LOST_SAMPLES", totals.lost_samples),
            ("LOST_SAMPLES (BPF)", totals.rejected_samples),
        ];
        (Some(event.name.as_str()), counts.into_iter().filter(|&(_, count)| count > 0).collect::<Vec<_>>())
    });
    [(None, whole)].into_iter().chain(events.filter(|(_, counts)| !counts.is_empty())).collect()
}

/// Writes the counts for the whole recording, then those for each event. Filters do not change them.
pub fn write_record_counts(profile: &Profile, format: Format, out: &mut impl Write) -> io::Result<()> {
    let sections = sections(profile);
    if format != Format::Text {
        let mut table = Table::new(["event", "record", "count"]);
        for (event, counts) in sections {
            table.rows.extend(counts.into_iter().map(|(kind, count)| vec![json!(event), json!(kind), json!(count)]));
        }
        return table.write(format, out);
    }
    let has_trace = profile.header.features.has(Feature::AUXTRACE) && profile.header.container != Container::Pipe;
    let caveat =
        if has_trace { " (excludes AUX area (e.g. instruction trace) decoded / synthesized events)" } else { "" };
    for (event, counts) in sections {
        match event {
            Some(name) => writeln!(out, "{} stats:", printable(name))?,
            None => writeln!(out, "\nAggregated stats:{caveat}")?,
        }
        for (index, &(kind, count)) in counts.iter().enumerate() {
            let share = (event.is_none() && index > 0).then(|| format!("  ({:4.1}%)", percent(count, counts[0].1)));
            writeln!(out, "{kind:>20} events: {count:10}{}", share.unwrap_or_default())?;
        }
    }
    Ok(())
}
