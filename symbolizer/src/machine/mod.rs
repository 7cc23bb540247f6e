//! The address spaces of a recorded machine, replayed record by record.

mod binaries;
mod regions;
mod space;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use perfdig_parser::side::{Ksymbol, Mmap, Task};
use perfdig_parser::{CpuMode, Header};
pub use space::{KernelMaps, Mapping, Space};

use self::binaries::Binaries;
use self::space::Maps;
use crate::address::FileOffset;
use crate::binary::Binary;
use crate::identity::{BinaryKind, Identity};
use crate::jit;
use crate::locate::Places;

/// Names an address space at one moment, until [`Machine::forget_snapshots`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snapshot(u32);

impl Snapshot {
    /// A space with nothing in it.
    pub const EMPTY: Self = Self(0);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Process(i32),
    Kernel,
    GuestKernel(i32),
}

#[derive(Default)]
struct Live {
    maps: Maps,
    /// The latest snapshot. It is still good if it has the same version.
    snapshot: u32,
}

/// Code from a jitdump that is due at some time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct DueCode {
    time: u64,
    position: usize,
    pid: i32,
    start: u64,
    length: u64,
    offset: FileOffset,
    binary: u32,
}

/// The maps of every process and kernel, as of the last record given.
///
/// As in perf, an exec clears nothing: samples taken inside `execve` belong to the old program, whose maps stay
/// until new ones cover them. An exit clears nothing either, since samples can follow it.
pub struct Machine {
    binaries: Binaries,
    mappings: Vec<Mapping>,
    mapping_indices: HashMap<(u32, Range<u64>, FileOffset), u32>,
    live: HashMap<Owner, Live>,
    snapshots: Vec<Maps>,
    versions: u32,
    time: u64,
    jit_dumps: HashSet<u32>,
    due_code: BinaryHeap<Reverse<DueCode>>,
}

impl Machine {
    /// A machine with nothing mapped.
    pub fn new(places: impl Into<Arc<Places>>) -> Self {
        Self {
            binaries: Binaries::new(places.into()),
            mappings: Vec::new(),
            mapping_indices: HashMap::default(),
            live: HashMap::default(),
            snapshots: vec![Maps::default()],
            versions: 0,
            time: 0,
            jit_dumps: HashSet::default(),
            due_code: BinaryHeap::new(),
        }
    }

    /// Where files are looked for.
    pub fn places(&self) -> &Arc<Places> {
        self.binaries.places()
    }

    /// Every binary that has been mapped, by [`Binary::index`].
    pub fn binaries(&self) -> &[Arc<Binary>] {
        &self.binaries.all
    }

    /// Every mapping so far, by [`Mapping::index`].
    pub fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    /// Applies an `MMAP` or `MMAP2` record.
    pub fn map(&mut self, map: &Mmap<'_>, header: &Header) {
        let addresses = map.start..map.start.saturating_add(map.length);
        if matches!(map.mode, CpuMode::Kernel | CpuMode::GuestKernel) {
            return self.map_in_kernel(map, addresses, header);
        }
        let identity = self.binaries.of_user_map(map, header);
        if identity.kind == BinaryKind::File && jit::is_dump_name(identity.file_name()) {
            self.queue_jit_code(Identity { kind: BinaryKind::JitDump { pid: map.pid }, ..identity.clone() }, header);
        }
        let mapping = match identity.kind {
            // Addresses in memory with no file stay absolute, so one mapping serves all of a process's ranges.
            BinaryKind::PerfMap { .. } | BinaryKind::Anonymous => self.place(identity, 0..u64::MAX, 0),
            BinaryKind::Vdso => self.place(identity, addresses.clone(), 0),
            _ => self.place(identity, addresses.clone(), map.file_offset),
        };
        if map.is_executable() {
            let mapping = &self.mappings[mapping as usize];
            mapping.binary.note_code_mapping(mapping.file_offset, map.length);
        }
        self.change(Owner::Process(map.pid), |maps| maps.regions.replace(addresses, Some(mapping)));
    }

    fn map_in_kernel(&mut self, map: &Mmap<'_>, addresses: Range<u64>, header: &Header) {
        let Some(identity) = self.binaries.of_kernel_map(map, header) else { return };
        let owner = identity.guest.map_or(Owner::Kernel, Owner::GuestKernel);
        if let BinaryKind::Kernel { .. } = identity.kind {
            // With `kptr_restrict` the recorder sees no addresses, and the image stands for the whole kernel.
            let addresses = if addresses == (0..0) { 0..u64::MAX } else { addresses };
            let image = self.place(identity, addresses.clone(), addresses.start);
            self.change(owner, |maps| maps.image.replace(image) != Some(image));
        } else {
            let module = self.place(identity, addresses.clone(), 0);
            self.change(owner, |maps| maps.regions.replace(addresses, Some(module)));
        }
    }

    /// Applies a `KSYMBOL` record.
    pub fn kernel_symbol(&mut self, symbol: &Ksymbol<'_>) {
        if perfdig_parser::kallsyms::is_local_label(symbol.name) {
            return;
        }
        let addresses = symbol.address..symbol.address.saturating_add(symbol.length.into());
        let kind = BinaryKind::KernelGenerated { length: symbol.length };
        let identity = Identity { kind, path: symbol.name.to_vec(), build_id: None, inode: None, guest: None };
        let mapping = (!symbol.is_removed()).then(|| self.place(identity, addresses.clone(), 0));
        self.change(Owner::Kernel, |maps| maps.regions.replace(addresses, mapping));
    }

    /// Applies a `FORK` record. A new process starts with its parent's maps, unless it was running already.
    pub fn fork(&mut self, task: &Task, was_running: bool) {
        if task.pid != task.parent_pid && task.pid == task.tid {
            let parent = self.live.get(&Owner::Process(task.parent_pid)).filter(|_| !was_running);
            let maps = parent.map(|parent| parent.maps.clone()).unwrap_or_default();
            self.live.insert(Owner::Process(task.pid), Live { maps, snapshot: 0 });
        }
    }

    /// Applies the loads of JIT code up to `time`, and tells whether there were any. Call it before each record.
    #[inline]
    pub fn advance_to(&mut self, time: u64) -> bool {
        self.time = time;
        self.places().note_time(time);
        let due_before = self.due_code.len();
        while self.due_code.peek().is_some_and(|next| next.0.time <= time) {
            self.load_next_code();
        }
        self.due_code.len() < due_before
    }

    fn load_next_code(&mut self) {
        let Some(Reverse(code)) = self.due_code.pop() else { return };
        let addresses = code.start..code.start.saturating_add(code.length);
        let mapping = self.mapping_index(code.binary, addresses.clone(), code.offset);
        self.change(Owner::Process(code.pid), |maps| maps.jit.replace(addresses, Some(mapping)));
    }

    fn queue_jit_code(&mut self, identity: Identity, header: &Header) {
        let binary = self.binaries.intern(identity, self.time);
        if let BinaryKind::JitDump { pid } = binary.identity().kind
            && self.jit_dumps.insert(binary.index())
        {
            self.due_code.extend(jit::loads(binary, header).into_iter().enumerate().map(|(position, load)| {
                let jit::Load { time, start, length, offset } = load;
                Reverse(DueCode { time, position, pid, start, length, offset, binary: binary.index() })
            }));
        }
    }

    fn place(&mut self, identity: Identity, addresses: Range<u64>, file_offset: u64) -> u32 {
        let binary = self.binaries.intern(identity, self.time).index();
        self.mapping_index(binary, addresses, FileOffset(file_offset))
    }

    fn mapping_index(&mut self, binary: u32, addresses: Range<u64>, file_offset: FileOffset) -> u32 {
        *self.mapping_indices.entry((binary, addresses.clone(), file_offset)).or_insert_with(|| {
            let (index, binary) = (self.mappings.len() as u32, self.binaries.all[binary as usize].clone());
            self.mappings.push(Mapping { index, addresses, file_offset, binary });
            index
        })
    }

    fn change(&mut self, owner: Owner, edit: impl FnOnce(&mut Maps) -> bool) {
        let maps = &mut self.live.entry(owner).or_default().maps;
        if edit(maps) {
            self.versions += 1;
            maps.version = self.versions;
        }
    }

    /// Keeps the present state of the space in which process `pid` runs code of this `mode`.
    #[inline]
    pub fn snapshot(&mut self, mode: CpuMode, pid: i32) -> Snapshot {
        let owner = match mode {
            CpuMode::User => Owner::Process(pid),
            CpuMode::Kernel => Owner::Kernel,
            CpuMode::GuestKernel if self.live.contains_key(&Owner::GuestKernel(pid)) => Owner::GuestKernel(pid),
            // With `--guestkallsyms`, perf records one kernel for all guests, under pid 0.
            CpuMode::GuestKernel => Owner::GuestKernel(0),
            _ => return Snapshot::EMPTY,
        };
        let Some(live) = self.live.get_mut(&owner) else { return Snapshot::EMPTY };
        if self.snapshots.get(live.snapshot as usize).is_none_or(|kept| kept.version != live.maps.version) {
            live.snapshot = self.snapshots.len() as u32;
            self.snapshots.push(live.maps.clone());
        }
        Snapshot(live.snapshot)
    }

    /// The space that `snapshot` kept.
    #[inline]
    pub fn space(&self, snapshot: Snapshot) -> Space<'_> {
        Space { maps: &self.snapshots[snapshot.0 as usize], mappings: &self.mappings }
    }

    /// Brings `copy` up to the present state of the host's kernel.
    pub fn update_kernel_maps(&self, copy: &mut KernelMaps) {
        if let Some(kernel) = self.live.get(&Owner::Kernel).filter(|kernel| kernel.maps.version != copy.maps.version) {
            *copy = KernelMaps::copy_of(&kernel.maps, &self.mappings);
        }
    }

    /// Frees all snapshots.
    pub fn forget_snapshots(&mut self) {
        self.snapshots.truncate(1);
    }
}
