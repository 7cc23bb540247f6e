//! Code from jitdump files: which function was where at what time, with its lines and its unwind table.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use foldhash::HashMap;
use object::elf;
use perfdig_parser::jitdump::{JitBody, JitDump};
use perfdig_parser::{AttrFlags, Header};

use crate::address::FileOffset;
use crate::binary::{Binary, Symbol, SymbolIndex};

const CLOCK_MONOTONIC: i32 = 1;

/// Code that appeared at some time.
pub(crate) struct Load {
    /// On the samples' clock.
    pub time: u64,
    pub start: u64,
    pub length: u64,
    /// Where its code is in the dump.
    pub offset: FileOffset,
}

/// The ranges are positions in the dump.
struct Function {
    /// Where it was first loaded, which its lines refer to.
    address: u64,
    name: Range<usize>,
    code: Range<usize>,
    line_entries: Range<usize>,
    eh_frame: Range<usize>,
    lines: OnceLock<Box<[Line]>>,
}

struct Line {
    /// From the function's start.
    offset: u64,
    number: u32,
    file: Range<usize>,
}

/// A load or a move.
#[derive(Clone, Copy)]
struct Placement {
    /// On the dump's clock.
    time: u64,
    start: u64,
    function: usize,
}

/// What the unwinder needs to know of one function.
pub(crate) struct JitFunction<'dump> {
    pub code: &'dump [u8],
    pub eh_frame: &'dump [u8],
    /// How far the address that was asked for is into the code.
    pub offset: u64,
}

/// The functions of one jitdump, by the position of their code in it.
pub struct JitCode {
    bytes: Bytes,
    functions: Vec<Function>,
    placements: Vec<Placement>,
    is_cut_off: bool,
    /// How many placements were left out because the clocks do not say which came when.
    undated: OnceLock<usize>,
}

/// Where `part`, which was borrowed from `whole`, lies in it.
fn range_in(whole: &[u8], part: &[u8]) -> Range<usize> {
    let start = if part.is_empty() { 0 } else { part.as_ptr().addr() - whole.as_ptr().addr() };
    start..start + part.len()
}

impl JitCode {
    pub(crate) fn load(binary: &Binary) -> Option<Self> {
        let bytes = binary.jit_dump()?;
        let (functions, placements, undated) = Default::default();
        let mut jit = Self { bytes: bytes.clone(), functions, placements, is_cut_off: false, undated };
        let (mut by_index, mut next_lines, mut next_eh_frame) = (HashMap::default(), HashMap::default(), 0..0);
        for record in JitDump::parse(bytes).ok()?.records() {
            jit.is_cut_off = record.is_err();
            let Ok(record) = record else { break };
            let mut place = |start, function| jit.placements.push(Placement { time: record.time, start, function });
            match record.body {
                JitBody::Load { address, index, name, code } => {
                    let line_entries = next_lines.remove(&address).unwrap_or_default();
                    let eh_frame = std::mem::take(&mut next_eh_frame);
                    if !code.is_empty() {
                        by_index.insert(index, jit.functions.len());
                        place(address, jit.functions.len());
                        let (name, code, lines) = (range_in(bytes, name), range_in(bytes, code), OnceLock::new());
                        jit.functions.push(Function { address, name, code, line_entries, eh_frame, lines });
                    }
                }
                JitBody::Move { address, index } => by_index.get(&index).into_iter().for_each(|&it| place(address, it)),
                JitBody::Lines { address, entries } => drop(next_lines.insert(address, range_in(bytes, entries))),
                JitBody::UnwindTable(eh_frame) => next_eh_frame = range_in(bytes, eh_frame),
                JitBody::Other => {}
            }
        }
        Some(jit)
    }

    /// The function whose code is at `offset`.
    pub fn symbol(&self, offset: FileOffset) -> Option<Symbol> {
        let position = usize::try_from(offset.0).ok()?;
        let index = self.functions.partition_point(|function| function.code.end <= position);
        let code = &self.functions.get(index)?.code;
        let offset = position.checked_sub(code.start)? as u64;
        Some(Symbol { index: SymbolIndex(index as u32), offset, size: code.len() as u64 })
    }

    /// A function's name.
    pub fn name(&self, symbol: SymbolIndex) -> String {
        self.functions.get(symbol.0 as usize).map(|function| self.text(&function.name)).unwrap_or_default()
    }

    /// A function's instructions.
    pub fn code(&self, symbol: SymbolIndex) -> Option<&[u8]> {
        Some(&self.bytes[self.functions.get(symbol.0 as usize)?.code.clone()])
    }

    /// The source file and line of the code at `offset`.
    pub fn source_line(&self, offset: FileOffset) -> Option<(String, u32)> {
        let symbol = self.symbol(offset)?;
        let function = &self.functions[symbol.index.0 as usize];
        let lines = function.lines.get_or_init(|| self.read_lines(function));
        let line = lines[..lines.partition_point(|line| line.offset <= symbol.offset)].last()?;
        (line.number != 0).then(|| (self.text(&line.file), line.number))
    }

    /// What the user should know about names that this dump could not give. `path` is the dump's.
    pub fn notes(&self, path: &str) -> Vec<String> {
        let cut_off = self.is_cut_off.then(|| format!("{path} is cut off; code generated after its end has no names"));
        let undated = self.undated.get().filter(|&&count| count > 0).map(|count| {
            format!(
                "{path} is on another clock than the samples, so {count} functions that shared addresses are left \
                 unnamed; record with `-k mono`"
            )
        });
        cut_off.into_iter().chain(undated).collect()
    }

    pub(crate) fn function(&self, offset: FileOffset) -> Option<JitFunction<'_>> {
        let Symbol { index, offset, .. } = self.symbol(offset)?;
        let eh_frame = &self.bytes[self.functions[index.0 as usize].eh_frame.clone()];
        Some(JitFunction { code: self.code(index)?, eh_frame, offset })
    }

    fn text(&self, range: &Range<usize>) -> String {
        String::from_utf8_lossy(&self.bytes[range.clone()]).into_owned()
    }

    fn dump(&self) -> JitDump<'_> {
        JitDump::parse(&self.bytes).expect("`load` has read this header")
    }

    fn read_lines(&self, function: &Function) -> Box<[Line]> {
        let dump = self.dump();
        let excess = match u16::try_from(dump.machine) {
            _ if !dump.is_from_v8 => 0,
            Ok(elf::EM_386 | elf::EM_ARM) => 0x34,
            _ => 0x40,
        };
        let name = &self.bytes[function.name.clone()];
        // For code that it has not optimised, named as in `JS:~f` or `JS:^f`, V8 gives positions in bytecode.
        if dump.is_from_v8 && matches!(name.split(|&byte| byte == b':').nth(1), Some([b'~' | b'^', ..])) {
            return Box::default();
        }
        let entries = dump.lines(&self.bytes[function.line_entries.clone()], name);
        let lines = entries.into_iter().filter_map(|entry| {
            let offset = entry.address.checked_sub(function.address)?.checked_sub(excess)?;
            Some(Line { offset, number: entry.line, file: range_in(&self.bytes, entry.file) })
        });
        let mut lines: Box<[Line]> = lines.collect();
        lines.sort_by_key(|line| line.offset);
        lines
    }

    fn load_at(&self, placement: &Placement, time: u64) -> Load {
        let code = &self.functions[placement.function].code;
        Load { time, start: placement.start, length: code.len() as u64, offset: FileOffset(code.start as u64) }
    }

    /// The placements whose addresses no other ever had, which are right whatever the time.
    fn timeless_loads(&self) -> Vec<Load> {
        let function = |placement: &Placement| &self.functions[placement.function];
        let what = |placement| (&self.bytes[function(placement).name.clone()], function(placement).code.len());
        let mut sorted: Vec<&Placement> = self.placements.iter().collect();
        sorted.sort_by_key(|placement| placement.start);
        // Some runtimes announce a function again.
        sorted.dedup_by(|this, other| this.start == other.start && what(this) == what(other));
        let (mut loads, mut covered_to) = (Vec::new(), 0);
        for (position, placement) in sorted.iter().enumerate() {
            let load = self.load_at(placement, 0);
            let end = load.start.saturating_add(load.length);
            if covered_to <= load.start && sorted.get(position + 1).is_none_or(|next| end <= next.start) {
                loads.push(load);
            }
            covered_to = covered_to.max(end);
        }
        self.undated.get_or_init(|| sorted.len() - loads.len());
        loads
    }
}

/// Whether a file of this name is a jitdump. A runtime maps it only so that the recording holds its path.
pub(crate) fn is_dump_name(name: &[u8]) -> bool {
    let pid = name.strip_prefix(b"jit-").and_then(|rest| rest.strip_suffix(b".dump"));
    pid.is_some_and(|pid| pid.first().is_some_and(u8::is_ascii_digit))
}

/// The loads and moves in a dump. Those with equal times are in the order in which to apply them.
pub(crate) fn loads(binary: &Binary, header: &Header) -> Vec<Load> {
    let Some(jit) = binary.jit_code() else { return Vec::new() };
    // The kernel lets all the events of one recording have only one clock. `None` is perf's own.
    let attr = header.events.iter().map(|event| &event.attr).find(|attr| attr.flags.contains(AttrFlags::USE_CLOCKID));
    let placements = jit.placements.iter();
    match (jit.dump().uses_processor_clock, attr.map(|attr| attr.clockid), header.time_conversion) {
        (false, Some(CLOCK_MONOTONIC), _) => placements.map(|it| jit.load_at(it, it.time)).collect(),
        (true, None, Some(clock)) => placements.map(|it| jit.load_at(it, clock.sample_time(it.time))).collect(),
        _ => jit.timeless_loads(),
    }
}
