//! Chooses the functions to annotate: those of a name, or the hottest.

use perfdig_symbolizer::debug_info::{SourceDetail, source_frames};

use super::{Annotation, Hits, Options};
use crate::error::Error;
use crate::profile::{EventId, FunctionId, Id, Profile};
use crate::text::{count_of, percent};

/// How many functions are annotated when the user sets no bounds.
const USUAL_COUNT: usize = 10;
/// How many names an error offers.
const SUGGESTIONS: usize = 5;

/// Which functions to annotate.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// A function's name, with or without its namespace, or as the binary spells it.
    pub symbol: Option<String>,
    /// The least share of an event that a function needs. With neither this nor a name, the ten hottest are taken.
    pub percent_limit: Option<f64>,
    /// Puts all events side by side.
    pub group: bool,
}

/// Annotates the chosen functions for each event, hottest first.
///
/// Also returns what the user should know about the choice.
pub fn annotate(
    profile: &Profile,
    hits: &Hits,
    choice: &Choice,
    options: &Options,
) -> Result<(Vec<Annotation>, Vec<String>), Error> {
    let events: Vec<EventId> = profile.sampled_events().collect();
    if events.is_empty() {
        return Err(Error::Unanswerable("there are no samples to annotate".into()));
    }
    let mut notes = Vec::new();
    let named = choice.symbol.as_ref().map(|name| named(profile, hits, &events, name, &mut notes)).transpose()?;
    let most = if named.is_none() && choice.percent_limit.is_none() { USUAL_COUNT } else { usize::MAX };

    let (mut annotations, mut failures, mut has_more) = (Vec::new(), Vec::new(), false);
    for events in events.chunks(if choice.group { events.len() } else { 1 }) {
        let totals = &profile.totals.events[events[0].index()];
        let mut functions = hits.hottest(profile, events);
        functions.retain(|(function, costs)| {
            percent(costs[0].period, (totals.shown + totals.hidden).period) >= choice.percent_limit.unwrap_or(0.0)
                && named.as_ref().is_none_or(|named| named.contains(function))
        });
        let mut functions = functions.into_iter();
        let annotated = functions.by_ref().filter_map(|(function, _)| {
            let annotation = Annotation::new(profile, hits, function, events, options);
            annotation.map_err(|error| failures.push((function, error))).ok()
        });
        annotations.extend(annotated.take(most));
        has_more |= functions.next().is_some();
    }

    let mut failed: Vec<FunctionId> = failures.iter().map(|&(function, _)| function).collect();
    failed.sort_unstable();
    failed.dedup();
    match failures.into_iter().next() {
        Some((_, error)) if annotations.is_empty() => return Err(error),
        Some((_, error)) if failed.len() == 1 => notes.push(error.to_string()),
        Some((_, error)) => {
            notes.push(format!("{} left out; the hottest: {error}", count_of(failed.len() as u64, "function")))
        }
        None if annotations.is_empty() => {
            return Err(Error::Unanswerable(
                "no function reaches --percent-limit; `perfdig report --no-children` lists their shares".into(),
            ));
        }
        None => {}
    }
    notes.extend(has_more.then(|| format!("only the {most} hottest functions are shown; --percent-limit 0 shows all")));
    Ok((annotations, notes))
}

/// Whether `full` is `name` in some namespace.
fn ends_in(full: &str, name: &str) -> bool {
    full.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with("::"))
}

/// The sampled functions that the user means by `name`.
fn named(
    profile: &Profile,
    hits: &Hits,
    events: &[EventId],
    name: &str,
    notes: &mut Vec<String>,
) -> Result<Vec<FunctionId>, Error> {
    let sampled: Vec<FunctionId> = hits.hottest(profile, events).into_iter().map(|(function, _)| function).collect();
    let those = |test: &dyn Fn(FunctionId) -> bool| {
        Some(sampled.iter().copied().filter(|&function| test(function)).collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
    };
    let is_exact = |id| profile.label(id) == name || profile.functions[id].mangled_name.as_deref() == Some(name);
    if let Some(found) = those(&is_exact).or_else(|| those(&|id| ends_in(&profile.label(id), name))) {
        return Ok(found);
    }
    if let Some(hosts) = those(&|id| holds_inlined(profile, hits, id, name)) {
        notes.push(format!("`{name}` is inlined; it is shown within {}", count_of(hosts.len() as u64, "function")));
        return Ok(hosts);
    }
    let lower = name.to_lowercase();
    let (what, offered) = match those(&|id| profile.label(id).to_lowercase().contains(&lower)) {
        Some(similar) => ("similar names", similar),
        None => ("the hottest", sampled),
    };
    let names: Vec<_> = offered.iter().take(SUGGESTIONS).map(|&function| profile.label(function)).collect();
    Err(Error::Unanswerable(format!("no sample is in a function called `{name}`; {what}: {}", names.join(", "))))
}

/// Whether any of a function's samples is in an inlined copy of `name`.
fn holds_inlined(profile: &Profile, hits: &Hits, function: FunctionId, name: &str) -> bool {
    let Some(binary) = &profile.binaries[profile.functions[function].binary].files else { return false };
    let frames = hits.frames(function).iter().map(|&frame| &profile.frames[frame]);
    let places: Vec<_> = frames.map(|frame| profile.mappings[frame.mapping].place(frame.address)).collect();
    let found = source_frames(binary, &places, SourceDetail { inlined: true, lines: false });
    let mut inlined = found.iter().flat_map(|frames| frames.iter().rev().skip(1));
    inlined.any(|frame| frame.name.as_ref().is_some_and(|full| ends_in(full, name)))
}
