//! Merges the paths that read the same, and sorts the rest from the root.

use std::cmp::Ordering;

use foldhash::HashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::paths::{CallPath, Steps};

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
        let hash = |room: &mut Vec<u32>, item: &Item| {
            let (root, path) = path(item);
            room.clear();
            steps.append(path, room);
            xxh3_128_with_seed(bytemuck::cast_slice(room), root.into())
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
