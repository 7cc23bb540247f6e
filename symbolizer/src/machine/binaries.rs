//! Decides which binary a map's record is about, and keeps one of each.

use std::sync::Arc;

use foldhash::HashMap;
use perfdig_parser::side::Mmap;
use perfdig_parser::{BuildId, BuildIdEntry, CpuMode, Header};

use crate::binary::Binary;
use crate::identity::{BinaryKind, Identity};
use crate::locate::Places;

const MAP_HUGETLB: u32 = 0x40000;
const HOST_KERNEL: &[u8] = b"[kernel.kallsyms]";
const GUEST_KERNEL: &[u8] = b"[guest.kernel.kallsyms";
const VDSO: &[u8] = b"[vdso]";
const VDSO_32: &[u8] = b"[vdso32]";

pub(super) struct Binaries {
    places: Arc<Places>,
    pub all: Vec<Arc<Binary>>,
    by_identity: HashMap<Identity, usize>,
    /// The recording's table, by path and by whether the file is a guest's.
    table: HashMap<(Vec<u8>, bool), Option<BuildId>>,
    table_rows: usize,
}

impl Binaries {
    pub fn new(places: Arc<Places>) -> Self {
        Self { places, all: Vec::new(), by_identity: HashMap::default(), table: HashMap::default(), table_rows: 0 }
    }

    pub fn places(&self) -> &Arc<Places> {
        &self.places
    }

    pub fn intern(&mut self, identity: Identity, time: u64) -> &Arc<Binary> {
        let index = *self.by_identity.entry(identity).or_insert_with_key(|identity| {
            self.all.push(Arc::new(Binary::new(
                self.all.len() as u32,
                identity.clone(),
                Some(time),
                self.places.clone(),
            )));
            self.all.len() - 1
        });
        &self.all[index]
    }

    /// The id that the table gives a path. A path listed with several builds has none, since either could be meant.
    fn listed_id(&mut self, path: &[u8], is_guest: bool, header: &Header) -> Option<BuildId> {
        for entry in header.features.build_ids.iter().skip(self.table_rows).filter(|entry| entry.id.is_some()) {
            let id = self.table.entry((entry.path.clone(), entry.mode.is_guest())).or_insert(entry.id);
            *id = id.filter(|&id| Some(id) == entry.id);
        }
        self.table_rows = header.features.build_ids.len();
        if self.table.is_empty() { None } else { *self.table.get(&(path.to_vec(), is_guest))? }
    }

    /// The binary that a process mapped.
    pub fn of_user_map(&mut self, map: &Mmap<'_>, header: &Header) -> Identity {
        let plain =
            |kind, path: &[u8]| Identity { kind, path: path.to_vec(), build_id: None, inode: None, guest: None };
        let has_no_file = [&b"/dev/zero"[..], b"/anon_hugepage", b"[stack", b"/SYSV"]
            .iter()
            .any(|prefix| map.path.starts_with(prefix))
            || matches!(map.path, b"//anon" | b"[heap]")
            || map.flags & MAP_HUGETLB != 0;
        if has_no_file && map.is_executable() {
            return plain(BinaryKind::PerfMap { pid: map.pid }, format!("/tmp/perf-{}.map", map.pid).as_bytes());
        }
        if has_no_file {
            return plain(BinaryKind::Anonymous, map.path);
        }
        let mut identity = plain(BinaryKind::File, map.path);
        if map.path == VDSO {
            identity.kind = BinaryKind::Vdso;
            // A 32-bit process on a 64-bit kernel gets another image, which perf lists under another name or not at all.
            let has_64_bit_kernel =
                header.features.arch.as_ref().is_some_and(|arch| arch.contains("64") || arch == "s390x");
            if map.start < 1 << 32 && has_64_bit_kernel {
                if self.listed_id(VDSO_32, false, header).is_none() {
                    return plain(BinaryKind::Anonymous, VDSO);
                }
                identity.path = VDSO_32.to_vec();
            }
        }
        identity.build_id = map.build_id.or_else(|| self.listed_id(&identity.path, false, header));
        identity.inode = map.inode.filter(|inode| inode.number != 0);
        identity
    }

    /// The image or module that a kernel mapped, if it is either.
    pub fn of_kernel_map(&mut self, map: &Mmap<'_>, header: &Header) -> Option<Identity> {
        let guest = map.mode.is_guest().then_some(map.pid);
        let prefix = if guest.is_some() { GUEST_KERNEL } else { &HOST_KERNEL[..HOST_KERNEL.len() - 1] };
        if !map.path.starts_with(prefix) {
            let kind = BinaryKind::Module { addresses: map.start..map.start.saturating_add(map.length) };
            let mut module = Identity { kind, path: map.path.to_vec(), build_id: map.build_id, inode: None, guest };
            module.build_id = module.build_id.or_else(|| self.listed_id(map.path, guest.is_some(), header));
            return matches!(map.path.first(), Some(b'/' | b'[')).then_some(module);
        }
        let name_end = map.path.iter().position(|&byte| byte == b']').map_or(map.path.len(), |index| index + 1);
        let (name, symbol) = map.path.split_at(name_end);
        let reference = (map.file_offset != 0 && !symbol.is_empty())
            .then(|| (String::from_utf8_lossy(symbol).into_owned(), map.file_offset));
        let listed = header.features.build_ids.iter().find(|entry| is_kernel_image(entry, guest));
        Some(Identity {
            kind: BinaryKind::Kernel { reference, length: map.length },
            path: listed.map_or(if guest.is_some() { name } else { HOST_KERNEL }, |entry| &entry.path).to_vec(),
            build_id: map.build_id.or(listed.and_then(|entry| entry.id)),
            inode: None,
            guest,
        })
    }
}

/// The table names the kernel after the file that perf took its symbols from, so it is the row that is no module.
fn is_kernel_image(entry: &BuildIdEntry, guest: Option<i32>) -> bool {
    let is_module = match entry.path.first() {
        Some(b'[') => !entry.path.starts_with(b"[kernel.") && !entry.path.starts_with(b"[guest.kernel."),
        Some(b'/') => entry.path.rsplit(|&byte| byte == b'.').take(2).any(|part| part == b"ko"),
        _ => !entry.path.starts_with(b"vmlinu") && !entry.path.starts_with(b"."),
    };
    !is_module
        && match guest {
            Some(pid) => entry.mode == CpuMode::GuestKernel && entry.machine_pid == pid,
            None => entry.mode == CpuMode::Kernel,
        }
}
