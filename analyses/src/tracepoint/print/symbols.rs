//! The names of the kernel addresses in payloads.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::Printer;
use crate::profile::{Batch, EventId, Profile};
use crate::script::put::Put;
use crate::text::printable;

/// Each address is looked up once, ahead of printing, so that the threads that print share the answers with no lock.
#[derive(Default)]
pub struct KernelSymbols(HashMap<u64, Option<(String, u64)>>);

impl KernelSymbols {
    /// Looks up the addresses that each event's printer will name in these batches.
    pub fn catch_up<'printer>(
        &mut self,
        profile: &Profile,
        batches: &[Batch],
        printer_of: impl Fn(EventId) -> Option<&'printer Printer> + Sync,
    ) {
        if !profile.sampled_events().filter_map(&printer_of).any(Printer::names_addresses) {
            return;
        }
        let new_in = |batch: &Batch| -> HashSet<u64> {
            let printed =
                batch.samples.iter().enumerate().filter_map(|(row, sample)| Some((row, printer_of(sample.event)?)));
            let addresses = printed.flat_map(|(row, printer)| {
                printer.symbol_addresses().filter_map(move |address| address.value(batch.payloads.get(row)))
            });
            addresses.filter(|address| !self.0.contains_key(address)).collect()
        };
        for address in batches.par_iter().map(new_in).collect::<Vec<_>>().into_iter().flatten() {
            self.look_up(profile, address);
        }
    }

    pub(crate) fn look_up(&mut self, profile: &Profile, address: u64) {
        let find = || profile.kernel_symbol(address).map(|(name, offset)| (printable(&name).into(), offset));
        self.0.entry(address).or_insert_with(find);
    }

    /// The printable name and the offset of an address that has been looked up.
    pub(crate) fn get(&self, address: u64) -> Option<&(String, u64)> {
        self.0.get(&address)?.as_ref()
    }

    pub(super) fn put(&self, address: u64, with_offset: bool, out: &mut Vec<u8>) {
        match self.get(address) {
            Some((name, offset)) if with_offset => out.text(name).text("+0x").hex(*offset, 0),
            Some((name, _)) => out.text(name),
            None => out.text("0x").hex(address, 0),
        };
    }
}
