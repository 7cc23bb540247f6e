//! Bundles and recordings that are damaged, or name what they should not.

use super::{recorded, run};
use crate::support::Sandbox;
use crate::symbols::programs::*;

/// Unzips `run.perfdig`, runs `edit` on its members, and zips them up again.
fn rezip(sandbox: &Sandbox, edit: &str) {
    shell(
        sandbox,
        &format!("unzip -q run.perfdig -d parts; rm run.perfdig; cd parts; {edit}; zip -qr9 ../run.perfdig ."),
    );
}

#[test]
fn only_verified_binaries_are_packed() {
    let sandbox = Sandbox::new();
    let secret = sandbox.write("secret", "a password");
    let program = Program::with_function(&sandbox, "app", "work", "");
    for (path, id) in [(&secret, ""), (&secret, &*program.id), (&program.path, ""), (&program.path, KERNEL_ID)] {
        let mut recorder = on_this_machine();
        program.map(&mut recorder, path.to_str().unwrap(), id);
        recorder.jit_map(PID, 0x1000..0x2000);
        sandbox.write(format!("perf-{PID}.map"), "a password");
        sandbox.write("perf.data", sample(recorder, &[program.address("work"), 0x1000]).file());
        run(&sandbox, "bundle create -o run.perfdig");
        assert_eq!(shell(&sandbox, "unzip -Z1 run.perfdig"), "manifest.json\nperf.data\n", "{path:?} {id}");
    }
}

#[test]
fn a_damaged_member_costs_only_its_names() {
    let (sandbox, program) = recorded("");
    let mut recorder = program.local_recording("work");
    recorder.jit_map(PID, 0x1000..0x2000);
    sandbox.write("perf.data", sample(recorder, &[0x1000]).file());
    sandbox.write(format!("perf-{PID}.map"), "1000 10 compiled\n");
    run(&sandbox, "bundle create -o run.perfdig");
    shell(&sandbox, "rm -r bin *.map; LC_ALL=C sed -i 's/work/wOrk/g' run.perfdig");
    let (names, notes) = names_and_notes(&sandbox, "-i run.perfdig");
    assert!(names == ["[unknown]", "compiled"] && notes.contains("checksum"), "{names:?} {notes}");
    assert_eq!(run(&sandbox, "bundle list run.perfdig").matches(" damaged ").count(), 1);
    shell(&sandbox, "LC_ALL=C sed -i 's/cpu-clock/cpu-clack/' run.perfdig");
    assert!(names_and_notes(&sandbox, "-i run.perfdig").1.contains("the recording in the bundle is damaged"));
    let merged = sandbox.run(&["bundle", "merge", "run.perfdig", "-o", "merged.perfdig"]);
    assert!(merged.status == Some(1) && !sandbox.path("merged.perfdig").exists(), "{}", merged.stderr);
}

#[test]
fn a_member_that_expands_too_far_is_refused() {
    let (sandbox, _) = recorded("");
    run(&sandbox, "bundle create -z -o run.perfdig");
    let mut bytes = std::fs::read(sandbox.path("run.perfdig")).unwrap();
    // The binary's entry is the last in the central directory, and has its size 24 bytes in.
    let entry = bytes.windows(4).rposition(|mark| mark == b"PK\x01\x02").unwrap();
    bytes[entry + 24..entry + 28].copy_from_slice(&(3u32 << 30).to_le_bytes());
    sandbox.write("run.perfdig", bytes);
    let (names, notes) = names_and_notes(&sandbox, "-i run.perfdig");
    assert!(names == ["[unknown]"] && notes.contains("size limit"), "{names:?} {notes}");
}

#[test]
fn what_is_not_a_whole_bundle_of_a_known_version_is_an_error() {
    for (edit, cut, cause) in [
        ("sed -i 's/\"version\": 1/\"version\": 2/' manifest.json", "true", "newer perfdig"),
        ("rm manifest.json", "true", "not a bundle"),
        ("true", "truncate -s 900 run.perfdig", "cut off"),
    ] {
        let (sandbox, _) = recorded("");
        run(&sandbox, "bundle create -o run.perfdig");
        rezip(&sandbox, edit);
        shell(&sandbox, cut);
        let report = sandbox.run(&["report", "-i", "run.perfdig"]);
        assert!(report.status == Some(1) && report.stderr.contains(cause), "{edit}: {}", report.stderr);
    }
}

#[test]
fn extract_stays_inside_its_folder() {
    let (sandbox, _) = recorded("");
    run(&sandbox, "bundle create -o run.perfdig");
    rezip(&sandbox, r#"sed -i 's|"/.*/bin/app"|"/../../outside/app"|' manifest.json"#);
    run(&sandbox, "bundle extract run.perfdig -o a/b");
    assert!(sandbox.path("a/b/outside/app").is_dir() && !sandbox.path("outside").exists());
    shell(&sandbox, "mkdir linked elsewhere; ln -s ../elsewhere linked/outside");
    assert_eq!(sandbox.run(&["bundle", "extract", "run.perfdig", "-o", "linked"]).status, Some(1));
    assert_eq!(shell(&sandbox, "ls elsewhere"), "");
}

#[test]
fn a_failed_create_leaves_what_was_there() {
    let (sandbox, _) = recorded("");
    sandbox.write("out/run.perfdig", "earlier");
    let create = format!("{:?} bundle create -o out/run.perfdig", env!("CARGO_BIN_EXE_perfdig"));
    let left = shell(&sandbox, &format!("(trap '' XFSZ; ulimit -f 4; ! {create}); ls -A out; cat out/*"));
    assert_eq!(left, "run.perfdig\nearlier");
}

#[test]
fn extract_needs_a_folder() {
    let outcome = Sandbox::new().run(&["bundle", "extract", "run.perfdig", "-o", "-"]);
    assert!(outcome.status == Some(2) && outcome.stderr.contains("name a folder"), "{}", outcome.stderr);
}
