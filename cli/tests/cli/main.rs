//! Tests of the built `perfdig`, run as a user runs it.

mod annotate;
mod bundle;
mod containers;
mod damage;
mod describe;
mod diff;
mod export;
mod filters;
mod jit;
mod manual;
mod progress;
mod query;
mod recorded;
mod replay;
mod report;
mod scheduler;
mod script;
mod source_lines;
mod support;
mod symbols;
mod system;
mod terminal;
mod tui;
mod unwind;
mod visual;
