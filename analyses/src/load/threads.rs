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
    rows: Rows,
}

/// A change to the profile's threads and names.
enum Change {
    NewThread(Thread),
    NewName(ThreadName),
    Renamed(ThreadId, NameId),
    Settled { placeholder: NameId, name: NameId },
}

/// Gives out ids while the profile is in use elsewhere, and keeps the rows until it is free.
#[derive(Default)]
struct Rows {
    threads: usize,
    names: usize,
    changes: Vec<Change>,
}

impl Rows {
    fn push_thread(&mut self, thread: Thread) -> ThreadId {
        self.changes.push(Change::NewThread(thread));
        self.threads += 1;
        ThreadId::from_index(self.threads - 1)
    }

    fn push_name(&mut self, text: String) -> NameId {
        let id = NameId::from_index(self.names);
        self.changes.push(Change::NewName(ThreadName { text, settled: id }));
        self.names += 1;
        id
    }
}

impl Threads {
    /// Brings the profile's threads and names up to the last record.
    pub fn update(&mut self, profile: &mut Profile) {
        for change in self.rows.changes.drain(..) {
            match change {
                Change::NewThread(thread) => _ = profile.threads.push(thread),
                Change::NewName(name) => _ = profile.names.push(name),
                Change::Renamed(thread, name) => profile.threads[thread].name = name,
                Change::Settled { placeholder, name } => profile.names[placeholder].settled = name,
            }
        }
    }

    #[inline]
    pub fn find(&mut self, pid: i32, tid: i32) -> Running {
        let Some(known) = self.by_tid.get(&tid) else {
            let name = (tid == 0).then(|| self.intern_name(b"swapper"));
            return self.start(pid, tid, name);
        };
        if known.pid == pid {
            return known.running;
        }
        let Running { thread, name } = known.running;
        let row = self.under_other_pids.entry((thread, pid));
        let thread = *row.or_insert_with(|| self.rows.push_thread(Thread { pid, tid, name }));
        self.rows.changes.push(Change::Renamed(thread, name));
        Running { thread, name }
    }

    fn start(&mut self, pid: i32, tid: i32, name: Option<NameId>) -> Running {
        let is_named = name.is_some();
        let name = name.unwrap_or_else(|| self.rows.push_name(format!(":{tid}")));
        let running = Running { thread: self.rows.push_thread(Thread { pid, tid, name }), name };
        self.by_tid.insert(tid, Known { running, pid, is_named });
        running
    }

    fn intern_name(&mut self, name: &[u8]) -> NameId {
        self.names.get(name).copied().unwrap_or_else(|| {
            let id = self.rows.push_name(String::from_utf8_lossy(name).into_owned());
            self.names.insert(name.into(), id);
            id
        })
    }

    pub fn rename(&mut self, pid: i32, tid: i32, name: &[u8]) {
        let name = self.intern_name(name);
        let Some(known) = self.by_tid.get_mut(&tid) else {
            self.start(pid, tid, Some(name));
            return;
        };
        if !known.is_named {
            self.rows.changes.push(Change::Settled { placeholder: known.running.name, name });
        }
        (known.running.name, known.is_named) = (name, true);
        self.rows.changes.push(Change::Renamed(known.running.thread, name));
    }

    /// Starts a thread with its parent's name. Any earlier thread with that tid is over.
    pub fn fork(&mut self, task: &perfdig_parser::side::Task) {
        self.find(task.parent_pid, task.parent_tid);
        // A parent under another pid is a stale thread whose exit was lost, so its name is not the one to pass on.
        let parent =
            self.by_tid.get(&task.parent_tid).filter(|parent| parent.is_named && parent.pid == task.parent_pid);
        self.start(task.pid, task.tid, parent.map(|parent| parent.running.name));
    }
}
