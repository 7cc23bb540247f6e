//! Writes a flame graph as SVG.
//!
//! The file holds a still picture, for viewers that run no scripts, and the whole tree as data. In a browser the
//! script replaces the picture with one that fits the window and draws only what can be seen at the current zoom.

use std::io::{self, Write};

use unicode_width::UnicodeWidthChar;

use super::graph::{Graph, Nodes};
use super::markup::{FLAME_STYLE, escape, inert_json, script, web_files};
use crate::text::{count_of, percent};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 12.0;
const HEADER_HEIGHT: usize = 56;
const ROW_HEIGHT: usize = 18;
/// Narrower frames are only in the data.
const MIN_PIXELS: f64 = 0.5;
/// Frames too narrow for a name rise at most this many rows above the others.
const TOWER_PIXELS: f64 = 26.0;
const TOWER_ROWS: usize = 16;
const CUT_NOTE: &str = "thin towers are cut short in this still picture; open the file in a browser to see them whole";
/// Of the 11 px monospace font.
const COLUMN_WIDTH: f64 = 6.7;
const COLUMNS: usize = ((WIDTH - 2.0 * MARGIN) / COLUMN_WIDTH) as usize;

pub(super) fn write_svg(graph: &Graph, out: &mut impl Write) -> io::Result<()> {
    let scale = (WIDTH - 2.0 * MARGIN) / graph.nodes.weights[0].max(1) as f64;
    let (visible, rows, is_cut) = visible_nodes(graph, scale);
    let notes: Vec<&str> = graph.notes.iter().map(String::as_str).chain(is_cut.then_some(CUT_NOTE)).collect();
    let footer = HEADER_HEIGHT + (rows + 1) * ROW_HEIGHT;
    let height = footer + (notes.len() + 1) * ROW_HEIGHT;
    let [style] = web_files!["svg.css"];
    write!(
        out,
        r##"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">
<title>{title}</title>
<style><![CDATA[
{FLAME_STYLE}{style}]]></style>
<g id="still" font-family="ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="11" fill="#1c1917">
<rect class="paper" width="100%" height="100%" fill="#ffffff"/>
<text class="ink" x="{MARGIN}" y="24" font-size="15" font-weight="bold">{heading}</text>
<text class="ink" x="{MARGIN}" y="42">{subtitle}</text>
"##,
        title = escape(&graph.title),
        heading = escape(&fit(&graph.title, COLUMNS * 11 / 15)),
        subtitle = escape(&fit(&graph.subtitle, COLUMNS)),
    )?;
    for node in visible {
        let depth = graph.nodes.depths[node] as usize;
        let row = if graph.is_icicle { depth } else { rows - 1 - depth };
        write_frame(graph, node, scale, HEADER_HEIGHT + row * ROW_HEIGHT, out)?;
    }
    write_footer(graph, &notes, footer, out)?;
    let script = script(&web_files!["svg-painter.js", "svg-main.js"]);
    writeln!(out, "</g>\n<script id=\"data\" type=\"application/json\">{}</script>", inert_json(graph)?)?;
    writeln!(out, "<script><![CDATA[\n{script}\n]]></script>\n</svg>")
}

/// The nodes of the still picture, its rows, and whether thin towers are cut short to keep it a useful size.
fn visible_nodes(graph: &Graph, scale: f64) -> (Vec<usize>, usize, bool) {
    let Nodes { depths, weights, .. } = &graph.nodes;
    let as_wide = |pixels| (0..depths.len()).filter(move |&node| node == 0 || weights[node] as f64 * scale >= pixels);
    let rows_of = |pixels| as_wide(pixels).map(|node| depths[node] as usize + 1).max().unwrap_or(1);
    let rows = rows_of(MIN_PIXELS).min(rows_of(TOWER_PIXELS) + TOWER_ROWS);
    (as_wide(MIN_PIXELS).filter(|&node| (depths[node] as usize) < rows).collect(), rows, rows < rows_of(MIN_PIXELS))
}

fn write_frame(graph: &Graph, node: usize, scale: f64, y: usize, out: &mut impl Write) -> io::Result<()> {
    let (nodes, label) = (&graph.nodes, graph.nodes.labels[node] as usize);
    let (name, weight) = (&graph.cast.names[label], nodes.weights[node]);
    let amount = |value| graph.unit.amount(value);
    let (colour, numbers) = match graph.changes.as_ref().map(|changes| &changes[node]) {
        Some(change) => {
            (change.colour, format!("{} to {}, {}", amount(change.before), amount(change.after), change.verdict))
        }
        None => {
            let mut amounts = vec![amount(weight as f64), count_of(nodes.samples[node], "sample")];
            amounts.dedup();
            (graph.cast.colours[label], format!("{}, {:.2}%", amounts.join(", "), percent(weight, nodes.weights[0])))
        }
    };
    let (x, width) = (MARGIN + nodes.starts[node] as f64 * scale, weight as f64 * scale);
    let (painted, height) = (if width > 2.0 { width - 0.6 } else { width }, ROW_HEIGHT - 1);
    write!(out, "<g><title>{} ({})</title>", escape(name), escape(&numbers))?;
    write!(out, r#"<rect x="{x:.1}" y="{y}" width="{painted:.1}" height="{height}" rx="2" fill="{colour}"/>"#)?;
    let columns = ((width - 6.0) / COLUMN_WIDTH) as usize;
    if columns >= 3 {
        write!(out, r#"<text x="{:.1}" y="{}">{}</text>"#, x + 3.0, y + 12, escape(&fit(name, columns)))?;
    }
    writeln!(out, "</g>")
}

fn write_footer(graph: &Graph, notes: &[&str], y: usize, out: &mut impl Write) -> io::Result<()> {
    let mut x = MARGIN;
    for (meaning, colour) in &graph.cast.legend {
        write!(out, r#"<rect x="{x:.1}" y="{}" width="10" height="10" rx="2" fill="{colour}"/>"#, y - 9)?;
        writeln!(out, r#"<text class="ink" x="{:.1}" y="{y}">{meaning}</text>"#, x + 14.0)?;
        x += 30.0 + meaning.len() as f64 * COLUMN_WIDTH;
    }
    notes.iter().zip(1..).try_for_each(|(note, line)| {
        let (y, shown) = (y + line * ROW_HEIGHT, fit(note, COLUMNS));
        writeln!(out, r#"<text class="ink" x="{MARGIN}" y="{y}">{}</text>"#, escape(&shown))
    })
}

/// `text`, cut short with an ellipsis if it takes more than `columns`.
fn fit(text: &str, columns: usize) -> String {
    let end_within = |limit: usize| {
        let mut used = 0;
        text.find(|c: char| {
            used += c.width().unwrap_or(0);
            used > limit
        })
    };
    match end_within(columns).and(end_within(columns - 1)) {
        Some(end) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
