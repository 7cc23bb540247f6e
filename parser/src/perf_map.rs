//! `perf-PID.map` files: the names that a JIT compiler gave to its code.
