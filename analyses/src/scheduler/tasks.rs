//! Who the scheduler's events are about.
//!
//! Payloads name tasks by their ids in the root pid namespace, and do so even once a task has exited. Records name
//! them as the recorder saw them. A task here joins both.

use foldhash::HashMap;

use super::payloads::Mention;
use crate::profile::{Dictionary, Id, NameId, Profile, ThreadId};

const RECENT_TASKS: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TaskId(u32);

crate::profile::impl_id!(TaskId);

/// A thread, or the idle task of one CPU.
pub(crate) struct Task {
    pub tid: i32,
    /// -1 if only payloads have mentioned it.
    pub pid: i32,
    /// The process that made it, or -1.
    pub parent: i32,
    /// Its name now; not yet made printable.
    pub name: String,
    /// How often it has been given a name.
    pub namings: u32,
    /// Its rows in the profile, once a record has mentioned it.
    pub rows: Option<(ThreadId, NameId)>,
}

impl Task {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.tid == 0
    }

    /// As in `name[tid/pid]`, or `name[pid]` for a main thread.
    pub fn title(&self) -> String {
        match self {
            Self { tid: 0, name, .. } => name.clone(),
            Self { name, tid, pid, .. } if pid == tid || *pid < 0 => format!("{name}[{tid}]"),
            Self { name, tid, pid, .. } => format!("{name}[{tid}/{pid}]"),
        }
    }

    fn adopt(&mut self, profile: &Profile, thread: ThreadId, name: NameId) {
        (self.tid, self.pid) = (profile.threads[thread].tid, profile.threads[thread].pid);
        self.rows = Some((thread, name));
        let text = &profile.names[name].text;
        // What a payload calls it is better than the `:TID` of a thread that no record has named.
        if self.name.is_empty() || *text != format!(":{}", self.tid) {
            self.name.clone_from(text);
            self.namings += 1;
        }
    }
}

#[derive(Default)]
pub(crate) struct Tasks {
    all: Dictionary<TaskId, Task>,
    by_kernel_tid: HashMap<i32, TaskId>,
    by_thread: HashMap<ThreadId, TaskId>,
    /// The kernel tids looked up last, of tasks whose names come from records.
    recent: [Option<(i32, TaskId)>; RECENT_TASKS],
    idle: HashMap<Option<u32>, TaskId>,
    /// Whether the recorder ran in a pid namespace, so that its ids say nothing about those in payloads.
    is_namespaced: bool,
}

impl std::ops::Deref for Tasks {
    type Target = Dictionary<TaskId, Task>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.all
    }
}

fn push(all: &mut Dictionary<TaskId, Task>, tid: i32, name: &[u8]) -> TaskId {
    let (name, pid) = (String::from_utf8_lossy(name).into_owned(), if tid == 0 { 0 } else { -1 });
    all.push(Task { tid, pid, parent: -1, name, namings: 0, rows: None })
}

impl Tasks {
    /// The kernel's ids mean other tasks from now on.
    pub(super) fn begin_recording(&mut self) {
        *self = Self { all: std::mem::take(&mut self.all), ..Self::default() };
    }

    fn idle(&mut self, cpu: Option<u32>) -> TaskId {
        *self.idle.entry(cpu).or_insert_with(|| push(&mut self.all, 0, b"swapper"))
    }

    /// The task that a payload written on `cpu` mentions.
    #[inline(always)]
    pub(super) fn mentioned(&mut self, mention: &Mention<'_>, cpu: Option<u32>) -> TaskId {
        match self.recent[mention.tid as usize % RECENT_TASKS] {
            Some((tid, id)) if tid == mention.tid => id,
            _ => self.look_up(mention, cpu),
        }
    }

    fn look_up(&mut self, mention: &Mention<'_>, cpu: Option<u32>) -> TaskId {
        if mention.tid == 0 {
            return self.idle(cpu);
        }
        let id = *self.by_kernel_tid.entry(mention.tid).or_insert_with(|| push(&mut self.all, mention.tid, b""));
        let task = &mut self.all[id];
        if task.rows.is_none() || task.name.starts_with(':') {
            name_from_payload(task, mention);
        } else {
            self.recent[mention.tid as usize % RECENT_TASKS] = Some((mention.tid, id));
        }
        id
    }

    /// The task that was running for a sample, which both the payload and the sample's own `rows` name.
    #[inline(always)]
    pub(super) fn running(
        &mut self,
        profile: &Profile,
        mention: &Mention<'_>,
        rows: (ThreadId, NameId),
        cpu: Option<u32>,
    ) -> TaskId {
        let seen_as = profile.threads[rows.0].tid;
        if seen_as > 0 && seen_as != mention.tid {
            self.join_namespaces(mention.tid, rows.0);
        }
        let id = self.mentioned(mention, cpu);
        if seen_as > 0 && mention.tid != 0 && self.all[id].rows != Some(rows) {
            self.all[id].adopt(profile, rows.0, rows.1);
            self.by_thread.insert(rows.0, id);
        }
        id
    }

    fn join_namespaces(&mut self, kernel_tid: i32, thread: ThreadId) {
        if !std::mem::replace(&mut self.is_namespaced, true) {
            self.by_kernel_tid.retain(|_, id| self.all[*id].rows.is_none());
            self.recent.fill(None);
        }
        if let Some(&recorded) = self.by_thread.get(&thread) {
            let id = *self.by_kernel_tid.entry(kernel_tid).or_insert(recorded);
            self.all[id].parent = self.all[recorded].parent;
        }
    }

    /// The task that a record is about. `None` for one that has exited and has no id left.
    pub(super) fn recorded(&mut self, profile: &Profile, rows: (ThreadId, NameId), cpu: Option<u32>) -> Option<TaskId> {
        let id = match (profile.threads[rows.0].tid, self.by_thread.get(&rows.0)) {
            (..0, _) => return None,
            (0, _) => return Some(self.idle(cpu)),
            (_, Some(&known)) => known,
            (tid, None) if self.is_namespaced => push(&mut self.all, tid, b""),
            (tid, None) => *self.by_kernel_tid.entry(tid).or_insert_with(|| push(&mut self.all, tid, b"")),
        };
        if self.all[id].rows != Some(rows) {
            self.all[id].adopt(profile, rows.0, rows.1);
            self.by_thread.insert(rows.0, id);
        }
        Some(id)
    }

    /// A new task. Any earlier one with its tid is over.
    pub(super) fn forked(&mut self, profile: &Profile, rows: (ThreadId, NameId), parent: i32) -> Option<TaskId> {
        if !self.is_namespaced {
            self.by_kernel_tid.remove(&profile.threads[rows.0].tid);
            self.recent.fill(None);
        }
        self.recorded(profile, rows, None).inspect(|&id| self.all[id].parent = parent)
    }
}

fn name_from_payload(task: &mut Task, mention: &Mention<'_>) {
    let name = match mention.name() {
        [] if task.name.is_empty() => format!(":{}", task.tid).into(),
        [] => return,
        name => String::from_utf8_lossy(name),
    };
    if task.name != name {
        task.name = name.into_owned();
        task.namings += 1;
    }
}

/// A value for each task, made when it is first asked for.
pub(crate) struct PerTask<T>(Vec<T>);

impl<T> Default for PerTask<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Default> PerTask<T> {
    #[inline]
    pub fn at(&mut self, task: TaskId) -> &mut T {
        if task.index() >= self.0.len() {
            self.0.resize_with(task.index() + 1, T::default);
        }
        &mut self.0[task.index()]
    }

    pub fn entries(&self) -> impl Iterator<Item = (TaskId, &T)> {
        self.0.iter().enumerate().map(|(index, value)| (TaskId::from_index(index), value))
    }
}
