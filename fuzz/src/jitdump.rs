//! jitdump files, as names, lines, code and unwind tables for a recording with stack dumps.

use std::path::Path;

use perfdig_testdata::{EventSpec, Fields, Recorder, SampleSpec, field};

use crate::scene::{Scene, Subject, write};
use crate::{Target, commands};

const USE_CLOCKID: u32 = 25;
const V8_PADDING: u32 = 0xdead_beef;
/// `push %rbp; mov %rsp,%rbp; call .+5; pop %rbp; ret`.
const CODE: &[u8] = b"\x55\x48\x89\xe5\xe8\0\0\0\0\x5d\xc3";
/// One CIE, and an FDE for [`CODE`].
const EH_FRAME: &[u8] = b"\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0\
    \x18\0\0\0\x1c\0\0\0\xd0\xff\xff\xff\x0b\0\0\0\0\x41\x0e\x10\x86\x02\x43\x0d\x06\0\0\0\0\0\0\0";

pub fn target(folder: &Path) -> Box<dyn Target> {
    let mut scene = Scene::new(&[commands::script_with_lines, commands::annotate]);
    for (name, is_monotonic, padding) in [("timed", true, 0), ("untimed", false, 0), ("v8", true, V8_PADDING)] {
        let (subject, recorder) = (Subject::new(folder.join(name).join("perf.data")), recorder(is_monotonic));
        scene.add(subject.path.with_file_name("jit-7.dump"), dump(&recorder.fields(), padding), &subject);
        // The recording's one attr starts at byte 112, and has its `clockid` 92 bytes in.
        let mut file = recorder.file();
        file[112 + 92] = 1;
        write(&subject.path, &file);
    }
    Box::new(scene)
}

fn recorder(is_monotonic: bool) -> Recorder {
    let event = EventSpec::cpu_clock().with(field::CALLCHAIN | field::REGS_USER | field::STACK_USER);
    let flags = is_monotonic.then_some(USE_CLOCKID).into_iter().collect();
    // The frame pointer, the stack pointer and the instruction pointer.
    let mut recorder = Recorder::new(vec![EventSpec { flags, register_mask: 0b111 << 6, stack_size: 64, ..event }]);
    recorder.map(7, 0x9000..0xa000, 0, b"/tmp/jit-7.dump", &[]).jit_map(7, 0x1000..0x8000);
    let stack = recorder.fields().words(&[0x7f_0010, 0x2009, 0x7f_0020, 0x3009, 0, 0]).bytes;
    for address in [0x1000, 0x1001, 0x1004, 0x100a, 0x2004, 0x3004] {
        let (registers, stack) = (vec![0x7f_0000, 0x7f_0000, address], stack.clone());
        recorder.sample(&SampleSpec { registers, stack, callchain: Vec::new(), ..SampleSpec::user(7, &[address]) });
    }
    recorder
}

fn dump(empty: &Fields, padding: u32) -> Vec<u8> {
    let words = |words: &[u64]| empty.clone().words(words);
    let load =
        |address, index| words(&[7, address, address, CODE.len() as u64, index]).raw(b"JS:*f /a.js:1:2\0").raw(CODE);
    let line = |fields: Fields, address, file: &[u8]| fields.u64(address).u32(3).u32(0).raw(file);
    let records = [
        (2, line(line(words(&[0x1000, 2]), 0x1000, b"/a.js\0"), 0x1044, b"\xff\0")),
        (4, words(&[EH_FRAME.len() as u64, 0, 0]).raw(EH_FRAME)),
        (0, load(0x1000, 1)),
        (0, load(0x2000, 2)),
        (1, words(&[7, 0x3000, 0x2000, 0x3000, CODE.len() as u64, 2])),
    ];
    let header = empty.clone().raw(b"DTiJ").u32(1).u32(40).u32(62).u32(padding).u32(7).words(&[0, 0]);
    let add = |dump: Fields, (kind, body): (u32, Fields)| {
        dump.u32(kind).u32(16 + body.bytes.len() as u32).u64(1_000_000_000).raw(&body.bytes)
    };
    records.into_iter().fold(header, add).bytes
}
