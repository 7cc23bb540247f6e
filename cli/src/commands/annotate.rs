//! `perfdig annotate`.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use perfdig_analyses::Error;
use perfdig_analyses::annotate::{self, Choice, Look, Options, Shares};
use perfdig_analyses::table::Format;
use perfdig_analyses::visual::source::{SourceMap, Sources};

use super::report::percentage;
use crate::args::{FilterArgs, FormatArgs, InputArgs};
use crate::{console, output, tui};

const EXAMPLES: &str = "Examples:
  perfdig annotate                                    # the ten hottest functions
  perfdig annotate find_page --stdio                  # one function, as text
  perfdig annotate merge --source-map /build/app=.    # with sources that were built elsewhere";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the share of each source line and instruction of a function, as `perf annotate` does
    #[command(after_help = EXAMPLES)]
    Annotate(AnnotateArgs),
}

#[derive(Args)]
#[command(mut_arg("dsos", |arg| arg.short('d')), mut_arg("cpu", |arg| arg.short('C')))]
#[command(mut_arg("vmlinux", |arg| arg.short('k')))]
pub struct AnnotateArgs {
    /// The function, with or without its namespace [default: the ten hottest]
    #[arg(value_name = "SYMBOL")]
    function: Option<String>,
    /// The same, as a flag
    #[arg(short, long, conflicts_with = "function")]
    symbol: Option<String>,
    /// Annotate all functions with at least this percentage of an event
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    percent_limit: Option<f64>,
    /// Show all events side by side
    #[arg(long)]
    group: bool,
    /// Leave out the functions that have no code at hand (always so; for scripts written for perf)
    #[arg(long)]
    skip_missing: bool,
    /// Annotate kernel modules too (always so; for scripts written for perf)
    #[arg(short, long)]
    modules: bool,
    #[command(flatten)]
    code: CodeArgs,
    #[command(flatten)]
    look: LookArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten, next_help_heading = "Input")]
    input: InputArgs,
}

/// How code is read, here and in the browser of `report`.
#[derive(Args)]
#[command(next_help_heading = "Annotated code")]
pub struct CodeArgs {
    /// Look under NEW for the source files built under OLD; may be repeated
    #[arg(long, value_name = "OLD=NEW")]
    source_map: Vec<SourceMap>,
    /// How x86 instructions are spelled [default: att]
    #[arg(short = 'M', long, value_name = "STYLE", value_parser = ["att", "intel"])]
    disassembler_style: Option<String>,
}

impl CodeArgs {
    pub fn is_given(&self) -> bool {
        !self.source_map.is_empty() || self.disassembler_style.is_some()
    }

    pub fn options(&self) -> Options {
        let intel_syntax = self.disassembler_style.as_deref() == Some("intel");
        Options { sources: Sources { maps: self.source_map.clone() }.into(), intel_syntax }
    }
}

/// The choice between the browser and printed output, here and in `report`.
#[derive(Args)]
pub struct ScreenArgs {
    #[command(flatten)]
    pub format: FormatArgs,
    /// Print text, also on a terminal
    #[arg(long, alias = "stdio2")]
    stdio: bool,
    /// Open the browser, or fail [default on a terminal]
    #[arg(long)]
    tui: bool,
    /// Text is never coloured
    #[arg(long, value_name = "WHEN", value_parser = ["never"])]
    stdio_color: Option<String>,
}

impl ScreenArgs {
    /// `text_flags` are the command's other flags that ask for printed output, each with whether it was given.
    pub fn wants_browser(&self, text_flags: &[(&str, bool)]) -> Result<bool, Error> {
        let own = [
            ("--stdio", self.stdio),
            ("--format", self.format.is_given()),
            ("--stdio-color", self.stdio_color.is_some()),
        ];
        tui::is_wanted(self.tui, own.iter().chain(text_flags).find(|(_, is_given)| *is_given).map(|&(flag, _)| flag))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
struct LookArgs {
    #[command(flatten)]
    screen: ScreenArgs,
    /// What percentages are of: the function's (local) or the event's (global) periods or samples (hits)
    #[arg(long, value_enum, value_name = "TYPE", default_value_t = PercentType::LocalPeriod)]
    percent_type: PercentType,
    /// Add a column of sample counts
    #[arg(short = 'n', long)]
    show_nr_samples: bool,
    /// Add a column of period sums
    #[arg(long)]
    show_total_period: bool,
    /// Show the source lines [default]
    #[arg(long, short_alias = 'l', alias = "print-line", overrides_with = "no_source")]
    source: bool,
    /// Show only the instructions
    #[arg(long)]
    no_source: bool,
    /// Show the bytes of each instruction
    #[arg(long)]
    asm_raw: bool,
    /// Show the whole paths of source files
    #[arg(short = 'P', long)]
    full_paths: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum PercentType {
    LocalPeriod,
    LocalHits,
    GlobalPeriod,
    GlobalHits,
}

impl LookArgs {
    fn look(&self) -> Result<Look, Error> {
        if self.screen.format.format() != Format::Text && (self.no_source || self.asm_raw) {
            return Err(Error::Usage("--no-source and --asm-raw are for text; CSV and JSON have fixed columns".into()));
        }
        let shares = Shares {
            is_global: matches!(self.percent_type, PercentType::GlobalPeriod | PercentType::GlobalHits),
            counts_samples: matches!(self.percent_type, PercentType::LocalHits | PercentType::GlobalHits),
        };
        Ok(Look {
            shares,
            show_samples: self.show_nr_samples,
            show_period: self.show_total_period,
            no_source: self.no_source,
            show_bytes: self.asm_raw,
            full_paths: self.full_paths,
        })
    }
}

impl AnnotateArgs {
    fn run(self) -> Result<()> {
        let (look, wants_browser) = (self.look.look()?, self.look.screen.wants_browser(&[])?);
        let choice =
            Choice { symbol: self.function.or(self.symbol), percent_limit: self.percent_limit, group: self.group };
        let (profile, hits) = annotate::Hits::load(self.input.open_filtered(&self.filter)?)?;
        let (annotations, notes) = annotate::annotate(&profile, &hits, &choice, &self.code.options())?;
        notes.iter().for_each(|note| console::note(note));
        if wants_browser {
            return tui::browse_code(annotations, look, [profile.notes(), notes].concat());
        }
        let mut said = std::collections::HashSet::new();
        let own_notes = annotations.iter().flat_map(|annotation| &annotation.notes);
        own_notes.filter(|note| said.insert(*note)).for_each(|note| console::note(note));
        output::to_stdout(|out| {
            Ok(match self.look.screen.format.format() {
                Format::Text => annotations.iter().try_for_each(|annotation| annotation.write_text(&look, out)),
                Format::Csv => annotate::write_csv(&annotations, look.shares, out),
                Format::Json => annotate::write_json(&annotations, look.shares, out),
            }?)
        })
    }
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let Self::Annotate(args) = self;
        args.run().map(|()| ExitCode::SUCCESS)
    }
}
