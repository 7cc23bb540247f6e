//! Input past the limits in `docs/limits.md`.

use perfdig_testdata::{EventSpec, Recorder, SampleSpec};

use super::{assert_says, run};
use crate::support::Sandbox;

/// One zstd frame of `start`, and then 128 KB of `byte` for each 4 bytes: 500 MB in all.
fn bomb(start: &[u8], byte: u8) -> Vec<u8> {
    let mut frame = b"\x28\xb5\x2f\xfd\x00\x50".to_vec();
    frame.extend(&((start.len() as u32) << 3).to_le_bytes()[..3]);
    frame.extend(start);
    frame.extend([0x02, 0x00, 0x10, byte].repeat(4000));
    frame
}

#[test]
fn a_decompression_bomb_is_stopped() {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock()]);
    recorder.sample(&SampleSpec::user(7, &[0x1000]));
    let sandbox = Sandbox::new();
    sandbox.write("wrapped", bomb(&recorder.file(), 0));
    assert_says(&run(&sandbox, "info -i wrapped"), 1, "past the size limit");
    sandbox.write("line", bomb(b"main;work 1\nmain;rest 1\n", b'a'));
    assert_says(&run(&sandbox, "info -i line"), 1, "line 3 is past the size limit");
    recorder.plain(81, 0, recorder.fields().raw(&bomb(&[], 0)));
    sandbox.write("inside", recorder.file());
    assert_says(&run(&sandbox, "script -i inside"), 0, "past the size limit");
}

#[test]
fn deep_nesting_in_a_flag_is_refused() {
    let sandbox = Sandbox::with_recording(&super::fixture("recordings/sched.data"));
    let nested = |inside: &str| format!("{}{inside}{}", "(".repeat(20_000), ")".repeat(20_000));
    assert_says(&sandbox.run(&["script", "--filter", &nested("pid == 1")]), 2, "nests more than");
    assert_says(&sandbox.run(&["script", "--focus", &nested("main")]), 2, "nested");
    for sql in [format!("SELECT {} FROM samples", nested("1")), format!("SELECT 1{} FROM samples", "+1".repeat(50_000))]
    {
        assert_says(&sandbox.run(&["query", &sql]), 2, "limit");
    }
}

#[test]
fn a_name_that_would_demangle_without_end_stays_as_it_is() {
    let deep = [format!("_Z1fI{}iEv", "P".repeat(100_000)), format!("_RINvC1a1f{}uE", "R".repeat(100_000))];
    // Each template argument refers twice to the one before, so the text doubles forty times.
    let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars();
    let doubling: String = digits.skip(1).map(|last| format!("S0_IS{last}_S{last}_E")).collect();
    for name in deep.into_iter().chain([format!("_Z1fI1aIiE{doubling}Evv")]) {
        let demangled = perfdig_symbolizer::demangle(&name);
        assert!(demangled.is_none_or(|text| text.len() <= 1 << 20), "{}", &name[..20]);
    }
}

#[test]
fn periods_that_no_counter_reaches_are_called_damage() {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock()]);
    recorder.sample(&SampleSpec { period: 1 << 63, ..SampleSpec::user(7, &[0x1010]) });
    assert_says(&run(&Sandbox::with_recording(&recorder.file()), "report"), 0, "some are damaged");
}

#[test]
fn too_many_events_or_frames_are_refused() {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock(); 10_001]);
    recorder.sample(&SampleSpec::user(7, &[0x1010]));
    let sandbox = Sandbox::with_recording(&recorder.file());
    assert_says(&run(&sandbox, "script"), 1, "past the limit of 10000 events");
    sandbox.write("deep", format!("{}leaf 1\n", "caller;".repeat(1 << 16)));
    assert_says(&run(&sandbox, "report -i deep"), 1, "line 1 is past the limit of 65536 frames");
}
