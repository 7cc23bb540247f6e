//! `perfdig flamegraph` and `perfdig html`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use perfdig_analyses::visual::source::{SourceMap, Sources};
use perfdig_analyses::visual::{
    self, DEFAULT_MIN_WIDTH, Direction, FlameOptions, PageOptions, Sampling, Threads, Weight,
};
use perfdig_analyses::{Error, Input};

use super::report::percentage;
use crate::args::{FilterArgs, InputArgs};
use crate::console;
use crate::output::{self, Access, Out};

#[derive(Subcommand)]
pub enum Command {
    /// Draw a flame graph, as an SVG file to zoom and search in a browser
    #[command(after_help = "Examples:
  perfdig flamegraph -o flame.svg
  perfdig flamegraph -o callers.svg --reverse --icicle
  perfdig flamegraph -o bytes.svg --event kmem:kmalloc --weight bytes_alloc")]
    Flamegraph(FlameArgs),
    /// Write a report as one HTML file: hotspots, flame graph, callers and threads over time
    #[command(after_help = "Examples:
  perfdig html -o report.html
  perfdig html -o report.html --source --source-map /build/app=.")]
    Html(PageArgs),
}

#[derive(Args)]
pub struct FlameArgs {
    /// Put the sampled functions at the root, with their callers above them
    #[arg(long)]
    reverse: bool,
    /// Hang the graph from the top
    #[arg(long, alias = "inverted")]
    icicle: bool,
    /// Order frames by time and not by name, one thread after another
    #[arg(long, alias = "flamechart", conflicts_with = "reverse")]
    time_order: bool,
    /// Draw off-CPU time beside CPU time, in cold colours
    #[arg(long, conflicts_with = "weight")]
    hot_cold: bool,
    /// Merge frames narrower than this percentage of the total
    #[arg(long, value_name = "PERCENT", default_value_t = DEFAULT_MIN_WIDTH, value_parser = percentage)]
    min_width: f64,
    #[command(flatten)]
    picture: PictureArgs,
}

#[derive(Args)]
pub struct PageArgs {
    /// Include the sampled source lines, and three lines around each
    #[arg(long)]
    source: bool,
    /// Look under NEW for the source files built under OLD; may be repeated, and implies --source
    #[arg(long, value_name = "OLD=NEW")]
    source_map: Vec<SourceMap>,
    #[command(flatten)]
    picture: PictureArgs,
}

/// The flags of both commands.
#[derive(Args)]
struct PictureArgs {
    /// The file to write; `-` is standard output
    #[arg(short, long, value_name = "FILE", display_order = 0)]
    output: PathBuf,
    /// What makes a frame wide: period, samples, time, latency (of `perf record -W`), or a tracepoint's field
    #[arg(long, value_name = "WHAT", default_value = "period")]
    weight: Weight,
    /// Which threads share a root frame [default: name, or split in time order]
    #[arg(long, value_enum, value_name = "HOW")]
    threads: Option<ThreadRoots>,
    /// Give inlined functions frames of their own (the default)
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,
    /// Show only real calls
    #[arg(long)]
    no_inline: bool,
    /// The heading [default: the recorded program]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum ThreadRoots {
    /// A root for each thread name
    Name,
    /// A root for each thread
    Split,
    /// A root for each process
    Process,
    /// No thread frames
    Merge,
}

impl PictureArgs {
    fn sampling(&self, default_threads: Threads) -> Sampling {
        let threads = self.threads.map_or(default_threads, |roots| match roots {
            ThreadRoots::Name => Threads::Name,
            ThreadRoots::Split => Threads::Split,
            ThreadRoots::Process => Threads::Process,
            ThreadRoots::Merge => Threads::Merge,
        });
        Sampling { weight: self.weight.clone(), threads, inlined: !self.no_inline }
    }

    fn write(
        &self,
        extension: &str,
        draw: impl FnOnce(Input, &mut Out) -> Result<Vec<String>, Error>,
    ) -> Result<ExitCode> {
        refuse_other_formats(&self.output, extension)?;
        let input = self.input.open_filtered(&self.filter)?;
        let notes = output::to_file(&self.output, &[&self.input.path], Access::Usual, |out| Ok(draw(input, out)?))?;
        notes.iter().for_each(|note| console::note(note));
        Ok(ExitCode::SUCCESS)
    }
}

/// A name such as `graph.png` asks for what is not drawn. A browser still shows an SVG that is called `.html`.
pub(super) fn refuse_other_formats(output: &Path, written: &str) -> Result<(), Error> {
    const FORMATS: [&str; 11] = ["svg", "png", "jpg", "jpeg", "gif", "webp", "pdf", "svgz", "gz", "csv", "json"];
    let extension = output.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if extension != written && FORMATS.contains(&extension.as_str()) {
        return Err(Error::Usage(format!("cannot write a .{extension} file: this output is .{written}")));
    }
    Ok(())
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Flamegraph(FlameArgs { reverse, icicle, time_order, hot_cold, min_width, picture }) => {
                // Threads that run at once would cut each other's frames to pieces.
                let sampling = picture.sampling(if time_order { Threads::Split } else { Threads::Name });
                let direction = if reverse { Direction::LeafFirst } else { Direction::RootFirst };
                let title = picture.title.clone();
                let options = FlameOptions { sampling, direction, icicle, time_order, hot_cold, min_width, title };
                picture.write("svg", |input, out| visual::write_flame_graph(input, &options, out))
            }
            Self::Html(PageArgs { source, source_map, picture }) => {
                let sources = (source || !source_map.is_empty()).then_some(Sources { maps: source_map });
                let options =
                    PageOptions { sampling: picture.sampling(Threads::Name), sources, title: picture.title.clone() };
                picture.write("html", |input, out| visual::write_page(input, &options, out))
            }
        }
    }
}
