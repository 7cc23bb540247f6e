//! C's integer types and constants, as formats and filters spell them.

/// An integer type or a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Integer {
    pub size: u8,
    pub signed: bool,
}

impl Integer {
    pub const INT: Self = Self { size: 4, signed: true };
    pub const U64: Self = Self { size: 8, signed: false };

    /// The type in which C does arithmetic on values of these two.
    pub fn common(self, other: Self) -> Self {
        let [left, right] = [self, other].map(|integer| if integer.size < 4 { Self::INT } else { integer });
        std::cmp::max_by_key(left, right, |integer| (integer.size, !integer.signed))
    }

    /// The type spelled `name`, on a kernel whose `long` has `long_size` bytes.
    pub fn named(name: &str, long_size: u8) -> Option<Self> {
        let long_size = if long_size == 4 { 4 } else { 8 };
        if name.contains('*') {
            return Some(Self { size: long_size, signed: false });
        }
        let count = |wanted| name.split_whitespace().filter(|&word| word == wanted).count();
        let last = name.split_whitespace().rfind(|word| !matches!(*word, "const" | "volatile"))?;
        let signed = count("unsigned") == 0;
        let (size, signed) = match last.trim_start_matches('_') {
            "char" => (1, signed),
            _ if count("short") > 0 => (2, signed),
            _ if count("long") > 0 => (if count("long") > 1 { 8 } else { long_size }, signed),
            "int" | "unsigned" | "signed" | "pid_t" => (4, signed),
            "u8" | "uint8_t" | "bool" | "Bool" => (1, false),
            "u16" | "uint16_t" | "le16" | "be16" | "umode_t" => (2, false),
            "u32" | "uint32_t" | "le32" | "be32" | "uint" | "gfp_t" | "dev_t" | "uid_t" | "gid_t" => (4, false),
            "u64" | "uint64_t" | "le64" | "be64" | "sector_t" => (8, false),
            "s8" | "int8_t" => (1, true),
            "s16" | "int16_t" => (2, true),
            "s32" | "int32_t" => (4, true),
            "s64" | "int64_t" | "loff_t" | "ktime_t" => (8, true),
            "size_t" | "ulong" | "uintptr_t" | "cpumask_t" => (long_size, false),
            "ssize_t" => (long_size, true),
            _ => return None,
        };
        Some(Self { size, signed })
    }

    /// The low bytes of `value` as this type, widened again.
    #[inline]
    pub fn convert(self, value: u64) -> u64 {
        let spare = 64 - 8 * u32::from(self.size);
        if self.signed { ((value << spare) as i64 >> spare) as u64 } else { value << spare >> spare }
    }
}

/// Reads digits as C does: `0x` starts hex, and `0` octal.
pub(super) fn parse_number(digits: &str) -> Option<u64> {
    match digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    }
    .ok()
}
