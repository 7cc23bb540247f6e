//! `perf.data` through the whole loader and each command. An input is a byte that picks the command, and the file.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, context, field, mode};

use crate::scene::{Subject, pick, write};
use crate::{Target, commands, fixture};

const MAX_SEED_SIZE: usize = 32 << 10;
/// How many bytes of each kind of record, and of most feature sections, a seed keeps.
const SAMPLE_BYTES: usize = 3000;
const OTHER_BYTES: usize = 600;
/// The tracing data and the names of events.
const NEEDED_FEATURES: [usize; 2] = [1, 12];

struct Recordings(Subject);

pub fn target(folder: &Path) -> Box<dyn Target> {
    write(&folder.join("logstat"), &fixture("demo/logstat"));
    Box::new(Recordings(Subject::new(folder.join("perf.data"))))
}

impl Target for Recordings {
    fn run(&self, input: &[u8]) {
        let &[command, ref recording @ ..] = input else { return };
        write(&self.0.path, recording);
        self.0.run(*pick(&commands::ALL, command));
    }

    fn seeds(&self) -> Vec<Vec<u8>> {
        let real = recordings_below(&perfdig_testdata::path("")).into_iter().map(|path| std::fs::read(path).unwrap());
        let (little, big) = (made_up(false), made_up(true));
        let made_up = [little.file(), little.pipe(), little.compressed(83, 300).file(), big.file(), big.pipe()];
        real.chain(made_up).flat_map(|recording| self.seeds_from(&recording)).collect()
    }

    fn seeds_from(&self, recording: &[u8]) -> Vec<Vec<u8>> {
        let short = shortened(recording).unwrap_or_else(|| recording.into());
        let commands = (0..commands::ALL.len() as u8).filter(|_| short.len() <= MAX_SEED_SIZE);
        commands.map(|command| [&[command], &*short].concat()).collect()
    }
}

/// The files below `folder` that start as a recording does, in order.
pub fn recordings_below(folder: &Path) -> Vec<PathBuf> {
    let is_recording = |path: &PathBuf| {
        let mut magic = [0; 8];
        File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && matches!(&magic, b"PERFILE2" | b"2ELIFREP" | b"PERFFILE")
    };
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).filter(is_recording).collect()
}

/// A recording with the sample fields that the real ones lack.
fn made_up(big_endian: bool) -> Recorder {
    let memory = field::ADDR | field::WEIGHT | field::DATA_SRC | field::PHYS_ADDR | field::DATA_PAGE_SIZE;
    let events = vec![
        EventSpec::cpu_clock().with(field::CALLCHAIN | field::READ | field::CGROUP),
        EventSpec::new("mem-loads", 4, 0x1cd).with(memory),
        EventSpec { branch_sample_type: 8, ..EventSpec::new("cycles", 0, 0).with(field::BRANCH_STACK) },
    ];
    let mut recorder = Recorder::for_machine(events, if big_endian { "s390x" } else { "x86_64" }, big_endian);
    recorder.kernel_map(0xf000_0000..0xf100_0000, b"[kernel.kallsyms]_text");
    recorder.comm(7, 7, b"demo").map(7, 0x1000..0x9000, 0, b"/bin/demo", &[1; 20]).fork((7, 7), (8, 8)).round();
    for (step, event) in (1..).zip([0, 1, 2, 0, 1, 2]) {
        recorder.sample(&SampleSpec {
            event,
            mode: if event == 0 { mode::KERNEL } else { mode::USER },
            callchain: vec![context::KERNEL, 0xf000_0100, context::USER, 0x1100, 0x2000 + step],
            counters: vec![(0, 100 * step)],
            branches: vec![[0x1100, 0x1200, 2], [0x1300, 0x1100, 1]],
            address: 0x5000 + step,
            weight: step,
            data_source: 0x6810_0842,
            ..SampleSpec::user(7 + step as i32 % 2, &[0x1100])
        });
    }
    recorder.exit(8, 8).round();
    recorder
}

fn number(bytes: &[u8], at: usize, length: usize) -> Option<usize> {
    Some(bytes.get(at..at + length)?.iter().rfold(0, |value, &byte| value << 8 | usize::from(byte)))
}

/// A little-endian recording with only its first few records of each kind, since mutations of a long one seldom hit
/// anything new.
pub fn shortened(file: &[u8]) -> Option<Vec<u8>> {
    file.strip_prefix(b"PERFILE2")?;
    if number(file, 8, 8)? == 16 {
        return Some([&file[..16], &first_records(&file[16..])].concat());
    }
    let (start, size) = (number(file, 40, 8)?, number(file, 48, 8)?);
    let records = first_records(file.get(start..start + size)?);
    let mut short = [&file[..start], &records].concat();
    short[48..56].copy_from_slice(&(records.len() as u64).to_le_bytes());
    let features = (0..256).filter(|bit| file[72 + bit / 8] >> (bit % 8) & 1 != 0);
    let mut sections = Vec::new();
    for (feature, entry) in features.zip((start + size..).step_by(16)) {
        let section = file.get(number(file, entry, 8)?..)?.get(..number(file, entry + 8, 8)?)?;
        if section.len() <= OTHER_BYTES || NEEDED_FEATURES.contains(&feature) {
            sections.push(section);
        } else {
            short[72 + feature / 8] ^= 1 << (feature % 8);
        }
    }
    let mut offset = short.len() + 16 * sections.len();
    for section in &sections {
        short.extend([offset, section.len()].into_iter().flat_map(|word| (word as u64).to_le_bytes()));
        offset += section.len();
    }
    Some([short, sections.concat()].concat())
}

fn first_records(mut records: &[u8]) -> Vec<u8> {
    let (mut kept, mut used) = (Vec::new(), HashMap::new());
    while let (Some(kind), Some(size @ 8..)) = (number(records, 0, 4), number(records, 6, 2)) {
        let tracing_data = if kind == 66 { number(records, 8, 4).unwrap_or(0) } else { 0 };
        let Some((record, rest)) = records.split_at_checked(size + tracing_data) else { break };
        let room = match kind {
            9 => SAMPLE_BYTES,
            64 | 80 => MAX_SEED_SIZE / 8,
            _ => OTHER_BYTES,
        };
        let used = used.entry(kind).or_insert(0);
        if *used < room {
            kept.extend_from_slice(record);
        }
        (*used, records) = (*used + size.max(64), rest);
    }
    kept
}
