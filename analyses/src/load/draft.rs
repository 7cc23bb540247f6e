//! A batch whose new frames and stacks still lack their ids, and the steps that give it those.

use perfdig_symbolizer::Machine;
use perfdig_symbolizer::unwind::StackEnd;

use super::finder::{Answers, KEYS_AHEAD, complete};
use super::frames::{FrameKey, FrameTable};
use super::naming::{Found, Lookup, Namer};
use crate::profile::{Batch, FrameId, Profile, SampleColumns, StackHash, StackId, Stacks};

/// The stack of one sample. Its frames follow those of the stack before.
pub(super) struct DraftStack {
    pub row: u32,
    pub length: u32,
    pub end: StackEnd,
}

#[derive(Default)]
pub(super) struct Draft {
    pub unreadable_records: u64,
    pub rows: SampleColumns,
    /// All but the samples.
    pub batch: Batch,
    pub answers: Answers,
    /// What is at each address that the table lacked, and the frames that those got.
    found: Vec<Found>,
    new_frames: Vec<FrameId>,
    pub stacks: Vec<DraftStack>,
    pub stack_frames: Vec<FrameId>,
    /// Filled in if equal stacks are to share an id.
    hashes: Vec<StackHash>,
}

impl Draft {
    pub fn new(rows: SampleColumns) -> Self {
        Self { rows, ..Self::default() }
    }

    /// Parallel: finds the functions at the new addresses.
    pub fn look_up(&mut self, lookup: Lookup, machine: &Machine) {
        self.found = self.answers.new_keys.iter().map(|key| lookup.find(key, machine)).collect();
    }

    /// Serial: gets frames for the new addresses.
    pub fn add_frames(&mut self, table: &mut FrameTable, machine: &Machine, namer: &mut Namer, profile: &mut Profile) {
        let (keys, found) = (std::mem::take(&mut self.answers.new_keys), std::mem::take(&mut self.found));
        let add = |(index, (&key, found)): (usize, _)| {
            keys.get(index + KEYS_AHEAD).inspect(|coming: &&FrameKey| table.prefetch(coming));
            table.add(key, found, machine, namer, profile)
        };
        self.new_frames = keys.iter().zip(found).enumerate().map(add).collect();
    }

    /// Parallel: puts those frames in place.
    pub fn complete_frames(&mut self) {
        let Self { rows, batch, stack_frames, new_frames, answers: Answers { frames: answers, .. }, .. } = self;
        complete(answers.iter_mut(), new_frames);
        complete(rows.frame.iter_mut(), answers);
        complete(stack_frames.iter_mut(), answers);
        complete(batch.details.iter_mut().map(|detail| &mut detail.data_frame), answers);
        complete(batch.branches.values_mut().iter_mut().flat_map(|it| [&mut it.from, &mut it.to]), answers);
    }

    /// Parallel: takes the ids of the stacks that `known` has. A loop of nothing but lookups waits for many at once.
    pub fn find_stacks(&mut self, known: &Stacks) {
        self.hashes =
            with_frames(&self.stacks, &self.stack_frames).map(|(it, all)| StackHash::of(all, it.end)).collect();
        for (stack, &hash) in self.stacks.iter().zip(&self.hashes) {
            self.rows.stack[stack.row as usize] = known.find(hash).unwrap_or_default();
        }
    }

    /// Serial: gets ids for the other stacks.
    pub fn intern_stacks(&mut self, stacks: &mut Stacks) {
        for ((stack, frames), &hash) in with_frames(&self.stacks, &self.stack_frames).zip(&self.hashes) {
            let id = &mut self.rows.stack[stack.row as usize];
            if *id == StackId::default() {
                *id = stacks.intern_hashed(hash, frames, stack.end);
            }
        }
    }

    /// Serial: gives each stack an id of its own.
    pub fn append_stacks(&mut self, stacks: &mut Stacks) {
        let lengths = self.stacks.iter().map(|stack| (stack.length, stack.end));
        let first = stacks.append(std::mem::take(&mut self.stack_frames), lengths);
        self.stacks.iter().zip(first.0..).for_each(|(stack, id)| self.rows.stack[stack.row as usize] = StackId(id));
    }

    pub fn into_batch(self) -> Batch {
        Batch { samples: self.rows.finish(), ..self.batch }
    }
}

fn with_frames<'draft>(
    stacks: &'draft [DraftStack],
    mut frames: &'draft [FrameId],
) -> impl Iterator<Item = (&'draft DraftStack, &'draft [FrameId])> {
    stacks.iter().map(move |stack| (stack, frames.split_off(..stack.length as usize).unwrap_or_default()))
}
