//! Small pieces of wording that every view shares.

use std::borrow::Cow;

/// `text` made safe for a terminal and for one line: control characters become escapes such as `\x1b` and `\n`.
///
/// Every name, path and payload from a recording goes through this before it is shown as plain text.
pub fn printable(text: &str) -> Cow<'_, str> {
    // Direction overrides reorder what follows them on the screen.
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let escape = |c: char| match c {
        c if !is_unsafe(c) => c.to_string(),
        c if c.is_ascii() => (c as u8).escape_ascii().to_string(),
        c => c.escape_unicode().to_string(),
    };
    Cow::Owned(text.chars().map(escape).collect())
}

/// `part` as a percentage of `whole`, or 0 if that is 0.
pub fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 }
}

/// `part` of `whole` for a sentence, such as `12.5%`. Something is never rounded to nothing.
pub fn share(part: u64, whole: u64) -> String {
    let percent = percent(part, whole);
    if part > 0 && percent < 0.1 { "under 0.1%".into() } else { format!("{percent:.1}%") }
}

/// `1 sample`, `2 samples`.
pub fn count_of(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Nanoseconds as seconds, with the six decimals that perf shows.
pub fn seconds(nanoseconds: u64) -> String {
    format!("{}.{:06}", nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000 / 1000)
}

/// Nanoseconds since 1970 as a local date and time.
pub fn wall_clock(nanoseconds: u64) -> String {
    let time = jiff::Timestamp::from_nanosecond(nanoseconds.into()).unwrap_or(jiff::Timestamp::MAX);
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S%.6f").to_string()
}
