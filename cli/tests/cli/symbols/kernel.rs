//! The kernel's and its modules' names.

use super::programs::*;
use crate::support::Sandbox;

const MODULE: u64 = 0xffff_ffff_c000_0000;

fn kallsyms(text: u64) -> String {
    let lines = [(0, "T _text"), (0x100, "t alias"), (0x100, "T schedule"), (0x180, "r constant"), (0x200, "T last")];
    let kernel = lines.map(|(offset, rest)| format!("{:x} {rest}\n", text + offset)).concat();
    kernel + &format!("{:x} t read_block\t[my_fs]\n", MODULE + 0x40)
}

fn sandbox_with_module() -> Sandbox {
    let mut recorder = kernel_recorder(KERNEL_ID);
    recorder.kernel_map(MODULE..MODULE + 0x4000, b"/lib/modules/my-fs.ko.xz");
    Sandbox::with_recording(&sample(recorder, &[KERNEL + 0x190, KERNEL + 0x3000, MODULE + 0x50]).file())
}

#[test]
fn a_list_from_another_boot_is_shifted_and_names_no_module() {
    let sandbox = sandbox_with_module();
    sandbox.write("same", kallsyms(KERNEL));
    sandbox.write("saved", format!("\u{feff}{}", kallsyms(KERNEL).replace('\n', "\r\n")));
    sandbox.write("other", kallsyms(KERNEL - 0x1900_0000));
    assert_eq!(names(&sandbox, "--kallsyms same"), ["schedule", "[unknown]", "read_block"]);
    assert_eq!(names(&sandbox, "--kallsyms saved"), ["schedule", "[unknown]", "read_block"]);
    assert_eq!(names(&sandbox, "--kallsyms other"), ["schedule", "[unknown]", "[unknown]"]);
}

#[test]
fn a_list_that_cannot_be_right_is_refused_with_a_note() {
    let sandbox = sandbox_with_module();
    for (text, reason) in [
        ("0000000000000000 T _text\n0000000000000000 T schedule\n".into(), "as root"),
        (kallsyms(KERNEL).replace("_text", "_start"), "does not fit"),
        (kallsyms(KERNEL + 8), "does not fit"),
    ] {
        sandbox.write("list", text);
        let (names, notes) = names_and_notes(&sandbox, "--kallsyms list");
        assert!(names == ["[unknown]"; 3] && notes.contains(reason), "{names:?} {notes}");
    }
}

#[test]
fn a_cached_list_is_used_only_for_its_own_build() {
    let sandbox = sandbox_with_module();
    sandbox.write("list", kallsyms(KERNEL));
    cache_file(&sandbox, "wrong", "list", ("[kernel.kallsyms]", &"7".repeat(40), "kallsyms"));
    assert_eq!(names(&sandbox, "--symbols-from wrong")[0], "[unknown]");
    cache_file(&sandbox, ".debug", "list", ("[kernel.kallsyms]", KERNEL_ID, "kallsyms"));
    assert_eq!(names(&sandbox, "")[0], "schedule");
}

#[test]
fn an_image_is_shifted_by_its_reference_symbol() {
    let sandbox = Sandbox::new();
    let image =
        Program::build(&sandbox, "image", "k.c", "void schedule(void) {} int main() {}", "-Wl,--defsym=_text=0");
    let addresses = [KERNEL + image.linked("schedule")];
    sandbox.write("perf.data", sample(kernel_recorder(&image.id), &addresses).file());
    assert_eq!(names(&sandbox, "--vmlinux image"), ["schedule"]);
    assert_eq!(names(&sandbox, "--symbols-from image"), ["schedule"]);
    sandbox.write("perf.data", sample(kernel_recorder(KERNEL_ID), &addresses).file());
    let (names, notes) = names_and_notes(&sandbox, "--vmlinux image");
    assert!(names == ["[unknown]"] && notes.contains("not the recorded kernel's build"), "{notes}");
}

/// The kernel lays a module's code sections out in order, and resizes a `.plt`. perf starts each at zero.
#[test]
fn a_module_is_placed_as_the_kernel_places_it() {
    let function = |section, name| {
        format!(".section {section}, \"ax\"\n.balign 64\n.type {name}, %function\n{name}: .skip 64\n.size {name}, 64\n")
    };
    for (second_section, expected) in
        [(".text.unlikely", ["hot", "rare", "last"]), (".plt", ["hot", "[unknown]", "[unknown]"])]
    {
        let sandbox = Sandbox::new();
        let sections = [(".text", "hot"), (".init.text", "setup"), (second_section, "rare"), (".exit.text", "last")];
        let id: String = id_bytes(KERNEL_ID).iter().map(|byte| format!(".byte {byte}\n")).collect();
        let note = format!(".section .note.gnu.build-id, \"a\", %note\n.long 4, 20, 3\n.asciz \"GNU\"\n{id}");
        sandbox.write("m.s", sections.map(|(section, name)| function(section, name)).concat() + &note);
        shell(&sandbox, "cc -c m.s; mkdir lib; xz <m.o >lib/m.ko.xz");
        let mut recorder = recorder();
        recorder.kernel_map(MODULE..MODULE + 0x4000, b"/lib/modules/m.ko.xz");
        list_kernel_id(&mut recorder, "/lib/modules/m.ko.xz", KERNEL_ID);
        sandbox.write("perf.data", sample(recorder, &[MODULE, MODULE + 64, MODULE + 128]).file());
        assert_eq!(names(&sandbox, "--symbols-from lib"), expected);
    }
}

#[test]
fn generated_code_is_named_by_its_record() {
    let mut recorder = kernel_recorder(KERNEL_ID);
    let body = recorder.fields().u64(MODULE).u32(0x80).u16(1).u16(0).padded(b"bpf_prog_0123_filter");
    recorder.side(17, 0, (0, 0), body);
    let sandbox = Sandbox::with_recording(&sample(recorder, &[MODULE + 0x7f, MODULE + 0x80]).file());
    assert_eq!(names(&sandbox, ""), ["bpf_prog_0123_filter", "[unknown]"]);
}

#[test]
fn a_named_list_is_unverified_unless_the_recording_bears_it_out() {
    let sandbox = sandbox_with_module();
    for (end, is_verified) in [(0x10_0000, true), (0x20_0000, false)] {
        sandbox.write("list", kallsyms(KERNEL) + &format!("{:x} T _etext\n", KERNEL + end));
        let (names, notes) = names_and_notes(&sandbox, "--kallsyms list");
        assert!(names[0] == "schedule" && notes.contains("unverified") != is_verified, "{names:?} {notes}");
    }
    assert_eq!(names(&sandbox, "--kallsyms /proc/kallsyms")[0], "[unknown]");
}
