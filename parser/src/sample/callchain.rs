//! The markers that the kernel puts between the addresses of a call chain.

use crate::record::CpuMode;

/// The markers' values.
pub mod context {
    /// Hypervisor addresses follow.
    pub const HYPERVISOR: u64 = -32i64 as u64;
    /// Kernel addresses follow.
    pub const KERNEL: u64 = -128i64 as u64;
    /// User addresses follow.
    pub const USER: u64 = -512i64 as u64;
    /// A cookie follows, which a later record replaces with user addresses.
    pub const USER_DEFERRED: u64 = -640i64 as u64;
    /// Addresses of a guest's kernel follow.
    pub const GUEST_KERNEL: u64 = -2176i64 as u64;
    /// Addresses of a guest's process follow.
    pub const GUEST_USER: u64 = -2560i64 as u64;
    /// Every value from here up is a marker.
    pub const FIRST: u64 = -4095i64 as u64;
}

/// What one word of a call chain means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChainEntry {
    /// A code address.
    Address(u64),
    /// The addresses that follow ran in this mode. A chain starts in user mode.
    Mode(CpuMode),
    /// The user part was put off and never arrived. The next word is a cookie, not an address.
    Deferred,
    /// A marker that no kernel writes: the chain cannot be trusted.
    Invalid,
}

impl From<u64> for ChainEntry {
    #[inline]
    fn from(word: u64) -> Self {
        if word < context::FIRST {
            return Self::Address(word);
        }
        match word {
            context::HYPERVISOR => Self::Mode(CpuMode::Hypervisor),
            context::KERNEL => Self::Mode(CpuMode::Kernel),
            context::USER => Self::Mode(CpuMode::User),
            context::GUEST_KERNEL => Self::Mode(CpuMode::GuestKernel),
            context::GUEST_USER => Self::Mode(CpuMode::GuestUser),
            context::USER_DEFERRED => Self::Deferred,
            _ => Self::Invalid,
        }
    }
}
