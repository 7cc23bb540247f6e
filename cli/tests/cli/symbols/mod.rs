//! Names: what each kind of symbol table gives, and which files may give any.

mod kernel;
mod places;
pub mod programs;

use self::programs::{BASE, PID, Program, hex, names, recorder, sample, shell};
use crate::support::{Sandbox, data_lines};

fn names_at(sandbox: &Sandbox, program: &Program, addresses: &[u64]) -> Vec<String> {
    sandbox.write("perf.data", program.recording(addresses).file());
    names(sandbox, "--symbols-from bin")
}

#[test]
fn every_linker_layout_gives_functions_and_plt_stubs() {
    let source = "#include <stdio.h>\n#include <stdlib.h>\nint main(int n, char **v) { return puts(getenv(v[0])); }";
    for flags in ["", "-no-pie", "-fuse-ld=lld", "-Wl,-z,noseparate-code", "-Wl,-z,now", "-Wl,--build-id=md5"] {
        let sandbox = Sandbox::new();
        let program = Program::build(&sandbox, "bin/app", "a.c", source, flags);
        let expected = ["main", "puts@plt", "getenv@plt"];
        assert_eq!(names_at(&sandbox, &program, &expected.map(|name| program.address(name) + 1)), expected, "{flags}");
    }
}

#[test]
fn a_stub_whose_target_has_no_name_goes_by_its_file_offset() {
    let (sandbox, source) = (Sandbox::new(), "int main() {}");
    let program = Program::build(&sandbox, "bin/app", "a.c", source, "-static");
    let section = shell(&sandbox, "strip bin/app; objdump -hw bin/app | grep ' [.]plt '");
    let [address, offset] = [3, 5].map(|column| hex(section.split_whitespace().nth(column).unwrap()));
    assert_eq!(names_at(&sandbox, &program, &[BASE + address]), [format!("offset_{offset:#x}@plt")]);
}

#[test]
fn sizes_and_aliases_follow_perfs_rules() {
    let source = r#"
        .text
        .macro function name, size
        .type \name, %function
        .size \name, \size
        \name:
        .endm
        .globl main, strong, __global, longest_name, short_name, _underscored_and_long
        .weak a_weak_and_long_name
        function main, 16
        .skip 32
        label_first:
        label_last:
        .skip 16
        function a_weak_and_long_name, 16
        function strong, 16
        .skip 16
        function local_and_long_name, 16
        function __global, 16
        .skip 16
        function short_name, 16
        function longest_name, 16
        function _underscored_and_long, 16
        .skip 16
        function outer, 48
        .skip 16
        function inner, 16
        .skip 32
        .section .note.GNU-stack, ""
    "#;
    let sandbox = Sandbox::new();
    let program = Program::build(&sandbox, "bin/app", "a.s", source, "");
    let expected = ["main", "[unknown]", "label_last", "strong", "__global", "longest_name", "outer", "inner", "outer"];
    let addresses: Vec<_> = (0..9).map(|index| program.address("main") + 16 * index + 8).collect();
    assert_eq!(names_at(&sandbox, &program, &addresses), expected);
}

#[test]
fn an_assemblers_own_label_does_not_split_a_function() {
    let source = r#"
        .globl main
        .type main, %function
        main: .skip 16
        .L12: .skip 16
        .size main, 32
        .section .note.GNU-stack, ""
    "#;
    let sandbox = Sandbox::new();
    let program = Program::build(&sandbox, "bin/app", "a.s", source, "-Wa,--keep-locals -Wl,--discard-none");
    assert_eq!(names_at(&sandbox, &program, &[program.address(".L12") + 1]), ["main"]);
}

#[test]
fn names_are_demangled_and_overloads_stay_apart() {
    // The readable forms are those of `c++filt -p`, but that thunks lose their parameters and cold parts are marked.
    let cases = [
        ("_ZN3geo4areaEi", "geo::area"),
        ("_ZN3geo4areaEd", "geo::area"),
        ("_ZN3geo4areaEd.cold", "geo::area [clone .cold]"),
        ("_ZN3geo4areaEd.part.0", "geo::area"),
        ("_ZThn8_N3geo5Shape4drawEv", "non-virtual thunk to geo::Shape::draw"),
        ("_ZTv0_n24_N3geo5Shape4drawEv", "virtual thunk to geo::Shape::draw"),
        ("_ZZ4mainENKUlvE_clEv", "main::{lambda()#1}::operator()"),
        ("_ZN3geo3maxIiEET_S1_", "geo::max<int>"),
        ("_ZN3geo4GridILm16ELin2ELj3EE3getEv", "geo::Grid<16ul, -2, 3u>::get"),
        ("_ZNKO3geo5Shape4nameEv", "geo::Shape::name"),
        // These are as perf prints them, and `c++filt -p -i`.
        ("_ZNSi6ignoreEl", "std::istream::ignore"),
        ("_ZN3geo4loadISdEEvv", "geo::load<std::iostream>"),
        ("_ZNSoD1Ev", "std::basic_ostream<char, std::char_traits<char> >::~basic_ostream"),
        ("_ZNSiC2Ev", "std::basic_istream<char, std::char_traits<char> >::basic_istream"),
        ("_ZN4demo5parse17h0123456789abcdefE", "demo::parse"),
        ("_ZN4demo4scan17h0123456789abcdefE.llvm.4711", "demo::scan"),
        ("_RNvCs1234_4demo4walk", "demo::walk"),
        (
            "_ZSt4swapIdENSt9enable_ifIXsrSt6__and_IJSt6__not_ISt15__is_tuple_likeIT_EESt21is_move_constructibleIS4_E\
             St18is_move_assignableIS4_EEE5valueEvE4typeERS4_SE_",
            "std::swap<double>",
        ),
        ("_Zebra", "_Zebra"),
        ("i", "i"),
    ];
    let function = |(index, (name, _))| format!("void f{index}(void) asm(\"{name}\"); void f{index}(void) {{}}\n");
    let source: String = cases.into_iter().enumerate().map(function).chain(["int main() {}".into()]).collect();
    let sandbox = Sandbox::new();
    let program = Program::build(&sandbox, "bin/app", "a.c", &source, "");
    assert_eq!(names_at(&sandbox, &program, &cases.map(|(name, _)| program.address(name))), cases.map(|case| case.1));
    let report = sandbox.stdout(&["report", "--stdio", "--no-children", "-g", "none", "--symbols-from", "bin"]);
    assert_eq!(data_lines(&report).len(), cases.len(), "{report}");
}

#[test]
fn stripped_binaries_are_named_from_their_debug_files() {
    let split = "objcopy --only-keep-debug bin/app names; strip bin/app";
    for (layout, expected) in [
        ("rm names", "[unknown]"),
        ("objcopy --add-gnu-debuglink=names bin/app", "work"),
        ("mv names bin/anything", "work"),
        ("mv names bin/app", "work"),
        ("xz names; objcopy --add-section .gnu_debugdata=names.xz bin/app", "work"),
        ("objcopy --add-gnu-debuglink=names bin/app; objcopy --only-keep-debug other names", "[unknown]"),
    ] {
        let sandbox = Sandbox::new();
        let program = Program::with_function(&sandbox, "bin/app", "work", "");
        Program::with_function(&sandbox, "other", "idle", "");
        shell(&sandbox, &format!("{split}; {layout}"));
        assert_eq!(names_at(&sandbox, &program, &[program.address("work")]), [expected], "{layout}");
    }
}

#[test]
fn the_later_line_of_a_perf_map_wins() {
    let lines = ["1000 100 old", "0x1040 0x20 LazyCompile:*new one", "junk", "2000 10 cut"];
    for text in [lines.join("\n"), format!("\u{feff}{}\r\n", lines.join("\r\n"))] {
        let mut recorder = recorder();
        recorder.jit_map(PID, 0x1000..0x9000);
        let sandbox = Sandbox::with_recording(&sample(recorder, &[0x1000, 0x1050, 0x1060, 0x1100, 0x2000]).file());
        sandbox.write(format!("perf-{PID}.map"), text);
        assert_eq!(names(&sandbox, ""), ["old", "LazyCompile:*new one", "old", "[unknown]", "cut"]);
    }
}

#[test]
fn tables_inside_the_recording_give_names() {
    let fields = || recorder().fields();
    let simpleperf = fields().raw(b"/system/lib.so\0").u32(2).u64(0x5000).u32(1).u64(0x5100).u32(0x20);
    let simpleperf = simpleperf.raw(b"_ZN3art3RunEv\0").u64(0x4000).bytes;
    let hiperf = fields().u32(1).string("/system/lib.so").u32(3).u64(0x5000).u64(0x4000).string("");
    let hiperf = hiperf.u32(1).u64(0x5100).u32(0x20).string("art::Run");
    for (feature, section) in [(128, fields().u32(simpleperf.len() as u32).raw(&simpleperf)), (192, hiperf)] {
        let mut recorder = recorder();
        recorder.features.insert(feature, section.bytes);
        recorder.map(PID, 0x7_0000..0x8_0000, 0x4000, b"/system/lib.so", &[]);
        let sandbox = Sandbox::with_recording(&sample(recorder, &[0x7_0110, 0x7_0120]).file());
        assert_eq!(names(&sandbox, ""), ["art::Run", "[unknown]"], "{feature}");
    }
}

#[test]
fn android_jit_methods_of_one_length_keep_their_own_names() {
    let (fields, path) = (|| recorder().fields(), b"perf.data_jit_app_cache:0-2000");
    let table = fields().raw(path).raw(b"\0").u32(2).u64(0).u32(2);
    let table = table.u64(0x7_0000).u32(0x80).raw(b"App.first\0").u64(0x7_1000).u32(0x80).raw(b"App.second\0");
    let (table, mut recorder) = (table.u64(0).bytes, recorder());
    recorder.features.insert(128, fields().u32(table.len() as u32).raw(&table).bytes);
    recorder.map(PID, 0x7_0000..0x7_0080, 0, path, &[]).map(PID, 0x7_1000..0x7_1080, 0, path, &[]);
    let sandbox = Sandbox::with_recording(&sample(recorder, &[0x7_0010, 0x7_1010, 0x7_1010]).file());
    let report = sandbox.stdout(&["report", "--stdio", "-g", "none", "--fields", "sample,sym", "--sort", "sym"]);
    assert_eq!(data_lines(&report), ["1 [.] App.first", "2 [.] App.second"]);
}
