//! A comparison for people: as text, and as Markdown.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::Presentation;
use super::wording::{self, Quote};
use crate::diff::model::{Comparison, Row};
use crate::text::printable;

/// How many changes are listed unless all are asked for.
const LISTED: usize = 20;
const PATHS_TITLE: &str = "Where the changes arose";

/// A column's heading and cells, and whether they are numbers.
struct Column {
    heading: &'static str,
    cells: Vec<String>,
    is_numeric: bool,
}

fn listed<'all>(comparison: &'all Comparison, presentation: &Presentation) -> Vec<&'all Row> {
    if presentation.all_rows {
        return comparison.rows.iter().collect();
    }
    let spread = comparison.rows.iter().filter(|row| row.is_spread);
    comparison.changes().iter().take(LISTED).chain(spread.take(LISTED)).collect()
}

fn columns(comparison: &Comparison, rows: &[&Row], quote: Quote) -> Vec<Column> {
    let unit = comparison.unit;
    let column = |heading, is_numeric, cell: &dyn Fn(&Row) -> Option<String>| {
        let cells: Vec<Option<String>> = rows.iter().map(|row| cell(row)).collect();
        let is_used = cells.iter().any(Option::is_some);
        is_used.then(|| Column {
            heading,
            cells: cells.into_iter().map(Option::unwrap_or_default).collect(),
            is_numeric,
        })
    };
    let verdict =
        |row: &Row| format!("{}{}", if row.is_spread { "callees " } else { "" }, row.finding().verdict.name());
    let children = |row: &Row| row.children.map(|cost| wording::with_margin(comparison, cost.change(), cost.interval));
    let columns = [
        column("Verdict", false, &|row| Some(verdict(row))),
        column("Before", true, &|row| Some(unit.format(row.self_cost.before))),
        column("After", true, &|row| Some(unit.format(row.self_cost.after))),
        column("Self change", true, &|row| {
            Some(wording::with_margin(comparison, row.self_cost.change(), row.self_cost.interval))
        }),
        column("Own change", true, &|row| {
            Some(wording::with_margin(comparison, row.self_cost.own, row.self_cost.own_interval))
        }),
        column(
            if comparison.is_children_estimated { "Children (estimated)" } else { "Children change" },
            true,
            &children,
        ),
        column("Thread", false, &|row| row.comm.as_deref().map(quote)),
        column("Object", false, &|row| row.dso.as_deref().map(quote)),
        column("Line", false, &|row| row.srcline.as_deref().map(quote)),
        column("Function", false, &|row| row.symbol.as_deref().map(quote)),
    ];
    columns.into_iter().flatten().collect()
}

/// The table's lines, with the headings first.
fn lines(columns: &[Column]) -> impl Iterator<Item = Vec<&str>> {
    let row = |row: usize| columns.iter().map(|column| column.cells[row].as_str()).collect();
    let headings = (!columns.is_empty()).then(|| columns.iter().map(|column| column.heading).collect());
    headings.into_iter().chain((0..columns.first().map_or(0, |column| column.cells.len())).map(row))
}

/// The sentences under the table.
fn remarks(comparison: &Comparison, presentation: &Presentation, quote: Quote) -> impl Iterator<Item = String> {
    let rest = wording::rest(comparison, comparison.changes().len().saturating_sub(LISTED), quote);
    rest.filter(|_| !presentation.all_rows).into_iter().chain(wording::caution(comparison, quote))
}

fn paths(comparison: &Comparison, quote: Quote) -> Vec<(&'static str, String)> {
    let of_row = |row: &Row| {
        row.paths
            .iter()
            .map(|path| (row.finding().verdict.name(), wording::path(comparison, path, quote)))
            .collect::<Vec<_>>()
    };
    comparison.rows.iter().flat_map(of_row).collect()
}

pub fn write_text(comparison: &Comparison, presentation: &Presentation, out: &mut impl Write) -> io::Result<()> {
    let quote: Quote = |name| printable(name).into_owned();
    writeln!(out, "{}\n", wording::headline(comparison, quote))?;
    for (label, text) in wording::summary(comparison, quote) {
        writeln!(out, "{label:8}{text}")?;
    }
    writeln!(out)?;
    let columns = columns(comparison, &listed(comparison, presentation), quote);
    let width = |column: &Column| column.cells.iter().map(|cell| cell.width()).fold(column.heading.len(), usize::max);
    let widths: Vec<usize> = columns.iter().map(width).collect();
    for line in lines(&columns) {
        let pad = |(index, cell): (usize, &str)| {
            let padding = " ".repeat(widths[index] - cell.width());
            if columns[index].is_numeric { padding + cell } else { cell.to_owned() + &padding }
        };
        writeln!(out, "{}", line.into_iter().enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end())?;
    }
    remarks(comparison, presentation, quote).try_for_each(|remark| writeln!(out, "{remark}"))?;
    let paths = paths(comparison, quote);
    if !paths.is_empty() {
        writeln!(out, "\n{PATHS_TITLE}:")?;
        paths.iter().try_for_each(|(verdict, path)| writeln!(out, "  {verdict:8}{path}"))?;
    }
    presentation.fail_above.map_or(Ok(()), |limit| writeln!(out, "\n{}", wording::gate(comparison, limit, quote)))
}

/// A code span, in which Markdown and HTML mean nothing. Its fence is longer than any run of backticks inside.
pub fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{space}{}{space}{fence}", printable(text))
}

pub fn write_markdown(comparison: &Comparison, presentation: &Presentation, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "### {}\n", wording::headline(comparison, code))?;
    if let Some(limit) = presentation.fail_above {
        writeln!(out, "{}\n", wording::gate(comparison, limit, code))?;
    }
    for (label, text) in wording::summary(comparison, code) {
        writeln!(out, "- **{label}:** {text}")?;
    }
    // In a table a bar ends the cell even within a code span.
    let columns = columns(comparison, &listed(comparison, presentation), |name| code(name).replace('|', "\\|"));
    for (index, line) in lines(&columns).enumerate() {
        if index == 0 {
            let rules: Vec<&str> = columns.iter().map(|column| if column.is_numeric { "--:" } else { "---" }).collect();
            writeln!(out, "\n| {} |\n| {} |", line.join(" | "), rules.join(" | "))?;
        } else {
            writeln!(out, "| {} |", line.join(" | "))?;
        }
    }
    remarks(comparison, presentation, code).try_for_each(|remark| writeln!(out, "\n{remark}"))?;
    let paths = paths(comparison, code);
    if !paths.is_empty() {
        writeln!(out, "\n**{PATHS_TITLE}**\n")?;
        paths.iter().try_for_each(|(verdict, path)| writeln!(out, "- {verdict}: {path}"))?;
    }
    if !comparison.notes.is_empty() {
        writeln!(out, "\n**Notes**\n")?;
        // An indented block, since notes hold names from the recordings.
        comparison.notes.iter().try_for_each(|note| writeln!(out, "    {}", printable(note)))?;
    }
    Ok(())
}
