//! `perfdig query`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use perfdig_analyses::{Error, query, table};

use super::sources::Sources;
use super::{NOT_TEXT, OTHER_WRAPPERS, usage};
use crate::output::{self, Access};

#[derive(Args)]
pub struct QueryArgs {
    /// One statement, in the SQL of Polars
    #[arg(required_unless_present = "schema")]
    sql: Option<String>,
    /// List the tables and their columns
    #[arg(long, conflicts_with = "sql")]
    schema: bool,
    /// Write to this file; a name that ends in .csv, .json, .parquet or .arrow tells the format
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The form of the output [default: text]
    #[arg(long, value_enum)]
    format: Option<AnswerForm>,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum AnswerForm {
    Text,
    Csv,
    Json,
    Parquet,
    Arrow,
}

impl AnswerForm {
    fn is_binary(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow)
    }

    fn as_text(self) -> table::Format {
        match self {
            Self::Csv => table::Format::Csv,
            Self::Json => table::Format::Json,
            _ => table::Format::Text,
        }
    }
}

impl QueryArgs {
    fn form(&self) -> Result<AnswerForm> {
        let by_name = match self.output.extension().and_then(|extension| extension.to_str()) {
            Some(other) if ["gz", "xlsx"].contains(&other) || OTHER_WRAPPERS.contains(&other) => {
                let endings = ".csv, .json, .parquet or .arrow";
                return Err(usage(format!("an answer is not written as .{other}; name a {endings} file")));
            }
            Some("csv") => AnswerForm::Csv,
            Some("json") => AnswerForm::Json,
            Some("parquet") => AnswerForm::Parquet,
            Some("arrow" | "feather") => AnswerForm::Arrow,
            _ => AnswerForm::Text,
        };
        let form = self.format.unwrap_or(by_name);
        if by_name.is_binary() && form != by_name {
            return Err(usage(format!("--format does not fit the name {}", self.output.display())));
        }
        if form.is_binary() && self.schema {
            return Err(usage("--schema is written as text, CSV or JSON"));
        }
        if form.is_binary() && self.output == Path::new("-") && io::stdout().is_terminal() {
            return Err(usage(NOT_TEXT));
        }
        Ok(form)
    }

    pub fn run(self) -> Result<()> {
        let form = self.form()?;
        let members = self.sources.members()?;
        let open = |path: &Path| members.open(path);
        output::to_file(&self.output, &self.sources.paths(), Access::Usual, |out| {
            let Some(sql) = &self.sql else {
                return Ok(query::schema(&members.paths, &open)?.write(form.as_text(), out).map_err(Error::Write)?);
            };
            let answer = query::run(sql, &members.paths, &open, !self.sources.no_inline)?;
            members.print_notes();
            Ok(match form {
                AnswerForm::Parquet => answer.write_parquet(out),
                AnswerForm::Arrow => answer.write_arrow(out),
                _ => answer.write(form.as_text(), out).map_err(Error::Write),
            }?)
        })
    }
}
