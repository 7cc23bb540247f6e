//! Code from jitdump files.

use perfdig_parser::Header;

use crate::address::FileOffset;
use crate::binary::{Binary, Symbol, SymbolIndex};

/// Code that appeared at some time.
pub(crate) struct Load {
    /// On the samples' clock.
    pub time: u64,
    pub start: u64,
    pub length: u64,
    /// Where its code is in the dump.
    pub offset: FileOffset,
}

/// The functions of one jitdump, by the position of their code in it.
pub struct JitCode {}

impl JitCode {
    pub(crate) fn load(_binary: &Binary) -> Option<Self> {
        None
    }

    /// The function whose code is at `offset`.
    pub fn symbol(&self, _offset: FileOffset) -> Option<Symbol> {
        None
    }

    /// A function's name.
    pub fn name(&self, _symbol: SymbolIndex) -> String {
        String::new()
    }
}

/// Whether a file of this name is a jitdump. A runtime maps it only so that the recording holds its path.
pub(crate) fn is_dump_name(name: &[u8]) -> bool {
    let pid = name.strip_prefix(b"jit-").and_then(|rest| rest.strip_suffix(b".dump"));
    pid.is_some_and(|pid| pid.first().is_some_and(u8::is_ascii_digit))
}

/// The loads and moves in a dump, in file order.
pub(crate) fn loads(_binary: &Binary, _header: &Header) -> Vec<Load> {
    Vec::new()
}
