//! `perfdig export --to dataset`.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use perfdig_analyses::Error;
use perfdig_analyses::dataset::{self, Added, Dataset, Provenance};
use perfdig_analyses::table::Table;
use serde_json::{Value, json};

use super::sources::Sources;
use super::usage;
use crate::args::FormatArgs;
use crate::console;
use crate::output::{self, RemovedOnSignal};

#[derive(Args)]
#[command(next_help_heading = "Datasets")]
#[command(mut_arg("format", |arg| arg.help("List each recording with its id and what became of it, in this form")))]
pub struct DatasetArgs {
    /// Add to what the dataset holds. A recording that it has already is left as it is
    #[arg(long)]
    pub append: bool,
    /// Note this about each recording; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Add nothing, but list each recording with its id and whether it is new
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    listing: FormatArgs,
}

fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    let is_name = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !key.starts_with(|c: char| c.is_ascii_alphabetic()) || !is_name(key) {
        return Err("a key is a letter, then letters, digits and underscores".into());
    }
    if dataset::is_reserved_label(key) {
        return Err(format!("a column is called {key} already; choose another key"));
    }
    Ok((key.into(), value.into()))
}

type Outcome = Result<(Added, Provenance), Error>;

fn row(path: &Path, outcome: &Outcome) -> Vec<Value> {
    let source = json!(path.to_string_lossy());
    match outcome {
        Ok((added, recording)) => {
            let outcome = if *added == Added::New { "new" } else { "already" };
            vec![source, json!(recording.id), json!(outcome), Value::Null]
        }
        Err(error) => {
            let named = error.to_string();
            vec![source, Value::Null, json!("failed"), json!(named.strip_prefix(&format!("{}: ", path.display())))]
        }
    }
}

/// `error`, with the recording's path in front.
fn about(path: &Path, error: Error) -> Error {
    let is_named = matches!(&error, Error::Read { path: named, .. } if named == path);
    if is_named { error } else { Error::read(path, error.to_string()) }
}

impl DatasetArgs {
    /// One of these flags that was given.
    pub fn given(&self) -> Option<&'static str> {
        let flags = [
            (self.append, "--append"),
            (!self.label.is_empty(), "--label"),
            (self.dry_run, "--dry-run"),
            (self.listing.is_given(), "--format"),
        ];
        flags.into_iter().find(|&(is_given, _)| is_given).map(|(_, flag)| flag)
    }

    pub fn run(&self, sources: &Sources, folder: &Path) -> Result<ExitCode> {
        let labels: BTreeMap<String, String> = self.label.iter().cloned().collect();
        if let Some((key, _)) = self.label.iter().find(|(key, value)| labels[key] != *value) {
            return Err(usage(format!("--label gives `{key}` two values")));
        }
        let (members, dataset) = (sources.members()?, Dataset::create_or_open(folder)?);
        let _guard = RemovedOnSignal::new(dataset.staging());
        if !self.append && !dataset.is_empty()? {
            return Err(usage(format!("{} is a dataset already; --append adds to it", folder.display())));
        }
        let options = dataset::Options { inline: !sources.no_inline, labels, dry_run: self.dry_run };
        let outcomes = dataset.add_all(&members.paths, &|path| members.open(path), &options, |path, outcome| {
            members.show_done(path);
            outcome.map_err(|error| about(path, error))
        })?;
        members.print_notes();
        let mut listing = Table::new(["source", "recording", "outcome", "error"]);
        listing.rows.extend(members.paths.iter().zip(&outcomes).map(|(path, outcome)| row(path, outcome)));
        let code = self.sum_up(outcomes);
        if self.dry_run || self.listing.is_given() {
            output::to_stdout(|out| Ok(listing.write(self.listing.format(), out).map_err(Error::Write)?))?;
        }
        Ok(code)
    }

    fn sum_up(&self, outcomes: Vec<Outcome>) -> ExitCode {
        let [mut new, mut already, mut failed] = [0; 3];
        for outcome in outcomes {
            match outcome {
                Ok((Added::New, _)) => new += 1,
                Ok((Added::Already, _)) => already += 1,
                Err(error) => {
                    console::error(&error.into());
                    failed += 1;
                }
            }
        }
        match (new + already + failed, already) {
            _ if self.dry_run || self.listing.is_given() => {}
            (1, 1) => console::note("the dataset has this recording already, and is unchanged"),
            (1, _) => {}
            _ => console::note(&format!(
                "recordings added: {new}; there already: {already}; skipped with an error: {failed}"
            )),
        }
        if already > 0 && !self.label.is_empty() {
            console::note("recordings that were there already keep their labels");
        }
        if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
