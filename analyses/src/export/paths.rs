//! The call path of a sample, as every export shows it.

use std::ops::Range;

use foldhash::HashMap;

use crate::numbering::Numbering;
use crate::profile::{Call, FrameId, Frames, FunctionId, Id, Profile, StackId, TRUNCATED};

/// [`Profile::path`] in a form that is quick to compare.
#[derive(Clone, Copy)]
pub(crate) struct CallPath<'profile> {
    pub leaf: FrameId,
    /// Nearest first.
    pub callers: Frames<'profile>,
    pub is_truncated: bool,
}

impl<'profile> CallPath<'profile> {
    #[inline]
    pub fn new(profile: &'profile Profile, leaf: FrameId, stack: StackId) -> Self {
        Self { leaf, callers: profile.callers(leaf, stack), is_truncated: profile.stacks.end(stack).is_truncated() }
    }

    /// The frame that is `depth` calls above the leaf. There must be one.
    #[inline]
    pub fn frame_at(self, depth: usize) -> FrameId {
        depth.checked_sub(1).and_then(|depth| self.callers.get(depth)).unwrap_or(self.leaf)
    }

    /// Leaf first.
    #[inline]
    pub fn frames(self) -> impl DoubleEndedIterator<Item = FrameId> + Clone + 'profile {
        [self.leaf].into_iter().chain(self.callers.iter())
    }
}

/// How many paths ahead their rows are fetched.
const LOOKAHEAD: usize = 8;

/// The path of each of `items`, whose sampled frames and stacks `place` gives. They lie all over memory, so each is
/// fetched while those before it are worked on.
#[inline]
pub(crate) fn paths_of<'profile, Item>(
    profile: &'profile Profile,
    items: &[Item],
    place: impl Fn(&Item) -> (FrameId, StackId),
) -> impl Iterator<Item = CallPath<'profile>> {
    items.iter().enumerate().map(move |(index, item)| {
        let coming = |distance: usize| items.get(index + distance).map_or(StackId::default(), |item| place(item).1);
        profile.stacks.prefetch(coming(2 * LOOKAHEAD), coming(LOOKAHEAD));
        let (leaf, stack) = place(item);
        CallPath::new(profile, leaf, stack)
    })
}

/// Numbers the distinct call paths of samples, in the order of their first use.
#[derive(Default)]
pub(crate) struct PathIds {
    pub paths: Vec<(FrameId, StackId)>,
    /// Each stack's first leaf, which is nearly always its only one, and that path's id.
    by_stack: Vec<Option<(FrameId, u32)>>,
    others: HashMap<(FrameId, StackId), u32>,
}

impl PathIds {
    #[inline]
    pub fn id(&mut self, leaf: FrameId, stack: StackId) -> u32 {
        if stack.index() >= self.by_stack.len() {
            self.by_stack.resize(stack.index() + 1, None);
        }
        let mut add = || {
            self.paths.push((leaf, stack));
            (self.paths.len() - 1) as u32
        };
        match *self.by_stack[stack.index()].get_or_insert_with(|| (leaf, add())) {
            (first_leaf, id) if first_leaf == leaf => id,
            _ => *self.others.entry((leaf, stack)).or_insert_with(add),
        }
    }
}

/// What an export shows for each frame: a value for each call inlined there, and one for the frame's own function.
pub(crate) struct Steps<T> {
    of_frame: Vec<FrameSteps<T>>,
    /// The values of the frames that have several.
    several: Vec<T>,
    /// Stands for the missing callers of a stack that is cut off.
    truncated: T,
}

/// Most frames have one value, which then takes one read from memory.
struct FrameSteps<T> {
    only: T,
    /// Their stretch of [`Steps::several`], if they have more.
    several: Range<u32>,
}

impl<T: Copy> Steps<T> {
    pub fn new(truncated: T) -> Self {
        Self { of_frame: Vec::new(), several: Vec::new(), truncated }
    }

    /// Takes in the frames that are new since the last call. `step` also learns how deeply a call is inlined.
    pub fn catch_up(&mut self, profile: &Profile, mut step: impl FnMut(Call, u32) -> T) {
        for (id, frame) in
            (self.of_frame.len()..).map(FrameId::from_index).zip(profile.frames.since(self.of_frame.len()))
        {
            if frame.inlined.is_empty() {
                self.of_frame.push(FrameSteps { only: step(frame.call, 0), several: 0..0 });
                continue;
            }
            let (start, depths) = (self.several.len() as u32, (0..=frame.inlined.len() as u32).rev());
            self.several.extend(profile.calls(id).zip(depths).map(|(call, depth)| step(call, depth)));
            self.of_frame.push(FrameSteps { only: self.truncated, several: start..self.several.len() as u32 });
        }
    }

    /// Leaf first.
    #[inline]
    pub fn along<'a>(&'a self, path: CallPath<'a>) -> impl DoubleEndedIterator<Item = T> + 'a {
        let steps = path.frames().flat_map(|frame| self.at(frame).iter().copied());
        steps.chain(path.is_truncated.then_some(self.truncated))
    }

    /// Appends [`Self::along`] to `out`, a stretch of frames at a time.
    #[inline]
    pub fn append(&self, path: CallPath<'_>, out: &mut Vec<T>) {
        for frames in [&[path.leaf][..]].into_iter().chain(path.callers.slices()) {
            if self.several.is_empty() {
                out.extend(frames.iter().map(|frame| self.of_frame[frame.index()].only));
                continue;
            }
            for &frame in frames {
                match self.at(frame) {
                    &[only] => out.push(only),
                    several => out.extend_from_slice(several),
                }
            }
        }
        out.extend(path.is_truncated.then_some(self.truncated));
    }

    #[inline]
    pub fn at(&self, frame: FrameId) -> &[T] {
        let FrameSteps { only, several } = &self.of_frame[frame.index()];
        if several.is_empty() {
            return std::slice::from_ref(only);
        }
        &self.several[several.start as usize..several.end as usize]
    }
}

/// The names that functions go by, numbered, with equal ones sharing a number.
pub(crate) struct Labels {
    pub names: Numbering<String>,
    pub steps: Steps<u32>,
    of_function: Vec<u32>,
}

impl Default for Labels {
    fn default() -> Self {
        let mut names = Numbering::default();
        Self { steps: Steps::new(names.id(TRUNCATED)), names, of_function: Vec::new() }
    }
}

impl Labels {
    pub fn catch_up(&mut self, profile: &Profile) {
        let new = (self.of_function.len()..profile.functions.len()).map(FunctionId::from_index);
        self.of_function.extend(new.map(|function| self.names.id(&*profile.label(function))));
        self.steps.catch_up(profile, |call, _| self.of_function[call.function.index()]);
    }

    pub fn of(&self, function: FunctionId) -> u32 {
        self.of_function[function.index()]
    }
}
