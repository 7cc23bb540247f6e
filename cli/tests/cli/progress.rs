//! The line that shows progress, in a real terminal.

use crate::support::Sandbox;
use crate::terminal::Terminal;

fn shows_spinner(screen: &[String]) -> bool {
    screen.iter().any(|line| line.contains("busy for"))
}

#[test]
fn the_spinner_gives_way_to_results_notes_and_errors() {
    let recording = std::fs::read(perfdig_testdata::path("demo/perf.data")).unwrap();
    for (command, expected) in [
        ("report --stdio -g none", "# Samples:"),
        ("export -o out.folded", "note:"),
        ("annotate --stdio -s absent", "error:"),
    ] {
        let sandbox = Sandbox::new();
        let terminal = Terminal::start(&sandbox, (200, 100), &format!("mkfifo late; $P {command} -i late"));
        terminal.wait_for("busy for");
        std::fs::write(sandbox.path("late"), &recording).unwrap();
        let is_done = |lines: &[String]| lines.iter().any(|line| line == "ready>");
        let screen = terminal.wait_until(is_done);
        assert!(screen.iter().any(|line| line.starts_with(expected)), "{command}: {screen:#?}");
        assert!(!shows_spinner(&screen), "{command}: {screen:#?}");
    }
}

#[test]
fn the_writer_of_a_pipe_has_the_screen_until_it_writes() {
    let sandbox = Sandbox::new();
    let command = "(sleep 1.2; printf 'Pass%s' word: >&2; read word) | $P report --stdio -i -";
    assert!(!shows_spinner(&Terminal::start(&sandbox, (200, 20), command).wait_for("Password:")));
}
