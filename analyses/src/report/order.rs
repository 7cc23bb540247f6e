//! The order of rows, as keys of bytes. Comparing those takes one step, where the rows themselves take many.

use super::cell::Cell;
use super::keys::Measure;
use super::plan::{Column, Plan};
use super::{Costs, EventTable, Row};

/// Enough for two measures and three short names.
const USUAL_BYTES: usize = 96;

/// The position of the event whose costs order the rows.
pub(super) fn leader(plan: &Plan, table: &EventTable) -> usize {
    Some(plan.options.group_sort_index).filter(|&index| index < table.events.len()).unwrap_or(0)
}

/// Rows with equal keys keep their order.
pub(super) fn of_row(plan: &Plan, table: &EventTable, row: &Row) -> Vec<u8> {
    let mut key = Vec::with_capacity(USUAL_BYTES);
    for &column in &plan.order {
        match column {
            Column::Measure(measure) => push_measure(plan, table, measure, &row.costs, &mut key),
            Column::Key(position) => push_cell(&row.cells[position], &mut key),
        }
    }
    key
}

/// The costlier comes first.
pub(super) fn push_measure(plan: &Plan, table: &EventTable, measure: Measure, costs: &[Costs], key: &mut Vec<u8>) {
    let mut push_falling = |number: u64| key.extend((!number).to_be_bytes());
    if measure == Measure::Ratio {
        // The bits of a number that is not negative rise with it.
        return push_falling(Costs::ratio(costs).map_or(0, |ratio| ratio.to_bits() + 1));
    }
    let leader = leader(plan, table);
    let others = (0..costs.len()).filter(|&event| event != leader);
    [leader].into_iter().chain(others).for_each(|event| push_falling(measure.of(&costs[event])));
    if measure == Measure::Children {
        key.extend((!costs[leader].height).to_be_bytes());
    }
}

/// In the order of [`Cell`] itself.
fn push_cell(cell: &Cell, key: &mut Vec<u8>) {
    let mut push = |variant: u8, number: &[u8], text: &str| {
        key.push(variant);
        key.extend_from_slice(number);
        // UTF-8 never has the byte 255, so this frees 0 to end the text.
        key.extend(text.bytes().map(|byte| byte + 1));
        key.push(0);
    };
    match cell {
        Cell::Text(text) => push(0, &[], text),
        Cell::Number(number) => push(1, &(number ^ i128::MIN).to_be_bytes(), ""),
        Cell::Processor(number) => push(2, &number.to_be_bytes(), ""),
        Cell::Time(time) => push(3, &time.to_be_bytes(), ""),
        Cell::Task { id, name } => push(4, &(id ^ i32::MIN).to_be_bytes(), name),
        Cell::Code { name, level, is_inlined } => {
            push(5, &[], name);
            key.extend([*level as u8, u8::from(*is_inlined)]);
        }
        Cell::Missing => push(6, &[], ""),
    }
}

#[test]
fn keys_are_in_the_order_of_their_cells() {
    let mut cells = vec![Cell::Missing];
    for (number, text) in
        [-300, -1, 0, 1, 256].into_iter().flat_map(|n| ["", "\0", "a", "a\0", "ab", "é"].map(|t| (n, t)))
    {
        let (name, level) = (text.to_owned(), if number < 0 { 'k' } else { '.' });
        cells.extend([
            Cell::Text(name.clone()),
            Cell::Number(number.into()),
            Cell::Task { id: number, name: name.clone() },
        ]);
        cells.extend([Cell::Processor(number as u32), Cell::Time(number as u64)]);
        cells.push(Cell::Code { name, level, is_inlined: number % 2 == 0 });
    }
    let key = |cell: &Cell| {
        let mut key = Vec::new();
        [cell, &Cell::Missing].into_iter().for_each(|cell| push_cell(cell, &mut key));
        key
    };
    for (left, right) in cells.iter().flat_map(|left| cells.iter().map(move |right| (left, right))) {
        assert_eq!(key(left).cmp(&key(right)), left.cmp(right), "{left:?} and {right:?}");
    }
}
