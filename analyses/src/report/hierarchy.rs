//! Nests a table's rows by their keys, for `--hierarchy`.

use foldhash::HashMap;

use super::order::push_measure;
use super::tables::reaches_limit;
use super::{Cell, Column, Costs, EventTable, Report};

/// The rows that agree in the first keys.
#[derive(Clone, Debug)]
pub struct Heading {
    /// The position of the last of those keys, from 0.
    pub key: usize,
    /// The position of one of the rows. At the last key there is no other.
    pub row: usize,
    /// Their costs for each event.
    pub costs: Vec<Costs>,
}

impl Report {
    /// The headings of `table` that reach the limit. Each is followed by those under it.
    pub fn hierarchy(&self, table: &EventTable) -> Vec<Heading> {
        let mut headings = Vec::new();
        self.push_headings(table, &(0..table.rows.len()).collect::<Vec<_>>(), 0, &mut headings);
        headings
    }

    fn push_headings(&self, table: &EventTable, rows: &[usize], key: usize, headings: &mut Vec<Heading>) {
        let Some(keys_below) = self.plan.keys.len().checked_sub(key + 1) else { return };
        let mut places: HashMap<&Cell, usize> = HashMap::default();
        let mut level: Vec<(Heading, Vec<usize>)> = Vec::new();
        for &row in rows {
            // At the last key, rows that read the same are different functions.
            let next = level.len();
            let place = if keys_below == 0 { next } else { *places.entry(&table.rows[row].cells[key]).or_insert(next) };
            if place == next {
                level.push((Heading { key, row, costs: vec![Costs::default(); table.events.len()] }, Vec::new()));
            }
            let (heading, members) = &mut level[place];
            heading.costs.iter_mut().zip(&table.rows[row].costs).for_each(|(sum, &costs)| *sum += costs);
            members.push(row);
        }
        level.retain(|(heading, _)| reaches_limit(&self.plan, table, &heading.costs));
        let first = self.plan.order.iter().find(|&&column| column == Column::Key(key) || column.is_measure());
        if let Some(&Column::Measure(measure)) = first {
            level.sort_by_cached_key(|(heading, _)| {
                let mut key = Vec::new();
                push_measure(&self.plan, table, measure, &heading.costs, &mut key);
                key
            });
        }
        for (heading, members) in level {
            headings.push(heading);
            self.push_headings(table, &members, key + 1, headings);
        }
    }
}
