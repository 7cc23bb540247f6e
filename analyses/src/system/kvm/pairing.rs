//! Joins each exit from a guest, or access to a device, to its thread's next entry.

use foldhash::HashMap;
use perfdig_parser::Header;

use super::{Options, Subject};
use crate::error::Error;
use crate::input::Input;
use crate::profile::{Id, Profile};
use crate::system::durations::Durations;
use crate::system::required::{Required, tracepoints};
use crate::system::walk::{Hit, Moment, Roles, Walker, require_times};
use crate::tracepoint::{Field, KernelSymbols, Printer};

const REQUIRED: Required<'_> = Required {
    report: "kvm stat report",
    record: "perf record -e kvm:kvm_entry,kvm:kvm_exit,kvm:kvm_mmio,kvm:kvm_pio -p PID",
};

/// The tracepoints of exit and entry, and the fields that give an exit's reason: on x86, arm64, RISC-V, s390 and POWER.
const ARCHITECTURES: [(&str, &str, &[&str]); 5] = [
    ("kvm:kvm_exit", "kvm:kvm_entry", &["exit_reason"]),
    ("kvm:kvm_exit", "kvm:kvm_entry", &["ret", "esr_ec"]),
    ("kvm:kvm_exit", "kvm:kvm_entry", &["scause"]),
    ("kvm:kvm_s390_sie_exit", "kvm:kvm_s390_sie_enter", &["icptcode"]),
    ("kvm_hv:kvm_guest_exit", "kvm_hv:kvm_guest_enter", &["trap"]),
];

const MMIO_READ: i64 = 1;
const MMIO_WRITE: i64 = 2;

enum Role {
    Exit { reason: Vec<Field>, printer: Printer },
    Entry { vcpu: Option<Field> },
    Mmio { kind: Field, address: Field },
    Port { is_write: Field, port: Field },
}

fn roles(header: &Header, options: &Options) -> Result<Roles<Role>, Error> {
    let known = ARCHITECTURES.iter().find_map(|&(exit, entry, fields)| {
        let (event, format) = tracepoints(header, exit).next()?;
        let reason = fields.iter().map(|name| format.field(name)).collect::<Option<_>>()?;
        Some((event, Role::Exit { reason, printer: Printer::new(format) }, entry))
    });
    let Some((event, exit, entry)) = known else {
        REQUIRED.field(REQUIRED.tracepoint(header, "kvm:kvm_exit")?.1, "exit_reason")?;
        return Err(REQUIRED.missing("kvm:kvm_exit"));
    };
    let mut roles = Roles::new();
    roles.set(event, exit);
    let (event, format) = REQUIRED.tracepoint(header, entry)?;
    let vcpu = options.vcpu.map(|_| format.field("id").map_or_else(|| REQUIRED.field(format, "vcpu_id"), Ok));
    roles.set(event, Role::Entry { vcpu: vcpu.transpose()? });
    if options.subject == Subject::Mmio {
        let (event, format) = REQUIRED.tracepoint(header, "kvm:kvm_mmio")?;
        roles.set(event, Role::Mmio { kind: REQUIRED.field(format, "type")?, address: REQUIRED.field(format, "gpa")? });
    } else if options.subject == Subject::Ports {
        let (event, format) = REQUIRED.tracepoint(header, "kvm:kvm_pio")?;
        roles.set(event, Role::Port { is_write: REQUIRED.field(format, "rw")?, port: REQUIRED.field(format, "port")? });
    }
    Ok(roles)
}

/// The name that the tracepoint's own format gives a reason, so that it is right for any processor and kernel.
fn reason_name(printer: &Printer, payload: &[u8]) -> Option<String> {
    let mut text = Vec::new();
    printer.print(payload, &KernelSymbols::default(), &mut text);
    let text = String::from_utf8_lossy(&text);
    let between = |start, end| Some(text.split_once(start)?.1.split_once(end)?.0);
    let name = match text.split_once(": HSR_EC") {
        Some((exception, _)) if exception != "TRAP" => Some(exception),
        _ => between("reason ", " rip").or_else(|| between("trap=", " ")).or_else(|| between("(", ")")),
    };
    name.map(str::to_owned)
}

/// A stay outside the guest that has not ended.
#[derive(Clone, Copy)]
struct Open {
    at: Moment,
    /// `None` until an exit turns out to be for a device.
    row: Option<usize>,
    is_shown: bool,
}

#[derive(Clone, Copy, Default)]
struct Vcpu {
    number: Option<u32>,
    open: Option<Open>,
}

/// The rows, found by the numbers in payloads. Several numbers can have one name.
#[derive(Default)]
struct Rows {
    by_numbers: HashMap<[i64; 2], usize>,
    by_name: HashMap<String, usize>,
    times: Vec<Durations>,
}

impl Rows {
    #[inline]
    fn find(&mut self, numbers: [i64; 2], name: impl FnOnce() -> String) -> usize {
        *self.by_numbers.entry(numbers).or_insert_with(|| {
            *self.by_name.entry(name()).or_insert_with(|| {
                self.times.push(Durations::default());
                self.times.len() - 1
            })
        })
    }
}

pub(super) struct Pairing {
    options: Options,
    roles: Roles<Role>,
    /// By thread.
    vcpus: Vec<Vcpu>,
    rows: Rows,
    unpaired: u64,
}

impl Pairing {
    pub fn new(input: &Input, options: &Options) -> Result<Self, Error> {
        let roles = roles(input.header(), options)?;
        require_times(input, &REQUIRED)?;
        Ok(Self { options: options.clone(), roles, vcpus: Vec::new(), rows: Rows::default(), unpaired: 0 })
    }

    /// The rows in no order, and the number of exits that had no entry.
    pub fn finish(self) -> (Vec<(String, Durations)>, u64) {
        let still_open = self.vcpus.iter().filter_map(|vcpu| vcpu.open.filter(|_| vcpu.number == self.options.vcpu));
        let unpaired = self.unpaired + still_open.filter(|open| open.is_shown && open.row.is_some()).count() as u64;
        let Rows { by_name, times, .. } = self.rows;
        let rows = by_name.into_iter().map(|(name, row)| (name, times[row]));
        (rows.filter(|(_, times)| times.count > 0).collect(), unpaired)
    }

    fn begin(&mut self, hit: &Hit<'_>, row: Option<usize>) {
        let open = Open { at: hit.at, row, is_shown: hit.is_shown };
        let earlier = self.vcpus[hit.sample.thread.index()].open.replace(open);
        // One exit can serve several accesses to a device, of which the last is timed.
        let is_lost = self.options.subject == Subject::Exits && earlier.is_some_and(|earlier| earlier.is_shown);
        self.unpaired += u64::from(is_lost);
    }

    /// Whether the thread has left its guest, and has not yet accessed a device.
    fn is_after_exit(&self, hit: &Hit<'_>) -> bool {
        self.vcpus[hit.sample.thread.index()].open.is_some_and(|open| open.row.is_none())
    }

    fn end(&mut self, hit: &Hit<'_>, row: Option<usize>) {
        let vcpu = &mut self.vcpus[hit.sample.thread.index()];
        let open = vcpu.open.take().filter(|open| (open.is_shown || hit.is_shown) && vcpu.number == self.options.vcpu);
        if let Some((open, row)) = open.and_then(|open| Some((open, row.or(open.row)?))) {
            match hit.at.since(open.at) {
                Some(duration) => self.rows.times[row].add(duration),
                None => self.unpaired += 1,
            }
        }
    }
}

impl Walker for Pairing {
    fn reads(&self, hit: &Hit<'_>) -> bool {
        self.roles.of(hit).is_some()
    }

    #[inline]
    fn hit(&mut self, profile: &Profile, hit: &Hit<'_>) -> Option<()> {
        self.vcpus.resize(profile.threads.len(), Vcpu::default());
        let read = |field: &Field| field.integer(hit.payload);
        match (self.roles.of(hit), self.options.subject) {
            (Some(Role::Exit { reason, printer }), Subject::Exits) => {
                let numbers = [read(&reason[0])?, reason.get(1).map_or(Some(0), read)?];
                let name = || reason_name(printer, hit.payload).unwrap_or_else(|| format!("{:#x}", numbers[0]));
                let row = self.rows.find(numbers, name);
                self.begin(hit, Some(row));
            }
            (Some(Role::Exit { .. }), _) => self.begin(hit, None),
            (Some(Role::Entry { vcpu }), _) => {
                self.vcpus[hit.sample.thread.index()].number = vcpu.as_ref().and_then(read).map(|number| number as u32);
                self.end(hit, None);
            }
            // A write is timed until the guest runs again, and a read from the exit until its data is there.
            (Some(Role::Mmio { kind, address }), _) => match [read(address)?, read(kind)?] {
                numbers @ [address, MMIO_WRITE] => {
                    let row = self.rows.find(numbers, || format!("{address:#x}:W"));
                    self.begin(hit, Some(row));
                }
                numbers @ [address, MMIO_READ] if self.is_after_exit(hit) => {
                    let row = self.rows.find(numbers, || format!("{address:#x}:R"));
                    self.end(hit, Some(row));
                }
                _ => {}
            },
            (Some(Role::Port { is_write, port }), _) => {
                let numbers @ [port, is_write] = [read(port)?, read(is_write)?];
                let row =
                    self.rows.find(numbers, || format!("{port:#x}:{}", if is_write == 0 { "PIN" } else { "POUT" }));
                self.begin(hit, Some(row));
            }
            (None, _) => {}
        }
        Some(())
    }
}
