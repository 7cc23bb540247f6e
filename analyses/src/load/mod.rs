//! From a recording's records to a profile.
//!
//! Each run of records goes through these steps, while the reader works ahead on the next runs:
//! 1. `replay`, serial and thin: applies side records, and notes each sample's thread and address spaces.
//! 2. `draft`, parallel: decodes and unwinds samples, and finds their frames in the table, which it only reads.
//! 3. `frames` and `naming`: add the new frames in sample order, and name them in parallel.
//! 4. `draft` again: completes the ids, and finds the stacks; the new ones are added in sample order.
//!
//! Only serial steps hand out ids, so the profile is the same for any number of threads.

mod callchain;
mod draft;
mod frames;
mod naming;
mod replay;
mod sources;
mod threads;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use perfdig_parser::{Header, Progress, Reader, Run};
use perfdig_symbolizer::{Binary, BinaryKind, Machine, Places};
use rayon::prelude::*;

use self::draft::{Draft, Worker};
use self::frames::FrameTable;
use self::naming::Namer;
use self::replay::Replay;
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

    fn stream(self: Box<Self>, needs: &Needs, unnamed: Unnamed, delivery: &mut Delivery<'_>) -> Result<Profile, Error> {
        let Self { path, mut reader, places } = *self;
        let mut loader = Loader::new(reader.header(), places, needs, unnamed);
        let unreadable = |cause| Error::read(&path, cause);
        while let Some(run) = reader.next_run().map_err(unreadable)? {
            let (progress, is_loaded) = (reader.progress(), AtomicBool::new(false));
            let load = || {
                let outcome = loader.load(&run, delivery, progress);
                is_loaded.store(true, Ordering::Relaxed);
                outcome
            };
            let read = || {
                let mut has_work = true;
                while has_work && !is_loaded.load(Ordering::Relaxed) {
                    has_work = reader.work_ahead()?;
                }
                Ok(())
            };
            let (loaded, read) = rayon::join(load, read);
            loaded.and(read.map_err(unreadable))?;
        }
        Ok(loader.finish(&reader))
    }
}

struct Loader<'needs> {
    needs: &'needs Needs,
    profile: Profile,
    replay: Replay,
    frames: FrameTable,
    namer: Namer,
    /// Workers that no thread is using. They keep their caches from run to run.
    idle_workers: Mutex<Vec<Worker>>,
}

impl<'needs> Loader<'needs> {
    fn new(header: &Arc<Header>, places: Places, needs: &'needs Needs, unnamed: Unnamed) -> Self {
        Self {
            needs,
            profile: Profile::new(header.clone()),
            replay: Replay::new(Machine::new(places), needs),
            frames: FrameTable::default(),
            namer: Namer::new(needs, unnamed),
            idle_workers: Mutex::default(),
        }
    }

    fn set_header(&mut self, header: &Arc<Header>) {
        self.profile.header = header.clone();
        self.profile.totals.events.resize(header.events.len(), EventTotals::default());
    }

    fn load(&mut self, run: &Run, delivery: &mut Delivery<'_>, progress: Progress) -> Result<(), Error> {
        self.set_header(run.header());
        let shares = self.replay.run(run, &mut self.profile);
        self.replay.machine.update_kernel_maps(&mut self.profile.kernel_maps);
        let mut drafts: Vec<Draft> =
            shares.into_par_iter().with_max_len(1).map(|share| self.draft(run, share)).collect();
        let known_frames = self.profile.frames.len();
        for draft in &mut drafts {
            draft.add_frames(&mut self.frames, &self.replay.machine, &mut self.profile);
            self.replay.unreadable_records += draft.unreadable_records;
        }
        let mut stacks = std::mem::take(&mut self.profile.stacks);
        if self.needs.stacks == StackNeed::Passing {
            stacks = Stacks::default();
        }
        let ((), mut batches) = rayon::join(
            || self.namer.name_frames(&mut self.profile, known_frames),
            || complete(drafts, &mut stacks, self.needs.stacks),
        );
        self.profile.stacks = stacks;
        delivery.deliver(&mut self.profile, &mut batches, progress)
    }

    fn draft(&self, run: &Run, share: replay::Share) -> Draft {
        let idle_workers = || self.idle_workers.lock().expect("nothing panics under this lock");
        let worker = idle_workers().pop();
        let mut worker = worker.unwrap_or_else(|| Worker::new(run.header()));
        let draft = worker.draft(run, share, self.needs, &self.frames, &self.replay.machine);
        idle_workers().push(worker);
        draft
    }

    fn finish(mut self, reader: &Reader) -> Profile {
        self.set_header(reader.header());
        let Self { mut profile, replay, .. } = self;
        profile.statistics = reader.statistics().clone();
        profile.statistics.unreadable_records += replay.unreadable_records;
        profile.remarks.extend(replay.machine.places().notes());
        profile.remarks.extend(self.namer.corrupt_debug_information(&profile));
        let is_jit_dump = |binary: &&Arc<Binary>| matches!(binary.identity().kind, BinaryKind::JitDump { .. });
        for binary in replay.machine.binaries().iter().filter(is_jit_dump) {
            let path = String::from_utf8_lossy(&binary.identity().path);
            profile.remarks.extend(binary.jit_code().into_iter().flat_map(|jit| jit.notes(&path)));
        }
        profile.machine = Some(replay.machine);
        profile
    }
}

/// Gives the drafts their final frame and stack ids.
fn complete(mut drafts: Vec<Draft>, stacks: &mut Stacks, need: StackNeed) -> Vec<Batch> {
    let known = (need == StackNeed::Kept).then_some(&*stacks);
    drafts.par_iter_mut().for_each(|draft| draft.complete_frames(known));
    drafts.iter_mut().for_each(|draft| draft.add_stacks(stacks));
    drafts.into_par_iter().map(Draft::into_batch).collect()
}
