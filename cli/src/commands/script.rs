//! `perfdig script`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use perfdig_analyses::Error;
use perfdig_analyses::script::{self, FieldChoice, Options, TimeOrigin};
use perfdig_parser::RecordKind;

use crate::args::{FilterArgs, HeaderArgs, InputArgs};
use crate::{console, output};

const EXAMPLES: &str = "Examples:
  perfdig script -i perf.data
  perfdig script -F comm,tid,time,ip,sym --ns -G
  perfdig script -F +pid,-period --show-task-events";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print every sample as text, with its call stack or its payload
    #[command(after_help = EXAMPLES)]
    Script(ScriptArgs),
}

#[derive(Args)]
#[command(mut_arg("comms", |arg| arg.short('c')), mut_arg("cpu", |arg| arg.short('C')))]
#[command(mut_arg("symbols", |arg| arg.short('S')), mut_arg("vmlinux", |arg| arg.short('k')))]
pub struct ScriptArgs {
    /// The fields to print, or +FIELD and -FIELD to change the defaults; may be repeated. Start with hw:, sw:, trace:,
    /// raw: or break: for one type of event. Fields: comm, pid, tid, cpu, misc, tod, time, period, event, trace, addr,
    /// data_src, weight, ins_lat, retire_lat, cgroup, ip, sym, symoff, dso, dsoff, srcline, iregs, uregs, brstack,
    /// brstacksym, brstackoff, bpf-output, phys_addr, data_page_size, code_page_size
    #[arg(short = 'F', long = "fields", value_name = "[TYPE:]FIELD,...", allow_hyphen_values = true)]
    columns: Vec<FieldChoice>,
    /// Print the sampled address in place of the call stack
    #[arg(short = 'G', long)]
    hide_call_graph: bool,
    /// Print at most this many entries of each stack [default: all]
    #[arg(long, value_name = "N")]
    max_stack: Option<usize>,
    /// Show inlined functions in stacks (the default)
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,
    /// Leave inlined functions out, which is faster
    #[arg(long)]
    no_inline: bool,
    /// Give the whole path of each file in srcline
    #[arg(long)]
    full_source_path: bool,
    /// Print times to the nanosecond
    #[arg(long)]
    ns: bool,
    /// Count times from the first line
    #[arg(long, conflicts_with = "deltatime")]
    reltime: bool,
    /// Count times from the line before
    #[arg(long)]
    deltatime: bool,
    #[command(flatten)]
    header: HeaderArgs,
    #[arg(short = 's', long, short_alias = 'g', alias = "gen-script", hide = true)]
    script: Option<String>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    records: RecordArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Other records")]
struct RecordArgs {
    /// Threads that start, end or get a name
    #[arg(long)]
    show_task_events: bool,
    /// Files and memory that get mapped
    #[arg(long)]
    show_mmap_events: bool,
    /// Context switches
    #[arg(long)]
    show_switch_events: bool,
    /// The namespaces of new threads
    #[arg(long)]
    show_namespace_events: bool,
    /// New cgroups
    #[arg(long)]
    show_cgroup_events: bool,
    /// Records dropped from a full buffer
    #[arg(long)]
    show_lost_events: bool,
    /// The ends of the recorder's passes over its buffers
    #[arg(long)]
    show_round_events: bool,
    /// BPF programs and their symbols
    #[arg(long)]
    show_bpf_events: bool,
    /// The kernel's changes to its own code
    #[arg(long)]
    show_text_poke_events: bool,
}

impl RecordArgs {
    fn kinds(&self) -> Vec<RecordKind> {
        use RecordKind as K;
        let flags: [(bool, &[K]); 9] = [
            (self.show_task_events, &[K::COMM, K::FORK, K::EXIT]),
            (self.show_mmap_events, &[K::MMAP, K::MMAP2]),
            (self.show_switch_events, &[K::SWITCH, K::SWITCH_CPU_WIDE]),
            (self.show_namespace_events, &[K::NAMESPACES]),
            (self.show_cgroup_events, &[K::CGROUP]),
            (self.show_lost_events, &[K::LOST]),
            (self.show_round_events, &[K::FINISHED_ROUND]),
            (self.show_bpf_events, &[K::KSYMBOL, K::BPF_EVENT]),
            (self.show_text_poke_events, &[K::KSYMBOL, K::TEXT_POKE]),
        ];
        flags.into_iter().filter(|(is_set, _)| *is_set).flat_map(|(_, kinds)| kinds).copied().collect()
    }
}

impl ScriptArgs {
    fn options(&self) -> Options {
        Options {
            fields: self.columns.clone(),
            call_graphs: !self.hide_call_graph,
            inline: !self.no_inline,
            max_stack: self.max_stack,
            nanoseconds: self.ns,
            time_origin: match (self.reltime, self.deltatime) {
                (true, _) => TimeOrigin::FirstLine,
                (_, true) => TimeOrigin::PreviousLine,
                _ => TimeOrigin::Clock,
            },
            full_source_path: self.full_source_path,
            records: self.records.kinds(),
        }
    }
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let Self::Script(args) = self;
        if args.script.is_some() {
            let advice = "perfdig runs no scripts; `perfdig export -o samples.parquet` gives the samples to Python \
                          and other languages as a table";
            return Err(Error::Usage(advice.into()).into());
        }
        let (input, options) = (args.input.open_filtered(&args.filter)?, args.options());
        options.check(input.header())?.iter().for_each(|note| console::note(note));
        output::to_stdout(|out| {
            args.header.write(input.header(), out).map_err(Error::Write)?;
            if !args.header.header_only {
                script::write(input, &options, out)?;
            }
            Ok(ExitCode::SUCCESS)
        })
    }
}
