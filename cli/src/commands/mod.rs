//! The commands. Each module holds the flags of its commands, and turns them into calls of the libraries.
#![allow(clippy::large_enum_variant, reason = "there is one command, made once")]

mod annotate;
mod bundle;
mod describe;
mod diff;
mod export;
mod manual;
mod report;
mod scheduler;
mod script;
mod system;
mod visual;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Describe(describe::Command),
    #[command(flatten)]
    Report(report::Command),
    #[command(flatten)]
    Script(script::Command),
    #[command(flatten)]
    Annotate(annotate::Command),
    #[command(flatten)]
    Diff(diff::Command),
    #[command(flatten)]
    Bundle(bundle::Command),
    #[command(flatten)]
    Export(export::Command),
    #[command(flatten)]
    Visual(visual::Command),
    #[command(flatten)]
    Scheduler(scheduler::Command),
    #[command(flatten)]
    System(system::Command),
    #[command(flatten)]
    Manual(manual::Command),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Describe(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Script(command) => command.run(),
            Self::Annotate(command) => command.run(),
            Self::Diff(command) => command.run(),
            Self::Bundle(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Visual(command) => command.run(),
            Self::Scheduler(command) => command.run(),
            Self::System(command) => command.run(),
            Self::Manual(command) => command.run(),
        }
    }
}
