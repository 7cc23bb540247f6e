//! The usual `diff`, which judges each change against noise, and its gate.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use perfdig_analyses::diff::{self, Comparison, Groups, Key, NamedInput, Presentation, StackUse};
use perfdig_analyses::system::{SystemReport, stat};
use perfdig_analyses::{Error, visual};

use super::{DiffArgs, FormatName, usage};
use crate::commands::visual::refuse_other_formats;
use crate::console;
use crate::output::{self, Access, Out};

const REGRESSION: u8 = 3;

#[derive(Args)]
#[group(conflicts_with = "compute")]
pub struct JudgedArgs {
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

fn units_of_work(text: &str) -> Result<[f64; 2], &'static str> {
    let positive = |text: &str| text.trim().parse().ok().filter(|work: &f64| *work > 0.0 && work.is_finite());
    let pair = text.split_once(',').and_then(|(before, after)| Some([positive(before)?, positive(after)?]));
    pair.ok_or("give two positive numbers, as in 1000,1200")
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent.filter(|percent: &f64| *percent >= 0.0 && percent.is_finite()).ok_or("give a percentage, as in 5 or 0.5")
}

impl DiffArgs {
    /// The runs before and after. Each recording in a dataset or a folder is one.
    fn open_sides(&self, paths: &[&Path]) -> Result<(Vec<NamedInput>, Vec<NamedInput>)> {
        let runs = |paths: &[&Path]| paths.iter().map(|path| self.filter.members(path)).collect::<Result<Vec<_>, _>>();
        let (before, after) = paths.split_at(self.before.len().max(1));
        let (before, after) = (runs(before)?.concat(), runs(after)?.concat());
        let mut inputs = self.open(&before.iter().chain(&after).map(PathBuf::as_path).collect::<Vec<_>>())?;
        let after = inputs.split_off(before.len());
        Ok((inputs, after))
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
        for (path, extension) in [(&args.flamegraph, "svg"), (&args.html, "html")] {
            path.iter().try_for_each(|path| refuse_other_formats(path, extension))?;
            if path.as_deref() == Some(Path::new("-")) && self.format != FormatName::Text {
                return Err(usage("the picture takes standard output, which leaves no place for --format"));
            }
        }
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
        if let Err(error) = written {
            crate::fail(&error);
        }
        if !is_told {
            self.print_notes(&[regression]);
        }
        Ok(ExitCode::from(REGRESSION))
    }

    pub(super) fn compare(&self, paths: &[&Path]) -> Result<ExitCode> {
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
        for (name, input) in before.iter_mut().chain(&mut after).filter(|_| !self.quiet) {
            let name = name.clone();
            let tell = move |note: &String| console::note(&format!("{name}: {note}"));
            input.on_loaded = Box::new(move |profile| profile.notes().iter().for_each(&tell));
        }
        let comparison = stat::Comparison::build(before, after, args.per)?;
        let regression = args.fail_above.map(|percent| comparison.regression_above(percent)).transpose()?.flatten();
        self.print_notes(&comparison.notes());
        let written = output::to_stdout(|out| {
            Ok(match self.format.of_table() {
                Some(format) => comparison.write(format, out),
                None => comparison.write_markdown(out),
            }?)
        });
        self.conclude(written, regression, false)
    }
}
