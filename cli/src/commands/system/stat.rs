//! `perfdig stat`.

use anyhow::Result;
use clap::{Args, Subcommand};
use perfdig_analyses::system::stat::{Aggregation, Counts, Options};

use super::{CommonArgs, anywhere};

const EXAMPLES: &str = "Examples:
  perfdig stat report -i perf.data
  perfdig stat report --per-socket --format csv
  perfdig diff old.data new.data                  # compare two such files";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_args = anywhere, mut_arg("cpu", |arg| arg.short('C')))]
pub struct StatArgs {
    #[command(subcommand)]
    _command: StatCommand,
    /// Show each CPU
    #[arg(short = 'A', long)]
    no_aggr: bool,
    /// Sum for each core
    #[arg(long)]
    per_core: bool,
    /// Sum for each die
    #[arg(long)]
    per_die: bool,
    /// Sum for each socket
    #[arg(long)]
    per_socket: bool,
    /// Sum for each memory node
    #[arg(long)]
    per_node: bool,
    /// Sum for each thread
    #[arg(long)]
    per_thread: bool,
    /// Sum the intervals up into one reading
    #[arg(long)]
    whole_run: bool,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Subcommand)]
enum StatCommand {
    /// Show the counts, and the figures that follow from them
    #[command(after_help = EXAMPLES)]
    Report,
}

impl StatArgs {
    pub fn run(self) -> Result<()> {
        let flags = [
            (self.no_aggr, Aggregation::Cpu),
            (self.per_core, Aggregation::Core),
            (self.per_die, Aggregation::Die),
            (self.per_socket, Aggregation::Socket),
            (self.per_node, Aggregation::Node),
            (self.per_thread, Aggregation::Thread),
        ];
        let mut chosen = flags.into_iter().filter_map(|(is_given, aggregation)| is_given.then_some(aggregation));
        let options = Options { aggregation: chosen.next(), whole_run: self.whole_run };
        if chosen.next().is_some() {
            return Err(perfdig_analyses::Error::Usage("give only one of -A and the --per flags".into()).into());
        }
        self.common.show(&Counts::build(self.common.open()?, &options)?)
    }
}
