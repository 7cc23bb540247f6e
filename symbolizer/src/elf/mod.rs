//! What ELF files say about themselves.

mod layout;
mod module;
pub(crate) mod plt;
pub(crate) mod strip;
pub(crate) mod symbols;

use bytes::Bytes;
pub(crate) use layout::{CodeMapping, Segments};
pub use module::ModuleLayout;
use object::{Architecture, Object, ObjectKind, ObjectSection};
use perfdig_parser::BuildId;

use crate::locate::{FoundFile, decompress};

pub(crate) const MAGIC: &[u8] = b"\x7fELF";

/// An ELF file, with what the search for files asks about it.
#[derive(Clone, Debug)]
pub(crate) struct Elf {
    pub file: FoundFile,
    pub id: Option<BuildId>,
    /// False for a separate debug file.
    pub has_code: bool,
    pub has_symbol_table: bool,
    pub has_dwarf: bool,
    /// True for a kernel module.
    pub is_relocatable: bool,
    pub is_64_bit: bool,
    architecture: Architecture,
}

impl Elf {
    /// `None` for anything but an ELF file, which may be compressed as a whole.
    pub fn parse(file: FoundFile) -> Option<Self> {
        let file = if file.bytes.starts_with(MAGIC) {
            file
        } else {
            FoundFile { bytes: decompress(&file.bytes, MAGIC)?, ..file }
        };
        let elf = object::File::parse(&file.bytes[..]).ok()?;
        let is_filled = |section: object::Section<'_, '_>| section.file_range().is_some_and(|(_, size)| size > 0);
        let has = |name| elf.section_by_name(name).is_some_and(is_filled);
        let mut code = elf.sections().filter(|section| section.kind() == object::SectionKind::Text);
        Some(Self {
            id: elf.build_id().ok().flatten().and_then(BuildId::new),
            has_code: elf.sections().next().is_none() || code.any(is_filled),
            has_symbol_table: has(".symtab"),
            has_dwarf: has(".debug_info") || has(".zdebug_info"),
            is_relocatable: elf.kind() == ObjectKind::Relocatable,
            is_64_bit: elf.is_64(),
            architecture: elf.architecture(),
            file: file.clone(),
        })
    }

    pub fn object(&self) -> Option<object::File<'_>> {
        object::File::parse(&self.file.bytes[..]).ok()
    }

    pub fn section(&self, name: &str) -> Option<Bytes> {
        let data = self.object()?.section_by_name(name)?.data().ok()?;
        Some(self.file.bytes.slice_ref(data))
    }

    /// The name and checksum of the separate debug file.
    pub fn debug_link(&self) -> Option<(&[u8], u32)> {
        self.object()?.gnu_debuglink().ok()?
    }

    /// The path and build id of the dwz file.
    pub fn supplementary_link(&self) -> Option<(&[u8], BuildId)> {
        let (path, id) = self.object()?.gnu_debugaltlink().ok()??;
        Some((path, BuildId::new(id)?))
    }

    /// The small symbol file that some distributions put inside a stripped binary.
    pub fn mini_debug_info(&self) -> Option<Self> {
        Self::parse(FoundFile { bytes: self.section(".gnu_debugdata")?, path: self.file.path.clone() })
    }

    /// Whether a kernel that `uname -m` calls `machine` can run it. An unknown machine rules nothing out.
    pub fn runs_on(&self, machine: &str) -> bool {
        use Architecture as A;
        let families: [(&[&str], &[A]); 10] = [
            (&["x86_64"], &[A::X86_64, A::X86_64_X32, A::I386]),
            (&["i386", "i486", "i586", "i686"], &[A::I386]),
            (&["aarch64", "arm64"], &[A::Aarch64, A::Aarch64_Ilp32, A::Arm]),
            (&["arm"], &[A::Arm, A::Aarch64]),
            (&["s390"], &[A::S390x, A::Unknown]),
            (&["ppc", "powerpc"], &[A::PowerPc, A::PowerPc64]),
            (&["riscv"], &[A::Riscv32, A::Riscv64]),
            (&["mips"], &[A::Mips, A::Mips64, A::Mips64_N32]),
            (&["loongarch"], &[A::LoongArch64]),
            (&["sparc"], &[A::Sparc, A::Sparc32Plus, A::Sparc64]),
        ];
        let family = families.iter().find(|(names, _)| names.iter().any(|name| machine.starts_with(name)));
        family.is_none_or(|(_, architectures)| architectures.contains(&self.architecture))
    }
}
