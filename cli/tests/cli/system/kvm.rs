//! `perfdig kvm`.

use perfdig_testdata::TracepointSpec;

use super::{Tracer, assert_agrees, assert_says, rows};
use crate::support::data_lines;

const EXIT: usize = 0;
const ENTRY: usize = 1;
const MMIO: usize = 2;
const PORT: usize = 3;

fn entry() -> TracepointSpec {
    TracepointSpec::new("kvm:kvm_entry", "vcpu_id")
}

/// Two virtual CPUs, with the numbers that `isa` has for a halt, a fault of the guest's memory, and a port.
fn guest(isa: i64, [halt, fault, port]: [i64; 3]) -> Tracer {
    let print = r#""vcpu %u reason %s rip 0x%lx", 0, (REC->isa == 1) ? __print_symbolic(REC->exit_reason & 0xffff, { 12, "HLT" }, { 30, "IO_INSTRUCTION" }, { 49, "EPT_MISCONFIG" }) : __print_symbolic(REC->exit_reason, { 0x078, "hlt" }, { 0x07b, "io" }, { 0x400, "npf" }), 0"#;
    let devices = [TracepointSpec::new("kvm:kvm_mmio", "type,gpa"), TracepointSpec::new("kvm:kvm_pio", "rw,port")];
    let mut tracer = Tracer::new(
        "x86_64",
        &[[TracepointSpec::new("kvm:kvm_exit", "exit_reason,isa").printing(print), entry()], devices].concat(),
    );
    let vendor = if isa == 1 { "GenuineIntel,6,85,4" } else { "AuthenticAMD,25,1,1" };
    tracer.recorder.processor(vendor);
    tracer.hit(0, 7, ENTRY, &[0]).hit(1, 8, ENTRY, &[1]).hit(10, 8, EXIT, &[halt, isa]);
    tracer.hit(20, 7, EXIT, &[fault, isa]).hit(22, 7, MMIO, &[2, 0xfee0]).hit(27, 7, ENTRY, &[0]);
    tracer.hit(30, 7, EXIT, &[fault, isa]).hit(31, 7, MMIO, &[0, 0xfee4]).hit(39, 7, MMIO, &[1, 0xfee4]).hit(
        41,
        7,
        ENTRY,
        &[0],
    );
    tracer.hit(50, 7, EXIT, &[fault, isa]).hit(51, 7, MMIO, &[2, 0xfee0]).hit(54, 7, ENTRY, &[0]);
    tracer.hit(60, 7, EXIT, &[port, isa]).hit(62, 7, PORT, &[1, 0x3f8]).hit(95, 7, ENTRY, &[0]);
    tracer.hit(900, 8, ENTRY, &[1]).hit(910, 8, EXIT, &[halt, isa]).hit(1410, 8, ENTRY, &[1]);
    tracer
}

#[test]
fn exits_are_timed_and_named_as_in_perf() {
    let flags = ["", " -k time", " --event mmio", " --event ioport -p 7"];
    let commands = flags.map(|flags| format!("kvm -i perf.data stat report --stdio{flags}"));
    let commands = commands.each_ref().map(String::as_str);
    assert_agrees("kvm-intel", &guest(1, [12, 49, 30]).sandbox(), &commands, data_lines);
    assert_agrees("kvm-amd", &guest(2, [0x78, 0x400, 0x7b]).sandbox(), &commands[..1], data_lines);
}

#[test]
fn an_arm64_trap_goes_by_its_class() {
    let print = r#""%s: HSR_EC: 0x%04x (%s), PC: 0x0", __print_symbolic(REC->ret, {0, "IRQ"}, {2, "TRAP"}), REC->esr_ec, __print_symbolic(REC->esr_ec, {1, "WFx"})"#;
    let mut tracer =
        Tracer::new("aarch64", &[TracepointSpec::new("kvm:kvm_exit", "ret,esr_ec").printing(print), entry()]);
    for (time, reason) in [(0, [2, 1]), (100, [0, 0]), (200, [0, 1])] {
        tracer.hit(time, 7, EXIT, &reason).hit(time + 5, 7, ENTRY, &[0]);
    }
    assert_eq!(rows(&tracer.sandbox(), "kvm stat report", "reason count"), ["IRQ 2", "WFx 1"]);
}

/// An instruction emulator can make both accesses with no exit between them.
#[test]
fn a_read_is_not_timed_from_an_earlier_write() {
    let mut tracer = guest(1, [12, 49, 30]);
    tracer.hit(2000, 7, MMIO, &[2, 0xa000]).hit(2900, 7, MMIO, &[1, 0xb000]).hit(3000, 7, ENTRY, &[0]);
    let found = rows(&tracer.sandbox(), "kvm stat report --event mmio --time 2.002,", "reason total_ns");
    assert_eq!(found, ["0xa000:W 1000000"]);
}

#[test]
fn an_exit_before_lost_records_is_left_out() {
    let mut tracer = guest(1, [12, 49, 30]);
    let sandbox = tracer.hit(2000, 7, EXIT, &[30, 1]).lose_records().hit(900_000, 7, ENTRY, &[0]).sandbox();
    let wanted = ["HLT 1390000", "IO_INSTRUCTION 35000", "EPT_MISCONFIG 22000"];
    assert_eq!(rows(&sandbox, "kvm stat report -k time", "reason total_ns"), wanted);
    assert_eq!(rows(&sandbox, "kvm stat report --vcpu 1", "reason min_ns"), ["HLT 500000"]);
    assert_says(&sandbox, "kvm stat report", 0, "1 exit had no recorded entry");
}
