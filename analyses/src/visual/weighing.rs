//! Loads samples for a picture: what each weighs, and which thread's frame it goes under.

use foldhash::HashMap;

use super::labels::{Kind, Label, LabelId, Labels};
use super::units::Unit;
use super::weight::{Scale, Weight, why_nothing};
use crate::error::Error;
use crate::folded::stacks_include_thread;
use crate::input::Input;
use crate::needs::{Grain, Needs};
use crate::profile::{Cost, EventId, Id, NameId, Profile, Sample, Thread, ThreadId};
use crate::tally::{Group, Tally};
use crate::text::count_of;

/// Which threads share a root frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Threads {
    /// Those with one name.
    #[default]
    Name,
    /// None. Each goes by its last name.
    Split,
    /// Those of one process.
    Process,
    /// All, and there is no such frame.
    Merge,
}

/// What to load.
#[derive(Clone, Debug)]
pub struct Sampling {
    /// What makes a frame wide.
    pub weight: Weight,
    /// Which threads share a root frame.
    pub threads: Threads,
    /// Whether inlined functions get frames.
    pub inlined: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { weight: Weight::default(), threads: Threads::default(), inlined: true }
    }
}

/// As much of a sample's thread as its root frame depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Owner {
    thread: ThreadId,
    name: NameId,
}

/// One sample, for the views that show time.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub time: Option<u64>,
    pub weight: u64,
    /// Its position in [`Weighed::groups`].
    pub group: u32,
    pub thread: ThreadId,
}

/// A loaded profile, whose groups have the chosen weight in place of the period.
pub(super) struct Weighed {
    pub profile: Profile,
    pub groups: Vec<Group<Owner>>,
    /// In time order; empty unless asked for.
    pub moments: Vec<Moment>,
    /// By [`NameId`].
    pub samples_by_name: Vec<u64>,
    /// The events that have any weight, in the header's order. There is at least one.
    pub events: Vec<EventId>,
    /// What the user must know beyond the profile's own notes.
    pub notes: Vec<String>,
    sampling: Sampling,
}

/// What a view needs beyond summed stacks.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras {
    pub moments: bool,
    pub lines: bool,
}

impl Weighed {
    pub fn load(input: Input, sampling: &Sampling, extras: Extras) -> Result<Self, Error> {
        let needs = Needs {
            grain: Grain::Function,
            inlined: sampling.inlined,
            lines: extras.lines,
            details: sampling.weight == Weight::Latency,
            payloads: matches!(sampling.weight, Weight::Field(_)),
            ..Needs::stacks()
        };
        let (mut tally, mut moments, mut negative) = (Tally::default(), Vec::new(), 0);
        let mut samples_by_name = Vec::new();
        let mut profile = input.load(&needs, |profile, batches| {
            samples_by_name.resize(profile.names.len(), 0);
            let scale = Scale::new(profile, &sampling.weight);
            for batch in batches {
                for (row, sample) in batch.samples.iter().enumerate() {
                    tally.look_ahead(&batch.samples, row);
                    let Some(weight) = scale.weigh(batch, row, &sample) else { continue };
                    samples_by_name[sample.name.index()] += 1;
                    negative += u64::from(weight < 0);
                    let weight = u64::try_from(weight).unwrap_or(0);
                    let group = tally.add(&sample, sampling.threads.owner(&sample), Cost::of(weight)) as u32;
                    if extras.moments {
                        moments.push(Moment { time: sample.time, weight, group, thread: sample.thread });
                    }
                }
            }
            Ok(())
        })?;
        profile.stacks.stop_interning();
        let groups = tally.into_groups();
        let mut totals = vec![0_u128; profile.header.events.len()];
        groups.iter().for_each(|group| totals[group.event.index()] += u128::from(group.cost.period));
        let events: Vec<EventId> = profile.sampled_events().filter(|event| totals[event.index()] > 0).collect();
        if events.is_empty() {
            return Err(Error::Unanswerable(why_nothing(&profile, &sampling.weight, groups.is_empty())));
        }
        let mut notes = Vec::new();
        if negative > 0 {
            notes.push(format!("a negative weight counts as 0, in {}", count_of(negative, "sample")));
        }
        if sampling.weight == Weight::Time && events.iter().any(|&event| !profile.counts_nanoseconds(event)) {
            notes.push("CPU time is estimated from the sampling rate".into());
        }
        if profile.stacks.count() == 1 {
            notes.push("the samples have no call stacks; record with -g or --call-graph dwarf".into());
        }
        Ok(Self { profile, groups, moments, samples_by_name, events, notes, sampling: sampling.clone() })
    }

    pub fn unit(&self, event: EventId) -> Unit {
        self.sampling.weight.unit(&self.profile, event)
    }

    /// The root frame of each group, if there are such frames.
    pub fn roots(&self, labels: &mut Labels) -> Vec<Option<LabelId>> {
        let (profile, mut known) = (&self.profile, HashMap::default());
        // A process goes by the name of its first thread, if that is known.
        let leaders = profile.threads.iter().filter(|thread| thread.pid == thread.tid);
        let leaders: HashMap<i32, NameId> = leaders.map(|thread| (thread.pid, thread.name)).collect();
        let name = |Owner { thread, name }| match self.sampling.threads {
            Threads::Name => Some(profile.settled_name(name).to_owned()),
            Threads::Split => {
                let Thread { tid, name, .. } = profile.threads[thread];
                Some(format!("{} (tid {tid})", profile.settled_name(name)))
            }
            Threads::Process => {
                let pid = profile.threads[thread].pid;
                Some(format!("{} (pid {pid})", leaders.get(&pid).map_or("process", |&name| profile.settled_name(name))))
            }
            Threads::Merge => None,
        };
        let mut label = |owner| name(owner).map(|name| labels.intern(Label::new(&name, Kind::Thread)));
        let has_root: Vec<bool> = profile.header.events.iter().map(|event| !stacks_include_thread(event)).collect();
        let root = |group: &Group<Owner>| {
            has_root[group.event.index()].then(|| *known.entry(group.key).or_insert_with(|| label(group.key)))?
        };
        self.groups.iter().map(root).collect()
    }

    /// A sample's time, unless it has none or one that the recorder made up.
    pub fn time_of(&self, moment: &Moment) -> Option<u64> {
        let (first, last) = self.profile.totals.time_range?;
        moment.time.filter(|time| (first..=last).contains(time))
    }
}

impl Threads {
    #[inline]
    fn owner(self, sample: &Sample) -> Owner {
        match self {
            Self::Name => Owner { name: sample.name, ..Owner::default() },
            Self::Split | Self::Process => Owner { thread: sample.thread, ..Owner::default() },
            Self::Merge => Owner::default(),
        }
    }
}
