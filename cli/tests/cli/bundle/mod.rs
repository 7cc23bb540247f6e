//! Bundles give anywhere what the recording machine gave.

mod debuginfod;
mod safety;

use std::os::unix::fs::PermissionsExt;

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};

use crate::support::Sandbox;
use crate::symbols::programs::*;

const SCRIPT: &str = "script -F ip,sym,dso,srcline --inline";

fn run(sandbox: &Sandbox, command: &str) -> String {
    sandbox.stdout(&command.split_whitespace().collect::<Vec<_>>())
}

/// `bin/app` with debug information, and a recording of its function `work`.
fn recorded(flags: &str) -> (Sandbox, Program) {
    let sandbox = Sandbox::new();
    let program = Program::with_function(&sandbox, "bin/app", "work", &format!("-g {flags}"));
    sandbox.write("perf.data", program.local_recording("work").file());
    (sandbox, program)
}

/// Bundles `perf.data`, and opens the bundle with an empty home and another build at the recorded path.
/// Returns a sandbox with only `run.perfdig` in it, and what `script` printed.
#[track_caller]
fn carry(sandbox: &Sandbox, places: &str, flags: &str) -> (Sandbox, String) {
    let commands = [SCRIPT, "report --stdio", "export --to folded -o -"];
    let before = commands.map(|command| run(sandbox, &format!("{command} {places}")));
    run(sandbox, &format!("bundle create -o run.perfdig {places} {flags}"));
    let elsewhere = Sandbox::new();
    std::fs::rename(sandbox.path("run.perfdig"), elsewhere.path("run.perfdig")).unwrap();
    shell(sandbox, "rm -rf ./*");
    Program::with_function(sandbox, "bin/app", "idle", "-g");
    assert_eq!(commands.map(|command| run(&elsewhere, &format!("{command} -i run.perfdig"))), before);
    (elsewhere, before[0].clone())
}

#[test]
fn every_form_of_debug_information_travels() {
    let split =
        "objcopy --only-keep-debug bin/app bin/app.dbg; strip bin/app; objcopy --add-gnu-debuglink=bin/app.dbg bin/app";
    let shared = "cp bin/app bin/twin; dwz -m $PWD/bin/common bin/app bin/twin";
    for (flags, preparation, role) in [
        ("", "true", "binary"),
        ("-Wl,--build-id=none", "true", "binary"),
        ("", split, "debug"),
        ("-Wl,--build-id=none", split, "debug"),
        ("", shared, "debug"),
        ("-gsplit-dwarf", "true", "split-dwarf"),
        ("-gdwarf-4 -gsplit-dwarf", "dwp -e bin/app; rm bin/*.dwo", "split-dwarf"),
    ] {
        let sandbox = Sandbox::new();
        let program = Program::with_function(&sandbox, "bin/app", "work", &format!("-g {flags}"));
        shell(&sandbox, preparation);
        sandbox.write("perf.data", program.local_recording("work").file());
        let (elsewhere, script) = carry(&sandbox, "", "");
        assert!(script.contains("inlined") && script.contains("work.c:2"), "{flags} {preparation}: {script}");
        assert!(run(&elsewhere, "bundle list run.perfdig").contains(&format!("\n{role} ")), "{flags} {preparation}");
    }
}

#[test]
fn kernel_and_jit_names_travel_in_every_container() {
    let mut recorder = kernel_recorder(KERNEL_ID);
    recorder.jit_map(PID, 0x1000..0x2000);
    let recorder = sample(recorder, &[0x1000, KERNEL + 0x100]);
    let file = |bytes| vec![("perf.data".to_owned(), bytes)];
    let folder = recorder.directory(2).into_iter().map(|(name, bytes)| (format!("perf.data/{name}"), bytes)).collect();
    for (files, flags) in [(file(recorder.file()), "-z"), (file(recorder.pipe()), ""), (folder, "")] {
        let sandbox = Sandbox::new();
        files.into_iter().for_each(|(name, bytes)| drop(sandbox.write(name, bytes)));
        sandbox.write(format!("perf-{PID}.map"), "1000 10 compiled\n");
        sandbox.write("list", format!("{KERNEL:x} T _text\n{:x} T schedule\n", KERNEL + 0x100));
        let (_, script) = carry(&sandbox, "--kallsyms list", flags);
        assert!(script.contains("compiled") && script.contains("schedule"), "{script}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn stack_dumps_unwind_from_a_bundle_without_debug_information() {
    let sandbox = Sandbox::new();
    let program = Program::with_function(&sandbox, "bin/app", "work", "-g -fno-asynchronous-unwind-tables");
    let event = EventSpec::cpu_clock().with(field::CALLCHAIN | field::REGS_USER | field::STACK_USER);
    // The stack pointer and the instruction pointer; bit 22 leaves user frames out of the call chain.
    let mut recorder =
        Recorder::new(vec![EventSpec { register_mask: 0x180, stack_size: 64, flags: vec![22], ..event }]);
    program.map(&mut recorder, "/opt/made-up/app", &program.id);
    let (work, stack) = (program.address("work"), (program.address("main") + 5).to_le_bytes().to_vec());
    let dump =
        SampleSpec { registers: vec![0x7000, work], stack, callchain: Vec::new(), ..SampleSpec::user(PID, &[work]) };
    sandbox.write("perf.data", recorder.sample(&dump).file());
    run(&sandbox, "bundle create --symbols-from bin --no-debug-info -o small.perfdig");
    let script = run(&sandbox, &format!("{SCRIPT} -i small.perfdig"));
    assert!(script.contains(" work ") && script.contains(" main ") && !script.contains("work.c"), "{script}");
    let complaints = shell(
        &sandbox,
        "unzip -p small.perfdig '*/binary' >small; chmod +x small; ./small; readelf -aW small 2>&1 >/dev/null",
    );
    assert_eq!(complaints, "");
    assert!(carry(&sandbox, "--symbols-from bin", "").1.contains(" main "));
}

#[test]
fn a_bundle_is_a_private_zip_and_create_tells_what_it_lacks() {
    let (sandbox, program) = recorded("");
    let mut recorder = program.local_recording("work");
    recorder.map(PID, 0x1000..0x2000, 0, b"/opt/made-up/gone.so", &[1; 20]);
    sandbox.write("perf.data", sample(recorder, &[0x1000; 3]).file());
    let summary = crate::support::data_lines(&run(&sandbox, "bundle create -o run.perfdig"));
    assert!(summary[1].starts_with("25.0 ") && summary[1].ends_with("bin/app binary"), "{summary:?}");
    assert!(summary[2].starts_with("75.0 0 /opt/made-up/gone.so NOT FOUND"), "{summary:?}");
    assert_eq!(sandbox.path("run.perfdig").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let members = shell(&sandbox, "unzip -tq run.perfdig >/dev/null; unzip -Z1 run.perfdig");
    assert_eq!(members, format!("manifest.json\nperf.data\nsymbols/{}/binary\n", program.id));
}

#[test]
fn sources_are_packed_only_on_request() {
    let (sandbox, _) = recorded("");
    run(&sandbox, "bundle create -o plain.perfdig");
    assert!(!run(&sandbox, "bundle list plain.perfdig").contains("sources"));
    for input in ["-i perf.data", "-i bin --no-recording"] {
        run(&sandbox, &format!("bundle create {input} --sources -o run.perfdig"));
        run(&sandbox, "bundle extract run.perfdig -o out");
        shell(&sandbox, "cmp src/work.c out/sources/$PWD/src/work.c; rm -r out");
    }
}

#[test]
fn symbols_of_a_build_serve_later_recordings_and_merge_once_each() {
    let sandbox = Sandbox::new();
    let [first, second] =
        [("v1/app", "work"), ("v2/app", "idle")].map(|(path, name)| Program::with_function(&sandbox, path, name, ""));
    run(&sandbox, "bundle create --no-recording -i v1 -o v1.perfdig");
    cache_file(&sandbox, "cache", "v1/app", ("/opt/app", &first.id, "elf"));
    cache_file(&sandbox, "cache", "v2/app", ("/opt/app", &second.id, "elf"));
    shell(&sandbox, "strip cache/opt/app/*/elf -K idle; tar cjf both.tar.bz2 -C cache .; rm -r v1 v2");
    run(&sandbox, "bundle merge both.tar.bz2 v1.perfdig -o all.perfdig");
    assert_eq!(run(&sandbox, "bundle list all.perfdig --format csv").lines().count(), 3);
    for (program, name) in [(first, "work"), (second, "idle")] {
        sandbox.write("perf.data", program.recording(&[program.address(name)]).file());
        assert_eq!(names(&sandbox, "--symbols-from all.perfdig"), [name]);
    }
    let as_input = sandbox.run(&["report", "-i", "all.perfdig"]);
    assert!(as_input.status == Some(1) && as_input.stderr.contains("--symbols-from"), "{}", as_input.stderr);
}

#[test]
fn perf_uses_an_extracted_bundle() {
    let (sandbox, program) = recorded("");
    sandbox.write("perf.data", program.recording(&[program.address("work")]).file());
    run(&sandbox, "bundle create --symbols-from bin -o run.perfdig");
    run(&sandbox, "bundle extract run.perfdig -o run");
    let script = shell(&sandbox, "rm -r bin; perf --buildid-dir run script -i run/perf.data -F ip,sym");
    assert!(script.contains(" work"), "{script}");
}

#[test]
fn the_result_of_perf_archive_all_opens_as_input() {
    let (sandbox, program) = recorded("");
    sandbox.write("perf.data", program.recording(&[program.address("work")]).file());
    cache_file(&sandbox, "cache", "bin/app", ("/opt/made-up/app", &program.id, "elf"));
    shell(
        &sandbox,
        "tar cjf perf.symbols.tar.bz2 -C cache .; tar cjf all.tar.bz2 perf.data perf.symbols.tar.bz2; rm -r perf.*",
    );
    assert_eq!(names(&sandbox, "-i all.tar.bz2"), ["work"]);
    run(&sandbox, "bundle create -i all.tar.bz2 -o run.perfdig");
    assert_eq!(names(&sandbox, "-i run.perfdig"), ["work"]);
}

#[test]
fn a_version_1_bundle_still_opens() {
    let sandbox = Sandbox::new();
    std::fs::copy(perfdig_testdata::path("bundles/version-1.perfdig"), sandbox.path("perf.data")).unwrap();
    let expected = std::fs::read_to_string(perfdig_testdata::path("bundles/version-1.txt")).unwrap();
    assert_eq!(names(&sandbox, ""), expected.lines().collect::<Vec<_>>());
}
