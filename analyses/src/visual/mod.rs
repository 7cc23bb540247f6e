//! Flame graphs and the HTML report.
