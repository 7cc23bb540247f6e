//! The flags that choose samples.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use perfdig_analyses::dataset::{self, Condition};
use perfdig_analyses::filter::{CpuList, TimeWindows};
use perfdig_analyses::tracepoint::Predicate;
use perfdig_analyses::{Error, Filter};
use regex::Regex;

use crate::console;

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Only the recordings of a dataset with this label, host, recording id or source. Also KEY=A,B and KEY!=VALUE;
    /// may be repeated
    #[arg(id = "where", long = "where", value_name = "KEY=VALUE")]
    pub conditions: Vec<Condition>,
    /// Only this event; may be repeated
    #[arg(long, value_name = "NAME")]
    event: Vec<String>,
    /// Only threads with these names. In this and the next two lists, file://PATH reads one item a line
    #[arg(long, alias = "comm", value_name = "NAME,...")]
    comms: Vec<String>,
    /// Only samples in these binaries
    #[arg(long, alias = "dso", value_name = "NAME,...")]
    dsos: Vec<String>,
    /// Only samples in these functions
    #[arg(long, value_name = "NAME,...")]
    symbols: Vec<String>,
    /// Only these processes
    #[arg(long, value_name = "PID,...", value_delimiter = ',')]
    pid: Vec<i32>,
    /// Only these threads
    #[arg(long, value_name = "TID,...", value_delimiter = ',')]
    tid: Vec<i32>,
    /// Only these CPUs, as in 0,2-5
    #[arg(long, value_name = "LIST")]
    cpu: Option<CpuList>,
    /// Only these times: START,STOP in seconds, or shares of the run such as 10%/2 or 0%-50%
    #[arg(long, value_name = "RANGE")]
    time: Option<TimeWindows>,
    /// Only tracepoints whose fields pass, as in 'bytes > 65536 && comm ~ "cc*"'
    #[arg(id = "filter", long = "filter", value_name = "EXPRESSION")]
    fields: Option<Predicate>,
    /// Only stacks with a function or binary that matches
    #[arg(long, value_name = "REGEX", value_parser = regex)]
    focus: Option<Regex>,
    /// No stacks with a function or binary that matches
    #[arg(long, value_name = "REGEX", value_parser = regex)]
    ignore: Option<Regex>,
    /// Only samples that have a symbol
    #[arg(long)]
    hide_unresolved: bool,
    /// Also the samples of virtual machines
    #[arg(long)]
    guest: bool,
}

fn regex(pattern: &str) -> Result<Regex, regex::Error> {
    Regex::new(pattern)
}

/// Splits at commas, but not at those inside the brackets of a name such as `map<int, long>::find`.
///
/// Only brackets that pair up count: `operator<` has one alone, and so may a thread's name, which the kernel cuts short.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let (mut open, mut commas) = (Vec::new(), Vec::new());
    for (at, c) in list.char_indices() {
        let is_operator = || list[..at].trim_end_matches(['<', '>', '=', '-']).ends_with("operator");
        match c {
            ',' => commas.push(at),
            '<' | '>' if is_operator() => {}
            '<' | '(' => open.push(commas.len()),
            '>' | ')' => commas.truncate(open.pop().unwrap_or(commas.len())),
            _ => {}
        }
    }
    let mut start = 0;
    commas.into_iter().chain([list.len()]).map(move |end| &list[std::mem::replace(&mut start, end + 1)..end])
}

fn items(lists: &[String]) -> Result<Vec<String>> {
    let mut items = Vec::new();
    for item in lists.iter().flat_map(|list| split_list(list)) {
        if let Some(path) = item.strip_prefix("file://") {
            let text = std::fs::read_to_string(path).with_context(|| format!("cannot read the list {path}"))?;
            let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty());
            let before = items.len();
            items.extend(lines.map(str::to_owned));
            anyhow::ensure!(items.len() > before, "the list {path} is empty");
        } else {
            items.push(item.trim().to_owned());
        }
    }
    Ok(items)
}

impl FilterArgs {
    /// A path for each recording at `path` that is wanted.
    pub fn members(&self, path: &Path) -> Result<Vec<PathBuf>, Error> {
        dataset::members_where(path, &self.conditions, &console::note)
    }

    pub fn to_filter(&self) -> Result<Filter> {
        Ok(Filter {
            events: self.event.clone(),
            comms: items(&self.comms)?,
            pids: self.pid.clone(),
            tids: self.tid.clone(),
            dsos: items(&self.dsos)?,
            symbols: items(&self.symbols)?,
            cpus: self.cpu.clone(),
            times: self.time.clone(),
            fields: self.fields.clone(),
            focus: self.focus.clone(),
            ignore: self.ignore.clone(),
            hide_unresolved: self.hide_unresolved,
            guests: self.guest,
        })
    }
}
