//! Decodes the scheduler's tracepoints, by the names of their fields.

use perfdig_parser::Header;

use super::steps::{Power, State};
use crate::profile::{EventId, Id};
use crate::system::required::{has_tracepoint, tracepoints};
use crate::tracepoint::{Field, Tracepoint};

/// The bits of `common_flags` that mark a hard and a soft interrupt.
const IN_INTERRUPT: i64 = 0x08 | 0x10;
/// For a format that does not spell the states out.
const USUAL_STATES: &[u8] = b"SDTtXZPI";

/// A task as a payload names it, by its id in the root pid namespace.
pub(super) struct Mention<'payload> {
    pub tid: i32,
    name: Option<&'payload Field>,
    payload: &'payload [u8],
}

impl<'payload> Mention<'payload> {
    pub fn name(&self) -> &'payload [u8] {
        self.name.and_then(|name| name.text_bytes(self.payload)).unwrap_or_default()
    }
}

/// What one sample says.
pub(super) enum Message<'payload> {
    Switch { previous: Mention<'payload>, state: State, priority: i32, next: Mention<'payload> },
    Wake { by: Mention<'payload>, in_interrupt: bool, task: Mention<'payload> },
    Migration { by: Mention<'payload>, task: Mention<'payload>, from: i32, to: i32 },
    Runtime { task: Mention<'payload>, nanoseconds: u64 },
    Power { cpu: u32, power: Power },
}

struct TaskFields {
    tid: Field,
    name: Option<Field>,
}

impl TaskFields {
    fn new(tracepoint: Tracepoint<'_>, prefix: &str) -> Option<Self> {
        let field = |name| tracepoint.field(&format!("{prefix}{name}"));
        Some(Self { tid: field("pid")?, name: field("comm") })
    }

    #[inline(always)]
    fn read<'payload>(&'payload self, payload: &'payload [u8]) -> Option<Mention<'payload>> {
        Some(Mention { tid: self.tid.integer(payload)? as i32, name: self.name.as_ref(), payload })
    }
}

/// Where one event keeps its values.
pub(super) struct Layout(Fields);

enum Fields {
    Switch { previous: TaskFields, state: Field, letters: Vec<u8>, priority: Field, next: TaskFields },
    Wake { by: TaskFields, flags: Field, task: TaskFields },
    Migration { by: TaskFields, task: TaskFields, from: Field, to: Field },
    Runtime { task: TaskFields, runtime: Field },
    Power { cpu: Field, state: Field, meaning: fn(u32) -> Power },
}

impl Layout {
    /// The layout of each event; `None` for those that tell nothing of the scheduler.
    pub fn of_events(header: &Header) -> Vec<Option<Self>> {
        let has_waking = has_tracepoint(header, "sched:sched_waking");
        let layout = |index| {
            let (event, tracepoint) = (EventId::from_index(index), Tracepoint::of(header, EventId::from_index(index))?);
            let name = format!("{}:{}", tracepoint.format.system, tracepoint.format.name);
            // An event that was asked for twice would report everything twice.
            let is_first = tracepoints(header, &name).next()?.0 == event;
            is_first.then(|| Self::new(&name, tracepoint, has_waking))?
        };
        (0..header.events.len()).map(layout).collect()
    }

    fn new(name: &str, tracepoint: Tracepoint<'_>, has_waking: bool) -> Option<Self> {
        let (field, task) = (|name| tracepoint.field(name), |prefix| TaskFields::new(tracepoint, prefix));
        let power = |meaning| Some(Fields::Power { cpu: field("cpu_id")?, state: field("state")?, meaning });
        Some(Self(match name {
            "sched:sched_switch" => Fields::Switch {
                previous: task("prev_")?,
                state: field("prev_state")?,
                letters: state_letters(&tracepoint.format.print_format),
                priority: field("prev_prio")?,
                next: task("next_")?,
            },
            // Both fire for one wake-up, and only `sched_waking` always does so in the waker.
            "sched:sched_wakeup" if has_waking => return None,
            "sched:sched_waking" | "sched:sched_wakeup" | "sched:sched_wakeup_new" => {
                Fields::Wake { by: task("common_")?, flags: field("common_flags")?, task: task("")? }
            }
            "sched:sched_migrate_task" => {
                let (from, to) = (field("orig_cpu")?, field("dest_cpu")?);
                Fields::Migration { by: task("common_")?, task: task("")?, from, to }
            }
            "sched:sched_stat_runtime" => Fields::Runtime { task: task("")?, runtime: field("runtime")? },
            "power:cpu_idle" => power(|state| Power::Idle(Some(state).filter(|&state| state != u32::MAX)))?,
            "power:cpu_frequency" => power(Power::Kilohertz)?,
            _ => return None,
        }))
    }

    pub fn is_switch(&self) -> bool {
        matches!(self.0, Fields::Switch { .. })
    }

    /// Whether the period is a number of hits. That of `sched_stat_runtime` is nanoseconds.
    pub fn counts_hits(&self) -> bool {
        !matches!(self.0, Fields::Runtime { .. })
    }

    /// `None` if the payload is too short.
    #[inline(always)]
    pub fn read<'payload>(&'payload self, payload: &'payload [u8]) -> Option<Message<'payload>> {
        let number = |field: &Field| field.integer(payload);
        Some(match &self.0 {
            Fields::Switch { previous, state, letters, priority, next } => Message::Switch {
                previous: previous.read(payload)?,
                // No bit, or only the one past the letters that marks a preemption, means that it could still run.
                state: letters.get(number(state)?.trailing_zeros() as usize).map_or(State::RUNNABLE, |&c| State(c)),
                priority: number(priority)? as i32,
                next: next.read(payload)?,
            },
            Fields::Wake { by, flags, task } => {
                let in_interrupt = number(flags)? & IN_INTERRUPT != 0;
                Message::Wake { by: by.read(payload)?, in_interrupt, task: task.read(payload)? }
            }
            Fields::Migration { by, task, from, to } => {
                let (from, to) = (number(from)? as i32, number(to)? as i32);
                Message::Migration { by: by.read(payload)?, task: task.read(payload)?, from, to }
            }
            Fields::Runtime { task, runtime } => {
                Message::Runtime { task: task.read(payload)?, nanoseconds: number(runtime)?.try_into().ok()? }
            }
            Fields::Power { cpu, state, meaning } => {
                Message::Power { cpu: number(cpu)? as u32, power: meaning(number(state)? as u32) }
            }
        })
    }
}

/// The letter of each bit of `prev_state`, lowest first. They differ between kernels, and the format lists them.
fn state_letters(print_format: &str) -> Vec<u8> {
    let letter = |entry: &str| match entry.split_once('}')?.0.rsplit_once(',')?.1.trim().as_bytes() {
        &[b'"', letter, b'"'] if letter.is_ascii_alphabetic() => Some(letter),
        _ => None,
    };
    let letters: Vec<u8> = print_format.split('{').skip(1).filter_map(letter).take(32).collect();
    if letters.is_empty() { USUAL_STATES.into() } else { letters }
}
