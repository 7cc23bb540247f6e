//! `perfdig offcpu`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use perfdig_analyses::scheduler::{self, OffCpuOptions, OffCpuView};
use perfdig_analyses::table::Format;

use super::print;
use crate::args::{FilterArgs, FormatArgs, InputArgs};

/// How many rows each table has as text.
const USUAL_TOP: usize = 20;

#[derive(Args)]
pub struct OffCpuArgs {
    /// Only this table [default: all three; stack for CSV]
    #[arg(long, value_enum)]
    by: Option<ViewName>,
    /// Rows in each table; 0 for all [default: 20 as text, else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum ViewName {
    Thread,
    Stack,
    Waker,
}

impl OffCpuArgs {
    pub fn run(self) -> Result<Vec<String>> {
        let view = self.by.map(|name| match name {
            ViewName::Thread => OffCpuView::Thread,
            ViewName::Stack => OffCpuView::Stack,
            ViewName::Waker => OffCpuView::Waker,
        });
        let format = self.format.format();
        let top = self.top.or((format == Format::Text).then_some(USUAL_TOP)).filter(|&top| top > 0);
        print(scheduler::write_off_cpu, self.input.open_filtered(&self.filter)?, OffCpuOptions { view, top, format })
    }
}
