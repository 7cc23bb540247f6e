//! The one-file HTML report. `web/types.js` describes its data from the reader's side.

mod activity;
mod listings;
mod outline;
mod packing;
mod whole;

use std::collections::BTreeMap;
use std::io::Write;

use activity::{Activity, Axis};
use listings::{Listing, Sites};
use outline::{Outline, Stack, Stacks};
use packing::Column;
pub(super) use packing::{Columns, write_html};
use serde::Serialize;
use whole::Edge;

use super::facts;
use super::graph::Cast;
use super::labels::{Label, LabelId, Labels};
use super::paths::{Direction, Paths};
use super::source::Sources;
use super::units::Unit;
use super::weighing::{Extras, Moment, Sampling, Weighed};
use crate::error::Error;
use crate::input::Input;
use crate::profile::EventId;
use crate::text::printable;

/// These keep the file under 20 MB, and a browser's pass over the data to some tens of milliseconds.
const MAX_NODES: usize = 600_000;
const MAX_CELLS: usize = 2_200_000;

/// What to put in a page.
#[derive(Clone, Debug, Default)]
pub struct PageOptions {
    /// What to load.
    pub sampling: Sampling,
    /// Where to find source files, if their sampled lines are to be included.
    pub sources: Option<Sources>,
    /// Replaces the default title.
    pub title: Option<String>,
}

#[derive(Serialize)]
struct Page {
    title: String,
    facts: Vec<(&'static str, String)>,
    notes: Vec<String>,
    cast: Cast,
    events: Vec<PackedEvent>,
    /// For each site: its functions as rows of the cast, each with a file and a line.
    sites: Option<Vec<Vec<[u32; 3]>>>,
    files: BTreeMap<u32, Listing>,
}

/// All that the page knows about one event.
struct EventData {
    event: EventId,
    outline: Outline,
    activity: Activity,
    /// Empty if the outline has every frame.
    edges: Vec<(Edge, u64)>,
}

#[derive(Serialize)]
struct PackedEvent {
    name: String,
    unit: Unit,
    merging: Option<String>,
    axis: Option<Axis>,
    lanes: Vec<String>,
    /// Depths and labels.
    nodes: [Column; 2],
    /// The number of cells in each slot; then each cell's node less the slot's previous one, samples, weight and site.
    cells: [Column; 5],
    /// Callers, callees and weights.
    edges: [Column; 3],
}

/// Loads `input` and writes its page. Returns what the user should know beyond the profile's notes.
pub fn write_page(input: Input, options: &PageOptions, out: &mut impl Write) -> Result<Vec<String>, Error> {
    let weighed = Weighed::load(input, &options.sampling, Extras { moments: true, lines: options.sources.is_some() })?;
    let (profile, mut labels) = (&weighed.profile, Labels::default());
    let paths = Paths::new(profile, Direction::RootFirst, &mut labels, |function| Label::of(profile, function));
    let roots = weighed.roots(&mut labels);
    let sites = options.sources.as_ref().map(|_| Sites::new(profile, &paths));
    let material = Material { weighed: &weighed, labels: &labels, paths: &paths, roots: &roots, sites: sites.as_ref() };
    let events: Vec<EventData> = weighed.events.iter().map(|&event| material.event_data(event)).collect();

    let cast = Cast::new(&labels, events.iter().flat_map(EventData::labels));
    let listings =
        sites.as_ref().zip(options.sources.as_ref()).map(|(sites, sources)| sites.listings(profile, sources));
    let (files, source_note) = listings.unwrap_or_default();
    let no_stacks = (profile.stacks.count() == 1).then(|| facts::NO_STACKS.to_owned());
    let own_notes: Vec<String> = weighed.notes.iter().cloned().chain(no_stacks).chain(source_note).collect();
    let spot = |&(label, file, line): &listings::Spot| [cast.row(label), file.0, line];
    let mut columns = Columns::default();
    let page = Page {
        title: facts::title(&weighed, options.title.as_deref()),
        facts: facts::all(profile),
        notes: profile.notes().iter().chain(&own_notes).map(|note| printable(note).into_owned()).collect(),
        events: events.into_iter().map(|event| event.pack(&weighed, &cast, &mut columns)).collect(),
        sites: sites.map(|sites| sites.spots.iter().map(|spots| spots.iter().map(spot).collect()).collect()),
        files,
        cast,
    };
    write_html(&page.title, &page, columns, out)?;
    Ok(own_notes)
}

/// What the data of every event is made from.
struct Material<'a> {
    weighed: &'a Weighed,
    labels: &'a Labels,
    paths: &'a Paths<'a>,
    roots: &'a [Option<LabelId>],
    sites: Option<&'a Sites>,
}

impl Material<'_> {
    fn event_data(&self, event: EventId) -> EventData {
        let Weighed { profile, groups, moments: all_moments, .. } = self.weighed;
        let own_groups: Vec<usize> = (0..groups.len()).filter(|&group| groups[group].event == event).collect();
        let is_own = |moment: &&Moment| groups[moment.group as usize].event == event;
        let moments: Vec<&Moment> = all_moments.iter().filter(is_own).collect();
        // Events share the limits by their samples, but a rare one still gets enough to be useful.
        let allowance = |limit: usize| (limit * moments.len() / all_moments.len()).max(limit / 50);

        let stack = |index: usize| {
            let (group, root) = (&groups[own_groups[index]], self.roots[own_groups[index]]);
            let leaf = self.paths.label(profile.frames[group.frame].call.function);
            Stack { path: self.paths.of(group, root), cost: group.cost, leaf }
        };
        let stacks = Stacks { count: own_groups.len(), get: &stack };
        let outline = Outline::new(self.labels, &stacks, allowance(MAX_NODES));
        let edges = if outline.merging.is_some() { whole::edges(&stacks) } else { Vec::new() };

        let mut places = vec![(0, 0); groups.len()];
        for (&group, &node) in own_groups.iter().zip(&outline.ends) {
            places[group] = (node, self.sites.map_or(0, |sites| sites.at(groups[group].frame)));
        }
        let place = |moment: &Moment| places[moment.group as usize];
        EventData {
            event,
            activity: Activity::new(self.weighed, &moments, place, allowance(MAX_CELLS)),
            outline,
            edges,
        }
    }
}

impl EventData {
    fn labels(&self) -> impl Iterator<Item = LabelId> {
        self.outline.nodes.iter().map(|&(_, label)| label).chain(self.edges.iter().map(|&((_, callee), _)| callee))
    }

    fn pack(self, weighed: &Weighed, cast: &Cast, columns: &mut Columns) -> PackedEvent {
        let (Activity { axis, lanes, cells }, nodes, edges) = (self.activity, self.outline.nodes, self.edges);
        let mut counts = vec![0_u32; lanes.len() * axis.map_or(1, |axis| axis.slices as usize)];
        cells.iter().for_each(|(cell, _)| counts[cell.slot as usize] += 1);
        let steps = cells.chunk_by(|left, right| left.0.slot == right.0.slot).flat_map(|slot| {
            slot.iter().scan(0, |previous, (cell, _)| Some(cell.node - std::mem::replace(previous, cell.node)))
        });
        PackedEvent {
            name: printable(&weighed.profile.event(self.event).name).into_owned(),
            unit: weighed.unit(self.event),
            merging: self.outline.merging,
            axis,
            lanes,
            nodes: [
                columns.add(nodes.iter().map(|node| node.0)),
                columns.add(nodes.iter().map(|node| cast.row(node.1))),
            ],
            cells: [
                columns.add(counts),
                columns.add(steps),
                columns.add(cells.iter().map(|(_, cost)| cost.samples)),
                columns.add(cells.iter().map(|(_, cost)| cost.period)),
                columns.add(cells.iter().map(|(cell, _)| cell.site)),
            ],
            edges: [
                columns.add(edges.iter().map(|&((caller, _), _)| cast.row(caller))),
                columns.add(edges.iter().map(|&((_, callee), _)| cast.row(callee))),
                columns.add(edges.iter().map(|&(_, weight)| weight)),
            ],
        }
    }
}
