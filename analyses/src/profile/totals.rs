//! What was counted while a profile was loaded.

use perfdig_symbolizer::unwind::StackEnd;

/// A number of samples and the sum of their periods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// How many samples.
    pub samples: u64,
    /// How many events they stand for. Like perf's, this sum wraps, which only a damaged period can cause.
    pub period: u64,
}

impl Cost {
    /// The cost of one sample.
    #[inline]
    pub fn of(period: u64) -> Self {
        Self { samples: 1, period }
    }
}

impl std::ops::Add for Cost {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { samples: self.samples + other.samples, period: self.period.wrapping_add(other.period) }
    }
}

impl std::ops::AddAssign for Cost {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl std::iter::Sum for Cost {
    fn sum<Costs: Iterator<Item = Self>>(costs: Costs) -> Self {
        costs.fold(Self::default(), |sum, cost| sum + cost)
    }
}

/// The totals of one event.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventTotals {
    /// All its samples, before any filter.
    pub recorded: Cost,
    /// Those that passed the filter.
    pub shown: Cost,
    /// Those that a filter on threads, binaries, symbols or stacks hid. perf's percentages still count them.
    pub hidden: Cost,
    /// The branches of the hidden ones, if branches were asked for.
    pub hidden_branches: u64,
    /// Samples that the kernel dropped.
    pub lost_samples: u64,
    /// Samples that a BPF filter rejected on purpose.
    pub rejected_samples: u64,
    /// Records of any kind dropped from a full buffer. The same loss can also be in `lost_samples`.
    pub lost_records: u64,
}

/// Counts over all events.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// By [`super::EventId`].
    pub events: Vec<EventTotals>,
    /// The times of the first and last sample, before any filter.
    pub time_range: Option<(u64, u64)>,
    /// How many shown samples each frame is the sampled address of, by [`super::FrameId`].
    pub samples_by_frame: Vec<u64>,
    /// How many shown samples' stacks ended for each reason, by its number. Empty stacks are left out.
    pub stack_ends: [u64; StackEnd::ALL.len()],
    /// Samples of virtual machines that were hidden because guests were not asked for.
    pub hidden_guest_samples: u64,
}
