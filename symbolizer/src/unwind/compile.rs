//! Decides the rule for an instruction: from a table if there is one, or else from what is known of such code.

use object::elf;

use super::architecture::Architecture;
use super::cfi::{self, Scratch};
use super::image::Image;
use super::rule::{Recovery, Row, Rule};
use super::tables::UnwindTables;
use super::{StackEnd, exidx};
use crate::address::{LinkAddress, Place};
use crate::binary::{Binary, Symbol};
use crate::identity::BinaryKind;
use crate::jit::JitFunction;

/// The code at an entry point is no longer than this. The dynamic linker's often has neither table nor symbol.
const ENTRY_CODE_LENGTH: u64 = 160;

/// Assembly in C libraries that calls the first function of a thread or coroutine, and may have no table to say so.
const THREAD_STARTS: [&str; 8] =
    ["_start", "_start_c", "clone", "__clone", "clone3", "__clone3", "makecontext", "__makecontext"];

/// Parts of the names that linkers give to the jumps that they add among functions.
const LINKER_STUBS: [&str; 5] = [".plt_call.", ".plt_branch.", ".long_branch.", "_veneer", "Thunk_"];

/// The first functions on the stacks of Go's runtime, whose tables claim that they have callers.
const GO_STACK_STARTS: [&str; 6] = ["goexit", "mstart", "rt0_go", "clone", "mcall", "morestack"];

/// Functions of Go's runtime that move to another stack, which only their frame pointers show.
const GO_STACK_SWITCHES: [&str; 5] = ["systemstack", "asmcgocall", "nanotime1", "walltime", "time.now"];

/// `push {lr}`, with which the header of 32-bit Arm's stubs begins.
const ARM_PUSH_LINK: &[u8] = b"\x04\xe0\x2d\xe5";

/// One instruction of a process.
pub(super) struct Site<'run> {
    pub architecture: &'static Architecture,
    pub binary: &'run Binary,
    /// The instruction's start if it was interrupted; otherwise the last byte of a call.
    pub place: Place,
    pub is_interrupted: bool,
}

impl Site<'_> {
    pub fn rule(&self, scratch: &mut Scratch) -> Rule {
        let identity = self.binary.identity();
        // perf can list the 64-bit vdso for a 32-bit process.
        let tables =
            self.binary.unwind_tables().filter(|it| it.image.architecture.machine == self.architecture.machine);
        match (&identity.kind, tables) {
            (_, Some(tables)) => self.in_file(tables, scratch).unwrap_or(Rule::NotCode),
            (BinaryKind::JitDump { .. }, _) => {
                let function = self.binary.jit_code().and_then(|jit| jit.function(self.place.offset));
                function.map_or(Rule::NotCode, |function| self.in_jit_dump(&function, scratch))
            }
            (BinaryKind::Anonymous, _) => Rule::NotCode,
            // i386's vdso also makes system calls, with an argument where the frame pointer would be.
            (BinaryKind::Vdso, _) if self.architecture.machine == elf::EM_386 => Rule::End(StackEnd::MissingBinary),
            // The kernel builds the vdso with frame pointers. Nothing says that any other missing file has them.
            (BinaryKind::Vdso, _) => Rule::FramePointer(StackEnd::MissingBinary),
            (BinaryKind::File, _) if self.binary.code_file().is_some() => Rule::End(StackEnd::NoUnwindTable),
            (BinaryKind::File, _) if !is_generated(&identity.path) => Rule::End(StackEnd::MissingBinary),
            _ => self.without_table(&[]),
        }
    }

    fn in_file(&self, tables: &UnwindTables, scratch: &mut Scratch) -> Option<Rule> {
        let image = &tables.image;
        let LinkAddress(address) = self.binary.link_address(self.place)?;
        let (code, position) = image.code_at(address)?;
        // The tables that vdsos have for their trampolines are mostly wrong.
        let is_vdso = self.binary.identity().kind == BinaryKind::Vdso;
        let mut rule = is_vdso.then(|| self.signal_trampoline(code, position)).flatten();
        rule = rule.or_else(|| image.has_go_code.then(|| self.in_go_runtime()).flatten());
        rule = rule.or_else(|| tables.eh_frame_rule(address, scratch));
        rule = rule.or_else(|| self.signal_trampoline(code, position));
        rule = rule.or_else(|| self.in_stub(image, address));
        rule = rule.or_else(|| tables.debug_frame_rule(self.binary, address, scratch));
        rule = rule.or_else(|| exidx::rule(image, address, self.is_interrupted));
        rule = rule.or_else(|| self.is_at_entry(tables, address).then_some(Rule::End(StackEnd::Root)));
        Some(rule.unwrap_or_else(|| match self.name() {
            Some(name) if THREAD_STARTS.contains(&&*name) && !self.is_interrupted => Rule::End(StackEnd::Root),
            // No call returns to a function's first instruction: `makecontext` and its kin put that address there.
            None if !self.is_interrupted
                && tables.nearest_extent(address.saturating_add(1)).is_some_and(|next| next.start > address) =>
            {
                Rule::End(StackEnd::Root)
            }
            Some(name) if LINKER_STUBS.iter().any(|part| name.contains(part)) => self.frameless(0),
            _ => self.without_table(&code[position..]),
        }))
    }

    fn in_jit_dump(&self, function: &JitFunction<'_>, scratch: &mut Scratch) -> Rule {
        // The one entry is for this function, whatever address its writer expected the table to get.
        let section = cfi::eh_frame(function.eh_frame, 1 << 30, self.architecture);
        match section.scan().next().filter(|entry| function.offset < entry.len()) {
            Some(entry) => {
                let address = entry.initial_address().wrapping_add(function.offset);
                section.rule(&entry, address, self.architecture, scratch)
            }
            None => self.without_table(&function.code[function.offset as usize..]),
        }
    }

    fn name(&self) -> Option<String> {
        Some(self.binary.name(self.binary.symbol(self.place)?.index))
    }

    fn is_x86(&self) -> bool {
        matches!(self.architecture.machine, elf::EM_X86_64 | elf::EM_386)
    }

    fn frameless(&self, pushed: i64) -> Rule {
        Rule::Row(Row::frameless(self.architecture, pushed))
    }

    /// Recognises the code that returns from a signal handler by its instructions.
    fn signal_trampoline(&self, code: &[u8], position: usize) -> Option<Rule> {
        let next = position + usize::from(!self.is_interrupted);
        self.architecture.signal_frames.iter().find_map(|frame| {
            frame.trampolines.iter().find_map(|trampoline| {
                // A thread that is in the system call is already past its instruction.
                let furthest = if self.is_interrupted { trampoline.len().min(next) } else { 0 };
                let run = (0..=furthest).find(|run| code[next - run..].starts_with(trampoline))?;
                let is_next_function = run > 0 && self.binary.symbol(self.place).is_some_and(|it| it.offset == 0);
                // One of i386's begins with a pop.
                let popped = if run > 0 && self.is_x86() && trampoline[0] == 0x58 { 4 } else { 0 };
                (!is_next_function).then(|| Rule::Row(Row::of_signal_frame(self.architecture, frame, popped)))
            })
        })
    }

    fn in_go_runtime(&self) -> Option<Rule> {
        let name = self.name()?;
        let name =
            name.strip_prefix("runtime.").or(name.starts_with("time.").then_some(&name))?.trim_end_matches(".abi0");
        if GO_STACK_STARTS.contains(&name) {
            return Some(Rule::End(StackEnd::Root));
        }
        GO_STACK_SWITCHES.contains(&name).then(|| self.without_table(&[]))
    }

    /// Only GNU ld writes tables for stubs, and only for some architectures.
    fn in_stub(&self, image: &Image, address: u64) -> Option<Rule> {
        let stubs = image.stubs.iter().find(|stubs| stubs.addresses.contains(&address))?;
        let (code, offset) = (image.bytes(&stubs.addresses), (address - stubs.addresses.start) as usize);
        if self.architecture.machine == elf::EM_ARM && code.starts_with(ARM_PUSH_LINK) && (4..16).contains(&offset) {
            return Some(Rule::Row(Row { return_address: Recovery::At(-4), ..Row::frameless(self.architecture, 1) }));
        }
        // A lazy stub pushes its number and jumps to the section's header, which pushes another word.
        let has_header = stubs.are_lazy && matches!(code, [0xff, 0x35 | 0xb3, ..]);
        Some(self.frameless(match (self.architecture.machine, code.get(offset..).unwrap_or_default()) {
            (elf::EM_AARCH64, _) if stubs.are_lazy && (4..32).contains(&offset) && is_aarch64_header(code) => 2,
            _ if !self.is_x86() || !has_header => 0,
            (_, [0xe9, ..] | [0xf2, 0xe9, ..]) => 1,
            _ if offset == 0 => 1,
            _ if offset < 16 => 2,
            _ => 0,
        }))
    }

    /// Whether `address`, which has no table, is in the code that the kernel starts a process in.
    fn is_at_entry(&self, tables: &UnwindTables, address: u64) -> bool {
        // Old linkers give a library the start of its code as an entry point.
        let Some(distance) = address.checked_sub(tables.image.entry).filter(|_| tables.image.can_be_started) else {
            return false;
        };
        let is_entry_code =
            |symbol: Symbol| symbol.offset >= distance || self.binary.name(symbol.index) == "_dl_start_user";
        tables.image.entry != 0
            && distance < ENTRY_CODE_LENGTH
            && tables.nearest_extent(address).is_none_or(|before| before.end <= tables.image.entry)
            && self.binary.symbol(self.place).is_none_or(is_entry_code)
    }

    /// A frame pointer is not yet, or no longer, the function's own at its two ends. `code` is empty if unknown.
    fn without_table(&self, code: &[u8]) -> Rule {
        let symbol = self.binary.symbol(self.place);
        if let Some(symbol) = symbol
            && self.architecture.machine == elf::EM_X86_64
            && let 11 | 15 = symbol.size
            && self.binary.name(symbol.index).starts_with("py::")
        {
            // Python's trampoline, if not built for frame pointers: `[endbr64] sub $8,%rsp; call; add $8,%rsp; ret`.
            return self.frameless((2..8).contains(&(symbol.size - symbol.offset)).into());
        }
        let word = i64::from(self.architecture.word);
        match code {
            _ if !self.is_interrupted => Rule::FramePointer(StackEnd::NoUnwindTable),
            // `push %rbp` with the `mov` that follows it, or `ret`.
            [0x55, rest @ ..] if self.is_x86() && sets_frame_pointer(rest) => self.frameless(0),
            [0xc3 | 0xc2, ..] if self.is_x86() => self.frameless(0),
            _ if self.is_x86() && sets_frame_pointer(code) => {
                let saved = vec![(self.architecture.fp, Recovery::At(-2 * word))];
                Rule::Row(Row { saved, ..Row::frameless(self.architecture, 1) })
            }
            _ if symbol.is_some_and(|symbol| symbol.offset == 0) => self.frameless(0),
            _ => Rule::FramePointer(StackEnd::NoUnwindTable),
        }
    }
}

/// `mov %rsp,%rbp` or `mov %esp,%ebp`, in either encoding.
fn sets_frame_pointer(code: &[u8]) -> bool {
    matches!(code.strip_prefix(b"\x48").unwrap_or(code), [0x89, 0xe5, ..] | [0x8b, 0xec, ..])
}

/// Whether the section starts by pushing two registers, perhaps after a landing pad.
fn is_aarch64_header(code: &[u8]) -> bool {
    code.chunks(4).take(2).any(|instruction| instruction == 0xa9bf_7bf0_u32.to_le_bytes())
}

/// Whether a mapped path stands for memory, which a runtime filled, and not for a file that could be found.
fn is_generated(path: &[u8]) -> bool {
    [&b"/memfd:"[..], b"/dev/", b"["].iter().any(|prefix| path.starts_with(prefix))
}
