//! Prints payloads.

use super::{Field, Tracepoint};
use crate::profile::{Batch, EventId, Profile};
use crate::script::put::Put;

/// The names of the kernel addresses in payloads.
#[derive(Default)]
pub struct KernelSymbols;

impl KernelSymbols {
    /// Looks up the addresses that the printers will name in these batches.
    pub fn catch_up<'p>(&mut self, _: &Profile, _: &[Batch], _: impl Fn(EventId) -> Option<&'p Printer> + Sync) {}
}

/// Turns the payloads of one tracepoint into text.
pub struct Printer(Vec<(String, Field)>);

impl Printer {
    /// Compiles the tracepoint's format.
    pub fn new(tracepoint: Tracepoint<'_>) -> Self {
        Self(tracepoint.fields().map(|(name, field)| (name.to_owned(), field)).collect())
    }

    /// Whether its text has kernel symbols.
    pub fn names_addresses(&self) -> bool {
        false
    }

    /// Appends one line of printable text.
    pub fn print(&self, payload: &[u8], _: &KernelSymbols, out: &mut Vec<u8>) {
        for (name, field) in &self.0 {
            if let Some(value) = field.value(payload) {
                out.untrusted(format!("{name}={value} ").as_bytes());
            }
        }
    }
}
