//! Generated code: made-up jitdumps that follow the specification, and the stacks of real runtimes.

mod runtimes;

use perfdig_testdata::{EventSpec, Fields, Recorder, SampleSpec, field};

use crate::support::{Outcome, Sandbox, data_lines};

const PID: i32 = 7;
const USE_CLOCKID: u32 = 25;
const SECOND: u64 = 1_000_000_000;

/// A jitdump under construction.
struct Dump {
    bytes: Vec<u8>,
    empty: Fields,
}

impl Dump {
    fn new(recorder: &Recorder, flags: u64) -> Self {
        let header = recorder.fields().u32(0x4a69_5444).u32(1).u32(40).u32(62).u32(0).i32(PID).u64(0).u64(flags);
        Self { bytes: header.bytes, empty: recorder.fields() }
    }

    fn record(&mut self, kind: u32, time: u64, body: Fields) -> &mut Self {
        self.bytes
            .extend(self.empty.clone().u32(kind).u32(16 + body.bytes.len() as u32).u64(time).raw(&body.bytes).bytes);
        self
    }

    /// A function of 0x100 bytes.
    fn load(&mut self, time: u64, index: u64, address: u64, name: &str) -> &mut Self {
        let body = self.empty.clone().i32(PID).i32(PID).words(&[address, address, 0x100, index]);
        self.record(0, time, body.raw(name.as_bytes()).raw(&[0]).raw(&[0x90; 0x100]))
    }

    fn relocate(&mut self, time: u64, index: u64, from: u64, to: u64) -> &mut Self {
        self.record(1, time, self.empty.clone().i32(PID).i32(PID).words(&[to, from, to, 0x100, index]))
    }

    fn lines(&mut self, address: u64, entries: &[(u64, u32, &[u8])]) -> &mut Self {
        let body = self.empty.clone().u64(address).u64(entries.len() as u64);
        let entry = |body: Fields, &(offset, line, file): &(u64, u32, &[u8])| {
            body.u64(address + offset).u32(line).u32(0).raw(file).raw(&[0])
        };
        self.record(2, 0, entries.iter().fold(body, entry))
    }

    /// `first` at 0x1000 from 2 s, replaced by `second` at 4 s, which moves to 0x2000 at 6 s. `steady` stays at 0x3000.
    fn history(&mut self, clock: fn(u64) -> u64) -> &mut Self {
        self.load(clock(2 * SECOND), 1, 0x1000, "first").load(clock(2 * SECOND), 2, 0x3000, "steady");
        self.load(clock(4 * SECOND), 3, 0x1000, "second").relocate(clock(6 * SECOND), 3, 0x1000, 0x2000)
    }
}

fn recorder(is_monotonic: bool, big_endian: bool) -> Recorder {
    let flags = if is_monotonic { vec![USE_CLOCKID] } else { Vec::new() };
    let event = EventSpec { flags, ..EventSpec::cpu_clock().with(field::CALLCHAIN) };
    let mut recorder = Recorder::for_machine(vec![event], if big_endian { "s390x" } else { "x86_64" }, big_endian);
    recorder.map(PID, 0x9000..0xa000, 0, b"/elsewhere/jit-7.dump", &[]).jit_map(PID, 0x1000..0x8000);
    recorder
}

/// Samples at these seconds and addresses, and shows these `fields` of them.
fn script(mut recorder: Recorder, dump: &[u8], samples: &[(u64, u64)], fields: &str) -> Outcome {
    for &(second, address) in samples {
        recorder.time = second * SECOND;
        recorder.sample(&SampleSpec::user(PID, &[address]));
    }
    // `clockid` is 92 bytes into the attr, whose place is the fourth word of the file.
    let (mut file, clock) = (recorder.file(), recorder.fields().i32(1).bytes);
    let attr = (0..4096).find(|&at| recorder.fields().u64(at).bytes == file[24..32]).unwrap() as usize;
    file[attr + 92..attr + 96].copy_from_slice(&clock);
    let sandbox = Sandbox::with_recording(&file);
    sandbox.write("jit-7.dump", dump);
    let outcome = sandbox.run(&["script", "-G", "-F", fields]);
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    outcome
}

const SAMPLES: [(u64, u64); 6] = [(1, 0x1010), (3, 0x1010), (3, 0x3010), (5, 0x1010), (5, 0x2010), (7, 0x2010)];
const BY_TIME: [&str; 6] = ["[unknown]", "first", "steady", "second", "[unknown]", "second"];

fn names(outcome: &Outcome) -> Vec<String> {
    data_lines(&outcome.stdout).iter().map(|line| line.split_once(' ').unwrap().1.into()).collect()
}

#[test]
fn code_is_named_by_the_time_of_the_sample_in_either_byte_order() {
    for big_endian in [false, true] {
        let recorder = recorder(true, big_endian);
        let mut dump = Dump::new(&recorder, 0);
        assert_eq!(names(&script(recorder, &dump.history(|time| time).bytes, &SAMPLES, "ip,sym")), BY_TIME);
    }
}

#[test]
fn readings_of_the_processor_s_counter_are_converted() {
    let mut recorder = recorder(false, false);
    // A cycle is a quarter of a nanosecond, and the counter was 0 at one second.
    recorder.plain(79, 0, recorder.fields().words(&[3, 2, SECOND]));
    let mut dump = Dump::new(&recorder, 1);
    dump.history(|time| (time - SECOND) * 4);
    assert_eq!(names(&script(recorder, &dump.bytes, &SAMPLES, "ip,sym")), BY_TIME);
}

#[test]
fn on_another_clock_only_addresses_that_had_one_function_are_named() {
    let recorder = recorder(false, false);
    let mut dump = Dump::new(&recorder, 0);
    dump.history(|time| time + 900 * SECOND).load(990 * SECOND, 4, 0x3000, "steady");
    let outcome = script(recorder, &dump.bytes, &[(3, 0x1010), (3, 0x3010), (5, 0x1010), (7, 0x2010)], "ip,sym");
    assert_eq!(names(&outcome), ["[unknown]", "steady", "[unknown]", "second"]);
    assert!(outcome.stderr.contains("-k mono"), "{}", outcome.stderr);
}

#[test]
fn lines_follow_a_function_that_moves() {
    let recorder = recorder(true, false);
    let mut dump = Dump::new(&recorder, 0);
    dump.lines(0x1000, &[(0, 10, b"a.js"), (0x20, 11, b"\xff"), (0x40, 7, b"b.js")]);
    dump.load(SECOND, 1, 0x1000, "moves").relocate(3 * SECOND, 1, 0x1000, 0x2000);
    let outcome = script(recorder, &dump.bytes, &[(2, 0x101f), (2, 0x1020), (4, 0x203f), (4, 0x20ff)], "ip,srcline");
    let lines: Vec<_> = outcome.stdout.split_whitespace().filter(|word| word.contains(':')).collect();
    assert_eq!(lines, ["a.js:10", "a.js:11", "a.js:11", "b.js:7"]);
}

#[test]
fn a_dump_that_is_cut_off_names_what_it_holds() {
    let recorder = recorder(true, false);
    let mut dump = Dump::new(&recorder, 0);
    let bytes = &dump.load(SECOND, 1, 0x1000, "whole").load(SECOND, 2, 0x2000, "cut").bytes;
    let outcome = script(recorder, &bytes[..bytes.len() - 9], &[(2, 0x1010), (2, 0x2010)], "ip,sym");
    assert_eq!(names(&outcome), ["whole", "[unknown]"]);
    assert!(outcome.stderr.contains("jit-7.dump is cut off"), "{}", outcome.stderr);
}

#[test]
fn junk_in_a_dump_loses_no_samples() {
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..40 {
        let recorder = recorder(round % 2 == 0, false);
        let mut dump = Dump::new(&recorder, 0);
        dump.lines(0x1000, &[(0, 10, b"a.js"), (0x20, 11, b"\xff")]).history(|time| time);
        let fields: Vec<_> = (0..dump.bytes.len()).filter(|&at| dump.bytes[at] != 0x90).collect();
        (0..6).for_each(|_| {
            dump.bytes[fields[random.usize(..fields.len())]] = [0, 0xff, random.u8(..)][random.usize(..3)]
        });
        let outcome = script(recorder, &dump.bytes, &SAMPLES, "tid,time,ip,sym,srcline");
        assert_eq!(outcome.stdout.matches(".000000:").count(), SAMPLES.len(), "round {round}");
    }
}
