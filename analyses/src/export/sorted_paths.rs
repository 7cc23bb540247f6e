//! Merges the paths that read the same, and sorts the rest from the root.

use std::cmp::Ordering;

use foldhash::HashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::paths::{CallPath, Steps};
use crate::profile::FrameId;

/// How many items are hashed ahead of being merged.
const ITEMS_AT_ONCE: usize = 64 << 10;

/// A path below a root of the caller's, such as a thread.
type Rooted<'profile> = (u32, CallPath<'profile>);

pub(crate) struct SortedPaths<'profile> {
    /// One for each distinct sequence of root and steps, in the order of those.
    pub paths: Vec<Rooted<'profile>>,
    /// Where each item's path is among them.
    pub positions: Vec<u32>,
}

impl<'profile> SortedPaths<'profile> {
    /// Many addresses lie in one function, so merging first leaves far less to sort. Paths are told apart by 128 bits
    /// of hash, which spares a second walk of each.
    pub fn new<Item: Sync>(
        steps: &Steps<u32>,
        items: &[Item],
        path: impl Fn(&Item) -> Rooted<'profile> + Sync,
    ) -> Self {
        let hash = |bytes: &mut Vec<u8>, item: &Item| {
            let (root, path) = path(item);
            bytes.clear();
            steps.along(path).for_each(|step| bytes.extend_from_slice(&step.to_le_bytes()));
            xxh3_128_with_seed(bytes, root.into())
        };
        let (mut distinct, mut numbers, mut positions) =
            (Vec::new(), HashMap::default(), Vec::with_capacity(items.len()));
        for items in items.chunks(ITEMS_AT_ONCE) {
            let hashes: Vec<u128> = items.par_iter().with_min_len(1024).map_init(Vec::new, hash).collect();
            positions.extend(items.iter().zip(hashes).map(|(item, hash)| {
                *numbers.entry(hash).or_insert_with(|| {
                    distinct.push((path(item), distinct.len() as u32));
                    (distinct.len() - 1) as u32
                })
            }));
        }
        drop(numbers);
        distinct.par_sort_unstable_by(|&((left_root, left), _), &((right_root, right), _)| {
            left_root.cmp(&right_root).then_with(|| compare(steps, left, right))
        });
        let mut places = vec![0; distinct.len()];
        distinct.iter().zip(0..).for_each(|(&(_, number), place)| places[number as usize] = place);
        positions.iter_mut().for_each(|number| *number = places[*number as usize]);
        Self { paths: distinct.into_iter().map(|(path, _)| path).collect(), positions }
    }
}

/// Deep stacks share most of their frames, so those are skipped in blocks before any step is looked at.
fn compare<'a>(steps: &Steps<u32>, mut left: CallPath<'a>, mut right: CallPath<'a>) -> Ordering {
    if left.is_truncated == right.is_truncated {
        (left.is_truncated, right.is_truncated) = (false, false);
        loop {
            skip_equal::<8>(&mut left.callers, &mut right.callers);
            skip_equal::<1>(&mut left.callers, &mut right.callers);
            let Some(((&ours, our_rest), (&theirs, their_rest))) =
                left.callers.split_last().zip(right.callers.split_last())
            else {
                break;
            };
            match (steps.at(ours), steps.at(theirs)) {
                ([ours], [theirs]) if ours == theirs => (left.callers, right.callers) = (our_rest, their_rest),
                ([.., ours], [.., theirs]) if ours != theirs => return ours.cmp(theirs),
                _ => break,
            }
        }
    }
    steps.along(left).rev().cmp(steps.along(right).rev())
}

#[inline]
fn skip_equal<const BLOCK: usize>(left: &mut &[FrameId], right: &mut &[FrameId]) {
    while let (Some((left_rest, ours)), Some((right_rest, theirs))) =
        (left.split_last_chunk::<BLOCK>(), right.split_last_chunk::<BLOCK>())
        && ours.iter().zip(theirs).fold(0, |bits, (ours, theirs)| bits | (ours.0 ^ theirs.0)) == 0
    {
        (*left, *right) = (left_rest, right_rest);
    }
}
