//! Picks the event to compare.

use std::cmp::Reverse;

use super::samples::Loaded;
use super::unit::Unit;
use crate::error::Error;
use crate::profile::{EventId, Id, Profile};

/// The event that all runs have.
pub struct Chosen {
    pub name: String,
    pub unit: Unit,
    /// Its id in each run; `None` where the filter left no samples.
    pub ids: Vec<Option<EventId>>,
}

/// A name without its modifiers, terms and kind of core: `cycles` for `cycles:Pu` and `cpu_core/cycles,period=9/`.
pub fn core_name(name: &str) -> &str {
    let is_modifiers = |text: &str| text.chars().all(|letter| "ukhpPGHSDIWebR".contains(letter));
    let core = match name.split_once('/') {
        Some((pmu, terms)) => match terms.split([',', '/']).next() {
            Some(event) if !event.is_empty() && !event.contains('=') => event,
            // Nothing but its terms says what such an event counts.
            _ if terms.contains("event=") || terms.contains("config=") => name,
            _ => pmu,
        },
        None => name,
    };
    match core.rsplit_once(':').filter(|(_, suffix)| is_modifiers(suffix)).map_or(core, |(event, _)| event) {
        "cpu-cycles" => "cycles",
        "faults" => "page-faults",
        "cs" => "context-switches",
        "branch-instructions" => "branches",
        event => event,
    }
}

/// The event of `profile` that counts what `name` does: that of the same name, or else the most sampled of its kind.
pub fn counterpart(profile: &Profile, name: &str) -> Option<EventId> {
    let alike = profile.sampled_events().filter(|&event| core_name(&profile.event(event).name) == core_name(name));
    let samples = |event: EventId| profile.totals.events[event.index()].shown.samples;
    alike.min_by_key(|&event| (profile.event(event).name != name, Reverse(samples(event))))
}

pub fn sampled_names(profile: &Profile) -> Vec<&str> {
    profile.sampled_events().map(|event| profile.event(event).name.as_str()).collect()
}

/// The error for inputs that cannot be compared.
pub fn none_in_common<'inputs>(inputs: impl Iterator<Item = (&'inputs str, &'inputs Profile)>) -> Error {
    let mut lists: Vec<(&str, Vec<&str>)> = Vec::new();
    for (input, profile) in inputs {
        let names = sampled_names(profile);
        if lists.iter().all(|(_, listed)| *listed != names) {
            lists.push((input, names));
        }
    }
    let describe = |(input, names): &(&str, Vec<&str>)| match names.as_slice() {
        [] => format!("{input} has no samples"),
        names => format!("{input} has {}", names.join(", ")),
    };
    Error::Unanswerable(format!("no event in common: {}", lists.iter().map(describe).collect::<Vec<_>>().join("; ")))
}

/// The first event that all have. Folded stacks name no event, and go with any.
pub fn choose(inputs: &[Loaded]) -> Result<Chosen, Error> {
    if let Some(empty) =
        inputs.iter().find(|input| input.profile.totals.events.iter().all(|event| event.recorded.samples == 0))
    {
        return Err(Error::Unanswerable(format!("{} has no samples", empty.name)));
    }
    let sampled = || inputs.iter().filter(|input| input.profile.sampled_events().next().is_some());
    let Some(first) = sampled().find(|input| !input.is_folded()).or_else(|| sampled().next()) else {
        return Err(Error::Unanswerable("the filters leave no samples on either side".into()));
    };
    let find = |input: &Loaded, name: &str| {
        if input.is_folded() { input.profile.sampled_events().next() } else { counterpart(&input.profile, name) }
    };
    // Of an event that is split by kind of core, the busiest part is taken.
    let busiest = |event| {
        let core = core_name(&first.profile.event(event).name);
        let alike = first.profile.sampled_events().filter(|&other| core_name(&first.profile.event(other).name) == core);
        alike.min_by_key(|other| Reverse(first.profile.totals.events[other.index()].shown.samples)).unwrap_or(event)
    };
    let has_cost = |event: &EventId| first.profile.totals.events[event.index()].shown.period > 0;
    let is_everywhere =
        |&event: &EventId| sampled().all(|input| find(input, &first.profile.event(event).name).is_some());
    let Some(event) = first.profile.sampled_events().map(busiest).filter(has_cost).find(is_everywhere) else {
        return Err(none_in_common(sampled().map(|input| (input.name.as_str(), &input.profile))));
    };
    let name = first.profile.event(event).name.clone();
    let ids: Vec<_> = inputs.iter().map(|input| find(input, &name)).collect();
    let unit = match () {
        () if are_weights_samples(inputs, &ids) => Unit::Samples,
        () if first.profile.counts_nanoseconds(event) => Unit::Nanoseconds,
        () => Unit::Count,
    };
    Ok(Chosen { ids, name, unit })
}

/// Whether there are folded stacks whose weights are nearer to the recordings' numbers of samples than to their
/// periods. With no recording, the answer only names the unit.
fn are_weights_samples(inputs: &[Loaded], ids: &[Option<EventId>]) -> bool {
    let mean_totals = |is_folded: bool| {
        let runs = inputs.iter().zip(ids).filter(|(input, _)| input.is_folded() == is_folded);
        let totals = runs.filter_map(|(input, &event)| {
            let shown = input.profile.totals.events[event?.index()].shown;
            Some([shown.samples as f64, shown.period as f64 * input.weight_of_period])
        });
        let totals: Vec<[f64; 2]> = totals.collect();
        let mean = |part: usize| totals.iter().map(|total| total[part]).sum::<f64>() / totals.len() as f64;
        (!totals.is_empty()).then(|| [mean(0), mean(1)])
    };
    match (mean_totals(true), mean_totals(false)) {
        (Some([_, weight]), Some([samples, period])) => (weight / samples).ln().abs() <= (weight / period).ln().abs(),
        (Some([samples, weight]), None) => samples == weight,
        (None, _) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::core_name;

    #[test]
    fn modifiers_and_terms_do_not_change_what_an_event_counts() {
        for (name, core) in [
            ("cycles:Pu", "cycles"),
            ("cpu-cycles", "cycles"),
            ("cpu_core/cycles:Pu/", "cycles"),
            ("cpu/cycles,period=9/u", "cycles"),
            ("cpu-clock/freq=499/", "cpu-clock"),
            ("sched:sched_switch", "sched:sched_switch"),
            ("cpu/event=0x3c/", "cpu/event=0x3c/"),
        ] {
            assert_eq!(core_name(name), core);
        }
    }
}
