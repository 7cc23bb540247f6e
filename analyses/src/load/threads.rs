//! Who each tid is, and what it is called, as of the last record.

use foldhash::HashMap;

use crate::profile::{Id, NameId, Profile, Thread, ThreadId, ThreadName};

/// A thread, and its name at one moment.
#[derive(Clone, Copy)]
pub(super) struct Running {
    pub thread: ThreadId,
    pub name: NameId,
}

struct Known {
    running: Running,
    pid: i32,
    is_named: bool,
}

/// As in perf, a tid alone names a thread, and an exit does not forget it.
#[derive(Default)]
pub(super) struct Threads {
    by_tid: HashMap<i32, Known>,
    /// Rows for a tid that shows up under another pid than its own, as tid -1 does in every exiting process.
    under_other_pids: HashMap<(ThreadId, i32), ThreadId>,
    names: HashMap<Box<[u8]>, NameId>,
}

fn push_name(profile: &mut Profile, text: String) -> NameId {
    profile.names.push(ThreadName { text, settled: NameId::from_index(profile.names.len()) })
}

impl Threads {
    #[inline]
    pub fn find(&mut self, pid: i32, tid: i32, profile: &mut Profile) -> Running {
        let Some(known) = self.by_tid.get(&tid) else {
            let name = (tid == 0).then(|| self.intern_name(b"swapper", profile));
            return self.start(pid, tid, name, profile);
        };
        if known.pid == pid {
            return known.running;
        }
        let Running { thread, name } = known.running;
        let row = self.under_other_pids.entry((thread, pid));
        let thread = *row.or_insert_with(|| profile.threads.push(Thread { pid, tid, name }));
        profile.threads[thread].name = name;
        Running { thread, name }
    }

    fn start(&mut self, pid: i32, tid: i32, name: Option<NameId>, profile: &mut Profile) -> Running {
        let is_named = name.is_some();
        let name = name.unwrap_or_else(|| push_name(profile, format!(":{tid}")));
        let running = Running { thread: profile.threads.push(Thread { pid, tid, name }), name };
        self.by_tid.insert(tid, Known { running, pid, is_named });
        running
    }

    fn intern_name(&mut self, name: &[u8], profile: &mut Profile) -> NameId {
        self.names.get(name).copied().unwrap_or_else(|| {
            let id = push_name(profile, String::from_utf8_lossy(name).into_owned());
            self.names.insert(name.into(), id);
            id
        })
    }

    pub fn rename(&mut self, pid: i32, tid: i32, name: &[u8], profile: &mut Profile) {
        let name = self.intern_name(name, profile);
        let Some(known) = self.by_tid.get_mut(&tid) else {
            self.start(pid, tid, Some(name), profile);
            return;
        };
        if !known.is_named {
            profile.names[known.running.name].settled = name;
        }
        (known.running.name, known.is_named) = (name, true);
        profile.threads[known.running.thread].name = name;
    }

    /// Starts a thread with its parent's name. Any earlier thread with that tid is over.
    pub fn fork(&mut self, task: &perfdig_parser::side::Task, profile: &mut Profile) {
        self.find(task.parent_pid, task.parent_tid, profile);
        // A parent under another pid is a stale thread whose exit was lost, so its name is not the one to pass on.
        let parent =
            self.by_tid.get(&task.parent_tid).filter(|parent| parent.is_named && parent.pid == task.parent_pid);
        self.start(task.pid, task.tid, parent.map(|parent| parent.running.name), profile);
    }
}
