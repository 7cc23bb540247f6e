//! Joins each thread's entries into system calls to its exits from them.

use std::io::Write;

use perfdig_parser::Header;

use super::Options;
use super::listing::{Listing, Part};
use super::names::Names;
use super::summary::Tally;
use crate::error::Error;
use crate::input::Input;
use crate::profile::{Id, NameId, Profile, SideEvent, ThreadId};
use crate::system::counted_notes;
use crate::system::required::{Required, has_tracepoint, tracepoints};
use crate::system::walk::{Hit, Moment, Roles, Walker, require_times};
use crate::tracepoint::Field;

const REQUIRED: Required<'_> = Required { report: "trace", record: "perf record -e 'raw_syscalls:*' -m 1024 COMMAND" };

/// The kernel returns errors as small negative numbers. Others are addresses.
const MAX_ERROR: i64 = 4095;

/// A system call, as far as it was recorded.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub thread: ThreadId,
    pub name: NameId,
    /// Its position in [`Names::calls`].
    pub id: u32,
    pub start: Option<u64>,
    pub duration: Option<u64>,
    pub arguments: [i64; 6],
    pub argument_count: u8,
    pub result: Option<i64>,
}

impl Call {
    pub fn error(&self) -> Option<i64> {
        self.result.filter(|result| (-MAX_ERROR..0).contains(result)).map(|result| -result)
    }
}

enum Role {
    /// `raw_syscalls` has an array of arguments, and `syscalls` a field for each.
    Enter {
        number: Field,
        arguments: Vec<Field>,
    },
    Exit {
        number: Field,
        result: Field,
    },
}

fn roles(header: &Header) -> Result<Roles<Role>, Error> {
    let mut roles = Roles::new();
    let formats = header.tracing.iter().flat_map(|tracing| &tracing.formats);
    let typed = formats.filter(|format| format.system == "syscalls");
    let typed: Vec<&str> = typed.filter_map(|format| format.name.strip_prefix("sys_enter_")).collect();
    let has_raw = has_tracepoint(header, "raw_syscalls:sys_enter");
    for name in typed.into_iter().filter(|_| !has_raw) {
        let [enter, exit] =
            ["enter", "exit"].map(|edge| tracepoints(header, &format!("syscalls:sys_{edge}_{name}")).next());
        let Some(((enter, entered), (exit, exited))) = enter.zip(exit) else { continue };
        let number = entered.field("nr").filter(|_| entered.field("__syscall_nr").is_none());
        let number = number.map_or_else(|| REQUIRED.field(entered, "__syscall_nr"), Ok)?;
        let arguments = entered.fields().skip(1).map(|(_, field)| field).filter(Field::is_number).collect();
        roles.set(enter, Role::Enter { number, arguments });
        roles.set(exit, Role::Exit { number, result: REQUIRED.field(exited, "ret")? });
    }
    if !roles.any(|_| true) {
        let (enter, entered) = REQUIRED.tracepoint(header, "raw_syscalls:sys_enter")?;
        let (exit, exited) = REQUIRED.tracepoint(header, "raw_syscalls:sys_exit")?;
        let arguments = vec![REQUIRED.field(entered, "args")?];
        roles.set(enter, Role::Enter { number: REQUIRED.field(entered, "id")?, arguments });
        roles.set(exit, Role::Exit { number: REQUIRED.field(exited, "id")?, result: REQUIRED.field(exited, "ret")? });
    }
    Ok(roles)
}

fn read_arguments(fields: &[Field], payload: &[u8]) -> Option<([i64; 6], u8)> {
    let mut arguments = [0; 6];
    if let [array] = fields
        && !array.is_number()
    {
        arguments.iter_mut().zip(array.elements(payload)?).for_each(|(argument, value)| *argument = value);
        return Some((arguments, 6));
    }
    for (argument, field) in arguments.iter_mut().zip(fields) {
        *argument = field.integer(payload)?;
    }
    Some((arguments, fields.len().min(6) as u8))
}

/// A call that has not returned yet.
struct Open {
    call: Call,
    at: Moment,
    is_shown: bool,
    /// Whether the listing has its first half.
    is_listed: bool,
}

pub(super) struct Pairing<'out, W> {
    roles: Roles<Role>,
    names: Names,
    /// By thread.
    open: Vec<Option<Open>>,
    last_to_enter: Option<ThreadId>,
    listing: Option<Listing<'out, W>>,
    tally: Tally,
    without_entry: u64,
    without_exit: u64,
}

impl<'out, W: Write + Send> Pairing<'out, W> {
    pub fn new(input: &Input, options: &Options, listing: Option<Listing<'out, W>>) -> Result<Self, Error> {
        let roles = roles(input.header())?;
        require_times(input, &REQUIRED)?;
        Ok(Self {
            roles,
            names: Names::new(input.header(), options.calls.as_deref())?,
            open: Vec::new(),
            last_to_enter: None,
            listing,
            tally: Tally::default(),
            without_entry: 0,
            without_exit: 0,
        })
    }

    fn list(&mut self, call: Call, part: Part) {
        if let Some(listing) = &mut self.listing {
            listing.push(call, part);
        }
    }

    /// As in perf, a call is listed in two halves if another starts before it ends, which keeps lines in order.
    fn interrupt(&mut self) {
        let listing = self.listing.as_mut().filter(|listing| listing.splits_calls());
        if let Some((listing, thread)) = listing.zip(self.last_to_enter)
            && let Some(open) = self.open[thread.index()].as_mut().filter(|open| open.is_shown && !open.is_listed)
        {
            open.is_listed = true;
            listing.push(open.call, Part::Start);
        }
    }

    /// Ends a call whose exit will not come.
    fn abandon(&mut self, open: Option<Open>) {
        let Some(open) = open.filter(|open| open.is_shown) else { return };
        self.without_exit += u64::from(!self.never_returns(&open.call));
        if !open.is_listed {
            self.list(open.call, Part::Whole);
        }
    }

    fn never_returns(&self, call: &Call) -> bool {
        matches!(&*self.names.calls[call.id as usize].name, "exit" | "exit_group" | "rt_sigreturn" | "sigreturn")
    }

    fn enter(&mut self, call: Call, at: Moment, is_shown: bool) {
        let unfinished = self.open[call.thread.index()].take();
        self.abandon(unfinished);
        if is_shown {
            self.interrupt();
            self.last_to_enter = Some(call.thread);
            self.tally.count_event(Some(call.thread));
        }
        let is_listed = is_shown && self.never_returns(&call);
        if is_listed {
            self.list(call, Part::Whole);
        }
        self.open[call.thread.index()] = Some(Open { call, at, is_shown, is_listed });
    }

    fn exit(&mut self, exit: Call, at: Moment, is_shown: bool) {
        // Ids differ when `execve` starts a program of another width.
        let name = |call: &Call| &self.names.calls[call.id as usize].name;
        let is_same = |open: &Open| open.call.id == exit.id || name(&open.call) == name(&exit);
        let (call, part) = match self.open[exit.thread.index()].take() {
            Some(open) if is_same(&open) && at.since(open.at).is_some() => {
                if !is_shown && !open.is_shown {
                    return;
                } else if !open.is_shown {
                    self.tally.count_event(Some(exit.thread));
                }
                let call = Call { duration: at.since(open.at), result: exit.result, name: exit.name, ..open.call };
                (call, if open.is_listed { Part::End } else { Part::Whole })
            }
            other => {
                self.abandon(other);
                if !is_shown {
                    return;
                }
                self.without_entry += 1;
                (exit, Part::End)
            }
        };
        self.tally.add(&call);
        self.list(call, part);
    }

    /// Ends the listing, and gives the sums, the names and the notes.
    pub fn finish(mut self, profile: &Profile) -> Result<(Tally, Names, Vec<String>), Error> {
        std::mem::take(&mut self.open).into_iter().for_each(|open| self.abandon(open));
        if let Some(listing) = self.listing {
            listing.finish(profile, &self.names)?;
        }
        let mut notes = counted_notes([
            (self.without_entry, "call", "had no recorded entry; in a summary such a call takes no time"),
            (self.without_exit, "call", "had no recorded exit; a summary leaves such a call out"),
        ]);
        notes.extend(self.names.note());
        notes.extend(self.tally.is_empty().then(|| "no system call was recorded, or none passes the filters".into()));
        Ok((self.tally, self.names, notes))
    }
}

impl<W: Write + Send> Walker for Pairing<'_, W> {
    fn reads(&self, hit: &Hit<'_>) -> bool {
        self.roles.of(hit).is_some()
    }

    #[inline]
    fn hit(&mut self, profile: &Profile, hit: &Hit<'_>) -> Option<()> {
        let (thread, payload) = (hit.sample.thread, hit.payload);
        let (number, (arguments, argument_count), result) = match self.roles.of(hit) {
            Some(Role::Enter { number, arguments }) => (number, read_arguments(arguments, payload)?, None),
            Some(Role::Exit { number, result }) => (number, Default::default(), Some(result.integer(payload)?)),
            None => return Some(()),
        };
        let number = number.integer(payload)?;
        if let Some(listing) = &mut self.listing {
            listing.start_clock(profile.recording_of(thread), hit.at.time);
        }
        // The exit of `rt_sigreturn` has no number, nor has a call that a sandbox turned down.
        if number < 0 {
            if hit.is_shown {
                self.tally.count_event(None);
            }
            return Some(());
        }
        if thread.index() >= self.open.len() {
            self.open.resize_with(profile.threads.len(), || None);
        }
        let id = self.names.id(profile, thread, number);
        let is_shown = hit.is_shown && self.names.calls[id as usize].is_chosen;
        let start = result.is_none().then_some(hit.at.time);
        let call = Call { thread, name: hit.sample.name, id, start, duration: None, arguments, argument_count, result };
        match result {
            None => self.enter(call, hit.at, is_shown),
            Some(_) => self.exit(call, hit.at, is_shown),
        }
        Some(())
    }

    fn side(&mut self, profile: &Profile, side: &SideEvent) {
        self.names.absorb(profile, side);
    }

    fn pause(&mut self, profile: &Profile) -> Result<(), Error> {
        Ok(self.listing.as_mut().map_or(Ok(()), |listing| listing.flush(profile, &self.names))?)
    }
}
