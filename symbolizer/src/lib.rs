//! Turns the addresses of a recording into frames, on any machine. Knows no reports.
//!
//! A [`Machine`] replays the records that change address spaces, and tells which [`Mapping`] of which [`Binary`] an
//! address was in. A binary's files are looked for on first use, in the [`Places`] that the user allows, and are used
//! only if they are provably the ones that ran.
//!
//! ```
//! use perfdig_parser::{CpuMode, Reader, side::SideRecord};
//! use perfdig_symbolizer::{Machine, Places, SymbolOptions};
//!
//! # fn name(path: &std::path::Path, pid: i32, address: u64) -> Result<Option<String>, Box<dyn std::error::Error>> {
//! let mut reader = Reader::open(path)?;
//! let places = Places::new(&SymbolOptions::default(), Some(path), reader.header())?;
//! let mut machine = Machine::new(places);
//! while let Some(run) = reader.next_run()? {
//!     for record in run.records() {
//!         if let Ok(SideRecord::Mmap(map)) = record.side(run.header().endian) {
//!             machine.map(&map, run.header());
//!         }
//!     }
//! }
//! let snapshot = machine.snapshot(CpuMode::User, pid);
//! let name = machine.space(snapshot).find(address).and_then(|mapping| {
//!     let symbol = mapping.binary.symbol(mapping.place(address))?;
//!     Some(mapping.binary.name(symbol.index))
//! });
//! # Ok(name)
//! # }
//! ```

mod address;
mod binary;
pub mod bundle;
pub mod debug_info;
mod demangle;
mod elf;
mod identity;
pub mod jit;
mod locate;
mod machine;
mod memo;
mod reuse;
mod table;
pub mod unfinished;
pub mod unwind;

pub use address::{FileOffset, LinkAddress, Place};
pub use binary::{Binary, ElfFile, Reach, Symbol, SymbolIndex, SymbolSource};
pub use demangle::demangle;
pub use elf::ModuleLayout;
pub use identity::{BinaryKind, Identity};
pub use locate::{Debuginfod, FoundFile, Places, PlacesError, SymbolOptions};
pub use machine::{KernelMaps, Machine, Mapping, Snapshot, Space};
pub use reuse::SymbolCache;
