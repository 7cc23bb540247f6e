//! Pictures: flame graphs as SVG, and a one-file HTML report.
//!
//! Both draw a [`CallTree`]. It is built from [`Paths`], which read a profile's stacks as sequences of [`Label`]s.
//! The scripts and styles are in the `web` folder, and are included when this crate is built.
//!
//! ```
//! use perfdig_analyses::Input;
//! use perfdig_analyses::visual::{FlameOptions, write_flame_graph};
//!
//! # fn draw(input: Input) -> Result<Vec<u8>, perfdig_analyses::Error> {
//! let mut svg = Vec::new();
//! write_flame_graph(input, &FlameOptions { icicle: true, ..FlameOptions::default() }, &mut svg)?;
//! # Ok(svg)
//! # }
//! ```

mod colours;
mod difference;
mod facts;
mod flame;
mod graph;
mod inclusive;
mod labels;
pub(crate) mod markup;
mod page;
mod paths;
pub mod source;
mod svg;
mod tree;
mod units;
mod weighing;
mod weight;

pub use colours::Colour;
pub use difference::{write_diff_flame_graph, write_diff_page};
pub use flame::{FlameOptions, write_flame_graph};
pub use graph::DEFAULT_MIN_WIDTH;
pub use labels::{Kind, Label, LabelId, Labels};
pub use page::{PageOptions, write_page};
pub use paths::{Direction, Path, Paths};
pub use tree::{CallTree, Node};
pub use weighing::{Sampling, Threads};
pub use weight::Weight;
