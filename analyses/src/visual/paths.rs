//! Reads a profile's stacks as sequences of labels, without copying them.

use std::ops::Range;

use super::labels::{Label, LabelId, Labels};
use crate::profile::{FrameId, Frames, FunctionId, Id, Profile};
use crate::tally::Group;

/// The end of a stack at which a [`Path`] starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    /// The thread, then callers before their callees.
    #[default]
    RootFirst,
    /// The sampled function, then its callers, then the thread.
    LeafFirst,
}

/// The labels of one profile's frames.
pub struct Paths<'p> {
    profile: &'p Profile,
    direction: Direction,
    by_function: Vec<LabelId>,
    /// Each frame's stretch of `calls`.
    by_frame: Vec<Range<u32>>,
    /// The functions at each frame, in the order of `direction`.
    calls: Vec<LabelId>,
}

impl<'p> Paths<'p> {
    /// Adds `label` of each function to `labels`. Functions with equal labels are merged.
    pub fn new(
        profile: &'p Profile,
        direction: Direction,
        labels: &mut Labels,
        label: impl Fn(FunctionId) -> Label,
    ) -> Self {
        let by_function: Vec<LabelId> = profile.functions.entries().map(|(id, _)| labels.intern(label(id))).collect();
        let mut calls = Vec::with_capacity(profile.frames.len());
        let add_frame = |frame| {
            let start = calls.len();
            calls.extend(profile.calls(FrameId::from_index(frame)).map(|call| by_function[call.function.index()]));
            if direction == Direction::RootFirst {
                calls[start..].reverse();
            }
            start as u32..calls.len() as u32
        };
        let by_frame = (0..profile.frames.len()).map(add_frame).collect();
        Self { profile, direction, by_function, by_frame, calls }
    }

    /// The label of a function.
    pub fn label(&self, function: FunctionId) -> LabelId {
        self.by_function[function.index()]
    }

    /// The path of a group's samples, below `thread` if there is one.
    pub fn of<K>(&self, group: &Group<K>, thread: Option<LabelId>) -> Path<'_> {
        let callers = self.profile.callers(group.frame, group.stack);
        // As in the report: a chain of frame pointers tends to end in words that are no addresses at all.
        let is_mapped = |frame: FrameId| self.profile.frames[frame].call.function != FunctionId::default();
        let outermost = (0..callers.len()).rfind(|&depth| callers.get(depth).is_some_and(is_mapped));
        Path {
            paths: self,
            callers,
            depths: 0..outermost.map_or(0, |depth| depth as u32 + 1),
            calls: 0..0,
            leaf: group.frame,
            thread: thread.unwrap_or(LabelId::ALL),
            has_leaf: true,
            has_thread: thread.is_some(),
            is_truncated: self.profile.stacks.end(group.stack).is_truncated(),
        }
    }
}

/// What is left of one stack. A tree is built by moving millions of these about, so it is kept small.
#[derive(Clone)]
pub struct Path<'a> {
    paths: &'a Paths<'a>,
    callers: Frames<'a>,
    /// Those of `callers` that are left.
    depths: Range<u32>,
    /// The rest of the current frame's functions.
    calls: Range<u32>,
    leaf: FrameId,
    thread: LabelId,
    has_leaf: bool,
    has_thread: bool,
    is_truncated: bool,
}

impl Path<'_> {
    #[inline]
    fn take_leaf(&mut self) -> Option<FrameId> {
        std::mem::take(&mut self.has_leaf).then_some(self.leaf)
    }

    #[inline]
    fn take_caller(&mut self, take: impl FnOnce(&mut Range<u32>) -> Option<u32>) -> Option<FrameId> {
        self.callers.get(take(&mut self.depths)? as usize)
    }

    #[inline]
    fn take_thread(&mut self) -> Option<LabelId> {
        std::mem::take(&mut self.has_thread).then_some(self.thread)
    }

    #[inline]
    fn take_truncation(&mut self) -> Option<LabelId> {
        std::mem::take(&mut self.is_truncated).then_some(LabelId::TRUNCATED)
    }

    #[inline]
    fn next_call(&mut self, next_frame: impl FnOnce(&mut Self) -> Option<FrameId>) -> Option<LabelId> {
        if self.calls.is_empty() {
            self.calls = self.paths.by_frame[next_frame(self)?.index()].clone();
        }
        self.calls.next().map(|call| self.paths.calls[call as usize])
    }
}

impl Iterator for Path<'_> {
    type Item = LabelId;

    #[inline]
    fn next(&mut self) -> Option<LabelId> {
        match self.paths.direction {
            Direction::RootFirst => self
                .take_thread()
                .or_else(|| self.take_truncation())
                .or_else(|| self.next_call(|path| path.take_caller(Range::next_back).or_else(|| path.take_leaf()))),
            Direction::LeafFirst => self
                .next_call(|path| path.take_leaf().or_else(|| path.take_caller(Range::next)))
                .or_else(|| self.take_truncation())
                .or_else(|| self.take_thread()),
        }
    }
}
