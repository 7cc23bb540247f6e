//! What a picture says about its recording.

use std::collections::BTreeMap;

use super::weighing::Weighed;
use crate::profile::Profile;
use crate::text::{count_of, printable, wall_clock};

/// How many thread names a title lists.
const NAMES_IN_TITLE: usize = 3;
/// A longer command is mostly a script or flags, and makes a poor title.
const LONGEST_TITLE: usize = 60;

/// The user's title; or the recorded command, if the recorder's arguments set it apart; or the busiest threads.
pub(super) fn title(weighed: &Weighed, chosen: Option<&str>) -> String {
    let profile = &weighed.profile;
    let arguments = &profile.header.features.command_line;
    let command = arguments.iter().position(|word| word == "--").map(|dashes| arguments[dashes + 1..].join(" "));
    let is_short = |command: &String| (1..=LONGEST_TITLE).contains(&command.len());
    let busiest = || {
        let mut samples: BTreeMap<&str, u64> = BTreeMap::new();
        let named = profile.names.entries().zip(&weighed.samples_by_name).filter(|(_, count)| **count > 0);
        named.for_each(|((name, _), count)| *samples.entry(profile.settled_name(name)).or_default() += count);
        let mut names: Vec<&str> = samples.keys().copied().collect();
        names.sort_by_key(|name| std::cmp::Reverse(samples[name]));
        let rest = names.split_off(names.len().min(NAMES_IN_TITLE)).len();
        names.join(", ") + &if rest > 0 { format!(" and {rest} more") } else { String::new() }
    };
    let title = chosen.map(str::to_owned).or(command.filter(is_short)).unwrap_or_else(busiest);
    printable(&title).into_owned()
}

/// The recording machine's name and architecture.
pub(super) fn host(profile: &Profile) -> Option<String> {
    let features = &profile.header.features;
    join([features.hostname.clone(), features.arch.clone()])
}

/// Facts with their names. Those that the recording does not give are left out.
pub(super) fn all(profile: &Profile) -> Vec<(&'static str, String)> {
    let (features, times) = (&profile.header.features, profile.totals.time_range);
    let cpus = features.cpus.map(|cpus| count_of(cpus.online.into(), "CPU"));
    let started = features.clock.zip(times).map(|(clock, (first, _))| wall_clock(clock.wall_time_at(first)));
    let facts = [
        ("Host", host(profile)),
        ("Duration", times.map(|(first, last)| format!("{:.3} s", (last - first) as f64 / 1e9))),
        ("Kernel", join([features.os_release.clone()])),
        ("CPU", join([features.cpu_description.clone(), cpus])),
        ("Started", started),
        ("perf", join([features.perf_version.clone()])),
        ("Command", join([Some(features.command_line.join(" "))])),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn join<const N: usize>(parts: [Option<String>; N]) -> Option<String> {
    let parts: Vec<String> = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    (!parts.is_empty()).then(|| printable(&parts.join(", ")).into_owned())
}
