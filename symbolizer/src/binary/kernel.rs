//! The kernel's names: its image, its kallsyms, and the random shift between those and the recording.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use perfdig_parser::kallsyms::{self, KernelSymbol};

use super::Binary;
use crate::elf::{Elf, symbols};
use crate::identity::{BinaryKind, Identity};
use crate::locate::{FoundFile, KernelFiles, Places, Query, Role, Standing, host, lazily};
use crate::table::{Entry, NameRef, Table, Texts, size_up_to};

/// Kernels and modules are placed at multiples of this.
const PAGE: u64 = 4096;
const RUNNING_KALLSYMS: &str = "/proc/kallsyms";

/// Where a kallsyms came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It dates from the recording, or the user named it and the recording bears it out.
    Vouched,
    /// It is filed under the kernel's build id, but may be from another boot.
    SameBuild,
    /// It is the running kernel's.
    Running,
    /// The user named it, or it is the only one in a named place.
    Unverified,
}

/// The symbols of a kernel and of the modules that were loaded when the list was made.
pub(crate) struct Kallsyms {
    pub kernel: Identity,
    pub file: FoundFile,
    pub origin: Origin,
    pub shift: u64,
    pub listing: Arc<Listing>,
}

/// What a kallsyms says, whichever recording it serves.
pub(crate) struct Listing {
    pub table: Arc<Table>,
    /// Where it has the symbol whose address the recording tells.
    reference: Option<u64>,
    /// The code symbols of each module, by its name in brackets.
    modules: HashMap<Bytes, Vec<Entry>>,
}

impl Kallsyms {
    /// The `index`th list on offer for `kernel`, best first: `Err` if it does not fit, `None` past the last.
    pub fn offer(places: &Places, kernel: &Identity, index: usize) -> Option<Result<Self, &'static str>> {
        let local = places.local.as_ref().filter(|_| kernel.guest.is_none());
        let is_same_boot = local.is_some_and(|local| local.is_same_boot());
        if let Some(file) = &named_files(places, kernel).kallsyms {
            let refuse = |problem: &&str| places.notes.add(format!("{} was not used: {problem}", file.place()));
            return (index == 0).then(|| Self::named(file, places, kernel).inspect_err(refuse));
        }
        let pinned = places.pinned(kernel, Role::Kallsyms);
        let pinned =
            pinned.map(|(file, is_verified)| (file, if is_verified { Origin::Vouched } else { Origin::Unverified }));
        let embedded = places.header.embedded.kallsyms.clone().filter(|_| kernel.guest.is_none());
        let embedded = embedded.map(|bytes| (FoundFile { bytes, path: "the recording".into() }, Origin::Vouched));
        let id = kernel.build_id.or_else(|| local.filter(|_| is_same_boot)?.running_kernel());
        let filed = id.into_iter().flat_map(|id| places.offers(Standing::Ambient, Query::Kallsyms(id)));
        let running = lazily(|| local.filter(|local| local.runs_kernel(id)).and_then(|_| running_kallsyms(places)));
        let by_path = lazily(|| only_one_named(places, kernel));
        let (file, origin) = (pinned.chain(embedded))
            .chain(filed.map(|file| (file, Origin::SameBuild)))
            .chain(running.map(|file| (file, Origin::Running)))
            .chain(by_path.map(|file| (file, Origin::Unverified)))
            .nth(index)?;
        let is_unshifted = origin == Origin::Vouched || (origin == Origin::Running && is_same_boot);
        Some(Self::parse(file, origin, places, kernel, is_unshifted))
    }

    /// The list that the user named. It is used as in perf, unless it is known to be another kernel's.
    fn named(file: &FoundFile, places: &Places, kernel: &Identity) -> Result<Self, &'static str> {
        let is_running = file.path == Path::new(RUNNING_KALLSYMS) && kernel.guest.is_none();
        let ids = is_running.then(|| host::running_id(None)).flatten().zip(kernel.build_id);
        if ids.is_some_and(|(running, recorded)| running != recorded) {
            return Err("this machine runs another kernel than the recorded one");
        }
        let is_same_boot = is_running && places.local.as_ref().is_some_and(|local| local.is_same_boot());
        let is_proved = ids.is_some() || is_same_boot || spans_recorded_length(&file.bytes, kernel);
        Self::parse(file.clone(), if is_proved { Origin::Vouched } else { Origin::Unverified }, places, kernel, true)
    }

    /// `is_unshifted` tells whether the addresses can be taken as they are if the recording has none to compare.
    fn parse(
        file: FoundFile,
        origin: Origin,
        places: &Places,
        kernel: &Identity,
        is_unshifted: bool,
    ) -> Result<Self, &'static str> {
        let (text, reference) = (&file.bytes, reference(kernel).map(|(name, _)| name.as_str()));
        let listing = places.cache.get((text, reference), text.len(), || Listing::parse(text, reference));
        if listing.table.len() == 0 {
            return Err("it lists no addresses; copy /proc/kallsyms as root");
        }
        let shift = shift(kernel, listing.reference, is_unshifted).ok_or("it does not fit the recorded kernel")?;
        Ok(Self { listing, shift, kernel: kernel.clone(), file, origin })
    }

    /// The symbols of a module, if the list shows it where the recording does.
    pub fn module_table(&self, module: &Identity, addresses: &Range<u64>) -> Option<Table> {
        let name = module.short_name();
        let entries = self.listing.modules.get(name.as_bytes())?;
        let starts_there = entries.iter().map(|entry| entry.start).min()?.wrapping_sub(addresses.start) < PAGE;
        let table = || sized_table(&self.file.bytes, entries.clone());
        let is_same_build = self.origin != Origin::Running
            || module.build_id.is_none_or(|id| host::running_id(Some(name.trim_matches(['[', ']']))) == Some(id));
        (self.shift == 0 && starts_there && is_same_build).then(table)
    }
}

impl Listing {
    fn parse(text: &Bytes, reference: Option<&str>) -> Self {
        let (mut entries, mut modules) = (Vec::with_capacity(text.len() / 32), HashMap::<_, Vec<_>>::default());
        let mut listed_reference = None;
        for symbol in kallsyms::symbols(text).filter(|symbol| symbol.address != 0) {
            let KernelSymbol { address, name, module, .. } = symbol;
            let entry = NameRef::within(text, name).map(|name| Entry::new(address, 0, name));
            if listed_reference.is_none() && reference.is_some_and(|wanted| wanted.as_bytes() == name) {
                listed_reference = Some(address);
            }
            if module.is_empty() && (symbol.is_code() || symbol.is_data()) {
                entries.extend(entry);
            } else if symbol.is_code() {
                modules.entry(module).or_default().extend(entry);
            }
        }
        let modules = modules.into_iter().map(|(name, entries)| (text.slice_ref(name), entries)).collect();
        Self { table: Arc::new(sized_table(text, entries)), reference: listed_reference, modules }
    }
}

/// The list has no sizes, so each symbol runs to the next, and the last name at an address wins.
fn sized_table(text: &Bytes, mut entries: Vec<Entry>) -> Table {
    entries.sort_by_key(|entry| entry.start);
    let mut next = None;
    for entry in entries.iter_mut().rev() {
        *entry = Entry::new(entry.start, size_up_to(entry.start, next.replace(entry.start)), entry.name);
    }
    Table::new(Texts::one(text.clone(), false), entries)
}

/// perf maps a kernel up to one of its end marks, whose distance from the start differs between builds.
fn spans_recorded_length(text: &[u8], kernel: &Identity) -> bool {
    let BinaryKind::Kernel { reference: Some((start, _)), length } = &kernel.kind else { return false };
    let address_of =
        |name: &str| kallsyms::symbols(text).find(|symbol| symbol.name == name.as_bytes()).map(|symbol| symbol.address);
    let end = address_of(start).map(|start| start.wrapping_add(*length));
    end.is_some() && ["_etext", "_edata", "_end"].into_iter().any(|mark| address_of(mark) == end)
}

fn running_kallsyms(places: &Places) -> Option<FoundFile> {
    FoundFile::read_once(RUNNING_KALLSYMS.as_ref(), &places.cache).ok()
}

fn only_one_named(places: &Places, kernel: &Identity) -> Option<FoundFile> {
    // A list that is filed under another build id is known to be wrong.
    let mut files = places.offers(Standing::Named, Query::Path(kernel));
    let first = files.next().filter(|_| kernel.build_id.is_none())?;
    files.all(|other| other.bytes == first.bytes).then_some(first)
}

fn reference(kernel: &Identity) -> Option<&(String, u64)> {
    let BinaryKind::Kernel { reference, .. } = &kernel.kind else { return None };
    reference.as_ref()
}

/// How far the kernel ran from the addresses in a file that has its reference symbol at `listed`.
fn shift(kernel: &Identity, listed: Option<u64>, is_unshifted: bool) -> Option<u64> {
    match reference(kernel) {
        Some((_, address)) => Some(address.wrapping_sub(listed?)).filter(|shift| shift % PAGE == 0),
        None => is_unshifted.then_some(0),
    }
}

pub(super) fn named_files<'a>(places: &'a Places, kernel: &Identity) -> &'a KernelFiles {
    if kernel.guest.is_some() { &places.guest_kernel } else { &places.host_kernel }
}

/// The image that the user named, unless it is another build.
pub(super) fn named_image(binary: &Binary) -> Option<Elf> {
    let image = named_files(&binary.places, &binary.identity).image.as_ref()?;
    if binary.identity.build_id.is_some_and(|id| image.id != Some(id)) {
        binary.places.notes.add(format!("{} was not used: it is not the recorded kernel's build", image.file.place()));
        return None;
    }
    Some(image.clone())
}

/// Where distributions and builds leave a kernel's image.
pub(super) fn image_paths(binary: &Binary) -> Vec<Vec<u8>> {
    let release = binary.places.header.features.os_release.as_deref().unwrap_or_default();
    let paths = ["/boot/vmlinux", "/boot/vmlinux-REL", "/lib/modules/REL/build/vmlinux", "/lib/modules/REL/vmlinux"];
    paths.map(|path| path.replace("REL", release).into_bytes()).into()
}

pub(super) fn image_shift(binary: &Binary, image: &Elf) -> Option<u64> {
    let listed = reference(&binary.identity).and_then(|(name, _)| symbols::value_of(image, name));
    let (places, kernel) = (&binary.places, &binary.identity);
    let is_vouched_for =
        named_files(places, kernel).image.is_some() || places.pinned(kernel, Role::Binary).next().is_some();
    shift(kernel, listed, is_vouched_for)
}
