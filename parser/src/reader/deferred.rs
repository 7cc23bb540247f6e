//! Completes call chains whose user part the kernel put off until the thread left the kernel.
//!
//! A sample that waits holds back all later records, so that it keeps its place in time and is resolved against the
//! maps of its own moment. It is then rewritten as if its chain had been whole.

use std::collections::VecDeque;
use std::io;

use foldhash::HashMap;

use super::RUN_RECORDS;
use super::blocks::Blocks;
use super::entry::Entry;
use crate::cursor::{Endian, Words};
use crate::header::Header;
use crate::record::RecordKind;
use crate::sample::{Sample, context};
use crate::side::SideRecord;

/// Past this many held records, the oldest sample goes on without its user part.
const HOLD_LIMIT: usize = 1 << 21;

struct Held {
    entry: Entry,
    is_waiting: bool,
}

#[derive(Default)]
pub(super) struct Deferred {
    held: VecDeque<Held>,
    /// How many records have left `held`.
    released: usize,
    /// For each thread, its waiting samples' serial numbers and cookies.
    waiting: HashMap<i32, Vec<(usize, u64)>>,
}

impl Deferred {
    /// Takes the next records in, and returns those that no longer wait.
    pub fn complete(
        &mut self,
        entries: Vec<Entry>,
        at_end: bool,
        header: &Header,
        blocks: &mut Blocks,
    ) -> io::Result<Vec<Entry>> {
        let (mut rewritten, mut replaced) = (Vec::new(), Vec::new());
        for entry in entries {
            let record = blocks.record(&entry);
            let cookie = if entry.kind() == RecordKind::SAMPLE { cookie(&entry, header, blocks) } else { None };
            if let Some(cookie) = cookie {
                self.waiting.entry(entry.tid).or_default().push((self.released + self.held.len(), cookie));
            } else if matches!(entry.kind(), RecordKind::CALLCHAIN_DEFERRED | RecordKind::EXIT) {
                let user_part = record.side(header.endian);
                for (serial, wanted) in self.waiting.remove(&entry.tid).unwrap_or_default() {
                    let Some(held) = serial.checked_sub(self.released).map(|index| &mut self.held[index]) else {
                        continue;
                    };
                    held.is_waiting = false;
                    if let Ok(SideRecord::DeferredCallchain { cookie, addresses }) = user_part
                        && cookie == wanted
                    {
                        replaced.push(held.entry.block);
                        held.entry = rewrite(held.entry, addresses, header, blocks, &mut rewritten);
                    }
                }
            }
            self.held.push_back(Held { entry, is_waiting: cookie.is_some() });
        }
        if !replaced.is_empty() {
            let block = blocks.add(rewritten.into(), true)?;
            blocks.hold(block, replaced.len() as u32 - 1);
            replaced.into_iter().for_each(|block| blocks.release(block, 1));
        }
        let overdue = if at_end { self.held.len() } else { self.held.len().saturating_sub(HOLD_LIMIT) };
        let free = overdue + self.held.range(overdue..).take_while(|held| !held.is_waiting).count();
        let count = free.min(2 * RUN_RECORDS);
        self.released += count;
        Ok(self.held.drain(..count).map(|held| held.entry).collect())
    }
}

fn split<'data>(
    entry: &Entry,
    header: &'data Header,
    blocks: &'data Blocks,
) -> Option<(&'data [u8], Words<'data>, &'data [u8])> {
    let event = Some(&header.events[entry.event as usize]).filter(|event| event.attr.defers_callchain())?;
    Sample::new(event, blocks.record(entry).body, header.endian).split_at_callchain().ok()
}

fn cookie(entry: &Entry, header: &Header, blocks: &Blocks) -> Option<u64> {
    let mut from_the_end = split(entry, header, blocks)?.1.iter().rev();
    from_the_end.next().filter(|_| from_the_end.next() == Some(context::USER_DEFERRED))
}

/// Appends the sample to `out`, which becomes the next block, with `user_part` in place of its cookie.
fn rewrite(entry: Entry, user_part: Words<'_>, header: &Header, blocks: &Blocks, out: &mut Vec<u8>) -> Entry {
    let (before, chain, after) = split(&entry, header, blocks).expect("a sample waits only if it has a cookie");
    let encode = |word: u64| if header.endian == Endian::Big { word.to_be_bytes() } else { word.to_le_bytes() };
    let kernel_part = &chain.bytes()[..(chain.len() - 2) * 8];
    let count = encode((chain.len() - 1 + user_part.len()) as u64);
    let offset = out.len();
    for piece in [before, &count, kernel_part, &encode(context::USER), user_part.bytes(), after] {
        out.extend_from_slice(piece);
    }
    entry.moved(blocks.next_number(), offset, out.len() - offset)
}
