//! `perfdig report`.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use perfdig_analyses::annotate::Hits;
use perfdig_analyses::report::{GraphOptions, GraphStyle, Options, Order, Report, TextOptions};
use perfdig_analyses::table::Format;
use perfdig_analyses::{Error, Needs, describe};
use regex::Regex;

use super::annotate::{CodeArgs, ScreenArgs};
use crate::args::{FilterArgs, HeaderArgs, InputArgs};
use crate::output;
use crate::{console, tui};

const EXAMPLES: &str = "Examples:
  perfdig report -i perf.data                   # browse the call graphs; ? lists the keys
  perfdig report --stdio                        # print them
  perfdig report --no-children -g none -n       # the hottest functions
  perfdig report --sort dso --format csv        # shares by binary, for a spreadsheet";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show where the samples fell, as `perf report` does
    #[command(after_help = EXAMPLES)]
    Report(ReportArgs),
}

#[derive(Args)]
#[command(mut_arg("comms", |arg| arg.short('c')), mut_arg("dsos", |arg| arg.short('d')))]
#[command(mut_arg("symbols", |arg| arg.short('S')), mut_arg("cpu", |arg| arg.short('C')))]
#[command(mut_arg("hide_unresolved", |arg| arg.short('U')), mut_arg("vmlinux", |arg| arg.short('k')))]
pub struct ReportArgs {
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    stacks: StackArgs,
    #[command(flatten)]
    look: LookArgs,
    #[command(flatten)]
    code: CodeArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten, next_help_heading = "Input")]
    input: InputArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Rows and columns")]
struct RowArgs {
    /// What tells rows apart, such as comm, pid, dso, symbol, srcline, cpu or time; +KEY adds to the default. An
    /// unknown key lists them all [default: comm,dso,symbol]
    #[arg(short, long, value_name = "KEY,...")]
    sort: Option<String>,
    /// The columns: keys, and overhead, overhead_children, sample or period; +NAME adds to the default
    #[arg(short = 'F', long, value_name = "NAME,...")]
    fields: Option<String>,
    /// Add a column of sample counts
    #[arg(short = 'n', long)]
    show_nr_samples: bool,
    /// Add a column of period sums
    #[arg(long)]
    show_total_period: bool,
    /// Add columns for the shares in the kernel and in user space
    #[arg(long, alias = "showcpuutilization")]
    show_cpu_utilization: bool,
    /// Order the rows by their share of wall-clock time; needs `perf record --latency`
    #[arg(long)]
    latency: bool,
    /// Nest the rows by their keys, each level with its sum
    #[arg(short = 'H', long)]
    hierarchy: bool,
    /// Hide rows and branches under this percentage
    #[arg(long, value_name = "PERCENT", default_value_t = 0.0, hide_default_value = true, value_parser = percentage)]
    percent_limit: f64,
    /// What percentages are of when there are filters
    #[arg(long, value_enum, value_name = "BASE", default_value_t = Base::Absolute)]
    percentage: Base,
    /// Show all events side by side [default: those of a recorded group]
    #[arg(long, overrides_with = "no_group")]
    group: bool,
    /// Give each event a table of its own
    #[arg(long)]
    no_group: bool,
    /// Order a group's rows by its event at this position, from 0
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    group_sort_idx: usize,
    /// Show two events side by side, and one's count divided by the other's, as in instructions/cycles
    #[arg(long, value_name = "EVENT/EVENT", value_parser = event_pair, conflicts_with = "no_group")]
    ratio: Option<(String, String)>,
    /// Count taken branches [default if they were recorded with -b]
    #[arg(short = 'b', long, overrides_with = "no_branch_stack")]
    branch_stack: bool,
    /// Count samples, even if branches were recorded
    #[arg(long)]
    no_branch_stack: bool,
    /// Weigh samples by the latency of their memory access, and sort by the memory keys
    #[arg(long)]
    mem_mode: bool,
    /// Weigh samples by a field of their tracepoint, such as bytes_alloc
    #[arg(long, value_name = "FIELD")]
    weight: Option<String>,
    /// The step of the time key, in s, ms, us or ns [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = nanoseconds)]
    time_quantum: Option<u64>,
    /// Show the whole paths of binaries
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Show the whole paths of source files
    #[arg(long)]
    full_source_path: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Base {
    /// All samples
    Absolute,
    /// The samples that pass the filters
    Relative,
}

#[derive(Args)]
#[command(next_help_heading = "Call stacks")]
struct StackArgs {
    /// Any of: graph, fractal, flat, folded or none; a threshold in percent, then a print limit; caller or callee;
    /// function, address or srcline; percent, period or count [default: graph,0.5,caller,function,percent]
    #[arg(short = 'g', long, value_name = "WORD,...", num_args = 0..=1, default_missing_value = "graph")]
    call_graph: Option<GraphOptions>,
    /// Put callers first in call graphs, also without Children
    #[arg(short = 'G', long)]
    inverted: bool,
    /// Show what each row costs with all that it calls [default if there are stacks]
    #[arg(long, overrides_with = "no_children")]
    children: bool,
    /// Show only what each row costs itself
    #[arg(long)]
    no_children: bool,
    /// Show inlined functions in stacks [default]
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,
    /// Leave inlined functions out, which spares reading debug information
    #[arg(long)]
    no_inline: bool,
    /// Use only this many frames, from the sampled end of each stack [default: all]
    #[arg(long, value_name = "N")]
    max_stack: Option<usize>,
    /// Add a column with the function on the stack that matches
    #[arg(short, long, value_name = "REGEX", value_parser = Regex::new)]
    parent: Option<Regex>,
    /// Hide the samples that have no such parent
    #[arg(short = 'x', long)]
    exclude_other: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
struct LookArgs {
    #[command(flatten)]
    screen: ScreenArgs,
    /// Put this between columns; in names it becomes a dot
    #[arg(short = 't', long, value_name = "TEXT", value_parser = separator)]
    field_separator: Option<String>,
    /// Fix the widths of the first columns; 0 leaves one as it is
    #[arg(short = 'w', long, value_name = "N,...", value_delimiter = ',')]
    column_widths: Vec<u16>,
    /// Print only the rows
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    header: HeaderArgs,
    /// Print only how many records of each kind there are
    #[arg(long, conflicts_with = "header_only")]
    stats: bool,
}

pub(super) fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("give a number from 0 to 100")
}

fn separator(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text == "." { Err("a dot or nothing cannot separate columns") } else { Ok(text.into()) }
}

/// Event names such as `cpu_core/cycles/` hold slashes of their own, which come in pairs.
fn event_pair(text: &str) -> Result<(String, String), &'static str> {
    let is_whole =
        |name: &str| !name.is_empty() && !name.starts_with('/') && name.matches('/').count().is_multiple_of(2);
    let mut splits = text.match_indices('/').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let found = splits.rfind(|(over, under)| is_whole(over) && is_whole(under));
    found.map(|(over, under)| (over.into(), under.into())).ok_or("give two events, as in instructions/cycles")
}

fn nanoseconds(text: &str) -> Result<u64, &'static str> {
    let units = [("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9), ("", 1.0)];
    let scaled = |(unit, scale): (&str, f64)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale);
    let time = units.into_iter().find_map(scaled).filter(|&time| time >= 1.0);
    time.map(|time| time.round() as u64).ok_or("give a length of time, as in 10ms or 1s")
}

/// The choice made with a pair of flags such as `--group` and `--no-group`.
fn choice(yes: bool, no: bool) -> Option<bool> {
    (yes || no).then_some(yes)
}

impl ReportArgs {
    fn options(&self) -> Result<Options, Error> {
        let Self { rows, stacks, .. } = self;
        let mut graph = stacks.call_graph;
        if stacks.inverted {
            graph.get_or_insert_default().order = Some(Order::Caller);
        }
        if self.look.screen.format.format() == Format::Csv {
            if graph.is_some_and(|graph| graph.style != GraphStyle::None) {
                return Err(Error::Usage("CSV has no room for call graphs; use --format json".into()));
            }
            graph.get_or_insert_default().style = GraphStyle::None;
        }
        Ok(Options {
            sort: rows.sort.clone(),
            fields: rows.fields.clone(),
            show_samples: rows.show_nr_samples,
            show_period: rows.show_total_period,
            show_modes: rows.show_cpu_utilization,
            children: choice(stacks.children, stacks.no_children),
            graph,
            no_inline: stacks.no_inline,
            max_stack: stacks.max_stack,
            group: choice(rows.group, rows.no_group),
            group_sort_index: rows.group_sort_idx,
            branches: choice(rows.branch_stack, rows.no_branch_stack),
            memory: rows.mem_mode,
            weight: rows.weight.clone(),
            ratio: rows.ratio.clone(),
            latency: rows.latency,
            hierarchy: rows.hierarchy,
            percent_limit: rows.percent_limit,
            relative: rows.percentage == Base::Relative,
            parent: stacks.parent.clone(),
            exclude_other: stacks.exclude_other,
            time_quantum: rows.time_quantum,
            full_binary_paths: rows.verbose > 0,
            full_source_paths: rows.full_source_path,
        })
    }

    /// Flags that only printed text can honour ask for it.
    fn wants_browser(&self) -> Result<bool, Error> {
        let (look, graph) = (&self.look, self.stacks.call_graph.unwrap_or_default());
        let wants_browser = look.screen.wants_browser(&[
            ("-t", look.field_separator.is_some()),
            ("-w", !look.column_widths.is_empty()),
            ("-q", look.quiet),
            ("the header", look.header.is_wanted()),
            ("--stats", look.stats),
            ("this style of -g", !matches!(graph.style, GraphStyle::Graph | GraphStyle::None)),
            ("a print limit in -g", graph.print_limit.is_some()),
        ])?;
        if self.code.is_given() && !wants_browser {
            return Err(Error::Usage("--source-map and -M are for the browser; `perfdig annotate` prints code".into()));
        }
        Ok(wants_browser)
    }

    fn run(&self) -> Result<()> {
        let (look, format) = (&self.look, self.look.screen.format.format());
        let has_header = look.header.is_wanted();
        if format != Format::Text
            && (has_header || self.rows.hierarchy || look.field_separator.is_some() || !look.column_widths.is_empty())
        {
            let advice =
                "the header, --hierarchy, -t and -w are for text; `perfdig info --format json` describes a recording";
            return Err(Error::Usage(advice.into()).into());
        }
        let wants_browser = self.wants_browser()?;
        let input = self.input.open_filtered(&self.filter)?;
        if look.header.header_only {
            return output::to_stdout(|out| Ok(look.header.write(input.header(), out)?));
        }
        if look.stats {
            let profile = input.load(&Needs::no_code(), |_, _| Ok(()))?;
            return output::to_stdout(|out| {
                look.header.write(&profile.header, out)?;
                Ok(describe::write_record_counts(&profile, format, out)?)
            });
        }
        let mut hits = wants_browser.then(Hits::default);
        let report = match &mut hits {
            Some(hits) => {
                Report::build_and_watch(input, &self.options()?, |profile, batches| hits.add(profile, batches))
            }
            None => Report::build(input, &self.options()?),
        }?;
        report.notes.iter().chain(&report.why_empty()).for_each(|note| console::note(note));
        if let Some(hits) = hits.filter(|_| report.why_empty().is_none()) {
            return tui::browse_report(report, hits, self.code.options());
        }
        let widths = look.column_widths.iter().map(|&width| width.into()).collect();
        let text = TextOptions { separator: look.field_separator.clone(), widths, quiet: look.quiet };
        // Freeing a million rows one by one takes longer than the program's exit does.
        let report = std::mem::ManuallyDrop::new(report);
        output::to_stdout(|out| {
            look.header.write(&report.profile.header, out)?;
            Ok(match format {
                Format::Text => report.write_text(&text, out),
                Format::Csv => report.write_csv(out),
                Format::Json => report.write_json(out),
            }?)
        })
    }
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let Self::Report(args) = self;
        args.run().map(|()| ExitCode::SUCCESS)
    }
}
