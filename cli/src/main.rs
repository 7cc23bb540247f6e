//! The `perfdig` command: flags, the terminal and exit codes. All analysis is in the libraries.

mod args;
mod commands;
mod console;
mod output;
mod progress;
#[cfg(unix)]
mod signals;
mod tui;

use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::Parser;
use perfdig_analyses::Error;

/// Workers free each other's buffers all the time, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// In KiB. The allocator would take address space a gigabyte at a time, which a limit such as `ulimit -d` counts as used.
const ARENA_SIZE: std::ffi::c_long = 128 << 10;

const WRONG_USAGE: u8 = 2;

/// Opens a Linux perf.data on any machine: reports, diffs and exports, with perf's flags and perf's numbers.
#[derive(Parser)]
#[command(name = "perfdig", version, args_override_self = true, max_term_width = 110)]
#[command(after_help = "Start with:\n  perfdig info -i perf.data")]
struct Cli {
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", display_order = 900)]
    jobs: Option<NonZeroUsize>,
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, ARENA_SIZE);
    let Cli { jobs, command } = Cli::parse();
    if let Some(jobs) = jobs {
        limit_polars(jobs);
    }
    console::silence_caught_panics();
    #[cfg(unix)]
    signals::watch();
    // The main thread is one of the pool's, so that `--jobs 1` means one thread.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.map_or(0, NonZeroUsize::get)).use_current_thread();
    progress::start();
    let outcome = pool.build_global().map_err(anyhow::Error::from).and_then(|()| command.run());
    progress::end();
    outcome.unwrap_or_else(|error| fail(&error))
}

/// Polars has a pool of its own, whose size only this variable sets.
#[allow(unsafe_code)]
fn limit_polars(jobs: NonZeroUsize) {
    // SAFETY: no other thread exists yet, so none reads the environment.
    unsafe { std::env::set_var("POLARS_MAX_THREADS", jobs.to_string()) }
}

fn fail(error: &anyhow::Error) -> ExitCode {
    let is_closed_pipe = |cause: &(dyn std::error::Error + 'static)| {
        cause.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    };
    if error.chain().any(is_closed_pipe) {
        return ExitCode::SUCCESS;
    }
    console::error(error);
    if matches!(error.downcast_ref(), Some(Error::Usage(_))) { ExitCode::from(WRONG_USAGE) } else { ExitCode::FAILURE }
}
