//! Finds the stacks of any row without reading all stacks, so that a browser can show its graph at once.
//!
//! A graph against the report's order has the start of each path, up to the last step in the row. Groups are sorted
//! by path, so those that share that start are mostly neighbours, and are kept as one entrance.

use std::ops::Range;

use rayon::prelude::*;

use super::Report;
use super::collect::Group;
use super::paths::{Unit, common_start, last_step};
use super::sites::SiteId;

/// Few enough to be counted in 16 bits, and for a block's entrances to be sorted within the processor's cache.
const BLOCK_GROUPS: usize = 1 << 13;

/// Neighbouring groups of one section whose paths agree in the units that a site's graph has of them.
struct Entrance {
    site: SiteId,
    units: u32,
    /// Positions within the block.
    groups: Range<u16>,
}

/// The entrances of all sites, for each block of groups. A block's are sorted by site.
pub(super) struct Entrances<'report> {
    report: &'report Report,
    blocks: Vec<Vec<Entrance>>,
}

impl<'report> Entrances<'report> {
    /// Takes one pass over all stacks.
    pub fn new(report: &'report Report) -> Self {
        let blocks = report.collected.groups.par_chunks(BLOCK_GROUPS);
        let latest = || vec![usize::MAX; report.collected.sites.count()];
        Self { report, blocks: blocks.map_init(latest, |latest, block| of_block(report, block, latest)).collect() }
    }

    /// The groups that have `site`, in runs; each with the start that its paths share, up to the site.
    pub fn of(&self, site: SiteId) -> impl ParallelIterator<Item = (&'report [Group], &'report [Unit])> {
        let collected = &self.report.collected;
        self.blocks.par_iter().zip(collected.groups.par_chunks(BLOCK_GROUPS)).flat_map_iter(move |(all, block)| {
            let own = all[all.partition_point(|entrance| entrance.site < site)..].iter();
            own.take_while(move |entrance| entrance.site == site).map(move |Entrance { units, groups, .. }| {
                let groups = &block[groups.start.into()..groups.end.into()];
                (groups, &collected.paths.get(groups[0].path)[..*units as usize])
            })
        })
    }
}

/// `latest` is room for the position of each site's latest entrance, and is left as it was found: with none.
fn of_block(report: &Report, block: &[Group], latest: &mut [usize]) -> Vec<Entrance> {
    let (paths, meanings) = (&report.collected.paths, &report.collected.steps.meanings);
    let (mut entrances, mut previous): (Vec<Entrance>, Option<&Group>) = (Vec::new(), None);
    for ((group, mut path), index) in report.collected.with_paths(block).zip(0..) {
        let neighbour = previous.replace(group).filter(|other| other.section() == group.section());
        let common = neighbour.map(|other| common_start(paths.get(other.path), path));
        let mut enter = |site: SiteId, units: usize| match entrances.get_mut(latest[site.0 as usize]) {
            Some(last) if last.groups.end > index => {}
            Some(last) if last.groups.end == index && last.units as usize == units && Some(units) <= common => {
                last.groups.end += 1;
            }
            _ => {
                latest[site.0 as usize] = entrances.len();
                entrances.push(Entrance { site, units: units as u32, groups: index..index + 1 });
            }
        };
        // As in perf, a stack enters the graph of its Self row whole.
        enter(group.site, path.len());
        while let Some((step, length)) = last_step(path).filter(|_| report.plan.has_children) {
            enter(meanings[step as usize].site, path.len());
            path = &path[..path.len() - length];
        }
    }
    entrances.iter().for_each(|entrance| latest[entrance.site.0 as usize] = usize::MAX);
    entrances.sort_unstable_by_key(|entrance| entrance.site);
    entrances.shrink_to_fit();
    entrances
}
