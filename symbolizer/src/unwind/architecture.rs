//! What differs between processors, as one table for each.
//!
//! Registers go by their DWARF numbers. perf's numbers are those of the kernel's `asm/perf_regs.h`, and the layouts
//! of signal frames those of its `asm/sigcontext.h` and `asm/ucontext.h`.

use gimli::RunTimeEndian::{self, Big, Little};
use object::elf;

/// A register's DWARF number.
pub(super) type Register = u8;

/// Higher numbers are vector registers and the like, which no stack depends on.
pub(super) const REGISTERS: usize = 68;
const NOT_SAMPLED: u8 = u8::MAX;

/// How one kind of process lays out its registers and its stack.
pub(super) struct Architecture {
    /// The ELF `e_machine`.
    pub machine: u16,
    pub endian: RunTimeEndian,
    /// Bytes in an address.
    pub word: u8,
    /// How `uname -m` starts on the kernels that run such processes.
    kernels: &'static [&'static str],
    /// The registers that `perf record --call-graph dwarf` asks for, at least.
    usual_mask: u64,
    /// perf's number for each register.
    sampled_as: [u8; REGISTERS],
    /// perf's numbers for the program counter. The first that was recorded counts.
    pub sampled_pc: &'static [u32],
    /// The program counter, where tables can refer to it.
    pub pc: Option<Register>,
    pub sp: Register,
    pub fp: Register,
    /// The register in which a call leaves its return address. Without one, a call pushes it.
    pub link: Option<Register>,
    /// How far the canonical frame address (CFA) is above the caller's stack pointer.
    pub cfa_above_sp: u64,
    /// Where, from the CFA, a function that calls others saves its caller's stack pointer.
    pub saved_sp: Option<i64>,
    /// The bits of a return address that are address, and not a mode.
    pub code_mask: u64,
    /// Whether return addresses may carry a signature in their top bits.
    pub signs_addresses: bool,
    /// Whether the word at the stack pointer is always the caller's stack pointer.
    pub has_back_chain: bool,
    /// Where, in words from a frame pointer, the caller's is. The return address follows it.
    pub frame_record: Option<i64>,
    /// Whether a frame record is always at its frame's top, so that it gives the caller's stack pointer.
    pub frame_record_is_on_top: bool,
    pub signal_frames: &'static [SignalFrame],
}

/// What the kernel pushes when it calls a signal handler.
pub(super) struct SignalFrame {
    /// The ways to write the code that the handler returns to.
    pub trampolines: &'static [&'static [u8]],
    /// Where the interrupted address is, in bytes from the stack pointer.
    pub pc: i64,
    /// Where the first of `registers` is.
    pub first_register: i64,
    pub registers: &'static [Register],
}

/// Each run is a first register, perf's number for it, and how many follow on in both numberings.
const fn numbering(runs: &[(u8, u8, u8)]) -> [u8; REGISTERS] {
    let (mut numbers, mut run) = ([NOT_SAMPLED; REGISTERS], 0);
    while run < runs.len() {
        let (register, sampled_as, mut count) = runs[run];
        while count > 0 {
            count -= 1;
            numbers[(register + count) as usize] = sampled_as + count;
        }
        run += 1;
    }
    numbers
}

const fn in_order(first: usize, count: usize) -> &'static [Register] {
    const ALL: [Register; REGISTERS] = numbering(&[(0, 0, 32)]);
    ALL.split_at(first).1.split_at(count).0
}

const X86_64: Architecture = Architecture {
    machine: elf::EM_X86_64,
    endian: Little,
    word: 8,
    kernels: &["x86_64", "amd64"],
    usual_mask: 0xff_0fff,
    sampled_as: numbering(&[(0, 0, 1), (1, 3, 1), (2, 2, 1), (3, 1, 1), (4, 4, 4), (8, 16, 8)]),
    sampled_pc: &[8],
    pc: Some(16),
    sp: 7,
    fp: 6,
    link: None,
    cfa_above_sp: 0,
    saved_sp: None,
    code_mask: u64::MAX,
    signs_addresses: false,
    has_back_chain: false,
    frame_record: Some(0),
    frame_record_is_on_top: true,
    signal_frames: &[SignalFrame {
        trampolines: &[b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", b"\xb8\x0f\0\0\0\x0f\x05"],
        pc: 168,
        first_register: 40,
        registers: &[8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7],
    }],
};

const I386_SIGNAL_REGISTERS: &[Register] = &[7, 6, 5, 4, 3, 2, 1, 0];

const I386: Architecture = Architecture {
    machine: elf::EM_386,
    word: 4,
    kernels: &["x86", "amd64", "i386", "i486", "i586", "i686"],
    usual_mask: 0xfff,
    sampled_as: numbering(&[(0, 0, 1), (1, 2, 2), (3, 1, 1), (4, 7, 1), (5, 6, 1), (6, 4, 2)]),
    pc: Some(8),
    sp: 4,
    fp: 5,
    code_mask: 0xffff_ffff,
    signal_frames: &[
        SignalFrame {
            trampolines: &[b"\x58\xb8\x77\0\0\0\xcd\x80"],
            pc: 60,
            first_register: 20,
            registers: I386_SIGNAL_REGISTERS,
        },
        SignalFrame {
            trampolines: &[b"\xb8\xad\0\0\0\xcd\x80"],
            pc: 216,
            first_register: 176,
            registers: I386_SIGNAL_REGISTERS,
        },
    ],
    ..X86_64
};

const AARCH64: Architecture = Architecture {
    machine: elf::EM_AARCH64,
    kernels: &["aarch64", "arm64", "armv8"],
    usual_mask: 0x1_ffff_ffff,
    // Number 46 is the vector length, on which the size of a frame with SVE registers depends.
    sampled_as: numbering(&[(0, 0, 32), (46, 46, 1)]),
    sampled_pc: &[32],
    pc: Some(32),
    sp: 31,
    fp: 29,
    link: Some(30),
    signs_addresses: true,
    frame_record_is_on_top: false,
    signal_frames: &[SignalFrame {
        trampolines: &[b"\x68\x11\x80\xd2\x01\0\0\xd4"],
        pc: 568,
        first_register: 312,
        registers: in_order(0, 32),
    }],
    ..X86_64
};

const ARM: Architecture = Architecture {
    machine: elf::EM_ARM,
    word: 4,
    kernels: &["arm", "aarch64"],
    usual_mask: 0xffff,
    sampled_as: numbering(&[(0, 0, 15)]),
    // A 64-bit kernel gives it under its own number.
    sampled_pc: &[32, 15],
    pc: Some(15),
    sp: 13,
    fp: 7,
    link: Some(14),
    code_mask: 0xffff_fffe,
    // Compilers and instruction sets disagree on the frame pointer's register and on its record.
    frame_record: None,
    signal_frames: &[
        SignalFrame {
            trampolines: &[b"\x77\x70\xa0\xe3\0\0\0\xef", b"\x4f\xf0\x77\x07\0\xdf", b"\x77\x27\0\xdf"],
            pc: 92,
            first_register: 32,
            registers: in_order(0, 15),
        },
        SignalFrame {
            trampolines: &[b"\xad\x70\xa0\xe3\0\0\0\xef", b"\x4f\xf0\xad\x07\0\xdf", b"\xad\x27\0\xdf"],
            pc: 220,
            first_register: 160,
            registers: in_order(0, 15),
        },
    ],
    ..X86_64
};

const S390X: Architecture = Architecture {
    machine: elf::EM_S390,
    endian: Big,
    kernels: &["s390"],
    usual_mask: 0x3_ffff_ffff,
    // Leaves park general registers in floating-point ones, but the kernel's samples of those are often stale.
    sampled_as: numbering(&[(0, 0, 16)]),
    sampled_pc: &[33],
    pc: Some(65),
    sp: 15,
    fp: 11,
    link: Some(14),
    cfa_above_sp: 160,
    saved_sp: Some(-40),
    frame_record: None,
    signal_frames: &[
        SignalFrame { trampolines: &[b"\x0a\x77"], pc: 184, first_register: 192, registers: in_order(0, 16) },
        SignalFrame { trampolines: &[b"\x0a\xad"], pc: 344, first_register: 352, registers: in_order(0, 16) },
    ],
    ..X86_64
};

const RISCV64: Architecture = Architecture {
    machine: elf::EM_RISCV,
    kernels: &["riscv"],
    usual_mask: 0xffff_ffff,
    sampled_as: numbering(&[(1, 1, 31)]),
    sampled_pc: &[0],
    pc: None,
    sp: 2,
    fp: 8,
    link: Some(1),
    frame_record: Some(-2),
    signal_frames: &[SignalFrame {
        trampolines: &[b"\x93\x08\xb0\x08\x73\0\0\0"],
        pc: 304,
        first_register: 312,
        registers: in_order(1, 31),
    }],
    ..X86_64
};

const LOONGARCH64: Architecture = Architecture {
    machine: elf::EM_LOONGARCH,
    kernels: &["loongarch"],
    sp: 3,
    fp: 22,
    signal_frames: &[SignalFrame {
        trampolines: &[b"\x0b\x2c\x82\x03\0\0\x2b\0"],
        pc: 304,
        first_register: 320,
        registers: in_order(1, 31),
    }],
    ..RISCV64
};

/// Its vdso has a table for signal frames.
const PPC64LE: Architecture = Architecture {
    machine: elf::EM_PPC64,
    kernels: &["ppc64le", "powerpc"],
    usual_mask: 0x7ff_ffff_ffff,
    sampled_as: numbering(&[(0, 0, 32), (65, 36, 1)]),
    sampled_pc: &[32],
    pc: None,
    sp: 1,
    fp: 31,
    link: Some(65),
    has_back_chain: true,
    frame_record: None,
    signal_frames: &[],
    ..X86_64
};

/// Of those that fit a sample equally well, the first is taken.
pub(super) static ARCHITECTURES: [Architecture; 8] = [X86_64, PPC64LE, S390X, AARCH64, RISCV64, LOONGARCH64, I386, ARM];

impl Architecture {
    /// Whether a kernel whose `uname -m` is `name` runs such processes.
    pub fn runs_on(&self, name: &str) -> bool {
        self.kernels.iter().any(|kernel| name.starts_with(kernel))
    }

    /// Whether perf would have recorded the registers in `mask` for it.
    pub fn usually_has(&self, mask: u64) -> bool {
        mask & self.usual_mask == self.usual_mask
    }

    /// perf's number for `register`. It is one that no sample has if perf has none.
    #[inline]
    pub fn sampled_as(&self, register: Register) -> u32 {
        self.sampled_as.get(usize::from(register)).copied().unwrap_or(NOT_SAMPLED).into()
    }

    /// The number at the start of `bytes`, if an address fits there.
    #[inline]
    pub fn read_word(&self, bytes: &[u8]) -> Option<u64> {
        match (self.word, self.endian) {
            (8, Little) => Some(u64::from_le_bytes(*bytes.first_chunk()?)),
            (8, Big) => Some(u64::from_be_bytes(*bytes.first_chunk()?)),
            _ => Some(u32::from_le_bytes(*bytes.first_chunk()?).into()),
        }
    }
}
