//! Source lines and inlined calls, from DWARF.

use std::sync::Arc;

use crate::address::Place;
use crate::binary::Binary;

/// One function at an address, with the line that was running in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceFrame {
    /// Demangled, from the linkage name if there is one.
    pub name: Option<Arc<str>>,
    /// The path of the line's file.
    pub file: Option<Arc<str>>,
    /// 0 if unknown. In all but the innermost frame, it is the line of the inlined call.
    pub line: u32,
    /// The line on which the function is declared, or 0.
    pub function_line: u32,
}

/// What to read. Line tables are skipped when only names are wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceDetail {
    /// The functions inlined at an address.
    pub inlined: bool,
    /// Files and lines.
    pub lines: bool,
}

/// The debug information of one binary. Units are read when an address first lands in them.
pub struct DebugInfo {}

impl DebugInfo {
    pub(crate) fn load(_binary: &Binary) -> Option<Self> {
        None
    }

    /// How many lookups failed on corrupt debug information.
    pub fn failed_lookups(&self) -> u64 {
        0
    }
}

/// For each place, its frames: inlined functions innermost first, then the function that holds them.
///
/// The list is empty where nothing is known. Without `detail.inlined` it has one frame, with the innermost line.
/// May use the current rayon pool.
pub fn source_frames(_binary: &Binary, places: &[Place], _detail: SourceDetail) -> Vec<Vec<SourceFrame>> {
    vec![Vec::new(); places.len()]
}
