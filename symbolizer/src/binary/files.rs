//! Settles which build a binary is, and finds its ELF files. Names, lines, unwind tables and code all start here.

use perfdig_parser::BuildId;

use super::{Binary, kernel};
use crate::address::{FileOffset, LinkAddress, Place};
use crate::elf::{Elf, Segments};
use crate::identity::BinaryKind;
use crate::locate::{FoundFile, ListedId, Query, Role, Standing, file_path, host, lazily, split_path};

/// What is known of a binary's build.
#[derive(Default)]
pub(crate) struct Files {
    pub id: Option<BuildId>,
    pub code: Option<Elf>,
    /// Whether nothing proves that this is the build that ran.
    pub is_unverified: bool,
    /// Why there is no file, if there is none.
    pub problem: &'static str,
    /// The paths that its files may have had.
    paths: Vec<Vec<u8>>,
    pub segments: Segments,
    /// For a kernel, how far it ran from where it was linked.
    kernel_shift: Option<u64>,
}

impl Files {
    pub fn find(binary: &Binary) -> Self {
        let identity = &binary.identity;
        let mut files = Self { id: identity.build_id, paths: vec![file_path(identity).to_vec()], ..Self::default() };
        match identity.kind {
            BinaryKind::File | BinaryKind::Vdso | BinaryKind::Module { .. } => {}
            BinaryKind::Kernel { .. } => {
                files.paths.extend(kernel::image_paths(binary));
                files.code = kernel::named_image(binary);
            }
            _ => return files,
        }
        // A map's own id comes in place of its inode, so an id beside an inode is from the table.
        // `perf inject` makes up part of an inode.
        let inode = identity.inode.filter(|_| identity.injected_for().is_none());
        if let (Some(_), Some(inode), Some(local)) = (identity.build_id, inode, &binary.places.local) {
            match local.judge_listed_id(&identity.path, inode, binary.first_mapped) {
                ListedId::Good => {}
                ListedId::Doubtful => files.is_unverified = true,
                ListedId::Wrong => {
                    return Self {
                        problem: "it was replaced during the recording; record with --buildid-mmap",
                        ..Self::default()
                    };
                }
            }
        }
        let pinned = binary.places.pinned(identity, Role::Binary).next().filter(|_| files.code.is_none());
        if let Some((file, is_verified)) = pinned {
            (files.code, files.is_unverified) = (Elf::parse(file), !is_verified);
        }
        if files.id.is_none() && files.code.is_none() {
            files.identify(binary);
        }
        files.id = files.id.or(files.code.as_ref().and_then(|code| code.id));
        if let (Some(id), None) = (files.id, &files.code) {
            let own_vdso = lazily(|| own_vdso(binary).filter(|vdso| vdso.id == Some(id)));
            files.code = own_vdso.chain(binary.places.builds(id, &files.paths, true)).next();
            files.problem = "no file with the recorded build id was found";
        }
        files.place(binary);
        files
    }

    /// With no recorded build id, takes what is proved on this machine, or else what a named place has.
    fn identify(&mut self, binary: &Binary) {
        let (identity, local) = (&binary.identity, binary.places.local.as_ref());
        self.problem = "no build id was recorded, and no named place has the path";
        if let Some(pid) = identity.injected_for() {
            self.code = binary.places.jit_file(&identity.path, pid).and_then(Elf::parse);
            return;
        }
        match (&identity.kind, local.filter(|_| identity.guest.is_none())) {
            (BinaryKind::File, Some(local)) => match local.mapped_file(&identity.path, identity.inode) {
                Ok(elf) => self.code = Some(elf),
                Err(problem) => self.problem = problem,
            },
            (BinaryKind::Vdso, Some(local)) if local.runs_kernel(binary.places.shared.kernel_id()) => {
                self.code = own_vdso(binary);
            }
            (BinaryKind::Kernel { .. }, Some(local)) if local.is_same_boot() => self.id = local.running_kernel(),
            _ => {}
        }
        if self.code.is_none() && self.id.is_none() {
            self.choose_by_path(binary);
        }
    }

    fn choose_by_path(&mut self, binary: &Binary) {
        let offers = binary.places.offers(Standing::Named, Query::Path(&binary.identity)).filter_map(Elf::parse);
        let machine = binary.places.header.features.arch.as_deref().unwrap_or_default();
        let mut builds = offers.filter(|elf| elf.has_code && elf.runs_on(machine));
        let Some(first) = builds.next() else { return };
        let is_same =
            |other: Elf| if first.id.is_some() { other.id == first.id } else { other.file.bytes == first.file.bytes };
        let mapping = binary.code_mapping.get().filter(|_| binary.identity.kind == BinaryKind::File);
        if !builds.all(is_same) {
            self.problem = "no build id was recorded, and the named places have several builds for the path";
        } else if mapping.is_some_and(|&mapping| !Segments::of(&first).fit(mapping)) {
            self.problem = "no build id was recorded, and the file for the path does not fit the mapping";
        } else {
            (self.code, self.is_unverified) = (Some(first), true);
        }
    }

    /// Works out how addresses that ran relate to those in the files.
    fn place(&mut self, binary: &Binary) {
        match (&binary.identity.kind, &self.code) {
            (BinaryKind::Module { .. }, code) => {
                self.segments = code.as_ref().map(Segments::of_module).unwrap_or_default()
            }
            (BinaryKind::Kernel { .. }, _) => {
                let image = self.find_with(binary, |elf| elf.has_symbol_table);
                self.kernel_shift = image.and_then(|image| kernel::image_shift(binary, &image));
            }
            (_, Some(code)) => self.segments = Segments::of(code),
            (_, None) => {
                let placed = self.find_with(binary, |_| true).zip(binary.code_mapping.get());
                self.segments =
                    placed.map(|(debug, &mapping)| Segments::of(&debug).placed_by(mapping)).unwrap_or_default();
            }
        }
    }

    /// The first file of this build that has what is wanted: the code file, or a separate one.
    pub fn find_with(&self, binary: &Binary, is_wanted: impl Fn(&Elf) -> bool) -> Option<Elf> {
        if let Some(code) = self.code.as_ref().filter(|code| is_wanted(code)) {
            return Some(code.clone());
        }
        let link = self.code.as_ref().and_then(|code| Some((code, code.debug_link()?)));
        let linked_path = link.map(|(_, (name, _))| [split_path(file_path(&binary.identity)).0, name].concat());
        let paths: Vec<_> = self.paths.iter().cloned().chain(linked_path.clone()).collect();
        let by_id = self.id.into_iter().flat_map(|id| binary.places.builds(id, &paths, false));
        let by_link = link.zip(linked_path.as_ref()).into_iter().flat_map(|((code, (name, checksum)), path)| {
            let by_name = binary.places.offers(Standing::Ambient, Query::Name(path));
            let files = code.file.sibling(name).into_iter().chain(by_name).filter_map(Elf::parse);
            files.filter(move |elf| match (elf.id, code.id) {
                (Some(id), Some(expected)) => id == expected,
                _ => crc32fast::hash(&elf.file.bytes) == checksum,
            })
        });
        by_id.chain(by_link).find(is_wanted)
    }

    pub fn link_address(&self, binary: &Binary, place: Place) -> Option<LinkAddress> {
        match binary.identity.kind {
            BinaryKind::Kernel { .. } => Some(LinkAddress(place.address.wrapping_sub(self.kernel_shift?))),
            BinaryKind::Module { .. } => {
                self.segments.link_address(FileOffset(place.address.wrapping_sub(place.map_start)))
            }
            // 32-bit processes get another image under the same name.
            BinaryKind::Vdso if self.code.as_ref()?.is_64_bit != (place.map_start >> 32 != 0) => None,
            _ => self.segments.link_address(place.offset),
        }
    }

    pub fn has_kernel_shift(&self) -> bool {
        self.kernel_shift.is_some()
    }
}

fn own_vdso(binary: &Binary) -> Option<Elf> {
    binary.places.local.as_ref().filter(|_| binary.identity.kind == BinaryKind::Vdso)?;
    Elf::parse(FoundFile { bytes: host::own_vdso()?, path: "this machine's vdso".into() })
}
