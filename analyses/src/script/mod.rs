//! Every sample as text: perf's script.
