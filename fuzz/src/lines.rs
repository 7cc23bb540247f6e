//! The formats with an item on each line: kallsyms, perf maps and folded stacks.

use std::path::{Path, PathBuf};

use perfdig_analyses::{Error, Needs};
use perfdig_testdata::{EventSpec, Recorder, SampleSpec, mode};

use crate::scene::{Subject, write};
use crate::{Target, commands};

const KERNEL: u64 = 0xffff_ffff_8100_0000;
const MODULE: u64 = 0xffff_ffff_c000_0000;
/// One short line of folded text can stand for millions of samples, which would take all the fuzzer's time.
const MAX_SAMPLES: usize = 1000;

const KALLSYMS_SEEDS: &[&str] = &[
    "ffffffff81000000 T _text\nffffffff81000100 t alias\nffffffff81000100 T schedule\nffffffff81000180 d table\n\
     ffffffff81000800 T _etext\nffffffffc0000040 t read\t[my_fs]\nffffffffc0000140 t bpf_prog_1\t[bpf]\n",
    "\u{feff}ffffffff82000000 T _text\r\nffffffff82000100 W _RNvC1a1b\r\n0000000000000000 A percpu\r\n",
];
const PERF_MAP_SEEDS: &[&str] =
    &["1000 200 JS:*f /a.js:1:2\n0x1100 0x20 _ZN3geo4areaEi.cold\n1080 100 Lcom/A;::run\n1200 0 empty\n"];
const FOLDED_SEEDS: &[&str] = &[
    "main;parse;lex 12\nmain;parse 3\n# comment\nidle 1\n",
    "a;b_[k] 1.5\r\na;c\t0.25\r\n",
    "worker 1;run 250000000\nworker 1;wait 750000000\n",
];

/// A recording of the kernel, a module and JIT code, with the input as a list of its symbols.
struct SymbolList {
    recording: Subject,
    list: PathBuf,
    seeds: &'static [&'static str],
}

pub fn kallsyms(folder: &Path) -> Box<dyn Target> {
    let (mut recording, list) = (recording_in(folder), folder.join("symbols.txt"));
    recording.symbols.kallsyms = Some(list.clone());
    Box::new(SymbolList { recording, list, seeds: KALLSYMS_SEEDS })
}

pub fn perf_maps(folder: &Path) -> Box<dyn Target> {
    Box::new(SymbolList { recording: recording_in(folder), list: folder.join("perf-7.map"), seeds: PERF_MAP_SEEDS })
}

fn recording_in(folder: &Path) -> Subject {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock()]);
    recorder.kernel_map(KERNEL..KERNEL + 0x1000, b"[kernel.kallsyms]_text").jit_map(7, 0x1000..0x9000);
    recorder.kernel_map(MODULE..MODULE + 0x1000, b"/lib/modules/my-fs.ko");
    for (mode, start) in [(mode::KERNEL, KERNEL), (mode::KERNEL, MODULE), (mode::USER, 0x1000)] {
        for offset in [0, 0x110, 0x200, 0xfff] {
            recorder.sample(&SampleSpec { mode, ..SampleSpec::user(7, &[start + offset]) });
        }
    }
    let recording = Subject::new(folder.join("perf.data"));
    write(&recording.path, &recorder.file());
    recording
}

impl Target for SymbolList {
    fn run(&self, input: &[u8]) {
        write(&self.list, input);
        self.recording.run(commands::script);
    }

    fn seeds(&self) -> Vec<Vec<u8>> {
        as_bytes(self.seeds)
    }
}

struct Folded(Subject);

pub fn folded(folder: &Path) -> Box<dyn Target> {
    Box::new(Folded(Subject::new(folder.join("stacks.folded"))))
}

impl Target for Folded {
    fn run(&self, input: &[u8]) {
        write(&self.0.path, input);
        self.0.run(|open| {
            open()?.load(&Needs::stacks(), |_, batches| {
                let is_small = batches.iter().all(|batch| batch.samples.len() <= MAX_SAMPLES);
                if is_small { Ok(()) } else { Err(Error::Unanswerable("too many samples".into())) }
            })?;
            commands::report(open)
        });
    }

    fn seeds(&self) -> Vec<Vec<u8>> {
        as_bytes(FOLDED_SEEDS)
    }
}

fn as_bytes(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|&text| text.into()).collect()
}
