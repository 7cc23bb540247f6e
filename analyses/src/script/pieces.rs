//! Cuts batches into pieces that threads can format on their own.

use std::ops::Range;

use super::TimeOrigin;
use crate::profile::{Batch, Profile, SideEvent};

/// About this much text stays in a core's cache until it is written.
const PIECE_BYTES: usize = 384 << 10;
const LINE_BYTES: usize = 100;
const BRANCH_BYTES: usize = 40;

/// Turns the times of successive lines into the ones to print.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    origin: TimeOrigin,
    reference: Option<u64>,
}

impl Clock {
    pub fn new(origin: TimeOrigin) -> Self {
        Self { origin, reference: None }
    }

    #[inline]
    pub fn advance(&mut self, time: Option<u64>) -> u64 {
        let Some(time) = time.filter(|&time| time != 0) else { return 0 };
        let reference = match self.origin {
            TimeOrigin::Clock => None,
            TimeOrigin::FirstLine => Some(*self.reference.get_or_insert(time)),
            TimeOrigin::PreviousLine => self.reference.replace(time).or(Some(time)),
        };
        time.saturating_sub(reference.unwrap_or(0))
    }
}

/// What a line takes over from those before it.
#[derive(Clone, Copy)]
pub(super) struct Carry {
    pub clock: Clock,
    /// Each data source is padded to the widest so far.
    pub source_width: usize,
}

/// Consecutive samples and the other records among them.
pub(super) struct Piece<'run> {
    pub batch: &'run Batch,
    rows: Range<usize>,
    side: &'run [SideEvent],
    /// As it stands before the first line.
    pub carry: Carry,
}

/// What one line is about.
pub(super) enum Item<'run> {
    Sample(usize),
    Side(&'run SideEvent),
}

impl<'run> Piece<'run> {
    #[inline]
    pub fn items(&self) -> impl Iterator<Item = Item<'run>> + use<'run> {
        let (mut rows, mut side) = (self.rows.clone(), self.side.iter().peekable());
        std::iter::from_fn(move || match side.next_if(|side| side.position as usize <= rows.start) {
            Some(side) => Some(Item::Side(side)),
            None => rows.next().map(Item::Sample),
        })
    }
}

/// The pieces, and how many stack entries they hold. `pass` moves the carry past a piece.
pub(super) fn cut<'run>(
    profile: &Profile,
    batches: &'run [Batch],
    carry: &mut Carry,
    pass: impl Fn(&Piece<'_>, &mut Carry),
) -> (Vec<Piece<'run>>, usize) {
    let (mut pieces, mut entries) = (Vec::new(), 0);
    for batch in batches {
        let count = batch.samples.len();
        let depth: usize = batch.samples.iter().map(|sample| profile.stacks.frames(sample.stack).len()).sum();
        entries += depth;
        let bytes = (count + depth) * LINE_BYTES + batch.branches.values().len() * BRANCH_BYTES;
        let step = count.div_ceil(bytes.div_ceil(PIECE_BYTES).max(1)).max(1);
        let mut side = &batch.side[..];
        for start in (0..count.max(1)).step_by(step) {
            let end = count.min(start + step);
            let own = side.partition_point(|side| side.position as usize <= end);
            let piece = Piece { batch, rows: start..end, side: &side[..own], carry: *carry };
            side = &side[own..];
            pass(&piece, carry);
            pieces.push(piece);
        }
    }
    (pieces, entries)
}
