//! perf's ways to write a set of CPUs and stretches of time.

use std::ops::RangeInclusive;
use std::str::FromStr;

/// CPUs, written as in `0,2-5`.
#[derive(Clone, Debug)]
pub struct CpuList(Vec<RangeInclusive<u32>>);

impl CpuList {
    /// Whether `cpu` is listed.
    pub fn contains(&self, cpu: u32) -> bool {
        self.0.iter().any(|range| range.contains(&cpu))
    }
}

impl FromStr for CpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
        };
        let ranges = text.split(',').map(range).collect::<Option<_>>();
        ranges.map(Self).ok_or_else(|| "expected CPU numbers and ranges, such as 0,2-5".into())
    }
}

/// Stretches of time: seconds as in `12.5,13` or `12.5, 20,21`, or shares of the run as in `10%/2,80%-100%`.
#[derive(Clone, Debug)]
pub enum TimeWindows {
    /// Nanoseconds on the recording's clock.
    Absolute(Vec<RangeInclusive<u64>>),
    /// Fractions of the time from the first sample to the last.
    Shares(Vec<(f64, f64)>),
}

impl TimeWindows {
    /// The windows in nanoseconds. Shares need the times of the first and last sample.
    pub fn resolve(&self, run: Option<(u64, u64)>) -> Option<Vec<RangeInclusive<u64>>> {
        match self {
            Self::Absolute(windows) => Some(windows.clone()),
            Self::Shares(shares) => {
                let (first, last) = run?;
                let at = |share: f64| first.saturating_add((share * last.saturating_sub(first) as f64).round() as u64);
                // A window leaves out its end, so that neighbours never share a sample; the last one keeps it.
                let window = |&(from, to): &(f64, f64)| at(from)..=at(to).saturating_sub(u64::from(to < 1.0));
                Some(shares.iter().map(window).collect())
            }
        }
    }
}

/// Seconds with up to nine decimals, read exactly.
fn nanoseconds(text: &str) -> Option<u64> {
    let (seconds, decimals) = text.split_once('.').unwrap_or((text, ""));
    let fraction: u64 = format!("{decimals:0<9}").parse().ok().filter(|_| decimals.len() <= 9)?;
    seconds.parse::<u64>().ok()?.checked_mul(1_000_000_000)?.checked_add(fraction)
}

fn window(text: &str) -> Option<RangeInclusive<u64>> {
    let (start, stop) = text.split_once(',').unwrap_or((text, ""));
    let bound = |text: &str, open| if text.is_empty() { Some(open) } else { nanoseconds(text) };
    Some(bound(start, 0)?..=bound(stop, u64::MAX)?).filter(|window| !window.is_empty())
}

fn share(text: &str) -> Option<(f64, f64)> {
    let fraction = |text: &str| Some(text.trim().strip_suffix('%')?.parse::<f64>().ok()? / 100.0);
    let (from, to) = if let Some((from, to)) = text.split_once('-') {
        (fraction(from)?, fraction(to)?)
    } else {
        let (width, number) = text.split_once('/').unwrap_or((text, "1"));
        let (width, number) = (fraction(width)?, f64::from(number.trim().parse::<u32>().ok()?));
        (width * (number - 1.0), width * number)
    };
    (0.0 <= from && from < to && to <= 1.0 + 1e-9).then_some((from, if to > 1.0 - 1e-9 { 1.0 } else { to }))
}

impl FromStr for TimeWindows {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let windows = if text.contains('%') {
            text.split(',').map(share).collect::<Option<_>>().map(Self::Shares)
        } else {
            let windows = text.split_whitespace().map(window).collect::<Option<Vec<_>>>();
            windows.filter(|windows| !windows.is_empty()).map(Self::Absolute)
        };
        windows.ok_or_else(|| {
            "expected START,STOP in seconds (either may be left out), or shares such as 10%/2 or 0%-10%".into()
        })
    }
}
