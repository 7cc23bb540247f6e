//! The start of a line, which samples and other records share: who, where and when.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use perfdig_parser::{CpuMode, RecordKind};

use super::fields::Fields;
use super::layout::Layout;
use super::lines::Lines;
use super::put::Put;
use crate::profile::NameId;

const NANOSECONDS: u64 = 1_000_000_000;

pub(super) struct Start {
    pub name: NameId,
    pub pid: i32,
    pub tid: i32,
    pub cpu: Option<u32>,
    pub time: Option<u64>,
    pub kind: RecordKind,
    pub misc: u16,
}

impl Lines<'_> {
    #[inline]
    pub fn put_start(&mut self, start: &Start, layout: &Layout, out: &mut Vec<u8>) {
        let (fields, time) = (layout.fields, self.carry.clock.advance(start.time));
        if fields.has(Fields::COMM) {
            out.right(self.script.names.thread(start.name), if layout.has_stack { 0 } else { 16 }).text(" ");
        }
        match (fields.has(Fields::PID), fields.has(Fields::TID)) {
            (true, true) => out.decimal(start.pid, 7).text("/").decimal_left(start.tid, 7).text(" "),
            (true, false) => out.decimal(start.pid, 7).text(" "),
            (false, true) => out.decimal(start.tid, 7).text(" "),
            (false, false) => out,
        };
        if fields.has(Fields::CPU) {
            match start.cpu.filter(|&cpu| cpu != u32::MAX) {
                Some(cpu) => out.text("[").zero_padded(cpu.into(), 3).text("] "),
                None => out.text("[-01] "),
            };
        }
        if fields.has(Fields::MISC) {
            put_misc(start, out);
        }
        if fields.has(Fields::TOD) {
            self.put_time_of_day(start.time.unwrap_or(0), out);
        }
        if fields.has(Fields::TIME) {
            self.put_fraction(time % NANOSECONDS, out.decimal(time / NANOSECONDS, 5));
            out.text(": ");
        }
    }

    #[inline]
    fn put_fraction(&self, nanoseconds: u64, out: &mut Vec<u8>) {
        match self.script.options.nanoseconds {
            true => out.text(".").zero_padded(nanoseconds, 9),
            false => out.text(".").zero_padded(nanoseconds / 1000, 6),
        };
    }

    fn put_time_of_day(&self, time: u64, out: &mut Vec<u8>) {
        let Some(clock) = self.profile.header.features.clock else { return };
        let since_1970 = i128::from(clock.wall_time) + i128::from(time) - i128::from(clock.sample_time);
        let instant = Timestamp::from_nanosecond(since_1970).unwrap_or_default();
        let local = self.script.time_zone.get_or_init(TimeZone::system).to_datetime(instant);
        out.decimal(local.year(), 4);
        let parts = [local.month(), local.day(), local.hour(), local.minute(), local.second()];
        for (separator, part) in ["-", "-", " ", ":", ":"].into_iter().zip(parts) {
            out.text(separator).zero_padded(part as u64, 2);
        }
        self.put_fraction(local.subsec_nanosecond() as u64, out);
        out.push(b' ');
    }
}

fn put_misc(start: &Start, out: &mut Vec<u8>) {
    let mode = match CpuMode::from_misc(start.misc) {
        CpuMode::Unknown => "",
        CpuMode::Kernel => "K",
        CpuMode::User => "U",
        CpuMode::Hypervisor => "H",
        CpuMode::GuestKernel => "G",
        CpuMode::GuestUser => "g",
    };
    // The top bits mean something else in each kind of record.
    let flags = match (start.kind, start.misc >> 13 & 3) {
        (RecordKind::MMAP | RecordKind::MMAP2, 1 | 3) => "M",
        (RecordKind::COMM, 1 | 3) => "E",
        (RecordKind::SWITCH | RecordKind::SWITCH_CPU_WIDE, 1) => "S",
        (RecordKind::SWITCH | RecordKind::SWITCH_CPU_WIDE, 3) => "Sp",
        _ => "",
    };
    out.text(mode).left(flags.as_bytes(), 6 - mode.len());
}
