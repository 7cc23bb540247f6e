//! Where the time went: perf's report.
