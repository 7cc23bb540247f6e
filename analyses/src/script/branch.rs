//! The words for the flags of a taken branch.

use perfdig_parser::sample::BranchFlags;

use super::put::Put;

const KINDS: [&str; 15] = [
    "",
    "COND",
    "UNCOND",
    "IND",
    "CALL",
    "IND_CALL",
    "RET",
    "SYSCALL",
    "SYSRET",
    "COND_CALL",
    "COND_RET",
    "ERET",
    "IRQ",
    "SERROR",
    "NO_TX",
];
const EXTENDED_KINDS: [&str; 8] =
    ["FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3", "ARCH_4", "ARCH_5"];
const NOT_TAKEN: u64 = 1 << 33;

/// The kind of instruction, such as `CALL` or `COND`; empty if it was not recorded.
pub fn branch_kind(flags: BranchFlags) -> &'static str {
    let extended = || EXTENDED_KINDS.get(usize::from(flags.extended_kind()));
    KINDS.get(usize::from(flags.kind())).or_else(extended).unwrap_or(&"")
}

/// Whether the branch was speculative and on the right path; `None` if that was not recorded.
pub fn branch_speculation(flags: BranchFlags) -> Option<&'static str> {
    let names = ["SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH"];
    names.get(usize::from(flags.speculation()).checked_sub(1)?).copied()
}

/// Appends what follows a branch's target, such as `/P/-/-/4/CALL/- `.
pub(super) fn put_flags(flags: BranchFlags, out: &mut Vec<u8>) {
    let mark = |is_set, mark| if is_set { mark } else { b'-' };
    out.bytes(&[b'/', if flags.predicted() { b'P' } else { mark(flags.mispredicted(), b'M') }]);
    if flags.0 & NOT_TAKEN != 0 {
        out.push(b'N');
    }
    out.bytes(&[b'/', mark(flags.in_transaction(), b'X'), b'/', mark(flags.aborted(), b'A'), b'/']);
    out.decimal(flags.cycles(), 0).text("/").text(branch_kind(flags));
    out.text("/").text(branch_speculation(flags).unwrap_or("-")).text(" ");
}
