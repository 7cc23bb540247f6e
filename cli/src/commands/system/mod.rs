//! The system reports: `trace`, `lock`, `kmem`, `mem`, `c2c`, `kvm` and `stat`.

mod kernel;
mod memory;
mod stat;
mod trace;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Arg, Args};
use perfdig_analyses::system::SystemReport;
use perfdig_analyses::{Error, Input};

use crate::args::{FilterArgs, FormatArgs, InputArgs};
use crate::{console, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List or sum up system calls, as `perf trace -i` does
    Trace(trace::TraceArgs),
    /// Show the waits for the kernel's locks
    Lock(kernel::LockArgs),
    /// Show the kernel's allocations of memory
    Kmem(kernel::KmemArgs),
    /// Show memory accesses by level, latency, variable or page
    Mem(memory::MemArgs),
    /// Show the cache lines that cores take from each other
    C2c(memory::C2cArgs),
    /// Show why virtual CPUs left their guests
    Kvm(kernel::KvmArgs),
    /// Show the counts of `perf stat record`
    Stat(stat::StatArgs),
}

/// The flags of every system report.
#[derive(Args)]
struct CommonArgs {
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten, next_help_heading = "Input")]
    input: InputArgs,
}

impl CommonArgs {
    fn open(&self) -> Result<Input> {
        self.input.open_filtered(&self.filter)
    }

    fn show(&self, report: &impl SystemReport) -> Result<()> {
        report.notes().iter().for_each(|note| console::note(note));
        output::to_stdout(|out| Ok(report.write(self.format.format(), out).map_err(Error::Write)?))
    }
}

/// perf takes some flags before a subcommand and some after it. Here all go in either place.
fn anywhere(flag: Arg) -> Arg {
    flag.global(true)
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Trace(args) => args.run(),
            Self::Lock(args) => args.run(),
            Self::Kmem(args) => args.run(),
            Self::Mem(args) => args.run(),
            Self::C2c(args) => args.run(),
            Self::Kvm(args) => args.run(),
            Self::Stat(args) => args.run(),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
