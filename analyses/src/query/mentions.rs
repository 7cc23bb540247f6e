//! Tells from a statement's words which tables and columns it can use, so that no others are built.

use std::sync::LazyLock;

use foldhash::HashSet;
use polars::prelude::PolarsResult;
use regex::Regex;

use crate::export::tables;
use crate::needs::Needs;

/// The ways to ask for columns without naming them: `SELECT *`, `t.*`, patterns and natural joins.
static WILDCARD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)(select|distinct|all|[,.)/]|--.*\n)\s*\*|\b(columns|natural|table)\b|\^|^\s*from\b";
    Regex::new(pattern).expect("the pattern is constant")
});

/// The tables and columns that take more than a sample's own fields and its function's name.
const NEEDS_EVERYTHING: [&str; 22] = [
    "id",
    "stack",
    "file",
    "line",
    "data_symbol",
    "branches",
    "tasks",
    "switches",
    "records",
    "counters",
    "stacks",
    "inlines",
    "frames",
    "functions",
    "mappings",
    "binaries",
    "threads",
    "comms",
    "cgroups",
    "remarks",
    "hash",
    "depth",
];

pub(super) struct Mentions {
    /// `None` for all.
    tables: Option<Vec<String>>,
    /// In lower case.
    words: HashSet<String>,
    has_wildcard: bool,
}

impl Mentions {
    pub fn new(sql: &str) -> PolarsResult<Self> {
        let words: HashSet<_> = sql.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_lowercase).collect();
        let tables = polars::sql::extract_table_identifiers(sql, false, true)?;
        let lists_tables = tables.is_empty() && words.contains("show");
        Ok(Self { tables: (!lists_tables).then_some(tables), words, has_wildcard: WILDCARD.is_match(sql) })
    }

    pub fn everything() -> Self {
        Self { tables: None, words: HashSet::default(), has_wildcard: true }
    }

    pub fn has_table(&self, name: &str) -> bool {
        self.tables.as_ref().is_none_or(|tables| tables.iter().any(|table| table == name))
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.has_wildcard || self.words.contains(&name.to_lowercase())
    }

    /// Ids depend on what is loaded, and must not differ from one query to the next. So any id asks for everything.
    pub fn needs(&self, inline: bool) -> Needs {
        let is_demanding = |word: &String| word.ends_with("_id") || NEEDS_EVERYTHING.contains(&word.as_str());
        if self.has_wildcard || self.words.iter().any(is_demanding) {
            Needs { inlined: inline, lines: inline, side: tables::side_kinds(), ..Needs::stacks() }
        } else {
            Needs::symbols()
        }
    }
}
