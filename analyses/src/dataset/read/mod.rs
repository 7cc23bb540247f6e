//! Reads a dataset as one profile, in which its recordings follow each other.

mod dictionaries;
mod entry;
mod file;
mod replay;

use std::path::Path;
use std::sync::Arc;

pub(super) use entry::Entry;
use perfdig_parser::{Header, Progress};

use self::dictionaries::Dictionaries;
use self::entry::SharedHeader;
use super::layout::Selection;
use crate::delivery::Delivery;
use crate::error::Error;
use crate::input::Source;
use crate::needs::{Needs, Unnamed};
use crate::profile::{EventId, EventTotals, Id, Profile};

struct Member {
    entry: Entry,
    /// The shared id of each of its events, and what that lost.
    events: Vec<EventId>,
    losses: Vec<EventTotals>,
}

struct Stored {
    header: Arc<Header>,
    members: Vec<Member>,
    /// See [`SharedHeader::decodes_all`].
    decodes_all: bool,
}

pub(crate) fn open(path: &Path) -> Result<Box<dyn Source>, Error> {
    let selection = Selection::parse(path).ok_or_else(|| Error::read(path, "not a dataset"))?;
    let (mut shared, mut members) = (None::<SharedHeader>, Vec::new());
    for entry in Entry::select(&selection)? {
        let (header, losses) = entry.header()?;
        let events = match &mut shared {
            Some(shared) => shared.add(&header),
            None => (0..losses.len()).map(EventId::from_index).collect(),
        };
        shared.get_or_insert_with(|| SharedHeader::new(header));
        members.push(Member { entry, events, losses });
    }
    let shared = shared.expect("a selection is never empty");
    Ok(Box::new(Stored { decodes_all: shared.decodes_all, header: Arc::new(shared.finish()), members }))
}

impl Source for Stored {
    fn header(&self) -> &Arc<Header> {
        &self.header
    }

    fn stream(self: Box<Self>, needs: &Needs, unnamed: Unnamed, delivery: &mut Delivery<'_>) -> Result<Profile, Error> {
        if !self.decodes_all && (needs.payloads || !needs.side.is_empty()) {
            let advice = "pick recordings that agree, as in DIR/host=NAME, or use `perfdig query`";
            return Err(Error::Unanswerable(format!(
                "the recordings differ in their tracepoints or byte order; {advice}"
            )));
        }
        let mut dictionaries = Dictionaries::new(Profile::new(self.header), needs, unnamed);
        let mut progress = Progress::default();
        for member in &self.members {
            let ids = dictionaries.add(&member.entry, member.events.clone())?;
            let profile = &mut dictionaries.profile;
            replay::replay(&member.entry, &ids, needs, |batches| delivery.deliver(profile, batches, progress))?;
            progress.done += member.entry.table("samples")?.size();
            member.add_counts(profile);
        }
        let mut profile = dictionaries.profile;
        if self.members.len() > 1 {
            let advice = "DIR/KEY=VALUE picks by label, host or recording";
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
