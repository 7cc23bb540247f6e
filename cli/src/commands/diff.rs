//! `perfdig diff`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use perfdig_analyses::diff::perf_table::{self, Compute, PerfTable};
use perfdig_analyses::diff::{self, Comparison, Groups, Key, NamedInput, Presentation, StackUse};
use perfdig_analyses::system::{SystemReport, stat};
use perfdig_analyses::{Error, table, visual};

use crate::args::{FilterArgs, LoadArgs};
use crate::console;
use crate::output::{self, Access, Out};

const REGRESSION: u8 = 3;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Tell what changed between recordings, and whether it is more than noise
    #[command(after_help = "Examples:
  perfdig diff old.data new.data
  perfdig diff --before old-*.data --after new-*.data --fail-above 5 --format markdown
  perfdig diff -c ratio old.data new.data newer.data")]
    Diff(DiffArgs),
}

#[derive(Args)]
#[command(mut_arg("comms", |arg| arg.short('C')), mut_arg("dsos", |arg| arg.short('d')))]
#[command(mut_arg("symbols", |arg| arg.short('S')))]
pub struct DiffArgs {
    /// BEFORE and AFTER: recordings, bundles, datasets or folded stacks. A dataset or folder counts as one run for
    /// each recording in it [default: perf.data.old perf.data]
    #[arg(value_name = "FILE", conflicts_with_all = ["before", "after"])]
    files: Vec<PathBuf>,
    /// Repeated runs from before the change
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "after")]
    before: Vec<PathBuf>,
    /// Repeated runs from after it
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "before")]
    after: Vec<PathBuf>,
    /// Group by symbol, dso, comm or srcline, or by several; with -c, by any key of `report`. `host` or a label gives
    /// a comparison for each of its values [default: symbol]
    #[arg(short = 's', long, value_name = "KEY,...")]
    sort: Option<String>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t = FormatName::Text)]
    format: FormatName,
    /// Print no notes, and with -c no headings
    #[arg(short = 'q', long)]
    quiet: bool,
    #[command(flatten)]
    judged: JudgedArgs,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Args)]
#[group(conflicts_with = "compute")]
struct JudgedArgs {
    /// Divide each side by the units of work in one of its runs, such as requests
    #[arg(long, value_name = "N,M", value_parser = units_of_work)]
    per: Option<[f64; 2]>,
    /// Exit with 3 if the total or a function grew, with confidence, by more than this much of the earlier total
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_above: Option<f64>,
    /// Also list the rows within noise
    #[arg(long)]
    all: bool,
    /// Read every stack for Children and call paths; by default a large recording gives a random part of them
    #[arg(long, overrides_with = "no_children")]
    children: bool,
    /// Read no stacks
    #[arg(long, conflicts_with_all = ["flamegraph", "html"])]
    no_children: bool,
    /// Do not look for functions that only one side inlines
    #[arg(long)]
    no_inline: bool,
    /// Also draw a flame graph in which the changes beyond noise are coloured
    #[arg(long, value_name = "OUT.svg")]
    flamegraph: Option<PathBuf>,
    /// Also write a page to explore the comparison in
    #[arg(long, value_name = "OUT.html")]
    html: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "perf's table")]
#[group(requires = "compute")]
struct TableArgs {
    /// Print the table of `perf diff` for two files or more: delta, delta-abs, ratio or wdiff:W1,W2
    #[arg(short = 'c', long, value_name = "HOW", conflicts_with_all = ["before", "after"])]
    compute: Option<Compute>,
    /// Only the rows that the first file shares with another
    #[arg(short = 'b', long)]
    baseline_only: bool,
    /// Show periods
    #[arg(short = 'p', long)]
    period: bool,
    /// Show the sum behind each figure
    #[arg(short = 'F', long)]
    formula: bool,
    /// The file whose column orders the rows; 0 is the first [default: 1]
    #[arg(short = 'o', long, value_name = "N")]
    order: Option<usize>,
    /// What stands between columns
    #[arg(short = 't', long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    field_separator: Option<String>,
    /// Whether shares are of the samples that pass the filters, or of all [default: absolute]
    #[arg(long, value_parser = ["relative", "absolute"], value_name = "OF")]
    percentage: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Text,
    Markdown,
    Csv,
    Json,
}

fn units_of_work(text: &str) -> Result<[f64; 2], &'static str> {
    let positive = |text: &str| text.trim().parse().ok().filter(|work: &f64| *work > 0.0 && work.is_finite());
    let pair = text.split_once(',').and_then(|(before, after)| Some([positive(before)?, positive(after)?]));
    pair.ok_or("give two positive numbers, as in 1000,1200")
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent.filter(|percent: &f64| *percent >= 0.0 && percent.is_finite()).ok_or("give a percentage, as in 5 or 0.5")
}

fn usage(message: impl Into<String>) -> anyhow::Error {
    Error::Usage(message.into()).into()
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let Self::Diff(args) = self;
        let paths = args.paths();
        if paths.iter().filter(|&&path| path == Path::new("-")).count() > 1 {
            return Err(usage("standard input can be only one of the inputs"));
        }
        match args.table.compute {
            Some(compute) => args.print_table(compute, &paths),
            None if args.files.len() > 2 => {
                Err(usage("name repeated runs with --before and --after, or use -c for perf's table of several files"))
            }
            None => args.compare(&paths),
        }
    }
}

impl DiffArgs {
    /// All inputs as they were named. The defaults are perf's.
    fn paths(&self) -> Vec<&Path> {
        let named = self.files.iter().chain(&self.before).chain(&self.after).map(PathBuf::as_path);
        match named.collect::<Vec<_>>() {
            named if named.len() > 1 => named,
            named => vec![Path::new("perf.data.old"), named.first().copied().unwrap_or(Path::new("perf.data"))],
        }
    }

    /// The runs before and after. Each recording in a dataset or a folder is one.
    fn open_sides(&self, paths: &[&Path]) -> Result<(Vec<NamedInput>, Vec<NamedInput>)> {
        let runs = |paths: &[&Path]| paths.iter().map(|path| self.filter.members(path)).collect::<Result<Vec<_>, _>>();
        let (before, after) = paths.split_at(self.before.len().max(1));
        let (before, after) = (runs(before)?.concat(), runs(after)?.concat());
        let mut inputs = self.open(&before.iter().chain(&after).map(PathBuf::as_path).collect::<Vec<_>>())?;
        let after = inputs.split_off(before.len());
        Ok((inputs, after))
    }

    fn open(&self, paths: &[&Path]) -> Result<Vec<NamedInput>> {
        let open = |(index, &path): (usize, &&Path)| {
            let mut input = self.load.open_filtered(path, None, &self.filter)?;
            // The inputs load at once. Their notes come merged with the result, and one bar stands for all.
            input.on_loaded = Box::new(|_| ());
            if index + 1 < paths.len() {
                input.on_progress = Box::new(|_| ());
            }
            Ok((path.display().to_string(), input))
        };
        paths.iter().enumerate().map(open).collect()
    }

    fn print_notes(&self, notes: &[String]) {
        notes.iter().filter(|_| !self.quiet).for_each(|note| console::note(note));
    }

    /// What tells rows apart, and the labels that tell comparisons apart.
    fn keys(&self, runs: [&[NamedInput]; 2]) -> Result<(Vec<Key>, Vec<String>)> {
        let (mut keys, mut labels) = (Vec::new(), Vec::new());
        for name in self.sort.iter().flat_map(|list| list.split(',')).map(str::trim) {
            match name {
                "symbol" | "sym" => keys.push(Key::Symbol),
                "dso" => keys.push(Key::Dso),
                "comm" => keys.push(Key::Comm),
                "srcline" => keys.push(Key::Srcline),
                _ if runs.into_iter().flatten().any(|(_, run)| run.label(name).is_some()) => labels.push(name.into()),
                _ => {
                    return Err(usage(format!(
                        "cannot compare by `{name}`; choose symbol, dso, comm, srcline, host or a label"
                    )));
                }
            }
        }
        Ok((if keys.is_empty() { vec![Key::Symbol] } else { keys }, labels))
    }

    fn options(&self, keys: Vec<Key>) -> Result<diff::Options> {
        let args = &self.judged;
        args.flamegraph.iter().chain(&args.html).try_for_each(|path| super::visual::refuse_other_formats(path))?;
        let is_drawn = args.flamegraph.is_some() || args.html.is_some();
        if is_drawn && !keys.contains(&Key::Symbol) {
            return Err(usage("--flamegraph and --html show functions, so --sort must include symbol"));
        }
        if args.flamegraph.is_some() && args.flamegraph == args.html {
            return Err(usage("--flamegraph and --html need different files"));
        }
        let stacks = match () {
            () if args.no_children => StackUse::None,
            () if args.children || is_drawn => StackUse::All,
            () => StackUse::Enough,
        };
        Ok(diff::Options { keys, per: args.per, stacks, follow_inlining: !args.no_inline })
    }

    /// Returns whether a picture took standard output.
    fn draw(&self, comparison: &Comparison, inputs: &[&Path]) -> Result<bool> {
        type Writer = fn(&Comparison, &mut Out) -> std::io::Result<()>;
        let pictures: [(_, Writer); 2] =
            [(&self.judged.flamegraph, visual::write_diff_flame_graph), (&self.judged.html, visual::write_diff_page)];
        for (path, write) in pictures.iter().filter_map(|(path, write)| Some((path.as_deref()?, write))) {
            output::to_file(path, inputs, Access::Usual, |out| Ok(write(comparison, out).map_err(Error::Write)?))?;
        }
        Ok(pictures.iter().any(|(path, _)| path.as_deref() == Some(Path::new("-"))))
    }

    fn presentation(&self) -> Presentation {
        let format = match self.format {
            FormatName::Text => diff::Format::Text,
            FormatName::Markdown => diff::Format::Markdown,
            FormatName::Csv => diff::Format::Csv,
            FormatName::Json => diff::Format::Json,
        };
        Presentation { format, all_rows: self.judged.all, fail_above: self.judged.fail_above }
    }

    /// A reader that left early must not turn a regression into a success.
    fn conclude(&self, written: Result<()>, regression: Option<String>, is_told: bool) -> Result<ExitCode> {
        let Some(regression) = regression else { return written.map(|()| ExitCode::SUCCESS) };
        if !is_told {
            self.print_notes(&[regression]);
        }
        Ok(ExitCode::from(REGRESSION))
    }

    fn compare(&self, paths: &[&Path]) -> Result<ExitCode> {
        let (before, after) = self.open_sides(paths)?;
        let (keys, labels) = self.keys([&before, &after])?;
        let (options, presentation) = (self.options(keys)?, self.presentation());
        if before.iter().chain(&after).any(|(_, input)| stat::holds_counts(input)) {
            return self.compare_counts(before, after);
        }
        if !labels.is_empty() {
            return self.compare_groups([before, after], &labels, &options);
        }
        let comparison = diff::compare(before, after, &options)?;
        self.print_notes(&comparison.notes);
        let is_stdout_taken = self.draw(&comparison, paths)?;
        let write = |out: &mut Out| Ok(comparison.write(&presentation, out).map_err(Error::Write)?);
        let written = if is_stdout_taken { Ok(()) } else { output::to_stdout(write) };
        let regression = presentation.fail_above.and_then(|percent| comparison.regression_above(percent));
        // Freeing the samples and symbols of all runs would only delay the exit.
        std::mem::forget(comparison);
        self.conclude(written, regression, presentation.format == diff::Format::Text && !is_stdout_taken)
    }

    fn compare_groups(
        &self,
        sides: [Vec<NamedInput>; 2],
        labels: &[String],
        options: &diff::Options,
    ) -> Result<ExitCode> {
        if self.judged.flamegraph.is_some() || self.judged.html.is_some() {
            return Err(usage("--flamegraph and --html show one comparison; pick its recordings with --where"));
        }
        let (groups, presentation) = (Groups::compare(sides, labels, options)?, self.presentation());
        self.print_notes(&groups.notes);
        let written = output::to_stdout(|out| Ok(groups.write(&presentation, out).map_err(Error::Write)?));
        self.conclude(written, presentation.fail_above.and_then(|percent| groups.regression_above(percent)), false)
    }

    /// For the files of `perf stat record`.
    fn compare_counts(&self, mut before: Vec<NamedInput>, mut after: Vec<NamedInput>) -> Result<ExitCode> {
        let args = &self.judged;
        if self.sort.is_some() || args.flamegraph.is_some() || args.html.is_some() || args.children {
            return Err(usage("counts have no functions or stacks for --sort, --children, --flamegraph or --html"));
        }
        for (name, input) in before.iter_mut().chain(&mut after) {
            let name = name.clone();
            let tell = move |note: &String| console::note(&format!("{name}: {note}"));
            input.on_loaded = Box::new(move |profile| profile.notes().iter().for_each(&tell));
        }
        let comparison = stat::Comparison::build(before, after, args.per)?;
        let regression = args.fail_above.map(|percent| comparison.regression_above(percent)).transpose()?.flatten();
        self.print_notes(&[comparison.notes(), regression.iter().cloned().collect()].concat());
        let written = output::to_stdout(|out| {
            Ok(match self.format {
                FormatName::Text => comparison.write(table::Format::Text, out),
                FormatName::Markdown => comparison.write_markdown(out),
                FormatName::Csv => comparison.write(table::Format::Csv, out),
                FormatName::Json => comparison.write(table::Format::Json, out),
            }?)
        });
        if regression.is_some() { Ok(ExitCode::from(REGRESSION)) } else { written.map(|()| ExitCode::SUCCESS) }
    }

    fn print_table(&self, compute: Compute, paths: &[&Path]) -> Result<ExitCode> {
        let format = match self.format {
            FormatName::Text => table::Format::Text,
            FormatName::Csv => table::Format::Csv,
            FormatName::Json => table::Format::Json,
            FormatName::Markdown => return Err(usage("perf's table comes as text, csv or json")),
        };
        let (args, defaults) = (&self.table, perf_table::Options::default());
        let separator = args.field_separator.clone();
        if format != table::Format::Text && (args.formula || separator.is_some()) {
            return Err(usage("--formula and --field-separator are for text"));
        }
        let options = perf_table::Options {
            compute,
            sort: self.sort.clone().unwrap_or(defaults.sort),
            order: args.order.unwrap_or(defaults.order),
            baseline_only: args.baseline_only,
            relative: args.percentage.as_deref() == Some("relative"),
        };
        let table = PerfTable::build(self.open(paths)?, &options)?;
        self.print_notes(&table.notes);
        let layout = perf_table::Layout { periods: args.period, formulas: args.formula, separator, quiet: self.quiet };
        output::to_stdout(|out| Ok(table.write(format, &layout, out).map_err(Error::Write)?))?;
        Ok(ExitCode::SUCCESS)
    }
}
