//! Inline frames and lines, from every form of DWARF that compilers and packagers make.

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};

use crate::support::{Sandbox, data_lines};
use crate::symbols::programs::shell;

/// Prints the return address of the call on line 4, which is inlined through line 6 into line 8.
/// The statement after that call is on another line and in another function, so only stepping back finds it.
const PROGRAM: &str = r#"#include <stdio.h>
__attribute__((noinline)) void where(void) { printf("%lx", (long)__builtin_return_address(0)); }
#define INLINE static inline __attribute__((always_inline))
INLINE void inner(void) { where(); }
volatile int sink;
INLINE void outer(void) { inner(); }
int main(void) {
    outer();
    return sink;
}
"#;
const BUILD_ID: [u8; 4] = [0xab, 0xcd, 0xef, 0x01];

/// Builds the program beside a recording whose one stack has that return address.
fn recorded(flags: &str, afterwards: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("demo.c", PROGRAM);
    let link = "-no-pie -Wl,--build-id=0xabcdef01,-Ttext-segment=0x400000";
    let build = format!("cc -O2 {flags} -c demo.c; cc {link} demo.o -o demo; ./demo; {afterwards}");
    let return_address = u64::from_str_radix(&shell(&sandbox, &build), 16).unwrap();
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)]);
    recorder
        .map(7, 0x40_0000..0x41_0000, 0, b"/opt/demo", &BUILD_ID)
        .sample(&SampleSpec::user(7, &[1, return_address]));
    sandbox.write("perf.data", recorder.file());
    sandbox
}

/// The caller's lines of `script`, without addresses.
fn frames(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    let text = sandbox.stdout(&[&["script", "--symbols-from", "."], flags].concat());
    let words = |line: &String| line.split(' ').filter(|word| !word.starts_with("40")).collect::<Vec<_>>().join(" ");
    data_lines(&text).iter().skip_while(|line| line.starts_with("1 ")).map(words).collect()
}

#[test]
fn every_form_of_dwarf_gives_the_inlined_calls_and_their_lines() {
    let separate = "objcopy --only-keep-debug demo demo.debug; objcopy -g --add-gnu-debuglink=demo.debug demo";
    for (flags, afterwards) in [
        ("-gdwarf-4", ""),
        ("-gdwarf-5", ""),
        ("-g", "objcopy --compress-debug-sections=zlib demo"),
        ("-g", "objcopy --compress-debug-sections=zlib-gnu demo"),
        ("-g", "objcopy --compress-debug-sections=zstd demo"),
        ("-g", separate),
        ("-g", "cp demo twin; dwz -m shared.dwz demo twin; rm twin"),
        ("-gdwarf-4 -gsplit-dwarf", ""),
        ("-gdwarf-5 -gsplit-dwarf", ""),
        ("-gdwarf-4 -gsplit-dwarf", "dwp -e demo; rm demo.dwo"),
    ] {
        let lines = frames(&recorded(flags, afterwards), &["-F", "ip,sym,srcline"]);
        let found: Vec<_> = lines.iter().filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(found, ["inner", "demo.c:4", "outer", "demo.c:6", "main", "demo.c:8"], "{flags}; {afterwards}");
    }
}

#[test]
fn no_inline_gives_the_function_alone() {
    assert_eq!(frames(&recorded("-g", ""), &["-F", "ip,sym", "--no-inline"]), ["main"]);
}

#[test]
fn a_split_unit_of_another_build_is_not_used() {
    let rebuild = "sed -i s/inner/other/g demo.c; cc -O2 -g -gsplit-dwarf -c demo.c";
    assert_eq!(frames(&recorded("-g -gsplit-dwarf", rebuild), &["-F", "ip,sym"]), ["main"]);
}

#[test]
fn corrupt_debug_information_costs_the_inline_frames_and_is_stated() {
    let sandbox = recorded("-g", "echo 'not DWARF at all' > junk; objcopy --update-section .debug_info=junk demo");
    let outcome = sandbox.run(&["script", "-F", "ip,sym"]);
    assert!(outcome.stdout.contains(" main") && !outcome.stdout.contains("inner"), "{}", outcome.stdout);
    assert!(outcome.stderr.contains("debug information of demo is corrupt"), "{}", outcome.stderr);
}
