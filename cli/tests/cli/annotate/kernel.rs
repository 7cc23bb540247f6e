//! The kernel's code and its modules', compiled here. binutils tell where the functions and their lines are.

use serde_json::{Value, json};

use super::document;
use crate::support::Sandbox;
use crate::symbols::programs::*;

const MODULE: u64 = 0xffff_ffff_c000_0000;

/// Each function has one line, and `setup` is freed once a module is loaded.
const SOURCE: &str = r#"void outside(void);
__attribute__((section(".init.text"))) int setup(int n) { return n * 3; }
__attribute__((section(".text.unlikely"), noinline)) static void rare(void) { outside(); outside(); }
int first(int n) { return n + 1; }
void hot(void) { rare(); outside(); }
"#;

/// A function's sampled source line, and whether one of its instructions refers to `target`.
fn found(document: &Value, name: &str, target: &str) -> Value {
    let function =
        document["functions"].as_array().unwrap().iter().find(|function| function["symbol"] == name).unwrap();
    let line = function["lines"].as_array().unwrap().iter().find(|line| line["samples"] == 1).unwrap();
    let refers = |each: &Value| each["instruction"].as_str().unwrap().ends_with(&format!("<{target}>"));
    json!([line["line"], line["text"], function["instructions"].as_array().unwrap().iter().any(refers)])
}

fn expected(line: usize) -> Value {
    json!([line, SOURCE.lines().nth(line - 1), true])
}

#[test]
fn an_image_is_annotated_wherever_the_kernel_was_loaded() {
    let (sandbox, source) = (Sandbox::new(), format!("{SOURCE}void outside(void) {{}} int main() {{}}"));
    let image = Program::build(&sandbox, "image", "k.c", &source, "-g -O0 -Wl,--defsym=_text=0");
    sandbox.write("perf.data", sample(kernel_recorder(&image.id), &[KERNEL + image.linked("hot")]).file());
    assert_eq!(found(&document(&sandbox, &["--vmlinux", "image"]), "hot", "rare"), expected(5));
}

#[test]
fn a_module_has_code_and_lines_in_each_of_its_sections() {
    for flags in ["-gdwarf-4", "-gdwarf-5 -gz"] {
        let sandbox = Sandbox::new();
        sandbox.write("m.c", SOURCE);
        shell(&sandbox, &format!("mkdir lib; cc -c {flags} m.c; ld -r --build-id=0x{KERNEL_ID} m.o -o lib/m.ko"));
        let number = |script| u64::from_str_radix(shell(&sandbox, script).trim(), 16).unwrap();
        let hot = number("nm lib/m.ko | awk '$3 == \"hot\" { print $1 }'");
        // `.text` needs no padding before the next section.
        let rare = number("objdump -h lib/m.ko | awk '$2 == \".text\" { print $3 }'");
        let mut recorder = recorder();
        recorder.kernel_map(MODULE..MODULE + 0x4000, b"/lib/modules/m.ko");
        list_kernel_id(&mut recorder, "/lib/modules/m.ko", KERNEL_ID);
        sandbox.write("perf.data", sample(recorder, &[MODULE, MODULE + hot, MODULE + rare]).file());
        sandbox.stdout(&["bundle", "create", "--symbols-from", "lib", "-o", "bundle"]);
        for input in [["--symbols-from", "lib"], ["-i", "bundle"]] {
            let document = document(&sandbox, &input);
            assert_eq!(found(&document, "first", "")[0], 4, "{flags}");
            assert_eq!(found(&document, "hot", "rare"), expected(5), "{flags}");
            assert_eq!(found(&document, "rare", "outside"), expected(3), "{flags}");
        }
    }
}
