//! What a browser needs of a report's rows: their text one at a time, and their threads and binaries.

use std::sync::LazyLock;

use super::keys::{Aspect, Kind, Subject};
use super::layout::Layout;
use super::{Cell, Column, EventTable, Heading, Report, Row, TextOptions};
use crate::profile::Binary;

/// The lines of one table, as [`Report::write_text`] writes them.
pub struct TableText<'report>(Layout<'report>);

impl TableText<'_> {
    /// The titles of the columns.
    pub fn titles(&self) -> String {
        self.0.titles().lines().next().unwrap_or_default().replacen('#', " ", 1)
    }

    /// The line of a row.
    pub fn row(&self, row: &Row) -> String {
        one_line(|line| self.0.push_row(row, line))
    }

    /// A line of a hierarchy.
    pub fn heading(&self, heading: &Heading) -> String {
        one_line(|line| self.0.push_heading(heading, line))
    }
}

fn one_line(push: impl FnOnce(&mut String)) -> String {
    let mut line = String::new();
    push(&mut line);
    line.truncate(line.trim_end().len());
    line
}

impl Report {
    /// Settles the widths of a table's columns.
    pub fn table_text<'report>(&'report self, table: &'report EventTable) -> TableText<'report> {
        static PLAIN: LazyLock<TextOptions> = LazyLock::new(TextOptions::default);
        let mut columns = self.plan.columns.clone();
        columns.retain(|&column| !matches!(column, Column::Key(key) if !self.applies_to(table, &self.plan.keys[key])));
        TableText(Layout::new(self, table, &columns, &PLAIN))
    }

    /// The position of the key that tells threads apart best, if any does.
    pub fn thread_key(&self) -> Option<usize> {
        let position = |kind| self.plan.keys.iter().position(|key| key.kind == kind);
        [Kind::Thread, Kind::Process, Kind::Comm].into_iter().find_map(position)
    }

    /// The binary of a row's code, if the keys keep binaries apart.
    pub fn binary_of(&self, row: &Row) -> Option<&Binary> {
        let has_key = self.plan.has_key(Kind::Code(Subject::Running, Aspect::Binary));
        (has_key || row.function.is_some()).then(|| self.profile.binary_at(row.frame))
    }

    /// The cells of a row that a search by name goes by: those of functions, or else all.
    pub fn names_of<'row>(&self, row: &'row Row) -> impl Iterator<Item = &'row Cell> {
        let is_code = |cell: &Cell| matches!(cell, Cell::Code { .. });
        let has_code = row.cells.iter().any(is_code);
        row.cells.iter().filter(move |cell| !has_code || is_code(cell))
    }
}
