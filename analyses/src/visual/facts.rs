//! What a picture says about its recording.

use crate::profile::Profile;
use crate::text::{count_of, printable, wall_clock};

pub(super) const NO_STACKS: &str = "the samples have no call stacks; record with -g or --call-graph dwarf";

/// The recorded command if the recorder's arguments set it apart, or else the binary with the most samples.
pub(super) fn title(profile: &Profile) -> String {
    let arguments = &profile.header.features.command_line;
    let command =
        arguments.iter().position(|argument| argument == "--").map(|dashes| arguments[dashes + 1..].join(" "));
    let busiest = || {
        let binaries = profile.binaries.iter().zip(profile.samples_by_binary());
        let programs = binaries.filter(|(binary, _)| !binary.name.starts_with('[') && !binary.name.contains(".so"));
        programs.max_by_key(|(_, (samples, _))| *samples).map(|(binary, _)| binary.name.clone())
    };
    let title = command.filter(|command| !command.is_empty()).or_else(busiest);
    printable(title.as_deref().unwrap_or("Profile")).into_owned()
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
