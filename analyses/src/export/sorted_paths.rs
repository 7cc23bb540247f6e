//! Sorts paths from the root, which also brings together those that read the same.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::paths::{CallPath, Steps};

/// A path below a root of the caller's, such as a thread, and the caller's number for it.
#[derive(Clone, Copy)]
pub(crate) struct Rooted<'profile> {
    pub root: u32,
    pub path: CallPath<'profile>,
    pub number: u32,
}

impl Rooted<'_> {
    #[inline]
    pub fn compare(&self, other: &Self, steps: &Steps<u32>) -> Ordering {
        self.root.cmp(&other.root).then_with(|| compare(steps, self.path, other.path))
    }
}

pub(crate) fn sort(paths: &mut [Rooted<'_>], steps: &Steps<u32>) {
    paths.par_sort_unstable_by(|left, right| left.compare(right, steps));
}

/// Deep stacks share most of their frames, so those are skipped before any step is looked at.
fn compare<'a>(steps: &Steps<u32>, mut left: CallPath<'a>, mut right: CallPath<'a>) -> Ordering {
    if left.is_truncated != right.is_truncated {
        return steps.along(left).rev().cmp(steps.along(right).rev());
    }
    (left.callers, right.callers) = left.callers.without_shared_blocks(right.callers);
    let (mut our_depth, mut their_depth) = (left.callers.len() + 1, right.callers.len() + 1);
    let (mut ours, mut theirs): (&[u32], &[u32]) = (&[], &[]);
    loop {
        if ours.is_empty() && our_depth > 0 {
            our_depth -= 1;
            ours = steps.at(left.frame_at(our_depth));
        }
        if theirs.is_empty() && their_depth > 0 {
            their_depth -= 1;
            theirs = steps.at(right.frame_at(their_depth));
        }
        match (ours.split_off_last(), theirs.split_off_last()) {
            (Some(ours), Some(theirs)) if ours == theirs => {}
            (ours, theirs) => return ours.cmp(&theirs),
        }
    }
}
