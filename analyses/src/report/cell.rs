//! The value that a key has in a row.

use std::fmt;

/// The value of a key. It displays as perf prints it, but has not yet been made safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cell {
    /// A name or other text.
    Text(String),
    /// A count, a size or a field's value.
    Number(i128),
    /// The number of a CPU or a socket.
    Processor(u32),
    /// Nanoseconds on the recording's clock.
    Time(u64),
    /// A thread or process, with its last name.
    Task {
        /// Its id.
        id: i32,
        /// Its name.
        name: String,
    },
    /// A function or an address.
    Code {
        /// Its name.
        name: String,
        /// perf's letter for its privilege level: `.` user, `k` kernel, `u` and `g` in a guest, `H` hypervisor.
        level: char,
        /// Whether it was inlined into another function.
        is_inlined: bool,
    },
    /// The samples do not say.
    Missing,
}

impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SECOND: u64 = 1_000_000_000;
        match self {
            Self::Text(text) => out.write_str(text),
            Self::Number(number) => write!(out, "{number}"),
            Self::Processor(number) => write!(out, "{number:03}"),
            Self::Time(time) if time % 1000 == 0 => write!(out, "{}.{:06}", time / SECOND, time % SECOND / 1000),
            Self::Time(time) => write!(out, "{}.{:09}", time / SECOND, time % SECOND),
            Self::Task { id, name } => write!(out, "{id:7}:{name}"),
            Self::Code { name, level, is_inlined } => {
                write!(out, "[{level}] {name}{}", if *is_inlined { " (inlined)" } else { "" })
            }
            Self::Missing => out.write_str("N/A"),
        }
    }
}
