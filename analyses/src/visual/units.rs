//! The units of widths, and how amounts are worded. The scripts get the same steps from here.

use serde::{Serialize, Serializer};

/// What a width measures.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Nanoseconds,
    Bytes,
    Samples,
    /// Things, with the words that follow their number.
    Count(String),
}

/// Sizes in ascending order, each with the text that follows a number of that size.
type Steps = Vec<(f64, String)>;

impl Unit {
    fn steps(&self) -> Steps {
        let steps = |base: f64, suffixes: &[&str], noun: &str| {
            suffixes.iter().zip(0..).map(|(suffix, power)| (base.powi(power), format!("{suffix}{noun}"))).collect()
        };
        match self {
            Self::Nanoseconds => steps(1000.0, &[" ns", " µs", " ms", " s"], ""),
            Self::Bytes => steps(1024.0, &[" B", " KiB", " MiB", " GiB", " TiB"], ""),
            Self::Samples => steps(1.0, &[" samples"], ""),
            Self::Count(noun) => steps(1000.0, &[" ", "k ", "M ", "G ", "T "], noun),
        }
    }

    /// An amount to three digits, such as `1.25 s`.
    pub fn amount(&self, value: f64) -> String {
        let steps = self.steps();
        let step = steps.iter().rposition(|(size, _)| value.abs() >= *size).unwrap_or(0);
        let scaled = value / steps[step].0;
        let is_whole = step == 0 && scaled.fract() == 0.0;
        let decimals = if is_whole { 0 } else { (2.0 - scaled.abs().log10().floor()).clamp(0.0, 9.0) as usize };
        format!("{scaled:.decimals$}{}", steps[step].1)
    }
}

impl Serialize for Unit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.steps().serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::Unit;

    #[test]
    fn amounts_have_three_digits_and_a_unit() {
        for (unit, value, text) in [
            (Unit::Nanoseconds, 0.0, "0 ns"),
            (Unit::Nanoseconds, 1_254_000_000.0, "1.25 s"),
            (Unit::Nanoseconds, 86_400e9, "86400 s"),
            (Unit::Bytes, 1536.0 * 1024.0, "1.50 MiB"),
            (Unit::Count("events".into()), 12_340.0, "12.3k events"),
            (Unit::Samples, 12_340.0, "12340 samples"),
        ] {
            assert_eq!(unit.amount(value), text);
        }
    }
}
