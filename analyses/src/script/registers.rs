//! The names of registers, in perf's numbering for each architecture.

/// The name of each register from number 0 on. `r0-3` stands for `r0 r1 r2 r3`.
fn numbering(arch: &str) -> &'static str {
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| arch.starts_with(prefix));
    match () {
        () if is(&["x86", "i386", "i486", "i586", "i686"]) => {
            "AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS R8-15"
        }
        () if is(&["aarch64", "arm64"]) => "x0-29 lr sp pc unknown33-45 vg",
        () if is(&["arm"]) => "r0-10 fp ip sp lr pc",
        () if is(&["s390"]) => "R0-15 FP0-15 MASK PC",
        () if is(&["ppc", "powerpc"]) => "r0-31 nip msr orig_r3 ctr link xer ccr softe trap dar dsisr sier mmcra",
        () if is(&["riscv"]) => "pc ra sp gp tp t0-2 s0-1 a0-7 s2-11 t3-6",
        () if is(&["loongarch"]) => "PC %r1-31",
        () => "",
    }
}

/// The names of the registers in `mask`, in the order of their values. An unknown one goes by its number.
pub(super) fn names(arch: &str, mask: u64) -> Vec<String> {
    let expand = |item: &str| -> Option<Vec<String>> {
        let (first, last) = item.split_once('-')?;
        let prefix = first.trim_end_matches(|c: char| c.is_ascii_digit());
        let numbers = first[prefix.len()..].parse::<u8>().ok()?..=last.parse().ok()?;
        Some(numbers.map(|number| format!("{prefix}{number}")).collect())
    };
    let items = numbering(arch).split_whitespace();
    let all: Vec<String> = items.flat_map(|item| expand(item).unwrap_or_else(|| vec![item.to_owned()])).collect();
    let recorded = (0..64).filter(|number| mask >> number & 1 != 0);
    recorded.map(|number: usize| all.get(number).cloned().unwrap_or_else(|| format!("unknown{number}"))).collect()
}
