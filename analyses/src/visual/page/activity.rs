//! Sums one event's samples by thread, stretch of time and node, which is all that the page's filters need.

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::profile::{Cost, Id, Profile, ThreadId};
use crate::text::{count_of, printable};
use crate::visual::weighing::{Moment, Weighed};

/// About one for each pixel.
const MAX_SLICES: u64 = 1000;
/// Time is not made coarser than about this to save cells.
const FEW_SLICES: u64 = 250;
/// This many threads get a lane each. As many lanes again go to the names of the rest.
const OWN_LANES: usize = 24;

/// Time cut into slices of a round length.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Axis {
    /// When the first slice starts. It is text, since a script's numbers lose nanoseconds after 104 days.
    #[serde(serialize_with = "as_text")]
    start: u64,
    slice: u64,
    pub slices: u64,
}

fn as_text<S: serde::Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}

impl Axis {
    fn new((first, last): (u64, u64), max_slices: u64) -> Option<Self> {
        let lengths = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
        let axis = |slice| Self { start: first - first % slice, slice, slices: last / slice - first / slice + 1 };
        lengths.map(axis).find(|axis| axis.slices <= max_slices).filter(|axis| axis.slices > 1)
    }
}

/// The samples that nothing on the page tells apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cell {
    /// The lane times the number of slices, plus the slice.
    pub slot: u32,
    pub node: u32,
    /// Stands for the leaf end of the stack.
    pub tip: u32,
}

pub(super) struct Activity {
    /// `None` if the samples have no times.
    pub axis: Option<Axis>,
    /// The names of the lanes, busiest first.
    pub lanes: Vec<String>,
    /// In order.
    pub cells: Vec<(Cell, Cost)>,
}

impl Activity {
    /// `place` gives a sample's node and tip. Slices grow until at most `max_cells` are left, or few slices.
    pub fn new(
        weighed: &Weighed,
        moments: &[&Moment],
        place: impl Fn(&Moment) -> (u32, u32) + Sync,
        max_cells: usize,
    ) -> Self {
        let (lanes, lane_of) = lanes(&weighed.profile, moments);
        let is_timed = moments.iter().all(|moment| weighed.time_of(moment).is_some());
        let times = weighed.profile.totals.time_range.filter(|_| is_timed);
        let mut axis = times.and_then(|times| Axis::new(times, MAX_SLICES));
        loop {
            let cell = |moment: &&Moment| {
                let (lane, (node, tip)) = (lane_of[moment.thread.index()], place(moment));
                let slot = axis
                    .zip(moment.time)
                    .map_or(lane, |(axis, time)| lane * axis.slices as u32 + ((time - axis.start) / axis.slice) as u32);
                (Cell { slot, node, tip }, Cost::of(moment.weight))
            };
            let mut cells: Vec<(Cell, Cost)> = moments.par_iter().map(cell).collect();
            cells.par_sort_unstable_by_key(|(cell, _)| *cell);
            cells.dedup_by(|next, kept| {
                kept.1 += if next.0 == kept.0 { next.1 } else { Cost::default() };
                next.0 == kept.0
            });
            match axis.zip(times).filter(|(axis, _)| cells.len() > max_cells && axis.slices > FEW_SLICES) {
                Some((finer, times)) => axis = Axis::new(times, finer.slices / 2),
                None => return Self { axis, lanes, cells },
            }
        }
    }
}

/// The names of the lanes, and the lane of each thread.
fn lanes(profile: &Profile, moments: &[&Moment]) -> (Vec<String>, Vec<u32>) {
    let mut costs = vec![Cost::default(); profile.threads.len()];
    moments.iter().for_each(|moment| costs[moment.thread.index()] += Cost::of(moment.weight));
    let weight = |lane: &[ThreadId]| lane.iter().map(|thread| costs[thread.index()]).sum::<Cost>().period;
    let busiest_first = |lanes: &mut Vec<Vec<ThreadId>>| {
        lanes.sort_by_cached_key(|lane| (std::cmp::Reverse(weight(lane)), lane[0]));
    };
    let name = |thread: ThreadId| profile.settled_name(profile.threads[thread].name);

    let sampled = profile.threads.entries().filter(|(thread, _)| costs[thread.index()].samples > 0);
    let mut lanes: Vec<Vec<ThreadId>> = sampled.map(|(thread, _)| vec![thread]).collect();
    busiest_first(&mut lanes);
    if lanes.len() > OWN_LANES {
        // Among many, a thread keeps its own lane only if it stands out.
        let all = weight(&lanes.concat());
        let own = lanes.iter().take(OWN_LANES).take_while(|lane| weight(lane) > all / 50).count();
        let mut by_name: HashMap<&str, Vec<ThreadId>> = HashMap::default();
        lanes.drain(own..).flatten().for_each(|thread| by_name.entry(name(thread)).or_default().push(thread));
        let mut named = by_name.into_values().collect();
        busiest_first(&mut named);
        let others = named.split_off(named.len().min(OWN_LANES)).concat();
        lanes.extend(named.into_iter().chain((!others.is_empty()).then_some(others)));
        busiest_first(&mut lanes);
    }

    let mut lane_of = vec![0; profile.threads.len()];
    lanes.iter().zip(0..).for_each(|(lane, index)| lane.iter().for_each(|thread| lane_of[thread.index()] = index));
    let title = |lane: &Vec<ThreadId>| match lane[..] {
        [only] if profile.threads[only].tid < 0 => name(only).to_owned(),
        [only] => format!("{} {}", name(only), profile.threads[only].tid),
        _ if lane.iter().all(|&thread| name(thread) == name(lane[0])) => format!("{} ×{}", name(lane[0]), lane.len()),
        _ => count_of(lane.len() as u64, "other thread"),
    };
    (lanes.iter().map(|lane| printable(&title(lane)).into_owned()).collect(), lane_of)
}
