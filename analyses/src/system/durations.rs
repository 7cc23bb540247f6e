//! Sums up lengths of time as they come.

/// The count, sum, extremes and spread of some nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Durations {
    pub count: u64,
    pub total: u64,
    pub min: u64,
    pub max: u64,
    /// By Welford's method, which loses no digits when the spread is small.
    running_mean: f64,
    squared_deviations: f64,
}

impl Durations {
    #[inline]
    pub fn add(&mut self, duration: u64) {
        self.min = if self.count == 0 { duration } else { self.min.min(duration) };
        self.max = self.max.max(duration);
        self.count += 1;
        self.total = self.total.saturating_add(duration);
        let deviation = duration as f64 - self.running_mean;
        self.running_mean += deviation / self.count as f64;
        self.squared_deviations += deviation * (duration as f64 - self.running_mean);
    }

    pub fn mean(&self) -> f64 {
        self.running_mean
    }

    /// The standard error of the mean, as a percentage of the mean. perf calls it stddev.
    pub fn error_percent(&self) -> f64 {
        if self.count < 2 || self.total == 0 {
            return 0.0;
        }
        let count = self.count as f64;
        100.0 * (self.squared_deviations / (count - 1.0) / count).sqrt() / self.running_mean
    }
}
