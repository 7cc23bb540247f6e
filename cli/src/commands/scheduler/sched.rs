//! `perfdig sched`.

use std::io::IsTerminal;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use perfdig_analyses::filter::CpuList;
use perfdig_analyses::scheduler::{self, LatencyKey, LatencyOptions, MapOptions, Summary, TimehistOptions};
use perfdig_analyses::table::Format;

use super::print;
use crate::args::{FilterArgs, FormatArgs, InputArgs};

// perf takes these flags on either side of the subcommand.
#[derive(Args)]
#[command(mut_args(|arg| arg.global(true)))]
pub struct SchedArgs {
    #[command(subcommand)]
    report: SchedReport,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Subcommand)]
enum SchedReport {
    /// How long each task waited for a CPU
    #[command(after_help = "Example:\n  perfdig sched latency -p --sort max")]
    Latency(LatencyArgs),
    /// Each switch, with the time that the task had waited and run
    #[command(after_help = "Example:\n  perfdig sched timehist --wakeups --state -p 4242")]
    Timehist(TimehistArgs),
    /// Which task is on each CPU, with a line for each switch
    #[command(after_help = "Example:\n  perfdig sched map --compact --task-name server")]
    Map(MapArgs),
}

#[derive(Args)]
#[command(mut_arg("cpu", |arg| arg.short('C').alias("CPU")))]
struct LatencyArgs {
    /// Sort by these, largest first [default: avg,max,switch,runtime]
    #[arg(short, long, value_name = "KEY,...", value_delimiter = ',', value_enum)]
    sort: Vec<KeyName>,
    /// A row for each thread, and not for each name
    #[arg(short, long)]
    pids: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum KeyName {
    Avg,
    Max,
    Switch,
    Runtime,
    Pid,
}

#[derive(Args)]
#[command(mut_arg("cpu", |arg| arg.short('C')), mut_arg("pid", |arg| arg.short('p')))]
#[command(mut_arg("tid", |arg| arg.short('t')))]
struct TimehistArgs {
    /// Only a summary of each task
    #[arg(short = 's', long, conflicts_with_all = ["with_summary", "wakeups", "next", "show_prio", "pre_migrations", "cpu_visual"])]
    summary: bool,
    /// The switches, then the summary
    #[arg(short = 'S', long)]
    with_summary: bool,
    /// Also list wake-ups
    #[arg(short, long)]
    wakeups: bool,
    /// Also list migrations
    #[arg(short = 'M', long)]
    migrations: bool,
    /// Show the task that comes next
    #[arg(short, long)]
    next: bool,
    /// Show the state in which the task leaves; in the summary, split waits by it
    #[arg(long)]
    state: bool,
    /// Show the task's priority
    #[arg(long)]
    show_prio: bool,
    /// Only tasks with these priorities, as in 0-99,120
    #[arg(long, value_name = "LIST")]
    prio: Option<CpuList>,
    /// Show how much of the delay passed before a migration
    #[arg(short = 'P', long)]
    pre_migrations: bool,
    /// Mark each line in a column for its CPU
    #[arg(short = 'V', long)]
    cpu_visual: bool,
    /// Only idle time; the summary charges it to the task that ran before
    #[arg(short = 'I', long)]
    idle_hist: bool,
    /// Show callers if they were recorded (the default)
    #[arg(short = 'g', long, overrides_with = "no_call_graph")]
    call_graph: bool,
    /// Show no callers
    #[arg(long)]
    no_call_graph: bool,
    /// How many callers to show
    #[arg(long, value_name = "N", default_value_t = 5)]
    max_stack: usize,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Args)]
#[command(mut_arg("cpu", |arg| arg.visible_alias("cpus")))]
struct MapArgs {
    /// Columns only for the CPUs that switch
    #[arg(long)]
    compact: bool,
    /// Only switches to and from these tasks
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    task_name: Vec<String>,
    /// Let --task-name match part of a name
    #[arg(long, requires = "task_name")]
    fuzzy_name: bool,
    /// Colour these threads, on a terminal
    #[arg(long, value_name = "TID,...", value_delimiter = ',')]
    color_pids: Vec<i32>,
    /// Colour these CPUs, on a terminal
    #[arg(long, value_name = "LIST")]
    color_cpus: Option<CpuList>,
    #[command(flatten)]
    filter: FilterArgs,
}

impl SchedArgs {
    pub fn run(self) -> Result<Vec<String>> {
        let (format, open) = (self.format.format(), |filter| self.input.open_filtered(filter));
        match &self.report {
            SchedReport::Latency(args) => print(scheduler::write_latency, open(&args.filter)?, args.options(format)),
            SchedReport::Timehist(args) => print(scheduler::write_timehist, open(&args.filter)?, args.options(format)),
            SchedReport::Map(args) => print(scheduler::write_map, open(&args.filter)?, args.options(format)),
        }
    }
}

impl LatencyArgs {
    fn options(&self, format: Format) -> LatencyOptions {
        let key = |name: &KeyName| match name {
            KeyName::Avg => LatencyKey::Average,
            KeyName::Max => LatencyKey::Max,
            KeyName::Switch => LatencyKey::Switches,
            KeyName::Runtime => LatencyKey::Runtime,
            KeyName::Pid => LatencyKey::Pid,
        };
        LatencyOptions { sort: self.sort.iter().map(key).collect(), by_thread: self.pids, format }
    }
}

impl TimehistArgs {
    fn options(&self, format: Format) -> TimehistOptions {
        TimehistOptions {
            summary: match (self.summary, self.with_summary) {
                (true, _) => Summary::Only,
                (_, true) => Summary::After,
                _ => Summary::None,
            },
            wakeups: self.wakeups,
            migrations: self.migrations,
            state: self.state,
            next: self.next,
            priority: self.show_prio,
            priorities: self.prio.clone(),
            pre_migration: self.pre_migrations,
            cpu_visual: self.cpu_visual,
            idle_only: self.idle_hist,
            max_stack: if self.no_call_graph { 0 } else { self.max_stack },
            format,
        }
    }
}

impl MapArgs {
    fn options(&self, format: Format) -> MapOptions {
        let has_colours = std::io::stdout().is_terminal();
        MapOptions {
            compact: self.compact,
            task_names: self.task_name.clone(),
            fuzzy: self.fuzzy_name,
            coloured_tids: if has_colours { self.color_pids.clone() } else { Vec::new() },
            coloured_cpus: self.color_cpus.clone().filter(|_| has_colours),
            format,
        }
    }
}
