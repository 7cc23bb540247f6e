//! `perfdig completions` and `perfdig man-pages`, which are made from the same definitions as `--help`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use perfdig_analyses::Error;

use crate::Cli;
use crate::output::{self, Access};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a script that makes a shell complete perfdig's commands and flags
    #[command(after_help = "Examples:
  perfdig completions bash > ~/.local/share/bash-completion/completions/perfdig
  perfdig completions zsh > ~/.zfunc/_perfdig
  perfdig completions fish > ~/.config/fish/completions/perfdig.fish")]
    Completions {
        /// The shell that is to read the script
        shell: Shell,
    },
    /// Write a man page for each command
    #[command(after_help = "Example:\n  perfdig man-pages -o ~/.local/share/man/man1\n  man perfdig-report")]
    ManPages {
        /// The folder to write into; it is made if need be
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
    },
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Completions { shell } => print_completions(shell)?,
            Self::ManPages { output } => write_man_pages(&output)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_completions(shell: Shell) -> Result<()> {
    // The generator panics if a write fails, as it does on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "perfdig", &mut script);
    output::to_stdout(|out| Ok(out.write_all(&script).map_err(Error::Write)?))
}

fn write_man_pages(folder: &Path) -> Result<()> {
    if folder == Path::new("-") {
        return Err(Error::Usage("there is a page for each command; name a folder with -o".into()).into());
    }
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    with_descendants(&root).into_iter().try_for_each(|command| {
        let page = Man::new(command.clone()).source(concat!("perfdig ", env!("CARGO_PKG_VERSION")));
        let write = |out: &mut _| Ok(render(&page, command, out).map_err(Error::Write)?);
        output::to_file(&folder.join(page.get_filename()), &[], Access::Usual, write)
    })
}

fn with_descendants(command: &clap::Command) -> Vec<&clap::Command> {
    let shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    [command].into_iter().chain(shown.flat_map(with_descendants)).collect()
}

/// [`Man::render`] would fill the examples into one paragraph, under the heading "EXTRA".
fn render(page: &Man, command: &clap::Command, out: &mut impl Write) -> io::Result<()> {
    page.render_title(out)?;
    // No hyphens are added, since they would change the names of flags.
    Roff::new().control("nr", ["HY", "0"]).control("nh", []).control("ad", ["l"]).to_writer(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;
    if command.has_subcommands() {
        page.render_subcommands_section(out)?;
    }
    let mut section = Roff::new();
    section.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in examples(command) {
        section.text([roman(line)]);
    }
    section.control("fi", []).to_writer(out)
}

/// The indented lines that follow a command's flags in its help.
fn examples(command: &clap::Command) -> Vec<String> {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    text.lines().filter_map(|line| line.strip_prefix("  ")).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where help is wrapped when the width of the terminal is not known.
    const HELP_WIDTH: usize = 100;

    /// The commands that an example runs, each by its whole name, or why it would not run.
    fn commands_run_by(example: &str) -> Result<Vec<String>, String> {
        let words = shlex::split(example).ok_or("its quotes do not match")?;
        let stages = words.split(|word| word == "|").filter(|stage| stage[0] == "perfdig");
        let mut names = Vec::new();
        for stage in stages {
            let matches = Cli::command().try_get_matches_from(stage.iter().take_while(|&word| word != ">"));
            let matches = matches.map_err(|error| error.to_string())?;
            let path = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
            names.push(path.fold("perfdig".to_owned(), |whole, (name, _)| format!("{whole} {name}")));
        }
        Ok(names)
    }

    #[test]
    fn each_command_has_an_example_of_itself_and_all_examples_parse() {
        let mut root = Cli::command().disable_help_subcommand(true);
        root.build();
        let mut faults = Vec::new();
        for command in with_descendants(&root) {
            let name = command.get_bin_name().unwrap_or("perfdig");
            let mut run = Vec::new();
            for example in examples(command) {
                match commands_run_by(&example) {
                    Ok(_) if example.len() + 2 > HELP_WIDTH => faults.push(format!("`{example}` would be wrapped")),
                    Ok(names) => run.extend(names),
                    Err(reason) => faults.push(format!("`{example}`: {}", reason.lines().next().unwrap())),
                }
            }
            if !run.iter().any(|other| format!("{other} ").starts_with(&format!("{name} "))) {
                faults.push(format!("`{name}` has no example of itself"));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}
