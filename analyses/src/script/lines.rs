//! Formats the samples of one piece.

use perfdig_parser::RecordKind;

use super::fields::Fields;
use super::layout::Layout;
use super::pieces::{Carry, Item, Piece};
use super::places::Places;
use super::put::Put;
use super::start::Start;
use super::{Script, branch};
use crate::profile::{Batch, Branch, FrameId, Id, Profile, Sample, SampleDetail};

/// What one thread needs to format one piece.
pub(super) struct Lines<'run> {
    pub script: &'run Script<'run>,
    pub profile: &'run Profile,
    pub carry: Carry,
}

pub(super) fn format(script: &Script<'_>, profile: &Profile, piece: &Piece<'_>, out: &mut Vec<u8>) {
    let mut lines = Lines { script, profile, carry: piece.carry };
    for item in piece.items().filter(|item| script.is_shown(piece.batch, item)) {
        match item {
            Item::Sample(row) => {
                lines.look_ahead(piece.batch, row);
                lines.put_sample(piece.batch, row, out);
            }
            Item::Side(side) => lines.put_record(side, out),
        }
    }
}

impl Lines<'_> {
    /// Frames near the leaf are the rare ones, and so not in the cache.
    #[inline]
    fn look_ahead(&self, batch: &Batch, row: usize) {
        let coming = self.profile.stacks.frames(batch.samples.stack_after(row, 3));
        let near_leaf = coming.slices().next().unwrap_or_default().iter().take(8);
        near_leaf.for_each(|&frame| self.script.stack_lines.prefetch(frame, self.profile));
    }

    fn put_sample(&mut self, batch: &Batch, row: usize, out: &mut Vec<u8>) {
        let (sample, detail) = (batch.samples.get(row), batch.details.get(row));
        let (layout, thread) = (&self.script.layouts[sample.event.index()], self.profile.threads[sample.thread]);
        let (fields, Sample { name, cpu, time, .. }) = (layout.fields, sample);
        let places = Places { profile: self.profile, names: &self.script.names, fields };
        let (kind, misc) = (RecordKind::SAMPLE, detail.map_or(0, |detail| detail.misc));
        self.put_start(&Start { name, pid: thread.pid, tid: thread.tid, cpu, time, kind, misc }, layout, out);
        if fields.has(Fields::PERIOD) {
            out.decimal(sample.period, 10).text(" ");
        }
        if fields.has(Fields::EVENT) {
            out.text(&layout.label);
        }
        if let Some(printer) = &layout.payload {
            printer.print(batch.payloads.get(row), &self.script.kernel_symbols, out);
        }
        if let Some(detail) = detail {
            self.put_access(detail, layout, places, out);
        }
        if layout.has_stack {
            self.put_stack(&sample, places, out.text("\n"));
        } else if fields.has(Fields::IP) {
            places.put_sampled(sample.frame, out.text(" "));
        }
        if fields.has(Fields::IREGS) {
            put_registers(batch.interrupt_registers.get(row), &layout.interrupt_registers, out);
        }
        if fields.has(Fields::UREGS) {
            put_registers(batch.user_registers.get(row), &layout.user_registers, out);
        }
        if fields.has(Fields::BRANCHES) {
            batch.branches.get(row).iter().for_each(|branch| put_branch(branch, places, out));
        }
        if fields.has(Fields::BPF_OUTPUT) {
            put_bpf_output(batch.payloads.get(row), out);
        }
        if let Some(detail) = detail {
            put_pages(detail, fields, out);
        }
        out.push(b'\n');
    }

    fn put_stack(&self, sample: &Sample, places: Places<'_>, out: &mut Vec<u8>) {
        let (frames, options) = (self.profile.stacks.frames(sample.stack), self.script.options);
        let kept =
            Some(&self.script.stack_lines).filter(|_| self.script.stack_fields == Some(places.fields.of_frames()));
        for &frame in frames.joined(&mut Vec::new()).iter().take(options.max_stack.unwrap_or(usize::MAX)) {
            if kept.and_then(|kept| kept.put(frame, out)).is_none() {
                places.put_stack_entry(frame, options.inline, out);
            }
        }
    }

    fn put_access(&mut self, detail: &SampleDetail, layout: &Layout, places: Places<'_>, out: &mut Vec<u8>) {
        let (fields, source) = (layout.fields, detail.data_source);
        if fields.has(Fields::ADDR) {
            out.hex(detail.address, 16);
        }
        if layout.describes_address {
            places.put_symbol_and_binary(&self.profile.frames[detail.data_frame], out);
        }
        if fields.has(Fields::DATA_SRC) {
            let words = self.script.sources[&source].as_bytes();
            self.carry.source_width = self.carry.source_width.max(words.len());
            out.hex(source, 16).text(" ").left(words, self.carry.source_width);
        }
        let (issue, retire) = (detail.instruction_latency.into(), detail.retire_latency.into());
        for (field, cost) in [(Fields::WEIGHT, detail.weight), (Fields::INS_LAT, issue), (Fields::RETIRE_LAT, retire)] {
            if fields.has(field) {
                out.decimal(cost, 16);
            }
        }
        if fields.has(Fields::CGROUP) {
            let path = self.profile.cgroups.get(&detail.cgroup).map_or("unknown", String::as_str);
            out.text(" ").untrusted(path.as_bytes());
        }
    }
}

fn put_registers(recorded: &[u64], names: &[String], out: &mut Vec<u8>) {
    let [abi @ (1..), values @ ..] = recorded else { return };
    out.text(" ABI:").decimal(*abi, 0).text(" ");
    for (name, &value) in names.iter().zip(values) {
        out.right(name.as_bytes(), 5).text(":0x").hex(value, 0).text(" ");
    }
}

fn put_branch(branch: &Branch, places: Places<'_>, out: &mut Vec<u8>) {
    let (as_address, as_symbol) = (places.fields.has(Fields::BRSTACK), places.fields.has(Fields::BRSTACKSYM));
    let put_end = |frame: FrameId, out: &mut Vec<u8>| {
        let frame = &places.profile.frames[frame];
        if as_symbol && !as_address {
            places.put_symbol(frame, frame.call, true, out);
        } else {
            out.text("0x").hex(if as_address { frame.address } else { places.branch_offset(frame) }, 0);
        }
        places.put_binary(frame, out);
    };
    // Symbols get no space of their own, which would glue the first one to the field before.
    if as_address || !as_symbol || out.last().is_some_and(|last| !last.is_ascii_whitespace()) {
        out.push(b' ');
    }
    put_end(branch.from, out);
    put_end(branch.to, out.text("/"));
    branch::put_flags(branch.flags, out);
}

fn put_pages(detail: &SampleDetail, fields: Fields, out: &mut Vec<u8>) {
    if fields.has(Fields::PHYS_ADDR) {
        out.text(" ").hex(detail.physical_address, 15);
    }
    let sizes = [(Fields::DATA_PAGE_SIZE, detail.data_page_size), (Fields::CODE_PAGE_SIZE, detail.code_page_size)];
    for (_, size) in sizes.into_iter().filter(|&(field, _)| fields.has(field)) {
        match size.checked_sub(1).map(|less| less.max(1).ilog2()).map(|bits| (bits as usize / 10).min(3)) {
            Some(unit) => out.text(" ").decimal(size >> (10 * unit), 0).bytes(&b"BKMG"[unit..=unit]),
            None => out.text(" N/A"),
        };
    }
}

/// A hex dump, followed by the text if the payload is one string.
fn put_bpf_output(payload: &[u8], out: &mut Vec<u8>) {
    const ROW: usize = 8;
    let is_printable = |byte: &u8| (b' '..=b'~').contains(byte);
    out.push(b'\n');
    for (index, row) in payload.chunks(ROW).enumerate() {
        out.right(if index == 0 { b"BPF output:" } else { b"" }, 17).text(&format!(" {:04x}:", index * ROW));
        row.iter().for_each(|&byte| _ = out.text(if byte < 16 { " 0" } else { " " }).hex(byte.into(), 0));
        out.fill(b' ', 3 * (ROW - row.len()) + 2);
        out.extend(row.iter().map(|byte| if is_printable(byte) { *byte } else { b'.' }));
        out.fill(b' ', ROW - row.len()).push(b'\n');
    }
    let (text, padding) = payload.split_at(payload.iter().take_while(|byte| is_printable(byte)).count());
    if !padding.is_empty() && padding.iter().all(|&byte| byte == 0) {
        out.right(b"BPF string:", 17).text(" \"").bytes(text).text("\"\n");
    }
}
