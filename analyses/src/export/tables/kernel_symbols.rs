//! Names the kernel addresses in payloads, such as an allocation's call site, since a dataset keeps no symbol tables.

use foldhash::HashSet;

use crate::profile::{Batch, EventId, Id, Profile};
use crate::tracepoint::{Field, FieldKind, Tracepoint};

#[derive(Default)]
pub(super) struct KernelSymbols {
    /// Each address that has a symbol, with its name and offset.
    pub found: Vec<(u64, String, u64)>,
    addresses: HashSet<u64>,
}

/// Formats often declare an address as `unsigned long`, so every field that is wide enough is tried.
fn candidates(tracepoint: Tracepoint<'_>) -> Vec<Field> {
    let wide = tracepoint
        .format
        .fields
        .iter()
        .filter(|field| field.size == 0 || field.size >= tracepoint.tracing.long_size.into());
    let fields = wide.filter_map(|field| tracepoint.field(&field.name));
    fields.filter(|field| matches!(field.kind(), FieldKind::Pointer | FieldKind::Unsigned | FieldKind::Array)).collect()
}

impl KernelSymbols {
    pub fn add(&mut self, profile: &Profile, batches: &[Batch]) {
        let events = (0..profile.header.events.len()).map(EventId::from_index);
        let fields: Vec<_> =
            events.map(|event| Tracepoint::of(&profile.header, event).map_or(Vec::new(), candidates)).collect();
        for batch in batches.iter().filter(|batch| !batch.payloads.values().is_empty()) {
            for (row, sample) in batch.samples.iter().enumerate() {
                let numbers = |field: &Field| field.elements(batch.payloads.get(row));
                fields[sample.event.index()]
                    .iter()
                    .filter_map(numbers)
                    .flatten()
                    .for_each(|number| self.look_up(profile, number as u64));
            }
        }
    }

    fn look_up(&mut self, profile: &Profile, address: u64) {
        if !self.addresses.contains(&address)
            && let Some((name, offset)) = profile.kernel_symbol(address)
        {
            self.addresses.insert(address);
            self.found.push((address, name, offset));
        }
    }
}
