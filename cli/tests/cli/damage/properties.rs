//! What must hold for any recording, tried on seeded random ones.

use std::collections::{BTreeMap, HashSet};

use fastrand::Rng;
use perfdig_testdata::{EventSpec, Recorder, SampleSpec, context, field, mode};

use super::{assert_says, fixture, run};
use crate::export::{program, sandbox, words};
use crate::support::{Sandbox, data_lines};

const KERNEL: u64 = 0xffff_ffff_8100_0000;
const EVENTS: [&str; 2] = ["cpu-clock", "page-faults"];

/// The sum of each event's periods.
type Totals = BTreeMap<String, u64>;

/// Processes that fork, change names and map code at random, sampled in both modes. It suits [`sandbox`].
pub fn random_recording(seed: u64, big_endian: bool) -> (Recorder, Totals) {
    let events = EVENTS.iter().zip([0, 2]).map(|(name, config)| EventSpec::new(name, 1, config).with(field::CALLCHAIN));
    let mut recorder = Recorder::for_machine(events.collect(), "aarch64", big_endian);
    recorder
        .kernel_map(KERNEL..KERNEL + 0x1000, b"[kernel.kallsyms]_text")
        .comm(7, 7, b"demo")
        .jit_map(7, 0x1000..0x9000);
    let (mut random, mut threads, mut totals) = (Rng::with_seed(seed), vec![(7, 7)], Totals::new());
    for step in 100..700 {
        recorder.time += random.u64(..2_000_000);
        let (pid, tid) = threads[random.usize(..threads.len())];
        match random.u8(..60) {
            0 | 1 => {
                threads.push((if random.bool() { pid } else { step }, step));
                recorder.fork((pid, tid), threads[threads.len() - 1])
            }
            2 => recorder.comm(pid, tid, format!("worker {}", random.u8(..4)).as_bytes()),
            3 => recorder.map(pid, 0x1400..0x1500, 0, format!("/lib/lib{step}.so").as_bytes(), &[]),
            4 => recorder.round(),
            _ => {
                let sample = SampleSpec { pid, tid, ..random_sample(&mut random) };
                *totals.entry(EVENTS[sample.event].into()).or_default() += sample.period;
                recorder.sample(&sample)
            }
        };
    }
    (recorder, totals)
}

fn random_sample(random: &mut Rng) -> SampleSpec {
    let stack: Vec<u64> = (0..random.usize(1..8)).map(|_| 0x1010 + 0x80 * random.u64(..10)).collect();
    let mut sample = SampleSpec::user(0, &stack);
    (sample.event, sample.cpu, sample.period) = (random.usize(..2), random.u32(..4), 1000 * random.u64(1..2000));
    if random.u8(..4) == 0 {
        (sample.mode, sample.ip) = (mode::KERNEL, KERNEL + 0x10);
        sample.callchain.splice(..0, [context::KERNEL, sample.ip]);
    }
    sample
}

#[test]
fn every_container_byte_order_and_thread_count_gives_one_profile() {
    for seed in 0..2 {
        let (recorder, _) = random_recording(seed, false);
        let sandbox = sandbox(&recorder);
        sandbox.write("big-endian", random_recording(seed, true).0.file());
        sandbox.write("pipe", recorder.pipe());
        sandbox.write("compressed", recorder.compressed(83, 999).file());
        recorder.directory(3).iter().for_each(|(name, bytes)| _ = sandbox.write(format!("folder/{name}"), bytes));
        sandbox.stdout(&words("bundle create -o bundle"));
        for command in [
            "script --ns -F +pid,+cpu",
            "report --stdio --quiet -n",
            "query SELECT(stack_id),frame_id,thread_id,comm_id,event,period,time\tFROM\tsamples",
        ] {
            let expected = sandbox.stdout(&words(&format!("{command} --jobs 1")));
            assert!(expected.lines().count() > 200, "{expected}");
            for (input, jobs) in ["perf.data", "big-endian", "pipe", "compressed", "folder", "bundle"].iter().zip(2..) {
                let output = sandbox.stdout(&words(&format!("{command} -i {input} --jobs {jobs}")));
                assert!(output == expected, "seed {seed}: {command} -i {input}");
            }
        }
    }
}

fn csv_rows(sandbox: &Sandbox, command: &str) -> Vec<BTreeMap<String, String>> {
    let text = sandbox.stdout(&words(&format!("{command} --format csv")));
    csv::Reader::from_reader(text.as_bytes()).into_deserialize().map(Result::unwrap).collect()
}

/// The tests of each export have its real consumer find these sums again, in a recording of the same kind.
#[test]
fn self_adds_up_to_each_events_total_under_any_keys() {
    for seed in 0..12 {
        let (recorder, totals) = random_recording(seed, false);
        let (mut random, mut keys) = (Rng::with_seed(seed), ["comm", "pid", "dso", "sym", "cpu", "time", "srcline"]);
        random.shuffle(&mut keys);
        let (keys, children) =
            (keys[..random.usize(1..4)].join(","), ["--children", "--no-children"][seed as usize % 2]);
        let mut sums = Totals::new();
        for row in csv_rows(&sandbox(&recorder), &format!("report {children} --sort {keys}")) {
            *sums.entry(row["event"].clone()).or_default() += row["period"].parse::<u64>().unwrap();
        }
        assert_eq!(sums, totals, "seed {seed}: {keys} {children}");
    }
}

/// The parser's own tests cut made-up recordings at every byte.
#[test]
fn a_cut_anywhere_in_a_real_recording_gives_some_of_its_samples() {
    let mut random = Rng::with_seed(1);
    for name in ["pipe", "compressed", "group", "dwarf", "sched"] {
        let whole = fixture(&format!("recordings/{name}.data"));
        let script = |length| run(&Sandbox::with_recording(&whole[..length]), "script -G --ns -F tid,time,ip");
        let all: HashSet<String> = data_lines(&script(whole.len()).stdout).into_iter().collect();
        let mut with_samples = 0;
        for length in (0..12).map(|_| random.usize(1..whole.len())) {
            let outcome = script(length);
            let samples = data_lines(&outcome.stdout);
            assert!(samples.iter().all(|sample| all.contains(sample)), "{name} at {length}");
            // A pipe that ends between two records looks whole.
            assert!(outcome.stderr.contains("cut off") || (name == "pipe" && length % 4 == 0), "{name} at {length}");
            with_samples += usize::from(!samples.is_empty());
        }
        assert!(with_samples > 0, "{name}");
    }
}

#[test]
fn a_cut_is_stated_also_by_commands_that_read_only_the_header_or_fail() {
    let whole = fixture("recordings/sched.data");
    let sandbox = Sandbox::with_recording(&whole[..whole.len() / 3]);
    for (command, status) in [("evlist", 0), ("buildid-list", 0), ("report --header-only", 0), ("sched map", 1)] {
        let outcome = run(&sandbox, command);
        assert_says(&outcome, status, "the file is cut off");
        assert_eq!(outcome.stderr.matches("the file is cut off").count(), 1, "{command}");
    }
}

#[test]
fn a_record_that_is_too_short_is_stated() {
    let (mut recorder, _) = random_recording(0, false);
    recorder.plain(9, mode::USER, recorder.fields().u64(1));
    for command in ["report", "script", "symbols", "export -o out.pb.gz", "bundle create -o out"] {
        assert_says(&run(&sandbox(&recorder), command), 0, "1 damaged record");
    }
}

#[test]
fn no_csv_cell_starts_a_formula() {
    // Each name keeps its length, and so the file its layout.
    let mut sched = fixture("recordings/sched.data");
    for at in 0..sched.len() {
        if sched[at..].starts_with(b"logstat") {
            sched[at..at + 7].copy_from_slice(b"=1+SUM(");
        }
    }
    let mut recorder = program(vec![EventSpec::new("@event", 1, 0).with(field::CALLCHAIN)]);
    recorder.comm(7, 7, b" +comm").map(7, 0xa000..0xb000, 0, b"/bin/-binary", &[1; 20]);
    recorder.sample(&SampleSpec::user(7, &[0x1010, 0xa010])).sample(&SampleSpec::user(7, &[0xa010]));
    let sandbox = Sandbox::with_recording(&recorder.file());
    sandbox.write("perf-7.map", "1000 100 =HYPERLINK(\"x\")\n");
    sandbox.write("sched", sched);
    let on_sched =
        ["sched latency", "sched timehist", "sched map", "offcpu", "timechart"].map(|it| format!("{it} -i sched"));
    let others = ["report", "evlist", "diff perf.data perf.data --all", "query SELECT(symbol),comm\tFROM\tsamples"];
    for command in on_sched.iter().map(String::as_str).chain(others) {
        let cells: Vec<String> = csv_rows(&sandbox, command).into_iter().flat_map(BTreeMap::into_values).collect();
        let is_formula = |cell: &&String| cell.trim().starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
        assert_eq!(cells.iter().find(is_formula), None, "{command}");
        assert!(cells.iter().any(|cell| cell.starts_with('\'')), "{command}");
    }
}
