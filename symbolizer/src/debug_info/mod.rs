//! Source lines and inlined calls, from DWARF.

mod declaration;
mod dwarf;
mod lookup;
pub(crate) mod sections;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use self::dwarf::{Files, Storage};
use self::lookup::Lookup;
use crate::address::{LinkAddress, Place};
use crate::binary::Binary;

/// A lookup cannot be shared between threads, so each gets its own, for its own stripes of the addresses. A unit's
/// code is mostly in one stripe, so few units are read twice. Each lookup indexes all units, which limits their use.
const MAX_LOOKUPS: usize = 8;
const STRIPE_BITS: u32 = 18;

/// One function at an address, with the line that was running in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceFrame {
    /// Demangled, from the linkage name if there is one.
    pub name: Option<Arc<str>>,
    /// The path of the line's file.
    pub file: Option<Arc<str>>,
    /// 0 if unknown. In all but the innermost frame, it is the line of the inlined call.
    pub line: u32,
    /// The line on which the function is declared, or 0.
    pub function_line: u32,
}

/// What to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceDetail {
    /// The functions inlined at an address.
    pub inlined: bool,
    /// Files and lines.
    pub lines: bool,
}

struct Readers<'data> {
    /// `None` if the sections are corrupt.
    files: Option<Files<'data>>,
    lookups: Vec<Mutex<Option<Lookup<'data>>>>,
}

self_cell::self_cell! {
    struct Loaded {
        owner: Storage,
        #[not_covariant]
        dependent: Readers,
    }
}

/// The debug information of one binary. Units are read when an address first lands in them.
pub struct DebugInfo {
    loaded: Arc<Loaded>,
    failed_lookups: AtomicU64,
}

impl DebugInfo {
    pub(crate) fn load(binary: &Binary) -> Option<Self> {
        let file = binary.debug_file()?;
        let (supplementary, is_own) = (binary.supplementary_file(), std::cell::Cell::new(false));
        let read = || {
            is_own.set(true);
            Loaded::new(Storage::default(), |storage| Readers {
                files: Files::load(storage, file, supplementary).ok(),
                lookups: (0..rayon::current_num_threads().min(MAX_LOOKUPS)).map(|_| Mutex::default()).collect(),
            })
        };
        let mut loaded = binary.read_once(&[Some(file), supplementary], read);
        // Which split units can be found differs from recording to recording.
        if !is_own.get() && loaded.with_dependent(|_, readers| readers.files.as_ref().is_some_and(Files::is_split)) {
            loaded = Arc::new(read());
        }
        Some(Self { loaded, failed_lookups: AtomicU64::new(0) })
    }

    /// How many lookups failed on corrupt debug information.
    pub fn failed_lookups(&self) -> u64 {
        self.failed_lookups.load(Ordering::Relaxed)
    }

    fn look_up(
        &self,
        binary: &Binary,
        addresses: &[(usize, LinkAddress)],
        detail: SourceDetail,
    ) -> Vec<(usize, Vec<SourceFrame>)> {
        let found: Vec<_> = self.loaded.with_dependent(|_, Readers { files, lookups }| {
            let Some(files) = files else { return Vec::new() };
            let of_stripe = |(stripe, lookup): (usize, &Mutex<_>)| {
                let is_mine =
                    |(_, address): &&(_, LinkAddress)| (address.0 >> STRIPE_BITS) as usize % lookups.len() == stripe;
                let mut lookup = lookup.lock().unwrap_or_else(PoisonError::into_inner);
                let find = |&(position, address): &(usize, LinkAddress)| {
                    let lookup = Option::get_or_insert_with(&mut lookup, || Lookup::new(files));
                    Some((position, lookup.frames(files, binary, address, detail).ok()?))
                };
                addresses.iter().filter(is_mine).filter_map(find).collect::<Vec<_>>()
            };
            lookups.par_iter().enumerate().flat_map_iter(of_stripe).collect()
        });
        self.failed_lookups.fetch_add((addresses.len() - found.len()) as u64, Ordering::Relaxed);
        found
    }
}

/// For each place, its frames: inlined functions innermost first, then the function that holds them.
///
/// The list is empty where nothing is known. Without `detail.inlined` it has one frame, with the innermost line.
/// May use the current rayon pool.
pub fn source_frames(binary: &Binary, places: &[Place], detail: SourceDetail) -> Vec<Vec<SourceFrame>> {
    if let Some(jit) = binary.jit_code() {
        let line = |place: &Place| jit.source_line(place.offset).filter(|_| detail.lines);
        let frame =
            |(file, line): (String, u32)| SourceFrame { file: Some(file.into()), line, ..SourceFrame::default() };
        return places.iter().map(|place| line(place).map(frame).into_iter().collect()).collect();
    }
    let mut all = vec![Vec::new(); places.len()];
    if let Some(debug_info) = binary.debug_info() {
        let address = |(position, &place)| Some((position, binary.link_address(place)?));
        let mut addresses: Vec<_> = places.iter().enumerate().filter_map(address).collect();
        // In order, so that each unit is used while it is in the cache.
        addresses.sort_unstable_by_key(|&(_, address)| address);
        for (position, frames) in debug_info.look_up(binary, &addresses, detail) {
            all[position] = frames;
        }
    }
    all
}

/// Whether [`source_frames`] may know anything about `binary`. It downloads nothing to find out.
pub fn has_source_frames(binary: &Binary) -> bool {
    binary.uses_network() || binary.jit_code().is_some() || binary.debug_file().is_some()
}
