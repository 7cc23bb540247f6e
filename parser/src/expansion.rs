//! Stops compressed data that expands further than any recording does, before it fills the memory or the disk.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::input::Stream;

/// Nothing shrinks better than empty stack dumps of 64 KB, and each of those leaves over ten bytes.
const MAX_RATIO: u64 = 8000;
const FREE_SIZE: u64 = 64 << 20;

/// Fails if the first `packed` bytes of a stream should not have given `unpacked` ones.
pub(crate) fn check(packed: u64, unpacked: u64) -> io::Result<()> {
    if unpacked.saturating_sub(FREE_SIZE) / MAX_RATIO <= packed {
        return Ok(());
    }
    Err(io::Error::new(
        io::ErrorKind::FileTooLarge,
        format!("it expands more than {MAX_RATIO} times, past the size limit"),
    ))
}

/// What `decode` makes of `packed`, for as long as that passes [`check`].
pub(crate) fn limited(packed: Stream, decode: impl FnOnce(Stream) -> io::Result<Stream>) -> io::Result<Stream> {
    let taken = Arc::new(AtomicU64::new(0));
    let given = taken.clone();
    let decoder = decode(Watched::boxed(packed, move |total| {
        given.store(total, Relaxed);
        Ok(())
    }))?;
    Ok(Watched::boxed(decoder, move |total| check(taken.load(Relaxed), total)))
}

/// A stream that tells after each read how many bytes it has given in all.
struct Watched<Watch> {
    stream: Stream,
    total: u64,
    watch: Watch,
}

impl<Watch: Fn(u64) -> io::Result<()> + Send + 'static> Watched<Watch> {
    fn boxed(stream: Stream, watch: Watch) -> Stream {
        Box::new(Self { stream, total: 0, watch })
    }
}

impl<Watch: Fn(u64) -> io::Result<()>> Read for Watched<Watch> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        self.total += length as u64;
        (self.watch)(self.total).map(|()| length)
    }
}
