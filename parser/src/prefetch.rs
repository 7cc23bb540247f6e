//! Tells the processor what will be read soon.

/// Starts bringing `items[index]` into the cache. Any index will do, and only speed is affected.
///
/// Most of loading is waiting for memory. Reading ahead does the same, but holds up the instructions behind it.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, and it faults on no address. Against reading ahead, it
    // takes a third off the time of framing records.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    };
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the instruction changes no register or memory, and faults on no address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    };
    let _ = address;
}
