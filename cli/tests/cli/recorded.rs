//! Real recordings, against perf's own answers.
