//! The fields of samples, the other records, and the flags that choose them.

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, context, field, mode};

use super::{KERNEL, arguments, assert_prints_as_perf, sandbox};
use crate::support::data_lines;

const PID: i32 = 700;

fn start(events: Vec<EventSpec>) -> Recorder {
    let mut recorder = Recorder::new(events);
    recorder.kernel_map(KERNEL..KERNEL + 0x1000, b"[kernel.kallsyms]_text").comm(PID, PID, b"server");
    recorder.map(PID, 0x40_1000..0x40_9000, 0x1000, b"/opt/absent/server", &[]);
    recorder
}

fn in_kernel() -> SampleSpec {
    let callchain = vec![context::KERNEL, KERNEL + 0x110, KERNEL + 0x234, context::USER, 0x40_1500, 0x77];
    SampleSpec { mode: mode::KERNEL, ip: KERNEL + 0x110, cpu: 3, callchain, ..SampleSpec::user(PID, &[0]) }
}

fn two_events() -> Recorder {
    let mut recorder = start(vec![EventSpec::cpu_clock().with(field::CALLCHAIN), EventSpec::new("cycles", 0, 0)]);
    // A reference of the monotonic clock: its zero was at 1,700,000,000 s.
    let clock = recorder.fields().u32(1).u32(1).u64(1_700_000_000_000_000_000).u64(0);
    recorder.features.insert(29, clock.bytes);
    recorder.sample(&in_kernel()).fork((PID, PID), (PID, 701));
    recorder.time += 1_234_567_890;
    recorder.sample(&SampleSpec { event: 1, tid: 701, period: 123_456_789_012, ..SampleSpec::user(PID, &[0x40_2000]) });
    recorder.sample(&SampleSpec::user(PID, &[0x40_2000, 0x40_3000]));
    recorder
}

#[test]
fn fields_and_stacks() {
    let flags = [
        "",
        "-G",
        "--ns --max-stack 2",
        "-F +pid,-period",
        "-F pid,misc,tod",
        "-F tod,time --ns",
        "-F time --reltime",
        "-F time --deltatime --ns",
        "-F ip,dsoff",
        "-F sw:comm,ip,sym -F hw:event,period",
        "-F sw:",
        "-G -C 3",
        "-G -S schedule",
    ];
    assert_prints_as_perf("fields", &two_events().file(), &flags);
}

#[test]
fn a_pipe_prints_addresses_unless_they_are_removed() {
    let mut recorder = start(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)]);
    assert_prints_as_perf("pipe", &recorder.sample(&in_kernel()).pipe(), &["-F tid", "-F -ip", "-G -F tid"]);
}

#[test]
fn memory_fields() {
    let fields = field::ADDR | field::DATA_SRC | field::WEIGHT_STRUCT | field::PHYS_ADDR | field::CGROUP;
    let mut recorder =
        start(vec![EventSpec::new("loads", 4, 0x1cd).with(fields | field::DATA_PAGE_SIZE | field::CODE_PAGE_SIZE)]);
    recorder.side(19, 0, (PID, PID), recorder.fields().u64(5).padded(b"/web"));
    for (data_page_size, cgroup) in [(4 << 10, 5), (2 << 20, 6), (1 << 30, 5)] {
        let (address, physical_address, weight) = (0x7f00_0000_1000, 0x1234_5000, 225 | 30 << 32 | 7 << 48);
        let access = SampleSpec { address, physical_address, weight, data_page_size, cgroup, ..in_kernel() };
        recorder.sample(&SampleSpec { data_source: 0x102_6810_0142, ..access });
    }
    assert_prints_as_perf("memory", &recorder.file(), &["", "-F addr,cgroup,weight"]);
}

#[test]
fn every_bit_of_a_data_source_has_perfs_words() {
    let mut recorder = start(vec![EventSpec::new("loads", 4, 0x1cd).with(field::DATA_SRC)]);
    // perf has no name for this level yet.
    const LEVEL_0: u64 = 7;
    let (hit, miss) = (1 << 6, 1 << 7);
    let numbered = (1..16)
        .filter(|&level| level != LEVEL_0)
        .map(|level| level << 33 | miss)
        .chain((1..5).map(|hops| hops << 43 | 1 << 37 | 13 << 33 | hit));
    let combined = [1 << 8, 1 << 33, 0b101 << 8 | hit, 0b11 << 21, 0b1101 << 27, 0b11 << 41];
    for data_source in
        (0..43).map(|bit| 1 << bit | if (8..19).contains(&bit) { hit } else { 0 }).chain(numbered).chain(combined)
    {
        recorder.sample(&SampleSpec { data_source, ..in_kernel() });
    }
    assert_prints_as_perf("data-source", &recorder.file(), &["-F data_src"]);
}

#[test]
fn branches_and_registers() {
    let event = EventSpec::new("cycles", 0, 0).with(field::BRANCH_STACK | field::REGS_USER | field::REGS_INTR);
    let mut recorder =
        start(vec![EventSpec { branch_sample_type: 8, register_mask: 1 | 0b111 << 7 | 1 << 23, ..event }]);
    let kinds = (0..15).map(|kind| kind << 20).chain((0..3).map(|kind| 15 << 20 | kind << 26));
    let flags = kinds.chain([1, 2 | 77 << 4, 4 | 8, 1 << 24, 2 << 24, 3 << 24, 2 | 1 << 33]);
    let branches = flags.map(|flags| [0x40_1234, KERNEL + 0x310, flags]).collect();
    recorder.sample(&SampleSpec { branches, registers: vec![1, 0x7ff0, 0x40_1234, 0x246, 15], ..in_kernel() });
    let flags = ["-F brstack", "-F brstacksym", "-F brstackoff,dso", "-F tid,iregs", "-F uregs"];
    assert_prints_as_perf("branches", &recorder.file(), &flags);
}

#[test]
fn registers_have_the_names_of_the_recorded_machine() {
    let event =
        EventSpec { register_mask: 1 | 0b1111 << 29 | 1 << 46, ..EventSpec::cpu_clock().with(field::REGS_USER) };
    let mut recorder = Recorder::for_machine(vec![event], "aarch64", false);
    recorder.sample(&SampleSpec { registers: vec![1, 2, 3, 4, 5, 6], ..SampleSpec::user(PID, &[5]) });
    let lines = data_lines(&sandbox(&recorder.file()).stdout(&arguments("-F uregs")));
    assert_eq!(lines, ["ABI:2 x0:0x1 x29:0x2 lr:0x3 sp:0x4 pc:0x5 vg:0x6"]);
}

#[test]
fn bpf_output() {
    let mut recorder = start(vec![EventSpec::new("bpf-output", 1, 10).with(field::RAW)]);
    for raw in [b"hello, world\0\0\0\0\0\0\0\0".to_vec(), vec![1, 2, 0x1b, b'a']] {
        recorder.sample(&SampleSpec { raw, ..in_kernel() });
    }
    assert_prints_as_perf("bpf-output", &recorder.file(), &[""]);
}

#[test]
fn other_records() {
    let mut recorder = start(vec![EventSpec::cpu_clock()]);
    let (thread, fields) = ((PID, PID), recorder.fields());
    recorder.map(PID, 0x50_0000..0x50_1000, 0, b"/opt/absent/plugin.so", &[0xab; 20]).fork(thread, (702, 702));
    recorder.side(14, 1 << 13 | 1 << 14, thread, fields.clone()).sample(&in_kernel());
    recorder.side(15, 0, thread, fields.clone().i32(702).i32(702));
    recorder.side(2, 0, thread, fields.clone().u64(1).u64(42));
    recorder.side(16, 0, thread, fields.clone().i32(PID).i32(PID).u64(7).words(&[4, 0xf000_0001].repeat(7)));
    recorder.side(17, 0, thread, fields.clone().u64(KERNEL + 0x9000).u32(64).u16(1).u16(0).padded(b"bpf_prog_f"));
    recorder.side(18, 0, thread, fields.clone().u16(2).u16(0).u32(9).u64(0));
    recorder.side(19, 0, thread, fields.clone().u64(5).padded(b"/web"));
    recorder.side(20, mode::KERNEL, thread, fields.u64(KERNEL + 0x120).u16(2).u16(2).raw(&[0x66, 0x90, 0xeb, 0x05]));
    recorder.exit(702, 702).round();
    let kinds = ["task", "mmap", "switch", "lost", "namespace", "bpf", "cgroup", "text-poke"];
    let flags = kinds.map(|kind| format!("-F comm,pid,tid,misc,time --show-{kind}-events"));
    assert_prints_as_perf("records", &recorder.file(), &flags.each_ref().map(String::as_str));
    let lines = data_lines(&sandbox(&recorder.file()).stdout(&arguments("-F tid --show-round-events")));
    assert_eq!(lines.iter().filter(|line| *line == "PERF_RECORD_FINISHED_ROUND").count(), 1);
}

#[test]
fn long_listings_are_whole_and_the_same_for_any_number_of_threads() {
    let mut recorder = start(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)]);
    let stack = |sample: u64| (0..200).map(|depth| 0x40_1000 + (sample * 7 + depth) % 5000).collect::<Vec<_>>();
    let mut expected = Vec::new();
    for sample in 0..1500 {
        recorder.sample(&SampleSpec::user(PID, &stack(sample)));
        expected.push(if sample == 0 { "0.000000:" } else { "0.000001:" }.to_owned());
        expected.extend(stack(sample).iter().map(|address| format!("{address:x}")));
    }
    let sandbox = sandbox(&recorder.file());
    for flags in ["--deltatime -F time,ip --jobs 1", "--deltatime -F time,ip --jobs 4"] {
        assert!(data_lines(&sandbox.stdout(&arguments(flags))) == expected, "{flags}");
    }
}

#[test]
fn names_cannot_control_the_terminal() {
    let mut recorder = start(vec![EventSpec::cpu_clock()]);
    recorder
        .comm(PID, PID, b"a\x1b[2J\nb")
        .map(PID, 0x1000..0x2000, 0, b"/x\ry", &[])
        .sample(&SampleSpec::user(PID, &[0x1000]));
    let text = sandbox(&recorder.file()).stdout(&arguments("-F comm,ip,dso --show-task-events --show-mmap-events"));
    assert_eq!(data_lines(&text).last().unwrap(), r"a\x1b[2J\nb 1000 (/x\ry)");
    assert!(!text.contains(['\x1b', '\r']), "{text}");
}

#[test]
fn what_cannot_be_printed_is_refused() {
    let sandbox = sandbox(&two_events().file());
    for (flags, status, advice) in [
        ("-F comm,colour", 2, "there is no field 'colour'"),
        ("-F +insn", 2, "perfdig does not print the field 'insn'"),
        ("-F comm,+pid", 2, "put + or - before each"),
        ("-F disk:comm", 2, "there is no type of event 'disk'"),
        ("-F +brstack", 1, "no event recorded the field 'brstack'; `perf record` adds it with -b"),
        ("-F comm,sym", 0, "the field 'sym' prints nothing by itself; add 'ip'"),
        ("-s summary.py", 2, "perfdig export"),
        ("-g python", 2, "perfdig export"),
        ("--reltime --deltatime", 2, "cannot be used with"),
        ("--call-trace", 2, "--call-trace"),
    ] {
        let outcome = sandbox.run(&arguments(flags));
        assert_eq!(outcome.status, Some(status), "{flags}");
        assert!(outcome.stderr.contains(advice), "{flags}: {}", outcome.stderr);
    }
}

#[test]
fn the_header_comes_first_or_alone() {
    let sandbox = sandbox(&two_events().file());
    let [plain, header, both] = ["", "--header-only", "--header"].map(|flags| sandbox.stdout(&arguments(flags)));
    assert!(header.contains("# hostname : made-up\n") && data_lines(&header).is_empty(), "{header}");
    assert_eq!(both, header + &plain);
}
