//! Loads the readings of a `perf stat record` file, for `stat report` and `script` alike.

use perfdig_parser::Header;
use perfdig_parser::stat::{self, Count, CountReader, Round, Settings};

use crate::error::Error;
use crate::filter::Filter;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::Profile;
use crate::system::required::require_one_recording;

/// The error for an option that only samples can serve.
pub(crate) fn not_samples() -> Error {
    let advice = "`perf stat record` wrote counts, not samples; only --event, --cpu and --tid apply to them";
    Error::Unanswerable(advice.into())
}

/// Counts have no names, addresses or stacks to test.
pub(crate) fn refuse_filters_for_samples(filter: &Filter) -> Result<(), Error> {
    let has_names = [&filter.comms, &filter.dsos, &filter.symbols].iter().any(|names| !names.is_empty());
    let has_filter = has_names || !filter.pids.is_empty() || filter.times.is_some() || filter.hide_unresolved;
    let has_pattern = filter.focus.is_some() || filter.ignore.is_some() || filter.fields.is_some();
    if has_filter || has_pattern { Err(not_samples()) } else { Ok(()) }
}

/// Whether a count's thread and CPU pass the filter.
pub(crate) fn passes(filter: &Filter, count: &Count) -> bool {
    (filter.tids.is_empty() || filter.tids.contains(&count.tid))
        && filter.cpus.as_ref().is_none_or(|cpus| count.cpu.is_some_and(|cpu| cpus.contains(cpu)))
}

/// Hands each reading of the counters to `consume` as it comes.
pub(crate) fn load_rounds(
    input: Input,
    mut consume: impl FnMut(&Header, Settings, Round) -> Result<(), Error> + Send,
) -> Result<(Profile, CountReader), Error> {
    let mut reader = CountReader::default();
    let profile = input.load(&Needs { side: stat::RECORD_KINDS.into(), ..Needs::default() }, |profile, batches| {
        require_one_recording(profile, "the counts")?;
        for side in batches.iter().flat_map(|batch| &batch.side) {
            let damaged = |cause| Error::Unanswerable(format!("a record of counts is damaged: {cause}"));
            if let Some(round) = reader.absorb(side.kind, &side.body, &profile.header).map_err(damaged)? {
                consume(&profile.header, reader.settings, round)?;
            }
        }
        Ok(())
    })?;
    Ok((profile, reader))
}
