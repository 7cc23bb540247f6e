//! The share of each source line and instruction in a function.
