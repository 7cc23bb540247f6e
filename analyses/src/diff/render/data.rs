//! A comparison for programs: as JSON, and as CSV.

use std::io::{self, Write};

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::diff::model::{CallPath, Comparison, Estimate, Row};
use crate::table;

/// Whole costs stay whole numbers.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 2_f64.powi(53) { json!(value as i64) } else { json!(value) }
}

fn measured(estimate: &Estimate) -> Value {
    json!({
        "before": number(estimate.before),
        "after": number(estimate.after),
        "change": number(estimate.change()),
        "interval": estimate.interval,
        "verdict": estimate.verdict.name(),
        "samples": estimate.samples,
    })
}

fn judged(estimate: &Estimate) -> Value {
    let Estimate { own, own_interval, is_erratic, .. } = estimate;
    merge([measured(estimate), json!({ "own_change": own, "own_interval": own_interval, "erratic": is_erratic })])
}

pub fn merge<const N: usize>(objects: [Value; N]) -> Value {
    let fields = |object| if let Value::Object(fields) = object { fields } else { Default::default() };
    Value::Object(objects.into_iter().flat_map(fields).collect())
}

fn row(comparison: &Comparison, row: &Row) -> Value {
    let path = |path: &CallPath| {
        let calls: Vec<String> = path.rows.iter().map(|&row| comparison.rows[row].label()).collect();
        json!({ "calls": calls, "fraction": path.fraction })
    };
    let paths: Vec<Value> = row.paths.iter().map(path).collect();
    merge([
        json!({ "symbol": row.symbol, "dso": row.dso, "comm": row.comm, "srcline": row.srcline }),
        judged(&row.self_cost),
        json!({ "children": row.children.as_ref().map(judged), "spread": row.is_spread, "paths": paths }),
    ])
}

pub fn write_json(comparison: &Comparison, fail_above: Option<f64>, out: &mut impl Write) -> io::Result<()> {
    table::write_json(&document(comparison, fail_above), out)
}

pub fn document(comparison: &Comparison, fail_above: Option<f64>) -> Value {
    let shared = &comparison.shared;
    let gate = |percent| json!({ "percent": percent, "failed": comparison.regression_above(percent).is_some() });
    let mut document = json!({
        "headline": comparison.headline(),
        "event": comparison.event,
        "unit": comparison.unit.name(),
        "runs": comparison.runs,
        "per": comparison.per,
        "children_estimated": comparison.is_children_estimated,
        "gate": fail_above.map(gate),
        "total": measured(&comparison.total),
        "shared": { "ratio": shared.ratio, "interval": shared.interval, "verdict": shared.verdict.name() },
        "notes": comparison.notes,
    });
    // The macro would copy them all.
    document["rows"] = Value::Array(comparison.rows.par_iter().map(|each| row(comparison, each)).collect());
    document
}

const NAMES: [&str; 6] = ["event", "unit", "comm", "dso", "symbol", "srcline"];
const FIGURES: [&str; 9] = ["verdict", "before", "after", "change", "low", "high", "own_change", "own_low", "own_high"];

fn figures(estimate: &Estimate) -> Vec<Value> {
    let Estimate { before, after, interval: [low, high], own, own_interval: [own_low, own_high], .. } = *estimate;
    let numbers = [before, after, estimate.change(), low, high, own, own_low, own_high];
    [json!(estimate.verdict.name())].into_iter().chain(numbers.map(number)).collect()
}

pub fn write_csv(comparison: &Comparison, out: &mut impl Write) -> io::Result<()> {
    table::write_csv(&columns(), rows(comparison), out)
}

pub fn columns() -> Vec<String> {
    let plain = NAMES.into_iter().chain(FIGURES).map(str::to_owned);
    let children = FIGURES.into_iter().chain(["estimated"]).map(|name| format!("children_{name}"));
    plain.chain(children).collect()
}

pub fn rows(comparison: &Comparison) -> impl Iterator<Item = Vec<Value>> {
    let width = columns().len();
    let cells = move |row: &Row| {
        let mut cells = vec![json!(comparison.event), json!(comparison.unit.name())];
        cells.extend([&row.comm, &row.dso, &row.symbol, &row.srcline].map(|name| json!(name)));
        cells.extend([Some(&row.self_cost), row.children.as_ref()].into_iter().flatten().flat_map(figures));
        cells.extend(row.children.map(|_| json!(comparison.is_children_estimated)));
        cells.resize(width, Value::Null);
        cells
    };
    comparison.rows.iter().map(cells)
}
