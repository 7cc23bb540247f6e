//! The one zstd stream that runs through all compressed records of a part.

use std::collections::VecDeque;
use std::io;

use bytes::{Buf, Bytes};
use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use super::entry::Entry;
use super::source::Window;
use crate::expansion;

/// Small enough to be framed while it is still in the processor's cache.
const WINDOW: usize = 1 << 20;

enum Input {
    Payload(Bytes),
    /// A plain record that stands between compressed ones.
    Plain(Entry),
}

/// A plain record, with the length that the window had when the stream reached it.
pub(super) type Mark = (usize, Entry);

#[derive(Default)]
pub(super) struct Decompressor {
    decoder: Option<Decoder<'static>>,
    inputs: VecDeque<Input>,
    /// The start of a record that the last window cut in two.
    unread: Bytes,
    offset: u64,
    packed_bytes: u64,
    unpacked_bytes: u64,
    /// No payload decodes without those before it, so one fault ends the stream.
    is_broken: bool,
    fault: Option<io::Error>,
}

impl Decompressor {
    pub fn push_payload(&mut self, payload: Bytes) {
        self.inputs.push_back(Input::Payload(payload));
    }

    pub fn push_plain(&mut self, entry: Entry) {
        self.inputs.push_back(Input::Plain(entry));
    }

    pub fn has_input(&self) -> bool {
        !self.inputs.is_empty() || self.fault.is_some()
    }

    pub fn unread_bytes(&self) -> u64 {
        if self.is_broken { 0 } else { self.unread.len() as u64 }
    }

    /// Decodes the next window. A fault is returned once, after the window that holds what came before it.
    pub fn next_window(&mut self) -> io::Result<(Window, Vec<Mark>)> {
        self.fault.take().map_or(Ok(()), Err)?;
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            empty => empty.insert(Decoder::new()?),
        };
        let (mut buffer, mut marks) = (Vec::with_capacity(self.unread.len() * 2 + WINDOW), Vec::new());
        buffer.extend_from_slice(&self.unread);
        while buffer.len() < buffer.capacity()
            && let Some(input) = self.inputs.front_mut()
        {
            match input {
                Input::Plain(entry) => marks.push((buffer.len(), *entry)),
                Input::Payload(_) if self.is_broken => {}
                Input::Payload(payload) => {
                    let (mut source, filled) = (InBuffer::around(payload), buffer.len());
                    let outcome = decoder.run(&mut source, &mut OutBuffer::around_pos(&mut buffer, filled));
                    self.packed_bytes += source.pos() as u64;
                    self.unpacked_bytes += (buffer.len() - filled) as u64;
                    self.fault = outcome.and(expansion::check(self.packed_bytes, self.unpacked_bytes)).err();
                    self.is_broken = self.fault.is_some();
                    payload.advance(source.pos());
                    // With a full buffer the decoder may hold more, even after it has taken the whole payload.
                    if !payload.is_empty() || buffer.len() == buffer.capacity() {
                        continue;
                    }
                }
            }
            self.inputs.pop_front();
        }
        Ok((Window { bytes: buffer.into(), offset: self.offset, on_heap: true, ends_part: false }, marks))
    }

    /// Notes that the first `length` bytes of `window` were whole records.
    pub fn consume(&mut self, window: &Window, length: usize) {
        self.unread = window.bytes.slice(length.min(window.bytes.len())..);
        self.offset += length as u64;
    }
}
