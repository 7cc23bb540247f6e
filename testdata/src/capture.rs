//! Makes recordings of real stack dumps, which are in the text form that `testdata/unwind/capture.py` describes.
#![allow(missing_docs, reason = "the script describes the fields")]

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::{EventSpec, Recorder, SampleSpec, field};

#[derive(Clone)]
pub struct Map {
    pub addresses: Range<u64>,
    pub offset: u64,
    pub build_id: Vec<u8>,
    pub file: String,
}

/// The contents of one `dumps.txt.zst`.
#[derive(Clone)]
pub struct Capture {
    pub folder: PathBuf,
    pub pid: i32,
    pub kernel: String,
    pub mask: u64,
    pub maps: Vec<Map>,
    pub samples: Vec<SampleSpec>,
}

fn number(hex: &str) -> u64 {
    u64::from_str_radix(hex, 16).unwrap()
}

fn bytes(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| number(&hex[at..at + 2]) as u8).collect()
}

impl Capture {
    /// The folders in `testdata/unwind`.
    pub const TARGETS: [&str; 10] = [
        "x86_64",
        "x86_64-lld-debug-frame",
        "i386",
        "aarch64",
        "arm",
        "thumb",
        "thumb-debug-frame",
        "s390x",
        "riscv64",
        "ppc64le",
    ];

    pub fn of(target: &str) -> Self {
        let folder = crate::path("unwind").join(target);
        let text = zstd::decode_all(std::fs::File::open(folder.join("dumps.txt.zst")).unwrap()).unwrap();
        Self::parse(str::from_utf8(&text).unwrap(), folder, 7)
    }

    pub fn parse(text: &str, folder: PathBuf, pid: i32) -> Self {
        let mut capture = Self { folder, pid, kernel: String::new(), mask: 0, maps: Vec::new(), samples: Vec::new() };
        let mut register_abi = 0;
        for line in text.lines() {
            match line.splitn(6, ' ').collect::<Vec<_>>()[..] {
                ["kernel", name, abi, mask] => {
                    (capture.kernel, register_abi, capture.mask) = (name.into(), number(abi), number(mask));
                }
                ["map", start, end, offset, id, file] => {
                    let (addresses, offset) = (number(start)..number(end), number(offset));
                    capture.maps.push(Map { addresses, offset, build_id: bytes(id), file: file.into() });
                }
                ["sample", pc, registers, stack] => capture.samples.push(SampleSpec {
                    registers: registers.split(',').map(number).collect(),
                    register_abi,
                    stack: bytes(stack),
                    callchain: Vec::new(),
                    ..SampleSpec::user(pid, &[number(pc)])
                }),
                _ => panic!("{line}"),
            }
        }
        capture
    }

    /// With room for `stack_size` bytes of each stack. An empty `kernel` leaves the architecture out.
    pub fn recorder(&self, stack_size: u32) -> Recorder {
        let event = EventSpec::cpu_clock().with(field::CALLCHAIN | field::REGS_USER | field::STACK_USER);
        let event = EventSpec { register_mask: self.mask, stack_size, ..event };
        let mut recorder = Recorder::for_machine(vec![event], &self.kernel, self.folder.ends_with("s390x"));
        recorder.features.retain(|&feature, _| feature != 6 || !self.kernel.is_empty());
        self.add_to(&mut recorder);
        recorder
    }

    pub fn add_to(&self, recorder: &mut Recorder) {
        for Map { addresses, offset, build_id, file } in &self.maps {
            recorder.map(
                self.pid,
                addresses.clone(),
                *offset,
                Path::new("/fixture").join(file).to_str().unwrap().as_bytes(),
                build_id,
            );
        }
        for sample in &self.samples {
            recorder.sample(sample);
        }
    }
}
