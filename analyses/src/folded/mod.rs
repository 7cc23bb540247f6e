//! Folded stacks, written and read: a line for each stack, as in `thread;main;parse 1250`.

mod read;
mod write;

use perfdig_parser::Event;
pub(crate) use read::{PEEK_SIZE, open, recognizes, take_weight_of_period};
pub(crate) use write::{word, write};

/// The attr type of the one event of folded text. No PMU has this number.
const EVENT_KIND: u32 = u32::MAX;

/// Whether the stacks of `event` have the thread's name as their root frame already, so that a view must not add it.
///
/// Folded text does not say whether a line starts with a thread or with a function, so its first name is both.
pub fn stacks_include_thread(event: &Event) -> bool {
    event.attr.kind == EVENT_KIND
}
