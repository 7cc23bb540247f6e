//! The tables that tell what a bundle holds.

use perfdig_symbolizer::bundle::{Bundle, Packed, Role};
use perfdig_symbolizer::{Binary, SymbolSource};
use serde_json::{Value, json};

use crate::table::Table;

/// What became of one binary.
pub(super) struct Row {
    path: String,
    share: Option<f64>,
    is_missing: bool,
    size: u64,
    contents: String,
}

impl Row {
    /// `sources` is how many source files were found, and of how many.
    pub fn new(binary: &Binary, share: Option<f64>, packed: &Packed, sources: Option<(usize, usize)>) -> Self {
        let roles = packed.files().map(|(role, _)| role).filter(|&role| role != Role::Sources);
        let mut parts: Vec<String> = roles.map(|role| role_name(Some(role)).into()).collect();
        parts.dedup();
        parts.extend(sources.filter(|&(_, all)| all > 0).map(|(found, all)| format!("{found} of {all} source files")));
        let (source, list) = (binary.symbol_source(), parts.join(", "));
        let contents = match &source {
            SymbolSource::Missing(reason) => format!("NOT FOUND: {reason}"),
            _ if parts.is_empty() => "named by the recording itself".into(),
            SymbolSource::Stripped(_) => list + " (exported names only)",
            SymbolSource::Unverified(_) => list + " (unverified)",
            SymbolSource::Verified(_) => list,
        };
        let (path, size) =
            (String::from_utf8_lossy(&binary.identity().path).into(), packed.files().map(|(_, size)| size).sum());
        Self { path, share, is_missing: matches!(source, SymbolSource::Missing(_)), size, contents }
    }
}

/// What was found comes first, so that what was not is the last thing on the screen.
pub(super) fn table(mut rows: Vec<Row>) -> Table {
    let share = |row: &Row| row.share.unwrap_or(0.0);
    // One file can have been recorded with and without its build id.
    rows.sort_by(|one, other| one.path.cmp(&other.path));
    rows.dedup_by(|row, kept| {
        let is_same = (&row.path, row.size, &row.contents) == (&kept.path, kept.size, &kept.contents);
        kept.share = kept.share.map(|share| share + row.share.filter(|_| is_same).unwrap_or(0.0));
        is_same
    });
    rows.sort_by(|one, other| one.is_missing.cmp(&other.is_missing).then(share(other).total_cmp(&share(one))));
    let skipped = usize::from(rows.iter().all(|row| row.share.is_none()));
    let mut table = Table::new(["percent", "bytes", "binary", "packed"].into_iter().skip(skipped));
    let cells = |row: &Row| {
        [json!((share(row) * 100.0).round() / 100.0), json!(row.size), json!(row.path), json!(row.contents)]
    };
    table.rows = rows.iter().map(|row| cells(row).into_iter().skip(skipped).collect()).collect();
    table
}

pub(super) fn missing(rows: &[Row]) -> Option<String> {
    let shares: Vec<f64> = rows.iter().filter(|row| row.is_missing).filter_map(|row| row.share).collect();
    let (count, share) = (shares.len(), shares.iter().sum::<f64>());
    let what = if count == 1 { "1 binary was".into() } else { format!("{count} binaries were") };
    (count > 0)
        .then(|| format!("{what} not found, with {share:.1}% of the samples; --symbols-from adds places to look"))
}

fn role_name(role: Option<Role>) -> &'static str {
    match role {
        None => "recording",
        Some(Role::Binary) => "binary",
        Some(Role::Debug) => "debug",
        Some(Role::SplitDwarf) => "split-dwarf",
        Some(Role::Kallsyms) => "kallsyms",
        Some(Role::Jit) => "jit",
        Some(Role::Sources) => "sources",
        Some(Role::Unknown) => "unknown",
    }
}

/// A row for each file in a bundle. Every file is read and checked.
pub fn listing(bundle: &Bundle) -> Table {
    let mut table = Table::new(["role", "bytes", "state", "build_id", "path"]);
    for file in bundle.list() {
        let id = file.build_id.map_or(Value::Null, |id| id.to_string().into());
        let state = if file.is_intact { "ok" } else { "damaged" };
        table.rows.push(vec![role_name(file.role).into(), file.size.into(), state.into(), id, file.path.into()]);
    }
    table
}
