//! The lines of records other than samples.

use std::fmt::{self, Write};

use perfdig_parser::side::{Ksymbol, Mmap, SideRecord, Task};
use perfdig_parser::{RecordKind, Words};

use super::lines::Lines;
use super::put::Put;
use super::start::Start;
use crate::profile::{Id, SideEvent};
use crate::text::printable;
use crate::tracepoint::KernelSymbols;

const MAP_SHARED: u32 = 1;
const NAMESPACES: [&str; 7] = ["net", "uts", "ipc", "pid", "user", "mnt", "cgroup"];

impl Lines<'_> {
    pub fn put_record(&mut self, side: &SideEvent, out: &mut Vec<u8>) {
        let &SideEvent { kind, misc, name, cpu, time, running: (pid, tid), .. } = side;
        if kind.is_from_kernel() {
            let start = Start { name, pid, tid, cpu: cpu.or(Some(0)), time, kind, misc };
            self.put_start(&start, &self.script.layouts[side.event.index()], out);
        }
        out.text("PERF_RECORD_").text(kind.name().unwrap_or("UNKNOWN"));
        match side.decode(self.profile.header.endian) {
            Ok(SideRecord::Switch { out: is_out, preempted, other }) => put_switch(is_out, preempted, other, out),
            Ok(record) => {
                let mut body = String::new();
                describe(kind, record, &self.script.kernel_symbols, &mut body).expect("a string takes any text");
                out.text(&body);
            }
            Err(_) => {}
        }
        out.push(b'\n');
    }
}

/// These can outnumber the samples.
fn put_switch(is_out: bool, preempted: bool, other: Option<(i32, i32)>, out: &mut Vec<u8>) {
    let direction = match (is_out, preempted) {
        (false, _) => "IN",
        (true, false) => "OUT",
        (true, true) => "OUT preempt",
    };
    out.text(" ").left(direction.as_bytes(), 11);
    if let Some((pid, tid)) = other {
        out.text(if is_out { "  next" } else { "  prev" }).text(" pid/tid: ").decimal(pid, 5).text("/");
        out.decimal_left(tid, 5);
    }
}

fn text(bytes: &[u8]) -> String {
    printable(&String::from_utf8_lossy(bytes)).into_owned()
}

/// C's `%#x`, which gives zero no prefix.
fn prefixed(number: u64) -> String {
    if number == 0 { "0".into() } else { format!("{number:#x}") }
}

fn describe(kind: RecordKind, record: SideRecord<'_>, symbols: &KernelSymbols, out: &mut String) -> fmt::Result {
    match record {
        SideRecord::Mmap(map) => describe_map(kind, &map, out),
        SideRecord::Comm { pid, tid, name, is_exec } => {
            write!(out, "{}: {}:{pid}/{tid}", if is_exec { " exec" } else { "" }, text(name))
        }
        SideRecord::Fork { task, .. } | SideRecord::Exit(task) => {
            let Task { pid, tid, parent_pid, parent_tid } = task;
            write!(out, "({pid}:{tid}):({parent_pid}:{parent_tid})")
        }
        SideRecord::Lost { records, .. } => write!(out, " lost {records}"),
        SideRecord::Namespaces { pid, tid, links } => {
            write!(out, " {pid}/{tid} - nr_namespaces: {}", links.len() / 2)?;
            describe_namespaces(links, out)
        }
        SideRecord::Ksymbol(Ksymbol { address, length, kind, flags, name }) => {
            write!(out, " addr {address:x} len {length} type {kind} flags {flags:#x} name {}", text(name))
        }
        SideRecord::BpfEvent { kind, flags, id } => write!(out, " type {kind}, flags {flags}, id {id}"),
        SideRecord::Cgroup { id, path } => write!(out, " cgroup: {id} {}", text(path)),
        SideRecord::TextPoke { address, old, new } => {
            let symbol = symbols.get(address).map(|(name, offset)| format!("{name}+{offset:#x} ")).unwrap_or_default();
            write!(out, " {address:x} {symbol}old len {} new len {}", old.len(), new.len())?;
            for (label, bytes) in [("Old", old), ("New", new)] {
                for row in bytes.chunks(16) {
                    write!(out, "\n            {label} bytes:")?;
                    row.iter().try_for_each(|byte| write!(out, " {byte:02x}"))?;
                }
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn describe_map(kind: RecordKind, map: &Mmap<'_>, out: &mut String) -> fmt::Result {
    let [start, length, offset] = [map.start, map.length, map.file_offset].map(prefixed);
    write!(out, " {}/{}: [{start}({length}) @ {offset}", map.pid, map.tid)?;
    if kind == RecordKind::MMAP {
        return write!(out, "]: {} {}", if map.is_executable() { 'x' } else { 'r' }, text(map.path));
    }
    match map.inode {
        Some(inode) => {
            write!(out, " {:02x}:{:02x} {} {}]: ", inode.major, inode.minor, inode.number, inode.generation)?
        }
        None => write!(out, " <{}>]: ", map.build_id.map(|id| id.to_string()).unwrap_or_default())?,
    }
    out.extend("rwx".chars().enumerate().map(|(bit, mark)| if map.protection >> bit & 1 != 0 { mark } else { '-' }));
    write!(out, "{} {}", if map.flags & MAP_SHARED != 0 { 's' } else { 'p' }, text(map.path))
}

fn describe_namespaces(links: Words<'_>, out: &mut String) -> fmt::Result {
    out.push_str("\n\t\t[");
    let words: Vec<u64> = links.iter().collect();
    for (index, &[device, inode]) in words.as_chunks().0.iter().enumerate() {
        let separator = match index {
            0 => "",
            _ if index % 4 == 0 => ", \n\t\t ",
            _ => ", ",
        };
        let name = NAMESPACES.get(index).unwrap_or(&"UNKNOWN");
        write!(out, "{separator}{index}/{name}: {device}/{}", prefixed(inode))?;
    }
    out.write_char(']')
}
