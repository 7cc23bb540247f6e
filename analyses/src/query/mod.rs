//! SQL over a profile's tables, run by Polars.
//!
//! ```
//! use perfdig_analyses::{Input, query};
//!
//! # fn count(path: &std::path::Path) -> Result<usize, perfdig_analyses::Error> {
//! let open = |path: &std::path::Path| Input::open(path, &Default::default());
//! let answer = query::run("SELECT DISTINCT symbol FROM samples", &[path.to_owned()], &open, true)?;
//! # Ok(answer.0.height())
//! # }
//! ```

mod answer;
mod build;
mod costs;
mod crossing;
mod integers;
mod mentions;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

pub use answer::Answer;
pub use crossing::{from_polars, to_polars};
use polars::prelude::{Column, DataFrame, IntoLazy, PolarsError, PolarsResult, Schema};
use polars::sql::SQLContext;

use self::build::Builder;
use self::mentions::Mentions;
use crate::dataset::{self, Open, Provenance};
use crate::error::Error;
use crate::profile::Profile;
use crate::table;

/// Each table's name, and its rows in pieces whose columns may differ.
#[derive(Default)]
struct Pieces(Vec<(String, Vec<DataFrame>)>);

impl Pieces {
    fn add(&mut self, name: &str, pieces: impl IntoIterator<Item = DataFrame>) {
        match self.0.iter_mut().find(|(other, _)| other == name) {
            Some((_, known)) => known.extend(pieces),
            None => self.0.push((name.into(), pieces.into_iter().collect())),
        }
    }

    fn append(&mut self, other: Self) {
        other.0.into_iter().for_each(|(name, pieces)| self.add(&name, pieces));
    }

    /// Joins each table's pieces. A column that a recording lacks is null there.
    fn into_tables(self) -> PolarsResult<Vec<(String, DataFrame)>> {
        let join = |(name, pieces): (String, Vec<DataFrame>)| {
            let mut schema = Schema::default();
            for column in pieces.iter().flat_map(DataFrame::columns) {
                if !schema.contains(column.name()) {
                    schema.insert(column.name().clone(), column.dtype().clone());
                }
            }
            let mut whole = DataFrame::empty_with_schema(&schema);
            for piece in pieces.iter().filter(|piece| piece.height() > 0) {
                let column = |(name, kind): (&polars::prelude::PlSmallStr, _)| match piece.column(name) {
                    Ok(column) => column.strict_cast(kind),
                    Err(_) => Ok(Column::full_null(name.clone(), piece.height(), kind)),
                };
                let columns = schema.iter().map(column).collect::<PolarsResult<_>>()?;
                whole.vstack_mut_owned(DataFrame::new(piece.height(), columns)?)?;
            }
            Ok((name, integers::widen_columns(&whole)?))
        };
        self.0.into_iter().map(join).collect()
    }
}

/// Polars limits brackets, but overflows the stack on a long chain such as `1 + 1 + ...`. Lists of values are flat.
fn check_length(sql: &str) -> Result<(), Error> {
    const MAX_WORDS: usize = 4000;
    let is_listed = |token: &str| token.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '\'' | ','));
    let is_long = integers::TOKEN.find_iter(sql).filter(|token| !is_listed(token.as_str())).count() > MAX_WORDS;
    let refusal = || Error::Usage(format!("the query is past the limit of {MAX_WORDS} names and operators"));
    if is_long { Err(refusal()) } else { Ok(()) }
}

/// Polars follows its message with a plan, which means nothing to someone who wrote SQL.
fn refusal(error: PolarsError) -> Error {
    let message = error.to_string();
    let lines = message.lines().map(str::trim).take_while(|line| !line.is_empty());
    let reason = lines.collect::<Vec<_>>().join(" ");
    match error {
        PolarsError::SQLSyntax(_) => Error::Usage(format!("the query cannot be run: {reason}")),
        _ if reason.contains("sql parser error") => Error::Usage(format!("the query cannot be read: {reason}")),
        _ => {
            // Only the columns that the query names were built, so Polars's list of them would mislead.
            let cause = reason.split("; valid columns").next().unwrap_or_default();
            Error::Unanswerable(format!("the query failed: {cause}; --schema lists the tables and columns"))
        }
    }
}

/// Runs one statement over the recordings at `paths`, which are [`crate::dataset::members`]. Each counts once.
///
/// `inline` says whether debug information is read for inlined functions and source lines.
pub fn run(sql: &str, paths: &[PathBuf], open: &Open<'_>, inline: bool) -> Result<Answer, Error> {
    check_length(sql)?;
    let sql = integers::spell_out_literals(sql);
    // A slip in the syntax is told before anything is loaded.
    let (mentions, mut pieces) = (Mentions::new(&sql).map_err(refusal)?, Pieces::default());
    let loaded = dataset::each(paths, |path| build::load(path, open, &mentions, inline))?;
    let counts = dataset::choose_copies(&loaded.iter().map(|(extent, _)| extent).collect::<Vec<_>>(), open)?;
    loaded.into_iter().zip(counts).filter(|&(_, counts)| counts).for_each(|((_, own), _)| pieces.append(own));
    let mut context = SQLContext::new();
    for (name, table) in pieces.into_tables().map_err(refusal)? {
        context.register(&name, table.lazy());
    }
    // Polars panics at some operations that it was built without, such as arithmetic on lists.
    let outcome = catch_unwind(AssertUnwindSafe(|| context.execute(&integers::widen_counts(&sql))?.collect()));
    let unsupported = |_| Err(PolarsError::InvalidOperation("it uses an operation that is not supported".into()));
    let mut frame = outcome.unwrap_or_else(unsupported).map_err(refusal)?;
    frame.rechunk_mut_par();
    Ok(Answer(frame))
}

/// The name and type of each column of each table that [`run`] would offer.
pub fn schema(paths: &[PathBuf], open: &Open<'_>) -> Result<table::Table, Error> {
    let (mentions, mut pieces) = (Mentions::everything(), Pieces::default());
    for path in paths {
        let (builder, profile) =
            (Builder::new(&mentions, Provenance::of(path, open)?), Profile::new(open(path)?.header().clone()));
        let mut tables = builder.finish(&profile).map_err(refusal)?;
        tables.0.iter_mut().for_each(|(_, pieces)| *pieces = vec![pieces[0].clear()]);
        pieces.append(tables);
    }
    let mut listing = table::Table::new(["table", "column", "type"]);
    for (name, table) in pieces.into_tables().map_err(refusal)? {
        let row = |column: &Column| {
            vec![name.as_str().into(), column.name().as_str().into(), column.dtype().to_string().into()]
        };
        listing.rows.extend(table.columns().iter().map(row));
    }
    Ok(listing)
}
