//! What costs are counted in, and how they are written for people.

/// The unit of a comparison's costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// The periods of a clock event.
    Nanoseconds,
    /// The periods of any other event, or the weights of folded stacks.
    Count,
    /// Numbers of samples, where one side has nothing better.
    Samples,
}

impl Unit {
    /// Its name in JSON and CSV.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nanoseconds => "nanoseconds",
            Self::Count => "count",
            Self::Samples => "samples",
        }
    }

    /// `cost` to three digits, as in `12.3 ms` or `4.56M`.
    pub fn format(self, cost: f64) -> String {
        let suffixes: &[&str] = match self {
            Self::Nanoseconds => &[" ns", " µs", " ms", " s"],
            Self::Count | Self::Samples => &["", "k", "M", "G", "T"],
        };
        let (mut value, mut step) = (cost, 0);
        while value.abs() >= 999.5 && step + 1 < suffixes.len() {
            (value, step) = (value / 1000.0, step + 1);
        }
        match value.abs() {
            0.0 => "0".into(),
            _ if step == 0 && value.fract() == 0.0 => format!("{value}{}", suffixes[0]),
            size => format!("{value:.*}{}", (2.0 - (size * 1.0005).log10().floor()).max(0.0) as usize, suffixes[step]),
        }
    }

    /// The same with a sign.
    pub fn signed(self, change: f64) -> String {
        format!("{}{}", if change > 0.0 { "+" } else { "" }, self.format(change))
    }
}

#[cfg(test)]
mod tests {
    use super::Unit;

    #[test]
    fn costs_have_three_digits_and_a_fitting_prefix() {
        for (unit, cost, text) in [
            (Unit::Nanoseconds, 0.0, "0"),
            (Unit::Nanoseconds, 12_345_678.0, "12.3 ms"),
            (Unit::Nanoseconds, 999_900_000.0, "1.00 s"),
            (Unit::Nanoseconds, -7.2e12, "-7200 s"),
            (Unit::Count, 42.0, "42"),
            (Unit::Count, 0.012_34, "0.0123"),
            (Unit::Samples, 4_560_000.0, "4.56M"),
        ] {
            assert_eq!(unit.format(cost), text);
        }
    }
}
