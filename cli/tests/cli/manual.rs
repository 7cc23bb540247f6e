//! The completions in real shells, and the man pages in `man`.

use std::process::Command;

use crate::support::{Outcome, Sandbox};

/// What a program prints, with no complaint, in the sandbox.
#[track_caller]
fn quiet_output(sandbox: &Sandbox, program: &str, args: &[&str]) -> String {
    let mut command = Command::new(program);
    command.args(args).current_dir(sandbox.path("")).env("HOME", sandbox.path("")).env("MANWIDTH", "100");
    let outcome: Outcome = command.env("LC_ALL", "C.UTF-8").output().expect("run the tests with ./run-tests").into();
    assert_eq!((outcome.status, outcome.stderr.as_str()), (Some(0), ""), "{program} {args:?}");
    outcome.stdout
}

#[test]
fn shells_complete_commands_flags_and_values() {
    let bash = r#"source ./script; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _perfdig perfdig "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    let fish = "source ./script; complete --do-complete $argv[1]";
    // zsh completes only on a terminal, so it gets one, and runs the line that a tab has finished.
    let zsh = r#"zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'autoload compinit; compinit -u; source ./script; perfdig() { <<<$@[-1] >last; exit }'
        zpty -w shell "$1"$'\t'; zpty -r shell >/dev/null; cat last"#;
    let sandbox = Sandbox::new();
    for (shell, start) in [("bash", &["-c", bash, "bash"][..]), ("fish", &["-c", fish]), ("zsh", &["-c", zsh, "zsh"])] {
        sandbox.write("script", sandbox.stdout(&["completions", shell]));
        for (typed, completed) in [
            ("perfdig flam", "flamegraph"),
            ("perfdig buildid-list --with", "--with-hits"),
            ("perfdig sched lat", "latency"),
            ("perfdig export --to spee", "speedscope"),
        ] {
            let offered = quiet_output(&sandbox, shell, &[start, &[typed]].concat());
            assert_eq!(offered.split_whitespace().next(), Some(completed), "{shell}: {typed}");
        }
    }
}

#[test]
fn man_finds_a_page_for_each_command_with_its_flags_and_examples() {
    let sandbox = Sandbox::new();
    sandbox.stdout(&["man-pages", "-o", "man/man1"]);
    let page = |name: &str| quiet_output(&sandbox, "man", &["--warnings", "-M", "man", name]);
    let mut names = vec!["perfdig".to_owned()];
    let mut seen = 0;
    while let Some(name) = names.pop() {
        let text = page(&name);
        assert!(text.contains("EXAMPLES"), "{name}");
        let inner = text.lines().filter_map(|line| line.trim().strip_suffix("(1)")).filter(|line| !line.contains(' '));
        names.extend(inner.map(String::from));
        seen += 1;
    }
    assert_eq!(seen, std::fs::read_dir(sandbox.path("man/man1")).unwrap().count());
    let text = page("perfdig-bundle-create");
    assert!(text.contains("--symbols-from <PATH>"), "{text}");
    assert!(text.lines().any(|line| line.trim() == "perfdig bundle create -i perf.data -o run.perfdig"), "{text}");
}
