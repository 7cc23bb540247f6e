//! From a recording's records to a profile.
//!
//! Each run of records goes through three stages:
//! 1. Drafting, which needs no profile. `replay`, serial and thin, applies side records and notes each sample's thread
//!    and address spaces. Then `decode`, in parallel, decodes and unwinds samples and finds their frames (`finder`), and
//!    `naming` looks up the addresses that are new.
//! 2. Adding, which is serial and short: `frames` and `naming` give the new rows their ids, in sample order.
//! 3. Delivery: the drafts get their final ids, `sources` adds lines, and the caller sees the batches.
//!
//! One run is drafted while the one before it is delivered and the reader works on those after it, so the serial parts
//! of each overlap with the others. Only serial steps hand out ids, so the profile is the same for any number of threads.

mod callchain;
mod decode;
mod draft;
mod finder;
mod frames;
mod naming;
mod replay;
mod slots;
mod sources;
mod threads;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use perfdig_parser::{Header, Progress, Reader, Run};
use perfdig_symbolizer::{Binary, BinaryKind, Machine, Places};
use rayon::prelude::*;

use self::decode::Worker;
use self::draft::Draft;
use self::frames::FrameTable;
use self::naming::{Lookup, Namer};
use self::replay::Replay;
use self::sources::SourceNamer;
use crate::delivery::Delivery;
use crate::error::Error;
use crate::input::Source;
use crate::needs::{Needs, StackNeed, Unnamed};
use crate::profile::{Batch, EventTotals, Profile, Stacks};

/// A `perf.data` in any container.
pub(crate) struct Recording {
    path: PathBuf,
    reader: Reader,
    places: Places,
}

impl Recording {
    pub fn new(path: &Path, reader: Reader, places: Places) -> Self {
        Self { path: path.to_owned(), reader, places }
    }
}

impl Source for Recording {
    fn header(&self) -> &Arc<Header> {
        self.reader.header()
    }

    fn damage(&self) -> &[perfdig_parser::Damage] {
        &self.reader.statistics().damage
    }

    fn stream(self: Box<Self>, needs: &Needs, unnamed: Unnamed, delivery: &mut Delivery<'_>) -> Result<Profile, Error> {
        let Self { path, mut reader, places } = *self;
        let mut loader = Loader::new(reader.header(), places, needs, unnamed);
        let (mut last_run, mut next_run) = (None, reader.next_run());
        while let Ok(Some(run)) = next_run {
            let (progress, is_loaded) = (reader.progress(), AtomicBool::new(false));
            let load = || {
                let outcome = loader.load(&run, delivery, progress);
                is_loaded.store(true, Ordering::Relaxed);
                outcome
            };
            let read = || {
                // Giving its pages back takes as long as mapping them did.
                drop(last_run.take());
                let mut has_work = true;
                while has_work && !is_loaded.load(Ordering::Relaxed) {
                    has_work = reader.work_ahead()?;
                }
                Ok(())
            };
            let (loaded, read) = rayon::join(load, read);
            loaded?;
            (last_run, next_run) = (Some(run), read.and_then(|()| reader.next_run()));
        }
        // What was read before a failure is still delivered.
        let profile = loader.finish(&reader, delivery)?;
        next_run.map(|_| profile).map_err(|cause| Error::read(&path, cause))
    }
}

struct Loader<'needs> {
    drafter: Drafter<'needs>,
    namer: Namer,
    deliverer: Deliverer,
}

/// The first stage.
struct Drafter<'needs> {
    needs: &'needs Needs,
    replay: Replay,
    frames: FrameTable,
    lookup: Lookup,
    /// Workers that no thread is using. They keep their caches from run to run.
    idle_workers: Mutex<Vec<Worker>>,
}

impl Drafter<'_> {
    fn draft(&mut self, run: &Run) -> Vec<Draft> {
        let shares = self.replay.run(run);
        self.frames.catch_up(&self.replay.machine);
        let mut drafts: Vec<Draft> =
            shares.into_par_iter().with_max_len(1).map(|share| self.draft_share(run, share)).collect();
        let machine = &self.replay.machine;
        let keys = drafts.iter().flat_map(|draft| &draft.answers.new_keys);
        let hit = keys.filter_map(|key| Some(&*machine.mappings().get(key.mapping as usize)?.binary));
        let mut new_binaries: Vec<&Binary> = hit.filter(|binary| !self.frames.has_binary(binary.index())).collect();
        new_binaries.sort_unstable_by_key(|binary| binary.index());
        new_binaries.dedup_by_key(|binary| binary.index());
        self.lookup.prepare(&new_binaries);
        drafts.par_iter_mut().with_max_len(1).for_each(|draft| draft.look_up(self.lookup, machine));
        drafts
    }

    fn draft_share(&self, run: &Run, share: replay::Share) -> Draft {
        let idle_workers = || self.idle_workers.lock().expect("nothing panics under this lock");
        let worker = idle_workers().pop();
        let mut worker = worker.unwrap_or_else(|| Worker::new(run.header(), &self.frames));
        let draft = worker.draft(run, share, self.needs, &self.frames, &self.replay.machine);
        idle_workers().push(worker);
        draft
    }
}

/// The last stage.
struct Deliverer {
    profile: Profile,
    sources: SourceNamer,
    stack_need: StackNeed,
    due: Option<Added>,
}

/// A run whose new rows are in the profile.
struct Added {
    drafts: Vec<Draft>,
    first_new_frame: usize,
    progress: Progress,
}

impl Deliverer {
    fn set_header(&mut self, header: &Arc<Header>) {
        self.profile.header = header.clone();
        self.profile.totals.events.resize(header.events.len(), EventTotals::default());
    }

    fn deliver(&mut self, delivery: &mut Delivery<'_>) -> Result<(), Error> {
        let Some(Added { drafts, first_new_frame, progress }) = self.due.take() else { return Ok(()) };
        let mut stacks = std::mem::take(&mut self.profile.stacks);
        let ((), mut batches) = rayon::join(
            || self.sources.add_sources(&mut self.profile, first_new_frame),
            || complete(drafts, &mut stacks, self.stack_need),
        );
        self.profile.stacks = stacks;
        delivery.deliver(&mut self.profile, &mut batches, progress)?;
        if self.stack_need == StackNeed::Passing {
            self.profile.stacks = Stacks::default();
        }
        Ok(())
    }
}

impl<'needs> Loader<'needs> {
    fn new(header: &Arc<Header>, places: Places, needs: &'needs Needs, unnamed: Unnamed) -> Self {
        let lookup = Lookup::new(needs, unnamed);
        let (profile, replay) = (Profile::new(header.clone()), Replay::new(Machine::new(places), needs));
        Self {
            drafter: Drafter { needs, replay, frames: FrameTable::new(lookup), lookup, idle_workers: Mutex::default() },
            namer: Namer::new(lookup),
            deliverer: Deliverer { profile, sources: SourceNamer::new(needs), stack_need: needs.stacks, due: None },
        }
    }

    /// Drafts and adds `run`, and delivers the one before.
    fn load(&mut self, run: &Run, delivery: &mut Delivery<'_>, progress: Progress) -> Result<(), Error> {
        let (delivered, mut drafts) = rayon::join(|| self.deliverer.deliver(delivery), || self.drafter.draft(run));
        delivered?;
        self.deliverer.set_header(run.header());
        let (Drafter { replay, frames, .. }, profile) = (&mut self.drafter, &mut self.deliverer.profile);
        replay.update(profile);
        let first_new_frame = profile.frames.len();
        for draft in &mut drafts {
            draft.add_frames(frames, &replay.machine, &mut self.namer, profile);
            replay.unreadable_records += draft.unreadable_records;
        }
        self.namer.describe_functions(profile);
        self.deliverer.due = Some(Added { drafts, first_new_frame, progress });
        Ok(())
    }

    fn finish(mut self, reader: &Reader, delivery: &mut Delivery<'_>) -> Result<Profile, Error> {
        self.deliverer.deliver(delivery)?;
        self.deliverer.set_header(reader.header());
        let (Deliverer { mut profile, sources, .. }, replay) = (self.deliverer, self.drafter.replay);
        profile.statistics = reader.statistics().clone();
        profile.statistics.unreadable_records += replay.unreadable_records;
        profile.remarks.extend(replay.machine.places().notes());
        profile.remarks.extend(sources.failures(&profile));
        let is_jit_dump = |binary: &&Arc<Binary>| matches!(binary.identity().kind, BinaryKind::JitDump { .. });
        for binary in replay.machine.binaries().iter().filter(is_jit_dump) {
            let path = String::from_utf8_lossy(&binary.identity().path);
            profile.remarks.extend(binary.jit_code().into_iter().flat_map(|jit| jit.notes(&path)));
        }
        profile.machine = Some(replay.machine);
        Ok(profile)
    }
}

/// Gives the drafts their final frame and stack ids.
fn complete(mut drafts: Vec<Draft>, stacks: &mut Stacks, need: StackNeed) -> Vec<Batch> {
    drafts.par_iter_mut().for_each(|draft| {
        draft.complete_frames();
        if need == StackNeed::Kept {
            draft.find_stacks(stacks);
        }
    });
    match need {
        StackNeed::None => {}
        StackNeed::Passing => drafts.iter_mut().for_each(|draft| draft.append_stacks(stacks)),
        StackNeed::Kept => drafts.iter_mut().for_each(|draft| draft.intern_stacks(stacks)),
    }
    drafts.into_iter().map(Draft::into_batch).collect()
}
