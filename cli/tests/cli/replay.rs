//! Threads and maps over time. The expected lines follow from the order of the made-up records.

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, context, field, mode};

use crate::support::{Sandbox, data_lines};

const KERNEL: u64 = 0xffff_ffff_8100_0000;

fn recorder() -> Recorder {
    Recorder::new(vec![EventSpec::cpu_clock()])
}

fn script(recorder: &Recorder, args: &[&str]) -> Vec<String> {
    data_lines(&Sandbox::with_recording(&recorder.file()).stdout(&[&["script", "-F"], args].concat()))
}

fn at(pid: i32, address: u64) -> SampleSpec {
    SampleSpec::user(pid, &[address])
}

fn in_mode(mode: u16, address: u64) -> SampleSpec {
    SampleSpec { mode, ..at(7, address) }
}

#[test]
fn a_new_map_splits_the_old_one_which_keeps_its_offsets() {
    let mut recorder = recorder();
    recorder.map(7, 0x1000..0x9000, 0x20000, b"/old", &[]).sample(&at(7, 0x4100));
    recorder.map(7, 0x4000..0x5000, 0, b"/new", &[]);
    for address in [0x3fff, 0x4100, 0x5000, 0x9000] {
        recorder.sample(&at(7, address));
    }
    let expected = ["4100 (/old+0x23100)", "3fff (/old+0x22fff)", "4100 (/new+0x100)", "5000 (/old+0x24000)"];
    let lines = script(&recorder, &["ip,dsoff"]);
    assert_eq!(lines[..4], expected);
    assert!(lines[4].starts_with("9000 ([unknown]"), "{}", lines[4]);
}

#[test]
fn a_child_inherits_name_and_maps_and_then_goes_its_own_way() {
    let mut recorder = recorder();
    recorder.comm(7, 7, b"shell").map(7, 0x1000..0x2000, 0, b"/shell", &[]).fork((7, 7), (8, 8)).fork((7, 7), (7, 9));
    recorder.sample(&at(8, 0x1000));
    recorder.comm(8, 8, b"tool").map(8, 0x1000..0x2000, 0, b"/tool", &[]);
    recorder.sample(&at(8, 0x1000)).sample(&at(7, 0x1000)).sample(&SampleSpec { tid: 9, ..at(7, 0x1000) });
    recorder.exit(8, 8).sample(&at(8, 0x1000));
    recorder.fork((7, 7), (8, 8)).sample(&at(8, 0x1000));
    let expected = [("shell", 8), ("tool", 8), ("shell", 7), ("shell", 9), ("tool", 8), ("shell", 8)];
    let expected = expected.map(|(name, tid)| format!("{name} {tid} 1000 (/{name})"));
    assert_eq!(script(&recorder, &["comm,tid,ip,dso"]), expected);
}

#[test]
fn a_sample_sees_a_map_that_is_older_but_later_in_the_file() {
    let mut recorder = recorder();
    recorder.time = 2000;
    recorder.sample(&at(7, 0x1000)).round();
    recorder.time = 1000;
    recorder.map(7, 0x1000..0x2000, 0, b"/early", &[]).round();
    assert_eq!(script(&recorder, &["ip,dso"]), ["1000 (/early)"]);
}

#[test]
fn a_first_name_reaches_back_in_reports_but_not_in_script() {
    let mut recorder = recorder();
    recorder.sample(&at(7, 1)).comm(7, 7, b"late").sample(&at(7, 1));
    assert_eq!(script(&recorder, &["comm"]), [":7", "late"]);
    let report = Sandbox::with_recording(&recorder.file()).stdout(&["report", "--stdio", "-n", "--sort", "comm"]);
    assert_eq!(data_lines(&report), ["100.00% 2 late"]);
}

#[test]
fn the_mode_picks_the_kernel_its_modules_and_its_generated_code() {
    let (module, program) = (KERNEL + 0x80_0000, KERNEL + 0x4000_0000);
    let mut recorder = recorder();
    recorder.kernel_map(KERNEL..KERNEL + 0x100_0000, b"[kernel.kallsyms]_text");
    recorder.kernel_map(module..module + 0x1000, b"/lib/modules/snd-hda.ko.zst");
    let symbol =
        |recorder: &Recorder, flags| recorder.fields().u64(program).u32(64).u16(1).u16(flags).padded(b"bpf_prog_f");
    recorder.side(17, 0, (7, 7), symbol(&recorder, 0));
    for address in [KERNEL + 8, module + 8, program + 8] {
        recorder.sample(&in_mode(mode::KERNEL, address));
    }
    recorder.side(17, 0, (7, 7), symbol(&recorder, 1));
    recorder.sample(&in_mode(mode::KERNEL, program + 8)).sample(&in_mode(mode::USER, KERNEL + 8));
    let report = Sandbox::with_recording(&recorder.file()).stdout(&["report", "--stdio", "-n", "--sort", "dso"]);
    let mut rows = data_lines(&report);
    rows.sort();
    assert_eq!(rows, ["20.00% 1 [kernel.kallsyms]", "20.00% 1 [snd_hda]", "20.00% 1 bpf_prog_f", "40.00% 2 [unknown]"]);
    assert!(script(&recorder, &["ip,sym"])[2].ends_with(" bpf_prog_f"));
}

#[test]
fn guest_samples_are_hidden_but_counted_until_asked_for() {
    let mut recorder = recorder();
    let guest_map =
        recorder.fields().i32(7).i32(0).words(&[KERNEL, 0x1000, KERNEL]).padded(b"[guest.kernel.kallsyms]_text");
    recorder
        .side(1, mode::GUEST_KERNEL, (7, 7), guest_map)
        .map(7, 0x1000..0x2000, 0, b"/qemu", &[])
        .sample(&at(7, 0x1000));
    (0..3).for_each(|_| _ = recorder.sample(&in_mode(mode::GUEST_KERNEL, KERNEL + 0x110)));
    let sandbox = Sandbox::with_recording(&recorder.file());
    let hidden = sandbox.run(&["report", "--stdio", "--sort", "dso"]);
    assert_eq!(data_lines(&hidden.stdout), ["25.00% qemu"]);
    assert!(hidden.stderr.contains("3 samples from virtual machines"), "{}", hidden.stderr);
    sandbox.write("guest.txt", format!("{KERNEL:x} T _text\n{:x} T guest_idle\n", KERNEL + 0x100));
    let shown = sandbox.stdout(&["report", "--stdio", "--sort", "dso,sym", "--guestkallsyms", "guest.txt"]);
    assert_eq!(data_lines(&shown)[0], "75.00% [guest.kernel.kallsyms] [g] guest_idle");
}

#[test]
fn a_leader_s_sample_gives_each_member_its_growth() {
    let events = [EventSpec::cpu_clock(), EventSpec::new("page-faults", 1, 2)];
    let mut recorder = Recorder::new(events.map(|event| event.with(field::READ)).into());
    for (clock, faults) in [(100, 4), (250, 4), (300, 9)] {
        recorder.sample(&SampleSpec { counters: vec![(0, clock), (1, faults)], ..at(7, 1) });
    }
    let expected = ["100 cpu-clock:", "4 page-faults:", "150 cpu-clock:", "50 cpu-clock:", "5 page-faults:"];
    assert_eq!(script(&recorder, &["period,event"]), expected);
}

#[test]
fn a_call_that_ends_a_function_is_credited_to_that_function() {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)]);
    recorder.jit_map(7, 0x1000..0x2000).sample(&SampleSpec::user(7, &[0x1100, 0x1100]));
    let sandbox = Sandbox::with_recording(&recorder.file());
    sandbox.write("perf-7.map", "1000 100 calls_last\n1100 100 next\n");
    assert_eq!(
        data_lines(&sandbox.stdout(&["script", "-F", "ip,sym,symoff"])),
        ["1100 next+0x0", "1100 calls_last+0x100"]
    );
}

#[test]
fn an_off_cpu_sample_takes_its_values_from_its_payload() {
    let mut recorder = Recorder::new(vec![EventSpec::new("offcpu-time", 1, 10).with(field::RAW)]);
    let raw = recorder.fields().i32(7).i32(8).words(&[5000, 3, context::USER, 0x1010, 0x1020, 0]).bytes;
    recorder.map(7, 0x1000..0x2000, 0, b"/sleeper", &[]).sample(&SampleSpec { raw, ..in_mode(mode::KERNEL, KERNEL) });
    assert_eq!(script(&recorder, &["tid,period,ip,dso", "-G"]), ["8 5000 1010 (/sleeper)"]);
}
