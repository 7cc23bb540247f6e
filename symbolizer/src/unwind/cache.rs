//! One thread's compiled rules, found first by address and then by place in a binary.

use foldhash::HashMap;

use super::architecture::Architecture;
use super::cfi::Scratch;
use super::compile::Site;
use super::rule::{Rule, Shortcut};
use crate::address::FileOffset;
use crate::machine::Space;

const SLOT_BITS: u32 = 12;

/// A position in [`RuleCache::rules`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RuleId(u32);

impl RuleId {
    pub const NOT_CODE: Self = Self(0);
}

/// A rule, with all that is needed to follow it if it is a simple one.
#[derive(Clone, Copy)]
pub(super) struct Compiled {
    pub id: RuleId,
    pub shortcut: Option<Shortcut>,
}

#[derive(Clone, Copy)]
#[repr(align(32))]
struct Slot {
    address: u64,
    /// The space's version, the architecture and whether the instruction was interrupted.
    tag: u64,
    compiled: Compiled,
}

pub(super) struct RuleCache {
    slots: Box<[Slot; 1 << SLOT_BITS]>,
    /// By binary, offset and the tag's last half, so that all processes that map a binary share its rules.
    by_place: HashMap<(u32, FileOffset, u32), Compiled>,
    /// Most instructions have one of a few hundred rules, so each is kept once.
    rules: Vec<Rule>,
    ids: HashMap<Rule, RuleId>,
    scratch: Scratch,
}

const NOT_CODE: Compiled = Compiled { id: RuleId::NOT_CODE, shortcut: None };

impl Default for RuleCache {
    fn default() -> Self {
        let slots = vec![Slot { address: 0, tag: u64::MAX, compiled: NOT_CODE }; 1 << SLOT_BITS];
        Self {
            slots: slots.try_into().unwrap_or_else(|_| unreachable!("the lengths are equal")),
            by_place: HashMap::default(),
            rules: vec![Rule::NotCode],
            ids: [(Rule::NotCode, RuleId::NOT_CODE)].into_iter().collect(),
            scratch: Scratch::new(),
        }
    }
}

impl RuleCache {
    pub fn rule(&self, id: RuleId) -> &Rule {
        &self.rules[id.0 as usize]
    }

    /// The rule at `address`: the start of an instruction that was interrupted, or else the last byte of a call.
    #[inline]
    pub fn find(&mut self, process: Process<'_>, address: u64, is_interrupted: bool) -> Compiled {
        let manner = u32::from(process.architecture.machine) << 1 | u32::from(is_interrupted);
        let version = u64::from(process.space.version());
        let index = ((address ^ version << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize;
        let (slot, tag) = (&self.slots[index], version << 32 | u64::from(manner));
        if slot.address == address && slot.tag == tag {
            return slot.compiled;
        }
        let compiled = self.search(process, address, is_interrupted, manner);
        self.slots[index] = Slot { address, tag, compiled };
        compiled
    }

    #[inline(never)]
    fn search(&mut self, process: Process<'_>, address: u64, is_interrupted: bool, manner: u32) -> Compiled {
        let Process { space, architecture } = process;
        let Some(mapping) = space.find(address) else { return NOT_CODE };
        let site = Site { architecture, binary: &mapping.binary, place: mapping.place(address), is_interrupted };
        *self.by_place.entry((site.binary.index(), site.place.offset, manner)).or_insert_with(|| {
            let rule = site.rule(&mut self.scratch);
            let shortcut = if let Rule::Row(row) = &rule { row.shortcut(architecture) } else { None };
            let id = *self.ids.entry(rule).or_insert_with_key(|rule| {
                self.rules.push(rule.clone());
                RuleId(self.rules.len() as u32 - 1)
            });
            Compiled { id, shortcut }
        })
    }
}

/// A process at one moment.
#[derive(Clone, Copy)]
pub(super) struct Process<'run> {
    pub space: Space<'run>,
    pub architecture: &'static Architecture,
}

impl Process<'_> {
    /// `address` without its signature, if that makes it one in the process.
    ///
    /// A recording does not say how wide addresses were, so each width that a kernel can have is tried.
    pub fn without_signature(&self, address: u64) -> Option<u64> {
        let mut candidates = [48, 47, 42, 39, 36, 52].into_iter().map(|bits| address & ((1 << bits) - 1));
        candidates.find(|&candidate| self.space.find(candidate).is_some())
    }

    /// The link register of code at `pc` that has no table, if it must be a return address.
    ///
    /// After a call it would point into the function itself, so it counts only if it points into another mapping.
    pub fn foreign_link(&self, pc: u64, link: u64) -> Option<u64> {
        let link = self.without_signature(link)?;
        (self.space.find(link)?.index != self.space.find(pc)?.index).then_some(link)
    }
}
