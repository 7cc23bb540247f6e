//! Deals the sums out to the tables of events and groups, and makes ordered rows of them.

use rayon::prelude::*;

use super::cell::Cell;
use super::collect::Collected;
use super::context::OTHER;
use super::keys::{Kind, Measure};
use super::order::{self, leader};
use super::plan::{Column, Plan, Weighing};
use super::sums::{Sum, sums};
use super::{Costs, EventTable, Row};
use crate::error::Error;
use crate::profile::{Cost, EventId, Id, Profile};
use crate::text::percent;

pub(super) fn tables(
    profile: &Profile,
    plan: &Plan,
    collected: &Collected,
    notes: &mut Vec<String>,
) -> Result<Vec<EventTable>, Error> {
    let mut sums = sums(collected, plan);
    let totals = totals(profile, plan, collected, &mut sums, notes);
    let mut tables = empty_tables(profile, plan, &totals)?;
    let mut table_of = vec![usize::MAX; profile.header.events.len()];
    for (index, table) in tables.iter().enumerate() {
        table.events.iter().for_each(|event| table_of[event.index()] = index);
    }
    let row_of = |sum: &Sum| (table_of[sum.event.index()], sum.scope, sum.site);
    sums.par_sort_unstable_by_key(row_of);
    for sums in sums.chunk_by(|left, right| row_of(left).0 == row_of(right).0) {
        let Some(table) = tables.get_mut(row_of(&sums[0]).0) else { continue };
        let rows = sums.par_chunk_by(|left, right| row_of(left) == row_of(right));
        let mut rows: Vec<Row> = rows.filter_map(|sums| row(profile, plan, collected, table, sums)).collect();
        rows.par_sort_by_cached_key(|row| order::of_row(plan, table, row));
        table.rows = rows;
    }
    Ok(tables)
}

/// What each event's percentages are of. This also removes the sums that `--exclude-other` hides.
fn totals(
    profile: &Profile,
    plan: &Plan,
    collected: &Collected,
    sums: &mut Vec<Sum>,
    notes: &mut Vec<String>,
) -> Vec<Costs> {
    let add_up = |sums: &[Sum]| {
        let mut totals = vec![Costs::default(); profile.header.events.len()];
        sums.iter().for_each(|sum| totals[sum.event.index()] += sum.costs);
        totals
    };
    let mut totals = add_up(sums);
    if plan.options.exclude_other {
        let scope_keys = plan.keys.iter().filter(|key| key.kind.running_aspect().is_none());
        let parent = scope_keys.take_while(|key| key.kind != Kind::Parent).count();
        let other = Cell::Text(OTHER.into());
        sums.retain(|sum| collected.scopes.cells(sum.scope).nth(parent) != Some(&other));
        if plan.options.relative {
            totals = add_up(sums);
        }
    }
    for (total, counted) in totals.iter_mut().map(|total| &mut total.own).zip(&profile.totals.events) {
        let hidden = if plan.options.relative { Cost::default() } else { counted.hidden };
        match plan.weighing {
            Weighing::Period => *total += hidden,
            Weighing::Branches => {
                total.samples = counted.shown.samples + hidden.samples;
                total.period += if plan.options.relative { 0 } else { counted.hidden_branches };
            }
            Weighing::Memory | Weighing::Field(_) => {}
        }
    }
    // The filters count the periods of what they hide, but know nothing else about it.
    if plan.hides_part_of_base(profile) {
        if matches!(plan.weighing, Weighing::Memory | Weighing::Field(_)) {
            notes.push("percentages are of the weight of the samples that pass the filters".into());
        } else if plan.columns.contains(&Column::Measure(Measure::Latency)) {
            notes.push("Latency is a share of the samples that pass the filters".into());
        }
    }
    totals
}

/// The tables with their events and totals, but no rows yet.
fn empty_tables(profile: &Profile, plan: &Plan, totals: &[Costs]) -> Result<Vec<EventTable>, Error> {
    let table = |events: Vec<EventId>, group_name: Option<&str>| {
        let names = events.iter().map(|&event| &*profile.event(event).name).collect::<Vec<_>>().join(", ");
        let title = group_name.filter(|_| events.len() > 1).map(|group| format!("{group} {{ {names} }}"));
        let (totals, total_latencies) =
            events.iter().map(|event| totals[event.index()]).map(|all| (all.own, Measure::Latency.of(&all))).unzip();
        EventTable { title: title.unwrap_or(names), events, totals, total_latencies, rows: Vec::new() }
    };
    let sampled: Vec<EventId> =
        (0..totals.len()).filter(|&event| totals[event].own.samples > 0).map(EventId::from_index).collect();
    if let Some((over, under)) = plan.ratio {
        if let Some(&event) = [over, under].iter().find(|event| !sampled.contains(event)) {
            return Err(Error::Unanswerable(format!("--ratio: `{}` has no samples", profile.event(event).name)));
        }
        // The divisor leads, since it is the one that stands for time in ratios such as instructions a cycle.
        return Ok(vec![table(if over == under { vec![under] } else { vec![under, over] }, None)]);
    }
    let groups = if plan.options.group == Some(false) { &[][..] } else { &profile.header.features.groups };
    if plan.options.group == Some(true) && groups.is_empty() && !sampled.is_empty() {
        return Ok(vec![table(sampled, None)]);
    }
    let group_of = |event: &EventId| {
        groups.iter().position(|group| event.index().checked_sub(group.leader).is_some_and(|at| at < group.size))
    };
    let together = sampled.chunk_by(|left, right| group_of(left).is_some() && group_of(left) == group_of(right));
    let name = |events: &[EventId]| Some(groups[group_of(&events[0])?].name.as_deref().unwrap_or("anon group"));
    Ok(together.map(|events| table(events.to_vec(), name(events))).collect())
}

/// The row of these sums, unless it is under the limit.
fn row(profile: &Profile, plan: &Plan, collected: &Collected, table: &EventTable, sums: &[Sum]) -> Option<Row> {
    let mut costs = vec![Costs::default(); table.events.len()];
    for sum in sums {
        costs[table.events.iter().position(|&event| event == sum.event)?] += sum.costs;
    }
    if !plan.options.hierarchy && !reaches_limit(plan, table, &costs) {
        return None;
    }
    let (Sum { scope, site, .. }, sites) = (sums[0], &collected.sites);
    let mut scope_cells = collected.scopes.cells(scope).cloned();
    let cells = plan.keys.iter().filter_map(|key| match (key.kind, key.kind.running_aspect()) {
        (_, Some(aspect)) => Some(sites.cell(profile, site, aspect)),
        (Kind::TotalWeight(_), _) => scope_cells.next().map(|cell| match cell {
            Cell::Number(each) => Cell::Number(each.saturating_mul(costs[0].own.samples.into())),
            other => other,
        }),
        _ => scope_cells.next(),
    });
    let spot = sites.spot(site);
    let function = sites.tells_functions_apart().then_some(spot.call.function);
    let mut room = Vec::with_capacity(plan.keys.len());
    room.extend(cells);
    Some(Row { cells: room, costs, frame: spot.frame, function, scope, site })
}

pub(super) fn reaches_limit(plan: &Plan, table: &EventTable, costs: &[Costs]) -> bool {
    let leader = leader(plan, table);
    let measure = if plan.options.latency { Measure::ChildrenLatency } else { Measure::Children };
    percent(measure.of(&costs[leader]), measure.base(table, leader).unwrap_or(0)) >= plan.options.percent_limit
}
