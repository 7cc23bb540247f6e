//! Reads a dataset as one profile, in which its recordings follow each other.

mod ahead;
mod dictionaries;
mod entry;
mod file;
mod replay;
mod shared_header;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

pub(super) use entry::Entry;
use perfdig_parser::{Header, Progress};
use rayon::prelude::*;

use self::ahead::Tables;
use self::dictionaries::Dictionaries;
use self::shared_header::SharedHeader;
use super::Condition;
use super::layout::Selection;
use crate::delivery::Delivery;
use crate::error::Error;
use crate::filter::Coverage;
use crate::input::Source;
use crate::needs::{Needs, Unnamed};
use crate::profile::{EventId, EventTotals, Id, Profile, Recording, ThreadId};

/// A header can be large, so only this many are in memory at a time.
const HEADERS_AT_ONCE: usize = 64;

struct Member {
    entry: Entry,
    /// The shared id of each of its events, and what that lost.
    events: Vec<EventId>,
    losses: Vec<EventTotals>,
    coverage: Coverage,
}

struct Stored {
    header: Arc<Header>,
    members: Vec<Member>,
    /// See [`SharedHeader::decodes_all`].
    decodes_all: bool,
    /// On the conditions that picked the members.
    notes: Vec<String>,
}

/// `None` if there is no dataset at `path`.
pub(crate) fn open(path: &Path, conditions: &[Condition]) -> Result<Option<Box<dyn Source>>, Error> {
    let Some(selection) = Selection::with(path, conditions)? else { return Ok(None) };
    Ok(Some(Box::new(Stored::open(&selection)?)))
}

/// The profile of the one recording at `path`, with only what the table `recordings` is made from.
pub(crate) fn outline(path: &Path) -> Result<Profile, Error> {
    let stored = Stored::open(&Selection::parse(path).ok_or_else(|| Error::read(path, "not a dataset"))?)?;
    let (mut profile, member) = (Profile::new(stored.header), &stored.members[0]);
    profile.totals.time_range = member.entry.times;
    member.add_counts(&mut profile);
    Ok(profile)
}

impl Stored {
    fn open(selection: &Selection<'_>) -> Result<Self, Error> {
        let (entries, notes) = Entry::select(selection)?;
        let (mut entries, mut shared, mut members) = (entries.into_iter(), None::<SharedHeader>, Vec::new());
        while entries.len() > 0 {
            let some: Vec<Entry> = entries.by_ref().take(HEADERS_AT_ONCE).collect();
            let headers: Vec<_> = some.par_iter().map(Entry::header).collect();
            for (entry, header) in some.into_iter().zip(headers) {
                let (header, losses) = header?;
                let events = match &mut shared {
                    Some(shared) => shared.add(&header),
                    None => (0..losses.len()).map(EventId::from_index).collect(),
                };
                let mut coverage = Coverage::of(&header);
                coverage.span = coverage.span.or(entry.times);
                shared.get_or_insert_with(|| SharedHeader::new(header));
                members.push(Member { entry, events, losses, coverage });
            }
        }
        let shared = shared.expect("a selection is never empty");
        Ok(Self { decodes_all: shared.decodes_all, header: Arc::new(shared.finish()), members, notes })
    }
}

impl Source for Stored {
    fn header(&self) -> &Arc<Header> {
        &self.header
    }

    fn label_keys(&self) -> BTreeSet<&str> {
        self.members.iter().flat_map(|member| member.entry.labels.keys()).map(String::as_str).collect()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.members[0].entry.labels.get(key).map(String::as_str)
    }

    fn coverage(&self) -> Option<Coverage> {
        Some(self.members[0].coverage)
    }

    fn stream(self: Box<Self>, needs: &Needs, unnamed: Unnamed, delivery: &mut Delivery<'_>) -> Result<Profile, Error> {
        if !self.decodes_all && (needs.payloads || !needs.side.is_empty()) {
            let advice = "pick recordings that agree, as in DIR/host=NAME, or use `perfdig query`";
            return Err(Error::Unanswerable(format!(
                "the recordings differ in their tracepoints or byte order; {advice}"
            )));
        }
        // A filter that one of them cannot answer is refused before anything is written.
        for Member { entry, coverage, .. } in &self.members {
            delivery.begin_recording(*coverage).map_err(|refusal| Error::read(entry.path(), refusal.to_string()))?;
        }
        let mut dictionaries = Dictionaries::new(Profile::new(self.header), needs, unnamed);
        let mut progress = Progress::default();
        let mut add = |member: &Member, mut tables: Tables<'_>| {
            delivery.begin_recording(member.coverage)?;
            let first_thread = ThreadId::from_index(dictionaries.profile.threads.len());
            dictionaries.profile.recordings.push(Recording { first_thread, labels: member.entry.labels.clone() });
            let ids = dictionaries.add(&mut tables, member.events.clone())?;
            let profile = &mut dictionaries.profile;
            replay::replay(&mut tables, &ids, needs, |batches| delivery.deliver(profile, batches, progress))?;
            progress.done += tables.bytes_read();
            member.add_counts(profile);
            Ok::<_, Error>(())
        };
        // Recordings join the profile one by one, while the other threads decode those that come next.
        let mut ready: Vec<(&Member, Tables<'_>)> = Vec::new();
        for next in self.members.chunks(rayon::current_num_threads()).chain([&[][..]]) {
            let add_ready =
                || std::mem::take(&mut ready).into_iter().try_for_each(|(member, tables)| add(member, tables));
            let decode = || next.par_iter().map(|member| (member, Tables::decode(&member.entry, needs))).collect();
            let (added, decoded) = rayon::join(add_ready, decode);
            added?;
            ready = decoded;
        }
        let mut profile = dictionaries.profile;
        profile.remarks.extend(self.notes);
        if self.members.len() > 1 {
            let advice = "--where KEY=VALUE picks by label, host or recording";
            profile.remarks.push(format!("{} recordings are taken together; {advice}", self.members.len()));
        }
        Ok(profile)
    }
}

impl Member {
    /// Adds what was lost or skipped when the recording was made and first read.
    fn add_counts(&self, profile: &mut Profile) {
        let add = |total: &mut u64, more: u64| *total = total.saturating_add(more);
        for (event, losses) in self.events.iter().zip(&self.losses) {
            let totals = &mut profile.totals.events[event.index()];
            add(&mut totals.lost_samples, losses.lost_samples);
            add(&mut totals.lost_records, losses.lost_records);
            add(&mut totals.rejected_samples, losses.rejected_samples);
        }
        let (all, own) = (&mut profile.statistics, &self.entry.statistics);
        own.records.iter().for_each(|(&kind, &count)| add(all.records.entry(kind).or_default(), count));
        add(&mut all.unreadable_records, own.unreadable_records);
        add(&mut all.late_records, own.late_records);
        add(&mut all.hardware_trace_bytes, own.hardware_trace_bytes);
        for remark in &self.entry.remarks {
            if !profile.remarks.contains(remark) {
                profile.remarks.push(remark.clone());
            }
        }
    }
}
