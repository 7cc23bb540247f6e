//! Writes a comparison for a terminal, a pull request or a program.

mod data;
mod groups;
mod prose;
mod wording;

use std::io::{self, Write};

use super::model::Comparison;

/// The forms in which a comparison can be written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// For a terminal.
    #[default]
    Text,
    /// For a pull request. It includes the notes.
    Markdown,
    /// One rectangle with every row.
    Csv,
    /// One document with every row.
    Json,
}

/// How to write a comparison.
#[derive(Clone, Copy, Debug, Default)]
pub struct Presentation {
    /// The form.
    pub format: Format,
    /// Whether text and Markdown list every row, and not only the top changes.
    pub all_rows: bool,
    /// The percentage of the gate whose outcome is to be stated.
    pub fail_above: Option<f64>,
}

impl Comparison {
    /// Writes the comparison.
    pub fn write(&self, presentation: &Presentation, out: &mut impl Write) -> io::Result<()> {
        match presentation.format {
            Format::Text => prose::write_text(self, presentation, out),
            Format::Markdown => prose::write_markdown(self, presentation, out),
            Format::Csv => data::write_csv(self, out),
            Format::Json => data::write_json(self, presentation.fail_above, out),
        }
    }

    /// The answer in one sentence.
    pub fn headline(&self) -> String {
        wording::headline(self, str::to_owned)
    }

    /// What grew by more than `percent` of the earlier total, in a sentence; `None` if nothing did with confidence.
    pub fn regression_above(&self, percent: f64) -> Option<String> {
        wording::regression(self, percent, str::to_owned)
    }
}
