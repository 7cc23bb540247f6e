//! Formats output on all threads and writes it in order.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};

use rayon::prelude::*;

struct Turns<'out, W> {
    next: usize,
    out: &'out mut W,
    outcome: io::Result<()>,
}

/// Calls `format` for each piece from 0 up to `pieces`, and writes the results to `out` in that order.
///
/// Each thread writes its own buffer while that is still in its cache, so memory stays at one piece a thread.
/// Threads wait for each other here, so `format` must not use rayon.
pub fn write_in_order<W: Write + Send>(
    out: &mut W,
    pieces: usize,
    format: impl Fn(usize, &mut Vec<u8>) + Sync,
) -> io::Result<()> {
    let (unclaimed, turn_changed) = (AtomicUsize::new(0), Condvar::new());
    let turns = Mutex::new(Turns { next: 0, out, outcome: Ok(()) });
    (0..rayon::current_num_threads().min(pieces)).into_par_iter().with_max_len(1).for_each(|_| {
        let mut buffer = Vec::new();
        while let Some(piece) = Some(unclaimed.fetch_add(1, Ordering::Relaxed)).filter(|&piece| piece < pieces) {
            buffer.clear();
            let formatted = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| format(piece, &mut buffer)));
            let turns = turns.lock().and_then(|turns| turn_changed.wait_while(turns, |turns| turns.next != piece));
            let mut turns = turns.unwrap_or_else(std::sync::PoisonError::into_inner);
            if turns.outcome.is_ok() && formatted.is_ok() {
                turns.outcome = turns.out.write_all(&buffer);
            } else {
                unclaimed.store(pieces, Ordering::Relaxed);
            }
            // The turn passes on even after a panic, or the other threads would wait for ever.
            turns.next += 1;
            drop(turns);
            turn_changed.notify_all();
            formatted.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
    turns.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner).outcome
}
