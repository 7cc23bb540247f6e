//! The flags that print what a recording says about itself.

use std::io::{self, Write};

use clap::Args;
use perfdig_analyses::describe;
use perfdig_parser::Header;

#[derive(Args)]
pub struct HeaderArgs {
    /// Print the recording's header first
    #[arg(long)]
    header: bool,
    /// Print the header and nothing else
    #[arg(long)]
    pub header_only: bool,
    /// Print the header with the machine's topology and caches
    #[arg(short = 'I', long)]
    show_info: bool,
}

impl HeaderArgs {
    pub fn is_wanted(&self) -> bool {
        self.header || self.header_only || self.show_info
    }

    /// Writes the header, if it was asked for.
    pub fn write(&self, header: &Header, out: &mut impl Write) -> io::Result<()> {
        if self.is_wanted() { describe::write_header(header, self.show_info, out) } else { Ok(()) }
    }
}
