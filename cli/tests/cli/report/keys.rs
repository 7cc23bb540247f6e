//! Sort keys, groups, and what is counted.

use super::*;

fn sample(address: u64) -> SampleSpec {
    SampleSpec::user(PID, &[address])
}

#[test]
fn each_field_of_a_sample_is_a_key() {
    let fields = field::ADDR | field::WEIGHT_STRUCT | field::DATA_SRC | field::TRANSACTION | field::PHYS_ADDR;
    let mut recorder =
        recorder(vec![EventSpec::cpu_clock().with(fields | field::DATA_PAGE_SIZE | field::CODE_PAGE_SIZE)]);
    // A load that hit L1, with no snoop, and found its page in the first TLB.
    let data_source = 0x02 | (0x08 | 0x02) << 5 | 0x02 << 19 | (0x08 | 0x02) << 26;
    let load = SampleSpec {
        cpu: 3,
        address: MIX + 0x41,
        weight: 5 << 48 | 9 << 32 | 30,
        data_source,
        transaction: 0x2a << 32 | 0b110,
        physical_address: 0xabc000,
        data_page_size: 2 << 20,
        code_page_size: 4096,
        ..sample(HASH)
    };
    let sandbox = sandbox(&recorder.sample(&load).sample(&load).file());
    for (key, value) in [
        ("cpu", "003"),
        ("time", "1.000000"),
        ("symoff", "[.] hash+0x10"),
        ("symbol_size", "256"),
        ("local_weight,weight", "30 60"),
        ("local_ins_lat,ins_lat", "9 18"),
        ("local_retire_lat", "5"),
        ("op,mem,snoop,tlb,locked", "LOAD L1 hit None L1 hit No"),
        ("symbol_daddr", "[.] mix+0x51"),
        ("dcacheline", "0x0000000000001440"),
        ("phys_daddr", "0x0000000000abc000"),
        ("data_page_size,code_page_size", "2M 4K"),
        ("transaction", "TX SYNC :2a"),
    ] {
        assert_eq!(rows(&sandbox, &format!("-s {key}")), [format!("100.00% {value}")], "{key}");
    }
    let unrecorded = sandbox.run(&arguments("-s cgroup"));
    assert_eq!(data_lines(&unrecorded.stdout), ["100.00% N/A"]);
    assert!(unrecorded.stderr.contains("record with --all-cgroups"));
}

#[test]
fn memory_mode_weighs_by_latency_and_none_counts_as_one() {
    let mut recorder = recorder(vec![EventSpec::cpu_clock().with(field::WEIGHT | field::DATA_SRC)]);
    let sandbox = sandbox(&recorder.sample(&SampleSpec { weight: 99, ..sample(HASH) }).sample(&sample(MIX)).file());
    assert_eq!(rows(&sandbox, "--mem-mode -s sym"), ["99.00% [.] hash", "1.00% [.] mix"]);
    assert!(sandbox.stdout(&arguments("--mem-mode")).contains("# Total weight : 100\n"));
    assert!(sandbox.run(&arguments("--mem-mode -S mix")).stderr.contains("that pass the filters"));
}

#[test]
fn branches_count_one_each() {
    const BRANCH_STACK: u32 = 15;
    let mut recorder = recorder(vec![EventSpec::cpu_clock().with(field::BRANCH_STACK)]);
    recorder.features.insert(BRANCH_STACK, Vec::new());
    let (missed, hit) = ([PARSE, HASH, 1 | 40_000 << 4], [RENDER, MIX, 2]);
    recorder.sample(&SampleSpec { branches: vec![missed, hit, hit], ..sample(MAIN) });
    let sandbox = sandbox(&recorder.sample(&SampleSpec { branches: vec![hit], ..sample(PARSE) }).file());
    let usual = ["75.00% demo [JIT] tid 7 [.] render [.] mix -", "25.00% demo [JIT] tid 7 [.] parse [.] hash 40000"];
    assert_eq!(rows(&sandbox, ""), usual);
    assert_eq!(rows(&sandbox, "-n -s sym,mispredict"), ["75.00% 3 [.] mix N", "25.00% 1 [.] hash Y"]);
    assert_eq!(rows(&sandbox, "-s sym -S parse,none"), ["25.00% [.] mix"]);
    assert_eq!(rows(&sandbox, "-s sym --no-branch-stack"), ["50.00% [.] main", "50.00% [.] parse"]);
}

#[test]
fn events_stand_apart_or_side_by_side_but_are_never_added() {
    let mut recorder = recorder(vec![EventSpec::new("cycles", 0, 0), EventSpec::new("cpu/instructions/", 0, 1)]);
    for (event, address, period) in [(0, HASH, 300), (0, MIX, 100), (1, HASH, 150), (1, MIX, 300), (1, MAIN, 50)] {
        recorder.sample(&SampleSpec { event, period, ..sample(address) });
    }
    let sandbox = sandbox(&recorder.file());
    let apart = ["75.00% [.] hash", "25.00% [.] mix", "60.00% [.] mix", "30.00% [.] hash", "10.00% [.] main"];
    assert_eq!(rows(&sandbox, "-s sym"), apart);
    let together = ["75.00% 30.00% [.] hash", "25.00% 60.00% [.] mix", "0.00% 10.00% [.] main"];
    assert_eq!(rows(&sandbox, "-s sym --group"), together);
    assert_eq!(rows(&sandbox, "-s sym --group --group-sort-idx 1 --percent-limit 20"), [together[1], together[0]]);
    let ratios = ["75.00% 30.00% 0.50 [.] hash", "25.00% 60.00% 3.00 [.] mix", "0.00% 10.00% N/A [.] main"];
    assert_eq!(rows(&sandbox, "-s sym --ratio instructions/cycles"), ratios);
    assert_eq!(rows(&sandbox, "-s ratio,sym --ratio cpu/instructions//cycles"), [ratios[1], ratios[0], ratios[2]]);
}

#[test]
fn latency_divides_a_period_among_the_running_threads() {
    const CONTEXT_SWITCH: u32 = 26;
    const SWITCH: u32 = 14;
    const OUT: u16 = 1 << 13;
    let events = || vec![EventSpec { flags: vec![CONTEXT_SWITCH], ..EventSpec::cpu_clock() }];
    let mut parallel = recorder(events());
    let (switch_in, switch_out) = (parallel.fields(), parallel.fields());
    parallel.side(SWITCH, 0, (PID, 8), switch_in).sample(&sample(HASH)).sample(&sample(HASH)).sample(&sample(HASH));
    parallel.side(SWITCH, OUT, (PID, 8), switch_out).sample(&sample(MIX)).sample(&sample(MIX));
    let parallel = sandbox(&parallel.file());
    assert_eq!(rows(&parallel, "-s sym"), ["60.00% 42.86% [.] hash", "40.00% 57.14% [.] mix"]);
    assert_eq!(rows(&parallel, "--latency -s parallelism"), ["57.14% 40.00% 1", "42.86% 60.00% 2"]);
    let alone = sandbox(&recorder(events()).sample(&sample(MIX)).file());
    assert_eq!(rows(&alone, "-s sym"), ["100.00% [.] mix"]);
}

#[test]
fn binaries_with_one_base_name_part_with_verbose() {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock()]);
    recorder.map(PID, 0x1000..0x2000, 0, b"/old/lib.so", &[]).map(PID, 0x2000..0x3000, 0, b"/new/lib.so", &[]);
    let sandbox = sandbox(&recorder.sample(&sample(0x1010)).sample(&sample(0x2010)).file());
    assert_eq!(rows(&sandbox, "-s dso"), ["100.00% lib.so"]);
    assert_eq!(rows(&sandbox, "-s dso -v"), ["50.00% /new/lib.so", "50.00% /old/lib.so"]);
}
