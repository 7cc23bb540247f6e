//! The listing of a `perf stat record` file: a line for each counter at each reading.

use std::io::Write;

use perfdig_parser::stat::Count;

use super::{Options, TimeOrigin};
use crate::filter::find_events;
use crate::profile::{Id, Profile};
use crate::system::stat::rounds::{load_rounds, not_samples, passes, refuse_filters_for_samples};
use crate::text::printable;
use crate::{Error, Input};

const TITLES: &str = "CPU   THREAD             VAL             ENA             RUN            TIME EVENT";

pub(super) fn write(mut input: Input, options: &Options, out: &mut (impl Write + Send)) -> Result<Profile, Error> {
    let filter = std::mem::take(&mut input.filter);
    refuse_filters_for_samples(&filter)?;
    // Counts have fixed columns.
    if !options.fields.is_empty() || !options.records.is_empty() || options.time_origin != TimeOrigin::Clock {
        return Err(not_samples());
    }
    let events = filter.events.iter().map(|name| find_events(input.header(), name)).collect::<Result<Vec<_>, _>>()?;
    let is_shown = |count: &&Count| {
        (events.is_empty() || events.iter().flatten().any(|event| event.index() == count.event))
            && passes(&filter, count)
    };
    writeln!(out, "{TITLES}")?;
    let (profile, _) = load_rounds(input, |header, settings, round| {
        for count @ &Count { event, cpu, tid, enabled, running, .. } in round.counts.iter().filter(is_shown) {
            let value = if settings.scales { count.scaled() } else { count.value };
            let (cpu, time, name) = (cpu.map_or(-1, i64::from), round.time, printable(&header.events[event].name));
            writeln!(out, "{cpu:3} {tid:8} {value:15} {enabled:15} {running:15} {time:15} {name}")?;
        }
        Ok(out.flush()?)
    })?;
    Ok(profile)
}
