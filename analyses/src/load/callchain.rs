//! Builds one sample's stack from its recorded chain, its LBR call stack or its stack dump.

use perfdig_parser::sample::{ChainEntry, SampleTail};
use perfdig_parser::{Attr, CpuMode, Header, Record};
use perfdig_symbolizer::unwind::{StackEnd, Unwinder};
use perfdig_symbolizer::{Machine, Snapshot, Space};

use super::finder::FrameFinder;
use super::replay::Context;
use crate::profile::FrameId;

/// The kernel's limit on a chain unless the attr sets another, and the depth to which perf reads one.
const DEFAULT_MAX_STACK: usize = 127;

/// The space in which a sample's addresses of this `mode` lie.
#[inline]
pub(super) fn space_of<'run>(
    machine: &'run Machine,
    context: &Context,
    sampled: CpuMode,
    mode: CpuMode,
) -> Space<'run> {
    machine.space(match mode {
        CpuMode::User => context.user,
        CpuMode::Kernel | CpuMode::GuestKernel if mode.is_guest() == sampled.is_guest() => context.kernel,
        _ => Snapshot::EMPTY,
    })
}

/// One sample, and where its frames go.
pub(super) struct StackBuilder<'work, 'run> {
    pub record: &'work Record<'run>,
    /// The frame of the sampled address.
    pub sampled: FrameId,
    pub attr: &'run Attr,
    pub tail: &'work SampleTail<'run>,
    pub context: &'work Context,
    pub machine: &'run Machine,
    pub finder: &'work mut FrameFinder<'run>,
    pub unwinder: &'work mut Unwinder,
    /// Room for the unwinder's answer.
    pub unwound: &'work mut Vec<u64>,
    pub frames: &'work mut Vec<FrameId>,
}

impl<'run> StackBuilder<'_, 'run> {
    /// Appends the frames, leaf first.
    pub fn build(mut self, header: &Header) -> StackEnd {
        let (end, has_user_part) = match &header.stack_table {
            Some(table) if self.tail.callchain.is_empty() => {
                self.recorded(table.chain(self.record.pid, self.tail.rest))
            }
            _ => self.recorded(self.tail.callchain.iter()),
        };
        // simpleperf and hiperf can leave a dump beside the chain that they unwound from it.
        if self.attr.has_stack_dumps() && !has_user_part { self.unwind().unwrap_or(end) } else { end }
    }

    fn space(&self, mode: CpuMode) -> Space<'run> {
        space_of(self.machine, self.context, self.record.mode(), mode)
    }

    #[inline]
    fn push(&mut self, space: Space<'_>, mode: CpuMode, address: u64, is_return_address: bool) {
        self.frames.push(self.finder.find(space, mode, address, is_return_address));
    }

    /// Most chains start at the sampled address, which would only push others out of the cache.
    #[inline]
    fn push_interrupted(&mut self, space: Space<'_>, mode: CpuMode, address: u64) {
        if (mode, address) == (self.record.mode(), self.record.ip) {
            self.frames.push(self.sampled);
        } else {
            self.push(space, mode, address, false);
        }
    }

    /// Also returns whether the chain holds user addresses.
    fn recorded(&mut self, chain: impl Iterator<Item = u64>) -> (StackEnd, bool) {
        let (start, mut has_user_part) = (self.frames.len(), false);
        let (mut mode, mut space) = (CpuMode::User, self.space(CpuMode::User));
        // The first address of each mode is where that code was interrupted. The others are return addresses.
        let mut is_first = true;
        let (mut leaf_caller, mut inserted) = (None::<u64>, 0);
        for word in chain {
            match ChainEntry::from(word) {
                ChainEntry::Address(address) if !is_first && leaf_caller.is_none() => {
                    self.push(space, mode, address, true)
                }
                ChainEntry::Address(address) if !is_first => {
                    if let Some(caller) = leaf_caller.take().filter(|&caller| caller != address) {
                        // perf gets it by unwinding, and so shows it stepped back.
                        self.push(space, mode, caller.wrapping_sub(1), false);
                        inserted += 1;
                    }
                    self.push(space, mode, address, true);
                }
                ChainEntry::Address(address) => {
                    is_first = false;
                    has_user_part |= mode == CpuMode::User;
                    if mode == CpuMode::User && self.attr.has_lbr_call_stacks() {
                        self.lbr_call_stack();
                        return (StackEnd::Recorded, true);
                    }
                    self.push_interrupted(space, mode, address);
                    if mode == CpuMode::User && self.tail.user_registers.abi != 0 {
                        leaf_caller = self.unwinder.leaf_caller(space, &self.tail.user_registers, address);
                    }
                }
                ChainEntry::Mode(next) => (mode, space, is_first) = (next, self.space(next), true),
                ChainEntry::Deferred => return (StackEnd::UserPartLost, false),
                // A frame pointer led into junk. perf then trusts none of the chain, if it reads that far.
                ChainEntry::Invalid => {
                    if self.frames.len() - start < DEFAULT_MAX_STACK {
                        self.frames.truncate(start);
                    }
                    return (StackEnd::Corrupt, false);
                }
            }
        }
        let limit = Some(self.attr.sample_max_stack.into()).filter(|&limit| limit != 0).unwrap_or(DEFAULT_MAX_STACK);
        let is_at_limit = self.frames.len() - start - inserted == limit;
        (if is_at_limit { StackEnd::DepthLimit } else { StackEnd::Recorded }, has_user_part)
    }

    /// The processor logged the call instructions themselves, so none is a return address.
    fn lbr_call_stack(&mut self) {
        let space = self.space(CpuMode::User);
        for address in [self.record.ip].into_iter().chain(self.tail.branches.iter().map(|branch| branch.from)) {
            self.push(space, CpuMode::User, address, false);
        }
    }

    /// `None` for a kernel thread, which has no user stack.
    fn unwind(&mut self) -> Option<StackEnd> {
        let SampleTail { user_registers, user_stack, user_stack_is_full, .. } = self.tail;
        if user_registers.abi == 0 {
            return None;
        }
        if user_stack.is_empty() {
            return Some(StackEnd::UserPartLost);
        }
        let space = self.space(CpuMode::User);
        self.unwound.clear();
        let end = self.unwinder.unwind(space, user_registers, user_stack, *user_stack_is_full, self.unwound);
        if let Some(&first) = self.unwound.first() {
            self.push_interrupted(space, CpuMode::User, first);
        }
        let callers = self.unwound.iter().skip(1);
        self.frames.extend(callers.map(|&address| self.finder.find(space, CpuMode::User, address, false)));
        Some(end)
    }
}
