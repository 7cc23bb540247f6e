//! `perfdig mem` and `c2c`.

use std::mem::ManuallyDrop;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use perfdig_analyses::Error;
use perfdig_analyses::report::{self, GraphOptions, GraphStyle, Report, TextOptions};
use perfdig_analyses::system::c2c::{self, Contention, Split};
use perfdig_analyses::table::Format;

use super::{CommonArgs, anywhere};
use crate::{console, output};

const MEM_EXAMPLES: &str = "Examples:
  perfdig mem report -i perf.data -s mem          # by level
  perfdig mem report -s mem,local_weight          # by level and latency
  perfdig mem report -s variable,symbol           # by data symbol, and the code that touches it
  perfdig mem report -s dpage                     # by page";

#[derive(Args)]
#[command(after_help = MEM_EXAMPLES, mut_args = anywhere)]
#[command(mut_arg("cpu", |arg| arg.short('C')), mut_arg("hide_unresolved", |arg| arg.short('U')))]
pub struct MemArgs {
    #[command(subcommand)]
    _command: MemCommand,
    /// What tells rows apart: mem, local_weight, variable, dpage, dcacheline, snoop, tlb, op, or any other key of
    /// `report`; +KEY adds to the default
    #[arg(short, long, value_name = "KEY,...")]
    sort: Option<String>,
    /// Add a column of physical addresses
    #[arg(short, long)]
    phys_data: bool,
    /// Add a column of page sizes
    #[arg(long)]
    data_page_size: bool,
    /// Print text (always so; for scripts written for perf)
    #[arg(long)]
    stdio: bool,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Subcommand)]
enum MemCommand {
    /// Sum the accesses, each weighed by its latency
    #[command(after_help = MEM_EXAMPLES)]
    Report,
}

impl MemArgs {
    fn sort(&self) -> Option<String> {
        let added = [(self.phys_data, "phys_daddr"), (self.data_page_size, "data_page_size")];
        let added = added.into_iter().filter(|&(is_wanted, _)| is_wanted);
        added.fold(self.sort.clone(), |keys, (_, key)| {
            Some(keys.map_or(format!("+{key}"), |keys| format!("{keys},{key}")))
        })
    }

    pub fn run(self) -> Result<()> {
        let options = report::Options {
            sort: self.sort(),
            memory: true,
            show_samples: true,
            children: Some(false),
            graph: Some(GraphOptions { style: GraphStyle::None, ..GraphOptions::default() }),
            ..report::Options::default()
        };
        // There can be a row for each sample, and the program ends sooner than it could free them.
        let report = ManuallyDrop::new(Report::build(self.common.open()?, &options)?);
        report.notes.iter().chain(&report.why_empty()).for_each(|note| console::note(note));
        output::to_stdout(|out| {
            Ok(match self.common.format.format() {
                Format::Text => report.write_text(&TextOptions::default(), out),
                Format::Csv => report.write_csv(out),
                Format::Json => report.write_json(out),
            }?)
        })
    }
}

const C2C_EXAMPLES: &str = "Examples:
  perfdig c2c report -i perf.data
  perfdig c2c report -d rmt -c tid,iaddr --format csv";

#[derive(Args)]
#[command(after_help = C2C_EXAMPLES, mut_args = anywhere, mut_arg("vmlinux", |arg| arg.short('k')))]
pub struct C2cArgs {
    #[command(subcommand)]
    _command: C2cCommand,
    /// The loads that rank the lines [default: tot; on arm64 peer]
    #[arg(short, long, value_enum, value_name = "LOADS")]
    display: Option<Loads>,
    /// What tells the rows of a line apart; the offset and the instruction always do
    #[arg(short, long, value_parser = ["pid", "tid", "iaddr"], value_delimiter = ',', value_name = "KEY,...")]
    coalesce: Vec<String>,
    /// Also show the lines with under 0.1% of the contention
    #[arg(long)]
    show_all: bool,
    /// Show no source lines, which spares reading debug information
    #[arg(long)]
    no_source: bool,
    /// Show only the totals
    #[arg(long)]
    stats: bool,
    /// Print text with whole names (always so; for scripts written for perf)
    #[arg(long, visible_alias = "full-symbols")]
    stdio: bool,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Subcommand)]
enum C2cCommand {
    /// Rank the cache lines, and show who touches which of their bytes
    #[command(after_help = C2C_EXAMPLES)]
    Report,
}

#[derive(Clone, Copy, ValueEnum)]
enum Loads {
    /// Those that found the line modified in another core's cache
    Tot,
    /// Of those, the ones on the same node
    Lcl,
    /// Of those, the ones on another node
    Rmt,
    /// Those that got the line from another core's cache
    Peer,
}

impl C2cArgs {
    pub fn run(self) -> Result<()> {
        if self.stats && self.common.format.format() != Format::Text {
            return Err(Error::Usage("--stats is for text; JSON has the totals as its summary".into()).into());
        }
        let options = c2c::Options {
            contention: self.display.map(|loads| match loads {
                Loads::Tot => Contention::Total,
                Loads::Lcl => Contention::Local,
                Loads::Rmt => Contention::Remote,
                Loads::Peer => Contention::Peer,
            }),
            split: match ["tid", "pid"].map(|key| self.coalesce.contains(&key.into())) {
                [true, _] => Split::Thread,
                [_, true] => Split::Process,
                _ => Split::None,
            },
            show_all: self.show_all,
            no_source: self.no_source || self.stats,
            totals_only: self.stats,
        };
        self.common.show(&c2c::CacheLines::build(self.common.open()?, &options)?)
    }
}
