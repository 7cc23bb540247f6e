//! The binaries of a recording: their build ids, and where their symbols were found.

use std::cmp::Reverse;
use std::io::{self, Write};

use perfdig_parser::features::Feature;
use perfdig_symbolizer::SymbolSource;
use serde_json::{Value, json};

use crate::error::Error;
use crate::input::Input;
use crate::needs::{Needs, StackNeed};
use crate::profile::{Binary, Origin};
use crate::table::Table;
use crate::text::{percent, printable};

/// A row of `build_id` and `path` for each binary in the recording's table.
///
/// With `with_hits`, or if there is no table, the rows are the binaries that samples or their stacks are in.
pub fn build_ids(input: Input, with_hits: bool) -> Result<Table, Error> {
    let header = input.header().clone();
    let mut rows: Vec<(String, Option<String>)> = if header.features.has(Feature::BUILD_ID) && !with_hits {
        let row = |entry: &perfdig_parser::BuildIdEntry| {
            (
                String::from_utf8_lossy(&entry.path).into_owned(),
                Some(entry.id.map_or("00".repeat(20), |id| id.to_string())),
            )
        };
        header.features.build_ids.iter().map(row).collect()
    } else {
        let profile = input.load(&Needs { stacks: StackNeed::Passing, ..Needs::default() }, |_, _| Ok(()))?;
        let binaries = profile.binaries.iter().filter(|binary| binary.origin != Origin::Unknown);
        binaries.map(|binary| (recorded_path(binary), binary.build_id.map(|id| id.to_string()))).collect()
    };
    rows.sort();
    rows.dedup();
    let rows = rows.into_iter().map(|(path, id)| vec![json!(id), json!(path)]).collect();
    Ok(Table { rows, ..Table::new(["build_id", "path"]) })
}

fn recorded_path(binary: &Binary) -> String {
    binary
        .files
        .as_ref()
        .map_or(binary.path.clone(), |files| String::from_utf8_lossy(&files.identity().path).into_owned())
}

/// Writes the rows of [`build_ids`] as `perf buildid-list` does.
pub fn write_build_ids(table: &Table, out: &mut impl Write) -> io::Result<()> {
    let text = |value: &Value| printable(value.as_str().unwrap_or_default()).into_owned();
    table.rows.iter().try_for_each(|row| writeln!(out, "{:<40} {}", text(&row[0]), text(&row[1])))
}

fn status(binary: &Binary) -> (&'static str, &str) {
    match &binary.symbols {
        Some(SymbolSource::Verified(place)) => ("verified", place),
        Some(SymbolSource::Unverified(place)) => ("unverified", place),
        Some(SymbolSource::Stripped(place)) => ("stripped", place),
        Some(SymbolSource::Missing(why)) => ("missing", why),
        None => ("missing", "the addresses are in no recorded mapping"),
    }
}

/// A row for each binary that samples or their stacks are in: where its names came from, or why there are none.
pub fn symbols(input: Input) -> Result<Table, Error> {
    let profile = input.load(&Needs { stacks: StackNeed::Passing, ..Needs::symbols() }, |_, _| Ok(()))?;
    let mut binaries: Vec<_> = profile.binaries.iter().zip(profile.samples_by_binary()).collect();
    let total = binaries.iter().map(|(_, (samples, _))| samples).sum();
    binaries.retain(|(binary, (samples, _))| binary.symbols.is_some() || *samples > 0);
    binaries.sort_by_key(|&(binary, (samples, _))| (Reverse(samples), &binary.path));
    let mut table = Table::new(["percent", "samples", "unnamed", "status", "binary", "build_id", "source"]);
    table.rows.extend(binaries.into_iter().map(|(binary, (samples, unnamed))| {
        let (share, (status, source)) = ((percent(samples, total) * 100.0).round() / 100.0, status(binary));
        let id = binary.build_id.map(|id| id.to_string());
        vec![
            json!(share),
            json!(samples),
            json!(unnamed),
            json!(status),
            json!(recorded_path(binary)),
            json!(id),
            json!(source),
        ]
    }));
    Ok(table)
}
