//! `perf lock`: how long threads waited for the kernel's locks.

mod output;
mod waits;

use std::cmp::Reverse;
use std::str::FromStr;

use self::waits::{Subject, Waits};
use super::durations::Durations;
use super::walk::walk;
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::Profile;

/// What tells rows apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// The place in the code that took the lock, and the type of the lock.
    #[default]
    Caller,
    /// The thread that waited.
    Thread,
    /// The lock.
    Address,
}

/// Which of perf's two tables to print.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// That of `perf lock contention`.
    #[default]
    Contention,
    /// That of `perf lock report`.
    Report,
}

/// A figure of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The waits that were seen to end.
    Acquired,
    /// The waits that began.
    Contended,
    /// The mean wait.
    Mean,
    /// The sum of the waits.
    Total,
    /// The longest wait.
    Max,
    /// The shortest wait.
    Min,
}

impl Measure {
    /// Each with the name that perf's flags take, and its title.
    const ALL: [(Self, &str, &str); 6] = [
        (Self::Acquired, "acquired", "acquired"),
        (Self::Contended, "contended", "contended"),
        (Self::Mean, "avg_wait", "avg wait"),
        (Self::Total, "wait_total", "total wait"),
        (Self::Max, "wait_max", "max wait"),
        (Self::Min, "wait_min", "min wait"),
    ];
}

impl FromStr for Measure {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(_, name, _)| *name == text).map(|&(measure, ..)| measure);
        found.ok_or_else(|| format!("choose one of {}", Self::ALL.map(|(_, name, _)| name).join(", ")))
    }
}

/// What to show of the waits.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The rows.
    pub grouping: Grouping,
    /// The text's layout, which also sets the defaults of the next two.
    pub layout: Layout,
    /// The figure that orders the rows, largest first.
    pub order: Option<Measure>,
    /// The text's columns.
    pub columns: Vec<Measure>,
    /// The most rows.
    pub limit: Option<usize>,
    /// Only these types of lock, such as `mutex`, `rwsem` or `rwsem:W`.
    pub types: Vec<String>,
    /// Only the locks with these hexadecimal addresses or names.
    pub locks: Vec<String>,
}

/// The types of lock, by the flags of `lock:contention_begin`: 1 spin, 2 read, 4 write, 8 real-time, 16 per-CPU and
/// 32 mutex.
const TYPES: [(u32, &str); 13] = [
    (0, "semaphore"),
    (1, "spinlock"),
    (3, "rwlock:R"),
    (5, "rwlock:W"),
    (2, "rwsem:R"),
    (4, "rwsem:W"),
    (8, "rt-mutex"),
    (10, "rwlock-rt:R"),
    (12, "rwlock-rt:W"),
    (18, "pcpu-sem:R"),
    (20, "pcpu-sem:W"),
    (32, "mutex"),
    (33, "mutex"),
];

/// A type without its `:R` or `:W`.
fn family(lock_type: &str) -> &str {
    lock_type.split(':').next().unwrap_or(lock_type)
}

#[derive(Clone, Copy)]
struct Row {
    subject: Subject,
    /// That of the first wait.
    lock_type: &'static str,
    contended: u64,
    waits: Durations,
}

impl Row {
    fn value(&self, measure: Measure) -> u64 {
        match measure {
            Measure::Acquired => self.waits.count,
            Measure::Contended => self.contended,
            Measure::Mean => self.waits.total.checked_div(self.waits.count).unwrap_or(0),
            Measure::Total => self.waits.total,
            Measure::Max => self.waits.max,
            Measure::Min => self.waits.min,
        }
    }
}

/// The waits for locks, summed.
pub struct Locks {
    profile: Profile,
    rows: Vec<Row>,
    options: Options,
    notes: Vec<String>,
}

impl Locks {
    /// Loads `input` and pairs the beginnings and ends of its waits.
    pub fn build(input: Input, options: &Options) -> Result<Self, Error> {
        let is_type = |wanted: &&String| TYPES.iter().any(|&(_, name)| *wanted == name || *wanted == family(name));
        if let Some(unknown) = options.types.iter().find(|wanted| !is_type(wanted)) {
            let known: Vec<_> = TYPES[..TYPES.len() - 1].iter().map(|&(_, name)| name).collect();
            return Err(Error::Usage(format!("`{unknown}` is no type of lock; choose from {}", known.join(", "))));
        }
        let mut waits = Waits::new(&input, options)?;
        let needs = match options.grouping {
            Grouping::Caller => Needs::stacks(),
            Grouping::Thread if options.locks.is_empty() => Needs::no_code(),
            _ => Needs::symbols(),
        };
        let profile = walk(input, needs, &mut waits)?;
        let (mut rows, notes) = waits.finish();
        let usual = if options.layout == Layout::Report { Measure::Acquired } else { Measure::Total };
        rows.sort_by_key(|row| (Reverse(row.value(options.order.unwrap_or(usual))), row.subject));
        rows.truncate(options.limit.unwrap_or(usize::MAX));
        Ok(Self { profile, rows, options: options.clone(), notes })
    }
}
