//! The listing of a `perf stat record` file: a line for each counter at each reading.

use std::io::Write;

use perfdig_parser::stat::{self, Count, CountReader};

use super::{Options, TimeOrigin};
use crate::filter::{Filter, find_events};
use crate::profile::{Id, Profile};
use crate::text::printable;
use crate::{Error, Input, Needs};

const TITLES: &str = "CPU   THREAD             VAL             ENA             RUN            TIME EVENT";

/// Counts have fixed columns, and no names, addresses or stacks to test.
fn refuse_options_for_samples(options: &Options, filter: &Filter) -> Result<(), Error> {
    let has_names = [&filter.comms, &filter.dsos, &filter.symbols].iter().any(|names| !names.is_empty());
    let has_filter = has_names || !filter.pids.is_empty() || filter.times.is_some() || filter.hide_unresolved;
    let has_pattern = filter.focus.is_some() || filter.ignore.is_some() || filter.fields.is_some();
    let has_layout =
        !options.fields.is_empty() || !options.records.is_empty() || options.time_origin != TimeOrigin::Clock;
    if has_filter || has_pattern || has_layout {
        let advice = "`perf stat record` wrote counts, not samples; only --event, --cpu and --tid apply to them";
        return Err(Error::Unanswerable(advice.into()));
    }
    Ok(())
}

pub(super) fn write(mut input: Input, options: &Options, out: &mut (impl Write + Send)) -> Result<Profile, Error> {
    let filter = std::mem::take(&mut input.filter);
    refuse_options_for_samples(options, &filter)?;
    let events = filter.events.iter().map(|name| find_events(input.header(), name)).collect::<Result<Vec<_>, _>>()?;
    let is_shown = |count: &&Count| {
        (events.is_empty() || events.iter().flatten().any(|event| event.index() == count.event))
            && (filter.tids.is_empty() || filter.tids.contains(&count.tid))
            && filter.cpus.as_ref().is_none_or(|cpus| count.cpu.is_some_and(|cpu| cpus.contains(cpu)))
    };
    let mut reader = CountReader::default();
    writeln!(out, "{TITLES}")?;
    input.load(&Needs { side: stat::RECORD_KINDS.into(), ..Needs::default() }, |profile, batches| {
        for side in batches.iter().flat_map(|batch| &batch.side) {
            let damaged = |cause| Error::Unanswerable(format!("a record of counts is damaged: {cause}"));
            let Some(round) = reader.absorb(side.kind, &side.body, &profile.header).map_err(damaged)? else { continue };
            for count @ &Count { event, cpu, tid, enabled, running, .. } in round.counts.iter().filter(is_shown) {
                let value = if reader.settings.scales { count.scaled() } else { count.value };
                let (cpu, time, name) =
                    (cpu.map_or(-1, i64::from), round.time, printable(&profile.header.events[event].name));
                writeln!(out, "{cpu:3} {tid:8} {value:15} {enabled:15} {running:15} {time:15} {name}")?;
            }
        }
        Ok(out.flush()?)
    })
}
