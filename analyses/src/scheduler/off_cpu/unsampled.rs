//! Finds the time on a CPU that a clock's samples do not stand for.
//!
//! Each sample of `cpu-clock` stands for one interval, however late its timer fired, and the ticks missed meanwhile
//! are dropped. Off-CPU time is exact, so beside it such samples would make a thread look more idle than it was.

use foldhash::HashMap;
use perfdig_parser::{AttrFlags, Header};

use crate::profile::{EventId, Id, Sample, ThreadId};
use crate::scheduler::add;
use crate::text::{percent, printable};

/// The function that such time is put in.
pub(super) const NOT_SAMPLED: &str = "[not sampled]";
/// A thread's samples fall short once they miss this many standard deviations, which chance seldom does.
const DEVIATIONS: f64 = 3.0;

/// A thread's nanoseconds on a CPU.
#[derive(Default)]
struct Account {
    ran: u64,
    sampled: u64,
    filled_in: u64,
}

pub(super) struct Unsampled {
    pub clock: EventId,
    /// Nanoseconds between its samples.
    interval: u64,
    accounts: HashMap<ThreadId, Account>,
}

impl Unsampled {
    /// `None` if no clock was sampled.
    pub fn new(header: &Header) -> Option<Self> {
        let (index, event) = header.events.iter().enumerate().find(|(_, event)| event.attr.is_clock())?;
        let (is_rate, setting) = (event.attr.flags.contains(AttrFlags::FREQ), event.attr.sample_period);
        let interval = if is_rate { 1_000_000_000_u64.checked_div(setting)? } else { setting };
        (interval > 0).then(|| Self { clock: EventId::from_index(index), interval, accounts: HashMap::default() })
    }

    #[inline]
    pub fn count(&mut self, sample: &Sample) {
        if sample.event == self.clock {
            add(&mut self.accounts.entry(sample.thread).or_default().sampled, sample.period);
        }
    }

    /// Takes in a run whose samples have been counted, and returns the time to fill in after it.
    pub fn after_run(&mut self, thread: ThreadId, length: u64) -> Option<u64> {
        let account = self.accounts.entry(thread).or_default();
        add(&mut account.ran, length);
        let missing = account.ran.checked_sub(account.sampled.saturating_add(account.filled_in))?;
        let by_chance = DEVIATIONS * (account.ran as f64 * self.interval as f64).sqrt();
        let falls_short = missing > self.interval && (account.filled_in > 0 || missing as f64 > by_chance);
        account.filled_in += if falls_short { missing } else { 0 };
        falls_short.then_some(missing)
    }

    pub fn note(&self, header: &Header) -> Option<String> {
        let sum = |part: fn(&Account) -> u64| self.accounts.values().map(part).fold(0, u64::saturating_add);
        let (filled_in, ran) = (sum(|account| account.filled_in), sum(|account| account.ran));
        let (clock, share) = (printable(&header.events[self.clock.index()].name), percent(filled_in, ran));
        (filled_in > 0).then(|| {
            format!(
                "{NOT_SAMPLED} is the {share:.1}% of the time on a CPU that {clock} missed: \
                 its timer fired late, as in a busy virtual machine, or it left the kernel out"
            )
        })
    }
}
