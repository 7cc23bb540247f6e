//! Reports on system calls, locks, memory and counters.
