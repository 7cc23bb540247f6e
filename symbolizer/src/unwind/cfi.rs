//! Turns DWARF call frame information, from `.eh_frame` or `.debug_frame`, into rules.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, CommonInformationEntry, EndianSlice, FrameDescriptionEntry, RegisterRule,
    RunTimeEndian, UnwindContext, UnwindExpression, UnwindSection, UnwindTableRow,
};

use super::StackEnd;
use super::architecture::{Architecture, REGISTERS, Register};
use super::rule::{Cfa, Recovery, Row, Rule};

pub(super) type Slice<'data> = EndianSlice<'data, RunTimeEndian>;
pub(super) type Entry<'data> = FrameDescriptionEntry<Slice<'data>>;

/// Room in which gimli runs a table's instructions.
pub(super) type Scratch = UnwindContext<usize>;

/// One of the two sections, with the addresses that its pointers are relative to.
pub(super) struct Section<S> {
    pub entries: S,
    pub bases: BaseAddresses,
}

pub(super) fn eh_frame<'data>(
    bytes: &'data [u8],
    address: u64,
    architecture: &Architecture,
) -> Section<gimli::EhFrame<Slice<'data>>> {
    let mut entries = gimli::EhFrame::new(bytes, architecture.endian);
    entries.set_address_size(architecture.word);
    entries.set_vendor(vendor(architecture));
    Section { entries, bases: BaseAddresses::default().set_eh_frame(address) }
}

pub(super) fn debug_frame<'data>(
    bytes: &'data [u8],
    architecture: &Architecture,
) -> Section<gimli::DebugFrame<Slice<'data>>> {
    let mut entries = gimli::DebugFrame::new(bytes, architecture.endian);
    entries.set_address_size(architecture.word);
    entries.set_vendor(vendor(architecture));
    Section { entries, bases: BaseAddresses::default() }
}

fn vendor(architecture: &Architecture) -> gimli::Vendor {
    if architecture.signs_addresses { gimli::Vendor::AArch64 } else { gimli::Vendor::Default }
}

/// The code that an entry describes.
pub(super) fn extent(entry: &Entry<'_>) -> Range<u64> {
    entry.initial_address()..entry.end_address()
}

impl<'data, S: UnwindSection<Slice<'data>>> Section<S> {
    pub fn entry_at(&self, offset: usize) -> gimli::Result<Entry<'data>> {
        self.entries.fde_from_offset(&self.bases, offset.into(), S::cie_from_offset)
    }

    /// The entries in file order, leaving out those that cannot be read.
    pub fn scan(&self) -> impl Iterator<Item = Entry<'data>> {
        // Long runs of entries share one parent, which is then read once.
        let mut last: Option<(S::Offset, CommonInformationEntry<Slice<'data>>)> = None;
        self.entries.entries(&self.bases).map_while(Result::ok).filter_map(move |entry| {
            let CieOrFde::Fde(entry) = entry else { return None };
            let parent = |section: &S, bases: &BaseAddresses, offset| match &last {
                Some((known, parent)) if *known == offset => Ok(parent.clone()),
                _ => Ok(last.insert((offset, section.cie_from_offset(bases, offset)?)).1.clone()),
            };
            entry.parse(parent).ok()
        })
    }

    /// The rule at `address`, which `entry` covers.
    pub fn rule(&self, entry: &Entry<'data>, address: u64, architecture: &Architecture, scratch: &mut Scratch) -> Rule {
        let row = entry.unwind_info_for_address(&self.entries, &self.bases, scratch, address).ok();
        match row.and_then(|row| self.row(entry, row, architecture)) {
            Some(Row { return_address: Recovery::Lost, .. }) => Rule::End(StackEnd::Root),
            Some(row) => Rule::Row(row),
            None => Rule::End(StackEnd::Corrupt),
        }
    }

    fn row(&self, entry: &Entry<'data>, row: &UnwindTableRow<usize>, architecture: &Architecture) -> Option<Row> {
        let column = entry.cie().return_address_register();
        let is_signal_frame = entry.is_signal_trampoline();
        // s390x saves its stack pointer like any other register, though the CFA gives it too.
        let sp_follows_from_cfa = architecture.saved_sp.is_some() && !is_signal_frame;
        let mut saved = Vec::new();
        for (number, rule) in row.registers().filter(|(number, _)| *number != column) {
            if let Some(register) = register(*number)
                && *rule != RegisterRule::SameValue
                && !(register == architecture.sp && sp_follows_from_cfa)
            {
                saved.push((register, self.recovery(rule)?));
            }
        }
        let return_address = match row.register(column) {
            // Old compilers for PowerPC give the link register another number in `.debug_frame`.
            None | Some(RegisterRule::SameValue) => Recovery::In(register(column).or(architecture.link)?),
            Some(rule) => self.recovery(&rule)?,
        };
        let cfa = match row.cfa() {
            // A leaf may have saved the frame pointer below the stack pointer, where no dump reaches.
            CfaRule::RegisterAndOffset { register: base, .. }
                if architecture.has_back_chain && register(*base) == Some(architecture.fp) =>
            {
                Cfa::Expression([gimli::DW_OP_breg0.0 + architecture.sp, 0, gimli::DW_OP_deref.0].into())
            }
            &CfaRule::RegisterAndOffset { register: base, offset } => Cfa::Offset(register(base)?, offset),
            CfaRule::Expression(expression) => Cfa::Expression(self.program(expression)?),
        };
        // The program counter is never its own return address.
        let is_circular = matches!(return_address, Recovery::In(register) if Some(register) == architecture.pc);
        (!is_circular).then_some(Row { cfa, return_address, saved, is_signal_frame })
    }

    fn recovery(&self, rule: &RegisterRule<usize>) -> Option<Recovery> {
        Some(match rule {
            &RegisterRule::Offset(offset) => Recovery::At(offset),
            &RegisterRule::ValOffset(offset) => Recovery::Is(offset),
            &RegisterRule::Register(other) => Recovery::In(register(other).unwrap_or(Register::MAX)),
            RegisterRule::Expression(expression) => Recovery::AtExpression(self.program(expression)?),
            RegisterRule::ValExpression(expression) => Recovery::IsExpression(self.program(expression)?),
            _ => Recovery::Lost,
        })
    }

    fn program(&self, expression: &UnwindExpression<usize>) -> Option<Box<[u8]>> {
        Some(expression.get(&self.entries).ok()?.0.slice().into())
    }
}

/// `None` for a register that is not followed.
pub(super) fn register(number: gimli::Register) -> Option<Register> {
    // Whether the return address is signed is kept as if in a register. Signatures are removed regardless.
    (usize::from(number.0) < REGISTERS && number != gimli::AArch64::RA_SIGN_STATE).then_some(number.0 as Register)
}
