//! `perf archive` files.
