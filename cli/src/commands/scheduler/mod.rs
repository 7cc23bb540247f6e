//! `perfdig sched`, `offcpu` and `timechart`.

mod off_cpu;
mod sched;
mod timechart;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use perfdig_analyses::{Error, Input};

use self::off_cpu::OffCpuArgs;
use self::sched::SchedArgs;
use self::timechart::TimechartArgs;
use crate::console;
use crate::output::{self, Out};

#[derive(Subcommand)]
pub enum Command {
    /// What the scheduler did: delays, a history of switches, or a map of the CPUs
    #[command(after_help = "Example:\n  perf sched record -- make\n  perfdig sched latency --sort max")]
    Sched(SchedArgs),
    /// Time spent blocked or preempted, by thread, by stack and by waker
    #[command(after_help = "Example:\n  \
        perf record -g --switch-events -e sched:sched_switch,sched:sched_waking -- ./server\n  \
        perfdig offcpu --by stack --comms worker")]
    Offcpu(OffCpuArgs),
    /// Draw CPUs and tasks over time as SVG: running, waiting and blocked
    #[command(after_help = "Example:\n  perf sched record -- make\n  perfdig timechart -o chart.svg --time 10%/3")]
    Timechart(TimechartArgs),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let notes = match self {
            Self::Sched(args) => args.run()?,
            Self::Offcpu(args) => args.run()?,
            Self::Timechart(args) => args.run()?,
        };
        notes.iter().for_each(|note| console::note(note));
        Ok(ExitCode::SUCCESS)
    }
}

/// Runs one of the reports on standard output, and returns its notes.
fn print<Options>(
    write: impl FnOnce(Input, &Options, &mut Out) -> Result<Vec<String>, Error>,
    input: Input,
    options: Options,
) -> Result<Vec<String>> {
    output::to_stdout(|out| Ok(write(input, &options, out)?))
}
