//! `perf kvm stat report`: why virtual CPUs left their guests, and for how long.

use std::cmp::Reverse;
use std::io::{self, Write};

use foldhash::HashMap;
use perfdig_parser::Header;
use serde_json::{Value, json};

use super::durations::Durations;
use super::walk::{Hit, Moment, Roles, Walker, require_times, walk};
use super::{SystemReport, counted_notes};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::{Id, Profile};
use crate::scheduler::required::{Required, tracepoints};
use crate::table::Table;
use crate::text::{percent, printable};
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

/// What is timed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Subject {
    /// Each exit, by its reason.
    #[default]
    Exits,
    /// Accesses to the memory of emulated devices, by address.
    Mmio,
    /// Accesses to I/O ports.
    Ports,
}

/// What to show of the exits.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The rows.
    pub subject: Subject,
    /// Only the virtual CPUs with this number.
    pub vcpu: Option<u32>,
    /// Orders rows by their mean time, and not by their count.
    pub by_time: bool,
}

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

struct Pairing {
    options: Options,
    roles: Roles<Role>,
    /// By thread.
    vcpus: Vec<Vcpu>,
    rows: Rows,
    unpaired: u64,
}

impl Pairing {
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

/// The times that virtual CPUs spent outside their guests, summed.
pub struct Exits {
    options: Options,
    pids: Vec<i32>,
    rows: Vec<(String, Durations)>,
    count: u64,
    time: u64,
    unpaired: u64,
}

impl Exits {
    /// Loads `input` and pairs each exit with the next entry of its thread.
    pub fn build(input: Input, options: &Options) -> Result<Self, Error> {
        let (roles, pids) = (roles(input.header(), options)?, input.filter.pids.clone());
        require_times(&input, &REQUIRED)?;
        let mut pairing =
            Pairing { options: options.clone(), roles, vcpus: Vec::new(), rows: Rows::default(), unpaired: 0 };
        walk(input, Needs::no_code(), &mut pairing)?;
        let still_open = pairing.vcpus.iter().filter_map(|vcpu| vcpu.open.filter(|_| vcpu.number == options.vcpu));
        let unpaired = pairing.unpaired + still_open.filter(|open| open.is_shown && open.row.is_some()).count() as u64;
        let Rows { by_name, times, .. } = pairing.rows;
        let mut rows: Vec<_> = by_name.into_iter().map(|(name, row)| (name, times[row])).collect();
        rows.retain(|(_, times)| times.count > 0);
        rows.sort_by_cached_key(|(name, times)| {
            (Reverse(if options.by_time { times.mean() as u64 } else { times.count }), name.clone())
        });
        let count = times.iter().map(|times| times.count).sum();
        let time = times.iter().map(|times| times.total).fold(0, u64::saturating_add);
        Ok(Self { options: options.clone(), pids, rows, count, time, unpaired })
    }
}

impl SystemReport for Exits {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let pids: Vec<_> = self.pids.iter().map(ToString::to_string).collect();
        let machines = if pids.is_empty() { "all VMs".into() } else { format!("pid(s) {}", pids.join(",")) };
        let vcpus = self.options.vcpu.map_or("all VCPUs".into(), |vcpu| format!("VCPU {vcpu}"));
        let title = ["VM-EXIT", "MMIO Access", "IO Port Access"][self.options.subject as usize];
        writeln!(out, "\n\nAnalyze events for {machines}, {vcpus}:\n")?;
        writeln!(out, "{title:>20}    Samples  Samples%     Time%    Min Time    Max Time         Avg time\n")?;
        for (name, times) in &self.rows {
            let (count_share, time_share) = (percent(times.count, self.count), percent(times.total, self.time));
            let [min, max, mean] = [times.min as f64, times.max as f64, times.mean()].map(|time| time / 1e3);
            write!(out, "{:>20} {:10} {count_share:8.2}% {time_share:8.2}% ", printable(name), times.count)?;
            writeln!(out, "{min:9.2}us {max:9.2}us {mean:9.2}us ( +-{:7.2}% )", times.error_percent())?;
        }
        writeln!(out, "\nTotal Samples:{}, Total events handled time:{:.2}us.\n", self.count, self.time as f64 / 1e3)
    }

    fn table(&self) -> Table {
        let row = |(name, times): &(String, Durations)| {
            let exact = [times.count, times.total, times.min, times.max].map(Value::from);
            [json!(name)].into_iter().chain(exact).chain([json!(times.mean()), json!(times.error_percent())]).collect()
        };
        let columns = "reason count total_ns min_ns max_ns mean_ns error_of_mean_percent".split(' ');
        Table { rows: self.rows.iter().map(row).collect(), ..Table::new(columns) }
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = counted_notes([(self.unpaired, "exit", "had no recorded entry to follow: left out")]);
        notes.extend(self.rows.is_empty().then(|| "no such exit was recorded, or none passes the filters".into()));
        notes
    }
}
