//! The sentences of a comparison. `quote` marks up a name from a recording for the form being written.

use crate::diff::model::{CallPath, Comparison, Estimate, Row, UNKNOWN, Verdict};
use crate::text::count_of;

pub type Quote = fn(&str) -> String;

/// A call path shows this many functions at most.
const LONGEST_PATH: usize = 6;

pub fn percent(fraction: f64) -> String {
    format!("{:+.*}%", usize::from(fraction.abs() < 0.995), 100.0 * fraction)
}

/// `+1.2 ms ± 300 µs`.
pub fn with_margin(comparison: &Comparison, change: f64, interval: [f64; 2]) -> String {
    format!("{} ± {}", comparison.unit.signed(change), comparison.unit.format(interval[1] - change))
}

/// `+1.2 ms, +5.0%`.
fn amount(comparison: &Comparison, estimate: &Estimate) -> String {
    let fraction = estimate.own_fraction().filter(|_| estimate.after > 0.0);
    comparison.unit.signed(estimate.own)
        + &fraction.map(|fraction| format!(", {}", percent(fraction))).unwrap_or_default()
}

pub fn headline(comparison: &Comparison, quote: Quote) -> String {
    let total = &comparison.total;
    let about_total = match total.verdict {
        Verdict::Unclear => format!("the total is within noise ({})", amount(comparison, total)),
        Verdict::Faster => format!("the total fell ({})", amount(comparison, total)),
        _ => format!("the total grew ({})", amount(comparison, total)),
    };
    let spread = comparison.rows.iter().filter(|row| row.is_spread);
    let findings: Vec<&Row> = comparison.changes().iter().chain(spread).collect();
    let Some(top) = findings.first() else {
        let noun = noun(comparison);
        if !total.verdict.is_change() {
            return format!("Nothing changed beyond noise: {about_total}, and so is every {noun}.");
        }
        let main = comparison.rows.first().filter(|row| row.self_cost.change() / total.change() > 0.5);
        let place = main.map(|row| format!(", mostly in {}", quote(&row.label()))).unwrap_or_default();
        let caveat = if comparison.runs == [1, 1] { ", which may be machine drift" } else { "" };
        return format!("No {noun} stands out from the others, but {about_total}{place}{caveat}.");
    };
    let others = match findings.len() as u64 - 1 {
        0 => String::new(),
        count => format!(", {} changed,", count_of(count, &format!("other {}", noun(comparison)))),
    };
    let (name, finding) = (quote(&top.label()), top.finding());
    format!("{name} is {} ({}){others} and {about_total}.", finding.verdict.name(), amount(comparison, finding))
}

/// What a row is.
pub fn noun(comparison: &Comparison) -> &'static str {
    match comparison.rows.first() {
        Some(Row { srcline: Some(_), .. }) => "line",
        Some(Row { symbol: None, comm: Some(_), dso: None, .. }) => "thread",
        Some(Row { symbol: None, .. }) => "object",
        _ => "function",
    }
}

/// The lines under the headline, each with its label.
pub fn summary(comparison: &Comparison, quote: Quote) -> [(&'static str, String); 3] {
    let Comparison { total, shared, unit, runs, .. } = comparison;
    let side = |side: usize| {
        let work = comparison.per.map(|per| format!(", divided by {}", per[side])).unwrap_or_default();
        format!("{} ({}{work})", count_of(runs[side] as u64, "run"), count_of(total.samples[side], "sample"))
    };
    let event = format!("{}: {} before, {} after", quote(&comparison.event), side(0), side(1));
    let change = with_margin(comparison, total.change(), total.interval);
    let each = match (comparison.per, runs) {
        (Some(_), _) => " for each unit of work",
        (None, [1, 1]) => "",
        (None, _) => " for each run",
    };
    let total = format!(
        "{} -> {}{each}: {change}, {}",
        unit.format(total.before),
        unit.format(total.after),
        total.verdict.name()
    );
    let [low, high] = shared.interval.map(|ratio| percent(ratio - 1.0));
    let caveat = if *runs == [1, 1] { "; with one run a side, it cannot be told from machine drift" } else { "" };
    let shared =
        format!("{} ({low} to {high}) in the typical {}{caveat}", percent(shared.ratio - 1.0), noun(comparison));
    [("Event", event), ("Total", total), ("Shared", shared)]
}

/// The rows that are not listed, in one line.
pub fn rest(comparison: &Comparison, unlisted_changes: usize, quote: Quote) -> Option<String> {
    let quiet = &comparison.rows[comparison.changes().len()..];
    let quiet: Vec<&Row> = quiet.iter().filter(|row| row.self_cost.samples != [0; 2]).collect();
    let mut parts = Vec::new();
    if unlisted_changes > 0 {
        parts.push(format!("{} not shown", count_of(unlisted_changes as u64, "smaller change")));
    }
    if let Some(largest) = quiet.first() {
        let change: f64 = quiet.iter().map(|row| row.self_cost.change()).sum();
        parts.push(format!(
            "{} within noise: {} in all, most in {} ({})",
            count_of(quiet.len() as u64, noun(comparison)),
            comparison.unit.signed(change),
            quote(&largest.label()),
            comparison.unit.signed(largest.self_cost.change())
        ));
    }
    (!parts.is_empty()).then(|| parts.join("; ") + ". --all lists them.")
}

/// What the reader should know before acting on the changes that are listed.
pub fn caution(comparison: &Comparison, quote: Quote) -> Option<String> {
    let (changes, noun) = (comparison.changes(), noun(comparison));
    if comparison.runs == [1, 1] && !changes.is_empty() {
        return Some(format!("One run a side cannot show how much a {noun} varies between runs; five a side can."));
    }
    let mut erratic = changes.iter().filter(|row| row.self_cost.is_erratic);
    let first = quote(&erratic.next()?.label());
    let others = match erratic.count() as u64 {
        0 => String::new(),
        count => format!(" and {}", count_of(count, &format!("other {noun}"))),
    };
    Some(format!("Erratic between runs, and so ranked by the least change that the interval allows: {first}{others}."))
}

/// `main > load > parse (90% of its change)`.
pub fn path(comparison: &Comparison, path: &CallPath, quote: Quote) -> String {
    // Stacks often end in junk or in start-up code with no name, which says nothing.
    let is_unknown = |&&row: &&usize| comparison.rows[row].symbol.as_deref() == Some(UNKNOWN);
    let rows = &path.rows[path.rows.iter().take_while(is_unknown).count().min(path.rows.len() - 1)..];
    let shown = &rows[rows.len().saturating_sub(LONGEST_PATH)..];
    let start = match () {
        () if shown.len() < rows.len() => "... > ",
        () if path.has_several_callers => "(several callers) > ",
        () => "",
    };
    // All rows of a path are of one thread, which the last alone names.
    let (last, callers) = shown.split_last().map_or((None, shown), |(last, callers)| (Some(last), callers));
    let callers = callers.iter().map(|&row| Row { comm: None, ..comparison.rows[row].clone() }.label());
    let names: Vec<String> =
        callers.chain(last.map(|&row| comparison.rows[row].label())).map(|name| quote(&name)).collect();
    let part =
        if path.fraction < 0.95 { format!(" ({:.0}% of its change)", 100.0 * path.fraction) } else { String::new() };
    format!("{start}{}{part}", names.join(" > "))
}

pub fn regression(comparison: &Comparison, limit: f64, quote: Quote) -> Option<String> {
    let total = comparison.total_grew_above(limit).then(|| "the total".to_owned());
    let grown: Vec<String> =
        total.into_iter().chain(comparison.rows_grown_above(limit).map(|row| quote(&row.label()))).collect();
    let more = if grown.len() > 3 { format!(" and {} more", grown.len() - 3) } else { String::new() };
    let names = grown[..grown.len().min(3)].join(", ");
    (!grown.is_empty()).then(|| format!("{names}{more} grew by more than {limit}% of the earlier total"))
}

pub fn gate(comparison: &Comparison, limit: f64, quote: Quote) -> String {
    match regression(comparison, limit, quote) {
        Some(regression) => format!("Failed: {regression}."),
        None => format!("Passed: nothing grew with confidence by more than {limit}% of the earlier total."),
    }
}
