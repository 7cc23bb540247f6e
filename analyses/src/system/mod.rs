//! Reports on what the system did for a program: system calls, locks, kernel memory, virtual machines, contended
//! cache lines and counters.
//!
//! ```
//! use perfdig_analyses::Input;
//! use perfdig_analyses::system::{SystemReport, lock};
//! use perfdig_analyses::table::Format;
//!
//! # fn show(input: Input) -> Result<(), perfdig_analyses::Error> {
//! let locks = lock::Locks::build(input, &lock::Options::default())?;
//! locks.write(Format::Csv, &mut std::io::stdout())?;
//! # Ok(())
//! # }
//! ```

pub mod c2c;
mod callers;
pub(crate) mod durations;
pub mod kmem;
pub mod kvm;
pub mod lock;
pub(crate) mod required;
pub mod stat;
pub mod trace;
mod walk;

use std::io::{self, Write};

use perfdig_parser::Header;
use serde_json::{Value, json};

use crate::filter::CpuList;
use crate::table::{self, Format, Table};
use crate::text::count_of;

/// A finished report, which can be had in every format.
pub trait SystemReport {
    /// Writes it in perf's layout.
    fn write_text(&self, out: &mut impl Write) -> io::Result<()>;

    /// Its rows.
    fn table(&self) -> Table;

    /// The figures that belong to no row, which JSON has beside the rows.
    fn summary(&self) -> Option<Value> {
        None
    }

    /// What the user should know about the result, a sentence each.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Writes it in any format.
    fn write(&self, format: Format, out: &mut impl Write) -> io::Result<()> {
        match (format, self.summary()) {
            (Format::Text, _) => self.write_text(out),
            (Format::Json, Some(summary)) => {
                table::write_json(&json!({ "summary": summary, "rows": self.table().to_json() }), out)
            }
            _ => self.table().write(format, out),
        }
    }
}

/// A sentence for each count above zero: the count, its noun, and the rest.
pub(crate) fn counted_notes<'text>(counts: impl IntoIterator<Item = (u64, &'text str, &'text str)>) -> Vec<String> {
    let present = counts.into_iter().filter(|&(count, ..)| count > 0);
    present.map(|(count, noun, rest)| format!("{} {rest}", count_of(count, noun))).collect()
}

/// Which memory node each CPU of the recording machine belongs to.
struct Nodes(Vec<(u32, CpuList)>);

impl Nodes {
    fn of(header: &Header) -> Self {
        Self(header.features.numa_nodes.iter().filter_map(|node| Some((node.node, node.cpus.parse().ok()?))).collect())
    }

    /// A machine that names no nodes has one.
    fn of_cpu(&self, cpu: u32) -> u32 {
        self.0.iter().find(|(_, cpus)| cpus.contains(cpu)).map_or(0, |&(node, _)| node)
    }
}
