//! Reports on the scheduler, system calls, locks, memory and counters.
