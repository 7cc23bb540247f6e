//! What the user must know before trusting a comparison.

use perfdig_parser::AttrFlags;

use super::events::{Chosen, counterpart, sampled_names};
use super::matching::Catalog;
use super::samples::{Loaded, Run};
use super::unit::Unit;
use super::{Key, Options, StackUse};
use crate::profile::{Id, Profile};
use crate::text::{count_of, share};

/// A run that lost more than one sample in this many looks cheaper than it was by enough to matter.
const HEAVY_LOSS: u64 = 50;

/// The notes of each input. Those that differ only in their numbers are given once.
pub fn of_profiles<'inputs>(inputs: impl Iterator<Item = (&'inputs str, &'inputs Profile)>) -> Vec<String> {
    crate::dataset::merge_notes(inputs.map(|(input, profile)| (input, profile.notes())))
}

pub fn about_inputs(inputs: &[Loaded], chosen: &Chosen) -> Vec<String> {
    let mut notes = of_profiles(inputs.iter().map(|input| (input.name.as_str(), &input.profile)));
    notes.extend(emptied_runs(inputs, chosen));
    let machine = differing_machines(inputs);
    notes.extend([machine, heavy_loss(inputs, chosen), differing_modes(inputs, chosen)].into_iter().flatten());
    notes.extend(other_events(inputs, chosen));
    if inputs.iter().any(Loaded::is_folded) && !inputs.iter().all(Loaded::is_folded) {
        notes.push(match chosen.unit {
            Unit::Samples => "folded weights are taken for counts of samples; both sides need one rate".into(),
            _ => format!("folded stacks name no event; their weights are taken for {}", chosen.name),
        });
    }
    notes
}

/// Ids and times differ between runs, so a filter on them easily fits only one.
fn emptied_runs(inputs: &[Loaded], chosen: &Chosen) -> Option<String> {
    let mut emptied = inputs.iter().zip(&chosen.ids).filter(|(_, event)| event.is_none());
    let first = &emptied.next()?.0.name;
    let others = match emptied.count() as u64 {
        0 => String::new(),
        count => format!(" and {}", count_of(count, "other run")),
    };
    Some(format!("the filters leave no samples in {first}{others}, which counts as a cost of 0"))
}

fn differing_machines(inputs: &[Loaded]) -> Option<String> {
    let distinct = |what: &str, of: fn(&Profile) -> &Option<String>| {
        let mut values: Vec<&str> = inputs.iter().filter_map(|input| of(&input.profile).as_deref()).collect();
        values.sort_unstable();
        values.dedup();
        let more = if values.len() > 3 { ", ..." } else { "" };
        (values.len() > 1).then(|| format!("{what} ({}{more})", values[..values.len().min(3)].join(", ")))
    };
    let differences = [
        distinct("hosts", |profile| &profile.header.features.hostname),
        distinct("processors", |profile| &profile.header.features.cpu_description),
        distinct("architectures", |profile| &profile.header.features.arch),
        distinct("kernels", |profile| &profile.header.features.os_release),
    ];
    let differences: Vec<String> = differences.into_iter().flatten().collect();
    (!differences.is_empty())
        .then(|| format!("the runs have different {}; that alone can change costs", differences.join(" and ")))
}

fn heavy_loss(inputs: &[Loaded], chosen: &Chosen) -> Option<String> {
    let loss = |(input, event): (&Loaded, &Option<_>)| {
        let totals = input.profile.totals.events[Id::index((*event)?)];
        let lost = totals.lost_samples.max(totals.lost_records);
        let all = lost.saturating_add(totals.recorded.samples);
        (lost > all / HEAVY_LOSS).then(|| format!("{} lost {}", input.name, share(lost, all)))
    };
    let losses: Vec<String> = inputs.iter().zip(&chosen.ids).filter_map(loss).collect();
    (!losses.is_empty()).then(|| format!("lost samples make a run look cheaper than it was: {}", losses.join(", ")))
}

fn differing_modes(inputs: &[Loaded], chosen: &Chosen) -> Option<String> {
    let recordings = inputs.iter().zip(&chosen.ids).filter(|(input, _)| !input.is_folded());
    let mut events = recordings.filter_map(|(input, event)| Some(input.profile.event((*event)?)));
    let modes = AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_USER;
    let first = events.next()?;
    let other = events.find(|event| event.attr.flags & modes != first.attr.flags & modes)?;
    Some(format!(
        "{} and {} differ in whether they count kernel or user code, so totals differ",
        first.name, other.name
    ))
}

fn other_events(inputs: &[Loaded], chosen: &Chosen) -> Option<String> {
    let first = inputs.iter().find(|input| sampled_names(&input.profile).contains(&chosen.name.as_str()))?;
    let is_common = |name: &&str| inputs.iter().all(|input| counterpart(&input.profile, name).is_some());
    let others: Vec<&str> =
        sampled_names(&first.profile).into_iter().filter(|&name| name != chosen.name).filter(is_common).collect();
    (!others.is_empty()).then(|| format!("only {} is compared; --event picks {}", chosen.name, others.join(" or ")))
}

pub fn about_comparison(runs: &[Run], catalog: &Catalog, options: &Options, has_stacks: bool) -> Vec<String> {
    let mut notes = Vec::new();
    let lacks_stacks = runs.iter().find(|run| !run.has_stacks() && !run.is_empty());
    if let Some(run) = lacks_stacks.filter(|_| options.stacks != StackUse::None && runs.iter().any(Run::has_stacks)) {
        notes.push(format!("{} has no stacks, so Children and call paths are left out", run.input.name));
    }
    let factor = runs.iter().map(|run| run.stack_factor).fold(1.0, f64::max);
    if has_stacks && runs.iter().any(Run::is_thinned) {
        notes
            .push(format!("Children and call paths are estimated from one stack in {factor:.0}; --children reads all"));
    }
    if options.keys.contains(&Key::Srcline) && catalog.has_rebuilt_binaries() {
        notes.push("the builds differ, and a line that moved shows as one gone and one new".into());
    }
    notes
}
