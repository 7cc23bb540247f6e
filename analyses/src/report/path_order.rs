//! Sorts groups so that paths with a common start are neighbours.
//!
//! A sort that compares whole paths waits for memory at each comparison. This one copies a few units of each path next
//! to its group, sorts by those, and fetches more only for the groups that tie.

use rayon::prelude::*;

use super::collect::Group;
use super::paths::{Paths, Unit};

/// The units that are compared at a time. Their number follows them, so that a path comes before its continuations.
const PIECE_UNITS: usize = 7;
/// The paths of so few groups fit the processor's cache.
const FEW_GROUPS: usize = 16;
/// Bounds the recursion.
const DEEPEST_PIECE: usize = 64 * PIECE_UNITS;
const PARALLEL_GROUPS: usize = 1 << 13;

type Piece = [u64; 2];

/// Any order of units will do.
pub(super) fn sort(groups: &mut [Group], paths: &Paths) {
    let mut keyed: Vec<(Piece, Group)> =
        groups.par_iter().with_min_len(PARALLEL_GROUPS).map(|&it| ([0; 2], it)).collect();
    sort_from(0, &mut keyed, paths);
    groups.iter_mut().zip(keyed).for_each(|(place, (_, group))| *place = group);
}

#[inline]
fn piece(units: &[Unit]) -> Piece {
    let unit = |index: usize| u64::from(units.get(index).copied().unwrap_or(0));
    let length = units.len().min(PIECE_UNITS) as u64;
    [unit(0) << 48 | unit(1) << 32 | unit(2) << 16 | unit(3), unit(4) << 48 | unit(5) << 32 | unit(6) << 16 | length]
}

/// The paths agree before `depth`.
fn sort_from(depth: usize, keyed: &mut [(Piece, Group)], paths: &Paths) {
    let rest = |group: &Group| &paths.get(group.path)[depth..];
    if keyed.len() <= FEW_GROUPS || depth >= DEEPEST_PIECE {
        return keyed.sort_unstable_by_key(|(_, group)| rest(group));
    }
    let fetch = |(key, group): &mut (Piece, Group)| *key = piece(rest(group));
    let as_number = |&([high, low], _): &(Piece, Group)| u128::from(high) << 64 | u128::from(low);
    let is_tie = |left: &(Piece, Group), right: &(Piece, Group)| left.0 == right.0;
    let go_on = |ties: &mut [(Piece, Group)]| {
        if ties.len() > 1 && ties[0].0[1] as Unit == PIECE_UNITS as Unit {
            sort_from(depth + PIECE_UNITS, ties, paths);
        }
    };
    if keyed.len() < PARALLEL_GROUPS {
        keyed.iter_mut().for_each(fetch);
        keyed.sort_unstable_by_key(as_number);
        keyed.chunk_by_mut(is_tie).for_each(go_on);
    } else {
        keyed.par_iter_mut().for_each(fetch);
        keyed.par_sort_unstable_by_key(as_number);
        keyed.par_chunk_by_mut(is_tie).for_each(go_on);
    }
}

#[test]
fn the_order_is_that_of_whole_paths() {
    use super::paths::PathTable;
    let (mut random, table) = (fastrand::Rng::with_seed(4), PathTable::default());
    let mut group = |index: usize| {
        let shared = [0, 6, 7, 8, DEEPEST_PIECE + 1][index % 5];
        let units: Vec<Unit> =
            (0..shared + random.usize(..16)).map(|at| if at < shared { 1 } else { random.u16(..2) }).collect();
        Group { path: table.intern(&units), ..Group::default() }
    };
    let mut groups: Vec<Group> = (0..2 * PARALLEL_GROUPS).map(&mut group).collect();
    let paths = table.finish();
    let mut expected: Vec<&[Unit]> = groups.iter().map(|group| paths.get(group.path)).collect();
    expected.sort();
    sort(&mut groups, &paths);
    assert!(groups.iter().map(|group| paths.get(group.path)).eq(expected));
}
