//! `diff -c`, which prints the table of `perf diff`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use perfdig_analyses::Error;
use perfdig_analyses::diff::perf_table::{self, Compute, PerfTable};
use perfdig_analyses::table::Format;

use super::{DiffArgs, usage};
use crate::output;

#[derive(Args)]
#[command(next_help_heading = "perf's table")]
#[group(requires = "compute")]
pub struct TableArgs {
    /// Print the table of `perf diff` for two files or more: delta, delta-abs, ratio or wdiff:W1,W2
    #[arg(short = 'c', long, value_name = "HOW", conflicts_with_all = ["before", "after"])]
    pub compute: Option<Compute>,
    /// Only the rows that the first file shares with another
    #[arg(short = 'b', long)]
    baseline_only: bool,
    /// Show periods
    #[arg(short = 'p', long)]
    period: bool,
    /// Show the sum behind each figure
    #[arg(short = 'F', long)]
    formula: bool,
    /// The file whose column orders the rows; 0 is the first [default: 1]
    #[arg(short = 'o', long, value_name = "N")]
    order: Option<usize>,
    /// What stands between columns
    #[arg(short = 't', long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    field_separator: Option<String>,
    /// Whether shares are of the samples that pass the filters, or of all [default: absolute]
    #[arg(long, value_parser = ["relative", "absolute"], value_name = "OF")]
    percentage: Option<String>,
}

impl DiffArgs {
    pub(super) fn print_table(&self, compute: Compute, paths: &[&Path]) -> Result<ExitCode> {
        let format = self.format.of_table().ok_or_else(|| usage("perf's table comes as text, csv or json"))?;
        let (args, defaults) = (&self.table, perf_table::Options::default());
        let separator = args.field_separator.clone();
        if format != Format::Text && (args.formula || separator.is_some()) {
            return Err(usage("--formula and --field-separator are for text"));
        }
        let options = perf_table::Options {
            compute,
            sort: self.sort.clone().unwrap_or(defaults.sort),
            order: args.order.unwrap_or(defaults.order),
            baseline_only: args.baseline_only,
            relative: args.percentage.as_deref() == Some("relative"),
        };
        let table = PerfTable::build(self.open(paths)?, &options)?;
        self.print_notes(&table.notes);
        let layout = perf_table::Layout { periods: args.period, formulas: args.formula, separator, quiet: self.quiet };
        output::to_stdout(|out| Ok(table.write(format, &layout, out).map_err(Error::Write)?))?;
        Ok(ExitCode::SUCCESS)
    }
}
