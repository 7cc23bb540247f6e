//! Joins the beginning of each wait for a lock to its end.

use foldhash::HashMap;
use perfdig_parser::SampleFormat;

use super::{Grouping, Options, Row, TYPES, family};
use crate::error::Error;
use crate::input::Input;
use crate::profile::{FrameId, Id, Profile, ThreadId};
use crate::system::callers::Callers;
use crate::system::counted_notes;
use crate::system::durations::Durations;
use crate::system::required::Required;
use crate::system::walk::{Hit, Moment, Roles, Walker, require_times};
use crate::tracepoint::Field;

const REQUIRED: Required<'_> =
    Required { report: "lock", record: "perf record -g -e lock:contention_begin -e lock:contention_end COMMAND" };

/// How the names of the kernel's locking functions start.
const LOCKING: &[&str] = &[
    "queued_",
    "native_queued_",
    "pv_queued_",
    "resilient_queued_",
    "raw_spin_lock",
    "raw_read_lock",
    "raw_write_lock",
    "do_raw_",
    "lock_text_start",
    "sched_text_start",
    "mutex_lock",
    "ww_mutex_",
    "ww_rt_mutex_",
    "rt_mutex_",
    "rt_spin_lock",
    "rt_read_lock",
    "rt_write_lock",
    "rtlock_",
    "rwbase_",
    "rwsem_",
    "down",
    "mmap_read_lock",
    "mmap_write_lock",
    "percpu_down_",
    "percpu_rwsem_",
];

/// What a row is about.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Subject {
    /// The caller, if it is known, and the flags' position in [`TYPES`].
    Caller(Option<FrameId>, u8),
    Thread(ThreadId),
    Address(u64),
}

enum Role {
    Begin { address: Field, flags: Field },
    End { address: Field },
}

struct Wait {
    began: Moment,
    subject: Subject,
    lock_type: &'static str,
    is_shown: bool,
}

pub(super) struct Waits<'options> {
    options: &'options Options,
    roles: Roles<Role>,
    /// By thread, by CPU for the idle threads, which share an id, and by lock.
    open: HashMap<(ThreadId, u32, u64), Wait>,
    callers: Callers,
    is_lock_chosen: HashMap<u64, bool>,
    rows: HashMap<Subject, Row>,
    without_beginning: u64,
}

impl<'options> Waits<'options> {
    pub fn new(input: &Input, options: &'options Options) -> Result<Self, Error> {
        let header = input.header();
        let (begin, began) = REQUIRED.tracepoint(header, "lock:contention_begin")?;
        let (end, ended) = REQUIRED.tracepoint(header, "lock:contention_end")?;
        require_times(input, &REQUIRED)?;
        if options.grouping == Grouping::Caller && !header.events[begin.index()].attr.samples(SampleFormat::CALLCHAIN) {
            return Err(Required { report: "lock contention", ..REQUIRED }.missing("stacks (-t and -l do without)"));
        }
        let mut roles = Roles::new();
        let (address, flags) = (REQUIRED.field(began, "lock_addr")?, REQUIRED.field(began, "flags")?);
        roles.set(begin, Role::Begin { address, flags });
        roles.set(end, Role::End { address: REQUIRED.field(ended, "lock_addr")? });
        let (open, is_lock_chosen, rows) = Default::default();
        Ok(Self { options, roles, open, callers: Callers::new(LOCKING), is_lock_chosen, rows, without_beginning: 0 })
    }

    fn is_chosen(&mut self, profile: &Profile, address: u64) -> bool {
        let locks = &self.options.locks;
        let is_meant = |lock: &String| {
            u64::from_str_radix(lock.trim_start_matches("0x"), 16) == Ok(address)
                || profile.kernel_symbol(address).is_some_and(|(name, _)| name == *lock)
        };
        locks.is_empty() || *self.is_lock_chosen.entry(address).or_insert_with(|| locks.iter().any(is_meant))
    }

    fn wait(&mut self, profile: &Profile, hit: &Hit<'_>, address: u64, flags: u32) -> Wait {
        let named = TYPES.iter().find(|&&(known, _)| known == flags).map(|&(_, name)| name);
        let lock_type = named.unwrap_or("unknown");
        let subject = match self.options.grouping {
            Grouping::Caller => {
                let kind = TYPES.iter().position(|&(_, name)| name == lock_type).unwrap_or(TYPES.len());
                Subject::Caller(self.callers.of(profile, hit.sample.stack), kind as u8)
            }
            Grouping::Thread => Subject::Thread(hit.sample.thread),
            Grouping::Address => Subject::Address(address),
        };
        Wait { began: hit.at, subject, lock_type, is_shown: hit.is_shown }
    }

    fn close(&mut self, Wait { subject, lock_type, is_shown, .. }: Wait, duration: Option<u64>) {
        let types = &self.options.types;
        if is_shown && (types.is_empty() || types.iter().any(|name| name == lock_type || name == family(lock_type))) {
            let empty = Row { subject, lock_type, contended: 0, waits: Durations::default() };
            let row = self.rows.entry(subject).or_insert(empty);
            row.contended += 1;
            duration.into_iter().for_each(|duration| row.waits.add(duration));
        }
    }

    /// The rows in no order, and the notes.
    pub fn finish(mut self) -> (Vec<Row>, Vec<String>) {
        let mut unfinished: Vec<_> = self.open.drain().collect();
        unfinished.sort_by_key(|&(key, _)| key);
        unfinished.into_iter().for_each(|(_, wait)| self.close(wait, None));
        let rows: Vec<Row> = self.rows.into_values().collect();
        let without_caller = rows.iter().filter(|row| matches!(row.subject, Subject::Caller(None, _)));
        let mut notes = counted_notes([
            (
                rows.iter().map(|row| row.contended - row.waits.count).sum(),
                "wait",
                "had no recorded end: counted, but not timed",
            ),
            (self.without_beginning, "wait", "had no recorded beginning: left out"),
            (without_caller.map(|row| row.contended).sum(), "wait", "had no named caller; --kallsyms supplies names"),
        ]);
        notes.extend(rows.is_empty().then(|| "no wait for a lock was recorded, or none passes the filters".into()));
        (rows, notes)
    }
}

impl Walker for Waits<'_> {
    fn reads(&self, hit: &Hit<'_>) -> bool {
        self.roles.of(hit).is_some()
    }

    #[inline]
    fn hit(&mut self, profile: &Profile, hit: &Hit<'_>) -> Option<()> {
        let (address, flags) = match self.roles.of(hit) {
            Some(Role::Begin { address, flags }) => (address, Some(flags.integer(hit.payload)? as u32)),
            Some(Role::End { address }) => (address, None),
            None => return Some(()),
        };
        let (address, thread) = (address.integer(hit.payload)? as u64, hit.sample.thread);
        if !self.is_chosen(profile, address) {
            return Some(());
        }
        let key = (thread, hit.sample.cpu.filter(|_| profile.threads[thread].tid == 0).unwrap_or(0), address);
        if let Some(flags) = flags {
            // A mutex begins once to spin and again to sleep. For any other lock, the first wait's end was lost.
            let goes_on = |wait: &Wait| wait.lock_type == "mutex" && hit.at.since(wait.began).is_some();
            if !self.open.get(&key).is_some_and(goes_on) {
                let wait = self.wait(profile, hit, address, flags);
                self.open.insert(key, wait).into_iter().for_each(|earlier| self.close(earlier, None));
            }
        } else if let Some(wait) = self.open.remove(&key) {
            let duration = hit.at.since(wait.began);
            self.close(Wait { is_shown: wait.is_shown || hit.is_shown, ..wait }, duration);
        } else {
            self.without_beginning += u64::from(hit.is_shown);
        }
        Some(())
    }
}
