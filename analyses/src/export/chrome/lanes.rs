//! Gives threads their rows, and names the rows that were used.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::events::{Events, Lane};
use crate::profile::{NameId, Profile, ThreadId};

/// Above every real tid, since Linux has at most 2^22.
const BESIDE_FOREIGN_LANES: i64 = 1_000_000_000;

pub(super) struct Lanes {
    /// The processes of the trace that this one is added to, if there is one.
    foreign_pids: Option<HashSet<i64>>,
    /// The latest thread and name in each.
    used: HashMap<Lane, (ThreadId, NameId)>,
}

impl Lanes {
    pub fn new(foreign_pids: Option<HashSet<i64>>) -> Self {
        Self { foreign_pids, used: HashMap::default() }
    }

    /// Slices in one row must nest, so ours stay out of the rows of another trace.
    fn shift(&self) -> i64 {
        if self.foreign_pids.is_some() { BESIDE_FOREIGN_LANES } else { 0 }
    }

    /// The row of a thread. The idle thread runs on many CPUs at once, and has a row for each.
    pub fn find(&self, profile: &Profile, thread: ThreadId, cpu: Option<u32>) -> Lane {
        let thread = &profile.threads[thread];
        let tid = if thread.tid == 0 { cpu.unwrap_or(0).into() } else { i64::from(thread.tid) };
        Lane { pid: thread.pid.into(), tid: tid + self.shift() }
    }

    /// The same, for a row that will be drawn in.
    pub fn take(&mut self, profile: &Profile, thread: ThreadId, name: NameId, cpu: Option<u32>) -> Lane {
        let lane = self.find(profile, thread, cpu);
        self.used.insert(lane, (thread, name));
        lane
    }

    pub fn write_names(&self, profile: &Profile, events: &mut Events) {
        let mut processes = BTreeMap::new();
        for (&lane, &(thread, name)) in self.used.iter().collect::<BTreeMap<_, _>>() {
            let (tid, name) = (profile.threads[thread].tid, profile.settled_name(name));
            let title = if tid == 0 { format!("{name}/{}", lane.tid - self.shift()) } else { name.into() };
            events.name_lane(
                lane,
                &if self.foreign_pids.is_some() { format!("{title} (perf, tid {tid})") } else { title },
            );
            processes.entry(lane.pid).or_insert(name);
        }
        for thread in profile.threads.iter().filter(|thread| thread.pid == thread.tid) {
            processes.entry(thread.pid.into()).and_modify(|name| *name = profile.settled_name(thread.name));
        }
        processes.retain(|pid, _| self.foreign_pids.as_ref().is_none_or(|foreign| !foreign.contains(pid)));
        processes.into_iter().for_each(|(pid, name)| events.name_process(pid, name));
    }
}
