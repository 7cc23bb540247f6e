//! Writes annotations as CSV and JSON.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::{Annotation, Instruction, Shares, SourceLine};
use crate::table::{self, Table};

const INSTRUCTION_COLUMNS: [&str; 8] =
    ["address", "instruction", "file", "line", "inlined", "percent", "samples", "period"];

/// Each annotation, with the position of each of its events.
fn by_event(annotations: &[Annotation]) -> impl Iterator<Item = (&Annotation, usize)> {
    annotations.iter().flat_map(|annotation| (0..annotation.events.len()).map(move |event| (annotation, event)))
}

fn instruction_table(annotation: &Annotation, event: usize, shares: Shares) -> Table {
    let row = |Instruction { address, text, costs, frames, .. }: &Instruction| {
        let (innermost, cost) = (frames.last(), costs[event]);
        vec![
            json!(format!("{address:#x}")),
            json!(Some(text).filter(|text| !text.is_empty())),
            json!(innermost.and_then(|frame| frame.file.as_deref())),
            json!(innermost.map(|frame| frame.line).filter(|&line| line > 0)),
            json!(innermost.filter(|_| frames.len() > 1).and_then(|frame| frame.name.as_deref())),
            rounded(annotation.share(event, cost, shares)),
            json!(cost.samples),
            json!(cost.period),
        ]
    };
    Table { rows: annotation.instructions.iter().map(row).collect(), ..Table::new(INSTRUCTION_COLUMNS) }
}

fn rounded(share: f64) -> Value {
    json!((share * 1e4).round() / 1e4)
}

/// Writes a line for each instruction and event.
pub fn write_csv(annotations: &[Annotation], shares: Shares, out: &mut impl Write) -> io::Result<()> {
    let columns = Table::new(["event", "symbol", "dso"].into_iter().chain(INSTRUCTION_COLUMNS)).columns;
    let rows = by_event(annotations).flat_map(|(annotation, event)| {
        let start = [&annotation.events[event].name, &annotation.function, &annotation.binary].map(|text| json!(text));
        instruction_table(annotation, event, shares).rows.into_iter().map(move |row| [&start[..], &row].concat())
    });
    table::write_csv(&columns, rows, out)
}

/// Writes one document, with an entry for each function and event.
pub fn write_json(annotations: &[Annotation], shares: Shares, out: &mut impl Write) -> io::Result<()> {
    let function = |(annotation, event): (&Annotation, usize)| {
        let line = |line: &SourceLine| {
            let (cost, own) = (*line.costs.get(event)?, line.own[event]);
            Some(json!({
                "depth": line.depth,
                "inlined": line.inlined.as_deref(),
                "file": Some(&*line.file).filter(|file| !file.is_empty()),
                "line": Some(line.number).filter(|&number| number > 0),
                "text": line.text,
                "percent": rounded(annotation.share(event, cost, shares)),
                "samples": cost.samples,
                "period": cost.period,
                "own_samples": own.samples,
                "own_period": own.period,
            }))
        };
        let own = annotation.events[event].own;
        json!({
            "event": annotation.events[event].name,
            "symbol": annotation.function,
            "dso": annotation.binary,
            "overhead": rounded(annotation.share(event, own, Shares { is_global: true, counts_samples: false })),
            "samples": own.samples,
            "period": own.period,
            "notes": annotation.notes,
            "lines": annotation.lines.iter().filter_map(line).collect::<Value>(),
            "instructions": instruction_table(annotation, event, shares).to_json(),
        })
    };
    table::write_json(&json!({ "functions": by_event(annotations).map(function).collect::<Value>() }), out)
}
