//! Follows the rules from a sample's registers to the root of its stack.

use std::convert::Infallible;
use std::num::NonZeroI16;

use perfdig_parser::sample::Registers;

use super::StackEnd;
use super::cache::{Compiled, Process, RuleCache, RuleId};
use super::memory::{Dump, Evaluator, Known, RegisterFile, sampled};
use super::prefetch::Prefetcher;
use super::rule::{Cfa, Recovery, Row, Rule, Shortcut};

/// More than fit in the largest dump, so only a corrupt table gets here.
const MAX_DEPTH: usize = 1 << 14;

/// A frame pointer further away than this is not that of a function in the vdso, but one that a caller left.
const MAX_VDSO_FRAME: u64 = 256;

/// How a frame was reached, which decides what is known of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reached {
    /// It was stopped by the sample or by a signal. Its address is exact, and its link register is live.
    Interrupted,
    /// By a row.
    Table,
    /// By a frame pointer. Where records are not on top of frames, its stack pointer is only a lower bound.
    FramePointer,
}

/// The registers that shortcuts use.
#[derive(Clone, Copy)]
struct Frame {
    pc: u64,
    sp: u64,
    fp: Known,
    link: Known,
    reached: Reached,
}

impl Frame {
    /// An address inside the instruction that is running. A return address is already past its call.
    #[inline]
    fn instruction(&self) -> u64 {
        self.pc.wrapping_sub((self.reached != Reached::Interrupted).into())
    }
}

/// The registers that shortcuts leave alone, brought up to date only when a row needs them.
pub(super) struct OtherRegisters {
    file: RegisterFile,
    /// What `file` is to be filled with before use, if anything.
    origin: Option<Origin>,
    /// Each shortcut since `file` was right, with its CFA.
    skipped: Vec<(RuleId, u64)>,
}

#[derive(Clone, Copy)]
enum Origin {
    Sample,
    Nothing,
}

impl Default for OtherRegisters {
    fn default() -> Self {
        Self { file: RegisterFile::UNKNOWN, origin: None, skipped: Vec::new() }
    }
}

impl OtherRegisters {
    fn restart(&mut self, origin: Origin) {
        self.origin = Some(origin);
        self.skipped.clear();
    }
}

/// The unwinding of one stack.
pub(super) struct Walk<'work> {
    pub process: Process<'work>,
    pub registers: &'work Registers<'work>,
    pub dump: Dump<'work>,
    pub cache: &'work mut RuleCache,
    pub others: &'work mut OtherRegisters,
    pub prefetcher: &'work mut Prefetcher,
}

impl Walk<'_> {
    /// Starts from the sampled `pc`, with the stack pointer at the start of the dump.
    pub fn run(self, pc: u64, addresses: &mut Vec<u64>) -> StackEnd {
        let Err(end) = self.until_end(pc, addresses);
        end
    }

    fn until_end(mut self, pc: u64, addresses: &mut Vec<u64>) -> Result<Infallible, StackEnd> {
        let architecture = self.process.architecture;
        let register = |register| sampled(self.registers, register, architecture);
        let (fp, link) = (register(architecture.fp), architecture.link.map_or(Err(StackEnd::Corrupt), register));
        let mut frame = Frame { pc, sp: self.dump.start, fp, link, reached: Reached::Interrupted };
        self.prefetcher.begin(&self.dump);
        self.others.restart(Origin::Sample);
        // A stack is seldom far below the top of the address space, so it shows which bits can be a signature.
        let signed_mask = u64::MAX.unbounded_shr((frame.sp | pc | 1 << 38).leading_zeros());
        let mask = if architecture.signs_addresses { signed_mask } else { architecture.code_mask };
        let mut compiled = self.rule_of(&frame);
        addresses.push(pc);
        for _ in 1..MAX_DEPTH {
            match compiled.shortcut {
                Some(shortcut) if self.knows_base(&frame, shortcut) => {
                    self.take_shortcut(&mut frame, shortcut, compiled.id)?
                }
                _ => frame = self.follow_rule(frame, compiled.id)?,
            }
            let (callee, signed) = (compiled.id, frame.pc);
            frame.pc &= mask;
            compiled = self.rule_of(&frame);
            if compiled.id == RuleId::NOT_CODE {
                let retried = self.with_other_signature(Frame { pc: signed, ..frame });
                (frame, compiled) = retried.ok_or_else(|| self.why_no_caller(callee, signed))?;
            }
            // No call leads to a signal trampoline, so there is none to step back into.
            let is_trampoline = compiled.shortcut.is_none()
                && matches!(self.cache.rule(compiled.id), Rule::Row(Row { is_signal_frame: true, .. }));
            addresses.push(if is_trampoline { frame.pc } else { frame.instruction() });
        }
        Err(StackEnd::DepthLimit)
    }

    #[inline]
    fn rule_of(&mut self, frame: &Frame) -> Compiled {
        self.cache.find(self.process, frame.instruction(), frame.reached == Reached::Interrupted)
    }

    #[cold]
    fn with_other_signature(&mut self, signed: Frame) -> Option<(Frame, Compiled)> {
        let pc = self.process.without_signature(signed.pc).filter(|_| self.process.architecture.signs_addresses)?;
        let frame = Frame { pc, ..signed };
        Some((frame, self.rule_of(&frame))).filter(|(_, compiled)| compiled.id != RuleId::NOT_CODE)
    }

    /// Why a stack ends when the rule of its last frame gives a return address that is not code.
    #[cold]
    fn why_no_caller(&self, rule: RuleId, return_address: u64) -> StackEnd {
        match *self.cache.rule(rule) {
            // Code that starts a thread or a coroutine may just clear the return address.
            Rule::Row(_) if return_address == 0 => StackEnd::Root,
            Rule::Row(_) => StackEnd::Corrupt,
            Rule::FramePointer(end) => end,
            _ => StackEnd::NoUnwindTable,
        }
    }

    #[inline]
    fn knows_base(&self, frame: &Frame, shortcut: Shortcut) -> bool {
        if shortcut.cfa_is_from_fp { frame.fp.is_ok() } else { self.knows_sp(frame) }
    }

    #[inline]
    fn knows_sp(&self, frame: &Frame) -> bool {
        frame.reached != Reached::FramePointer || self.process.architecture.frame_record_is_on_top
    }

    /// Turns `frame` into its caller.
    #[inline]
    fn take_shortcut(&mut self, frame: &mut Frame, shortcut: Shortcut, id: RuleId) -> Result<(), StackEnd> {
        let architecture = self.process.architecture;
        let base = if shortcut.cfa_is_from_fp { frame.fp? } else { frame.sp };
        let cfa = base.wrapping_add_signed(shortcut.cfa_offset.into());
        let slot = |offset: NonZeroI16| cfa.wrapping_add_signed(offset.get().into());
        let sp = cfa.wrapping_sub(architecture.cfa_above_sp);
        check_progress(frame, sp)?;
        frame.pc = match shortcut.return_address.map(slot) {
            Some(address) => {
                self.prefetcher.note(address);
                self.dump.saved(address, frame.link, architecture)?
            }
            None => frame.link?,
        };
        if let Some(offset) = shortcut.fp {
            frame.fp = self.dump.saved(slot(offset), frame.fp, architecture);
        }
        (frame.sp, frame.link, frame.reached) = (sp, Err(StackEnd::Corrupt), Reached::Table);
        self.others.skipped.push((id, cfa));
        Ok(())
    }

    #[inline(never)]
    fn follow_rule(&mut self, frame: Frame, id: RuleId) -> Result<Frame, StackEnd> {
        match *self.cache.rule(id) {
            Rule::Row(_) => self.follow_row(frame, id),
            Rule::FramePointer(end) => self.follow_frame_pointer(&frame, end),
            Rule::End(end) => Err(end),
            // Only the sampled address gets here. The record of its map may have been lost.
            Rule::NotCode => self.follow_frame_pointer(&frame, StackEnd::NoUnwindTable),
        }
    }

    fn follow_row(&mut self, frame: Frame, id: RuleId) -> Result<Frame, StackEnd> {
        let architecture = self.process.architecture;
        self.catch_up(&frame);
        let Rule::Row(row) = self.cache.rule(id) else { return Err(StackEnd::Corrupt) };
        let before = self.others.file.clone();
        let evaluator = Evaluator {
            process: self.process,
            dump: self.dump,
            registers: &before,
            is_signal_frame: row.is_signal_frame,
        };
        let cfa = match row.cfa {
            // The frame pointer points at the function's frame record, whose place the row gives.
            Cfa::Offset(base, _) if base == architecture.sp && !self.knows_sp(&frame) => {
                let record = row.frame_record(architecture).ok_or(StackEnd::NoUnwindTable)?;
                frame.fp?.wrapping_sub(record as u64)
            }
            Cfa::Offset(base, offset)
                if base == architecture.fp
                    && let Err(end) = frame.fp =>
            {
                self.cfa_without_fp(&frame, offset, end)?
            }
            _ => evaluator.cfa(&row.cfa)?,
        };
        let after = &mut self.others.file;
        after.set(architecture.sp, Ok(cfa.wrapping_sub(architecture.cfa_above_sp)));
        architecture.link.into_iter().for_each(|link| after.set(link, Err(StackEnd::Corrupt)));
        for (register, recovery) in &row.saved {
            after.set(*register, evaluator.recover(recovery, cfa, Some(*register)));
        }
        let (pc, sp) = (evaluator.recover(&row.return_address, cfa, architecture.link)?, after.get(architecture.sp)?);
        if !row.is_signal_frame {
            check_progress(&frame, sp)?;
        } else if sp <= frame.sp || self.dump.word(sp, architecture) == Err(StackEnd::Corrupt) {
            // The handler ran on a stack of its own.
            self.dump = Dump { bytes: &[], is_left_behind: true, ..self.dump };
        }
        let link = architecture.link.map_or(Err(StackEnd::Corrupt), |link| after.get(link));
        let reached = if row.is_signal_frame { Reached::Interrupted } else { Reached::Table };
        Ok(Frame { pc, sp, fp: after.get(architecture.fp), link, reached })
    }

    /// On s390x a frame pointer equals the stack pointer unless the frame has grown, and the stack shows whether it has.
    fn cfa_without_fp(&self, frame: &Frame, offset: i64, unknown: StackEnd) -> Known {
        let (architecture, cfa) = (self.process.architecture, frame.sp.wrapping_add_signed(offset));
        let saved_sp = self.dump.word(cfa.wrapping_add_signed(architecture.saved_sp.ok_or(unknown)?), architecture)?;
        if saved_sp == cfa.wrapping_sub(architecture.cfa_above_sp) { Ok(cfa) } else { Err(unknown) }
    }

    /// Makes the register file that of `frame`.
    fn catch_up(&mut self, frame: &Frame) {
        let (architecture, OtherRegisters { file, origin, skipped }) = (self.process.architecture, &mut *self.others);
        match origin.take() {
            Some(Origin::Sample) => *file = RegisterFile::sampled(self.registers, architecture),
            Some(Origin::Nothing) => *file = RegisterFile::UNKNOWN,
            None => {}
        }
        for (id, cfa) in skipped.drain(..) {
            let Rule::Row(row) = self.cache.rule(id) else { continue };
            for (register, recovery) in &row.saved {
                if let &Recovery::At(offset) = recovery {
                    let address = cfa.wrapping_add_signed(offset);
                    file.set(*register, self.dump.saved(address, file.get(*register), architecture));
                }
            }
        }
        let usual = [(Some(architecture.sp), Ok(frame.sp)), (Some(architecture.fp), frame.fp)];
        for (register, value) in
            usual.into_iter().chain([(architecture.link, frame.link), (architecture.pc, Ok(frame.pc))])
        {
            register.into_iter().for_each(|register| file.set(register, value));
        }
    }

    /// A frame pointer is plausible if it is aligned, further up the stack, and has a code address beside it.
    fn follow_frame_pointer(&mut self, frame: &Frame, implausible: StackEnd) -> Result<Frame, StackEnd> {
        let architecture = self.process.architecture;
        let (word, offset) = (u64::from(architecture.word), architecture.frame_record.ok_or(implausible)?);
        let fp = frame.fp.map_err(|end| if end == StackEnd::DumpTooSmall { end } else { implausible })?;
        if fp == 0 && frame.reached == Reached::FramePointer {
            return Err(StackEnd::Root);
        }
        self.others.restart(Origin::Nothing);
        let record = fp.wrapping_add_signed(offset * word as i64);
        let read = |address| self.dump.word(address, architecture);
        let reach = if implausible == StackEnd::MissingBinary { MAX_VDSO_FRAME } else { u64::MAX };
        let is_near = record.checked_sub(frame.sp).is_some_and(|distance| distance <= reach);
        let saved_pc =
            if is_near && record.is_multiple_of(word) { read(record.wrapping_add(word)) } else { Err(implausible) };
        self.prefetcher.note(record);
        let caller = Frame { link: Err(implausible), reached: Reached::FramePointer, ..*frame };
        if let Some(pc) = self.unsaved_caller(frame, saved_pc) {
            return Ok(Frame { pc, ..caller });
        }
        let pc = saved_pc.map_err(|end| if end == StackEnd::DumpTooSmall { end } else { implausible })?;
        Ok(Frame { pc, sp: record.wrapping_add(2 * word), fp: read(record), ..caller })
    }

    /// The link register, if it shows that a function with no table, such as one in the vdso, stored no frame record.
    fn unsaved_caller(&self, frame: &Frame, saved_pc: Known) -> Option<u64> {
        if frame.reached != Reached::Interrupted || self.process.architecture.frame_record_is_on_top {
            return None;
        }
        let saved = saved_pc.ok().and_then(|saved| self.process.without_signature(saved));
        self.process.foreign_link(frame.pc, frame.link.ok()?).filter(|&link| Some(link) != saved)
    }
}

/// Callers are further up the stack, which rules out loops. Only a leaf can do without a frame.
#[inline]
fn check_progress(frame: &Frame, caller_sp: u64) -> Result<(), StackEnd> {
    let has_advanced = caller_sp > frame.sp || (caller_sp == frame.sp && frame.reached == Reached::Interrupted);
    if has_advanced { Ok(()) } else { Err(StackEnd::Corrupt) }
}
