//! Adds the groups up to Self and Children.

use perfdig_parser::CpuMode;
use rayon::prelude::*;

use super::Costs;
use super::collect::{Collected, Group};
use super::options::Order;
use super::parallelism;
use super::paths::{Unit, walk};
use super::plan::Plan;
use super::scopes::ScopeId;
use super::sites::SiteId;
use crate::profile::EventId;

/// Part of one event's costs in one row.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub event: EventId,
    pub scope: ScopeId,
    pub site: SiteId,
    pub costs: Costs,
}

impl std::ops::AddAssign for Costs {
    fn add_assign(&mut self, other: Self) {
        self.own += other.own;
        self.children += other.children;
        self.by_mode = std::array::from_fn(|mode| self.by_mode[mode].wrapping_add(other.by_mode[mode]));
        self.own_latency += other.own_latency;
        self.children_latency += other.children_latency;
        self.height = self.height.max(other.height);
    }
}

/// How many groups a task takes: enough to pay for its table of all sites.
pub(super) fn task_length(groups: usize) -> usize {
    groups.div_ceil(rayon::current_num_threads() * 4).max(4096)
}

/// The sums, in no order. A row may have several for one event.
pub(super) fn sums(collected: &Collected, plan: &Plan) -> Vec<Sum> {
    let tasks = collected.groups.par_chunks(task_length(collected.groups.len()));
    tasks.flat_map_iter(|groups| Adder::new(collected, plan).add_all(groups)).collect()
}

#[derive(Clone, Copy, Default)]
struct Mark {
    /// The latest group that counted for the site, from 1 up. Recursion must not count it again.
    group: u32,
    /// The site's place in `sums`, if that group is of the current section.
    sum: u32,
}

struct Adder<'all> {
    collected: &'all Collected,
    plan: &'all Plan,
    marks: Vec<Mark>,
    sums: Vec<Sum>,
    group_number: u32,
    section_start: u32,
}

impl<'all> Adder<'all> {
    fn new(collected: &'all Collected, plan: &'all Plan) -> Self {
        let marks = vec![Mark::default(); collected.sites.count()];
        Self { collected, plan, marks, sums: Vec::new(), group_number: 0, section_start: 0 }
    }

    fn add_all(mut self, groups: &[Group]) -> Vec<Sum> {
        for section in groups.chunk_by(|left, right| left.section() == right.section()) {
            self.section_start = self.group_number + 1;
            self.collected.with_paths(section).for_each(|(group, path)| self.add(group, path));
        }
        self.sums
    }

    fn add(&mut self, group: &Group, path: &[Unit]) {
        self.group_number += 1;
        let latency = parallelism::latency(group.cost.period, group.parallelism);
        let costs = self.count(group, latency, group.site, 0);
        costs.own_latency += latency;
        costs.own += group.cost;
        let modes = [CpuMode::Kernel, CpuMode::User, CpuMode::GuestKernel, CpuMode::GuestUser];
        if let Some(mode) = modes.iter().position(|&mode| mode == group.mode) {
            costs.by_mode[mode] = costs.by_mode[mode].wrapping_add(group.cost.period);
        }
        if self.plan.has_children {
            for (position, step) in walk(path) {
                let site = self.collected.steps.meanings[step as usize].site;
                if self.marks[site.0 as usize].group != self.group_number {
                    let is_from_root = self.plan.stack_order == Order::Caller;
                    self.count(group, latency, site, if is_from_root { path.len() - 1 - position } else { position });
                }
            }
        }
    }

    /// Adds `group` to the Children of `site`.
    #[inline]
    fn count(&mut self, group: &Group, latency: u128, site: SiteId, height: usize) -> &mut Costs {
        let mark = &mut self.marks[site.0 as usize];
        if mark.group < self.section_start {
            mark.sum = self.sums.len() as u32;
            self.sums.push(Sum { event: group.event, scope: group.scope, site, costs: Costs::default() });
        }
        mark.group = self.group_number;
        let costs = &mut self.sums[mark.sum as usize].costs;
        costs.children += group.cost;
        costs.children_latency += latency;
        costs.height = costs.height.max(height as u32);
        costs
    }
}
