//! jitdump files: the code that a JIT compiler loaded, by time.
