//! The text of `/proc/kallsyms`.

/// Whether `name` is an assembler's label or mapping symbol, and so names no function.
pub fn is_local_label(name: &[u8]) -> bool {
    name.starts_with(b"$") || name.starts_with(b".L") || name.starts_with(b"L0")
}
